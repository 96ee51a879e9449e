"""One sandbox: a folder with its servers' data, ports and passwords."""

import fcntl
import json
import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from rowferry.errors import ConfigError
from rowferry.sandbox import airflow_services
from rowferry.sandbox.mysql_server import find_mysqld, mysql_answers, start_mysql
from rowferry.sandbox.postgres_server import find_postgres, start_postgres
from rowferry.sandbox.processes import HOST, Processes, SandboxError, free_port, is_free, is_listening, write_private
from rowferry.shipped import shipped_path

_SERVERS = ("mysql", "s3", "postgres", "redshift")
_API_SERVER = "airflow-api-server"
_REGION = "us-east-1"
_FAKE_AWS_KEY = "not-a-real-key"  # Airflow masks it in logs, so it must be part of no name


class Sandbox:
    bucket = "rowferry-sandbox"
    copy_role = "arn:aws:iam::123456789012:role/rowferry-copy"
    user = "rowferry"
    database = "dev"

    def __init__(self, folder: Path | str) -> None:
        self.dir = Path(folder).expanduser().resolve()
        self.processes = Processes(self.dir / "run")
        self._state_file = self.dir / "sandbox.json"
        self._slow_switch = self.dir / "slow-warehouse"

    def up(self, *, airflow: bool = False, mysqld_options: Sequence[str] = (), slow_warehouse: bool = False) -> None:
        """Starts whatever is not running, and waits until it answers. On failure, stops what this call started."""
        self._create()
        with self._locked():
            running = {name for name in self.processes.names() if self.processes.find(name)}
            try:
                self._start_servers(running, mysqld_options)
                if airflow:
                    if _API_SERVER not in running:
                        airflow_services.migrate(self.processes, self.env)
                    airflow_services.start_airflow(self.processes, self.env)
            except BaseException:
                self.processes.stop(set(self.processes.names()) - running, grace_seconds=10)
                raise
            self.set_slow_warehouse(slow_warehouse)

    def set_slow_warehouse(self, is_slow: bool) -> None:
        """Takes effect with the next statement, on open connections too."""
        if is_slow:
            self._slow_switch.touch()
        else:
            self._slow_switch.unlink(missing_ok=True)

    @property
    def has_slow_warehouse(self) -> bool:
        return os.path.exists(self._slow_switch)  # noqa: PTH110 (Path.exists raises for another user's folder)

    def down(self, *, keep_data: bool = True) -> bool:
        """Stops everything, and returns whether anything was running. Without `keep_data`, MySQL and S3 are killed."""
        if not self._state_file.exists():
            return False
        with self._locked():
            names = self.processes.names()
            was_running = any(map(self.processes.find, names))
            self.processes.stop([name for name in names if name not in _SERVERS], grace_seconds=10 if keep_data else 0)
            if not keep_data:
                self.processes.stop(["mysql", "s3"], grace_seconds=0)
            self.processes.stop(_SERVERS)
        return was_running

    @property
    def is_up(self) -> bool:
        return all(map(self.processes.find, _SERVERS))

    def port(self, server: str) -> int:
        return int(self._state()["ports"][server])

    def password(self, server: str) -> str:
        return str(self._state()["passwords"][server])

    def login(self, server: str) -> dict[str, Any]:
        """Connection arguments for "mysql" or "redshift", as their drivers name them."""
        login = {"host": HOST, "port": self.port(server), "user": self.user, "password": self.password(server)}
        return login | ({"database": self.database, "ssl": False} if server == "redshift" else {})

    @property
    def s3_endpoint(self) -> str:
        return f"http://{HOST}:{self.port('s3')}"

    @property
    def env(self) -> dict[str, str]:
        def connection(kind: str, **more: Any) -> str:
            login = {"host": HOST, "port": self.port(kind), "login": self.user, "password": self.password(kind)}
            return json.dumps({"conn_type": kind, **login, **more})

        aws_extra = {"endpoint_url": self.s3_endpoint, "region_name": _REGION}
        aws = {"conn_type": "aws", "login": _FAKE_AWS_KEY, "password": _FAKE_AWS_KEY, "extra": aws_extra}
        home, secret = self.dir / "airflow", self._state()["airflow_secret"]
        return {
            **airflow_services.airflow_env(home, shipped_path("dags"), self.port(_API_SERVER), secret),
            "AIRFLOW_CONN_MYSQL_DEFAULT": connection("mysql", extra={"charset": "utf8mb4"}),
            "AIRFLOW_CONN_REDSHIFT_DEFAULT": connection("redshift", schema=self.database, extra={"ssl": False}),
            "AIRFLOW_CONN_AWS_DEFAULT": json.dumps(aws),
            "ROWFERRY_BUCKET": self.bucket,
            "ROWFERRY_COPY_ROLE": self.copy_role,
            "AWS_ACCESS_KEY_ID": _FAKE_AWS_KEY,
            "AWS_SECRET_ACCESS_KEY": _FAKE_AWS_KEY,
            "AWS_DEFAULT_REGION": _REGION,
            "AWS_ENDPOINT_URL": self.s3_endpoint,
            "AWS_EC2_METADATA_DISABLED": "true",
            "PGHOST": HOST,
            "PGPORT": str(self.port("redshift")),
            "PGUSER": self.user,
            "PGPASSWORD": self.password("redshift"),
            "PGDATABASE": self.database,
            "MYSQL_HOST": HOST,
            "MYSQL_TCP_PORT": str(self.port("mysql")),
            "MYSQL_PWD": self.password("mysql"),
        }

    def _state(self) -> dict[str, Any]:
        try:
            return json.loads(self._state_file.read_text())
        except (FileNotFoundError, NotADirectoryError):
            raise ConfigError(f"There is no sandbox in {self.dir}. Start one with `rowferry sandbox up`.") from None
        except PermissionError:
            raise ConfigError(f"The sandbox in {self.dir} belongs to another user. Choose another --dir.") from None

    def _create(self) -> None:
        try:
            self.dir.mkdir(0o700, parents=True, exist_ok=True)
            with self._locked():
                if self._state_file.exists():
                    return
                for name in ("mariadb", "mysql", "postgres", "s3"):
                    if (self.dir / name).exists():
                        raise ConfigError(
                            f"{self.dir} is not a sandbox, and already has '{name}'. Choose another --dir."
                        )
                passwords = {name: f"Sb1{secrets.token_hex(12)}" for name in ("mysql", "redshift", "airflow")}
                state = {"ports": {}, "passwords": passwords, "airflow_secret": secrets.token_hex(32)}
                write_private(self._state_file, json.dumps(state))
        except OSError as error:
            raise SandboxError(f"Cannot use {self.dir}: {error.strerror}. Choose another folder with --dir.") from None

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with (self.dir / "sandbox.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            yield

    def _choose_ports(self, running: set[str]) -> None:
        """Keeps the previous ports where possible, so that exported environment variables stay valid."""
        state = self._state()
        ports = state["ports"]
        for name in (*_SERVERS, _API_SERVER):
            in_use_by_us = name in running or (name == _API_SERVER and running)  # perhaps started by hand
            if name not in ports or not (in_use_by_us or is_free(ports[name])):
                ports[name] = free_port(ports.values())
                if name in ("s3", "postgres"):
                    self.processes.stop(["redshift"])
                    running.discard("redshift")
        write_private(self._state_file, json.dumps(state, indent=2))

    def _start_servers(self, running: set[str], mysqld_options: Sequence[str]) -> None:
        mysqld = "" if "mysql" in running else find_mysqld()
        postgres = find_postgres()
        self._choose_ports(running)
        if _API_SERVER not in running:
            airflow_services.prepare_home(self.dir / "airflow", self.password("airflow"))
        processes = self.processes
        mysql_login = (self.port("mysql"), self.user, self.password("mysql"))
        postgres_login = (self.port("postgres"), self.user, self.password("redshift"))
        s3 = ["rowferry.sandbox.s3_server", str(self.port("s3")), self.bucket, str(self.dir / "s3")]
        standin = [
            "rowferry.sandbox.standin",
            f"--port={self.port('redshift')}",
            f"--postgres-port={self.port('postgres')}",
            f"--postgres-user={self.user}",
            f"--database={self.database}",
            f"--s3-endpoint={self.s3_endpoint}",
            f"--slow-while={self._slow_switch}",
        ]
        starters = {
            "mysql": lambda: start_mysql(processes, mysqld, self.dir, *mysql_login, mysqld_options),
            "s3": lambda: processes.start("s3", [sys.executable, "-m", *s3], cwd="/"),
            "postgres": lambda: start_postgres(processes, postgres, self.dir, *postgres_login),
            "redshift": lambda: processes.start(
                "redshift", [sys.executable, "-m", *standin], {"PGPASSWORD": self.password("redshift")}, cwd="/"
            ),
        }
        pool = ThreadPoolExecutor()
        try:
            for started in [pool.submit(start) for name, start in starters.items() if name not in running]:
                started.result()
        except KeyboardInterrupt:
            processes.stop(["mysql-setup", "postgres-setup"], grace_seconds=0)
            raise
        finally:
            pool.shutdown()
        for name in ("postgres", "s3", "redshift"):
            processes.wait_until(name, partial(is_listening, self.port(name)))
        processes.wait_until("mysql", lambda: mysql_answers(*mysql_login))

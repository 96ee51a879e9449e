import json
import os
import shutil
import time

import pytest

from rowferry.sandbox.mysql_server import find_mysqld, mysql_answers, start_mysql
from rowferry.sandbox.processes import HOST, Processes, free_port
from tests.support.databases import MySqlDatabase
from tests.support.replica import quoted


class Logged:
    """Tables in `binlog` mode, and a comparison that shares nothing with the engine."""

    def __init__(self, replica):
        self.replica = replica

    @property
    def mysql(self):
        return self.replica.mysql

    def start(self, sql="CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20))", tables=None, top=None, **options):
        """Creates the tables and loads them. The default one gets the rows 1 to 9."""
        self.mysql.run(sql)
        if tables is None and "INSERT" not in sql:
            self.mysql.run("INSERT INTO t (id, v) VALUES " + ", ".join(f"({n}, 'v{n}')" for n in range(1, 10)))
        self.replica.configure(tables or {"t": options}, top={"defaults": {"mode": "binlog"}, **(top or {})})
        return self.sync()

    def sync(self, sql=None, **options):
        """Runs the SQL and then all tables, which must end equal. Returns the warnings."""
        if sql:
            self.mysql.run(sql)
        self.results = self.replica.capture(**options)
        for table in self.replica.config.tables:
            self.assert_equal(table.label)
        return " ".join(warning for result in self.results for warning in result.warnings)

    def assert_equal(self, name="t"):
        table = self.replica.table(name)
        columns = [row[0] for row in self.mysql.rows(f"SHOW COLUMNS FROM {name}") if row[0] not in table.hidden]
        listed = ", ".join(f"`{column}`" for column in columns)
        theirs = self.mysql.rows(f"SELECT {listed} FROM {name} WHERE {table.where or 'TRUE'}")
        ours = self.replica.rows(", ".join(map(quoted, columns)), table=name)
        assert sorted(map(_plain, ours), key=repr) == sorted(map(_plain, theirs), key=repr)

    def purge(self):
        """Leaves the server with one new file."""
        self.mysql.run("FLUSH BINARY LOGS")
        while len(files := self.mysql.rows("SHOW BINARY LOGS")) > 1:
            self.mysql.run("PURGE BINARY LOGS TO %s", [files[-1][0]])
            time.sleep(0.01)  # MariaDB keeps a file until its transactions are on disk


def _plain(row):
    return tuple(
        v.hex() if isinstance(v, bytes) else v.replace(tzinfo=None) if hasattr(v, "tzinfo") else v for v in row
    )


@pytest.fixture
def logged(replica):
    return Logged(replica)


class Server:
    """A further MySQL server, of the sandbox's kind and with its login."""

    def __init__(self, sandbox, folder, options):
        self.login = sandbox.login("mysql") | {"port": free_port()}
        self._processes = Processes(folder / "run")
        login = self.login["port"], self.login["user"], self.login["password"]
        start_mysql(self._processes, find_mysqld(), folder, *login, ["--innodb-buffer-pool-size=32M", *options])
        self._processes.wait_until("mysql", lambda: mysql_answers(*login))
        self.mysql = MySqlDatabase(self.login)

    def kill(self, grace_seconds=0):
        self._processes.stop(["mysql"], grace_seconds)

    def replicate_from(self, primary):
        login = (
            f"HOST = '{HOST}'",
            *(f"{name.upper()} = {primary.login[name]!r}" for name in ("port", "user", "password")),
        )
        if self.mysql.is_mariadb:
            self.mysql.run("RESET MASTER")
            options = ", ".join(f"MASTER_{each}" for each in (*login, "USE_GTID = slave_pos"))
            self.mysql.run(f"CHANGE MASTER TO {options}; START SLAVE")
        else:
            self.mysql.run("RESET BINARY LOGS AND GTIDS")
            options = ", ".join(f"SOURCE_{each}" for each in (*login, "AUTO_POSITION = 1", "SSL = 1"))
            self.mysql.run(f"CHANGE REPLICATION SOURCE TO {options}; START REPLICA")


@pytest.fixture(scope="session")
def blank_data(sandbox, tmp_path_factory):
    """A server's data folder. Copying it is much quicker than making another."""
    folder = tmp_path_factory.mktemp("blank")
    server = Server(sandbox, folder, ["--skip-log-bin"])
    server.kill(grace_seconds=120)
    return folder / ("mariadb" if server.mysql.is_mariadb else "mysql")


@pytest.fixture(scope="module")
def start_server(sandbox, tmp_path_factory, blank_data):
    servers = []

    def start(*options):
        folder = tmp_path_factory.mktemp("server")
        shutil.copytree(blank_data, folder / blank_data.name, ignore=shutil.ignore_patterns("auto.cnf"))  # its UUID
        servers.append(Server(sandbox, folder, options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def point_at(replica, monkeypatch):
    """Points the MySQL connection at another server, where the replica's database then lies."""

    def point(server, database=None):
        connection = json.loads(os.environ["AIRFLOW_CONN_MYSQL_DEFAULT"]) | {"port": server.login["port"]}
        monkeypatch.setenv("AIRFLOW_CONN_MYSQL_DEFAULT", json.dumps(connection))
        replica.connections.forget()
        replica.mysql = MySqlDatabase(server.login)
        if database:
            replica.mysql.name = database
            replica.mysql.run(f"USE {database}")
        if replica.replicator:
            replica.reopen()

    return point

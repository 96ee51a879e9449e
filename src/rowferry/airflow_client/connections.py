"""Opens Airflow connections through the providers' hooks, in a task or on the command line."""

import json
import threading
from functools import cache, partial
from typing import Any

from airflow.providers.amazon.aws.hooks.redshift_sql import RedshiftSQLHook
from airflow.providers.amazon.aws.hooks.s3 import S3Hook
from airflow.providers.mysql.hooks.mysql import MySqlHook
from airflow.sdk import BaseHook, Connection, Variable
from airflow.sdk.exceptions import AirflowNotFoundException, AirflowRuntimeError

from rowferry import garbage
from rowferry.airflow_client.login_guard import LoginGuard
from rowferry.errors import ConfigError
from rowferry.mysql.tls import Tls
from rowferry.redshift import login
from rowferry.redshift.errors import redshift_errors

DEFAULT_AWS_CONN_ID = "aws_default"


class AirflowConnections:
    """The `Connections` of real runs. `s3_options` go to `S3Hook`, for example `verify`."""

    def __init__(self, **s3_options: Any) -> None:
        self._s3_options = s3_options
        # A task has only one channel to its supervisor, and threads cannot share a boto3 session.
        self.airflow_lock = threading.RLock()
        self._guards: dict[str, LoginGuard] = {}
        self._look_up = cache(_look_up)
        self._s3_clients: dict[str | None, Any] = {}

    def mysql(self, conn_id: str) -> Any:
        return self._guard(conn_id).attempt(_log_in_to_mysql)

    def redshift(self, conn_id: str, aws_conn_id: str | None = DEFAULT_AWS_CONN_ID) -> Any:
        return self._guard(conn_id).attempt(lambda connection: self.log_in_to_redshift(connection, aws_conn_id))

    def log_in_to_redshift(self, connection: Connection, aws_conn_id: str | None) -> Any:
        """Logs in as RedshiftSQLHook does, but only once: the hook would try a wrong password five times."""
        conn_id, extra = connection.conn_id, connection.extra_dejson
        user, password, port = connection.login, connection.password, connection.port
        if extra.get("iam"):
            with redshift_errors(conn_id):
                user, password, port = RedshiftSQLHook(conn_id, aws_conn_id=aws_conn_id).get_iam_token(connection)
        details = {
            "user": user,
            "password": password,
            "host": connection.host,
            "port": port,
            "database": connection.schema,
        }
        return login.connect(conn_id, {name: value for name, value in details.items() if value}, extra)

    def is_serverless(self, conn_id: str) -> bool:
        """Goes by what redshift_connector and RedshiftSQLHook do. Behind a name of one's own, only the extras tell."""
        connection = self._connection(conn_id)
        extra = connection.extra_dejson
        is_declared = str(extra.get("is_serverless") or False).lower() not in ("false", "0")  # a URI's extras are text
        host = str(extra.get("host") or connection.host or "").lower()
        return is_declared or bool(extra.get("serverless_work_group")) or ".redshift-serverless." in host

    def s3(self, conn_id: str | None) -> Any:
        with self.airflow_lock:
            if conn_id not in self._s3_clients:
                if conn_id not in (None, DEFAULT_AWS_CONN_ID):
                    self._connection(str(conn_id))  # the hook would fall back to the machine's own credentials
                self._s3_clients[conn_id] = s3_client(conn_id, **self._s3_options)
            return self._s3_clients[conn_id]

    def forget(self) -> None:
        with self.airflow_lock:
            self._look_up.cache_clear()

    def forget_aws_keys(self) -> None:
        with self.airflow_lock:
            self._s3_clients.clear()

    def forget_refusals(self) -> None:
        self._guards = {}

    def secret(self, name: str) -> str:
        try:
            with self.airflow_lock:
                return str(Variable.get(name))
        except AirflowRuntimeError:
            raise ConfigError(
                f"The Airflow Variable '{name}' is not defined. Put it in your secrets backend, or set the "
                f"environment variable AIRFLOW_VAR_{name.upper()}."
            ) from None

    def _guard(self, conn_id: str) -> LoginGuard:
        return self._guards.setdefault(conn_id, LoginGuard(partial(self._connection, conn_id), self.forget))

    def _connection(self, conn_id: str) -> Connection:
        with self.airflow_lock:
            return self._look_up(conn_id)


def _log_in_to_mysql(connection: Connection) -> Any:
    conn_id = connection.conn_id
    if connection.conn_type != "mysql":
        raise ConfigError(
            f"Connection '{conn_id}' has the type '{connection.conn_type}', and rowferry reads only MySQL and "
            "MariaDB. Name a connection of type 'mysql'."
        )
    tls = Tls.of(conn_id, connection.extra_dejson)
    is_local = (connection.host or "localhost") == "localhost"  # MySQL's client then uses a Unix socket
    address = None if is_local else (str(connection.host), int(connection.port or 3306))
    return tls.connect(conn_id, address, lambda mode: _MySqlHookOn(connection, tls, mode).get_conn())


class _MySqlHookOn(MySqlHook):
    """A MySqlHook that forces mysqlclient, utf8mb4 and our TLS settings on the given connection."""

    def __init__(self, connection: Connection, tls: Tls, ssl_mode: str) -> None:
        super().__init__(connection.conn_id)
        extra = {name: value for name, value in connection.extra_dejson.items() if name not in ("client", "cursor")}
        self._given = Connection(
            conn_id=connection.conn_id,
            conn_type=connection.conn_type,
            host=connection.host,
            schema=connection.schema,
            login=connection.login,
            password=connection.password,
            port=connection.port,
            extra=json.dumps(extra | {"charset": "utf8mb4", "ssl": tls.files, "ssl_mode": ssl_mode}),
        )

    def get_connection(self, conn_id: str) -> Any:
        return self._given


@garbage.collected_rarely()
def s3_client(conn_id: str | None, **options: Any) -> Any:
    """The hook's `get_conn` gives the same in four times as long, since it walks the stack to name its caller."""
    hook = S3Hook(conn_id, **options)
    session, endpoint = hook.get_session(hook.region_name), hook.conn_config.get_service_endpoint_url("s3")
    return session.client("s3", endpoint_url=endpoint, config=hook.config, verify=hook.verify)


def _look_up(conn_id: str) -> Connection:
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:
        raise ConfigError(
            f"The Airflow connection '{conn_id}' is not defined. Add it with `airflow connections add`, or set the "
            f"environment variable AIRFLOW_CONN_{conn_id.upper()}."
        ) from None

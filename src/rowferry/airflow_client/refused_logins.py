"""Keeps the tasks of many DAGs from locking the Redshift user with one stale password.

The first task that is refused records this in an Airflow Variable, and the others then fail without trying.
"""

import fcntl
import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from airflow.sdk import Connection, Variable
from airflow.sdk.exceptions import AirflowRuntimeError

from rowferry.airflow_client.connections import AirflowConnections
from rowferry.airflow_client.login_guard import SECONDS_FOR_A_TURN, details_of
from rowferry.errors import LoginRefusedError


class TaskConnections(AirflowConnections):
    variables: Any = Variable

    def log_in_to_redshift(self, connection: Connection, aws_conn_id: str | None) -> Any:
        if connection.extra_dejson.get("iam"):  # its password is new each time
            return super().log_in_to_redshift(connection, aws_conn_id)
        name, fingerprint = f"rowferry_refused_login_{connection.conn_id}", _fingerprint(connection)
        with _turn_on_this_machine():
            with self.airflow_lock:
                refused = self.variables.get(name, None)
            if refused == fingerprint:
                raise LoginRefusedError(
                    f"Redshift has refused the login of connection '{connection.conn_id}', and more attempts would "
                    "lock its user. Correct the connection. If it is right as it is, run: "
                    f"airflow variables delete {name}"
                )
            try:
                opened = super().log_in_to_redshift(connection, aws_conn_id)
            except LoginRefusedError:
                with self.airflow_lock, suppress(AirflowRuntimeError):
                    self.variables.set(
                        name, fingerprint, "Until this connection changes, rowferry's tasks do not use it."
                    )
                raise
            if refused:
                with self.airflow_lock, suppress(AirflowRuntimeError):
                    self.variables.delete(name)
            return opened


def _fingerprint(connection: Connection) -> str:
    """Returns a hash of the login that is long enough to detect a change, and too short to reveal the password."""
    return "refused-" + hashlib.sha256(repr(details_of(connection)).encode()).hexdigest()[:4]


@contextmanager
def _turn_on_this_machine() -> Iterator[None]:
    """Serializes logins on this machine. Tasks that start together would otherwise all try before one is refused."""
    with Path(__file__).open("rb") as lock:  # all tasks share this file, and it needs no writable folder
        give_up_at = time.monotonic() + SECONDS_FOR_A_TURN
        while time.monotonic() < give_up_at:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                time.sleep(0.02)
            except OSError:  # some network file systems have no such locks
                break
        yield

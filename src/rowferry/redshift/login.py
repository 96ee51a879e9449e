"""Logs in to Redshift, and never retries a password that it has refused."""

import threading
from collections.abc import Callable, Mapping
from typing import Any

import redshift_connector

from rowferry import link
from rowferry.errors import ConfigError, LoginRefusedError
from rowferry.redshift.errors import redshift_errors

SECONDS_FOR_A_TURN = 10  # the wait for another login; one that takes longer is stalled, not refused
_KEEPALIVE = {
    "tcp_keepalive_idle": link.KEEPALIVE_IDLE_SECONDS,
    "tcp_keepalive_interval": link.KEEPALIVE_INTERVAL_SECONDS,
    "tcp_keepalive_count": link.KEEPALIVE_PROBES,
}
_SWITCH = {"true": True, "1": True, "false": False, "0": False}


def is_encrypted(conn_id: str, ssl: object) -> bool:
    """Parses the `ssl` extra. The driver never falls back to plain text, but would read a URI's "true" as false."""
    try:
        return ssl is None or _SWITCH[str(ssl).lower()]
    except KeyError:
        raise ConfigError(f"The extra `ssl` of Redshift connection '{conn_id}' must be true or false.") from None


def connect(conn_id: str, login: Mapping[str, Any], extra: Mapping[str, Any]) -> Any:
    options = {
        "application_name": "rowferry",
        **_KEEPALIVE,
        **login,
        **extra,
        "ssl": is_encrypted(conn_id, extra.get("ssl")),
    }
    options["max_prepared_statements"] = 0  # one that the driver kept would fail once another load has widened a column
    try:
        with redshift_errors(conn_id):
            return redshift_connector.connect(**options)
    except TypeError as error:
        raise ConfigError(
            f"Redshift connection '{conn_id}' has an extra that its driver does not take ({error}). Remove it."
        ) from None


class LoginGuard:
    """Runs logins one at a time and remembers refusals, as Redshift locks a user after five wrong passwords."""

    def __init__(self) -> None:
        self._turn = threading.Lock()
        self._refusals: dict[str, str] = {}

    def attempt(self, conn_id: str, log_in: Callable[[], Any]) -> Any:
        has_turn = self._turn.acquire(timeout=SECONDS_FOR_A_TURN)
        try:
            if conn_id in self._refusals:
                raise LoginRefusedError(self._refusals[conn_id])
            return log_in()
        except LoginRefusedError as refusal:
            self._refusals[conn_id] = refusal.marked
            raise
        finally:
            if has_turn:
                self._turn.release()

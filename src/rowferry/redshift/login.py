"""Logs in to Redshift."""

from collections.abc import Mapping
from typing import Any

import redshift_connector

from rowferry import link
from rowferry.errors import ConfigError
from rowferry.redshift.errors import redshift_errors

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

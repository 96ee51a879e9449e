"""Gives `ssl_mode` the meaning that MySQL documents, whichever client library mysqlclient was built with.

MariaDB's library sends plain text under PREFERRED, and under REQUIRED too if the server offers nothing else.
"""

import json
import socket
import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import MySQLdb
from MySQLdb.constants import CLIENT, CR

from rowferry.errors import ConfigError
from rowferry.link import LONGEST_LOGIN
from rowferry.mysql.errors import NO_TLS, mysql_errors

MODES = ("DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY")
_ERROR_PACKET = 0xFF

Address = tuple[str, int]


@dataclass(frozen=True)
class Tls:
    mode: str
    files: Mapping[str, str]

    @classmethod
    def of(cls, conn_id: str, extra: Mapping[str, Any]) -> "Tls":
        """Reads the TLS settings from an Airflow connection's extras, in the spelling of either MySQL driver."""
        ssl, mode = _parsed(conn_id, extra.get("ssl")), extra.get("ssl_mode")
        files = ssl if isinstance(ssl, dict) else {}
        files |= {name: extra[f"ssl_{name}"] for name in ("ca", "cert", "key") if extra.get(f"ssl_{name}")}
        if mode:
            mode = str(mode).strip().upper().replace("-", "_")
        elif _is_on(extra.get("ssl_verify_identity")):
            mode = "VERIFY_IDENTITY"
        elif files.keys() & {"ca", "capath"} or _is_on(extra.get("ssl_verify_cert")):
            mode = "VERIFY_CA"
        elif files or ssl or _is_on(extra.get("iam")):  # IAM login sends its token in clear text
            mode = "REQUIRED"
        else:
            mode = "DISABLED" if ssl is False or _is_on(extra.get("ssl_disabled")) else "PREFERRED"
        if mode not in MODES:
            raise ConfigError(f"MySQL connection '{conn_id}' has `ssl_mode` '{mode}'. Use one of: {', '.join(MODES)}.")
        return cls(mode, {} if mode == "DISABLED" else files)

    def connect(self, conn_id: str, address: Address | None, log_in: Callable[[str], Any]) -> Any:
        """Calls `log_in` with the driver's `ssl_mode`. `address` is None for a Unix socket, which needs no TLS."""
        with mysql_errors(conn_id):
            if address is None or self.mode not in ("PREFERRED", "REQUIRED"):
                return log_in(self.mode)
            if self.mode == "PREFERRED":
                return _encrypted_if_offered(log_in)
            _check_offer(address)
            connection = log_in(self.mode)
            if not cipher_of(connection):
                connection.close()
                raise _no_tls()
            return connection


def cipher_of(connection: Any) -> str:
    """Returns the session's TLS cipher, or "" if it is not encrypted."""
    with connection.cursor() as cursor:
        cursor.execute("SHOW SESSION STATUS LIKE 'Ssl_cipher'")
        return "".join(value for _, value in cursor.fetchall())


def _encrypted_if_offered(log_in: Callable[[str], Any]) -> Any:
    try:
        return log_in("REQUIRED")
    except MySQLdb.OperationalError as error:
        if NO_TLS not in str(error):
            raise
    return log_in("PREFERRED")


def _check_offer(address: Address) -> None:
    """Raises unless the server's greeting offers TLS. Sends nothing, so no credentials go out in plain text.

    The answer is not remembered, since after a failover another server has the address.
    """
    try:
        with socket.create_connection(address, LONGEST_LOGIN.total_seconds()) as server, server.makefile("rb") as sent:
            greeting = sent.read(int.from_bytes(sent.read(4)[:3], "little"))
        if greeting[0] == _ERROR_PACKET:
            raise MySQLdb.OperationalError(*struct.unpack_from("<H", greeting, 1), greeting[3:].decode("latin-1"))
        # After the version come a session id of 4 bytes, a salt of 8 and a filler.
        (capabilities,) = struct.unpack_from("<H", greeting, greeting.index(0) + 14)
    except (OSError, LookupError, ValueError, struct.error) as error:
        raise MySQLdb.OperationalError(CR.CONN_HOST_ERROR, f"No MySQL server greets at {address[0]}: {error}") from None
    if not capabilities & CLIENT.SSL:
        raise _no_tls()


def _no_tls() -> Exception:
    return MySQLdb.OperationalError(CR.SSL_CONNECTION_ERROR, f"{NO_TLS}, but the server does not support it")


def _parsed(conn_id: str, ssl: Any) -> Any:
    """Parses the `ssl` extra as JSON if it is text, as it always is in a connection given as a URI."""
    if not (ssl and isinstance(ssl, str)):
        return ssl
    try:
        return json.loads(ssl.lower() if ssl.isalpha() else ssl)
    except ValueError:
        raise ConfigError(
            f"The extra `ssl` of MySQL connection '{conn_id}' is not JSON. Write "
            '{"ssl": {"ca": "/path/ca.pem"}}, or {"ssl_mode": "REQUIRED"}.'
        ) from None


def _is_on(value: Any) -> bool:
    return str(value).lower() in ("true", "1", "yes", "on")

"""Turns the driver's errors into ours."""

from collections.abc import Iterator
from contextlib import contextmanager

import MySQLdb

from rowferry.errors import AccessError, AlteredError, LoginRefusedError, RowferryError, TransientError, private

_GRANT = "Grant SELECT on it to the connection's user."
_NAME = "Check the name, and its letter case, in the config."
_ACCESS_CURES = {
    1044: _GRANT,
    1045: "Check the connection's login, password and TLS settings.",
    1049: _NAME,
    1130: "Allow the user to connect from this host.",
    1142: _GRANT,
    1143: _GRANT,
    1146: _NAME,
    1227: "For mode `binlog`, grant REPLICATION SLAVE and REPLICATION CLIENT on *.* to the connection's user.",
    1345: _GRANT,
    1698: "Check the connection's login and password.",
    3159: "The server demands TLS: take `ssl_mode` DISABLED out of the connection's extras.",
}
_FEWER = "Raise that limit, or lower `source.max_connections` in the config."
_LIMIT_CURES = {
    1040: _FEWER,
    1203: _FEWER,
    1226: _FEWER,
    1461: "Other sessions have used up `max_prepared_stmt_count`. Run it again.",
    1205: "Another session holds a lock on the table for longer than `lock_wait_timeout`. Run it again.",
    1969: "The server enforces `max_statement_time`. Lift it for the connection's user.",
    3024: "The server enforces `max_execution_time`. Lift it for the connection's user.",
}
NO_TLS = "SSL is required"
_UNREACHABLE = {2002, 2003, 2005}
_TLS = 2026
_TLS_WAS_CUT = ("eof", "reset", "broken pipe", "shutdown while in init")
_TRANSIENT = {
    *(1053, 1152, 1158, 1159, 1160, 1161, 1927, 2006, 2013, 2027, 2055, 4031),  # the connection was cut
    *(1213, 1317),  # a deadlock, a killed query
}
_ALTERED_SINCE_SNAPSHOT = 1412
_UNKNOWN = 1105  # Aurora gives it during a restart without downtime
MISSING_LOG_FILE = (29, 1373)  # as RDS reports it
_REFUSED_LOGIN = (1045, 1698)


def translate(conn_id: str, code: int, text: str) -> RowferryError:
    said = f"MySQL connection '{conn_id}': {text.rstrip('.')} (error {code})."
    if code in _ACCESS_CURES:
        return (LoginRefusedError if code in _REFUSED_LOGIN else AccessError)(f"{said} {_ACCESS_CURES[code]}")
    if code in _LIMIT_CURES:
        return TransientError(f"{said} {_LIMIT_CURES[code]}")
    if code == _TLS and NO_TLS in text:
        return AccessError(f"{said} Turn TLS on at the server, or set `ssl_mode` to PREFERRED to allow plain text.")
    if code == _TLS and not any(word in text.lower() for word in _TLS_WAS_CUT):
        return AccessError(f"{said} Check the CA file and the host name in the connection, and its `ssl_mode`.")
    if code in _UNREACHABLE:
        return TransientError(f"{said} Check that the server is up, and the connection's host and port.")
    if code in (*_TRANSIENT, *MISSING_LOG_FILE, _TLS, _ALTERED_SINCE_SNAPSHOT):
        passing = AlteredError if code == _ALTERED_SINCE_SNAPSHOT else TransientError
        return passing(f"{said} Nothing was published; run it again.")
    kind = TransientError if code == _UNKNOWN else RowferryError
    return kind(f"MySQL connection '{conn_id}': {private(text.rstrip('.'))} (error {code}).")


@contextmanager
def mysql_errors(conn_id: str) -> Iterator[None]:
    try:
        yield
    except MySQLdb.Error as error:
        code, text = error.args if len(error.args) == 2 else (0, str(error))
        raise translate(conn_id, code, str(text)) from None

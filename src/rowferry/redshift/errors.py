"""Turns the driver's errors into ours."""

import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager

import redshift_connector
from botocore.exceptions import BotoCoreError, ClientError

from rowferry.errors import AccessError, ConflictError, RowferryError, TransientError, WarehouseLoginError, private

_QUERY_STRING = re.compile(r"(https?://[^\s?]+)\?[^\s'\"]*")
# Redshift reports its conflicts (errors 1023 and 1018) under the catch-all SQLSTATE, so the text decides.
_CONFLICT = re.compile(r"^(1023|1018)\b|serializable isolation violation|concurrent(ly)? (transaction|update)", re.I)
_CONFLICT_STATES = {"40001", "40P01", "42P06", "42P07", "42701", "23505"}  # the last four: a race to create an object
_TRANSIENT_CLASSES = ("08", "53", "57")
# Transient errors that AWS does not document. A catalog query fails if another session drops a table (dbt-adapters
# #617). Spectrum, which reads our Parquet, gives up on S3 or runs out of threads (arthur-redshift-etl #134). Its code
# 15001 can also mean that a value does not fit, so we match the text instead.
_PASSING = re.compile(
    r"(could not|cannot) open relation with OID|relation with OID \d+ does not exist"
    r"|\bcode: 15005\b|Resource temporarily unavailable",
    re.I,
)
_CANCELLED, _DISK_FULL = "57014", "53100"


class StatementError(RowferryError):
    """Redshift refused a statement."""


def without_signatures(text: str) -> str:
    """Strips query strings from URLs, because COPY errors can quote presigned ones."""
    return _QUERY_STRING.sub(r"\1", text)


@contextmanager
def redshift_errors(conn_id: str) -> Iterator[None]:
    who = f"Redshift connection '{conn_id}'"
    try:
        yield
    except (redshift_connector.Error, OSError, struct.error) as error:
        if error.args and isinstance(error.args[0], dict):
            raise _from_server(who, error.args[0]) from None
        cause = ": ".join(str(part) for part in error.args)
        if "refuses SSL" in cause or "CERTIFICATE_VERIFY_FAILED" in cause:
            raise AccessError(
                f"{who}: no trusted TLS connection can be made ({cause}). Check the connection's host, and its `ssl` "
                "and `sslmode` extras."
            ) from None
        raise TransientError(
            f"{who}: the server cannot be reached ({cause}). Check that it is up, and the connection's host, port "
            "and `ssl` setting."
        ) from None
    except (BotoCoreError, ClientError) as error:
        raise AccessError(f"{who}: IAM login failed ({error}). Check the warehouse login policy.") from None


def _from_server(who: str, fields: dict[str, str]) -> RowferryError:
    state, message = fields.get("C", ""), fields.get("M", "")
    text = without_signatures(" ".join(f"{message} {fields.get('D', '')}".split())).rstrip(".")
    if state in _CONFLICT_STATES or _CONFLICT.search(text):
        return ConflictError(f"{who}: {text}. Nothing was published; run it again.")
    if state == _CANCELLED:
        cure = (
            "Someone cancelled it, or `statement_timeout` or a query monitoring rule did. Exempt the connection's user."
        )
        return RowferryError(f"{who}: {text}. {cure}")
    if state == _DISK_FULL or message.lower().startswith("disk full"):
        return RowferryError(f"{who}: {text}. Free some space in the warehouse, and run it again.")
    if _PASSING.search(text):
        return TransientError(f"{who}: {private(text)}. Run it again.")
    if state.startswith(_TRANSIENT_CLASSES):
        return TransientError(f"{who}: {text}. Run it again.")
    if state.startswith("28"):
        return WarehouseLoginError(
            f"{who}: {text}. Check the connection's login, password and host: five failures lock a user."
        )
    if state == "3D000":
        return AccessError(f"{who}: {text}. Check the connection's database.")
    if state == "42501":
        return AccessError(f"{who}: {text}. Give the connection's user the grants in sql/redshift/.")
    return StatementError(f"{who}: {private(text)}.")

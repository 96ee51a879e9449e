"""Tries what the loader must be allowed to do in the warehouse, and leaves nothing there."""

import re
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from rowferry.errors import AccessError, RowferryError
from rowferry.load import temporary
from rowferry.redshift import catalog
from rowferry.redshift.session import Target, Warehouse, quote

_ENDPOINT = re.compile(r"\.([a-z0-9-]+)\.redshift(?:-serverless)?\.amazonaws\.com(?:\.cn)?\.?$", re.I)
_PRIVILEGES = ("SELECT", "INSERT", "UPDATE", "DELETE")


def region_of(host: str | None) -> str | None:
    """None for a tunnel, a custom domain or anything else that is not one of AWS's own endpoints."""
    match = _ENDPOINT.search(host or "")
    return match[1].lower() if match else None


def who_and_where(warehouse: Warehouse) -> tuple[str, str]:
    ((user, database),) = warehouse.rows("SELECT CURRENT_USER, CURRENT_DATABASE()")
    return user.strip(), database


def try_schema(warehouse: Warehouse, schema: str) -> bool:
    """Creates and fills a table in a transaction that is rolled back. Returns whether the schema exists."""
    user, database = who_and_where(warehouse)
    exists, table = catalog.schema_exists(warehouse, schema), quote(schema, f"_rowferry_trial_{secrets.token_hex(4)}")
    grant = f"GRANT USAGE, CREATE ON SCHEMA {quote(schema)} TO {quote(user)};"
    warehouse.execute("BEGIN")
    try:
        if not exists:
            with _refused_as(
                f"The schema '{schema}' does not exist, and {user} may not create it in database '{database}'. "
                f"As an administrator, run: CREATE SCHEMA {quote(schema)}; {grant}"
            ):
                warehouse.execute(f"CREATE SCHEMA {quote(schema)}")
        with _refused_as(f"{user} may not make and use tables in schema '{schema}'. As its owner, run: {grant}"):
            warehouse.execute(f"CREATE TABLE {table} (id INTEGER)")
            warehouse.execute(f"INSERT INTO {table} VALUES (1)")
    finally:
        if warehouse.is_open:
            with suppress(RowferryError):
                warehouse.execute("ROLLBACK")
    return exists


def try_copy(warehouse: Warehouse, copy: temporary.Copy, source: temporary.CopySource) -> None:
    try:
        copy.run(warehouse, source, "the trial row")
    except AccessError as error:
        user, database = map(quote, who_and_where(warehouse))
        raise AccessError(
            f"{error} COPY needs GRANT TEMP ON DATABASE {database} TO {user}, and the use of its role: where that is "
            "restricted, GRANT ASSUMEROLE."
        ) from None
    finally:
        temporary.drop(warehouse, [copy.table])


def missing_privileges(warehouse: Warehouse, table: Target) -> list[str]:
    """Looks the privileges up instead of trying them, since even an empty write would wait for a running load."""
    tests = ", ".join(f"HAS_TABLE_PRIVILEGE(CAST(%s AS VARCHAR(600)), '{each}')" for each in _PRIVILEGES)
    (held,) = warehouse.rows(f"SELECT {tests}", [table.sql] * len(_PRIVILEGES))
    return [privilege for privilege, is_held in zip(_PRIVILEGES, held, strict=True) if not is_held]


def handing_over(tables: Iterable[Target], user: str) -> list[str]:
    return [f"ALTER TABLE {table.sql} OWNER TO {quote(user)};" for table in tables]


@contextmanager
def _refused_as(message: str) -> Iterator[None]:
    try:
        yield
    except AccessError:
        raise AccessError(f"Redshift: permission denied. {message}") from None

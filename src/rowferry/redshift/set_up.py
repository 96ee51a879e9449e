"""Creates or migrates what a load needs beside its target: the schema, the ledger and the control table."""

from contextlib import suppress
from itertools import chain

from rowferry.errors import AccessError
from rowferry.redshift import catalog, ledger_format
from rowferry.redshift.ledger_format import FORMAT_VERSION, LEDGER
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState, control_of


def set_up(warehouse: Warehouse, state: TargetState) -> None:
    if state.has_ledger:
        _migrate(warehouse, state)
    if missing := _missing(warehouse, state):
        _create(warehouse, missing)
    for statement in _revocations(warehouse, state):
        with suppress(AccessError):  # only the table's owner may
            warehouse.execute(statement)


def create_ledger(warehouse: Warehouse, schema: str) -> None:
    _create(warehouse, _creating_ledger(warehouse, schema))


def set_up_statements(warehouse: Warehouse, state: TargetState) -> list[str]:
    migrations = ledger_format.migrations(warehouse, state.target.schema) if state.has_ledger else []
    return [*chain(*migrations), *_missing(warehouse, state), *_revocations(warehouse, state)]


def _migrate(warehouse: Warehouse, state: TargetState) -> None:
    """Only the ledger's owner may migrate it. Others can load without that, unless they need a column that it lacks."""
    schema = state.target.schema
    try:
        ledger_format.migrate(warehouse, schema)
    except AccessError:
        if state.origin and not ledger_format.has_origin(warehouse, schema):
            raise AccessError(
                f"{schema}.{LEDGER} is too old to record many sources, and only its owner may migrate it. Run "
                "rowferry once as that user, or make the connection's user the owner."
            ) from None


def _create(warehouse: Warehouse, statements: list[str]) -> None:
    with ledger_format.one_at_a_time():
        ledger_format.execute_together(warehouse, statements)


def _missing(warehouse: Warehouse, state: TargetState) -> list[str]:
    missing = [] if state.has_ledger else _creating_ledger(warehouse, state.target.schema)
    if not state.has_control:
        columns = "head VARCHAR(32) ENCODE ZSTD, claim VARCHAR(32) ENCODE ZSTD, read_at TIMESTAMP"
        missing.append(f"CREATE TABLE IF NOT EXISTS {control_of(state.target).sql} ({columns})")
    return missing


def _creating_ledger(warehouse: Warehouse, schema: str) -> list[str]:
    # Even with IF NOT EXISTS, creating a schema takes a privilege that the loader may lack.
    creating = [] if catalog.schema_exists(warehouse, schema) else [f"CREATE SCHEMA IF NOT EXISTS {quote(schema)}"]
    creating += [ledger_format.sql(name, schema) for name in ("ledger", "status_view")]
    return [*creating, ledger_format.noting_version(schema, FORMAT_VERSION)]


def _revocations(warehouse: Warehouse, state: TargetState) -> list[str]:
    """Returns a REVOKE for readers of the control table, who would block loads. Schema-wide grants let them in."""
    control = control_of(state.target)
    readers = catalog.mere_readers_of(warehouse, control)
    return [f"REVOKE ALL ON {control.sql} FROM {', '.join(readers)}"] if readers else []

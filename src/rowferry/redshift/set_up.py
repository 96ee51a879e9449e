"""Creates or migrates what a load needs beside its target: the schema, the ledger and the control table."""

import re
import threading
from contextlib import suppress
from itertools import chain

from rowferry.errors import AccessError
from rowferry.redshift import catalog, ledger_format
from rowferry.redshift.ledger_format import FORMAT_VERSION, LEDGER, MIGRATIONS
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState, control_of

_one_at_a_time = threading.Lock()  # the tables of one run would all create the ledger at once, and conflict


def set_up(warehouse: Warehouse, state: TargetState) -> None:
    """Each step commits separately, so if this call is killed, the next one resumes where it stopped."""
    with suppress(AccessError):  # only the ledger's owner may migrate it, and others can load without that
        for statements in _migrations(warehouse, state):
            _execute_together(warehouse, statements)
    if missing := _missing(warehouse, state):
        _execute_together(warehouse, missing)
    for statement in _revocations(warehouse, state):
        with suppress(AccessError):  # only the table's owner may
            warehouse.execute(statement)


def create_ledger(warehouse: Warehouse, schema: str) -> None:
    _execute_together(warehouse, _creating_ledger(warehouse, schema))


def set_up_statements(warehouse: Warehouse, state: TargetState) -> list[str]:
    return [*chain(*_migrations(warehouse, state)), *_missing(warehouse, state), *_revocations(warehouse, state)]


def _execute_together(warehouse: Warehouse, statements: list[str]) -> None:
    with _one_at_a_time, warehouse.transaction():
        for statement in statements:
            warehouse.execute(statement)


def _migrations(warehouse: Warehouse, state: TargetState) -> list[list[str]]:
    ledger = Target(state.target.schema, LEDGER)
    noted = re.search(r"rowferry format (\d+)", catalog.comment_on(warehouse, ledger))
    versions = range(int(noted[1] if noted else 1) + 1, FORMAT_VERSION + 1) if state.has_ledger else ()
    return [[*MIGRATIONS[each].statements(warehouse, ledger), _note_version(ledger, each)] for each in versions]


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
    return [*creating, _note_version(Target(schema, LEDGER), FORMAT_VERSION)]


def _note_version(ledger: Target, version: int) -> str:
    return f"COMMENT ON TABLE {ledger.sql} IS 'rowferry format {version}'"


def _revocations(warehouse: Warehouse, state: TargetState) -> list[str]:
    """Returns a REVOKE for readers of the control table, who would block loads. Schema-wide grants let them in."""
    control = control_of(state.target)
    readers = catalog.mere_readers_of(warehouse, control)
    return [f"REVOKE ALL ON {control.sql} FROM {', '.join(readers)}"] if readers else []

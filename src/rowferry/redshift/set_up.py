"""Creates or migrates what a load needs beside its target: the schema, the ledger and the control table."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from more_itertools import chunked

from rowferry.errors import AccessError
from rowferry.redshift import catalog, ledger_format
from rowferry.redshift.catalog import Grant
from rowferry.redshift.inspection import TARGETS_IN_A_QUERY
from rowferry.redshift.ledger_format import FORMAT_VERSION, LEDGER
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState, control_of

# Only releases up to 0.2.0 use `head`.
_CONTROL_COLUMNS = "head VARCHAR(32) ENCODE ZSTD, claim VARCHAR(32) ENCODE ZSTD, read_at TIMESTAMP"


def set_up(warehouse: Warehouse, *states: TargetState) -> None:
    """Takes targets of one schema. Sends nothing if all is there."""
    if states[0].has_ledger and states[0].ledger_version < FORMAT_VERSION:
        _migrate(warehouse, max(states, key=lambda each: bool(each.origin)))
    grants = {control_of(each.target): each.grants.get(control_of(each.target), ()) for each in states}
    if missing := _missing(warehouse, states):
        _create(warehouse, missing)
        for some in chunked(list(grants), TARGETS_IN_A_QUERY):
            grants |= catalog.grants_on(warehouse, some)
    for statement in _revocations(grants):
        with suppress(AccessError):  # only the table's owner may
            warehouse.execute(statement)


def create_ledger(warehouse: Warehouse, schema: str) -> None:
    _create(warehouse, _creating_ledger(warehouse, schema))


def set_up_statements(warehouse: Warehouse, state: TargetState) -> list[str]:
    migrations = ledger_format.migrations(warehouse, state.target.schema) if state.has_ledger else []
    control = control_of(state.target)
    return [*chain(*migrations), *_missing(warehouse, [state]), *_revocations({control: state.grants.get(control, ())})]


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


def _missing(warehouse: Warehouse, states: Sequence[TargetState]) -> list[str]:
    ledger = [] if states[0].has_ledger else _creating_ledger(warehouse, states[0].target.schema)
    controls = sorted(control_of(each.target) for each in states if not each.has_control)
    return [*ledger, *(f"CREATE TABLE IF NOT EXISTS {each.sql} ({_CONTROL_COLUMNS})" for each in controls)]


def _creating_ledger(warehouse: Warehouse, schema: str) -> list[str]:
    # Even with IF NOT EXISTS, creating a schema takes a privilege that the loader may lack.
    creating = [] if catalog.schema_exists(warehouse, schema) else [f"CREATE SCHEMA IF NOT EXISTS {quote(schema)}"]
    creating += [ledger_format.sql(name, schema) for name in ("ledger", "status_view")]
    return [*creating, ledger_format.noting_version(schema, FORMAT_VERSION)]


def _revocations(grants: Mapping[Target, Sequence[Grant]]) -> Iterator[str]:
    """Yields a REVOKE for the readers of each control table, who would block loads. Schema-wide grants let them in."""
    for control, own in grants.items():
        readers = [each.grantee for each in own if not (each.kind == "role" or each.column or "w" in each.privileges)]
        if readers:
            yield f"REVOKE ALL ON {control.sql} FROM {', '.join(readers)}"

"""Gives rows that are already in a shared target to the source that now has them, when the user says so."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from more_itertools import map_reduce

from rowferry.config import Config, Table
from rowferry.errors import OwnershipError
from rowferry.model import advice
from rowferry.model.layout import SOURCE_TYPE
from rowferry.model.ownership import owner_of
from rowferry.model.schema import AddColumn
from rowferry.names import SOURCE, origin_name
from rowferry.redshift import alter
from rowferry.redshift.inspection import inspect, origins_in
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetState, companion_of
from rowferry.redshift.transaction import Record, Statement, Transaction, commit

HasLeft = Callable[[str, Table], bool]  # takes a connection's id


def former_origins(warehouse: Warehouse, target: Target, new: Sequence[Table], has_left: HasLeft) -> dict[str, str]:
    """Finds the new sources that may have moved: the target has rows of their database from where it no longer is."""
    held = map_reduce(origins_in(warehouse, target), lambda origin: origin.partition("/")[2])
    return {
        table.id: origin
        for table in new
        for origin in held.get(table.database, ())
        if has_left(origin.partition("/")[0], table)
    }


def would_double(target: Target, table: Table, former: str) -> OwnershipError:
    return OwnershipError(
        f"{target} has rows from {former}, which is no longer a source. Nothing from {table.origin} was written, since "
        "each row might then be there twice. If it is the same database, run `rowferry run CONFIG --adopt` once. "
        f"{advice.ADOPTING} If it is not, give the old rows another name in {SOURCE}, or delete them for good."
    )


def adopt_renamed(warehouse: Warehouse, config: Config, target: Target, table: Table, former: str) -> None:
    state = replace(inspect(warehouse, target, former), was_emptied=True)  # so the old name no longer counts as stale
    _relabel(warehouse, config, state, table, str(table.origin))


def adopt_lone_copy(warehouse: Warehouse, config: Config, target: Target, table: Table) -> None:
    """Adds the source's column to a target that one source had to itself."""
    state, suffix = inspect(warehouse, target), f".{table.name}"
    if SOURCE in state.columns:
        return
    owner, conn_ids = state.recorded.owner, config.source.conn_ids
    conn_id = (owner and owner.conn_id) or (None if conn_ids[1:] else conn_ids[0])  # format version 1 has none
    if owner and conn_id and not owner.is_query and owner.source.endswith(suffix):
        _relabel(warehouse, config, state, table, origin_name(conn_id, owner.source.removesuffix(suffix)))
    elif any(warehouse.has_rows(each.sql) for each in state.tables):
        raise OwnershipError(
            f"Nothing says which source the rows of {target} came from. Nothing was written. Name another `target`, or "
            f"add the column {SOURCE} {SOURCE_TYPE} and fill it with values such as '{table.origin}'."
        )
    else:
        _relabel(warehouse, config, state, table, str(table.origin))


def _relabel(warehouse: Warehouse, config: Config, state: TargetState, table: Table, origin: str) -> None:
    """The source's mark or position goes with its rows."""
    before, adding = state.recorded, [] if state.origin else [AddColumn(SOURCE, SOURCE_TYPE)]
    alterations = {each: alter.plan_alteration(warehouse, each, held, adding) for each, held in state.tables.items()}
    recorded = before.but(
        origin=origin,
        owner=owner_of(config, table),
        key=_with_source(before.key),
        history=before.history and before.history.but(key=_with_source(before.history.key)),
    )
    updates = [
        Statement(f"UPDATE {each.sql} SET {quote(SOURCE)} = {literal(origin)} WHERE {state.own(table=each)}")
        for each in state.tables
    ]
    record = Record(state, recorded, lambda _: Entry("schema", "adopted", note=state.origin))
    companions = {each: alterations[companion_of(state.target, each)] for each in state.companions}
    set_up(warehouse, state)
    commit(warehouse, [Transaction(state, alterations[state.target], updates, [record], companions)])


def _with_source(identity: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys((*identity, SOURCE))) if identity else ()

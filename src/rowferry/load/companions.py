"""Keeps the tables that hold a target's past, `<table>_deleted` and `<table>_history`, in the target's transaction."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

from rowferry.errors import OwnershipError, SchemaError
from rowferry.load import archive, withdrawal
from rowferry.load.batch import Batch
from rowferry.load.history import HISTORY_COLUMNS, History
from rowferry.load.merge import Merge, Values
from rowferry.model.schema import AddColumn, Change, Columns, RebuildColumn, WidenColumn, holding_both, holds
from rowferry.model.state import HistoryState, RecordedState
from rowferry.model.types import Form, WarehouseType
from rowferry.names import (
    COMPANIONS,
    ENDED_AT,
    READ_AT,
    WITHOUT_COMPANION,
    Companion,
    former_name,
    super_name,
    without_ours,
)
from rowferry.redshift import alter, catalog, ddl
from rowferry.redshift.alter import Alteration
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import TargetState, companion_of, is_companion
from rowferry.redshift.transaction import Statement


def check_names(state: TargetState, batch: Batch) -> None:
    target = state.target
    if any(target.table.endswith(f"_{each}") and is_companion(each, state.columns) for each in COMPANIONS):
        raise OwnershipError(
            f"{target} holds the past rows of another table. Nothing was written. Name another `target`."
        )
    for companion in state.taken_names.intersection(batch.companions):
        raise SchemaError(
            f"The past rows of {target} belong in {companion_of(target, companion)}, and another table has that name. "
            f"Nothing was written. Rename that table, name another `target`, or {WITHOUT_COMPANION[companion]}."
        )


def plan_columns(
    warehouse: Warehouse, state: TargetState, batch: Batch, target: Columns, values: Values
) -> dict[Companion, Alteration]:
    """Plans to create the batch's companions, or to make them hold the columns that the target is about to have."""
    wanted = _wanted(state, batch, target)
    blocked = {(each.table, each.change.name) for each in blocked_widenings(warehouse, state, batch, target, values)}
    plans = {}
    for each in batch.companions:
        table = companion_of(state.target, each)
        columns = {name: type for name, type in wanted[each].items() if (table, name) not in blocked}
        plans[each] = plan_holding(warehouse, state, batch, each, columns)
    return plans


def plan_holding(
    warehouse: Warehouse, state: TargetState, batch: Batch, companion: Companion, columns: Columns
) -> Alteration:
    if companion in state.companions:
        return _following(warehouse, companion_of(state.target, companion), state.companions[companion], columns)
    return _creating(warehouse, state, batch, companion, columns)


class Blocked(NamedTuple):
    table: Target
    change: WidenColumn
    obstacle: str


def blocked_widenings(
    warehouse: Warehouse, state: TargetState, batch: Batch, target: Columns, values: Values
) -> list[Blocked]:
    """Returns the companions' columns that have to stay narrow. Raises only if a value does not fit one."""
    wanted, blocked = _wanted(state, batch, target), []
    held = cache(lambda: catalog.columns(warehouse, state.target))  # `state` may have changes that are only planned

    def has_misfit(name: str, narrow: WarehouseType) -> bool:
        if name in batch.columns and _may_not_fit(batch.columns[name], narrow) and values.has_misfit(name, narrow):
            return True
        # The target's rows go there too, and may have been loaded while the companion was not in use.
        return (
            name in held()
            and _may_not_fit(held()[name], narrow)
            and warehouse.has_rows(state.target.sql, ddl.does_not_fit(quote(name), held()[name], narrow))
        )

    for each in (each for each in batch.companions if each in state.companions):
        table, existing = companion_of(state.target, each), state.companions[each]
        for name, new in wanted[each].items():
            change = _widening(name, existing[name], new) if name in existing else None
            if change and change.new != change.old and (obstacle := alter.obstacle_to(warehouse, table, change)):
                if has_misfit(name, change.old):
                    alter.check_possible(warehouse, table, change)
                blocked.append(Blocked(table, change, obstacle))
    return blocked


def _wanted(state: TargetState, batch: Batch, target: Columns) -> dict[Companion, Columns]:
    supers = set(map(super_name, target))
    # One transaction may load sources with other columns. The first widens them all, since that precedes it.
    kept = [name for name in state.companions.get("history", ()) if batch.origin and name in target]
    return {
        "deleted": {name: type for name, type in target.items() if name != READ_AT and name not in supers},
        "history": {name: target[name] for name in (*batch.columns, *kept)} | HISTORY_COLUMNS,
    }


def _may_not_fit(value: WarehouseType, column: WarehouseType) -> bool:
    return value.form is column.form and not holds(column, value)


def _widening(name: str, old: WarehouseType, new: WarehouseType) -> WidenColumn | None:
    wider = holding_both(old, new) if _may_not_fit(new, old) and old.form is not Form.OTHER else None
    return WidenColumn(name, old, wider) if wider else None


def around(merge: Merge, batch: Batch, writes: Sequence[Statement]) -> list[Statement]:
    """Returns the statements that write the batch, with those that the companions need before and after them."""
    state, recorded, before, after = merge.state, merge.state.recorded, [], []
    if _leaves_no_flags(batch) and (state.has_rows or batch.origin) and not recorded.has_no_flags:
        before += archive.sweeping(merge)
    if batch.history:
        history = History(merge, batch.write.identity(batch.key))
        is_current = not has_to_catch_up(state, batch)
        last_seen_at = recorded.last_seen_at
        if not is_current and last_seen_at and _can_give_versions(state, batch):
            before += history.catching_up(last_seen_at, on_all_rows=True)
            is_current = True
        if (seen_at := batch.write.seen_at(batch)) or not is_current:
            on_all_rows = batch.write.covers_all_rows(batch) or not is_current
            after += history.catching_up(seen_at or batch.read_at, on_all_rows=on_all_rows)
    after += batch.write.sweeping(merge, has_flagged=any(each.counts == "gone" for each in writes))
    return [*before, *withdrawal.statements(merge, batch.write), *writes, *after, *_expiring(state, batch)]


def _leaves_no_flags(batch: Batch) -> bool:
    """Under `remove`, a polled table loses its flagged rows to a repair, which a `binlog` table seldom needs."""
    return batch.deletes == "archive" or (batch.deletes == "remove" and batch.write.mode == "binlog")


def _can_give_versions(state: TargetState, batch: Batch) -> bool:
    """A reload has already emptied the columns that it rebuilds. A version with no key could never be erased."""
    recorded = state.recorded
    has_former_key = batch.columns.keys() >= set(recorded.key)
    has_new_key = all(map(recorded.signature.of_column, without_ours(batch.key)))
    return state.has_our_rows and (has_former_key or has_new_key) and not batch.rebuilds_columns


def recorded_after(recorded: RecordedState, batch: Batch) -> RecordedState:
    history, identity = recorded.history, batch.write.identity(batch.key)
    if batch.history and not (history and history.key == identity):
        history = HistoryState(key=identity, since=batch.read_at if history else None)
    return recorded.but(has_no_flags=_leaves_no_flags(batch), history=history and history.but(is_current=batch.history))


def has_to_catch_up(state: TargetState, batch: Batch) -> bool:
    history = state.recorded.history
    return batch.history and not (history and history.is_current and history.key == batch.write.identity(batch.key))


def _creating(
    warehouse: Warehouse, state: TargetState, batch: Batch, companion: Companion, columns: Columns
) -> Alteration:
    """It gets the target's readers, and no others: someone may have closed the target to those who read the schema."""
    table = companion_of(state.target, companion)
    statements = [ddl.create_table(table, columns, batch.distkey, [ENDED_AT[companion]])]
    if state.columns:
        roles = (each.grantee for each in state.grants.get(state.target, ()) if each.kind == "role" and not each.column)
        readers = {*catalog.readers_of(warehouse, state.target), *roles}
        if others := catalog.default_readers_in(warehouse, table.schema) - readers:
            statements.append(f"REVOKE ALL ON {table.sql} FROM {', '.join(sorted(others))}")
        if readers:
            statements.append(f"GRANT SELECT ON {table.sql} TO {', '.join(sorted(readers))}")
    return Alteration(dict(columns), inside=statements)


def _following(warehouse: Warehouse, table: Target, existing: Columns, wanted: Columns) -> Alteration:
    """No value is discarded. A column that cannot be widened keeps its values under another name."""
    held, renames, changes = dict(existing), [], list[Change]()
    for name, new in wanted.items():
        if (old := held.get(name)) is None:
            changes.append(AddColumn(name, new))
        elif holds(old, new):
            continue
        elif widening := _widening(name, old, new):
            if widening.new != old:
                changes.append(widening)
        else:
            alter.check_renamable(warehouse, table, RebuildColumn(name, old, new))
            former = next(each for number in count(1) if (each := former_name(name, number)) not in held)
            renames.append(f"ALTER TABLE {table.sql} RENAME COLUMN {quote(name)} TO {quote(former)}")
            held[former] = held.pop(name)
            changes.append(AddColumn(name, new))
    alteration = alter.plan_alteration(warehouse, table, held, changes)
    return replace(alteration, inside=[*renames, *alteration.inside], existing=existing)


def _expiring(state: TargetState, batch: Batch) -> list[Statement]:
    if not batch.keep_history:
        return []
    oldest = min(batch.started_at, batch.read_at) - batch.keep_history  # two clocks, so a fast one expires nothing
    return [
        Statement(f"DELETE FROM {companion_of(state.target, each).sql} WHERE {ENDED_AT[each]} < {literal(oldest)}")
        for each in state.companions
    ]

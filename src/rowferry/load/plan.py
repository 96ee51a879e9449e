"""Decides every statement of a load, and changes nothing. `rowferry plan` prints what `rowferry run` executes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import partial
from typing import TypeGuard

from rowferry.errors import DataError
from rowferry.load import companions, effect
from rowferry.load.batch import Batch
from rowferry.load.comments import plan_comments
from rowferry.load.copier import Arrival
from rowferry.load.grouping import Part
from rowferry.load.merge import Merge, Values
from rowferry.model import ownership
from rowferry.model.schema import OWN_COLUMNS, AddColumn, Change, RebuildColumn, WidenColumn, schema_changes
from rowferry.model.state import RecordedState
from rowferry.names import super_name
from rowferry.redshift import alter, catalog, ddl, tombstones
from rowferry.redshift.alter import Alteration
from rowferry.redshift.inspection import other_sources
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState
from rowferry.redshift.transaction import Record, RowCounts, Statement, Transaction, altered

_COLUMNS_IN_RESERVE = 50


@dataclass(frozen=True)
class LoadPlan:
    schema: Transaction | None = None  # commits first, since ALTER TABLE keeps readers out until it does
    rows: Sequence[Transaction] = ()
    # By origin. They let `rowferry plan` predict a refusal at commit time.
    checks_in_advance: Mapping[str | None, Callable[[], None]] = field(default_factory=dict)

    def __add__(self, other: "LoadPlan") -> "LoadPlan":
        checks = {**self.checks_in_advance, **other.checks_in_advance}
        return LoadPlan(self.schema, [*self.rows, *other.rows], checks)


def pending_changes(state: TargetState, batch: Batch) -> list[Change]:
    if not state.columns:
        return []
    wanted = batch.columns_for(state.recorded)
    return schema_changes(str(state.target), wanted, state.columns, reload=batch.rebuilds_columns)


def check_staged_key(state: TargetState, batch: Batch, values: Values) -> None:
    if batch.must_check_key and batch.statistics.rows and (fault := values.key_fault()):
        raise DataError(
            f"In the rows of {batch.source} for {state.target}, {fault}. Nothing was loaded. Correct the rows, or "
            "choose a key that is unique and never NULL."
        )


def plan_rows(
    warehouse: Warehouse, parts: Sequence[Part], batch: Batch, arrival: Arrival, just_made: Sequence[Change]
) -> LoadPlan:
    """`batch` has the rows of all the parts."""
    state, (names, copied, values) = parts[0].state, arrival
    rebuilds = [each for each in pending_changes(state, batch) if _must_rebuild(each, values)]
    alteration = _plan_rebuilds(warehouse, state, batch, rebuilds)
    beside = companions.plan_columns(warehouse, state, batch, alteration.columns, values)
    whole = replace(altered(state, alteration, beside), has_rows=any(part.state.has_rows for part in parts))
    merge = Merge(warehouse, whole, batch, names, values, [part.batch for part in parts], copied)
    statements = _with_own_table(merge, batch, companions.around(merge, batch, batch.write.statements(merge)))
    touched = {each.name for each in (*alteration.changes, *just_made)}
    commenting, comments = plan_comments(warehouse, state, None if merge.has_later_load else batch.comments, touched)
    statements += commenting
    holds_values = state.has_rows or state.companions or (batch.origin and state.columns)
    before = state.recorded
    shared: dict[str, object] = {
        "comments": comments,
        "has_successor": False,
        "withheld": batch.withheld_after(before.withheld),
        "owner": ownership.owner_after(before.owner, batch.owner, adopts=batch.adopts),
        "hiding": batch.hiding if batch.hiding == before.hiding or not holds_values else None,
        "hidden_at": _hidden_at(state, batch),
        "included": batch.included_after(before),
    }
    if expired := tombstones.newest_expired(warehouse, state):
        statements.append(Statement(tombstones.pruning(state.target, expired)))
        shared["pruned_until"] = max(expired, before.pruned_until or expired)

    def check_removals(part: Part, removed: int | None = None) -> None:
        own = replace(merge, state=whole.seen_by(part.state), rows=part.batch, parts=[part.batch])
        part.batch.write.check_removals(own, removed)

    def record(part: Part) -> Record:
        def conclude(counts: RowCounts) -> Entry:
            part.batch.write.check_counts(part.batch, counts)
            # Where a write measures it, the guard counts only the rows whose deletes the log did not show.
            check_removals(part, counts.get("unlogged", counts["gone"]))
            return entry_of(
                part.batch,
                "loaded",
                counts,
                is_first=not part.state.recorded.latest_read_at and not part.state.has_rows,
            )

        recorded = part.batch.write.recorded_after(part.state.recorded, part.batch)
        return Record(part.state, companions.recorded_after(recorded, part.batch).but(**shared), conclude)

    corrected = _corrected(warehouse, state) if batch.history and "history" not in state.companions else []
    rows = Transaction(state, alteration, statements, list(map(record, parts)), beside, corrected, batch.spellings)
    return LoadPlan(None, [rows], {part.batch.origin: partial(check_removals, part) for part in parts})


def plan_superseded(state: TargetState, batch: Batch) -> LoadPlan:
    """Plans only a ledger entry, because a later read has already replaced the whole table."""
    return LoadPlan(rows=[Transaction.of_one_source(state, state.recorded, partial(entry_of, batch, "superseded"))])


def plan_empty_table(warehouse: Warehouse, state: TargetState, batch: Batch) -> Transaction:
    """Plans a shared target ahead of its rows, so that each source can then add and widen columns as usual."""
    recorded = state.recorded.but(owner=batch.owner, hiding=None if state.companions else batch.hiding)
    recorded = recorded.but(hidden_at=_hidden_at(state, batch), withheld=batch.withheld_after(recorded.withheld))
    creation = _plan_rebuilds(warehouse, state, batch, [])
    return Transaction.of_one_source(state, recorded, lambda _: Entry("schema", "created"), alteration=creation)


def plan_schema(warehouse: Warehouse, state: TargetState, batch: Batch, values: Values) -> Transaction | None:
    """Plans added and widened columns. One is widened only if a value does not fit, or a source's type just grew."""
    changes = pending_changes(state, batch)
    made: list[Change] = [change for change in changes if isinstance(change, AddColumn)]
    optional = []
    for change in (change for change in changes if isinstance(change, WidenColumn)):
        before = state.recorded.signature.of_column(change.name)
        has_grown = before and batch.coverage and before != batch.coverage.signature.of_column(change.name)
        if values.has_misfit(change.name, change.old):
            alter.check_possible(warehouse, state.target, change)
            made.append(change)
        elif has_grown or batch.origin:
            optional.append(change)
    chosen = {*made, *_in_advance(warehouse, state, made, optional)}
    made = sorted((each for each in changes if each in chosen), key=lambda each: isinstance(each, WidenColumn))
    if not made:
        return None
    # Record the old signature with the new columns, so that after a crash they do not look filled.
    recorded, note = state.recorded.but(owner=state.recorded.owner or batch.owner), "; ".join(map(str, made))
    alteration = alter.plan_alteration(warehouse, state.target, state.columns, made)
    parsing = [
        Statement(f"UPDATE {state.target.sql} SET {quote(super_name(name))} = {ddl.parsed(quote(name), type)}")
        for name, type in state.columns.items()
        if name in batch.as_super and super_name(name) not in state.columns
    ]
    record = Record(state, recorded, lambda _: Entry("schema", "altered", note=note))
    return Transaction(
        state, alteration, parsing, [record], corrected=_corrected(warehouse, state), spellings=batch.spellings
    )


def _with_own_table(merge: Merge, batch: Batch, statements: list[Statement]) -> list[Statement]:
    """A batch that is empty or in a pack gets a temporary table only if a statement names it."""
    name, has_rows = merge.names("rows"), bool(batch.statistics.rows)
    if (has_rows and merge.copied.table == name) or not any(merge.table in each.sql for each in statements):
        return statements
    create = Statement(ddl.create_temporary(name, batch.write.file_columns(batch), batch.distkey), creates=name)
    filling = [Statement(f"INSERT INTO {merge.table} {merge.copied.query}")] if has_rows else []
    return [create, *filling, *statements]


def _hidden_at(state: TargetState, batch: Batch) -> datetime | None:
    """A first load has nothing to clear, so it alone records the hiding. Another may be under way without it."""
    return state.recorded.hidden_at or (batch.read_at if batch.hiding else None)


def _in_advance(
    warehouse: Warehouse, state: TargetState, needed: Sequence[Change], optional: Sequence[WidenColumn]
) -> Iterator[WidenColumn]:
    """Yields the widenings that no value needs yet, as far as nothing is in their way and there is room to spare."""
    if not optional:
        return
    keys = catalog.keys_of(warehouse, state.target)
    spare = keys.room - sum(alter.takes_room(each, keys) for each in needed) - _COLUMNS_IN_RESERVE
    for change in optional:
        takes_room = alter.takes_room(change, keys)
        if (spare > 0 or not takes_room) and not alter.obstacle_to(warehouse, state.target, change):
            spare -= takes_room
            yield change


def _corrected(warehouse: Warehouse, state: TargetState) -> list[RecordedState]:
    """The other sources could no longer tell that a column or the history had been dropped, once it is made again."""
    has_history, others = "history" in state.companions, other_sources(warehouse, state)
    return [now for each in others if (now := each.limited_to(state.columns, has_history=has_history)) != each]


def _must_rebuild(change: Change, values: Values) -> TypeGuard[RebuildColumn]:
    return isinstance(change, RebuildColumn) and (
        change.old.form is not change.new.form or values.has_misfit(change.name, change.old)
    )


def _plan_rebuilds(warehouse: Warehouse, state: TargetState, batch: Batch, rebuilds: list[RebuildColumn]) -> Alteration:
    """Plans a new table or rebuilt columns. These commit together with the rows that fill them."""
    if not state.columns:
        columns = batch.target_columns | OWN_COLUMNS
        return Alteration(columns, inside=[ddl.create_table(state.target, columns, batch.distkey, batch.sortkey)])
    for change in rebuilds:
        alter.check_possible(warehouse, state.target, change)
    return alter.plan_alteration(warehouse, state.target, state.columns, rebuilds)


def entry_of(batch: Batch, outcome: str, counts: RowCounts, *, is_first: bool = False) -> Entry:
    is_measured = batch.counts_effect or is_first
    return Entry(
        kind=batch.kind,
        outcome=outcome,
        batch_id=batch.id,
        mode=batch.write.mode,
        source=batch.source,
        logical_date=batch.day,
        read_from=batch.span.lower,
        read_until=batch.span.upper,
        read_at=batch.read_at,
        seconds=round(
            (datetime.now(UTC) - max(batch.started_at, batch.asked_at or batch.started_at)).total_seconds(), 3
        ),
        rows_read=batch.statistics.rows,
        rows_written=counts["written"],
        rows_gone=max(counts["archived"], counts["gone"]) + counts["withdrawn"],
        bytes_staged=batch.size,
        zero_dates=batch.statistics.zero_dates,
        values_set_aside=batch.statistics.set_aside,
        note=batch.write.remark,
        effect=effect.of_counts(counts) if is_measured else batch.write.effect_by(batch, counts),
    )

"""Reads the state of targets, without changing anything, and with the same few queries however many they are."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import count

from rowferry.model.schema import Columns
from rowferry.model.state import Owner, RecordedState, SourceState
from rowferry.names import COMPANIONS, READ_AT, SOURCE, companion_name, without_ours
from rowferry.redshift import catalog, ledger
from rowferry.redshift.catalog import Grant, TableColumns
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState, control_of, is_companion, of_sources

Origins = Sequence[str | None]
_Held = dict[str | None, bool]  # for each origin that has rows, whether rowferry has loaded any of them


@dataclass(frozen=True)
class _Probe:
    head: str | None
    oldest_tombstone: datetime | None
    held: _Held
    clock: datetime


def inspect(warehouse: Warehouse, target: Target, origin: str | None = None) -> TargetState:
    return inspect_sources(warehouse, target, [origin])[0]


def inspect_sources(
    warehouse: Warehouse, target: Target, origins: Origins, known_head: str | None = None
) -> list[TargetState]:
    """`known_head` is one that the target had before this call. If it still has it, one look at the catalog will do."""
    return inspect_all(warehouse, {target: origins}, known_head)[target]


def inspect_all(
    warehouse: Warehouse, wanted: Mapping[Target, Origins], known_head: str | None = None
) -> dict[Target, list[TargetState]]:
    """Takes targets of one schema, each with some of its sources."""
    schema, names = next(iter(wanted)).schema, [LEDGER, *(name for target in wanted for name in _tables_of(target))]
    tables, grants = catalog.columns_and_grants(warehouse, schema, *names)
    while True:
        # All else is read after the head, so that any commit in between shows in it later.
        probes = _probes(warehouse, wanted, tables)
        if known_head and all(each.head == known_head for each in probes.values()):
            break
        if tables == (tables := catalog.columns_of(warehouse, schema, *names)):
            break
    latest = ledger.read_latest(warehouse, schema, [target.table for target in wanted]) if LEDGER in tables else {}
    return {
        target: _states(
            warehouse, target, origins, tables, grants, probes[target], latest.get(target.table, ledger.Latest())
        )
        for target, origins in wanted.items()
    }


def other_sources(warehouse: Warehouse, state: TargetState) -> list[RecordedState]:
    """Returns what the ledger has for the other sources of a shared target."""
    is_shared = state.origin and state.recorded.owner
    stored = ledger.read_sources(warehouse, state.target) if is_shared and state.has_ledger else {}
    return [each for origin, each in stored.items() if origin != state.origin]


def origins_in(warehouse: Warehouse, target: Target) -> list[str]:
    return [origin for (origin,) in warehouse.rows(f"SELECT DISTINCT {quote(SOURCE)} FROM {target.sql}") if origin]


def without_rows(warehouse: Warehouse, target: Target, origins: Origins) -> set[str | None]:
    if origins[1:]:
        return set(origins).difference(_held_of_many(warehouse, target, [SOURCE], origins))
    return {origin for origin in origins if not warehouse.has_rows(target.sql, of_sources(target, origins))}


def _tables_of(target: Target) -> list[str]:
    return [target.table, control_of(target).table, *(companion_name(target.table, each) for each in COMPANIONS)]


def _probes(warehouse: Warehouse, wanted: Mapping[Target, Origins], tables: TableColumns) -> dict[Target, _Probe]:
    def row(number: int, target: Target) -> str:
        control, origins, columns = control_of(target), wanted[target], tables.get(target.table, {})
        heads = "CAST(NULL AS VARCHAR(32)), CAST(NULL AS TIMESTAMP)"
        if control.table in tables:
            heads = f"(SELECT MAX(head) FROM {control.sql}), (SELECT MIN(read_at) FROM {control.sql})"
        is_asked = columns and not origins[1:] and (SOURCE in columns or not origins[0])
        tests = (
            "TRUE" if is_asked else None,
            f"{quote(READ_AT)} IS NOT NULL" if is_asked and READ_AT in columns else None,
        )
        has_rows = (
            f"(SELECT 1 FROM {target.sql} WHERE {of_sources(target, origins, t)} LIMIT 1)" if t else "0" for t in tests
        )
        return f"SELECT {number}, {heads}, {', '.join(has_rows)}, SYSDATE"

    targets, probes = list(wanted), {}
    for number, head, oldest, has_rows, has_ours, now in warehouse.rows(" UNION ALL ".join(map(row, count(), targets))):
        target, origins = targets[number], wanted[targets[number]]
        held = {origins[0]: bool(has_ours)} if has_rows else {}
        if origins[1:]:
            held = _held_of_many(warehouse, target, tables.get(target.table, {}), origins)
        probes[target] = _Probe(head, oldest and oldest.replace(tzinfo=UTC), held, now.replace(tzinfo=UTC))
    return probes


def _held_of_many(warehouse: Warehouse, target: Target, columns: Collection[str], origins: Origins) -> _Held:
    counted = f"COUNT({quote(READ_AT)})" if READ_AT in columns else "0"
    sql = f"SELECT {quote(SOURCE)}, {counted} FROM {target.sql} WHERE {of_sources(target, origins)} GROUP BY 1"
    return {origin: bool(rows) for origin, rows in warehouse.rows(sql)} if SOURCE in columns else {}


def _states(
    warehouse: Warehouse,
    target: Target,
    origins: Origins,
    tables: TableColumns,
    grants: Mapping[Target, Sequence[Grant]],
    probe: _Probe,
    latest: ledger.Latest,
) -> list[TargetState]:
    columns, stored, held = tables.get(target.table, {}), _stored_states(warehouse, target, latest, origins), probe.held
    beside = {each: tables[name] for each in COMPANIONS if (name := companion_name(target.table, each)) in tables}
    now = max(probe.clock, datetime.now(UTC))
    is_misdated = any(each.has_later_than(now) for each in stored.values())
    misdated_after = min(latest.written_at or now, now) if is_misdated else None
    ever_loaded = without_ours(columns) if READ_AT in columns else []
    copied = ledger.copied_columns(warehouse, target, ever_loaded, {n: each.signature for n, each in stored.items()})
    ever_copied = frozenset[str]().union(*copied.values())
    was_adopted = _was_adopted(warehouse, target, columns, latest.recorded.owner, held, ever_copied)

    def corrected(recorded: RecordedState) -> RecordedState:
        recorded = recorded.redated(misdated_after) if misdated_after else recorded
        is_rightly_empty = READ_AT in columns and recorded.checkpoint and recorded.is_empty
        recorded = recorded if held.get(recorded.origin) or is_rightly_empty else recorded.emptied()
        recorded = recorded.limited_to(columns, has_history="history" in beside)
        return recorded if READ_AT in columns else recorded.but(owner=None, hiding=None)  # it has been dropped

    return [
        TargetState(
            target=target,
            columns=columns,
            recorded=corrected(recorded),
            sequence=latest.sequence,
            head=probe.head,
            has_rows=origin in held,
            has_our_rows=held.get(origin, False),
            has_ledger=LEDGER in tables,
            has_control=control_of(target).table in tables,
            clock=probe.clock,
            now=now,
            copied_columns=copied[origin],
            was_adopted=was_adopted,
            was_emptied=bool(recorded.mark or recorded.id_mark) and not held.get(origin),
            misdated_after=misdated_after,
            format_version=latest.format_version,
            companions={each: own for each, own in beside.items() if is_companion(each, own)},
            taken_names=frozenset(each for each, own in beside.items() if not is_companion(each, own)),
            oldest_tombstone=probe.oldest_tombstone,
            has_failed=latest.has_failed_since,
            grants=grants,
        )
        for origin, recorded in stored.items()
    ]


def _was_adopted(
    warehouse: Warehouse, target: Target, columns: Columns, owner: Owner | None, held: _Held, copied: Collection[str]
) -> bool:
    if READ_AT not in columns or not owner or owner.is_query or not all(held.values()):
        return bool(columns)
    if not copied or all(name in copied for name in without_ours(columns)):
        return False
    # Our own columns are added to an adopted table, as a rule by its first entry. A long note may be cut before them.
    has_added = f"outcome = 'altered' AND (sequence = 1 OR STRPOS(note, 'add column {READ_AT}') > 0)"
    sql = f"SELECT 1 FROM {quote(target.schema, LEDGER)} WHERE table_name = %s AND (kind = 'query' OR {has_added})"
    return bool(warehouse.rows(f"{sql} LIMIT 1", [target.table]))


def _stored_states(
    warehouse: Warehouse, target: Target, latest: ledger.Latest, origins: Origins
) -> dict[str | None, RecordedState]:
    """Each entry has one source's state. What the sources share is as the newest has it."""
    shared = latest.recorded.confirmed(latest.unchanged_at, latest.unchanged_whole_at)
    own: dict[str | None, SourceState] = {shared.origin: shared}
    if shared.origin and (others := [origin for origin in origins if origin and origin != shared.origin]):
        own.update(ledger.read_sources(warehouse, target, others).items())
    return {origin: shared.with_source(own.get(origin) or SourceState(origin=origin)) for origin in origins}

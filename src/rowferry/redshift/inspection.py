"""Reads the state of targets, without changing anything, and with the same few queries however many they are."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from itertools import count

from more_itertools import chunked

from rowferry.errors import AccessError
from rowferry.model.schema import Columns
from rowferry.model.state import Owner, RecordedState, SourceState
from rowferry.names import COMPANIONS, READ_AT, SOURCE, companion_name, without_ours
from rowferry.redshift import catalog, ledger
from rowferry.redshift.errors import StatementError
from rowferry.redshift.ledger_format import EFFECT_COLUMNS, LEDGER, version_in
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState, control_of, is_companion, of_sources

TARGETS_IN_A_QUERY = 1000  # the names of their tables stay within the protocol's 32,767 parameters

Origins = Sequence[str | None]
_Held = dict[str | None, bool]  # for each origin that has rows, whether rowferry has loaded any of them
_CLOCK, _ROW, _TOMBSTONE = range(3)  # what a row of the probe is about
_NO_TIME = "CAST(NULL AS TIMESTAMP)"


@dataclass(frozen=True)
class _Probe:
    oldest_tombstone: datetime | None
    held: _Held
    clock: datetime


def inspect(warehouse: Warehouse, target: Target, origin: str | None = None) -> TargetState:
    return inspect_sources(warehouse, target, [origin])[0]


def inspect_sources(warehouse: Warehouse, target: Target, origins: Origins) -> list[TargetState]:
    return inspect_all(warehouse, {target: origins})[target]


def inspect_all(
    warehouse: Warehouse, wanted: Mapping[Target, Origins], reached: Mapping[Target, int | None] = {}
) -> dict[Target, list[TargetState]]:
    """Takes targets of one schema, each with some of its sources, and the sequences that they are known to have had."""
    found = {}
    for some in map(dict, chunked(wanted.items(), TARGETS_IN_A_QUERY)):
        latest, described = _latest_and_catalog(warehouse, {target: reached.get(target) for target in some})
        polled = {target for target in some if not latest[target].recorded.checkpoint}  # the log leaves no tombstones
        for target, probe in _probes(warehouse, some, described.columns, polled).items():
            found[target] = _states(warehouse, target, some[target], described, probe, latest[target])
    return found


def recorded_states(
    warehouse: Warehouse, wanted: Mapping[Target, Origins], reached: Mapping[Target, int]
) -> dict[Target, dict[str | None, RecordedState]]:
    """Like `inspect_all`, but it asks only the ledger."""
    latest = ledger.read_latest(warehouse, next(iter(wanted)).schema, {each.table: reached[each] for each in wanted})
    return {t: _stored_states(warehouse, t, latest.get(t.table, ledger.Latest()), wanted[t]) for t in wanted}


def other_sources(warehouse: Warehouse, state: TargetState) -> list[RecordedState]:
    """Returns what the ledger has for the other sources of a shared target."""
    is_shared = state.origin and state.recorded.owner
    stored = ledger.read_sources(warehouse, state.target) if is_shared and state.has_ledger else {}
    return [each for origin, each in stored.items() if origin != state.origin]


def origins_in(warehouse: Warehouse, target: Target) -> list[str]:
    return [origin for (origin,) in warehouse.rows(f"SELECT DISTINCT {quote(SOURCE)} FROM {target.sql}") if origin]


def with_rows(warehouse: Warehouse, wanted: Mapping[Target, Origins]) -> dict[Target, set[str | None]]:
    """Returns those of each target's sources that have rows in it."""
    found: dict[Target, set[str | None]] = {}
    for some in map(dict, chunked(wanted.items(), TARGETS_IN_A_QUERY)):
        probes = _probes(warehouse, some, {target.table: [SOURCE] for target in some}, ())
        found |= {target: set(probe.held) for target, probe in probes.items()}
    return found


def _latest_and_catalog(
    warehouse: Warehouse, reached: Mapping[Target, int | None]
) -> tuple[dict[Target, ledger.Latest], catalog.Described]:
    """The ledger is read first, so that a commit between the two shows in it when the target is locked."""
    schema, names = next(iter(reached)).schema, [LEDGER, *(name for target in reached for name in _tables_of(target))]
    read_ledger = partial(ledger.read_latest, warehouse, schema, {each.table: at for each, at in reached.items()})
    try:
        latest = read_ledger()
    except (StatementError, AccessError):
        latest = read_ledger() if catalog.columns(warehouse, Target(schema, LEDGER)) else {}
    described = catalog.describe(warehouse, schema, names)
    return {each: latest.get(each.table, ledger.Latest()) for each in reached}, described


def _tables_of(target: Target) -> list[str]:
    return [target.table, control_of(target).table, *(companion_name(target.table, each) for each in COMPANIONS)]


def _probes(
    warehouse: Warehouse,
    wanted: Mapping[Target, Origins],
    tables: Mapping[str, Collection[str]],
    with_tombstones: Collection[Target],
) -> dict[Target, _Probe]:
    """Looks at one row of each target."""
    selects, probes = [f"SELECT {_CLOCK}, 0, 0, SYSDATE"], {}
    # Control tables come first, in the order of their locks, so that this holds nothing that a load waits for.
    for target, number in sorted(zip(wanted, count())):
        if target in with_tombstones and control_of(target).table in tables:
            selects.append(f"SELECT {_TOMBSTONE}, {number}, 0, MIN(read_at) FROM {control_of(target).sql}")
    for number, (target, origins) in enumerate(wanted.items()):
        columns = tables.get(target.table, ())
        if columns and not origins[1:] and (SOURCE in columns or not origins[0]):
            is_ours = f"CASE WHEN {quote(READ_AT)} IS NULL THEN 0 ELSE 1 END" if READ_AT in columns else "0"
            sample = f"SELECT {is_ours} AS is_ours FROM {target.sql} WHERE {of_sources(target, origins)} LIMIT 1"
            selects.append(f"SELECT {_ROW}, {number}, is_ours, {_NO_TIME} FROM ({sample}) AS sample")
    rows = warehouse.rows(" UNION ALL ".join(selects))
    samples = {number: bool(is_ours) for kind, number, is_ours, _ in rows if kind == _ROW}
    times = {(kind, number): time.replace(tzinfo=UTC) for kind, number, _, time in rows if time}
    for number, (target, origins) in enumerate(wanted.items()):
        columns, held = tables.get(target.table, ()), {origins[0]: samples[number]} if number in samples else {}
        if origins[1:]:
            held = _held_of_many(warehouse, target, columns, origins)
        elif READ_AT in columns and not all(held.values()):  # an adopted table may have both kinds of rows
            ours = of_sources(target, origins, f"{quote(READ_AT)} IS NOT NULL")
            held = {origins[0]: warehouse.has_rows(target.sql, ours)}
        probes[target] = _Probe(times.get((_TOMBSTONE, number)), held, times[_CLOCK, 0])
    return probes


def _held_of_many(warehouse: Warehouse, target: Target, columns: Collection[str], origins: Origins) -> _Held:
    counted = f"COUNT({quote(READ_AT)})" if READ_AT in columns else "0"
    sql = f"SELECT {quote(SOURCE)}, {counted} FROM {target.sql} WHERE {of_sources(target, origins)} GROUP BY 1"
    return {origin: bool(rows) for origin, rows in warehouse.rows(sql)} if SOURCE in columns else {}


def _states(
    warehouse: Warehouse,
    target: Target,
    origins: Origins,
    described: catalog.Described,
    probe: _Probe,
    latest: ledger.Latest,
) -> list[TargetState]:
    tables = described.columns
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
        if READ_AT not in columns:  # it has been dropped
            recorded = recorded.but(checkpoint=None, owner=None, hiding=None)
        is_rightly_empty = recorded.checkpoint and recorded.is_empty
        recorded = recorded if held.get(recorded.origin) or is_rightly_empty else recorded.emptied()
        return recorded.limited_to(columns, has_history="history" in beside)

    return [
        TargetState(
            target=target,
            columns=columns,
            recorded=corrected(recorded),
            sequence=latest.sequence,
            has_rows=origin in held,
            has_our_rows=held.get(origin, False),
            has_ledger=LEDGER in tables,
            ledger_version=version_in(described.comments.get(LEDGER, "")),
            ledger_takes_effects=LEDGER not in tables or EFFECT_COLUMNS[-1] in tables[LEDGER],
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
            grants=described.grants,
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

"""The ledger: one shared table in each target schema, which records loads, failures and verifications."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, date, datetime
from functools import partial
from importlib.resources import files
from typing import Any, NamedTuple

from more_itertools import constrained_batches, map_reduce

from rowferry.errors import RowferryError
from rowferry.model.signature import Signature
from rowferry.model.state import RecordedState
from rowferry.model.types import MAX_STATEMENT_BYTES
from rowferry.model.window import Span, joined
from rowferry.redshift import state_text, stretches
from rowferry.redshift.errors import StatementError
from rowferry.redshift.ledger_format import (
    EFFECT_COLUMNS,
    FORMAT_VERSION,
    LEDGER,
    MIGRATIONS,
    has_origin,
    lacks_origin,
    migrate,
)
from rowferry.redshift.session import Target, Warehouse, placeholders, quote

_LONGEST_NOTE = 1000  # characters
_ENTRIES_IN_AN_INSERT = 1250  # whose values stay within the protocol's 32,767 parameters
_CHARACTERS_IN_AN_INSERT = MAX_STATEMENT_BYTES // 2
_LATEST = files(__package__).joinpath("latest.sql").read_text()


class Effect(NamedTuple):
    """The rows that a load has added, changed and deleted."""

    new: int = 0
    changed: int = 0
    deleted: int = 0


@dataclass(frozen=True)
class Entry:
    kind: str
    outcome: str
    batch_id: str | None = None
    mode: str | None = None
    source: str | None = None
    logical_date: date | None = None
    read_from: datetime | None = None
    read_until: datetime | None = None
    read_at: datetime | None = None
    finished_at: datetime = field(default_factory=lambda: datetime.now(UTC))
    seconds: float | None = None
    rows_read: int | None = None
    rows_written: int | None = None
    rows_gone: int | None = None
    bytes_staged: int | None = None
    zero_dates: int | None = None
    values_set_aside: int | None = None
    differences: int | None = None
    note: str | None = None
    origin: str | None = None
    effect: Effect | None = None
    warning: str | None = None  # of the target's view; it is stored with the note


@dataclass(frozen=True)
class Row:
    entry: Entry
    sequence: int | None = None
    state: RecordedState | None = None
    mark: datetime | None = None  # where there is no state
    document: str | None = None  # in place of a state, in an entry about a whole config


@dataclass(frozen=True)
class Latest:
    """A table's newest ledger entry that has a recorded state."""

    sequence: int = 0
    recorded: RecordedState = field(default_factory=RecordedState)
    written_at: datetime | None = None
    format_version: int = FORMAT_VERSION
    has_failed_since: bool = False
    unchanged_at: datetime | None = None  # since then, a polling run found nothing to load, and recorded no state
    unchanged_whole_at: datetime | None = None  # the same, of a run in `replace` mode


def read_latest(warehouse: Warehouse, schema: str, reached: Mapping[str, int | None]) -> dict[str, Latest]:
    """Takes each table with a sequence that it has had, if one is known. Leaves out those with no entry."""
    known = {table: sequence for table, sequence in reached.items() if sequence is not None}
    if unknown := reached.keys() - known:
        known |= stretches.reached_by(warehouse, schema, sorted(unknown))
    chosen, names = stretches.since(known)
    found = {}
    for table, sequence, version, state, written_at, has_failed, *unchanged in warehouse.rows(
        _LATEST.format(ledger=quote(schema, LEDGER), chosen=chosen), names * 2
    ):
        found[table] = Latest(sequence)
        if state:
            recorded = read_state(warehouse, Target(schema, table), version, state)
            written_at, *unchanged = (time and time.replace(tzinfo=UTC) for time in (written_at, *unchanged))
            found[table] = Latest(sequence, recorded, written_at, version, bool(has_failed), *unchanged)
    # The warehouse may have been restored from a snapshot.
    lost = {table: 0 for table, sequence in known.items() if stretches.start_of(sequence) and table not in found}
    return found | read_latest(warehouse, schema, lost) if lost else found


def newest_sequences(warehouse: Warehouse, schema: str, known: Mapping[str, int]) -> dict[str, int]:
    chosen, names = stretches.since(known)
    sql = f"SELECT table_name, MAX(sequence) FROM {quote(schema, LEDGER)} WHERE {chosen} GROUP BY 1"
    return {table: sequence or 0 for table, sequence in warehouse.rows(sql, names)}


def spans_read_after(warehouse: Warehouse, target: Target, origin: str | None, instant: datetime) -> list[Span]:
    """Returns the windows of later runs that may have left rows as they were, with no sign of it in the target."""
    found = warehouse.rows(
        f"SELECT DISTINCT read_from, read_until FROM {quote(target.schema, LEDGER)} WHERE table_name = %s "
        "AND (mode = 'upsert' OR mode = 'window' AND batch_id IS NULL) "
        "AND kind = 'run' AND outcome = 'loaded' AND read_at > %s AND read_at <= SYSDATE"
        + (" AND origin = %s" if origin else ""),
        [target.table, _as_text(instant), *filter(None, [origin])],
    )
    return joined(Span(*(each and each.replace(tzinfo=UTC) for each in row)) for row in found)


def times_of_rereads(warehouse: Warehouse, target: Target) -> frozenset[datetime]:
    """Returns the read times of the loads that write rows whether or not the source has changed them."""
    entries = f"{quote(target.schema, LEDGER)} WHERE table_name = %s AND kind IN ('repair', 'reload')"
    return frozenset(at for (at,) in warehouse.rows(f"SELECT DISTINCT read_at FROM {entries}", [target.table]))


def begun_after_erasure(warehouse: Warehouse, schema: str) -> set[str]:
    """Returns the targets that an erasure has missed, since they were first loaded later."""
    entries = quote(schema, LEDGER)
    loaded = f"SELECT table_name FROM {entries} WHERE outcome = 'loaded' GROUP BY 1"
    first_erasure = f"SELECT MIN(finished_at) FROM {entries} WHERE kind = 'erase'"
    return {name for (name,) in warehouse.rows(f"{loaded} HAVING MIN(finished_at) > ({first_erasure})")}


def read_sources(
    warehouse: Warehouse, target: Target, origins: Collection[str] | None = None
) -> dict[str, RecordedState]:
    """Returns the newest state of these sources of a shared target, or of all. Its shared part may be out of date."""
    states = f"{quote(target.schema, LEDGER)} WHERE table_name = %s AND state IS NOT NULL"
    chosen = "IS NOT NULL" if origins is None else f"IN ({placeholders(origins)})"
    newest = f"sequence IN (SELECT MAX(sequence) FROM {states} AND origin {chosen} GROUP BY origin)"
    sql = f"SELECT origin, format_version, state FROM {states} AND {newest}"
    try:
        found = warehouse.rows(sql, [target.table, target.table, *(origins or ())])
    except StatementError as error:
        if not lacks_origin(error):
            raise
        return {}  # a ledger that is still to be migrated has no entry with an origin
    return {origin: read_state(warehouse, target, version, state) for origin, version, state in found}


def loaded_sources(warehouse: Warehouse, schema: str) -> list[tuple[str, str, str]]:
    """Returns the target, the origin and the source of all that has been loaded into shared targets."""
    if not has_origin(warehouse, schema):
        return []
    entries = f"{quote(schema, LEDGER)} WHERE origin IS NOT NULL AND outcome = 'loaded'"
    return warehouse.rows(f"SELECT DISTINCT table_name, origin, source FROM {entries}")


def read_state(warehouse: Warehouse, target: Target, version: int, stored: str) -> RecordedState:
    if version > FORMAT_VERSION:
        raise RowferryError(f"The ledger entry of {target} was written by a newer rowferry. Upgrade this one.")
    state = state_text.parsed(stored)
    for later in range(version + 1, FORMAT_VERSION + 1):
        state = MIGRATIONS[later].upgrade_state(warehouse, target, state)
    return RecordedState.model_validate(state)


def copied_columns(
    warehouse: Warehouse, target: Target, columns: Collection[str], now: Mapping[str | None, Signature]
) -> dict[str | None, frozenset[str]]:
    """Returns, for each origin, those of the columns that a config's loads fill now, or filled in the past."""
    loaded = [signature for signature in now.values() if signature.columns]
    others = [name for name in columns if not all(signature.of_column(name) for signature in loaded)]
    unfilled: dict[str | None, set[str]] = {}
    if others:
        origin, grouped = ("0", "") if None in now else ("origin", " GROUP BY origin")
        for source, *found in warehouse.rows(
            f"SELECT {origin}, {', '.join(['MAX(STRPOS(state, %s))'] * len(others))} "
            f"FROM {quote(target.schema, LEDGER)} WHERE table_name = %s{grouped}",
            [*map(Signature.trace_of, others), target.table],
        ):
            unfilled[source or None] = {name for name, position in zip(others, found, strict=True) if not position}
    return {
        origin: frozenset(columns if signature.columns else ()).difference(unfilled.get(origin, ()))
        for origin, signature in now.items()
    }


def loaded_batches(warehouse: Warehouse, target: Target, batch_ids: Collection[str]) -> set[str]:
    sql = f"SELECT batch_id FROM {quote(target.schema, LEDGER)} WHERE table_name = %s AND batch_id IN "
    return {id for (id,) in warehouse.rows(f"{sql}({placeholders(batch_ids)})", [target.table, *batch_ids])}


def record(warehouse: Warehouse, target: Target, rows: Sequence[Row]) -> None:
    record_all(warehouse, [(target, row) for row in rows])


def record_all(warehouse: Warehouse, rows: Sequence[tuple[Target, Row]]) -> None:
    for schema, own in map_reduce(rows, lambda each: each[0].schema).items():
        _insert(warehouse, schema, [_values(target.table, row) for target, row in own])


def _insert(warehouse: Warehouse, schema: str, entries: Sequence[dict[str, str]]) -> None:
    for some in constrained_batches(entries, _CHARACTERS_IN_AN_INSERT, _ENTRIES_IN_AN_INSERT, _characters_in):
        names = list(dict.fromkeys(name for values in some for name in values))
        lists = (", ".join("%s" if name in values else "NULL" for name in names) for values in some)
        insert = partial(
            warehouse.execute,
            f"INSERT INTO {quote(schema, LEDGER)} ({', '.join(map(quote, names))}) "
            f"VALUES {', '.join(f'({each})' for each in lists)}",
            [values[name] for values in some for name in names if name in values],
        )
        try:
            insert()
        except StatementError as error:
            if not lacks_origin(error):
                raise
            migrate(warehouse, schema)  # a load has done so before its transaction, but a failure comes earlier
            insert()


def _values(table: str, row: Row) -> dict[str, str]:
    entry, state = row.entry, row.state
    values = {"format_version": FORMAT_VERSION, "table_name": table, **asdict(entry), "sequence": row.sequence}
    values |= {"mark": row.mark, "state": row.document}
    if state:
        values |= {"mark": state.mark, "origin": state.origin, "state": state_text.text_of(state)}
    values |= dict(zip(EFFECT_COLUMNS, entry.effect or (), strict=False))
    values["note"] = "; ".join(filter(None, (entry.note, values.pop("warning"))))[:_LONGEST_NOTE] or None
    return {name: _as_text(value) for name, value in values.items() if value is not None and name != "effect"}


def _characters_in(values: Mapping[str, str]) -> int:
    return sum(map(len, values.values()))


def _as_text(value: Any) -> str:
    return str(value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) else value)

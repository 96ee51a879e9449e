"""The ledger: one shared, append-only table in each target schema, which records loads, failures and verifications."""

import json
from collections.abc import Collection
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, date, datetime
from typing import Any

from rowferry.errors import RowferryError
from rowferry.plan.state import RecordedState, Signature, SourceState
from rowferry.redshift.ledger_format import FORMAT_VERSION, LEDGER, MIGRATIONS
from rowferry.redshift.session import Target, Warehouse, quote

_LONGEST_NOTE = 1000  # characters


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


@dataclass(frozen=True)
class Latest:
    """A table's newest ledger entry that has a recorded state."""

    sequence: int = 0
    recorded: RecordedState = field(default_factory=RecordedState)
    written_at: datetime | None = None
    format_version: int = FORMAT_VERSION


def read_latest(warehouse: Warehouse, target: Target, origin: str | None = None) -> Latest:
    """Returns the target's state as one source sees it. `origin` names the source, where there are several."""
    latest = _newest(warehouse, target, "TRUE")
    shared, own = latest.recorded, SourceState()
    if shared.origin == origin:
        return latest
    if shared.origin and origin:
        own = _newest(warehouse, target, f"origin = %s AND sequence > {shared.valid_after:d}", origin).recorded
    else:  # a lone source may have replaced any row
        shared = shared.but(valid_after=latest.sequence)
    return replace(latest, recorded=shared.with_source(own.but(origin=origin)))


def _newest(warehouse: Warehouse, target: Target, condition: str, *parameters: str) -> Latest:
    for version, sequence, state, written_at in warehouse.rows(
        f"SELECT format_version, sequence, state, finished_at FROM {quote(target.schema, LEDGER)} "
        f"WHERE table_name = %s AND state IS NOT NULL AND {condition} ORDER BY sequence DESC LIMIT 1",
        [target.table, *parameters],
    ):
        return Latest(sequence, read_state(warehouse, target, version, state), written_at.replace(tzinfo=UTC), version)
    return Latest()


def read_state(warehouse: Warehouse, target: Target, version: int, stored: str) -> RecordedState:
    if version > FORMAT_VERSION:
        raise RowferryError(f"The ledger entry of {target} was written by a newer rowferry. Upgrade this one.")
    state = json.loads(stored)
    for later in range(version + 1, FORMAT_VERSION + 1):
        state = MIGRATIONS[later].upgrade_state(warehouse, target, state)
    return RecordedState.model_validate(state)


def copied_columns(warehouse: Warehouse, target: Target, columns: Collection[str], now: Signature) -> frozenset[str]:
    """Returns those of the columns that a config's loads fill now, or filled in the past."""
    others = [name for name in columns if not now.of_column(name)]
    if not (now.columns and others):
        return frozenset(columns if now.columns else ())
    (found,) = warehouse.rows(
        f"SELECT {', '.join(['MAX(STRPOS(state, %s))'] * len(others))} FROM {quote(target.schema, LEDGER)} "
        "WHERE table_name = %s",
        [*map(Signature.trace_of, others), target.table],
    )
    return frozenset(columns) - {name for name, position in zip(others, found, strict=True) if not position}


def has_batch(warehouse: Warehouse, target: Target, batch_id: str) -> bool:
    sql = f"SELECT 1 FROM {quote(target.schema, LEDGER)} WHERE table_name = %s AND batch_id = %s"
    return bool(warehouse.rows(sql, [target.table, batch_id]))


def record(
    warehouse: Warehouse, target: Target, entry: Entry, sequence: int | None = None, state: RecordedState | None = None
) -> None:
    values = {"format_version": FORMAT_VERSION, "table_name": target.table, **asdict(entry), "sequence": sequence}
    values |= {"mark": state.mark, "origin": state.origin, "state": state.model_dump_json()} if state else {}
    values["note"] = entry.note[:_LONGEST_NOTE] if entry.note else None
    given = {name: _as_text(value) for name, value in values.items() if value is not None}
    warehouse.execute(
        f"INSERT INTO {quote(target.schema, LEDGER)} ({', '.join(map(quote, given))}) "
        f"VALUES ({', '.join(['%s'] * len(given))})",
        list(given.values()),
    )


def _as_text(value: Any) -> str:
    return str(value.astimezone(UTC).replace(tzinfo=None) if isinstance(value, datetime) else value)

"""What the ledger says of each table in a schema, and the counts of a target's rows, for `rowferry status`."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from typing import Any

from rowferry.names import DELETED_AT, SET_ASIDE
from rowferry.plan.state import RecordedState
from rowferry.redshift.ledger import read_state
from rowferry.redshift.ledger_format import LEDGER, sql
from rowferry.redshift.session import Target, Warehouse, quote

_NEWEST = """
SELECT table_name, {columns} FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY table_name ORDER BY {order} DESC) AS age FROM {ledger} WHERE {condition}
) AS entries WHERE age <= {count} ORDER BY age DESC"""


@dataclass(frozen=True)
class Run:
    finished_at: datetime
    logical_date: date | None
    outcome: str
    rows_read: int
    rows_gone: int
    values_set_aside: int
    seconds: float


@dataclass(frozen=True)
class Verification:
    finished_at: datetime
    outcome: str
    differences: int


@dataclass(frozen=True)
class Failure:
    failed_at: datetime
    cause: str


@dataclass
class Summary:
    fresh_as_of: datetime | None = None
    recorded: RecordedState = field(default_factory=RecordedState)
    runs: list[Run] = field(default_factory=list)  # oldest first
    failure: Failure | None = None  # if no run has succeeded since
    verification: Verification | None = None


@dataclass(frozen=True)
class Counts:
    rows: int = 0
    flagged_rows: int = 0
    set_aside_rows: int = 0


def has_ledger(warehouse: Warehouse, schema: str) -> bool:
    """Whether the ledger exists, even if we may not read it: that must not look like a schema never loaded."""
    return bool(warehouse.rows("SELECT 1 FROM pg_tables WHERE schemaname = %s AND tablename = %s", [schema, LEDGER]))


def read_summaries(warehouse: Warehouse, schema: str, runs_each: int) -> dict[str, Summary]:
    """Returns a summary for each target table, using five queries however many tables there are."""
    ledger = quote(schema, LEDGER)

    def newest(columns: Collection[str], condition: str, order: str, count: int = 1) -> list[tuple[Any, ...]]:
        listed = ", ".join(map(quote, columns))
        query = _NEWEST.format(columns=listed, order=order, ledger=ledger, condition=condition, count=count)
        return [tuple(map(_in_utc, row)) for row in warehouse.rows(query)]

    summaries: dict[str, Summary] = defaultdict(Summary)
    last_runs = {}
    for table, version, state in newest(["format_version", "state"], "state IS NOT NULL", "sequence"):
        summaries[table].recorded = read_state(warehouse, Target(schema, table), version, state)
    runs = newest(["sequence", *Run.__dataclass_fields__], "kind IN ('run', 'reload')", "sequence", runs_each)
    fresh = freshness(warehouse, schema)
    for table, sequence, *values in runs:
        last_runs[table] = sequence
        summaries[table].runs.append(Run(*values))
        summaries[table].fresh_as_of = fresh.get(table)
    failures = newest(["sequence", "finished_at", "note"], "kind = 'failure'", "sequence DESC, finished_at")
    for table, sequence, *values in failures:
        if sequence >= last_runs.get(table, 0):
            summaries[table].failure = Failure(*values)
    for table, *values in newest(Verification.__dataclass_fields__, "kind = 'verify'", "finished_at"):
        summaries[table].verification = Verification(*values)
    return dict(summaries)


def freshness(warehouse: Warehouse, schema: str) -> dict[str, datetime]:
    """Returns the time up to which each target is current, using the same query as the status view.

    A backfill counts only to the end of its window. Loads from before a table was dropped or emptied are ignored.
    """
    return {table: _in_utc(instant) for table, instant in warehouse.rows(sql("freshness", schema))}


def freshness_of(warehouse: Warehouse, target: Target) -> datetime | None:
    query = f"SELECT fresh_as_of FROM ({sql('freshness', target.schema)}) AS freshness WHERE table_name = %s"
    return next((_in_utc(instant) for (instant,) in warehouse.rows(query, [target.table])), None)


def count_rows(warehouse: Warehouse, target: Target, columns: Collection[str]) -> Counts:
    flagged, noted = (f"COUNT({quote(name)})" if name in columns else "0" for name in (DELETED_AT, SET_ASIDE))
    ((rows, flagged_rows, set_aside_rows),) = warehouse.rows(f"SELECT COUNT(*), {flagged}, {noted} FROM {target.sql}")
    return Counts(rows - flagged_rows, flagged_rows, set_aside_rows)


def _in_utc(value: Any) -> Any:
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value

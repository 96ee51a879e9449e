"""What the ledger says of each table in a schema, and the counts of a target's rows, for `rowferry status`."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime
from itertools import starmap
from operator import itemgetter
from typing import Any

from more_itertools import chunked

from rowferry.model.state import RecordedState
from rowferry.names import DELETED_AT, SET_ASIDE, SOURCE
from rowferry.redshift import catalog
from rowferry.redshift.ledger import read_state
from rowferry.redshift.ledger_format import LEDGER, entries, has_origin, sql
from rowferry.redshift.session import Target, Warehouse, placeholders, quote

_TARGETS_IN_A_QUERY = 100

Place = tuple[str, str | None]  # a target's name and an origin

_NEWEST = """
SELECT table_name, origin, {columns} FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY table_name, origin ORDER BY {order} DESC) AS age
    FROM {ledger} WHERE {condition}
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
    rows_written: int | None = None
    rows_new: int | None = None  # these three are None where the load did not count them
    rows_changed: int | None = None
    rows_deleted: int | None = None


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

    @property
    def differences_left(self) -> int:
        check = self.verification
        if not check or check.outcome != "differs" or self.recorded.replaced_after(check.finished_at):
            return 0
        return max(check.differences, 1)


@dataclass(frozen=True)
class Counts:
    rows: int = 0
    flagged_rows: int = 0
    set_aside_rows: int = 0


def has_ledger(warehouse: Warehouse, schema: str) -> bool:
    """Whether the ledger exists, even if we may not read it: that must not look like a schema never loaded."""
    return bool(warehouse.rows("SELECT 1 FROM pg_tables WHERE schemaname = %s AND tablename = %s", [schema, LEDGER]))


def read_summaries(
    warehouse: Warehouse, schema: str, runs_each: int, tables: Collection[str] = ()
) -> dict[Place, Summary]:
    """Returns a summary for each source of these targets, or of all, using six queries however many there are."""
    held = catalog.columns(warehouse, Target(schema, LEDGER))
    is_migrated, of_a_run = "origin" in held, [name for name in Run.__dataclass_fields__ if name in held]
    ledger, chosen = entries(schema, is_migrated), f"table_name IN ({placeholders(tables)})" if tables else "TRUE"

    def newest(
        columns: Collection[str], condition: str, order: str, count: int = 1, among: str = ledger
    ) -> list[tuple[Any, ...]]:
        listed = ", ".join(map(quote, columns))
        query = _NEWEST.format(
            columns=listed, order=order, ledger=among, condition=f"{condition} AND {chosen}", count=count
        )
        return [(row[:2], *map(_in_utc, row[2:])) for row in warehouse.rows(query, [*tables] or None)]

    summaries: dict[Place, Summary] = defaultdict(Summary)
    last_runs, in_order = {}, "sequence DESC, finished_at"
    states = newest(["sequence", "format_version", "state"], "state IS NOT NULL", "sequence")
    for place, _, version, state in states:
        summaries[place].recorded = read_state(warehouse, Target(schema, place[0]), version, state)
    owners = {place[0]: summaries[place].recorded.owner for place, *_ in sorted(states, key=itemgetter(1))}
    for (table, _), summary in summaries.items():
        summary.recorded = summary.recorded.but(owner=owners[table])
    runs = newest(["sequence", *of_a_run], "kind IN ('run', 'reload')", in_order, runs_each)
    freshness = f"SELECT * FROM ({sql('freshness', schema, is_migrated)}) AS freshness WHERE {chosen}"
    fresh = {row[:2]: _in_utc(row[2]) for row in warehouse.rows(freshness, [*tables] or None)}
    for place, sequence, *values in runs:
        last_runs[place] = sequence
        summaries[place].runs.append(Run(*values))
        summaries[place].fresh_as_of = fresh.get(place)
    failures = newest(["sequence", "finished_at", "note"], "kind = 'failure'", in_order)
    for place, sequence, *values in failures:
        if sequence >= last_runs.get(place, 0):
            summaries[place].failure = Failure(*values)
    checks = f"({sql('checks', schema, is_migrated)}) AS since_reload"
    for place, *values in newest(Verification.__dataclass_fields__, "kind = 'verify'", "finished_at", among=checks):
        summaries[place].verification = Verification(*values)
    return dict(summaries)


def failing_sources(warehouse: Warehouse, schema: str, tables: Collection[str]) -> set[Place]:
    """Returns those of these shared targets' sources that have had no run since a failure."""
    last_failure, last_run = (
        f"MAX(CASE WHEN kind IN ({kinds}) THEN sequence END)" for kinds in ("'failure'", "'run', 'reload'")
    )
    query = (
        f"SELECT table_name, origin FROM {entries(schema)} WHERE table_name IN ({placeholders(tables)}) "
        f"GROUP BY 1, 2 HAVING {last_failure} >= COALESCE({last_run}, 0)"
    )
    return set(warehouse.rows(query, list(tables)))


def freshness_of(warehouse: Warehouse, target: Target, origin: str | None) -> datetime | None:
    """Returns the time up to which a source's rows are current, using the same query as the status view.

    A backfill counts only to the end of its window. Loads from before a table was dropped or emptied are ignored.
    """
    freshness = sql("freshness", target.schema, has_origin(warehouse, target.schema))
    query = f"SELECT fresh_as_of FROM ({freshness}) AS freshness WHERE table_name = %s AND COALESCE(origin, '') = %s"
    return next((_in_utc(instant) for (instant,) in warehouse.rows(query, [target.table, origin or ""])), None)


def count_rows(warehouse: Warehouse, schema: str, columns: Mapping[str, Collection[str]]) -> dict[Place, Counts]:
    """Takes the columns of each target, and returns the counts of each of its sources."""

    def counting(number: int, table: str) -> str:
        held = columns[table]
        flagged, noted = (f"COUNT({quote(name)})" if name in held else "0" for name in (DELETED_AT, SET_ASIDE))
        source, grouped = (quote(SOURCE), " GROUP BY 2") if SOURCE in held else ("CAST(NULL AS VARCHAR(1))", "")
        return f"SELECT {number}, {source}, COUNT(*), {flagged}, {noted} FROM {quote(schema, table)}{grouped}"

    return {
        (some[number], origin or None): Counts(rows - flagged, flagged, set_aside)
        for some in chunked(columns, _TARGETS_IN_A_QUERY)
        for number, origin, rows, flagged, set_aside in warehouse.rows(
            " UNION ALL ".join(starmap(counting, enumerate(some)))
        )
    }


def _in_utc(value: Any) -> Any:
    return value.replace(tzinfo=UTC) if isinstance(value, datetime) else value

"""Brings the copies up to date before an erasure, so that what stays is current and no run brings back the rest."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date, datetime

from rowferry.capture.group import Capture
from rowferry.config import Table
from rowferry.erase.family import Family
from rowferry.erase.scope import Scope
from rowferry.erase.source_rows import conditions_for
from rowferry.erase.tracing import Finding, Trace
from rowferry.errors import RowferryError
from rowferry.load import guards
from rowferry.load.batch import AnyWrite
from rowferry.load.replace_days import ReplaceDays
from rowferry.load.writes import RepairKeys
from rowferry.mysql import queries
from rowferry.mysql.session import all_of, quote
from rowferry.plan.cursor import Cursor
from rowferry.plan.window import spans_of
from rowferry.replicate import Plan, Replicator


def is_needed(steps: Replicator, trace: Trace) -> bool:
    """Under `consistent`, a row that is read again must not arrive ahead of the other tables."""
    return any(
        copy.described.table.follows_log or (steps.config.consistent and (finding.kept or finding.has_detached))
        for family, finding in trace.findings.items()
        for copy in family.copies
        if copy.described
    )


def load_together(steps: Replicator, scope: Scope) -> None:
    """The log up to now may hold the old values. Once the position is past it, no run reads them again."""
    outcomes = Capture(steps).run(scope.loaded_together)
    for copy in scope.copies:
        if copy.described and isinstance(outcome := outcomes.get(copy.described.table.id), RowferryError):
            raise RowferryError(
                f"Nothing was erased, since {copy.state.target} first has to catch up. {outcome.marked}"
            )


def read_again(steps: Replicator, table: Table, family: Family, finding: Finding) -> datetime:
    """Loads the rows that stay into a polled copy, whose cursor may not show their change.

    Returns a time before which none of them was read.
    """
    # A described table has lost its `where: TRUE`, which planning would take for a deleted line.
    table = next(each for each in steps.config.tables if each.id == table.id)
    plan = steps.plan(table)
    layout, conditions = plan.described.layout, list(_conditions(family, finding))
    began = plan.read_time(steps.clock())
    if not (layout.key or layout.window_cursor):
        steps.run(table, plan=plan)
        return began
    batch = steps.begin(plan)
    with steps.warehouse() as warehouse:
        guards.check_key(warehouse, plan.state, batch, repairing=True)
    write: AnyWrite = RepairKeys()
    selected: Sequence[str | None] = conditions
    if isinstance(batch.write, ReplaceDays):
        days = _days(steps, plan, cursor := batch.write.cursor, conditions)
        selected = [queries.in_spans(cursor, spans_of(filter(None, days), cursor.zone), undated=None in days)]
        write = batch.write.but(repaired_days=tuple(days))
    batch = batch.but(kind="repair", coverage=None, write=write)
    with steps.area(table).discarded_on_failure(batch.folder):
        steps.load(table, steps.seal(table, batch, [steps.read(plan.described, batch, selected)]))
    return min(began, batch.read_at)


def _conditions(family: Family, finding: Finding) -> Iterator[str]:
    for columns in dict.fromkeys(each.columns for each in finding.kept):
        values = set().union(*(each.values for each in finding.kept if each.columns == columns))
        yield from conditions_for(family, columns, values)
    for columns in finding.has_detached:
        yield f"{quote(family.source_columns[columns[0]].source.name)} IS NULL"


def _days(steps: Replicator, plan: Plan, cursor: Cursor, conditions: Iterable[str]) -> set[date | None]:
    select = f"SELECT DISTINCT {', '.join(map(queries.cursor_name, cursor.columns))} FROM {plan.described.relation}"
    days = set[date | None]()
    with steps.source() as source:
        for condition in conditions:
            for values in source.rows(f"{select} WHERE {all_of(plan.described.table.where, condition)}"):
                with suppress(ValueError):  # no run can load a row with an invalid date
                    days.add(cursor.day_of_row(values))
    return days

"""Brings the copies up to date before an erasure, so that what stays is current and no run brings back the rest."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import date, datetime

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.erase.copies import Copy
from rowferry.erase.family import Family
from rowferry.erase.scope import Scope
from rowferry.erase.source_rows import conditions_for
from rowferry.erase.tracing import Finding, Trace
from rowferry.errors import RowferryError
from rowferry.model.cursor import Cursor
from rowferry.mysql import queries
from rowferry.mysql.session import all_of, quote
from rowferry.planning.plan import Plan, plan_table
from rowferry.run.request import Repair, Request
from rowferry.run.runner import extract_and_load, run
from rowferry.servers import Servers


def is_needed(trace: Trace) -> bool:
    """A row that is read again must not arrive ahead of the tables that show one instant with its own."""
    return any(
        table.follows_log or (table.shares_snapshot and (finding.kept or finding.has_detached))
        for family, finding in trace.findings.items()
        for table in (copy.described.table for copy in family.copies if copy.described)
    )


def load_together(catalog: Catalog, scope: Scope) -> None:
    """The log up to now may hold the old values. Once the position is past it, no run reads them again."""
    for copy, error in _errors_of_load(catalog, scope, scope.copies):
        raise RowferryError(f"Nothing was erased, since {copy.state.target} first has to catch up. {error.marked}")


def copy_again(catalog: Catalog, scope: Scope, copies: Iterable[Copy]) -> None:
    """Their next load has been asked to."""
    for copy, error in _errors_of_load(catalog, scope, copies):
        raise RowferryError(
            f"The rows were erased, but until its next run {copy.state.target} also lacks those of the person that "
            f"MySQL still has. {error.marked}"
        )


def _errors_of_load(catalog: Catalog, scope: Scope, copies: Iterable[Copy]) -> Iterator[tuple[Copy, RowferryError]]:
    catalog = replace(catalog, absences={**catalog.absences, **{table.id: "absent" for table in scope.missing}})
    reached = {copy.described.table.id for copy in scope.copies if copy.described}
    tables = [table for table in scope.loaded_together if table.id in reached or not table.paused]
    outcomes = run(catalog, Request(tables, spares_unchanged=False), extract_and_load)
    for copy in copies:
        if copy.described and isinstance(outcome := outcomes.get(copy.described.table.id), RowferryError):
            yield copy, outcome


def read_again(catalog: Catalog, table: Table, family: Family, finding: Finding) -> datetime:
    """Loads the rows that stay into a polled copy, whose cursor may not show their change.

    Returns a time before which none of them was read.
    """
    # A described table has lost its `where: TRUE`, which planning would take for a deleted line.
    table = next(each for each in catalog.tables if each.id == table.id)
    plan, conditions = plan_table(catalog, table), list(_conditions(family, finding))
    began, cursor = plan.read_time(catalog.servers.clock()), plan.described.layout.window_cursor
    repair = Repair(plan, conditions, _days(catalog.servers, plan, cursor, conditions) if cursor else ())
    outcome = run(catalog, Request([table], repairs={table.id: repair}), extract_and_load)[table.id]
    if isinstance(outcome, RowferryError):
        raise outcome
    return min(began, outcome.read_at or began)


def _conditions(family: Family, finding: Finding) -> Iterator[str]:
    for columns in dict.fromkeys(each.columns for each in finding.kept):
        values = set().union(*(each.values for each in finding.kept if each.columns == columns))
        yield from conditions_for([family.source_columns[name] for name in columns], values)
    for columns in finding.has_detached:
        yield f"{quote(family.source_columns[columns[0]].source.name)} IS NULL"


def _days(servers: Servers, plan: Plan, cursor: Cursor, conditions: Iterable[str]) -> set[date | None]:
    select = f"SELECT DISTINCT {', '.join(map(queries.cursor_name, cursor.columns))} FROM {plan.described.relation}"
    days = set[date | None]()
    with servers.source(plan.table.conn_id) as source:
        for condition in conditions:
            for values in source.rows(f"{select} WHERE {all_of(plan.described.table.where, condition)}"):
                with suppress(ValueError):  # no run can load a row with an invalid date
                    days.add(cursor.day_of_row(values))
    return days

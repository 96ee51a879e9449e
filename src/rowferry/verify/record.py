"""Puts a verification in the ledger, with the verdict on the whole table that follows from it.

For each slice, the latest check that covered it counts. A verification of the whole table covers every slice.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from datetime import UTC, date, datetime
from typing import NamedTuple

from more_itertools import map_reduce

from rowferry.compare.buckets import WHOLE, Slice
from rowferry.planning.plan import Plan
from rowferry.redshift import ledger
from rowferry.redshift.ledger_format import has_origin, sql
from rowferry.redshift.session import Warehouse
from rowferry.verify.report import Report

_WORST_FIRST = ("differs", "behind", "repaired", "match", "nothing compared")
# An entry of kind `verify` is a check of the whole table, unless it only states the verdict that a slice has led to.
_LATEST_CHECKS = """
SELECT kind, batch_id, outcome, rows_read, differences, finished_at, is_derived FROM (
    SELECT *, ROW_NUMBER() OVER (PARTITION BY kind, batch_id, is_derived ORDER BY finished_at DESC) AS age
    FROM (
        SELECT *, CASE WHEN kind = 'verify' AND (note LIKE %s OR note LIKE %s) THEN 1 ELSE 0 END AS is_derived
        FROM ({checks}) AS since_reload
        WHERE table_name = %s AND COALESCE(origin, '') = %s AND finished_at <= SYSDATE
    ) AS own
) AS aged WHERE age = 1 ORDER BY finished_at DESC, kind DESC"""


class _Check(NamedTuple):
    kind: str
    slice: Slice | None  # None for a verdict that was derived from slices
    outcome: str
    rows: int
    differences: int
    finished_at: datetime


def next_slice(warehouse: Warehouse, plan: Plan) -> Slice | None:
    """Returns None for a table that is verified whole."""
    if (count := plan.described.table.verify_slices) == 1:
        return None
    last = next((each.slice for each in _latest_checks(warehouse, plan) if each.kind == "verify_slice"), None)
    return Slice(last.number % count + 1 if last and last.of == count else 1, count)


def record(
    warehouse: Warehouse, plan: Plan, report: Report, slice: Slice | None, equal: Collection[Slice], day: date | None
) -> None:
    """`equal` are the slices in which a verification of the whole table found nothing."""
    entry = ledger.Entry(
        kind="verify",
        outcome=report.outcome,
        mode=plan.described.table.mode,
        source=report.source,
        logical_date=day,
        finished_at=warehouse.clock(),
        seconds=report.seconds,
        rows_read=report.rows_compared,
        differences=report.differences,
        note=report.summary,
        origin=plan.state.origin,
    )
    if slice:
        found = [replace(entry, kind="verify_slice", batch_id=str(slice))]
        found += _verdict(entry, slice, _latest_checks(warehouse, plan), plan)
    else:
        part = replace(entry, kind="verify_part", outcome="match", rows_read=0, differences=0, seconds=None, note=None)
        found = [entry, *(replace(part, batch_id=str(each)) for each in equal if report.outcome == "differs")]
    ledger.record(warehouse, plan.state.target, [ledger.Row(each, plan.state.sequence) for each in found])


def _verdict(entry: ledger.Entry, slice: Slice, earlier: Sequence[_Check], plan: Plan) -> list[ledger.Entry]:
    """Returns the table's verdict after a slice, if that slice ends a turn, differs, or changes the verdict."""
    own = _Check("verify_slice", slice, entry.outcome, entry.rows_read or 0, entry.differences or 0, entry.finished_at)
    is_replaced = plan.state.recorded.replaced_after
    checks = [own, *(each for each in earlier if not (each.outcome == "differs" and is_replaced(each.finished_at)))]
    current, is_complete = _still_current(checks)
    outcome = min((each.outcome for each in current), key=_WORST_FIRST.index)
    stated = next((each.outcome for each in earlier if each.kind == "verify"), None)
    is_news = slice.number == slice.of or outcome != stated or own.outcome == "differs"
    if not (is_news and (is_complete or outcome == "differs")):
        return []
    rows = max(sum(each) for each in map_reduce(current, _count_of, lambda each: each.rows).values())
    differences = sum(each.differences for each in current)
    return [replace(entry, outcome=outcome, rows_read=rows, differences=differences, note=f"in {slice.of} slices")]


def _still_current(newest_first: Iterable[_Check]) -> tuple[list[_Check], bool]:
    """Returns the checks with rows that no later ones have covered, and whether all rows have been checked."""
    checked: dict[int, set[int]] = {}  # the numbers of the slices, for each way in which the table was sliced

    def is_covered(slice: Slice) -> bool:
        return any(numbers.issuperset(slice.overlapping(count)) for count, numbers in checked.items())

    current = []
    for check in newest_first:
        if check.slice:
            if not is_covered(check.slice):
                current.append(check)
            checked.setdefault(check.slice.of, set()).add(check.slice.number)
    return current, is_covered(WHOLE)


def _count_of(check: _Check) -> int:
    return check.slice.of if check.slice else 1


def _latest_checks(warehouse: Warehouse, plan: Plan) -> list[_Check]:
    """Returns the latest of each kind and slice, newest first. The parts of a whole check come before it."""
    target = plan.state.target
    query = _LATEST_CHECKS.format(checks=sql("checks", target.schema, has_origin(warehouse, target.schema)))
    found = warehouse.rows(query, ["in % slices", "%, slice %/%: %", target.table, plan.state.origin or ""])
    return [
        _Check(kind, None if is_derived else _slice(name), outcome, rows, differences, at.replace(tzinfo=UTC))
        for kind, name, outcome, rows, differences, at, is_derived in found
    ]


def _slice(name: str | None) -> Slice:
    return Slice(*map(int, name.split("/"))) if name else WHOLE

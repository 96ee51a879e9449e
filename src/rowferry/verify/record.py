"""Puts a verification in the ledger. A table that is verified in slices gets its verdict when all have had a turn."""

from dataclasses import replace
from typing import NamedTuple

from rowferry.redshift import ledger
from rowferry.redshift.ledger_format import entries, has_origin
from rowferry.redshift.session import Warehouse
from rowferry.replicate import Plan
from rowferry.verify.buckets import Slice
from rowferry.verify.report import Report

_WORST_FIRST = ("differs", "behind", "repaired", "match", "nothing compared")


class _Done(NamedTuple):
    slice: str
    outcome: str
    rows: int
    differences: int


def next_slice(warehouse: Warehouse, plan: Plan) -> Slice | None:
    """Returns None for a table that is verified whole."""
    if (count := plan.described.table.verify_slices) == 1:
        return None
    following = {str(Slice(number, count)): number + 1 for number in range(1, count)}
    return Slice(next((following.get(each.slice, 1) for each in _last_slices(warehouse, plan, 1)), 1), count)


def record(warehouse: Warehouse, plan: Plan, report: Report, slice: Slice | None) -> None:
    entry = ledger.Entry(
        kind="verify",
        outcome=report.outcome,
        mode=plan.described.table.mode,
        source=report.source,
        finished_at=warehouse.clock(),
        seconds=report.seconds,
        rows_read=report.rows_compared,
        differences=report.differences,
        note=report.summary,
        origin=plan.state.origin,
    )
    found = [replace(entry, kind="verify_slice", batch_id=str(slice))] if slice else [entry]
    if slice and slice.number == slice.of:
        own = _Done(str(slice), report.outcome, report.rows_compared, report.differences)
        latest = {each.slice: each for each in (*reversed(_last_slices(warehouse, plan, 2 * slice.of)), own)}
        turn = (latest[name] for number in range(1, slice.of + 1) if (name := str(Slice(number, slice.of))) in latest)
        _, outcomes, rows, differences = zip(*turn, strict=True)
        outcome, note = min(outcomes, key=_WORST_FIRST.index), f"in {slice.of} slices"
        found.append(replace(entry, outcome=outcome, rows_read=sum(rows), differences=sum(differences), note=note))
    elif slice and report.outcome == "differs":
        found.append(entry)
    ledger.record(warehouse, plan.state.target, list(map(ledger.Row, found)))


def _last_slices(warehouse: Warehouse, plan: Plan, count: int) -> list[_Done]:
    target = plan.state.target
    relation = entries(target.schema, has_origin(warehouse, target.schema))
    found = warehouse.rows(
        f"SELECT batch_id, outcome, rows_read, differences FROM {relation} "
        f"WHERE table_name = %s AND kind = 'verify_slice' AND COALESCE(origin, '') = %s AND finished_at <= SYSDATE "
        f"ORDER BY finished_at DESC LIMIT {count:d}",
        [target.table, plan.state.origin or ""],
    )
    return [_Done(*row) for row in found]

"""One verification of one table, from the comparison to the ledger entry."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import datetime

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import DataError, RowferryError
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load.result import held_back, no_longer_copied, not_filled
from rowferry.mysql import queries
from rowferry.names import DELETED_AT
from rowferry.plan import advice
from rowferry.plan.schedule import due_at, is_overdue
from rowferry.redshift import summaries
from rowferry.replicate import Plan, Replicator, Result
from rowferry.retries import with_retries
from rowferry.verify import record
from rowferry.verify import repair as repairing
from rowferry.verify.buckets import Slice
from rowferry.verify.compare import Comparison, Totals
from rowferry.verify.differences import Differences
from rowferry.verify.history import HistoryFaults, history_faults, is_kept
from rowferry.verify.omissions import omissions
from rowferry.verify.pending import Pending
from rowferry.verify.report import Report

_FEWEST_ROWS_TO_DOUBT = 10  # in a tiny table, a few changed rows are no sign of a wrong source


def verify(
    replicator: Replicator,
    table: Table,
    *,
    repair: bool = False,
    allow_mass_delete: bool = False,
    progress: Progress = no_progress,
    mend: Callable[[], Result] | None = None,
    next_slice: bool = False,
) -> Report:
    """A `binlog` table needs `mend` to be repaired, since its rows may change only together with its position."""
    began = time.monotonic()
    plan = replicator.plan(table)
    if not plan.state.has_ledger or DELETED_AT not in plan.state.columns:
        raise RowferryError(f"{plan.state.target} has not been loaded yet. Load it with `rowferry run` first.")
    if plan.exposures and repair:
        replicator.hide(plan)
        plan = replicator.plan(table)
    if plan.exposures:  # the report's examples would reveal the hidden values
        raise RowferryError(
            f"{plan.state.target} still holds values of the hidden column '{plan.exposures[0].column}'. "
            "`rowferry run` hides them."
        )
    kinds = ("missing", "changed") if table.deletes == "keep" else ("missing", "changed", "extra")
    with replicator.warehouse() as warehouse:
        slice = with_retries(lambda: record.next_slice(warehouse, plan)) if next_slice else None
    with _comparing(replicator, plan, slice) as comparison:
        totals = comparison.totals(progress)
        scanned_at = plan.read_time(comparison.warehouse_clock())
        found = comparison.differences(totals.differing)
        asks_log, awaited_mend = table.follows_log and totals.differing, None
        if asks_log:
            awaited_mend = comparison.excuse_logged(replicator.connections, found, all_if_lost=not allow_mass_delete)
        examples, unfit_rows = comparison.examples(found, kinds), comparison.unfit_rows()
    with closing(found):
        counts, pending = found.summary()
        withdrawn = _withdrawn_among_kept(replicator, plan, comparison, totals, found, counts["extra"])
        history = _history_faults(replicator, plan, slice)
        pending = totals.pending if totals.pending and not asks_log else pending
        kept = totals.purged + (0 if "extra" in kinds else counts["extra"]) - withdrawn
        report = Report(
            source=table.source,
            target=str(plan.state.target),
            slice=str(slice) if slice else None,
            rows_compared=totals.source_rows - pending.rows,
            pending=pending.rows + pending.deletes,
            awaited_mend=awaited_mend if pending.oldest else None,
            seconds_behind=max(int((comparison.now - (pending.oldest or comparison.now)).total_seconds()), 0),
            overdue=_is_overdue(replicator, plan, pending, comparison.now),
            kept=kept,
            stale_versions=history.stale,
            overlapping_versions=history.overlapping,
            not_compared=tuple(omissions(plan, unfit_rows, kept)),
            examples=tuple(examples),
            dropped_columns=plan.dropped_columns,
            warnings=tuple(_warnings(plan)),
        ).but(**{kind: counts[kind] for kind in kinds})
        report = report.but(extra=report.extra + withdrawn)
        try:
            if repair and report.differences > history.overlapping:  # which only a person can put right
                if not (allow_mass_delete or slice):
                    _check_not_most_of_table(report.but(extra=report.extra - withdrawn), totals.target_rows, table)
                elif not allow_mass_delete and 2 * (report.extra + report.changed) > totals.target_rows:
                    _check_whole_table(replicator, plan, report, kinds)
                if table.follows_log:
                    assert mend
                    result = mend()
                else:
                    extremes = comparison.newest_in_source, comparison.oldest_in_source
                    result = repairing.repair(replicator, plan, found, scanned_at, *extremes)
                # Recheck with the old mark. If the repair moved it back, rows it got wrong would count as pending.
                mended = replace(plan, state=replace(replicator.plan(table).state, recorded=plan.state.recorded))
                with (
                    _comparing(replicator, mended, slice, comparison.buckets) as again,
                    closing(again.differences(again.still_differing(totals.differing))) as left,
                ):
                    again.excuse_logged(replicator.connections, left, all_if_lost=not allow_mass_delete)
                    left_counts, _ = left.summary()
                report = report.but(
                    repair=result,
                    left_after_repair=sum(left_counts[kind] for kind in kinds)
                    + sum(_history_faults(replicator, mended, slice)),
                    warnings=tuple(dict.fromkeys((*report.warnings, *result.warnings))),
                )
        finally:  # record the findings even if the repair failed
            report = report.but(seconds=round(time.monotonic() - began, 3))
            is_located = not (slice or withdrawn or any(history) or report.is_behind)  # each fault is in a bucket
            equal = comparison.equal_slices(totals) if is_located else []
            with waiting.tidying_up(), replicator.warehouse() as warehouse:
                with_retries(lambda: record.record(warehouse, plan, report, slice, equal))
    return report


@contextmanager
def _comparing(
    replicator: Replicator, plan: Plan, slice: Slice | None, buckets: int | None = None
) -> Iterator[Comparison]:
    with replicator.source() as source, replicator.warehouse() as warehouse:
        yield Comparison(source, warehouse, plan, buckets, slice)


def _withdrawn_among_kept(
    replicator: Replicator, plan: Plan, comparison: Comparison, totals: Totals, found: Differences, extra: int
) -> int:
    """Counts the rows that seem to be rightly kept, though MySQL has them and they have stopped matching `where`."""
    described, cursor = plan.described, plan.described.layout.window_cursor
    if not (plan.finds_withdrawn and described.layout.key):
        return 0
    if described.table.deletes == "keep" and (totals.purged or extra):
        among = repairing.among_differing(plan, found, comparison.oldest_in_source)
    elif cursor and totals.purged:
        among = cursor.within([cursor.older_than(comparison.oldest_in_source)], queries.cursor_name)
    else:
        return 0
    with replicator.source() as source:
        count = replicator.withdrawn_rows(source, described).count([among])
    return min(count, totals.purged + extra)


def _history_faults(replicator: Replicator, plan: Plan, slice: Slice | None) -> HistoryFaults:
    if slice and slice.number < slice.of:
        return HistoryFaults()
    with replicator.warehouse() as warehouse:
        return with_retries(lambda: history_faults(warehouse, plan))


def _is_overdue(replicator: Replicator, plan: Plan, pending: Pending, now: datetime) -> bool:
    """Whether rows are pending because the scheduled load either has not run, or ran and missed them."""
    due, target = due_at(replicator.config, plan.described.table, now), plan.state.target
    if not (due and pending.oldest):
        return False
    if plan.described.table.follows_log:
        return pending.oldest < due
    if pending.oldest < due - plan.described.table.lookback:
        return True
    with replicator.warehouse() as warehouse:
        return is_overdue(with_retries(lambda: summaries.freshness_of(warehouse, target, plan.state.origin)), due)


def _warnings(plan: Plan) -> Iterator[str]:
    yield from map(no_longer_copied, plan.dropped_columns)
    yield from not_filled(plan.unfilled_columns)
    yield from map(held_back, plan.described.held_back)
    yield from plan.described.warnings
    if plan.described.table.history and not is_kept(plan):
        yield "its history was not checked, since the last load did not keep it. The next run does."
    if plan.described.catalog.may_have_unseen_columns:
        yield "the connection's user has grants on single columns. Any others are neither copied nor compared."


def _check_whole_table(replicator: Replicator, plan: Plan, report: Report, kinds: Collection[str]) -> None:
    """Neighbouring rows share a slice, so most of one may have changed. Only the whole shows a wrong source."""
    with _comparing(replicator, plan, None) as comparison:
        totals = comparison.totals(no_progress)
        with closing(comparison.differences(totals.differing)) as found:
            comparison.excuse_logged(replicator.connections, found, all_if_lost=True)
            counts, _ = found.summary()
    _check_not_most_of_table(
        report.but(**{kind: counts[kind] for kind in kinds}), totals.target_rows, plan.described.table
    )


def _check_not_most_of_table(report: Report, target_rows: int, table: Table) -> None:
    touched = report.extra + report.changed
    if 2 * (touched if touched >= _FEWEST_ROWS_TO_DOUBT else report.extra) > target_rows:
        raise DataError(
            f"The repair would change {touched:,} of the {target_rows:,} rows of {report.target}: {report.source} no "
            f"longer has {report.extra:,}, and has other values for {report.changed:,}. Nothing was changed. Check "
            "that the source is the right one; if it is, run `rowferry verify --repair --allow-mass-delete`. That "
            f"overwrites the other values. {advice.on_deleted_rows(table.deletes)}"
        )

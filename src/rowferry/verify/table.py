"""One table's verification, from the comparison to the ledger entry."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import date, datetime
from functools import partial

from rowferry import waiting
from rowferry.compare import rereading
from rowferry.compare.buckets import Slice
from rowferry.compare.comparison import Comparison, Totals
from rowferry.compare.differences import Differences
from rowferry.compare.pending import Pending
from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import DataError, RowferryError
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load.result import Result, held_back, no_longer_copied, not_filled
from rowferry.model import advice
from rowferry.model.schedule import Due, due_at
from rowferry.mysql import queries
from rowferry.mysql.throttle import Throttle
from rowferry.names import DELETED_AT
from rowferry.planning import targets
from rowferry.planning.plan import Plan, plan_table
from rowferry.planning.withdrawn import WithdrawnRows
from rowferry.redshift import summaries
from rowferry.redshift.target import TargetState
from rowferry.run.presence import Sightings
from rowferry.run.request import Repair
from rowferry.servers import Servers
from rowferry.verify import record
from rowferry.verify.bookmarks import bookmark_of
from rowferry.verify.history import HistoryFaults, history_faults, is_kept
from rowferry.verify.omissions import omissions
from rowferry.verify.report import Report

_FEWEST_ROWS_TO_DOUBT = 10  # in a tiny table, a few changed rows are no sign of a wrong source


@dataclass(frozen=True)
class Options:
    repair: bool = False
    allow_mass_delete: bool = False
    next_slice: bool = False
    day: date | None = None  # of a DAG's run; by it, `follow` sees that Airflow does this work


@dataclass(frozen=True)
class Compared:
    """What a comparison has found. Close `found` when it has been repaired."""

    plan: Plan
    report: Report
    found: Differences
    totals: Totals
    comparison: Comparison  # its sessions have been given back
    slice: Slice | None
    withdrawn: int  # of the report's extra rows
    scanned_at: datetime
    began: float

    @property
    def can_be_repaired(self) -> bool:
        return self.report.differences > self.report.overlapping_versions  # which only a person can put right

    def as_repair(self, servers: Servers) -> Repair:
        """For a polled table. The rows of a `binlog` one may change only together with its position."""
        plan, found, table, is_dated = self.plan, self.found, self.plan.table, self.plan.described.layout.window_cursor
        among = rereading.among_differing(plan, found, self.comparison.oldest_in_source)
        return Repair(
            plan,
            conditions=rereading.conditions_for(plan.described, found),
            days=found.days(of_extra_rows=table.deletes != "keep" or bool(table.where)) if is_dated else (),
            withdrawn_among=among if plan.described.layout.key else None,
            newest_in_source=self.comparison.newest_in_source,
            stage_deleted_keys=partial(
                rereading.stage_deleted_keys, servers.area(table), plan=plan, found=found, scanned_at=self.scanned_at
            ),
        )


def compare(
    catalog: Catalog, table: Table, state: TargetState | RowferryError | None, options: Options, progress: Progress
) -> Compared:
    servers, began, plan = catalog.servers, time.monotonic(), _plan(catalog, table, state, options)
    slice = servers.in_warehouse(partial(record.next_slice, plan=plan)) if options.next_slice else None
    with (
        bookmark_of(servers, plan, slice) as bookmark,
        _comparing(servers, plan, slice, bookmark.buckets if bookmark else None) as comparison,
    ):
        if bookmark and bookmark.saved and comparison.awaits_resync(servers.connections):
            bookmark.saved = None
        totals = comparison.totals(progress, bookmark=bookmark)
        scanned_at = plan.read_time(comparison.warehouse_clock())
        found = comparison.differences(totals.differing)
        asks_log, awaited_resync = table.follows_log and totals.differing, None
        if asks_log:
            all_if_lost = not options.allow_mass_delete
            awaited_resync = comparison.excuse_logged(servers.connections, found, all_if_lost=all_if_lost)
        examples, unfit_rows = comparison.examples(found, _kinds(table)), comparison.unfit_rows()
    counts, pending = found.summary()
    withdrawn = _withdrawn_among_kept(servers, plan, comparison, totals, found, counts["extra"])
    history = _history_faults(servers, plan, slice)
    pending = totals.pending if totals.pending and not asks_log else pending
    kept = totals.purged + (0 if "extra" in _kinds(table) else counts["extra"]) - withdrawn
    report = Report(
        source=table.source,
        target=str(plan.state.target),
        slice=str(slice) if slice else None,
        position=str(checkpoint.position) if (checkpoint := plan.state.recorded.checkpoint) else None,
        compared_at=comparison.now,
        rows_compared=totals.source_rows - pending.rows,
        pending=pending.rows + pending.deletes,
        awaited_mend=awaited_resync if pending.oldest else None,
        seconds_behind=max(int((comparison.now - (pending.oldest or comparison.now)).total_seconds()), 0),
        overdue=_is_overdue(servers, plan, pending, comparison.now),
        kept=kept,
        stale_versions=history.stale,
        overlapping_versions=history.overlapping,
        not_compared=tuple(omissions(plan, unfit_rows, kept)),
        examples=tuple(examples),
        dropped_columns=plan.dropped_columns,
        warnings=tuple(_warnings(plan, totals)),
    ).but(**{kind: counts[kind] for kind in _kinds(table)})
    report = report.but(extra=report.extra + withdrawn)
    return Compared(plan, report, found, totals, comparison, slice, withdrawn, scanned_at, began)


def check_is_no_mass_change(servers: Servers, compared: Compared) -> None:
    """Neighbouring rows share a slice, so most of one may have changed. Only the whole shows a wrong source."""
    plan, report, totals = compared.plan, compared.report, compared.totals
    if not compared.slice:
        _check_not_most_of_table(report.but(extra=report.extra - compared.withdrawn), totals.target_rows, plan.table)
    elif 2 * (report.extra + report.changed) > totals.target_rows:
        with _comparing(servers, plan, None) as comparison:
            totals = comparison.totals(no_progress)
            counts = _counts(servers, plan, comparison, totals.differing, all_if_lost=True)
        _check_not_most_of_table(report.but(**counts), totals.target_rows, plan.table)


def conclude(
    catalog: Catalog, table: Table, compared: Compared, options: Options, repair: Result | RowferryError | None
) -> Report:
    """Compares again what was repaired. Records the findings even if the repair has failed."""
    servers, plan, report, slice = catalog.servers, compared.plan, compared.report, compared.slice
    try:
        if isinstance(repair, RowferryError):
            raise repair
        if repair:
            # Recheck with the old mark. If the repair moved it back, rows it got wrong would count as pending.
            after = replace(plan, state=replace(plan_table(catalog, table).state, recorded=plan.state.recorded))
            with _comparing(servers, after, slice, compared.comparison.buckets) as again:
                buckets = again.still_differing(compared.totals.differing)
                left = _counts(servers, after, again, buckets, all_if_lost=not options.allow_mass_delete)
            report = report.but(
                repair=repair,
                left_after_repair=sum(left.values()) + sum(_history_faults(servers, after, slice)),
                warnings=tuple(dict.fromkeys((*report.warnings, *repair.warnings))),
            )
    finally:
        report = report.but(seconds=round(time.monotonic() - compared.began, 3))
        is_located = not (slice or compared.withdrawn or report.history_fault or report.is_behind)  # each in a bucket
        equal = compared.comparison.equal_slices(compared.totals) if is_located else []
        with waiting.tidying_up():
            servers.in_warehouse(
                partial(record.record, plan=plan, report=report, slice=slice, equal=equal, day=options.day)
            )
    return report


def _plan(catalog: Catalog, table: Table, state: TargetState | RowferryError | None, options: Options) -> Plan:
    plan = plan_table(catalog, table, state=state)
    if not plan.state.has_ledger or DELETED_AT not in plan.state.columns:
        raise RowferryError(f"{plan.state.target} has not been loaded yet. Load it with `rowferry run` first.")
    if plan.exposures and options.repair:
        targets.hide(catalog, plan)
        plan = plan_table(catalog, table)
    if plan.exposures:  # the report's examples would reveal the hidden values
        raise RowferryError(
            f"{plan.state.target} still holds values of the hidden column '{plan.exposures[0].column}'. "
            "`rowferry run` hides them."
        )
    return plan


def _kinds(table: Table) -> tuple[str, ...]:
    return ("missing", "changed") if table.deletes == "keep" else ("missing", "changed", "extra")


@contextmanager
def _comparing(servers: Servers, plan: Plan, slice: Slice | None, buckets: int | None = None) -> Iterator[Comparison]:
    with servers.source(plan.table.conn_id) as source, servers.warehouse() as warehouse:
        throttle = Throttle(lambda: nullcontext(source), plan.table.source, own_threads=servers.max_connections)
        yield Comparison(source, warehouse, plan, buckets, slice, throttle.give_way)


def _counts(
    servers: Servers, plan: Plan, comparison: Comparison, buckets: dict[int, int], *, all_if_lost: bool
) -> dict[str, int]:
    with closing(comparison.differences(buckets)) as found:
        comparison.excuse_logged(servers.connections, found, all_if_lost=all_if_lost)
        counts, _ = found.summary()
    return {kind: counts[kind] for kind in _kinds(plan.table)}


def _withdrawn_among_kept(
    servers: Servers, plan: Plan, comparison: Comparison, totals: Totals, found: Differences, extra: int
) -> int:
    """Counts the rows that seem to be rightly kept, though MySQL has them and they have stopped matching `where`."""
    described, cursor = plan.described, plan.described.layout.window_cursor
    if not (plan.finds_withdrawn and described.layout.key):
        return 0
    if described.table.deletes == "keep" and (totals.purged or extra):
        among = rereading.among_differing(plan, found, comparison.oldest_in_source)
    elif cursor and totals.purged:
        among = cursor.within([cursor.older_than(comparison.oldest_in_source)], queries.cursor_name)
    else:
        return 0
    with servers.source(plan.table.conn_id) as source:
        count = WithdrawnRows(servers, source, described).count([among])
    return min(count, totals.purged + extra)


def _history_faults(servers: Servers, plan: Plan, slice: Slice | None) -> HistoryFaults:
    if slice and slice.number < slice.of:
        return HistoryFaults()
    return servers.in_warehouse(partial(history_faults, plan=plan))


def _is_overdue(servers: Servers, plan: Plan, pending: Pending, now: datetime) -> bool:
    """Whether rows are pending for longer than `max_lag`, or because a scheduled load has not run or missed them."""
    table, state = plan.described.table, plan.state
    if not pending.oldest:
        return False
    if table.follows_log:
        sightings = servers.in_warehouse(partial(Sightings.read, config=servers.config))
        if max_lag := sightings.max_lag_of(table):
            return Due.within(max_lag, now).is_missed_by(pending.oldest)
    if not (due := due_at(servers.config, table.schedule, now)):
        return False
    if table.follows_log:
        return pending.oldest < due
    if pending.oldest < due - table.lookback:
        return True
    fresh_as_of = servers.in_warehouse(lambda each: summaries.freshness_of(each, state.target, state.origin))
    return Due(due).is_missed_by(fresh_as_of)


def _warnings(plan: Plan, totals: Totals) -> Iterator[str]:
    if totals.resumed_rows:
        yield f"it went on from an earlier attempt, and compared {totals.resumed_rows:,} rows as they were then."
    yield from map(no_longer_copied, plan.dropped_columns)
    yield from not_filled(plan.unfilled_columns)
    yield from map(held_back, plan.described.held_back)
    yield from plan.described.warnings
    if plan.described.table.history and not is_kept(plan):
        yield "its history was not checked, since the last load did not keep it. The next run does."
    if plan.described.catalog.may_have_unseen_columns:
        yield "the connection's user has grants on single columns. Any others are neither copied nor compared."


def _check_not_most_of_table(report: Report, target_rows: int, table: Table) -> None:
    touched = report.extra + report.changed
    if 2 * (touched if touched >= _FEWEST_ROWS_TO_DOUBT else report.extra) > target_rows:
        raise DataError(
            f"The repair would change {touched:,} of the {target_rows:,} rows of {report.target}: {report.source} no "
            f"longer has {report.extra:,}, and has other values for {report.changed:,}. Nothing was changed. Check "
            "that the source is the right one; if it is, run `rowferry verify --repair --allow-mass-delete`. That "
            f"overwrites the other values. {advice.on_deleted_rows(table.deletes)}"
        )

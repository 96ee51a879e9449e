"""The second step of a run: reads from MySQL into batches in S3."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial

from rowferry import waiting
from rowferry.errors import RowferryError, StaleError
from rowferry.extract.pipeline import WORKERS, Progress, no_progress
from rowferry.extract.table import DescribedTable, read_table
from rowferry.load.batch import Batch
from rowferry.load.replace_days import ReplaceDays
from rowferry.model.window import spans_of
from rowferry.mysql import queries
from rowferry.mysql.session import Source
from rowferry.outcomes import Outcomes, among, errors_among
from rowferry.planning.withdrawn import WithdrawnRows
from rowferry.retries import outcome_of, with_retries
from rowferry.run.job import Job, LogStretch, Select, Snapshot, Staged
from rowferry.run.log.stretch import read_log
from rowferry.run.pieces import polled
from rowferry.run.ranges import key_ranges
from rowferry.servers import Servers
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction


def extract_all(job: Job) -> Job:
    """Returns the job with all that it has staged. Raises for a fault of the log, which is not one table's."""
    staged = dict(job.staged)
    calls = [lambda number=number: staged.update(extract(job, number)) for number in range(len(job.reads))]
    with job.discarding_on_failure(staged):
        waiting.together(calls, job.servers.max_connections)
    held = errors_among(job.group.with_waiting({**job.planned, **staged}))
    with waiting.tidying_up():
        job.discard({id: staged.get(id) for id in held})
    return replace(job, staged={table.id: held.get(table.id) or staged[table.id] for table in job.group.tables})


def extract(job: Job, number: int) -> Outcomes[Staged]:
    match job.reads[number]:
        case Select() as select:
            return {select.plan.table.id: outcome_of(partial(_in_ranges, job, select), RowferryError)}
        case Snapshot(selects):
            staged = outcome_of(partial(with_retries, partial(_in_a_snapshot, job, selects)), RowferryError)
            return {each.plan.table.id: staged for each in selects} if isinstance(staged, RowferryError) else staged
        case LogStretch(followed, beside):
            return with_retries(partial(read_log, job, followed, beside, partial(_in_open_snapshot, job)))


def read_rows(
    servers: Servers,
    snapshot: Source,
    described: DescribedTable,
    batch: Batch,
    conditions: Iterable[str | None],
    progress: Progress = no_progress,
    workers: int = WORKERS,
    withdrawn_among: str | None = None,
) -> Extraction:
    """Looks for rows that have stopped matching `where` among those that it reads, unless it is told where."""
    new_writer, keep = partial(PartWriter, servers.bucket, batch.folder), servers.originals(described.table).keep
    conditions = list(conditions) if batch.finds_withdrawn and not withdrawn_among else conditions
    # Use the earlier clock to spot future cursors: a fast one would push the mark past unread rows.
    now = min(snapshot.clock(), batch.read_at)
    read = read_table(
        snapshot, described, conditions, new_writer, keep, progress, workers, now=now, mark=batch.mark_before
    )
    if not batch.finds_withdrawn:
        return read
    failing = WithdrawnRows(servers, snapshot, described)
    searched = [withdrawn_among] if withdrawn_among else conditions
    return read.but(withdrawn=failing.stage(searched, new_writer(), sweeps=batch.sweeps_withdrawn))


def _in_ranges(job: Job, select: Select) -> Batch:
    servers, plan, batch, repair = job.servers, select.plan, select.batch, select.repair
    table, area = plan.table, servers.area(plan.table)

    def read(conditions: Iterable[str | None]) -> Extraction:
        progress, workers = job.request.progress_of(table), max(WORKERS // len(ranges), 1)
        among = repair.withdrawn_among if repair else None
        with servers.source(table.conn_id) as source, source.snapshot():
            return read_rows(servers, source, plan.described, batch, conditions, progress, workers, among)

    ranges: Sequence[Iterable[str | None]]
    with servers.unless_down(table.conn_id), area.discarded_on_failure(batch.folder):
        if not job.request.is_dry_run and (whole := polled.read(servers, select, job.request.progress_of(table))):
            return area.seal(whole)
        if not repair:
            ranges = [[each] for each in key_ranges(servers, plan, table.readers)]
        elif isinstance(write := batch.write, ReplaceDays):
            spans = spans_of(filter(None, repair.days), write.cursor.zone)
            ranges = [[queries.in_spans(write.cursor, spans, undated=None in repair.days)]]
        else:
            ranges = [repair.conditions]
            batch = batch.but(write=write.but(deleted=repair.stage_deleted_keys(batch.folder)))
        return area.seal(batch.made_of(waiting.together([partial(read, each) for each in ranges])))


def _in_a_snapshot(job: Job, selects: Sequence[Select]) -> Outcomes[Staged]:
    conn_id = selects[0].plan.table.conn_id
    with job.servers.unless_down(conn_id), job.servers.source_for_snapshot(conn_id) as source, source.snapshot():
        return _in_open_snapshot(job, source, selects)


def _in_open_snapshot(job: Job, source: Source, selects: Sequence[Select]) -> Outcomes[Staged]:
    """Stops at the first table that cannot go on, since that ends the snapshot. All batches get one read time."""
    servers, read_at = job.servers, max(each.batch.read_at for each in selects)

    def read(select: Select) -> Batch:
        plan, area = select.plan, servers.area(select.plan.table)
        if plan.described.layout.id_cursor:
            with servers.warehouse() as warehouse:
                plan = plan.with_ids(source, warehouse, read_at)
        # Each attempt has a folder of its own, since a failed one may have left files.
        batch = select.batch.but(folder=area.new_folder(plan.table.hiding), read_at=read_at, coverage=plan.coverage)
        with area.discarded_on_failure(batch.folder):
            progress = job.request.progress_of(plan.table)
            extraction = read_rows(servers, source, plan.described, batch, [plan.condition], progress)
            return area.seal(batch.made_of([extraction]))

    staged: Outcomes[Staged] = {}
    with job.discarding_on_failure(staged):
        for select in selects:
            staged[select.plan.table.id] = outcome = outcome_of(partial(read, select))
            if isinstance(outcome, RowferryError):
                source.close()  # a result may be half read
                break
    unread = job.group.with_waiting({each.plan.table.id: each for each in selects} | staged)
    ended = StaleError("The snapshot ended at a fault in another source. Run it again.")
    return {**dict.fromkeys(among(unread, Select), ended), **errors_among(unread), **staged}

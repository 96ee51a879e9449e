"""The first load or the reload of a large `upsert` or `window` table.

It counts as one long read, however many runs it takes: its read time and its mark are those of its start.
"""

from functools import partial

from rowferry.extract.pipeline import Progress
from rowferry.load.batch import Batch
from rowferry.run.job import Select
from rowferry.run.pieces.reader import PieceReader
from rowferry.run.pieces.record import Record
from rowferry.run.pieces.start import Candidate
from rowferry.servers import Servers

_RESUMED = (
    "the copy went on with the pieces of an earlier attempt. If rows have been deleted since that began, or changed "
    "without a new cursor, `rowferry verify --repair` finds them."
)


def start(servers: Servers, select: Select, readers: int, folder: str) -> Record | None:
    """Returns None if the table is not to be read in pieces. Only a new copy takes the `folder`."""
    plan, batch = select.plan, select.batch
    is_whole = not (select.repair or plan.span.lower or plan.ids.above or plan.finds_withdrawn)
    if not (is_whole and plan.table.mode != "replace" and (candidate := Candidate.of(servers, plan))):
        return None
    if record := candidate.find(partial(_may_go_on, batch)):
        return Record.create(record.area, record.job.but(batch=_going_on(batch, record.job.batch)))
    with servers.source(plan.table.conn_id) as source:
        # A replica may catch up during the copy, and later pieces then have changes that earlier ones lack.
        newest = plan.described.newest_cursor(source, min(source.clock(), batch.read_at))
    is_behind = newest and batch.mark_before and newest < batch.mark_before
    batch = batch.but(folder=folder, newest_in_source=newest if is_behind else None)
    return candidate.begin(batch, readers, cursors_up_to=newest)


def read(servers: Servers, select: Select, progress: Progress) -> Batch | None:
    """The batch has a folder of its own, so that the pieces outlast a load that fails."""
    table, area = select.plan.table, servers.area(select.plan.table)
    if not (record := start(servers, select, table.readers, area.new_folder(table.hiding))):
        return None
    partitions = PieceReader(servers, select.plan.described, record, progress).read_all(table.readers)
    return record.job.batch.made_of(partitions).but(folder=select.batch.folder, pieces_folder=record.folder)


def _may_go_on(batch: Batch, record: Record) -> bool:
    """A reload promises that deleted rows go, and no cursor shows which have left since an earlier run."""
    earlier, upper = record.job.batch, batch.span.upper
    ends_in_time = not upper or bool(earlier.span.upper and earlier.span.upper <= upper)
    return batch.kind != "reload" and ends_in_time and earlier.read_at <= batch.read_at


def _going_on(batch: Batch, earlier: Batch) -> Batch:
    """The new plan says how to load the rows, and the earlier one when and how far they were read."""
    read = {name: getattr(earlier, name) for name in ("folder", "read_at", "source_clock", "newest_in_source")}
    return batch.but(**read, coverage=earlier.coverage, warnings=(*batch.warnings, _RESUMED), is_resumed=True)

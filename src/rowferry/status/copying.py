"""Finds the copies in pieces that are under way, or were left unfinished."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.model.state import RecordedState
from rowferry.run.pieces.progress import CopyProgress
from rowferry.run.pieces.record import Record
from rowferry.servers import Servers
from rowferry.staging.area import JOB, StagingArea, folders_under

_LONGEST_LOOK = timedelta(seconds=10)


@dataclass(frozen=True)
class UnfinishedCopy:
    progress: CopyProgress
    batch: Batch

    def can_go_on_from(self, recorded: RecordedState) -> bool:
        """After another load, only the log can bring pieces level, and only those of a whole copy."""
        if isinstance(write := self.batch.write, ApplyChanges):
            return write.stands_alone or write.start == recorded.checkpoint
        return not recorded.has_later_than(self.batch.read_at)


def copies_in_progress(servers: Servers, tables: Sequence[Table]) -> dict[str, UnfinishedCopy]:
    """By the table's id. Whoever asks for a status may have no access to the bucket, and then sees none."""
    found: dict[str, UnfinishedCopy] = {}
    ids = {(servers.area(table).root, table.origin): table.id for table in tables}
    roots = {root for root, _ in ids}
    with suppress(RowferryError), waiting.deadline(_LONGEST_LOOK):
        for folder, written in folders_under(servers.bucket, servers.root("staging")).items():  # the newest comes last
            if (root := folder.rpartition("/")[0]) in roots and f"{folder}/{JOB}" in written:
                record = Record.open(StagingArea(servers.bucket, root), folder)
                if record.job.pieces and (id := ids.get((root, record.job.batch.origin))):
                    progress = replace(CopyProgress.stored_in(record), updated_at=max(written.values()))
                    found[id] = UnfinishedCopy(progress, record.job.batch)
    return found

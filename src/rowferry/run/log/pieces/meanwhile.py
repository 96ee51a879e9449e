"""The changes that the log has shown since just before a copy's first piece was read."""

from collections import Counter
from datetime import datetime
from typing import Self

from pydantic import Field

from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.load.deleted_parents import DeletedParents
from rowferry.model.state import Checkpoint
from rowferry.staging.rows import Extraction

_NUMBERS_IN_A_READ = 1 << 40


class LoggedMeanwhile(Extraction):
    reached: Checkpoint
    reached_at: datetime  # by the worker's clock
    reads: int = 0
    notes: ApplyChanges = Field(default_factory=lambda: ApplyChanges(start=None, has_gaps=False))
    cascaded_at: datetime | None = None  # the last cascade before the pieces, which may have removed any row

    @property
    def offset(self) -> int:
        """The next read numbers its changes from here, above all earlier ones."""
        return (self.reads + 1) * _NUMBERS_IN_A_READ

    def followed_by(self, read: Batch, now: datetime) -> Self:
        later, offset = read.write, self.offset
        assert isinstance(later, ApplyChanges) and later.end
        numbered = later.but(
            discarded=tuple((start + offset, end + offset) for start, end in later.discarded),
            redated=tuple((start + offset, end + offset, at) for start, end, at in later.redated),
        )
        return self.but(
            files=self.files + read.files,
            statistics=self.statistics + read.statistics,
            reached=later.end.but(batch_id=None),
            reached_at=now,
            reads=self.reads + 1,
            notes=continued(self.notes, numbered),
        )


def continued(earlier: ApplyChanges, later: ApplyChanges) -> ApplyChanges:
    """Adds a further stretch of the log, in which nothing happened that needs a resync."""
    return earlier.joined([earlier, later]).but(
        end=later.end,
        discarded=earlier.discarded + later.discarded,
        redated=earlier.redated + later.redated,
        selected_as_of=max(filter(None, (earlier.selected_as_of, later.selected_as_of)), default=None),
        unfit=dict(Counter(earlier.unfit) + Counter(later.unfit)),
        deleted_parents=DeletedParents.by_link(earlier.deleted_parents + later.deleted_parents),
    )

"""A table whose rows are copied in pieces, during one of the reads of the log that bring those pieces level."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.binlog import subscriber as causes
from rowferry.binlog.cascades import Cascade
from rowferry.binlog.changes import Changes, Notice
from rowferry.binlog.doubts import doubt_about
from rowferry.binlog.links import Link
from rowferry.binlog.server import LogServer
from rowferry.binlog.statements import TableChange
from rowferry.binlog.subscriber import Cause, Subscriber
from rowferry.errors import StaleError
from rowferry.extract.pipeline import Progress
from rowferry.extract.table import DescribedTable
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.load.deleted_keys import CopiedBuckets, DeletedKeys
from rowferry.model.log_position import Place
from rowferry.model.state import Checkpoint, RecordedState
from rowferry.mysql.session import Source
from rowferry.run.log.files import ChangeFiles, number_of
from rowferry.run.log.followed import Followed
from rowferry.run.log.pieces.meanwhile import LoggedMeanwhile, continued
from rowferry.run.log.pieces.parents import Parents
from rowferry.run.log.table import CapturedTable
from rowferry.servers import Servers
from rowferry.staging.area import StagingArea
from rowferry.staging.rows import Extraction


class OutdatedCopyError(StaleError):
    """The log does not say all that has happened to the rows of the pieces."""

    def __init__(self, source: str, cause: Cause) -> None:
        super().__init__(f"The copy of {source} has to begin again, because {cause.text}.")
        self.cause = cause


@dataclass(frozen=True)
class Staged:
    """What a copy has so far."""

    opening: Batch  # the log from the table's checkpoint up to the first piece, and how to load the whole
    logged: LoggedMeanwhile
    pieces: Sequence[Extraction] = ()
    buckets: CopiedBuckets | None = None  # of a resync; the pieces have only their rows

    @property
    def write(self) -> ApplyChanges:
        assert isinstance(self.opening.write, ApplyChanges)
        return self.opening.write


@dataclass(frozen=True)
class _Copying(Followed):
    """The log goes on from where the copy has come to, and not from the target's checkpoint."""

    reads_on, needs_copy = True, True
    obstacle = former_source = None
    has_other_columns = False
    former_key = ()

    @classmethod
    def at(cls, followed: Followed, reached: Checkpoint) -> Self:
        return cls(followed.plan, followed.source, reached, followed.server)


class _LaterFiles(ChangeFiles):
    """With no checkpoint to go on from, history begins where the copy ends: nothing tells what a row was before."""

    def __init__(
        self, servers: Servers, described: DescribedTable, progress: Progress, area: StagingArea, staged: Staged
    ) -> None:
        super().__init__(servers, described, progress, area)
        self._offset, self._is_dated = staged.logged.offset, not staged.write.is_replay
        self.take_columns_of(staged.opening)

    def shaped(self, rows: pa.Table, numbers: pa.Array, is_delete: pa.Array, committed_at: pa.Array | None) -> pa.Table:
        return super().shaped(rows, pc.add(numbers, self._offset), is_delete, committed_at if self._is_dated else None)


class CopiedTable(CapturedTable):
    """It stages in `area`. Whatever would need a resync gives it an OutdatedCopyError."""

    def __init__(
        self, servers: Servers, followed: Followed, staged: Staged, area: StagingArea, progress: Progress
    ) -> None:
        super().__init__(servers, _Copying.at(followed, staged.logged.reached), progress)
        self._staged, self._was_named = staged, False
        self.files = _LaterFiles(servers, self._described, progress, area, staged)
        self._parents = Parents(self.followed, self.links if staged.write.stands_alone else (), staged.logged.offset)
        self.links, self._is_replay = (), staged.write.is_replay
        self.begin_read()  # with no links, since the target cannot tell what a cascade has done
        self.links, self.starts_lost = list(self._parents.notes.links.values()), self._is_replay
        self._cascades = [(0, at)] if (at := staged.logged.cascaded_at) else []

    @property
    def wants_deleted_rows(self) -> bool:
        """The target may have other values for a row that leaves before its piece is read."""
        return self._can_use_deleted_rows

    @property
    def needs_second_read(self) -> bool:
        return False

    @property
    def needs_select(self) -> bool:
        """After a statement, that is also the moment to look at its definition."""
        return super().needs_select or (self._was_named and not self.error)

    @property
    def has_changed(self) -> bool:
        return True

    @property
    def copies_in_ranges(self) -> bool:
        return False

    def check_goes_on(self, server: LogServer) -> None:
        """Call it before the read."""
        logged = self._staged.logged
        server.check_has_no_filter()
        if server.identity != logged.reached.position.server:
            raise StaleError(f"MySQL connection '{self.table.conn_id}' now reaches another server. Run it again.")
        so_far = RecordedState(checkpoint=logged.reached, latest_read_at=logged.reached_at)
        if cause := doubt_about(server, so_far, datetime.now(UTC)):
            raise OutdatedCopyError(self.table.source, cause)

    def note_change(self, change: TableChange, place: Place) -> None:
        names = self.logged.full_name, *(each.parent for each in self.cascades)
        self._was_named |= any(map(change.is_of, names))
        self._parents.notes.note_change(change, place, self.had_cascades)

    def absorbs(self, change: TableChange, notice: Notice) -> bool:
        return Subscriber.absorbs(self, change, notice)

    def receive_parents(self, link: Link, changes: Changes) -> None:
        self._parents.keep(link, changes)

    def note_unreadable_parent(self, place: Place) -> None:
        self._parents.notes.doubt_up_to(place)

    def note_cascade(self, notice: Notice, cascades: Collection[Cascade]) -> None:
        if not self._parents.hear(notice, cascades):
            self.require_resync(causes.cause_of(cascades), notice.sequence)

    def discard(self, start: int, end: int) -> None:
        if max(self._last_logged, self._parents.notes.last_heard) >= start:
            self._discarded.append((number_of(start), number_of(end)))

    def check_definition(self, server: LogServer) -> None:
        if self._was_named:
            self._check_definition(server)

    def select(self, source: Source) -> None:
        self._was_named = False
        super().select(source)

    def require_resync(self, cause: Cause, sequence: int, logged_at: datetime | None = None) -> None:
        self.error = self.error or OutdatedCopyError(self.table.source, cause)

    def start_afresh(self) -> None:
        self.require_resync(causes.GAP, 0)

    def end_read(self) -> None:
        if not self._parents.is_sure:
            self.require_resync(causes.CASCADE, 0)

    def logged_up_to(self, end: Checkpoint) -> LoggedMeanwhile:
        now = datetime.now(UTC)
        return self._staged.logged.followed_by(self._own_batch(end, now), now)

    def batch(self, end: Checkpoint, read_at: datetime, *, allow_mass_delete: bool) -> Batch:
        """That of the last read has all of the copy."""
        staged, own = self._staged, self._own_batch(end, read_at)
        logged, is_allowed = staged.logged.followed_by(own, read_at), allow_mass_delete or self.table.allow_empty
        write = continued(staged.write, logged.notes)
        write = write.but(
            deleted=DeletedKeys(rows=0, scanned_at=own.read_at, among=staged.buckets) if staged.buckets else None,
            emptied=write.emptied if write.has_logged_rows else (),
            guarded_rows=None if is_allowed else write.guarded_rows,
        )
        whole = own.made_of([staged.opening, logged, *staged.pieces])
        return whole.but(
            kind=staged.opening.kind,
            write=write,
            pieces_folder=staged.opening.folder,
            must_check_key=own.must_check_key,
        )

    def _own_batch(self, end: Checkpoint, read_at: datetime) -> Batch:
        batch = super().batch(end, read_at, allow_mass_delete=True)
        return batch.but(write=batch.write.but(deleted_parents=tuple(self._parents.stage(self.files))))

"""A table whose rows are copied in pieces, during one of the reads of the log that bring those pieces level."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.binlog import subscriber as causes
from rowferry.binlog.changes import Notice
from rowferry.binlog.doubts import doubt_about
from rowferry.binlog.server import LogServer
from rowferry.binlog.statements import TableChange
from rowferry.binlog.subscriber import Cause, Subscriber
from rowferry.errors import StaleError
from rowferry.extract.pipeline import Progress
from rowferry.extract.table import DescribedTable
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.model.log_position import Place
from rowferry.model.state import Checkpoint, RecordedState
from rowferry.mysql.session import Source
from rowferry.run.log.files import ChangeFiles
from rowferry.run.log.followed import Followed
from rowferry.run.log.table import CapturedTable
from rowferry.servers import Servers
from rowferry.staging.area import StagingArea
from rowferry.staging.rows import Extraction

_NUMBERS_IN_A_READ = 1 << 40


class OutdatedCopyError(StaleError):
    """The log does not say all that has happened to the rows of the pieces."""

    def __init__(self, source: str, cause: Cause) -> None:
        super().__init__(f"The copy of {source} has to begin again, because {cause.text}.")
        self.cause = cause


class LoggedMeanwhile(Extraction):
    """The changes since just before the first piece was read."""

    reached: Checkpoint
    reached_at: datetime  # by the worker's clock
    reads: int = 0  # of the log; each numbers its changes above those of the last
    discarded: tuple[tuple[int, int], ...] = ()
    has_deletes: bool = False
    has_partial_rows: bool = False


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


class _UndatedFiles(ChangeFiles):
    """History begins where the copy ends, since nothing tells what a row was at any time before."""

    def __init__(
        self, servers: Servers, described: DescribedTable, progress: Progress, area: StagingArea, offset: int
    ) -> None:
        super().__init__(servers, described, progress, area)
        self._offset = offset

    def shaped(self, rows: pa.Table, numbers: pa.Array, is_delete: pa.Array, committed_at: pa.Array | None) -> pa.Table:
        return super().shaped(rows, pc.add(numbers, self._offset), is_delete, None)


class CopiedTable(CapturedTable):
    """It stages in `area`, and gets the pieces for the last read, whose batch has them all.

    Whatever would need a resync gives it an OutdatedCopyError.
    """

    def __init__(
        self,
        servers: Servers,
        followed: Followed,
        earlier: LoggedMeanwhile,
        area: StagingArea,
        progress: Progress,
        pieces: Sequence[Extraction] = (),
        pieces_folder: str | None = None,
    ) -> None:
        super().__init__(servers, _Copying.at(followed, earlier.reached), progress)
        self._earlier, self._offset = earlier, earlier.reads * _NUMBERS_IN_A_READ
        self._pieces, self._pieces_folder = pieces, pieces_folder
        self.files = _UndatedFiles(servers, self._described, progress, area, self._offset)
        self.links, self._is_replay, self._was_named = (), True, False
        self.begin_read()
        self._cause, self.starts_lost = followed.obstacle or causes.GAP, True

    @property
    def needs_select(self) -> bool:
        """After a statement, that is also the moment to look at its definition."""
        return super().needs_select or (self._was_named and not self.error)

    @property
    def copies_in_ranges(self) -> bool:
        return False

    def check_goes_on(self, server: LogServer) -> None:
        """Call it before the read."""
        server.check_has_no_filter()
        if server.identity != self._earlier.reached.position.server:
            raise StaleError(f"MySQL connection '{self.table.conn_id}' now reaches another server. Run it again.")
        so_far = RecordedState(checkpoint=self._earlier.reached, latest_read_at=self._earlier.reached_at)
        if cause := doubt_about(server, so_far, datetime.now(UTC)):
            raise OutdatedCopyError(self.table.source, cause)

    def note_change(self, change: TableChange, place: Place) -> None:
        names = self.logged.full_name, *(each.parent for each in self.cascades)
        self._was_named |= any(map(change.is_of, names))

    def absorbs(self, change: TableChange, notice: Notice) -> bool:
        return Subscriber.absorbs(self, change, notice)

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

    def logged_up_to(self, end: Checkpoint) -> LoggedMeanwhile:
        earlier, (own,) = self._earlier, self.files.finish()
        return self._with_own_notes.but(
            files=earlier.files + own.files,
            statistics=earlier.statistics + own.statistics,
            reached=end,
            reached_at=datetime.now(UTC),
            reads=earlier.reads + 1,
        )

    def batch(self, end: Checkpoint, read_at: datetime, *, allow_mass_delete: bool) -> Batch:
        self._selection.start_over({})
        batch, logged = super().batch(end, read_at, allow_mass_delete=allow_mass_delete), self._with_own_notes
        assert isinstance(batch.write, ApplyChanges)
        write = batch.write.but(
            discarded=logged.discarded,
            redated=(),
            unfit={},
            replayed_up_to=0,
            has_logged_rows=batch.write.has_logged_rows or bool(logged.statistics.rows),
            has_logged_deletes=logged.has_deletes,
            has_partial_rows=logged.has_partial_rows,
        )
        whole = batch.made_of([batch, logged, *self._pieces])
        return whole.but(write=write, pieces_folder=self._pieces_folder, must_check_key=batch.must_check_key)

    @property
    def _with_own_notes(self) -> LoggedMeanwhile:
        earlier, offset = self._earlier, self._offset
        return earlier.but(
            discarded=(*earlier.discarded, *((start + offset, end + offset) for start, end in self._discarded)),
            has_deletes=earlier.has_deletes or self.files.has_deletes,
            has_partial_rows=earlier.has_partial_rows or self.files.has_partial_rows,
        )

"""Reads the pieces of a large `binlog` table, and stages its log meanwhile, so that the copy may outlast the log.

Each piece shows its rows at some time after the copy's first position, and a logged change wins over a piece. So the
pieces and the log from that position give the table exactly as it is where the log's last read ends.
"""

import logging
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Self

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.extract.pipeline import no_progress
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.model.frozen import Frozen
from rowferry.model.state import Checkpoint
from rowferry.retries import with_retries
from rowferry.run.job import Job
from rowferry.run.log.files import piece_writer
from rowferry.run.log.pieces.meanwhile import LoggedMeanwhile
from rowferry.run.log.pieces.resync import differing_buckets
from rowferry.run.log.pieces.table import CopiedTable, OutdatedCopyError, Staged
from rowferry.run.log.reading import Reading
from rowferry.run.log.requests import log_server
from rowferry.run.log.table import CapturedTable
from rowferry.run.pieces.reader import PieceReader
from rowferry.run.pieces.record import LOG, RESUMED, Record
from rowferry.run.pieces.start import Candidate
from rowferry.staging.area import StagingArea

log = logging.getLogger(__name__)

SECONDS_BETWEEN_READS = 30  # of the log. A new file brings one at once, since the last may soon be purged.
SECONDS_BETWEEN_LOOKS = 1
ATTEMPTS_IN_PIECES = 2  # then it is read from one snapshot, which nothing can outdate
_RESUMED = (
    "it went on with the pieces of an earlier attempt. If rows have been changed with the binary log off since that "
    "began, `rowferry verify --repair` finds them."
)


def candidate_of(job: Job, table: CapturedTable) -> Candidate | None:
    """Not with `where`: to take back a row that has stopped matching since its piece, its key would be staged."""
    may_try = not job.request.is_dry_run and job.request.outdated_copies[table.table.id] < ATTEMPTS_IN_PIECES
    is_wanted = table.is_lost and may_try and not (table.error or table.table.where)
    return Candidate.of(job.servers, table.followed.plan) if is_wanted else None


def drop_if_outdated(job: Job, table: Table, error: object) -> bool:
    if not isinstance(error, OutdatedCopyError):
        return False
    log.info("%s", error)
    job.request.outdated_copies[table.id] += ATTEMPTS_IN_PIECES if error.cause.recurs else 1
    with waiting.tidying_up():
        Record.remove_copies(job.servers.area(table), table.origin)
    return True


class Copy:
    def __init__(
        self, job: Job, table: CapturedTable, end: Checkpoint, candidate: Candidate, *, is_shared: bool
    ) -> None:
        """Takes a table that has read the log up to `end`, all of which a snapshot now sees.

        Goes on with an earlier copy if there is one. If it `is_shared`, other processes help to read its pieces.
        """
        self._job, self._servers, self._followed, self._table = job, job.servers, table.followed, table.table
        self._readers = max(self._table.readers, self._table.shards)
        self._log_server = partial(log_server, job.group.catalog, self._table.conn_id)
        opening = table.batch_before_pieces(end, self._servers.clock())
        record = candidate.find(partial(_may_go_on, opening))
        logged = record.read(LOG, LoggedMeanwhile) if record else None
        if record and logged and record.has_files_of(record.job.batch, logged, *logged.notes.deleted_parents):
            table.files.discard()
            self._go_on(record, opening, logged)
            return
        if record:
            record.remove()
        self._record = candidate.begin(opening, self._readers, is_shared=is_shared)
        logged = LoggedMeanwhile(reached=end, reached_at=datetime.now(UTC), cascaded_at=table.last_cascade_at)
        self._record.save(LOG, logged)
        self._staged, self._is_behind = Staged(opening, logged), False

    def completed(self) -> Self:
        """Reads all the pieces."""
        is_read = threading.Event()
        if self._is_behind:
            with_retries(self._read_log)
        read, _ = waiting.together([lambda: self._read_pieces(is_read), lambda: self._keep_reading_log(is_read)])
        assert read
        self._staged = replace(read, logged=self._staged.logged)
        return self

    def table(self) -> CopiedTable:
        """For the last read of the log."""
        area, progress = self._servers.area(self._table), self._job.request.progress_of(self._table)
        return CopiedTable(self._servers, self._followed, self._staged, area, progress)

    def _go_on(self, record: Record, opening: Batch, logged: LoggedMeanwhile) -> None:
        self._record, self._is_behind, write = record, True, _write_of(opening)
        self._staged = Staged(opening.but(folder=record.folder) if write.stands_alone else record.job.batch, logged)
        is_own = self._job.request.is_after_handover and record.pieces.is_shared and not record.read(RESUMED, Frozen)
        record.save(RESUMED, Frozen())
        if (write.reload or write.repairs) and not is_own:
            plan = self._followed.plan
            warned = replace(plan.described, warnings=(*plan.described.warnings, _RESUMED))
            self._followed = replace(self._followed, plan=replace(plan, described=warned))

    def _read_pieces(self, is_read: threading.Event) -> Staged:
        staged, record, plan = self._staged, self._record, self._followed.plan
        if not staged.write.is_complete:
            differing = differing_buckets(self._servers, plan, record)
            staged, record = replace(staged, buckets=differing.buckets), record.narrowed_to(differing)
        if staged.write.is_complete or staged.buckets:
            progress, new_writer = self._job.request.progress_of(self._table), piece_writer(staged.opening)
            reader = PieceReader(self._servers, plan.described, record, progress, new_writer)
            staged = replace(staged, pieces=reader.read_all(self._readers))
        is_read.set()
        return staged

    def _keep_reading_log(self, is_read: threading.Event) -> None:
        read_at = time.monotonic()
        while not is_read.wait(SECONDS_BETWEEN_LOOKS):
            waiting.check("the pieces of a copy")
            if time.monotonic() - read_at > SECONDS_BETWEEN_READS or with_retries(self._has_new_file):
                with_retries(self._read_log)
                read_at = time.monotonic()

    def _has_new_file(self) -> bool:
        with self._log_server() as server:
            return not (place := self._staged.logged.reached.position.place) or place.file != server.newest_file

    def _read_log(self) -> None:
        area = StagingArea(self._servers.bucket, self._record.folder)
        table = CopiedTable(self._servers, self._followed, self._staged, area, no_progress)
        try:
            with self._log_server() as server:
                table.check_goes_on(server)
                reading = Reading(self._servers, server, [table], None)
                reading.start()
                ends = reading.finish()
            if table.error:
                raise table.error
            logged = table.logged_up_to(ends[table].but(unlogged=server.unlogged))
        except RowferryError:
            table.files.discard()
            raise
        self._record.save(LOG, logged)
        self._staged = replace(self._staged, logged=logged)


def _may_go_on(opening: Batch, record: Record) -> bool:
    """The log brings a whole copy level, whatever was loaded since. Any other builds on the target as it was."""
    earlier = record.job.batch
    then, now = _write_of(earlier), _write_of(opening)
    if then.stands_alone or now.stands_alone:
        return then.stands_alone and now.stands_alone
    is_alike = (earlier.deletes, earlier.history) == (opening.deletes, opening.history)
    return is_alike and (then.start, then.is_complete) == (now.start, now.is_complete) and then.repairs >= now.repairs


def _write_of(batch: Batch) -> ApplyChanges:
    assert isinstance(batch.write, ApplyChanges)
    return batch.write

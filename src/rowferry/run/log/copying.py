"""Copies a large `binlog` table in pieces, and stages its log meanwhile, so that the copy may outlast the log.

Each piece shows its rows at some time after the copy's first position, and a logged change wins over a piece. So the
pieces and the log from that position give the table exactly as it is where the log's last read ends.
"""

import logging
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial

from rowferry import waiting
from rowferry.errors import RowferryError
from rowferry.extract.pipeline import no_progress
from rowferry.retries import with_retries
from rowferry.run.job import Job
from rowferry.run.log.copied import CopiedTable, LoggedMeanwhile, OutdatedCopyError
from rowferry.run.log.files import ChangeFiles
from rowferry.run.log.followed import Followed
from rowferry.run.log.reading import Reading
from rowferry.run.log.requests import log_server
from rowferry.run.log.selection import Selection
from rowferry.run.pieces.reader import PieceReader
from rowferry.run.pieces.record import Record
from rowferry.run.pieces.start import Candidate
from rowferry.staging.area import StagingArea
from rowferry.staging.rows import Extraction

log = logging.getLogger(__name__)

SECONDS_BETWEEN_READS = 30  # of the log. A new file brings one at once, since the last may soon be purged.
SECONDS_BETWEEN_LOOKS = 1
ATTEMPTS_IN_PIECES = 2  # then it is copied from one snapshot, which nothing can outdate
_LOG = "log"
_RESUMED_RELOAD = (
    "the reload went on with the pieces of an earlier attempt. If rows have been changed with the binary log off since "
    "that began, `rowferry verify --repair` finds them."
)


def copied_in_pieces(job: Job, followed: Followed) -> CopiedTable | None:
    """Reads all the pieces. Returns the table for the last read of the log, or None if it is copied another way."""
    plan, request = followed.plan, job.request
    is_whole = followed.needs_copy and not (followed.reads_on or plan.table.where)
    may_try = not (request.is_dry_run or request.leaves_large_copies)
    if not (is_whole and may_try and request.outdated_copies[plan.table.id] < ATTEMPTS_IN_PIECES):
        return None
    if not (candidate := Candidate.of(job.servers, plan)):
        return None
    try:
        return _Copy(job, followed, candidate).complete()
    except RowferryError as error:
        drop_if_outdated(job, followed, error)
        raise


def drop_if_outdated(job: Job, followed: Followed, error: RowferryError | None) -> None:
    if isinstance(error, OutdatedCopyError):
        table = followed.plan.table
        log.info("%s", error)
        job.request.outdated_copies[table.id] += ATTEMPTS_IN_PIECES if error.cause.recurs else 1
        with waiting.tidying_up():
            Record.remove_copies(job.servers.area(table), table.origin)


class _Copy:
    def __init__(self, job: Job, followed: Followed, candidate: Candidate) -> None:
        self._job, self._servers, self._followed = job, job.servers, followed
        self._described, self._table = followed.plan.described, followed.plan.table
        self._readers = max(self._table.readers, self._table.shards)
        self._files = ChangeFiles(self._servers, self._described, no_progress)
        self._log_server = partial(log_server, job.group.catalog, self._table.conn_id)
        Selection(self._servers, followed, self._files).start_over({})
        record = candidate.find()
        logged = record and record.read(_LOG, LoggedMeanwhile)
        if record and logged and record.has_files_of(logged):
            self._record, self._logged = record, logged
            if followed.plan.reloads:
                warned = replace(self._described, warnings=(*self._described.warnings, _RESUMED_RELOAD))
                self._followed = replace(followed, plan=replace(followed.plan, described=warned))
            with_retries(self._read_log)
        else:
            self._begin(candidate, record)

    def complete(self) -> CopiedTable:
        is_read, progress = threading.Event(), self._job.request.progress_of(self._table)
        reader = PieceReader(self._servers, self._described, self._record, progress, self._files.piece_writer)
        pieces: list[Extraction] = []

        def read_pieces() -> None:
            pieces.extend(reader.read_all(self._readers))
            is_read.set()

        waiting.together([read_pieces, lambda: self._keep_reading_log(is_read)])
        area = self._servers.area(self._table)
        return CopiedTable(self._servers, self._followed, self._logged, area, progress, pieces, self._record.folder)

    def _begin(self, candidate: Candidate, unusable: Record | None) -> None:
        if unusable:
            unusable.remove()
        self._record = candidate.begin(self._followed.plan.batch(self._files.folder), self._readers)
        with self._log_server() as server:
            start = self._followed.checkpoint_at(server.safe_start()).but(unlogged=server.unlogged)
        self._logged = LoggedMeanwhile(reached=start, reached_at=datetime.now(UTC))
        self._record.save(_LOG, self._logged)

    def _keep_reading_log(self, is_read: threading.Event) -> None:
        read_at = time.monotonic()
        while not is_read.wait(SECONDS_BETWEEN_LOOKS):
            waiting.check("the pieces of a copy")
            if time.monotonic() - read_at > SECONDS_BETWEEN_READS or with_retries(self._has_new_file):
                with_retries(self._read_log)
                read_at = time.monotonic()

    def _has_new_file(self) -> bool:
        with self._log_server() as server:
            return not (place := self._logged.reached.position.place) or place.file != server.newest_file

    def _read_log(self) -> None:
        area = StagingArea(self._servers.bucket, self._record.folder)
        table = CopiedTable(self._servers, self._followed, self._logged, area, no_progress)
        try:
            with self._log_server() as server:
                table.check_goes_on(server)
                ends = Reading(self._servers, server, [table], None).carry_out()
            if table.error:
                raise table.error
            logged = table.logged_up_to(ends[table].but(unlogged=server.unlogged))
        except RowferryError:
            table.files.discard()
            raise
        self._record.save(_LOG, logged)
        self._logged = logged

"""Reads one key range of a copy to its end, and records each piece. A thread does so, or a task on another machine."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rowferry import waiting
from rowferry.errors import AlteredError, RowferryError, StaleError
from rowferry.extract.convert import Converter
from rowferry.extract.pieces import KeyOrder, KeyRange, Piece
from rowferry.extract.pipeline import WORKERS, Progress, write_parts
from rowferry.extract.table import DescribedTable
from rowferry.mysql.identity import whereabouts_of
from rowferry.mysql.ranges import Literals
from rowferry.mysql.throttle import LONGEST_PAUSE_SECONDS, Throttle
from rowferry.names import digest
from rowferry.retries import with_retries
from rowferry.run.pieces.progress import Reporter
from rowferry.run.pieces.record import Partition, Record
from rowferry.servers import Servers
from rowferry.staging.parts import PartWriter

SECONDS_BETWEEN_LOOKS = 2
LONGEST_SILENCE_SECONDS = 3 * LONGEST_PAUSE_SECONDS


@dataclass(frozen=True)
class PieceReader:
    servers: Servers
    described: DescribedTable
    record: Record
    progress: Progress
    new_writer: Callable[..., PartWriter] = PartWriter  # takes what a PartWriter does

    def read_all(self, readers: int) -> list[Partition]:
        """Reads at most so many ranges at once. Waits for those that others have taken over, while they advance."""
        reporter, heard_at = Reporter(self.record), time.monotonic()
        while left := {number: each for number, each in enumerate(reporter.partitions) if not each.is_complete}:
            is_silent = time.monotonic() - heard_at > LONGEST_SILENCE_SECONDS
            if own := [number for number, each in left.items() if is_silent or not each.is_taken_over]:
                workers = max(WORKERS // min(readers, len(own)), 1)
                waiting.together([partial(self._read, number, reporter, workers) for number in own], readers)
                heard_at = time.monotonic()
                continue
            waiting.sleep(SECONDS_BETWEEN_LOOKS)
            for number, before in left.items():
                if (latest := with_retries(partial(self.record.partition, number))) != before:
                    reporter.note(number, latest)
                    waiting.note_progress()
                    heard_at = time.monotonic()
        return reporter.partitions

    def take_over(self, number: int) -> Partition:
        """Reads one range, which `read_all` in another process then leaves alone."""
        reporter = Reporter(self.record)
        self._read(number, reporter, WORKERS, takes_over=True)
        return reporter.partitions[number]

    def _read(self, number: int, reporter: Reporter, workers: int, *, takes_over: bool = False) -> None:
        """Two readers of one range would only waste work: each record lists the files of one reader, with no gap."""
        table, record, pieces = self.described.table, self.record, self.record.pieces
        session = partial(self.servers.source, table.conn_id)
        range = KeyRange(self.described, with_retries(self._order), record.job.conditions[number], pieces.window)
        throttle = Throttle(session, table.source, own_threads=self.servers.max_connections)
        seen = reporter.partitions[number]
        done, after, rows = seen.but(is_taken_over=takes_over and pieces.is_shared), seen.after, pieces.first_rows
        while not done.is_complete:
            with_retries(throttle.give_way)
            piece = with_retries(partial(self._read_piece, range, after, rows, len(done.files), workers))
            latest = with_retries(partial(record.partition, number)) if pieces.is_shared and not takes_over else seen
            if latest.is_taken_over and latest != seen:
                return reporter.note(number, latest)
            done, after, rows = with_retries(partial(self._with, done, piece)), piece.last_key, piece.next_rows
            with_retries(partial(record.save_partition, number, done))
            reporter.note(number, seen := done)
        return None

    def _order(self) -> KeyOrder:
        with self.servers.source(self.described.table.conn_id) as source:
            order = KeyOrder.of(source, self.described)
        if not (order and order.name == self.record.pieces.order):
            raise AlteredError(f"The indexes of {self.described.table.source} changed as it was read. Run it again.")
        return order

    def _read_piece(self, range: KeyRange, after: Literals | None, rows: int, files: int, workers: int) -> Piece:
        servers, described = self.servers, self.described
        keep, now = servers.originals(described.table).keep, self.record.pieces.cursors_up_to
        write = partial(
            write_parts,
            converter=Converter(described.layout, keep, described.mask_key, now=now),
            new_writer=partial(self.new_writer, servers.bucket, self.record.folder, files_before=files),
            progress=self.progress,
            workers=workers,
        )
        try:
            with servers.source(described.table.conn_id) as source:
                if digest(whereabouts_of(source)) != self.record.pieces.server:  # it may be behind the first
                    raise StaleError(f"MySQL connection '{source.conn_id}' now reaches another server. Run it again.")
                return range.read_piece(source, after, rows, write)
        except RowferryError as error:
            if not error.retryable:
                self._order()  # the cause may be that its index is gone
            raise

    def _with(self, done: Partition, piece: Piece) -> Partition:
        done = done.but(
            files=done.files + piece.extraction.files,
            statistics=done.statistics + piece.extraction.statistics,
            after=piece.stored_key or done.after,
            seconds=done.seconds + piece.seconds,
        )
        if piece.last_key:
            return done
        with self.servers.source(self.described.table.conn_id) as source:  # last, since MySQL may purge meanwhile
            return done.but(is_complete=True, oldest_in_source=self.described.oldest_cursor(source))

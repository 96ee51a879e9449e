"""Reads one key range of a copy to its end, and records each piece. A thread does so, or a task on another machine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from rowferry import waiting
from rowferry.errors import AlteredError, RowferryError
from rowferry.extract.convert import Converter
from rowferry.extract.pieces import KeyOrder, KeyRange, Piece
from rowferry.extract.pipeline import WORKERS, Progress, write_parts
from rowferry.extract.table import DescribedTable
from rowferry.mysql.ranges import Literals
from rowferry.mysql.throttle import Throttle
from rowferry.retries import with_retries
from rowferry.run.pieces.progress import Reporter
from rowferry.run.pieces.record import Partition, Record
from rowferry.servers import Servers
from rowferry.staging.parts import PartWriter


@dataclass(frozen=True)
class PieceReader:
    servers: Servers
    described: DescribedTable
    record: Record
    progress: Progress
    new_writer: Callable[..., PartWriter] = PartWriter  # takes what a PartWriter does

    def read_all(self, readers: int) -> list[Partition]:
        """Reads at most so many ranges at once."""
        reporter = Reporter(self.record)
        left = [number for number, each in enumerate(reporter.partitions) if not each.is_complete]
        workers = max(WORKERS // max(min(readers, len(left)), 1), 1)
        waiting.together([partial(self.read, number, reporter, workers) for number in left], readers)
        return reporter.partitions

    def read(self, number: int, reporter: Reporter, workers: int = WORKERS) -> Partition:
        table, pieces = self.described.table, self.record.pieces
        session = partial(self.servers.source, table.conn_id)
        range = KeyRange(self.described, with_retries(self._order), self.record.job.conditions[number], pieces.window)
        throttle = Throttle(session, table.source, own_threads=self.servers.max_connections)
        done = reporter.partitions[number]
        after, rows = done.after, pieces.first_rows
        while not done.is_complete:
            with_retries(throttle.give_way)
            piece = with_retries(partial(self._read_piece, range, after, rows, len(done.files), workers))
            done, after, rows = with_retries(partial(self._with, done, piece)), piece.last_key, piece.next_rows
            with_retries(partial(self.record.save_partition, number, done))
            reporter.note(number, done)
        return done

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
                return range.read_piece(source, after, rows, write)
        except RowferryError as error:
            if not error.retryable:
                self._order()  # the cause may be that its index is gone
            raise

    def _with(self, done: Partition, piece: Piece) -> Partition:
        done = done.but(
            files=done.files + piece.extraction.files,
            statistics=done.statistics + piece.extraction.statistics,
            after=piece.last_copied or done.after,
            seconds=done.seconds + piece.seconds,
        )
        if piece.last_key:
            return done
        with self.servers.source(self.described.table.conn_id) as source:  # last, since MySQL may purge meanwhile
            return done.but(is_complete=True, oldest_in_source=self.described.oldest_cursor(source))

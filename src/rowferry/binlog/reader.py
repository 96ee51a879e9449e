"""Reads a server's binary log from a position, a chunk at a time."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from rowferry import waiting
from rowferry.binlog import gtids
from rowferry.binlog.changes import Chunk, LoggedTable, Watch
from rowferry.binlog.decoder import Report, Transaction, chunk_of, moment_of, new_decoder, notice_of
from rowferry.binlog.dump import Dump
from rowferry.connections import Connections
from rowferry.model.log_position import LogPosition, Place
from rowferry.mysql.session import Source

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.02, 2


class LogReader:
    def __init__(
        self,
        connections: Connections,
        conn_id: str,
        tables: Sequence[LoggedTable],
        watches: Sequence[Watch],
        start: LogPosition,
    ) -> None:
        self._connections, self._conn_id, self._tables, self._watches = connections, conn_id, tables, watches
        # At the last boundary between transactions that has been yielded.
        self.position = start if start.gtids is None else replace(start, gtids=gtids.canonical(start.gtids))
        self.sequence = 0  # the highest number given out
        self.clock: datetime | None = None  # the latest time given to a transaction
        self._has_read = False
        # Until one read has ended, the log may still have transactions that the first GTIDs include.
        self._is_by_gtid = start.place is None
        self._half_read: Transaction | None = None
        self._idle_decoders: list[object] = []

    def read(self, until: Place) -> Generator[Chunk, None, None]:
        """Yields the log from `position` up to `until`, which is between two transactions or at a file's end."""
        if self._has_read and self.position.place and not self.position.place < until:
            return
        pause = _FIRST_PAUSE_SECONDS
        while not (yield from self._dump_up_to(until)):
            # A server reports a position as soon as it has written it, and sends it only once it is synced.
            waiting.sleep(pause)
            waiting.check(f"MySQL connection '{self._conn_id}' to send its binary log up to {until}")
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        self._has_read, self._is_by_gtid = True, False

    def decode_as(self, tables: Sequence[LoggedTable]) -> None:
        """Takes the same tables with other columns, between two reads."""
        self._tables, self._idle_decoders = tables, []

    def read_transaction_at(self, place: Place) -> Generator[Chunk, None, None]:
        """Yields one transaction, and leaves `position` alone. It may be called while a `read` is under way."""
        with Source(self._connections, self._conn_id) as source:
            dump = Dump(source, LogPosition(self.position.server, place))
            for report, chunk in self._steps(dump, None):
                if report.outcome == "ended":
                    raise dump.gap("no whole transaction begins there")
                if chunk.changes or chunk.notices:
                    yield chunk

    def _dump_up_to(self, until: Place) -> Generator[Chunk, None, bool]:
        """Returns whether the server sent everything."""
        voiding = []
        if self._half_read:  # it comes again from its start, under new numbers
            self.sequence += 1
            voiding = [notice_of("rollback", self.sequence, self._half_read)]
        with Source(self._connections, self._conn_id) as source:
            dump = Dump(source, replace(self.position, place=None) if self._is_by_gtid else self.position)
            for report, chunk in self._steps(dump, until):
                self.position, self._half_read = self._position_after(dump, report), report.open_transaction
                self.clock = moment_of(report.clock) if report.clock else None
                if dump.ignores_case:
                    chunk.notices[:] = (replace(each, ignores_case=True) for each in chunk.notices)
                chunk.notices[:0], voiding = voiding, []
                if chunk.changes or chunk.notices:
                    yield chunk
        return report.outcome == "reached"

    def _steps(self, dump: Dump, until: Place | None) -> Iterator[tuple[Report, Chunk]]:
        # Only a decoder that has finished is used again: a thread that was abandoned may still be in any other.
        idle = self._idle_decoders
        decoder = idle.pop() if idle else new_decoder(self._tables, self._watches, dump.ignores_case)
        dump.begin(decoder, until, self.clock)
        while True:
            report = dump.next_report(decoder, self.sequence)
            try:
                chunk = chunk_of(report)
            except ValueError as error:
                raise dump.damage(report, str(error)) from None
            self.sequence = report.sequence
            yield report, chunk
            if report.outcome != "full":
                break
        idle.append(decoder)

    def _position_after(self, dump: Dump, report: Report) -> LogPosition:
        if not report.file:
            return self.position
        executed = self.position.gtids if report.knows_gtids else None
        try:
            if report.previous_gtids:
                executed = gtids.decode(report.previous_gtids, dump.is_mariadb)
            if executed is not None and report.gtid_runs:
                executed = gtids.with_runs(executed, report.gtid_runs, dump.is_mariadb)
            place = Place(report.file.decode(), report.boundary)
        except ValueError as error:
            raise dump.damage(report, str(error)) from None
        return LogPosition(self.position.server, place, report.file_created, executed)

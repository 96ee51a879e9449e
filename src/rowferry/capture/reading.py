"""Brings a group of tables to one point in the log: reads it, and selects whatever it leaves open."""

from collections.abc import Iterator, Sequence

from rowferry.binlog.cohort import Cohort
from rowferry.binlog.server import LogServer
from rowferry.binlog.stream import Stream, read_from_checkpoints
from rowferry.capture.table import CapturedTable
from rowferry.connections import Connections
from rowferry.errors import RowferryError
from rowferry.plan.log_position import LogPosition, Place
from rowferry.plan.state import Checkpoint

_SNAPSHOTS_TRIED = 3


class Reading:
    def __init__(self, connections: Connections, server: LogServer, tables: Sequence[CapturedTable]) -> None:
        self._connections, self._server, self._tables = connections, server, tables
        self._streams: list[Stream] = []

    def carry_out(self, *, all_or_none: bool) -> dict[CapturedTable, Checkpoint]:
        """Returns the checkpoint that each table has reached. A table that cannot go on has an `error`."""
        self._start()
        while any(table.needs_select for table in self._tables):
            self._open_snapshot()
            self._select()
            if all_or_none and any(table.error for table in self._tables):
                break
        self._server.source.rows("COMMIT")
        for stream in self._streams:
            for cohort in stream.cohorts:
                cohort.discard_uncommitted()
        return {table: checkpoint for table, _, checkpoint in self._progress()}

    def _start(self) -> None:
        going_on = [(t, t.followed.reached) for t in self._tables if t.followed.reached and not t.followed.obstacle]
        self._streams, lost = read_from_checkpoints(self._connections, self._server, going_on, self._server.end())
        for table, checkpoint in going_on:
            table.is_visible_up_to(0, checkpoint)
        if fresh := [table for table in self._tables if table.followed.obstacle or table in lost]:
            start = self._server.safe_start()
            for table in fresh:
                table.start_afresh()
                table.is_visible_up_to(0, Checkpoint(position=start, definition=table.followed.source.definition))
            self._streams.append(Stream(self._connections, self._server.source.conn_id, [Cohort(start, {}, fresh)]))
            self._streams[-1].join_all()
            self._read(self._server.end())

    def _open_snapshot(self) -> None:
        """Opens one that sees every change which the log does not spell out, and reads the log up to it.

        MySQL cannot say where in the log a snapshot lies. If such changes keep coming, their table is selected all the
        same, and keeps an earlier checkpoint.
        """
        for _ in range(_SNAPSHOTS_TRIED if self._server.tells_what_is_visible else 1):
            is_held_up = self._any_in_doubt() and not self._server.wait_until_visible(self._position)
            if self._any_in_doubt() and not is_held_up:
                self._note_visible()
            end = self._server.open_snapshot()
            self._read(end)
            if self._server.places_snapshots and self._position.place == end:
                self._note_visible()
            if is_held_up or not self._any_in_doubt():
                return

    def _select(self) -> None:
        used_one_snapshot = True
        for table in (each for each in self._tables if each.needs_select):
            try:
                used_one_snapshot &= table.select(self._server.source)
            except RowferryError as error:
                if error.retryable:
                    raise
                table.error = error
                break  # the snapshot may have ended with it
        if not used_one_snapshot:
            self._read(self._server.end())

    def _read(self, until: Place) -> None:
        for stream in self._streams:
            stream.read(until)

    @property
    def _position(self) -> LogPosition:
        return self._streams[-1].reader.position

    def _any_in_doubt(self) -> bool:
        return any(table.is_in_doubt for table in self._tables)

    def _note_visible(self) -> None:
        for table, sequence, checkpoint in self._progress():
            table.is_visible_up_to(sequence, checkpoint)

    def _progress(self) -> Iterator[tuple[CapturedTable, int, Checkpoint]]:
        for stream in self._streams:
            for cohort in stream.cohorts:
                for table in cohort.members:
                    assert isinstance(table, CapturedTable)
                    position, definition = stream.reader.position, table.followed.source.definition
                    checkpoint = Checkpoint(position=position, definition=definition, prepared=cohort.prepared)
                    yield table, stream.reader.sequence, checkpoint

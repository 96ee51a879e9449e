"""Brings a group of tables to one point in the log: reads it, and selects whatever it leaves open."""

from collections.abc import Callable, Iterator, Sequence
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from rowferry.binlog.checkpoint_group import CheckpointGroup
from rowferry.binlog.server import LogServer
from rowferry.binlog.stream import Stream, read_from_checkpoints
from rowferry.errors import StaleError
from rowferry.model.log_position import LogPosition, Place
from rowferry.model.state import Checkpoint
from rowferry.model.window import TICK
from rowferry.mysql.session import Source
from rowferry.retries import outcome_of
from rowferry.run.log.cascades.derivation import Derivation
from rowferry.run.log.keyless import KeylessTable
from rowferry.run.log.placing import place
from rowferry.run.log.table import CapturedTable
from rowferry.servers import Servers

SNAPSHOTS_TRIED = 2
KEYLESS_SNAPSHOTS_TRIED = 10

Beside = Callable[[Source], None]  # reads other tables, which are to show the same instant


class _Opened(NamedTuple):
    reached: dict[CapturedTable, Checkpoint]
    seen: LogPosition | None  # the snapshot has all before this, and perhaps more; None if it lies exactly at `end`
    end: Place
    selects_changes: bool = False


class Reading:
    def __init__(
        self, servers: Servers, server: LogServer, tables: Sequence[CapturedTable], beside: Beside | None
    ) -> None:
        self._servers, self._server, self._tables, self._beside = servers, server, tables, beside
        self._cascades = Derivation(servers, server)
        self._streams: list[Stream] = []

    def read_ahead(self, is_loading: Callable[[], bool]) -> dict[CapturedTable, Checkpoint]:
        """Takes only what the log spells out, since a SELECT is compared with a target that is about to change."""
        is_lost, goes_on = bool(self._read_on(self._tables)), True
        while not (is_lost or any(map(_needs_more_than_log, self._tables))):
            if not goes_on:
                return self._ending(self._checkpoints())
            goes_on = is_loading()
            self._read(self._server.end())
        raise StaleError("The log is not enough, so the tables have to wait for the load that is under way.")

    def start(self) -> None:
        """Reads the log to its end. `finish` or `pause` follows."""
        fresh = [table for table in self._tables if not table.followed.reads_on]
        fresh += self._read_on([table for table in self._tables if table not in fresh])
        fresh += self._leave_out([table for table in self._tables if table.is_other_table and table not in fresh])
        fresh += self._read_again_and_derive([table for table in self._tables if table not in fresh])
        for table in fresh:
            table.start_afresh()
        if compared := [table for table in self._tables if table in fresh or table.starts_lost]:
            now = self._now()
            for table in compared:
                table.date_selected_rows(now)
            for stream in self._streams:
                stream.reader.clock = now
        if fresh:
            group = CheckpointGroup(self._server.safe_start(), {}, fresh, now)
            self._streams.append(Stream(self._servers.connections, self._server.source.conn_id, [group]))
            self._streams[-1].join_all()
            self._read(self._server.end())

    def pause(self) -> dict[CapturedTable, Checkpoint]:
        """Selects nothing. Returns checkpoints before which every later snapshot sees everything."""
        for stream in self._streams:
            self._server.wait_until_visible(stream.reader.position)
        return self._ending(self._checkpoints())

    def finish(self, hold_back: Callable[[], None] = lambda: None) -> dict[CapturedTable, Checkpoint]:
        """Returns the checkpoint that each table has reached. A table that cannot go on has an `error`.

        `hold_back` gives one to each table that has to wait for such a table.
        """
        self._copy_in_ranges()
        self._cascades.derive(self._streams)
        reached, beside = self._checkpoints(), self._beside
        hold_back()
        while self._cascades.needs_snapshot or any(t.needs_select or (beside and not t.error) for t in self._tables):
            reached = self._open_snapshot()
            if not self._cascades.derive(self._streams, in_snapshot=True):
                continue  # this snapshot may be too early for a resync
            self._select()
            hold_back()
            if beside and self._server.source.is_open and not any(each.needs_select for each in self._tables):
                beside(self._server.source)
                break
        self._cascades.stage()
        return self._ending(reached)

    def _ending(self, reached: dict[CapturedTable, Checkpoint]) -> dict[CapturedTable, Checkpoint]:
        self._server.source.rows("COMMIT")
        for stream in self._streams:
            for group in stream.groups:
                group.discard_uncommitted()
        for table in self._tables:
            table.end_read()
        return reached

    def _read_on(self, tables: Sequence[CapturedTable]) -> list[CapturedTable]:
        """Reads the log from their checkpoints. Returns those from whose checkpoint it does not go on."""
        starts = [(table, table.followed.reached) for table in tables if table.followed.reached]
        streams, lost = read_from_checkpoints(self._servers.connections, self._server, starts)
        self._streams += streams
        return [table for table in tables if table in lost]

    def _read_again_and_derive(self, tables: Sequence[CapturedTable]) -> list[CapturedTable]:
        """A cascade is derived within one stream. A table that has to be resynced after all may need a further read."""
        deriving = [table for table in tables if table.is_misread or table.cascade_notes.is_open]
        is_split = any(table.is_misread and table.cascade_notes.last_heard for table in tables)
        beside = [table for table in deriving if is_split and table.cascade_notes.last_heard]
        lost = self._read_again([table for table in tables if table.needs_second_read or table in beside])
        self._cascades.derive(self._streams)
        unsure = (table for table in deriving if table.cascade_notes.heard and table not in lost)
        return lost + self._read_again([table for table in unsure if table.needs_second_read and not table.is_misread])

    def _read_again(self, tables: Sequence[CapturedTable]) -> list[CapturedTable]:
        """The first read has shown what columns they had at each time, and whether rows changed before their delete."""
        if not tables:
            return []
        end = self._server.end()
        for table in tables:
            table.error = outcome_of(partial(table.read_again, self._server, end))
        lost = self._read_on(self._leave_out([table for table in tables if not table.error]))
        self._cascades.derive(self._streams)  # a sample has to leave out what they changed
        for table in (each for each in tables if each not in lost):
            table.error = outcome_of(table.check_shortcut) or table.error
        return lost

    def _leave_out(self, tables: list[CapturedTable]) -> list[CapturedTable]:
        for stream in self._streams:
            stream.leave_out(tables)
        self._streams = [stream for stream in self._streams if any(group.members for group in stream.groups)]
        return tables

    def _now(self) -> datetime:
        """The time for changes that have none in the log. All that history has is earlier, and all to come is later."""
        recorded = [table.followed.plan.state.recorded for table in self._tables]
        loaded = (each.checkpoint.clock if each.checkpoint else each.latest_read_at for each in recorded)
        used = filter(None, (*loaded, *(stream.reader.clock for stream in self._streams)))
        return max([min(self._server.source.clock(), datetime.now(UTC)), *(time + TICK for time in used)])

    def _copy_in_ranges(self) -> None:
        """Each range has a snapshot of its own, so these copies come first, and the log then brings them level."""
        if tables := [table for table in self._tables if table.copies_in_ranges and not table.error]:
            self._wait_until_visible()
            for table in tables:
                copy = partial(table.copy_in_ranges, self._server.source)
                table.error = outcome_of(copy)
            self._read(self._server.end())

    def _open_snapshot(self) -> dict[CapturedTable, Checkpoint]:
        """Opens one and reads the log up to it, so that the log and the snapshot together give one instant."""
        for _ in range(KEYLESS_SNAPSHOTS_TRIED):
            opened = self._open_any_snapshot()
            if not (unplaced := self._unplaced(opened)):
                break
        for table in unplaced:
            table.give_up_placing()
        return opened.reached

    def _open_any_snapshot(self) -> _Opened:
        """MySQL cannot say where in the log a snapshot lies.

        That matters only if a change that the log does not spell out comes just as it opens. If they keep coming,
        every row that changes in that moment is selected, in all tables with a key. They then show the snapshot's
        instant, and keep the checkpoint from just before it.
        """
        for table in self._tables:
            table.trust_log()
        if self._keyless and self._position.place:  # a stream that was read earlier lags behind the last
            self._read(self._position.place)
        for _ in range(SNAPSHOTS_TRIED):
            self._wait_until_visible()
            seen, end = self._position, self._server.open_snapshot()
            self._read(end)
            if self._server.places_snapshots and self._position.place == end:
                return _Opened(self._checkpoints(), None, end)
            if not self._any_in_doubt():
                return _Opened(self._checkpoints(), seen, end)
        self._wait_until_visible()
        seen, before = self._position, self._checkpoints()
        for table, sequence, _ in self._progress():
            table.select_changes_after(sequence)
        self._read(end := self._server.open_snapshot())
        selecting = {t: each.but(selected_until=end) for t, each in before.items() if not isinstance(t, KeylessTable)}
        return _Opened(self._checkpoints() | selecting, seen, end, selects_changes=True)

    def _unplaced(self, opened: _Opened) -> list[KeylessTable]:
        """Returns the tables with no key for which this snapshot will not do."""
        if not opened.seen:
            return []
        ahead = [each for each in self._keyless if each.may_be_ahead]
        apart = [each for each in ahead if opened.selects_changes and each.table.shares_snapshot]
        if unplaced := apart or [each for each in ahead if each.is_in_doubt]:
            return [*unplaced, *(each for each in ahead if each.needs_select and each not in unplaced)]
        copied = [each for each in ahead if each.needs_select]
        if copied and not place(self._servers, self._server, copied, opened.seen, opened.end):
            return [each for each in copied if not (each.tally or each.error)]
        return []

    @property
    def _keyless(self) -> list[KeylessTable]:
        return [each for each in self._tables if isinstance(each, KeylessTable) and not each.error]

    def _select(self) -> None:
        """Whole tables come first, since a fault in one of them ends the snapshot."""
        source = self._server.source
        for table in sorted((each for each in self._tables if each.needs_select), key=lambda each: not each.is_lost):
            table.error = outcome_of(partial(table.check_definition, self._server))
            table.error = table.error or outcome_of(partial(table.select, source))
            if not source.is_open:
                return

    def _wait_until_visible(self) -> None:
        if self._any_in_doubt() or self._cascades.needs_snapshot or any(each.needs_select for each in self._keyless):
            self._server.wait_until_visible(self._position)
            for table, sequence, _ in self._progress():
                table.visible_up_to = sequence

    def _read(self, until: Place) -> None:
        for stream in self._streams:
            stream.read(until)

    @property
    def _position(self) -> LogPosition:
        return self._streams[-1].reader.position

    def _any_in_doubt(self) -> bool:
        """The log spells out no change of a table that is read beside it, so that one is always in doubt."""
        return bool(self._beside) or any(table.is_in_doubt for table in self._tables)

    def _checkpoints(self) -> dict[CapturedTable, Checkpoint]:
        return {table: checkpoint for table, _, checkpoint in self._progress()}

    def _progress(self) -> Iterator[tuple[CapturedTable, int, Checkpoint]]:
        for stream in self._streams:
            for group in stream.groups:
                for table in group.members:
                    assert isinstance(table, CapturedTable)
                    reader, checkpoint = stream.reader, table.followed.checkpoint_at(stream.reader.position)
                    yield table, reader.sequence, checkpoint.but(prepared=group.prepared, clock=reader.clock)


def _needs_more_than_log(table: CapturedTable) -> bool:
    notes = table.cascade_notes
    return table.needs_select or table.needs_second_read or bool(notes.heard) or notes.parent_was_altered

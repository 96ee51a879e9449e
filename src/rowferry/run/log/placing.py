"""Finds out which of the last logged changes a snapshot lacks, where the server cannot say.

A second snapshot has surely seen them. It shows how many copies there are of their rows, unless those rows were
changed again just as it opened.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from rowferry.binlog.changes import Action, Changes
from rowferry.binlog.checkpoint_group import CheckpointGroup
from rowferry.binlog.server import LogServer
from rowferry.binlog.stream import Stream
from rowferry.binlog.subscriber import Cause, Subscriber
from rowferry.model.log_position import LogPosition, Place
from rowferry.retries import outcome_of
from rowferry.run.log.keyless import KeylessTable
from rowferry.run.log.selection import closing_on_fault
from rowferry.run.log.tally import Row, Tally, rows_of
from rowferry.servers import Servers

_SECOND_SNAPSHOTS_TRIED = 5


class _Recent(Subscriber):
    """One table's changes, from just before the first snapshot."""

    def __init__(self, table: KeylessTable) -> None:
        super().__init__(table.logged, table.cascades)
        self.table, self.is_clear = table, True
        self._unsure: list[Changes] = []
        self._later: list[tuple[int, Row, int]] = []  # the number of each change, its row, and the copies that it adds
        self._tally: Tally | None = None

    def receive(self, changes: Changes) -> None:
        self.doubted_at = changes.sequence[-1].as_py()  # so that a rollback or an XA transaction leaves it unclear
        if self._tally:
            self.table.error = self.table.error or outcome_of(partial(self._note_later, self._tally, changes))
        else:
            self._unsure.append(changes)

    def discard(self, start: int, end: int) -> None:
        """`require_resync` follows."""

    def require_resync(self, cause: Cause, sequence: int, logged_at: datetime | None) -> None:
        self.is_clear = False

    def reach_first_snapshot(self) -> None:
        self._tally = Tally(self.table.followed.plan.described, self.table.files.converter, self._unsure)

    def has_changed_after(self, sequence: int) -> bool:
        return any(number > sequence for number, _, _ in self._later)

    def count_in(self, second: LogServer) -> None:
        assert self._tally
        with closing_on_fault(second.source):
            copies: Counter[Row] = self._tally.count_in(second.source)
        for _, row, added in self._later:
            copies[row] -= added
        self._tally.copies, self.table.tally = copies, self._tally

    def _note_later(self, tally: Tally, changes: Changes) -> None:
        rows = rows_of(self.table.files.converter.convert(changes.columns)[0])
        for number, row, action in zip(changes.sequence.to_pylist(), rows, changes.actions.to_pylist(), strict=True):
            if row in tally.rows:
                self._later.append((number, row, 1 if action == Action.UPSERT else -1))


def place(servers: Servers, server: LogServer, tables: Sequence[KeylessTable], seen: LogPosition, end: Place) -> bool:
    """Gives each table a tally for `end`, or an error. Returns False if only another first snapshot can help.

    The first has seen all before `seen`, and nothing after `end`.
    """
    recent, conn_id = list(map(_Recent, tables)), server.source.conn_id
    stream = Stream(servers.connections, conn_id, [CheckpointGroup(seen, {}, recent, None)])
    stream.join_all()
    stream.read(end)
    if not all(each.is_clear for each in recent):
        return False
    for each in recent:
        each.table.error = outcome_of(each.reach_first_snapshot)
    with servers.source(conn_id) as source:
        try:
            for _ in range(_SECOND_SNAPSHOTS_TRIED):
                if _has_counted(replace(server, source=source), stream, recent):
                    return True
                if not all(each.is_clear for each in recent):
                    break
            return False
        finally:
            source.close()  # so that the next caller inherits no snapshot


def _has_counted(second: LogServer, stream: Stream, recent: Sequence[_Recent]) -> bool:
    stream.read(second.end())
    second.wait_until_visible(stream.reader.position)
    visible_up_to = stream.reader.sequence
    stream.read(second.open_snapshot())
    waiting = [each for each in recent if not (each.table.error or each.table.tally)]
    for each in (each for each in waiting if each.is_clear and not each.has_changed_after(visible_up_to)):
        if second.source.is_open:
            each.table.error = outcome_of(partial(each.count_in, second))
    return all(each.table.error or each.table.tally for each in waiting)

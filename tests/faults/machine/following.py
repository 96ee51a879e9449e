"""`follow`, through two rounds of changes."""

import time
from contextlib import closing
from datetime import timedelta

from tests.faults.machine.calls import LONGEST_CALL
from tests.faults.machine.connections import Connections
from tests.faults.machine.judge import Call


class Following:
    def __init__(self, calls):
        self.calls, self.servers, self.judge, self.writer = calls, calls.servers, calls.judge, calls.writer
        self.source, self.config, self.model = calls.source, calls.config, calls.model

    def follow(self, between_loads):
        """It has caught up when a row that was written last has arrived."""
        entries = {copy: self.config.entry_of(copy.table.name) for copy in self.calls.read_copies}
        followed = [copy for copy, entry in entries.items() if entry.mode == "binlog"]
        is_unsure = any(self.judge.is_read(copy) is None for copy in self.model.copies)
        is_unsure |= any(map(self.model.is_refused, self.config.entries))
        if not followed or is_unsure or (self.config.is_consistent and len(followed) < len(entries)):
            self.calls.run()
            return
        connections, deadline = Connections(self.servers), time.monotonic() + LONGEST_CALL.total_seconds()
        with self.calls.open(connections) as replication:
            loads = replication.follow(interval=timedelta(0), is_stopped=lambda: time.monotonic() > deadline)
            with closing(loads):
                for is_first in (True, False):
                    with connections.paused():
                        call = Call(self.source.tick, chosen=followed, is_guarded=True)
                        if not is_first:
                            between_loads()
                        awaited = self._write_last_rows(followed)
                    self._await(loads, call, awaited)
                    if call.errors:
                        break
                    with connections.paused():
                        self.judge.check(call)
        if call.errors:
            call.is_complete = False
            self.judge.check(call)

    def _write_last_rows(self, followed):
        awaited = {}
        one_of_each_source = {copy.table.database: copy for copy in followed}.values()
        for copy in followed if self.judge.has_large_tables else one_of_each_source:
            awaited[copy] = self.writer.new_id(copy.table)
            with self.writer.committing(copy.table.database) as transaction:
                n = 3 * (10**6 + self.source.number()) + 1  # which every `where` lets through
                self.writer.insert(transaction, copy.table, awaited[copy], ok=1, n=n)
        return awaited

    def _await(self, loads, call, awaited):
        warehouse = self.judge.warehouse
        for results in loads:
            self.calls.note(call, self.source.keyless.without_own(results))
            if call.errors:
                return
            awaited = {c: id for c, id in awaited.items() if not (c in call.loaded and warehouse.has(c.table.name, id))}
            if not awaited:
                call.quiet = {copy for copy in call.chosen if copy not in call.loaded and self._is_quiet(copy)}
                call.since, call.loaded = self.source.tick, set(call.chosen) - call.quiet
                return
        raise AssertionError(f"`follow` has not brought {list(awaited.values())}")

    def _is_quiet(self, copy):
        entry = self.config.entry_of(copy.table.name)
        changes = (own[-1] for own in copy.table.changes.values() if own and own[-1].tick > (copy.seen or 0))
        # Changes to rows that the `where` has left out all along need no load.
        held = {row["id"] for row in copy.contents.table}
        rows = (row for change in changes for row in change.rows)
        matters = any(not row or entry.wants(row) or row["id"] in held for row in rows)
        return copy.shape == self.model.shape(copy.table) and not matters

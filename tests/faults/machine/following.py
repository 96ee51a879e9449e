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
        for copy in {copy.table.database: copy for copy in followed}.values():
            awaited[copy] = self.writer.new_id(copy.table)
            with self.writer.committing(copy.table.database) as transaction:
                n = 3 * (10**6 + self.source.number()) + 1  # which every `where` lets through
                self.writer.insert(transaction, copy.table, awaited[copy], ok=1, n=n)
        return awaited

    def _await(self, loads, call, awaited):
        warehouse = self.judge.warehouse
        for results in loads:
            self.calls.note(call, results)
            if call.errors:
                return
            awaited = {c: id for c, id in awaited.items() if not (c in call.loaded and warehouse.has(c.table.name, id))}
            if not awaited:
                call.since, call.loaded = self.source.tick, set(call.chosen)
                return
        raise AssertionError(f"`follow` has not brought {list(awaited.values())}")

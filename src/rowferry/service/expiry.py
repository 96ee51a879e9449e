"""The job that warns before MySQL purges the log from which a paused or failing table has to go on."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from more_itertools import map_reduce

from rowferry.binlog.server import LogServer
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.model.state import Checkpoint
from rowferry.redshift.session import Warehouse
from rowferry.redshift.summaries import Summary, has_ledger, read_summaries
from rowferry.servers import Servers
from rowferry.service.health import Known, Trouble
from rowferry.service.job import Job, Shift
from rowferry.status.expiry import Expiry, expiries
from rowferry.status.lag import LONGEST_STEP

SECONDS_BETWEEN_LOOKS = 5
_REST = 200  # looks are at least so many times as far apart as one takes, since Aurora lists its log slowly


class ExpiryJob(Job):
    name = "the log's retention"

    def __init__(self, shift: Shift) -> None:
        super().__init__(shift)
        self.has_worked, self._look_at = True, 0.0
        self._stored: Mapping[str, Checkpoint | None] = {}  # of the tables for which the follower has none
        self._found: Mapping[str, Expiry] = {}

    def is_due(self) -> bool:
        return time.monotonic() >= self._look_at

    def work(self, servers: Servers) -> None:
        conditions = (each for each in self.health.conditions() if each.known.table.follows_log)
        stalled = {
            e.known.table.id: e.known for e in conditions if e.state in ("paused", "failed", "overdue", "waiting")
        }
        self._look_up(servers, [each for each in stalled.values() if not each.checkpoint])
        began, found = time.monotonic(), {id: each for id, each in self._found.items() if id in stalled}
        for conn_id, own in map_reduce(stalled.values(), lambda each: each.table.conn_id).items():
            checkpoints = {e.table.id: at for e in own if (at := e.checkpoint or self._stored.get(e.table.id))}
            with suppress(RowferryError), self.stoppably(LONGEST_STEP), servers.source(conn_id) as source:
                found |= expiries(servers.connections, LogServer.of(source), checkpoints) if checkpoints else {}
        rest = _REST * (time.monotonic() - began) if found else 0
        self._found, self._look_at = found, time.monotonic() + min(max(SECONDS_BETWEEN_LOOKS, rest), 600)
        self.health.log_expiries = {id: each.expires_at for id, each in found.items() if each.expires_at}
        self.health.warnings[self.name] = {
            id: Trouble(self.health.name_of(stalled[id].table), "losing its place in the log", warning)
            for id, each in found.items()
            if (warning := each.warning)
        }
        self.note_success()

    def note_fault(self, error: RowferryError) -> None:
        """The loads tell of it."""

    def _look_up(self, servers: Servers, stalled: Sequence[Known]) -> None:
        """Asks the ledger once for each, since a stalled table's position does not move."""
        self._stored = {each.table.id: self._stored[each.table.id] for each in stalled if each.table.id in self._stored}
        if new := [each.table for each in stalled if each.table.id not in self._stored]:
            with suppress(RowferryError), self.stoppably(self.config.timeout):
                self._stored = {**self._stored, **servers.in_warehouse(partial(self._checkpoints, new))}

    def _checkpoints(self, tables: Sequence[Table], warehouse: Warehouse) -> dict[str, Checkpoint | None]:
        schema = self.config.target.schema_name
        found = (
            read_summaries(warehouse, schema, 1, {t.target for t in tables}) if has_ledger(warehouse, schema) else {}
        )
        return {t.id: found.get((t.target, t.origin), Summary()).recorded.checkpoint for t in tables}

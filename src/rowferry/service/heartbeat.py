"""The job that notes in the ledger which followed tables are current, since a quiet one has no loads to show it."""

import time
from datetime import timedelta
from functools import partial

from more_itertools import map_reduce

from rowferry.errors import RowferryError
from rowferry.run.presence import note_current, time_between_heartbeats
from rowferry.servers import Servers
from rowferry.service.job import Job, Shift


class HeartbeatJob(Job):
    name = "the heartbeat"

    def __init__(self, shift: Shift) -> None:
        super().__init__(shift)
        self.has_worked = True
        self._beat: int | None = None  # the last one, counted from 1970, so that configs wake the warehouse together

    def is_due(self) -> bool:
        return self._beat != self._latest_beat()

    def work(self, servers: Servers) -> None:
        followed = (each for each in self.health.conditions() if each.known.table.follows_log)
        lags = {
            target: timedelta(seconds=max(each.lag_seconds or 0 for each in own))
            for target, own in map_reduce(followed, lambda each: each.known.table.target).items()
            if all(each.state == "ok" for each in own)
        }
        if lags and self._beat is not None and not self.shift.asked.sources:
            with self.stoppably(self.config.timeout):
                servers.in_warehouse(partial(note_current, config=self.config, lags=lags))
        self._beat = self._latest_beat()
        self.note_success()

    def note_fault(self, error: RowferryError) -> None:
        """The loads tell of it."""

    def _latest_beat(self) -> int:
        return int(time.time() // time_between_heartbeats(is_serverless=self.is_serverless).total_seconds())

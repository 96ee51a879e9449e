"""Decides whose turn it is under one schedule. The ledger says what has been done, by whatever process."""

import math
import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from typing import NamedTuple

from rowferry.config import Config, Table
from rowferry.errors import RowferryError
from rowferry.model.schedule import latest_tick, next_tick
from rowferry.model.window import MAX_SKEW, TICK, start_of
from rowferry.redshift.turns import Turn, Work, read_turns
from rowferry.servers import Servers

FIRST_PAUSE_SECONDS: Mapping[Work, float] = {"load": 5, "verification": math.inf}


class _Try(NamedTuple):
    tick: datetime
    at: float
    pause: float


class Timetable:
    def __init__(self, config: Config, work: Work, schedule: str) -> None:
        self._config, self._work, self._schedule = config, work, schedule
        self._looked_at = self._next_look_at = datetime.now(UTC)
        self.turns: Mapping[str, Turn] = {}  # by the table's id, like the next two
        self._ticks: Mapping[str, datetime] = {}
        self._tried: dict[str, _Try] = {}

    def is_time_to_look(self) -> bool:
        """So it is too once the clock has been set back."""
        return not self._looked_at - MAX_SKEW <= datetime.now(UTC) < self._next_look_at

    def look(self, servers: Servers, tables: Sequence[Table]) -> None:
        config, targets = self._config, {table.target for table in tables}
        found = servers.in_warehouse(
            partial(read_turns, schema=config.target.schema_name, work=self._work, tables=targets)
        )
        self._looked_at, self.turns = datetime.now(UTC), {t.id: found[t.target, t.origin] for t in tables}
        latest = cache(partial(latest_tick, self._schedule, config.zone))

        def head_start(turn: Turn) -> timedelta:
            """A DAG that served the last tick gets one, since other DAGs may wait for its assets."""
            if not turn.dag_ended_at:
                return timedelta(0)
            seconds = max(config.overdue_after.total_seconds() / 2, 2 * (turn.dag_seconds or 0))
            own = timedelta(seconds=round(seconds))
            return own if turn.dag_ended_at >= latest(latest(self._looked_at - own) - TICK) else timedelta(0)

        waits = {id: head_start(turn) for id, turn in self.turns.items()}
        self._ticks = {id: latest(self._looked_at - wait) for id, wait in waits.items()}
        following = partial(next_tick, self._schedule, config.zone)
        self._next_look_at = min(
            following(self._looked_at - each) + each for each in set(waits.values()) or [timedelta()]
        )

    def may_try(self, table: Table) -> bool:
        """Not before `start_date`. After a lasting fault, the pauses double until the next tick."""
        has_begun = self._looked_at >= start_of(self._config.start_date, self._config.zone)
        last = self._tried.get(table.id)
        return has_begun and not (
            last and last.tick == self._ticks[table.id] and time.monotonic() < last.at + last.pause
        )

    def is_due(self, table: Table) -> bool:
        turn, tick = self.turns[table.id], self._ticks[table.id]
        was_there = self._work == "load" or (turn.first_loaded_at and turn.first_loaded_at < tick)
        return bool(was_there) and not (turn.done_at and turn.done_at >= tick)

    def note(self, outcomes: Mapping[str, object]) -> None:
        self._tried = {id: each for id, each in self._tried.items() if id in self._ticks}
        for id in outcomes.keys() & self._ticks.keys():
            if not (isinstance(error := outcomes[id], RowferryError) and (error.retryable or error.is_outage)):
                last, tick = self._tried.get(id), self._ticks[id]
                pause = 2 * last.pause if last and last.tick == tick else FIRST_PAUSE_SECONDS[self._work]
                self._tried[id] = _Try(tick, time.monotonic(), pause if isinstance(error, RowferryError) else math.inf)

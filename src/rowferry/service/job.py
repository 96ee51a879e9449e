"""One lasting piece of the service's work. It has a thread and sessions of its own, so that it holds up no other."""

import logging
import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, replace
from datetime import timedelta
from threading import Event

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.config import Config, Table
from rowferry.config.models import Names
from rowferry.connections import Connections
from rowferry.discover.absences import in_words
from rowferry.discover.catalog import Catalog
from rowferry.discover.discovery import discover
from rowferry.errors import RowferryError, WarehouseLoginError
from rowferry.load.result import Result
from rowferry.run.pace import Pace
from rowferry.servers import Servers
from rowferry.service.alarms import Alarms
from rowferry.service.health import Health, Known

log = logging.getLogger(__name__)

FIRST_PAUSE_SECONDS = 1
_POLL_SECONDS = 0.25


@dataclass(frozen=True)
class Asked:
    """On the command line."""

    tables: Names = None
    sources: Names = None
    interval: timedelta | None = None


@dataclass(frozen=True)
class Shift:
    """What the jobs share, from one version of the config to the next."""

    config: Config
    asked: Asked
    connections: Connections
    health: Health
    alarms: Alarms
    report: Callable[[list[Result]], None]
    stop: Event

    @property
    def pace(self) -> Pace:
        return Pace(
            self.config.max_lag, self.connections.is_serverless(self.config.target.conn_id), self.asked.interval
        )


class Job(ABC):
    name: str
    longest_pause_seconds: float = 300

    def __init__(self, shift: Shift) -> None:
        self.shift, self.config, self.health = shift, shift.config, shift.health
        self.has_worked, self.is_serverless = False, False
        self.refusal: RowferryError | None = None  # a lasting fault before it has ever worked
        self._again_at, self._pause = 0.0, float(FIRST_PAUSE_SECONDS)

    def run(self) -> None:
        while not self.shift.stop.is_set():
            if time.monotonic() >= self._again_at or (self._again_at == math.inf and self.is_due()):
                self._again_at = math.inf
                self._attempt()
            self.shift.stop.wait(_POLL_SECONDS)

    def is_due(self) -> bool:
        return False

    @abstractmethod
    def work(self, servers: Servers) -> None:
        """Is called as the job starts, whenever it `is_due`, and after `come_again`."""

    @abstractmethod
    def note_fault(self, error: RowferryError) -> None:
        """Takes one that has stopped all of its work."""

    def come_again(self) -> None:
        """After a pause that grows. On Serverless, each try may be billed."""
        longest = self.longest_pause_seconds
        if self.is_serverless:
            longest = max(longest, Pace(self.config.max_lag, is_serverless=True).period())
        self._again_at, self._pause = time.monotonic() + self._pause, min(2 * self._pause, longest)

    def note_success(self) -> None:
        self.has_worked, self._pause = True, FIRST_PAUSE_SECONDS

    def stoppably(self, timeout: timedelta | None = None) -> AbstractContextManager[None]:
        return waiting.deadline(timeout, self.name, self.shift.stop.is_set)

    def discovered(self, servers: Servers) -> Catalog:
        with self.stoppably(self.config.timeout):
            return discover(servers, records=True)

    def chosen_in(self, catalog: Catalog) -> Sequence[Table]:
        return catalog.select(self.shift.asked.tables, self.shift.asked.sources)

    def _attempt(self) -> None:
        try:
            self.is_serverless = self.shift.pace.is_serverless
            with closing(Servers(self.config, self.shift.connections)) as servers:
                self.work(servers)
        except Exception as raised:
            if self.shift.stop.is_set():
                return
            error = raised if isinstance(raised, RowferryError) else _unexpected(raised)
            # Restarts would lock the user out of Redshift.
            if error is raised and not (self.has_worked or error.retryable or isinstance(error, WarehouseLoginError)):
                self.refusal = error
            log.error("%s", error, exc_info=None if error is raised else raised)
            self.note_fault(error)
            self.shift.connections.forget()
            self.come_again()


class LoadingJob(Job):
    """One that answers for the state of some tables."""

    def __init__(self, shift: Shift) -> None:
        super().__init__(shift)
        earlier = map_reduce(
            self.health.tables.get(self.name, {}).values(), lambda e: (e.table.pattern or e.table.label, e.table.paused)
        )
        # An entry stands in for its tables until MySQL has listed those.
        entries = (each for each in self.config.entries if self.takes(each) and not each.paused)
        self.known = {e.table.id: e for each in entries for e in earlier.get((each.label, False), [Known(each)])}

    @abstractmethod
    def takes(self, table: Table) -> bool: ...

    @property
    def known(self) -> Mapping[str, Known]:
        return self.health.tables[self.name]

    @known.setter
    def known(self, known: Mapping[str, Known]) -> None:
        self.health.tables[self.name] = known

    def note_fault(self, error: RowferryError) -> None:
        self.known = {id: each.failing(error) for id, each in self.known.items()}

    def as_found(self, catalog: Catalog, tables: Iterable[Table]) -> dict[str, Known]:
        """Returns what is known of these tables, and of the job's that the catalog keeps from being read."""
        earlier, found, asked = self.known, {}, self.shift.asked
        for table in filter(self.takes, tables):
            known = replace(earlier.get(table.id) or Known(table), table=table, unread=None)
            match catalog.absences.get(table.id):
                case RowferryError() as error:
                    found[table.id] = known.failing(error)
                case "vanished":
                    found[table.id] = replace(known, unread=("vanished", in_words(table, "vanished")))
                case None:
                    found[table.id] = known
                case "absent":
                    pass
        for table, why in (each for each in catalog.waiting_among(asked.tables, asked.sources) if self.takes(each[0])):
            found[table.id] = Known(table, unread=("paused" if table.paused else "waiting", why))
        return found


def _unexpected(error: Exception) -> RowferryError:
    return RowferryError(f"{type(error).__name__} in rowferry itself. The log of `follow` says more; please report it.")

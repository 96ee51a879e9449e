"""Reads each config's status for the page, and keeps it, so that most views leave Redshift asleep."""

import logging
import threading
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cache, partial

from rowferry import waiting
from rowferry.airflow_client import ids
from rowferry.airflow_client.internals.api_server import ParsedConfig, ServerConnections, has_run_since
from rowferry.config import Config, Table
from rowferry.errors import RowferryError
from rowferry.servers import Servers
from rowferry.status.copies import StaleCopy, stale_copies, with_loaded_tables
from rowferry.status.state import due_of, state_of
from rowferry.status.status import TableStatus, read_statuses

log = logging.getLogger(__name__)

_OLDEST = timedelta(minutes=5)
_YOUNGEST = timedelta(seconds=10)  # or a page that reloads itself to get one reading could always start the next
_LONGEST_READ = timedelta(minutes=5)
_SECONDS_THAT_A_VIEW_WAITS = 5


@dataclass(frozen=True)
class Reading:
    read_at: datetime
    config: Config | None = None
    statuses: Sequence[tuple[Table, TableStatus]] = ()
    problem: str | None = None  # why it has neither
    stale_copies: Sequence[StaleCopy] = ()
    ended_at: datetime = field(default_factory=lambda: datetime.now(UTC))

    def statuses_at(self, now: datetime) -> Sequence[tuple[Table, TableStatus]]:
        """A table is "ok" only for as long as this reading alone shows that."""
        if not self.config or now - self.ended_at <= _YOUNGEST:
            return self.statuses
        due = cache(partial(due_of, self.config, now=now))

        def aged(table: Table, status: TableStatus) -> TableStatus:
            max_lag = timedelta(seconds=status.max_lag_seconds or 0)
            has_lapsed = status.state == "ok" and state_of(status.fresh_as_of, due(table.schedule, max_lag)) != "ok"
            return replace(status, state="unknown") if has_lapsed else status

        return [(table, aged(table, status)) for table, status in self.statuses]


@dataclass(frozen=True)
class Kept:
    document: str
    latest: Future[Reading]
    previous: Reading | None

    @property
    def reading(self) -> Reading | None:
        return self.latest.result() if self.latest.done() else self.previous


class Readings:
    def __init__(self) -> None:
        self._kept: dict[str, Kept] = {}  # by the config's name
        self._lock = threading.Lock()

    def of(self, configs: Sequence[ParsedConfig], *, afresh: bool = False) -> dict[str, Kept]:
        """Starts the readings that are due, and waits a little for them. A slow one goes on for a later view."""
        with self._lock:
            for each in configs:
                kept = self._kept.get(each.name)
                if each.document and (not kept or _is_due(kept, each, afresh)):
                    latest = waiting.start(partial(_read, each.document))
                    self._kept[each.name] = Kept(each.document, latest, kept.reading if kept else None)
            found = {each.name: self._kept[each.name] for each in configs if each.document}
        wait([each.latest for each in found.values()], _SECONDS_THAT_A_VIEW_WAITS)
        return found


def _is_due(kept: Kept, parsed: ParsedConfig, afresh: bool) -> bool:
    if not kept.latest.done():
        return False
    reading = kept.latest.result()
    if afresh or kept.document != parsed.document or (age := datetime.now(UTC) - reading.ended_at) > _OLDEST:
        return True
    if any(status.state == "unknown" for _, status in reading.statuses_at(datetime.now(UTC))):
        return True
    verifiers = ids.verify_dag_ids(reading.config, reading.config.entries) if reading.config else ()
    return age > _YOUNGEST and has_run_since(parsed.dag_ids.union(verifiers), reading.read_at)


def _read(document: str) -> Reading:
    now = datetime.now(UTC)
    try:
        config = Config.model_validate_json(document)
        with closing(Servers(config, ServerConnections())) as servers, waiting.deadline(_LONGEST_READ):
            catalog = with_loaded_tables(servers)
            return Reading(now, config, read_statuses(catalog), stale_copies=stale_copies(catalog))
    except RowferryError as error:
        return Reading(now, problem=error.shareable)
    except Exception as error:  # one config must not take the whole page down
        log.exception("A config's status could not be read.")
        return Reading(now, problem=f"{type(error).__name__}. The API server's log says more.")

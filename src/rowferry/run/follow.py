"""`follow`: keeps each server's `binlog` tables running, through outages and as tables come and go."""

import logging
import threading
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import product
from queue import Empty, SimpleQueue

from rowferry import waiting
from rowferry.config import Table
from rowferry.config.models import Names
from rowferry.discover.catalog import Catalog
from rowferry.discover.discovery import discover_on
from rowferry.errors import AccessError, ConfigError, RowferryError
from rowferry.load.result import Result
from rowferry.model.state import Checkpoint
from rowferry.outcomes import Outcomes, among
from rowferry.retries import with_retries
from rowferry.run.awake import awake_hours
from rowferry.run.follower import FIRST_PAUSE_SECONDS, Follower
from rowferry.run.groups import commit_groups
from rowferry.run.log.requests import log_server
from rowferry.run.pace import Pace
from rowferry.run.presence import Presence
from rowferry.run.request import Request
from rowferry.run.results import result_of, results_of_waiting

log = logging.getLogger(__name__)

SECONDS_BETWEEN_SEARCHES = 10  # for the tables that the patterns match
_REST = 20  # searches are at least so many times as far apart as one takes
_FIRST_RECONNECT_SECONDS, _LONGEST_RECONNECT_SECONDS = 1, 16
_LONGEST_PAUSE_SECONDS = 60  # of one of many servers, after a fault that will not pass by itself
_POLL_SECONDS = 0.05
_TIME_FOR_A_LAST_SAVE = timedelta(seconds=20)


@dataclass(frozen=True)
class Cycle:
    """How one try at a server's tables has ended."""

    catalog: Catalog
    conn_id: str
    tables: Sequence[Table]  # all that were chosen there, the absent ones too
    outcomes: Outcomes[Result]
    began_at: datetime
    level: Collection[str]  # the ids of those that have all that was logged until then
    copying: Collection[str]  # the ids of those that are being read whole, beside the cycles
    checkpoints: Mapping[str, Checkpoint | None]
    has_failed: bool  # as a whole


@dataclass(frozen=True)
class Following:
    tables: Names
    sources: Names
    pace: Pace
    timeout: timedelta
    is_stopped: Callable[[], bool]
    on_cycle: Callable[[Cycle], None] | None = None  # whoever asks for these also waits for tables to come


def follow(catalog: Catalog, asked: Following) -> Iterator[list[Result]]:
    """Yields the results of each load. Outlasts any fault that may pass, and raises for one of a whole lone source."""
    chosen = catalog.select(asked.tables, asked.sources)
    missed = [table for table in chosen if table.follows_log and table.id in catalog.absences]
    if not ((followed := _followed(catalog, chosen)) or missed or asked.on_cycle):
        raise ConfigError("No table to follow is in mode `binlog`. Set that mode, or use `rowferry run`.")
    _announce(catalog, followed or missed, asked.pace)
    if lacking := [result_of(catalog.servers, t, catalog.absences[t.id]) for t in missed if catalog.lacks(t)]:
        yield lacking
    if catalog.config.source.has_many:
        yield from _on_all_servers(catalog, asked)
    else:
        yield from _Server(catalog, catalog.config.source.conn_ids[0], asked).follow()


def _followed(catalog: Catalog, chosen: Sequence[Table]) -> list[Table]:
    groups = commit_groups(catalog, Request(chosen))
    tables = [table for group in groups for table in group.tables if table.follows_log or group.at_one_instant]
    check_can_follow(tables)
    return tables


def check_can_follow(loaded_together: Sequence[Table]) -> None:
    if polled := [table for table in loaded_together if not table.follows_log]:
        raise ConfigError(
            f"Under `consistent`, `follow` would have to read '{polled[0].label}' for every load. Set its mode to "
            "`binlog`, or use `rowferry run`."
        )


def _announce(catalog: Catalog, followed: Sequence[Table], pace: Pace) -> None:
    if pace.is_serverless:
        hours = awake_hours(catalog.config, catalog.present(catalog.tables), followed, pace)
        log.info("%s", f"{hours} {hours.cure}" if hours.is_most_of_the_month else hours)
    if pace.interval and pace.interval >= pace.max_lag:
        log.warning(
            "An interval of %s cannot keep a `max_lag` of %s, so tables will be overdue. Raise `max_lag`.",
            *map(waiting.in_words, (pace.interval, pace.max_lag)),
        )


def _one_by_one(names: Names) -> Sequence[str | None]:
    return [names] if names is None or isinstance(names, str) else names


class _Server:
    def __init__(self, catalog: Catalog, conn_id: str, asked: Following) -> None:
        self._catalog, self._servers, self._conn_id, self._asked = catalog, catalog.servers, conn_id, asked
        own = (table for table in self._chosen(catalog) if table.conn_id == conn_id and table.follows_log)
        self._tables = [table for table in own if not catalog.lacks(table)]
        self._refused: Sequence[Table] = ()
        self._reported: set[str] = set()  # the tables that cannot be read
        self._presence = Presence(self._servers, has_all_tables=asked.tables is None and asked.sources is None)

    def follow(self) -> Iterator[list[Result]]:
        with closing(Follower(self._asked.timeout)) as follower:
            yield from self._cycles(follower)

    def _cycles(self, follower: Follower) -> Iterator[list[Result]]:
        asked = self._asked
        pause: float = _FIRST_RECONNECT_SECONDS
        search_at, is_first = 0.0, True
        while not asked.is_stopped():
            began, began_at, news, is_billed = time.monotonic(), datetime.now(UTC), [], False
            try:
                with waiting.deadline(asked.timeout, "the binary log", asked.is_stopped, renews=True):
                    if asked.pace.is_serverless:
                        with_retries(self._reach_mysql)
                        is_billed = True
                    if began > search_at:
                        news = self._search()
                        search_at = began + max(SECONDS_BETWEEN_SEARCHES, _REST * (time.monotonic() - began))
                    due_at = None if asked.pace.goes_by_the_clock else asked.pace.next_load_at(began)
                    outcomes = follower.advance(self._catalog, self._tables, next_at=due_at)
                    if outcomes or is_first:
                        self._presence.renew(self._tables, among(outcomes, Result).values())
                self._report(follower, outcomes, began_at)
                if among(outcomes, AccessError):  # the connection may name another user by now
                    self._servers.connections.forget()
                pause, is_first = _FIRST_RECONNECT_SECONDS, False
                next_at = max(asked.pace.next_load_at(began), began + _POLL_SECONDS)
            except RowferryError as error:
                if asked.is_stopped():
                    break
                outcomes = {table.id: error for table in self._tables}
                if pause == _LONGEST_RECONNECT_SECONDS // 2 or not error.retryable:  # once, and not for a hiccup
                    with waiting.deadline(asked.timeout, "the ledger", asked.is_stopped):
                        follower.record_failures(self._catalog, self._tables, outcomes)
                self._report(follower, outcomes, began_at, has_failed=True)
                self._servers.reconnect(self._conn_id)
                if not error.retryable:
                    raise
                next_at, pause = self._retry(pause, is_billed=is_billed)
                search_at = 0
            yield from filter(None, [self._results(outcomes) + news])
            with waiting.deadline(None, is_stopped=asked.is_stopped):
                waiting.sleep(next_at - time.monotonic())
        if not asked.pace.goes_by_the_clock:  # stopping is no reason to wake the warehouse
            yield from filter(None, [self._save_positions(follower)])

    def keep_following(self, report: Callable[[list[Result]], None]) -> None:
        """One of many servers must not end the command, even if its login or its log has to be put right."""
        pause, pace = FIRST_PAUSE_SECONDS, self._asked.pace
        while not self._asked.is_stopped():
            try:
                for results in self.follow():
                    report(results)
            except RowferryError as error:
                report(self._results({table.id: error for table in self._tables}))
                now, sleeps = time.monotonic(), pace.is_serverless and pace.period() > pause
                with waiting.deadline(None, is_stopped=self._asked.is_stopped):
                    waiting.sleep(pace.next_load_at(now) - now if sleeps else pause)  # each try records its failure
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _report(
        self, follower: Follower, outcomes: Outcomes[Result], began_at: datetime, *, has_failed: bool = False
    ) -> None:
        if not self._asked.on_cycle:
            return
        cycle = Cycle(
            self._catalog,
            self._conn_id,
            [*self._tables, *self._refused],
            outcomes,
            began_at,
            level=() if has_failed else follower.level,
            copying={table.id for table in self._tables if follower.is_copying(table)},
            checkpoints={table.id: follower.checkpoint_of(table) for table in self._tables},
            has_failed=has_failed,
        )
        self._asked.on_cycle(cycle)

    def _reach_mysql(self) -> None:
        """A load asks the warehouse first, so its retries would keep that awake for as long as MySQL is down."""
        with self._servers.source_for_snapshot(self._conn_id) as source:
            source.clock()

    def _retry(self, pause: float, *, is_billed: bool) -> tuple[float, float]:
        """Returns when to try again, and the next pause. Tries that are billed slow down to the pace of the loads."""
        now, pace = time.monotonic(), self._asked.pace
        if is_billed and pace.period() > _LONGEST_RECONNECT_SECONDS:
            return min(now + pause, pace.next_load_at(now)), min(2 * pause, pace.period())
        return now + min(pause, _LONGEST_RECONNECT_SECONDS), min(2 * pause, _LONGEST_RECONNECT_SECONDS)

    def _search(self) -> list[Result]:
        """Finds the server's tables anew. Returns those that it has not yet reported as unreadable."""
        earlier, asked = self._catalog, self._asked
        catalog = self._catalog = discover_on(self._servers, self._conn_id, records=True, earlier=earlier)
        found = {table.id for table in (*catalog.tables, *(table for table, _ in catalog.waiting))}
        gone = [table for table in earlier.present(self._tables) if table.origin and table.id not in found]
        chosen = self._chosen(catalog)
        self._tables = _followed(catalog, chosen)
        self._refused = refused = [
            t for t in chosen if t.follows_log and t.id in catalog.absences and not catalog.lacks(t)
        ]
        unread = [result_of(self._servers, table, catalog.absences[table.id]) for table in refused]
        unread += results_of_waiting(self._servers, catalog.waiting_among(asked.tables, asked.sources))
        news = [each for each in unread if each.source not in self._reported]
        self._reported.update(each.source for each in news)
        return [*(result_of(self._servers, table, "vanished") for table in gone), *news]

    def _chosen(self, catalog: Catalog) -> Sequence[Table]:
        """Takes each name by itself, since it may be on another server, or have been dropped."""
        ids = set[str]()
        for name, source in product(_one_by_one(self._asked.tables), _one_by_one(self._asked.sources)):
            with suppress(ConfigError):
                ids.update(table.id for table in catalog.select(name, source))
        return [table for table in catalog.tables if table.id in ids]

    def _save_positions(self, follower: Follower) -> list[Result]:
        with suppress(RowferryError), waiting.deadline(_TIME_FOR_A_LAST_SAVE):
            with log_server(self._catalog, self._conn_id) as server:
                is_needed = follower.has_unsaved_files(server)
            return self._results(follower.advance(self._catalog, self._tables, is_last=True)) if is_needed else []
        return []

    def _results(self, outcomes: Outcomes[Result]) -> list[Result]:
        return [result_of(self._servers, table, outcomes[table.id]) for table in self._tables if table.id in outcomes]


def _on_all_servers(catalog: Catalog, asked: Following) -> Iterator[list[Result]]:
    """Each has a thread of its own, so that none waits for another."""
    news, is_closed = SimpleQueue[list[Result]](), threading.Event()
    until_closed = replace(asked, is_stopped=lambda: is_closed.is_set() or asked.is_stopped())
    servers = (_Server(catalog, conn_id, until_closed) for conn_id in catalog.config.source.conn_ids)
    threads = [waiting.start(partial(each.keep_following, news.put)) for each in servers]
    try:
        while not (all(each.done() for each in threads) and news.empty()):
            for each in (each for each in threads if each.done()):
                each.result()  # raises what was not expected
            with suppress(Empty):
                yield from filter(None, [news.get(timeout=_POLL_SECONDS)])
    finally:
        is_closed.set()
        wait(threads)

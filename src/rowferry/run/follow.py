"""`follow`: keeps each server's `binlog` tables running, through outages and as tables come and go."""

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from functools import partial
from itertools import product
from queue import Empty, SimpleQueue

from rowferry import waiting
from rowferry.config import Table
from rowferry.config.models import Names
from rowferry.discover.catalog import Catalog
from rowferry.discover.discovery import discover_on
from rowferry.errors import ConfigError, RowferryError
from rowferry.load.result import Result
from rowferry.outcomes import Outcomes
from rowferry.run.follower import FIRST_PAUSE_SECONDS, Follower
from rowferry.run.groups import commit_groups
from rowferry.run.log.requests import log_server
from rowferry.run.request import Request
from rowferry.run.results import result_of, results_of_waiting

SECONDS_BETWEEN_SEARCHES = 10  # for the tables that the patterns match
_REST = 20  # searches are at least so many times as far apart as one takes
_FIRST_RECONNECT_SECONDS, _LONGEST_RECONNECT_SECONDS = 1, 16
_LONGEST_PAUSE_SECONDS = 60  # of one of many servers, after a fault that will not pass by itself
_POLL_SECONDS = 0.05
_TIME_FOR_A_LAST_SAVE = timedelta(seconds=20)


@dataclass(frozen=True)
class Following:
    tables: Names
    sources: Names
    interval: timedelta
    timeout: timedelta
    is_stopped: Callable[[], bool]


def follow(catalog: Catalog, asked: Following) -> Iterator[list[Result]]:
    """Yields the results of each load. Outlasts any fault that may pass, and raises for one of a whole lone source."""
    chosen = catalog.select(asked.tables, asked.sources)
    missed = [table for table in chosen if table.follows_log and table.id in catalog.absences]
    if not (_followed(catalog, chosen) or missed):
        raise ConfigError("No table to follow is in mode `binlog`. Set that mode, or use `rowferry run`.")
    if lacking := [result_of(catalog.servers, t, catalog.absences[t.id]) for t in missed if catalog.lacks(t)]:
        yield lacking
    if catalog.config.source.has_many:
        yield from _on_all_servers(catalog, asked)
    else:
        yield from _Server(catalog, catalog.config.source.conn_ids[0], asked).follow()


def _followed(catalog: Catalog, chosen: Sequence[Table]) -> list[Table]:
    groups = commit_groups(catalog, Request(chosen))
    tables = [table for group in groups for table in group.tables if table.follows_log or group.at_one_instant]
    if polled := [table for table in tables if not table.follows_log]:
        raise ConfigError(
            f"Under `consistent`, `follow` would have to read '{polled[0].label}' for every load. Set its mode to "
            "`binlog`, or use `rowferry run`."
        )
    return tables


def _one_by_one(names: Names) -> Sequence[str | None]:
    return [names] if names is None or isinstance(names, str) else names


class _Server:
    def __init__(self, catalog: Catalog, conn_id: str, asked: Following) -> None:
        self._catalog, self._servers, self._conn_id, self._asked = catalog, catalog.servers, conn_id, asked
        own = (table for table in self._chosen(catalog) if table.conn_id == conn_id and table.follows_log)
        self._tables = [table for table in own if not catalog.lacks(table)]
        self._reported: set[str] = set()  # the tables that cannot be read

    def follow(self) -> Iterator[list[Result]]:
        asked, follower = self._asked, Follower()
        pause, search_at = _FIRST_RECONNECT_SECONDS, 0.0
        while not asked.is_stopped():
            next_at, news = time.monotonic() + max(asked.interval.total_seconds(), _POLL_SECONDS), []
            try:
                with waiting.deadline(asked.timeout, "the binary log", asked.is_stopped):
                    if (began := time.monotonic()) > search_at:
                        news = self._search()
                        search_at = began + max(SECONDS_BETWEEN_SEARCHES, _REST * (time.monotonic() - began))
                    outcomes = follower.advance(self._catalog, self._tables)
                pause = _FIRST_RECONNECT_SECONDS
            except RowferryError as error:
                if asked.is_stopped():
                    break
                outcomes = {table.id: error for table in self._tables}
                if pause == _LONGEST_RECONNECT_SECONDS // 2 or not error.retryable:  # once, and not for a hiccup
                    with waiting.deadline(asked.timeout, "the ledger", asked.is_stopped):
                        follower.record_failures(self._catalog, self._tables, outcomes)
                if not error.retryable:
                    raise
                self._servers.connections.forget()
                next_at, pause, search_at = time.monotonic() + pause, min(2 * pause, _LONGEST_RECONNECT_SECONDS), 0
            yield from filter(None, [self._results(outcomes) + news])
            with waiting.deadline(None, is_stopped=asked.is_stopped):
                waiting.sleep(next_at - time.monotonic())
        yield from filter(None, [self._save_positions(follower)])

    def keep_following(self, report: Callable[[list[Result]], None]) -> None:
        """One of many servers must not end the command, even if its login or its log has to be put right."""
        pause = FIRST_PAUSE_SECONDS
        while not self._asked.is_stopped():
            try:
                for results in self.follow():
                    report(results)
            except RowferryError as error:
                report(self._results({table.id: error for table in self._tables}))
                self._servers.connections.forget()
                with waiting.deadline(None, is_stopped=self._asked.is_stopped):
                    waiting.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    def _search(self) -> list[Result]:
        """Finds the server's tables anew. Returns those that it has not yet reported as unreadable."""
        earlier, asked = self._catalog, self._asked
        catalog = self._catalog = discover_on(self._servers, self._conn_id, records=True, earlier=earlier)
        found = {table.id for table in (*catalog.tables, *(table for table, _ in catalog.waiting))}
        gone = [table for table in earlier.present(self._tables) if table.origin and table.id not in found]
        chosen = self._chosen(catalog)
        self._tables = _followed(catalog, chosen)
        refused = [t for t in chosen if t.follows_log and t.id in catalog.absences and not catalog.lacks(t)]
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

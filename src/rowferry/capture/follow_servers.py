"""Follows the logs of the servers of many sources. Each has a thread of its own, so that none waits for another."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import wait
from contextlib import suppress
from datetime import timedelta
from functools import partial
from queue import Empty, SimpleQueue

from rowferry import waiting
from rowferry.capture.follow import FIRST_PAUSE_SECONDS, follow
from rowferry.config import Config, Table
from rowferry.errors import RowferryError
from rowferry.replicate import Replicator, Result
from rowferry.replicate.servers import Absence, Servers, told_apart_only_by_case

_POLL_SECONDS = 0.1
_LONGEST_PAUSE_SECONDS = 60

News = list[tuple[Table, Result | Absence]]


def follow_servers(
    servers: Servers,
    choose: Callable[[Config], Sequence[Table]],
    interval: timedelta,
    timeout: timedelta,
    is_stopped: Callable[[], bool],
) -> Iterator[News]:
    """Yields what each load did. `choose` picks the tables to follow among those that a config has found."""
    news, is_closed = SimpleQueue[News](), threading.Event()

    def has_ended() -> bool:
        return is_closed.is_set() or is_stopped()

    def keep_following(steps: Replicator) -> None:
        tables = [table for table in choose(servers.config) if servers.of(table) is steps]
        known = {table.id: table for table in tables if not servers.lacks(table)}
        refused: set[str] = set()

        def find_tables() -> Sequence[Table]:
            with waiting.deadline(timeout, "the list of tables", has_ended):
                found = {table.id: table for table in choose(steps.find_tables(records=True))}
            if gone := [table for id, table in known.items() if id not in found and id not in servers.absences]:
                news.put([(table, "vanished") for table in gone])
            twins = {table.id: (table, why) for table, why in told_apart_only_by_case(steps.config.tables)}
            news.put([each for id, each in twins.items() if id in found and id not in refused])
            refused.update(twins)
            known.clear()
            known.update(found)
            return [table for id, table in found.items() if id not in twins]

        pause = FIRST_PAUSE_SECONDS
        while not has_ended():
            try:
                for outcomes in follow(steps, find_tables, interval, timeout, has_ended):
                    news.put([(known[id], outcome) for id, outcome in outcomes.items() if id in known])
            except RowferryError as error:  # it is down, or its login or its log needs mending
                if not has_ended():
                    news.put([(table, error) for table in known.values()])
                steps.connections.forget()
                with waiting.deadline(None, is_stopped=has_ended):
                    waiting.sleep(pause)
                pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)

    threads = [waiting.start(partial(keep_following, steps)) for steps in servers.all]
    try:
        while not (all(each.done() for each in threads) and news.empty()):
            for each in (each for each in threads if each.done()):
                each.result()  # raises what was not expected
            with suppress(Empty):
                yield from filter(None, [news.get(timeout=_POLL_SECONDS)])
    finally:
        is_closed.set()
        wait(threads)

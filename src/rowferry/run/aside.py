"""Keeps the long read of one `binlog` table from holding up the others: it gets a thread and a commit of its own."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, Future, ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import copy_context
from datetime import timedelta

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import RowferryError, StoppedError
from rowferry.load.result import Result
from rowferry.mysql import catalog
from rowferry.outcomes import Outcomes, merged
from rowferry.servers import Servers

LONGEST_LOCK = timedelta(seconds=3)
_MOST_TIMES_SET_ASIDE = 2  # in one run, so that it ends even if a table needs a resync at every load


class SetAsideError(RowferryError):
    """The table is to be read by itself. This is no failure."""

    is_recorded = True

    def __init__(self) -> None:
        super().__init__("The table has to be read whole, which the other tables do not wait for.")


def check_is_not_locked(servers: Servers, table: Table) -> None:
    with servers.source(table.conn_id) as source:
        source.clock()  # a slow login is no lock
        try:
            with waiting.deadline(LONGEST_LOCK):
                catalog.is_missing(source, table.database, table.name)
        except StoppedError:
            waiting.check(f"a lock on {table.source}")
            raise SetAsideError from None


class Asides:
    def __init__(self) -> None:
        self._running: dict[str, Future[Outcomes[Result]]] = {}
        self._is_closed, self._pools = threading.Event(), dict[str, ThreadPoolExecutor]()

    def __bool__(self) -> bool:
        return bool(self._running)

    def __contains__(self, table: Table) -> bool:
        return table.id in self._running

    def start(self, servers: Servers, table: Table, work: Callable[[Table], Outcomes[Result]]) -> None:
        """One of the server's sessions stays free for the other tables."""
        pool = self._pools.setdefault(
            table.conn_id, ThreadPoolExecutor(max(servers.max_connections - 1, 1), "rowferry")
        )
        with waiting.deadline(None, is_stopped=self._is_closed.is_set):
            self._running[table.id] = pool.submit(copy_context().run, work, table)

    def ended(self, seconds: float = 0) -> Outcomes[Result]:
        """Returns the outcomes that are new, after waiting at most so long for all."""
        wait(self._running.values(), seconds, FIRST_EXCEPTION)
        return merged([self._running.pop(id).result() for id, each in list(self._running.items()) if each.done()])

    def close(self) -> None:
        self._is_closed.set()
        for pool in self._pools.values():
            pool.shutdown(cancel_futures=True)


def beside_the_others(
    servers: Servers,
    tables: Sequence[Table],
    first: Outcomes[Result],
    alone: Callable[[Table], Outcomes[Result]],
    again: Callable[[Sequence[Table]], Outcomes[Result]],
) -> Outcomes[Result]:
    """Runs each table that was set aside. Loads the others again now and then, and all together at the end."""
    results: dict[str, Result] = {}
    errors: dict[str, RowferryError] = {}
    times_set_aside = Counter[str]()

    def note(outcomes: Outcomes[Result]) -> None:
        for table in (each for each in tables if each.id in outcomes):
            errors.pop(table.id, None)
            match outcomes[table.id]:
                case Result() as result:
                    results[table.id] = results[table.id].followed_by(result) if table.id in results else result
                case SetAsideError() if times_set_aside[table.id] < _MOST_TIMES_SET_ASIDE:
                    times_set_aside[table.id] += 1
                    asides.start(servers, table, alone)
                case SetAsideError():
                    note(alone(table))
                case error:
                    errors[table.id] = error

    with closing(Asides()) as asides:
        note(first)
        while asides:
            note(asides.ended(servers.config.max_lag.total_seconds() / 2))
            note(again([t for t in tables if t.follows_log and t.id in results and t not in asides]))
    return {**results, **errors}

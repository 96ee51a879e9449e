"""Lets one of several followers work, by a named lock in MySQL, which ends with its holder and wakes no warehouse.

This only saves work: loads are safe beside each other. So a follower that cannot ask stays as it is.
"""

import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import timedelta

from rowferry import waiting
from rowferry.connections import Connections
from rowferry.mysql.session import Source

SECONDS_BETWEEN_LOOKS = 1
HEAD_START_SECONDS = 8  # of the one that was at work, once MySQL is back
_LONGEST_LOOK = timedelta(seconds=5)
_SECONDS_UNTIL_A_SILENT_HOLDER_IS_DROPPED = 30


class _Lock:
    def __init__(self, source: Source, name: str) -> None:
        self.source, self._name = source, name
        self._holder_id: int | None = None  # of our last session that had it, which the server may not yet have dropped

    def take(self) -> bool:
        if not self.source.is_open:
            self.source.rows(f"SET SESSION wait_timeout = {_SECONDS_UNTIL_A_SILENT_HOLDER_IS_DROPPED}")
        ((holder, own),) = self.source.rows("SELECT IS_USED_LOCK(%s), CONNECTION_ID()", [self._name])
        if holder is None and self.source.rows("SELECT GET_LOCK(%s, 0)", [self._name])[0][0]:
            holder = self._holder_id = own
        return holder is not None and holder == self._holder_id

    def release(self) -> None:
        if self._holder_id:
            self._holder_id = None
            self.source.close()


class Leadership:
    def __init__(self, connections: Connections, conn_ids: Sequence[str], name: str) -> None:
        self.conn_ids, self.name = conn_ids, name
        self.is_leading: bool | None = None  # until it has asked once
        self._locks = [_Lock(Source(connections, each), name) for each in conn_ids]
        self._is_closed, self._answered_at = threading.Event(), time.monotonic()
        self._asking = waiting.start(self._keep_asking)

    @property
    def is_blind(self) -> bool:
        return time.monotonic() - self._answered_at > _LONGEST_LOOK.total_seconds() + HEAD_START_SECONDS

    def close(self) -> None:
        self._is_closed.set()
        self._asking.exception()

    def _keep_asking(self) -> None:
        with ExitStack() as sessions:
            for lock in self._locks:
                sessions.enter_context(lock.source)
            while not self._is_closed.is_set():
                has_lock = self._take_all()
                self.is_leading = self.is_leading is not False if has_lock is None else has_lock
                if has_lock is None and not self.is_leading:
                    self._wait_for_a_server()
                self._is_closed.wait(SECONDS_BETWEEN_LOOKS)

    def _take_all(self) -> bool | None:
        """In the config's order, on each server that answers. Returns None if none does."""
        found = None
        for lock in self._locks:
            if (answer := self._briefly(lock.take)) is False:
                for each in self._locks:
                    each.release()
                return False
            found = found or answer
        return found

    def _wait_for_a_server(self) -> None:
        while not any(self._briefly(lock.source.clock) for lock in self._locks):
            if self._is_closed.wait(SECONDS_BETWEEN_LOOKS):
                return
        self._is_closed.wait(HEAD_START_SECONDS)

    def _briefly(self, ask: Callable[[], waiting.Result]) -> waiting.Result | None:
        try:
            with waiting.deadline(_LONGEST_LOOK, is_stopped=self._is_closed.is_set):
                answer = ask()
        except Exception:  # the jobs meet it too, and tell of it
            return None
        self._answered_at = time.monotonic()
        return answer

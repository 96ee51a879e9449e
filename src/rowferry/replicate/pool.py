"""A fixed-size pool of sessions for threads to borrow. It limits our connections to each server."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import Semaphore
from typing import Generic, TypeVar

from rowferry import waiting
from rowferry.link import Link

Session = TypeVar("Session", bound=Link)


class Pool(Generic[Session]):
    def __init__(self, size: int, new_session: Callable[[], Session]) -> None:
        # Sessions connect on first use and are reused last in, first out, so only as many connect as are needed.
        self._all = [new_session() for _ in range(size)]
        self._idle, self._free = list(self._all), Semaphore(size)

    @contextmanager
    def __call__(self) -> Iterator[Session]:
        with waiting.holding(self._free, "one of `source.max_connections` to be free"):
            session = self._idle.pop()
            try:
                yield session
            finally:
                self._idle.append(session)

    def close(self) -> None:
        for session in self._all:
            session.close()

"""Lets a long read give way to the source's own users, between two of its ranges."""

import logging
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from datetime import timedelta

from rowferry import waiting
from rowferry.errors import AccessError
from rowferry.mysql import replica
from rowferry.mysql.session import Source

log = logging.getLogger(__name__)

MOST_THREADS_RUNNING = 25
MOST_SECONDS_BEHIND = 30
LONGEST_PAUSE_SECONDS = 60  # then one range is read anyway, so that a server which is always busy is still copied
SECONDS_BETWEEN_LOOKS = 1


class Throttle:
    """For one thread. `own_threads` is how many of the running ones may be those of the read itself."""

    def __init__(self, session: Callable[[], AbstractContextManager[Source]], subject: str, own_threads: int) -> None:
        self._session, self._subject, self._own_threads = session, subject, own_threads
        self._look_at, self._may_see_lag = 0.0, True

    def give_way(self) -> None:
        if (began := time.monotonic()) < self._look_at:
            return
        if strain := self._strain():
            longest = waiting.in_words(timedelta(seconds=LONGEST_PAUSE_SECONDS))
            log.info("%s: pausing for up to %s, since %s.", self._subject, longest, strain)
        while strain and time.monotonic() - began < LONGEST_PAUSE_SECONDS:
            waiting.note_progress(timedelta(seconds=SECONDS_BETWEEN_LOOKS))
            waiting.sleep(SECONDS_BETWEEN_LOOKS)
            strain = self._strain()
        self._look_at = time.monotonic() + SECONDS_BETWEEN_LOOKS

    def _strain(self) -> str | None:
        with self._session() as source:
            running = sum(int(count) for _, count in source.rows("SHOW GLOBAL STATUS LIKE 'Threads_running'"))
            if running - self._own_threads > MOST_THREADS_RUNNING:
                return f"MySQL is busy ({running:,} threads are running)"
            if (behind := self._seconds_behind(source)) > MOST_SECONDS_BEHIND:
                return f"MySQL's replication is {waiting.in_words(timedelta(seconds=behind))} behind"
        return None

    def _seconds_behind(self, source: Source) -> int:
        try:
            return replica.seconds_behind(source) if self._may_see_lag else 0
        except AccessError:  # polling needs no such grant
            self._may_see_lag = False
            return 0

"""Takes up a password that has rotated, and does not repeat a refused one until its user is locked."""

import threading
import time
from collections.abc import Callable
from copy import copy
from typing import Any

from airflow.sdk import Connection

from rowferry.errors import LoginRefusedError

SECONDS_FOR_A_TURN = 10  # the wait for another login; one that takes longer is stalled, not refused
PAUSES_SECONDS = (60, 900)  # before a second and a third try, since a secret may change before its server does


class LoginGuard:
    """For one Airflow connection, whose logins it runs one at a time."""

    def __init__(self, look_up: Callable[[], Connection], forget: Callable[[], None]) -> None:
        self._look_up, self._forget, self._turn = look_up, forget, threading.Lock()
        self._refusals: dict[tuple[object, ...], LoginRefusedError] = {}  # since the last login that worked
        self._pauses, self._again_at = iter(PAUSES_SECONDS), 0.0

    def attempt(self, log_in: Callable[[Connection], Any]) -> Any:
        has_turn = self._turn.acquire(timeout=SECONDS_FOR_A_TURN)
        try:
            return self._unless_refused(log_in)
        except LoginRefusedError:
            self._forget()
            return self._unless_refused(log_in)
        finally:
            if has_turn:
                self._turn.release()

    def _unless_refused(self, log_in: Callable[[Connection], Any]) -> Any:
        connection = self._look_up()
        if (refusal := self._refusals.get(details_of(connection))) and time.monotonic() < self._again_at:
            raise copy(refusal)
        try:
            opened = log_in(connection)
        except LoginRefusedError as error:
            self._refusals[details_of(connection)] = copy(error)
            self._again_at = time.monotonic() + next(self._pauses, float("inf"))
            raise
        self._refusals, self._pauses = {}, iter(PAUSES_SECONDS)
        return opened


def details_of(connection: Connection) -> tuple[object, ...]:
    return connection.host, connection.port, connection.login, connection.password, connection.extra

"""Takes up a password that has rotated, and does not repeat a refused one until its user is locked."""

import threading
import time
from collections.abc import Callable
from copy import copy
from typing import Any

from airflow.sdk import Connection

from rowferry.errors import LoginRefusedError

SECONDS_FOR_A_TURN = 10  # the wait for another login; one that takes longer is stalled, not refused
SECONDS_FOR_A_ROTATION = 10  # by which a secret may lag behind its server
PAUSES_SECONDS = (60, 900)  # before a second and a third try, since a secret may change before its server does


class LoginGuard:
    """For one Airflow connection, whose logins it runs one at a time."""

    def __init__(self, look_up: Callable[[], Connection], forget: Callable[[], None]) -> None:
        self._look_up, self._forget, self._turn = look_up, forget, threading.Lock()
        self._refusals: dict[tuple[object, ...], LoginRefusedError] = {}  # since the last login that worked
        self._pauses, self._again_at = iter(PAUSES_SECONDS), 0.0
        self._has_worked, self._rotation_ends_at = False, 0.0

    def attempt(self, log_in: Callable[[Connection], Any]) -> Any:
        has_turn = self._turn.acquire(timeout=SECONDS_FOR_A_TURN)
        try:
            return self._unless_refused(log_in)
        except LoginRefusedError:
            self._look_up_afresh()
            return self._unless_refused(log_in)
        finally:
            if has_turn:
                self._turn.release()

    def _look_up_afresh(self) -> None:
        """A login that has worked until now is probably being rotated, so its secret gets some time to follow."""
        if self._has_worked:
            self._has_worked, self._rotation_ends_at = False, time.monotonic() + SECONDS_FOR_A_ROTATION
        self._forget()
        while details_of(self._look_up()) in self._refusals and time.monotonic() < self._rotation_ends_at:
            time.sleep(1)
            self._forget()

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
        self._refusals, self._pauses, self._has_worked = {}, iter(PAUSES_SECONDS), True
        return opened


def details_of(connection: Connection) -> tuple[object, ...]:
    return connection.host, connection.port, connection.login, connection.password, connection.extra

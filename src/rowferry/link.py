"""A database connection whose statements can be abandoned by the caller, and are then ended on the server too."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Self

from rowferry import waiting
from rowferry.errors import ConflictError, RowferryError, StoppedError, TransientError

log = logging.getLogger(__name__)

LONGEST_LOGIN = timedelta(minutes=1)
# A NAT gateway drops an idle connection within minutes, and by default the first keepalive comes after two hours.
KEEPALIVE_IDLE_SECONDS, KEEPALIVE_INTERVAL_SECONDS, KEEPALIVE_PROBES = 60, 30, 5


@dataclass(frozen=True)
class Opened:
    connection: Any
    close: Callable[[], None]
    terminate: Callable[[], None]  # ends the session from another one; closing the socket would not stop its statement


class Link:
    """Connects on first use, and again after a failure. For one thread at a time."""

    def __init__(self, server: str, open: Callable[[], Opened]) -> None:
        self._server, self._open = server, open
        self._opened: Opened | None = None
        self.is_unreachable = False  # the last attempt to connect failed

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def is_open(self) -> bool:
        return self._opened is not None

    @property
    def is_worn(self) -> bool:
        """Whether to close it between two uses."""
        return False

    def close(self) -> None:
        opened, self._opened = self._opened, None
        if opened:
            opened.close()

    def call(self, action: Callable[[Any], waiting.Result], what: str) -> waiting.Result:
        """Runs `action(connection)`, which must raise rowferry errors. `what` describes it in waiting messages."""
        awaited = f"{self._server} to {what}"
        try:
            opened = self._opened = self._opened or self._connect()
            waiting.check(awaited)
            outcome = waiting.start(lambda: action(opened.connection))
            try:
                return waiting.result_of(outcome, awaited)
            finally:
                if not outcome.done():
                    self._abandon(opened, outcome)
        except RowferryError as error:
            if isinstance(error, StoppedError | TransientError) and not isinstance(error, ConflictError):
                self.close()  # so that the next caller inherits no transaction
            raise

    def _connect(self) -> Opened:
        awaited = f"{self._server} to accept a login"
        waiting.check(awaited)
        self.is_unreachable = True
        outcome = waiting.start(self._open)
        try:
            opened = waiting.result_of(outcome, awaited, LONGEST_LOGIN)
        except BaseException as error:
            if isinstance(error, RowferryError):
                error.is_outage = True
            outcome.add_done_callback(lambda late: None if late.exception() else late.result().close())
            raise
        self.is_unreachable = False
        return opened

    def _abandon(self, opened: Opened, outcome: Future[Any]) -> None:
        self._opened = None
        outcome.add_done_callback(lambda _: opened.close())  # the drivers cannot close during a call
        try:
            with waiting.tidying_up(briefly=True):
                waiting.wait_for(self._server, opened.terminate)
        except RowferryError:
            log.warning("The statement on %s could not be cancelled, and may run on.", self._server)

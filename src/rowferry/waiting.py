"""Waits that have a deadline, can be stopped, and log what they are waiting for.

Signals cannot interrupt the drivers, so each call to a server runs in a thread that the caller can abandon.
"""

import logging
import math
import os
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass
from datetime import timedelta
from functools import cache, partial
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from rowferry.errors import StoppedError, TransientError, machine_errors

log = logging.getLogger(__name__)

LONGEST_WAIT = timedelta(hours=6)  # where no deadline is set
FIRST_NOTICE_SECONDS = 10
_LONGEST_SILENCE_SECONDS = 600
_POLL_SECONDS = 0.1
_TIDY_UP_SECONDS = 4  # for each step. Airflow follows SIGTERM with SIGKILL after five.

Result = TypeVar("Result")
_Inbox = SimpleQueue[tuple[Callable[[], Any], Future[Any]]]

_IDLE_SECONDS = 60  # then a thread ends, so that a service does not keep all those of its busiest moment
_idle_threads: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle_threads.clear)  # a child has none of its parent's threads


@dataclass
class _Scope:
    """A deadline and stop flag shared by some work. It is polled, so a signal handler can stop it without a lock."""

    parent: "_Scope | None" = None
    subject: str = ""
    timeout: timedelta | None = None
    expires: float = math.inf
    is_stopped: Callable[[], bool] = lambda: False
    renews: bool = False  # progress starts its timeout again

    def lineage(self) -> list["_Scope"]:
        return [self, *(self.parent.lineage() if self.parent else ())]

    def ended(self) -> "_Scope | None":
        now = time.monotonic()
        return next((each for each in self.lineage() if now >= each.expires or each.is_stopped()), None)


_UNLIMITED = _Scope()
_current = ContextVar("rowferry_scope", default=_UNLIMITED)


@contextmanager
def _entered(scope: _Scope) -> Iterator[None]:
    token = _current.set(scope)
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def deadline(
    timeout: timedelta | None,
    subject: str = "",
    is_stopped: Callable[[], bool] = lambda: False,
    *,
    renews: bool = False,
) -> Iterator[None]:
    """Makes waits in the block fail a little before `timeout`, which leaves time to clean up.

    If it `renews`, the time counts from the last `note_progress`.
    """
    with _entered(_Scope(_current.get(), subject, timeout, _expiry(timeout), is_stopped, renews)), machine_errors():
        yield


def note_progress(silence: timedelta = timedelta(0)) -> None:
    """`silence` is how long the next step may rightly take with no sign of progress."""
    for scope in _current.get().lineage():
        if scope.renews and scope.timeout:
            scope.expires = max(scope.expires, _expiry(scope.timeout + silence))


def _expiry(timeout: timedelta | None) -> float:
    seconds = timeout.total_seconds() if timeout else math.inf
    return time.monotonic() + max(seconds * 0.9, seconds - 10)


@contextmanager
def outlasting_deadlines() -> Iterator[None]:
    """For work that goes on after its caller. It is still stopped with the caller."""
    flags = [scope.is_stopped for scope in _current.get().lineage()]
    with _entered(_Scope(is_stopped=lambda: any(flag() for flag in flags))):
        yield


@contextmanager
def tidying_up(*, briefly: bool = False) -> Iterator[None]:
    """Gives work that has been stopped, or has run out of time, a few seconds more."""
    scope = _current.get()
    if briefly or scope.ended():
        scope = _Scope(timeout=timedelta(seconds=_TIDY_UP_SECONDS), expires=time.monotonic() + _TIDY_UP_SECONDS)
    with _entered(scope):
        yield


def check(awaited: str) -> None:
    if not (ended := _current.get().ended()):
        return
    if ended.timeout is None or ended.is_stopped():
        raise StoppedError(f"Stopped while waiting for {awaited}. A load commits whole or not at all.")
    raise StoppedError(
        f"Timeout of {in_words(ended.timeout)} reached while waiting for {awaited}. A load commits whole or "
        "not at all. Check that server, or raise `timeout` (`execution_timeout` on a hand-written task)."
    )


def until(awaited: str, has_come: Callable[[float], object], at_most: timedelta | None = None) -> None:
    """Polls `has_come(seconds)`, which may block that long, until it returns true or the deadline passes."""
    scopes, began, notice_at = _current.get().lineage(), time.monotonic(), FIRST_NOTICE_SECONDS
    if at_most is None and not any(scope.timeout for scope in scopes):
        at_most = LONGEST_WAIT
    while not has_come(_POLL_SECONDS):
        check(awaited)
        waited = timedelta(seconds=time.monotonic() - began)
        if at_most and waited >= at_most:
            raise TransientError(f"Waited {in_words(at_most)} for {awaited}. Check that the server can be reached.")
        if waited.total_seconds() >= notice_at:
            subject = next((f"{scope.subject}: " for scope in scopes if scope.subject), "")
            log.info("%swaiting for %s (%s so far)", subject, awaited, in_words(waited))
            notice_at += min(2 * notice_at, _LONGEST_SILENCE_SECONDS)


@contextmanager
def holding(lock: "threading.Lock | threading.Semaphore", awaited: str) -> Iterator[None]:
    """Holds the lock for the block. The wait for it is one like `until`."""
    until(awaited, lambda seconds: lock.acquire(timeout=seconds))
    try:
        yield
    finally:
        lock.release()


def once(awaited: str, call: Callable[[], Result]) -> Callable[[], Result]:
    """Keeps the call's result. Threads that ask while it runs wait for it."""
    turn, kept = threading.Lock(), cache(call)

    def in_turn() -> Result:
        with holding(turn, awaited):
            return kept()

    return in_turn


def sleep(seconds: float) -> None:
    """Sleeps, but returns early if the work is stopped or times out. The next wait then raises the error."""
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0 and not _current.get().ended():
        time.sleep(min(left, _POLL_SECONDS))


def start(call: Callable[[], Result]) -> Future[Result]:
    """Runs the call in a daemon thread. Threads are reused, since starting one costs more than a short query."""
    try:
        inbox = _idle_threads.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="rowferry-call", daemon=True).start()
    outcome: Future[Result] = Future()
    inbox.put((partial(copy_context().run, call), outcome))
    return outcome


def _serve(inbox: _Inbox) -> None:
    while True:
        try:
            call, outcome = inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            with suppress(ValueError):  # `start` has just taken it
                _idle_threads.remove(inbox)
                return
            continue
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)
        del call, outcome
        _idle_threads.append(inbox)


def result_of(outcome: Future[Result], awaited: str, at_most: timedelta | None = None) -> Result:
    until(awaited, lambda seconds: wait([outcome], seconds).done, at_most)
    return outcome.result()


def wait_for(awaited: str, call: Callable[[], Result]) -> Result:
    check(awaited)
    return result_of(start(call), awaited)


def together(calls: Sequence[Callable[[], Result]], at_once: int | None = None) -> list[Result]:
    """Runs the calls in threads. The first failure, or Ctrl-C, stops the others, and is raised when they have ended."""
    failures: list[BaseException] = []

    def attempt(call: Callable[[], Result]) -> Result:
        if failures:
            raise failures[0]
        try:
            with machine_errors():
                return call()
        except BaseException as error:
            failures.append(error)
            raise

    with (
        _entered(_Scope(_current.get(), is_stopped=lambda: bool(failures))),
        ThreadPoolExecutor(at_once or len(calls) or 1, "rowferry") as pool,
    ):
        try:
            with machine_errors():
                outcomes = [pool.submit(copy_context().run, attempt, call) for call in calls]
            wait(outcomes)
        except BaseException as interruption:
            failures.insert(0, interruption)
    if failures:
        raise failures[0]
    return [outcome.result() for outcome in outcomes]


def in_words(duration: timedelta) -> str:
    minutes, seconds = divmod(round(duration.total_seconds()), 60)
    amounts = zip((*divmod(minutes, 60), seconds), ("h", "min", "s"), strict=True)
    return " ".join(f"{amount} {unit}" for amount, unit in amounts if amount) or "under a second"

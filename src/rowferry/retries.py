"""Bounded retries of steps that a server or another transaction interrupted."""

import logging
from collections.abc import Callable

from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from rowferry import waiting
from rowferry.errors import ConflictError, RowferryError, StaleError, TransientError, machine_errors
from rowferry.waiting import Result

log = logging.getLogger(__name__)

ATTEMPTS_AFTER_CONFLICTS = 10
ATTEMPTS_AFTER_FAILURES = 4


def until_first(overtaken: type[Exception], step: Callable[[], Result]) -> Result:
    """Retries the step immediately while it raises `overtaken`. Each time another load won, so the limit is high."""
    return Retrying(retry=retry_if_exception_type(overtaken), stop=stop_after_attempt(1000), reraise=True)(step)


def with_retries(step: Callable[[], Result]) -> Result:
    """Retries transient errors with backoff. Use it for a whole repeatable step, never inside a transaction."""

    def give_up(attempts: RetryCallState) -> bool:
        is_conflict = attempts.outcome and isinstance(attempts.outcome.exception(), ConflictError)
        return attempts.attempt_number >= (ATTEMPTS_AFTER_CONFLICTS if is_conflict else ATTEMPTS_AFTER_FAILURES)

    return Retrying(
        retry=retry_if_exception_type(TransientError),
        stop=give_up,
        sleep=waiting.sleep,
        wait=wait_random_exponential(multiplier=0.25, max=15),
        before_sleep=lambda attempts: log.info("Trying again: %s", attempts.outcome and attempts.outcome.exception()),
        reraise=True,
    )(machine_errors()(step))


def outcome_of(step: Callable[[], Result], also: type[RowferryError] | None = None) -> Result | RowferryError:
    """Returns a fault that is one table's, or of the kind `also`, so others can go on. Raises one that may pass."""
    try:
        with machine_errors():
            return step()
    except RowferryError as error:
        if error.retryable and not isinstance(error, (StaleError, also or StaleError)):
            raise
        return error

"""Runs the engine inside a task, so that the task can be stopped and is retried only where that can help."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from airflow.sdk.exceptions import AirflowFailException

from rowferry import garbage, waiting
from rowferry.airflow_client.internals.task_log import in_full, without_traceback
from rowferry.connections import Connections
from rowferry.errors import RowferryError

_MOST_TABLES_NAMED = 5


class GroupFailedError(RowferryError):
    """Some tables of a group could not go on. `errors` is by target."""

    def __init__(self, errors: Mapping[str, RowferryError], among: int) -> None:
        self.targets = sorted(errors)
        names = ", ".join(self.targets[:_MOST_TABLES_NAMED]) + ", ..." * (len(errors) > _MOST_TABLES_NAMED)
        causes = dict.fromkeys(error.marked for error in errors.values())
        super().__init__("\n".join([f"{len(errors):,} of {among:,} tables cannot go on: {names}.", *causes]))
        self.retryable = any(error.retryable for error in errors.values())


def failure(cause_and_cure: str) -> BaseException:
    """Returns an exception that fails the task with no retry."""
    return without_traceback(AirflowFailException(cause_and_cure))


@contextmanager
def task_connections(
    timeout: timedelta | None, is_killed: Callable[[], bool] = lambda: False, *, renews: bool = False, **s3_options: Any
) -> Iterator[Connections]:
    """Yields a task's connections. Our deadline precedes Airflow's, so the error can say what was being awaited."""
    try:
        with waiting.deadline(timeout, is_stopped=is_killed, renews=renews), garbage.collected_rarely():
            # Imported here, since parsing a DAG must not load the drivers, and Airflow's timer is already running.
            from rowferry.airflow_client.refused_logins import TaskConnections

            yield TaskConnections(**s3_options)
    except RowferryError as error:
        if error.retryable:
            without_traceback(error)
            raise
        raise failure(in_full(error)) from error

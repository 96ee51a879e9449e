"""Reads the next stretch of the log while a load is under way, as though that load were sure to commit."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from rowferry import waiting
from rowferry.errors import RowferryError
from rowferry.load.batch import Batch
from rowferry.outcomes import among, errors_among
from rowferry.retries import outcome_of
from rowferry.run.job import Job
from rowferry.run.loading import load
from rowferry.run.log.followed import Followed
from rowferry.run.reads import extract_all

_SECONDS_BETWEEN_READS = 1


def load_and_read_on(job: Job, after: Mapping[str, Followed], due_at: float) -> tuple[Job, Job | None]:
    """Returns the loaded job, and the next if that has staged any changes.

    `after` has the tables as the load will leave them. The read begins only if the load lasts beyond `due_at`, and
    goes on until the load ends, so the next load is no less fresh for it.
    """
    has_ended = threading.Event()
    request = replace(job.request, is_loading=lambda: not has_ended.wait(_SECONDS_BETWEEN_READS))
    reading = waiting.start(partial(_read, Job(job.group, request, after), has_ended.wait, due_at))
    try:
        loaded = load(job)
    except BaseException:
        has_ended.set()
        discard(reading.result())
        raise
    has_ended.set()
    return loaded, reading.result()


def discard(ahead: Job | None) -> None:
    if ahead:
        with waiting.tidying_up():
            ahead.discard(ahead.staged)


def _read(job: Job, has_ended: Callable[[float], bool], due_at: float) -> Job | None:
    """Leaves any fault for the next cycle to meet and report."""
    if has_ended(due_at - time.monotonic()):
        return None
    if isinstance(ahead := outcome_of(partial(extract_all, job), RowferryError), RowferryError):
        return None
    if among(ahead.staged, Batch) and not errors_among(ahead.staged):
        return ahead
    discard(ahead)
    return None

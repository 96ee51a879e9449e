"""Reads the next stretch of the log while a load is under way, as though that load were sure to commit."""

import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial, reduce

from rowferry import waiting
from rowferry.errors import RowferryError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.load.result import Result
from rowferry.outcomes import among, errors_among
from rowferry.retries import outcome_of
from rowferry.run.job import Job, Unchanged
from rowferry.run.loading import load
from rowferry.run.log.followed import Followed
from rowferry.run.reads import extract_all

_SECONDS_BETWEEN_READS = 1
_LOADS_AFTER_A_COPY = 2  # each is far shorter than the last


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


def load_copy(job: Job) -> Job:
    """Loads one table's copy, and then what was logged meanwhile, since a long load may outlast the log too."""
    ((id, followed),) = among(job.planned, Followed).items()
    ahead: Job | None = job
    results: list[Result] = []
    while ahead and (after := once_loaded(followed, ahead.staged[id])):
        followed, is_last = replace(after, is_due=True), len(results) == _LOADS_AFTER_A_COPY
        due_at = time.monotonic() + _SECONDS_BETWEEN_READS
        loaded, ahead = (load(ahead), None) if is_last else load_and_read_on(ahead, {id: followed}, due_at)
        outcome = loaded.staged[id]
        if not (isinstance(outcome, Result) and outcome.outcome == "loaded"):
            discard(ahead)
            if not results:
                return loaded
            break  # the next run meets that fault, if it lasts
        results.append(outcome)
    return replace(job, staged={id: reduce(Result.followed_by, results)})


def once_loaded(followed: Followed | None, staged: object) -> Followed | None:
    """The table as it will be once what it has staged is loaded."""
    if followed and isinstance(staged, Unchanged):
        return replace(followed, reached=staged.reached, is_due=False)
    if not (followed and isinstance(staged, Batch)):
        return None
    write, old = staged.write, followed.plan
    assert isinstance(write, ApplyChanges)
    recorded = old.state.recorded.but(checkpoint=write.end, signature=old.signature, latest_read_at=staged.read_at)
    after = replace(old, state=replace(old.state, recorded=recorded), hidden_now=(), reloads=False)
    if recorded.view_shape:
        after = replace(after, state=replace(after.state, recorded=recorded.but(view_shape=after.view_shape)))
    return Followed(after, followed.source, write.end, followed.server, is_due=False)


def discard(ahead: Job | None) -> None:
    if ahead:
        with waiting.tidying_up():
            ahead.discard(ahead.staged)


def _read(job: Job, has_ended: Callable[[float], bool], due_at: float) -> Job | None:
    """Leaves any fault for the next cycle to meet and report."""
    if has_ended(due_at - time.monotonic()):
        return None
    job = replace(job, request=replace(job.request, made_at=datetime.now(UTC)))
    if isinstance(ahead := outcome_of(partial(extract_all, job), RowferryError), RowferryError):
        return None
    if among(ahead.staged, Batch) and not errors_among(ahead.staged):
        return ahead
    discard(ahead)
    return None

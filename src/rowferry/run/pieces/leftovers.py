"""Finds the copies in pieces that are of no more use."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from rowferry.errors import DataError, RowferryError, StaleError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.planning.plan import Plan
from rowferry.run.pieces.record import Record
from rowferry.staging.area import JOB, StagingArea


def is_used_up(area: StagingArea, ended: Sequence[tuple[Batch, object]], folder: str) -> bool:
    """Takes the batches of one target, each with its load's outcome."""
    for batch, outcome in ended:
        if batch.pieces_folder == folder:
            return not isinstance(outcome, RowferryError) or _is_at_fault(batch, outcome)
    with suppress(RowferryError):
        job = Record.open(area, folder).job
        loaded = (batch for batch, outcome in ended if not isinstance(outcome, RowferryError))
        return bool(job.pieces) and any(_overtakes(batch, job.batch) for batch in loaded)
    return False


def _is_at_fault(batch: Batch, error: RowferryError) -> bool:
    """Further changes from the log bring a stale `binlog` copy up to date."""
    can_catch_up = isinstance(batch.write, ApplyChanges) and batch.write.stands_alone
    return isinstance(error, DataError if can_catch_up else (DataError, StaleError))


def _overtakes(loaded: Batch, copy: Batch) -> bool:
    """A repair may have put right what the pieces have wrong."""
    if not (loaded.origin == copy.origin and copy.read_at < loaded.read_at and loaded.coverage and copy.coverage):
        return False
    is_whole = loaded.write.covers_all_rows(loaded) and loaded.coverage.above_id is None
    return is_whole or loaded.coverage.signature != copy.coverage.signature


def remove_under_other_filter(area: StagingArea, plan: Plan) -> None:
    """They may have rows that its `where` hides. This never fails a run: the table's load removes them too."""
    if plan.table.where and plan.signature.rows != plan.state.recorded.signature.rows:
        with suppress(RowferryError):
            for record in map(partial(Record.open, area), area.folders_with(JOB)):
                if record.job.pieces and record.job.batch.owner.where != plan.owner.where:
                    record.remove()

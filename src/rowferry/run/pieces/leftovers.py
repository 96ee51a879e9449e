"""Says which copies in pieces a load has left of no use."""

from collections.abc import Sequence
from contextlib import suppress

from rowferry.errors import DataError, RowferryError, StaleError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.run.pieces.record import Record
from rowferry.staging.area import StagingArea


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
    return isinstance(error, DataError if isinstance(batch.write, ApplyChanges) else (DataError, StaleError))


def _overtakes(loaded: Batch, copy: Batch) -> bool:
    if not (loaded.origin == copy.origin and copy.started_at < loaded.started_at and loaded.coverage and copy.coverage):
        return False
    is_done = loaded.kind == "reload" or (copy.kind == "run" and loaded.write.covers_all_rows(loaded))
    return is_done or loaded.coverage.signature != copy.coverage.signature

"""The work of the two operators on `binlog` tables, which are read once and committed together."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from rowferry.airflow import handover, lineage
from rowferry.airflow.base import ConfiguredGroup
from rowferry.airflow.execution import GroupFailedError
from rowferry.airflow.runs import backfill_goes_on
from rowferry.binlog.server import LogServer
from rowferry.capture.followed import Followed
from rowferry.capture.group import Capture, Outcomes
from rowferry.capture.staged_group import StagedGroup
from rowferry.config import Table
from rowferry.errors import BatchGoneError, RowferryError
from rowferry.load.batch import Batch
from rowferry.replicate import Replicator, Result

log = logging.getLogger(__name__)


class _CaptureWithLineage(Capture):
    def __init__(self, steps: Replicator) -> None:
        super().__init__(steps)
        self.columns: Mapping[str, Sequence[lineage.Column]] = {}

    def plan(self, server: LogServer, tables: Sequence[Table]) -> Outcomes[Followed]:
        planned = super().plan(server, tables)
        self.columns = {n: lineage.columns_of(each.plan) for n, each in planned.items() if isinstance(each, Followed)}
        return planned


def extract(steps: Replicator, group: ConfiguredGroup, context: Context) -> dict[str, Any]:
    """Stages the tables that can go on, and returns totals. Unless none can, the load fails for the others."""
    if backfill_goes_on(context):
        raise AirflowSkipException("The binary log is read once, in the last run of the backfill.")
    capture, bucket = _CaptureWithLineage(steps), steps.config.staging.bucket
    staged = capture.extract(group.tables)
    batches = [each for each in staged.values() if isinstance(each, Batch)]
    with capture.discarded_on_failure(staged):
        if failure := _recorded_failure(capture, staged):
            if not batches:
                raise failure
            log.error("%s", failure)
        folder = StagedGroup.save(steps, staged, capture.columns).folder
        handover.announce(context, repr(group), bucket, folder)
    rows = sum(batch.statistics.rows for batch in batches)
    log.info("Staged %s rows of %s of %s tables.", f"{rows:,}", len(batches), len(staged))
    return {"rows": rows, "bytes": sum(batch.size for batch in batches), "url": f"s3://{bucket}/{folder}/"}


def load(
    steps: Replicator, group: ConfiguredGroup, context: Context
) -> tuple[list[lineage.Loaded], RowferryError | None]:
    """Returns the tables that were committed, and the failure of those that could not go on."""
    capture, outcomes = _CaptureWithLineage(steps), None
    if announced := handover.choose(context, handover.staged_upstream(context), repr(group)):
        with suppress(BatchGoneError):
            staged = StagedGroup.open(steps, announced.folder)
            outcomes, capture.columns = _load_staged(capture, staged, group.tables), staged.columns
    if outcomes is None:
        log.info("This run's staged rows are gone or out of date, so the log is read again for every table.")
        outcomes = capture.run(group.tables)
    loaded = [
        lineage.Loaded(result, capture.columns[name]) for name, result in outcomes.items() if isinstance(result, Result)
    ]
    return loaded, _recorded_failure(capture, outcomes)


def totals(results: Sequence[Result]) -> dict[str, Any]:
    """Returns a summary whose size does not grow with the number of tables."""
    counted = ("rows_read", "rows_written", "rows_gone", "bytes_staged", "zero_dates", "values_set_aside")
    return {
        "tables": dict(Counter(result.outcome for result in results)),
        **{name: sum(getattr(result, name) for result in results) for name in counted},
    }


def _load_staged(capture: Capture, staged: StagedGroup, tables: Sequence[Table]) -> Outcomes[Result]:
    steps = capture.steps
    try:
        outcomes = capture.load(staged.outcomes(steps, tables))
    except RowferryError as error:
        if not error.retryable:  # a retry takes the same batches
            staged.discard_batches(steps)
            staged.remove(steps)
        raise
    staged.remove(steps)
    return outcomes


def _recorded_failure(capture: Capture, outcomes: Mapping[str, object]) -> RowferryError | None:
    capture.record_failures(outcomes)
    errors = {name: each for name, each in outcomes.items() if isinstance(each, RowferryError)}
    if not errors:
        return None
    failure = GroupFailedError(errors, among=len(outcomes))
    failure.is_recorded = True  # for each table that is at fault, and not for the others
    return failure

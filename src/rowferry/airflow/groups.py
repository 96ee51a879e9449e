"""The work of the two operators on a group of tables, which are committed together."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException

from rowferry.airflow import handover, lineage
from rowferry.airflow.base import ConfiguredGroup
from rowferry.airflow.execution import GroupFailedError
from rowferry.airflow.reloads import check_reload, to_reload
from rowferry.airflow.runs import backfill_goes_on, interval_of
from rowferry.capture.group import Capture
from rowferry.capture.options import Options, Outcomes, errors_among
from rowferry.capture.staged_group import StagedGroup
from rowferry.capture.unchanged import sift
from rowferry.config import Config, Table
from rowferry.errors import BatchGoneError, RowferryError
from rowferry.load.batch import Batch
from rowferry.replicate import Replicator, Result

log = logging.getLogger(__name__)


def extract(steps: Replicator, group: ConfiguredGroup, context: Context) -> dict[str, Any]:
    """Stages the tables that can go on, and returns totals. Unless none can, the load fails for the others."""
    tables = tables_due(steps.config, group, context)
    capture, bucket = capture_for(steps, group, context), steps.config.staging.bucket
    reloaded = to_reload(context, group, tables)
    polled = [] if steps.config.consistent else [t for t in tables if not (t.follows_log or t.id in reloaded)]
    timeout = steps.config.timeout
    sifted = sift(steps, polled, interval_of(context, group), timeout)
    unchanged = sifted.record(steps, timeout)
    staged = capture.extract([table for table in tables if table.id not in unchanged], sifted.plans)
    unchanged |= capture.unchanged
    batches = [each for each in staged.values() if isinstance(each, Batch)]
    with capture.discarded_on_failure(staged):
        if failure := _recorded_failure(capture, staged):
            if not (batches or unchanged):
                raise failure
            log.error("%s", failure)
        folder = StagedGroup.save(steps, staged, columns_in(capture), unchanged).folder
        handover.announce(context, repr(group), bucket, folder)
    rows = sum(batch.statistics.rows for batch in batches)
    log.info("Staged %s rows of %s of %s tables.", f"{rows:,}", len(batches), len(tables))
    return {"rows": rows, "bytes": sum(batch.size for batch in batches), "url": f"s3://{bucket}/{folder}/"}


def load(
    steps: Replicator, group: ConfiguredGroup, context: Context
) -> tuple[list[lineage.Loaded], RowferryError | None]:
    """Returns the tables that were committed, and the failure of those that could not go on."""
    capture, tables, outcomes = capture_for(steps, group, context), group.tables_in(steps.config), None
    if announced := handover.choose(context, handover.staged_upstream(context), repr(group)):
        with suppress(BatchGoneError):
            staged = StagedGroup.open(steps, announced.folder)
            outcomes, columns = _load_staged(capture, staged, tables), staged.columns
    if outcomes is None:
        log.info("This run's staged rows are gone or out of date, so every table is read again.")
        outcomes, columns = capture.run(tables), columns_in(capture)
    loaded = [
        lineage.Loaded(result, columns.get(name, ())) for name, result in outcomes.items() if isinstance(result, Result)
    ]
    return loaded, _recorded_failure(capture, outcomes)


def tables_due(config: Config, group: ConfiguredGroup, context: Context) -> list[Table]:
    """With no table, the run still goes on, since the config's asset waits for every DAG."""
    check_reload(context, group, tables := group.tables_in(config))
    if not tables:
        log.info("No table matches the pattern yet.")
    if not any(table.cursor for table in tables) and backfill_goes_on(context):
        raise AirflowSkipException("These tables have no days, so they are read once, in the last run of the backfill.")
    return tables


def capture_for(steps: Replicator, group: ConfiguredGroup, context: Context) -> Capture:
    reload = to_reload(context, group, group.tables_in(steps.config))
    return Capture(steps, Options(reload, interval=interval_of(context, group), spares_unchanged=True))


def columns_in(capture: Capture) -> Mapping[str, Sequence[lineage.Column]]:
    return {name: lineage.columns_of(plan) for name, plan in capture.plans.items()}


def _load_staged(capture: Capture, staged: StagedGroup, tables: Sequence[Table]) -> Outcomes[Result]:
    steps = capture.steps
    try:
        if staged.table_ids != {table.id for table in tables}:
            raise BatchGoneError("The group's tables have changed since these rows were staged.")
        outcomes = capture.load(staged.outcomes(steps, [t for t in tables if t.id not in staged.unchanged]))
    except RowferryError as error:
        if not error.retryable:  # a retry takes the same batches
            staged.discard_batches(steps, staged.table_ids)
            staged.remove(steps)
        raise
    staged.remove(steps)
    return capture.with_waiting({**staged.unchanged, **outcomes})


def _recorded_failure(capture: Capture, outcomes: Mapping[str, object]) -> RowferryError | None:
    capture.record_failures(outcomes)
    if not (errors := errors_among(outcomes)):
        return None
    failure = GroupFailedError(errors, among=len(outcomes))
    failure.is_recorded = True  # for each table that is at fault, and not for the others
    return failure

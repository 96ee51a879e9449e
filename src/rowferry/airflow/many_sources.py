"""The work of a DAG's tasks on many sources: share them out, stage each share, and load all shares together."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from airflow.sdk import Context
from more_itertools import distribute, map_reduce

from rowferry.airflow import handover, lineage
from rowferry.airflow.base import ConfiguredGroup
from rowferry.airflow.execution import GroupFailedError
from rowferry.airflow.groups import capture_for, columns_in, tables_due
from rowferry.capture.group import Capture
from rowferry.capture.options import Outcomes, errors_among, rounds
from rowferry.capture.staged_group import StagedGroup
from rowferry.config import Table
from rowferry.errors import BatchGoneError, RowferryError
from rowferry.load.batch import Batch
from rowferry.replicate import Replicator, Result, targets
from rowferry.replicate.servers import Servers, in_words
from rowferry.retries import outcome_of

log = logging.getLogger(__name__)

Share = dict[str, Any]  # a connection's id, and some of its databases
Totals = dict[str, Any]
Columns = dict[str, Sequence[lineage.Column]]  # by the table's id


def share_out(servers: Servers, group: ConfiguredGroup, context: Context) -> list[Share]:
    """A server's `binlog` tables stay together, so that its log is read once."""
    tables = tables_due(servers.config, group, context)
    by_server = map_reduce((table for table in tables if table.id not in servers.absences), servers.of)
    everywhere, shares = len({table.origin for own in by_server.values() for table in own}), []
    for steps, own in by_server.items():
        databases = sorted({table.database for table in own})
        targets.made_ready(steps, own)  # or each task would hide a column, and discard the others' files
        tasks = max(steps.config.source.max_tasks * len(databases) // everywhere, 1)
        tasks = 1 if all(table.follows_log for table in own) else min(tasks, len(databases))
        shares += [{"conn_id": steps.conn_id, "databases": list(some)} for some in distribute(tasks, databases)]
    log.info("%s sources go to %s tasks.", f"{everywhere:,}", len(shares))
    return shares


def extract_share(steps: Replicator, group: ConfiguredGroup, databases: Sequence[str], context: Context) -> Totals:
    columns: Columns = {}
    tables = group.tables_in(steps.find_tables(databases))
    staged = _extract(capture_for(steps, group, context), tables, columns)
    return _hand_over(steps, group, staged, columns, context)


def extract_all(servers: Servers, group: ConfiguredGroup, context: Context) -> Totals:
    """For a hand-written DAG, which has one extract."""
    columns: Columns = {}
    tables = tables_due(servers.config, group, context)

    def extract(steps: Replicator, own: Sequence[Table]) -> Outcomes[Batch]:
        staged = outcome_of(partial(_extract, capture_for(steps, group, context), own, columns), RowferryError)
        return {} if isinstance(staged, RowferryError) else staged  # the load tries again, and reports it

    return _hand_over(servers.first, group, servers.on_each(tables, extract), columns, context)


def load(
    servers: Servers, group: ConfiguredGroup, context: Context
) -> tuple[list[lineage.Loaded], RowferryError | None]:
    """Commits what the extracts have staged. Then reads and loads whatever they have not, if its server is up."""
    tables, columns = group.tables_in(servers.config), Columns()
    outcomes = _load_staged(
        servers, tables, [each.folder for each in handover.of_shares(context, repr(group))], columns
    )

    def read_again(steps: Replicator, own: Sequence[Table]) -> Outcomes[Result]:
        log.info("%s tables of '%s' have no staged rows that can be loaded, and are read now.", len(own), steps.conn_id)
        found = (capture := capture_for(steps, group, context)).run(own)
        columns.update(columns_in(capture))
        return found

    outcomes |= servers.on_each([table for table in tables if table.id not in outcomes], read_again)
    for table in (each for each in tables if each.id not in outcomes):
        if isinstance(why := servers.absences[table.id], RowferryError):
            outcomes[table.id] = why
        else:
            log.warning("%s", in_words(table, why))
    servers.record_failures(outcomes)
    loaded = [
        lineage.Loaded(result, columns.get(table.id, ()), (servers.of(table).conn_id, f"{table.database}.{table.name}"))
        for table in tables
        if isinstance(result := outcomes.get(table.id), Result)
    ]
    if not (errors := errors_among(outcomes)):
        return loaded, None
    failure = GroupFailedError(errors, among=len(outcomes))
    failure.is_recorded, failure.retryable = True, not loaded and failure.retryable  # a retry would read all again
    return loaded, failure


def _extract(capture: Capture, tables: Sequence[Table], columns: Columns) -> Outcomes[Batch]:
    staged: Outcomes[Batch] = {}
    with capture.discarded_on_failure(staged):
        for some in rounds(tables):
            staged |= capture.extract(some)
            columns.update(columns_in(capture))
    for table in capture.out_of_date(tables, staged):  # the load reads these
        del staged[table.id]
    capture.record_failures(staged)
    return staged


def _hand_over(
    steps: Replicator, group: ConfiguredGroup, staged: Outcomes[Batch], columns: Columns, context: Context
) -> Totals:
    """Fails only if a retry may help, and nothing was staged. The load reports the tables that cannot go on."""
    batches, bucket = [each for each in staged.values() if isinstance(each, Batch)], steps.config.staging.bucket
    if errors := errors_among(staged):
        if (failure := GroupFailedError(errors, among=len(staged))).retryable and not batches:
            raise failure
        log.error("%s", failure)
    folder = StagedGroup.save(steps, staged, columns).folder
    handover.announce(context, repr(group), bucket, folder)
    return {"rows": sum(batch.statistics.rows for batch in batches), "url": f"s3://{bucket}/{folder}/"}


def _load_staged(
    servers: Servers, tables: Sequence[Table], folders: Sequence[str], columns: Columns
) -> Outcomes[Result]:
    """Leaves out the tables that have to be read again."""
    steps, by_id = servers.first, {table.id: table for table in tables}
    capture, lists = Capture(steps, tables=tables), list[StagedGroup]()
    staged: Outcomes[Batch] = {}
    for folder in folders:
        with suppress(BatchGoneError):
            lists.append(listed := StagedGroup.open(steps, folder))
            staged |= listed.outcomes(steps, [by_id[id] for id in listed.table_ids if id in by_id])
            columns.update(listed.columns)
    outcomes: Outcomes[Result] = {}
    for some in rounds(_whole_sources(servers, tables, staged)):
        outcomes |= capture.load({table.id: staged[table.id] for table in some})
    for table in capture.out_of_date(tables, outcomes):
        outcomes.pop(table.id, None)
    for listed in lists:
        listed.discard_batches(steps, listed.table_ids - outcomes.keys())
        listed.remove(steps)
    return outcomes


def _whole_sources(servers: Servers, tables: Sequence[Table], staged: Mapping[str, object]) -> list[Table]:
    """Returns the staged tables. Under `consistent`, not those of a source that has one more by now."""
    unstaged = {table.origin for table in tables if table.id not in staged and table.id not in servers.absences}
    return [t for t in tables if t.id in staged and not (servers.config.consistent and t.origin in unstaged)]

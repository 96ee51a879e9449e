"""A run of a config's tables, cut into tasks: the extracts plan and read, and the load commits what they hand over."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from airflow.sdk import Context
from airflow.sdk.exceptions import AirflowSkipException
from more_itertools import distribute, map_reduce

from rowferry.airflow import handover, lineage
from rowferry.airflow.base import Configured
from rowferry.airflow.execution import GroupFailedError
from rowferry.airflow.reloads import check_reload, to_reload
from rowferry.airflow.runs import backfill_goes_on, interval_of
from rowferry.config import Table
from rowferry.discover.absences import in_words
from rowferry.discover.catalog import Catalog
from rowferry.errors import BatchGoneError, RowferryError
from rowferry.load.batch import Batch
from rowferry.load.result import Result
from rowferry.outcomes import Outcomes, among, errors_among, merged
from rowferry.planning import targets
from rowferry.retries import outcome_of
from rowferry.run import partitions
from rowferry.run.aside import SetAsideError
from rowferry.run.failures import record_failures
from rowferry.run.groups import CommitGroup
from rowferry.run.handover import Listing, is_listing
from rowferry.run.job import Job, Select, Staged, Unchanged
from rowferry.run.loading import with_unchanged_recorded
from rowferry.run.pieces.record import Record
from rowferry.run.reads import extract_all
from rowferry.run.request import Request
from rowferry.run.runner import extract_and_load, run
from rowferry.servers import Servers

log = logging.getLogger(__name__)

Columns = dict[str, Sequence[lineage.Column]]  # by the table's id


def tables_due(catalog: Catalog, configured: Configured, context: Context) -> list[Table]:
    """With no table, the run still goes on, since the config's asset waits for every DAG."""
    check_reload(context, configured, tables := configured.tables_in(catalog))
    if not tables:
        log.info("No table matches the pattern yet.")
    if not any(table.cursor for table in tables) and backfill_goes_on(context):
        raise AirflowSkipException("A table that has no days is read once, in the last run of the backfill.")
    return tables


def share_out(catalog: Catalog, configured: Configured, context: Context) -> list[dict[str, Any]]:
    """Divides many sources among the mapped extracts. A server's log is read once, so its tables stay together."""
    tables, shares = catalog.present(tables_due(catalog, configured, context)), []
    everywhere = len({table.origin for table in tables})
    for conn_id, own in map_reduce(tables, lambda table: table.conn_id).items():
        databases = sorted({table.database for table in own})
        targets.made_ready(catalog, own)  # or each task would hide a column, and discard the others' files
        tasks = max(catalog.config.source.max_tasks * len(databases) // everywhere, 1)
        tasks = 1 if all(table.follows_log for table in own) else min(tasks, len(databases))
        shares += [{"conn_id": conn_id, "databases": list(some)} for some in distribute(tasks, databases)]
    log.info("%s sources go to %s tasks.", f"{everywhere:,}", len(shares))
    return shares


def extract(catalog: Catalog, configured: Configured, tables: Sequence[Table], context: Context) -> dict[str, Any]:
    """Stages the tables that can go on, and returns totals. The load fails for the others.

    If none can, this fails itself. A share of many sources does so only to be retried, or the load would read it again.
    """
    servers, columns = catalog.servers, Columns()

    def stage(job: Job) -> Outcomes[Staged]:
        _log_reads(job)
        columns.update(_columns_in(job))
        return with_unchanged_recorded(extract_all(job))

    request = replace(_request(configured, tables, context), is_for_handover=True)
    staged = run(catalog, request, stage)
    batches, set_aside = list(among(staged, Batch).values()), among(staged, SetAsideError)
    if set_aside:
        log.info("The load reads these whole, and keeps the others current meanwhile: %s", ", ".join(set_aside))
    if failure := _failure(configured, {id: each for id, each in staged.items() if id not in set_aside}):
        has_none = len(errors_among(staged)) == len(staged) and not set_aside
        if has_none and (failure.retryable or not catalog.config.source.has_many):
            raise failure
        log.error("%s", failure)
    is_one_batch = configured.is_one_table and batches  # which then needs no listing
    with Job(CommitGroup(catalog, catalog.tables), request).discarding_on_failure(staged):
        folder = batches[0].folder if is_one_batch else Listing.save(servers, staged, columns)
        own = {"columns": columns[tables[0].id], "is_resumed": batches[0].is_resumed} if is_one_batch else {}
        handover.announce(context, repr(configured), servers.bucket.name, folder, **own)
    rows, url = sum(batch.statistics.rows for batch in batches), f"{servers.bucket.url(folder)}/"
    log.info("Staged %s rows of %s of %s tables in %s", f"{rows:,}", len(batches), len(tables), url)
    return {"rows": rows, "bytes": sum(batch.size for batch in batches), "url": url}


def partition(catalog: Catalog, configured: Configured, context: Context) -> list[dict[str, Any]]:
    """Plans one table's run, and returns a value for each of its key ranges."""

    def start(job: Job) -> Outcomes[tuple[Select, Record]]:
        _log_reads(job)
        started = {id: (each, partitions.start(job.servers, each)) for id, each in among(job.planned, Select).items()}
        return {**started, **errors_among(job.staged)}

    request = replace(_request(configured, tables_due(catalog, configured, context), context), spares_unchanged=False)
    (outcome,) = run(catalog, request, start).values()
    if isinstance(outcome, RowferryError):
        raise outcome
    select, record = outcome
    folder, own = record.folder, {"columns": lineage.columns_of(select.plan), "is_resumed": record.job.batch.is_resumed}
    handover.announce(context, repr(configured), catalog.servers.bucket.name, folder, **own)
    return [{"folder": folder, "number": number} for number in range(len(record.job.conditions))]


def load(
    catalog: Catalog, configured: Configured, context: Context
) -> tuple[list[lineage.Loaded], RowferryError | None]:
    """Commits what was handed over, and reads again whatever of it is gone or stale.

    Returns the tables that were committed, and the failure of those that could not go on.
    """
    servers, tables = catalog.servers, configured.tables_in(catalog)
    listings = _listings(servers, configured, context)
    columns = merged(each.columns for each in listings)

    def commit(job: Job) -> Outcomes[Result]:
        if job.request.handed_over is None:
            log.info("%s tables have no staged rows that can be loaded, and are read again.", len(job.group.tables))
        columns.update(_columns_in(job))
        if not isinstance(done := outcome_of(partial(extract_and_load, job), RowferryError), RowferryError):
            return done
        # A retry would write nothing for these, so a failure of theirs would stay in the ledger.
        unchanged = {id: each for id, each in among(job.staged, Result).items() if each.is_unchanged}
        return {**dict.fromkeys(job.group.by_id, done), **unchanged}

    staged = merged(each.outcomes(servers, tables) for each in listings)
    request = replace(
        _request(configured, tables, context), handed_over=staged, counts_effects=True, is_after_handover=True
    )
    outcomes = run(catalog, request, commit)
    for table in (each for each in tables if each.id not in outcomes):
        if isinstance(why := catalog.absences[table.id], RowferryError):
            outcomes[table.id] = why
        else:
            log.warning("%s", in_words(table, why))
    record_failures(servers, tables, outcomes)
    results, failure = among(outcomes, Result), _failure(configured, outcomes)
    if failure and not all(each.is_unchanged for each in results.values()):
        failure.retryable = False  # a retry would read them all again
    for listing in listings if not (failure and failure.retryable) else ():  # a retry takes the same batches
        listing.remove(servers, unloaded=listing.batch_folders.keys() - (results.keys() & among(staged, Batch).keys()))
    loaded = [lineage.Loaded(results[t.id], columns.get(t.id, ()), t) for t in tables if t.id in results]
    return loaded, failure


def _request(configured: Configured, tables: Sequence[Table], context: Context) -> Request:
    reload = to_reload(context, configured, tables)
    return Request(tables, interval_of(context, configured), reload=reload, commits_together=True)


def _log_reads(job: Job) -> None:
    for plan in (each.plan for each in among(job.planned, Select).values() if not each.plan.table.origin):
        start = f"id {plan.ids.above}" if plan.ids.above else plan.span.lower or "its start"
        verb = "Reloading" if plan.reloads else "Reading"
        log.info("%s %s from %s to %s", verb, plan.table.source, start, plan.span.upper or "now")


def _columns_in(job: Job) -> Columns:
    return {id: lineage.columns_of(each.plan) for id, each in {**job.planned, **among(job.staged, Unchanged)}.items()}


def _listings(servers: Servers, configured: Configured, context: Context) -> list[Listing]:
    """The mapped extracts of many sources each have one."""
    staged, listings = [each for each in handover.staged_upstream(context) if each.address == repr(configured)], []
    chosen = staged if servers.config.source.has_many else [handover.choose(context, staged, repr(configured))]
    for each in filter(None, chosen):
        if configured.is_one_table and not is_listing(servers, each.folder):
            id = configured.entries[0].id
            resumed = [id] if each.is_resumed else []
            listings.append(Listing(batch_folders={id: each.folder}, columns={id: each.columns}, resumed=resumed))
        else:
            with suppress(BatchGoneError):
                listings.append(Listing.open(servers, each.folder))
    return listings


def _failure(configured: Configured, outcomes: Mapping[str, object]) -> RowferryError | None:
    if configured.is_one_table or not (errors := errors_among(outcomes)):
        return next(iter(errors_among(outcomes).values()), None)
    failure = GroupFailedError(errors, among=len(outcomes))
    failure.is_recorded = True  # for each table that is at fault, and not for the others
    return failure

"""The last step of a run: commits what a job has staged, and deletes its files."""

from collections.abc import Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import AccessError, BatchGoneError, RowferryError
from rowferry.load import guards, loader
from rowferry.load.batch import Batch
from rowferry.load.copier import ABANDON_PACKS_AFTER, Copier
from rowferry.load.keyless import LackingRowError
from rowferry.load.result import Result
from rowferry.model.withheld import where_digest
from rowferry.outcomes import Outcomes, among, errors_among
from rowferry.planning.leftovers import shown_by
from rowferry.retries import outcome_of
from rowferry.run import unchanged
from rowferry.run.job import Job, Staged, Unchanged
from rowferry.run.log import requests
from rowferry.run.pieces import leftovers as pieces
from rowferry.servers import Servers

_SLOWEST_BYTES_A_SECOND = 10e6  # of a load, which gives no sign of its progress


def load(job: Job) -> Job:
    """Commits the batches together, without those that are refused. Raises for a fault that is not one table's."""
    servers, group, batches = job.servers, job.group, among(job.staged, Batch)
    outdated = {id: _refusal_to_show(servers, group.by_id[id], batch) for id, batch in batches.items()}
    staged = group.with_waiting(job.staged | errors_among(outdated))
    # What was handed over stays in S3 for another try.
    with job.discarding_on_failure(batches if job.request.handed_over is None else {}):
        staged = group.with_waiting(staged | _commit(job, among(staged, Batch)))
    for own in map_reduce(batches, lambda id: group.by_id[id].target).values():
        area, abandon_after = servers.area(group.by_id[own[0]]), servers.config.staging.abandon_after
        is_used_up = partial(pieces.is_used_up, area, [(batches[id], staged[id]) for id in own])
        warnings = area.clean_up([batches[id].folder for id in own], abandon_after, is_used_up)
        for id in own:
            staged[id] = _with_warnings(_leaving_request(job, id, staged[id]), warnings)
    if batches and group.catalog.tables[1:]:
        servers.packs.clean_up(None, ABANDON_PACKS_AFTER)
    return replace(job, staged=staged)


def with_unchanged_recorded(job: Job) -> Outcomes[Staged]:
    found = among(job.staged, Unchanged)
    recorded = outcome_of(partial(unchanged.record, job.servers, found), RowferryError)
    return job.staged | (dict.fromkeys(found, recorded) if isinstance(recorded, RowferryError) else recorded)


def _commit(job: Job, batches: dict[str, Batch]) -> Outcomes[Result]:
    if not batches:
        return {}
    servers, by_id = job.servers, job.group.by_id
    waiting.note_progress(timedelta(seconds=sum(each.size for each in batches.values()) / _SLOWEST_BYTES_A_SECOND))
    is_asked = job.request.counts_effects
    wanted = {id: each.but(counts_effect=is_asked or each.write.needs_measuring(each)) for id, each in batches.items()}
    by_target = map_reduce(wanted, lambda id: servers.target(by_id[id]), wanted.__getitem__)
    copier = partial(Copier, bucket=servers.bucket, source=servers.copy_source, packs=servers.packs)
    # The servers of one command take turns at their shared targets, or each would keep planning again.
    with servers.turn_to_write() if servers.config.source.has_many else nullcontext(), servers.warehouse() as warehouse:
        return loader.load(warehouse, by_target, copier, job.group.with_waiting, _recent_looks(job, batches))


def _recent_looks(job: Job, batches: Mapping[str, Batch]) -> loader.Looks | None:
    """The plan's look at the targets will do to move their positions. The lock shows whether a load came since."""
    if not all(id in job.inspected and batch.write.is_idle(batch) for id, batch in batches.items()):
        return None
    states = (replace(job.inspected[id], now=max(job.inspected[id].now, each.read_at)) for id, each in batches.items())
    return map_reduce(states, lambda state: state.target)


def _refusal_to_show(servers: Servers, table: Table, batch: Batch) -> RowferryError | None:
    """The config may hide more now than when the batch was read."""
    if table.filters_rows and batch.owner.where not in (None, where_digest(table.where)):
        servers.area(table).discard(batch.folder)
        return guards.staged_under_other_filter(batch)
    if not (shown := shown_by(batch, table)):
        return None
    servers.area(table).discard(batch.folder)  # at once, whatever becomes of the other tables' load
    with suppress(AccessError):  # the next extract reports this, if it matters
        servers.originals(table).remove(shown)
    return guards.staged_before_hiding(batch, shown[0])


def _leaving_request(job: Job, id: str, outcome: Staged | RowferryError) -> Staged | RowferryError:
    """Leaves a reload or a resync to whichever process loads next, if this load could not do it or has found it due."""
    table, batch, request = job.group.by_id[id], job.staged[id], job.request
    if isinstance(outcome, LackingRowError) and isinstance(batch, Batch):
        return outcome_of(partial(requests.note_lacking_row, job.servers, table, batch), RowferryError) or outcome
    is_asked = table.follows_log and (id in request.reload or id in request.resync)
    if not (is_asked and isinstance(outcome, BatchGoneError)):
        return outcome
    assert isinstance(batch, Batch)
    is_left = outcome_of(partial(requests.leave, job.servers, table, batch), RowferryError)
    if isinstance(is_left, RowferryError):
        return is_left
    return requests.LeftToNextLoadError(outcome.marked) if is_left else outcome


def _with_warnings(outcome: Staged | RowferryError, warnings: list[str]) -> Staged | RowferryError:
    if isinstance(outcome, RowferryError):
        for warning in warnings:
            outcome.add_note(warning)
    return outcome.warning_of(warnings) if isinstance(outcome, Result) else outcome

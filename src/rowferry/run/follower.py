"""Runs `binlog` tables again and again. It remembers their plans, so an unchanged table costs the warehouse nothing."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from functools import partial
from itertools import starmap

from rowferry import waiting
from rowferry.binlog.server import LogServer
from rowferry.binlog.settings import cost_of_format
from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import ConfigError, RowferryError, StaleError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.load.result import Result
from rowferry.model.state import Checkpoint
from rowferry.names import table_id
from rowferry.outcomes import Outcomes, among, errors_among
from rowferry.planning.plan import Plan
from rowferry.redshift import summaries
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import placeholders, quote
from rowferry.redshift.target import TargetState
from rowferry.retries import outcome_of, with_retries
from rowferry.run import read_ahead
from rowferry.run.aside import Asides, SetAsideError
from rowferry.run.failures import record_failures
from rowferry.run.groups import CommitGroup
from rowferry.run.job import Job, Unchanged
from rowferry.run.loading import load
from rowferry.run.log.followed import Followed
from rowferry.run.log.requests import log_server
from rowferry.run.pace import LEAST_BILLED_SECONDS
from rowferry.run.planner import plan
from rowferry.run.reads import extract_all
from rowferry.run.request import Request
from rowferry.run.runner import extract_and_load, run, until_fresh
from rowferry.servers import Servers

SECONDS_BETWEEN_SAVES = 3600  # of the position of a table that does not change
SECONDS_BETWEEN_PLANS = 600  # of a table that does, to notice what the log does not show
SECONDS_BETWEEN_LISTINGS = 60  # of the log's files, which takes Aurora seconds and holds up its commits
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5, 300  # before a table that has failed is tried again


@dataclass
class _Memory:
    followed: Followed | None = None
    plan_until: float = 0
    left_as: TargetState | None = None  # by the last load, if the plan is only too old: the next needs no look
    loaded_at: float = 0  # when that load began
    saved_at: float = field(default_factory=time.monotonic)
    has_failed: bool | None = None  # `status` says so until its next load; None before the ledger has been asked
    paused_until: float = 0
    pause: float = FIRST_PAUSE_SECONDS

    def state_now(self) -> TargetState | None:
        """A plan tells by its state's clock whether MySQL has restarted since the last load."""
        if not (state := self.left_as):
            return None
        passed = timedelta(seconds=time.monotonic() - self.loaded_at)
        return replace(state, clock=state.clock + passed, now=state.now + passed)


class _LogFiles:
    """A server purges mostly as it begins a new file."""

    def __init__(self) -> None:
        self._names, self._until = list[str](), 0.0

    def has(self, server: LogServer, file: str) -> bool:
        if time.monotonic() >= self._until or server.newest_file not in self._names:
            self._names, self._until = server.files(), time.monotonic() + SECONDS_BETWEEN_LISTINGS
        return file in self._names


class Follower:
    """Takes the tables of one server."""

    def __init__(self, timeout: timedelta | None = None) -> None:
        self._timeout, self._asides = timeout, Asides()
        self._files = _LogFiles()
        self.level: Collection[str] = ()  # the ids of those that have all that was logged before the last `advance`
        self._memories: dict[tuple[str, str], _Memory] = {}
        self._ahead: dict[frozenset[str], Job] = {}  # what was staged during the last load, by its tables' ids

    def close(self) -> None:
        self._asides.close()
        while self._ahead:
            read_ahead.discard(self._ahead.popitem()[1])

    def advance(
        self, catalog: Catalog, tables: Sequence[Table], *, is_last: bool = False, next_at: float | None = None
    ) -> Outcomes[Result]:
        """Loads what is new, and returns the outcomes of the tables that were loaded or have failed.

        If a load lasts beyond `next_at`, on the monotonic clock, the log is read meanwhile for the next call.
        """
        earlier, self._ahead = self._ahead, {}
        self._memories = {(t.source, t.id): self._memories.get((t.source, t.id)) or _Memory() for t in tables}
        due = [t for t in tables if self._of(t).paused_until <= time.monotonic() and t not in self._asides]
        request = Request(due, leaves_large_copies=not catalog.config.consistent)
        try:
            outcomes = until_fresh(
                catalog, request, partial(self._attempt, {} if is_last else earlier, is_last, next_at)
            )
        except RowferryError:
            for memory in self._memories.values():
                memory.plan_until, memory.left_as = 0, None
            raise
        finally:
            for unused in earlier.values():
                read_ahead.discard(unused)
        for table in (each for each in due if isinstance(outcomes.get(each.id), SetAsideError)):
            del outcomes[table.id]
            if not is_last:
                with waiting.outlasting_deadlines():
                    self._asides.start(catalog.servers, table, partial(self._run_alone, catalog))
        results: Outcomes[Result] = {**among(outcomes, Result), **errors_among(outcomes), **self._asides.ended()}
        self.record_failures(catalog, tables, results)
        self.level = {table.id for table in due if table not in self._asides} - errors_among(results).keys()
        for memory in (self._of(table) for table in tables if isinstance(results.get(table.id), RowferryError)):
            memory.paused_until = time.monotonic() + memory.pause
            memory.pause = min(2 * memory.pause, LONGEST_PAUSE_SECONDS)
        return results

    def is_copying(self, table: Table) -> bool:
        return table in self._asides

    def checkpoint_of(self, table: Table) -> Checkpoint | None:
        return followed.stored if (followed := self._of(table).followed) else None

    def record_failures(self, catalog: Catalog, tables: Sequence[Table], outcomes: Mapping[str, object]) -> None:
        record_failures(catalog.servers, tables, outcomes)
        for table in (each for each in tables if each.id in outcomes):
            self._of(table).has_failed = isinstance(outcomes[table.id], RowferryError)

    def has_unsaved_files(self, server: LogServer) -> bool:
        """Whether a table's stored position is in an earlier file, and no table waits for a long read."""
        known = [each.followed for each in self._memories.values()]
        going_on = (each for each in known if each and not (each.obstacle or each.doubt))
        places = [each.stored.position.place for each in going_on if each.stored]
        return len(places) == len(known) and any(place and place.file != server.newest_file for place in places)

    def _run_alone(self, catalog: Catalog, table: Table) -> Outcomes[Result]:
        """A copy that is only stopped is no failure, and its outcome is then never asked for."""
        return run(catalog, Request([table], timeout=self._timeout, records_failures=False), extract_and_load)

    def _of(self, table: Table) -> _Memory:
        return self._memories.setdefault((table.source, table.id), _Memory())

    def _attempt(
        self,
        earlier: dict[frozenset[str], Job],
        is_last: bool,
        next_at: float | None,
        request: Request,
        group: CommitGroup,
    ) -> Outcomes[object]:
        memories, ids = {table.id: self._of(table) for table in group.tables}, frozenset(group.by_id)
        known = _known(memories)
        if ids in earlier and all(known.get(id) is each for id, each in earlier[ids].planned.items()):
            job = earlier.pop(ids)
        elif due := with_retries(
            partial(_if_behind, _planned(group, request, memories), memories, self._files, is_last)
        ):
            job = _with_positions_only(extract_all(due)) if is_last else extract_all(due)
        else:
            return {}
        loaded = self._load(_with_lost_loads_stale(job, known), memories, next_at)
        may_sleep = not is_last and (next_at is None or next_at > time.monotonic() + LEAST_BILLED_SECONDS)
        if may_sleep and among(loaded.staged, Result) and not errors_among(loaded.staged):
            outcome_of(partial(_planned, group, request, memories), RowferryError)  # or the next cycle would wake it
        return {**loaded.staged}

    def _load(self, job: Job, memories: Mapping[str, _Memory], next_at: float | None) -> Job:
        loading = {id: read_ahead.once_loaded(memory.followed, job.staged[id]) for id, memory in memories.items()}
        after = among(loading, Followed)
        is_ordinary = after.keys() == memories.keys() and not any(map(_outdates_plan, job.staged.values()))
        for memory in memories.values():
            memory.loaded_at = time.monotonic()
        if next_at is not None and is_ordinary and among(job.staged, Batch):
            loaded, ahead = read_ahead.load_and_read_on(job, after, next_at)
        else:
            loaded, ahead = load(job), None
        for id, outcome in loaded.staged.items():
            _remember(memories[id], after.get(id), job.staged[id], outcome)
        if ahead and all(each.plan_until for each in memories.values()):
            self._ahead[frozenset(memories)] = ahead
        else:
            read_ahead.discard(ahead)
        return loaded


def _if_behind(job: Job, memories: Mapping[str, _Memory], files: _LogFiles, is_last: bool) -> Job | None:
    """Returns the job with the tables as they are remembered, or None if there is nothing to read or to report."""
    with log_server(job.group.catalog, job.group.tables[0].conn_id) as server:
        server.check_has_no_filter()  # it may have restarted since the plan was made
        for cost in cost_of_format(server):
            raise ConfigError(f"`follow` would compare whole tables without pause; `rowferry run` works. {cost}")
        is_due = partial(_is_due, server, files, is_last)
        planned = {
            id: replace(memory.followed, is_due=is_due(memory))
            for id, memory in memories.items()
            if memory.followed and id in job.planned
        }
        is_current = not job.staged and all(_is_current(server, each) for each in planned.values())
    return None if is_current else replace(job, planned=planned)


def _known(memories: Mapping[str, _Memory]) -> dict[str, Followed]:
    return {id: each.followed for id, each in memories.items() if each.followed and each.plan_until}


def _planned(group: CommitGroup, request: Request, memories: Mapping[str, _Memory]) -> Job:
    """Plans the tables that have no plan, and remembers those."""
    known, seen = _known(memories), {id: state for id, each in memories.items() if (state := each.state_now())}
    for memory in memories.values():
        memory.left_as = None
    job = plan(group, request, {**seen, **known})
    for id, new in among(job.planned, Followed).items():
        if id not in known:
            old = memories[id].followed
            memories[id].followed = replace(new, reached=old.reached) if old and old.stored == new.stored else new
            memories[id].plan_until = time.monotonic() + SECONDS_BETWEEN_PLANS
    unasked = {id: each for id, each in among(job.planned, Followed).items() if memories[id].has_failed is None}
    failed = _failed_earlier(job.servers, [each.plan for each in unasked.values()])
    for id in unasked:
        memories[id].has_failed = id in failed
    return job


def _failed_earlier(servers: Servers, plans: Sequence[Plan]) -> set[str]:
    """A shared target's state tells only of its latest source."""
    failed = {each.table.id for each in plans if each.state.has_failed and not each.table.origin}
    if shared := {each.table.target for each in plans if each.table.origin and each.state.recorded.checkpoint}:
        ask = partial(summaries.failing_sources, schema=servers.config.target.schema_name, tables=shared)
        failed.update(starmap(table_id, servers.in_warehouse(ask)))
    return failed


def _is_current(server: LogServer, followed: Followed) -> bool:
    position = followed.reached.position if followed.reached else None
    is_there = position and (position.server, position.place) == (server.identity, server.first_end)
    has_work = followed.obstacle or followed.doubt or followed.repairs or followed.is_due
    return bool(is_there) and not has_work and followed.server == server.fingerprint


def _is_due(server: LogServer, files: _LogFiles, is_last: bool, memory: _Memory) -> bool:
    """Whether to load an unchanged table: to put news on record, or lest a restart need a purged file."""
    assert memory.followed
    stored = memory.followed.stored
    place = stored.position.place if stored and stored.position.server == server.identity else None
    if memory.followed.plan.hidden_now or memory.followed.plan.outdates_view or memory.has_failed or not place:
        return True
    is_old = time.monotonic() - memory.saved_at > SECONDS_BETWEEN_SAVES
    return place.file != server.newest_file and (is_last or is_old or not files.has(server, place.file))


def _with_positions_only(job: Job) -> Job:
    """Stopping loads no change, since the reason may be an edit of the config that hides it."""
    changed = {id: each for id, each in among(job.staged, Batch).items() if not each.write.is_idle(each)}
    job.discard(changed)
    left = {id: Unchanged(each.plan, reached=each.reached) for id, each in among(job.planned, Followed).items()}
    return replace(job, staged=job.staged | {id: left[id] for id in changed})


def _with_lost_loads_stale(job: Job, known: Mapping[str, Followed]) -> Job:
    """A restore of the warehouse undoes loads, and so does `retire`. Only its own next load would tell a table so."""
    quiet = {id: known[id].stored for id in among(job.staged, Unchanged) if id in known}
    last_loads = sorted({stored.batch_id for stored in quiet.values() if stored and stored.batch_id})
    if not (last_loads and among(job.staged, Batch)):
        return job
    ledger = quote(job.servers.config.target.schema_name, LEDGER)
    retired = f"SELECT table_name AS name, MAX(sequence) AS retired_in FROM {ledger} WHERE kind = 'retire' GROUP BY 1"
    sql = (
        f"SELECT COUNT(DISTINCT batch_id) FROM {ledger} LEFT JOIN ({retired}) AS retired ON name = table_name "
        f"WHERE batch_id IN ({placeholders(last_loads)}) AND sequence > COALESCE(retired_in, 0)"
    )
    with job.discarding_on_failure(job.staged):
        found = outcome_of(partial(job.servers.in_warehouse, lambda warehouse: warehouse.rows(sql, last_loads)))
    if found == [(len(last_loads),)]:  # the ledger itself may be gone
        return job
    lost = StaleError("The warehouse has lost some loads, as after a restore from a snapshot. Run it again.")
    return replace(job, staged=job.staged | dict.fromkeys(quiet, lost))


def _outdates_plan(staged: object) -> bool:
    write = staged.write if isinstance(staged, Batch) else None
    return isinstance(write, ApplyChanges) and bool(write.mended or write.is_complete or write.was_altered)


def _remember(memory: _Memory, after: Followed | None, staged: object, outcome: object) -> None:
    """Only an ordinary load leaves the plan good for the next."""
    if not (after and isinstance(outcome, Unchanged | Result)):
        memory.plan_until = 0
        return
    memory.followed = after
    if isinstance(outcome, Result):
        memory.saved_at, memory.pause = time.monotonic(), FIRST_PAUSE_SECONDS
        is_ordinary = outcome.outcome == "loaded" and not (_outdates_plan(staged) or outcome.schema_changes)
        if not (is_ordinary and time.monotonic() < memory.plan_until):
            memory.plan_until, memory.left_as = 0, outcome.left_as if is_ordinary else None

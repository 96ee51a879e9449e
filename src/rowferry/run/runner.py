"""Runs a request: plans, extracts and loads each of its groups, and again whatever was stale."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import timedelta
from functools import partial
from typing import Any, cast

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.discover.catalog import Catalog
from rowferry.errors import RowferryError, StaleError
from rowferry.load.batch import Batch
from rowferry.load.result import Result
from rowferry.outcomes import Outcomes, Value, among, errors_among, merged
from rowferry.retries import outcome_of
from rowferry.run.aside import SetAsideError, beside_the_others
from rowferry.run.failures import record_failures
from rowferry.run.groups import CommitGroup, commit_groups
from rowferry.run.job import Job, Unchanged
from rowferry.run.loading import load, with_unchanged_recorded
from rowferry.run.log.followed import Followed
from rowferry.run.log.requests import LeftToNextLoadError
from rowferry.run.planner import plan
from rowferry.run.read_ahead import load_copy
from rowferry.run.reads import extract_all
from rowferry.run.request import Request
from rowferry.run.unchanged import Changed, briefly, find_unchanged
from rowferry.servers import SERVERS_AT_ONCE

FRUITLESS_ATTEMPTS = 10
_LARGE_GROUPS_AT_ONCE = 2  # on one server of many sources: its log, and its polled tables
_TIME_FOR_A_SHARED_COMMIT, _TIME_FOR_A_SMALL_TABLE = timedelta(minutes=1), timedelta(seconds=5)

Sink = Callable[[Job], Outcomes[Value]]  # does the rest of a planned job


def extract_and_load(job: Job) -> Outcomes[Result]:
    job = extract_all(job)
    is_one_copy = len(job.staged) == 1 and any(each.pieces_folder for each in among(job.staged, Batch).values())
    outcomes = with_unchanged_recorded(load_copy(job) if is_one_copy and among(job.planned, Followed) else load(job))
    return {**among(outcomes, Result), **errors_among(outcomes)}


def run(catalog: Catalog, request: Request, sink: Sink[Value]) -> Outcomes[Value]:
    """Returns an outcome for each table that is not absent, and for those that had to move with them."""
    groups = commit_groups(catalog, request)
    found = _compared(catalog, request, groups)
    outcomes: Outcomes[Value] = {}
    if unchanged := among(found, Unchanged):  # if the ledger does not take them, they are left to load
        job = Job(CommitGroup(catalog, [each.plan.table for each in unchanged.values()]), request, staged={**unchanged})
        outcomes = briefly(request, partial(sink, job)) or {}
        outcomes = {id: each for id, each in outcomes.items() if not isinstance(each, RowferryError)}
    plans = {id: each.plan for id, each in among(found, Changed).items()}
    request = replace(request, small={id for id, each in among(found, Changed).items() if each.is_small})

    def attempt(request: Request, group: CommitGroup) -> Outcomes[Value]:
        known = {table.id: plans.pop(table.id) for table in group.tables if table.id in plans}
        done = outcome_of(lambda: sink(plan(group, request, known)), RowferryError)
        return dict.fromkeys(group.by_id, done) if isinstance(done, RowferryError) else done

    def run_once(request: Request, group: CommitGroup) -> Outcomes[Value]:
        tables = [table for table in group.tables if table.id not in outcomes]
        patience, renews = _patience(group, request.timeout), not group.may_split
        with ExitStack() as display, waiting.deadline(patience, group.subject, renews=renews):
            shown = {table.target: table for table in tables}
            progress = {target: display.enter_context(request.display(table)) for target, table in shown.items()}
            leaves = bool(tables[1:]) and not (group.at_one_instant or request.is_dry_run)
            own = replace(request, tables=tables, progress=progress, leaves_large_copies=leaves)
            found = until_fresh(catalog, own, attempt)
            if request.records_failures and not (request.is_dry_run or group.may_split):
                record_failures(catalog.servers, tables, found)
        return found

    def run_group(group: CommitGroup) -> Outcomes[Value]:
        own = run_once(request, group)
        if among(own, SetAsideError) and not request.is_for_handover:
            return _with_those_set_aside(group, request, own, run_once)
        # The fault may be that of another table, such as one whose target is locked.
        failed = [table for table in group.tables if group.may_split and isinstance(own.get(table.id), RowferryError)]
        return own | for_each_group([CommitGroup(catalog, [table]) for table in failed], run_group)

    return outcomes | for_each_group(commit_groups(catalog, request), run_group)


def _with_those_set_aside(
    group: CommitGroup,
    request: Request,
    first: Outcomes[Any],
    run_once: Callable[[Request, CommitGroup], Outcomes[Any]],
) -> Outcomes[Any]:
    """Only a run that loads comes here, so its outcomes are results."""
    unstaged = replace(request, handed_over=None)
    plain = replace(unstaged, reload=(), resync=(), adopt=(), allow_mass_delete=())
    return beside_the_others(
        group.catalog.servers,
        group.tables,
        first,
        alone=lambda table: run_once(unstaged, CommitGroup(group.catalog, [table])),
        again=lambda tables: run_once(plain, CommitGroup(group.catalog, tables)) if tables else {},
    )


def until_fresh(
    catalog: Catalog, request: Request, attempt: Callable[[Request, CommitGroup], Outcomes[Value]]
) -> Outcomes[Value]:
    """Reads again the tables that another load, an ALTER or an erasure has made stale.

    Not a repair, though: what it was to put right may have changed as well. A table whose copy an earlier run began is
    read again for what has changed since.
    """
    outcomes: Outcomes[Value] = {}
    resumed: dict[str, Result] = {}
    fruitless = 0
    while request.tables and fruitless < FRUITLESS_ATTEMPTS:
        groups = commit_groups(catalog, request)
        outcomes |= (latest := for_each_group(groups, partial(attempt, request)))
        stale, left = among(latest, StaleError).keys() - request.repairs.keys(), among(latest, LeftToNextLoadError)
        behind = {id: each for id, each in among(latest, Result).items() if each.is_resumed and id not in resumed}
        fruitless, resumed = fruitless + (len(stale) >= len(request.tables)), resumed | behind
        request = replace(
            request,
            tables=[table for group in groups for table in group.tables if table.id in stale or table.id in behind],
            reload=[id for id in request.reload if id not in left and id not in behind],
            resync=[id for id in request.resync if id not in left],
            handed_over=None,
        )
    caught_up = {id: each for id, each in among(outcomes, Result).items() if resumed.get(id, each) is not each}
    return outcomes | {id: cast(Value, resumed[id].followed_by(each)) for id, each in caught_up.items()}


def for_each_group(
    groups: Sequence[CommitGroup], work: Callable[[CommitGroup], Mapping[str, Value]]
) -> dict[str, Value]:
    """No server waits for another."""

    def on_one_server(own: Sequence[CommitGroup]) -> dict[str, Value]:
        servers = own[0].catalog.servers
        at_once = _LARGE_GROUPS_AT_ONCE if servers.config.source.has_many else servers.max_connections
        return merged(waiting.together([partial(work, group) for group in own], at_once))

    by_server = map_reduce(groups, lambda group: group.tables[0].conn_id).values()
    return merged(waiting.together([partial(on_one_server, own) for own in by_server], SERVERS_AT_ONCE))


def _patience(group: CommitGroup, timeout: timedelta | None) -> timedelta | None:
    if not group.may_split:
        return timeout
    ample = _TIME_FOR_A_SHARED_COMMIT + _TIME_FOR_A_SMALL_TABLE * len(group.tables)
    return min(ample, timeout / 4) if timeout else ample


def _compared(catalog: Catalog, request: Request, groups: Sequence[CommitGroup]) -> dict[str, Unchanged | Changed]:
    """This spans the groups, so that a hundred unchanged tables cost the warehouse what one does."""
    is_plain = request.spares_unchanged and request.handed_over is None and not request.repairs
    asked = {*request.reload, *request.adopt}
    alone = (table for group in groups if is_plain and not group.at_one_instant for table in group.tables)
    tables = [table for table in alone if not (table.follows_log or table.origin or table.id in asked)]
    return find_unchanged(catalog, request, tables) if tables else {}

"""Compares each table of a request, has those that differ repaired together, and records the verdicts."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from more_itertools import chunked

from rowferry import waiting
from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import RowferryError
from rowferry.load.result import Result
from rowferry.outcomes import Outcomes, Value, among, errors_among, for_each, merged
from rowferry.planning import targets
from rowferry.redshift.target import TargetState
from rowferry.retries import outcome_of
from rowferry.run.groups import CommitGroup, commit_groups
from rowferry.run.log.requests import noting_incomplete_log
from rowferry.run.request import Request
from rowferry.run.runner import extract_and_load, for_each_group, run
from rowferry.verify.report import Report
from rowferry.verify.table import Compared, Options, check_is_no_mass_change, compare, conclude

TABLES_IN_A_REPAIR = 50  # each holds its differences in open files until then


def verify(catalog: Catalog, request: Request, options: Options) -> Outcomes[Report]:
    chosen = {table.id for table in request.tables}

    def of_group(group: CommitGroup) -> Outcomes[Report]:
        tables = (table for table in group.tables if table.id in chosen)
        return merged(
            _verified(catalog, replace(request, tables=t), options) for t in chunked(tables, TABLES_IN_A_REPAIR)
        )

    return for_each_group(commit_groups(catalog, request), of_group)


def _verified(catalog: Catalog, request: Request, options: Options) -> Outcomes[Report]:
    servers, states = catalog.servers, _inspected(catalog, request, [table for table in request.tables if table.origin])

    def each_of(tables: Sequence[Table], step: Callable[[Table], Value]) -> Outcomes[Value]:
        def in_time(table: Table) -> Value:
            subject = str(servers.target(table))
            with waiting.deadline(request.timeout, subject, renews=True), noting_incomplete_log(catalog, table.conn_id):
                return step(table)

        return for_each(tables, lambda t: outcome_of(partial(in_time, t), RowferryError), servers.max_connections)

    def compared(table: Table) -> Compared:
        with request.display(table) as progress:
            own = compare(catalog, table, states.get(table.id), options, progress)
        files.callback(own.found.close)
        return own

    with ExitStack() as files:
        outcomes = each_of(request.tables, compared)
        found = among(outcomes, Compared)
        tables = [table for table in request.tables if table.id in found]
        differing = [table for table in tables if options.repair and found[table.id].can_be_repaired]
        guarded = () if options.allow_mass_delete else differing
        refused = errors_among(each_of(guarded, lambda table: check_is_no_mass_change(servers, found[table.id])))
        wanted = replace(request, tables=[table for table in differing if table.id not in refused])
        repairs = _repaired(catalog, wanted, found, options) | refused
    reports = each_of(tables, lambda table: conclude(catalog, table, found[table.id], options, repairs.get(table.id)))
    return reports | errors_among(outcomes)


def _inspected(catalog: Catalog, request: Request, tables: Sequence[Table]) -> Outcomes[TargetState]:
    with waiting.deadline(request.timeout, "the targets"):
        states = outcome_of(partial(targets.inspected, catalog, tables), RowferryError)
    return {table.id: states for table in tables} if isinstance(states, RowferryError) else states


def _repaired(catalog: Catalog, request: Request, found: dict[str, Compared], options: Options) -> Outcomes[Result]:
    polled = [table for table in request.tables if not table.follows_log]
    repairs = {table.id: found[table.id].as_repair(catalog.servers) for table in polled}
    results = run(catalog, replace(request, tables=polled, repairs=repairs), extract_and_load)
    if ids := [table.id for table in request.tables if table.follows_log]:
        tables, deleting = _with_loaded_neighbours(catalog, request), ids if options.allow_mass_delete else ()
        resync = replace(request, tables=tables, resync=ids, allow_mass_delete=deleting, spares_unchanged=False)
        results |= {id: each for id, each in run(catalog, resync, extract_and_load).items() if id in ids}
    return results


def _with_loaded_neighbours(catalog: Catalog, request: Request) -> list[Table]:
    """A resync moves a table to the log's end, so the other `binlog` tables of its source go there too."""
    own = {table.id: table for table in request.tables if table.follows_log}
    origins = dict.fromkeys(table.origin for table in own.values())
    others = [t for origin in origins for t in catalog.present_in(origin) if t.follows_log and t.id not in own]
    states = among(_inspected(catalog, request, others), TargetState)
    return [*own.values(), *(t for t in others if t.id not in states or states[t.id].recorded.checkpoint)]

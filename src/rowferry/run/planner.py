"""The first step of a run: looks at a group's tables and targets, hides what has to be, and settles what to read."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import partial

from rowferry.binlog.server import LogServer
from rowferry.binlog.settings import cost_of_format
from rowferry.config import Table
from rowferry.errors import BatchGoneError, RowferryError, SchemaError
from rowferry.load import guards
from rowferry.load.replace_days import ReplaceDays
from rowferry.load.writes import RepairKeys
from rowferry.outcomes import Outcomes, among, errors_among, for_each
from rowferry.planning import leftovers, targets
from rowferry.planning.plan import Plan, plan_table
from rowferry.redshift.target import TargetState
from rowferry.retries import outcome_of, with_retries
from rowferry.run.aside import check_is_not_locked
from rowferry.run.groups import CommitGroup
from rowferry.run.job import Job, Select
from rowferry.run.log.followed import Followed
from rowferry.run.log.requests import log_server
from rowferry.run.pieces.leftovers import remove_under_other_filter
from rowferry.run.request import Repair, Request
from rowferry.run.unchanged import needs_new_checkpoint
from rowferry.servers import Servers


def plan(group: CommitGroup, request: Request, known: Mapping[str, Plan | Followed | TargetState] = {}) -> Job:
    """Reuses what is `known` of the tables. Raises for a fault that is not one table's."""
    if request.handed_over is not None:
        gone = BatchGoneError("The staged rows are gone, or the tables have changed since. Extract them again.")
        return Job(group, request, staged={t.id: request.handed_over.get(t.id, gone) for t in group.tables})
    catalog, servers = group.catalog, group.catalog.servers
    followed = {id: each for id, each in among(known, Followed).items() if id in group.by_id}
    plans = {id: each for id, each in among(known, Plan).items() if each.is_recent}
    plans |= {id: each.plan for id, each in request.repairs.items()}
    tables = [table for table in group.tables if table.id not in followed]
    seen = among(known, TargetState)
    unplanned = [table for table in tables if table.id not in plans and table.id not in seen]
    if request.is_dry_run:
        states, hidden = targets.inspected(catalog, unplanned), dict[str, tuple[str, ...]]()
    else:
        states, hidden = targets.made_ready(catalog, unplanned, request.adopt)
    # One look at the clock serves all. Sources that share a read time can also share their statements.
    began = servers.clock() if any(not table.follows_log for table in tables) else None

    def planned(table: Table) -> Plan | Select:
        options = {"reload": table.id in request.reload, "adopt": table.id in request.adopt}
        interval, state = None if table.follows_log else request.interval, states.get(table.id) or seen.get(table.id)
        has_position = isinstance(state, TargetState) and state.recorded.checkpoint and not options["reload"]
        if request.leaves_large_copies and table.follows_log and not has_position:
            check_is_not_locked(servers, table)
        own = plans.get(table.id) or plan_table(catalog, table, interval, state=state, **options)
        own = own if request.is_dry_run else targets.hide(catalog, replace(own, hidden_now=hidden.get(table.id, ())))
        if table.follows_log:
            return own
        assert began
        return _select(group, request, own, began)

    def outcome(table: Table) -> Plan | Select | RowferryError:
        """A fault that may pass does not leave one `binlog` table behind the others."""
        return outcome_of(partial(planned, table), None if table.follows_log else RowferryError)

    outcomes: Outcomes[Plan | Select | Followed] = {**for_each(tables, outcome, servers.max_connections)}
    ready = among(outcomes, Plan) | {id: each.plan for id, each in among(outcomes, Select).items()}
    for own in () if request.is_dry_run else {each.table.target: each for each in ready.values()}.values():
        leftovers.remove_late_ones(servers, own)
        remove_under_other_filter(servers.area(own.table), own)
    if logged := list(among(outcomes, Plan).values()):
        outcomes |= with_retries(partial(_followed, group, request, logged))
    found: dict[str, Select | Followed] = {**followed, **among(outcomes, Followed), **among(outcomes, Select)}
    looks = {id: each.inspected for id, each in ready.items() if id in states and each.hides_as_recorded}
    return Job(group, request, found, {**errors_among(outcomes)}, looks)


def _select(group: CommitGroup, request: Request, plan: Plan, began: datetime) -> Select:
    """The read time is taken before any snapshot. Tables at one instant find their ids within theirs."""
    servers, layout, conn_id = group.catalog.servers, plan.described.layout, plan.table.conn_id
    repair, finds_ids_later = request.repairs.get(plan.table.id), group.at_one_instant and not request.is_dry_run
    with servers.source(conn_id) as source, servers.unless_down(conn_id):
        if layout.id_cursor and not (repair or finds_ids_later):
            plan = servers.in_warehouse(lambda warehouse: plan.with_ids(source, warehouse, warehouse.clock()))
        plan.check_source(source)
        times = {"source_clock": source.clock(), "read_at": plan.read_time(began)}
    select = Select(plan, plan.batch(servers.area(plan.table).new_folder(plan.table.hiding)).but(**times))
    # With no key and no cursor, only a full copy can repair a table.
    return _repairing(servers, select, repair) if repair and (layout.key or layout.cursor) else select


def _repairing(servers: Servers, select: Select, repair: Repair) -> Select:
    plan, batch = select.plan, select.batch
    servers.in_warehouse(partial(guards.check_key, state=plan.state, batch=batch, repairing=True))
    if plan.state.recorded.may_reveal(plan.signature):
        raise SchemaError(
            f"A column of {plan.table.source} has left or moved, and only a run can keep the view from `takeover` "
            "right. Nothing was repaired. Use `rowferry run` first."
        )
    write = batch.write.but(repaired_days=tuple(repair.days)) if isinstance(batch.write, ReplaceDays) else RepairKeys()
    batch = batch.but(kind="repair", coverage=None, newest_in_source=repair.newest_in_source, write=write)
    return Select(plan, batch, repair)


def _followed(group: CommitGroup, request: Request, plans: Sequence[Plan]) -> Outcomes[Followed]:
    """Looks up all that reading the log needs."""
    may_stay = request.spares_unchanged and all(table.follows_log for table in group.tables)

    def followed(server: LogServer, plan: Plan) -> Followed:
        plan = replace(plan, described=replace(plan.described, warnings=(*plan.described.warnings, *costs)))
        own = Followed.of(server, plan, resyncs=plan.table.id in request.resync)
        return replace(own, is_due=not may_stay or needs_new_checkpoint(server.identity, server.first_end, own))

    with log_server(group.catalog, plans[0].table.conn_id) as server:
        server.check_has_no_filter()
        costs = cost_of_format(server)
        return {plan.table.id: outcome_of(partial(followed, server, plan)) for plan in plans}

"""Stages what one server's log has for a job's tables."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial

from rowferry.config import Table
from rowferry.errors import StaleError
from rowferry.load.batch import Batch
from rowferry.mysql.session import Source
from rowferry.outcomes import Outcomes, errors_among, for_each
from rowferry.retries import outcome_of
from rowferry.run.job import Job, Select, Staged, Unchanged
from rowferry.run.log.copied import CopiedTable
from rowferry.run.log.copying import copied_in_pieces, drop_if_outdated
from rowferry.run.log.followed import Followed
from rowferry.run.log.keyless import KeylessTable
from rowferry.run.log.reading import Reading
from rowferry.run.log.requests import log_server
from rowferry.run.log.table import CapturedTable

ReadBeside = Callable[[Source, Sequence[Select]], Outcomes[Staged]]


def read_log(
    job: Job, followed: Sequence[Followed], beside: Sequence[Select], read_beside: ReadBeside
) -> Outcomes[Staged]:
    servers, request, conn_id = job.servers, job.request, followed[0].plan.table.conn_id
    with servers.unless_down(conn_id):
        copied = {each.plan.table.id: outcome_of(partial(copied_in_pieces, job, each)) for each in followed}
    staged: Outcomes[Staged] = {**errors_among(copied)}

    def hold_back() -> None:
        own = {id: each.error or each for id, each in tables.items()}
        held = errors_among(job.group.with_waiting({**{s.plan.table.id: s for s in beside}, **own, **staged}))
        staged.update({id: error for id, error in held.items() if id not in staged})
        for id in held.keys() & tables.keys():
            tables[id].error = held[id]

    def select_beside(source: Source) -> None:
        if unread := [each for each in beside if each.plan.table.id not in staged]:
            staged.update(read_beside(source, unread))

    def captured(table: Followed) -> CapturedTable:
        if isinstance(copy := copied[table.plan.table.id], CopiedTable):
            copy.error = outcome_of(partial(copy.check_goes_on, server))
            return copy
        kind = CapturedTable if table.plan.described.layout.key else KeylessTable
        return kind(servers, table, request.progress_of(table.plan.table), request.most_rows_resynced)

    def sealed(table: Table) -> Batch:
        own = tables[table.id]
        end = ends[own].but(unlogged=server.unlogged)
        return own.files.area.seal(own.batch(end, read_at, allow_mass_delete=table.id in request.allow_mass_delete))

    with servers.unless_down(conn_id), log_server(job.group.catalog, conn_id) as server, ExitStack() as on_failure:
        if not all(each.holds_for(server) for each in followed):
            replaced = StaleError(f"MySQL connection '{conn_id}' now reaches another server, or a restarted one.")
            return {each.plan.table.id: replaced for each in followed}
        began = time.monotonic()
        tables = {each.plan.table.id: captured(each) for each in followed if each.plan.table.id not in staged}
        on_failure.callback(job.discard, staged)
        for each in tables.values():
            on_failure.callback(each.files.discard)
        reading = Reading(servers, server, list(tables.values()), select_beside if beside else None)
        if request.is_loading:
            ends = reading.read_ahead(request.is_loading)
        else:
            ends = reading.carry_out(hold_back, leaves_large_copies=request.leaves_large_copies)
        for each in tables.values():
            drop_if_outdated(job, each.followed, each.error)
        hold_back()
        for id, each in tables.items():
            if each.error:
                each.files.discard()
            elif not (each.has_changed or each.followed.is_due):
                if each.has_undecided_rows:
                    each.files.discard()
                staged[id] = Unchanged(each.followed.plan, reached=ends[each])
        if due := [each.table for id, each in tables.items() if id not in staged]:
            read_at = servers.clock() - timedelta(seconds=time.monotonic() - began)
            staged.update(for_each(due, sealed, servers.max_connections))
        on_failure.pop_all()
    return staged

"""Stages what one server's log has for a job's tables."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from datetime import timedelta
from functools import partial

from rowferry.binlog.server import LogServer
from rowferry.config import Table
from rowferry.errors import StaleError
from rowferry.extract.pieces import Size
from rowferry.load.batch import Batch
from rowferry.model.state import Checkpoint
from rowferry.mysql.session import Source
from rowferry.outcomes import Outcomes, among, errors_among, for_each
from rowferry.retries import outcome_of
from rowferry.run.aside import SetAsideError
from rowferry.run.job import Job, Select, Staged, Unchanged
from rowferry.run.log.followed import Followed
from rowferry.run.log.keyless import KeylessTable
from rowferry.run.log.pieces.copying import Copy, candidate_of, drop_if_outdated
from rowferry.run.log.pieces.table import OutdatedCopyError
from rowferry.run.log.reading import Reading
from rowferry.run.log.requests import log_server
from rowferry.run.log.table import CapturedTable

ReadBeside = Callable[[Source, Sequence[Select]], Outcomes[Staged]]


def read_log(
    job: Job, followed: Sequence[Followed], beside: Sequence[Select], read_beside: ReadBeside
) -> Outcomes[Staged]:
    """A table that has to be read in pieces ends the read. All tables read the log again once it has them."""
    servers, conn_id = job.servers, followed[0].plan.table.conn_id
    copies: Outcomes[Copy] = {}
    while True:
        with servers.unless_down(conn_id):
            with log_server(job.group.catalog, conn_id) as server:
                if not all(each.holds_for(server) for each in followed):
                    replaced = f"MySQL connection '{conn_id}' now reaches another server, or a restarted one."
                    return {each.plan.table.id: StaleError(replaced) for each in followed}
                stretch = _Stretch(job, server, followed, copies, beside, read_beside)
                if (staged := stretch.staged()) is not None:
                    return staged
            for id, copy in stretch.begun.items():
                copies[id] = outcome_of(copy.completed) if isinstance(copy, Copy) else copy
                if drop_if_outdated(job, job.group.by_id[id], copies[id]):
                    del copies[id]


class _Stretch:
    def __init__(
        self,
        job: Job,
        server: LogServer,
        followed: Sequence[Followed],
        copies: Outcomes[Copy],
        beside: Sequence[Select],
        read_beside: ReadBeside,
    ) -> None:
        self._job, self._request, self._server = job, job.request, server
        self._beside, self._read_beside, self._copies = beside, read_beside, among(copies, Copy)
        self._staged: Outcomes[Staged] = {**errors_among(copies)}
        self._began = time.monotonic()
        unread = (each for each in followed if each.plan.table.id not in self._staged)
        self._tables = {each.plan.table.id: self._captured(each) for each in unread}
        self.begun: Outcomes[Copy] = {}  # why the log has to be read again

    def staged(self) -> Outcomes[Staged] | None:
        """Returns None if it has `begun` a copy, or found one outdated."""
        select_beside = self._select_beside if self._beside else None
        reading = Reading(self._job.servers, self._server, list(self._tables.values()), select_beside)
        with ExitStack() as on_failure:
            on_failure.callback(self._discard)
            if self._request.is_loading:
                ends = reading.read_ahead(self._request.is_loading)
            else:
                reading.start()
                if self._turns_to_pieces(reading):
                    return None
                ends = reading.finish(self._hold_back)
            self._seal(ends)
            on_failure.pop_all()
        return self._staged

    def _captured(self, table: Followed) -> CapturedTable:
        if copy := self._copies.get(table.plan.table.id):
            copied = copy.table()
            copied.error = outcome_of(partial(copied.check_goes_on, self._server))
            return copied
        kind = CapturedTable if table.plan.described.layout.key else KeylessTable
        progress = self._request.progress_of(table.plan.table)
        return kind(self._job.servers, table, progress, self._request.most_rows_resynced)

    def _turns_to_pieces(self, reading: Reading) -> bool:
        """One table at a time, since a copy's log is staged only while its pieces are read."""
        errors = {id: each.error for id, each in self._tables.items()}
        self.begun |= among(errors, OutdatedCopyError)
        for id, table in list(self._tables.items()):
            if not self.begun and table.is_lost:
                table.error = table.error or outcome_of(partial(self._begin_or_set_aside, reading, id))
        return bool(self.begun)

    def _begin_or_set_aside(self, reading: Reading, id: str) -> None:
        job, request, table = self._job, self._request, self._tables[id]
        may_share = request.is_for_handover and not (job.group.at_one_instant or table.table.origin)
        is_shared = may_share and table.table.shards > 1 and table.can_be_set_aside and table.followed.needs_copy
        leaves = request.leaves_large_copies and table.can_be_set_aside
        if (is_shared or not leaves) and (candidate := candidate_of(job, table)):
            end = reading.pause()[table].but(unlogged=self._server.unlogged)
            copy = outcome_of(partial(Copy, job, table, end, candidate, is_shared=is_shared))
            self.begun[id] = SetAsideError() if is_shared and isinstance(copy, Copy) else copy
            if isinstance(copy, Copy):  # its files are now the copy's
                del self._tables[id]
        elif leaves and Size.of(self._server.source, table.followed.plan.described).is_large:
            raise SetAsideError

    def _hold_back(self) -> None:
        own = {id: each.error or each for id, each in self._tables.items()}
        beside = {each.plan.table.id: each for each in self._beside}
        held = errors_among(self._job.group.with_waiting({**beside, **own, **self._staged}))
        self._staged.update({id: error for id, error in held.items() if id not in self._staged})
        for id in held.keys() & self._tables.keys():
            self._tables[id].error = held[id]

    def _select_beside(self, source: Source) -> None:
        if unread := [each for each in self._beside if each.plan.table.id not in self._staged]:
            self._staged.update(self._read_beside(source, unread))

    def _seal(self, ends: dict[CapturedTable, Checkpoint]) -> None:
        servers, staged = self._job.servers, self._staged

        def sealed(table: Table) -> Batch:
            own, may_delete = self._tables[table.id], table.id in self._request.allow_mass_delete
            end = ends[own].but(unlogged=self._server.unlogged)
            batch = own.batch(end, read_at, allow_mass_delete=may_delete)
            return own.files.area.seal(batch.but(asked_at=self._request.made_at))

        for id in self._copies.keys() & self._tables.keys():
            drop_if_outdated(self._job, self._tables[id].table, self._tables[id].error)
        self._hold_back()
        for id, each in self._tables.items():
            if each.error:
                each.files.discard()
            elif not (each.has_changed or each.followed.is_due):
                if each.has_undecided_rows:
                    each.files.discard()
                staged[id] = Unchanged(each.followed.plan, reached=ends[each])
        if due := [each.table for id, each in self._tables.items() if id not in staged]:
            read_at = servers.clock() - timedelta(seconds=time.monotonic() - self._began)
            staged.update(for_each(due, sealed, servers.max_connections))

    def _discard(self) -> None:
        for each in self._tables.values():
            each.files.discard()
        self._job.discard(self._staged)

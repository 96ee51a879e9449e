"""The job that follows the binary log."""

import threading
from dataclasses import replace

from rowferry.config import Table
from rowferry.discover.absences import in_words, is_stand_in
from rowferry.errors import RowferryError
from rowferry.run.follow import Cycle, Following, follow
from rowferry.servers import Servers
from rowferry.service.health import Known
from rowferry.service.job import LoadingJob, Shift


class FollowingJob(LoadingJob):
    name, longest_pause_seconds = "the binary log", 16

    def __init__(self, shift: Shift) -> None:
        super().__init__(shift)
        self._turn = threading.Lock()  # each server has a thread

    def takes(self, table: Table) -> bool:
        return table.follows_log

    def work(self, servers: Servers) -> None:
        shift, catalog = self.shift, self.discovered(servers)
        self.known = self.as_found(catalog, self.chosen_in(catalog))
        chosen = shift.asked.tables, shift.asked.sources
        for results in follow(
            catalog, Following(*chosen, shift.pace, self.config.timeout, shift.stop.is_set, self._note)
        ):
            shift.report(results)

    def _note(self, cycle: Cycle) -> None:
        with self._turn:
            found = self.as_found(cycle.catalog, cycle.tables)
            own = {id: _after(each, cycle) for id, each in found.items() if each.table.conn_id == cycle.conn_id}
            others = (self._unlisted(each, cycle) for id, each in self.known.items() if id not in own)
            self.known = {each.table.id: each for each in others if each} | own
        if not cycle.has_failed:
            self.note_success()

    def _unlisted(self, known: Known, cycle: Cycle) -> Known | None:
        table = known.table
        if table.conn_id != cycle.conn_id:
            return known
        if is_stand_in(self.config, table):  # it stays if no source has a table that the config names
            targets = {each.target for each in (*cycle.tables, *(e.table for e in self.known.values() if e.checkpoint))}
            return known if known.fault and not (table.pattern or table.target in targets) else None
        if not (known.checkpoint or known.has_vanished):
            return None
        return replace(known, unread=("vanished", in_words(table, "vanished")))


def _after(known: Known, cycle: Cycle) -> Known:
    id = known.table.id
    known = replace(known, checkpoint=cycle.checkpoints.get(id) or known.checkpoint)
    if isinstance(error := cycle.outcomes.get(id), RowferryError):
        return known.failing(error)
    if id in cycle.level:
        return known.current_as_of(cycle.began_at)
    if id in cycle.copying:
        return replace(known, fault=None) if known.checkpoint else known.current_as_of(None)
    return known

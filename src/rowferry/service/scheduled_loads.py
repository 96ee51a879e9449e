"""The job that loads the polled tables of one schedule."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from rowferry.config import Table
from rowferry.discover.absences import in_words
from rowferry.discover.catalog import Catalog
from rowferry.errors import RowferryError
from rowferry.model.window import BEGINNING
from rowferry.run.failures import record_failures
from rowferry.run.request import Request
from rowferry.run.results import result_of
from rowferry.run.runner import extract_and_load, run
from rowferry.servers import Servers
from rowferry.service.health import Fault, Known
from rowferry.service.job import LoadingJob, Shift
from rowferry.service.timetable import Timetable
from rowferry.status.status import table_statuses


class ScheduledLoads(LoadingJob):
    def __init__(self, shift: Shift, schedule: str) -> None:
        self.name, self._schedule = f"the loads at '{schedule}'", schedule
        super().__init__(shift)
        self._timetable, self._examined = Timetable(self.config, "load", schedule), set[str]()
        self._own_faults: dict[str, Fault | None] | None = None  # while one of the whole job covers them

    def takes(self, table: Table) -> bool:
        return not table.follows_log and table.schedule == self._schedule

    def is_due(self) -> bool:
        return self._timetable.is_time_to_look()

    def note_fault(self, error: RowferryError) -> None:
        self._own_faults = self._own_faults or {id: each.fault for id, each in self.known.items()}
        super().note_fault(error)

    def work(self, servers: Servers) -> None:
        catalog, timetable = self.discovered(servers), self._timetable
        tables = catalog.present(chosen := list(filter(self.takes, self.chosen_in(catalog))))
        with self.stoppably(self.config.timeout):
            timetable.look(servers, tables)
            if own := self._own_faults:
                self.known, self._own_faults = {id: replace(e, fault=own.get(id)) for id, e in self.known.items()}, None
            known = self._with_ledger(catalog, tables, self.as_found(catalog, chosen))
        gone = (
            each for id, each in self.known.items() if id not in known and each.fresh_as_of and not each.table.origin
        )
        known |= {
            each.table.id: replace(each, unread=("vanished", in_words(each.table, "vanished")))
            for each in gone
            if each.table.pattern
        }

        def is_wanted(table: Table) -> bool:
            """Only a DAG can tell when the DAGs in `wait_for` have ended."""
            is_due = timetable.is_due(table) or known[table.id].fault or not known[table.id].fresh_as_of
            return bool(is_due) and timetable.may_try(table) and not table.wait_for

        due, now = list(filter(is_wanted, tables)), datetime.now(UTC)
        self.known, self.has_worked = known | {t.id: replace(known[t.id], loading_since=now) for t in due}, True
        try:
            known |= self._load(catalog, due, known) if due else {}
        finally:
            self.known = known
        if any(each.fault and not each.unread for each in self.known.values()):
            self.come_again()  # to try it once more, or to see that someone else has
        else:
            self.note_success()

    def _with_ledger(self, catalog: Catalog, tables: Sequence[Table], known: dict[str, Known]) -> dict[str, Known]:
        """A table's whole status is read once. After that, the time of its last load will do."""
        new = [table for table in tables if table.id not in self._examined]
        for table in (each for each in tables if each.id in self._examined):
            own, done_at = known[table.id], self._timetable.turns[table.id].done_at
            if done_at and done_at > (own.fault.since if own.fault else own.fresh_as_of or BEGINNING):
                known[table.id] = own.current_as_of(done_at)
        for table, status in zip(new, table_statuses(catalog, new, datetime.now(UTC)), strict=True):
            # It may pass until a try of this job's has shown otherwise.
            fault = (known[table.id].fault or Fault(status.failure.cause, may_pass=True)) if status.failure else None
            known[table.id] = replace(known[table.id].current_as_of(status.fresh_as_of), fault=fault)
        self._examined = {table.id for table in tables}
        return known

    def _load(self, catalog: Catalog, tables: Sequence[Table], known: Mapping[str, Known]) -> dict[str, Known]:
        servers, began_at = catalog.servers, datetime.now(UTC)
        with self.stoppably():
            request = Request(tables, counts_effects=True, records_failures=False, timeout=self.config.timeout)
            outcomes = run(catalog, request, extract_and_load)
        if self.shift.stop.is_set():  # that is no table's failure
            outcomes = {id: each for id, each in outcomes.items() if not isinstance(each, RowferryError)}
        with self.stoppably(self.config.timeout):
            record_failures(servers, catalog.tables, outcomes)
        self._timetable.note(outcomes)
        self.shift.report([result_of(servers, t, outcomes[t.id]) for t in catalog.tables if t.id in outcomes])
        return {
            id: known[id].failing(each) if isinstance(each, RowferryError) else known[id].current_as_of(began_at)
            for id, each in outcomes.items()
            if id in known
        }

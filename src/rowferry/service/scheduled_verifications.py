"""The job that verifies and repairs the tables of one `verify_schedule`."""

import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import partial

from rowferry import waiting
from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import ColumnsBehindError, RowferryError
from rowferry.outcomes import among, errors_among
from rowferry.redshift.summaries import Summary, read_summaries
from rowferry.run.request import Request
from rowferry.servers import Servers
from rowferry.service.health import Fault, Trouble
from rowferry.service.job import Job, Shift
from rowferry.service.timetable import Timetable
from rowferry.verify.report import Report, repairs_in_words, summary_of
from rowferry.verify.table import Options
from rowferry.verify.verifier import verify

log = logging.getLogger(__name__)

_ALL_TABLES = ""  # in place of a table's id


class ScheduledVerifications(Job):
    def __init__(self, shift: Shift, schedule: str) -> None:
        super().__init__(shift)
        self.name, self._schedule = f"the verifications at '{schedule}'", schedule
        self._timetable = Timetable(self.config, "verification", schedule)
        self._faults: dict[str, tuple[str, Fault]] = {}  # by the table's id, each with the name of what has failed
        self.has_worked = True  # the loads decide whether the service can start

    def is_due(self) -> bool:
        return self._timetable.is_time_to_look()

    def work(self, servers: Servers) -> None:
        catalog, timetable = self.discovered(servers), self._timetable
        tables = [each for each in catalog.present(self.chosen_in(catalog)) if each.repair_schedule == self._schedule]
        with self.stoppably(self.config.timeout):
            timetable.look(servers, tables)
        done = {id: turn.done_at for id, turn in timetable.turns.items()}
        self._faults = {
            id: each
            for id, each in self._faults.items()
            if id in done and not ((at := done[id]) and at > each[1].since)
        }
        if due := [table for table in tables if timetable.is_due(table) and timetable.may_try(table)]:
            self._verify(catalog, due)
        self._note_differences(servers, [table for table in tables if done[table.id] or table in due])
        self._publish()
        if self._faults or self.health.differences[self.name]:
            self.come_again()  # to try once more, or to see that someone has put it right
        else:
            self.note_success()

    def note_fault(self, error: RowferryError) -> None:
        """The loads meet a fault of the servers too, and tell of it sooner."""
        self._fail(_ALL_TABLES, self.name, error, may_pass=True)
        self._publish()

    def _verify(self, catalog: Catalog, tables: Sequence[Table]) -> None:
        with self.stoppably():
            outcomes = verify(
                catalog, Request(tables, timeout=self.config.timeout), Options(repair=True, next_slice=True)
            )
            waiting.check("the verification")
        self._timetable.note(outcomes)
        errors, reports = errors_among(outcomes), list(among(outcomes, Report).values())
        for table in tables:
            if isinstance(error := errors.get(table.id), ColumnsBehindError):
                log.info("%s was altered after its last load, so it is verified next time.", table.source)
                self._faults.pop(table.id, None)
            elif error:
                log.error("%s", error)
                name = f"the verification of {self.health.name_of(table)}"
                self._fail(table.id, name, error, may_pass=error.retryable or error.is_outage)
            else:
                self._faults.pop(table.id, None)
        for report in reports:
            log.info("%s", summary_of(report, has_many=self.config.source.has_many))
            for warning in report.warnings:
                log.warning("%s: %s", report.target, warning)
        if repaired := repairs_in_words(reports, has_many=self.config.source.has_many):
            self.shift.alarms.tell(self.config, "differences found and repaired", repaired, logging.WARNING)

    def _note_differences(self, servers: Servers, tables: Sequence[Table]) -> None:
        targets = {table.target for table in tables}
        ask = partial(read_summaries, schema=self.config.target.schema_name, runs_each=1, tables=targets)
        with self.stoppably(self.config.timeout):
            found = servers.in_warehouse(ask) if targets else {}
        counts = {table.id: found.get((table.target, table.origin), Summary()).differences_left for table in tables}
        self.health.differences[self.name] = {id: count for id, count in counts.items() if count}

    def _fail(self, id: str, name: str, error: RowferryError, *, may_pass: bool) -> None:
        since = self._faults[id][1].since if id in self._faults else datetime.now(UTC)
        self._faults[id] = name, Fault(error.shareable, may_pass, since)

    def _publish(self) -> None:
        long_ago = datetime.now(UTC) - self.config.overdue_after
        self.health.warnings[self.name] = {
            id: Trouble(name, "failed", fault.cause, is_alarming=not fault.may_pass or fault.since < long_ago)
            for id, (name, fault) in self._faults.items()
        }

"""The job that answers for the tables which no load reads: the paused ones, and those that have left MySQL."""

from datetime import UTC, datetime

from rowferry.discover.absences import in_words
from rowferry.discover.catalog import why_paused
from rowferry.errors import RowferryError
from rowferry.servers import Servers
from rowferry.service.health import Fault, Known
from rowferry.service.job import Job, Shift
from rowferry.status.copies import with_loaded_tables
from rowferry.status.status import table_statuses


class UnreadTables(Job):
    """It asks as `status` does. While one is unsound it asks again, since another command may put that right."""

    name = "the unread tables"

    def __init__(self, shift: Shift) -> None:
        super().__init__(shift)
        self.has_worked, self._vanished = True, set[str]()
        self.health.tables.setdefault(self.name, {})

    def is_due(self) -> bool:
        return not self.health.vanished() <= self._vanished

    def work(self, servers: Servers) -> None:
        self._vanished, asked = self.health.vanished(), self.shift.asked
        with self.stoppably(self.config.timeout):
            catalog = with_loaded_tables(servers)
            everything = catalog.with_paused_among_tables()
            chosen = everything.select(asked.tables, asked.sources) if everything.tables else ()
            paused = [table for table in chosen if table.paused]
            statuses = table_statuses(everything, everything.present(paused), datetime.now(UTC))
        found = {table.id: Known(table, unread=("paused", why_paused(table))) for table in paused}
        for table, status in zip(everything.present(paused), statuses, strict=True):
            found |= {table.id: Known(table, fault=Fault(status.failure.cause))} if status.failure else {}
        for table in (each for each in chosen if catalog.absences.get(each.id) == "vanished"):
            found[table.id] = Known(table, unread=("vanished", in_words(table, "vanished")))
        is_unsure = any(isinstance(why, RowferryError) and why.is_outage for why in catalog.absences.values())
        if is_unsure:
            found = {**self.health.tables[self.name], **found}
        else:
            self.health.retired = self._vanished - found.keys()
        self.health.tables[self.name] = found
        if is_unsure or any(each.fault or each.has_vanished for each in found.values()):
            self.come_again()
        else:
            self.note_success()

    def note_fault(self, error: RowferryError) -> None:
        """The loads tell of it."""

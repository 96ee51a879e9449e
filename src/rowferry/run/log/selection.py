"""Reads a whole `binlog` table, where the log is not enough: copies it, or finds its differences by checksum."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

from rowferry import waiting
from rowferry.compare import rereading
from rowferry.compare.comparison import Comparison
from rowferry.errors import RowferryError
from rowferry.extract.pipeline import no_progress
from rowferry.load import guards, renaming
from rowferry.load.apply_changes import count_deletable_rows
from rowferry.load.deleted_keys import DeletedKeys
from rowferry.load.plan import pending_changes
from rowferry.mysql.session import Source
from rowferry.planning.plan import Plan
from rowferry.planning.withdrawn import WithdrawnRows
from rowferry.redshift.inspection import inspect
from rowferry.run.log.files import ChangeFiles
from rowferry.run.log.followed import Followed
from rowferry.run.ranges import key_ranges
from rowferry.servers import Servers
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Withdrawn


@contextmanager
def closing_on_fault(source: Source) -> Iterator[None]:
    try:
        yield
    except RowferryError:
        source.close()  # a result may be half read
        raise


class Selection:
    def __init__(self, servers: Servers, followed: Followed, files: ChangeFiles) -> None:
        self._servers, self._followed, self._files = servers, followed, files
        self._described, self._table = followed.plan.described, followed.plan.table
        self.number = 0  # of the selected rows: below all logged ones, and one lower each time
        self.deleted: DeletedKeys | None = None
        self.withdrawn: Withdrawn | None = None
        self.target_rows: int | None = None  # counted only for a copy or a checksum
        self.was_split = False

    def start_over(self, renames: Mapping[str, str]) -> Plan:
        """Refuses a table that the load would refuse, before all of it is read."""
        plan = self._followed.plan
        self.number -= 1
        with self._servers.warehouse() as warehouse:
            state = plan.state
            if state.has_rows or self._followed.stored:  # then `follow` may have kept the plan through many loads
                state = inspect(warehouse, state.target, state.origin)
            if not plan.reloads:
                batch, renamed = plan.batch(""), renaming.renamed(state, renames)
                guards.check_key(warehouse, renamed, batch)
                pending_changes(renamed, batch)
            self.target_rows = count_deletable_rows(warehouse, state, self._table.deletes)
        return replace(plan, state=state)

    def copy_in_ranges(self) -> None:
        def copy_range(condition: str | None) -> None:
            with self._servers.source(self._table.conn_id) as own:
                self._files.write_selected(self._described.stream(own, [condition]), self.number, len(conditions))

        conditions = key_ranges(self._servers, self._followed.plan, max(self._table.readers, self._table.shards))
        waiting.together([partial(copy_range, each) for each in conditions])
        self.was_split = True

    def read_whole(self, source: Source, plan: Plan) -> str:
        """Returns a MySQL condition for at least the rows that differ from the target's."""
        with closing_on_fault(source):
            if self._described.layout.key and not self._followed.needs_copy:
                return self._resync(source, plan)
            self._files.write_selected(self._described.stream(source, [None]), self.number)
            return "TRUE"

    def stage_withdrawn(self, source: Source, conditions: Iterable[str]) -> None:
        if (plan := self._followed.plan).finds_withdrawn:
            writer = PartWriter(self._servers.bucket, self._files.folder)
            failing = WithdrawnRows(self._servers, source, self._described)
            self.withdrawn = failing.stage(conditions, writer, sweeps=plan.sweeps_withdrawn)

    def _resync(self, source: Source, plan: Plan) -> str:
        files = self._files
        with self._servers.warehouse() as warehouse:
            comparison = Comparison(source, warehouse, plan)
            scanned_at = plan.read_time(comparison.warehouse_clock())
            found = comparison.differences(comparison.totals(no_progress).differing)
        if self._table.deletes == "keep" and files.has_logged_rows:  # the load has to know which of those are gone
            flagging = self._table.model_copy(update={"deletes": "flag"})
            plan = replace(plan, described=replace(plan.described, table=flagging))
        with closing(found):
            self.deleted = rereading.stage_deleted_keys(files.area, files.folder, plan, found, scanned_at)
            conditions = rereading.conditions_for(self._described, found)
            files.write_selected(self._described.stream(source, conditions), self.number)
        return found.in_mysql

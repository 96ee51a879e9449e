"""The steps of one table's run: plan, extract and load."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial

from rowferry import waiting
from rowferry.config import Config, Table
from rowferry.connections import Connections
from rowferry.errors import AccessError, BatchGoneError, OwnershipError, RowferryError, blaming
from rowferry.extract.describe import check_has_snapshots, describe
from rowferry.extract.pipeline import WORKERS, Progress, no_progress
from rowferry.extract.table import DescribedTable, read_table
from rowferry.load import guards, loader
from rowferry.load.batch import Batch
from rowferry.load.hiding import in_words
from rowferry.load.result import Result
from rowferry.load.temporary import CopySource
from rowferry.mysql import queries, ranges
from rowferry.mysql.catalog import list_tables
from rowferry.mysql.session import Source, all_of
from rowferry.names import slug
from rowferry.plan.ownership import is_same_source
from rowferry.plan.window import Interval
from rowferry.redshift import ledger
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetChangedError, TargetState, inspect
from rowferry.replicate import hiding
from rowferry.replicate.plan import Plan, make_plan, owner_of
from rowferry.replicate.pool import Pool
from rowferry.retries import until_first, with_retries
from rowferry.staging.area import Originals, StagingArea
from rowferry.staging.bucket import Bucket
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction, batch_id

ROWS_WORTH_SPLITTING = 100_000  # for an incremental read; a full read is always split if that is configured


class Replicator:
    """Runs a config's tables. Threads may share it; it keeps at most `source.max_connections` to each database."""

    def __init__(self, config: Config, connections: Connections) -> None:
        self.config, self.connections = config, connections
        size, staging = config.source.max_connections, config.staging
        self.source = Pool(size, lambda: Source(connections, config.source.conn_id))
        self.warehouse = Pool(size, lambda: Warehouse(connections, config.target.conn_id, staging.conn_id))
        self.bucket = Bucket(connections, staging.conn_id, staging.bucket, staging.kms_key)
        self.copy_source = CopySource(staging.bucket, config.target.iam_role)

    def close(self) -> None:
        self.source.close()
        self.warehouse.close()

    def find_tables(self) -> Config:
        """Asks MySQL which tables the config's patterns match now. Views are left out."""

        def attempt(source: Source) -> list[tuple[str, str]]:
            listed = {
                database: list_tables(source, database) for database in {p.database for p in self.config.patterns}
            }
            return [(each, name) for each, names in listed.items() for name, is_view in names.items() if not is_view]

        if self.config.patterns:
            with self.source() as source:
                self.config = self.config.finding(with_retries(lambda: attempt(source)))
        return self.config

    def target(self, table: Table) -> Target:
        return Target(self.config.target.schema_name, table.target)

    def area(self, table: Table) -> StagingArea:
        return StagingArea(self.bucket, self._root("staging", table))

    def originals(self, table: Table) -> Originals:
        return Originals(self.bucket, self._root("set-aside", table))

    def run(
        self,
        table: Table,
        interval: Interval | None = None,
        *,
        reload: bool = False,
        adopt: bool = False,
        progress: Progress = no_progress,
    ) -> Result:
        """Plans, extracts and loads one table. With no interval, it reads up to now."""
        with self.recording_failure(table):
            batch = self.extract(self.with_ids(self.plan(table, interval, reload=reload, adopt=adopt)), progress)
            with self.area(table).discarded_on_failure(batch.folder):
                return self.load(table, batch)

    @contextmanager
    def recording_failure(self, table: Table) -> Iterator[None]:
        """Records an error from the block in the ledger, so that `status` can show it."""
        try:
            yield
        except RowferryError as error:
            self.record_failure([table], error)
            raise

    def record_failure(self, tables: Iterable[Table], error: RowferryError) -> None:
        if not error.is_recorded:
            error.is_recorded = True
            for table in tables:
                with suppress(RowferryError), waiting.tidying_up():
                    self._record_failure(table, error)

    def describe(self, table: Table) -> DescribedTable:
        config = self.config

        @cache
        def target() -> TargetState:
            with self.warehouse() as warehouse:
                return inspect(warehouse, self.target(table))

        def attempt(source: Source) -> DescribedTable:
            if config.consistent:
                check_has_snapshots(source, table)
            return describe(source, self.connections, table, config.tables, config.timezone, config.mask_secret, target)

        with self.source() as source:
            return with_retries(lambda: attempt(source))

    def plan(
        self, table: Table, interval: Interval | None = None, *, reload: bool = False, adopt: bool = False
    ) -> Plan:
        """Looks at the source and the target, without changing anything."""
        described = self.describe(table)

        def attempt(warehouse: Warehouse) -> Plan:
            state = inspect(warehouse, self.target(table))
            return make_plan(warehouse, self.config, described, state, interval, reload=reload, adopt=adopt)

        with self.warehouse() as warehouse:
            return with_retries(lambda: attempt(warehouse))

    def with_ids(self, plan: Plan) -> Plan:
        """Finds the rows that a table with an id cursor has to read. That takes a scan, so `plan` leaves it out."""
        if not plan.described.layout.id_cursor:
            return plan
        with self.source() as source, self.warehouse() as warehouse:
            return with_retries(lambda: plan.with_ids(source, warehouse, warehouse.clock()))

    def extract(self, plan: Plan, progress: Progress = no_progress) -> Batch:
        table = plan.described.table
        conditions = self.split(plan, table.readers)
        batch = self.begin(plan)
        with self.area(table).discarded_on_failure(batch.folder):
            read = partial(
                self.read, plan.described, batch, progress=progress, workers=max(WORKERS // len(conditions), 1)
            )
            if len(conditions) == 1:
                return self.seal(table, batch, [read(conditions)])
            return self.seal(table, batch, waiting.together([partial(read, [each]) for each in conditions]))

    def load(self, table: Table, batch: Batch) -> Result:
        return self.load_together([(table, batch)])[0]

    def load_together(self, batches: Sequence[tuple[Table, Batch]]) -> list[Result]:
        """Commits the rows of all batches or none. Then deletes their files, and those of abandoned attempts."""
        for table, batch in batches:
            if shown := hiding.shown_by(batch, table):
                self.area(table).clean_up(batch.folder)
                with suppress(AccessError):  # the next extract reports this, if it matters
                    self.originals(table).remove(shown)
                with blaming(table.target):
                    raise guards.staged_before_hiding(batch, shown[0])
        with self.warehouse() as warehouse:
            results = loader.load(warehouse, {self.target(table): batch for table, batch in batches}, self.copy_source)
        return [
            result.warning_of(self.area(table).clean_up(batch.folder, self.config.staging.abandon_after))
            for (table, batch), result in zip(batches, results, strict=True)
        ]

    def load_folder(self, table: Table, folder: str) -> Result:
        """Loads what another process staged. Raises BatchGoneError if that has expired without being loaded."""
        try:
            batch = Batch.open(self.area(table), folder)
        except BatchGoneError:
            with self.warehouse() as warehouse:
                if not loader.is_loaded(warehouse, self.target(table), batch_id(folder)):
                    raise
            return Result(
                source=table.source, target=str(self.target(table)), mode=table.mode, outcome="already loaded"
            )
        try:
            return self.load(table, batch)
        except BatchGoneError:
            self.area(table).clean_up(folder)  # it may hold rows that were erased
            raise

    def split(self, plan: Plan, pieces: int) -> list[str | None]:
        """Returns at most `pieces` conditions that divide the plan's rows about evenly."""
        # Range boundaries are real values and get stored, so hidden columns are avoided.
        avoided = (*plan.described.layout.hidden, *map(str.lower, plan.described.held_back))
        columns = ranges.range_columns(plan.described.catalog, avoiding=avoided)
        relation = plan.described.relation
        if pieces == 1 or not columns:
            return [plan.condition]
        with self.source() as source:
            estimate = queries.estimate_rows(source, relation, plan.among)
            if (plan.span.lower or plan.ids.above) and estimate < ROWS_WORTH_SPLITTING:
                return [plan.condition]
            cuts = ranges.ranges(source, relation, columns, estimate // pieces + 1, among=plan.among, at_most=pieces)
            return [all_of(plan.condition, cut) for cut in cuts]

    def begin(self, plan: Plan) -> Batch:
        """Hides newly hidden columns, and returns a batch with its folder and read time. Snapshots start later."""
        table = plan.described.table
        batch = plan.batch(self.area(table).new_folder()).but(hidden_now=self.hide(plan))
        with self.source() as source:
            plan.check_source(source)
            source_clock = source.clock()
            with self.warehouse() as warehouse:
                return batch.but(read_at=plan.read_time(with_retries(warehouse.clock)), source_clock=source_clock)

    def hide(self, plan: Plan) -> tuple[str, ...]:
        """Hides the values that the target still exposes, and returns a description of each change."""
        described, table, batch = plan.described, plan.described.table, plan.batch("")

        def attempt(warehouse: Warehouse) -> tuple[str, ...]:
            state = inspect(warehouse, self.target(table))
            if state.recorded.hiding == batch.hiding:
                return ()
            guards.check_may_write(state, batch)
            found = hiding.find_exposures(warehouse, state, described)
            if batch.hiding:
                hiding.remove_from_bucket(
                    self.area(table), self.originals(table), state, described, is_urgent=bool(found)
                )
            if change := hiding.plan_hiding(warehouse, state, described, batch, found):
                set_up(warehouse, state)
                change.carry_out(warehouse, self.area(table), self.copy_source)
            return in_words(found)

        if batch.hiding == plan.state.recorded.hiding:
            return ()
        with self.warehouse() as warehouse:
            return with_retries(lambda: until_first(TargetChangedError, lambda: attempt(warehouse)))

    def read(
        self,
        described: DescribedTable,
        batch: Batch,
        conditions: Iterable[str | None],
        progress: Progress = no_progress,
        workers: int = WORKERS,
    ) -> Extraction:
        with self.source() as source, source.snapshot():
            return self.read_in(source, described, batch, conditions, progress, workers)

    def read_in(
        self,
        snapshot: Source,
        described: DescribedTable,
        batch: Batch,
        conditions: Iterable[str | None],
        progress: Progress = no_progress,
        workers: int = WORKERS,
    ) -> Extraction:
        new_writer, keep = partial(PartWriter, self.bucket, batch.folder), self.originals(described.table).keep
        # Use the earlier clock to spot future cursors: a fast one would push the mark past unread rows.
        now = min(snapshot.clock(), batch.read_at)
        return read_table(
            snapshot, described, conditions, new_writer, keep, progress, workers, now=now, mark=batch.mark_before
        )

    def seal(self, table: Table, batch: Batch, extractions: Sequence[Extraction]) -> Batch:
        batch = batch.made_of(extractions)
        self.area(table).seal(batch)
        return batch

    def _record_failure(self, table: Table, error: RowferryError) -> None:
        """Writes a failure to the ledger, unless the target belongs to another source."""
        target = self.target(table)
        with self.warehouse() as warehouse:
            if warehouse.is_unreachable or isinstance(error, OwnershipError):
                return
            latest = ledger.read_latest(warehouse, target)
            if not latest.recorded.owner or is_same_source(latest.recorded.owner, owner_of(self.config, table)):
                note, now = error.shareable, warehouse.clock()
                entry = ledger.Entry(
                    "failure", "failed", mode=table.mode, source=table.source, finished_at=now, note=note
                )
                # Reuse the last entry's sequence, so that `status` can order failures and loads without a clock.
                ledger.record(warehouse, target, entry, latest.sequence)

    def _root(self, purpose: str, table: Table) -> str:
        return f"{self.config.staging.prefix}/{purpose}/{slug(self.config.target.schema_name)}/{slug(table.target)}"

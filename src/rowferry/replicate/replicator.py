"""The steps of one table's run: plan, extract and load."""

import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cache, partial

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.config import Config, Table
from rowferry.connections import Connections
from rowferry.errors import AccessError, BatchGoneError, RowferryError, blaming, machine_errors
from rowferry.extract.describe import check_has_snapshots, describe
from rowferry.extract.pipeline import WORKERS, Progress, no_progress
from rowferry.extract.source_columns import SourceColumns
from rowferry.extract.table import DescribedTable, read_table
from rowferry.load import guards, loader, shared
from rowferry.load.batch import Batch
from rowferry.load.hiding import in_words
from rowferry.load.result import Result
from rowferry.load.temporary import CopySource
from rowferry.mysql import queries, ranges
from rowferry.mysql.session import Source, all_of
from rowferry.names import slug
from rowferry.plan.window import Interval
from rowferry.redshift.inspection import inspect
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetChangedError, TargetState
from rowferry.replicate import failures, hiding
from rowferry.replicate.discovery import Discovery
from rowferry.replicate.past import TablesPast
from rowferry.replicate.plan import Plan, make_plan
from rowferry.replicate.pool import Pool
from rowferry.replicate.withdrawn import WithdrawnRows
from rowferry.retries import outcome_of, until_first, with_retries
from rowferry.staging.area import Originals, StagingArea
from rowferry.staging.bucket import Bucket
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction, batch_id

ROWS_WORTH_SPLITTING = 100_000  # for an incremental read; a full read is always split if that is configured


class Replicator:
    """Runs a config's tables on one MySQL server, by default its first.

    Threads may share it. It keeps at most `source.max_connections` to MySQL, and as many to Redshift.
    """

    def __init__(
        self, config: Config, connections: Connections, conn_id: str | None = None, beside: "Replicator | None" = None
    ) -> None:
        self.config, self.connections, self.conn_id = config, connections, conn_id or config.source.conn_ids[0]
        size, staging = config.source.max_connections, config.staging
        self.source = Pool(size, lambda: Source(connections, self.conn_id))
        self.warehouse = Pool(size, lambda: Warehouse(connections, config.target.conn_id, staging.conn_id))
        self.bucket = Bucket(connections, staging.conn_id, staging.bucket, staging.kms_key)
        self.copy_source = CopySource(staging.bucket, config.target.iam_role)
        self.databases: Collection[str] = ()  # those that `find_tables` has looked in
        self.discovery = Discovery(config, self.conn_id, self.source, self.warehouse)
        self.hidden_now: dict[str, tuple[str, ...]] = {}  # by the table whose result is to say so
        self.source_columns: SourceColumns = beside.source_columns if beside else SourceColumns(config, connections)
        self.writing: threading.Lock = beside.writing if beside else threading.Lock()
        self.counts_effects = False  # whether loads also count the new, changed and deleted rows
        self._outage: RowferryError | None = None

    def close(self) -> None:
        self.source.close()
        self.warehouse.close()

    def find_tables(self, only: Collection[str] | None = None, *, records: bool = False) -> Config:
        """Asks MySQL which sources and tables the config matches now: in all databases, or `only` in some.

        A run `records` the tables that it keeps back, so that no later edit of the config lets them through unasked.
        """
        self._outage = None
        self.source_columns.forget()
        if self.config.patterns or self.config.source.has_many:
            self.config, self.databases = self.discovery.find(self.config, only, records=records)
        return self.config

    @contextmanager
    def unless_down(self) -> Iterator[None]:
        """Once a login has failed, the tables of many sources fail at once, and do not each wait for their own."""
        if self._outage:
            raise self._outage
        try:
            with machine_errors():
                yield
        except RowferryError as error:
            if error.is_outage and self.config.source.has_many:
                self._outage = error
            raise

    @contextmanager
    def turn_to_write(self) -> Iterator[None]:
        """The servers of one command take turns at their shared targets, or each would keep planning again."""
        with waiting.holding(self.writing, "another server's load to end"):
            yield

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
        plan: Plan | None = None,
    ) -> Result:
        """Plans, extracts and loads one table. With no interval, it reads up to now. A recent `plan` is reused."""
        with self.recording_failure(table):
            if not (plan and plan.is_recent):
                plan = self.plan(table, interval, reload=reload, adopt=adopt)
            batch = self.extract(self.with_ids(plan), progress)
            with self.area(table).discarded_on_failure(batch.folder):
                return self.load(table, batch)

    @contextmanager
    def recording_failure(self, table: Table) -> Iterator[None]:
        """Records an error from the block in the ledger, so that `status` can show it."""
        try:
            with machine_errors():
                yield
        except RowferryError as error:
            self.record_failures([(table, error)])
            raise

    def record_failures(self, failed: Iterable[tuple[Table, RowferryError]]) -> None:
        unrecorded = [(table, error) for table, error in failed if not error.is_recorded]
        for _, error in unrecorded:
            error.is_recorded = True
        for own in map_reduce(unrecorded, lambda each: each[0].target).values():
            with suppress(RowferryError), waiting.tidying_up(), self.warehouse() as warehouse:
                failures.record(warehouse, self.config, self.target(own[0][0]), own)

    def inspect(self, table: Table) -> TargetState:
        with self.warehouse() as warehouse:
            return with_retries(lambda: inspect(warehouse, self.target(table), table.origin))

    def describe(self, table: Table, state: TargetState | None = None, *, reads_values: bool = True) -> DescribedTable:
        config, others = self.config, self.source_columns if table.origin else None
        look_up = cache(lambda: state or self.inspect(table))

        def attempt(source: Source) -> DescribedTable:
            if config.consistent:
                check_has_snapshots(source, table)
            past = TablesPast(config, source, self.warehouse, look_up, self.discovery.memory)
            settings = config.siblings_of(table), config.timezone, config.mask_secret
            return describe(source, self.connections, table, *settings, past, others, reads_values=reads_values)

        with self.source() as source, self.unless_down():
            return with_retries(lambda: attempt(source))

    def plan(
        self,
        table: Table,
        interval: Interval | None = None,
        *,
        reload: bool = False,
        adopt: bool = False,
        state: TargetState | RowferryError | None = None,
    ) -> Plan:
        """Looks at the source and, unless its `state` is given, at the target. Changes nothing."""
        if isinstance(state, RowferryError):
            raise state
        known = state or self.inspect(table)
        described = self.describe(table, known)

        def attempt(warehouse: Warehouse) -> Plan:
            options = {"reload": reload, "adopt": adopt}
            return make_plan(warehouse, self.config, self.conn_id, described, known, interval, **options)

        with self.warehouse() as warehouse:
            return with_retries(lambda: attempt(warehouse))

    def with_ids(self, plan: Plan) -> Plan:
        """Finds the rows that a table with an id cursor has to read. That takes a scan, so `plan` leaves it out."""
        if not plan.described.layout.id_cursor:
            return plan
        with self.source() as source, self.warehouse() as warehouse:
            return with_retries(lambda: plan.with_ids(source, warehouse, warehouse.clock()))

    def extract(self, plan: Plan, progress: Progress = no_progress, began: datetime | None = None) -> Batch:
        table = plan.described.table
        conditions = self.split(plan, table.readers)
        batch = self.begin(plan, began)
        with self.area(table).discarded_on_failure(batch.folder):
            read = partial(
                self.read, plan.described, batch, progress=progress, workers=max(WORKERS // len(conditions), 1)
            )
            if len(conditions) == 1:
                return self.seal(table, batch, [read(conditions)])
            return self.seal(table, batch, waiting.together([partial(read, [each]) for each in conditions]))

    def load(self, table: Table, batch: Batch) -> Result:
        if not table.origin:
            return self.load_together([(table, batch)])[0]
        if isinstance(outcome := self.load_sources([(table, batch)])[table.id], RowferryError):
            raise outcome
        return outcome

    def load_sources(self, batches: Sequence[tuple[Table, Batch]]) -> dict[str, Result | RowferryError]:
        """Commits the batches of many sources together, without those that are refused. Returns outcomes by id."""
        stale = {t.id: error for t, batch in batches if (error := outcome_of(partial(self._check_hides, t, batch)))}
        held = {table.origin for table, _ in batches if table.id in stale and self.config.consistent}
        wanted = (each for each in batches if each[0].id not in stale and each[0].origin not in held)
        by_target = map_reduce(wanted, lambda each: self.target(each[0]), lambda each: self._as_wanted(each[1]))
        with self.turn_to_write(), self.warehouse() as warehouse:
            loaded = shared.load(warehouse, by_target, self.bucket, self.copy_source, consistent=self.config.consistent)
        outcomes: dict[str, Result | RowferryError] = {}
        for own in map_reduce(batches, lambda each: each[0].target).values():
            area, by_origin = self.area(own[0][0]), loaded.get(self.target(own[0][0]), {})
            warnings = area.clean_up([batch.folder for _, batch in own], self.config.staging.abandon_after)
            for table, _ in own:
                outcome = by_origin.get(table.origin) or stale.get(table.id) or next(iter(stale.values()))
                outcomes[table.id] = outcome.warning_of(warnings) if isinstance(outcome, Result) else outcome
        return outcomes

    def load_together(self, batches: Sequence[tuple[Table, Batch]]) -> list[Result]:
        """Commits the rows of all batches or none. Then deletes their files, and those of abandoned attempts."""
        for table, batch in batches:
            self._check_hides(table, batch)
        with self.warehouse() as warehouse:
            by_target = {self.target(table): self._as_wanted(batch) for table, batch in batches}
            results = loader.load(warehouse, by_target, self.copy_source)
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

    def begin(self, plan: Plan, began: datetime | None = None) -> Batch:
        """Hides newly hidden columns, and returns a batch with its folder and read time. Snapshots start later.

        Sources that are read at about the same time may share `began`, a reading of the warehouse's clock.
        """
        table = plan.described.table
        batch = plan.batch(self.area(table).new_folder()).but(hidden_now=self.hide(plan))
        with self.source() as source:
            plan.check_source(source)
            source_clock = source.clock()
            return batch.but(read_at=plan.read_time(began or self.clock()), source_clock=source_clock)

    def clock(self) -> datetime:
        with self.warehouse() as warehouse:
            return with_retries(warehouse.clock)

    def hide(self, plan: Plan) -> tuple[str, ...]:
        """Hides the values that the target still exposes, and returns a description of each change."""
        table, state = plan.described.table, plan.state
        if state.has_ledger and not (table.origin or (state.recorded.withheld and not state.recorded.has_successor)):
            self._leave_former_targets(table)
        is_done = plan.hides_as_recorded or (table.origin and not plan.state.columns)
        return self.hidden_now.pop(table.id, ()) if is_done else self.hide_now(plan)

    def hide_now(self, plan: Plan) -> tuple[str, ...]:
        described, table, batch = plan.described, plan.described.table, plan.batch("")

        def attempt(warehouse: Warehouse) -> tuple[str, ...]:
            state = inspect(warehouse, self.target(table), table.origin)
            if hiding.is_recorded(state, batch):
                return ()
            guards.check_may_write(state, batch)
            found = hiding.find_exposures(warehouse, state, described)
            if batch.hiding and (found or batch.hiding != state.recorded.hiding):
                hiding.remove_from_bucket(
                    self.area(table), self.originals(table), state, described, is_urgent=bool(found)
                )
            if change := hiding.plan_hiding(warehouse, state, described, batch, found):
                set_up(warehouse, state)
                change.carry_out(warehouse, self.area(table), self.copy_source)
            return in_words(found)

        with self.warehouse() as warehouse:
            return with_retries(lambda: until_first(TargetChangedError, lambda: attempt(warehouse)))

    def read(
        self,
        described: DescribedTable,
        batch: Batch,
        conditions: Iterable[str | None],
        progress: Progress = no_progress,
        workers: int = WORKERS,
        withdrawn_among: Sequence[str | None] | None = None,
    ) -> Extraction:
        with self.source() as source, source.snapshot():
            return self.read_in(source, described, batch, conditions, progress, workers, withdrawn_among)

    def read_in(
        self,
        snapshot: Source,
        described: DescribedTable,
        batch: Batch,
        conditions: Iterable[str | None],
        progress: Progress = no_progress,
        workers: int = WORKERS,
        withdrawn_among: Sequence[str | None] | None = None,
    ) -> Extraction:
        """Looks for rows that have stopped matching `where` among those that it reads, unless it is told where."""
        new_writer, keep = partial(PartWriter, self.bucket, batch.folder), self.originals(described.table).keep
        if batch.finds_withdrawn and withdrawn_among is None:
            conditions = withdrawn_among = list(conditions)
        # Use the earlier clock to spot future cursors: a fast one would push the mark past unread rows.
        now = min(snapshot.clock(), batch.read_at)
        read = read_table(
            snapshot, described, conditions, new_writer, keep, progress, workers, now=now, mark=batch.mark_before
        )
        if not batch.finds_withdrawn:
            return read
        rows = self.withdrawn_rows(snapshot, described)
        return read.but(withdrawn=rows.stage(withdrawn_among or (), new_writer(), sweeps=batch.sweeps_withdrawn))

    def withdrawn_rows(self, source: Source, described: DescribedTable) -> WithdrawnRows:
        return WithdrawnRows(source, described, self.target(described.table), self.warehouse)

    def seal(self, table: Table, batch: Batch, extractions: Sequence[Extraction]) -> Batch:
        batch = batch.made_of(extractions)
        self.area(table).seal(batch)
        return batch

    def _leave_former_targets(self, table: Table) -> None:
        filled = {each.target for each in self.config.tables}
        for copy in self.discovery.memory().copies:
            if copy.exists and copy.owner.source == table.owner_name and copy.target not in filled:
                with self.warehouse() as warehouse:
                    note = partial(
                        hiding.note_successor, warehouse, Target(self.config.target.schema_name, copy.target)
                    )
                    with_retries(partial(until_first, TargetChangedError, note))

    def _as_wanted(self, batch: Batch) -> Batch:
        return batch.but(counts_effect=self.counts_effects)

    def _check_hides(self, table: Table, batch: Batch) -> None:
        if shown := hiding.shown_by(batch, table):
            self.area(table).clean_up(batch.folder)
            with suppress(AccessError):  # the next extract reports this, if it matters
                self.originals(table).remove(shown)
            with blaming(table.target):
                raise guards.staged_before_hiding(batch, shown[0])

    def _root(self, purpose: str, table: Table) -> str:
        return f"{self.config.staging.prefix}/{purpose}/{slug(self.config.target.schema_name)}/{slug(table.target)}"

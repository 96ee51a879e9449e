"""Loads staged batches. Their rows and their ledger entries commit together, once, or not at all."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from rowferry.errors import blaming
from rowferry.load import guards, temporary
from rowferry.load.batch import Batch
from rowferry.load.plan import LoadPlan, entry_of, plan_load, plan_superseded
from rowferry.load.result import Result
from rowferry.load.temporary import CopySource, TemporaryNames
from rowferry.plan.types import Form, WarehouseType
from rowferry.redshift import catalog, ddl, ledger, readers
from rowferry.redshift.inspection import inspect
from rowferry.redshift.ledger_format import LEDGER
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetChangedError
from rowferry.redshift.transaction import commit
from rowferry.retries import until_first, with_retries

_MAX_SKEW = timedelta(minutes=1)  # the most that two correct clocks are assumed to differ


def load(warehouse: Warehouse, batches: dict[Target, Batch], source: CopySource) -> list[Result]:
    """Loads the batches and commits their rows together. Safe to repeat: a loaded batch is skipped."""

    def attempt() -> list[Result]:
        loads = [_Load(warehouse, target, batch, source) for target, batch in batches.items()]
        try:
            until_first(TargetChangedError, lambda: _prepare_and_commit(warehouse, loads))
        finally:
            temporary.drop(warehouse, [table for each in loads for table in each.temporary_tables])
        return [each.result.warning_of(each.warnings) for each in loads]

    return with_retries(attempt)


def is_loaded(warehouse: Warehouse, target: Target, batch_id: str) -> bool:
    has_ledger = catalog.columns(warehouse, Target(target.schema, LEDGER))
    return bool(has_ledger) and bool(ledger.loaded_batches(warehouse, target, [batch_id]))


def _prepare_and_commit(warehouse: Warehouse, loads: Sequence["_Load"]) -> None:
    plans = {}
    for each in loads:
        with blaming(each.target.table):
            if plan := each.prepare():
                plans[each] = plan
    if schemas := {each: plan.schema for each, plan in plans.items() if plan.schema}:
        commit(warehouse, list(schemas.values()))
        for each, schema in schemas.items():
            each.changes += map(str, schema.alteration.changes)
    entries = commit(warehouse, [plan.rows for plan in plans.values()]) if plans else []
    for (each, plan), (entry,) in zip(plans.items(), entries, strict=True):
        changes = [*each.changes, *map(str, plan.rows.alteration.changes)]
        each.temporary_tables = [name for name in each.temporary_tables if name not in plan.dropped]
        if plan.rows.adds_to_tables:
            each.warnings = readers.restrict(warehouse, plan.rows.after, look_again=True)
        each.result = Result.of(each.batch, plan.rows.after, entry, changes)


class _Load:
    """The load of one batch on one connection. Its files are copied only once, even if it has to plan again."""

    result: Result

    def __init__(self, warehouse: Warehouse, target: Target, batch: Batch, source: CopySource) -> None:
        self.warehouse, self.target, self.batch, self.source = warehouse, target, batch, source
        self.names = TemporaryNames()
        self.temporary_tables: list[str] = []
        self.changes: list[str] = []
        self.warnings: list[str] = []

    def prepare(self) -> LoadPlan | None:
        """Checks and copies the batch, and returns its plan. Returns None if the batch is already loaded."""
        warehouse, state = self.warehouse, inspect(self.warehouse, self.target, known_head=self.batch.head_before)
        batch = self.batch = with_credible_time(self.batch, state.now)
        may_be_loaded = state.sequence and not (state.head and state.head == batch.head_before)
        if may_be_loaded and ledger.loaded_batches(warehouse, self.target, [batch.id]):
            self.result = Result.of(batch, state, entry_of(batch, "already loaded", Counter()))
            self.warnings = readers.restrict(warehouse, state)  # the attempt that loaded it may have ended too soon
            return None
        guards.check_may_write(state, batch)
        set_up(warehouse, state)
        self.warnings = readers.restrict(warehouse, state)
        if batch.write.is_superseded(state.recorded, batch):
            return plan_superseded(state, batch)
        guards.check(warehouse, state, batch)
        if not self.temporary_tables:
            self.temporary_tables = batch.write.temporary_tables(batch, self.names)
            for copy in batch.write.copies(batch, self.names):
                copy.run(warehouse, self.source, batch.source)
        values = CopiedValues(warehouse, quote(self.names("rows")), batch)
        return plan_load(warehouse, state, batch, self.names, values)


@dataclass(frozen=True)
class CopiedValues:
    warehouse: Warehouse
    table: str
    batch: Batch

    def key_fault(self) -> str | None:
        batch = self.batch
        return temporary.key_fault(self.warehouse, self.table, batch.key_columns, versions=batch.write.numbered_by)

    def has_misfit(self, column: str, narrow: WarehouseType) -> bool:
        return self.warehouse.has_rows(self.table, ddl.does_not_fit(quote(column), self.batch.columns[column], narrow))

    def bounds(self, column: str) -> tuple[str, str]:
        selected = ", ".join(f"CAST({end}({quote(column)}) AS VARCHAR(48))" for end in ("MIN", "MAX"))
        ((low, high),) = self.warehouse.rows(f"SELECT {selected} FROM {self.table}")
        return (low, high) if self.batch.columns[column].form is Form.NUMBER else (literal(low), literal(high))


def with_credible_time(batch: Batch, now: datetime) -> Batch:
    """Replaces an impossible `read_at` using the worker's clock. A query's comes from MySQL, which may be wrong."""
    is_early = batch.kind == "query" and batch.read_at + _MAX_SKEW < batch.started_at <= now
    return batch.but(read_at=min(batch.started_at, now)) if is_early or batch.read_at > now else batch

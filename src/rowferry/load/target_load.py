"""Checks and copies the batches of one target, and plans their statements."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from rowferry.errors import RowferryError
from rowferry.load import companions, guards, temporary
from rowferry.load.batch import Batch
from rowferry.load.grouping import Group, groups_of
from rowferry.load.merge import Values
from rowferry.load.plan import (
    LoadPlan,
    Part,
    check_staged_key,
    entry_of,
    plan_empty_table,
    plan_rows,
    plan_schema,
    plan_superseded,
)
from rowferry.load.result import Result
from rowferry.load.temporary import TemporaryNames
from rowferry.model.schema import Change
from rowferry.model.types import Form, WarehouseType
from rowferry.names import table_id
from rowferry.outcomes import Outcomes
from rowferry.redshift import ddl, ledger, readers
from rowferry.redshift.copy import CopySource
from rowferry.redshift.inspection import inspect_sources
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetState
from rowferry.redshift.transaction import Transaction, commit
from rowferry.retries import outcome_of
from rowferry.staging.area import StagingArea
from rowferry.staging.bucket import Bucket

_MAX_SKEW = timedelta(minutes=1)  # the most that two correct clocks are assumed to differ


class TargetLoad:
    """Works on one connection. A group's files are copied once, even if it has to plan again."""

    def __init__(
        self, warehouse: Warehouse, target: Target, batches: Sequence[Batch], bucket: Bucket, source: CopySource
    ) -> None:
        self._warehouse, self.target, self._bucket, self._source = warehouse, target, bucket, source
        self._batches = {self._id(batch.origin): batch for batch in batches}
        self._copied: dict[str, tuple[TemporaryNames, Values]] = {}  # by group
        self._made: list[Change] = []
        self._warnings: list[str] = []
        self.changes: dict[str, list[str]] = {id: [] for id in self._batches}  # of columns, by whose batch made them
        self.temporary_tables: list[str] = []
        self.outcomes: Outcomes[Result] = {}

    @property
    def pending(self) -> dict[str, Batch]:
        return {id: batch for id, batch in self._batches.items() if id not in self.outcomes}

    def prepare(self) -> LoadPlan:
        """A shared target gets its columns at once, since each source has to see those that the others have added."""
        while True:
            parts, superseded = self._admitted()
            groups, fitting = groups_of(parts), []
            if groups and (first := groups[0].parts[0]).batch.origin and not first.state.columns:
                self._commit(plan_empty_table(self._warehouse, *first))
                continue
            for group, schema in self._checked(groups):
                if schema and group.batch.origin:
                    self._commit(schema)
                    self.note_changes(schema)
                    break
                fitting.append((group, schema))
            else:
                return self._planned(fitting, superseded)

    def note_changes(self, made: Transaction) -> None:
        self._made += made.alteration.changes
        self.changes[self._id(made.before.origin)] += map(str, made.alteration.changes)

    def note_results(self, plan: LoadPlan, entries: Sequence[Sequence[Entry]]) -> None:
        self.temporary_tables = [name for name in self.temporary_tables if name not in plan.dropped]
        for transaction, own in zip(plan.rows, entries, strict=True):
            self.note_changes(transaction)
            if transaction.adds_to_tables:
                self._warnings = readers.restrict(self._warehouse, transaction.after, look_again=True)
            for record, entry in zip(transaction.records, own, strict=True):
                self._conclude(transaction.after_for(record), entry)

    # `rowferry plan` replaces these four.

    def _inspect(self, batches: Sequence[Batch]) -> list[TargetState]:
        origins = [batch.origin for batch in batches]
        return inspect_sources(self._warehouse, self.target, origins, batches[0].head_before)

    def _set_up(self, state: TargetState) -> None:
        set_up(self._warehouse, state)
        self._warnings = readers.restrict(self._warehouse, state)

    def _copy(self, group: Group) -> tuple[TemporaryNames, Values]:
        batch, names = group.batch, TemporaryNames()
        self.temporary_tables += batch.write.temporary_tables(batch, names)
        if group.parts[1:]:
            StagingArea(self._bucket, "").write_manifests(batch)
        for copy in batch.write.copies(batch, names):
            copy.run(self._warehouse, self._source, batch.source)
        return names, _CopiedValues(self._warehouse, quote(names("rows")), batch)

    def _commit(self, schema: Transaction) -> None:
        commit(self._warehouse, [schema])

    def _admitted(self) -> tuple[list[Part], list[Part]]:
        """Returns those that have passed the guards, and those that need only a ledger entry."""
        writers, parts, superseded = list[Part](), list[Part](), list[Part]()
        for state, batch in self._not_loaded_yet():
            if refusal := outcome_of(partial(guards.check_may_write, state, batch)):
                self.outcomes[self._id(batch.origin)] = refusal
            else:
                writers.append(Part(state, batch))
        if writers:
            self._set_up(writers[0].state)
        for part in writers:
            if part.batch.write.is_superseded(part.state.recorded, part.batch):
                superseded.append(part)
            elif refusal := outcome_of(partial(guards.check, self._warehouse, *part)):
                self.outcomes[self._id(part.batch.origin)] = refusal
            else:
                parts.append(part)
        return parts, superseded

    def _not_loaded_yet(self) -> list[Part]:
        if not (pending := self.pending):
            return []
        states = self._inspect(list(pending.values()))
        self._batches |= {id: _with_credible_time(batch, states[0].now) for id, batch in pending.items()}
        parts = [Part(state, self._batches[id]) for id, state in zip(pending, states, strict=True)]
        doubtful = [batch.id for state, batch in parts if not (state.head and state.head == batch.head_before)]
        is_in_use = states[0].sequence and states[0].has_ledger
        if loaded := ledger.loaded_batches(self._warehouse, self.target, doubtful) if doubtful and is_in_use else ():
            self._warnings = readers.restrict(self._warehouse, states[0])  # that attempt may have ended too soon
        for state, batch in (part for part in parts if part.batch.id in loaded):
            self._conclude(state, entry_of(batch, "already loaded", Counter()))
        return [part for part in parts if part.batch.id not in loaded]

    def _checked(self, groups: Iterable[Group]) -> Iterator[tuple[Group, Transaction | None]]:
        """Yields each with the schema change that it needs. One whose values are refused is halved to find whose."""
        for group in groups:
            copied = self._copied.get(group.id) or outcome_of(partial(self._copy, group))
            if not isinstance(copied, RowferryError):
                self._copied[group.id] = copied
            outcome = copied if isinstance(copied, RowferryError) else outcome_of(partial(self._fit, group, copied[1]))
            if not isinstance(outcome, RowferryError):
                yield group, outcome
            elif group.parts[1:] and outcome is not copied:
                yield from self._checked(group.halves())
            else:
                self.outcomes.update({self._id(part.batch.origin): outcome for part in group.parts})

    def _fit(self, group: Group, values: Values) -> Transaction | None:
        state = group.parts[0].state
        check_staged_key(state, group.batch, values)
        if not (schema := plan_schema(self._warehouse, state, group.batch, values)) and state.origin:
            # Raises here, where the source whose value a companion cannot take can still be found.
            companions.blocked_widenings(self._warehouse, state, group.batch, state.columns, values)
        return schema

    def _planned(self, fitting: Sequence[tuple[Group, Transaction | None]], superseded: Sequence[Part]) -> LoadPlan:
        schema = fitting[0][1] if fitting else None  # only the batch of a lone source has one left
        plan, made = LoadPlan(schema=schema), [*self._made, *(schema.alteration.changes if schema else ())]

        def in_turn(parts: Sequence[Part]) -> Sequence[Part]:
            if plan.rows:
                return [Part(plan.rows[-1].after.seen_by(part.state), part.batch) for part in parts]
            return [Part(schema.after, parts[0].batch)] if schema else parts

        for group, _ in fitting:
            batch = group.batch.but(comments=None) if plan.rows else group.batch  # the majority's are carried over
            plan += plan_rows(self._warehouse, in_turn(group.parts), batch, *self._copied[group.id], made)
        for part in superseded:
            plan += plan_superseded(*in_turn([part])[0])
        return plan

    def _conclude(self, after: TargetState, entry: Entry) -> None:
        id = self._id(after.origin)
        self.outcomes[id] = Result.of(self._batches[id], after, entry, self.changes[id]).warning_of(self._warnings)

    def _id(self, origin: str | None) -> str:
        return table_id(self.target.table, origin)


@dataclass(frozen=True)
class _CopiedValues:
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


def _with_credible_time(batch: Batch, now: datetime) -> Batch:
    """Replaces an impossible `read_at` using the worker's clock. A query's comes from MySQL, which may be wrong."""
    is_early = batch.kind == "query" and batch.read_at + _MAX_SKEW < batch.started_at <= now
    return batch.but(read_at=min(batch.started_at, now)) if is_early or batch.read_at > now else batch

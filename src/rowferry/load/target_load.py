"""Checks and copies the batches of one target, and plans their statements."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import partial
from typing import NamedTuple

from rowferry.errors import RowferryError
from rowferry.load import companions, guards, renaming
from rowferry.load.batch import Batch
from rowferry.load.copier import Copier
from rowferry.load.grouping import Group, Part, groups_of
from rowferry.load.merge import Values
from rowferry.load.plan import (
    LoadPlan,
    check_staged_key,
    entry_of,
    plan_empty_table,
    plan_rows,
    plan_schema,
    plan_superseded,
)
from rowferry.load.result import Result
from rowferry.model.schema import Change
from rowferry.model.window import MAX_SKEW
from rowferry.names import table_id
from rowferry.outcomes import Outcomes
from rowferry.redshift import ledger, readers
from rowferry.redshift.inspection import inspect_all
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetState
from rowferry.redshift.transaction import Transaction, commit
from rowferry.retries import outcome_of


class Admitted(NamedTuple):
    groups: Sequence[Group]
    superseded: Sequence[Part]  # these need only a ledger entry


class TargetLoad:
    """Works on one connection."""

    def __init__(self, warehouse: Warehouse, target: Target, batches: Sequence[Batch], copier: Copier) -> None:
        self._warehouse, self.target, self._copier = warehouse, target, copier
        self._batches = {self._id(batch.origin): batch for batch in batches}
        self._made: list[Change] = []
        self._warnings: list[str] = []
        self._view_warnings: list[str] = []  # from commits before that of the rows
        self.changes: dict[str, list[str]] = {id: [] for id in self._batches}  # of columns, by whose batch made them
        self.outcomes: Outcomes[Result] = {}

    @property
    def pending(self) -> dict[str, Batch]:
        return {id: batch for id, batch in self._batches.items() if id not in self.outcomes}

    @property
    def known_sequence(self) -> int | None:
        return next(batch.sequence_before for batch in self.pending.values())

    def writers(self, states: Sequence[TargetState]) -> list[Part]:
        """Takes a state for each pending batch. Returns those that are not loaded yet, and may write to the target."""
        writers = []
        for part in self._not_loaded_yet(states):
            if refusal := outcome_of(partial(guards.check_may_write, *part)):
                self._refuse([part], refusal)
            else:
                writers.append(part)
        return writers

    def admitted(self, writers: Sequence[Part]) -> Admitted:
        """Applies the other guards, once the target's ledger and control table are set up."""
        parts, superseded = list[Part](), list[Part]()
        if writers:
            self._restrict(writers[0].state)
        for part in map(self._with_columns_renamed, writers):
            if part.batch.write.is_superseded(part.state.recorded, part.batch):
                superseded.append(part)
            elif refusal := outcome_of(partial(guards.check, self._warehouse, *part)):
                self._refuse([part], refusal)
            else:
                parts.append(part)
        return Admitted(groups_of(parts), superseded)

    def prepare(self, admitted: Admitted | None = None) -> LoadPlan:
        """A shared target gets its columns at once, since each source has to see those that the others have added."""
        while True:
            (groups, superseded), admitted = admitted or self._admitted_alone(), None
            fitting = []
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

    def note_results(self, plan: LoadPlan, entries: Sequence[Sequence[Entry]], advice: Sequence[str]) -> None:
        for transaction, own in zip(plan.rows, entries, strict=True):
            self.note_changes(transaction)
            if transaction.adds_to_tables:
                self._warnings = readers.restrict(self._warehouse, transaction.after, look_again=True)
            for record, entry in zip(transaction.records, own, strict=True):
                self._conclude(transaction.after_for(record), entry, advice)

    # `rowferry plan` replaces these four.

    def _inspect(self, batches: Sequence[Batch]) -> list[TargetState]:
        wanted = {self.target: [batch.origin for batch in batches]}
        return inspect_all(self._warehouse, wanted, {self.target: self.known_sequence})[self.target]

    def _set_up(self, state: TargetState) -> None:
        set_up(self._warehouse, state)

    def _restrict(self, state: TargetState) -> None:
        self._warnings = readers.restrict(self._warehouse, state)

    def _commit(self, schema: Transaction) -> None:
        (entries,) = commit(self._warehouse, [schema])
        self._view_warnings += filter(None, (each.warning for each in entries))

    def _with_columns_renamed(self, part: Part) -> Part:
        """This commits by itself, so that every later step finds the columns under the batch's names."""
        if not (renames := renaming.pending(*part)):
            return part
        self._commit(transaction := renaming.plan_renames(part.state, renames, part.batch.spellings))
        self.changes[self._id(part.batch.origin)] += renaming.in_words(renames)
        return Part(transaction.after, part.batch)

    def _admitted_alone(self) -> Admitted:
        if writers := self.writers(self._inspect(list(self.pending.values()))) if self.pending else []:
            self._set_up(writers[0].state)
        return self.admitted(writers)

    def _not_loaded_yet(self, states: Sequence[TargetState]) -> list[Part]:
        pending = self.pending
        self._batches |= {id: _with_credible_time(batch, states[0].now) for id, batch in pending.items()}
        parts = [Part(state, self._batches[id]) for id, state in zip(pending, states, strict=True)]
        doubtful = [batch.id for state, batch in parts if not _is_surely_new(state, batch)]
        is_in_use = states[0].sequence and states[0].has_ledger
        if loaded := ledger.loaded_batches(self._warehouse, self.target, doubtful) if doubtful and is_in_use else ():
            self._restrict(states[0])  # that attempt may have ended too soon
        for state, batch in (part for part in parts if part.batch.id in loaded):
            self._conclude(state, entry_of(batch, "already loaded", Counter()))
        return [part for part in parts if part.batch.id not in loaded]

    def _checked(self, groups: Iterable[Group]) -> Iterator[tuple[Group, Transaction | None]]:
        """Yields each with the schema change that it needs. One whose values are refused is halved to find whose."""
        for group in groups:
            if isinstance(copied := outcome_of(partial(self._copier.copy, group)), RowferryError):
                self._refuse(group.parts, copied)
            elif not isinstance(schema := outcome_of(partial(self._fit, group, copied.values)), RowferryError):
                yield group, schema
            elif group.parts[1:]:
                yield from self._checked(group.halves())
            else:
                self._refuse(group.parts, schema)

    def _refuse(self, parts: Iterable[Part], refusal: RowferryError) -> None:
        self.outcomes.update({self._id(part.batch.origin): refusal for part in parts})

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
            plan += plan_rows(self._warehouse, in_turn(group.parts), batch, self._copier.copy(group), made)
        for part in superseded:
            plan += plan_superseded(*in_turn([part])[0])
        return plan

    def _conclude(self, after: TargetState, entry: Entry, advice: Sequence[str] = ()) -> None:
        id = self._id(after.origin)
        result = Result.of(self._batches[id], after, entry, self.changes[id])
        self.outcomes[id] = result.warning_of([*self._view_warnings, *self._warnings, *advice])

    def _id(self, origin: str | None) -> str:
        return table_id(self.target.table, origin)


def _is_surely_new(state: TargetState, batch: Batch) -> bool:
    return state.sequence == batch.sequence_before or batch.write.is_next_after(state.recorded)


def _with_credible_time(batch: Batch, now: datetime) -> Batch:
    """Replaces an impossible `read_at` using the worker's clock. A query's comes from MySQL, which may be wrong."""
    is_early = batch.kind == "query" and batch.read_at + MAX_SKEW < batch.started_at <= now
    return batch.but(read_at=min(batch.started_at, now)) if is_early or batch.read_at > now else batch

"""Loads the batches of many sources into the targets that they share, in one commit.

A source whose batch is refused is left out, and the others are loaded without it.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from rowferry.errors import RowferryError, SourcesRefusedError, blaming, waiting_for
from rowferry.load import companions, guards, temporary
from rowferry.load.batch import Batch
from rowferry.load.grouping import Group, groups_of
from rowferry.load.loader import CopiedValues, with_credible_time
from rowferry.load.plan import (
    Part,
    check_staged_key,
    entry_of,
    plan_empty_table,
    plan_rows,
    plan_schema,
    plan_superseded,
)
from rowferry.load.result import Result
from rowferry.load.temporary import CopySource, TemporaryNames
from rowferry.plan.schema import Change
from rowferry.redshift import ledger, readers
from rowferry.redshift.inspection import inspect_sources
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetChangedError
from rowferry.redshift.transaction import Transaction, commit
from rowferry.retries import outcome_of, until_first, with_retries
from rowferry.staging.area import StagingArea
from rowferry.staging.bucket import Bucket

ByOrigin = dict[str | None, Result | RowferryError]


def load(
    warehouse: Warehouse,
    batches: Mapping[Target, Sequence[Batch]],
    bucket: Bucket,
    source: CopySource,
    *,
    consistent: bool,
) -> dict[Target, ByOrigin]:
    """Safe to repeat. If `consistent`, a source that one target refuses is left out of all."""

    def attempt() -> dict[Target, ByOrigin]:
        loads = [_SharedLoad(warehouse, target, some, bucket, source) for target, some in batches.items()]
        try:
            while not until_first(TargetChangedError, lambda: _prepare_and_commit(warehouse, loads, consistent)):
                pass
        finally:
            temporary.drop(warehouse, [table for each in loads for table in each.temporary_tables])
        return {each.target: each.outcomes for each in loads}

    return with_retries(attempt)


def _prepare_and_commit(warehouse: Warehouse, loads: Sequence["_SharedLoad"], consistent: bool) -> bool:
    """Returns False if it has left out some sources, and has to be called again for the rest."""
    try:
        planned = {}
        for each in loads:
            with blaming(each.target.table):
                planned[each] = each.prepare()
        if consistent and _hold_back(loads):
            return False
        transactions = list(chain(*planned.values()))
        entries = iter(commit(warehouse, transactions) if transactions else ())
    except RowferryError as error:
        culprit = next((each for each in loads if each.target.table == error.table), None)
        if error.retryable or not (culprit and culprit.waiting):
            raise
        errors = error.errors if isinstance(error, SourcesRefusedError) else dict.fromkeys(culprit.waiting, error)
        culprit.outcomes.update(errors.items())
        return False
    for each, own in planned.items():
        for transaction in own:
            each.note_results(transaction, next(entries))
    return True


def _hold_back(loads: Sequence["_SharedLoad"]) -> bool:
    """Leaves each refused source out of the other targets too. Returns whether one was still in any."""
    culprits = {origin: each.target for each in loads for origin in each.refused}
    held = [(each, origin) for each in loads for origin in each.waiting if origin in culprits]
    for each, origin in held:
        each.outcomes[origin] = waiting_for(culprits[origin], origin)
    return bool(held)


class _SharedLoad:
    """The load of one target on one connection. A group's files are copied once, even if it has to plan again."""

    def __init__(
        self, warehouse: Warehouse, target: Target, batches: Sequence[Batch], bucket: Bucket, source: CopySource
    ) -> None:
        self._warehouse, self.target, self._bucket, self._source = warehouse, target, bucket, source
        self._batches = {batch.origin: batch for batch in batches}
        self._copied: dict[str, TemporaryNames] = {}  # by group
        self._made: list[Change] = []
        self._made_for: dict[str | None, list[str]] = {}
        self.temporary_tables: list[str] = []
        self._dropped: set[str] = set()  # by the planned transactions
        self._warnings: list[str] = []
        self.outcomes: ByOrigin = {}

    @property
    def waiting(self) -> list[str | None]:
        return [origin for origin in self._batches if origin not in self.outcomes]

    @property
    def refused(self) -> list[str | None]:
        return [origin for origin, each in self.outcomes.items() if isinstance(each, RowferryError)]

    def prepare(self) -> list[Transaction]:
        """Checks and copies the batches, commits the columns that they need, and plans their rows."""
        while True:
            parts, superseded = self._admitted()
            groups = groups_of(parts)
            if groups and not (first := groups[0].parts[0]).state.columns:
                commit(self._warehouse, [plan_empty_table(self._warehouse, *first)])
                continue
            fitting = []
            for group, schema in self._checked(groups):
                if schema:
                    self._alter(group, schema)
                    break
                fitting.append(group)
            else:
                return self._planned(fitting, superseded)

    def note_results(self, transaction: Transaction, entries: Sequence[Entry]) -> None:
        self.temporary_tables = [name for name in self.temporary_tables if name not in self._dropped]
        if transaction.adds_to_tables:
            self._warnings = readers.restrict(self._warehouse, transaction.after, look_again=True)
        for record, entry in zip(transaction.records, entries, strict=True):
            origin = record.before.origin
            after, changes = transaction.after_for(record), self._made_for.get(origin, ())
            self.outcomes[origin] = Result.of(self._batches[origin], after, entry, changes).warning_of(self._warnings)

    def _admitted(self) -> tuple[list[Part], list[Part]]:
        """Returns those that have passed the guards, and those that need only a ledger entry."""
        warehouse, parts, superseded = self._warehouse, [], []
        if not (origins := self.waiting):
            return [], []
        states, ids = inspect_sources(warehouse, self.target, origins), [self._batches[each].id for each in origins]
        loaded = ledger.loaded_batches(warehouse, self.target, ids) if states[0].sequence else ()
        for state in states:
            batch = with_credible_time(self._batches[state.origin], state.now)
            if batch.id in loaded:
                self.outcomes[state.origin] = Result.of(batch, state, entry_of(batch, "already loaded", Counter()))
            elif refusal := outcome_of(partial(guards.check_may_write, state, batch)):
                self.outcomes[state.origin] = refusal
            elif batch.write.is_superseded(state.recorded, batch):
                superseded.append(Part(state, batch))
            elif refusal := outcome_of(partial(guards.check, warehouse, state, batch)):
                self.outcomes[state.origin] = refusal
            else:
                parts.append(Part(state, batch))
        if parts or superseded:
            set_up(warehouse, states[0])
            self._warnings = readers.restrict(warehouse, states[0])
        return parts, superseded

    def _checked(self, groups: Iterable[Group]) -> Iterator[tuple[Group, Transaction | None]]:
        """Yields each with the schema change that it needs. One whose values are refused is halved to find whose."""
        for group in groups:
            values = outcome_of(partial(self._copy, group))
            outcome = values if isinstance(values, RowferryError) else outcome_of(partial(self._fit, group, values))
            if not isinstance(outcome, RowferryError):
                yield group, outcome
            elif group.parts[1:] and outcome is not values:
                yield from self._checked(group.halves())
            else:
                self.outcomes.update({part.batch.origin: outcome for part in group.parts})

    def _copy(self, group: Group) -> CopiedValues:
        batch = group.batch
        if not (names := self._copied.get(group.id)):
            names = TemporaryNames()
            self.temporary_tables += batch.write.temporary_tables(batch, names)
            if group.parts[1:]:
                StagingArea(self._bucket, "").write_manifests(batch)
            for copy in batch.write.copies(batch, names):
                copy.run(self._warehouse, self._source, batch.source)
            self._copied[group.id] = names
        return CopiedValues(self._warehouse, quote(names("rows")), batch)

    def _fit(self, group: Group, values: CopiedValues) -> Transaction | None:
        state = group.parts[0].state
        check_staged_key(state, group.batch, values)
        if not (schema := plan_schema(self._warehouse, state, group.batch, values)):
            # Raises here, where the source whose value a companion cannot take can still be found.
            companions.blocked_widenings(self._warehouse, state, group.batch, state.columns, values)
        return schema

    def _alter(self, group: Group, schema: Transaction) -> None:
        commit(self._warehouse, [schema])
        self._made += schema.alteration.changes
        self._made_for.setdefault(group.batch.origin, []).extend(map(str, schema.alteration.changes))

    def _planned(self, groups: Sequence[Group], superseded: Sequence[Part]) -> list[Transaction]:
        planned, self._dropped = list[Transaction](), set()

        def in_turn(parts: Sequence[Part]) -> Sequence[Part]:
            if not planned:
                return parts
            before = planned[-1].after
            return [Part(before.seen_by(part.state), part.batch) for part in parts]

        for group in groups:
            batch = group.batch.but(comments=None) if planned else group.batch  # the majority's are carried over
            names, values = self._copied[group.id], self._copy(group)
            plan = plan_rows(self._warehouse, in_turn(group.parts), batch, names, values, self._made)
            planned.append(plan.rows)
            self._dropped.update(plan.dropped)
        for part in superseded:
            planned.append(plan_superseded(*in_turn([part])[0]).rows)
        return planned

"""Describes a fully planned change to one target, and commits several such changes at once."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

from more_itertools import map_reduce

from rowferry.errors import blaming, refusing_sources
from rowferry.model.state import RecordedState, SourceState
from rowferry.names import DELETED_AT, LAST_READ_AT, READ_AT, VALID_FROM, VALID_TO, Companion
from rowferry.redshift import alter, ledger, locks, stretches
from rowferry.redshift.alter import Alteration
from rowferry.redshift.in_place.upkeep import Step, plan_view
from rowferry.redshift.in_place.view import shape_of
from rowferry.redshift.inspection import with_rows
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import TargetState, companion_of, control_of

RowCounts = Counter[str | None]


@dataclass(frozen=True)
class Statement:
    sql: str
    counts: Literal["written", "replaced", "taken", "gone", "withdrawn", "archived"] | None = (
        None  # where its rows are counted
    )
    counting: str | None = None  # a query that counts those rows for each origin, where several are written at once
    measures: tuple[str, ...] = ()  # set for a query that changes nothing, and gives an origin and these counters
    creates: str | None = None  # a temporary table, which is dropped before the commit


@dataclass(frozen=True)
class Record:
    """What a transaction puts in the ledger for one source."""

    before: TargetState
    recorded: RecordedState
    conclude: Callable[[RowCounts], ledger.Entry]  # builds the entry before the commit; may raise to refuse it


@dataclass(frozen=True)
class Transaction:
    before: TargetState  # the transaction runs only if the target is still in this state
    alteration: Alteration
    changes: Sequence[Statement]
    records: Sequence[Record]
    companions: Mapping[Companion, Alteration] = field(default_factory=dict)
    corrected: Sequence[SourceState] = ()  # of other sources, whose rows it changes or whose columns it adds again
    spellings: Mapping[str, str] = field(default_factory=dict)  # MySQL's, of the columns that it adds or renames
    then: Step | None = None  # its last work before the commit

    @classmethod
    def of_one_source(
        cls,
        before: TargetState,
        recorded: RecordedState,
        conclude: Callable[[RowCounts], ledger.Entry],
        alteration: Alteration | None = None,
    ) -> Self:
        return cls(before, alteration or Alteration(before.columns), (), [Record(before, recorded, conclude)])

    @property
    def after(self) -> TargetState:
        return self.after_for(self.records[-1])

    def after_for(self, record: Record) -> TargetState:
        """The target's state after the commit, except that `has_rows` and `has_our_rows` are not updated."""
        state = replace(altered(record.before, self.alteration, self.companions), recorded=record.recorded)
        recorded = record.recorded.but(view_shape=shape_of(state)) if record.recorded.view_shape else record.recorded
        return replace(state, recorded=recorded, sequence=self._last_sequence, was_emptied=False, misdated_after=None)

    @property
    def outdates_view(self) -> bool:
        shape = self.records[-1].recorded.view_shape
        return bool(shape) and shape != self.after.recorded.view_shape

    @property
    def adds_to_tables(self) -> bool:
        """Whether it creates the target or a companion beside one that exists, whose readers may then differ."""
        is_there = [bool(columns) for columns in (self.before.tables.get(each) for each in self.after.tables)]
        return any(is_there) and not all(is_there)

    @property
    def ends_stretch(self) -> bool:
        return stretches.start_of(self._last_sequence) > self.before.sequence

    @property
    def keeps_what_it_writes(self) -> bool:
        """Whether no row is deleted after the last one is written."""
        counted = [each.counts for each in self.changes if each.counts]
        return counted[-1:] == ["written"] and counted.count("written") == 1

    @cached_property
    def _last_sequence(self) -> int:
        return self.before.sequence + len(self.corrected) + sum(1 + each.before.was_emptied for each in self.records)

    @property
    def alterations(self) -> dict[Target, Alteration]:
        target = self.before.target
        return {target: self.alteration} | {companion_of(target, name): each for name, each in self.companions.items()}

    @property
    def statements(self) -> list[Statement]:
        altering = (sql for each in self.alterations.values() for sql in each.inside)
        return [*map(Statement, [*_redating(self.before), *altering]), *self.changes]


def script_of(transactions: Sequence[Transaction], copied: Sequence[str] = ()) -> list[str]:
    """The statements that `commit` executes, except its look-ups and the ledger's entries."""
    alterations = [alteration for each in transactions for alteration in each.alterations.values()]
    before = (sql for each in alterations for sql in each.before)
    after = (sql for each in alterations for sql in each.after)
    lock = locks.locking({each.before.target for each in transactions})
    inside = (statement.sql for each in transactions for statement in each.statements if not statement.measures)
    return [*before, "BEGIN", lock, *inside, *_dropping(transactions, copied), "COMMIT", *after]


def dropping(temporary_tables: Sequence[str]) -> list[str]:
    return [f"DROP TABLE IF EXISTS {', '.join(map(quote, temporary_tables))}"] if temporary_tables else []


def altered(state: TargetState, alteration: Alteration, companions: Mapping[Companion, Alteration]) -> TargetState:
    beside = state.companions | {name: each.columns for name, each in companions.items()}
    return replace(state, columns=alteration.columns, companions=beside)


def commit(
    warehouse: Warehouse, transactions: Sequence[Transaction], copied: Sequence[str] = ()
) -> list[list[ledger.Entry]]:
    """Commits all the transactions or none. Raises TargetChangedError if another load of a target committed first.

    Those of one target must each begin in the state that the one before leaves. The `copied` temporary tables are
    dropped with them, which spares Redshift another commit.
    """
    transactions = [_with_view(warehouse, each) if each.outdates_view else each for each in transactions]
    for each in transactions:
        with blaming(each.before.target.table):
            for table, alteration in each.alterations.items():
                alter.run_before(warehouse, each.before.target, table, alteration)
    with warehouse.transaction():
        locks.lock_unchanged(warehouse, list({each.before.target: each.before for each in transactions[::-1]}.values()))
        entries = [_execute(warehouse, each) for each in transactions]
        for statement in _dropping(transactions, copied):
            warehouse.execute(statement)
        _record(warehouse, transactions, entries)  # last, since writing the shared ledger holds up other tables
    for each in transactions:
        for table, alteration in each.alterations.items():
            alter.run_after(warehouse, each.before.target, table, alteration)
    return entries


def _with_view(warehouse: Warehouse, transaction: Transaction) -> Transaction:
    records = [replace(each, recorded=transaction.after_for(each).recorded) for each in transaction.records]
    with blaming(transaction.before.target.table):
        then = plan_view(warehouse, transaction.before, transaction.after, transaction.spellings)
        return replace(transaction, records=records, then=then)


def _dropping(transactions: Sequence[Transaction], copied: Sequence[str]) -> list[str]:
    return dropping([*copied, *(each.creates for own in transactions for each in own.changes if each.creates)])


def _execute(warehouse: Warehouse, transaction: Transaction) -> list[ledger.Entry]:
    counts = {record.before.origin: RowCounts() for record in transaction.records}
    with blaming(transaction.before.target.table):
        for statement in transaction.statements:
            if statement.measures:
                for origin, *values in warehouse.rows(statement.sql):
                    counts[origin].update(dict(zip(statement.measures, map(int, values), strict=True)))
            elif len(counts) == 1:
                counts[transaction.before.origin][statement.counts] += warehouse.execute(statement.sql)
            else:
                found = dict(warehouse.rows(statement.counting)) if statement.counting else {}
                for origin, own in counts.items():
                    own[statement.counts] += found.get(origin, 0)
                warehouse.execute(statement.sql)
        warning = transaction.then(warehouse) if transaction.then else None
        entries = []
        with refusing_sources() as refusing:
            for record in transaction.records:
                with refusing(record.before.origin):
                    entries.append(record.conclude(counts[record.before.origin]))
        return [replace(each, warning=warning) for each in entries]


def _record(
    warehouse: Warehouse, transactions: Sequence[Transaction], entries: Sequence[Sequence[ledger.Entry]]
) -> None:
    concluded = [
        (each, list(zip(each.records, own, strict=True))) for each, own in zip(transactions, entries, strict=True)
    ]
    doubtful = (record.before for each, pairs in concluded for record, entry in pairs if _may_empty(each, entry))
    asked = map_reduce(doubtful, lambda state: state.target, lambda state: state.origin)
    filled, rows = with_rows(warehouse, asked), []
    for transaction, pairs in concluded:
        state, corrected = transaction.before, ledger.Entry("schema", "corrected")
        own = [(corrected, state.recorded.with_source(each)) for each in transaction.corrected]
        for record, entry in pairs:
            before, recorded = record.before, record.recorded
            if _may_empty(transaction, entry):
                recorded = recorded.but(is_empty=before.origin not in filled[state.target])
            elif _settles_rows(transaction, entry):
                recorded = recorded.but(is_empty=not (entry.rows_written or before.has_rows))
            own += [(ledger.Entry("schema", "emptied"), before.recorded)] if before.was_emptied else []
            own.append((entry if before.ledger_takes_effects else replace(entry, effect=None), recorded))
        for number, (entry, recorded) in enumerate(own, state.sequence + 1):
            rows.append((state.target, ledger.Row(entry, number, recorded)))
        if transaction.ends_stretch:
            noted = ledger.Row(ledger.Entry("stretch", "begun", source=state.target.table), state.sequence + len(own))
            rows.append((Target(state.target.schema, stretches.ENTRIES), noted))
    ledger.record_all(warehouse, rows)


def _settles_rows(transaction: Transaction, entry: ledger.Entry) -> bool:
    """Only companions may be left to erase."""
    return entry.outcome in ("loaded", "erased") and bool(transaction.alteration.columns)


def _may_empty(transaction: Transaction, entry: ledger.Entry) -> bool:
    leaves_rows = entry.rows_written and (transaction.keeps_what_it_writes or not entry.rows_gone)
    return _settles_rows(transaction, entry) and bool(transaction.changes) and not leaves_rows


def _redating(state: TargetState) -> list[str]:
    """Returns UPDATEs that cap the future timestamps written under a wrong clock."""
    if not state.misdated_after:
        return []
    names = READ_AT, LAST_READ_AT, DELETED_AT, VALID_FROM, VALID_TO
    stamps = [(table, name) for table, columns in state.tables.items() for name in names if name in columns]
    at = literal(state.misdated_after)
    return [
        f"UPDATE {table.sql} SET {quote(name)} = {at} WHERE {quote(name)} > {at}"
        for table, name in (*stamps, (control_of(state.target), "read_at"))
    ]

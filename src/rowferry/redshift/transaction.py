"""Describes a fully planned change to one target, and commits several such changes at once."""

import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

from rowferry.errors import blaming, refusing_sources
from rowferry.model.state import RecordedState, SourceState
from rowferry.names import DELETED_AT, READ_AT, VALID_FROM, VALID_TO, Companion
from rowferry.redshift import alter, ledger
from rowferry.redshift.alter import Alteration
from rowferry.redshift.inspection import without_rows
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import TargetChangedError, TargetState, companion_of, control_of

RowCounts = Counter[str | None]


@dataclass(frozen=True)
class Statement:
    sql: str
    counts: Literal["written", "gone", "withdrawn"] | None = None  # the counter to which its affected rows are added
    counting: str | None = None  # a query that counts those rows for each origin, where several are written at once
    measures: tuple[str, ...] = ()  # set for a query that changes nothing, and gives an origin and these counters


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
    head: str = field(default_factory=lambda: secrets.token_hex(16))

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
        return replace(state, head=self.head, sequence=self._last_sequence, was_emptied=False, misdated_after=None)

    @property
    def adds_to_tables(self) -> bool:
        """Whether it creates the target or a companion beside one that exists, whose readers may then differ."""
        is_there = [bool(columns) for columns in (self.before.tables.get(each) for each in self.after.tables)]
        return any(is_there) and not all(is_there)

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


def script_of(transactions: Sequence[Transaction]) -> list[str]:
    """The statements that `commit` executes for one target, except its look-ups, the new head and the ledger entry."""
    alterations = [alteration for each in transactions for alteration in each.alterations.values()]
    before, after = (
        (sql for each in alterations for sql in each.before),
        (sql for each in alterations for sql in each.after),
    )
    inside = (statement.sql for each in transactions for statement in each.statements)
    return [*before, "BEGIN", f"LOCK {control_of(transactions[0].before.target).sql}", *inside, "COMMIT", *after]


def altered(state: TargetState, alteration: Alteration, companions: Mapping[Companion, Alteration]) -> TargetState:
    beside = state.companions | {name: each.columns for name, each in companions.items()}
    return replace(state, columns=alteration.columns, companions=beside)


def commit(warehouse: Warehouse, transactions: Sequence[Transaction]) -> list[list[ledger.Entry]]:
    """Commits all the transactions or none. Raises TargetChangedError if another load of a target committed first.

    Those of one target must each begin in the state that the one before leaves.
    """
    heads = {each.before.target: each.before.head for each in reversed(transactions)}
    last_heads = {each.before.target: each.head for each in transactions}
    for each in transactions:
        with blaming(each.before.target.table):
            for table, alteration in each.alterations.items():
                alter.run_before(warehouse, each.before.target, table, alteration)
    with warehouse.transaction():
        # Lock before any query, so the snapshot starts after the wait. Lock in sorted order to avoid deadlocks.
        for target in sorted(heads):
            warehouse.lock(control_of(target), holder=f"another load of {target}")
        for target, head in heads.items():
            _replace_head(warehouse, target, head, last_heads[target])
        entries = [_execute(warehouse, each) for each in transactions]
        for each, concluded in zip(transactions, entries, strict=True):
            _record(warehouse, each, concluded)  # last, since writing the shared ledger holds up other tables
    for each in transactions:
        for table, alteration in each.alterations.items():
            alter.run_after(warehouse, each.before.target, table, alteration)
    return entries


def _replace_head(warehouse: Warehouse, target: Target, old: str | None, new: str) -> None:
    control = control_of(target).sql
    if old:
        is_replaced = warehouse.execute(f"UPDATE {control} SET head = %s WHERE head = %s", [new, old])
    else:
        is_taken = warehouse.has_rows(control, "head IS NOT NULL")
        is_replaced = not is_taken and warehouse.execute(f"INSERT INTO {control} (head) VALUES (%s)", [new])
    if not is_replaced:
        raise TargetChangedError(target)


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
                for origin, rows in warehouse.rows(statement.counting) if statement.counting else ():
                    counts[origin][statement.counts] += rows
                warehouse.execute(statement.sql)
        entries = []
        with refusing_sources() as refusing:
            for record in transaction.records:
                with refusing(record.before.origin):
                    entries.append(record.conclude(counts[record.before.origin]))
        return entries


def _record(warehouse: Warehouse, transaction: Transaction, entries: Sequence[ledger.Entry]) -> None:
    state, pairs = transaction.before, list(zip(transaction.records, entries, strict=True))
    outcomes = ("loaded", "erased") if transaction.alteration.columns else ()  # only companions may be left to erase
    settling = {record.before.origin: entry for record, entry in pairs if entry.outcome in outcomes}
    doubtful = [origin for origin, entry in settling.items() if entry.rows_gone or not entry.rows_written]
    emptiness = dict.fromkeys(settling, False) | dict.fromkeys(without_rows(warehouse, state.target, doubtful), True)
    rows = [(ledger.Entry("schema", "corrected"), state.recorded.with_source(each)) for each in transaction.corrected]
    for record, entry in pairs:
        before, recorded = record.before, record.recorded
        rows += [(ledger.Entry("schema", "emptied"), before.recorded)] if before.was_emptied else []
        rows.append((entry, recorded.but(is_empty=emptiness.get(before.origin, recorded.is_empty))))
    numbered = enumerate(rows, state.sequence + 1)
    ledger.record(warehouse, state.target, [ledger.Row(entry, number, each) for number, (entry, each) in numbered])


def _redating(state: TargetState) -> list[str]:
    """Returns UPDATEs that cap the future timestamps written under a wrong clock."""
    if not state.misdated_after:
        return []
    names = READ_AT, DELETED_AT, VALID_FROM, VALID_TO
    stamps = [(table, name) for table, columns in state.tables.items() for name in names if name in columns]
    at = literal(state.misdated_after)
    return [
        f"UPDATE {table.sql} SET {quote(name)} = {at} WHERE {quote(name)} > {at}"
        for table, name in (*stamps, (control_of(state.target), "read_at"))
    ]

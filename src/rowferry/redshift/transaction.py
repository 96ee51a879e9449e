"""Describes a fully planned change to one target, and commits several such changes at once."""

import secrets
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from rowferry.errors import blaming
from rowferry.names import DELETED_AT, READ_AT, VALID_FROM, VALID_TO, Companion
from rowferry.plan.state import RecordedState
from rowferry.redshift import alter, ledger
from rowferry.redshift.alter import Alteration
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import TargetChangedError, TargetState, companion_of, control_of, read_head

RowCounts = Counter[str | None]


@dataclass(frozen=True)
class Statement:
    sql: str
    counts: Literal["written", "gone"] | None = None  # the counter to which its affected rows are added


@dataclass(frozen=True)
class Transaction:
    before: TargetState  # the transaction runs only if the target is still in this state
    alteration: Alteration
    changes: Sequence[Statement]
    recorded: RecordedState  # the state to record in the ledger
    conclude: Callable[[RowCounts], ledger.Entry]  # builds the entry before the commit; may raise to refuse it
    companions: Mapping[Companion, Alteration] = field(default_factory=dict)
    head: str = field(default_factory=lambda: secrets.token_hex(16))

    @property
    def after(self) -> TargetState:
        """The target's state after the commit, except that `has_rows` and `has_our_rows` are not updated."""
        state = replace(altered(self.before, self.alteration, self.companions), recorded=self.recorded)
        sequence = state.sequence + 1 + state.was_emptied
        return replace(state, head=self.head, sequence=sequence, was_emptied=False, misdated_after=None)

    @property
    def alterations(self) -> dict[Target, Alteration]:
        target = self.before.target
        return {target: self.alteration} | {companion_of(target, name): each for name, each in self.companions.items()}

    @property
    def statements(self) -> list[Statement]:
        altering = (sql for each in self.alterations.values() for sql in each.inside)
        return [*map(Statement, [*_redating(self.before), *altering]), *self.changes]

    @property
    def script(self) -> list[str]:
        """The statements that `commit` executes, except its look-ups, the new head and the ledger entry."""
        inside = [f"LOCK {control_of(self.before.target).sql}", *(each.sql for each in self.statements)]
        before = (sql for each in self.alterations.values() for sql in each.before)
        after = (sql for each in self.alterations.values() for sql in each.after)
        return [*before, "BEGIN", *inside, "COMMIT", *after]


def altered(state: TargetState, alteration: Alteration, companions: Mapping[Companion, Alteration]) -> TargetState:
    beside = state.companions | {name: each.columns for name, each in companions.items()}
    return replace(state, columns=alteration.columns, companions=beside)


def commit(warehouse: Warehouse, transactions: Sequence[Transaction]) -> list[ledger.Entry]:
    """Commits all the transactions or none. Raises TargetChangedError if another load of a target committed first."""
    for each in transactions:
        with blaming(each.before.target.table):
            for table, alteration in each.alterations.items():
                alter.run_before(warehouse, each.before.target, table, alteration)
    with warehouse.transaction():
        # Lock before any query, so the snapshot starts after the wait. Lock in sorted order to avoid deadlocks.
        for target in sorted(each.before.target for each in transactions):
            warehouse.lock(control_of(target), holder=f"another load of {target}")
        for each in transactions:
            if read_head(warehouse, each.before.target) != each.before.head:
                raise TargetChangedError(each.before.target)
        entries = [_execute(warehouse, each) for each in transactions]
        for each, entry in zip(transactions, entries, strict=True):
            _record(warehouse, each, entry)  # last, since writing the shared ledger holds up other tables
    for each in transactions:
        for table, alteration in each.alterations.items():
            alter.run_after(warehouse, each.before.target, table, alteration)
    return entries


def _execute(warehouse: Warehouse, transaction: Transaction) -> ledger.Entry:
    counts: RowCounts = Counter()
    with blaming(transaction.before.target.table):
        for statement in transaction.statements:
            counts[statement.counts] += warehouse.execute(statement.sql)
        return transaction.conclude(counts)


def _record(warehouse: Warehouse, transaction: Transaction, entry: ledger.Entry) -> None:
    state, control = transaction.before, control_of(transaction.before.target).sql
    recorded = transaction.recorded
    if entry.outcome in ("loaded", "erased"):
        may_be_empty = entry.rows_gone or not entry.rows_written
        recorded = recorded.but(is_empty=bool(may_be_empty) and not warehouse.has_rows(state.target.sql))
    if state.head is None:
        warehouse.execute(f"INSERT INTO {control} (head) VALUES (%s)", [transaction.head])
    else:
        warehouse.execute(f"UPDATE {control} SET head = %s WHERE head IS NOT NULL", [transaction.head])
    if state.was_emptied:
        ledger.record(warehouse, state.target, ledger.Entry("schema", "emptied"), state.sequence + 1, state.recorded)
    ledger.record(warehouse, state.target, entry, transaction.after.sequence, recorded)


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

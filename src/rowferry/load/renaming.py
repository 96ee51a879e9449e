"""Renames a column in the target and its companions, as the log shows MySQL to have done."""

from collections.abc import Mapping
from dataclasses import replace

from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.model.schema import Columns
from rowferry.names import former_name, former_names, super_name
from rowferry.redshift import catalog
from rowferry.redshift.alter import Alteration
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState, companion_of
from rowferry.redshift.transaction import Record, Transaction


def is_possible(warehouse: Warehouse, state: TargetState) -> bool:
    """A materialized view could never be refreshed again."""
    return not any(catalog.materialized_views_on(warehouse, table) for table in state.tables)


def pending(state: TargetState, batch: Batch) -> dict[str, str]:
    """Returns none for a batch that is out of date, or if an earlier attempt has made them."""
    write, recorded = batch.write, state.recorded
    if not (isinstance(write, ApplyChanges) and write.renames and write.is_next_after(recorded)):
        return {}
    assert batch.coverage
    after, taken = recorded.signature.renamed(write.renames), {name for own in state.tables.values() for name in own}
    is_due = all(after.has_same_values(batch.coverage.signature, new) for new in write.renames.values())
    is_free = taken.isdisjoint(write.renames.values())
    return write.renames if is_due and is_free and recorded.hiding == batch.hiding else {}


def in_words(renames: Mapping[str, str]) -> list[str]:
    return [f"rename column {old} to {new}" for old, new in renames.items()]


def plan_renames(state: TargetState, renames: Mapping[str, str], spellings: Mapping[str, str] = {}) -> Transaction:
    def alteration(table: Target) -> Alteration:
        held = state.tables[table]
        own = _with_derived(renames, held)
        statements = [f"ALTER TABLE {table.sql} RENAME COLUMN {quote(old)} TO {quote(new)}" for old, new in own.items()]
        return Alteration({own.get(name, name): type for name, type in held.items()}, inside=statements)

    entry = Entry("schema", "renamed", note="; ".join(in_words(renames)))
    record = Record(state, state.recorded.renamed(renames, state.sequence + 1), lambda _: entry)
    companions = {each: alteration(companion_of(state.target, each)) for each in state.companions}
    return Transaction(state, alteration(state.target), (), [record], companions, spellings=spellings)


def renamed(state: TargetState, renames: Mapping[str, str]) -> TargetState:
    return replace(plan_renames(state, renames).after, sequence=state.sequence) if renames else state


def _with_derived(renames: Mapping[str, str], held: Columns) -> dict[str, str]:
    """Adds the columns that are named after them."""
    found: dict[str, str] = {}
    for old, new in renames.items():
        found |= {old: new, super_name(old): super_name(new)}
        for number in range(1, len(held) if former_names(old, held) else 0):
            found[former_name(old, number)] = former_name(new, number)
    return {old: new for old, new in found.items() if old in held}

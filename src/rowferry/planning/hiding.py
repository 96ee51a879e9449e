"""Applies a new `exclude` or `mask` to the rows that are already loaded."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import partial

from rowferry.errors import SchemaError
from rowferry.extract.keys import as_printed_time
from rowferry.extract.table import DescribedTable
from rowferry.load import temporary
from rowferry.load.batch import Batch
from rowferry.load.hiding import Exposure, Replacement, exposures, in_words, noted_names
from rowferry.model import advice
from rowferry.model.layout import HASH_TYPE
from rowferry.model.schema import Change, Columns, RebuildColumn, WidenColumn
from rowferry.model.signature import Signature
from rowferry.model.state import RecordedState
from rowferry.model.types import DATE, Form, WarehouseType
from rowferry.model.withheld import Withheld
from rowferry.names import READ_AT, SET_ASIDE, column_digest, column_name, super_name
from rowferry.redshift import alter, catalog, known_hashes, renames, tombstones
from rowferry.redshift.copy import CopySource
from rowferry.redshift.errors import StatementError
from rowferry.redshift.inspection import other_sources
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState, companion_of
from rowferry.redshift.transaction import Record, Statement, Transaction, commit
from rowferry.staging.area import StagingArea


def is_recorded(state: TargetState, described: DescribedTable, batch: Batch) -> bool:
    """Whether the ledger already says all that the batch hides."""
    recorded = state.recorded
    if (state.predates_withheld and batch.hiding) or recorded.has_successor:
        return False
    if _unmasked(state, described, batch):
        return False
    withheld = batch.withheld_after(recorded.withheld)
    return recorded.hiding == batch.hiding and (withheld or Withheld()) == (recorded.withheld or Withheld())


def find_exposures(warehouse: Warehouse, state: TargetState, described: DescribedTable) -> list[Exposure]:
    """Finds hidden columns that the target still exposes. Queries rows only if the hidden columns have changed."""
    is_checked = state.recorded.hiding == described.table.hiding and not state.predates_withheld
    hidden, before = described.table.hidden, state.recorded.withheld or Withheld()
    # For many sources, the digest covers only the listed columns, and so not a former name that was kept.
    is_checked &= all(before.how(name) == hidden.get(name) for name in before.renamed)
    if is_checked or not (hidden and (state.columns or state.companions)):
        return []
    in_clear = _loaded_in_clear([state.recorded, *other_sources(warehouse, state)], described)
    in_clear.update(name for name in hidden if not _may_hold_hashes(state, described, name))
    noted = noted_names(warehouse, state)
    is_hidden = judge_old_names(warehouse, state, described, set[str]().union(*noted.values()))
    in_notes = (
        Exposure(table, name, "exclude", state.tables[table][SET_ASIDE], "TRUE", is_note=True)
        for table, names in noted.items()
        for name in sorted(names.difference(state.tables[table]))
        if name in hidden or is_hidden.get(name)
    )
    return [*exposures(warehouse, state, hidden, in_clear), *in_notes]


def judge_old_names(
    warehouse: Warehouse, state: TargetState, described: DescribedTable, noted: Collection[str]
) -> dict[str, bool]:
    """Says whether each noted name that is no longer a column's counts as hidden.

    It goes with the column that the ledger shows to have succeeded it. If there is none, it may be any that is hidden.
    """
    table, in_source = described.table, described.catalog.columns
    present = {column_name(each.name) for each in in_source}.union(*state.tables.values())
    old, hidden = set(noted) - present, set(map(column_digest, table.hidden))
    visible = set(map(column_digest, present)) - hidden
    later = renames.later_names(warehouse, state, old, in_source) if old and state.has_ledger else {}
    hides_in_doubt = bool(table.columns) or state.recorded.hiding != table.hiding  # an upgrade alone discards nothing

    def is_hidden(name: str) -> bool:
        names = {column_digest(name), *later.get(name, ())}
        return not names.isdisjoint(hidden) or (hides_in_doubt and names.isdisjoint(visible))

    return {name: is_hidden(name) for name in old}


def once_hidden(
    state: TargetState, described: DescribedTable, now: Signature, found: Sequence[Exposure]
) -> TargetState:
    """Returns the target's state after the exposures are hidden. `now` is the signature of the current config."""

    def retyped(table: Target, columns: Columns) -> dict[str, WarehouseType]:
        hashed = {each.column: HASH_TYPE for each in found if each.table == table and each.needs_other_type}
        return {**columns, **hashed}

    companions = {name: retyped(companion_of(state.target, name), each) for name, each in state.companions.items()}
    recorded = _rewritten(state, state.recorded, described, now, _loaded_in_clear([state.recorded], described))
    return replace(state, columns=retyped(state.target, state.columns), companions=companions, recorded=recorded)


def _rewritten(
    state: TargetState, recorded: RecordedState, described: DescribedTable, now: Signature, in_clear: set[str]
) -> RecordedState:
    hidden, before = described.table.hidden, recorded.signature
    rewritten = [name for name, how in hidden.items() if before.of_column(name) and (how != "hash" or name in in_clear)]
    after = before.with_hidden(rewritten, like=now)
    if any(hidden[name] == "hash" and not _is_hashed_exactly(described, state, name) for name in rewritten):
        after = after.but(rows="")  # forces a reread
    return recorded.but(signature=after)


def _is_hashed_exactly(described: DescribedTable, state: TargetState, name: str) -> bool:
    """The target lacks MySQL's text for floats, zero dates, long bytes and values that were set aside."""
    column, held = next((each for each in described.layout.columns if each.name == name), None), state.columns.get(name)
    is_plain = column and held and held.form is column.rule.type.form and held.form in (Form.TEXT, Form.NUMBER)
    return bool(is_plain) and SET_ASIDE not in state.columns


@dataclass(frozen=True)
class HidingPlan:
    replacements: Sequence[Replacement]
    transaction: Transaction

    @property
    def temporary_tables(self) -> list[str]:
        return [table for each in reversed(self.replacements) for table in each.temporary_tables]

    def carry_out(self, warehouse: Warehouse, area: StagingArea, source: CopySource) -> None:
        try:
            for replacement in self.replacements:
                replacement.stage(warehouse, area, source)
            commit(warehouse, [self.transaction])
        except StatementError as error:
            raise SchemaError(
                f"The hidden columns of {self.transaction.before.target} still hold their values, which could not be "
                f"changed. {error.marked} If one is NOT NULL, drop it in Redshift. Then run again."
            ) from None
        finally:
            temporary.drop(warehouse, self.temporary_tables)


def plan_hiding(
    warehouse: Warehouse, state: TargetState, described: DescribedTable, batch: Batch, found: Sequence[Exposure]
) -> HidingPlan | None:
    """Plans the hiding before `batch` is read. Unhiding is recorded too, so that hiding again counts as a change."""
    is_in_use = state.has_our_rows or state.recorded.checkpoint or (state.origin and state.columns)
    unmasked = _unmasked(state, described, batch)
    if is_recorded(state, described, batch) or not (unmasked or found or is_in_use):
        return None
    replacements, statements, alterations = list[Replacement](), list[str](), {}
    for table, columns in state.tables.items():
        own, update, changes = [each for each in found if each.table == table], f"UPDATE {table.sql} SET", []
        for exposure in (each for each in own if not each.is_note):
            if (parsed := super_name(exposure.column)) in columns:
                statements.append(f"{update} {quote(parsed)} = NULL")
            if exposure.how != "hash":
                statements.append(f"{update} {quote(exposure.column)} = NULL WHERE {exposure.rows}")
                continue
            replacement, change = _hashing(warehouse, described, batch, exposure)
            replacements.append(replacement)
            changes += [change] if change else []
            if not isinstance(change, RebuildColumn):
                statements.append(f"{update} {quote(exposure.column)} = {replacement.assignment}")
        if own and SET_ASIDE in columns:  # a note holds a digest of the value, and sometimes the value
            names = {*described.table.hidden, *(each.column for each in own)}
            noted, shorten = f"{table.column(SET_ASIDE)} IS NOT NULL", partial(_without, names)
            replacements.append(Replacement(table, SET_ASIDE, columns[SET_ASIDE], noted, shorten))
            statements.append(f"{update} {quote(SET_ASIDE)} = {replacements[-1].assignment}")
        alterations[table] = alter.plan_alteration(warehouse, table, columns, changes)
    if any(each.column in batch.key for each in found):  # a key could be guessed from its plain hash
        statements.append(tombstones.dropping_keys(state.target))
    statements += _keeping_hashes_known(warehouse, state, batch, unmasked)
    assert batch.coverage
    now, states = batch.coverage.signature, [state.recorded, *other_sources(warehouse, state)]
    in_clear, entry = _loaded_in_clear(states, described), Entry("schema", "hidden", note="; ".join(in_words(found)))
    recorded, *others = (_rewritten(state, each, described, now, in_clear) for each in states)
    is_news = found or recorded.hiding != batch.hiding
    recorded = recorded.but(
        hiding=batch.hiding,
        has_successor=False,
        hidden_at=warehouse.clock() if is_news else recorded.hidden_at,
        withheld=batch.withheld_after(recorded.withheld),
    )
    transaction = Transaction(
        before=state,
        alteration=alterations[state.target],
        changes=list(map(Statement, statements)),
        records=[Record(state, recorded, lambda _: entry)],
        companions={each: alterations[companion_of(state.target, each)] for each in state.companions},
        corrected=others,
    )
    return HidingPlan(replacements, transaction)


def _hashing(
    warehouse: Warehouse, described: DescribedTable, batch: Batch, exposure: Exposure
) -> tuple[Replacement, Change | None]:
    """Returns the new values, and the change that makes room for them. A rebuilt column is filled with them at once."""
    table, name, type = exposure.table, exposure.column, exposure.type
    if type.form is Form.FLOAT and name in batch.key and not batch.rebuilds_columns:
        raise SchemaError(
            f"The key column '{name}' of {table} holds floats, which cannot be hashed in place. Nothing was "
            f"changed. To rebuild the table from the source, {advice.RELOAD}"
        )
    replacement = Replacement(table, name, type, exposure.rows, partial(hash_loaded, described, name, type))
    if not exposure.needs_other_type:
        return replacement, None
    rebuild = RebuildColumn(name, type, HASH_TYPE, replacement.assignment)
    alter.check_possible(warehouse, table, rebuild)
    can_resize = alter.can_resize(name, type, catalog.keys_of(warehouse, table))
    return replacement, WidenColumn(name, type, HASH_TYPE) if can_resize else rebuild


def _loaded_in_clear(sources: Sequence[RecordedState], described: DescribedTable) -> set[str]:
    in_source = {column.name: column.source.name for column in described.layout.columns}
    return {
        name
        for name in described.table.hidden
        if any(each.signature.has_in_clear(in_source.get(name, name)) for each in sources)
    }


def _may_hold_hashes(state: TargetState, described: DescribedTable, name: str) -> bool:
    """No signature has a column that has left the source, or those of an emptied or an adopted table."""
    recorded, withheld = state.recorded, state.recorded.withheld or described.inherited
    if withheld is None:
        was_ours = READ_AT in state.columns or state.companions or state.sequence
        return bool(was_ours) and not (recorded.owner and recorded.owner.is_query)
    if state.predates_withheld and recorded.hiding:  # its record lacks the columns that had left the source
        return True
    return withheld.how(name) == "hash" or _may_be_renamed_by_hand(state, withheld, name)


def _may_be_renamed_by_hand(state: TargetState, withheld: Withheld, name: str) -> bool:
    """Whether a hashed column has left the target since the last load, and this one has arrived there."""
    has_left = withheld.hashed.intersection(state.recorded.signature.hidden) - set(map(column_digest, state.columns))
    return bool(has_left) and name in state.columns and name not in state.copied_columns and not withheld.how(name)


def _keeping_hashes_known(
    warehouse: Warehouse, state: TargetState, batch: Batch, unmasked: Sequence[tuple[Target, str]]
) -> list[str]:
    pruning = [known_hashes.pruning(state, batch.hidden)] if known_hashes.has_any(warehouse, state) else []
    return pruning + ([known_hashes.listing(state.target, unmasked)] if unmasked else [])


def _unmasked(state: TargetState, described: DescribedTable, batch: Batch) -> list[tuple[Target, str]]:
    """Returns the columns that hold hashes, and are about to get values in clear."""
    if not (before := state.recorded.withheld or described.inherited) or not before.hashed:
        return []
    after = batch.withheld_after(before) or before

    def is_unmasked(name: str) -> bool:
        is_renamed = not state.origin and name in batch.in_clear and _may_be_renamed_by_hand(state, before, name)
        return (before.how(name) == "hash" or is_renamed) and not after.how(name)

    return known_hashes.columns_of(state, is_unmasked)


def hash_loaded(described: DescribedTable, name: str, held_as: WarehouseType, text: str) -> str | None:
    """Hashes a loaded value in the form that MySQL prints it, so that old rows and newly read ones hash alike."""
    column = next((each for each in described.layout.columns if each.name == name), None)
    scale = column.source.scale if column else held_as.scale
    if held_as.form is Form.NUMBER:
        text = f"{Decimal(text):.{scale}f}"
    elif held_as.form is Form.TIME:
        is_date = (column.rule.type if column else held_as) == DATE
        text = text.partition(" ")[0] if is_date else as_printed_time(text, scale)
    return described.mask_key.hash(bytes.fromhex(text) if held_as.form is Form.BINARY else text.encode())


def _without(names: Collection[str], note: str) -> str | None:
    kept = {column: entry for column, entry in json.loads(note).items() if column not in names}
    return json.dumps(kept, ensure_ascii=False) if kept else None

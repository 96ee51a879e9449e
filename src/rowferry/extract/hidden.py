"""Decides what a table hides: what its config says, and whatever it has hidden before that `include` does not name."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from rowferry.config import Table
from rowferry.discover.lookalikes import Original, configured_hiding, digests_of, original_of
from rowferry.discover.memory import Memory
from rowferry.discover.screening import resembling
from rowferry.errors import ConfigError
from rowferry.names import READ_AT, column_digest, column_name, digest, without_ours
from rowferry.plan.layout import SourceTable
from rowferry.plan.mysql_types import SourceColumn
from rowferry.plan.sensitive import in_words, sensitivity
from rowferry.plan.withheld import Filter, How, Withheld
from rowferry.redshift.target import TargetState


class Past(Protocol):
    """What the warehouse knows of a table. Each part is looked up when it is first needed."""

    @property
    def state(self) -> TargetState: ...

    @property
    def memory(self) -> Memory: ...

    @property
    def writer(self) -> str: ...

    def former_copies(self) -> Sequence[Original]:
        """The config's copies that no table of it fills any more."""

    def originals(self) -> Sequence[Original]:
        """All of the config's tables that keep something back."""

    def later_names(self, stale: Collection[str], present: Sequence[SourceColumn]) -> Mapping[str, Collection[str]]:
        """For each stale column, the digests of the names that it may have had since."""


@dataclass(frozen=True)
class Hiding:
    table: Table  # with all that it hides under `exclude` and `mask`
    held_back: tuple[str, ...] = ()
    withheld: Withheld | None = None
    warnings: tuple[str, ...] = ()


def decide_hiding(table: Table, source: SourceTable, past: Past, hidden_nearby: Collection[str]) -> Hiding:
    state, present = past.state, [column.name for column in source.columns]
    before = state.recorded.withheld or _inherited(table, present, past)
    _check_keeps_its_filter(table, before.rows, past)
    _check_was_not_replaced(table, present, past)
    loaded = _loaded_columns(table, state, present)
    known, kept = [*present, *loaded], _still_hidden(table, before)
    hows = kept | configured_hiding(table, known)
    if is_news := {each for each, how in hows.items() if before.hows.get(each) != how or state.predates_withheld}:
        for name, later in past.later_names(loaded, source.columns).items():
            if successor := next((each for each in later if each in is_news), None):
                hows.setdefault(column_digest(name), hows[successor])
    held_back = _held_back(table, source, state, hows, hidden_nearby)
    hows |= dict.fromkeys(digests_of(held_back), "held_back")
    _check_hidden_column_was_not_renamed(table, present, state, before, hows)
    withheld = Withheld.of(hows, _included_before(table, before, hows), Filter.of(table))
    return Hiding(
        _hiding(table, known, hows, kept), held_back, withheld, tuple(_warnings(table, present, kept, withheld))
    )


def once_known(table: Table, absent: Iterable[str], past: Past) -> set[str]:
    """Returns those of the config's columns that MySQL lacks and once had, so that they are not misspelt."""
    state, hiding = past.state, {*table.exclude, *table.mask}
    withheld, loaded = state.recorded.withheld or Withheld(), {name for each in state.tables.values() for name in each}

    def is_known(name: str) -> bool:
        if name in hiding and state.columns and (withheld.how(name) or state.recorded.signature.hides(name)):
            return True
        if name in table.include and column_name(name) in loaded:
            return True
        return name in hiding and name in table.shared_columns and past.memory.has_hidden(name)

    return set(filter(is_known, absent))


def _inherited(table: Table, present: Sequence[str], past: Past) -> Withheld:
    """A new target takes over from the table's earlier one, or from the table of which this is a copy."""
    if not past.state.has_ledger:
        return Withheld()
    formers = past.former_copies()
    if earlier := next((each.withheld for each in reversed(formers) if each.name == table.owner_name), None):
        return earlier
    original = past.memory.finding("lookalike", table.owner_name) or original_of(table, present, formers)
    hows, own = original.withheld.hows if original and original.withheld else {}, digests_of(present)
    return Withheld.of({each: how for each, how in hows.items() if each in own})


def _check_keeps_its_filter(table: Table, rows: Filter | None, past: Past) -> None:
    owner = past.state.recorded.owner
    is_anothers = owner and owner.writer not in (None, past.writer)  # which has a refusal of its own
    if is_anothers or not (rows and rows.source == table.owner_name and rows.is_lost_by(table)):
        return
    waited = past.memory.finding("lost where", table.owner_name)
    if table.pattern or not (waited and waited.sequence == past.state.sequence):
        raise ConfigError(
            f"tables.{table.label}: {table.source} had a `where`, and without it the rows that it kept back would be "
            "copied. Nothing was read. Put it back, or write `where: TRUE` to copy all rows."
        )


def _check_was_not_replaced(table: Table, present: Sequence[str], past: Past) -> None:
    """A pattern's table may have been dropped and made again as the copy of another."""
    signature = past.state.recorded.signature
    new = digests_of(present).difference(signature.columns, signature.hidden, digests_of(past.state.columns))
    if not (table.pattern and past.state.columns and 2 * len(new) > len(present)):
        return
    if original := original_of(table, present, past.originals()):
        raise ConfigError(resembling(table, original.name))


def _loaded_columns(table: Table, state: TargetState, present: Sequence[str]) -> list[str]:
    """Returns those that the source lacks, and that loads have filled in the target or a companion."""
    copied = state.columns if table.origin else state.copied_columns
    beside = (name for columns in state.companions.values() for name in columns if name not in state.columns)
    own = set(map(column_name, present))
    return sorted({name for name in without_ours((*copied, *beside)) if name not in own})


def _still_hidden(table: Table, before: Withheld) -> dict[str, How]:
    """Returns what was hidden before, unless the config now says how to treat it."""
    included, listed = digests_of(table.include) - before.included_before, digests_of(table.columns or ())
    asked_for = {"unlisted": listed, "held_back": listed | digests_of((*table.key, *table.cursor))}
    decided = included | digests_of(table.hidden)
    return {
        each: how for each, how in before.hows.items() if each not in decided and each not in asked_for.get(how, ())
    }


def _included_before(table: Table, before: Withheld, hows: Mapping[str, How]) -> set[str]:
    return {each for each in digests_of(table.include) if each in before.included_before or each not in before.hows}


def _held_back(
    table: Table, source: SourceTable, state: TargetState, hows: Mapping[str, How], hidden_nearby: Collection[str]
) -> tuple[str, ...]:
    """Finds the sensitive columns that nobody has decided on: a loaded table gained them, or it was never named."""
    named = {name.lower() for name in (*(table.columns or ()), *table.include, *table.cursor, *table.key)}
    hidden = [in_words(each.name) for each in source.columns if hows.get(column_digest(each.name))]

    def is_new_secret(name: str, is_secret: bool) -> bool:
        if name.lower() in named or column_name(name) in state.columns:
            return False
        if is_secret or column_name(name) in hidden_nearby:
            return bool(table.pattern or table.origin or READ_AT in state.columns)
        return READ_AT in state.columns and _is_named_like_a_copy(in_words(name), hidden)

    return tuple(
        column.name
        for column in source.columns
        if (how := hows.get(column_digest(column.name))) == "held_back"
        or (not how and is_new_secret(column.name, sensitivity(column, table.name) == "secret"))
    )


def _is_named_like_a_copy(words: str, hidden: Iterable[str]) -> bool:
    """As `old_email` and `email_bak` are of `email`."""
    rest = {"old", "new", "bak", "backup", "copy", "orig", "original", "prev", "previous", "legacy", "tmp", "temp"}
    stem = "_".join(word for word in words.split("_") if word not in rest and not word.removeprefix("v").isdigit())
    return stem != words and stem in hidden


def _check_hidden_column_was_not_renamed(
    table: Table, present: Sequence[str], state: TargetState, before: Withheld, hows: Mapping[str, How]
) -> None:
    signature, own = state.recorded.signature, digests_of(present)
    was_there = before.hows.keys() & signature.hidden if signature.columns else before.hows.keys()
    gone = (was_there - own) & {*hows, *digests_of(table.hidden)}
    decided = {*hows, *signature.columns, *digests_of((*table.include, *(table.columns or ())))}
    if not signature.columns:  # the target is empty, or the source is new to it
        decided |= digests_of(state.columns or present)
    if gone and (new := [name for name in present if column_digest(name) not in decided]):
        known = (name for name in (*table.exclude, *table.mask, *state.columns) if column_digest(name) in gone)
        column = next((f"the hidden column '{name}'" for name in known), "a hidden column")
        raise ConfigError(
            f"tables.{table.label}: {column} has left {table.source}, and '{new[0]}' is new. Nothing was read. If it "
            f"was renamed, add '{new[0]}' to `exclude` or `mask`; if not, to `include`."
        )


def _hiding(table: Table, known: Sequence[str], hows: Mapping[str, How], kept: Mapping[str, How]) -> Table:
    named = table.hidden
    added = {name: how for name in known if (how := hows.get(column_digest(name))) != named.get(column_name(name))}
    excluded = [name for name, how in added.items() if how in ("exclude", "unlisted")]
    masked = {name: how for name, how in added.items() if how in ("null", "hash")}
    # Sources must agree on the digest, whichever columns each has.
    beyond = sorted((each, how) for each, how in kept.items() if how != "held_back")
    is_shared = table.origin and any(how != "unlisted" or not table.columns for _, how in beyond)
    return table.model_copy(
        update={
            "exclude": (*table.exclude, *excluded),
            "mask": table.mask | masked,
            "shared_columns": table.shared_columns | {*excluded, *masked},
            "shared_hiding": digest(table.hiding, beyond, length=16) if is_shared else None,
            "where": None if table.asks_for_all_rows else table.where,
        }
    )


def _warnings(table: Table, present: Sequence[str], kept: Mapping[str, How], withheld: Withheld) -> Iterable[str]:
    for name in present:
        how = kept.get(column_digest(name))
        if how in (None, "held_back") or (table.columns and column_digest(name) not in digests_of(table.columns)):
            continue
        cure = "name it under `include`"
        if column_digest(name) in withheld.included_before:
            cure = "take it off `include` for one run, and put it back"
        yield f"column '{name}' stays hidden, as it was. To copy it, {cure}. If not, name it under `exclude` or `mask`."
    own = set(map(column_name, present))
    for name in (*table.exclude, *table.mask):
        if column_name(name) not in own and name not in table.shared_columns:
            yield f"the hidden column '{name}' has left the source. You can take it out of the config."

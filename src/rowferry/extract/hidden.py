"""Decides what a table hides: what its config says, and whatever it has hidden before that `include` does not name."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from itertools import takewhile

from rowferry.config import Table
from rowferry.discover.lookalikes import Original, configured_hiding, digests_of, original_of
from rowferry.discover.memory import Memory
from rowferry.discover.screening import resembling
from rowferry.errors import ConfigError
from rowferry.extract.past import Past
from rowferry.extract.renamed import (
    check_both_names_are_decided,
    check_hidden_column_was_not_renamed,
    listed_under_new_names,
    with_former_names,
)
from rowferry.model.layout import SourceTable
from rowferry.model.sensitive import in_words, original_name, sensitivity
from rowferry.model.signature import Signature
from rowferry.model.withheld import Filter, How, Withheld
from rowferry.names import READ_AT, column_digest, column_name, digest, without_ours
from rowferry.redshift.target import TargetState

_COPIED_WITHOUT_WHERE = (
    "it once had a `where`, and has since been copied with none. To remove those rows, name it with that `where` again."
)


@dataclass(frozen=True)
class Hiding:
    table: Table  # with all that it hides under `exclude` and `mask`
    held_back: tuple[str, ...] = ()
    withheld: Withheld | None = None
    warnings: tuple[str, ...] = ()
    inherited: Withheld | None = None  # by a new target, from the table's last one


def decide_hiding(table: Table, source: SourceTable, past: Past, hidden_nearby: Collection[str]) -> Hiding:
    state, present = past.state, [column.name for column in source.columns]
    before, warnings = _withheld_before(table, present, past), []
    if state.predates_withheld and table.pattern and (earlier := past.hidden_earlier()).keeps_back:
        # Its own entry was taken out, and the pattern has been copying what that hid.
        before = Withheld.of(earlier.hows | before.hows, rows=before.rows)
        warnings += [_COPIED_WITHOUT_WHERE] if earlier.rows and not table.where else []
    _check_keeps_its_filter(table, present, before.rows, past)
    _check_was_not_replaced(table, present, past)
    loaded, (included, listed) = _loaded_columns(table, state, present), _asked_before(table, before)
    known, kept = [*present, *loaded], _still_hidden(table, before, included, listed)
    renamed = listed_under_new_names(table, source, past, loaded, before)
    hows = kept | configured_hiding(table, [name for name in known if name not in renamed])
    hows |= {column_digest(name): how for name, how in table.hidden.items() if name in renamed}
    hows = with_former_names(table, source, past, loaded, before, hows)
    held_back = _held_back(table, source, past, hows, hidden_nearby)
    hows |= dict.fromkeys(digests_of(held_back), "held_back")
    check_both_names_are_decided(table, present, state, hows)
    check_hidden_column_was_not_renamed(table, present, past, before, hows)
    entries = {"entry": table.pattern or table.label, "columns_entry": table.columns_entry}
    withheld = Withheld.of(hows, included, listed, rows=Filter.of(table), renamed=renamed, **entries)
    warnings += _warnings(table, present, kept, withheld)
    warnings += [] if source.may_have_unseen_columns else _needless_names(table, present)
    inherited = None if state.recorded.withheld else _of_former_copy(table, past)
    return Hiding(_hiding(table, known, hows, kept), held_back, withheld, tuple(warnings), inherited)


def once_known(table: Table, absent: Iterable[str], past: Past) -> set[str]:
    """Returns those of the config's columns that MySQL lacks and once had, so that they are not misspelt."""
    state, hiding = past.state, {*table.exclude, *table.mask}
    withheld, loaded = state.recorded.withheld or Withheld(), {name for each in state.tables.values() for name in each}
    loaded |= {each.old for each in state.recorded.renames}

    def is_known(name: str) -> bool:
        if name in hiding and state.columns and (withheld.how(name) or state.recorded.signature.hides(name)):
            return True
        was_included = column_digest(name) in state.recorded.included.names
        if name in (*table.include, *table.renamed, *table.renamed.values()) and (
            column_name(name) in loaded or was_included
        ):
            return True
        return name in hiding and name in table.shared_columns and past.memory.has_hidden(name)

    return set(filter(is_known, absent))


def _withheld_before(table: Table, present: Sequence[str], past: Past) -> Withheld:
    """A target takes over from the table's last one, and a new one from the table of which this is a copy."""
    state = past.state
    if state.recorded.withheld and not state.recorded.has_successor:
        return state.recorded.withheld
    if not state.has_ledger:
        return Withheld()
    if earlier := _of_former_copy(table, past):
        return earlier
    if state.recorded.withheld:
        return state.recorded.withheld
    original = past.memory.finding("lookalike", table.owner_name) or original_of(table, present, past.former_copies())
    hows, own = original.withheld.hows if original and original.withheld else {}, digests_of(present)
    if table.pattern and not state.columns:
        hows = _held_back_in_originals(present, past.memory) | hows
    return Withheld.of({each: how for each, how in hows.items() if each in own})


def _of_former_copy(table: Table, past: Past) -> Withheld | None:
    formers = past.former_copies() if past.state.has_ledger else ()
    return next((each.withheld for each in reversed(formers) if each.name == table.owner_name), None)


def _held_back_in_originals(present: Sequence[str], memory: Memory) -> dict[str, How]:
    """These make no copy wait. But its own name may not give them away, as that of api_keys does with `key`."""
    holding = (each for each in memory.copies if "held_back" in each.withheld.columns)
    alike = (c for c in holding if Original(c.owner.source, c.columns, c.withheld).is_resembled_by(present))
    return {each: how for copy in alike for each, how in copy.withheld.hows.items() if how == "held_back"}


def _check_keeps_its_filter(table: Table, present: Sequence[str], rows: Filter | None, past: Past) -> None:
    owner = past.state.recorded.owner
    is_anothers = owner and owner.writer not in (None, past.writer)  # which has a refusal of its own
    if is_anothers or not (rows and rows.is_lost_by(table)):
        return
    # An adopted target keeps its `where`, if the table has only another name or more sources.
    if rows.source != table.owner_name and not Original("", _known_columns(past.state), None).is_resembled_by(present):
        return
    waited = past.memory.finding("lost where", table.owner_name)
    if table.pattern or not (waited and waited.sequence == past.state.sequence):
        raise ConfigError(
            f"tables.{table.label}: {table.source} had a `where`, and without it the rows that it kept back would be "
            "copied. Nothing was read. Put it back, or write `where: TRUE` to copy all rows."
        )


def _check_was_not_replaced(table: Table, present: Sequence[str], past: Past) -> None:
    """A pattern's table may have been dropped and made again as the copy of another."""
    if not (table.pattern and past.state.columns and digests_of(present) - _known_columns(past.state)):
        return
    originals = [each for each in past.originals() if not each.is_resembled_by(without_ours(past.state.columns))]
    if original := original_of(table, present, originals):
        raise ConfigError(resembling(table, original.name))


def _known_columns(state: TargetState) -> frozenset[str]:
    """The digests of those that the target has, or that its last load kept back."""
    signature = state.recorded.signature
    return digests_of(without_ours(state.columns)).union(signature.columns, signature.hidden)


def _loaded_columns(table: Table, state: TargetState, present: Sequence[str]) -> list[str]:
    """Returns those that the source lacks, and that loads have filled in the target or a companion."""
    copied = state.columns if table.origin else state.copied_columns
    beside = (name for columns in state.companions.values() for name in columns if name not in state.columns)
    own = set(map(column_name, present))
    return sorted({name for name in without_ours((*copied, *beside)) if name not in own})


def _asked_before(table: Table, before: Withheld) -> tuple[frozenset[str], frozenset[str]]:
    """Returns the names under `include` and `columns` that do not ask for a column back, since they were there first.

    So were those of a pattern or of the defaults, on which the table has only fallen back.
    """
    included, listed = digests_of(table.include), digests_of(table.columns or ())
    has_left_entry = table.pattern and before.entry not in (None, table.pattern)
    has_left_list = table.columns_entry == "defaults" and before.columns_entry not in (None, "defaults")
    return (
        included if has_left_entry else (included - before.hows.keys()) | (included & before.included_before),
        listed if has_left_entry or has_left_list else listed & before.listed_before,
    )


def _still_hidden(table: Table, before: Withheld, included: Set[str], listed: Set[str]) -> dict[str, How]:
    """Returns what was hidden before, unless the config now says how to treat it."""
    included, listed = digests_of(table.include) - included, digests_of(table.columns or ()) - listed
    asked_for = {"unlisted": listed, "held_back": listed | digests_of((*table.key, *table.cursor))}
    decided = included | digests_of(table.hidden)
    return {
        each: how for each, how in before.hows.items() if each not in decided and each not in asked_for.get(how, ())
    }


def _held_back(
    table: Table, source: SourceTable, past: Past, hows: Mapping[str, How], hidden_nearby: Collection[str]
) -> tuple[str, ...]:
    """Finds the sensitive columns that nobody has decided on: a loaded table gained them, or it was never named."""
    state, named = past.state, digests_of((*(table.columns or ()), *table.include, *table.cursor, *table.key))
    decided, is_loaded = {*named, *hows, *digests_of(state.columns)}, READ_AT in state.columns
    new = [c for c in source.columns if column_digest(c.name) not in decided]
    hidden = [each.name for each in source.columns if column_digest(each.name) in hows]
    suspects = {c.name for c in new if sensitivity(c, table.name) == "secret" or column_name(c.name) in hidden_nearby}
    if hidden and any("generated" in column.extra for column in new):
        suspects.update(past.derived_columns(source, hidden))
    if is_loaded:
        suspects.update(c.name for c in new if _is_named_like_a_copy(in_words(c.name), list(map(in_words, hidden))))
        suspects.update(_in_place_of_hidden(source, state.recorded.signature))
    held = suspects & {column.name for column in new} if table.pattern or table.origin or is_loaded else ()
    return tuple(c.name for c in source.columns if c.name in held or hows.get(column_digest(c.name)) == "held_back")


def _in_place_of_hidden(source: SourceTable, signature: Signature) -> Iterator[str]:
    """Yields the columns that stand where a hidden one stood, as after `CHANGE email contact, ADD email`."""
    names = {column_digest(column.name): column.name for column in source.columns}
    order, known = ["", *names], {*signature.columns, *signature.hidden}
    for hidden, predecessor in signature.places.items():
        if hidden in names and predecessor in order:
            following = order[order.index(predecessor) + 1 :]
            new = list(takewhile(lambda each: each not in known, following))
            yield from (names[each] for each in new if following[len(new) : len(new) + 1] != [hidden])


def _is_named_like_a_copy(words: str, hidden: Iterable[str]) -> bool:
    """As `old_email` and `email_bak` are of `email`."""
    stem = original_name(words)
    return stem != words and stem in hidden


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


def _needless_names(table: Table, present: Sequence[str]) -> Iterable[str]:
    own = set(map(column_name, present))
    for name in (*table.exclude, *table.mask):
        if column_name(name) not in own and name not in table.shared_columns:
            yield f"the hidden column '{name}' has left the source. You can take it out of the config."

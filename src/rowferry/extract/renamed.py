"""Keeps a column hidden, or listed, when MySQL renames it. In doubt, it has the user decide."""

from collections.abc import Iterator, Mapping, Sequence, Set

from rowferry.config import Table
from rowferry.discover.lookalikes import digests_of
from rowferry.errors import ConfigError
from rowferry.extract.past import Past, Successor
from rowferry.model.layout import SourceTable
from rowferry.model.signature import Signature
from rowferry.model.withheld import How, Withheld
from rowferry.names import column_digest, column_name
from rowferry.redshift.declared_renames import declared_renames, last_names
from rowferry.redshift.target import TargetState

_MASKS = ("null", "hash")
_BY_NAME = ("exclude", *_MASKS)


def with_former_names(
    table: Table, source: SourceTable, past: Past, loaded: Sequence[str], before: Withheld, hows: dict[str, How]
) -> dict[str, How]:
    """Adds the `loaded` columns that MySQL no longer has, and that are a hidden one under a former name."""
    state = past.state
    visible = [n for n in loaded if n not in table.hidden and hows.get(column_digest(n), "hash") == "hash"]
    news = {each for each, how in hows.items() if before.hows.get(each) != how or state.predates_withheld}
    for old, new in last_names(state, table).items():  # `renamed` may come after the hiding
        is_exposed = old in visible and column_digest(old) not in hows
        if is_exposed and hows.get(column_digest(new), "held_back") != "held_back":
            news.add(column_digest(new))
    if news:
        successors = past.former_names(visible, source, news)
        hows = hows | _under_former_names(table, successors, hows)
        _check_include_is_an_answer(table, successors, state, before, hows)
    # In a rename by steps, the old column leaves after the new one was hidden.
    leaving = [n for n in visible if state.recorded.signature.has_in_clear(n) and column_digest(n) not in hows]
    by_name = {each for each, how in hows.items() if how in _BY_NAME}
    for name, successor in past.former_names(leaving, source, by_name - news).items():
        _check_is_decided(table, name, f"'{successor.name}' has its values")
    return hows


def _under_former_names(table: Table, successors: Mapping[str, Successor], hows: Mapping[str, How]) -> dict[str, How]:
    """Clearing cannot be undone, and keeping may leak, so in doubt the user decides."""
    found: dict[str, How] = {}
    for name, successor in successors.items():
        stale, how = column_digest(name), hows[column_digest(successor.name)]
        if how == "unlisted" and stale in digests_of(table.columns or ()):  # the list has yet to follow MySQL
            continue
        if successor.is_sure:
            found[stale] = how
        elif hows.get(stale) != how:
            _check_is_decided(table, name, f"'{successor.name}' has its place, or some of its values")
    return found


def _check_is_decided(table: Table, stale: str, evidence: str) -> None:
    if column_digest(stale) not in digests_of(table.include):
        raise ConfigError(
            f"tables.{table.label}: '{stale}' has left {table.source}, and the hidden column {evidence}. Nothing was "
            f"read. If it was renamed, add '{stale}' to `exclude`, which clears its values in Redshift. To keep them, "
            "add it to `include`."
        )


def _check_include_is_an_answer(
    table: Table, successors: Mapping[str, Successor], state: TargetState, before: Withheld, hows: Mapping[str, How]
) -> None:
    """A line from before the hiding may be there only because the column was once held back."""
    earlier = digests_of(table.include).intersection(state.recorded.included.names) - hows.keys()
    for name, successor in successors.items():
        if column_digest(name) in earlier and before.how(successor.name) in (None, "held_back"):
            raise ConfigError(
                f"tables.{table.label}: '{name}' has left {table.source}, and may be the former name of the hidden "
                f"column '{successor.name}'. Nothing was read. If so, move '{name}' from `include` to `exclude`, which "
                f"clears its values in Redshift. To keep them, run once with neither '{name}' under `include` nor "
                f"'{successor.name}' hidden, and then put both back."
            )


def former_names_among(excluded: Set[str], table: Table, source: SourceTable, past: Past) -> set[str]:
    """Those that may be a hidden column's former name, and so may be excluded though MySQL lacks them."""
    if table.columns or not excluded:  # under a list, no new name is copied unasked
        return set(excluded)
    withheld = past.state.recorded.withheld or Withheld()
    still_hidden = {each for each, how in withheld.hows.items() if how != "held_back"} - digests_of(table.include)
    hidden = {*digests_of(table.hidden), *still_hidden}
    stale = past.state.columns_besides([column_name(each.name) for each in source.columns])
    # With the others, one may lead to it by a further rename. Alone, no neighbour outweighs it.
    groups = (sorted({*excluded, *stale}), *([each] for each in sorted(excluded)))
    return {name for group in groups for name in past.former_names(group, source, hidden) if name in excluded}


def listed_under_new_names(
    table: Table, source: SourceTable, past: Past, loaded: Sequence[str], before: Withheld
) -> dict[str, str]:
    """Finds the former names of those under `columns`, which hold the past of a column that is still wanted."""
    if not table.columns:
        return {}
    signature, listed = past.state.recorded.signature, digests_of(table.columns)
    cleared = {each for each, how in before.hows.items() if how != "hash"}
    cleared |= digests_of(name for name, how in table.hidden.items() if how != "hash")
    unlisted = [name for name in loaded if column_digest(name) not in listed | cleared]
    known, found = last_names(past.state, table), {}
    leaving = [name for name in unlisted if name not in known and before.columns_entry and signature.of_column(name)]
    for name, successor in past.former_names(leaving, source, listed - signature.columns.keys()).items():
        if not successor.is_sure:
            raise ConfigError(
                f"tables.{table.label}: '{name}' has left {table.source} and `columns`, and may have been renamed. "
                f"Nothing was read. To keep its values, give its new name, as in `renamed: {{{name}: "
                f"{successor.name}}}`. To clear them in Redshift, add '{name}' to `exclude`."
            )
        found[name] = column_name(successor.name)
    last = last_names(past.state, table, found)
    return {name: last[name] for name in unlisted if name in last and column_digest(last[name]) in listed}


def check_both_names_are_decided(
    table: Table, present: Sequence[str], state: TargetState, hows: Mapping[str, How]
) -> None:
    """`renamed` says that a hidden column's values are under another name too, so that one is not copied unasked."""
    shown = digests_of(present) - hows.keys() - digests_of(table.include)
    by_name = digests_of(table.hidden).union(each for each, how in hows.items() if how in _BY_NAME)
    for old, new in _spans(declared_renames(state, table), digests_of(present)):
        for hidden, verb, other in ((old, "became", new), (new, "was", old)):
            if column_digest(hidden) in by_name and column_digest(other) in shown:
                raise ConfigError(
                    f"tables.{table.label}: '{hidden}' is hidden, and `renamed` says that it {verb} '{other}'. Nothing "
                    f"was read. Add '{other}' to `exclude` or `mask` or, to copy it in clear, to `include`."
                )


def _spans(renames: Mapping[str, str], present: Set[str]) -> Iterator[tuple[str, str]]:
    """Pairs each old name with the later ones, up to the first that MySQL has."""
    for old, new in renames.items():
        for _ in renames:
            yield old, new
            if column_digest(new) in present or new not in renames:
                break
            new = renames[new]


def check_hidden_column_was_not_renamed(
    table: Table, present: Sequence[str], past: Past, before: Withheld, hows: Mapping[str, How]
) -> None:
    state, own, configured = past.state, digests_of(present), digests_of(table.hidden)
    signature = state.recorded.signature
    was_there = before.hows.keys() & signature.hidden if signature.columns else before.hows.keys()
    gone = ({*was_there, *(configured & signature.columns.keys())} - own) & {*hows, *configured}
    masked = gone & digests_of(table.mask).union(each for each, how in before.hows.items() if how in _MASKS)
    if signature.columns:
        _check_list_has_followed(table, present, masked, before, hows)
    # A masked column is listed too, so listing its new name does not ask for that in clear.
    listed = () if masked else table.columns or ()
    decided = {*hows, *signature.columns, *digests_of((*table.include, *listed))}
    if gone and not state.columns and (copy := past.memory.copy_of(table)) and copy.columns:  # dropped, or replaced
        gone, decided = gone & copy.columns, decided | copy.columns
    elif not signature.columns:  # the target is empty, or the source is new to it
        decided |= digests_of(state.columns or present)
    new = [name for name in present if column_digest(name) not in decided]
    if gone and (new := new or _moved(table, present, signature, hows)):
        known = (name for name in (*table.exclude, *table.mask, *state.columns) if column_digest(name) in gone)
        column = next((f"the hidden column '{name}'" for name in known), "a hidden column")
        raise ConfigError(
            f"tables.{table.label}: {column} has left {table.source}, and '{new[0]}' is new. Nothing was read. If it "
            f"was renamed, add '{new[0]}' to `exclude` or `mask`; if not, to `include`."
        )


def _check_list_has_followed(
    table: Table, present: Sequence[str], masked: Set[str], before: Withheld, hows: Mapping[str, How]
) -> None:
    """After a run that took one of the `masked` for dropped, its new name could be listed in clear."""
    unlisted = {each for each, how in hows.items() if how == "unlisted"} - before.hows.keys()
    new = [name for name in present if column_digest(name) in unlisted]
    if new and (left := [name for name in table.columns or () if column_digest(name) in masked]):
        raise ConfigError(
            f"tables.{table.label}: the masked column '{left[0]}' has left {table.source}, and '{new[0]}' is new. "
            f"Nothing was read. If it was renamed, put the new name under `columns` and `mask`; if not, take "
            f"'{left[0]}' off `columns`, or add '{new[0]}' to `exclude`."
        )


def _moved(table: Table, present: Sequence[str], signature: Signature, hows: Mapping[str, How]) -> list[str]:
    """Returns the visible columns that have changed places, as after `DROP name, CHANGE diagnosis name`."""
    names = {each: name for name in present if (each := column_digest(name)) in signature.columns and each not in hows}
    then = [each for each in signature.columns if each in names]
    moved = [names[each] for each, other in zip(then, names, strict=True) if each != other]
    return [] if digests_of(moved) & digests_of(table.include) else moved

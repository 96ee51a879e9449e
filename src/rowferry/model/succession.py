"""Which columns arrived in a source as another left, and so may be that one under a new name."""

from collections.abc import Mapping
from difflib import SequenceMatcher
from enum import IntEnum

from rowferry.model.signature import Signature

Kinds = Mapping[str, str | None]  # the kind of each column's values, if known, by the digest of its name


class Arrival(IntEnum):
    """Where a column appeared as another left."""

    ELSEWHERE = 0
    NEARBY = 1  # a neighbour came or went in the same load, so it may have the other's place
    IN_PLACE = 2


def successors_of(column: str, before: Signature, after: Kinds) -> dict[str, Arrival]:
    """For where no values can choose: the one in its place, or else all of its kind that have no other's place."""
    found, placed = _arrivals(column, before, after)
    in_place = [each for each, arrival in found.items() if arrival is Arrival.IN_PLACE]
    return {each: found[each] for each in in_place or found if in_place or each not in placed}


def possible_successors(column: str, before: Signature, after: Signature) -> dict[str, Arrival]:
    """For values to choose from."""
    return _arrivals(column, before, kinds_in_order(after))[0]


def kinds_in_order(signature: Signature) -> Kinds:
    """With the columns that were not copied, where their place is known."""
    uncopied = {before: name for name, before in signature.places.items() if name not in signature.columns}
    names = (name for each in ("", *signature.columns) for name in (each, uncopied.get(each)) if name)
    return {name: signature.columns[name][0] if name in signature.columns else None for name in names}


def _arrivals(column: str, before: Signature, after: Kinds) -> tuple[dict[str, Arrival], set[str]]:
    """Also returns those that stand where some column stood."""
    old = list(before.columns)
    new = [each for each in after if each in before.columns or each not in before.hidden]
    if column in new:
        return {}, set()
    kinds, placed = (None, before.columns[column][0]), set[str]()
    found = {each: Arrival.ELSEWHERE for each in new if after[each] in kinds}
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        arrived, is_own = new[new_start:new_end], column in old[start:end]
        if tag == "replace" and end - start == len(arrived):
            placed.update(arrived)
            if is_own:
                found[arrived[old.index(column) - start]] = Arrival.IN_PLACE
        elif is_own:
            found |= dict.fromkeys(found.keys() & arrived, Arrival.NEARBY)
    return {each: arrival for each, arrival in found.items() if each not in before.columns}, placed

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
    """The one in its place, or else all of its kind."""
    found = _arrivals(column, before, after)
    return {each: arrival for each, arrival in found.items() if arrival is Arrival.IN_PLACE} or found


def possible_successors(column: str, before: Signature, after: Signature) -> dict[str, Arrival]:
    """For values to choose from."""
    return _arrivals(column, before, {name: kind for name, (kind, _) in after.columns.items()})


def _arrivals(column: str, before: Signature, after: Kinds) -> dict[str, Arrival]:
    old = list(before.columns)
    new = [each for each in after if each in before.columns or each not in before.hidden]
    if column in new:
        return {}
    candidates, in_place = {each: Arrival.ELSEWHERE for each in new if each not in before.columns}, {}
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        arrived, is_own = new[new_start:new_end], column in old[start:end]
        if tag == "replace" and end - start == len(arrived):
            if is_own:
                in_place = {arrived[old.index(column) - start]: Arrival.IN_PLACE}
            candidates = {each: arrival for each, arrival in candidates.items() if each not in arrived}
        elif is_own:
            candidates |= dict.fromkeys(candidates.keys() & arrived, Arrival.NEARBY)
    kinds = None, before.columns[column][0]
    return in_place | {each: arrival for each, arrival in candidates.items() if after[each] in kinds}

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
    """Those that stand where it and the neighbours that left with it stood, or else all that have no other's place."""
    found, blocks = _arrivals(column, before, after)
    if not (block := next((each for each in blocks if Arrival.IN_PLACE in map(found.get, each)), None)):
        return {each: arrival for each, arrival in found.items() if not any(each in block for block in blocks)}
    is_certain = len(block) == 1 and block[0] not in before.columns  # a drop and an add shift those between them
    return {each: Arrival.IN_PLACE if is_certain else Arrival.NEARBY for each in block if each in found}


def possible_successors(column: str, before: Signature, after: Signature) -> dict[str, Arrival]:
    """For values to choose from."""
    found, _ = _arrivals(column, before, _kinds_in_order(after))
    return {each: arrival for each, arrival in found.items() if each not in before.columns}


def _kinds_in_order(signature: Signature) -> Kinds:
    """With the columns that were not copied, where their place is known."""
    uncopied = {before: name for name, before in signature.places.items() if name not in signature.columns}
    names = (name for each in ("", *signature.columns) for name in (each, uncopied.get(each)) if name)
    return {name: signature.columns[name][0] if name in signature.columns else None for name in names}


def _arrivals(column: str, before: Signature, after: Kinds) -> tuple[dict[str, Arrival], list[list[str]]]:
    """Also returns each run of names that stands where as many others stood."""
    old = list(before.columns)
    new = [each for each in after if each in before.columns or each not in before.hidden]
    if column in new:
        return {}, []
    kinds, blocks = (None, before.columns[column][0]), []
    found = {each: Arrival.ELSEWHERE for each in new if after[each] in kinds and each not in before.columns}
    for tag, start, end, new_start, new_end in SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        arrived, is_own = new[new_start:new_end], column in old[start:end]
        if tag == "replace" and end - start == len(arrived):
            blocks.append(arrived)
            if is_own:
                found[arrived[old.index(column) - start]] = Arrival.IN_PLACE
        elif is_own:
            found |= {each: Arrival.NEARBY for each in arrived if each not in before.columns}
    return found, blocks

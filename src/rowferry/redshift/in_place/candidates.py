"""Chooses among the new names that a column may have got without the log reporting it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

from more_itertools import map_reduce

from rowferry.model.old_table import EarlierName, EarlierNames
from rowferry.model.state import RecordedState
from rowferry.model.succession import Arrival, possible_successors
from rowferry.names import column_digest
from rowferry.redshift.in_place.same_values import Likeness
from rowferry.redshift.target import TargetState


@dataclass(frozen=True)
class Candidate:
    name: str
    earlier: EarlierNames
    arrival: Arrival
    has_place: bool  # which speaks for a rename, so that values have only to allow one

    @classmethod
    def of(cls, name: str, step: EarlierName, arrival: Arrival, before: RecordedState, after: RecordedState) -> Self:
        is_logged = before.checkpoint and after.checkpoint  # and the log reports a plain rename
        return cls(name, (step,), arrival, has_place=arrival > Arrival.ELSEWHERE and not is_logged)

    @property
    def first(self) -> str:
        return self.earlier[-1].name

    def then(self, later: "Candidate") -> "Candidate":
        arrival = min(self.arrival, later.arrival)
        return Candidate(later.name, (*later.earlier, *self.earlier), arrival, self.has_place and later.has_place)


def candidates_in(shapes: Sequence[RecordedState], state: TargetState, name: str) -> Iterator[Candidate]:
    """Each column of our copy that arrived in MySQL as this one left, or as one of those did."""
    by_digest = {column_digest(each): each for each in state.columns}

    def since(start: int, name: str) -> Iterator[Candidate]:
        for place, (before, after) in enumerate(pairwise(shapes[start:]), start + 1):
            if not before.signature.of_column(name) or after.signature.of_column(name):
                continue
            for digest, arrival in possible_successors(column_digest(name), before.signature, after.signature).items():
                having = [at for at, each in enumerate(shapes) if digest in each.signature.columns]
                copied = next((at for at in having if at >= place), None)  # later, if it was held back
                if copied and (new := by_digest.get(digest)):
                    at, used_by = shapes[copied].latest_read_at or state.clock, before if having[0] < place else None
                    found = Candidate.of(new, EarlierName.until_load(name, at, used_by), arrival, before, after)
                    yield found
                    yield from map(found.then, since(copied, new))

    return since(0, name)


def chosen(tested: Mapping[Candidate, Likeness], needing_proof: Collection[str]) -> list[Candidate]:
    """Values count before the place. It never chooses between two that are as likely.

    Without proof by their values, the names in `needing_proof` could show what the old tool left out.
    """

    def rank(each: Candidate) -> tuple[bool, Arrival]:
        return tested[each] is Likeness.BEYOND_CHANCE, each.arrival

    def is_possible(each: Candidate) -> bool:
        is_enough = each.has_place and each.name not in needing_proof
        return tested[each] >= (Likeness.HALF if is_enough else Likeness.BEYOND_CHANCE)

    best_routes = {(each.first, each.name): each for each in sorted(filter(is_possible, tested), key=rank)}
    found, olds, news = list[Candidate](), Counter[str](), Counter[str]()
    for _, equals in sorted(map_reduce(best_routes.values(), rank).items(), reverse=True):
        free = [each for each in equals if each.first not in olds and each.name not in news]
        olds.update(each.first for each in free)
        news.update(each.name for each in free)
        found += (each for each in free if olds[each.first] == news[each.name] == 1)
    return found

"""Chooses among the new names that a column may have got without the log reporting it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Self

from more_itertools import map_reduce

from rowferry.model.old_table import EarlierName, EarlierNames
from rowferry.model.state import RecordedState
from rowferry.model.succession import Arrival, possible_successors
from rowferry.names import column_digest
from rowferry.redshift.same_values import Likeness
from rowferry.redshift.target import TargetState


@dataclass(frozen=True)
class Candidate:
    name: str
    earlier: EarlierNames
    arrival: Arrival
    has_place: bool  # which speaks for a rename, so that values have only to allow one
    is_declared: bool = False  # under `renamed`
    declared_as: str | None = None  # the name up to which it is, if it has been renamed again

    @classmethod
    def of(cls, name: str, step: EarlierName, arrival: Arrival, before: RecordedState, after: RecordedState) -> Self:
        is_logged = before.checkpoint and after.checkpoint  # and the log reports a plain rename
        return cls(name, (step,), arrival, has_place=arrival > Arrival.ELSEWHERE and not is_logged)

    @property
    def first(self) -> str:
        return self.earlier[-1].name

    @property
    def compared(self) -> str:
        """The name whose values it has to have. A rename may have been rolled back."""
        return self.declared_as or (self.earlier[0].name if self.first == self.name else self.first)

    def then(self, later: "Candidate") -> "Candidate":
        arrival, has_place = min(self.arrival, later.arrival), self.has_place and later.has_place
        is_declared = self.is_declared and later.is_declared
        declared_as = (later.declared_as or self.name) if self.is_declared else None
        return Candidate(later.name, (*later.earlier, *self.earlier), arrival, has_place, is_declared, declared_as)


def candidates_in(
    shapes: Sequence[RecordedState], state: TargetState, name: str, declared: Mapping[str, str]
) -> Iterator[Candidate]:
    """Each column of our copy that arrived in MySQL as this one left, or as one of those did."""
    by_digest = {column_digest(each): each for each in state.columns}

    def read_at(place: int) -> datetime:
        return shapes[place].latest_read_at or state.clock

    def after_leaving(place: int, name: str) -> Iterator[Candidate]:
        before, after = shapes[place - 1 : place + 1]
        successors = possible_successors(column_digest(name), before.signature, after.signature)
        if name in declared:
            successors = {column_digest(declared[name]): Arrival.IN_PLACE}
        for digest, arrival in successors.items():
            having = [at for at, each in enumerate(shapes) if digest in each.signature.columns]
            copied = next((at for at in having if at >= place), None)  # later, if it was held back
            if copied and (new := by_digest.get(digest)):
                step = EarlierName.until_load(name, read_at(copied), before if having[0] < place else None)
                if digest in before.signature.columns:  # its values moved there in steps
                    added = max(at for at in having if at < place and at - 1 not in having)
                    step = EarlierName(name=name, until=read_at(copied), live_until=read_at(added))
                found = replace(Candidate.of(new, step, arrival, before, after), is_declared=name in declared)
                yield found
                yield from map(found.then, since(copied, new))

    def since(start: int, name: str) -> Iterator[Candidate]:
        for place, (before, after) in enumerate(pairwise(shapes[start:]), start + 1):
            if before.signature.of_column(name) and not after.signature.of_column(name):
                yield from after_leaving(place, name)

    return since(0, name)


def chosen(tested: Mapping[Candidate, Likeness], needing_proof: Collection[str]) -> list[Candidate]:
    """Values count before the place. It never chooses between two that are as likely.

    Without proof by their values, the names in `needing_proof` could show what the old tool left out.
    """
    proven = {each: likeness.share for each, likeness in tested.items() if likeness.is_beyond_chance}

    def rank(each: Candidate) -> tuple[bool, bool, Arrival]:
        return each.is_declared, each in proven, each.arrival

    def is_possible(each: Candidate) -> bool:
        if each in proven:
            rivals = (share for other, share in proven.items() if other.name == each.name and other.first != each.first)
            return proven[each] >= max(rivals, default=0)
        return each.has_place and each.name not in needing_proof and tested[each].is_same_constant

    possible = sorted((e for e in tested if e.is_declared or is_possible(e)), key=lambda e: (rank(e), len(e.earlier)))
    best_routes = {(each.first, each.name): each for each in possible}
    found, olds, news = list[Candidate](), Counter[str](), Counter[str]()
    for _, equals in sorted(map_reduce(best_routes.values(), rank).items(), reverse=True):
        free = [each for each in equals if each.first not in olds and each.name not in news]
        olds.update(each.first for each in free)
        news.update(each.name for each in free)
        found += (each for each in free if olds[each.first] == news[each.name] == 1)
    return found


def doubts(tested: Mapping[Candidate, Likeness], followed: Collection[Candidate]) -> Iterator[str]:
    """Says how to settle each rename that is plausible, and was not followed."""
    olds, news = {each.first for each in followed}, {each.name for each in followed}
    free = (each for each in tested if each.first not in olds and each.name not in news and each.first != each.name)
    plausible = (each for each in free if each.arrival > Arrival.ELSEWHERE or tested[each].is_half)
    for name, own in map_reduce(plausible, lambda each: each.first).items():
        new = max(own, key=lambda each: (tested[each].share, each.arrival)).name
        yield (
            f"'{name}' left MySQL as '{new}' arrived, and their values do not prove a rename, so the view's column "
            f"gets no new values. If it was renamed, give the table `renamed: {{{name}: {new}}}`."
        )

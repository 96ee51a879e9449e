"""Chooses among the new names that a column may have got without the log reporting it."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import pairwise
from typing import Self

from more_itertools import map_reduce

from rowferry.folding import some_of
from rowferry.model.old_table import EarlierName, EarlierNames, OldTable
from rowferry.model.state import RecordedState
from rowferry.model.succession import Arrival, possible_successors
from rowferry.names import column_digest
from rowferry.redshift.in_place.view import name_of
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

    def declared(self) -> Self:
        return replace(self, is_declared=True, declared_as=None)

    def goes_through(self, other: "Candidate") -> bool:
        return self.name == other.name and other.first in (each.name for each in self.earlier[:-1])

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

    def having(name: str) -> list[int]:
        return [at for at, each in enumerate(shapes) if each.signature.of_column(name)]

    def copied(name: str, place: int) -> int | None:
        """Later than that, if it was held back."""
        return next((at for at in having(name) if at >= place), None)

    def to(new: str, arrival: Arrival, place: int, name: str) -> Iterator[Candidate]:
        before, after = shapes[place - 1 : place + 1]
        if at := copied(new, place):
            loads, is_logged = having(new), bool(before.checkpoint and after.checkpoint)
            step = EarlierName.until_load(name, read_at(at), before if loads[0] < place else None)
            if place - 1 in loads:  # its values moved there in steps
                added = max(each for each in loads if each < place and each - 1 not in loads)
                step = EarlierName(name=name, until=read_at(at), live_until=read_at(added))
            elif is_logged and loads[0] == place and new == declared.get(name):  # or the log would have reported it
                step = step.but(live_until=step.until)
            yield Candidate.of(new, step.but(has_dated_deletes=is_logged), arrival, before, after)

    def with_later(found: Candidate, place: int) -> list[Candidate]:
        return [found, *map(found.then, since(copied(found.name, place) or place, found.name))]

    def after_leaving(place: int, name: str) -> list[Candidate]:
        before, after = (each.signature for each in shapes[place - 1 : place + 1])
        arrivals = possible_successors(column_digest(name), before, after).items()
        direct = (each for new, at in arrivals if new in by_digest for each in to(by_digest[new], at, place, name))
        routes = [route for each in direct for route in with_later(each, place)]
        if (new := declared.get(name)) is None:
            return routes
        # It may have had other names on the way, under which rows were deleted.
        known = [each for each in routes if each.name == new and each.arrival is Arrival.IN_PLACE][:1]
        known = known or list(to(new, Arrival.IN_PLACE, place, name) if new in state.columns else ())
        return [route for each in known for route in with_later(each.declared(), place)]

    def since(start: int, name: str) -> Iterator[Candidate]:
        for place, (before, after) in enumerate(pairwise(shapes[start:]), start + 1):
            if before.signature.of_column(name) and not after.signature.of_column(name):
                yield from after_leaving(place, name)

    if name in declared and declared[name] in state.columns and not having(name):  # it left before our first copy
        first = Candidate(declared[name], (EarlierName(name=name, until=read_at(0)),), Arrival.IN_PLACE, False)
        return iter(with_later(first.declared(), 0))
    return since(0, name)


def step_by_step(declared: Mapping[str, str], shapes: Sequence[RecordedState], state: TargetState) -> dict[str, str]:
    """A name that came after the old one had left got its values through the column that had taken that one's place."""
    by_digest, signatures = {column_digest(each): each for each in state.columns}, [each.signature for each in shapes]
    steps, is_filled = dict(declared), state.recorded.signature.of_column
    for name, new in declared.items():
        arrival = next((at for at, each in enumerate(signatures) if each.of_column(new) or each.hides(new)), 0)
        for before, after in pairwise(signatures[:arrival]):
            if before.of_column(name) and not after.of_column(name):
                arrivals = possible_successors(column_digest(name), before, after).items()
                between = next((by_digest.get(each) for each, at in arrivals if at is Arrival.IN_PLACE), None)
                if between and between not in declared and not is_filled(between):
                    steps |= {name: between, between: new}
                    name = between
    return steps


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
    chains = [each for each in possible if each.is_declared]
    best_routes = {(e.first, e.name): e for e in possible if not any(chain.goes_through(e) for chain in chains)}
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


def mistakes(declared: Mapping[str, str], old: OldTable, state: TargetState) -> Iterator[str]:
    """Names the lines under `renamed` that cannot take effect."""
    if unknown := sorted(declared.keys() - old.used_names):
        yield f"`renamed` has {some_of(unknown)}, which {name_of(old)} has never shown. Use MySQL's spelling."
    signature = state.recorded.signature
    for name, new in declared.items():
        if signature.of_column(name) and not (signature.of_column(new) or signature.hides(new) or new in declared):
            yield f"MySQL has '{name}' and not '{new}'. Under `renamed`, write the old name first."

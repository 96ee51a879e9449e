"""Finds the renames that no log has reported, so that a view follows them too.

A column was renamed if another arrives in its place, and after the load has its values.
One that holds only NULL shows nothing either way, and counts as dropped.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from typing import NamedTuple

from rowferry.model.old_table import EarlierName, OldTable
from rowferry.model.succession import Arrival, possible_successors
from rowferry.names import column_digest
from rowferry.redshift.in_place.column_change import ColumnChange, Test
from rowferry.redshift.in_place.left_out import LeftOut
from rowferry.redshift.in_place.same_values import Likeness, Sample, likeness_of
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState


class _Candidate(NamedTuple):
    name: str
    arrival: Arrival
    test: Test


def plan_successors(warehouse: Warehouse, old: OldTable, change: ColumnChange) -> Callable[[Warehouse], OldTable]:
    """Call it before the load, and what it returns after that."""
    before, used = change.before, old.used_names
    for name, new in _renamed_by_hand(old, before):
        old = old.succeeded(EarlierName.until_load(name, change.at), new)
    old = old.revealing(change.asked_for)
    left_out = [LeftOut(warehouse, change, old, name) for name in change.earlier if name in old.left_out]
    doubtful = {name for each in left_out for name in each.arrivals()}
    moves = [move for each in left_out for move in each.moves()]
    leaving = (name for name in change.earlier if name in change.leaving and name in old.known)
    renames = {name: list(_candidates(warehouse, change, name)) for name in leaving}
    renames |= _while_hidden(old, change)

    def with_successors(warehouse: Warehouse) -> OldTable:
        table, moved = old, {name for name, test in moves if test(warehouse) is Likeness.BEYOND_CHANCE}
        kept_out = (doubtful | moved) - change.asked_for
        for name, candidates in renames.items():
            if new := _likeliest(warehouse, candidates, moved):
                used_by = before.recorded if new in used else None
                table = table.succeeded(EarlierName.until_load(name, change.at, used_by), new)
                kept_out.discard(new)
        return table.but(left_out=tuple(sorted({*table.left_out, *kept_out})))

    return with_successors


def _candidates(warehouse: Warehouse, change: ColumnChange, name: str) -> Iterator[_Candidate]:
    earlier, later = change.before.recorded, change.after.recorded
    # A masked column is hidden under its new name by a commit of its own, before it arrives.
    found = possible_successors(column_digest(name), earlier.signature.but(hidden=()), later.signature)
    for digest, new in (each for each in change.later_by_digest.items() if each[0] in found):
        if later.key and later.key == earlier.key:
            test: Test = partial(likeness_of, state=change.after, column=new, earlier=name, since=change.at)
        else:
            test = change.test_for(Sample.take(warehouse, change.before, name, change.lasting), new)
        yield _Candidate(new, found[digest], test)


def _while_hidden(old: OldTable, change: ColumnChange) -> dict[str, list[_Candidate]]:
    """A column's new name may be held back, as `api_key` is, and so arrive in a later load than the old name left."""
    earlier, later = change.before.recorded, change.after.recorded
    unhidden = [e for e in change.arriving if earlier.signature.hides(e) and not (e in old.left_out or old.shows(e))]
    stale = filter(old.shows, change.before.columns_besides([*change.earlier, *change.later]))
    test = partial(likeness_of, state=change.after, since=change.at)
    return {
        name: [_Candidate(new, Arrival.ELSEWHERE, partial(test, column=new, earlier=name)) for new in sorted(unhidden)]
        for name in stale
        if later.key and later.key == earlier.key
    }


def _likeliest(warehouse: Warehouse, candidates: Iterable[_Candidate], like_left_out: Collection[str]) -> str | None:
    def needed(each: _Candidate) -> Likeness:
        return Likeness.BEYOND_CHANCE if each.name in like_left_out else Likeness.of_a_rename(each.arrival)

    tested = ((each, each.test(warehouse)) for each in candidates)
    found = {each.name: (likeness, each.arrival) for each, likeness in tested if likeness >= needed(each)}
    return max(found, key=found.__getitem__, default=None)


def _renamed_by_hand(old: OldTable, state: TargetState) -> list[tuple[str, str]]:
    """In Redshift, as a load asks for when a polled table's key is renamed. Such a column keeps its place."""
    pairs = zip(old.held, state.columns, strict=True) if len(old.held) == len(state.columns) else ()
    return [(name, new) for name, new in pairs if name not in state.columns and new not in old.held]

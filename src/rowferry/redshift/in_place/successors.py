"""Finds the renames that no log has reported, so that a view follows them too.

A column was renamed if another arrives as it leaves, and after the load has its values.
One that holds only NULL shows nothing either way, and counts as dropped.
"""

from collections.abc import Callable, Iterator
from functools import partial

from rowferry.model.old_table import EarlierName, OldTable
from rowferry.model.succession import possible_successors
from rowferry.names import column_digest
from rowferry.redshift.in_place.candidates import Candidate, candidates_in, chosen
from rowferry.redshift.in_place.column_change import ColumnChange, Test
from rowferry.redshift.in_place.left_out import LeftOut
from rowferry.redshift.in_place.same_values import Likeness, Sample, likeness_of
from rowferry.redshift.session import Warehouse
from rowferry.redshift.shapes import shapes_of
from rowferry.redshift.target import TargetState


def plan_successors(warehouse: Warehouse, old: OldTable, change: ColumnChange) -> Callable[[Warehouse], OldTable]:
    """Call it before the load, and what it returns after that."""
    for name, new in _renamed_by_hand(old, change.before):
        old = old.succeeded((EarlierName.until_load(name, change.at),), new)
    tests, was_left_out = dict(_shown_late(warehouse, old, change)), old.left_out
    old = old.revealing(change.asked_for)
    left_out = [LeftOut(warehouse, change, old, name) for name in change.earlier if name in old.left_out]
    doubtful = {name for each in left_out for name in each.arrivals()}
    moves = [(each.name, *move) for each in left_out for move in each.moves()]
    for name in (name for name in change.earlier if name in change.leaving and name in old.known):
        tests.update(_arriving(warehouse, old, change, name))
    unasked = set(change.later) - change.asked_for if old.still_undecided(change.after.recorded.signature) else set()

    def with_successors(warehouse: Warehouse) -> OldTable:
        likenesses = {(name, new): test(warehouse) for name, new, test in moves}
        moved = {new for (_, new), likeness in likenesses.items() if likeness >= Likeness.SAME_CONSTANT}
        renamed = {
            new for (name, new), each in likenesses.items() if name in change.leaving and each is Likeness.BEYOND_CHANCE
        }
        tested = {each: test(warehouse) for each, test in tests.items() if each.name not in renamed - change.asked_for}
        table, kept_out = old, (doubtful | moved) - change.asked_for
        for each in chosen(tested, needing_proof={*unasked, *moved, *was_left_out}):
            table = table.succeeded(each.earlier, each.name)
            kept_out.discard(each.name)
        return table.but(left_out=tuple(sorted({*table.left_out, *kept_out})))

    return with_successors


def _arriving(warehouse: Warehouse, old: OldTable, change: ColumnChange, name: str) -> Iterator[tuple[Candidate, Test]]:
    earlier, later = change.before.recorded, change.after.recorded
    # A masked column is hidden under its new name by a commit of its own, before it arrives.
    masked = later.signature.columns.keys() & set(later.signature.hidden)
    signature = earlier.signature.but(hidden=tuple(set(earlier.signature.hidden) - masked))
    found = possible_successors(column_digest(name), signature, later.signature)
    for digest, new in (each for each in change.later_by_digest.items() if each[0] in found):
        if change.keeps_key:
            test: Test = partial(likeness_of, state=change.after, column=new, earlier=name, since=change.at)
        else:
            test = change.test_for(Sample.take(warehouse, change.before, name, change.lasting), new)
        step = EarlierName.until_load(name, change.at, earlier if new in old.used_names else None)
        yield Candidate.of(new, step, found[digest], earlier, later), test


def _shown_late(warehouse: Warehouse, old: OldTable, change: ColumnChange) -> Iterator[tuple[Candidate, Test]]:
    """A new name may be held back from our copy, as `api_key` is, or from the view, until `include` names it."""
    hid = change.before.recorded.signature.hides
    unhidden = {each for each in change.arriving if hid(each) and each not in old.left_out}
    late = {each for each in unhidden | (change.asked_for & old.unshown) if not old.shows(each)}
    stale = list(filter(old.shows, change.before.columns_besides(change.later)))
    if not (late and stale and change.keeps_key):
        return
    shapes = [*shapes_of(warehouse, change.before.target), change.after.recorded]
    for each in (each for name in stale for each in candidates_in(shapes, change.after, name) if each.name in late):
        since = each.earlier[0].until
        yield each, partial(likeness_of, state=change.after, column=each.name, earlier=each.first, since=since)


def _renamed_by_hand(old: OldTable, state: TargetState) -> list[tuple[str, str]]:
    """In Redshift, as a load asks for when a polled table's key is renamed. Such a column keeps its place."""
    pairs = zip(old.held, state.columns, strict=True) if len(old.held) == len(state.columns) else ()
    return [(name, new) for name, new in pairs if name not in state.columns and new not in old.held]

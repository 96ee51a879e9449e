"""Finds the renames that no log has reported, so that a view follows them too.

A column was renamed if another arrives as it leaves, and after the load has its values.
One that holds only NULL shows nothing either way, and counts as dropped.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial

from rowferry.model.old_table import EarlierName, OldTable
from rowferry.model.state import RecordedState
from rowferry.model.succession import possible_successors
from rowferry.names import column_digest
from rowferry.redshift.in_place.candidates import Candidate, candidates_in, chosen, doubts, step_by_step
from rowferry.redshift.in_place.column_change import ColumnChange, Test
from rowferry.redshift.in_place.left_out import LeftOut
from rowferry.redshift.same_values import Likeness, Sample, likeness_of
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.shapes import shapes_of_loads
from rowferry.redshift.target import TargetState


def plan_successors(
    warehouse: Warehouse, old: OldTable, change: ColumnChange
) -> Callable[[Warehouse], tuple[OldTable, list[str]]]:
    """Call it before the load, and what it returns after that. That also gives warnings."""
    for name, new in _renamed_by_hand(old, change.before):
        old = old.succeeded((EarlierName.until_load(name, change.at),), new)
    shapes, lines = cache(partial(shapes_of_loads, warehouse, change.after)), change.after.recorded.included.renamed
    declared = step_by_step(lines, shapes(), change.after) if lines else {}
    old = old.corrected(declared, change.after.recorded)
    tests, was_left_out = dict(_decided_late(shapes, old, change, declared)), old.left_out
    old = old.revealing(change.asked_for)
    left_out = [LeftOut(warehouse, change, old, name) for name in change.earlier if name in old.left_out]
    doubtful = {name for each in left_out for name in each.arrivals()}
    moves = [move for each in left_out for move in each.moves()]
    for name in (name for name in change.earlier if name in change.leaving and name in old.known):
        tests.update(_arriving(warehouse, old, change, name))
    unasked = set(change.later) - change.asked_for if old.still_undecided(change.after.recorded.signature) else set()

    def with_successors(warehouse: Warehouse) -> tuple[OldTable, list[str]]:
        likenesses = [(new, test(warehouse)) for new, test in moves]
        filled_from_one = {new for new, likeness in likenesses if likeness.is_beyond_chance}
        moved = filled_from_one | {new for new, likeness in likenesses if likeness.is_same_constant}
        barred = filled_from_one - change.asked_for
        tested = {each: test(warehouse) for each, test in tests.items() if each.is_declared or each.name not in barred}
        table, followed = old, chosen(tested, needing_proof={*unasked, *moved, *was_left_out})
        for each in followed:
            table = table.succeeded(each.earlier, each.name)
        kept_out = (doubtful | moved) - change.asked_for - {each.name for each in followed}
        return table.but(left_out=tuple(sorted({*table.left_out, *kept_out}))), list(doubts(tested, followed))

    return with_successors


def _arriving(warehouse: Warehouse, old: OldTable, change: ColumnChange, name: str) -> Iterator[tuple[Candidate, Test]]:
    earlier, later = change.before.recorded, change.after.recorded
    # A masked column is hidden under its new name by a commit of its own, before it arrives.
    masked = later.signature.columns.keys() & set(later.signature.hidden)
    signature = earlier.signature.but(hidden=tuple(set(earlier.signature.hidden) - masked))
    found = possible_successors(column_digest(name), signature, later.signature)
    for digest, new in (each for each in change.later_by_digest.items() if each[0] in found):
        step = EarlierName.until_load(name, change.at, earlier if new in old.used_names else None)
        candidate = Candidate.of(new, step, found[digest], earlier, later)
        if change.keeps_key:
            yield candidate, partial(likeness_of, state=change.after, column=new, earlier=name, since=change.at)
            continue
        sample = Sample.take(warehouse, change.before, name, change.lasting)
        if sample.has_one_value and warehouse.has_rows(change.before.target.sql, f"{quote(name)} IS NULL"):
            candidate = replace(candidate, has_place=False)  # it was no constant, though the sample has no NULL
        yield candidate, change.test_for(sample, new)


def _decided_late(
    shapes: Callable[[], Sequence[RecordedState]], old: OldTable, change: ColumnChange, declared: Mapping[str, str]
) -> Iterator[tuple[Candidate, Test]]:
    """By `renamed`, or by `include` for a name that was held back from our copy, as `api_key` is, or from the view."""
    hid = change.before.recorded.signature.hides
    unhidden = {each for each in change.arriving if hid(each) and each not in old.left_out}
    late = {each for each in unhidden | (change.asked_for & old.unshown) if change.keeps_key and not old.shows(each)}
    shown = {each.shown for each in old.columns if each.shown and old.shows(each.shown)}
    stale = sorted(name for name in shown.difference(change.later) if late or name in declared)
    for each in (each for name in stale for each in candidates_in(shapes(), change.after, name, declared)):
        if each.is_declared and each.name in change.later:
            yield each, lambda _: Likeness()
        elif each.name in late and each.compared in change.after.columns:
            since = each.earlier[0].until
            yield each, partial(likeness_of, state=change.after, column=each.name, earlier=each.compared, since=since)


def _renamed_by_hand(old: OldTable, state: TargetState) -> list[tuple[str, str]]:
    """In Redshift, as a load asks for when a polled table's key is renamed. Such a column keeps its place."""
    pairs = zip(old.held, state.columns, strict=True) if len(old.held) == len(state.columns) else ()
    return [(name, new) for name, new in pairs if name not in state.columns and new not in old.held]

"""Finds the renames that no log has reported, so that a view follows them too.

A column was renamed if another arrives in its place, and after the load has its values.
One that holds only NULL shows nothing either way, and counts as dropped.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial
from typing import NamedTuple

from rowferry.model.old_table import EarlierName, OldTable
from rowferry.model.succession import likely_successors, successors_of
from rowferry.names import DELETED_AT, READ_AT, column_digest
from rowferry.redshift.in_place.casts import Casts
from rowferry.redshift.in_place.same_values import Likeness, Sample, likeness_of
from rowferry.redshift.in_place.view import filled_columns
from rowferry.redshift.session import Warehouse, literal, quote
from rowferry.redshift.target import TargetState

Test = Callable[[Warehouse], Likeness]  # to be made after the load


class _Candidate(NamedTuple):
    name: str
    test: Test
    needs: Likeness = Likeness.BEYOND_CHANCE


def plan_successors(
    warehouse: Warehouse, old: OldTable, before: TargetState, after: TargetState
) -> Callable[[Warehouse], OldTable]:
    """Call it before the load, and what it returns after that."""
    load, used = _Load(before, after), old.used_names
    for name, new in _renamed_by_hand(old, before):
        old = old.succeeded(EarlierName.until_load(name, load.at), new)
    left_out = [name for name in filled_columns(before) if name in old.left_out]
    old = old.but(left_out=(*old.left_out, *(new for name in left_out for new in load.copies(warehouse, name, old))))
    doubtful = {new for name in left_out for new in load.arrivals_for(name)}
    moves = [each for name in left_out for each in load.moves(warehouse, name, old)]
    renames = {name: list(load.renames(warehouse, name)) for name in filled_columns(before) if name in old.known}

    def with_successors(warehouse: Warehouse) -> OldTable:
        table, moved = old, {each.name for each in moves if each.test(warehouse) >= each.needs}
        kept_out = doubtful | moved
        for name, candidates in renames.items():
            needing = (
                each._replace(needs=Likeness.BEYOND_CHANCE) if each.name in moved else each for each in candidates
            )
            if new := _likeliest(warehouse, needing):
                load.fill_unread_rows(warehouse, table, name, new)
                used_by = before.recorded if new in used else None
                table = table.succeeded(EarlierName.until_load(name, load.at, used_by), new)
                kept_out.discard(new)
        return table.but(left_out=tuple(sorted({*table.left_out, *kept_out})))

    return with_successors


def _likeliest(warehouse: Warehouse, candidates: Iterable[_Candidate]) -> str | None:
    found = {each.name: likeness for each in candidates if (likeness := each.test(warehouse)) >= each.needs}
    return max(found, key=found.__getitem__, default=None)


@dataclass(frozen=True)
class _Load:
    before: TargetState
    after: TargetState

    @property
    def at(self) -> datetime:
        return self.after.recorded.latest_read_at or self.after.clock

    def renames(self, warehouse: Warehouse, name: str) -> Iterator[_Candidate]:
        """Yields each column that may be this one under a new name."""
        earlier, later = self.before.recorded, self.after.recorded
        # A masked column is hidden under its new name by a commit of its own, before it arrives.
        found = likely_successors(column_digest(name), earlier.signature.but(hidden=()), later.signature)
        for new in (each for each in _in_order(self.after) if column_digest(each) in found):
            if later.key and later.key == earlier.key:
                test: Test = partial(likeness_of, state=self.after, column=new, earlier=name, since=self.at)
            else:
                test = self._test_for(Sample.take(warehouse, self.before, name, self._lasting), new)
            yield _Candidate(new, test, Likeness.of_a_rename(found[column_digest(new)]))

    def arrivals_for(self, name: str) -> list[str]:
        """It may have been left out on purpose, so a doubt keeps these out, also under another type."""
        later = dict.fromkeys(self.after.recorded.signature.columns)
        found = successors_of(column_digest(name), self.before.recorded.signature, later)
        return [each for each in _in_order(self.after) if column_digest(each) in found]

    def moves(self, warehouse: Warehouse, name: str, old: OldTable) -> Iterator[_Candidate]:
        """Yields each column that may gain this one's values. Names do not show that, if one is used again."""
        earlier, later, displaced = _in_order(self.before), _in_order(self.after), self._in_place_of(name)
        suspects = [e for e in later if (e in displaced or e not in earlier) and e not in old.left_out]
        if not (sample := self._sample(warehouse, name, suspects)):
            return
        if sample.has_one_value and name in later and not displaced:  # so would a default
            return
        gaining = (each for each in suspects if not (each in earlier and self._had(warehouse, sample, each)))
        yield from (_Candidate(each, self._test_for(sample, each)) for each in gaining)

    def copies(self, warehouse: Warehouse, name: str, old: OldTable) -> list[str]:
        """A migration may add a column, fill it from this one, and only then drop one of the two."""
        earlier = _in_order(self.before)
        added = [each for each in earlier if old.shows(each) and not old.holders_of(each)]
        suspects = added if name not in self._lasting else [each for each in added if each not in self._lasting]
        sample = self._sample(warehouse, name, suspects)
        return [each for each in suspects if sample and not sample.has_one_value and self._had(warehouse, sample, each)]

    def fill_unread_rows(self, warehouse: Warehouse, old: OldTable, name: str, new: str) -> None:
        """A repair will find them deleted, and then nothing tells that their values are under the old name."""
        if old.shows_deleted and not self.after.recorded.checkpoint and not old.shows(new):
            value = Casts(old.tool)(quote(name), self.after.columns[name], self.after.columns[new])
            is_unread = f"{READ_AT} < {literal(self.at)} AND {DELETED_AT} IS NULL"
            warehouse.execute(f"UPDATE {self.after.target.sql} SET {quote(new)} = {value} WHERE {is_unread}")

    @cached_property
    def _lasting(self) -> list[str]:
        later = set(_in_order(self.after))
        return [each for each in _in_order(self.before) if each in later]

    def _in_place_of(self, name: str) -> list[str]:
        """The names that the source had before, and that may now stand where this column stood."""
        earlier, lasting = _in_order(self.before), self._lasting
        if lasting != [each for each in _in_order(self.after) if each in earlier]:
            return lasting
        place = sum(each in lasting for each in earlier[: earlier.index(name)])
        return [] if name in lasting else lasting[max(place - 1, 0) : place + 1]

    def _sample(self, warehouse: Warehouse, name: str, suspects: Collection[str]) -> Sample | None:
        if not suspects or self.after.recorded.renames != self.before.recorded.renames:  # which commit no row
            return None
        return Sample.take(warehouse, self.before, name, [e for e in self._lasting if e != name and e not in suspects])

    def _had(self, warehouse: Warehouse, sample: Sample, column: str) -> bool:
        return sample.likeness_of(warehouse, self.before, column, since=None) is Likeness.BEYOND_CHANCE

    def _test_for(self, sample: Sample, column: str) -> Test:
        return partial(sample.likeness_of, state=self.after, column=column, since=self.at)


def _in_order(state: TargetState) -> list[str]:
    """The columns that loads fill, in MySQL's order."""
    filled = {column_digest(name): name for name in filled_columns(state)}
    return [filled[each] for each in state.recorded.signature.columns if each in filled]


def _renamed_by_hand(old: OldTable, state: TargetState) -> list[tuple[str, str]]:
    """In Redshift, as a load asks for when a polled table's key is renamed. Such a column keeps its place."""
    pairs = zip(old.held, state.columns, strict=True) if len(old.held) == len(state.columns) else ()
    return [(name, new) for name, new in pairs if name not in state.columns and new not in old.held]

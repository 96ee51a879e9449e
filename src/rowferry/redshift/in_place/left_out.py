"""Finds where the values go of a column that the old tool left out, maybe on purpose, so that no view shows them."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import partial

from rowferry.model.old_table import OldTable
from rowferry.model.succession import successors_of
from rowferry.names import column_digest
from rowferry.redshift.in_place.column_change import ColumnChange, Test
from rowferry.redshift.in_place.view import filled_columns
from rowferry.redshift.same_values import Likeness, Sample, likeness_of
from rowferry.redshift.session import Warehouse


def with_new_columns(old: OldTable, change: ColumnChange, spellings: Mapping[str, str]) -> OldTable:
    """A new column may be filled from a left-out one at any time and in any form, so values cannot clear it.

    Once the config hides that one, its own rules say which new columns are copied.
    """
    signature, unshown = change.after.recorded.signature, old.unshown
    undecided = old.still_undecided(signature)
    new = [name for name in change.later if not (name in old.known or old.shows(name) or name in change.asked_for)]
    if not (undecided or any(map(signature.has_in_clear, unshown))):
        new = list(filter(signature.hides, new)) if unshown else []  # a masked one may be that one under a new name
    old = old.but(held_back=(*old.held_back, *(name for name in new if name not in unshown)))
    old = old.with_arrivals(filled_columns(change.after), spellings)
    # One that was dropped from our copy by hand may yet arrive under another name.
    awaited = set() if change.arriving else undecided - change.leaving
    return old.but(undecided=tuple(sorted({*awaited, *filter(signature.has_in_clear, old.unshown)})))


@dataclass(frozen=True)
class LeftOut:
    """Use it before the load."""

    warehouse: Warehouse
    change: ColumnChange
    old: OldTable
    name: str

    def arrivals(self) -> list[str]:
        """Those that may be its new name, also under another type."""
        change, before, after = self.change, self.change.before.recorded, self.change.after.recorded
        found = successors_of(column_digest(self.name), before.signature, dict.fromkeys(after.signature.columns))
        unexplained = change.arriving - {each.new for each in after.renames[len(before.renames) :]}
        return [name for digest, name in change.later_by_digest.items() if digest in found and name in unexplained]

    def moves(self) -> Iterator[tuple[str, Test]]:
        """Yields each column that may gain its values. Names do not show that, if one is used again."""
        change, left_out = self.change, self.old.left_out
        arriving = [each for each in change.later if each in change.arriving and each not in left_out]
        displaced = [each for each in self._in_its_place() if each not in left_out]
        if not change.loads_rows:
            return
        if arriving:
            sample = self._sample(displaced)
            if self.name in change.leaving or displaced or not sample.has_one_value:  # as a default has
                yield from ((each, change.test_for(sample, each)) for each in arriving)
        for each in displaced:
            sample = self._sample(displaced, unlike=each)
            if sample.has_one_value and self._is_mostly_the_constant_of(each):
                continue  # so the other rows may well get that value too
            if sample.key or not self._had(sample, each):  # with no key, another row may have had the value
                yield each, partial(self._has_taken, sample, each)

    def _is_mostly_the_constant_of(self, column: str) -> bool:
        likeness = likeness_of(self.warehouse, self.change.before, column, self.name, since=None)
        return likeness.commonest == likeness.rows and likeness.share > 0.5

    def _has_taken(self, sample: Sample, column: str, warehouse: Warehouse) -> Likeness:
        """A column that still has its values under its own name has not been renamed."""
        if self.name not in self.change.leaving and self.change.test_for(sample, self.name)(warehouse).is_half:
            return Likeness()
        return self.change.test_for(sample, column)(warehouse)

    def _in_its_place(self) -> list[str]:
        """The names that the source had before, and that may now stand where it stood."""
        earlier, lasting, leaving = self.change.earlier, self.change.lasting, self.change.leaving
        if self.change.is_reordered:
            return lasting
        place = sum(each not in leaving for each in earlier[: earlier.index(self.name)])
        return lasting[max(place - 1, 0) : place + 1] if self.name in leaving else []

    def _sample(self, suspects: Collection[str], unlike: str | None = None) -> Sample:
        before = self.change.before
        unsure = {self.name, *suspects}.difference(before.recorded.key)
        others = [each for each in self.change.lasting if each not in unsure]
        return Sample.take(self.warehouse, before, self.name, others, unlike)

    def _had(self, sample: Sample, column: str) -> bool:
        likeness = sample.likeness_of(self.warehouse, self.change.before, column, since=None)
        return likeness.is_beyond_chance or likeness.is_same_constant

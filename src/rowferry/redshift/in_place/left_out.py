"""Finds where the values go of a column that the old tool left out, maybe on purpose, so that no view shows them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from rowferry.model.old_table import OldTable
from rowferry.model.succession import successors_of
from rowferry.names import column_digest
from rowferry.redshift.in_place.column_change import ColumnChange, Test
from rowferry.redshift.in_place.same_values import Likeness, Sample
from rowferry.redshift.session import Warehouse


@dataclass(frozen=True)
class LeftOut:
    """Use it before the load."""

    warehouse: Warehouse
    change: ColumnChange
    old: OldTable
    name: str

    def arrivals(self) -> list[str]:
        """Those that may be its new name, also under another type."""
        later = dict.fromkeys(self.change.after.recorded.signature.columns)
        found = successors_of(column_digest(self.name), self.change.before.recorded.signature, later)
        return [name for digest, name in self.change.later_by_digest.items() if digest in found]

    def moves(self) -> Iterator[tuple[str, Test]]:
        """Yields each column that may gain its values. Names do not show that, if one is used again."""
        change, displaced, is_leaving = self.change, self._in_its_place(), self.name in self.change.leaving
        # A migration may fill a new column from this one, and drop this one before any load sees the two together.
        newcomers = set(filter(self.old.is_newcomer, change.lasting if is_leaving else ()))
        suspects = {*displaced, *change.arriving, *newcomers}.difference(self.old.left_out)
        if not (sample := self._sample(suspects)):
            return
        gaining = {e for e in displaced if e in suspects and not self._had(sample, e)}
        if not sample.has_one_value:
            gaining |= (change.arriving & suspects) | newcomers
        elif is_leaving or displaced:  # otherwise it looks like a default
            gaining |= change.arriving & suspects
        yield from ((each, change.test_for(sample, each)) for each in sorted(gaining))

    def _in_its_place(self) -> list[str]:
        """The names that the source had before, and that may now stand where it stood."""
        earlier, lasting, leaving = self.change.earlier, self.change.lasting, self.change.leaving
        if self.change.is_reordered:
            return lasting
        place = sum(each not in leaving for each in earlier[: earlier.index(self.name)])
        return lasting[max(place - 1, 0) : place + 1] if self.name in leaving else []

    def _sample(self, suspects: Collection[str]) -> Sample | None:
        before, after = self.change.before, self.change.after
        if not suspects or after.recorded.renames != before.recorded.renames:  # which commit no row
            return None
        unsure = {self.name, *suspects}.difference(before.recorded.key)
        others = [each for each in self.change.lasting if each not in unsure]
        return Sample.take(self.warehouse, before, self.name, others)

    def _had(self, sample: Sample, column: str) -> bool:
        return sample.likeness_of(self.warehouse, self.change.before, column, since=None) is Likeness.BEYOND_CHANCE

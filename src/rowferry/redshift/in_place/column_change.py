"""How one commit changes the columns that a target gets from its source."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial

from rowferry.names import column_digest
from rowferry.redshift.in_place.view import filled_columns
from rowferry.redshift.same_values import Likeness, Sample
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState

Test = Callable[[Warehouse], Likeness]  # to be made after the load


@dataclass(frozen=True)
class ColumnChange:
    before: TargetState
    after: TargetState

    @property
    def at(self) -> datetime:
        return self.after.recorded.latest_read_at or self.after.clock

    @property
    def loads_rows(self) -> bool:
        """A commit that only renames or hides columns does not."""
        return self.after.recorded.latest_read_at != self.before.recorded.latest_read_at

    @property
    def keeps_key(self) -> bool:
        return bool(self.after.recorded.key) and self.after.recorded.key == self.before.recorded.key

    @cached_property
    def earlier(self) -> list[str]:
        return _in_order(self.before)

    @cached_property
    def later(self) -> list[str]:
        return _in_order(self.after)

    @cached_property
    def later_by_digest(self) -> dict[str, str]:
        return {column_digest(name): name for name in self.later}

    @cached_property
    def lasting(self) -> list[str]:
        """In their earlier order."""
        return [each for each in self.earlier if each not in self.leaving]

    @cached_property
    def leaving(self) -> set[str]:
        return set(self.earlier).difference(self.later)

    @cached_property
    def arriving(self) -> set[str]:
        return set(self.later).difference(self.earlier)

    @cached_property
    def is_reordered(self) -> bool:
        """Hiding moves a column in the signature, and not in MySQL."""
        hides = self.after.recorded.signature.hides
        earlier = [each for each in self.lasting if not hides(each)]
        return earlier != list(filter(set(earlier).__contains__, self.later))

    @cached_property
    def asked_for(self) -> set[str]:
        """A name that was already under `include`, or under a pattern's, may be there only for our copy."""
        before, now = self.before.recorded.included, self.after.recorded.included
        has_fallen_back = now.pattern not in (None, before.pattern)
        added = () if has_fallen_back else set(now.names).difference(before.names)
        return {name for digest, name in self.later_by_digest.items() if digest in added}

    def test_for(self, sample: Sample, column: str) -> Test:
        return partial(sample.likeness_of, state=self.after, column=column, since=self.at)


def _in_order(state: TargetState) -> list[str]:
    """The columns that loads fill, in MySQL's order."""
    filled = {column_digest(name): name for name in filled_columns(state)}
    return [filled[each] for each in state.recorded.signature.columns if each in filled]

"""What deciding on a table's hidden columns asks of the warehouse."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

from rowferry.discover.lookalikes import Original
from rowferry.discover.memory import Memory
from rowferry.model.layout import SourceTable
from rowferry.model.withheld import Withheld
from rowferry.redshift.target import TargetState


class Successor(NamedTuple):
    """A hidden column that a stale one may have become."""

    name: str
    is_sure: bool  # if not, it has only the other's place: all of its values may have changed since


class Past(Protocol):
    """What the warehouse knows of a table. Each part is looked up when it is first needed."""

    @property
    def state(self) -> TargetState: ...

    @property
    def memory(self) -> Memory: ...

    @property
    def writer(self) -> str: ...

    def former_copies(self) -> Sequence[Original]:
        """The config's copies that no table of it fills any more."""

    def originals(self) -> Sequence[Original]:
        """All of the config's tables that keep something back."""

    def former_names(
        self, stale: Collection[str], source: SourceTable, hidden: Collection[str]
    ) -> Mapping[str, Successor]:
        """Finds the stale columns that are `hidden` ones, given as digests, under a former name."""

    def is_only_in_other_copies(self, column: str) -> bool:
        """Whether the copy of another table whose options name the column has it, and this one's does not."""

    def hidden_earlier(self) -> Withheld:
        """What a load of format version 7 or less kept back, and the latest did not."""

    def derived_columns(self, source: SourceTable, hidden: Collection[str]) -> Collection[str]:
        """The generated columns that MySQL computes from any of these."""

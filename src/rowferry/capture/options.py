"""What a run of a group is told, and what it gives back. Both are listed by the table's id."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

from more_itertools import constrained_batches, map_reduce

from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.extract.pipeline import Progress
from rowferry.plan.window import Interval

TABLES_IN_A_ROUND = 2000  # of many sources; their plans and batches are held in memory until they commit

Value = TypeVar("Value")
Outcomes = dict[str, Value | RowferryError]


@dataclass(frozen=True)
class Options:
    reload: Collection[str] = ()
    adopt: Collection[str] = ()
    allow_mass_delete: Collection[str] = ()
    repair: Collection[str] = ()
    progress: Mapping[str, Progress] = field(default_factory=dict)  # by target
    interval: Interval | None = None
    spares_unchanged: bool = False  # a `binlog` table with no changes may keep its checkpoint, and need no load


def errors_among(outcomes: Mapping[str, object]) -> dict[str, RowferryError]:
    return {name: each for name, each in outcomes.items() if isinstance(each, RowferryError)}


def by_source(tables: Sequence[Table]) -> list[list[Table]]:
    return list(map_reduce(tables, lambda table: table.origin).values())


def rounds(tables: Sequence[Table]) -> Iterator[list[Table]]:
    """Splits the tables into those that commit together. A source's own are never split."""
    return (list(chain(*some)) for some in constrained_batches(by_source(tables), TABLES_IN_A_ROUND, strict=False))

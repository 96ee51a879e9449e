"""What a run of a group is told, and what it gives back. Both are listed by the target's name."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import TypeVar

from rowferry.errors import RowferryError
from rowferry.extract.pipeline import Progress
from rowferry.plan.window import Interval

Value = TypeVar("Value")
Outcomes = dict[str, Value | RowferryError]


@dataclass(frozen=True)
class Options:
    reload: Collection[str] = ()
    adopt: Collection[str] = ()
    allow_mass_delete: Collection[str] = ()
    repair: Collection[str] = ()
    progress: Mapping[str, Progress] = field(default_factory=dict)
    interval: Interval | None = None


def errors_among(outcomes: Mapping[str, object]) -> dict[str, RowferryError]:
    return {name: each for name, each in outcomes.items() if isinstance(each, RowferryError)}

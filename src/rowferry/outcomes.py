"""What a step gives for each of several tables, by the table's id: a value, or the fault that stops that table."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeVar

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import RowferryError

Value = TypeVar("Value")
Outcomes = dict[str, Value | RowferryError]


def among(outcomes: Mapping[str, object], kind: type[Value]) -> dict[str, Value]:
    return {id: each for id, each in outcomes.items() if isinstance(each, kind)}


def errors_among(outcomes: Mapping[str, object]) -> dict[str, RowferryError]:
    return among(outcomes, RowferryError)


def for_each(tables: Iterable[Table], step: Callable[[Table], Value], at_once: int) -> dict[str, Value]:
    calls = {table.id: partial(step, table) for table in tables}
    return dict(zip(calls, waiting.together(list(calls.values()), at_once), strict=True))


def merged(parts: Iterable[Mapping[str, Value]]) -> dict[str, Value]:
    return {id: each for part in parts for id, each in part.items()}

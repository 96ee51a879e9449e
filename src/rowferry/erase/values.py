"""The values by which rows are sought. Each is the text that MySQL prints for it, or its keyed hash."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from functools import cached_property
from itertools import product

from rowferry.errors import AccessError, ConfigError
from rowferry.extract.masking import MaskKey
from rowferry.model.types import Form, WarehouseType

KeyText = tuple[str, ...]
Names = tuple[str, ...]  # of columns, as the warehouse has them


class Hashed(str):
    """A masked value whose original is unknown."""

    __slots__ = ()


class Hasher:
    """Hashes as `mask` does. It remembers each original, so that a hash and its value count as the same key."""

    def __init__(self, read_key: Callable[[], MaskKey]) -> None:
        self._read_key, self._originals = read_key, dict[str, str]()

    @cached_property
    def key(self) -> MaskKey | None:
        """A config that no longer masks anything may have no secret."""
        with suppress(AccessError, ConfigError):
            return self._read_key()
        return None

    def hash(self, text: str) -> str | None:
        return self.key.hash(text.encode()) if self.key else None

    def remember(self, text: str) -> str | None:
        if hashed := self.hash(text):
            self._originals[hashed] = text
        return hashed

    def originals(self, texts: KeyText) -> KeyText:
        return tuple(self.original(text) if isinstance(text, Hashed) else text for text in texts)

    def original(self, text: str) -> str:
        """Takes a value from a column that may hold hashes."""
        return self._originals.get(text, Hashed(text) if re.fullmatch("[0-9a-f]{64}", text) else text)


@dataclass(frozen=True)
class Selection:
    """The rows that have one of these values in these columns."""

    columns: Names
    values: frozenset[KeyText]
    ignores_case: bool = False  # as the collation of a foreign key may
    lacking: Names = ()  # if set, only the rows that have no value for one of these columns
    besides: "Selection | None" = None  # rows that it spares
    is_stale: bool = False  # an id under the column's other name counts even in a row that has one of its own

    def projected(self, columns: Sequence[str]) -> set[KeyText]:
        """Is empty unless all these columns are among the selection's."""
        return projected(self.values, self.columns, columns)


@dataclass(frozen=True)
class Row:
    cells: Mapping[str, Sequence[str]]  # a column's value, and then those under its earlier names; no NULLs
    ended_at: datetime = datetime.max  # when it was last known to be current
    borrowed: frozenset[str] = frozenset()  # the columns that have a value under another of their names

    def revealed(self, hasher: Hasher) -> "Row":
        """Returns the row with the originals that have become known since it was read."""
        return replace(self, cells={name: hasher.originals(tuple(each)) for name, each in self.cells.items()})

    def without(self, columns: Collection[str]) -> "Row":
        return replace(self, cells={name: each for name, each in self.cells.items() if name not in columns})

    def first(self, columns: Names) -> KeyText | None:
        is_whole = columns and all(self.cells.get(name) for name in columns)
        return tuple(self.cells[name][0] for name in columns) if is_whole else None

    def all(self, columns: Names) -> set[KeyText]:
        return set(product(*(self.cells.get(name, ()) for name in columns)))


def keys_of(rows: Iterable[Row], key: Names) -> set[KeyText]:
    return set(filter(None, (row.first(key) for row in rows)))


def projected(values: Collection[KeyText], of: Sequence[str], columns: Sequence[str]) -> set[KeyText]:
    if not (columns and set(columns) <= set(of)):
        return set()
    places = list(map(of.index, columns))
    return {tuple(each[place] for place in places) for each in values}


def as_text(value: object, type: WarehouseType) -> str:
    """Takes a value as Redshift's driver gives it."""
    if type.form is Form.NUMBER and isinstance(value, int | Decimal):
        return f"{Decimal(value):f}"
    if isinstance(value, datetime):
        return value.replace(tzinfo=None).isoformat(" ")
    return str(value).rstrip() if type.name == "CHAR" else str(value)


def folded(texts: KeyText) -> KeyText:
    """MySQL's collations mostly ignore letter case."""
    return tuple(text.lower() for text in texts)

"""Tells which columns hold numbers, in clear or hashed. Unlike a text, a number may pass from one person to another."""

import hashlib
from collections.abc import Callable, Set
from dataclasses import dataclass

from rowferry.model.types import BOOLEAN, Form, WarehouseType


@dataclass(frozen=True)
class Ids:
    hashed: Set[str] = frozenset()  # the columns that are numbers in MySQL, and that the copy has hashed
    hash: Callable[[str], str | None] = lambda _: None

    def are_in(self, column: str, *types: WarehouseType | None) -> bool:
        """Takes the types that the column has under its present name and a former one."""
        are_hashes = column in self.hashed and all(each and each.form is Form.TEXT for each in types)
        return are_hashes or all(map(is_number, types))

    def is_set(self, value: str, type: WarehouseType) -> str:
        """Returns SQL. A new column has 0 in the rows that have yet to get their number."""
        if is_number(type):
            return f"COALESCE({value}, 0) <> 0"
        if type.form is Form.TEXT and (zero := self.hash("0")):
            digest = hashlib.md5(zero.encode(), usedforsecurity=False).hexdigest()
            return f"COALESCE(MD5({value}) <> '{digest}', FALSE)"
        return f"{value} IS NOT NULL"


def is_number(type: WarehouseType | None) -> bool:
    return type is not None and type.form is Form.NUMBER and type != BOOLEAN

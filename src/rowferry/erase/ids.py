"""The columns that hold numbers or foreign keys. Unlike an email, such a value may pass from one person to another."""

import hashlib
from collections.abc import Set
from dataclasses import dataclass

from rowferry.model.types import BOOLEAN, Form, WarehouseType


@dataclass(frozen=True)
class Ids:
    columns: Set[str] = frozenset()
    hashed_zero: str | None = None  # if some of them may be hashed

    def is_set(self, value: str, type: WarehouseType) -> str:
        """Returns SQL. A new column has 0 or an empty text in the rows that have yet to get their id."""
        if is_number(type):
            return f"COALESCE({value}, 0) <> 0"
        if type.form is not Form.TEXT:
            return f"{value} IS NOT NULL"
        tests = [f"COALESCE({value}, '') NOT IN ('', '0')"]
        if self.hashed_zero:
            tests.append(
                f"MD5({value}) <> '{hashlib.md5(self.hashed_zero.encode(), usedforsecurity=False).hexdigest()}'"
            )
        return " AND ".join(tests)

    def is_blank(self, text: str) -> bool:
        return text == self.hashed_zero or not text.strip("0.")


def is_number(type: WarehouseType) -> bool:
    return type.form is Form.NUMBER and type != BOOLEAN

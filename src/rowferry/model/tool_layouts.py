"""How the tools that `takeover` replaces name tables and columns, and what their own columns mean. From their docs."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from rowferry.model.other_tools import tool_of
from rowferry.model.types import Form, WarehouseType

# What one of a tool's own columns says of its row.
_OfTime = Literal["synced", "nanoseconds", "deleted_at", "start", "end"]
Role = _OfTime | Literal["deleted", "operation", "active", "row_id", "no_changes", "zero", "unknown"]
Naming = Literal["lower", "snake", "snake_digits", "underscored", "underscored_digit", "stripped"]


def _ascii(name: str) -> str:
    return "".join(each for each in unicodedata.normalize("NFKD", name) if not unicodedata.combining(each))


def _underscored(name: str) -> str:
    return re.sub(r"\W", "_", re.sub(r"\s+", "_", _ascii(name)), flags=re.ASCII).lower()


def _not_a_digit_first(name: str) -> str:
    return f"_{name}" if name[:1].isdigit() else name


def _snake(name: str) -> str:
    words = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", _ascii(name))
    return _not_a_digit_first(re.sub("_+", "_", _underscored(words)))


NAMINGS: Mapping[Naming, Callable[[str], str]] = {
    "lower": str.lower,
    "snake": _snake,
    "snake_digits": lambda name: re.sub(r"(?<=[a-z])(?=\d)|(?<=\d)(?=[a-z])", "_", _snake(name)),
    "underscored": _underscored,
    "underscored_digit": lambda name: _not_a_digit_first(_underscored(name)),
    "stripped": lambda name: re.sub(r"[^\w $]", "", name).lower(),
}


def letters_of(name: str) -> str:
    """What is left of a name under any tool's rules."""
    return re.sub(r"[\W_]", "", _ascii(name)).lower()


@dataclass(frozen=True)
class Tool:
    name: str
    namings: tuple[Naming, ...]  # its versions and connectors differ
    roles: Mapping[str, Role] = field(default_factory=dict)  # by a pattern of the column's name
    bytes_as: Literal["hex", "base64"] = "hex"
    time_format: str = "YYYY-MM-DD HH24:MI:SS.US"
    always_keeps_deleted: bool = False  # in a table that has a column for it
    may_append: bool = True  # a row for each change of a key
    split_suffix: str | None = None  # a pattern; it splits a column whose values have had several types

    def spellings(self, name: str) -> set[str]:
        return {NAMINGS[each](name) for each in self.namings}

    def role_of(self, column: str, type: WarehouseType) -> Role | None:
        if role := next((role for pattern, role in self.roles.items() if re.fullmatch(pattern, column)), None):
            return role
        if not tool_of(column):
            return None
        return "synced" if type.form is Form.TIME and self is PLAIN else "unknown"

    def unsplit(self, column: str) -> str:
        return re.sub(f"{self.split_suffix}$", "", column) if self.split_suffix else column


FIVETRAN = Tool(
    "Fivetran",
    ("snake", "snake_digits", "underscored_digit", "lower"),
    {
        "_fivetran_synced": "synced",
        "_fivetran_deleted": "deleted",
        "_fivetran_start": "start",
        "_fivetran_end": "end",
        "_fivetran_active": "active",
        "_fivetran_id": "row_id",
        "_fivetran_index": "zero",
    },
    always_keeps_deleted=True,
    may_append=False,
)
STITCH = Tool(
    "Stitch",
    ("stripped", "lower"),
    {
        "_sdc_(extracted|received|batched)_at": "synced",
        "_sdc_sequence": "nanoseconds",
        "_sdc_deleted_at": "deleted_at",
        "_sdc_table_version": "zero",
        "_?_sdc_primary_key|_sdc_replication_id": "row_id",
    },
    always_keeps_deleted=True,
    split_suffix="__(b[ilo]|ti|d[eo]|it|st|fl|bigint|boolean|decimal|double|string)",
)
AIRBYTE = Tool(
    "Airbyte",
    ("underscored", "underscored_digit", "lower"),
    {
        "_airbyte_(extracted|emitted|normalized)_at|_ab_cdc_updated_at": "synced",
        "_airbyte_(raw_id|ab_id|unique_key|.*_hashid)": "row_id",
        "_airbyte_meta": "no_changes",
        "_airbyte_generation_id": "zero",
        "_ab_cdc_deleted_at": "deleted_at",
        "_ab_cdc_cursor": "nanoseconds",
    },
    bytes_as="base64",
    time_format='YYYY-MM-DD"T"HH24:MI:SS.US',
)
# DMS adds only the columns that its user names, such as one for the letter of the last change.
PLAIN = Tool("DMS or another pipeline", ("lower",), {"_*((aws_?)?dms_|ar_h_)?op(eration)?": "operation"})
TOOLS = {each.name: each for each in (FIVETRAN, STITCH, AIRBYTE, PLAIN)}


def tool_with(columns: Iterable[str]) -> Tool:
    names = {found.split()[0] for found in map(tool_of, columns) if found}
    return next((tool for name, tool in TOOLS.items() if name in names), PLAIN)

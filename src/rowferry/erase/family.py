"""One MySQL table, with every copy that was made of it under any of its names."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from rowferry.erase.copies import Copy
from rowferry.erase.ids import Ids
from rowferry.erase.keys import as_printed
from rowferry.erase.values import Hashed, Names
from rowferry.errors import ConfigError
from rowferry.extract.table import DescribedTable
from rowferry.model.layout import Column, SourceTable
from rowferry.model.mysql_types import SourceColumn, TypeRule, rule_for
from rowferry.model.types import DATE, TIMESTAMPTZ, Form, WarehouseType
from rowferry.names import TableName, column_name, without_ours


@dataclass(eq=False)
class Family:
    table: TableName
    catalog: SourceTable | None  # of another source's table, if this one has left MySQL
    is_in_mysql: bool
    copies: list[Copy] = field(default_factory=list)  # those that runs keep current come first
    listed: list[DescribedTable] = field(default_factory=list)  # loaded or not
    ids: Ids = field(default_factory=Ids)

    def __str__(self) -> str:
        return ".".join(self.table)

    @property
    def has_where(self) -> bool:
        return any(each.table.where for each in self.listed)

    @property
    def hides_key(self) -> bool:
        return any(c.may_be_hashed(name) or c.lineage.was_emptied(name) for c in self.copies for name in self.key)

    @cached_property
    def key(self) -> Names:
        if self.listed:
            return tuple(column.name for column in self.listed[0].layout.key)
        primary = tuple(map(column_name, self.catalog.primary_key)) if self.catalog else ()
        loaded = [key for copy in self.copies for key in copy.lineage.keys]
        return primary if not loaded or primary in loaded else loaded[0]

    @cached_property
    def former_keys(self) -> list[Names]:
        """Leaves out a key that has all columns of the present one, which finds its rows too."""
        keys = (key for copy in self.copies for key in copy.lineage.keys)
        return [key for key in dict.fromkeys(keys) if not set(self.key) <= set(key)]

    @cached_property
    def source_columns(self) -> dict[str, Column]:
        """Includes the hidden ones."""
        found = {column.name: column for each in reversed(self.listed) for column in each.layout.columns}
        for column in self.catalog.columns if self.catalog else ():
            name, rule = column_name(column.name), rule_for(column, bytes_as="hex")
            if rule and (name not in found or found[name].rule.type.form is Form.BINARY):
                found[name] = Column(column, name, rule)
        return found

    @cached_property
    def columns(self) -> dict[str, Column]:
        """Also has those that only a copy still has."""
        return dict(self._held_columns()) | self.source_columns

    def printed(self, name: str, text: str) -> str:
        """Returns a value that came from another column or server as MySQL prints it for this column."""
        if name in self.columns and not isinstance(text, Hashed):
            with suppress(ConfigError):  # it is from before the column changed its type
                return as_printed(self.columns[name], text)
        return text

    def _held_columns(self) -> Iterator[tuple[str, Column]]:
        for held in (copy.lineage.held for copy in reversed(self.copies)):
            yield from ((name, _like_in_mysql(name, held[name])) for name in without_ours(held))


def _like_in_mysql(name: str, type: WarehouseType) -> Column:
    match type.form:
        case Form.NUMBER:
            column = SourceColumn(name, "decimal", scale=type.scale)
        case Form.TIME if type != DATE:
            column = SourceColumn(name, "timestamp" if type == TIMESTAMPTZ else "datetime", scale=6)
        case _:
            column = SourceColumn(name, type.name.lower())
    return Column(column, name, TypeRule(type, bytes_as="hex" if type.form is Form.BINARY else None))

"""What the clauses of ALTER TABLE do to a table's list of columns. Types are not read here: the catalog has them."""

from collections.abc import Iterator
from dataclasses import dataclass

from rowferry.binlog.words import Words

_NO_COLUMNS = (
    *("index", "key", "primary", "unique", "fulltext", "spatial", "vector index", "vector key", "constraint"),
    *("foreign", "check", "partition", "period for", "period if", "system versioning"),
)


@dataclass(frozen=True)
class ColumnEdit:
    old: str | None  # None for a column that is added
    new: str | None  # None for one that is dropped
    is_redefined: bool = False  # its type may have changed
    after: str | None = None  # the column that it now follows; "" if it comes first, and None if it is not placed

    @property
    def moves_columns(self) -> bool:
        return self.new is None or self.after is not None


def column_edits(clause: Words) -> Iterator[ColumnEdit]:
    match clause.take("add", "drop", "change", "modify", "rename column"):
        case "add" if _is_about_columns(clause):
            listed = clause.take_bracketed()
            for column in listed.take_list() if listed else [clause]:
                if not column.begin_with(*_NO_COLUMNS):
                    yield ColumnEdit(None, column.take_name(), after=_place(column))
        case "drop" if _is_about_columns(clause):
            yield ColumnEdit(clause.take_name(), None)
        case "change" | "modify" as verb:
            clause.skip("column", "if exists")
            old = clause.take_name()
            new = clause.take_name() if verb == "change" else old
            yield ColumnEdit(old, new, is_redefined=True, after=_place(clause))
        case "rename column":
            clause.take("if exists")
            old, _, new = clause.take_name(), clause.take("to"), clause.take_name()
            yield ColumnEdit(old, new)
        case _:
            pass


def _is_about_columns(clause: Words) -> bool:
    return bool(clause.skip("column", "if exists", "if not exists")) or not clause.begin_with(*_NO_COLUMNS)


def _place(definition: Words) -> str | None:
    match definition.take_through("first", "after"):
        case "first":
            return ""
        case "after":
            return definition.take_name()
        case _:
            return None

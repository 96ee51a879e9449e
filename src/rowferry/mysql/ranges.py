"""Cuts a table into ranges of an index, and finds rows by key. MySQL does all the comparing, in its own collation."""

from collections.abc import Collection, Iterator, Sequence
from itertools import count, takewhile
from typing import NamedTuple

from rowferry import waiting
from rowferry.model.layout import Index, SourceTable
from rowferry.model.mysql_types import BYTES_LITERAL, MYSQL_TYPES, SourceColumn
from rowferry.mysql.session import Source, all_of, quote

_TYPES_WITH_RANGES = {name for name, type in MYSQL_TYPES.items() if type.has_ranges}

Literals = tuple[str, ...]  # from `literal_of`


class Range(NamedTuple):
    condition: str
    rest: str | None  # for the rows beyond it; None after the last range


def literal_of(column: SourceColumn) -> str:
    """SQL that makes the server write a value as a literal which it reads back exactly."""
    template = BYTES_LITERAL if column.charset else MYSQL_TYPES[column.data_type].literal
    return template.format(quote(column.name), column.charset or "binary")


def any_of_keys(columns: Sequence[SourceColumn], keys: Sequence[Sequence[str | None]]) -> str:
    """Returns a condition matching any of the keys, whose values are literals from `literal_of`."""
    return " OR ".join(
        " AND ".join(f"{quote(c.name)} <=> {value or 'NULL'}" for c, value in zip(columns, key, strict=True))
        for key in keys
    )


def range_columns(table: SourceTable, avoiding: Collection[str] = ()) -> list[SourceColumn]:
    """Returns the leading columns of the best index for splitting into ranges, or [] if no index is usable."""
    return next((columns for _, columns in usable_indexes(table, avoiding)), [])


def usable_indexes(table: SourceTable, avoiding: Collection[str]) -> Iterator[tuple[Index, list[SourceColumn]]]:
    """Yields the best first, each with the leading columns by which it can be cut."""
    by_name = {
        column.name: column for column in filter(_has_ranges, table.columns) if column.name.lower() not in avoiding
    }
    for index in sorted(table.indexes, key=lambda index: (index.name != "PRIMARY", not index.unique)):
        usable = [by_name[name] for name in takewhile(by_name.__contains__, index.columns)]
        if usable and index.ordered:
            yield index, list(takewhile(lambda column: not column.nullable, usable)) or usable[:1]


def _has_ranges(column: SourceColumn) -> bool:
    """Under a `nopad` collation, MariaDB's index orders a CHAR with its padding, and `>` compares it without."""
    is_misordered = column.data_type == "char" and "nopad" in (column.collation or "")
    return column.data_type in _TYPES_WITH_RANGES and not is_misordered


def ranges(
    source: Source,
    relation: str,
    columns: Sequence[SourceColumn],
    rows_each: int,
    *,
    among: str | None = None,
    at_most: int | None = None,
) -> Iterator[str]:
    """Yields conditions such that every row, present or future, meets exactly one. It counts rows, so skew is fine."""
    rest: str | None = None
    for _ in count() if at_most is None else range(at_most - 1):
        condition, rest = next_range(source, relation, columns, rows_each, rest, among)
        yield condition
        if not rest:
            return
    yield rest or "TRUE"


def next_range(
    source: Source,
    relation: str,
    columns: Sequence[SourceColumn],
    rows: int,
    rest: str | None,
    among: str | None = None,
) -> Range:
    """Cuts it from the `rest` that the last one has left, or from the whole table."""
    if not columns:
        return Range("TRUE", None)
    first = quote(columns[0].name)
    if not (found := boundary(source, relation, columns, all_of(among, rest or f"{first} IS NOT NULL"), rows)):
        return Range(rest or "TRUE", None)
    last = up_to(columns, found)
    has_nulls = rest is None and columns[0].nullable
    return Range(all_of(rest, f"{first} IS NULL OR {last}" if has_nulls else last), beyond(columns, found))


def boundary(source: Source, relation: str, columns: Sequence[SourceColumn], among: str, rows: int) -> Literals | None:
    """Returns the values of the last of the first `rows` rows, or None if there are fewer."""
    order = order_of(columns)
    # The subquery stops MySQL from computing the literals for each row that OFFSET skips.
    last_row = f"SELECT {order} FROM {relation} WHERE {among} ORDER BY {order} LIMIT 1 OFFSET {rows - 1}"
    found = source.rows(f"SELECT {', '.join(map(literal_of, columns))} FROM ({last_row}) AS boundary")
    waiting.note_progress()
    return found[0] if found else None


def order_of(columns: Sequence[SourceColumn]) -> str:
    return ", ".join(quote(column.name) for column in columns)


def up_to(columns: Sequence[SourceColumn], values: Literals) -> str:
    return _compared(columns, values, "<", "<=")


def beyond(columns: Sequence[SourceColumn], values: Literals) -> str:
    return _compared(columns, values, ">", ">")


def _compared(columns: Sequence[SourceColumn], values: Sequence[str], strictly: str, lastly: str) -> str:
    """Expands a tuple comparison column by column, since MariaDB uses no index for one."""
    name, value = quote(columns[0].name), values[0]
    if len(columns) == 1:
        return f"{name} {lastly} {value}"
    return f"{name} {strictly} {value} OR {name} = {value} AND ({_compared(columns[1:], values[1:], strictly, lastly)})"

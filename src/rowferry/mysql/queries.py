"""The SELECT statements that read a table."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from rowferry.errors import AccessError
from rowferry.model.cursor import Cursor, CursorColumn
from rowferry.model.layout import Column, Layout
from rowferry.model.types import Form
from rowferry.model.window import BEGINNING, Span
from rowferry.mysql.formats import PACKED_TYPES, Kind, format_of
from rowferry.mysql.session import Source, all_of, quote


def cursor_name(column: CursorColumn) -> str:
    return quote(column.source)


def value_of(column: Column) -> str:
    value = "NULL" if column.mask == "null" else column.rule.read.format(quote(column.source.name))
    # MySQL formats a long float differently as a number and as text. CONCAT gives the hash the same form everywhere.
    return f"CONCAT({value})" if column.mask == "hash" and column.rule.type.form is Form.FLOAT else value


def select(
    layout: Layout, relation: str, condition: str = "TRUE", *, is_typed: bool = False, also: Sequence[str] = ()
) -> str:
    values = map(_typed_value_of if is_typed else value_of, layout.columns)
    return f"SELECT {', '.join([*values, *also])} FROM {relation} WHERE {condition}"


def _typed_value_of(column: Column) -> str:
    kind = format_of(column).kind
    if kind is Kind.BYTES and column.source.data_type in PACKED_TYPES:
        return f"CONCAT({value_of(column)})"
    return value_of(column) if kind in (Kind.BYTES, Kind.DECIMAL) else quote(column.source.name)


def in_spans(cursor: Cursor, spans: Sequence[Span], *, undated: bool = True) -> str | None:
    if undated and Span() in spans:
        return None
    return cursor.within(spans, cursor_name, undated=undated)


def explain(source: Source, select: str, field: str) -> list[Any]:
    """Returns one field of each step of the query's plan."""

    def ask(cursor: Any) -> list[Any]:
        cursor.execute(f"EXPLAIN FORMAT=TRADITIONAL {select}")
        position = [each[0] for each in cursor.description].index(field)
        return [row[position] for row in cursor.fetchall()]

    return source.with_cursor(ask)


def estimate_rows(source: Source, relation: str, condition: str = "TRUE") -> int:
    try:
        return max(int(rows or 0) for rows in explain(source, f"SELECT 1 FROM {relation} WHERE {condition}", "rows"))
    except AccessError:  # EXPLAIN on a view needs SHOW VIEW, and SELECT on all that the view reads
        return count_rows(source, relation, condition)


def count_rows(source: Source, relation: str, condition: str = "TRUE") -> int:
    return source.rows(f"SELECT COUNT(*) FROM {relation} WHERE {condition}")[0][0]


def oldest_cursor(source: Source, relation: str, cursor: Cursor, where: str | None) -> datetime | None:
    """Returns the oldest cursor value, ignoring the placeholder 0001-01-01, which says nothing about a purge."""
    among = all_of(where, cursor.within([cursor.older_than(None)], cursor_name))
    instants = (_extreme("MIN", source, relation, cursor, column, among) for column in cursor.columns)
    return min(filter(None, instants), default=None)


def newest_cursor(source: Source, relation: str, cursor: Cursor, where: str | None, now: datetime) -> datetime:
    """Returns the newest cursor value that is not in the future, or BEGINNING if there is none."""
    # A whole second, since MySQL rounds the bound to the column's precision when it answers MAX from an index.
    next_second = now.replace(microsecond=0) + timedelta(seconds=1)
    among = all_of(where, cursor.within([Span(None, next_second)], cursor_name))
    instants = (_extreme("MAX", source, relation, cursor, column, among) for column in cursor.columns)
    return min(max(filter(None, instants), default=BEGINNING), now)


def extremes(source: Source, relation: str, cursor: Cursor, column: CursorColumn, where: str | None) -> tuple[Any, ...]:
    """Returns the lowest and the highest value that dates a row, as stored. Both are None if there is none."""
    name, condition = cursor_name(column), all_of(cursor.deciding(column, cursor_name), where)
    return source.rows(f"SELECT MIN({name}), MAX({name}) FROM {relation} WHERE {condition}")[0]


def _extreme(
    function: str, source: Source, relation: str, cursor: Cursor, column: CursorColumn, where: str | None
) -> datetime | None:
    condition = all_of(cursor.deciding(column, cursor_name), where)
    ((value,),) = source.rows(f"SELECT {function}({cursor_name(column)}) FROM {relation} WHERE {condition}")
    try:
        return cursor.instant(column, value)
    except ValueError as error:
        raise column.not_a_date(relation.replace("`", ""), error) from None


def faulty_key(
    source: Source, relation: str, key: Sequence[Column], among: str, *, or_null: bool = False
) -> tuple[Any, ...] | None:
    """Returns (count, *values) for a key that repeats in these rows or, with `or_null`, has a NULL. Else None."""
    # Keys that differ only in case or in trailing blanks are distinct in the warehouse.
    exact = ", ".join(f"CAST({quote(column.source.name)} AS BINARY)" for column in key)
    shown = ", ".join(
        f"MIN(IF({value_of(c)} IS NULL, NULL, '(masked)'))"
        if c.mask or c.type.form is Form.BINARY
        else f"MIN(CONCAT({value_of(c)}))"
        for c in key
    )
    nulls = "".join(f" OR COUNT({quote(column.source.name)}) = 0" for column in key if or_null)
    sql = f"SELECT COUNT(*), {shown} FROM {relation} WHERE {among} GROUP BY {exact} HAVING COUNT(*) > 1{nulls} LIMIT 1"
    return next(iter(source.rows(sql)), None)


def with_key_among(relation: str, key: Sequence[Column], among: str) -> str:
    names = ", ".join(quote(column.source.name) for column in key)
    return f"({names}) IN (SELECT {names} FROM {relation} WHERE {among})"

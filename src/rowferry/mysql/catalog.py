"""Looks up the columns and indexes of a MySQL table, or the columns of a query."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

import MySQLdb
from more_itertools import map_reduce
from MySQLdb.constants import ER, FIELD_TYPE, FLAG

from rowferry.errors import AccessError
from rowferry.model.layout import Index, SourceTable
from rowferry.model.mysql_types import SourceColumn
from rowferry.model.types import BYTES_PER_CHARACTER, MAX_PRECISION, MAX_TEXT_BYTES
from rowferry.mysql.session import Source, quote, unquoted

_COLUMNS = """
SELECT TABLE_NAME, COLUMN_NAME, DATA_TYPE, COLUMN_TYPE, CHARACTER_MAXIMUM_LENGTH, NUMERIC_PRECISION,
       COALESCE(NUMERIC_SCALE, DATETIME_PRECISION), IS_NULLABLE, CHARACTER_SET_NAME, COLLATION_NAME, EXTRA,
       COLUMN_COMMENT
FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s ORDER BY ORDINAL_POSITION"""
_INDEXES = """
SELECT TABLE_NAME, INDEX_NAME, NON_UNIQUE, COLUMN_NAME, SUB_PART IS NULL AND INDEX_TYPE = 'BTREE'
FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s ORDER BY INDEX_NAME, SEQ_IN_INDEX"""
_COMMENT = """
SELECT TABLE_NAME, TABLE_COMMENT FROM information_schema.TABLES
WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s AND TABLE_TYPE <> 'VIEW'"""
_STORAGE = """
SELECT TABLE_NAME, TABLE_TYPE, ENGINE, TRANSACTIONS
FROM information_schema.TABLES LEFT JOIN information_schema.ENGINES USING (ENGINE)
WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s"""
_ROW_LENGTH = """
SELECT TABLE_NAME, AVG_ROW_LENGTH FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s"""
_CREATED_AT = """
SELECT TABLE_NAME, CREATE_TIME FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s"""
_STORED_COLUMNS = """
SELECT TABLE_NAME, COLUMN_NAME, ORDINAL_POSITION - 1, COLUMN_TYPE, CHARACTER_OCTET_LENGTH, GENERATION_EXPRESSION,
       EXTRA LIKE '%%VIRTUAL%%', RIGHT(COLLATION_NAME, 3) = '_ci', COLLATION_NAME
FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s ORDER BY ORDINAL_POSITION"""
_TABLE = """
SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
WHERE TABLE_SCHEMA = COALESCE(%s, DATABASE()) AND TABLE_NAME = %s"""
_NAME = r"(`(?:[^`]|``)+`|[\w$]+)"
_AFTER_FROM = re.compile(rf"\b(?:from|join)\b\s*{_NAME}(?:\s*\.\s*{_NAME})?", re.IGNORECASE)
_MAX_NAMES_TRIED = 50
_LONGEST_DECIMAL = 65
_PLAIN_RESULT_TYPES = {
    FIELD_TYPE.TINY: "tinyint",
    FIELD_TYPE.SHORT: "smallint",
    FIELD_TYPE.INT24: "mediumint",
    FIELD_TYPE.LONG: "int",
    FIELD_TYPE.LONGLONG: "bigint",
    FIELD_TYPE.FLOAT: "float",
    FIELD_TYPE.DOUBLE: "double",
    FIELD_TYPE.DATE: "date",
    FIELD_TYPE.DATETIME: "datetime",
    FIELD_TYPE.TIMESTAMP: "timestamp",
    FIELD_TYPE.TIME: "time",
    FIELD_TYPE.YEAR: "year",
    FIELD_TYPE.BIT: "bit",
    FIELD_TYPE.JSON: "json",
    FIELD_TYPE.GEOMETRY: "geometry",
    FIELD_TYPE.NULL: "char",
}


class StoredColumn(NamedTuple):
    """What the catalog says of a column, beyond its SourceColumn."""

    ordinal: int  # its place, from 0. Columns that the catalog hides leave gaps.
    column_type: str  # with its labels in their own case
    size: int  # of a string type, in bytes
    expression: str | None = None  # of a generated column, whether it is virtual or stored
    is_virtual: bool = False
    ignores_case: bool = False
    collation: str | None = None


def list_tables(source: Source, database: str) -> dict[str, bool]:
    """Maps each name to whether it is a view. Unlike the catalog, SHOW fails if the database or grant is missing."""
    rows = text_rows(source, f"SHOW FULL TABLES FROM {quote(database)}")
    return {name: "VIEW" in kind for name, kind in rows if kind != "SEQUENCE"}


def list_databases(source: Source) -> list[str]:
    return [name for (name,) in text_rows(source, "SHOW DATABASES")]


def columns_of_namesakes(source: Source, table: str) -> list[tuple[Any, ...]]:
    """Returns the database and the name of each column of all the tables that have this name."""
    sql = "SELECT TABLE_SCHEMA, COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_NAME = %s"
    return text_rows(source, sql, [table])


def column_names(source: Source, tables: Collection[tuple[str, str]]) -> dict[tuple[str, str], list[str]]:
    """Returns those of each of these tables, given as a database and a name, that MySQL has."""
    sql = "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA IN %s"
    rows = text_rows(source, sql, [tuple({database for database, _ in tables})]) if tables else []
    found = map_reduce(rows, lambda row: row[:2], lambda row: row[2])
    by_case = {(database, name.lower()): columns for (database, name), columns in found.items()}
    named = ((each, found.get(each) or by_case.get((each[0], each[1].lower()))) for each in tables)
    return {each: columns for each, columns in named if columns}


def storage_of(source: Source, database: str, name: str) -> list[tuple[Any, ...]]:
    """Returns the table's type, its engine, and YES if that has transactions."""
    return catalog_rows(source, _STORAGE, database, name)


def bytes_in_a_row(source: Source, database: str, name: str) -> int | None:
    """The server's estimate. It has none for a view."""
    return next((length for (length,) in catalog_rows(source, _ROW_LENGTH, database, name)), None)


def has_rows(source: Source, database: str, name: str) -> bool:
    return bool(source.rows(f"SELECT 1 FROM {quote(database, name)} LIMIT 1"))


def created_at(source: Source, database: str, name: str) -> object:
    return catalog_rows(source, _CREATED_AT, database, name)


def is_missing(source: Source, database: str, name: str) -> bool:
    """Whether the server says that there is no such table. The catalog would also leave out one with no grant."""

    def ask(cursor: Any) -> bool:
        try:
            cursor.execute(f"SELECT 1 FROM {quote(database, name)} LIMIT 0")
        except MySQLdb.Error as error:
            if error.args[0] in (ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR):
                return True
            if error.args[0] not in (ER.TABLEACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR):
                raise
        return False

    return source.with_cursor(ask)


def stored_columns(source: Source, database: str, name: str) -> dict[str, StoredColumn]:
    """By their names, in the table's order."""
    return {column: StoredColumn(*facts) for column, *facts in catalog_rows(source, _STORED_COLUMNS, database, name)}


def row_end_of(source: Source, database: str, name: str) -> int | None:
    """Returns the place of a system-versioned table's ROW END column, or None if grants may hide it."""
    found = stored_columns(source, database, name)
    for column in found.values():
        if column.expression == "ROW END":
            return column.ordinal
    # Unless the table declares them, ROW START and ROW END follow the columns that the catalog has.
    return len(found) + 1 if _may_read_every_column(source, database, name) else None


def describe_columns(source: Source, database: str, name: str) -> tuple[SourceColumn, ...]:
    # MySQL's error says whether the table or the grant is missing. In a snapshot, this query also blocks DDL.
    source.rows(f"SELECT 1 FROM {quote(database, name)} LIMIT 0")
    rows = catalog_rows(source, _COLUMNS, database, name)
    columns = tuple(
        SourceColumn(
            name=name,
            data_type=data_type.lower(),
            column_type=column_type.lower(),
            length=length or 0,
            precision=precision or 0,
            scale=scale or 0,
            nullable=nullable == "YES",
            charset=charset,
            extra=extra.lower(),
            comment=comment,
            collation=collation,
        )
        for name, data_type, column_type, length, precision, scale, nullable, charset, collation, extra, comment in rows
    )
    if not columns:
        raise AccessError(f"MySQL lists no columns for {database}.{name}. Grant SELECT on it to the connection's user.")
    return columns


def describe_table(source: Source, database: str, name: str) -> SourceTable:
    columns = describe_columns(source, database, name)
    indexes = []
    for (index, non_unique), rows in groupby(catalog_rows(source, _INDEXES, database, name), lambda row: row[:2]):
        names, ordered = zip(*(row[2:] for row in rows), strict=True)
        if None not in names:  # skips an index on an expression
            indexes.append(Index(index, names, unique=not int(non_unique), ordered=all(ordered)))
    comment = "".join(text or "" for (text,) in catalog_rows(source, _COMMENT, database, name))
    is_partly_seen = not _may_read_every_column(source, database, name)
    return SourceTable(database, name, columns, tuple(indexes), is_partly_seen, comment)


def _may_read_every_column(source: Source, database: str, name: str) -> bool:
    """Tries SELECT *, because the catalog silently omits the columns that the login has no grant on."""
    try:
        source.rows(f"SELECT * FROM {quote(database, name)} LIMIT 0")
    except AccessError:
        return False
    return True


def catalog_rows(source: Source, sql: str, database: str, name: str) -> list[tuple[Any, ...]]:
    """Prefers rows with the exact table name, since the catalog may ignore letter case where table names do not."""
    rows = text_rows(source, sql, [database, name])
    return [row[1:] for row in [row for row in rows if row[0] == name] or rows]


def text_rows(source: Source, sql: str, parameters: Sequence[object] | None = None) -> list[tuple[Any, ...]]:
    """Some servers give the catalog's names as bytes."""
    rows = source.rows(sql, parameters)
    return [tuple(value.decode() if isinstance(value, bytes) else value for value in row) for row in rows]


def columns_of_none(source: Source, tables: Collection[tuple[str, str]], columns: Collection[str]) -> list[str]:
    """Returns the column names that none of the tables has."""
    found = source.rows(
        "SELECT TABLE_SCHEMA, TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS "
        "WHERE TABLE_SCHEMA IN %s AND COLUMN_NAME IN %s",
        [tuple({database for database, _ in tables}), tuple(columns)],
    )
    known = {column.lower() for database, table, column in found if (database, table) in tables}
    return sorted(name for name in columns if name.lower() not in known)


def first_table_in(source: Source, query: str) -> str | None:
    """Returns the query's first table as database.table, checking each name after FROM or JOIN in the catalog."""
    for names in _AFTER_FROM.findall(query)[:_MAX_NAMES_TRIED]:
        *database, table = (unquoted(name) for name in names if name)
        if found := text_rows(source, _TABLE, [database[0] if database else None, table]):
            return ".".join(found[0])
    return None


def as_relation(source: Source, query: str, parameters: Sequence[Any] | Mapping[str, Any] | None) -> str:
    """Binds the parameters, and wraps the query as a subquery that can follow FROM."""
    if parameters:
        query = source.with_cursor(lambda cursor: cursor.mogrify(query, parameters))
    query = query.rstrip("; \t\r\n")
    return f"({query}\n) AS query"


def describe_relation(source: Source, relation: str) -> list[SourceColumn]:
    def describe(cursor: Any) -> list[tuple[tuple[Any, ...], int]]:
        cursor.execute(f"SELECT * FROM {relation} LIMIT 0")
        return list(zip(cursor.description, cursor.description_flags, strict=True))

    fields = source.with_cursor(describe)
    # The protocol's flags do not tell binary strings from text with a binary collation.
    charsets = ", ".join(f"CHARSET({quote('query', field[0])})" for field, _ in fields)
    no_rows = f"(SELECT * FROM {relation} LIMIT 0) AS query"
    (charset_row,) = source.rows(f"SELECT {charsets} FROM (SELECT 1) AS one LEFT JOIN {no_rows} ON FALSE")
    return [_result_column(*field, charset) for field, charset in zip(fields, charset_row, strict=True)]


def _result_column(description: tuple[Any, ...], flags: int, charset: str) -> SourceColumn:
    name, code, _, length, _, scale, _ = description
    attributes = "unsigned" * bool(flags & FLAG.UNSIGNED) + " zerofill" * bool(flags & FLAG.ZEROFILL)
    if code in (FIELD_TYPE.DECIMAL, FIELD_TYPE.NEWDECIMAL):
        precision = length - bool(scale) - (not flags & FLAG.UNSIGNED)  # the length counts the point and the sign
        if scale < MAX_PRECISION < precision < _LONGEST_DECIMAL:
            precision = MAX_PRECISION  # MySQL gives every SUM 22 spare digits; a value that uses them is refused
        return SourceColumn(name, "decimal", attributes, precision=max(precision, scale, 1), scale=scale)
    if code in _PLAIN_RESULT_TYPES:
        return SourceColumn(name, _PLAIN_RESULT_TYPES[code], attributes, precision=length)
    length %= 2**32  # the driver reports the longest types as -1
    if charset == "binary":
        return SourceColumn(name, "varbinary", length=length)
    return SourceColumn(name, "varchar", length=min(-(-length // BYTES_PER_CHARACTER), MAX_TEXT_BYTES), charset=charset)

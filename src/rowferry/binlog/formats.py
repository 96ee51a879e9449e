"""Describes a table's columns to the decoder, which then prints logged values exactly as SELECT does."""

import re
import struct
from collections.abc import Collection, Mapping, Sequence
from enum import IntEnum

from rowferry.binlog.changes import LoggedColumn, LoggedTable
from rowferry.binlog.definitions import ColumnType, Definition, name_digest
from rowferry.binlog.labels import labels_of, listed_labels
from rowferry.binlog.probes import code_table, double_habits
from rowferry.binlog.words import UnrecognisedError, Words
from rowferry.errors import AlteredError, ConfigError
from rowferry.model.layout import Column
from rowferry.model.mysql_types import INTEGER_TYPES, SourceColumn
from rowferry.model.types import Form
from rowferry.mysql.catalog import StoredColumn, stored_columns
from rowferry.mysql.identity import is_mariadb
from rowferry.mysql.session import Source, quote

# The log gives no length for such a column's values, so even one that is not copied hides the columns after it.
_UNSIZED_TYPE = re.compile(r"(time|datetime|timestamp)\([1-6]\) /\* mariadb-5\.3 \*/|decimal\S*/\*old\*/")

# The type codes are those of native/value_types.h.
_PLAIN_TYPES = {"tinyint": 1, "smallint": 2, "int": 3, "bigint": 8, "mediumint": 9, "date": 10, "year": 13}
_FRACTIONAL_TYPES = {"timestamp": 17, "datetime": 18, "time": 19}
_FLOAT, _DOUBLE, _VARCHAR, _BIT, _COMPRESSED_BLOB, _COMPRESSED_VARCHAR = 4, 5, 15, 16, 140, 141
_VECTOR, _JSON, _DECIMAL, _ENUM, _SET, _BLOB, _CHAR, _GEOMETRY = 242, 245, 246, 247, 248, 252, 254, 255
_LENGTH_PREFIXES = {
    size + kind: prefix for prefix, size in enumerate(("tiny", "", "medium", "long"), 1) for kind in ("text", "blob")
}
_ANY_WIDTH = 255
_UNKNOWN_LABEL = b"\xff\xff"
_STYLE_AT = 3  # in a format, after the type and its metadata
_TRAITS = ("unsigned", "compressed", "year(2)")  # display widths and the like differ between servers
# Their results depend on the session's time zone, language or clock.
_SESSION_FUNCTIONS = (
    *("from_unixtime", "unix_timestamp", "dayname", "monthname", "date_format", "week", "format", "current_timestamp"),
    *("curdate", "curtime", "sysdate", "utc_date", "utc_time", "utc_timestamp", "database", "user", "current_user"),
)


class _Style(IntEnum):
    """What a table map does not say about a column. native/values.c has the same list."""

    PLAIN = 0
    UNSIGNED = 1
    TWO_DIGIT_YEAR = 2
    DOUBLE = 3
    LABELS = 4
    BYTES = 5
    HEX = 6
    UUID = 7
    INET = 8
    UCS2 = 9
    UTF16 = 10
    UTF16LE = 11
    UTF32 = 12
    CODE_TABLE = 13


_UNICODE_STYLES = {
    **dict.fromkeys(("utf8", "utf8mb3", "utf8mb4"), _Style.PLAIN),
    **{"ucs2": _Style.UCS2, "utf16": _Style.UTF16, "utf16le": _Style.UTF16LE, "utf32": _Style.UTF32},
}


def logged_table(
    source: Source, database: str, name: str, columns: Sequence[Column], key: Collection[Column]
) -> LoggedTable:
    relation = quote(database, name)
    catalog = stored_columns(source, database, name)
    for column_name, each in catalog.items():
        if _UNSIZED_TYPE.match(each.column_type):
            raise ConfigError(
                f"Column '{column_name}' of {database}.{name} is stored in an old format, {each.column_type}, which "
                f"cannot be read from the binary log. Rebuild the table with ALTER TABLE {relation} "
                "FORCE, while `mysql56_temporal_format` is on, or choose another `mode`."
            )

    def logged(column: Column) -> LoggedColumn:
        stored = catalog.get(column.source.name)
        if not stored or stored.column_type.lower() != column.source.column_type:
            raise AlteredError(f"{database}.{name} was altered while its columns were looked up. Run again.")
        format = None if column.mask == "null" else _format(source, relation, column, stored)
        is_unsure = bool(format) and column.source.name.lower() in unsure
        return LoggedColumn(column.source.name, stored.ordinal, format, column in key, depends_on_session=is_unsure)

    unsure = _depending_on_session(catalog)
    wanted = tuple(map(logged, columns))
    types = {c.source.name: _type_of(c, catalog[c.source.name]) for c in columns if c.mask != "null"}
    definition = Definition(tuple(map(name_digest, catalog)), tuple(map(types.get, catalog)))
    return LoggedTable(database, name, wanted, definition)


def past_format(source: Source, column: Column, type: ColumnType) -> bytes:
    """The format of a column that had this type, which is also that of `column.source`."""
    if type.has_labels:
        return _labelled_format(column.source, listed_labels(type.traits, type.charset))
    return _format(source, "", column, StoredColumn(0, type.traits, type.size))


def prints_like(later: bytes, earlier: bytes) -> bool:
    """Whether two formats have the same sign, character set and labels, except for labels that were appended."""
    return later[_STYLE_AT:].startswith(earlier[_STYLE_AT:])


def with_sign(integer: bytes, *, is_unsigned: bool) -> bytes:
    return integer[:_STYLE_AT] + bytes([_Style.UNSIGNED if is_unsigned else _Style.PLAIN])


def _type_of(column: Column, stored: StoredColumn) -> ColumnType:
    own = column.source
    is_labelled = own.data_type in ("enum", "set")
    traits = stored.column_type if is_labelled else " ".join(each for each in _TRAITS if each in own.column_type)
    traits += " rounded" if own.column_type.startswith(("float(", "double(")) and not own.scale else ""
    numbers, is_numbered = (own.length, stored.size or 0, own.precision, own.scale), "auto_increment" in own.extra
    return ColumnType(own.data_type, traits, *numbers, own.charset, column.rule.bytes_as, own.nullable, is_numbered)


def _depending_on_session(catalog: Mapping[str, StoredColumn]) -> set[str]:
    """Finds the virtual columns that a SELECT may compute otherwise than the session that wrote the row."""
    instants = {name.lower() for name, each in catalog.items() if each.column_type.startswith("timestamp")}
    found: set[str] = set()
    virtual = {name.lower(): each.expression for name, each in catalog.items() if each.is_virtual and each.expression}
    for name, expression in virtual.items():
        try:
            words = {word.text for word in Words.of(expression.replace("\\'", "'"))}
        except UnrecognisedError:
            words = set(_SESSION_FUNCTIONS)
        if name in instants or words & {*instants, *found, *_SESSION_FUNCTIONS}:
            found.add(name)
    return found


def _format(source: Source, relation: str, column: Column, stored: StoredColumn) -> bytes:
    match column.source.data_type:
        case "enum" | "set":
            return _labelled_format(column.source, labels_of(source, relation, column.source, stored.column_type))
        case "uuid":
            return bytes([*_char_type(16), _Style.UUID])
        case "inet4" | "inet6" as name:
            return bytes([*_char_type(4 if name == "inet4" else 16), _Style.INET])
        case _:
            return bytes(_logged_type(source, column.source, stored)) + _style(source, column)


def _char_type(size: int) -> tuple[int, int, int]:
    return _CHAR, _CHAR ^ (size >> 8 << 4), size & 0xFF


def _varchar_type(code: int, size: int) -> tuple[int, int, int]:
    return code, size & 0xFF, size >> 8


def _logged_type(source: Source, column: SourceColumn, stored: StoredColumn) -> tuple[int, int, int]:
    """The type code and the two bytes of metadata that a table map has for the column."""
    is_compressed = "compressed" in column.column_type
    match name := column.data_type:
        case _ if name in _PLAIN_TYPES:
            return _PLAIN_TYPES[name], 0, 0
        case _ if name in _FRACTIONAL_TYPES:
            return _FRACTIONAL_TYPES[name], column.scale, 0
        case _ if name in _LENGTH_PREFIXES:
            return _COMPRESSED_BLOB if is_compressed else _BLOB, _LENGTH_PREFIXES[name], 0
        case "float":
            return _FLOAT, 4, 0
        case "double":
            return _DOUBLE, 8, 0
        case "decimal":
            return _DECIMAL, column.precision, column.scale
        case "bit":
            return _BIT, column.precision % 8, column.precision // 8
        case "char" | "binary":
            return _char_type(stored.size)
        case "varchar" | "varbinary" if is_compressed:
            return _varchar_type(_COMPRESSED_VARCHAR, stored.size + 1)  # one byte names the method
        case "varchar" | "varbinary":
            return _varchar_type(_VARCHAR, stored.size)
        case "vector":
            return _varchar_type(_VARCHAR, stored.size) if is_mariadb(source) else (_VECTOR, 4, 0)
        case "json":
            return _JSON, 4, 0
        case _:
            return _GEOMETRY, 4, 0


def _style(source: Source, column: Column) -> bytes:
    """The style, followed by its details."""
    name, column_type, charset = column.source.data_type, column.source.column_type, column.source.charset
    if name in INTEGER_TYPES and "unsigned" in column_type:
        return bytes([_Style.UNSIGNED])
    if column_type == "year(2)":
        return bytes([_Style.TWO_DIGIT_YEAR])
    if column.rule.type.form is Form.FLOAT:
        concat_width, has_signed_zero = double_habits(source)
        return bytes([_Style.DOUBLE, concat_width if column.mask == "hash" else _ANY_WIDTH, has_signed_zero])
    if column.rule.type.form is Form.BINARY or column.rule.bytes_as == "hex":
        return bytes([_Style.HEX if column.rule.bytes_as else _Style.BYTES])
    if charset and charset not in _UNICODE_STYLES:
        return bytes([_Style.CODE_TABLE]) + code_table(source, charset)
    return bytes([_UNICODE_STYLES[charset] if charset else _Style.PLAIN])


def _labelled_format(column: SourceColumn, labels: Sequence[bytes | None]) -> bytes:
    if column.data_type == "enum":
        code, size = _ENUM, 1 if len(labels) < 256 else 2
    else:
        code, size = _SET, (len(labels) + 7) // 8 if len(labels) <= 32 else 8
    details = (_UNKNOWN_LABEL if label is None else struct.pack("<H", len(label)) + label for label in labels)
    return bytes([_CHAR, code, size, _Style.LABELS]) + b"".join(details)

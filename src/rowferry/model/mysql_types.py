"""One entry for each MySQL type. How its values are decoded and checksummed follows from its warehouse type."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from rowferry.model import types
from rowferry.model.cursor_kinds import KindName
from rowferry.model.types import BIGINT, INTEGER, SMALLINT, Form, WarehouseType, decimal, varbyte, varchar


@dataclass(frozen=True)
class SourceColumn:
    """A column as MySQL's catalog describes it."""

    name: str
    data_type: str  # such as "int" or "varchar"
    column_type: str = ""  # such as "int(10) unsigned"
    length: int = 0  # characters, or bytes of a binary type
    precision: int = 0
    scale: int = 0  # also the digits after a time's seconds
    nullable: bool = True
    charset: str | None = None
    extra: str = ""  # such as "auto_increment" or "on update current_timestamp()"
    comment: str = field(default="", compare=False, repr=False)
    collation: str | None = field(default=None, repr=False)  # stored digests of a column leave it out

    @property
    def is_virtual(self) -> bool:
        return "virtual" in self.extra

    @property
    def is_generated(self) -> bool:
        """MySQL calls a default that is an expression DEFAULT_GENERATED, which does not count."""
        return self.is_virtual or "stored generated" in self.extra


BytesAs = Literal["hex", "text"]


@dataclass(frozen=True)
class TypeRule:
    type: WarehouseType
    read: str = "{}"  # the MySQL expression whose text is the value; {} is the column
    bytes_as: BytesAs | None = None  # set for a binary column that becomes VARCHAR


# SQL that makes MySQL print a value as a literal that it reads back exactly. Text is always printed as hex bytes.
_NUMBER, _DOUBLE, _QUOTED = "CONCAT({0} + 0)", "CONCAT({0} * 1e0)", "CONCAT('''', {0}, '''')"
BYTES_LITERAL = "CONCAT('_{1} X''', HEX({0}), '''')"


@dataclass(frozen=True)
class MySqlType:
    holder: WarehouseType | Callable[[SourceColumn], WarehouseType]
    read: str = "{}"
    literal: str = _QUOTED
    has_ranges: bool = False  # ORDER BY agrees with comparison to a literal, which is not true of ENUM and SET
    cursor: KindName | None = None  # set if the type can be a cursor


def _integer(signed: WarehouseType, unsigned: WarehouseType) -> MySqlType:
    return MySqlType(lambda c: unsigned if "unsigned" in c.column_type else signed, "{}", _NUMBER, True, "epoch")


def _decimal_holder(column: SourceColumn) -> WarehouseType:
    fits = column.precision <= types.MAX_PRECISION and column.scale <= types.MAX_SCALE
    return decimal(column.precision, column.scale) if fits else varchar(column.precision + 3)


def _bit_holder(column: SourceColumn) -> WarehouseType:
    return types.BOOLEAN if column.precision == 1 else BIGINT if column.precision < 64 else decimal(20, 0)


_SHORT_TEXT, _LONG_TEXT = varchar(255 * types.BYTES_PER_CHARACTER), varchar(types.MAX_TEXT_BYTES)
_CHARACTERS = MySqlType(lambda c: varchar(c.length * types.BYTES_PER_CHARACTER), has_ranges=True, cursor="day_text")
_BYTES = MySqlType(lambda c: varbyte(c.length), literal=BYTES_LITERAL, has_ranges=True, cursor="day_text")
_LONG_BYTES = MySqlType(varbyte(types.MAX_BINARY_BYTES), literal=BYTES_LITERAL)
INTEGER_TYPES = {
    "tinyint": _integer(SMALLINT, SMALLINT),
    "smallint": _integer(SMALLINT, INTEGER),
    "mediumint": _integer(INTEGER, INTEGER),
    "int": _integer(INTEGER, BIGINT),
    "bigint": _integer(BIGINT, decimal(20, 0)),
}
BINARY_STRING_TYPES = {"binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"}
MYSQL_TYPES = INTEGER_TYPES | {
    "decimal": MySqlType(_decimal_holder, literal=_NUMBER, has_ranges=True),
    "bit": MySqlType(_bit_holder, "CAST({} AS UNSIGNED)", _NUMBER),
    # MySQL prints a FLOAT with six digits, and a DOUBLE(m,d) with d decimals; a double expression keeps them all.
    "float": MySqlType(types.REAL, "({} * 1e0)", _DOUBLE),
    "double": MySqlType(types.DOUBLE, "({} * 1e0)", _DOUBLE),
    "date": MySqlType(types.DATE, has_ranges=True, cursor="date"),
    "datetime": MySqlType(types.TIMESTAMP, has_ranges=True, cursor="wall_clock"),
    "timestamp": MySqlType(types.TIMESTAMPTZ, has_ranges=True, cursor="instant"),
    "time": MySqlType(varchar(20)),  # TIME ranges over +/-838 hours, so it is not a time of day
    "year": MySqlType(SMALLINT, "({} + 0)", _NUMBER, has_ranges=True),
    "uuid": MySqlType(varchar(36), has_ranges=True),
    "inet4": MySqlType(varchar(15)),
    "inet6": MySqlType(varchar(45)),
    **dict.fromkeys(("char", "varchar"), _CHARACTERS),
    "tinytext": MySqlType(_SHORT_TEXT, cursor="day_text"),
    "text": MySqlType(_LONG_TEXT, cursor="day_text"),
    "enum": MySqlType(_SHORT_TEXT),
    **dict.fromkeys(("mediumtext", "longtext", "set", "json"), MySqlType(_LONG_TEXT)),
    **dict.fromkeys(("binary", "varbinary"), _BYTES),
    "vector": MySqlType(_BYTES.holder, literal=BYTES_LITERAL),
    "tinyblob": MySqlType(varbyte(255), literal=BYTES_LITERAL),
    "blob": MySqlType(varbyte(65_535), literal=BYTES_LITERAL),
    **dict.fromkeys(("mediumblob", "longblob", "geometry", "point", "linestring", "polygon"), _LONG_BYTES),
    **dict.fromkeys(("multipoint", "multilinestring", "multipolygon"), _LONG_BYTES),
    **dict.fromkeys(("geometrycollection", "geomcollection"), _LONG_BYTES),
}

# Other character sets have codes that stand for no Unicode character, which MySQL would send as "?".
_FULLY_MAPPED_CHARSETS = {None, "binary", "latin1", "utf8", "utf8mb3", "utf8mb4", "ucs2", "utf16", "utf16le", "utf32"}
UNMAPPED = b"\0unmapped:"  # prefixes the hex of such a value; the NUL makes the decoder treat it as unfit
CHECKED_CONVERSION = (
    "IF(LOCATE(X'3F', CAST(CONVERT(REPLACE({0}, '?', '') USING utf8mb4) AS BINARY)), "
    f"CONCAT(_utf8mb4 X'{UNMAPPED.hex()}', HEX({{0}})), CONVERT({{0}} USING utf8mb4))"
)


def rule_for(column: SourceColumn, *, bytes_as: BytesAs | None = None) -> TypeRule | None:
    """Returns how to read and store the column, or None if Redshift has no type that holds it exactly."""
    if not (known := MYSQL_TYPES.get(column.data_type)):
        return None
    type = known.holder(column) if callable(known.holder) else known.holder
    if type.form is Form.BINARY and bytes_as == "hex":
        return TypeRule(varchar(2 * type.size), "LOWER(HEX({}))", bytes_as)
    if type.form is Form.BINARY and bytes_as == "text":
        is_padded = column.data_type == "binary"
        return TypeRule(varchar(type.size), "TRIM(TRAILING X'00' FROM {})" if is_padded else "{}", bytes_as)
    if type.form is Form.TEXT and column.charset not in _FULLY_MAPPED_CHARSETS:
        return TypeRule(type, CHECKED_CONVERSION)
    is_padded = known.read == "{}" and column.column_type.endswith("zerofill")
    return TypeRule(type, "({} + 0)" if is_padded else known.read)

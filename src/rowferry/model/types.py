"""Redshift's column types, and its limits."""

from dataclasses import dataclass
from enum import StrEnum

import pyarrow as pa

MAX_TEXT_BYTES = 65_535
MAX_BINARY_BYTES = 1_024_000
MAX_ROW_BYTES = 4_000_000  # of one COPY input row
MAX_STATEMENT_BYTES = 16_000_000
MAX_COLUMNS = 1_600  # a column that has been dropped still counts
MAX_COLUMNS_OF_A_NEW_TABLE = 1_500  # our limit, which leaves room for our own columns and for replacing others
MAX_PRECISION = 38
MAX_SCALE = 37
BYTES_PER_CHARACTER = 4
CONTINUATION_BITS = 0b10  # the top two of each byte of a UTF-8 character but its first


class Form(StrEnum):
    """A family of types. Its members give equal values the same checksum, and can be widened into each other."""

    NUMBER = "number"
    FLOAT = "float"
    TIME = "time"
    TEXT = "text"
    BINARY = "binary"
    OTHER = "other"  # SUPER, or a type in a table that something else created


_FORMS = {
    **dict.fromkeys(("BOOLEAN", "SMALLINT", "INTEGER", "BIGINT", "DECIMAL"), Form.NUMBER),
    **dict.fromkeys(("REAL", "DOUBLE PRECISION"), Form.FLOAT),
    **dict.fromkeys(("DATE", "TIMESTAMP", "TIMESTAMPTZ"), Form.TIME),
    **dict.fromkeys(("VARCHAR", "CHAR"), Form.TEXT),
    "VARBYTE": Form.BINARY,
}
_ARROW_TYPES = {
    "BOOLEAN": pa.bool_(),
    "SMALLINT": pa.int16(),
    "INTEGER": pa.int32(),
    "BIGINT": pa.int64(),
    "REAL": pa.float32(),
    "DOUBLE PRECISION": pa.float64(),
    "DATE": pa.date32(),
    "TIMESTAMP": pa.timestamp("us"),
    "TIMESTAMPTZ": pa.timestamp("us", "UTC"),
    "VARCHAR": pa.string(),
    "VARBYTE": pa.binary(),
}


@dataclass(frozen=True)
class WarehouseType:
    name: str
    size: int = 0  # bytes, or a decimal's precision
    scale: int = 0

    def __str__(self) -> str:
        if self.name == "DECIMAL":
            return f"DECIMAL({self.size},{self.scale})"
        return f"{self.name}({self.size})" if self.size else self.name

    @property
    def form(self) -> Form:
        return _FORMS.get(self.name, Form.OTHER)

    @property
    def arrow(self) -> pa.DataType:
        return pa.decimal128(self.size, self.scale) if self.name == "DECIMAL" else _ARROW_TYPES[self.name]


BOOLEAN, SMALLINT, INTEGER, BIGINT = map(WarehouseType, ("BOOLEAN", "SMALLINT", "INTEGER", "BIGINT"))
REAL, DOUBLE = map(WarehouseType, ("REAL", "DOUBLE PRECISION"))
DATE, TIMESTAMP, TIMESTAMPTZ = map(WarehouseType, ("DATE", "TIMESTAMP", "TIMESTAMPTZ"))
SUPER = WarehouseType("SUPER")


def decimal(precision: int, scale: int) -> WarehouseType:
    # Redshift keeps precision 19 in 64 bits, which not every 19-digit number fits.
    return WarehouseType("DECIMAL", 20 if precision == 19 else precision, scale)


def varchar(size: int) -> WarehouseType:
    return WarehouseType("VARCHAR", min(max(size, 1), MAX_TEXT_BYTES))


def varbyte(size: int) -> WarehouseType:
    return WarehouseType("VARBYTE", min(max(size, 1), MAX_BINARY_BYTES))

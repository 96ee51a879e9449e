"""Says which columns the binary protocol gives as typed values. All others come as the text that MySQL prints."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntEnum

import pyarrow as pa

from rowferry.model import types
from rowferry.model.layout import Column
from rowferry.model.mysql_types import INTEGER_TYPES
from rowferry.model.types import Form

# The protocol sends these in a form of its own, which the client libraries would each print in their own way.
PACKED_TYPES = {*INTEGER_TYPES, "bit", "year", "float", "double", "date", "datetime", "timestamp", "time"}


class Kind(IntEnum):
    """native/typed_rows.c has the same list."""

    BYTES = 0
    SIGNED = 1
    UNSIGNED = 2
    REAL = 3
    DOUBLE = 4
    DECIMAL = 5
    DATE = 6
    TIMESTAMP = 7


@dataclass(frozen=True)
class Format:
    kind: Kind = Kind.BYTES
    size: int = 0
    scale: int = 0
    arrow: pa.DataType = pa.binary()  # noqa: RUF009 - it is immutable


def format_of(column: Column) -> Format:
    """A column is typed if Redshift holds each of its values as it is, or if it has only dates to be judged."""
    source, type = column.source, column.type
    if column.mask or type == types.BOOLEAN:
        return Format()
    if source.data_type in INTEGER_TYPES:
        kind = Kind.UNSIGNED if "unsigned" in source.column_type else Kind.SIGNED
        return Format(kind, type.arrow.byte_width, arrow=type.arrow)
    if type.form is Form.FLOAT:
        return Format(Kind.REAL if type == types.REAL else Kind.DOUBLE, arrow=type.arrow)
    if type.form is Form.TIME:
        return Format(Kind.DATE if type == types.DATE else Kind.TIMESTAMP, printed_length(column), arrow=type.arrow)
    if source.data_type == "decimal" and type.form is Form.NUMBER and type.size < types.MAX_PRECISION:
        return Format(Kind.DECIMAL, type.size, type.scale, type.arrow)
    return Format()


def printed_length(time: Column) -> int:
    scale = time.source.scale
    return len("YYYY-MM-DD") if time.type == types.DATE else len("YYYY-MM-DD hh:mm:ss") + scale + bool(scale)


def can_be_typed(columns: Iterable[Column]) -> bool:
    """Older client libraries do not know MySQL's VECTOR in this protocol."""
    return all(column.source.data_type != "vector" for column in columns)

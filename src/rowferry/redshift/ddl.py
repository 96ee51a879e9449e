"""The text of table definitions and of conversions between column types."""

from collections.abc import Sequence

from rowferry.model.schema import Columns, range_of
from rowferry.model.types import BOOLEAN, DATE, Form, WarehouseType
from rowferry.redshift.session import Target, quote


def definition(name: str, type: WarehouseType, *, is_sort_key: bool = False) -> str:
    if type.name != "VARCHAR":
        return f"{quote(name)} {type}"
    # An explicit encoding turns ENCODE AUTO off, which might pick one that cannot be widened.
    # A block of a compressed sort key spans many blocks of the other columns, so range scans would skip less.
    return f"{quote(name)} {type} ENCODE {'RAW' if is_sort_key else 'ZSTD'}"


def create_table(target: Target, columns: Columns, distkey: str | None, sortkey: Sequence[str]) -> str:
    """Declares no primary key or NOT NULL: Redshift's planner trusts keys unchecked, and neither can be altered."""
    sort = f" SORTKEY ({', '.join(map(quote, sortkey))})" if sortkey else ""
    return f"CREATE TABLE IF NOT EXISTS {target.sql} {_body(columns, distkey, sortkey)}{sort}"


def create_temporary(name: str, columns: Columns, distkey: str | None = None) -> str:
    return f"CREATE TEMP TABLE {quote(name)} {_body(columns, distkey)}"


def _body(columns: Columns, distkey: str | None, sortkey: Sequence[str] = ()) -> str:
    definitions = ",\n    ".join(definition(name, type, is_sort_key=name in sortkey) for name, type in columns.items())
    return f"(\n    {definitions}\n)" + (f" DISTKEY ({quote(distkey)})" if distkey else "")


def converted(value: str, old: WarehouseType, new: WarehouseType) -> str:
    """Returns SQL that converts the value. Text is never cast: a cast would truncate what an INSERT refuses."""
    if old == new or old.form in (Form.TEXT, Form.BINARY):
        return value
    if old == BOOLEAN:
        value = f"CASE WHEN {value} THEN 1 WHEN NOT {value} THEN 0 END"
    return f"({value} = 1)" if new == BOOLEAN else f"CAST({value} AS {new})"


def parsed(value: str, type: WarehouseType) -> str:
    """Returns SQL for a JSON text as SUPER, or for NULL if it is no JSON."""
    return f"CASE WHEN CAN_JSON_PARSE({value}) THEN JSON_PARSE({value}) END" if type.form is Form.TEXT else "NULL"


def does_not_fit(value: str, type: WarehouseType, column: WarehouseType) -> str:
    """Returns SQL that is true where a narrower column of the same form would round, truncate or refuse the value."""
    match column.form:
        case Form.NUMBER if column == BOOLEAN:
            return f"{value} NOT IN (0, 1)"
        case Form.NUMBER:
            value = converted(value, type, WarehouseType("SMALLINT")) if type == BOOLEAN else value
            low, high = range_of(column)
            rounded = f" OR {value} <> TRUNC({value}, {column.scale})" if type.scale > column.scale else ""
            return f"{value} NOT BETWEEN {low} AND {high}{rounded}"
        case Form.FLOAT:
            round_trip = f"CAST(CAST({value} AS REAL) AS DOUBLE PRECISION)"
            return f"CASE WHEN ABS({value}) BETWEEN 1e-37 AND 3e38 THEN {round_trip} <> {value} ELSE {value} <> 0 END"
        case Form.TIME:
            return f"{value} <> {converted(converted(value, type, DATE), DATE, type)}"
        case Form.TEXT | Form.BINARY | Form.OTHER:
            padded = f" OR OCTET_LENGTH({value}) <> LENGTH(RTRIM({value}))" if column.name == "CHAR" else ""
            return f"OCTET_LENGTH({value}) > {column.size}{padded}"

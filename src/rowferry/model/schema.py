"""Compares the columns to be loaded with those of the target."""

from collections.abc import Mapping
from dataclasses import dataclass

from rowferry.errors import SchemaError
from rowferry.model import advice, types
from rowferry.model.types import Form, WarehouseType
from rowferry.names import DELETED_AT, READ_AT, SOURCE

Columns = Mapping[str, WarehouseType]

OWN_COLUMNS = {READ_AT: types.TIMESTAMP, DELETED_AT: types.TIMESTAMP}
_INTEGER_DIGITS = {"BOOLEAN": 1, "SMALLINT": 5, "INTEGER": 10, "BIGINT": 19}  # of the largest value


@dataclass(frozen=True)
class AddColumn:
    name: str
    new: WarehouseType

    def __str__(self) -> str:
        return f"add column {self.name} {self.new}"


@dataclass(frozen=True)
class WidenColumn:
    name: str
    old: WarehouseType
    new: WarehouseType | None  # None where no type holds the values of both sides

    def __str__(self) -> str:
        return f"widen column {self.name} from {self.old} to {self.new or 'a type that Redshift lacks'}"


@dataclass(frozen=True)
class RebuildColumn:
    """Replaces a column with one of a new type and discards its values, for a reload or a new mask."""

    name: str
    old: WarehouseType
    new: WarehouseType
    fill: str | None = None  # the SQL after `SET column =` in the UPDATE that fills the new column

    def __str__(self) -> str:
        return f"rebuild column {self.name} from {self.old} as {self.new}"


Change = AddColumn | WidenColumn | RebuildColumn


def schema_changes(table: str, wanted: Columns, existing: Columns, *, reload: bool = False) -> list[Change]:
    changes: list[Change] = []
    for name, new in {**wanted, **OWN_COLUMNS}.items():
        old = existing.get(name)
        if old is None:
            changes.append(AddColumn(name, new))
        elif holds(old, new):
            continue
        elif old.form is new.form and ((wider := holding_both(old, new)) or not reload):
            changes.append(WidenColumn(name, old, wider))
        elif reload:
            changes.append(RebuildColumn(name, old, new))
        else:
            cure = f", which also keeps every row. Or {advice.RELOAD}"
            raise SchemaError(
                f"Column '{name}' of {table} is {old}, and the source now gives {new}. Nothing was changed. To keep "
                "the old values, rename that column in Redshift and run again"
                + (", once every source has the new type." if SOURCE in wanted else cure)
            )
    return changes


def holds(column: WarehouseType, value: WarehouseType) -> bool:
    """Whether every value of one type goes into a column of the other unchanged."""
    if column == value:
        return True
    if column.form is not value.form:
        return False
    match column.form:
        case Form.NUMBER if column.name == "DECIMAL":
            return column.scale >= value.scale and _whole_digits(column) >= _whole_digits(value)
        case Form.NUMBER:
            return value.scale == 0 and _whole_digits(column) > _whole_digits(value)
        case Form.FLOAT:
            return column == types.DOUBLE
        case Form.TIME:
            return column != types.DATE
        case Form.TEXT | Form.BINARY | Form.OTHER:
            return column.name == value.name and column.size >= value.size


def holding_both(old: WarehouseType, new: WarehouseType) -> WarehouseType | None:
    if holds(new, old):
        return new
    if old.form is Form.TEXT:
        return types.varchar(max(old.size, new.size))
    scale = max(old.scale, new.scale)
    precision = max(_whole_digits(old), _whole_digits(new)) + scale
    return types.decimal(precision, scale) if precision <= types.MAX_PRECISION else None


def range_of(number: WarehouseType) -> tuple[str, str]:
    """The lowest and the highest value, as literals."""
    if number == types.BOOLEAN:
        return "0", "1"
    if number.name == "DECIMAL":
        # Redshift stores precision 19 in 64 bits. It refuses larger values and never rounds them, so this is safe.
        highest = ("9" * (number.size - number.scale) + "." + "9" * number.scale).rstrip(".")
        return f"-{highest}", highest
    half = 2 ** {"SMALLINT": 15, "INTEGER": 31, "BIGINT": 63}[number.name]
    return str(-half), str(half - 1)


def _whole_digits(number: WarehouseType) -> int:
    return number.size - number.scale if number.name == "DECIMAL" else _INTEGER_DIGITS[number.name]

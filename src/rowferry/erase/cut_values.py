"""What another tool may have left of a value: a rounded number, or a time or a text without its end."""

from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from itertools import product

from rowferry.erase.family import Family
from rowferry.erase.values import Hashed, Selection
from rowferry.model.old_table import OldTable
from rowferry.model.schema import holds
from rowferry.model.types import BOOLEAN, DATE, REAL, Form, WarehouseType

_DIGITS_KEPT = {"milliseconds": 3, "second": 0}


def may_be_cut(family: Family, old: OldTable, name: str) -> bool:
    if not (name in family.columns and (holders := old.holders_of(name))):
        return False
    type = family.columns[name].rule.type
    if type.form in (Form.NUMBER, Form.FLOAT):
        return holders[0].type.form is not Form.TEXT and not holds(holders[0].type, type)
    return type.form in (Form.TIME, Form.TEXT) and type != DATE


def cut(family: Family, old: OldTable, sought: Selection) -> Selection:
    """Returns the other values that it may have stored for these."""

    def spellings(name: str, text: str) -> set[str]:
        if isinstance(text, Hashed) or not may_be_cut(family, old, name):
            return {text}
        form, (seconds, _, fraction) = family.columns[name].rule.type.form, text.partition(".")
        if form is Form.TIME:
            kept = (fraction[: _DIGITS_KEPT[unit]].ljust(len(fraction), "0") for unit in old.time_units_of(name))
            return {text, *(f"{seconds}.{each}" for each in kept if fraction)}
        if form is Form.TEXT:
            return {text, text.rstrip(" ")}
        return {text, *(family.printed(name, f"{each:f}") for each in _rounded(text, old.holders_of(name)[0].type))}

    values = {each for texts in sought.values for each in product(*map(spellings, sought.columns, texts))}
    return replace(sought, values=frozenset(values - sought.values))


def _rounded(text: str, type: WarehouseType) -> list[Decimal]:
    with suppress(ArithmeticError):  # it is from before the column held numbers
        number = Decimal(text)
        if type == BOOLEAN:
            return [Decimal(bool(number))]
        if type.form is Form.FLOAT:  # as it is printed, or cast to a decimal
            return [
                Decimal(f"{float(number):.{digits}g}") for digits in ((6, 7, 8, 9) if type == REAL else (15, 16, 17))
            ]
        return [Decimal(f"{number:.{type.scale}f}")]
    return []

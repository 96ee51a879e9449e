"""What another tool may have left of a value: a time without its fraction, or a text without its trailing blanks."""

from dataclasses import replace
from itertools import product

from rowferry.erase.family import Family
from rowferry.erase.values import Hashed, Selection
from rowferry.model.old_table import OldTable
from rowferry.model.types import Form

_DIGITS_KEPT = {"milliseconds": 3, "second": 0}


def cut(family: Family, old: OldTable, sought: Selection) -> Selection:
    """Returns the other values that it may have stored for these."""

    def spellings(name: str, text: str) -> set[str]:
        form = family.columns[name].rule.type.form if name in family.columns and not isinstance(text, Hashed) else None
        seconds, _, fraction = text.partition(".")
        if form is Form.TIME and fraction.strip("0"):
            kept = (fraction[: _DIGITS_KEPT[unit]].ljust(len(fraction), "0") for unit in old.time_units_of(name))
            return {text, *(f"{seconds}.{each}" for each in kept)}
        return {text, text.rstrip(" ")} if form is Form.TEXT else {text}

    values = {each for texts in sought.values for each in product(*map(spellings, sought.columns, texts))}
    return replace(sought, values=frozenset(values - sought.values))

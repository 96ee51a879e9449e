"""What a search may miss among the rows that came from another tool: columns that it left out, and values it cut."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from rowferry.erase.copies import Copy
from rowferry.erase.family import Family
from rowferry.erase.search import NOTHING, Searcher
from rowferry.erase.values import Hashed, Selection
from rowferry.model.old_table import OldTable
from rowferry.model.types import Form
from rowferry.names import CARRIED
from rowferry.redshift.in_place.view import set_aside_of
from rowferry.redshift.session import Target

_DIGITS_KEPT = {"milliseconds": 3, "second": 0}


def lacks(copy: Copy, names: Sequence[str]) -> bool:
    """Takes a column's names. With the key, our own rows lead to those of the old table that we have too."""
    if not (copy.set_aside and _tables_of(copy)):
        return False
    old = copy.set_aside.old
    is_left_out = any(name in old.left_out for name in names) and not any(map(old.holders_of, names))
    return is_left_out and (old.has_own_rows or not old.has_key)


def near_matches(searcher: Searcher, family: Family, copy: Copy, going: Sequence[Selection]) -> Iterator[Target]:
    """Yields each table that keeps a row whose value is what the tool may have left of one that goes."""
    if not copy.set_aside:
        return
    cut = [_cut(family, copy.set_aside.old, each) for each in going]
    for table, among in _tables_of(copy).items():
        if (is_near := searcher.condition(copy, table, cut)) != NOTHING:
            goes = searcher.condition(copy, table, going)
            searcher.send()
            if searcher.warehouse.has_rows(table.sql, f"{among} AND {is_near} AND NOT COALESCE({goes}, FALSE)"):
                yield table


def _tables_of(copy: Copy) -> dict[Target, str]:
    """Each with a condition for the old tool's rows."""
    aside = copy.set_aside and set_aside_of(copy.set_aside.old)
    return {t: "TRUE" if t == aside else CARRIED for t, held in copy.tables.items() if t == aside or CARRIED in held}


def _cut(family: Family, old: OldTable, sought: Selection) -> Selection:
    def spellings(name: str, text: str) -> set[str]:
        form = family.columns[name].rule.type.form if name in family.columns and not isinstance(text, Hashed) else None
        seconds, _, fraction = text.partition(".")
        if form is Form.TIME and fraction.strip("0"):
            kept = (fraction[: _DIGITS_KEPT[unit]].ljust(len(fraction), "0") for unit in old.time_units_of(name))
            return {text, *(f"{seconds}.{each}" for each in kept)}
        return {text, text.rstrip(" ")} if form is Form.TEXT else {text}

    values = {each for texts in sought.values for each in product(*map(spellings, sought.columns, texts))}
    return replace(sought, values=frozenset(values - sought.values))

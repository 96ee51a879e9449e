"""What a search may miss among the rows that came from another tool: columns that it left out, and values it cut."""

from collections.abc import Collection, Iterator, Sequence

from rowferry.erase.copies import Copy
from rowferry.erase.cut_values import cut
from rowferry.erase.family import Family
from rowferry.erase.search import NOTHING, Searcher
from rowferry.erase.values import KeyText, Selection
from rowferry.names import CARRIED
from rowferry.redshift.in_place.view import set_aside_of
from rowferry.redshift.session import Target


def lacks(searcher: Searcher, copy: Copy, names: Sequence[str]) -> bool:
    """Takes a column's present name and its earlier ones."""
    old = copy.set_aside and copy.set_aside.old
    if not (old and any(name in (*old.left_out, *old.revealed) for name in names)) or any(map(old.holders_of, names)):
        return False
    return any(searcher.warehouse.has_rows(table.sql, among) for table, among in _tables_of(copy).items())


def cut_keys(family: Family, keys: Collection[KeyText]) -> set[KeyText]:
    """Under which the old tool may have these same rows."""
    tables = (copy.set_aside.old for copy in family.copies if copy.set_aside and copy.set_aside.old.has_lossy_key)
    return {key for old in tables for key in cut(family, old, Selection(family.key, frozenset(keys))).values}


def near_matches(searcher: Searcher, family: Family, copy: Copy, going: Sequence[Selection]) -> Iterator[Target]:
    """Yields each table that keeps a row whose value is what the tool may have left of one that goes."""
    if not copy.set_aside:
        return
    near = [cut(family, copy.set_aside.old, each) for each in going]
    for table, among in _tables_of(copy).items():
        if (is_near := searcher.condition(copy, table, near)) != NOTHING:
            goes = searcher.condition(copy, table, going)
            searcher.send()
            if searcher.warehouse.has_rows(table.sql, f"{among} AND {is_near} AND NOT COALESCE({goes}, FALSE)"):
                yield table


def _tables_of(copy: Copy) -> dict[Target, str]:
    """Each with a condition for the old tool's rows."""
    aside = copy.set_aside and set_aside_of(copy.set_aside.old)
    return {t: "TRUE" if t == aside else CARRIED for t, held in copy.tables.items() if t == aside or CARRIED in held}

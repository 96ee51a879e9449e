"""What a search may miss among the rows that came from another tool: columns that it left out, and values it cut."""

from collections.abc import Iterator, Sequence

from rowferry.erase.copies import Copy
from rowferry.erase.cut_values import cut
from rowferry.erase.family import Family
from rowferry.erase.search import NOTHING, Searcher
from rowferry.erase.values import Selection
from rowferry.names import CARRIED
from rowferry.redshift.in_place.view import set_aside_of
from rowferry.redshift.session import Target


def lacks(copy: Copy, names: Sequence[str]) -> bool:
    """Takes a column's present name and its earlier ones."""
    old = copy.set_aside.old if copy.set_aside and _tables_of(copy) else None
    return bool(old and any(name in old.left_out for name in names) and not any(map(old.holders_of, names)))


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

"""Tells whether a copy was made of a MySQL table that now has another name. MySQL keeps no record of that."""

from collections import Counter
from collections.abc import Collection
from typing import Literal

from more_itertools import map_reduce

from rowferry.erase.copies import Copy
from rowferry.erase.family import Family
from rowferry.erase.search import Searcher
from rowferry.erase.values import Row, Selection, keys_of

_SAMPLE = 200  # rows of each of a copy's tables


def compare_rows(searcher: Searcher, copy: Copy, family: Family) -> Literal["same", "other", "unknown"]:
    """Looks up a sample of the copy's rows in the table. Like columns alone prove nothing: ids repeat across tables."""
    lineage, own = copy.lineage, Family(family.table, family.catalog, family.is_in_mysql, [copy])
    filled = [name for name in family.source_columns if lineage.is_filled(name) and not lineage.was_emptied(name)]
    clear = tuple(name for name in filled if not copy.may_be_hashed(name))
    key = next(iter(lineage.keys), clear)
    if not set(key) <= set(filled):
        return "unknown"
    sample = [row for table in copy.tables for row in searcher.read(own, copy, table, (*key, *clear), "TRUE", _SAMPLE)]
    found = searcher.mysql.find(own, Selection(key, frozenset(keys_of(sample, key))), clear, filtered=False)
    if not found:
        return "unknown"
    versions = map_reduce(sample, lambda row: searcher.hasher.originals(row.first(key) or ()))
    # A value that several rows share, such as a flag or NULL, would also be equal in an unrelated table.
    owners = Counter(cell for rows in versions.values() for cell in set().union(*(_cells(row, key) for row in rows)))
    equal_rows = equal_cells = cells = 0
    for row in found:
        telling = [
            {cell for cell in _cells(each, key) if owners[cell] == 1} for each in versions.get(row.first(key) or (), ())
        ]
        now = _cells(row, key)
        closest = max(telling, key=lambda each: len(each & now), default=set())
        equal_rows += bool(closest) and closest <= now
        equal_cells, cells = equal_cells + len(closest & now), cells + len(closest)
    if not cells:
        return "unknown" if lineage.keys else "same"
    return "same" if 2 * equal_rows >= len(found) or 2 * equal_cells > cells else "other"


def _cells(row: Row, key: Collection[str]) -> set[tuple[str, str]]:
    return {(name, values[0]) for name, values in row.cells.items() if name not in key}

"""Rows of a column that has moved to a new name. Some have a value only under one of the two, and ids may differ."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

from rowferry.erase.family import Family
from rowferry.erase.search import Searcher
from rowferry.erase.values import KeyText, Names, Row, Selection, keys_of


def rows_in_mysql(
    searcher: Searcher, family: Family, sought: Selection, columns: Names, *, filtered: bool = True
) -> list[Row]:
    """Searches the names that the copies are searched by. Each row has the sought value under the sought name."""
    found = list[Row]()
    for each in under_each_name(searcher, family, sought):
        others = {own: other for own, other in zip(sought.columns, each.columns, strict=True) if own != other}
        for row in searcher.mysql.find(family, each, (*columns, *others), filtered=filtered):
            if not any(_has_id(family, row, name) for name in others):
                found.append(replace(row, cells={**row.cells, **{own: row.cells[e] for own, e in others.items()}}))
    if family.key:  # a row may have the value under both
        return list({row.first(family.key) or place: row for place, row in enumerate(found)}.values())
    return found


def under_each_name(searcher: Searcher, family: Family, sought: Selection) -> Iterator[Selection]:
    """MySQL has both while a column moves in steps."""

    def names_of(column: str) -> Iterator[str]:
        yield column
        if column in family.source_columns and column not in family.key:
            known = (name for copy in family.copies for name in copy.names_of(searcher.warehouse, column)[1:])
            yield from (name for name in dict.fromkeys(known) if name in family.source_columns)

    return (replace(sought, columns=names) for names in product(*map(names_of, sought.columns)))


def renumbered(searcher: Searcher, family: Family, given: Selection, keys: Collection[KeyText]) -> set[KeyText]:
    """Those of the rows that have had ids under the sought name, and never the sought ones."""
    if not keys:
        return set()
    named, columns = Selection(family.key, frozenset(keys)), (*family.key, *given.columns)
    rows = [*searcher.find(family, [named], columns), *searcher.mysql.find(family, named, columns, filtered=False)]
    ids = family.ids.columns & set(given.columns)
    own = [row for row in rows if not row.borrowed & ids and all(_has_id(family, row, name) for name in ids)]
    return keys_of(own, family.key) - keys_of((row for row in own if row.all(given.columns) & given.values), family.key)


def _has_id(family: Family, row: Row, column: str) -> bool:
    return column in family.ids.columns and not all(map(family.ids.is_blank, row.cells.get(column, ())))

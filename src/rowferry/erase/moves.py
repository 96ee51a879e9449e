"""While a column moves to a new name in steps, MySQL has both, and some rows have a value only under the old one."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

from rowferry.erase.family import Family
from rowferry.erase.ids import is_number
from rowferry.erase.search import Searcher
from rowferry.erase.values import Names, Row, Selection


def rows_in_mysql(
    searcher: Searcher, family: Family, sought: Selection, columns: Names, *, filtered: bool = True
) -> list[Row]:
    """Searches the names that the copies are searched by. Each row has the sought value under the new one."""
    found = list[Row]()
    for by in product(*(_names_in_mysql(searcher, family, name) for name in sought.columns)):
        moving = {new: old for new, old in zip(sought.columns, by, strict=True) if new != old}
        for row in searcher.mysql.find(family, replace(sought, columns=by), (*columns, *moving), filtered=filtered):
            if not any(_has_own_id(family, row, *pair) for pair in moving.items()):
                found.append(replace(row, cells={**row.cells, **{new: row.cells[old] for new, old in moving.items()}}))
    if family.key:  # a row may have the value under both
        return list({row.first(family.key) or place: row for place, row in enumerate(found)}.values())
    return found


def _names_in_mysql(searcher: Searcher, family: Family, column: str) -> Iterator[str]:
    yield column
    if column in family.source_columns and column not in family.key:
        known = (name for copy in family.copies for name in copy.names_of(searcher.warehouse, column)[1:])
        yield from (name for name in dict.fromkeys(known) if name in family.source_columns)


def _has_own_id(family: Family, row: Row, new: str, old: str) -> bool:
    are_ids = all(is_number(family.source_columns[name].rule.type) for name in (new, old))
    return are_ids and any(map(float, row.cells.get(new, ())))

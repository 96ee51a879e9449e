"""Finds the rows to read by an id cursor: those above the mark, and lower ones that have committed since."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from operator import attrgetter
from typing import NamedTuple

from more_itertools import split_when

from rowferry.extract.table import DescribedTable
from rowferry.model.state import IdMark
from rowferry.mysql import session as mysql
from rowferry.mysql.session import Source, all_of
from rowferry.names import DELETED_AT
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import of_sources

_FEWEST_IDS_IN_A_RANGE, _MOST_RANGES = 20, 5000
_MOST_RANGES_TO_NARROW, _MOST_COMPARISONS = 200, 6
_PRIME, _LARGE_PRIME = 9973, 2**31 - 1  # the square of the first fits an INTEGER


@dataclass(frozen=True)
class IdsToRead:
    condition: str | None = None  # None for the whole table
    above: int | None = None
    mark: IdMark | None = None  # as it will be after the load


class _Range(NamedTuple):
    """From one of the source's ids to another, with the number of rows on each side."""

    first: int
    last: int
    rows: int = 0
    held: int = 0

    @property
    def is_worth_narrowing(self) -> bool:
        """Whether most of its rows, and more than a few, would be read for nothing."""
        return self.rows > _FEWEST_IDS_IN_A_RANGE and 2 * self.held > self.rows


def ids_to_read(
    source: Source,
    warehouse: Warehouse,
    described: DescribedTable,
    target: Target,
    mark: IdMark | None,
    began: datetime,
) -> IdsToRead:
    """`source` has to see all that was committed before `began`."""
    column, lookback = described.layout.id_cursor, described.table.lookback
    assert column
    name = mysql.quote(column.source.name)
    ((lowest, highest),) = source.rows(f"SELECT MIN({name}), MAX({name}) FROM {described.relation}")
    if highest is None or highest < 1:
        return IdsToRead()
    # If the ids have gone back, as after a TRUNCATE or a restore, any of them may now belong to another row.
    is_going_on = mark and mark.highest <= highest
    before = mark if mark and is_going_on else IdMark(highest=0)
    after = before.after_read(began, highest, warehouse.clock(), lookback)
    if not is_going_on:
        return IdsToRead(mark=after)
    unsettled = _Range(max(before.settled + 1, int(lowest)), before.highest)
    late = _incomplete_ranges(partial(_differing, source, warehouse, described, target), unsettled)
    terms = [f"{name} > {before.highest}", *_between(name, late)]
    return IdsToRead(" OR ".join(terms + [f"{name} IS NULL"] * column.source.nullable), before.highest, after)


def _differing(
    source: Source, warehouse: Warehouse, described: DescribedTable, target: Target, ranges: list[_Range]
) -> list[_Range]:
    """Cuts the ranges into some thousands of pieces, and returns those whose ids differ, in order."""
    width = max(sum(each.last - each.first for each in ranges) // _MOST_RANGES + 1, _FEWEST_IDS_IN_A_RANGE)
    table, column, found = described.table, described.layout.id_cursor, []
    assert column

    def summing(id: str, modulo: Callable[[int], str], relation: str, among: str | None) -> str:
        rest = modulo(_PRIME)
        return (
            f"SELECT {id} - {modulo(width)}, MIN({id}), MAX({id}), COUNT(*), SUM({modulo(_LARGE_PRIME)}), "
            f"SUM({rest} * {rest}) FROM {relation} "
            f"WHERE {all_of(' OR '.join(_between(id, ranges)), among)} GROUP BY 1"
        )

    id, type = quote(column.name), "DECIMAL(38,0)" if column.type.name == "DECIMAL" else "BIGINT"
    in_redshift = summing(
        id,
        lambda divisor: f"MOD(CAST({id} AS {type}), CAST({divisor} AS {type}))",  # MOD mixes no types
        target.sql,
        of_sources(target, [table.origin], f"{quote(DELETED_AT)} IS NULL"),
    )
    name = mysql.quote(column.source.name)
    in_mysql = summing(name, lambda divisor: f"MOD({name}, {divisor})", described.relation, table.where)
    held = {start: sums for start, *sums in warehouse.rows(in_redshift)}
    for start, *sums in source.rows(in_mysql):
        if sums != held.get(start):
            found.append(_Range(int(sums[0]), int(sums[1]), sums[2], held[start][2] if start in held else 0))
    return sorted(found)


def _incomplete_ranges(differing: Callable[[list[_Range]], list[_Range]], unsettled: _Range) -> list[_Range]:
    """Compares the ids that are not settled yet, a range at a time, so that few rows have to be read twice.

    Where ids lie in clusters, one range may hold most of the table. So a large one that differs is compared again.
    """
    found: list[_Range] = []
    ranges = [unsettled] if unsettled.first <= unsettled.last else []
    for _ in range(_MOST_COMPARISONS):
        if not ranges:
            break
        found += differing(ranges)
        large = (each for each in found if each.is_worth_narrowing)
        ranges = heapq.nlargest(_MOST_RANGES_TO_NARROW, large, key=attrgetter("rows"))
        found = list(set(found).difference(ranges))
    return list(_joined(sorted([*found, *ranges])))


def _joined(ranges: list[_Range]) -> Iterator[_Range]:
    for neighbours in split_when(ranges, lambda one, following: following.first > one.last + 1):
        yield _Range(neighbours[0].first, max(each.last for each in neighbours))


def _between(id: str, ranges: Iterable[_Range]) -> list[str]:
    return [f"{id} BETWEEN {each.first} AND {each.last}" for each in ranges]

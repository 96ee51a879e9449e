"""Finds the rows to read by an id cursor: those above the mark, and lower ones that have committed since."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime

from more_itertools import consecutive_groups

from rowferry.extract.table import DescribedTable
from rowferry.mysql import session as mysql
from rowferry.mysql.session import Source, all_of
from rowferry.names import DELETED_AT
from rowferry.plan.layout import Column
from rowferry.plan.state import IdMark
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import of_sources

_FEWEST_IDS_IN_A_RANGE, _MOST_RANGES = 20, 5000
_PRIME = 9973  # its square fits an INTEGER


@dataclass(frozen=True)
class IdsToRead:
    condition: str | None = None  # None for the whole table
    above: int | None = None
    mark: IdMark | None = None  # as it will be after the load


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
    ((highest,),) = source.rows(f"SELECT MAX({name}) FROM {described.relation}")
    if highest is None or highest < 1:
        return IdsToRead()
    # If the ids have gone back, as after a TRUNCATE or a restore, any of them may now belong to another row.
    is_going_on = mark and mark.highest <= highest
    before = mark if mark and is_going_on else IdMark(highest=0)
    after = before.after_read(began, highest, warehouse.clock(), lookback)
    if not is_going_on:
        return IdsToRead(mark=after)
    late = _incomplete_ranges(source, warehouse, described, column, target, before)
    terms = [f"{name} > {before.highest}", *(f"{name} BETWEEN {first} AND {last}" for first, last in late)]
    return IdsToRead(" OR ".join(terms + [f"{name} IS NULL"] * column.source.nullable), before.highest, after)


def _incomplete_ranges(
    source: Source, warehouse: Warehouse, described: DescribedTable, column: Column, target: Target, mark: IdMark
) -> Iterator[tuple[int, int]]:
    """Compares the ids that are not settled yet, a range at a time, so that no row has to be read twice."""
    if mark.settled >= mark.highest:
        return
    width = max((mark.highest - mark.settled) // _MOST_RANGES + 1, _FEWEST_IDS_IN_A_RANGE)

    def summing(id: str, relation: str, among: str | None) -> str:
        rest = f"MOD({id}, {_PRIME})"
        return (
            f"SELECT {id} - MOD({id}, {width}), COUNT(*), SUM({rest}), SUM({rest} * {rest}) FROM {relation} "
            f"WHERE {all_of(f'{id} > {mark.settled} AND {id} <= {mark.highest}', among)} GROUP BY 1"
        )

    is_live = of_sources(target, [described.table.origin], f"{quote(DELETED_AT)} IS NULL")
    held = set(warehouse.rows(summing(quote(column.name), target.sql, is_live)))
    in_source = source.rows(summing(mysql.quote(column.source.name), described.relation, described.table.where))
    for group in map(list, consecutive_groups(sorted(int(row[0]) // width for row in in_source if row not in held))):
        yield group[0] * width, (group[-1] + 1) * width - 1

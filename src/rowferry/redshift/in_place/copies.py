"""Finds the new columns that MySQL fills from one that the old tool left out, from their first such row on."""

from collections.abc import Sequence
from math import log
from typing import NamedTuple

from more_itertools import map_reduce

from rowferry.model.old_table import OldTable
from rowferry.model.schema import Columns
from rowferry.redshift import checksum
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState

_MOST_ROWS = _MOST_VALUES = 1000
_BEYOND_CHANCE = log(10_000)


class Rows(NamedTuple):
    query: str
    columns: Columns

    @classmethod
    def of(cls, state: TargetState) -> "Rows":
        return cls(f"SELECT * FROM {state.target.sql}", state.columns)

    def text(self, name: str) -> str:
        return checksum.text_of(name, self.columns[name])

    def having(self, *names: str) -> str:
        return f"({self.query}) AS own WHERE {' AND '.join(f'{quote(name)} IS NOT NULL' for name in names)}"


class _Value(NamedTuple):
    """One of the new column's values."""

    rows: int
    equal: int  # how many of them have it in the other column too
    length: int
    share: float  # of the other column's rows that have it

    @property
    def chance(self) -> float:
        """A rare value is taken to be ten times rarer for each further character."""
        return max(self.share, 0.5 * 0.1 ** min(max(self.length - 1, 0), 20))

    @property
    def agrees(self) -> bool:
        """In half of the rows that chance does not explain."""
        return 2 * self.equal >= self.rows * (1 + self.chance)

    @property
    def surprise(self) -> float:
        """By Chernoff's bound, chance makes so many equal with a probability below exp(-surprise)."""
        expected = self.rows * self.chance
        return self.equal * log(self.equal / expected) - self.equal + expected


def find(warehouse: Warehouse, old: OldTable, state: TargetState, rows: Rows) -> set[str]:
    """`rows` are about to be loaded. It takes one statement, and another if a row has one value in both columns."""
    present = [name for name in rows.columns if name in state.columns]
    left_out, new = [name for name in present if name in old.left_out], list(filter(old.is_newcomer, present))
    if not (pairs := _equal_in_some_row(warehouse, rows, new, left_out) if new and left_out else []):
        return set()
    counts = (
        f"SELECT {place}, * FROM ({_values(Rows.of(state), rows, *each)}) AS c" for place, each in enumerate(pairs)
    )
    found = map_reduce(warehouse.rows(" UNION ALL ".join(counts)), lambda row: row[0], lambda row: _Value(*row[1:]))
    return {pairs[place][0] for place, values in found.items() if _is_copy(values)}


def _is_copy(values: Sequence[_Value]) -> bool:
    """Half of its values have to agree, besides one that may be its default."""
    agreeing = [each for each in values if each.agrees]
    return 2 * len(agreeing) >= len(values) - 1 and sum(each.surprise for each in agreeing) > _BEYOND_CHANCE


def _equal_in_some_row(
    warehouse: Warehouse, rows: Rows, new: Sequence[str], left_out: Sequence[str]
) -> list[tuple[str, str]]:
    texts = ", ".join(f"{rows.text(name)} AS {quote(name)}" for name in (*new, *left_out))
    places = " ".join(f"WHEN {quote(name)} THEN {place}" for place, name in enumerate(left_out))
    matches = ", ".join(f"CASE {quote(name)} {places} END" for name in new)
    sql = f"SELECT DISTINCT {matches} FROM (SELECT {texts} FROM ({rows.query}) AS own) AS texts LIMIT {_MOST_ROWS}"
    found = (pair for row in warehouse.rows(sql) for pair in zip(new, row, strict=True))
    return sorted({(name, left_out[place]) for name, place in found if place is not None})


def _values(held: Rows, rows: Rows, new: str, left_out: str) -> str:
    """Rows that are loaded count too, so that one coincidence does not outweigh them."""

    def pairs(own: Rows) -> str:
        return f"SELECT {own.text(new)} AS ours, {own.text(left_out)} AS theirs FROM {own.having(new, left_out)}"

    both = f"{pairs(rows)} UNION ALL SELECT * FROM ({pairs(held)} LIMIT {_MOST_ROWS}) AS loaded"
    counted = (
        "SELECT ours, COUNT(*) AS times, SUM(CASE WHEN ours = theirs THEN 1 ELSE 0 END) AS equal "
        f"FROM ({both}) AS pairs GROUP BY 1 ORDER BY 2 DESC LIMIT {_MOST_VALUES}"
    )
    usual = f"SELECT {held.text(left_out)} AS theirs FROM {held.having(left_out)} LIMIT {_MOST_ROWS}"
    share = "CAST(COUNT(*) - 1 AS DOUBLE PRECISION) / SUM(COUNT(*)) OVER ()"  # one of them may be the row itself
    return (
        f"SELECT times, equal, LENGTH(ours), COALESCE(share, 0) FROM ({counted}) AS counted "
        f"LEFT JOIN (SELECT theirs, {share} AS share FROM ({usual}) AS usual GROUP BY 1) AS shares ON ours = theirs"
    )

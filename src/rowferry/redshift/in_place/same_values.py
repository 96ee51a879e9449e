"""Tells how far one column has another's values."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import IntEnum
from typing import Self

from rowferry.names import DELETED_AT, READ_AT
from rowferry.redshift import checksum
from rowferry.redshift.session import Warehouse, literal, quote
from rowferry.redshift.target import TargetState

_ROWS_SAMPLED, _MOST_PAIRS = 200, 1000


class Likeness(IntEnum):
    LITTLE = 0
    HALF = 1  # of the rows are equal, as they mostly are for two flags
    SAME_CONSTANT = 2  # nine rows in ten have the only value that the other had, as they would by a default
    BEYOND_CHANCE = 3  # half of those that chance does not explain are equal: Cohen's kappa

    @classmethod
    def of(cls, before: Counter[str], after: Counter[str], same: int) -> "Likeness":
        """From how often each value occurs in the two columns, and the number of rows in which they are equal."""
        if not same or 2 * same < (rows := before.total()):
            return cls.LITTLE
        if len(before) == 1:
            return cls.SAME_CONSTANT if 10 * same >= 9 * rows else cls.HALF
        if len(after) == 1:  # as a new column's default is. But a status may have settled in a few last rows.
            return cls.HALF if rows - same <= max(1, rows / 10) else cls.LITTLE
        by_chance = sum(count * after[value] for value, count in before.items()) / after.total()
        return cls.BEYOND_CHANCE if 2 * same >= rows + by_chance else cls.HALF


def likeness_by_count(warehouse: Warehouse, state: TargetState, column: str, same: int, rows: int) -> Likeness:
    """For where only the number of equal rows is known. The other column is taken to have had like values."""
    values = f"SELECT {_value(state, column)}, COUNT(*) FROM {state.target.sql} WHERE {_was_read(state, column, None)}"
    after = Counter[str](dict(warehouse.rows(f"{values} GROUP BY 1 ORDER BY 2 DESC LIMIT {_MOST_PAIRS}")))
    return Likeness.of(after, after, same * after.total() // (rows or 1))


def likeness_of(warehouse: Warehouse, state: TargetState, column: str, earlier: str, since: datetime) -> Likeness:
    """For a table with a key, whose rows keep what they had in a column that has left MySQL."""
    rows = f"{state.target.sql} WHERE {quote(earlier)} IS NOT NULL AND {_was_read(state, column, since)}"
    pairs = f"SELECT {_value(state, earlier)} AS earlier, {_value(state, column)} AS later FROM {rows}"
    return _likeness(warehouse, pairs)


@dataclass(frozen=True)
class Sample:
    """Digests of some of a column's values, from before a load that may overwrite them."""

    key: Sequence[str]
    others: Sequence[str]  # with no key, a row is sought by these columns and the value
    rows: list[tuple[str, str]]  # a digest of that, and one of the value

    @classmethod
    def take(
        cls, warehouse: Warehouse, state: TargetState, column: str, lasting: Sequence[str], unlike: str | None = None
    ) -> Self:
        """It takes the newest rows, which MySQL is most likely to have still. The load leaves `lasting` in place.

        With `unlike`, it keeps those in which that column differs: only they can show it gain the values.
        """
        recorded = state.recorded
        key = recorded.key if set(recorded.key) <= set(lasting) else ()
        cursor = [each.target for each in recorded.window_cursor.columns] if recorded.window_cursor else []
        order = (f"{quote(each)} DESC NULLS LAST" for each in (*cursor, READ_AT, *key) if each in state.columns)
        newest = (
            f"SELECT * FROM {state.target.sql} WHERE {quote(column)} IS NOT NULL AND {DELETED_AT} IS NULL "
            f"ORDER BY {', '.join(order)} LIMIT {_ROWS_SAMPLED}"
        )
        digests = f"{_row(state, key, lasting, column)}, {_value(state, column)}"
        differs = f"{_value(state, column)} <> {_value(state, unlike)}" if unlike else "TRUE"
        rows = warehouse.rows(f"SELECT {digests} FROM ({newest}) AS newest WHERE {differs}")
        return cls(key, lasting, [(id, each) for id, each in rows])

    @property
    def has_one_value(self) -> bool:
        return len({value for _, value in self.rows}) == 1

    def likeness_of(self, warehouse: Warehouse, state: TargetState, column: str, since: datetime | None) -> Likeness:
        if not self.rows:
            return Likeness.LITTLE
        selects = (f"SELECT {_typed(row)} AS id, {_typed(value)} AS earlier" for row, value in self.rows)
        held = (
            f"SELECT {_row(state, self.key, self.others, column)} AS id, {_value(state, column)} AS later "
            f"FROM {state.target.sql} WHERE {_was_read(state, column, since)}"
        )
        sample, join = " UNION ALL ".join(selects), "JOIN" if self.key else "LEFT JOIN"
        pairs = f"SELECT DISTINCT id, earlier, later FROM ({sample}) AS sampled {join} ({held}) AS held USING (id)"
        return _likeness(warehouse, pairs)


def _likeness(warehouse: Warehouse, pairs: str) -> Likeness:
    counted = f"SELECT earlier, later, COUNT(*) FROM ({pairs}) AS pairs GROUP BY 1, 2"
    before, after, same = Counter[str](), Counter[str](), 0
    for earlier, later, count in warehouse.rows(f"{counted} ORDER BY 3 DESC, 1 LIMIT {_MOST_PAIRS}"):
        before[earlier] += count
        after[later] += count
        same += count * (earlier == later)
    return Likeness.of(before, after, same)


def _was_read(state: TargetState, column: str, since: datetime | None) -> str:
    """A row that MySQL has lost cannot have got the column. Only a poll or `deletes: keep` leaves such a one live."""
    is_live, recorded = f"{DELETED_AT} IS NULL", state.recorded
    if not since or (recorded.checkpoint and not recorded.has_kept_rows):
        return is_live
    is_filled = f" OR {quote(column)} IS NOT NULL" if recorded.checkpoint else ""  # without a read
    return f"{is_live} AND ({READ_AT} >= {literal(since)}{is_filled})"


def _row(state: TargetState, key: Sequence[str], others: Sequence[str], column: str) -> str:
    row = checksum.digest(checksum.KEY_HASH, {name: state.columns[name] for name in key or others}, quote)
    return f"MD5({row})" if key else f"MD5({row} || {_value(state, column)})"


def _value(state: TargetState, column: str) -> str:
    return f"MD5({checksum.of_renamed(column, state.columns[column])})"


def _typed(digest: str) -> str:
    return f"CAST({literal(digest)} AS VARCHAR(32))"

"""Tells whether one column has another's values: in half of the rows, and not merely the most common value."""

from dataclasses import dataclass
from datetime import datetime
from typing import Self

from rowferry.names import DELETED_AT, READ_AT
from rowferry.redshift import checksum
from rowferry.redshift.session import Warehouse, literal, quote
from rowferry.redshift.target import TargetState

_ROWS_SAMPLED = 200


def has_values_of(warehouse: Warehouse, state: TargetState, column: str, earlier: str, since: datetime) -> bool:
    """For a table with a key, whose rows keep what they had in a column that has left MySQL."""
    rows = f"{state.target.sql} WHERE {quote(earlier)} IS NOT NULL AND {_was_read(state, column, since)}"
    return _agree(
        warehouse, f"SELECT {_value(state, earlier)} AS earlier, {_value(state, column)} AS later FROM {rows}"
    )


@dataclass(frozen=True)
class Sample:
    """Digests of some of a column's values, from before a load that may overwrite them."""

    key: tuple[str, ...]
    rows: list[tuple[str, str]]  # a digest of the key, and one of the value

    @classmethod
    def take(cls, warehouse: Warehouse, state: TargetState, column: str) -> Self:
        """It takes the newest rows, which MySQL is most likely to have still."""
        recorded = state.recorded
        key = recorded.key if state.columns.keys() - {column} >= set(recorded.key) else ()
        cursor = [each.target for each in recorded.window_cursor.columns] if recorded.window_cursor else []
        order = ", ".join(
            f"{quote(each)} DESC NULLS LAST" for each in (*cursor, READ_AT, *key) if each in state.columns
        )
        newest = (
            f"SELECT * FROM {state.target.sql} WHERE {quote(column)} IS NOT NULL AND {DELETED_AT} IS NULL "
            f"ORDER BY {order} LIMIT {_ROWS_SAMPLED}"
        )
        digests = f"{_row(state, key, column)}, {_value(state, column)}"
        return cls(key, [(row, value) for row, value in warehouse.rows(f"SELECT {digests} FROM ({newest}) AS newest")])

    def is_in(self, warehouse: Warehouse, state: TargetState, column: str, since: datetime | None = None) -> bool:
        if not self.rows:
            return False
        selects = (f"SELECT {_typed(row)} AS id, {_typed(value)} AS earlier" for row, value in self.rows)
        held = (
            f"SELECT {_row(state, self.key, column)} AS id, {_value(state, column)} AS later "
            f"FROM {state.target.sql} WHERE {_was_read(state, column, since)}"
        )
        sample, join = " UNION ALL ".join(selects), "JOIN" if self.key else "LEFT JOIN"
        pairs = f"SELECT DISTINCT id, earlier, later FROM ({sample}) AS sampled {join} ({held}) AS held USING (id)"
        return _agree(warehouse, pairs)


def _agree(warehouse: Warehouse, pairs: str) -> bool:
    """A new column's default may well be what an old one has in most rows."""
    compared = f"SELECT earlier, CASE WHEN earlier = later THEN earlier END AS same FROM ({pairs}) AS pairs"
    counts = "COUNT(*), COUNT(same), MIN(earlier), MAX(earlier), MIN(same), MAX(same)"
    ((rows, same, low, high, lowest_same, highest_same),) = warehouse.rows(f"SELECT {counts} FROM ({compared}) AS c")
    return bool(same) and 2 * same >= rows and (low == high or lowest_same != highest_same)


def _was_read(state: TargetState, column: str, since: datetime | None) -> str:
    """A row that MySQL has lost cannot have got the column. Only a poll or `deletes: keep` leaves such a one live."""
    is_live, recorded = f"{DELETED_AT} IS NULL", state.recorded
    if not since or (recorded.checkpoint and not recorded.has_kept_rows):
        return is_live
    is_filled = f" OR {quote(column)} IS NOT NULL" if recorded.checkpoint else ""  # without a read
    return f"{is_live} AND ({READ_AT} >= {literal(since)}{is_filled})"


def _row(state: TargetState, key: tuple[str, ...], column: str) -> str:
    """With no key, a value is sought in any row."""
    types = {name: state.columns[name] for name in key}
    return f"MD5({checksum.digest(checksum.KEY_HASH, types, quote)})" if key else _value(state, column)


def _value(state: TargetState, column: str) -> str:
    return f"MD5({checksum.of_renamed(column, state.columns[column])})"


def _typed(digest: str) -> str:
    return f"CAST({literal(digest)} AS VARCHAR(32))"

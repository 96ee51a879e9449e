"""Tells how far one column has another's values."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from rowferry.model.types import WarehouseType
from rowferry.names import DELETED_AT, READ_AT
from rowferry.redshift import checksum
from rowferry.redshift.session import Warehouse, literal, quote
from rowferry.redshift.target import TargetState

_ROWS_SAMPLED = 200


@dataclass(frozen=True)
class Likeness:
    rows: int = 0  # in which the earlier column has a value
    same: int = 0  # of those, in which the later one has that too
    by_chance: float = 0  # how many would, if the two were unrelated
    commonest: int = 0  # how many have the earlier one's commonest value
    gained: int = 0  # further rows, in which only the later one has a value
    both_null: int = 0

    @property
    def share(self) -> float:
        return self.same / (self.rows or 1)

    @property
    def is_half(self) -> bool:
        return self.share >= 0.5

    @property
    def is_close(self) -> bool:
        return self.share > 0.5 and self._is_few(self.rows - self.same)

    @property
    def is_beyond_chance(self) -> bool:
        """Cohen's kappa is at least 0.5. A single value leaves that nothing to go by, so the NULLs have to agree."""
        if self.commonest == self.rows:
            return self.is_close and self.both_null > max(self.gained, self.rows / 10)
        return self.is_half and 2 * self.same >= self.rows + self.by_chance

    @property
    def is_same_constant(self) -> bool:
        """As a new column's default may be too. A status may have settled in its last row."""
        return self.is_close and self.commonest >= self.rows - 1 and self.has_no_more

    @property
    def is_same_column(self) -> bool:
        """Kappa is at least 0.9. Related columns, such as two kinds of privilege, may well reach 0.5."""
        return self.is_beyond_chance and 10 * (self.rows - self.same) <= self.rows - self.by_chance

    @property
    def is_unrelated(self) -> bool:
        """Kappa is below 0.5."""
        return 2 * (self.same - self.by_chance) < self.rows - self.by_chance

    @property
    def has_no_more(self) -> bool:
        """The later one has few values where the earlier has none."""
        return self._is_few(self.gained)

    def _is_few(self, count: int) -> bool:
        return count <= max(1, self.rows / 10)


def likeness_of(
    warehouse: Warehouse, state: TargetState, column: str, earlier: str, since: datetime | None
) -> Likeness:
    """The rows of a table with a key keep what they had in a column that has left MySQL."""
    values = (f"CASE WHEN {quote(each)} IS NOT NULL THEN {_value(state, each)} END" for each in (earlier, column))
    rows = f"{state.target.sql} WHERE {_was_read(state, column, since)}"
    return _likeness(warehouse, "SELECT {} AS earlier, {} AS later FROM {}".format(*values, rows))


def likeness_by_count(warehouse: Warehouse, state: TargetState, column: str, same: int, rows: int) -> Likeness:
    """For where only the number of equal rows is known. The other column is taken to have had like values."""
    own = likeness_of(warehouse, state, column, column, since=None)
    unfilled = min(own.both_null, same)  # which agree without showing anything
    filled, scale = rows - unfilled, (rows - unfilled) / (own.rows or 1)
    commonest = min(round(own.commonest * scale), same - unfilled)
    return Likeness(filled, same - unfilled, own.by_chance * scale, commonest, both_null=unfilled)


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

        With `unlike`, it takes those in which that column differs: only they can show it gain the values.
        """
        recorded = state.recorded
        key = recorded.key if set(recorded.key) <= set(lasting) else ()
        cursor = [each.target for each in recorded.window_cursor.columns] if recorded.window_cursor else []
        order = (f"{quote(each)} DESC NULLS LAST" for each in (*cursor, READ_AT, *key) if each in state.columns)
        differs = f" AND {_value(state, column)} <> {_value(state, unlike)}" if unlike else ""
        newest = (
            f"SELECT * FROM {state.target.sql} WHERE {quote(column)} IS NOT NULL AND {DELETED_AT} IS NULL{differs} "
            f"ORDER BY {', '.join(order)} LIMIT {_ROWS_SAMPLED}"
        )
        digests = f"{_row(state, key, lasting, column)}, {_value(state, column)}"
        rows = warehouse.rows(f"SELECT {digests} FROM ({newest}) AS newest")
        return cls(key, lasting, [(id, each) for id, each in rows])

    @property
    def has_one_value(self) -> bool:
        return len({value for _, value in self.rows}) == 1

    def likeness_of(self, warehouse: Warehouse, state: TargetState, column: str, since: datetime | None) -> Likeness:
        if not self.rows:
            return Likeness()
        selects = (f"SELECT {_typed(row)} AS id, {_typed(value)} AS earlier" for row, value in self.rows)
        held = (
            f"SELECT {_row(state, self.key, self.others, column)} AS id, {_value(state, column)} AS later "
            f"FROM {state.target.sql} WHERE {_was_read(state, column, since)}"
        )
        sample, join = " UNION ALL ".join(selects), "JOIN" if self.key else "LEFT JOIN"
        pairs = f"SELECT DISTINCT id, earlier, later FROM ({sample}) AS sampled {join} ({held}) AS held USING (id)"
        return _likeness(warehouse, pairs)


def _likeness(warehouse: Warehouse, pairs: str) -> Likeness:
    def count(condition: str) -> str:
        return f"SUM(CASE WHEN {condition} THEN n ELSE 0 END)"

    counted = f"SELECT earlier, later, COUNT(*) AS n FROM ({pairs}) AS pairs GROUP BY 1, 2"
    sides = (
        "SELECT earlier AS digest, n AS before_n, 0 AS after_n FROM counted WHERE earlier IS NOT NULL "
        "UNION ALL SELECT later, 0, n FROM counted WHERE earlier IS NOT NULL"
    )
    by_value = f"SELECT SUM(before_n) AS before_n, SUM(after_n) AS after_n FROM ({sides}) AS sides GROUP BY digest"
    spread = (
        "SELECT SUM(before_n) AS filled, SUM(CAST(before_n AS DOUBLE PRECISION) * after_n) AS products, "
        f"MAX(before_n) AS commonest FROM ({by_value}) AS by_value"
    )
    agreement = (
        f"SELECT {count('earlier = later')} AS same, {count('earlier IS NULL AND later IS NOT NULL')} AS gained, "
        f"{count('earlier IS NULL AND later IS NULL')} AS both_null FROM counted"
    )
    ((rows, products, commonest, same, gained, both_null),) = warehouse.rows(
        f"WITH counted AS ({counted}) SELECT * FROM ({spread}) AS spread CROSS JOIN ({agreement}) AS agreement"
    )
    if not rows:
        return Likeness()
    return Likeness(int(rows), int(same), products / int(rows), int(commonest), int(gained), int(both_null))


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


def value_digest(column: str, type: WarehouseType) -> str:
    return f"MD5({checksum.of_renamed(column, type)})"


def _value(state: TargetState, column: str) -> str:
    return value_digest(column, state.columns[column])


def _typed(digest: str) -> str:
    return f"CAST({literal(digest)} AS VARCHAR(32))"

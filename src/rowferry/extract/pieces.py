"""Reads a large table in the order of its key, a piece at a time. Each piece has a snapshot of a few seconds."""

import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Self

from rowferry.errors import RowferryError
from rowferry.extract.pipeline import Chunk
from rowferry.extract.table import DescribedTable
from rowferry.model.mysql_types import INTEGER_TYPES, SourceColumn
from rowferry.mysql import catalog, queries, ranges
from rowferry.mysql.formats import Format, format_of
from rowferry.mysql.ranges import Literals
from rowferry.mysql.session import Source, all_of, quote
from rowferry.names import digest
from rowferry.retries import outcome_of
from rowferry.staging.rows import Extraction

LARGE_ROWS, LARGE_BYTES = 200_000, 64 << 20
_LEAST_SHARE = 20  # for less than such a part of a table, the filter's own index is cheaper than a pass over the key
FIRST_ROWS, MOST_ROWS = 100_000, 10_000_000
SECONDS_IN_A_PIECE, BYTES_IN_A_PIECE = 2, 256 << 20
_FIRST_BYTES = 16 << 20
_GROWTH = 4
_OVERRUN = 3  # a piece that takes so many times its time or bytes is cut short, as where rows are suddenly wider


@dataclass(frozen=True)
class KeyOrder:
    """An index within the table's key, so that no row moves from one piece into another."""

    relation: str  # with the hint to use it
    columns: Sequence[SourceColumn]
    is_unique: bool  # by these columns alone

    @classmethod
    def of(cls, source: Source, described: DescribedTable) -> Self | None:
        key = {column.source.name for column in described.layout.key} if described.key_is_sound else set()
        for index, columns in ranges.usable_indexes(described.catalog, described.unshown):
            relation = f"{described.relation} FORCE INDEX ({quote(index.name)})"
            order = cls(relation, columns, is_unique=len(columns) == len(index.columns))
            if index.unique and key.issuperset(index.columns) and order.needs_no_sort(source):
                return order
        return None

    @property
    def name(self) -> str:
        """A stored key says how far a read has come only under the same one."""
        return digest([(column.name, column.collation) for column in self.columns])

    def needs_no_sort(self, source: Source) -> bool:
        """The index may be invisible, or have columns in both directions."""
        order = ranges.order_of(self.columns)
        select = f"SELECT {order} FROM {self.relation} ORDER BY {order} LIMIT 1"
        remarks = outcome_of(lambda: queries.explain(source, select, "Extra"))
        return not (isinstance(remarks, RowferryError) or "filesort" in str(remarks))


@dataclass(frozen=True)
class Size:
    """As MySQL estimates it."""

    rows: int
    rows_in_table: int
    row_bytes: int

    @classmethod
    def of(cls, source: Source, described: DescribedTable, among: str = "TRUE") -> Self:
        in_table = queries.estimate_rows(source, described.relation)
        rows = in_table if among == "TRUE" else queries.estimate_rows(source, described.relation, among)
        return cls(rows, in_table, catalog.bytes_in_a_row(source, described.table.database, described.table.name) or 0)

    @property
    def is_large(self) -> bool:
        return self.rows >= LARGE_ROWS or self.rows * self.row_bytes >= LARGE_BYTES

    @property
    def is_worth_pieces(self) -> bool:
        return self.is_large and _LEAST_SHARE * self.rows >= self.rows_in_table

    @property
    def rows_in_first_piece(self) -> int:
        return max(min(FIRST_ROWS, _FIRST_BYTES // max(self.row_bytes, 1)), 1)


@dataclass(frozen=True)
class Piece:
    extraction: Extraction
    last_key: Literals | None  # None if the range has ended
    stored_key: Literals | None  # from which another process may go on
    next_rows: int
    seconds: float


@dataclass(frozen=True)
class KeyRange:
    described: DescribedTable
    order: KeyOrder
    condition: str | None  # on the order's columns
    window: str | None

    def read_piece(
        self,
        source: Source,
        after: Literals | None,
        rows: int,
        write: Callable[[Generator[Chunk, None, None]], Extraction],
    ) -> Piece:
        """Reads on from the key `after`, for about so many rows of the table."""
        with source.snapshot(at_first_read=True):
            self.described.check_unchanged(source)
            select = _Select(self, source, after, rows)
            extraction = write(select.chunks())
        seconds = time.monotonic() - select.began
        next_rows = rows_that_fit(select.rows_passed, select.began, select.bytes)
        may_be_hidden = self.described.table.where  # as is all of a row that fails it
        stored_key = select.last_copied if may_be_hidden else select.last_key
        return Piece(extraction, select.last_key, stored_key, next_rows, seconds)


def rows_that_fit(rows: int, began: float, bytes: int = 0) -> int:
    """Returns the size for the next piece, given the one that has just ended."""
    share = max((time.monotonic() - began) / SECONDS_IN_A_PIECE, bytes / BYTES_IN_A_PIECE, 1 / _GROWTH)
    return max(int(min(rows / share, MOST_ROWS)), 1)


class _Select:
    """A LIMIT ends the piece, so that MySQL reads each row once.

    Under a filter that might take a pass over the whole table, and if keys repeat it might part equal ones. The piece's
    last key is then looked up first.
    """

    def __init__(self, range: KeyRange, source: Source, after: Literals | None, rows: int) -> None:
        self._described, self._order, self._source = range.described, range.order, source
        self.began, self.bytes, self.rows_passed = time.monotonic(), 0, rows
        columns, filters = self._order.columns, (self._described.table.where, range.window)
        rest = all_of(range.condition, ranges.beyond(columns, after) if after else None)
        self._limit = None if any(filters) or not self._order.is_unique else rows
        self.last_key = None if self._limit else ranges.boundary(source, self._order.relation, columns, rest, rows)
        self._condition = all_of(*filters, rest, ranges.up_to(columns, self.last_key) if self.last_key else None)
        # An integer's literal is its value. MySQL writes the others', in further columns.
        copied = [column.source for column in self._described.layout.columns]
        self._spelled = [each for each in columns if each.data_type not in INTEGER_TYPES]
        self._selected = [*copied, *self._spelled]
        self.last_copied: Literals | None = None

    def chunks(self) -> Generator[Chunk, None, None]:
        layout, is_typed, rows = self._described.layout, self._described.is_typed(self._source), 0
        literals = list(map(ranges.literal_of, self._spelled))
        sql = queries.select(layout, self._order.relation, self._condition, is_typed=is_typed, also=literals)
        sql += f" ORDER BY {ranges.order_of(self._order.columns)}" + (f" LIMIT {self._limit}" if self._limit else "")
        formats = [*map(format_of, layout.columns), *[Format()] * len(literals)] if is_typed else ()
        with closing(self._source.stream([sql], formats)) as chunks:
            for chunk in chunks:
                rows += len(chunk[0].array)
                self.bytes += sum(column.array.nbytes for column in chunk)
                is_cut = self._order.is_unique and rows != self._limit and self._has_overrun
                self.last_copied = self._last_key_in(chunk)
                if is_cut or rows == self._limit:
                    self.last_key, self.rows_passed = self.last_copied, rows
                yield chunk[: len(layout.columns)]
                if is_cut:
                    return

    @property
    def _has_overrun(self) -> bool:
        is_late = time.monotonic() - self.began > _OVERRUN * SECONDS_IN_A_PIECE
        return is_late or self.bytes > _OVERRUN * BYTES_IN_A_PIECE

    def _last_key_in(self, chunk: Chunk) -> Literals:
        values = {column: raw.array[-1] for column, raw in zip(self._selected, chunk, strict=True)}
        last = ((each, values[each].as_py()) for each in self._order.columns)
        return tuple(value.decode() if each in self._spelled else str(int(value)) for each, value in last)

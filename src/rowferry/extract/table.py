"""Reads a configured table from one snapshot into files. Replication, repair and export all come through here."""

from collections.abc import Callable, Generator, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, Self

from rowferry.config import Table
from rowferry.errors import AlteredError
from rowferry.extract.convert import Converter, KeepOriginal
from rowferry.extract.masking import MaskKey
from rowferry.extract.pipeline import WORKERS, Progress, no_progress, write_parts
from rowferry.model.cursor import CursorColumn
from rowferry.model.layout import Column, Layout, SourceTable
from rowferry.model.mysql_types import INTEGER_TYPES
from rowferry.model.withheld import Withheld
from rowferry.mysql import catalog, queries
from rowferry.mysql.formats import can_be_typed, format_of
from rowferry.mysql.session import RawColumn, Source, all_of, quote
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction


@dataclass(frozen=True)
class DescribedTable:
    table: Table
    catalog: SourceTable
    layout: Layout
    mask_key: MaskKey
    held_back: tuple[str, ...] = ()  # new columns that may be sensitive
    withheld: Withheld | None = None
    inherited: Withheld | None = None  # what the table's last target withheld, if this one has no record yet
    may_match_no_row: bool = False  # it has rows and a `where`, so reading none is no sign of a wrong source
    warnings: tuple[str, ...] = ()
    highest_cursors: Mapping[CursorColumn, Any] = field(default_factory=dict)  # of those that may hold other things
    unclear_cursors: tuple[str, ...] = ()  # integers that are read as seconds, and do not look like it
    unloaded: frozenset[str] = frozenset()  # the columns whose present values the target's rows lack
    unused_key: tuple[Column, ...] = ()  # MySQL's, while it does not identify the target's rows

    def without_key(self) -> Self:
        layout = replace(self.layout, key=(), by_key=False, must_check_key=False)
        return replace(self, layout=layout, unused_key=self.layout.key)

    @property
    def relation(self) -> str:
        return quote(self.table.database, self.table.name)

    @property
    def key_is_unique(self) -> bool:
        return self.catalog.is_unique(column.source.name for column in self.layout.key)

    @property
    def key_is_sound(self) -> bool:
        """Whether MySQL keeps the key unique and never NULL."""
        return self.key_is_unique and not any(column.source.nullable for column in self.layout.key)

    @property
    def key_is_plain(self) -> bool:
        """Whether MySQL guarantees that the key, as it arrives, is unique and never NULL."""
        return self.key_is_sound and all(column.source.data_type in INTEGER_TYPES for column in self.layout.key)

    @property
    def key_is_indexed(self) -> bool:
        """Whether MySQL can find a row by its key without a scan."""
        return any(index.columns[0] == key.source.name for index in self.catalog.indexes for key in self.layout.key)

    @property
    def unshown(self) -> tuple[str, ...]:
        """The columns, in lower case, by which it is never cut into ranges, since their boundaries are stored."""
        return *self.layout.hidden, *map(str.lower, self.held_back)

    @property
    def comments(self) -> dict[str, str]:
        """Those of the copied columns by their names in Redshift, and the table's own under an empty name."""
        found = {"": self.catalog.comment} | {column.name: column.source.comment for column in self.layout.columns}
        return {name: text.replace("\0", "") for name, text in found.items() if text.strip("\0")}

    def oldest_cursor(self, source: Source) -> datetime | None:
        """Returns the oldest cursor value in `window` mode, where it separates purged rows from deleted ones."""
        cursor = self.layout.window_cursor
        return queries.oldest_cursor(source, self.relation, cursor, self.table.where) if cursor else None

    def newest_cursor(self, source: Source, now: datetime) -> datetime | None:
        cursor = self.layout.cursor
        return queries.newest_cursor(source, self.relation, cursor, self.table.where, now) if cursor else None

    def check_unchanged(self, source: Source) -> None:
        if catalog.describe_columns(source, self.table.database, self.table.name) != self.catalog.columns:
            raise AlteredError(f"The columns of {self.table.source} changed just as it was being read. Run it again.")

    def stream(self, source: Source, conditions: Iterable[str | None]) -> Generator[list[RawColumn], None, None]:
        is_typed, where = self.is_typed(source), self.table.where
        selects = (queries.select(self.layout, self.relation, all_of(where, c), is_typed=is_typed) for c in conditions)
        return source.stream(selects, list(map(format_of, self.layout.columns)) if is_typed else ())

    def is_typed(self, source: Source) -> bool:
        return can_be_typed(self.layout.columns) and source.can_prepare

    def check_cursor(self) -> None:
        """Checks the highest value: most of those that are no date sort after every window, and would go unread."""
        for column, highest in self.highest_cursors.items():
            assert self.layout.cursor
            try:
                self.layout.cursor.instant(column, highest)
            except ValueError as error:
                raise column.not_a_date(self.table.source, error) from None


def read_table(
    source: Source,
    described: DescribedTable,
    conditions: Iterable[str | None],
    new_writer: Callable[[], PartWriter],
    keep_original: KeepOriginal,
    progress: Progress = no_progress,
    workers: int = WORKERS,
    *,
    now: datetime | None = None,
    mark: datetime | None = None,
) -> Extraction:
    """Reads the rows that meet the table's `where` and one of the conditions, which must not overlap.

    `source` has to be in a snapshot. A table with a cursor needs `now`, to recognize cursor values in the future. If
    the rows read do not reach `mark`, it also looks up the source's newest cursor, to detect a lagging source.
    """
    layout, newest = described.layout, None
    described.check_unchanged(source)
    oldest = described.oldest_cursor(source)
    converter = Converter(layout, keep_original, described.mask_key, now=now)
    read = write_parts(described.stream(source, conditions), converter, new_writer, progress, workers)
    falls_short = mark and not (read.statistics.newest_cursor and read.statistics.newest_cursor >= mark)
    if now and falls_short and (read.statistics.rows or layout.window_cursor):
        newest = described.newest_cursor(source, now)
    return read.but(oldest_in_source=oldest, newest_in_source=newest)

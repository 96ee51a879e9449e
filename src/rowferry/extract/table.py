"""Reads a configured table from one snapshot into files. Replication, repair and export all come through here."""

from collections.abc import Callable, Generator, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime

from rowferry.config import Table
from rowferry.connections import Connections
from rowferry.errors import ConfigError, TransientError
from rowferry.extract.convert import Converter, KeepOriginal
from rowferry.extract.masking import MaskKey
from rowferry.extract.pipeline import WORKERS, Progress, no_progress, write_parts
from rowferry.mysql import catalog, queries
from rowferry.mysql.session import RawColumn, Source, all_of, quote
from rowferry.plan.layout import Layout, SourceTable, table_layout
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction


@dataclass(frozen=True)
class DescribedTable:
    table: Table
    catalog: SourceTable
    layout: Layout
    mask_key: MaskKey

    @property
    def relation(self) -> str:
        return quote(self.table.database, self.table.name)

    @property
    def key_is_unique(self) -> bool:
        return self.catalog.is_unique(column.source.name for column in self.layout.key)

    def oldest_cursor(self, source: Source) -> datetime | None:
        """Returns the oldest cursor value in `window` mode, where it separates purged rows from deleted ones."""
        cursor = self.layout.window_cursor
        return queries.oldest_cursor(source, self.relation, cursor, self.table.where) if cursor else None

    def newest_cursor(self, source: Source, now: datetime) -> datetime | None:
        cursor = self.layout.cursor
        return queries.newest_cursor(source, self.relation, cursor, self.table.where, now) if cursor else None

    def check_unchanged(self, source: Source) -> None:
        if catalog.describe_columns(source, self.table.database, self.table.name) != self.catalog.columns:
            raise TransientError(f"The columns of {self.table.source} changed just as it was being read. Run it again.")

    def stream(self, source: Source, conditions: Iterable[str | None]) -> Generator[list[RawColumn], None, None]:
        where = self.table.where
        return source.stream(queries.select(self.layout, self.relation, all_of(where, each)) for each in conditions)

    def check_cursor(self, source: Source) -> None:
        if self.layout.cursor:
            queries.check_cursor_holds_dates(source, self.relation, self.layout.cursor, self.table.where)


def describe(
    source: Source,
    connections: Connections,
    table: Table,
    siblings: Sequence[Table],
    timezone: str,
    mask_secret: str,
    is_in_target: Callable[[str], bool] = lambda column: False,
) -> DescribedTable:
    """Checks the table's config against MySQL's catalog. `siblings` are all the tables that share its defaults."""
    described = catalog.describe_table(source, table.database, table.name)
    present = {column.name.lower() for column in described.columns}
    revoked: set[str] = set()
    if described.may_have_unseen_columns:  # an excluded column that was copied before is no misspelling
        revoked = {name for name in table.exclude if name.lower() not in present and is_in_target(name)}
    absent = [name for name in table.shared_columns - revoked if name.lower() not in present]
    if absent and (unknown := catalog.columns_of_none(source, {(t.database, t.name) for t in siblings}, absent)):
        raise ConfigError(f"defaults: no table of this config has a column '{unknown[0]}'. Correct its spelling.")
    layout = table_layout(
        table.model_copy(update={"shared_columns": table.shared_columns | revoked}), described, timezone
    )
    # A column that has left the source may still have values to hash in the target.
    hashes = layout.hashed or any(how == "hash" and is_in_target(name) for name, how in table.mask.items())
    return DescribedTable(table, described, layout, MaskKey.read(connections, mask_secret) if hashes else MaskKey())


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

    A table with a cursor needs `now`, to recognize cursor values in the future. If the rows read do not reach `mark`,
    it also looks up the source's newest cursor, to detect a lagging source.
    """
    layout, newest = described.layout, None
    with source.snapshot():
        described.check_unchanged(source)
        oldest = described.oldest_cursor(source)
        converter = Converter(layout, keep_original, described.mask_key, now=now)
        files, statistics = write_parts(described.stream(source, conditions), converter, new_writer, progress, workers)
        falls_short = mark and not (statistics.newest_cursor and statistics.newest_cursor >= mark)
        if now and falls_short and (statistics.rows or layout.window_cursor):
            newest = described.newest_cursor(source, now)
    return Extraction(files=tuple(files), statistics=statistics, oldest_in_source=oldest, newest_in_source=newest)

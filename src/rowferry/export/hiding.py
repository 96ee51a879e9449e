"""Refuses to export what a replication config hides, unless the export's config explicitly says how to treat it."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from rowferry.config import Table, load_config
from rowferry.config.loader import MAX_BYTES
from rowferry.discover.matching import matching_tables
from rowferry.errors import ConfigError
from rowferry.extract.table import DescribedTable
from rowferry.names import column_name

# The keys that make a file a replication config, in block or flow style, and with the zero bytes of UTF-16 removed.
_CONFIG_KEYS = [re.compile(rb"\b%s[\"']?\s*:" % key) for key in (b"tables", b"staging", b"target")]
_PATTERN = re.compile(rb"\*[\w$-]*[\"']?\s*:")


def check_hiding_is_decided(described: DescribedTable, unhidden: Collection[str], places: Iterable[Path]) -> None:
    """Raises if a config hides columns or rows that the export ignores. Matches any connection, such as a replica."""
    exported = described.table
    decided = {*exported.hidden, *unhidden}
    present = {column_name(column.name) for column in described.catalog.columns}
    for path, table in _replicated_as(exported, places):
        # Only absent columns from `defaults` are exempt: one named for this table may have been renamed.
        absent = set(map(column_name, table.shared_columns)) - present
        hidden = table.without_unlisted(present).hidden
        if undecided := [name for name in hidden if name not in decided and name not in absent]:
            raise ConfigError(
                f"{path.name} hides the column '{undecided[0]}' of {exported.source}, and the export's config says "
                "nothing of it. Nothing was exported. Add it there to `exclude` or `mask`, or to `unhide` to export it."
            )
        if table.where and not exported.where:
            raise ConfigError(
                f"{path.name} copies only some rows of {exported.source}, and the export's config would take all. "
                "Nothing was exported. Give it a `where` too; `where: TRUE` exports every row."
            )


def _replicated_as(exported: Table, places: Iterable[Path]) -> Iterator[tuple[Path, Table]]:
    for path in sorted({file.resolve() for place in places for file in _yaml_files(place)}):
        with path.open("rb") as file:
            text = file.read(MAX_BYTES).replace(b"\0", b"")
        if not all(key.search(text) for key in _CONFIG_KEYS):
            continue
        try:
            config = load_config(path)
            found = matching_tables(config, config.source.conn_ids[0], [(exported.database, exported.name)])
            tables = [*(() if config.source.has_many else config.named_tables), *found]
        except ConfigError as error:
            if exported.name.lower().encode() not in text.lower() and not _PATTERN.search(text):
                continue
            raise ConfigError(
                f"Nothing was exported: a config that may hide columns of {exported.source} cannot be read. {error}"
            ) from None
        yield from (
            (path, table) for table in tables if f"{table.database}.{table.name}".lower() == exported.source.lower()
        )


def _yaml_files(place: Path) -> Iterator[Path]:
    for path in place.rglob("*") if place.is_dir() else [place]:
        if path.suffix.lower() in (".yaml", ".yml") and path.is_file():
            yield path

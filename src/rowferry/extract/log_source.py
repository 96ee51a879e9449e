"""What following a table in the log needs to know of it, beyond what a SELECT does."""

from dataclasses import dataclass
from typing import Self

from rowferry.binlog.cascades import Cascade, cascades_into
from rowferry.binlog.changes import LoggedTable
from rowferry.binlog.formats import logged_table
from rowferry.binlog.server import LogServer
from rowferry.errors import ConfigError
from rowferry.extract.table import DescribedTable
from rowferry.mysql import catalog
from rowferry.names import digest

_ENGINES_WITH_ROWS_ELSEWHERE = {"mrg_myisam", "federated", "spider", "connect"}


@dataclass(frozen=True)
class LogSource:
    logged: LoggedTable
    cascades: frozenset[Cascade]
    definition: str

    @classmethod
    def of(cls, server: LogServer, described: DescribedTable, *, key_only: bool = False) -> Self:
        """Refuses a table whose changes the log does not show as such."""
        table, layout, source = described.table, described.layout, server.source
        server.check_logs(table.database)
        for kind, engine, _ in catalog.storage_of(source, table.database, table.name):
            if kind != "BASE TABLE" or engine.lower() in _ENGINES_WITH_ROWS_ELSEWHERE:
                what = {"BASE TABLE": f"a {engine} table", "VIEW": "a view"}.get(kind, f"a {kind.lower()} table")
                raise ConfigError(
                    f"tables.{table.label}: {table.source} is {what}, whose changes the binary log does not show as "
                    "they are. Choose mode `upsert` or `replace` for it."
                )
        cascades = cascades_into(source, (table.database, table.name))
        logged = logged_table(
            source, table.database, table.name, layout.key if key_only else layout.columns, layout.key
        )
        return cls(logged, cascades, definition_of(described))


def definition_of(described: DescribedTable) -> str:
    # Display widths and the like differ between servers and versions, and change no value.
    columns = [(c.name, c.data_type, c.length, c.precision, c.scale, c.charset) for c in described.catalog.columns]
    signs = ["unsigned" in column.column_type for column in described.catalog.columns]
    return digest(columns, signs, [column.name for column in described.layout.key], length=16)

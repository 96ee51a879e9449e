"""Compares one source's table with its namesakes in the others, which a migration may have reached sooner or later."""

import threading
from collections import defaultdict
from collections.abc import Collection, Iterable

from rowferry.config import Config, Table
from rowferry.connections import Connections
from rowferry.errors import ConfigError, RowferryError
from rowferry.mysql import catalog
from rowferry.mysql.session import Source

_Columns = frozenset[str]  # in lower case


class SourceColumns:
    """Asks every server, once for each name of a table. Threads may share it."""

    def __init__(self, config: Config, connections: Connections) -> None:
        self._config, self._connections, self._turn = config, connections, threading.Lock()
        self._variants: dict[str, set[_Columns]] = {}
        self._unreachable: set[str] = set()

    def forget(self) -> None:
        self._variants, self._unreachable = {}, set()

    def in_none(self, tables: Iterable[str], columns: Collection[str]) -> list[str]:
        """Returns the columns that no source has in any of the tables."""
        names = list(tables)
        return sorted(column for column in columns if not any(self._having(name, column) for name in names))

    def allowing_absent(self, table: Table, present: _Columns) -> Table:
        """Lets the table lack the columns of its config that other sources have, unless a hidden one was renamed."""
        absent = {name: self._having(table.name, name) for name in table.named_columns if name.lower() not in present}
        decided = {name.lower() for name in (*table.named_columns, *table.cursor, *table.key)}
        for name in (name for name in (*table.exclude, *table.mask) if absent.get(name) and not table.columns):
            if strangers := sorted(present.difference(decided, *absent[name])):
                raise ConfigError(
                    f"tables.{table.label}: {table.source} lacks the hidden column '{name}', and has '{strangers[0]}', "
                    f"which the sources with '{name}' lack. Nothing was read. If it was renamed, add '{strangers[0]}' "
                    "to `exclude` or `mask`; if not, to `include`."
                )
        elsewhere = {name for name, variants in absent.items() if variants}
        return table.model_copy(update={"shared_columns": table.shared_columns | elsewhere})

    def _having(self, table: str, column: str) -> list[_Columns]:
        with self._turn:
            if (variants := self._variants.get(table)) is None:
                servers = [each for each in self._config.source.conn_ids if each not in self._unreachable]
                variants = self._variants[table] = {each for id in servers for each in self._look_up(id, table)}
        return [each for each in variants if column.lower() in each]

    def _look_up(self, conn_id: str, table: str) -> Iterable[_Columns]:
        found = defaultdict[str, set[str]](set)
        try:
            with Source(self._connections, conn_id) as source:
                for database, column in catalog.columns_of_namesakes(source, table):
                    found[database].add(column.lower())
        except RowferryError:  # its own tables report that
            self._unreachable.add(conn_id)
        return (frozenset(columns) for database, columns in found.items() if self._config.reads_from(database))

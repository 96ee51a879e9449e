"""Compares one source's table with its namesakes in the others, which a migration may have reached sooner or later."""

import threading
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from more_itertools import map_reduce

from rowferry.config import Config, Table
from rowferry.connections import Connections
from rowferry.errors import ConfigError, RowferryError
from rowferry.mysql import catalog
from rowferry.mysql.session import Source

_Columns = frozenset[str]  # in lower case


@dataclass(frozen=True)
class _Namesakes:
    by_server: dict[str, set[str]]  # the databases that have the table, on each server that has answered
    variants: set[_Columns]


class SourceColumns:
    """Asks every server, once for each name of a table. Threads may share it."""

    def __init__(self, config: Config, connections: Connections) -> None:
        self._config, self._connections, self._turn = config, connections, threading.Lock()
        self._found: dict[str, _Namesakes] = {}
        self._unreachable: set[str] = set()

    def in_none(self, tables: Iterable[str], columns: Collection[str]) -> list[str]:
        """Returns the columns that no source has in any of the tables."""
        names = list(tables)
        return sorted(column for column in columns if not any(self._having(name, column) for name in names))

    def allowing_absent(self, table: Table, present: _Columns) -> Table:
        """Lets the table lack the columns of its config that other sources have, unless a hidden one was renamed."""
        absent = {name: self._having(table.name, name) for name in table.named_columns if name.lower() not in present}
        decided = {name.lower() for name in (*table.decided_columns, *table.cursor, *table.key)}
        for name in (name for name in (*table.exclude, *table.mask) if absent.get(name) and not table.columns):
            if strangers := sorted(present.difference(decided, *absent[name])):
                raise ConfigError(
                    f"tables.{table.label}: {table.source} lacks the hidden column '{name}', and has '{strangers[0]}', "
                    f"which the sources with '{name}' lack. Nothing was read. If it was renamed, add '{strangers[0]}' "
                    "to `exclude` or `mask`; if not, to `include`."
                )
        elsewhere = {name for name, variants in absent.items() if variants}
        return table.model_copy(update={"shared_columns": table.shared_columns | elsewhere})

    def has_left(self, conn_id: str, table: Table) -> bool:
        """Whether that server is no longer listed, or says that it lacks the table in a database of that name."""
        if conn_id not in self._config.source.conn_ids:
            return True
        found = self._namesakes(table.name).by_server.get(conn_id)
        return found is not None and table.database not in found

    def _having(self, table: str, column: str) -> list[_Columns]:
        return [each for each in self._namesakes(table).variants if column.lower() in each]

    def _namesakes(self, table: str) -> _Namesakes:
        with self._turn:
            if not (found := self._found.get(table)):
                asked = ((each, self._look_up(each, table)) for each in self._config.source.conn_ids)
                by_server = {conn_id: databases for conn_id, databases in asked if databases is not None}
                variants = {columns for databases in by_server.values() for columns in databases.values()}
                found = self._found[table] = _Namesakes({id: set(each) for id, each in by_server.items()}, variants)
        return found

    def _look_up(self, conn_id: str, table: str) -> dict[str, _Columns] | None:
        if conn_id in self._unreachable:
            return None
        try:
            with Source(self._connections, conn_id) as source:
                rows = catalog.columns_of_namesakes(source, table)
        except RowferryError:  # its own tables report that
            self._unreachable.add(conn_id)
            return None
        found = map_reduce(rows, lambda row: row[0], lambda row: row[1].lower(), frozenset)
        return {database: columns for database, columns in found.items() if self._config.reads_from(database)}

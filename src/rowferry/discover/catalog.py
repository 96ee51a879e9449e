"""What discovery has found."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from more_itertools import map_reduce

from rowferry.config import Config, Table
from rowferry.config.models import Names
from rowferry.config.patterns import matches
from rowferry.discover.memory import Memory
from rowferry.discover.source_columns import SourceColumns
from rowferry.errors import ConfigError, RowferryError
from rowferry.servers import Servers

# Why a table cannot be read: it has rows in the target and has left MySQL, it never was there, or a fault.
Absence = Literal["vanished", "absent"] | RowferryError
Listing = Mapping[str, Sequence[str]]  # the tables of each database
Waiting = tuple[Table, str]  # with the cause and the cure


def why_paused(table: Table) -> str:
    return f"{table.source} is paused, and its copy stays as it is. To go on from there, take `paused` off the config."


@dataclass(frozen=True)
class Catalog:
    servers: Servers
    memory: Callable[[], Memory]  # asks the ledger once, when it is first needed
    source_columns: SourceColumns
    tables: Sequence[Table]  # those with `absences` too
    waiting: Sequence[Waiting] = ()  # matched, and paused or not to be read yet; they are not among `tables`
    absences: Mapping[str, Absence] = field(default_factory=dict)  # by the table's id
    listings: Mapping[str, Listing] = field(default_factory=dict)  # by the server's connection

    @property
    def config(self) -> Config:
        return self.servers.config

    def present(self, tables: Iterable[Table]) -> list[Table]:
        return [table for table in tables if table.id not in self.absences]

    def with_paused_apart(self) -> "Catalog":
        paused = [(table, why_paused(table)) for table in self.tables if table.paused]
        return replace(self, tables=[t for t in self.tables if not t.paused], waiting=[*self.waiting, *paused])

    def with_paused_among_tables(self) -> "Catalog":
        """For the work that has to reach them all the same."""
        others = [each for each in self.waiting if each[0].id not in self._paused]
        return replace(self, tables=[*self.tables, *self._paused.values()], waiting=others)

    def lacks(self, table: Table) -> bool:
        """Whether the table is not in MySQL, as opposed to being out of reach."""
        return self.absences.get(table.id) in ("vanished", "absent")

    def present_on(self, conn_id: str) -> Sequence[Table]:
        return self._by_server.get(conn_id, ())

    def present_in(self, origin: str | None) -> Sequence[Table]:
        return self._by_source.get(origin, ())

    def siblings_of(self, table: Table) -> Sequence[Table]:
        """The tables of its source. A pattern's table may be a named one, renamed, so it gets those lacking too."""
        own, config = self.present_in(table.origin), self.config
        if not (table.origin and table.pattern):
            return own
        labels = {each.label for each in own}
        lacking = (e for e in config.named_tables if e.label not in labels and table.database in config.databases_of(e))
        return [*own, *(entry.model_copy(update={"database": table.database}) for entry in lacking)]

    def select(self, names: Names = None, sources: Names = None) -> Sequence[Table]:
        """The tables that `--table` names, by label, source, target or shell pattern, in the sources of `--source`."""
        if self._paused:
            return [table for table in self.with_paused_among_tables().select(names, sources) if not table.paused]
        if not self.tables and self.waiting:
            raise ConfigError(self.waiting[0][1])
        if not self.tables:
            name = self.config.name
            raise ConfigError(f"No table matches the patterns of config '{name}'. Check them, and the grants.")
        tables = self.tables
        if names is not None:
            targets = {table.target for name in _listed(names, "tables") for table in self._called(name)}
            tables = [table for table in tables if table.target in targets]
        if sources is not None:
            origins = {table.origin for name in _listed(sources, "sources") for table in self._from(name, tables)}
            tables = [table for table in tables if table.origin in origins]
        return tables

    def waiting_among(self, names: Names = None, sources: Names = None) -> list[Waiting]:
        """A call for some tables or sources hears only of the waiting ones that it matches."""

        def is_among(given: Names, *known: str | None) -> bool:
            patterns = [given] if isinstance(given, str) else given
            return patterns is None or any(matches(each, name) for each in patterns for name in filter(None, known))

        return [
            (table, reason)
            for table, reason in self.waiting
            if is_among(names, table.label, table.target) and is_among(sources, table.origin, table.database)
        ]

    def table(self, name: str, source: str | None = None) -> Table:
        first, *others = self.select(name, source)
        if any(other.target != first.target for other in others):
            raise ConfigError(f"'{name}' matches several tables of config '{self.config.name}'. Name one.")
        if others:
            raise ConfigError(f"Several sources have '{name}'. Name one, as in --source {first.origin}.")
        return first

    @cached_property
    def _paused(self) -> Mapping[str, Table]:
        """Leaves out those that would wait anyway."""
        return {table.id: table for table, why in self.waiting if why == why_paused(table)}

    @cached_property
    def _by_server(self) -> Mapping[str, Sequence[Table]]:
        return map_reduce(self.present(self.tables), lambda table: table.conn_id)

    @cached_property
    def _by_source(self) -> Mapping[str | None, Sequence[Table]]:
        return map_reduce(self.present(self.tables), lambda table: table.origin)

    def _called(self, name: str) -> list[Table]:
        try:
            return self.config.called(name, self.tables)
        except ConfigError:
            for table, reason in self.waiting:
                if name.lower() in (table.label.lower(), table.target):
                    raise ConfigError(reason) from None
            raise

    def _from(self, source: str, tables: Sequence[Table]) -> list[Table]:
        name = self.config.name
        if not self.config.source.has_many:
            raise ConfigError(f"Config '{name}' has only one source. Leave out --source.")
        found = [table for table in tables if source in (table.origin, table.database)] or [
            table for table in tables if matches(source, str(table.origin)) or matches(source, table.database)
        ]
        if not found:
            listed = ", ".join([*dict.fromkeys(str(table.origin) for table in tables)][:20])
            raise ConfigError(f"No source '{source}' of config '{name}' has these tables. These do: {listed}.")
        return found


def _listed(names: Sequence[str] | str, what: str) -> Sequence[str]:
    if not names:
        raise ConfigError(f"The list of {what} is empty. Name some, or give None for all.")
    return [names] if isinstance(names, str) else names

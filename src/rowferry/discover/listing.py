"""Asks one MySQL server for the databases and tables that a config may match."""

from collections.abc import Collection
from contextlib import suppress

from rowferry.config import Config
from rowferry.errors import AccessError
from rowferry.mysql.catalog import list_databases, list_tables
from rowferry.mysql.session import Source


def list_sources(source: Source, config: Config, only: Collection[str] | None = None) -> dict[str, list[str]]:
    """Returns the tables of each database. A view is among them only if the config names it."""
    named = {table.name.lower() for table in config.named_tables if config.source.has_many}

    def tables_of(database: str) -> list[str]:
        return [name for name, is_view in list_tables(source, database).items() if not is_view or name.lower() in named]

    if not config.source.has_many:
        return {database: tables_of(database) for database in {each.database for each in config.patterns}}
    found: dict[str, list[str]] = {}
    for database in filter(config.reads_from, list_databases(source)):
        if only is None or database in only:
            with suppress(AccessError):  # it has just been dropped, or may be seen and not read
                found[database] = []
                found[database] = tables_of(database)
    return found

"""Finds the table that `erase --table` names: one of the config's, one that it once loaded, or any in MySQL."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from rowferry.config.patterns import matches
from rowferry.discover.catalog import Catalog
from rowferry.erase.copies import Ledger
from rowferry.errors import AccessError, ConfigError, RowferryError
from rowferry.mysql.catalog import list_tables
from rowferry.names import TableName, origin_name
from rowferry.redshift.session import Target
from rowferry.retries import with_retries


@dataclass(frozen=True)
class Named:
    table: TableName
    origin: str | None
    target: Target
    conn_id: str


def find_named(catalog: Catalog, name: str, source: str | None) -> Named:
    try:
        table = catalog.table(name, source)
    except ConfigError:
        if named := _among_loaded(catalog, name, source) or _in_mysql(catalog, name, source):
            return named
        raise
    if isinstance(why := catalog.absences.get(table.id), RowferryError):
        raise why
    return Named((table.database, table.name), table.origin, catalog.servers.target(table), table.conn_id)


def _among_loaded(catalog: Catalog, name: str, source: str | None) -> Named | None:
    loaded = catalog.servers.in_warehouse(lambda warehouse: Ledger(warehouse, catalog.config).loaded)
    ours = (each for each in loaded if each.is_ours and name.lower() in each.names)
    found = [each for each in ours if _is_from(each.origin, each.table[0], source)]
    if not found:
        return None
    *others, last = found
    if any(each.table[0] != last.table[0] or (each.origin and each.origin != last.origin) for each in others):
        raise ConfigError(f"Several sources have '{name}'. Name one, as in --source {last.origin or last.table[0]}.")
    for table in (each for each in catalog.tables if last.origin and each.origin == last.origin):
        if isinstance(why := catalog.absences.get(table.id), RowferryError):
            raise why
    return Named(last.table, last.origin, last.target, last.conn_id or catalog.config.source.conn_ids[0])


def _in_mysql(catalog: Catalog, name: str, source: str | None) -> Named | None:
    """A table that is not copied may be the parent of some that are, or a copied one under a new name."""
    config, found = catalog.config, []
    if config.source.has_many and source is None:
        return None
    for conn_id in config.source.conn_ids:
        listed = catalog.listings.get(conn_id, ())
        for database in listed if config.source.has_many else {each.database for each in config.entries}:
            origin = origin_name(conn_id, database) if config.source.has_many else None
            if _is_from(origin, database, source):
                with suppress(AccessError), catalog.servers.source(conn_id) as session:
                    names = with_retries(partial(list_tables, session, database))
                    own = (each for each in names if name.lower() in (each.lower(), f"{database}.{each}".lower()))
                    schema = config.target.schema_name
                    found += [Named((database, each), origin, Target(schema, each.lower()), conn_id) for each in own]
    return found[0] if len(found) == 1 else None


def _is_from(origin: str | None, database: str, source: str | None) -> bool:
    return source is None or any(matches(source, each) for each in (origin or "", database))

"""Finds the table that `erase --table` names: one of the config's, one that it once loaded, or any in MySQL."""

from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from rowferry.config.patterns import matches
from rowferry.erase.copies import Ledger
from rowferry.errors import AccessError, ConfigError, RowferryError
from rowferry.mysql.catalog import list_tables
from rowferry.names import TableName, origin_name
from rowferry.redshift.session import Target
from rowferry.replicate import Replicator
from rowferry.replicate.servers import Servers
from rowferry.retries import with_retries


@dataclass(frozen=True)
class Named:
    table: TableName
    origin: str | None
    target: Target
    steps: Replicator  # of its server


def find_named(servers: Servers, name: str, source: str | None) -> Named:
    """Call it once the servers' tables have been found."""
    try:
        table = servers.config.table(name, source)
    except ConfigError:
        if named := _among_loaded(servers, name, source) or _in_mysql(servers, name, source):
            return named
        raise
    if isinstance(why := servers.absences.get(table.id), RowferryError):
        raise why
    return Named((table.database, table.name), table.origin, servers.first.target(table), servers.of(table))


def _among_loaded(servers: Servers, name: str, source: str | None) -> Named | None:
    config = servers.config
    with servers.first.warehouse() as warehouse:
        loaded = with_retries(lambda: Ledger(warehouse, config).loaded)
    ours = (each for each in loaded if each.is_ours and name.lower() in each.names)
    found = [each for each in ours if _is_from(each.origin, each.table[0], source)]
    if not found:
        return None
    *others, last = found
    if any(each.table[0] != last.table[0] or (each.origin and each.origin != last.origin) for each in others):
        raise ConfigError(f"Several sources have '{name}'. Name one, as in --source {last.origin or last.table[0]}.")
    for table in (each for each in config.tables if last.origin and each.origin == last.origin):
        if isinstance(why := servers.absences.get(table.id), RowferryError):
            raise why
    steps = next((each for each in servers.all if last.conn_id in (None, each.conn_id)), None)
    steps = steps or Replicator(config, servers.first.connections, last.conn_id)
    return Named(last.table, last.origin, last.target, steps)


def _in_mysql(servers: Servers, name: str, source: str | None) -> Named | None:
    """A table that is not copied may be the parent of some that are, or a copied one under a new name."""
    config, found = servers.config, []
    if config.source.has_many and source is None:
        return None
    for steps in servers.all:
        for database in steps.databases if config.source.has_many else {each.database for each in config.entries}:
            origin = origin_name(steps.conn_id, database) if config.source.has_many else None
            if _is_from(origin, database, source):
                with suppress(AccessError), steps.source() as session:
                    names = with_retries(partial(list_tables, session, database))
                    own = (each for each in names if name.lower() in (each.lower(), f"{database}.{each}".lower()))
                    schema = config.target.schema_name
                    found += [Named((database, each), origin, Target(schema, each.lower()), steps) for each in own]
    return found[0] if len(found) == 1 else None


def _is_from(origin: str | None, database: str, source: str | None) -> bool:
    return source is None or any(matches(source, each) for each in (origin or "", database))

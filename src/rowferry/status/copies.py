"""Finds the copies that MySQL or the config no longer has, so that `status` can say that nothing keeps them current."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from rowferry import waiting
from rowferry.config import Table
from rowferry.discover.catalog import Absence, Catalog
from rowferry.discover.discovery import as_configured, discover
from rowferry.discover.matching import matching_tables
from rowferry.errors import RowferryError
from rowferry.names import READ_AT
from rowferry.redshift import catalog, summaries
from rowferry.redshift.in_place.upkeep import views_of
from rowferry.redshift.session import Target
from rowferry.retries import with_retries
from rowferry.servers import Servers


@dataclass(frozen=True)
class StaleCopy:
    """Rows that the config has loaded, and that it now skips or no longer lists."""

    source: str
    target: str
    rows: int
    origin: str | None = None  # if it is one of many sources
    view: str | None = None  # one that a takeover made of it, and that so shows outdated rows


def with_loaded_tables(servers: Servers) -> Catalog:
    """Finds the patterns' tables in the ledger too, so that one which has left MySQL, or whose MySQL is down, shows."""
    config = servers.config
    if config.source.has_many or not config.patterns:
        return discover(servers)
    memory, why = as_configured(servers).memory(), cast(Absence, "vanished")
    try:
        found = discover(servers, memory=memory)
    except RowferryError as error:
        waiting.check("the list of tables")
        found, why = as_configured(servers, memory), error
    databases = {each.database for each in config.patterns}
    names = ((each, source, source.removeprefix(f"{each}.")) for each in databases for source in memory.targets)
    loaded = [(database, name) for database, source, name in names if name != source]
    present = {table.source for table in (*found.tables, *(table for table, _ in found.waiting))}
    matched = matching_tables(config, config.source.conn_ids[0], loaded, memory.targets)
    missing = [table for table in matched if table.source not in present]
    if why != "vanished":  # a pattern that has loaded nothing stands for its tables
        missing += (each for each in config.patterns if not any(table.pattern == each.label for table in missing))
    of_patterns = sorted((table for table in (*found.tables, *missing) if table.pattern), key=lambda t: t.source)
    tables = [*(table for table in config.named_tables if not table.paused), *of_patterns]
    absences = {table.id: why for table in (missing if why == "vanished" else tables)}
    return replace(found, tables=tables, absences=absences).with_paused_apart()


def stale_copies(found: Catalog) -> list[StaleCopy]:
    schema = found.config.target.schema_name
    known: Sequence[Table] = (*found.tables, *(table for table, _ in found.waiting))
    current = {(table.target, table.origin) for table in known}
    copies = {
        copy.target: copy.owner
        for copy in found.memory().copies
        if copy.exists and (copy.owner.origin or (copy.target, None) not in current)
        if copy.owner.writer in (None, found.config.writer)  # another config may well keep it current
    }
    if not copies:
        return []
    with found.servers.warehouse() as warehouse:
        columns = with_retries(lambda: catalog.columns_of(warehouse, schema, *copies))
        ours = {name: held for name, held in columns.items() if READ_AT in held}
        counts = with_retries(lambda: summaries.count_rows(warehouse, schema, ours))
        switched = [copy.target for copy in found.memory().copies if copy.has_view and copy.target in ours]
        views = with_retries(lambda: views_of(warehouse, schema, switched))
    return [
        StaleCopy(
            origin + copies[name].source[1:] if origin else copies[name].source,
            str(Target(schema, name)),
            count.rows + count.flagged_rows,
            origin,
            views.get(name),
        )
        for (name, origin), count in counts.items()
        if (name, origin) not in current
    ]

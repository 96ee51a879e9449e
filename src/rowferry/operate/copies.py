"""Finds the copies that MySQL or the config no longer has, so that `status` can say that nothing keeps them current."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from rowferry.config import Config, Table
from rowferry.errors import RowferryError, TransientError
from rowferry.names import READ_AT
from rowferry.redshift import catalog, summaries
from rowferry.redshift.session import Target
from rowferry.replicate.servers import Absence, Servers
from rowferry.retries import with_retries


@dataclass(frozen=True)
class StaleCopy:
    """Rows that the config has loaded, and that it now skips or no longer lists."""

    source: str
    target: str
    rows: int


def with_loaded_tables(servers: Servers) -> tuple[Config, Mapping[str, Absence]]:
    """Finds the patterns' tables in the ledger too, so that one which has left MySQL, or whose MySQL is down, shows."""
    servers.forget()
    steps, outage = servers.first, None
    if servers.config.source.has_many or not servers.config.patterns:
        return servers.find_tables(), servers.absences
    memory = steps.discovery.memory()
    config = servers.config.keeping_targets(memory.targets).holding(())
    try:
        config = steps.find_tables()
    except TransientError as error:
        outage = error
    databases = {each.database for each in config.patterns}
    names = ((each, source, source.removeprefix(f"{each}.")) for each in databases for source in memory.targets)
    loaded = [(database, name) for database, source, name in names if name != source]
    present = {table.source for table in (*config.tables, *(table for table, _ in config.waiting))}
    missing = [table for table in config.finding(loaded).found if table.source not in present]
    steps.config = config.holding(sorted((*config.found, *missing), key=lambda table: table.source), config.waiting)
    why: Absence = outage if isinstance(outage, RowferryError) else "vanished"
    return steps.config, {table.id: why for table in (steps.config.tables if outage else missing)}


def stale_copies(servers: Servers) -> list[StaleCopy]:
    config, schema = servers.config, servers.config.target.schema_name
    known: Sequence[Table] = (*config.tables, *(table for table, _ in config.waiting))
    current = {(table.target, table.origin) for table in known}
    copies = {
        copy.target: copy.owner
        for copy in servers.first.discovery.memory().copies
        if copy.exists and (copy.owner.origin or (copy.target, None) not in current)
    }
    if not copies:
        return []
    with servers.first.warehouse() as warehouse:
        columns = with_retries(lambda: catalog.columns_of(warehouse, schema, *copies))
        ours = {name: held for name, held in columns.items() if READ_AT in held}
        counts = with_retries(lambda: summaries.count_rows(warehouse, schema, ours))
    return [
        StaleCopy(origin + copies[name].source[1:] if origin else copies[name].source, str(Target(schema, name)), rows)
        for (name, origin), count in counts.items()
        if (name, origin) not in current and (rows := count.rows + count.flagged_rows)
    ]

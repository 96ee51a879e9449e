"""Asks MySQL which sources and tables a config matches now."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from functools import partial

from rowferry import waiting
from rowferry.config import Config
from rowferry.discover import absences
from rowferry.discover.catalog import Catalog, Listing
from rowferry.discover.matching import matching_tables, skipped_tables
from rowferry.discover.memory import Finding, Memory, recall, remember
from rowferry.discover.screening import screen
from rowferry.discover.source_columns import SourceColumns
from rowferry.errors import AccessError, RowferryError, StoppedError, TransientError
from rowferry.mysql.catalog import column_names, list_databases, list_tables
from rowferry.mysql.session import Source
from rowferry.retries import with_retries
from rowferry.servers import SERVERS_AT_ONCE, Servers

LONGEST_LISTING = timedelta(minutes=2)  # the other servers wait for it

_Found = tuple[Catalog, Sequence[Finding]]


def as_configured(servers: Servers, memory: Memory | None = None) -> Catalog:
    """Returns the tables that are known without a look at MySQL: those that the config of a lone source names."""
    config = servers.config
    remembered = waiting.once(
        "another table's look at the ledger", lambda: memory or servers.in_warehouse(partial(recall, config=config))
    )
    named = () if config.source.has_many else config.named_tables
    return Catalog(servers, remembered, SourceColumns(config, servers.connections), named).with_paused_apart()


def discover(servers: Servers, *, records: bool = False, memory: Memory | None = None) -> Catalog:
    """With many sources, a server that is down raises nothing: its tables are among the `absences`.

    A run `records` the tables that it keeps back, so that no later edit of the config lets them through unasked.
    """
    conn_ids = servers.config.source.conn_ids
    if not servers.config.source.has_many:
        return discover_on(servers, conn_ids[0], records=records, memory=memory)
    known = as_configured(servers, memory)
    answers = waiting.together([partial(_unless_down, known, each) for each in conn_ids], SERVERS_AT_ONCE)
    by_server = dict(zip(conn_ids, answers, strict=True))
    outages = {conn_id: each for conn_id, each in by_server.items() if isinstance(each, RowferryError)}
    found = [each for each in answers if not isinstance(each, RowferryError)]
    catalog = replace(
        known,
        tables=[table for each, _ in found for table in each.tables],
        waiting=[table for each, _ in found for table in each.waiting],
        listings={conn_id: listing for each, _ in found for conn_id, listing in each.listings.items()},
    )
    if records and found:
        catalog = _recorded(catalog, [finding for _, own in found for finding in own])
    return absences.with_missed_tables(catalog, outages)


def discover_on(
    servers: Servers,
    conn_id: str,
    *,
    only: Collection[str] | None = None,
    records: bool = False,
    memory: Memory | None = None,
    earlier: Catalog | None = None,
) -> Catalog:
    """Returns one server's tables: in all databases, or `only` in some.

    If MySQL lists just what it did for the `earlier` catalog, this asks nothing of the warehouse.
    """
    known = as_configured(servers, memory)
    if not (servers.config.patterns or servers.config.source.has_many):
        return earlier or known
    listing = _listing(servers, conn_id, only)
    if earlier and earlier.listings == {conn_id: listing}:
        return replace(earlier, source_columns=known.source_columns)
    catalog, findings = _screened(known, conn_id, listing)
    catalog = replace(catalog, absences=absences.told_apart_only_by_case(catalog.tables))
    return _recorded(catalog, findings) if records else catalog


def _unless_down(known: Catalog, conn_id: str) -> _Found | RowferryError:
    try:
        with waiting.deadline(LONGEST_LISTING, "the list of sources"):
            return _screened(known, conn_id, _listing(known.servers, conn_id, None))
    except StoppedError:
        waiting.check("the list of sources")  # raises if it is the whole command that has ended
        return TransientError(
            f"MySQL connection '{conn_id}' did not list its tables within {waiting.in_words(LONGEST_LISTING)}. "
            "Check that server."
        )
    except RowferryError as error:
        return error


def _listing(servers: Servers, conn_id: str, only: Collection[str] | None) -> Listing:
    servers.forget_outage(conn_id)
    with servers.source(conn_id) as source:
        return with_retries(partial(_list_sources, source, servers.config, only))


def _list_sources(source: Source, config: Config, only: Collection[str] | None) -> Listing:
    """A view is among a database's tables only if the config names it."""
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


def _screened(known: Catalog, conn_id: str, listing: Listing) -> _Found:
    config, memory = known.config, known.memory()
    present = [(database, name) for database, names in listing.items() for name in names]
    tables = [*known.with_paused_among_tables().tables, *matching_tables(config, conn_id, present, memory.targets)]
    with known.servers.source(conn_id) as source:
        skipped, look_up = skipped_tables(config, conn_id, present), partial(column_names, source)
        unread, findings = with_retries(partial(screen, config, tables, skipped, memory, look_up))
    held = {table.source for table, _ in unread}
    readable = [table for table in tables if table.source not in held or not (table.pattern or table.origin)]
    return replace(known, tables=readable, waiting=unread, listings={conn_id: listing}).with_paused_apart(), findings


def _recorded(catalog: Catalog, findings: Sequence[Finding]) -> Catalog:
    if not (new := catalog.memory().unrecorded(findings)):
        return catalog
    memory = catalog.servers.in_warehouse(partial(remember, config=catalog.config, memory=catalog.memory(), new=new))
    return replace(catalog, memory=lambda: memory)

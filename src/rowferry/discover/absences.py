"""Finds the tables of many sources that cannot be read: those that have left MySQL, never were there, or are down."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

from more_itertools import map_reduce

from rowferry.config import Config, Table
from rowferry.discover.catalog import Absence, Catalog
from rowferry.discover.matching import matching_tables, placed
from rowferry.errors import AccessError, ConfigError, RowferryError
from rowferry.model.ownership import is_same_source, owner_of
from rowferry.names import origin_name
from rowferry.redshift import ledger
from rowferry.redshift.inspection import inspect_sources
from rowferry.retries import outcome_of

_Missed = tuple[Table, Absence]


def with_missed_tables(found: Catalog, outages: Mapping[str, RowferryError]) -> Catalog:
    """Takes what the servers that are up have listed."""
    config, missed = found.config, list[_Missed]()
    loaded = found.servers.in_warehouse(lambda warehouse: ledger.loaded_sources(warehouse, config.target.schema_name))
    for conn_id in config.source.conn_ids:
        known = _loaded_tables(found, conn_id, loaded)
        if outage := outages.get(conn_id):
            stand_ins = (placed(config, entry, conn_id, entry.database) for entry in config.entries)
            missed += ((table, outage) for table in known or stand_ins)
        else:
            missed += _missed_on(found, conn_id, known)
    if not outages:
        missed += _named_in_vain(found, [table for table, why in missed if why == "vanished"])
    missed = [(table, why) for table, why in missed if not (table.paused and why == "absent")]
    tables = {table.id: table for table in (*found.tables, *(table for table, _ in missed))}
    absences = {table.id: why for table, why in missed} | told_apart_only_by_case(found.tables)
    return replace(found, tables=list(tables.values()), absences=absences).with_paused_apart()


def is_stand_in(config: Config, table: Table) -> bool:
    """Whether it is an entry of the config, in place of the unknown tables of a server that cannot be asked."""
    is_of_all = table.database == config.source.label and table.database not in config.source.databases.named
    return is_of_all or table.label == table.pattern


def in_words(table: Table, absence: Literal["vanished", "absent"]) -> str:
    what = "is no longer in MySQL, and its rows stay" if absence == "vanished" else "is not in MySQL"
    return (
        f"{table.source} {what}. If the connection's user has only lost sight of it, grant SELECT on it; otherwise add "
        f'"{table.database}.{table.name if table.has_database else "*"}" to `skip`.'
    )


def told_apart_only_by_case(present: Sequence[Table]) -> dict[str, Absence]:
    """A case-insensitive Redshift database would take each one's rows for the other's."""
    refused: dict[str, Absence] = {}
    for twins in map_reduce(present, lambda table: (table.target, str(table.origin).casefold())).values():
        if len(origins := {str(table.origin) for table in twins}) > 1:
            error = ConfigError(
                f"The sources {' and '.join(sorted(origins))} differ only in letter case, which Redshift may ignore. "
                "Rename one, or list the others by name and give it a config and a schema of its own."
            )
            refused |= {table.id: error for table in twins}
    return refused


def _loaded_tables(found: Catalog, conn_id: str, loaded: Sequence[tuple[str, str, str]]) -> list[Table]:
    """Returns the server's tables that the ledger has loads of, and the config still matches."""
    prefix, places = origin_name(conn_id, ""), {(target, origin) for target, origin, _ in loaded}
    own = ((origin, source) for _, origin, source in loaded if origin.startswith(prefix))
    names = ((origin.removeprefix(prefix), source.removeprefix(f"{origin}.")) for origin, source in own)
    tables = matching_tables(found.config, conn_id, names, found.memory().targets)
    return [table for table in tables if (table.target, table.origin) in places]


def _missed_on(found: Catalog, conn_id: str, loaded: Sequence[Table]) -> Iterator[_Missed]:
    config, servers, databases = found.config, found.servers, found.listings[conn_id]
    present = {table.id for table in (*found.present_on(conn_id), *(table for table, _ in found.waiting))}
    named = ((database, table.name) for database in databases for table in config.named_tables)
    for table in matching_tables(config, conn_id, named):
        if not table.pattern and table.id not in present:
            yield table, "absent"
    for target, gone in map_reduce((table for table in loaded if table.id not in present), servers.target).items():
        look = partial(inspect_sources, target=target, origins=[table.origin for table in gone])
        if isinstance(states := outcome_of(partial(servers.in_warehouse, look)), RowferryError):
            continue
        for table, state in zip(gone, states, strict=True):
            if state.has_rows and (owner := state.recorded.owner) and is_same_source(owner, owner_of(config, table)):
                yield table.model_copy(update={"has_database": table.database in databases}), "vanished"


def _named_in_vain(found: Catalog, vanished: Sequence[Table]) -> Iterator[_Missed]:
    """A database or a table that the config names, and that no server has or had, is more likely misspelt."""
    config, known = found.config, [*found.tables, *vanished, *(table for table, _ in found.waiting)]
    databases = {table.database for table in known}.union(*found.listings.values())
    labels, cure = {table.label for table in known}, "Check the name, its letter case and the connection's grants."
    for entry in config.entries:
        place = partial(placed, config, entry, entry.conn_id)
        for database in sorted(config.databases_of(entry).named - databases):
            if not config.skips_source_of(database, entry.name):
                yield place(database), AccessError(f"No server has the database '{database}'. {cure}")
        if not entry.pattern and entry.label not in labels:
            yield place(entry.database), AccessError(f"No source has the table {entry.source}. {cure}")

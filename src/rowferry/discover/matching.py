"""Matches a server's tables against a config's entries, and names their targets."""

from collections.abc import Iterable, Mapping

from more_itertools import map_reduce

from rowferry.config import Config, Table
from rowferry.config.models import MAX_TABLES
from rowferry.config.patterns import finds, target_names
from rowferry.errors import ConfigError
from rowferry.names import TableName, origin_name

MAX_SOURCE_TABLES = 200_000  # on one server, in all of its sources together


def matching_tables(
    config: Config, conn_id: str, present: Iterable[TableName], loaded_targets: Mapping[str, str] = {}
) -> list[Table]:
    """Leaves out the named tables of a lone source, which need not be found.

    The patterns' tables keep their `loaded_targets`, which are by `owner_name`.
    """
    matched = _entries_of(config, present)
    if len({name for _, name in matched}) > MAX_TABLES or len(matched) > MAX_SOURCE_TABLES:
        raise ConfigError(
            f"Config '{config.name}' matches over {MAX_TABLES:,} tables, or over {MAX_SOURCE_TABLES:,} in the "
            "sources of one server. Split it."
        )
    targets, found = _targets_of(config, matched, loaded_targets), []
    for (database, name), entry in sorted(matched.items()):
        prefix = "" if entry.database == config.source.label else f"{database}."
        own = {"label": prefix + name, "name": name, "target": targets[entry.database][name]} if entry.pattern else {}
        found.append(placed(config, entry, conn_id, database, **own))
    return found


def skipped_tables(config: Config, conn_id: str, present: Iterable[TableName]) -> list[Table]:
    """Returns the patterns' tables that `skip` leaves out by name, and not with their whole source."""
    named, tables = {table.name.lower() for table in config.named_tables}, []
    for database, name in present:
        entry = next((e for e in config.patterns if finds(e.name, name) and database in config.databases_of(e)), None)
        is_source_skipped = config.source.has_many and config.skips_source_of(database, name)
        if entry and config.skips(database, name) and not (is_source_skipped or name.lower() in named):
            tables.append(placed(config, entry, conn_id, database, name=name))
    return tables


def placed(config: Config, entry: Table, conn_id: str, database: str, **own: str) -> Table:
    origin = origin_name(conn_id, database) if config.source.has_many else None
    return entry.model_copy(update={"conn_id": conn_id, "database": database, "origin": origin, **own})


def _entries_of(config: Config, present: Iterable[TableName]) -> dict[TableName, Table]:
    """A named entry wins over a pattern."""
    named, matched = map_reduce(config.named_tables, lambda entry: entry.name.lower()), {}
    for database, name in present:
        entries = (*named.get(name.lower(), ()), *(each for each in config.patterns if finds(each.name, name)))
        match next((each for each in entries if database in config.databases_of(each)), None):
            case Table(pattern=str()) as entry if not config.skips(database, name):
                matched[database, name] = entry
            case Table(pattern=None) as entry if config.source.has_many and not config.skips_source_of(database, name):
                matched[database, entry.name] = entry
    return matched


def _targets_of(
    config: Config, matched: Mapping[TableName, Table], loaded_targets: Mapping[str, str]
) -> dict[str, dict[str, str]]:
    """Names the targets of the patterns' tables, by the pattern's database and the table's name."""
    names: dict[str, set[str]] = {each.database: set() for each in config.patterns}
    for (_, name), entry in matched.items():
        if entry.pattern:
            names[entry.database].add(name)

    def loaded_in(database: str) -> dict[str, str]:
        owners = {name: f"{'*' if config.source.has_many else database}.{name}" for name in names[database]}
        return {name: loaded_targets[owner] for name, owner in owners.items() if owner in loaded_targets}

    taken, history = {table.target for table in config.named_tables}, any(each.history for each in config.entries)
    targets, loaded = {}, {database: loaded_in(database) for database in names}
    taken.update(target for each in loaded.values() for target in each.values())
    for database, found in names.items():
        targets[database] = target_names(sorted(found), taken, history=history, loaded=loaded[database])
        taken.update(targets[database].values())
    return targets

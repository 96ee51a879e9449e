"""The Airflow assets of a config's tables, and their events."""

from collections.abc import Mapping, Sequence
from typing import Any
from urllib.parse import quote

from airflow.sdk import Asset, AssetAlias, Context

from rowferry.config import Config, Table
from rowferry.names import slug

Counts = dict[str, Any]


def table_asset(config: Config, target: str) -> Asset:
    """Is named by the connection's id, because the host cannot be looked up at parse time."""
    parts = config.target.conn_id, config.target.schema_name, target
    return Asset("rowferry://" + "/".join(quote(part, safe="") for part in parts))


def outlet_of(config: Config, entry: Table) -> Asset | AssetAlias:
    """A pattern's tables are not known at parse time, so an alias stands for them."""
    if entry.pattern:
        return AssetAlias(f"rowferry {slug(config.name)} {slug(entry.pattern)}")
    return table_asset(config, entry.target)


def repairs_of(config: Config) -> AssetAlias:
    """An alias, since a plain outlet would get an event from every verification."""
    return AssetAlias(f"rowferry repairs of {slug(config.name)}")


def announce_loads(context: Context, config: Config, tables: Sequence[Table], counts: Mapping[str, Counts]) -> None:
    """`counts` is by target."""
    for table in {each.target: each for each in tables if each.target in counts}.values():
        events, extra = context["outlet_events"][outlet_of(config, table)], {"cause": "load", **counts[table.target]}
        if table.pattern:
            events.add(table_asset(config, table.target), extra)
        else:
            events.extra = extra


def announce_repair(context: Context, config: Config, target: str, counts: Counts) -> None:
    context["outlet_events"][repairs_of(config)].add(table_asset(config, target), {"cause": "repair", **counts})

"""Finds the tables that runs refuse for their `where`. They cannot catch up, and an erasure must not wait for them."""

from collections.abc import Sequence

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import ConfigError
from rowferry.model.conditions import check_where
from rowferry.outcomes import errors_among
from rowferry.planning.past import describe_table
from rowferry.run.groups import commit_groups
from rowferry.run.request import Request


def by_their_where(catalog: Catalog, tables: Sequence[Table]) -> set[str]:
    """Returns their ids, and those of the tables that wait with them."""
    refusals = {table.id: _refusal(catalog, table) for table in tables}
    groups = commit_groups(catalog, Request(tables))
    return {
        id for group in groups for id in errors_among(group.with_waiting({i: refusals.get(i) for i in group.by_id}))
    }


def _refusal(catalog: Catalog, table: Table) -> ConfigError | None:
    copy = catalog.memory().copy_of(table)
    try:
        check_where(table)
        if copy and copy.withheld.rows and copy.withheld.rows.is_lost_by(table):
            describe_table(catalog, table)
    except ConfigError as error:
        return error
    return None

"""Finds the tables that runs refuse for their `where`. They cannot catch up, and an erasure must not wait for them."""

from collections.abc import Sequence

from rowferry.config import Table
from rowferry.errors import ConfigError
from rowferry.plan.conditions import check_where
from rowferry.replicate import Replicator


def by_their_where(steps: Replicator, tables: Sequence[Table]) -> set[str]:
    """Returns their ids. Under `consistent`, the other tables of the source wait with them."""
    refused = [table for table in tables if _is_refused(steps, table)]
    origins = {table.origin for table in refused if steps.config.consistent}
    return {table.id for table in refused} | {table.id for table in tables if table.origin in origins}


def _is_refused(steps: Replicator, table: Table) -> bool:
    copy = steps.discovery.memory().copy_of(table)
    try:
        check_where(table)
        if copy and copy.withheld.rows and copy.withheld.rows.is_lost_by(table):
            steps.describe(table)
    except ConfigError:
        return True
    return False

"""Sends each table's lag, rows and differences through Airflow's metrics, if those are turned on."""

import logging
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING

from airflow.sdk import conf
from airflow.sdk.observability.stats import Stats

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.names import slug

if TYPE_CHECKING:
    from rowferry.discover.catalog import Catalog

log = logging.getLogger(__name__)

_LONGEST_LOOK = timedelta(minutes=1)


def count(schema: str, table: str, counts: Mapping[str, int]) -> None:
    _send(Stats.incr, schema, table, counts)


def gauge(catalog: "Catalog", tables: Sequence[Table]) -> None:
    """Sends what `rowferry status` would show. It never fails the task."""
    if not any(conf.getboolean("metrics", name) for name in ("statsd_on", "statsd_datadog_enabled", "otel_on")):
        return
    from rowferry.status.overview import Overview
    from rowferry.status.status import table_statuses

    config, now = catalog.config, datetime.now(UTC)
    try:
        with waiting.tidying_up(), waiting.deadline(_LONGEST_LOOK):
            statuses = table_statuses(catalog, [table for table in tables if not catalog.lacks(table)], now)
    except RowferryError as error:
        log.warning("No metrics are sent. %s", error)
        return
    for each in Overview.of_all(statuses, config.zone, now):
        fresh_as_of, checks = each.stalest.fresh_as_of, [one.verification for one in each.sources if one.verification]
        values = {
            "lag_seconds": max(round((now - fresh_as_of).total_seconds()), 0) if fresh_as_of else None,
            "fresh_as_of": round(fresh_as_of.timestamp()) if fresh_as_of else None,
            "rows": each.rows,
            "differences": sum(check.differences for check in checks) if checks else None,
        }
        schema = config.target.schema_name
        _send(Stats.gauge, schema, each.target.removeprefix(f"{schema}."), values)


def _send(send: Callable[..., None], schema: str, table: str, values: Mapping[str, int | None]) -> None:
    """Plain StatsD has no tags, so Airflow by default also sends each of its metrics under a name that holds them."""
    schema, table = slug(schema), slug(table)
    for name, value in values.items():
        if value is not None:
            send(f"rowferry.{name}", value, tags={"schema": schema, "table": table})
            if conf.getboolean("metrics", "legacy_names_on"):
                send(f"rowferry.{name}.{schema}.{table}", value)

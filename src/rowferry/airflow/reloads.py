"""The `reload` field of the form that triggers a factory's DAG."""

import logging
from collections.abc import Sequence
from typing import Any

from airflow.sdk import Context, Param

from rowferry.airflow.base import Configured
from rowferry.config import Table
from rowferry.errors import ConfigError

log = logging.getLogger(__name__)

_WARNING = "Rows that only Redshift has, such as those that MySQL has purged, are discarded."


def params_of(configured: Configured) -> dict[str, Param]:
    if configured.is_one_table:
        return {"reload": Param(False, f"Rebuild the copy from MySQL. {_WARNING}", type="boolean", title="Reload")}
    are_known = not any(each.pattern for each in configured.entries)
    names = [None, *(each.target for each in configured.entries)]
    choices: dict[str, Any] = {"enum": names, "values_display": {"null": "No table"}} if are_known else {}
    description = f"A table to rebuild from MySQL, by its name in Redshift. {_WARNING}"
    return {"reload": Param(None, description, type=["null", "string"], title="Reload", **choices)}


def to_reload(context: Context, configured: Configured, tables: Sequence[Table]) -> list[str]:
    """Returns the ids of those that the run is to reload."""
    wanted = _wanted(context, configured)
    return [table.id for table in tables if wanted in (True, table.target)]


def check_reload(context: Context, configured: Configured, tables: Sequence[Table]) -> None:
    """Takes all of the DAG's tables."""
    targets = [*dict.fromkeys(table.target for table in tables)]
    if not configured.is_one_table and (name := _wanted(context, configured)) and name not in targets:
        known = ", ".join(targets[:20])
        raise ConfigError(f"This DAG has no table '{name}' to reload. Trigger it with one of these: {known}.")


def _wanted(context: Context, configured: Configured) -> object:
    """In a hand-written DAG, a parameter of that name is not ours."""
    run: Any = context["dag_run"]
    if not (configured.is_from_factory and (wanted := (run.conf or {}).get("reload"))):
        return None
    if run.clear_number:  # perhaps months later, when it would discard what MySQL has purged since
        log.warning("This run has been cleared, so it loads as usual. To reload, trigger a new one.")
        return None
    if run.run_type == "backfill":
        raise ConfigError("A reload reads the whole table, and so has no days. Backfill without it, or trigger a run.")
    return wanted

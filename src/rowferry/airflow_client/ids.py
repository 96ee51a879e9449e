"""The ids that the factory gives its DAGs, and which of them run in order. Does not import Airflow."""

from collections.abc import Iterable

from rowferry.config import Config, Table
from rowferry.model.schedule import is_more_than_daily
from rowferry.names import digest, slug

CONFIG_ASSETS = "rowferry://config/"  # followed by the config's name


def dag_id(config: Config, table: Table) -> str:
    """Only the DAG of a single table has a dot in its id, so no other can clash with it."""
    if table.shares_snapshot and not all(each.follows_log for each in config.entries):
        return f"{slug(config.name)}-consistent"
    if table.follows_log:
        suffix = "" if table.schedule == config.table_defaults.schedule else f"-{digest(table.schedule)}"
        return f"{slug(config.name)}-binlog{suffix}"
    return f"{slug(config.name)}-{slug(table.pattern)}" if table.pattern else f"{config.name}.{slug(table.target)}"


def is_loaded_alone(config: Config, table: Table) -> bool:
    """Whether its DAG has just this table, from one source."""
    return not (table.shares_snapshot or config.source.has_many or table.follows_log or table.pattern)


def runs_in_order(config: Config, table: Table) -> bool:
    """Whether a run of its DAG waits for the one before, so that a failed run holds back the next."""
    wanted = not is_more_than_daily(table.schedule) if table.depends_on_past is None else table.depends_on_past
    return wanted and is_loaded_alone(config, table)


def verify_dag_id(config: Config, schedule: str) -> str:
    """Returns a verify DAG's id. It has no dot, so it cannot clash with the id of a table's DAG."""
    suffix = "" if schedule == config.defaults.verify_schedule else f"-{digest(schedule)}"
    return f"{slug(config.name)}-verify{suffix}"


def verify_dag_ids(config: Config, tables: Iterable[Table]) -> set[str]:
    return {verify_dag_id(config, each.repair_schedule) for each in tables if each.repair_schedule}

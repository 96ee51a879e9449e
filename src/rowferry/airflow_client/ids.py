"""The ids that the factory gives its DAGs. Does not import Airflow, so that the command line can use it."""

from rowferry.config import Config, Table
from rowferry.names import digest, slug


def dag_id(config: Config, table: Table) -> str:
    """Only the DAG of a single table has a dot in its id, so no other can clash with it."""
    if config.consistent and not all(each.follows_log for each in config.entries):
        return f"{slug(config.name)}-consistent"
    if table.follows_log:
        return f"{slug(config.name)}-binlog"
    return f"{slug(config.name)}-{slug(table.pattern)}" if table.pattern else f"{config.name}.{slug(table.target)}"


def runs_in_order(config: Config, dag_id: str) -> bool:
    """Whether a failed run holds back the next, as it does only in the DAG of a single table with one source."""
    return "." in dag_id and not config.source.has_many


def verify_dag_id(config: Config, schedule: str) -> str:
    """Returns a verify DAG's id. It has no dot, so it cannot clash with the id of a table's DAG."""
    suffix = "" if schedule == config.defaults.verify_schedule else f"-{digest(schedule)}"
    return f"{slug(config.name)}-verify{suffix}"

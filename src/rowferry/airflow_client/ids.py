"""The ids that the factory gives its DAGs. Does not import Airflow, so that the command line can use it."""

from rowferry.config import Config, Table
from rowferry.names import digest, slug


def dag_id(config: Config, table: Table) -> str:
    return binlog_dag_id(config) if table.follows_log else f"{config.name}.{slug(table.target)}"


def binlog_dag_id(config: Config) -> str:
    """Returns the id of the DAG that all `binlog` tables share. It has no dot, since a table may be called binlog."""
    return f"{slug(config.name)}-binlog"


def runs_in_order(dag_id: str) -> bool:
    """Whether a failed run holds back the next, as it does only in the DAG of a single table."""
    return "." in dag_id


def verify_dag_id(config: Config, schedule: str) -> str:
    """Returns a verify DAG's id. It has no dot, so it cannot clash with the id of a table's DAG."""
    suffix = "" if schedule == config.defaults.verify_schedule else f"-{digest(schedule)}"
    return f"{slug(config.name)}-verify{suffix}"

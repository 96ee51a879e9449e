"""Dates in the templates of hand-written DAGs."""

import jinja2
import pendulum
from airflow.sdk import Context
from jinja2 import nodes

from rowferry.airflow.execution import failure

_RUN_ATTRIBUTES = {"logical_date", "data_interval_start", "data_interval_end"}
_DATE_VARIABLES = {*_RUN_ATTRIBUTES, "execution_date", "ds", "ds_nodash", "ts", "ts_nodash", "ts_nodash_with_tz"}


class _ExecutionDate(pendulum.DateTime):
    def __str__(self) -> str:
        # With an offset, MySQL would convert the time and MariaDB would cut the offset off with a warning.
        return self.naive().isoformat(" ")


def with_execution_date(context: Context) -> Context:
    """Adds `execution_date`, Airflow 2's name for the logical date. It is in UTC, like our MySQL sessions."""
    moment = context.get("logical_date")
    if moment is None:
        return context
    return {**context, "execution_date": _ExecutionDate.instance(moment).in_timezone("UTC")}  # type: ignore[typeddict-unknown-key]


def uses_date(template: str, environment: jinja2.Environment) -> bool:
    if template.endswith(".sql") and environment.loader:
        template = environment.loader.get_source(environment, template)[0]
    tree = environment.parse(template)
    return any(each.name in _DATE_VARIABLES for each in tree.find_all(nodes.Name)) or any(
        each.attr in _RUN_ATTRIBUTES for each in tree.find_all(nodes.Getattr)
    )


def no_date_error(context: Context) -> BaseException:
    return failure(
        "This task's templates use the run's date, and the run was triggered without one. Name the day to load: "
        f"airflow dags trigger {context['dag_run'].dag_id} --logical-date YYYY-MM-DD"
    )


def check_day_has_ended(context: Context) -> None:
    run = context["dag_run"]
    if run.run_type == "scheduled" and run.data_interval_start == run.data_interval_end:
        raise failure(
            "The query uses the run's date, but this DAG's schedule has no data interval, so that date is the day "
            "that has just begun and most of its rows would never be loaded. Give the DAG "
            'schedule=CronDataIntervalTimetable("0 0 * * *", timezone="UTC"), from airflow.sdk.'
        )

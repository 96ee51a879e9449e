"""The producers as Airflow tasks. Each imports its step when it runs, so that parsing a DAG stays light."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta
from typing import Any

from airflow.providers.standard.operators.trigger_dagrun import TriggerDagRunOperator
from airflow.sdk import CronDataIntervalTimetable, Param, get_current_context, task

from rowferry.airflow.execution import task_connections
from rowferry.airflow.waits import SENSOR_ARGUMENTS, not_yet
from rowferry.producers.settings import Settings

_EVERY_DAG: dict[str, Any] = {
    "start_date": datetime(2026, 1, 1, tzinfo=UTC),
    "catchup": False,
    "default_args": {"retries": 2, "retry_delay": timedelta(minutes=1), "execution_timeout": timedelta(hours=2)},
    "tags": ["rowferry", "producer"],
}
# With a data interval, the logical date is the day that has just ended.
DAILY = {**_EVERY_DAG, "schedule": CronDataIntervalTimetable("0 0 * * *", timezone="UTC")}
# Unpaused from the start, since a paused DAG would leave triggered runs queued forever.
TRIGGERED = {**_EVERY_DAG, "schedule": None, "is_paused_upon_creation": False}
FILE_TO_TAKE = {
    "day": Param(
        None, "By default, the latest day that has a file.", type=["null", "string"], format="date", title="Day"
    ),
    "path": Param(
        None, "The file that the step before wrote, if its day has several.", type=["null", "string"], title="Path"
    ),
}


@contextmanager
def _settings() -> Iterator[Settings]:
    """Yields the task's settings. An error that would only repeat fails the task without retries."""
    with task_connections(get_current_context()["task"].execution_timeout) as connections:
        yield Settings(connections)


def _day() -> date:
    """The logical date; for a manual run without one, the day on which it was started."""
    run = get_current_context()["dag_run"]
    return (run.logical_date or run.run_after).astimezone(UTC).date()


def _chosen_file(settings: Settings, extension: str) -> str:
    from rowferry.producers.sensors import steps

    context = get_current_context()
    conf = context["dag_run"].conf or {}
    day = conf.get("day") if "day" in context["params"] else str(_day())  # a dated run must take no other day's file
    return str(conf.get("path") or steps.file_of(settings, day, extension))


def hand_over(path: Any, to: str) -> TriggerDagRunOperator:
    """Triggers a run with no logical date: a DAG has one run per date, and clearing that would keep its old `conf`."""
    return TriggerDagRunOperator(
        task_id=f"trigger_{to}", trigger_dag_id=to, conf={"path": path}, logical_date=None, fail_when_dag_is_paused=True
    )


@task(task_id="produce")
def produce_nps() -> None:
    from rowferry.producers import nps

    with _settings() as settings:
        nps.produce_nps(settings, _day())


@task(task_id="create_table")
def create_sensor_table() -> None:
    from rowferry.producers.sensors import table

    with _settings() as settings:
        table.create_table(settings)


@task(task_id="extract")
def extract_readings() -> str:
    from rowferry.producers.sensors import steps

    with _settings() as settings:
        return steps.extract(settings, _day())


@task(task_id="transform")
def transform_readings(path: str | None = None) -> str:
    from rowferry.producers.sensors import steps

    with _settings() as settings:
        return steps.transform(settings, path or _chosen_file(settings, "json")).path


@task(task_id="load")
def load_readings(path: str | None = None) -> None:
    from rowferry.producers.sensors import steps

    with _settings() as settings:
        steps.load(settings, path or _chosen_file(settings, "csv"))


@task.sensor(**SENSOR_ARGUMENTS)
def wait_for_file() -> bool:
    from rowferry.producers.history.places import places

    with _settings() as settings:
        file = places(settings, _day()).day_file
        return file.exists() or not_yet(
            get_current_context(),
            f"There is no file at {file} yet. Put it there with `rowferry produce history FILE --date {_day()} "
            "--place-only`; to try the DAG, write `--sample` for FILE.",
        )


@task(task_id="create_tables")
def create_history_tables() -> None:
    from rowferry.producers.history import tables

    with _settings() as settings:
        tables.create_tables(settings)


@task(multiple_outputs=False)
def load_raw() -> dict[str, Any]:
    from rowferry.producers.history import tables

    with _settings() as settings:
        return asdict(tables.load_raw(settings, _day()))


@task(multiple_outputs=False)
def load_typed(staged: dict[str, Any]) -> dict[str, Any]:
    from rowferry.producers.history import tables

    with _settings() as settings:
        return asdict(tables.load_typed(settings, _day(), tables.Staged(**staged)))


@task
def mark_done(imported: dict[str, Any]) -> None:
    from rowferry.producers.history import tables

    with _settings() as settings:
        tables.mark_imported(settings, _day(), tables.Staged(**imported))


@task.sensor(**SENSOR_ARGUMENTS)
def wait_for_import() -> bool:
    from rowferry.producers.history.places import is_imported

    with _settings() as settings:
        return is_imported(settings, _day()) or not_yet(
            get_current_context(),
            f"The history of {_day()} has not been imported yet. Unpause command_history_import, and for an earlier "
            f"day run `airflow dags trigger command_history_import --logical-date {_day()}`.",
        )


@task
def write_parquet() -> None:
    from rowferry.producers.history import parquet

    with _settings() as settings:
        parquet.export_day(settings, _day())

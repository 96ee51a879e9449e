"""Waits for the DAG that fills a table."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from zoneinfo import ZoneInfo

from airflow.sdk import BaseSensorOperator, Context
from airflow.sdk.exceptions import AirflowRuntimeError

from rowferry.airflow.base import Configured
from rowferry.airflow.runs import interval_of
from rowferry.airflow.waits import SENSOR_ARGUMENTS, gives_up_at, not_yet
from rowferry.airflow_client.ids import runs_in_order
from rowferry.airflow_client.internals.other_runs import latest_run_before
from rowferry.airflow_client.internals.task_log import without_traceback
from rowferry.errors import TransientError
from rowferry.model.window import Interval, day_of, end_of, start_of

_LONGEST_ZONE_SHIFT = timedelta(hours=12)  # how long after our day the producer's same day may end


def run_for(interval: Interval, zone: ZoneInfo, latest_before: Callable[[datetime], Any]) -> Any:
    """Returns the producer's run that corresponds to our interval, or None if there is none yet.

    If both are daily, it is the run that covers our midday, so a different hour or zone does not shift the day. If the
    producer is more frequent, it is its last run in our interval. A run with no interval matches on its logical day.
    Among several matches, an unfinished run wins, and otherwise the one started last.
    """
    day = day_of(interval.start, zone)
    day_end = max(interval.end, end_of(day, zone))
    before, runs = day_end + _LONGEST_ZONE_SHIFT, list[Any]()
    while run := latest_before(before):
        before, filled = run.logical_date, _filled_by(run)
        if filled is None:
            if run.logical_date >= day_end:
                continue
            if run.logical_date >= start_of(day, zone) and not runs:
                return run
            break
        middle = interval.end - min(filled.end - filled.start, interval.end - interval.start) / 2
        if filled.end <= middle:
            break
        if filled.start <= middle:
            runs.append(run)
    return max(runs, key=lambda run: (run.state in ("queued", "running"), run.run_after), default=None)


def _filled_by(run: Any) -> Interval | None:
    """Returns the interval containing the logical date. A manual run gets an earlier one, so it is shifted."""
    start, end = run.data_interval_start, run.data_interval_end
    if not (start and end and start < end):
        return None
    shift = (run.logical_date - start) // (end - start) * (end - start)
    return Interval(start + shift, end + shift)


class ProducerSensor(BaseSensorOperator):
    """Waits for the producer's run."""

    def __init__(self, *, producer: str, configured: Configured, **kwargs: Any) -> None:
        super().__init__(**SENSOR_ARGUMENTS | kwargs)
        self.producer, self.configured = producer, configured

    def poke(self, context: Context) -> bool:
        if awaited := self._awaited_producer(context):
            return not_yet(context, awaited)
        # `depends_on_past` would hold the next task without a word. At the deadline, it is left to do so.
        if (awaited := self._awaited_earlier_run(context)) and datetime.now(UTC) < gives_up_at(context):
            self.log.info("%s", awaited)
            return False
        return True

    def _awaited_producer(self, context: Context) -> str | None:
        interval, zone, producer = interval_of(context, self.configured), self.configured.config.zone, self.producer
        if interval is None or interval.end > datetime.now(UTC):
            self.log.info("This run is for no finished day, so it takes the rows that are there now.")
            return None
        day, run = day_of(interval.start, zone), run_for(interval, zone, partial(latest_run_before, producer))
        if run is None:
            return (
                f"{producer} has no run for {day} yet.{self._if_paused(context)} Airflow starts only the latest day "
                f"by itself. For an earlier one, backfill it or run `airflow dags trigger {producer} --logical-date "
                f"{day}`. If the table was filled some other way, mark this task as successful."
            )
        if run.state == "failed":  # retried, so that there is time to clear the producer's run
            raise without_traceback(
                TransientError(f"Run {run.run_id} of {producer} failed. Clear it, and then this task.")
            )
        said = f"Run {run.run_id} of {producer} is {run.state.value}."
        if run.state != "success":
            return said + self._if_paused(context)
        self.log.info("%s", said)
        return None

    def _awaited_earlier_run(self, context: Context) -> str | None:
        run, config = context["dag_run"], self.configured.config
        if not (run.run_type == "manual" and run.logical_date and runs_in_order(config, self.configured.entries[0])):
            return None
        earlier = latest_run_before(run.dag_id, run.logical_date)
        while earlier and config.catchup and earlier.run_type == "manual":  # as `depends_on_past` does
            earlier = latest_run_before(run.dag_id, earlier.logical_date)
        if not earlier or earlier.state == "success":
            return None
        states = context["ti"].get_task_states(dag_id=run.dag_id, run_ids=[earlier.run_id]).get(earlier.run_id, {})
        if all(states.get(task_id) in ("success", "skipped") for task_id in ("extract", "load")):
            return None
        if earlier.state == "failed":
            cause = "That run has failed; fix the cause in its log, and clear it."
        elif states.get(self.task_id) not in ("success", "skipped"):
            cause = f"That run is waiting for {self.producer}, and its log says more.{self._if_paused(context)}"
        else:
            cause = "That run has not ended yet."
        return (
            f"This run is blocked by the run {earlier.run_id}, since the days load in order. {cause} To load at once, "
            "trigger this DAG with an empty logical date."
        )

    def _if_paused(self, context: Context) -> str:
        try:
            is_paused = context["ti"].get_dag(self.producer).is_paused
        except AirflowRuntimeError:
            unknown = TransientError(f"Airflow knows no DAG '{self.producer}'. Correct `wait_for` in the config.")
            raise without_traceback(unknown) from None
        return f" {self.producer} is paused: run `airflow dags unpause {self.producer}`." if is_paused else ""

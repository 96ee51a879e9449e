"""Works out which interval an Airflow run covers, and whether its backfill has more runs to come."""

from datetime import datetime

from airflow.sdk import Context
from croniter import croniter

from rowferry.airflow.base import Configured
from rowferry.airflow_client.internals.other_runs import latest_run_before
from rowferry.model.window import TICK, Interval

_DAILY = "0 0 * * *"


def interval_of(context: Context, configured: Configured) -> Interval | None:
    """Returns the interval that contains the logical date, or None (meaning up to now) if the run has no date."""
    run, cron, zone = context["dag_run"], configured.schedule or _DAILY, configured.config.zone
    if run.logical_date is None:
        return None
    start, end = run.data_interval_start, run.data_interval_end
    if not (start and end and start <= run.logical_date < end):
        # A manual run's interval may not contain its date, and a plain cron schedule gives an empty interval.
        times = croniter(cron, run.logical_date.astimezone(zone))
        end, start = times.get_next(datetime), times.get_prev(datetime)
    return Interval.of_schedule(start, end, cron, zone)


def backfill_goes_on(context: Context) -> bool:
    """Whether this run belongs to a backfill whose next run is still to finish."""
    run = context["dag_run"]
    if run.run_type != "backfill" or run.data_interval_end is None:
        return False
    following = latest_run_before(run.dag_id, run.data_interval_end + TICK)
    return bool(
        following
        and following.run_id != run.run_id
        and following.run_type == "backfill"
        and following.state in ("queued", "running")
    )

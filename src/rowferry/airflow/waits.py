"""What all of our sensors share. They free their worker between looks, and need no triggerer."""

import logging
from datetime import UTC, datetime, timedelta
from typing import Any

from airflow.sdk import Context

from rowferry.airflow.execution import failure
from rowferry.waiting import in_words

log = logging.getLogger(__name__)

LONGEST_WAIT = timedelta(days=1)
# The first pause is 15 s or more: Airflow fails a sensor that is due before its last exit is reported.
SENSOR_ARGUMENTS: dict[str, Any] = {
    "mode": "reschedule",
    "poke_interval": 30,
    "exponential_backoff": True,
    "max_wait": timedelta(minutes=5),
    "timeout": LONGEST_WAIT,
}


def gives_up_at(context: Context) -> datetime:
    began = context["ti"].get_first_reschedule_date(context) or datetime.now(UTC)
    return began.astimezone(UTC) + _patience(context)


def not_yet(context: Context, cause_and_cure: str) -> bool:
    """Logs why the sensor has to wait, and returns False. Fails the task once its time is up."""
    if (end := gives_up_at(context)) <= datetime.now(UTC):
        raise failure(
            f"Gave up after {in_words(_patience(context))}. {cause_and_cure} Once that is settled, clear this task."
        )
    log.info("%s This task keeps looking, and gives up at %s UTC.", cause_and_cure, f"{end:%Y-%m-%d %H:%M}")
    return False


def _patience(context: Context) -> timedelta:
    sensor: Any = context["task"]
    return timedelta(seconds=sensor.timeout)

"""When a table's loads are due."""

from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from croniter import croniter

from rowferry.config import Config, Table
from rowferry.model.window import start_of

_CLOCK_SKEW = timedelta(minutes=1)  # reads are timed by the warehouse's clock, and schedules by Airflow's


def latest_tick(schedule: str, zone: ZoneInfo, moment: datetime) -> datetime:
    """The last scheduled time at or before `moment`."""
    just_after = moment.astimezone(UTC).replace(second=30, microsecond=0)
    return croniter(schedule, just_after.astimezone(zone)).get_prev(datetime).astimezone(UTC)


def due_at(config: Config, table: Table, now: datetime) -> datetime | None:
    """The latest scheduled time whose load should have arrived by now."""
    if table.schedule is None:
        return None
    due = latest_tick(table.schedule, config.zone, now - config.overdue_after)
    return due if due > start_of(config.start_date, config.zone) else None  # not due until the first interval ends


def is_overdue(fresh_as_of: datetime | None, due: datetime | None) -> bool:
    return bool(fresh_as_of and due and fresh_as_of + _CLOCK_SKEW < due)


@cache
def is_more_than_daily(schedule: str | None) -> bool:
    minutes_and_hours = croniter.expand(schedule)[0][:2] if schedule else ()
    return any(len(values) > 1 or values == ["*"] for values in minutes_and_hours)

"""When a table's loads are due."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from zoneinfo import ZoneInfo

from croniter import croniter

from rowferry.config import Config
from rowferry.model.window import MAX_SKEW, start_of


def latest_tick(schedule: str, zone: ZoneInfo, moment: datetime) -> datetime:
    """The last scheduled time at or before `moment`."""
    just_after = moment.astimezone(UTC).replace(second=30, microsecond=0)
    return croniter(schedule, just_after.astimezone(zone)).get_prev(datetime).astimezone(UTC)


def next_tick(schedule: str, zone: ZoneInfo, moment: datetime) -> datetime:
    """The first scheduled time after `moment`."""
    return croniter(schedule, moment.astimezone(zone)).get_next(datetime).astimezone(UTC)


def due_at(config: Config, schedule: str | None, now: datetime) -> datetime | None:
    """The latest scheduled time whose load should have arrived by now."""
    if schedule is None:
        return None
    due = latest_tick(schedule, config.zone, now - config.overdue_after)
    return due if due > start_of(config.start_date, config.zone) else None  # not due until the first interval ends


@dataclass(frozen=True)
class Due:
    """The time that a copy should have reached."""

    at: datetime | None
    leeway: timedelta = MAX_SKEW  # reads are timed by the warehouse's clock, and schedules by Airflow's

    @classmethod
    def within(cls, max_lag: timedelta, now: datetime) -> "Due":
        return cls(now - max_lag, leeway=timedelta(0))  # a lag is measured by one clock, MySQL's

    def is_missed_by(self, fresh_as_of: datetime | None) -> bool:
        return bool(fresh_as_of and self.at and fresh_as_of + self.leeway < self.at)


@cache
def is_more_than_daily(schedule: str | None) -> bool:
    minutes_and_hours = croniter.expand(schedule)[0][:2] if schedule else ()
    return any(len(values) > 1 or values == ["*"] for values in minutes_and_hours)

"""Decides a table's state, for `status`, the page in Airflow and `follow` alike. "ok" means known to be current."""

from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from rowferry.config import Config
from rowferry.model.schedule import Due, due_at
from rowferry.waiting import in_words

# Worst first. A table is "unknown" while what was last seen of it is too old to tell.
State = Literal["failed", "differs", "overdue", "unknown", "never loaded", "vanished", "waiting", "paused", "ok"]


def state_of(fresh_as_of: datetime | None, due: Due, *, has_failed: bool = False, differs: bool = False) -> State:
    if has_failed:
        return "failed"
    if fresh_as_of is None:
        return "never loaded"
    if due.is_missed_by(fresh_as_of):
        return "overdue"
    return "differs" if differs else "ok"


def is_sound(state: str) -> bool:
    """A pause is the user's wish, and wakes nobody."""
    return state in ("ok", "paused")


def due_of(config: Config, schedule: str | None, max_lag: timedelta | None, now: datetime) -> Due:
    """A table that has a `max_lag` goes by that, and any other by its schedule."""
    return Due.within(max_lag, now) if max_lag else Due(due_at(config, schedule, now))


def why_overdue(due: Due, max_lag: timedelta | None, zone: ZoneInfo) -> str:
    if max_lag or not due.at:
        return f"it is further behind than its `max_lag` of {in_words(max_lag or timedelta())}."
    return f"the load of {in_zone(due.at, zone)} has not arrived."


def in_zone(moment: datetime, zone: ZoneInfo) -> str:
    return f"{moment.astimezone(zone):%Y-%m-%d %H:%M %Z}"

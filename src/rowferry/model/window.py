"""Computes the window: the range of cursor values that a run reads."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from croniter import croniter
from more_itertools import consecutive_groups, minmax

DAY = timedelta(days=1)
TICK = timedelta(microseconds=1)
MAX_SKEW = timedelta(minutes=1)  # the most that two correct clocks are assumed to differ
# Dates a little inside Python's range, so that neither a time zone nor a lookback can push one out of it.
FIRST_DAY, LAST_DAY = date(1, 1, 3), date(9999, 12, 29)
BEGINNING = datetime.combine(FIRST_DAY, time(), UTC)


@dataclass(frozen=True)
class Interval:
    """A run's half-open data interval. `newest` means that no later interval has ended yet."""

    start: datetime
    end: datetime
    newest: bool = False

    @classmethod
    def of_days(cls, first: date, last: date, zone: ZoneInfo) -> "Interval":
        today = datetime.now(zone).date()
        return cls(start_of(first, zone), end_of(last, zone), newest=last >= today - DAY)

    @classmethod
    def of_schedule(cls, start: datetime, end: datetime, cron: str, zone: ZoneInfo) -> "Interval":
        next_end = croniter(cron, end.astimezone(zone)).get_next(datetime)
        return cls(start.astimezone(UTC), end.astimezone(UTC), newest=next_end > datetime.now(UTC))


@dataclass(frozen=True)
class Span:
    """A half-open range of cursor values; None is an open end."""

    lower: datetime | None = None
    upper: datetime | None = None

    def outside(self, other: "Span") -> list["Span"]:
        """Returns the parts of this span that lie before and after `other`."""
        before = other.lower and Span(self.lower, min(other.lower, self.upper or other.lower))
        after = other.upper and Span(max(other.upper, self.lower or other.upper), self.upper)
        return [
            each for each in (before, after) if each and not (each.lower and each.upper and each.lower >= each.upper)
        ]


def joined(spans: Iterable[Span]) -> list[Span]:
    """Returns the fewest spans that cover these."""
    found: list[Span] = []
    for span in sorted(spans, key=lambda span: span.lower or BEGINNING - TICK):
        if found and not (span.lower and found[-1].upper and span.lower > found[-1].upper):
            last = found.pop()
            span = Span(last.lower, last.upper and span.upper and max(last.upper, span.upper))
        found.append(span)
    return found


def from_wall_clock(wall: datetime, zone: ZoneInfo) -> datetime:
    """Converts a local time to UTC, choosing the earlier instant if a clock change makes it ambiguous."""
    wall = min(max(wall, datetime.combine(FIRST_DAY, time())), datetime.combine(LAST_DAY, time()))
    return min(wall.replace(tzinfo=zone, fold=fold).astimezone(UTC) for fold in (0, 1))


def start_of(day: date, zone: ZoneInfo) -> datetime:
    return datetime.combine(min(max(day, FIRST_DAY), LAST_DAY), time(), zone).astimezone(UTC)


def end_of(day: date, zone: ZoneInfo) -> datetime:
    return start_of(min(day, LAST_DAY) + DAY, zone)


def day_of(instant: datetime, zone: ZoneInfo) -> date:
    return instant.astimezone(zone).date()


def spans_of(days: Iterable[date], zone: ZoneInfo) -> list[Span]:
    """Returns the fewest spans covering these days. The calendar's first and last days (placeholders) stay open."""
    ordered = sorted({min(max(day, FIRST_DAY), LAST_DAY) for day in days})
    return [
        Span(None if first == FIRST_DAY else start_of(first, zone), None if last == LAST_DAY else end_of(last, zone))
        for first, last in map(minmax, consecutive_groups(ordered, date.toordinal))
    ]


def span_to_read(
    interval: Interval | None,
    *,
    mark: datetime | None,
    lookback: timedelta,
    whole_days: bool,
    zone: ZoneInfo,
    loaded_until: datetime | None = None,
) -> Span:
    """Returns the window; no interval means up to now. Rows up to an invalidated mark, `loaded_until`, are reread."""
    lower = None
    if mark is not None:
        lower = min(mark, interval.start) if interval else mark
        lower = None if lower - start_of(FIRST_DAY, zone) <= lookback + DAY else lower - lookback
    if lower is not None:
        local = lower.astimezone(zone)
        # In the hour before the clocks go back, rows yet to be written will have earlier local times.
        lower -= abs(local.replace(fold=1).astimezone(UTC) - lower)
    upper = None
    if interval and (whole_days or not interval.newest):
        upper = interval.end
        if mark is None and loaded_until is not None:
            upper = max(upper, loaded_until + TICK)
    if whole_days:
        lower = lower and start_of(day_of(lower, zone), zone)
        upper = upper and end_of(day_of(upper - TICK, zone), zone)
    return Span(lower, upper)

"""Estimates for how many hours a month a config keeps Redshift Serverless awake, which is what AWS bills."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import product, takewhile
from math import ceil

from croniter import croniter

from rowferry.config import Config, Table
from rowferry.run.pace import DAY_SECONDS, LEAST_BILLED_SECONDS, Pace
from rowferry.waiting import in_words

HOURS_IN_A_MONTH = 730

# Assumptions: none of these times was measured on Redshift.
_LOAD_SECONDS, _BINLOG_TABLE_SECONDS, _POLLED_TABLE_SECONDS, _VERIFIED_TABLE_SECONDS = 10, 1, 5, 30
_EXAMPLE_RPUS, _EXAMPLE_DOLLARS_FOR_AN_RPU_HOUR = 8, 0.375
_DAYS_IN_A_YEAR = 365

_ASSUMPTIONS = (
    f"This assumes that every load has changes and takes {_LOAD_SECONDS} s, plus {_BINLOG_TABLE_SECONDS} s for each "
    f"`binlog` table and {_POLLED_TABLE_SECONDS} s for each other; that verifying takes {_VERIFIED_TABLE_SECONDS} s a "
    f"table; that each waking is billed for at least {LEAST_BILLED_SECONDS} s; and that the config's DAGs are on."
)

_Work = Mapping[str, float]  # the seconds that each tick of a cron line takes


@dataclass(frozen=True)
class AwakeHours:
    """In a month. The parts may add up to more than the total, since work at the same time is billed once."""

    total: float
    following: float | None
    schedules: float
    verifications: float
    period: float  # the seconds between two loads of `follow`

    @property
    def is_most_of_the_month(self) -> bool:
        return self.total > HOURS_IN_A_MONTH / 2

    @property
    def cure(self) -> str:
        """For the largest part."""
        cures = {
            "Raise `max_lag`, or the `--interval` of `follow`": self.following or 0,
            "Choose a rarer `schedule`, or `null` for tables that `follow` loads": self.schedules,
            "Choose a rarer `verify_schedule`": self.verifications,
        }
        return f"{max(cures, key=cures.__getitem__)}, to let it sleep."

    def __str__(self) -> str:
        parts = [f"{rounded(self.schedules)} for scheduled runs", f"{rounded(self.verifications)} for verifications"]
        if self.following is not None:
            every = in_words(timedelta(seconds=self.period))
            parts.insert(0, f"{rounded(self.following)} for `follow`, which loads every {every}")
        dollars = self.total * _EXAMPLE_RPUS * _EXAMPLE_DOLLARS_FOR_AN_RPU_HOUR
        return (
            f"This config keeps Redshift Serverless awake for about {rounded(self.total)} hours a month: "
            f"{'; '.join(parts)}. That is ${dollars:,.0f} at {_EXAMPLE_RPUS} RPUs and "
            f"${_EXAMPLE_DOLLARS_FOR_AN_RPU_HOUR} an RPU-hour. {_ASSUMPTIONS}"
        )


def awake_hours(config: Config, tables: Sequence[Table], followed: Sequence[Table], pace: Pace) -> AwakeHours:
    """`tables` are all that the config has found, and `followed` those that `follow` is to load."""
    runs = {
        schedule: _load_seconds([table for table in tables if table.schedule == schedule])
        for schedule in {each.schedule for each in config.entries if not each.paused}
        if schedule
    }
    counts = Counter(table.repair_schedule for table in tables)
    checks = {schedule: count * _VERIFIED_TABLE_SECONDS for schedule, count in counts.items() if schedule}
    load_seconds = _load_seconds(followed)
    period = max(pace.period(load_seconds), load_seconds)
    loads = _loads_of_a_day(config, period, load_seconds) if followed else {}
    return AwakeHours(
        total=_hours([runs, checks], loads),
        following=_hours([], loads) if followed else None,
        schedules=_hours([runs], {}),
        verifications=_hours([checks], {}),
        period=period,
    )


def _load_seconds(tables: Sequence[Table]) -> float:
    """The sources of one target share its statements."""
    by_target = {each.target: _BINLOG_TABLE_SECONDS if each.follows_log else _POLLED_TABLE_SECONDS for each in tables}
    return _LOAD_SECONDS + sum(by_target.values())


def _loads_of_a_day(config: Config, period: float, load_seconds: float) -> dict[float, float]:
    """By their second of the config's day. They count from midnight in UTC."""
    offset = (datetime.now(config.zone).utcoffset() or timedelta(0)).total_seconds()
    return {offset % period + number * period: load_seconds for number in range(ceil(DAY_SECONDS / period))}


def _hours(scheduled: Sequence[_Work], daily: Mapping[float, float]) -> float:
    """Averages over a year, since a schedule may be monthly or rarer."""
    ticks = [each for work in scheduled for each in work.items()]
    days = [set(_days_of(schedule)) for schedule, _ in ticks]
    year = (_first_day().date() + timedelta(days=number) for number in range(_DAYS_IN_A_YEAR))
    kinds_of_day = Counter(tuple(tick for tick, own in zip(ticks, days, strict=True) if day in own) for day in year)
    seconds = 0.0
    for due, count in kinds_of_day.items():
        work = defaultdict(float, daily)
        for schedule, duration in due:
            for second in _seconds_of(schedule):
                work[second] += duration
        seconds += count * _billed_seconds(work)
    return min(seconds / 3600 / 12, HOURS_IN_A_MONTH)


def _billed_seconds(work: Mapping[float, float]) -> float:
    """Takes durations by their start. Work that finds the warehouse busy waits for its turn."""
    billed = busy_until = billed_until = 0.0
    for start, duration in sorted(work.items()):
        busy_until = max(busy_until, start) + duration
        end = max(busy_until, start + LEAST_BILLED_SECONDS)
        billed += end - max(billed_until, start)
        billed_until = end
    return billed


def _first_day() -> datetime:
    return datetime(date.today().year, 1, 1)


def _days_of(schedule: str) -> Iterator[date]:
    at_midnight, first = " ".join(["0", "0", *schedule.split()[2:]]), _first_day()
    ticks = croniter(at_midnight, first - timedelta(minutes=1)).all_next(datetime)
    return (each.date() for each in takewhile(lambda tick: tick.year == first.year, ticks))


def _seconds_of(schedule: str) -> Iterator[int]:
    """The seconds of the day at which it ticks."""
    fields = zip(croniter.expand(schedule)[0], (60, 24), strict=False)
    minutes, hours = (range(count) if values == ["*"] else map(int, values) for values, count in fields)
    return (3600 * hour + 60 * minute for hour, minute in product(hours, minutes))


def rounded(hours: float) -> str:
    return f"{hours:.0f}" if hours >= 10 or not hours else f"{max(hours, 0.1):.1f}"

"""One class for each kind of cursor column: date, date text, local time, 14 digits, instant and epoch time."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, ClassVar, Literal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.model.window import DAY, day_of, from_wall_clock, start_of

# As the ledger stores them.
KindName = Literal["date", "wall_clock", "instant", "day_text", "digits", "epoch", "epoch_ms", "epoch_us"]
EPOCH_KINDS: dict[str, KindName] = {"seconds": "epoch", "milliseconds": "epoch_ms", "microseconds": "epoch_us"}

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_LAST_EPOCH_TIME = timedelta(seconds=253_402_000_000)  # late in the year 9999


@dataclass(frozen=True)
class CursorKind(ABC):
    zone: ZoneInfo  # the config's `timezone`
    lowest: ClassVar[str | int]  # anything below this is a zero value, and leaves the row without a date
    is_whole_day: ClassVar[bool] = False
    depends_on_zone: ClassVar[bool] = True
    may_be_no_date: ClassVar[bool] = False

    @abstractmethod
    def instant(self, value: Any) -> datetime | None:
        """Converts a value to an instant, or to None if it is zero. Raises ValueError if it is not a date."""

    @abstractmethod
    def bound(self, instant: datetime, *, round_up: bool) -> Any:
        """Converts an instant to a value that the column can be compared with."""

    def day(self, value: Any) -> date | None:
        instant = self.instant(value)
        return instant and day_of(instant, self.zone)

    def newest(self, values: pa.ChunkedArray, now: datetime) -> list[Any]:
        """Returns candidates for the newest value: at least the newest overall and the newest that is not after now."""
        latest = pc.max(values).as_py()
        if latest is None or (self.instant(latest) or now) <= now:
            return [latest]
        return [latest, pc.max(values.filter(pc.less_equal(values, self._arrow(now)))).as_py()]

    def undated(self, values: pa.ChunkedArray) -> pa.ChunkedArray:
        """A zero date has become NULL by now, and zero text or a zero number has not."""
        return pc.fill_null(pc.less(values, self.lowest), True) if self.may_be_no_date else pc.is_null(values)

    def _arrow(self, instant: datetime) -> Any:
        return self.bound(instant, round_up=False)


class _Date(CursorKind):
    lowest, is_whole_day = "0001-01-01", True

    def instant(self, value: Any) -> datetime | None:
        # An adopted table may hold dates as timestamps.
        return start_of(value.date() if isinstance(value, datetime) else value, self.zone)

    def bound(self, instant: datetime, *, round_up: bool) -> date:
        day = day_of(instant, self.zone)
        return day + DAY if round_up and instant != start_of(day, self.zone) else day


class _DayText(_Date):
    lowest, may_be_no_date = "0001", True

    def instant(self, value: str) -> datetime | None:
        if value.strip() == "" or value.startswith("0000"):
            return None
        if not re.match(r"\d{4}-\d\d-\d\d", value):
            raise ValueError(f"{value!r:.40} does not begin with a date written as YYYY-MM-DD")
        return super().instant(date.fromisoformat(value[:10]))

    def newest(self, values: pa.ChunkedArray, now: datetime) -> list[Any]:
        return pc.unique(pc.utf8_slice_codeunits(values, 0, 10)).to_pylist()  # every day, so that each is checked


class _WallClock(CursorKind):
    lowest: ClassVar[str] = "0001-01-01 00:00:00"

    def instant(self, value: Any) -> datetime | None:
        if not isinstance(value, datetime):  # an adopted table may hold only the date
            return start_of(value, self.zone)
        return from_wall_clock(value.replace(tzinfo=None), self.zone)

    def bound(self, instant: datetime, *, round_up: bool) -> Any:
        day = day_of(instant, self.zone)
        if instant == start_of(day, self.zone):  # where the clocks skip midnight, the day still begins at 00:00
            return datetime.combine(day, time())
        return instant.astimezone(self.zone).replace(tzinfo=None)

    def day(self, value: Any) -> date | None:
        return value.date() if isinstance(value, datetime) else super().day(value)


class _Digits(_WallClock):
    """A local time as YYYYMMDDhhmmss."""

    lowest, may_be_no_date = "0001", True

    def instant(self, value: str) -> datetime | None:
        return super().instant(wall) if (wall := self._parsed(value)) else None

    def bound(self, instant: datetime, *, round_up: bool) -> str:
        wall = super().bound(instant, round_up=round_up)
        wall += timedelta(seconds=round_up and bool(wall.microsecond))
        return re.sub(r"\D", "", wall.isoformat(timespec="seconds"))

    def day(self, value: str) -> date | None:
        return wall.date() if (wall := self._parsed(value)) else None

    def _parsed(self, value: str) -> datetime | None:
        if value < self.lowest:
            return None
        if not re.fullmatch(r"[0-9]{14}", value):
            raise ValueError(f"{value!r:.40} is not a time written as YYYYMMDDhhmmss")
        return datetime.fromisoformat(f"{value[:8]}T{value[8:]}")


class _Instant(CursorKind):
    lowest, depends_on_zone = "1970-01-01 00:00:01", False

    def instant(self, value: Any) -> datetime:
        if not isinstance(value, datetime):
            return start_of(value, self.zone)
        return value.replace(tzinfo=value.tzinfo or UTC).astimezone(UTC)

    def bound(self, instant: datetime, *, round_up: bool) -> datetime:
        return instant.astimezone(UTC).replace(tzinfo=None)  # both sessions are in UTC

    def _arrow(self, instant: datetime) -> datetime:
        return instant


@dataclass(frozen=True)
class _Epoch(CursorKind):
    unit: str
    lowest, depends_on_zone, may_be_no_date = 1, False, True

    @property
    def _step(self) -> timedelta:
        return timedelta(**{self.unit: 1})

    def instant(self, value: int) -> datetime | None:
        if value >= _LAST_EPOCH_TIME // self._step:
            raise ValueError(f"{value} is too large to be {self.unit} since 1970")
        return _EPOCH + int(value) * self._step if value > 0 else None

    def bound(self, instant: datetime, *, round_up: bool) -> int:
        steps, fraction = divmod(instant - _EPOCH, self._step)
        return steps + (round_up and bool(fraction))


def cursor_kind(name: KindName, zone: ZoneInfo) -> CursorKind:
    match name:
        case "date":
            return _Date(zone)
        case "day_text":
            return _DayText(zone)
        case "wall_clock":
            return _WallClock(zone)
        case "instant":
            return _Instant(zone)
        case "digits":
            return _Digits(zone)
        case "epoch":
            return _Epoch(zone, "seconds")
        case "epoch_ms":
            return _Epoch(zone, "milliseconds")
        case "epoch_us":
            return _Epoch(zone, "microseconds")

"""Separates pending rows, which a later run will load, from rows that should already be in the target."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from rowferry.model.cursor import Cursor
from rowferry.model.window import TICK, Span, day_of, start_of

_COMMIT_TIME = timedelta(milliseconds=250)  # from a row's stamp until a snapshot sees it, outside long transactions
_WRITERS_SKEW = timedelta(minutes=5)


def recent_from(cursor: Cursor, mark: datetime, read_at: datetime | None, newest_in_source: datetime) -> datetime:
    """Returns the lowest cursor value that a row written since the last run can have. `read_at` is by MySQL's clock.

    A cursor's resolution is a second or a day, so more rows may have arrived in the second or day of the last read.
    For seconds, this is assumed only if the source has rows newer than the mark.
    """
    if read_at and any(kind.is_whole_day for kind in cursor.kinds):
        return min(mark + TICK, start_of(day_of(read_at - _COMMIT_TIME, cursor.zone), cursor.zone))
    if read_at and newest_in_source > mark:
        return min(mark + TICK, (read_at - _COMMIT_TIME).replace(microsecond=0))
    return mark + TICK


@dataclass
class Pending:
    rows: int = 0
    deletes: int = 0  # known only from the binary log
    oldest: datetime | None = None

    def add(self, rows: int, written: datetime | None) -> None:
        self.rows += rows
        self.oldest = min(filter(None, (self.oldest, written)), default=None)


@dataclass(frozen=True)
class SourceClock:
    """Extrapolates MySQL's time from one reading, since rows keep being written during a long scan."""

    cursor: Cursor
    reading: datetime
    _read_at: float = field(default_factory=time.monotonic)

    def written_by(self, cursor_values: Sequence[Any]) -> datetime | None:
        """Returns the latest time at which a recent row can have been written, or None for a future cursor."""
        now = self.reading + timedelta(seconds=time.monotonic() - self._read_at)
        try:
            span = self.cursor.moment_of_row(cursor_values) or Span()
        except ValueError:  # a run reports the invalid value; here its row just shows as missing
            return None
        return min(span.upper, now) if span.lower and span.upper and span.lower <= now + _WRITERS_SKEW else None

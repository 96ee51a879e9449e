"""How far a copy in pieces has come."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Self

from rowferry.compare.sums import SavedSums
from rowferry.run.pieces.record import SUMS, Partition, Record
from rowferry.waiting import in_words

log = logging.getLogger(__name__)

SECONDS_BETWEEN_REPORTS = 5


@dataclass(frozen=True)
class CopyProgress:
    rows: int
    estimated_rows: int
    rows_per_second: int
    seconds_left: int | None  # None where MySQL's estimate was too low
    is_read: bool  # only the load is left
    updated_at: datetime | None = None
    is_comparing: bool = False  # a resync does that first, and then reads the rows that may differ

    @classmethod
    def stored_in(cls, record: Record) -> Self:
        if narrowed := record.as_narrowed():
            return cls.of(narrowed, narrowed.partitions())
        return cls.of_sums(record, record.read(SUMS, SavedSums))

    @classmethod
    def of(cls, record: Record, partitions: Sequence[Partition]) -> Self:
        rows, is_read = sum(each.statistics.rows for each in partitions), all(each.is_complete for each in partitions)
        return cls._after(record, rows, max(each.seconds for each in partitions), is_read=is_read)

    @classmethod
    def of_sums(cls, record: Record, sums: SavedSums | None) -> Self:
        rows, seconds = (sum(sums.rows), sums.seconds) if sums else (0, 0)
        return replace(cls._after(record, rows, seconds, is_read=False), is_comparing=True)

    @classmethod
    def _after(cls, record: Record, rows: int, seconds: float, *, is_read: bool) -> Self:
        rate, estimate = rows / (seconds or 1), record.pieces.estimated_rows
        left = round((estimate - rows) / rate) if 0 < rows < estimate and not is_read else None
        return cls(rows, rows if is_read else max(estimate, rows), round(rate), left, is_read)

    def __str__(self) -> str:
        if self.is_read:
            return f"read all {self.rows:,} rows"
        verb = "compared" if self.is_comparing else "read"
        read = f"{verb} {self.rows:,} of about {self.estimated_rows:,} rows, {self.rows_per_second:,} a second"
        return read if self.seconds_left is None else f"{read}, {in_words(timedelta(seconds=self.seconds_left))} left"


class Reporter:
    """Logs the progress every few seconds. The readers of one process share it."""

    def __init__(self, record: Record) -> None:
        self._record, self.partitions = record, record.partitions()
        self._turn, self._report_at = threading.Lock(), time.monotonic() + SECONDS_BETWEEN_REPORTS
        if (progress := CopyProgress.of(record, self.partitions)).rows:
            log.info("%s: going on with the copy that has %s.", record.job.batch.source, progress)

    def note(self, number: int, partition: Partition) -> None:
        with self._turn:
            self.partitions[number] = partition
            self._report(CopyProgress.of(self._record, self.partitions))

    def note_sums(self, sums: SavedSums) -> None:
        self._report(CopyProgress.of_sums(self._record, sums))

    def _report(self, progress: CopyProgress) -> None:
        if time.monotonic() >= self._report_at:
            self._report_at = time.monotonic() + SECONDS_BETWEEN_REPORTS
            log.info("%s: %s.", self._record.job.batch.source, progress)

"""How far a copy in pieces has come."""

import logging
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from rowferry.run.pieces.record import Partition, Record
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

    @classmethod
    def of(cls, record: Record, partitions: Sequence[Partition], updated_at: datetime | None = None) -> Self:
        rows, is_read = sum(each.statistics.rows for each in partitions), all(each.is_complete for each in partitions)
        rate, estimate = rows / (max(each.seconds for each in partitions) or 1), record.pieces.estimated_rows
        left = round((estimate - rows) / rate) if 0 < rows < estimate and not is_read else None
        return cls(rows, rows if is_read else max(estimate, rows), round(rate), left, is_read, updated_at)

    def __str__(self) -> str:
        if self.is_read:
            return f"read all {self.rows:,} rows"
        read = f"read {self.rows:,} of about {self.estimated_rows:,} rows, {self.rows_per_second:,} a second"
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
            if time.monotonic() >= self._report_at:
                self._report_at = time.monotonic() + SECONDS_BETWEEN_REPORTS
                log.info("%s: %s.", self._record.job.batch.source, CopyProgress.of(self._record, self.partitions))

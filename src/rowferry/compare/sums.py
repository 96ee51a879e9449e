"""One side's row count and checksum in each bucket, and the bookmark from which a later attempt adds up the rest."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from rowferry.model.checksum import Subtotal
from rowferry.model.frozen import Frozen
from rowferry.staging.rows import FORMAT_VERSION

SECONDS_BETWEEN_SAVES = 2


class SavedSums(Frozen):
    """Those of the source's first ranges."""

    format_version: int = FORMAT_VERSION
    scan: str  # `SourceScan.name`
    rest: str | None  # a MySQL condition for the other rows; None if there are none
    rows: list[int]  # one for each bucket
    totals: list[int]
    seconds: float  # spent on them


class Sums:
    def __init__(self, saved: SavedSums | None = None) -> None:
        self.rows = Counter(dict(enumerate(saved.rows if saved else ())))
        self._totals = Counter(dict(enumerate(saved.totals if saved else ())))
        self._began = time.monotonic() - (saved.seconds if saved else 0)

    def add(self, subtotal: Subtotal, sign: int = 1) -> None:
        self.rows[subtotal.bucket] += sign * subtotal.rows
        self._totals[subtotal.bucket] += sign * subtotal.total

    def saved(self, buckets: int, scan: str, rest: str | None) -> SavedSums:
        rows, totals = ([each[bucket] for bucket in range(buckets)] for each in (self.rows, self._totals))
        return SavedSums(scan=scan, rest=rest, rows=rows, totals=totals, seconds=time.monotonic() - self._began)

    def __getitem__(self, bucket: int) -> tuple[int, int]:
        return self.rows[bucket], self._totals[bucket]


@dataclass
class Bookmark:
    saved: SavedSums | None
    store: Callable[[SavedSums], None]
    _stored_at: float = field(default_factory=time.monotonic)

    @property
    def buckets(self) -> int | None:
        return len(self.saved.rows) if self.saved else None

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._stored_at >= SECONDS_BETWEEN_SAVES

    def save(self, sums: SavedSums) -> None:
        self.store(sums)
        self.saved, self._stored_at = sums, time.monotonic()

"""Matches source and target fingerprints row by row, in a temporary SQLite file because there may be very many."""

import json
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import groupby
from typing import Any, Literal

from rowferry.plan.checksum import Fingerprint
from rowferry.plan.cursor import Cursor
from rowferry.verify.pending import Pending

Kind = Literal["missing", "extra", "changed"]
WrittenBy = Callable[[Sequence[Any]], datetime | None]


@dataclass(frozen=True)
class Difference:
    kind: Kind
    rows: int
    identity: str
    name: list[Any]
    source_keys: list[list[str | None]]
    key_hash: str | None  # how a load finds the row in the target; None if it is not there
    days: set[date | None]


class Differences:
    """Collects fingerprints and yields the differences between them. It can be iterated more than once."""

    def __init__(self, *, keyed: bool, dated_by: Cursor | None) -> None:
        self._keyed, self._cursor = keyed, dated_by
        # "" opens a temporary file that is deleted on close. A repair's threads iterate over it, one at a time.
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("CREATE TABLE fingerprints (identity, in_source, digest, written, name, key, day)")
        self._database.execute("CREATE INDEX by_identity ON fingerprints (identity)")

    def close(self) -> None:
        self._database.close()

    def add(self, rows: Iterable[Fingerprint], *, in_source: bool, written_by: WrittenBy = lambda _: None) -> None:
        def stored(row: Fingerprint) -> tuple[Any, ...]:
            name, key = json.dumps(row.name, default=str), json.dumps(row.key)
            written = written_by(row.cursor) if row.is_recent else None
            return row.identity, in_source, row.digest, written and written.isoformat(), name, key, self._day(row)

        self._database.executemany("INSERT INTO fingerprints VALUES (?, ?, ?, ?, ?, ?, ?)", map(stored, rows))

    def excuse(self, identities: Iterable[str], written: datetime) -> None:
        """Notes that these rows have changed since the last run."""
        self._database.executemany(
            "UPDATE fingerprints SET written = ? WHERE identity = ? AND written IS NULL",
            ((written.isoformat(), each) for each in identities),
        )

    def excuse_all(self, written: datetime) -> None:
        self._database.execute("UPDATE fingerprints SET written = ? WHERE written IS NULL", [written.isoformat()])

    def pending(self) -> Pending:
        """Counts the recent changes that the target does not have."""
        pending = Pending()
        for _, (_, in_source, _, written, *_), _ in self._unequal():
            if any(written):
                pending.add(sum(in_source), datetime.fromisoformat(min(filter(None, written))))
                pending.deletes += not any(in_source)
        return pending

    def __iter__(self) -> Iterator[Difference]:
        for identity, (_, in_source, _, written, names, keys, days), surplus in self._unequal():
            if any(written):
                continue
            counts: dict[Kind, int] = {"missing": (+surplus).total(), "extra": (-surplus).total()}
            if self._keyed and any(in_source) and not all(in_source):
                counts = {"changed": 1}
            source_keys = [json.loads(key) for key, is_source in zip(keys, in_source, strict=True) if is_source]
            key_hash = None if all(in_source) else json.loads(keys[in_source.index(False)])[0]
            dates = {date.fromisoformat(day) if day else None for day in days}
            for kind, rows in counts.items():
                if rows:
                    yield Difference(kind, rows, identity, json.loads(names[-1]), source_keys, key_hash, dates)

    def _unequal(self) -> Iterator[tuple[str, list[tuple[Any, ...]], Counter[str]]]:
        """Yields each identity whose two sides differ, its rows by column, and how many more the source has."""
        ordered = self._database.execute("SELECT * FROM fingerprints ORDER BY identity")
        for identity, group in groupby(ordered, lambda row: row[0]):
            columns, surplus = list(zip(*group, strict=True)), Counter[str]()
            for is_source, digest in zip(columns[1], columns[2], strict=True):
                surplus[digest] += 1 if is_source else -1
            if any(surplus.values()):
                yield identity, columns, surplus

    def _day(self, row: Fingerprint) -> str | None:
        try:
            day = self._cursor and self._cursor.day_of_row(row.cursor)
        except ValueError:
            return None  # rereading a day cannot repair a row with an invalid date, so it stays a difference
        return day.isoformat() if day else None

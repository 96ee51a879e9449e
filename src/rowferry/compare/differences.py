"""Matches the fingerprints of source and target rows. Arrow does the work, since there may be very many.

Each side gives tables with a row's `identity` and `digest`, and with `cursor_0` and so on in `window` mode. The source
adds `written` for a recent row, `name_0`... and `key_0`..., its key's literals. The target adds `bucket`, `key_hash`
and `leading`, the first column of its key as text.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.compare.pending import Pending
from rowferry.compare.spill import MAX_PARTS, Spill
from rowferry.model.cursor import Cursor
from rowferry.model.frozen import Frozen
from rowferry.model.types import TIMESTAMPTZ

ROWS_IN_A_PART = 250_000

Kind = Literal["missing", "extra", "changed"]
KINDS: tuple[Kind, ...] = ("missing", "extra", "changed")


class Example(Frozen):
    kind: Kind
    key: dict[str, Any]  # for a table with no key, its first few columns
    columns: tuple[str, ...] = ()

    def __str__(self) -> str:
        key = ", ".join(f"{name} = {value!r}" for name, value in self.key.items())
        return f"{self.kind}: {key}" + (f" ({', '.join(self.columns)})" if self.columns else "")


@dataclass(frozen=True)
class Difference:
    kind: Kind
    identity: str
    row: dict[str, Any]  # the source's fingerprint or, if it has none, the target's
    is_in_source: bool
    bucket: int | None  # if the target has it


@dataclass(frozen=True)
class _Part:
    differing: pa.Table  # a row for each identity, with the number of each kind
    source: pa.Table  # the fingerprints of those identities
    target: pa.Table
    pending: Pending


class Differences:
    def __init__(self, *, keyed: bool, dated_by: Cursor | None, expected_rows: int, in_mysql: str) -> None:
        """`in_mysql` is a condition for at least the source's rows that are compared."""
        self._keyed, self._cursor, self.in_mysql = keyed, dated_by, in_mysql
        self._count = min(expected_rows // ROWS_IN_A_PART + 1, MAX_PARTS)
        self.source, self.target, self._excused = (Spill(self._count) for _ in range(3))
        self._all_written: datetime | None = None
        self._matches: list[Spill] = []  # the tables of each `_Part`, once all have been matched
        self._pending: list[Pending] = []

    def close(self) -> None:
        self._forget_matches()
        for spill in (self.source, self.target, self._excused):
            spill.close()

    def excuse(self, identities: Iterable[str], written: datetime) -> None:
        """Notes that these rows have changed since the last run."""
        listed = pa.array(list(identities), pa.string())
        times = pa.repeat(pa.scalar(written, TIMESTAMPTZ.arrow), len(listed))
        self._excused.add(pa.table({"identity": listed, "written": times}))
        self._forget_matches()

    def excuse_all(self, written: datetime) -> None:
        self._all_written = written
        self._forget_matches()

    def summary(self) -> tuple[Counter[str], Pending]:
        """Counts the rows of each kind, and the recent changes that the target does not have."""
        counts, pending = Counter[str](), Pending()
        for part in self._parts():
            counts.update({kind: pc.sum(part.differing[kind]).as_py() or 0 for kind in KINDS})
            pending.add(part.pending.rows, part.pending.oldest)
            pending.deletes += part.pending.deletes
        return counts, pending

    def first(self, kinds: Collection[str], count: int) -> list[Difference]:
        """Returns up to so many of each kind, and always the same ones."""
        found: dict[Kind, list[Difference]] = {kind: [] for kind in KINDS if kind in kinds}
        for part in self._parts():
            for kind, taken in found.items():
                chosen = part.differing.filter(pc.field(kind) > 0)["identity"]
                chosen = chosen.take(pc.bottom_k_unstable(chosen, count - len(taken))) if len(chosen) else chosen
                theirs, ours = (_by_identity(_among(rows, chosen)) for rows in (part.source, part.target))
                for identity in chosen.to_pylist():
                    row, bucket = theirs.get(identity) or ours[identity], ours.get(identity, {}).get("bucket")
                    taken.append(Difference(kind, identity, row, identity in theirs, bucket))
        return [each for taken in found.values() for each in taken]

    def count_to_read(self) -> int:
        return sum(len(part.source) for part in self._parts())

    def source_keys(self) -> Iterator[tuple[str | None, ...]]:
        """Yields the literals that find the missing and the changed rows in MySQL."""
        for part in self._parts():
            yield from zip(*(column.to_pylist() for column in _numbered(part.source, "key")), strict=True)

    def extra_keys(self) -> Iterator[pa.Table]:
        for part in self._parts():
            if len(rows := _among(part.target, part.differing.filter(pc.field("extra") > 0)["identity"])):
                yield rows.group_by(["key_hash", "leading"], use_threads=False).aggregate([])

    def days(self, *, of_extra_rows: bool) -> set[date | None]:
        days = set()
        for part in self._parts():
            wanted = part.differing.filter((pc.field("missing") + pc.field("changed") > 0) | pc.scalar(of_extra_rows))
            for rows in (_among(each, wanted["identity"]) for each in (part.source, part.target)):
                values = zip(*(column.to_pylist() for column in _numbered(rows, "cursor")), strict=True)
                days |= set(map(self._day, set(values)))
        return days

    def _day(self, cursor_values: tuple[Any, ...]) -> date | None:
        with suppress(ValueError):  # rereading a day cannot repair a row with an invalid date, so it stays a difference
            return self._cursor.day_of_row(cursor_values) if self._cursor else None
        return None

    def _parts(self) -> Iterator[_Part]:
        if not self._matches:
            self._matches = [Spill(self._count) for _ in range(3)]
            for number in range(self._count):
                part = self._matched(number)
                self._pending.append(part.pending)
                for spill, rows in zip(self._matches, (part.differing, part.source, part.target), strict=True):
                    spill.add_to_part(number, rows)
        for number, pending in enumerate(self._pending):
            differing, source, target = (spill.part(number) for spill in self._matches)
            yield _Part(differing, source, target, pending)

    def _forget_matches(self) -> None:
        for spill in self._matches:
            spill.close()
        self._matches, self._pending = [], []

    def _matched(self, number: int) -> _Part:
        source, target = self.source.part(number), self.target.part(number)
        unequal = _unequal(source, target, self._keyed)
        times = [each.select(["identity", "written"]) for each in (source, self._excused.part(number)) if len(each)]
        written = pa.nulls(len(unequal), TIMESTAMPTZ.arrow)
        if times:
            first = _grouped(pa.concat_tables(times).drop_null(), ["identity"], written="min")
            written = first["written"].take(pc.index_in(unequal["identity"], first["identity"].combine_chunks()))
        if self._all_written:
            written = written.fill_null(pa.scalar(self._all_written, TIMESTAMPTZ.arrow))
        recent, differing = unequal.filter(written.is_valid())["in_source"], unequal.filter(written.is_null())
        deletes = pc.sum(pc.equal(recent, 0)).as_py() or 0
        pending = Pending(pc.sum(recent).as_py() or 0, deletes, pc.min(written).as_py())
        return _Part(differing, _among(source, differing["identity"]), _among(target, differing["identity"]), pending)


def _unequal(source: pa.Table, target: pa.Table, keyed: bool) -> pa.Table:
    """Returns a row for each identity whose two sides differ."""

    def side(rows: pa.Table, in_source: int) -> pa.Table:
        digests = rows["digest"] if len(rows) else pa.array([], pa.string())
        counts = {"in_source": pa.repeat(in_source, len(rows)), "in_target": pa.repeat(1 - in_source, len(rows))}
        return pa.table({"identity": rows["identity"], "digest": digests, **counts})

    both = pa.concat_tables([side(source, 1), side(target, 0)])
    versions = _grouped(both, ["identity", "digest"], in_source="sum", in_target="sum")
    surplus = pc.subtract(versions["in_source"], versions["in_target"])
    for kind, rows in (("missing", surplus), ("extra", pc.negate(surplus))):
        versions = versions.append_column(kind, pc.max_element_wise(rows, 0))
    found = _grouped(versions, ["identity"], in_source="sum", in_target="sum", missing="sum", extra="sum")
    found = found.filter(pc.field("missing") + pc.field("extra") > 0)
    is_changed = pc.and_(pc.greater(pc.min_element_wise(found["in_source"], found["in_target"]), 0), keyed)
    kinds = {kind: pc.if_else(is_changed, 0, found[kind]) for kind in ("missing", "extra")}
    kinds["changed"] = is_changed.cast(pa.int64())
    return pa.table({"identity": found["identity"], "in_source": found["in_source"], **kinds})


def _grouped(rows: pa.Table, by: list[str], **functions: str) -> pa.Table:
    grouped = rows.group_by(by, use_threads=False).aggregate(list(functions.items()))
    return grouped.rename_columns({f"{name}_{function}": name for name, function in functions.items()})


def _among(rows: pa.Table, identities: pa.ChunkedArray) -> pa.Table:
    return rows.filter(pc.is_in(rows["identity"], identities.combine_chunks()))


def _by_identity(rows: pa.Table) -> dict[str, dict[str, Any]]:
    return {row["identity"]: row for row in rows.to_pylist()}


def _numbered(rows: pa.Table, prefix: str) -> list[pa.ChunkedArray]:
    return [rows[name] for name in rows.column_names if name.removeprefix(f"{prefix}_").isdigit()]

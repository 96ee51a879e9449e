"""Checksums a MySQL table in short queries, one range of an index at a time."""

import time
from collections.abc import Callable, Collection, Generator, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from rowferry import names, waiting
from rowferry.compare.buckets import Buckets
from rowferry.extract.decode import decode
from rowferry.extract.pieces import Size, rows_that_fit
from rowferry.extract.table import DescribedTable
from rowferry.model import checksum as common
from rowferry.model.checksum import Subtotal
from rowferry.model.cursor import CursorColumn
from rowferry.model.layout import Column
from rowferry.model.mysql_types import SourceColumn
from rowferry.model.types import TIMESTAMPTZ, Form
from rowferry.mysql import checksum, queries, ranges
from rowferry.mysql.ranges import Range
from rowferry.mysql.session import RawColumn, Source, all_of

ROWS_IN_A_QUERY = 50_000
_SHOWN_CHARACTERS = 200


@dataclass
class SourceScan:
    source: Source
    described: DescribedTable
    buckets: Buckets
    is_recent: str  # an SQL condition for the rows that may have been written since the last run
    written_by: Callable[[Sequence[Any]], datetime | None]  # takes such a row's cursor values
    give_way: Callable[[], None]  # between two ranges
    _cut: list[Range] = field(default_factory=list)  # all of the table's ranges, after a whole pass

    @property
    def name(self) -> str | None:
        """Saved sums hold only under the same one. None if a range's boundary may be hidden, and so not be saved."""
        described, columns = self.described, self._range_columns
        if described.table.where or any(each.name.lower() in described.unshown for each in columns):
            return None
        return names.digest(self._plain_digests, self.buckets.name, columns, described.mask_key.id, length=32)

    def ranges(self, rest: str | None = None) -> Iterator[Range]:
        """Sizes each by the time that the caller has spent on the last."""
        for number, range in enumerate(self._cut if self._cut and not rest else self._cutting(rest)):
            if number:
                waiting.note_progress()
                self.give_way()
            began = time.monotonic()
            yield range
            self._rows_in_a_range = min(rows_that_fit(self._rows_in_a_range, began), ROWS_IN_A_QUERY)

    def subtotals(self, among: Collection[int] | None, range: Range) -> Iterator[Subtotal]:
        """Yields partial sums, possibly many per bucket. Each recent row gets a subtotal of its own."""
        if self.described.layout.hashed:
            for rows in self.fingerprints(among, [range]):
                columns = (rows[name].to_pylist() for name in ("bucket", "identity", "digest", "written"))
                for bucket, identity, digest, written in zip(*columns, strict=True):
                    yield Subtotal(bucket, 1, common.summand_of(digest), identity if written else None, written)
            return
        identity, digest = self._plain_digests
        selected = [
            f"{self.buckets.in_mysql} AS _rowferry_bucket, COUNT(*), SUM({checksum.summand(digest)})",
            f"IF({self.is_recent}, UNHEX({identity}), NULL) AS _rowferry_recent",
            *(f"MIN({queries.cursor_name(column)})" for column in self._cursor_columns),
        ]
        query = f"{self._query(selected, among, range)} GROUP BY 1, _rowferry_recent"
        for bucket, count, total, recent, *cursor in self.source.each_row(query):
            written = self.written_by(cursor) if recent else None
            yield Subtotal(int(bucket), count, int(total), recent.hex() if written else None, written)

    def fingerprints(
        self, among: Collection[int] | None, within: Sequence[Range] = ()
    ) -> Generator[pa.Table, None, None]:
        """Yields the rows of these buckets, as `Differences` takes them."""
        layout, (identity, digest) = self.described.layout, self._plain_digests
        by_name = {column.name: column for column in layout.columns}
        dating = [by_name[column.target] for column in self._cursor_columns]
        groups: list[Sequence[str | None]] = [
            [identity, digest if layout.hashed else f"LEFT({digest}, {common.SUM_DIGITS})"],
            [f"IF({self.is_recent}, 1, NULL)", self.buckets.in_mysql if layout.hashed else None],
            [checksum.hash_input(column) for column in common.split_hashed(layout.columns)[1]],
            [self._shown(column) for column in layout.naming_columns],
            [ranges.literal_of(column.source) for column in layout.key],
            [queries.value_of(column) for column in dating],
        ]
        selected = [each or "NULL" for group in groups for each in group]
        selects = (self._query(selected, among, each) for each in within or self.ranges())
        with closing(self.source.stream(selects)) as chunks:
            for chunk in map(iter, chunks):
                digests, (is_recent, bucket), secrets, shown, key, raw_cursor = (
                    [next(chunk) for _ in g] for g in groups
                )
                cursor = [decode(raw, column.type).array for raw, column in zip(raw_cursor, dating, strict=True)]
                rows = pa.table(
                    dict(zip(("identity", "digest"), map(_text, digests), strict=True))
                    | {"written": self._written(is_recent.array.is_valid(), cursor)}
                    | _numbered("name", [each.array for each in shown])
                    | _numbered("key", list(map(_text, key)))
                    | _numbered("cursor", cursor if layout.window_cursor else [])
                )
                yield self._with_hashed(rows, secrets, bucket, among) if layout.hashed else rows

    def name_of(self, fingerprint: dict[str, Any]) -> list[Any]:
        """Returns the values by which a report names the row."""

        def shown(column: Column, text: bytes | None) -> Any:
            if text is None or column.mask:
                return self.described.mask_key.hash(text)
            if column.type.form is Form.FLOAT:
                return float(text)
            is_integer = column.type.form is Form.NUMBER and column.source.data_type != "decimal"
            return int(text) if is_integer else text.decode(errors="replace")

        return [shown(each, fingerprint[f"name_{n}"]) for n, each in enumerate(self.described.layout.naming_columns)]

    def tokens(self, fingerprints: Sequence[dict[str, Any]]) -> dict[str, dict[str, str]]:
        """The hash of each column's token in these rows, by identity."""
        layout = self.described.layout
        keys = [[each[f"key_{number}"] for number in range(len(layout.key))] for each in fingerprints]
        plain, hashed = common.split_hashed(layout.columns)
        selected = [self._plain_digests[0], *(self._plain_digest([column]) for column in plain)]
        condition = all_of(self.described.table.where, ranges.any_of_keys([c.source for c in layout.key], keys))
        found = {}
        for identity, *values in self.source.rows(
            f"SELECT {', '.join([*selected, *map(checksum.hash_input, hashed)])} "
            f"FROM {self.described.relation} WHERE {condition}"
        ):
            hashed_tokens = self._hashed_tokens(values[len(plain) :])
            tokens = dict(zip((column.name for column in plain), values, strict=False))
            tokens |= {name: common.hash_of([token]) for name, token in hashed_tokens.items()}
            found[self._finished(identity, layout.identity, hashed_tokens)] = tokens
        return found

    def _written(self, is_recent: pa.Array, cursor: Sequence[pa.Array]) -> pa.Array:
        recent = [column.filter(is_recent).to_pylist() for column in cursor]
        times = [self.written_by([column[row] for column in recent]) for row in range(is_recent.true_count)]
        nulls = pa.nulls(len(is_recent), TIMESTAMPTZ.arrow)
        return pc.replace_with_mask(nulls, is_recent, pa.array(times, nulls.type)) if times else nulls

    def _with_hashed(
        self, rows: pa.Table, secrets: Sequence[RawColumn], bucket: RawColumn, among: Collection[int] | None
    ) -> pa.Table:
        """Completes the digests here, since MySQL must not see the key of the masks."""
        layout, plain = self.described.layout, (rows[name].to_pylist() for name in ("identity", "digest"))
        finished = []
        for identity, digest, number, *values in zip(
            *plain, *(e.array.to_pylist() for e in (bucket, *secrets)), strict=True
        ):
            tokens = self._hashed_tokens(values)
            identity = self._finished(identity, layout.identity, tokens)
            digest = self._finished(digest, layout.columns, tokens)
            number = int(number) if number else self.buckets.of_identity(identity, among)
            finished.append({"identity": identity, "digest": digest[: common.SUM_DIGITS], "bucket": number})
        found = pa.Table.from_pylist(finished, pa.schema({"identity": "string", "digest": "string", "bucket": "int64"}))
        rows = pa.table(
            {name: (found if name in found.column_names else rows)[name] for name in (*rows.column_names, "bucket")}
        )
        return rows.filter(rows["bucket"].is_valid())

    def _query(self, selected: Sequence[str], among: Collection[int] | None, range: Range) -> str:
        condition = all_of(range.condition, self.described.table.where, self.buckets.mysql_condition(among))
        return f"SELECT {', '.join(selected)} FROM {self.described.relation} WHERE {condition}"

    def _cutting(self, rest: str | None) -> Iterator[Range]:
        is_whole, found = not rest, list[Range]()
        while rest or not found:
            relation, rows = self.described.relation, self._rows_in_a_range
            found.append(ranges.next_range(self.source, relation, self._range_columns, rows, rest))
            yield found[-1]
            rest = found[-1].rest
        self._cut = found if is_whole else []

    @cached_property
    def _rows_in_a_range(self) -> int:
        return min(Size.of(self.source, self.described).rows_in_first_piece, ROWS_IN_A_QUERY)

    @cached_property
    def _range_columns(self) -> list[SourceColumn]:
        return ranges.range_columns(self.described.catalog)

    @cached_property
    def _plain_digests(self) -> tuple[str, str]:
        return self._plain_digest(self.described.layout.identity), self._plain_digest(self.described.layout.columns)

    def _plain_digest(self, columns: Sequence[Column]) -> str:
        return checksum.digest(common.split_hashed(columns)[0], unfit_is_null=self.described.layout.set_aside)

    @property
    def _cursor_columns(self) -> Sequence[CursorColumn]:
        return cursor.columns if (cursor := self.described.layout.cursor) else ()

    def _shown(self, column: Column) -> str:
        if column.mask:
            return checksum.hash_input(column)
        value = queries.value_of(column)
        if column.rule.bytes_as == "text":
            value = f"CONVERT({value} USING utf8mb4)"
        return f"LEFT(CONVERT({value} USING utf16), {_SHOWN_CHARACTERS})" if column.type.form is Form.TEXT else value

    def _hashed_tokens(self, values: Sequence[bytes | None]) -> dict[str, str]:
        hashed = common.split_hashed(self.described.layout.columns)[1]
        hashes = map(self.described.mask_key.hash, values)
        tokens = (common.token_of(each, Form.TEXT) for each in hashes)
        return {column.name: token for column, token in zip(hashed, tokens, strict=True)}

    def _finished(self, plain_digest: str, columns: Sequence[Column], hashed_tokens: dict[str, str]) -> str:
        among = {column.name for column in columns}
        return common.with_hashed(
            plain_digest, [token for name, token in hashed_tokens.items() if name in among], common.hash_of
        )


def _text(column: RawColumn) -> pa.Array:
    return column.array.view(pa.string())


def _numbered(prefix: str, arrays: Sequence[pa.Array]) -> dict[str, pa.Array]:
    return {f"{prefix}_{number}": array for number, array in enumerate(arrays)}

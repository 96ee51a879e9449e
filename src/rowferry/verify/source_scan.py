"""Checksums a MySQL table in short queries, one range of an index at a time."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from rowferry.extract.table import DescribedTable
from rowferry.mysql import checksum, queries, ranges
from rowferry.mysql.session import Source, all_of
from rowferry.plan import checksum as common
from rowferry.plan.checksum import Fingerprint, Subtotal
from rowferry.plan.layout import Column
from rowferry.plan.types import Form

ROWS_IN_A_QUERY = 50_000
_SHOWN_CHARACTERS = 200


@dataclass
class SourceScan:
    source: Source
    described: DescribedTable
    buckets: int
    is_recent: str  # an SQL condition for the rows that may have been written since the last run

    def subtotals(self) -> Iterator[Subtotal]:
        """Yields partial sums, possibly many per bucket. Each recent row gets a subtotal of its own."""
        if self.described.layout.hashed:
            for row in self._fingerprints("TRUE"):
                bucket, identity = common.bucket_of(row.identity, self.buckets), row.identity if row.is_recent else None
                yield Subtotal(bucket, 1, common.summand_of(row.digest), identity, row.cursor)
            return
        identity, digest = self._plain_digests
        selected = [
            f"{checksum.bucket(identity, self.buckets)} AS _rowferry_bucket, COUNT(*), SUM({checksum.summand(digest)})",
            f"IF({self.is_recent}, {identity}, NULL) AS _rowferry_recent",
            *(f"MIN({name})" for name in self._cursor_names),
        ]
        for bucket, count, total, recent, *cursor in self._rows(
            ", ".join(selected), "TRUE", "GROUP BY _rowferry_bucket, _rowferry_recent"
        ):
            yield Subtotal(int(bucket), count, int(total), recent, cursor)

    def fingerprints(self, buckets: Collection[int]) -> Iterator[Fingerprint]:
        layout = self.described.layout
        if common.split_hashed(layout.identity)[1]:
            return (
                row for row in self._fingerprints("TRUE") if common.bucket_of(row.identity, self.buckets) in buckets
            )
        in_buckets = f"{checksum.bucket(self._plain_digests[0], self.buckets)} IN ({', '.join(map(str, buckets))})"
        return self._fingerprints(in_buckets)

    def tokens(self, keys: Sequence[Sequence[str | None]]) -> dict[str, dict[str, str]]:
        """The hash of each column's token in the rows with these keys, by identity."""
        layout = self.described.layout
        plain, hashed = common.split_hashed(layout.columns)
        selected = [self._plain_digests[0], *(checksum.digest([c], unfit_is_null=layout.set_aside) for c in plain)]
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

    def _fingerprints(self, condition: str) -> Iterator[Fingerprint]:
        layout = self.described.layout
        groups = [
            [*self._plain_digests, self.is_recent],
            [checksum.hash_input(column) for column in common.split_hashed(layout.columns)[1]],
            [self._shown(column) for column in layout.naming_columns],
            [ranges.literal_of(column.source) for column in layout.key],
            self._cursor_names,
        ]
        for row in self._rows(", ".join(each for group in groups for each in group), condition):
            values = iter(row)
            (identity, digest, is_recent), secret, shown, key, dating = (
                [next(values) for _ in group] for group in groups
            )
            tokens = self._hashed_tokens(secret)
            yield Fingerprint(
                identity=self._finished(identity, layout.identity, tokens),
                digest=self._finished(digest, layout.columns, tokens),
                name=[
                    self.described.mask_key.hash(value) if column.mask else value
                    for column, value in zip(layout.naming_columns, shown, strict=True)
                ],
                cursor=dating,
                is_recent=bool(is_recent),
                key=key,
            )

    def _rows(self, selected: str, condition: str, tail: str = "") -> Iterator[tuple[Any, ...]]:
        for each in self._ranges:
            where = all_of(each, self.described.table.where, condition)
            yield from self.source.each_row(f"SELECT {selected} FROM {self.described.relation} WHERE {where} {tail}")

    @cached_property
    def _ranges(self) -> list[str]:
        columns = ranges.range_columns(self.described.catalog)
        return list(ranges.ranges(self.source, self.described.relation, columns, ROWS_IN_A_QUERY))

    @cached_property
    def _plain_digests(self) -> tuple[str, str]:
        layout = self.described.layout
        identity, digest = (
            checksum.digest(common.split_hashed(columns)[0], unfit_is_null=layout.set_aside)
            for columns in (layout.identity, layout.columns)
        )
        return identity, digest

    @property
    def _cursor_names(self) -> list[str]:
        cursor = self.described.layout.cursor
        return [queries.cursor_name(column) for column in cursor.columns] if cursor else []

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

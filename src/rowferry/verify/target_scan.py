"""Checksums the live rows of a target, in the few large queries that suit Redshift."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from rowferry.names import DELETED_AT, SOURCE
from rowferry.plan.checksum import Fingerprint, Subtotal, bucket_of
from rowferry.plan.layout import Column, Layout
from rowferry.plan.schema import Columns
from rowferry.plan.types import Form
from rowferry.plan.window import Span
from rowferry.redshift import checksum
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import of_sources
from rowferry.retries import with_retries

_SHOWN_CHARACTERS = 200


@dataclass
class TargetScan:
    warehouse: Warehouse
    target: Target
    columns: Columns
    layout: Layout
    buckets: int
    purged: Span | None  # for a `window` table, the dates that the source has purged
    with_flagged: bool  # under `deletes: remove`, flagged rows are compared too, and count as differences

    def subtotals(self) -> list[Subtotal]:
        bucket = checksum.bucket(self._digest(self.layout.identity), self.buckets)
        rows = self._rows(f"SELECT {bucket}, {self._sums} FROM {self._compared_rows} GROUP BY 1")
        return [Subtotal(bucket, count, int(total)) for bucket, count, total in rows]

    def subtotals_of(self, identities: Collection[str]) -> dict[str, Subtotal]:
        """Returns a subtotal for each of these identities that the target has."""
        identity = self._digest(self.layout.identity)
        chosen = f"{identity} IN ({', '.join(map(literal, identities))})"
        rows = self._rows(f"SELECT {identity}, {self._sums} FROM {self._compared_rows} AND {chosen} GROUP BY 1")
        return {each: Subtotal(bucket_of(each, self.buckets), count, int(total)) for each, count, total in rows}

    def fingerprints(self, buckets: Collection[int]) -> Iterator[Fingerprint]:
        layout, identity = self.layout, self._digest(self.layout.identity)
        key_hash = self._key_hash if layout.key else "NULL"
        shown = [self._shown(column) for column in layout.naming_columns]
        dating = [quote(column.target) for column in (layout.cursor.columns if layout.cursor else ())]
        for each, digest, key, *values in self._rows(
            f"SELECT {', '.join([identity, self._row_digest, key_hash, *shown, *dating])} FROM {self._compared_rows} "
            f"AND {checksum.bucket(identity, self.buckets)} IN ({', '.join(map(str, buckets))})"
        ):
            yield Fingerprint(each, digest, name=values[: len(shown)], cursor=values[len(shown) :], key=[key])

    def tokens(self, identities: Collection[str]) -> dict[str, dict[str, str]]:
        """The hash of each column's token in these rows, by identity."""
        columns, identity = self.layout.columns, self._digest(self.layout.identity)
        tokens = [
            checksum.digest(checksum.CHECKSUM, {c.name: self.columns[c.name]}, quote, source_types={c.name: c.type})
            for c in columns
        ]
        rows = self._rows(
            f"SELECT {identity}, {', '.join(tokens)} FROM {self._compared_rows} "
            f"AND {identity} IN ({', '.join(map(literal, identities))})"
        )
        return {row[0]: dict(zip((column.name for column in columns), row[1:], strict=True)) for row in rows}

    def purged_rows(self) -> int:
        if self.purged is None:
            return 0
        condition = f"{quote(DELETED_AT)} IS NULL AND {self._is_purged}"
        return self._rows(f"SELECT COUNT(*) FROM {self.target.sql} WHERE {self._own(condition)}")[0][0]

    def _rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Runs a query with retries, since the idle session may have been closed during a long scan of MySQL."""
        return with_retries(lambda: self.warehouse.rows(sql))

    @property
    def _compared_rows(self) -> str:
        is_live = f"{quote(DELETED_AT)} IS NULL AND NOT COALESCE({self._is_purged}, FALSE)"
        compared = f"({is_live}{f' OR {quote(DELETED_AT)} IS NOT NULL' * self.with_flagged})"
        return f"{self.target.sql} WHERE {self._own(compared)}"

    def _own(self, condition: str) -> str:
        return of_sources(self.target, [self.layout.origin], condition)

    @property
    def _key_hash(self) -> str:
        """As a load computes it, to which the source is part of the key."""
        identity = self.layout.identity
        names = [*(column.name for column in identity), *[SOURCE] * bool(self.layout.origin)]
        return checksum.digest(
            checksum.KEY_HASH,
            {name: self.columns[name] for name in names},
            quote,
            hashed=[column.name for column in identity if column.mask == "hash"],
            source_types={column.name: column.type for column in identity},
        )

    @property
    def _is_purged(self) -> str:
        if self.purged is None or self.layout.cursor is None:
            return "FALSE"
        return self.layout.cursor.within([self.purged], lambda column: quote(column.target))

    @property
    def _sums(self) -> str:
        return f"COUNT(*), SUM({checksum.summand(self._row_digest)})"

    @property
    def _row_digest(self) -> str:
        """SQL for a row's digest. A flagged row gets a constant one, so that it never matches a source row."""
        digest = self._digest(self.layout.columns)
        return (
            f"CASE WHEN {quote(DELETED_AT)} IS NULL THEN {digest} ELSE SHA2('flagged', 256) END"
            if self.with_flagged
            else digest
        )

    def _digest(self, columns: Sequence[Column]) -> str:
        return checksum.digest_as_in_source(columns, self.columns)

    def _shown(self, column: Column) -> str:
        name = quote(column.name)
        return f"SUBSTRING({name}, 1, {_SHOWN_CHARACTERS})" if column.type.form is Form.TEXT else name

"""Checksums the live rows of a target, in the few large queries that suit Redshift."""

import json
from collections.abc import Callable, Collection, Generator, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from more_itertools import constrained_batches

from rowferry.compare.buckets import Buckets
from rowferry.load import temporary
from rowferry.load.deleted_keys import leading_key_as_text
from rowferry.load.temporary import TemporaryNames
from rowferry.model.checksum import SUM_DIGITS, Subtotal
from rowferry.model.layout import Column, Layout
from rowferry.model.schema import Columns
from rowferry.model.types import Form
from rowferry.model.window import Span
from rowferry.names import DELETED_AT, SET_ASIDE, SOURCE
from rowferry.redshift import checksum
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import of_sources
from rowferry.retries import with_retries

ROWS_IN_A_REPLY = 250_000  # Redshift's driver holds a whole reply in memory
LINES_IN_A_VALUE = 400  # of at most 160 bytes, and LISTAGG gives 65,535
_SHOWN_CHARACTERS = 200
_IDENTITY_DIGITS = 64
_NO_TEXT = "CAST(NULL AS VARCHAR(1))"


@dataclass
class TargetScan:
    warehouse: Warehouse
    target: Target
    columns: Columns
    layout: Layout
    buckets: Buckets
    purged: Span | None  # for a `window` table, the dates that the source has purged
    with_flagged: bool  # under `deletes: remove`, flagged rows are compared too, and count as differences

    def subtotals(self, among: Collection[int] | None) -> list[Subtotal]:
        rows = self._rows(f"SELECT {self.buckets.in_redshift}, {self._sums} FROM {self._rows_in(among)} GROUP BY 1")
        return [Subtotal(bucket, count, int(total)) for bucket, count, total in rows]

    def total_query(self, condition: str) -> str:
        """Returns a query for the number of the rows that meet the condition, and their sum."""
        return f"SELECT {self._sums} FROM {self._compared_rows} AND {condition}"

    def subtotals_of(self, buckets: Mapping[str, int]) -> dict[str, Subtotal]:
        """Takes the bucket of each of some identities, and returns a subtotal for each that the target has."""
        rows = self._rows(f"SELECT {self._identity}, {self._sums} FROM {self._rows_with(buckets)} GROUP BY 1")
        return {each: Subtotal(buckets[each], count, int(total)) for each, count, total in rows}

    def fingerprints(self, sizes: Mapping[int, int]) -> Generator[pa.Table, None, None]:
        """Takes the number of rows in some buckets, and yields those rows as `Differences` takes them."""
        layout, key = self.layout, self.layout.key
        digests = f"{self._identity} || SUBSTRING({self._row_digest}, 1, {SUM_DIGITS})"
        digests += f" || {self._key_hash}" if key else ""
        leading = key and leading_key_as_text(quote(key[0].name), self.columns[key[0].name])
        dating = [column.target for column in (layout.window_cursor.columns if layout.window_cursor else ())]
        selected = [
            f"{self.buckets.in_redshift} AS bucket",
            f"{digests} AS digests",
            f"{leading or _NO_TEXT} AS key_text",
        ]
        selected += (f"{quote(name)} AS cursor_{number}" for number, name in enumerate(dating))
        types = {"bucket": pa.int64(), "digests": pa.string(), "leading": pa.string()}
        for number, held in enumerate(self.columns[name] for name in dating):
            types[f"cursor_{number}"] = pa.string() if held.form is Form.TEXT else held.arrow
        has_free_text = dating or (leading and self.columns[key[0].name].form is Form.TEXT)
        fetch = partial(_row_by_row if has_free_text else _as_csv, self.warehouse, pa.schema(types))
        query = f"SELECT {', '.join(selected)} FROM {self._rows_in(sizes)}"
        for rows in filter(None, self._in_pages(query, sizes, fetch)):
            cut, ends = partial(pc.utf8_slice_codeunits, rows["digests"]), _IDENTITY_DIGITS + SUM_DIGITS
            hashes = {
                "identity": cut(0, _IDENTITY_DIGITS),
                "digest": cut(_IDENTITY_DIGITS, ends),
                "key_hash": cut(ends),
            }
            yield pa.table(hashes | {name: rows[name] for name in types if name != "digests"})

    def details(self, buckets: Mapping[str, int]) -> dict[str, tuple[list[Any], dict[str, str]]]:
        """For each of some identities, the values that name its row, and the hash of each column's token."""
        columns, shown = self.layout.columns, list(map(self._shown, self.layout.naming_columns))
        tokens = [checksum.of_values({column.name: column.type}, quote, self.columns) for column in columns]
        return {
            identity: (
                json.loads(json.dumps(values[: len(shown)], default=str)),
                dict(zip((column.name for column in columns), values[len(shown) :], strict=True)),
            )
            for identity, *values in self._rows(
                f"SELECT {', '.join([self._identity, *shown, *tokens])} FROM {self._rows_with(buckets)}"
            )
        }

    def purged_rows(self) -> int:
        if self.purged is None:
            return 0
        condition = f"{quote(DELETED_AT)} IS NULL AND {self._is_purged} AND {self.buckets.redshift_condition(None)}"
        return self._rows(f"SELECT COUNT(*) FROM {self.target.sql} WHERE {self._own(condition)}")[0][0]

    def unfit_rows(self) -> dict[str, int]:
        """Counts for each column the rows whose value a load has truncated or set aside, as its note says."""
        if not (self.layout.set_aside and SET_ASIDE in self.columns):
            return {}
        names, note = [column.name for column in self.layout.columns], quote(SET_ASIDE)
        counts = ", ".join([f"COUNT(NULLIF(STRPOS({note}, %s), 0))"] * len(names))
        noted = f"{self._rows_in(None)} AND {note} IS NOT NULL"
        starts = [f'{json.dumps(name, ensure_ascii=False)}: {{"reason"' for name in names]
        (found,) = with_retries(lambda: self.warehouse.rows(f"SELECT {counts} FROM {noted}", starts))
        return dict(zip(names, found, strict=True))

    def _in_pages(self, query: str, sizes: Mapping[int, int], fetch: Callable[[str], pa.Table]) -> Iterator[pa.Table]:
        """Scans the target once. If that gives too much for one reply, it goes to a temporary table first."""
        pages = list(constrained_batches(sorted(sizes), ROWS_IN_A_REPLY, get_len=sizes.__getitem__, strict=False))
        if len(pages) == 1:
            yield with_retries(partial(fetch, query))
            return
        table = TemporaryNames()("values")
        try:
            with_retries(
                lambda: self.warehouse.execute(f"CREATE TEMP TABLE {quote(table)} SORTKEY (bucket) AS {query}")
            )
            for page in pages:
                yield fetch(f"SELECT * FROM {quote(table)} WHERE bucket BETWEEN {page[0]} AND {page[-1]}")
        finally:
            temporary.drop(self.warehouse, [table])

    def _rows_in(self, buckets: Collection[int] | None) -> str:
        return f"{self._compared_rows} AND {self.buckets.redshift_condition(buckets)}"

    def _rows_with(self, buckets: Mapping[str, int]) -> str:
        """The buckets spare most rows the hash of their identity."""
        among = f"{self._identity} IN ({', '.join(map(literal, buckets))})"
        in_buckets = self.buckets.redshift_condition(set(buckets.values()))
        return f"{self._compared_rows} AND CASE WHEN {in_buckets} THEN {among} END"

    @property
    def _identity(self) -> str:
        return checksum.digest_as_in_source(self.layout.identity, self.columns)

    def _rows(self, sql: str) -> list[tuple[Any, ...]]:
        """Runs a query with retries, since the idle session may have been closed during a long scan of MySQL."""
        return with_retries(lambda: self.warehouse.rows(sql))

    @property
    def _compared_rows(self) -> str:
        is_live = f"{quote(DELETED_AT)} IS NULL AND NOT COALESCE({self._is_purged}, FALSE)"
        compared = f"({is_live} OR {quote(DELETED_AT)} IS NOT NULL)" if self.with_flagged else f"({is_live})"
        return f"{self.target.sql} WHERE {self._own(compared)}"

    def _own(self, condition: str) -> str:
        return of_sources(self.target, [self.layout.origin], condition)

    @property
    def _key_hash(self) -> str:
        """As a load computes it, to which the source is part of the key."""
        identity = self.layout.identity
        names = [*(column.name for column in identity), *([SOURCE] if self.layout.origin else [])]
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
        return self.layout.cursor.in_target([self.purged], quote)

    @property
    def _sums(self) -> str:
        return f"COUNT(*) AS row_count, SUM({checksum.summand(self._row_digest)}) AS total"

    @property
    def _row_digest(self) -> str:
        """SQL for a row's digest. A flagged row gets a constant one, so that it never matches a source row."""
        digest = checksum.digest_as_in_source(self.layout.columns, self.columns)
        if self.with_flagged:
            return f"CASE WHEN {quote(DELETED_AT)} IS NULL THEN {digest} ELSE SHA2('flagged', 256) END"
        return digest

    def _shown(self, column: Column) -> str:
        name = quote(column.name)
        return f"SUBSTRING({name}, 1, {_SHOWN_CHARACTERS})" if column.type.form is Form.TEXT else name


def _row_by_row(warehouse: Warehouse, schema: pa.Schema, query: str) -> pa.Table:
    columns = list(zip(*warehouse.rows(query), strict=True))
    return pa.table(columns, schema=schema) if columns else schema.empty_table()


def _as_csv(warehouse: Warehouse, schema: pa.Schema, query: str) -> pa.Table:
    """Fetches hundreds of fingerprints in each value, since the driver decodes rows one by one, in Python."""
    line = "CAST(bucket AS VARCHAR) || ',' || digests || ',' || COALESCE(key_text, '')"
    group = f"(ROW_NUMBER() OVER (PARTITION BY bucket) - 1) / {LINES_IN_A_VALUE}"
    numbered = f"SELECT bucket, {line} AS csv_line, {group} AS line_group FROM ({query}) AS fingerprints"
    values = warehouse.rows(f"SELECT LISTAGG(csv_line, ';') FROM ({numbered}) AS numbered GROUP BY bucket, line_group")
    if not values:
        return schema.empty_table()
    return pyarrow.csv.read_csv(
        pa.py_buffer(";".join(value for (value,) in values).replace(";", "\n").encode()),
        pyarrow.csv.ReadOptions(column_names=schema.names, use_threads=False),
        convert_options=pyarrow.csv.ConvertOptions(column_types=schema, null_values=[""], strings_can_be_null=True),
    ).combine_chunks()

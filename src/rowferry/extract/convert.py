"""Prepares a chunk of raw rows for staging: parses and masks them, and refuses or sets aside unfit values."""

import json
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.errors import DataError, private
from rowferry.extract.decode import decode, truncated
from rowferry.extract.masking import MaskKey
from rowferry.model.layout import Column, Layout
from rowferry.model.types import MAX_ROW_BYTES, MAX_TEXT_BYTES, Form
from rowferry.mysql.session import RawColumn
from rowferry.staging.rows import Statistics

KeepOriginal = Callable[[str, bytes], str]  # stores (column name, value), and returns its location


@dataclass(frozen=True)
class Converter:
    layout: Layout
    keep_original: KeepOriginal | None = None  # needed if the layout sets values aside
    mask_key: MaskKey = field(default_factory=MaskKey)
    now: datetime | None = None  # needed if the layout has a cursor

    @property
    def schema(self) -> pa.Schema:
        return pa.schema({name: type.arrow for name, type in self.layout.staged_columns.items()})

    def convert(self, chunk: Sequence[RawColumn]) -> tuple[pa.Table, Statistics]:
        count = len(chunk[0].array)
        arrays, zero_dates = [], 0
        notes: dict[int, dict[str, dict[str, object]]] = defaultdict(dict)
        for column, raw in zip(self.layout.columns, chunk, strict=True):
            if column.mask == "hash":
                arrays.append(pa.array(map(self.mask_key.hash, raw.array.to_pylist()), pa.string(), size=count))
                continue
            start, too_long = truncated(raw, column.type.size) if column.truncates else (raw, {})
            decoded = decode(start, column.type)
            arrays.append(decoded.array)
            zero_dates += decoded.zero_dates
            if decoded.zero_dates and self.layout.must_check_key and column in self.layout.key:
                self._refuse_zero_date(chunk, column)
            for row, reason in (too_long | decoded.unfit).items():
                self._refuse_unless_set_aside(chunk, column, row, reason)
                assert self.keep_original
                original = self.keep_original(column.name, raw.array[row].as_py())
                notes[row][column.name] = {"reason": reason, "original": original}
                if row not in decoded.unfit:
                    notes[row][column.name]["truncated"] = True
        if sum(len(raw.data) for raw in chunk) > MAX_ROW_BYTES:
            self._check_row_sizes(chunk, arrays)
        if self.layout.set_aside:
            written = [json.dumps(notes[row], ensure_ascii=False) if row in notes else None for row in range(count)]
            for row in (row for row in notes if len(str(written[row]).encode()) > MAX_TEXT_BYTES):
                raise DataError(
                    f"The row of {self.layout.label} with {private(self._row_name(chunk, row))} has "
                    f"{len(notes[row]):,} values that Redshift cannot hold, and its note has no room to list so many. "
                    "Nothing was loaded. Correct some of them in MySQL."
                )
            arrays.append(pa.array(written, pa.string()))
        if self.layout.origin:
            arrays.append(pa.repeat(self.layout.origin, count))
        rows = pa.Table.from_arrays(arrays, schema=self.schema)
        cursor, set_aside = self.layout.cursor, sum(map(len, notes.values()))
        newest = cursor.newest_in(rows, self.now, self.layout.label) if cursor and self.now else None
        return rows, Statistics(rows=count, zero_dates=zero_dates, set_aside=set_aside, newest_cursor=newest)

    def _refuse_unless_set_aside(self, chunk: Sequence[RawColumn], column: Column, row: int, reason: str) -> None:
        if column in self.layout.deciding:
            cure = "It decides which rows are replaced, so it cannot be set aside. Correct it in MySQL."
        elif not self.layout.set_aside:
            cure = (
                "Correct it in MySQL, or set `on_unfit` to `truncate` or `set_aside`. Or leave the column out, which "
                "clears its values in Redshift."
            )
        else:
            return
        if column.rule.bytes_as == "text":
            cure += " If the column holds other bytes than text, take it off `as_text`."
        key = f"with {self._row_name(chunk, row)}"
        # Only a date's reason quotes the value.
        fault = private(f"{key} {reason}") if column.type.form is Form.TIME else f"{private(key)} {reason}"
        raise DataError(
            f"Redshift cannot hold a value of {self.layout.label}: column '{column.source.name}' in the row {fault}. "
            f"Nothing was loaded. {cure}"
        )

    def _refuse_zero_date(self, chunk: Sequence[RawColumn], column: Column) -> None:
        is_zero = pc.starts_with(chunk[self.layout.columns.index(column)].array, "0000-00-00")
        raise DataError(
            f"The key column '{column.source.name}' of {self.layout.label} holds the zero date, 0000-00-00, in the row "
            f"with {private(self._row_name(chunk, is_zero.index(True).as_py()))}. That becomes NULL in Redshift, which "
            "identifies no row. Nothing was loaded. Correct it in MySQL, or use mode `replace` with no `key`, which "
            "discards the rows that only Redshift has."
        )

    def _check_row_sizes(self, chunk: Sequence[RawColumn], arrays: Sequence[pa.Array]) -> None:
        varying = [array for array in arrays if array.type in (pa.string(), pa.binary())]
        longest_row_possible = sum(column.type.size for column in self.layout.columns)
        if longest_row_possible <= MAX_ROW_BYTES:
            return
        sizes = reduce(pc.add, (pc.binary_length(array).cast(pa.int64()).fill_null(0) for array in varying))
        if (largest := pc.max(sizes).as_py()) > MAX_ROW_BYTES:
            row = private(self._row_name(chunk, sizes.index(largest).as_py()))
            raise DataError(
                f"The row of {self.layout.label} with {row} has "
                f"{largest:,} bytes, and Redshift loads at most {MAX_ROW_BYTES:,}. Nothing was loaded. Leave a large "
                "column out with `exclude`, which clears its values in Redshift."
            )

    def _row_name(self, chunk: Sequence[RawColumn], row: int) -> str:
        def shown(column: Column) -> str:
            value = chunk[self.layout.columns.index(column)].array[row].as_py()
            if value is None:
                return "NULL"
            if not isinstance(value, bytes):
                return str(value.replace(tzinfo=None) if isinstance(value, datetime) else value)
            text = str(self.mask_key.hash(value)) if column.mask else value[:100].decode(errors="replace")
            return text if text.isprintable() else repr(text)

        return ", ".join(f"{column.source.name} = {shown(column)}" for column in self.layout.naming_columns)

"""Saves what Redshift can hold of logged rows. They are past, so nobody can correct a value that it cannot."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from rowferry.extract.decode import decode, truncated
from rowferry.model.layout import HASH_TYPE, Column, Layout
from rowferry.model.types import MAX_ROW_BYTES, WarehouseType
from rowferry.mysql.session import RawColumn


@dataclass(frozen=True)
class Salvaged:
    chunk: list[RawColumn]  # with NULL in place of the unfit values
    unfit: dict[str, set[int]]  # their rows, by column
    keyless: set[int]  # the rows whose key is unfit or NULL, and which thus cannot be kept at all

    @property
    def damaged(self) -> set[int]:
        return self.keyless.union(*self.unfit.values())


def salvage(layout: Layout, chunk: Sequence[RawColumn]) -> Salvaged:
    unfit: dict[Column, set[int]] = {}
    keyless: set[int] = set()
    for column, raw in zip(layout.columns, chunk, strict=True):
        unfit[column], values = set(), raw.array
        if column.mask != "hash":
            raw = truncated(raw, column.type.size)[0] if column.truncates else raw
            unfit[column] = _unparsable(raw, column.type)
            decoded = decode(_without(raw, unfit[column]), column.type)
            values = decoded.array
            if column in layout.key or not layout.set_aside:
                unfit[column].update(decoded.unfit)
        if column in layout.key:
            keyless.update(row for row, is_null in enumerate(values.is_null().to_pylist()) if is_null)
    if sum(len(raw.data) for raw in chunk) > MAX_ROW_BYTES:
        _shrink_rows(layout, chunk, unfit)
    kept = [_without(raw, unfit[column]) for column, raw in zip(layout.columns, chunk, strict=True)]
    return Salvaged(kept, {column.name: rows for column, rows in unfit.items() if rows}, keyless)


def _unparsable(raw: RawColumn, type: WarehouseType, start: int = 0) -> set[int]:
    """Finds the values that are not of this type, since the column had another when they were logged."""
    try:
        decode(raw, type)
    except ValueError:
        if not (half := len(raw.array) // 2):
            return {start}
        first, second = (RawColumn(part, raw.data) for part in (raw.array[:half], raw.array[half:]))
        return _unparsable(first, type, start) | _unparsable(second, type, start + half)
    return set()


def _shrink_rows(layout: Layout, chunk: Sequence[RawColumn], unfit: dict[Column, set[int]]) -> None:
    """Gives up the largest values of each row that is too large to be loaded."""
    for row, values in enumerate(zip(*(raw.array.to_pylist() for raw in chunk), strict=True)):
        sizes = {
            column: HASH_TYPE.size if column.mask == "hash" else min(len(value), column.type.size)
            for column, value in zip(layout.columns, values, strict=True)
            if value and row not in unfit[column]
        }
        while sum(sizes.values()) > MAX_ROW_BYTES:
            largest = max((column for column in sizes if column not in layout.key), key=sizes.__getitem__)
            unfit[largest].add(row)
            del sizes[largest]


def _without(raw: RawColumn, rows: Collection[int]) -> RawColumn:
    if not rows:
        return raw
    values = (None if row in rows else value for row, value in enumerate(raw.array.to_pylist()))
    return RawColumn.of(pa.array(values, pa.binary(), size=len(raw.array)))

"""Parses one column of MySQL's text with Arrow, and finds the values that Redshift cannot hold.

Whole columns are tested at once. Only a column that holds an unfit value is checked value by value.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.model.mysql_types import UNMAPPED
from rowferry.model.types import (
    BOOLEAN,
    BYTES_PER_CHARACTER,
    CONTINUATION_BITS,
    MAX_PRECISION,
    TIMESTAMP,
    TIMESTAMPTZ,
    Form,
    WarehouseType,
)
from rowferry.mysql.session import RawColumn

_ZERO_DATE = r"^0000-00-00( 00:00:00(\.0+)?)?$"


@dataclass(frozen=True)
class Decoded:
    array: pa.Array  # NULL where the value is unfit
    unfit: dict[int, str] = field(default_factory=dict)  # the reason, for each such row
    zero_dates: int = 0


def decode(raw: RawColumn, type: WarehouseType) -> Decoded:
    if not raw.is_text:
        return Decoded(raw.array)
    match type.form:
        case Form.NUMBER:
            return _decode_boolean(raw.array) if type == BOOLEAN else _decode_number(raw, type)
        case Form.FLOAT:  # a FLOAT is sent as the double that equals it, and must be parsed as one
            return Decoded(raw.array.view(pa.string()).cast(pa.float64()).cast(type.arrow))
        case Form.TIME:
            return _decode_time(raw, type)
        case Form.TEXT:
            return _decode_text(raw, type.size)
        case Form.BINARY | Form.OTHER:
            if _within(raw, type.size):
                return Decoded(raw.array)
            return Decoded(*_without_unfit(raw.array, partial(_length_fault, limit=type.size)))


def truncated(raw: RawColumn, limit: int) -> tuple[RawColumn, dict[int, str]]:
    """Cuts longer UTF-8 text after the last character that fits. Also returns the reason, for each such row."""
    if _within(raw, limit):
        return raw, {}
    values = raw.array.to_pylist()
    reasons = {row: reason for row, value in enumerate(values) if value and (reason := _length_fault(value, limit))}
    for row in reasons:
        end = limit
        while end > limit - (BYTES_PER_CHARACTER - 1) and values[row][end] >> 6 == CONTINUATION_BITS:
            end -= 1
        values[row] = values[row][:end]
    return RawColumn.of(pa.array(values, pa.binary())), reasons


def _decode_boolean(array: pa.Array) -> Decoded:
    unfit: dict[int, str] = {}
    if not set(pc.unique(array).to_pylist()) <= {b"0", b"1", None}:
        array, unfit = _without_unfit(array, lambda value: None if value in (b"0", b"1") else "is not 0 or 1")
    return Decoded(pc.equal(array, b"1"), unfit)


def _decode_number(raw: RawColumn, type: WarehouseType) -> Decoded:
    may_be_too_long = type.size == MAX_PRECISION and not _within(raw, MAX_PRECISION)  # such as a query's sum
    array, unfit = _without_unfit(raw.array, _digits_fault) if may_be_too_long else (raw.array, {})
    return Decoded(array.view(pa.string()).cast(type.arrow), unfit)


def _decode_text(raw: RawColumn, limit: int) -> Decoded:
    if b"\0" not in raw.data and _within(raw, limit):
        with suppress(pa.ArrowInvalid):
            return Decoded(raw.array.cast(pa.string()))  # this validates the UTF-8
    array, unfit = _without_unfit(raw.array, partial(_text_fault, limit=limit))
    return Decoded(array.cast(pa.string()), unfit)


def _decode_time(raw: RawColumn, type: WarehouseType) -> Decoded:
    text, zero_dates = raw.array.view(pa.string()), 0
    if has_year_zero := _has_year_zero(text):
        is_zero = pc.match_substring_regex(text, _ZERO_DATE)
        zero_dates = pc.sum(is_zero).as_py()
        text = pc.if_else(is_zero, None, text)
        has_year_zero = _has_year_zero(text)

    def parse(text: pa.Array) -> pa.Array:
        return text.cast(TIMESTAMP.arrow).view(type.arrow) if type == TIMESTAMPTZ else text.cast(type.arrow)

    if not has_year_zero:
        with suppress(pa.ArrowInvalid):
            return Decoded(parse(text), zero_dates=zero_dates)
    array, unfit = _without_unfit(text.view(pa.binary()), _date_fault)
    return Decoded(parse(array.view(pa.string())), unfit, zero_dates)


def _has_year_zero(text: pa.Array) -> bool:
    return bool(pc.any(pc.starts_with(text, "0000")).as_py())


def _within(raw: RawColumn, limit: int) -> bool:
    return len(raw.data) <= limit or pc.max(pc.binary_length(raw.array)).as_py() <= limit


def _without_unfit(array: pa.Array, fault: Callable[[bytes], str | None]) -> tuple[pa.Array, dict[int, str]]:
    values = array.to_pylist()
    unfit = {row: reason for row, value in enumerate(values) if value is not None and (reason := fault(value))}
    return pa.array([None if row in unfit else value for row, value in enumerate(values)], pa.binary()), unfit


def _length_fault(value: bytes, limit: int) -> str | None:
    return f"has {len(value):,} bytes, and the most is {limit:,}" if len(value) > limit else None


def _text_fault(value: bytes, limit: int) -> str | None:
    if value.startswith(UNMAPPED):
        return "holds a code that its character set does not define"
    if b"\0" in value:
        return "holds a NUL character"
    try:
        value.decode()
    except UnicodeDecodeError:
        return "is not well-formed Unicode"
    return _length_fault(value, limit)


def _digits_fault(value: bytes) -> str | None:
    digits = len(value.translate(None, b"-."))
    return f"has {digits} digits, and the most is {MAX_PRECISION}" if digits > MAX_PRECISION else None


def _date_fault(value: bytes) -> str | None:
    try:
        date.fromisoformat(value[:10].decode())
    except ValueError:
        return f"is {value.decode()}, which is not in the calendar"
    return None

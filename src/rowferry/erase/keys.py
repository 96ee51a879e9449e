"""Turns keys as people write them into the text that MySQL prints for them."""

import csv
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice
from pathlib import Path

import pyarrow as pa

from rowferry.config.fields import parse_day
from rowferry.errors import ConfigError, private
from rowferry.extract.keys import NUMBER_TYPES, as_printed_time
from rowferry.plan.layout import Column
from rowferry.plan.types import DATE, TIMESTAMPTZ, Form

MAX_KEYS = 100_000
MAX_FILE_BYTES = 100 << 20
_SEPARATORS = ",;\t"
_LINES_BEFORE_A_HEADER = 10

GivenKey = Mapping[str, object]
KeyText = tuple[str, ...]


def keys_as_text(key: Sequence[Column], given: Iterable[GivenKey]) -> list[KeyText]:
    names, found = [column.source.name.lower() for column in key], list(islice(given, MAX_KEYS + 1))
    if not found:
        raise ConfigError("The list of keys to erase is empty. Name at least one.")
    if len(found) > MAX_KEYS:
        raise ConfigError(f"The list has over {MAX_KEYS:,} keys to erase. Split it.")
    texts = []
    for each in found:
        values = {name.strip().lower(): value for name, value in each.items()}
        if values.keys() != set(names):
            raise ConfigError(
                f"The table's key is ({', '.join(names)}), and ({', '.join(values)}) was given. Give a value for each "
                "of the key's columns, and for no other."
            )
        texts.append(tuple(_as_printed(column, values[name]) for column, name in zip(key, names, strict=True)))
    return list(dict.fromkeys(texts))


def read_keys(path: Path, key: Sequence[Column]) -> Iterator[GivenKey]:
    """Reads a CSV file whose header names the key's columns. A key of one column needs no header."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Leave out other columns, or split it.")
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(file)
        yield from _keys_in(lines, [column.source.name.lower() for column in key], path)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except csv.Error as error:
        raise ConfigError(f"{path} is not CSV: {error}. Check its quotes.") from None


def _keys_in(lines: list[str], names: list[str], path: Path) -> Iterator[GivenKey]:
    if any("\0" in line for line in lines):
        raise ConfigError(f"{path} has NUL bytes, as UTF-16 does. Save it as CSV in UTF-8.")
    for separator in _SEPARATORS:
        rows = _rows(lines, separator)
        for header in ([cell.lower() for cell in row] for row in islice(rows, _LINES_BEFORE_A_HEADER)):
            if set(names) <= set(header):
                for row in rows:
                    cells = dict(zip(header, row, strict=False))
                    yield {name: cells.get(name, "") for name in names}
                return
    for row in _rows(lines, ","):
        if len(names) > 1 or any(row[1:]):
            raise ConfigError(f"{path} has no header that names the key's columns. Begin it with: {','.join(names)}")
        yield {names[0]: row[0].removeprefix(f"{names[0]}=")}


def _rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return filter(any, rows)


def _as_printed(column: Column, value: object) -> str:
    text = value.hex() if isinstance(value, bytes) else str(value)
    type, scale = column.rule.type, column.source.scale
    try:
        if column.source.data_type in NUMBER_TYPES:
            # No exponent: a spreadsheet writes a long number so, without its last digits.
            wanted, is_number = "a number with all of its digits", re.fullmatch(r"[+-]?\d{1,70}(\.\d+)?", text.strip())
            if not is_number or Decimal(printed := f"{Decimal(text):.{scale}f}") != Decimal(text):
                raise ValueError
            return printed
        if type.form is Form.FLOAT:
            if column.mask:  # the hash is of MySQL's own way to print it
                raise ConfigError(f"The key column '{column.source.name}' holds hashed floats. Erase its rows by hand.")
            wanted = "a number"
            if not math.isfinite(number := pa.scalar(float(text), type.arrow).as_py()):
                raise ValueError
            return repr(number)
        if type == DATE:
            wanted = "a day as YYYY-MM-DD"
            return parse_day(text).isoformat()
        if type.form is Form.TIME:
            wanted = "a time as YYYY-MM-DD HH:MM:SS"
            time = datetime.fromisoformat(text.strip())
            time = time.astimezone(UTC) if time.tzinfo and type == TIMESTAMPTZ else time
            return as_printed_time(time.replace(tzinfo=None).isoformat(" ", "microseconds"), scale)
        if column.rule.bytes_as == "hex":
            wanted = "its bytes in hex"
            return bytes.fromhex(text.strip().lower().removeprefix("0x").replace("-", "")).hex()
    except ValueError:
        raise ConfigError(
            f"{private(repr(text[:100]))} is no value of the key column '{column.source.name}'. Write {wanted}."
        ) from None
    return text

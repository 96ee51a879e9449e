"""Turns keys as people write them into the text that MySQL prints for them."""

import csv
import math
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from itertools import islice, product
from pathlib import Path

import pyarrow as pa

from rowferry.config.fields import parse_day
from rowferry.erase.values import Names, Selection
from rowferry.errors import ConfigError, private
from rowferry.extract.keys import NUMBER_TYPES, as_printed_time
from rowferry.model.layout import Column
from rowferry.model.types import DATE, TIMESTAMPTZ, Form
from rowferry.names import column_name

MAX_KEYS = 100_000
MAX_FILE_BYTES = 100 << 20
_SEPARATORS = ",;\t"
_LINES_BEFORE_A_HEADER = 10

GivenKey = Mapping[str, object]


def as_selection(given: Iterable[GivenKey], columns: Mapping[str, Column], key: Names) -> Selection:
    """`columns` are all that the table has, by their names in the warehouse."""
    found = [{column_name(name.strip()): value for name, value in each.items()} for each in islice(given, MAX_KEYS + 1)]
    if not (found and all(found)):
        raise ConfigError("The list of keys to erase is empty. Name at least one.")
    if len(found) > MAX_KEYS:
        raise ConfigError(f"The list has over {MAX_KEYS:,} keys to erase. Split it.")
    names = key if found[0].keys() == set(key) else tuple(found[0])
    for name in (name for name in names if name not in columns):
        raise ConfigError(f"The table has no column '{name}'. It has: {', '.join(columns):.500}.")
    for other in (each for each in found if each.keys() != set(names)):
        raise ConfigError(
            f"One key has the columns ({', '.join(names)}), and another ({', '.join(other)}). Give each the same ones."
        )
    texts = frozenset(tuple(_checked(columns[name], each[name], names == key) for name in names) for each in found)
    return Selection(names, texts)


def read_keys(path: Path, columns: Collection[str], key: Names) -> Iterator[GivenKey]:
    """Reads a CSV file whose header names the key's columns, or only others. A key of one column needs no header."""
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise ConfigError(f"{path} is over {MAX_FILE_BYTES >> 20} MB. Leave out other columns, or split it.")
        with path.open(encoding="utf-8-sig", newline="") as file:
            lines = list(file)
        yield from _keys_in(lines, columns, key, path)
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{path} is not UTF-8 text. Save it as CSV in UTF-8.") from None
    except csv.Error as error:
        raise ConfigError(f"{path} is not CSV: {error}. Check its quotes.") from None


def _keys_in(lines: list[str], columns: Collection[str], key: Names, path: Path) -> Iterator[GivenKey]:
    if any("\0" in line for line in lines):
        raise ConfigError(f"{path} has NUL bytes, as UTF-16 does. Save it as CSV in UTF-8.")
    for by_key, separator in product((True, False), _SEPARATORS):
        rows = _rows(lines, separator)
        for line, header in enumerate(list(map(column_name, row)) for row in islice(rows, _LINES_BEFORE_A_HEADER)):
            # Beside another column than the key's, an unknown one may be misspelt, and would have narrowed the search.
            names = key if by_key else tuple(filter(None, header))
            may_be_a_key = line and not by_key and len(names) == len(key) == 1  # such as the user name "email"
            if names and set(names) <= set(header) and set(names) <= set(columns) and not may_be_a_key:
                for row in rows:
                    cells = dict(zip(header, row, strict=False))
                    yield {name: cells.get(name, "") for name in names}
                return
    for row in _rows(lines, ","):
        if len(key) != 1 or any(row[1:]):
            raise ConfigError(
                f"{path} has no header that names the key's columns, or only columns of the table. Begin it with one, "
                f"such as: {','.join(key or islice(columns, 1))}"
            )
        yield {key[0]: row[0].removeprefix(f"{key[0]}=")}


def _checked(column: Column, value: object, is_key: bool) -> str:
    if column.mask == "hash" and column.rule.type.form is Form.FLOAT:  # the hash is of MySQL's own way to print it
        raise ConfigError(f"The column '{column.source.name}' holds hashed floats. Name the rows by another column.")
    if value is None or not (is_key or str(value).strip()):
        raise ConfigError(f"A value for '{column.source.name}' is empty, as those of many rows may be. Leave it out.")
    return as_printed(column, value)


def _rows(lines: list[str], separator: str) -> Iterator[list[str]]:
    rows = ([cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True))
    return filter(any, rows)


def as_printed(column: Column, value: object) -> str:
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
            f"{private(repr(text[:100]))} is no value of the column '{column.source.name}'. Write {wanted}."
        ) from None
    return text

"""The parts of the row checksum that MySQL, Redshift and the Python client have in common.

Each value becomes a text token, according to the form of its type:

    number   its digits, without trailing zeros after the decimal point
    float    two integers, since no two engines print floats alike: its floor and its fraction or, if it is very small
             or large, its mantissa and binary exponent
    time     YYYY-MM-DD HH:MM:SS.ffffff, in UTC for instants
    text     its length in bytes, a colon and its UTF-8; if it is long, the hash of its UTF-8
    binary   the hashes of its hex, slice by slice, since Redshift's text is too short for all of it

The hash is SHA-256, the only one that every MySQL and Redshift have. A row's digest is the hash of all its tokens, and
its identity is the digest of its key (or of the whole row if it has no key). Neither is ever stored.

Each database computes them from what it stores, so a fault in reading or loading cannot hide itself.
"""

import hashlib
import math
from collections.abc import Callable, Sequence
from datetime import datetime, time
from decimal import Decimal
from typing import Any, NamedTuple

from rowferry.model.layout import Column
from rowferry.model.types import Form

SEPARATOR = "|"
NULL_TOKEN = "N"
NULL_TIME_TOKEN = "0000-00-00 00:00:00.000000"  # so MySQL's zero date equals the NULL that it becomes
SUM_DIGITS = 15  # hex digits taken from a digest: the most that fit a signed 64-bit integer
BUCKET_DIGITS = 7
BINARY_SLICE = 32_000
LONGEST_PLAIN_TEXT = 1000  # so that a group of tokens fits Redshift's longest text
IDS_IN_A_BLOCK = 256  # these share a bucket, since rows that differ tend to be neighbours
REMAINDER_OF = 2**40 - 87  # a prime that keeps every product and sum within 64 bits
FACTORS = 1, 7919, 104729, 611953  # for the columns of an integer key
_FRACTION_BITS = 62
_ORDINARY_FLOATS = 2.0 ** (52 - _FRACTION_BITS), 2**52  # the last bit of a smaller one would fall off the fraction
_GROUP = 50  # tokens for each hash, which also keeps expressions shallow

HashOfJoined = Callable[[Sequence[str]], str]


class Subtotal(NamedTuple):
    bucket: int
    rows: int
    total: int  # the sum of summand_of(digest) over the rows
    identity: str | None = None  # set if all these rows have the same identity, and are recent
    written: datetime | None = None


def bucket_of(identity: str, buckets: int) -> int:
    return int(identity[:BUCKET_DIGITS], 16) % buckets


def number_by_arithmetic(remainders: Sequence[str], divided_by: str) -> str:
    """Returns SQL for the number from which a row with an integer key takes its bucket."""
    *leading, last = remainders
    terms = [f"{last} {divided_by} {IDS_IN_A_BLOCK}", *map("{} * {}".format, leading, FACTORS[1:])]
    return f"COALESCE({' + '.join(terms)}, 0)"


def summand_of(digest: str) -> int:
    return int(digest[:SUM_DIGITS], 16)


def digest_of(tokens: Sequence[str], hash_of: HashOfJoined) -> str:
    if len(tokens) <= _GROUP:
        return hash_of(tokens)
    return hash_of([hash_of(tokens[start : start + _GROUP]) for start in range(0, len(tokens), _GROUP)])


def split_hashed(columns: Sequence[Column]) -> tuple[list[Column], list[Column]]:
    """Returns (other columns, hash-masked columns). The latter are digested apart: MySQL must not see the secret."""
    return [c for c in columns if c.mask != "hash"], [c for c in columns if c.mask == "hash"]


def with_hashed(plain_digest: str, hashed_tokens: Sequence[str], hash_of: HashOfJoined) -> str:
    return digest_of([plain_digest, *hashed_tokens], hash_of) if hashed_tokens else plain_digest


def hash_of(tokens: Sequence[str]) -> str:
    return hashlib.sha256(SEPARATOR.join(tokens).encode()).hexdigest()


def identity_of(key: Sequence[Column], values: Sequence[Any]) -> str:
    """Computes a row's identity here, from the values that the target holds for its key."""
    tokens = {column: token_of(value, column.type.form) for column, value in zip(key, values, strict=True)}
    plain, hashed = ([tokens[column] for column in columns] for columns in split_hashed(key))
    return with_hashed(digest_of(plain or [""], hash_of), hashed, hash_of)


def token_of(value: Any, form: Form) -> str:
    if value is None:
        return NULL_TIME_TOKEN if form is Form.TIME else NULL_TOKEN
    match form:
        case Form.NUMBER:
            digits = f"{Decimal(value):f}"
            return digits.rstrip("0").rstrip(".") if "." in digits else digits
        case Form.FLOAT if _ORDINARY_FLOATS[0] <= abs(value) <= _ORDINARY_FLOATS[1]:
            return f"{math.floor(value)}f{int(abs(value) % 1 * 2**_FRACTION_BITS)}"
        case Form.FLOAT:
            exponent = max(math.frexp(value)[1] - 1, -1022)
            return f"{int(math.ldexp(value, 52 - exponent))}p{exponent}" if value else "0"
        case Form.TIME:
            instant = value if isinstance(value, datetime) else datetime.combine(value, time())
            return instant.replace(tzinfo=None).isoformat(" ", "microseconds")
        case Form.BINARY | Form.OTHER:
            slices = (value[start - 1 : start - 1 + BINARY_SLICE] for start in binary_slices(len(value)))
            return hash_of(["".join(hash_of([each.hex()]) for each in slices)])
        case Form.TEXT:
            size = len(value.encode())
            return hash_of([value]) if size > LONGEST_PLAIN_TEXT else f"{size}:{value}"


def binary_slices(size: int) -> range:
    return range(1, size + 1, BINARY_SLICE)


def ordinary_float(value: str, as_double: Callable[[str], str]) -> tuple[str, str, str]:
    """Returns SQL for whether a double's floor and the fraction of its size are exact in 64 bits, and for those two."""
    lowest, highest, scale = (as_double(str(each)) for each in (*_ORDINARY_FLOATS, 2**_FRACTION_BITS))
    size = f"ABS({value})"
    return f"{size} BETWEEN {lowest} AND {highest}", f"FLOOR({value})", f"(({size} - FLOOR({size})) * {scale})"


def float_parts(value: str, as_double: Callable[[str], str]) -> tuple[str, str]:
    """Returns SQL for the exponent and signed mantissa of a non-zero double.

    The logarithm only estimates the exponent, so an exact comparison corrects it. Scaling by powers of two is exact.
    """
    two = as_double("2")
    guess = f"LEAST(GREATEST(FLOOR(LN(ABS({value})) / LN({two}) + 0.5), -1021), 1023)"
    exponent = f"({guess} - CASE WHEN ABS({value}) < POWER({two}, {guess}) THEN 1 ELSE 0 END)"
    return exponent, f"({value} / POWER({two}, {exponent}) * {2**52})"

"""Gives each row a number that both databases can compute, and by it a bucket and a slice.

An integer key gives the number by arithmetic, which spares a hash of every key. Other rows take it from their identity.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import count
from math import gcd
from typing import NamedTuple

from rowferry.load.deleted_keys import CopiedBuckets
from rowferry.model import checksum
from rowferry.model.layout import Column, Layout
from rowferry.model.mysql_types import INTEGER_TYPES
from rowferry.model.schema import Columns
from rowferry.model.types import BOOLEAN
from rowferry.mysql import checksum as in_mysql
from rowferry.mysql import queries
from rowferry.redshift import checksum as in_redshift


class Slice(NamedTuple):
    number: int  # from 1
    of: int

    def __str__(self) -> str:
        return f"{self.number}/{self.of}"

    def overlapping(self, count: int) -> range:
        """The numbers of the slices that may share rows with this one, if the table is cut into `count`."""
        step = gcd(self.of, count)
        return range((self.number - 1) % step + 1, count + 1, step)


WHOLE = Slice(1, 1)


@dataclass(frozen=True)
class Buckets:
    layout: Layout
    held: Columns
    count: int
    slice: Slice | None = None  # only its rows are compared

    @property
    def name(self) -> tuple[object, ...]:
        return self._mysql_number, self.count, self.slice

    @property
    def in_mysql(self) -> str | None:
        """SQL for a row's bucket, or None if only the client can tell, since the identity has a masked part."""
        return self._mysql_number and f"MOD({self._mysql_number}, {self.count})"

    @property
    def in_redshift(self) -> str:
        return f"MOD({self._redshift_number}, {self.count})"

    def mysql_condition(self, buckets: Collection[int] | None) -> str:
        return self._condition(self._mysql_number, buckets) if self._mysql_number else "TRUE"

    def redshift_condition(self, buckets: Collection[int] | None) -> str:
        return self._condition(self._redshift_number, buckets)

    def to_copy(self, buckets: Collection[int]) -> CopiedBuckets:
        """Where MySQL cannot tell a row's bucket, that is all of them."""
        numbers = tuple(sorted(buckets)) if self.in_mysql and len(buckets) < self.count else None
        key = {column.name: column.type for column in self.layout.key}
        return CopiedBuckets(key=key, is_integer=bool(self._integer_key), count=self.count, numbers=numbers)

    def of_identity(self, identity: str, among: Collection[int] | None) -> int | None:
        """Where `in_mysql` is None, returns a row's bucket if the row is among those wanted."""
        bucket = checksum.bucket_of(identity, self.count)
        is_in_slice = not self.slice or checksum.bucket_of(identity, self.slice.of) == self.slice.number - 1
        return bucket if is_in_slice and (among is None or bucket in among) else None

    def _condition(self, number: str, buckets: Collection[int] | None) -> str:
        terms = [f"MOD({number}, {self.slice.of}) = {self.slice.number - 1}"] if self.slice else []
        if buckets is not None and len(buckets) < self.count:
            terms.append(f"MOD({number}, {self.count}) IN ({', '.join(map(str, sorted(buckets)))})")
        return " AND ".join(terms) or "TRUE"

    @property
    def _integer_key(self) -> Sequence[Column]:
        def is_integer(column: Column) -> bool:
            held = self.held[column.name]
            return column.source.data_type in INTEGER_TYPES and not (column.mask or held.scale or held == BOOLEAN)

        key = self.layout.key
        return key if len(key) <= len(checksum.FACTORS) and all(map(is_integer, key)) else ()

    @property
    def _mysql_number(self) -> str | None:
        if key := self._integer_key:
            remainders = [f"ABS(MOD({queries.value_of(each)}, {checksum.REMAINDER_OF}))" for each in key]
            return checksum.number_by_arithmetic(remainders, "DIV")
        plain, hashed = checksum.split_hashed(self.layout.identity)
        return None if hashed else in_mysql.number(in_mysql.digest(plain, unfit_is_null=self.layout.set_aside))

    @property
    def _redshift_number(self) -> str:
        if key := self._integer_key:
            return in_redshift.number_of_integers({each.name: self.held[each.name] for each in key})
        return in_redshift.number(in_redshift.digest_as_in_source(self.layout.identity, self.held))


def prime_from(lowest: int) -> int:
    """With a prime number of buckets, ids that go up in steps still fill them all."""
    return next(number for number in count(lowest) if all(number % each for each in range(2, int(number**0.5) + 1)))

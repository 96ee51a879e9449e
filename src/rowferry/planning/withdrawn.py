"""Finds the target's rows that MySQL still has, and that no longer match `where`. Only hashes of them are staged."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain

import pyarrow as pa
from more_itertools import chunked, spy

from rowferry.extract.table import DescribedTable
from rowferry.model import checksum
from rowferry.model.layout import Column
from rowferry.model.mysql_types import INTEGER_TYPES
from rowferry.model.types import BOOLEAN, Form
from rowferry.mysql import checksum as in_mysql
from rowferry.mysql import queries
from rowferry.mysql.session import Source, all_of
from rowferry.redshift import catalog
from rowferry.redshift import checksum as in_redshift
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import of_sources
from rowferry.servers import Servers
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Withdrawn

ROWS_LOOKED_UP = 100_000  # more than these are staged unsorted, and the load finds those that the target has
_KEYS_IN_A_BUCKET = 20
_BUCKETS_IN_A_QUERY = 10_000

Identities = Mapping[str, int | None]  # each with its row's key, if that is one integer


@dataclass(frozen=True)
class WithdrawnRows:
    servers: Servers
    source: Source
    described: DescribedTable

    def stage(self, conditions: Iterable[str | None], writer: PartWriter, *, sweeps: bool) -> Withdrawn | None:
        """If it `sweeps`, it lists those of the whole table, since the archive may have them too."""
        first_two, chunks = spy(self._failing([None] if sweeps else conditions), 2)
        origin, rows = self.described.table.origin or "", 0
        with writer:
            for chunk in chunks:
                if listed := [each + origin for each in (chunk if sweeps or first_two[1:] else self._held(chunk))]:
                    writer.write(pa.table({"row_identity": pa.array(listed, pa.string())}))
                    rows += len(listed)
        names = tuple(column.name for column in self._columns)
        return Withdrawn(files=tuple(writer.files), rows=rows, columns=names) if rows else None

    def count(self, conditions: Iterable[str | None]) -> int:
        return sum(len(self._held(chunk)) for chunk in self._failing(conditions))

    @property
    def _columns(self) -> Sequence[Column]:
        """A row with no key is known by the loaded columns that need not change when it stops matching."""
        layout, words = self.described.layout, set(re.findall(r"[\w$]+", str(self.described.table.where).lower()))
        if layout.key:
            return layout.identity
        steady = (c for c in layout.columns if c.source.name.lower() not in words and "on update" not in c.source.extra)
        return tuple(dict.fromkeys((*layout.deciding, *(c for c in steady if c.name not in self.described.unloaded))))

    @property
    def _integer_key(self) -> Column | None:
        first, *others = self._columns
        is_integer = first.source.data_type in INTEGER_TYPES and not first.mask and first.type != BOOLEAN
        return first if is_integer and not others else None

    def _failing(self, conditions: Iterable[str | None]) -> Iterator[Identities]:
        described, (plain, hashed) = self.described, checksum.split_hashed(self._columns)
        number = queries.value_of(self._integer_key) if self._integer_key else "NULL"
        selected = [in_mysql.digest(plain, unfit_is_null=True), number, *map(in_mysql.hash_input, hashed)]
        fails = f"({all_of(described.table.where)}) IS NOT TRUE"
        selects = (
            f"SELECT {', '.join(selected)} FROM {described.relation} WHERE {all_of(fails, c)}" for c in conditions
        )

        def identity(digest: str, secrets: Sequence[bytes | None]) -> str:
            tokens = [checksum.token_of(described.mask_key.hash(each), Form.TEXT) for each in secrets]
            return checksum.with_hashed(digest, tokens, checksum.hash_of)

        rows = chain.from_iterable(
            zip(*(column.array.to_pylist() for column in chunk), strict=True) for chunk in self.source.stream(selects)
        )
        for some in chunked(rows, ROWS_LOOKED_UP):
            yield {identity(digest.decode(), secrets): key and int(key) for digest, key, *secrets in some}

    def _held(self, identities: Identities) -> list[str]:
        target, origin = self.servers.target(self.described.table), self.described.table.origin
        return self.servers.in_warehouse(lambda each: held_among(each, target, origin, self._columns, identities))


def held_among(
    warehouse: Warehouse, target: Target, origin: str | None, columns: Sequence[Column], identities: Identities
) -> list[str]:
    """Returns those that the target has. The SQL shows none of them: it asks for whole buckets of the target's keys."""
    held, origins = catalog.columns(warehouse, target), [origin]
    if not all(each.name in held and held[each.name].form is each.type.form for each in columns):
        return []
    buckets = warehouse.count(target.sql, of_sources(target, origins)) // _KEYS_IN_A_BUCKET + 1
    identity, numbers = in_redshift.digest_as_in_source(columns, held), list(identities.values())
    if None in numbers:
        bucket = f"MOD({in_redshift.number(identity)}, {buckets})"
        wanted = {checksum.bucket_of(each, buckets) for each in identities}
    else:  # spares Redshift a hash of every key
        bucket, wanted = f"ABS(MOD({quote(columns[0].name)}, {buckets}))", {abs(n or 0) % buckets for n in numbers}
    found = []
    for some in chunked(sorted(wanted), _BUCKETS_IN_A_QUERY):
        among = of_sources(target, origins, f"{bucket} IN ({', '.join(map(str, some))})")
        rows = warehouse.rows(f"SELECT DISTINCT {identity} FROM {target.sql} WHERE {among}")
        found += [each for (each,) in rows if each in identities]
    return found

"""Rows that have changed, and whose values a SELECT has to give because the log cannot."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import starmap, zip_longest
from typing import NamedTuple

import pyarrow as pa
from more_itertools import chunked, consume

from rowferry.capture.files import ChangeFiles
from rowferry.errors import DataError
from rowferry.extract.keys import Key, can_look_up, literal_of, parse_keys
from rowferry.extract.table import DescribedTable
from rowferry.mysql import ranges
from rowferry.mysql.session import RawColumn, Source
from rowferry.names import SOURCE
from rowferry.plan.checksum import bucket_of, identity_of
from rowferry.plan.types import TIMESTAMP
from rowferry.redshift import checksum
from rowferry.redshift.session import Warehouse, quote
from rowferry.replicate import Plan
from rowferry.staging.rows import Statistics
from rowferry.verify.repair import KEYS_IN_A_QUERY

MAX_LOOK_UPS = 100_000  # beyond this, a checksum of the table is cheaper
_KEYS_IN_A_BUCKET = 20
_BUCKETS_IN_A_QUERY = 10_000


class _Wanted(NamedTuple):
    sequence: int  # of the key's last change that needs a look-up
    texts: tuple[bytes | None, ...]
    committed_at: datetime | None  # set if the row is known to be the version that this change has made


class LookUps:
    def __init__(self, described: DescribedTable) -> None:
        self._described, self._key = described, described.layout.key
        self._wanted: dict[Key, _Wanted] = {}

    def __bool__(self) -> bool:
        return bool(self._wanted)

    def add(self, keys: Sequence[RawColumn], sequence: Sequence[int], times: Sequence[datetime] = ()) -> bool:
        """Returns False, and adds nothing, if these rows are too many or cannot be found by key."""
        texts = list(zip(*(column.array.to_pylist() for column in keys), strict=True))
        most = MAX_LOOK_UPS if self._described.key_is_indexed else KEYS_IN_A_QUERY  # each query would be a scan
        if len(self._wanted) + len(texts) > most or not all(all(map(can_look_up, self._key, t)) for t in texts):
            return False
        try:
            parsed = parse_keys(self._described, keys)
        except DataError:
            return False
        for key, wanted in zip(parsed, starmap(_Wanted, zip_longest(sequence, texts, times)), strict=True):
            if self._wanted.setdefault(key, wanted).sequence < wanted.sequence:
                self._wanted[key] = wanted
        return True

    def forget_up_to(self, sequence: int) -> None:
        self._wanted = {key: each for key, each in self._wanted.items() if each.sequence > sequence}

    def carry_out(self, source: Source, files: ChangeFiles, stageable: Callable[[list[Key]], list[Key]]) -> None:
        """Stages each row just after its change, and the deletion of those `stageable` keys that have none."""
        missing = set(self._wanted)
        for some in map(dict, chunked(self._wanted.items(), KEYS_IN_A_QUERY)):
            missing.difference_update(self._stage_rows(source, files, some))
        for gone in chunked(stageable([key for key in missing if None not in key]), KEYS_IN_A_QUERY):
            names, origin = [*(column.name for column in self._key), SOURCE], self._described.table.origin
            listed = [dict(zip(names, (*key, origin), strict=True)) for key in gone]
            rows = pa.Table.from_pylist(listed, files.converter.schema)
            numbers = pa.array([self._wanted[key].sequence for key in gone], pa.int64())
            files.write(rows, Statistics(rows=len(rows)), numbers, pa.repeat(True, len(rows)), is_looked_up=True)
        self._wanted = {}

    def _stage_rows(self, source: Source, files: ChangeFiles, some: dict[Key, _Wanted]) -> Iterator[Key]:
        """Yields the keys that MySQL has."""
        literals = [list(map(literal_of, self._key, each.texts)) for each in some.values()]
        condition = ranges.any_of_keys([column.source for column in self._key], literals)
        with closing(self._described.stream(source, [condition])) as chunks:
            for chunk in chunks:
                try:
                    rows, statistics = files.converter.convert(chunk)
                except DataError:
                    consume(chunks)  # so that the other tables keep the snapshot
                    raise
                found = list(zip(*(rows[column.name].to_pylist() for column in self._key), strict=True))
                # MySQL's collation may also match keys that differ in case or in blanks.
                rows = rows.filter(pa.array([key in some for key in found]))
                numbers = pa.array([some[key].sequence for key in found if key in some], pa.int64())
                times = pa.array([some[key].committed_at for key in found if key in some], TIMESTAMP.arrow)
                counted, is_delete = statistics.but(rows=len(rows)), pa.repeat(False, len(rows))
                files.write(rows, counted, numbers, is_delete, times, is_looked_up=True)
                yield from found


def held_by_target(warehouse: Warehouse, plan: Plan, keys: Sequence[Key]) -> list[Key]:
    """Returns those that the target has. The SQL shows none of them: it asks for whole buckets of the target's keys."""
    key, state = plan.described.layout.key, plan.state
    buckets = warehouse.count(state.target.sql, state.own()) // _KEYS_IN_A_BUCKET + 1
    identity = checksum.digest_as_in_source(key, state.columns)
    by_identity = {identity_of(key, each): each for each in keys}
    if len(key) == 1 and type(keys[0][0]) is int:  # spares Redshift a hash of every key
        bucket, wanted = f"ABS(MOD({quote(key[0].name)}, {buckets}))", {abs(number) % buckets for (number,) in keys}
    else:
        bucket, wanted = (
            f"MOD({checksum.number(identity)}, {buckets})",
            {bucket_of(each, buckets) for each in by_identity},
        )
    held = []
    for some in chunked(sorted(wanted), _BUCKETS_IN_A_QUERY):
        among = state.own(f"{bucket} IN ({', '.join(map(str, some))})")
        sql = f"SELECT DISTINCT {identity} FROM {state.target.sql} WHERE {among}"
        held += [by_identity[each] for (each,) in warehouse.rows(sql) if each in by_identity]
    return held

"""Rows that have changed, and whose values a SELECT has to give because the log cannot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from datetime import datetime
from itertools import starmap, zip_longest
from typing import NamedTuple

import pyarrow as pa
from more_itertools import chunked, consume

from rowferry.compare.rereading import KEYS_IN_A_QUERY
from rowferry.errors import DataError
from rowferry.extract.keys import Key, can_look_up, literal_of, parse_keys
from rowferry.extract.table import DescribedTable
from rowferry.model.checksum import identity_of
from rowferry.model.types import TIMESTAMP
from rowferry.mysql import ranges
from rowferry.mysql.session import RawColumn, Source
from rowferry.names import SOURCE
from rowferry.planning.plan import Plan
from rowferry.planning.withdrawn import held_among
from rowferry.redshift.session import Warehouse
from rowferry.run.log.files import ChangeFiles
from rowferry.staging.rows import Statistics

MAX_LOOK_UPS = 100_000  # beyond this, a checksum of the table is cheaper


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

    def carry_out(self, source: Source, files: ChangeFiles, stageable: Callable[[list[Key]], list[Key]]) -> list[str]:
        """Stages each row just after its change, and the deletion of those `stageable` keys that have none.

        Returns MySQL conditions for the keys that have none.
        """
        missing = set(self._wanted)
        for some in map(dict, chunked(self._wanted.items(), KEYS_IN_A_QUERY)):
            missing.difference_update(self._stage_rows(source, files, some))
        for gone in chunked(stageable([key for key in missing if None not in key]), KEYS_IN_A_QUERY):
            names, origin = [*(column.name for column in self._key), SOURCE], self._described.table.origin
            listed = [dict(zip(names, (*key, origin), strict=True)) for key in gone]
            rows = pa.Table.from_pylist(listed, files.converter.schema)
            numbers = pa.array([self._wanted[key].sequence for key in gone], pa.int64())
            files.write(rows, Statistics(rows=len(rows)), numbers, pa.repeat(True, len(rows)), is_unlogged=True)
        conditions = [self._any_of(self._wanted[key] for key in some) for some in chunked(missing, KEYS_IN_A_QUERY)]
        self._wanted = {}
        return conditions

    def _any_of(self, wanted: Iterable[_Wanted]) -> str:
        literals = [list(map(literal_of, self._key, each.texts)) for each in wanted]
        return ranges.any_of_keys([column.source for column in self._key], literals)

    def _stage_rows(self, source: Source, files: ChangeFiles, some: dict[Key, _Wanted]) -> Iterator[Key]:
        """Yields the keys that MySQL has."""
        with closing(self._described.stream(source, [self._any_of(some.values())])) as chunks:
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
                files.write(rows, counted, numbers, is_delete, times, is_unlogged=True)
                yield from found


def held_by_target(warehouse: Warehouse, plan: Plan, keys: Sequence[Key]) -> list[Key]:
    key = plan.described.layout.key
    by_identity = {identity_of(key, each): each for each in keys}
    numbers = {identity: each[0] if [*map(type, each)] == [int] else None for identity, each in by_identity.items()}
    return [by_identity[each] for each in held_among(warehouse, plan.state.target, plan.state.origin, key, numbers)]

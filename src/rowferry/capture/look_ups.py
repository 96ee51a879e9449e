"""Rows that have changed, and whose values a SELECT has to give because the log cannot."""

from collections.abc import Sequence

import pyarrow as pa
from more_itertools import chunked

from rowferry.capture.files import ChangeFiles
from rowferry.errors import DataError
from rowferry.extract.keys import Key, can_look_up, literal_of, parse_keys
from rowferry.extract.table import DescribedTable
from rowferry.mysql import ranges
from rowferry.mysql.session import RawColumn, Source
from rowferry.staging.rows import Statistics
from rowferry.verify.repair import KEYS_IN_A_QUERY

MAX_LOOK_UPS = 100_000  # beyond this, a checksum of the table is cheaper

_Texts = tuple[bytes | None, ...]


class LookUps:
    def __init__(self, described: DescribedTable) -> None:
        self._described, self._key = described, described.layout.key
        self._wanted: dict[Key, tuple[int, _Texts]] = {}  # the number of each key's last such change, and its text

    def __bool__(self) -> bool:
        return bool(self._wanted)

    def add(self, keys: Sequence[RawColumn], sequence: Sequence[int]) -> bool:
        """Returns False, and adds nothing, if these rows are too many or cannot be found by key."""
        texts = list(zip(*(column.array.to_pylist() for column in keys), strict=True))
        if len(self._wanted) + len(texts) > MAX_LOOK_UPS or not all(all(map(can_look_up, self._key, t)) for t in texts):
            return False
        try:
            self._wanted.update(zip(parse_keys(self._described, keys), zip(sequence, texts, strict=True), strict=True))
        except DataError:
            return False
        return True

    def forget_up_to(self, sequence: int) -> None:
        self._wanted = {key: each for key, each in self._wanted.items() if each[0] > sequence}

    def carry_out(self, source: Source, files: ChangeFiles) -> None:
        """Stages each row, or its deletion, under the number of its change."""
        columns = [column.source for column in self._key]
        for some in map(dict, chunked(self._wanted.items(), KEYS_IN_A_QUERY)):
            literals = [list(map(literal_of, self._key, texts)) for _, texts in some.values()]
            missing = set(some)
            for chunk in self._described.stream(source, [ranges.any_of_keys(columns, literals)]):
                rows, statistics = files.converter.convert(chunk)
                found = list(zip(*(rows[column.name].to_pylist() for column in self._key), strict=True))
                # MySQL's collation may also match keys that differ in case or in blanks.
                rows = rows.filter(pa.array([key in some for key in found]))
                numbers = pa.array([some[key][0] for key in found if key in some], pa.int64())
                files.write(rows, statistics.but(rows=len(rows)), numbers, pa.repeat(False, len(rows)))
                missing.difference_update(found)
            if gone := [key for key in missing if None not in key]:
                names = [column.name for column in self._key]
                rows = pa.Table.from_pylist(
                    [dict(zip(names, key, strict=True)) for key in gone], files.converter.schema
                )
                numbers = pa.array([some[key][0] for key in gone], pa.int64())
                files.write(rows, Statistics(rows=len(rows)), numbers, pa.repeat(True, len(rows)))
        self._wanted = {}

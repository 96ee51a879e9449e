"""Writes a table's changes to its batch's folder, each with its number."""

from collections.abc import Callable, Collection, Generator, Sequence
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from rowferry import waiting
from rowferry.binlog.changes import Changes
from rowferry.errors import DataError
from rowferry.extract.convert import Converter
from rowferry.extract.pipeline import WORKERS, Progress, write_parts
from rowferry.extract.salvage import salvage
from rowferry.extract.table import DescribedTable
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.model.layout import Layout
from rowferry.model.schema import Columns
from rowferry.model.types import TIMESTAMP
from rowferry.mysql.session import RawColumn
from rowferry.names import COMMITTED_AT, IS_DELETE, SEQUENCE
from rowferry.servers import Servers
from rowferry.staging.area import StagingArea
from rowferry.staging.bucket import Bucket
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction, Statistics


def number_of(sequence: int) -> int:
    """A change is staged under twice its sequence number, which leaves the odd ones for what is not in the log."""
    return 2 * sequence


class _SelectedWriter(PartWriter):
    """Gives one number to all of its rows."""

    def __init__(
        self,
        bucket: Bucket,
        folder: str,
        shape: Callable[..., pa.Table],
        number: int,
        *,
        is_delete: bool = False,
        files_before: int = 0,
    ) -> None:
        super().__init__(bucket, folder, files_before=files_before)
        self._shape, self._number, self._is_delete = shape, number, is_delete

    def write(self, rows: pa.Table) -> None:
        count = len(rows)
        super().write(self._shape(rows, pa.repeat(self._number, count), pa.repeat(self._is_delete, count), None))


class ChangeFiles:
    def __init__(
        self, servers: Servers, described: DescribedTable, progress: Progress, area: StagingArea | None = None
    ) -> None:
        self.area, self._progress = area or servers.area(described.table), progress
        self._hiding = described.table.hiding
        self.converter = Converter(described.layout, servers.originals(described.table).keep, described.mask_key)
        self._begin(self.converter, ())

    def start_again(self, past: Layout, former: Collection[str]) -> None:
        """Discards all that is staged. From now on it also takes rows that have the table's earlier columns."""
        self.discard()
        self._begin(replace(self.converter, layout=past), former)

    def take_columns_of(self, earlier: Batch) -> None:
        """Call it before the first write, if the files are to be loaded together with that batch's."""
        assert isinstance(earlier.write, ApplyChanges)
        self.columns, self._former = earlier.columns, earlier.write.former_types

    def write(
        self,
        rows: pa.Table,
        statistics: Statistics,
        sequence: pa.Array,
        is_delete: pa.Array,
        committed_at: pa.Array | None = None,
        *,
        is_unlogged: bool = False,
    ) -> None:
        numbers = pc.add(sequence, sequence)  # as in `number_of`
        self._writer.write(self.shaped(rows, pc.add(numbers, 1) if is_unlogged else numbers, is_delete, committed_at))
        self._statistics += statistics
        self.deletes += is_delete.true_count
        self._progress(len(rows))

    def write_logged(
        self, changes: Changes, *, is_past: bool, is_unlogged: bool = False
    ) -> tuple[pa.Array | None, dict[str, int]]:
        """Stages NULL in place of each unfit value. Returns a mask of the rows that had any, and counts by column."""
        converter, damaged, unfit = self.past_converter if is_past else self.converter, None, {}
        converted = _converted_whole(converter, changes.columns)
        if not converted:
            found, numbers = salvage(converter.layout, changes.columns), range(len(changes.sequence))
            damaged = pa.array(map(found.damaged.__contains__, numbers), pa.bool_()) if found.damaged else None
            unfit = {name: len(rows) for name, rows in found.unfit.items()}
            changes = replace(changes, columns=found.chunk).only(pa.array([n not in found.keyless for n in numbers]))
        if len(changes.sequence):
            rows, statistics = converted or converter.convert(changes.columns)
            # UPSERT is 0 and DELETE is 1. Comparing with a scalar would make Arrow import pandas, which is slow.
            is_delete = changes.actions.cast(pa.bool_())
            self.write(rows, statistics, changes.sequence, is_delete, changes.logged_at, is_unlogged=is_unlogged)
        return damaged, unfit

    def write_partial(self, changes: Changes, *, is_past: bool) -> None:
        """Stages the keys of rows that were logged in part, as neither a delete nor a row."""
        self.write_logged(replace(changes, actions=pa.nulls(len(changes.sequence), pa.int8())), is_past=is_past)
        self.has_partial_rows = True

    def write_selected(
        self,
        chunks: Generator[Sequence[RawColumn], None, None],
        number: int,
        ways: int = 1,
        layout: Layout | None = None,
    ) -> None:
        """`ways` threads may call this at once. After `start_again`, the `layout` may have fewer columns."""
        new_writer = partial(_SelectedWriter, self.area.bucket, self.folder, self.shaped, number)
        converter = replace(self.converter, layout=layout or self.converter.layout)
        self._selected.append(write_parts(chunks, converter, new_writer, self._progress, max(WORKERS // ways, 1)))

    def write_converted(self, rows: pa.Table, number: int, *, is_delete: bool = False) -> None:
        """For a few rows that are not in the log."""
        with _SelectedWriter(self.area.bucket, self.folder, self.shaped, number, is_delete=is_delete) as writer:
            writer.write(rows)
        self._selected.append(Extraction(files=tuple(writer.files), statistics=Statistics(rows=len(rows))))

    @property
    def has_logged_rows(self) -> bool:
        return bool(self._statistics.rows)

    @property
    def has_deletes(self) -> bool:
        return bool(self.deletes)

    def finish(self) -> list[Extraction]:
        self._writer.finish()
        return [Extraction(files=tuple(self._writer.files), statistics=self._statistics), *self._selected]

    def discard(self) -> None:
        with waiting.tidying_up():
            self._writer.abort()
            self.area.discard(self.folder)

    def _begin(self, past_converter: Converter, former: Collection[str]) -> None:
        self.past_converter, self.folder = past_converter, self.area.new_folder(self._hiding)
        staged = past_converter.layout.staged_columns
        self.columns = {name: type for name, type in staged.items() if name not in former}
        self._former = {name: staged[name] for name in former}
        self._writer = PartWriter(self.area.bucket, self.folder)
        self.deletes, self.has_partial_rows = 0, False
        self._statistics = Statistics()
        self._selected: list[Extraction] = []

    def shaped(self, rows: pa.Table, numbers: pa.Array, is_delete: pa.Array, committed_at: pa.Array | None) -> pa.Table:
        return _shaped(self.columns | self._former, rows, numbers, is_delete, committed_at)


def piece_writer(opening: Batch) -> Callable[..., PartWriter]:
    """For the rows of a copy in pieces, over which every logged change wins."""
    assert isinstance(opening.write, ApplyChanges)
    shape = partial(_shaped, opening.columns | opening.write.former_types)
    return partial(_SelectedWriter, shape=shape, number=-1)


def _shaped(
    columns: Columns, rows: pa.Table, numbers: pa.Array, is_delete: pa.Array, committed_at: pa.Array | None
) -> pa.Table:
    """The files may have columns that the rows lack, or wider ones, since the table had those earlier."""
    types, given = {name: type.arrow for name, type in columns.items()}, rows.schema.names
    if (given, rows.schema.types) != (list(types), list(types.values())):
        rows = pa.table({n: rows[n].cast(t) if n in given else pa.nulls(len(rows), t) for n, t in types.items()})
    rows = rows.append_column(SEQUENCE, numbers).append_column(IS_DELETE, is_delete)
    return rows.append_column(COMMITTED_AT, committed_at or pa.nulls(len(rows), TIMESTAMP.arrow))


def _converted_whole(converter: Converter, chunk: Sequence[RawColumn]) -> tuple[pa.Table, Statistics] | None:
    try:
        rows, statistics = converter.convert(chunk)
    except (DataError, ValueError):
        return None
    return None if any(rows[column.name].null_count for column in converter.layout.key) else (rows, statistics)

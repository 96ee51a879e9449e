"""Writes a table's changes to its batch's folder, each with its number."""

from collections.abc import Generator, Sequence
from functools import partial

import pyarrow as pa

from rowferry import waiting
from rowferry.extract.convert import Converter
from rowferry.extract.pipeline import WORKERS, Progress, write_parts
from rowferry.extract.table import DescribedTable
from rowferry.mysql.session import RawColumn
from rowferry.names import COMMITTED_AT, IS_DELETE, SEQUENCE
from rowferry.plan.types import TIMESTAMP
from rowferry.replicate import Replicator
from rowferry.staging.bucket import Bucket
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import Extraction, Statistics


class _SelectedWriter(PartWriter):
    """Gives one number to all of its rows."""

    def __init__(self, bucket: Bucket, folder: str, sequence: int) -> None:
        super().__init__(bucket, folder)
        self._sequence = sequence

    def write(self, rows: pa.Table) -> None:
        sequence, is_delete = pa.repeat(self._sequence, len(rows)), pa.repeat(False, len(rows))
        super().write(_numbered(rows, sequence, is_delete, None))


class ChangeFiles:
    def __init__(self, steps: Replicator, described: DescribedTable, progress: Progress) -> None:
        self.area, self._progress = steps.area(described.table), progress
        self.folder = self.area.new_folder()
        self.converter = Converter(described.layout, steps.originals(described.table).keep, described.mask_key)
        self._writer = PartWriter(steps.bucket, self.folder)
        self.has_deletes = False
        self._statistics = Statistics()
        self._selected: list[Extraction] = []

    def write(
        self,
        rows: pa.Table,
        statistics: Statistics,
        sequence: pa.Array,
        is_delete: pa.Array,
        committed_at: pa.Array | None = None,
    ) -> None:
        self._writer.write(_numbered(rows, sequence, is_delete, committed_at))
        self._statistics += statistics
        self.has_deletes |= bool(is_delete.true_count)
        self._progress(len(rows))

    def write_selected(self, chunks: Generator[Sequence[RawColumn], None, None], sequence: int, ways: int = 1) -> None:
        """`ways` threads may call this at once."""
        new_writer = partial(_SelectedWriter, self.area.bucket, self.folder, sequence)
        files, statistics = write_parts(chunks, self.converter, new_writer, self._progress, max(WORKERS // ways, 1))
        self._selected.append(Extraction(files=tuple(files), statistics=statistics))

    def finish(self) -> list[Extraction]:
        self._writer.finish()
        return [Extraction(files=tuple(self._writer.files), statistics=self._statistics), *self._selected]

    def discard(self) -> None:
        with waiting.tidying_up():
            self._writer.abort()
            self.area.discard(self.folder)


def _numbered(rows: pa.Table, sequence: pa.Array, is_delete: pa.Array, committed_at: pa.Array | None) -> pa.Table:
    rows = rows.append_column(SEQUENCE, sequence).append_column(IS_DELETE, is_delete)
    return rows.append_column(COMMITTED_AT, committed_at or pa.nulls(len(rows), TIMESTAMP.arrow))

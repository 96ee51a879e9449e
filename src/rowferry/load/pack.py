"""Puts the small batches of several tables in one file, so that one COPY serves them all.

Each row carries its batch's number. Batches share the file's columns, each of which holds one family of types exactly.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq
from more_itertools import constrained_batches

from rowferry import waiting
from rowferry.errors import DataError
from rowferry.load.batch import Batch
from rowferry.load.temporary import Copied, Copy
from rowferry.model.frozen import Frozen
from rowferry.model.schema import Columns
from rowferry.model.types import (
    BIGINT,
    INTEGER,
    MAX_PRECISION,
    MAX_TEXT_BYTES,
    SMALLINT,
    Form,
    WarehouseType,
    decimal,
    varchar,
)
from rowferry.redshift.session import quote
from rowferry.staging.area import DESCRIPTION, StagingArea
from rowferry.staging.bucket import Bucket
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import FORMAT_VERSION, MANIFEST

PART = "part"
MOST_BYTES, MOST_ROWS, MOST_FILES = 1 << 20, 20_000, 100  # of a batch; a larger one is worth a COPY of its own
MOST_COLUMNS = 500  # of a pack, well below the widths at which Redshift refuses to query a table
_TEXT_SIZES = 256, 4096, MAX_TEXT_BYTES  # Redshift reserves memory by the declared size
_BYTES_AT_ONCE, _ROWS_AT_ONCE, _DOWNLOADS_AT_ONCE = 4 << 20, 16_384, 8


class Contents(Frozen):
    """Written before a pack's rows, so that hiding can tell whose a killed load has left."""

    format_version: int = FORMAT_VERSION
    batch_folders: tuple[str, ...]


@dataclass(frozen=True)
class Pack:
    batches: Sequence[Batch]

    @property
    def columns(self) -> Columns:
        slots = {slot: type for batch in self.batches for slot, type in _slots(batch).values()}
        return {PART: INTEGER, **dict(sorted(slots.items()))}

    def places(self, table: str) -> Iterator[Copied]:
        for number, batch in enumerate(self.batches):
            slots = {name: slot for name, (slot, _) in _slots(batch).items()}
            yield Copied(table, slots, f"{quote(table, PART)} = {number}")

    def stage(self, area: StagingArea, folder: str, table: str) -> Copy:
        """Reads the batches' files back, a few at a time."""
        columns, numbered = self.columns, enumerate(self.batches)
        schema = pa.schema({name: type.arrow for name, type in columns.items()})
        area.write(f"{folder}/{DESCRIPTION}", Contents(batch_folders=tuple(each.folder for each in self.batches)))
        with PartWriter(area.bucket, folder) as writer:
            for some in constrained_batches(numbered, _BYTES_AT_ONCE, get_len=lambda each: each[1].size):
                calls = [partial(_placed, area.bucket, schema, number, batch) for number, batch in some]
                rows = pa.concat_tables(waiting.together(calls, _DOWNLOADS_AT_ONCE))
                for start in range(0, len(rows), _ROWS_AT_ONCE):
                    writer.write(rows.slice(start, _ROWS_AT_ONCE))
        area.write_manifest(f"{folder}/{MANIFEST}", writer.files)
        return Copy(table, columns, f"{folder}/{MANIFEST}", sum(each.statistics.rows for each in self.batches))


def packs_of(batches: Sequence[Batch]) -> list[Pack]:
    """Leaves out the large batches, the empty ones, and any that would be alone."""
    packs: list[tuple[list[Batch], set[str]]] = []
    for batch in filter(_is_small, batches):
        slots = {slot for slot, _ in _slots(batch).values()}
        if not (fitting := next((each for each in packs if len(each[1] | slots) <= MOST_COLUMNS), None)):
            packs.append(fitting := ([], set()))
        fitting[0].append(batch)
        fitting[1].update(slots)
    return [Pack(own) for own, _ in packs if own[1:]]


def _is_small(batch: Batch) -> bool:
    return 0 < batch.statistics.rows <= MOST_ROWS and batch.size <= MOST_BYTES and len(batch.files) <= MOST_FILES


def _slots(batch: Batch) -> dict[str, tuple[str, WarehouseType]]:
    """The name and the type of the pack's column for each of the batch's."""
    taken, slots = Counter[WarehouseType](), {}
    for name, type in batch.write.file_columns(batch).items():
        taken[shared := _shared_type(type)] += 1
        slots[name] = f"{shared.name.split()[0].lower()}_{shared.size}_{shared.scale}_{taken[shared]}", shared
    return slots


def _shared_type(type: WarehouseType) -> WarehouseType:
    if type in (SMALLINT, INTEGER):
        return BIGINT
    if type.name == "DECIMAL":
        return decimal(MAX_PRECISION, type.scale)
    return varchar(next(size for size in _TEXT_SIZES if size >= type.size)) if type.form is Form.TEXT else type


def _placed(bucket: Bucket, schema: pa.Schema, number: int, batch: Batch) -> pa.Table:
    """Refuses what a COPY of the batch's own would: files of another size, other types or another number of rows."""
    bodies, types = [bucket.get(file.key) for file in batch.files], batch.write.file_columns(batch).values()
    try:
        rows = pa.concat_tables(pq.ParquetFile(pa.py_buffer(body)).read(use_threads=False) for body in bodies)
    except (pa.ArrowException, OSError):
        rows = pa.table({})
    found = list(map(len, bodies)), rows.schema.types, len(rows)
    if found != ([file.size for file in batch.files], [type.arrow for type in types], batch.statistics.rows):
        raise DataError(f"The staged files of {batch.source} have been changed. Extract again.")
    own = {slot: values for (slot, _), values in zip(_slots(batch).values(), rows.columns, strict=True)}
    own[PART] = pa.repeat(number, len(rows))
    arrays = (own[each.name].cast(each.type) if each.name in own else pa.nulls(len(rows), each.type) for each in schema)
    return pa.table(list(arrays), schema=schema)

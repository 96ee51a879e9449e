"""What a read in several key ranges has staged so far. Its readers share nothing but this folder in S3.

job.json       what is read
shard-N.json   what one range has staged, and the key up to which it has
log.json       the changes that were logged meanwhile, for a `binlog` table
sums.json      the source's checksums so far, for a resync
buckets.json   those whose checksums differ; only their rows are then copied
resumed.json   is there once a later process has gone on with it
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

from pydantic import BaseModel

from rowferry.errors import BatchGoneError
from rowferry.extract.table import DescribedTable
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.load.deleted_keys import CopiedBuckets
from rowferry.load.deleted_parents import DeletedParents
from rowferry.model.frozen import Frozen
from rowferry.mysql.ranges import Literals
from rowferry.names import digest
from rowferry.staging.area import JOB, Document, StagingArea
from rowferry.staging.rows import FORMAT_VERSION, Extraction

LOG, SUMS, BUCKETS, RESUMED = "log", "sums", "buckets", "resumed"


class Pieces(Frozen):
    occasion: str  # a digest of all that has to be the same for a later run to go on with it
    order: str  # `KeyOrder.name`
    server: str  # a digest of `whereabouts_of`
    window: str | None = None  # a MySQL condition
    estimated_rows: int
    first_rows: int  # in the first piece
    cursors_up_to: datetime | None = None  # the source had no later one at the start, so the mark may go no further
    is_shared: bool = False  # tasks on other workers may take over its ranges


class Differing(Frozen):
    format_version: int = FORMAT_VERSION
    condition: str  # in MySQL
    buckets: CopiedBuckets | None  # None if the table is equal
    rows: int


class Partitioning(Frozen):
    format_version: int = FORMAT_VERSION
    batch: Batch  # with no files
    conditions: tuple[str | None, ...]  # one for each range
    description: str  # from `description_of`
    pieces: Pieces | None = None  # None if each range is read in one snapshot


class Partition(Extraction):
    is_complete: bool = True
    after: Literals | None = None  # the last key that it has
    seconds: float = 0  # spent reading
    is_taken_over: bool = False  # by a task on another worker


@dataclass(frozen=True)
class Record:
    area: StagingArea
    job: Partitioning

    @classmethod
    def create(cls, area: StagingArea, job: Partitioning) -> Self:
        area.write(f"{job.batch.folder}/{JOB}", job)
        return cls(area, job)

    @classmethod
    def open(cls, area: StagingArea, folder: str) -> Self:
        return cls(area, area.read(f"{folder}/{JOB}", Partitioning))

    @classmethod
    def copies_in(cls, area: StagingArea, origin: str | None) -> Iterator[Self]:
        """Yields one source's copies in pieces, oldest first."""
        for folder in area.folders_with(JOB):
            with suppress(BatchGoneError):
                if (record := cls.open(area, folder)).job.pieces and record.job.batch.origin == origin:
                    yield record

    @classmethod
    def remove_copies(cls, area: StagingArea, origin: str | None) -> None:
        for record in cls.copies_in(area, origin):
            record.remove()

    @property
    def folder(self) -> str:
        return self.job.batch.folder

    @property
    def pieces(self) -> Pieces:
        assert self.job.pieces
        return self.job.pieces

    @property
    def is_resync(self) -> bool:
        return isinstance(write := self.job.batch.write, ApplyChanges) and not write.is_complete

    def narrowed_to(self, differing: Differing) -> Self:
        window = None if differing.condition == "TRUE" else differing.condition
        return replace(self, job=self.job.but(pieces=self.pieces.but(window=window, estimated_rows=differing.rows)))

    def as_narrowed(self) -> Self | None:
        """Returns None for a resync that has yet to learn which rows it copies."""
        if not self.is_resync:
            return self
        return self.narrowed_to(differing) if (differing := self.read(BUCKETS, Differing)) else None

    def partition(self, number: int) -> Partition:
        return self.read(self._name_of(number), Partition) or Partition(is_complete=False)

    def partitions(self) -> list[Partition]:
        return [self.partition(number) for number in range(len(self.job.conditions))]

    def save_partition(self, number: int, partition: Partition) -> None:
        self.save(self._name_of(number), partition)

    def read(self, name: str, model: type[Document]) -> Document | None:
        with suppress(BatchGoneError):
            return self.area.read(f"{self.folder}/{name}.json", model)
        return None

    def save(self, name: str, document: BaseModel) -> None:
        """An erasure or a new mask removes the folder, and with that stops whoever is still writing to it."""
        self.area.write(f"{self.folder}/{name}.json", document)
        if self.area.bucket.size_of(f"{self.folder}/{JOB}") is None:
            self.remove()
            raise BatchGoneError(f"The pieces of {self.job.batch.source} were removed as it was read. Run it again.")

    def has_files_of(self, *extractions: Extraction | DeletedParents) -> bool:
        """A lifecycle rule of the bucket may have removed some."""
        return self.area.bucket.has_all((file.key for each in extractions for file in each.files), self.folder)

    def remove(self) -> list[str]:
        return self.area.discard(self.folder)

    def _name_of(self, number: int) -> str:
        """Two processes may find different buckets to differ. Neither's pieces then have all the other's rows."""
        return f"shard-{number}-{digest(self.pieces.window, length=32)}" if self.is_resync else f"shard-{number}"


def description_of(described: DescribedTable) -> str:
    """A digest of all that the readers must agree on."""
    layout = described.layout
    return digest(layout.columns, layout.set_aside, described.table.where, described.mask_key.id, length=32)

"""Describes the files that a read has staged in S3. `rowferry.load.batch` adds how to write them."""

from collections.abc import Iterable, Sequence
from datetime import date, datetime, timedelta
from typing import Literal, Self

from pydantic import AliasChoices, Field

from rowferry.config.fields import Deletes
from rowferry.config.tables import Hiding, hiding_digest
from rowferry.model.cursor import Cursor
from rowferry.model.frozen import Frozen
from rowferry.model.state import Coverage, Owner
from rowferry.model.types import SUPER, WarehouseType
from rowferry.model.window import Span
from rowferry.model.withheld import Withheld
from rowferry.names import SET_ASIDE, SOURCE, Companion, companions_for, super_name
from rowferry.staging.upload import StagedFile

FORMAT_VERSION = 8  # of the JSON documents beside the files

MANIFEST = "manifest.json"

Kind = Literal["run", "reload", "repair", "query"]


class Statistics(Frozen):
    rows: int = 0
    zero_dates: int = 0
    set_aside: int = 0
    newest_cursor: datetime | None = None

    def __add__(self, other: "Statistics") -> "Statistics":
        return self.but(
            rows=self.rows + other.rows,
            zero_dates=self.zero_dates + other.zero_dates,
            set_aside=self.set_aside + other.set_aside,
            newest_cursor=max(filter(None, (self.newest_cursor, other.newest_cursor)), default=None),
        )


class Withdrawn(Frozen):
    """The staged hashes of rows that MySQL has, and that no longer match `where`."""

    files: tuple[StagedFile, ...]
    rows: int
    columns: tuple[str, ...]  # of which the hashes are

    @classmethod
    def joined(cls, parts: Iterable["Withdrawn | None"]) -> "Withdrawn | None":
        if not (found := list(filter(None, parts))):
            return None
        files = tuple(file for each in found for file in each.files)
        return found[0].but(files=files, rows=sum(each.rows for each in found))


class Extraction(Frozen):
    """What was read from one snapshot of MySQL, or from several together."""

    format_version: int = FORMAT_VERSION
    files: tuple[StagedFile, ...] = ()
    statistics: Statistics = Field(default=Statistics(), validation_alias=AliasChoices("statistics", "tally"))
    oldest_in_source: datetime | None = None  # over the whole source table; None if not looked up
    newest_in_source: datetime | None = None
    withdrawn: Withdrawn | None = None


class StagedRows(Extraction):
    folder: str  # its own prefix in the bucket, whose last part is the batch's id
    manifest: str = MANIFEST  # in the folder
    source: str
    owner: Owner
    kind: Kind
    day: date | None = None  # the run's logical date
    started_at: datetime  # of its plan, by the worker's clock
    asked_at: datetime | None = None  # of its run, if that may have reused an older plan
    read_at: datetime  # just before the snapshot, by the warehouse's clock; for a free-form query, by MySQL's
    source_clock: datetime | None = None  # MySQL's time at `read_at`
    coverage: Coverage | None = None
    mark_before: datetime | None = None
    sequence_before: int | None = None  # of the target's newest ledger entry when the read was planned
    cursor: Cursor | None = None

    columns: dict[str, WarehouseType]  # in the files' order
    key: tuple[str, ...] = ()
    must_check_key: bool = False
    distkey: str | None = None  # used only if the load creates the table
    sortkey: tuple[str, ...] = ()
    hidden: dict[str, Hiding] = Field(default_factory=dict)
    shared_hiding: str | None = None  # the digest on which the sources of one target agree
    held_back: tuple[str, ...] = ()
    withheld: Withheld | None = None
    warnings: tuple[str, ...] = ()
    finds_withdrawn: bool = False  # the target may have rows that no longer match `where`
    sweeps_withdrawn: bool = False  # and so may the archive
    as_super: tuple[str, ...] = ()
    comments: dict[str, str] | None = None  # by column, and the table's under ""; None if they are unknown
    deletes: Deletes = "flag"
    history: bool = False
    keep_history: timedelta | None = None
    erased_at: datetime | None = None  # as the ledger had it when the read was planned
    counts_effect: bool = Field(default=False, exclude=True)  # set by whoever loads it, and never stored

    def made_of(self, extractions: Sequence[Extraction]) -> Self:
        # MySQL may purge between snapshots. A row that any of them lacks for that reason counts as purged.
        oldest = [each.oldest_in_source for each in extractions]
        newest = [self.newest_in_source, *(each.newest_in_source for each in extractions)]
        return self.but(
            files=tuple(file for each in extractions for file in each.files),
            statistics=sum((each.statistics for each in extractions), Statistics()),
            oldest_in_source=None if None in oldest else max(filter(None, oldest)),
            newest_in_source=min(filter(None, newest), default=None),
            withdrawn=Withdrawn.joined(each.withdrawn for each in extractions),
            # Between two snapshots a row can move from one range into another.
            must_check_key=self.must_check_key or (len(extractions) > 1 and bool(self.key)),
        )

    def hidden_by(self, how: Hiding) -> list[str]:
        return [name for name in self.columns | self.hidden if self.hidden.get(name) == how]

    def withheld_after(self, before: Withheld | None) -> Withheld | None:
        return before.after(self.withheld, self.in_clear if self.withheld else ()) if before else self.withheld

    @property
    def manifests(self) -> dict[str, Sequence[StagedFile]]:
        """The files for each COPY, by the key of their manifest."""
        withdrawn = {self.withdrawn_manifest: self.withdrawn.files} if self.withdrawn else {}
        return {f"{self.folder}/{self.manifest}": self.files, **withdrawn}

    @property
    def withdrawn_manifest(self) -> str:
        return f"{self.folder}/withdrawn-{self.manifest}"

    @property
    def companions(self) -> list[Companion]:
        return companions_for(self.deletes, self.history)

    @property
    def sweeps_flagged_rows(self) -> bool:
        """A deleted row is flagged first and taken out later, so that the companions can see it in between."""
        return self.deletes == "archive" or (self.deletes == "remove" and self.history)

    @property
    def target_columns(self) -> dict[str, WarehouseType]:
        return self.columns | dict.fromkeys(map(super_name, self.as_super), SUPER)

    @property
    def key_columns(self) -> dict[str, WarehouseType]:
        return {name: self.columns[name] for name in self.key}

    @property
    def bounded_column(self) -> str | None:
        """The one by whose staged range a scan of the target may be limited."""
        return next((name for name in self.key or self.sortkey if name in self.columns and name != SOURCE), None)

    @property
    def hiding(self) -> str | None:
        return self.shared_hiding or hiding_digest(self.hidden)

    @property
    def origin(self) -> str | None:
        return self.owner.origin

    @property
    def in_clear(self) -> list[str]:
        """The source columns that are staged unmasked."""
        return [name for name in self.columns if name != SET_ASIDE and self.hidden.get(name) not in ("hash", "null")]

    @property
    def id(self) -> str:
        return batch_id(self.folder)

    @property
    def span(self) -> Span:
        return self.coverage.span if self.coverage else Span()

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


def batch_id(folder: str) -> str:
    return folder.rpartition("/")[2]

"""Lists in S3 what one process has extracted, so that another can load it."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self

from more_itertools import map_reduce

from rowferry.config import Table
from rowferry.errors import AccessError, BatchGoneError, RowferryError
from rowferry.load.batch import Batch
from rowferry.load.loader import loaded_among
from rowferry.load.result import Result
from rowferry.model.frozen import Frozen
from rowferry.names import OWN_PREFIX
from rowferry.outcomes import Outcomes, among, errors_among, for_each
from rowferry.run import partitions
from rowferry.run.aside import SetAsideError
from rowferry.run.results import without_rows
from rowferry.servers import Servers
from rowferry.staging.area import DESCRIPTION, StagingArea
from rowferry.staging.rows import FORMAT_VERSION, MANIFEST, batch_id

Columns = Mapping[str, Sequence[dict[str, Any]]]


class Listing(Frozen):
    format_version: int = FORMAT_VERSION
    folder: str | None = None  # None for that of one batch, whose own folder says it all
    batch_folders: dict[str, str]  # these four are by the table's id
    errors: Mapping[str, str] = {}  # without their private parts
    columns: Columns  # for lineage
    unchanged: Mapping[str, Result] = {}  # the tables that need no load
    set_aside: Sequence[str] = ()  # the ids of those that the load has to read, each by itself
    resumed: Sequence[str] = ()  # those that have to catch up after their batch, even if a first try has loaded that

    @classmethod
    def save(cls, servers: Servers, staged: Mapping[str, object], columns: Columns) -> str:
        """Returns its folder. A table whose fault may pass is left out, so that the load reads it."""
        folder = (area := _area(servers)).new_folder()
        set_aside = among(staged, SetAsideError)
        lasting = {id: each for id, each in errors_among(staged).items() if not (each.retryable or id in set_aside)}
        listing = cls(
            folder=folder,
            batch_folders={id: batch.folder for id, batch in among(staged, Batch).items()},
            errors={id: error.shareable for id, error in lasting.items()},
            set_aside=list(set_aside),
            resumed=[id for id, batch in among(staged, Batch).items() if batch.is_resumed],
            columns=columns,
            unchanged=among(staged, Result),
        )
        area.write(f"{folder}/{DESCRIPTION}", listing)
        return folder

    @classmethod
    def open(cls, servers: Servers, folder: str) -> Self:
        return _area(servers).read(f"{folder}/{DESCRIPTION}", cls)

    def outcomes(self, servers: Servers, tables: Sequence[Table]) -> Outcomes[Batch | Result]:
        """Returns what the extract gave for these tables. Leaves out a batch that is gone and was not loaded."""
        staged = [table for table in tables if table.id in self.batch_folders]
        batches = for_each(staged, partial(self._whole_batch, servers), servers.max_connections)
        found: Outcomes[Batch | Result] = {**self.unchanged, **among(batches, Batch)}
        for target, own in map_reduce((table for table in staged if not batches[table.id]), servers.target).items():
            ids = {batch_id(self.batch_folders[table.id]): table for table in own}
            for table in map(ids.__getitem__, servers.in_warehouse(partial(loaded_among, target=target, ids=ids))):
                is_resumed = table.id in self.resumed
                found[table.id] = without_rows(servers, table, outcome="already loaded", is_resumed=is_resumed)
        for id, message in self.errors.items():
            found[id] = error = RowferryError(message)
            error.is_recorded = True  # by the extract
        return found | {id: SetAsideError() for id in self.set_aside}

    def remove(self, servers: Servers, unloaded: Collection[str]) -> None:
        """Removes it, the batches of the `unloaded` tables, and the listings of abandoned attempts."""
        for id in self.batch_folders.keys() & unloaded:
            _area(servers).discard(self.batch_folders[id])
        if self.folder:
            _area(servers).clean_up(self.folder, servers.config.staging.abandon_after)

    def _whole_batch(self, servers: Servers, table: Table) -> Batch | None:
        """Looks for every file. One that only COPY missed would count against its table, and others would commit."""
        area, folder = servers.area(table), self.batch_folders[table.id]
        if table.shards > 1 and not self.folder:
            with suppress(BatchGoneError):
                partitions.finish(area, folder)
        try:
            batch = Batch.open(area, folder)
        except BatchGoneError:
            return None
        with suppress(AccessError):  # a load needs no right to list, and COPY still refuses a batch that is not whole
            needed = {*(file.key for file in batch.files), f"{folder}/{MANIFEST}"}
            if batch.files and not area.bucket.has_all(needed, *filter(None, (folder, batch.pieces_folder))):
                return None
        return batch


def is_listing(servers: Servers, folder: str) -> bool:
    return folder.startswith(f"{_area(servers).root}/")


def _area(servers: Servers) -> StagingArea:
    return StagingArea(servers.bucket, f"{servers.root('staging')}/{OWN_PREFIX}_groups")

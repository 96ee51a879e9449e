"""Lists in S3 what one extract of a group has staged, so that another process can load all of it or none."""

from collections.abc import Collection, Mapping, Sequence
from functools import partial
from typing import Any, Self

from rowferry import waiting
from rowferry.capture.options import Outcomes
from rowferry.config import Table
from rowferry.errors import BatchGoneError, RowferryError
from rowferry.load.batch import Batch
from rowferry.names import OWN_PREFIX, slug
from rowferry.plan.state import Frozen
from rowferry.replicate import Replicator, Result
from rowferry.staging.area import DESCRIPTION, StagingArea
from rowferry.staging.rows import FORMAT_VERSION, MANIFEST


class StagedGroup(Frozen):
    format_version: int = FORMAT_VERSION
    folder: str
    batch_folders: dict[str, str]  # these four are by the table's id
    errors: dict[str, str]  # without their private parts
    columns: Mapping[str, Sequence[dict[str, Any]]]  # for lineage
    unchanged: Mapping[str, Result] = {}  # the tables that need no load

    @classmethod
    def save(
        cls,
        steps: Replicator,
        staged: Outcomes[Batch],
        columns: Mapping[str, Sequence[dict[str, Any]]],
        unchanged: Mapping[str, Result] = {},
    ) -> Self:
        area = _area(steps)
        group = cls(
            folder=area.new_folder(),
            batch_folders={name: each.folder for name, each in staged.items() if isinstance(each, Batch)},
            errors={name: each.shareable for name, each in staged.items() if isinstance(each, RowferryError)},
            columns=columns,
            unchanged=unchanged,
        )
        area.write(f"{group.folder}/{DESCRIPTION}", group)
        return group

    @classmethod
    def open(cls, steps: Replicator, folder: str) -> Self:
        return _area(steps).read(f"{folder}/{DESCRIPTION}", cls)

    @property
    def table_ids(self) -> set[str]:
        return {*self.batch_folders, *self.errors, *self.unchanged}

    def outcomes(self, steps: Replicator, tables: Sequence[Table]) -> Outcomes[Batch]:
        """Returns what the extract gave for each table. Raises BatchGoneError unless every batch is still there."""

        def outcome(table: Table) -> Batch | RowferryError:
            if folder := self.batch_folders.get(table.id):
                return _whole_batch(steps.area(table), folder)
            error = RowferryError(self.errors[table.id])
            error.is_recorded = True  # by the extract
            return error

        found = waiting.together([partial(outcome, table) for table in tables], steps.config.source.max_connections)
        return {table.id: each for table, each in zip(tables, found, strict=True)}

    def discard_batches(self, steps: Replicator, ids: Collection[str]) -> None:
        for id in self.batch_folders.keys() & ids:
            _area(steps).discard(self.batch_folders[id])

    def remove(self, steps: Replicator) -> None:
        """Removes this list, and those of abandoned attempts."""
        _area(steps).clean_up(self.folder, steps.config.staging.abandon_after)


def _whole_batch(area: StagingArea, folder: str) -> Batch:
    """Looks for every file. One that only COPY missed would count against its table, and the others would commit."""
    batch = Batch.open(area, folder)
    if needed := {file.key for file in batch.files}:
        present = {key for key, _ in area.bucket.listing(f"{folder}/")}
        if not needed | {f"{folder}/{MANIFEST}"} <= present:
            raise BatchGoneError(f"Some files of {area.bucket.url(folder)} have expired or were removed.")
    return batch


def _area(steps: Replicator) -> StagingArea:
    staging, schema = steps.config.staging, steps.config.target.schema_name
    return StagingArea(steps.bucket, f"{staging.prefix}/staging/{slug(schema)}/{OWN_PREFIX}_groups")

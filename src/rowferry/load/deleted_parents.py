"""The parent rows whose deletes cascaded into a table while it was copied in pieces."""

from collections.abc import Iterable

from more_itertools import map_reduce

from rowferry.load.merge import Merge
from rowferry.load.temporary import Copy, TemporaryNames
from rowferry.model.frozen import Frozen
from rowferry.model.types import BIGINT, WarehouseType
from rowferry.names import SEQUENCE, digest
from rowferry.redshift.keys import exactly_equal
from rowferry.redshift.transaction import Statement
from rowferry.staging.upload import StagedFile


class DeletedParents(Frozen):
    """The files have the values to which a foreign key referred, and the number of each delete."""

    link: dict[str, WarehouseType]  # the child's columns
    files: tuple[StagedFile, ...]
    rows: int

    @classmethod
    def by_link(cls, parts: Iterable["DeletedParents"]) -> tuple["DeletedParents", ...]:
        return tuple(
            own[0].but(files=tuple(file for each in own for file in each.files), rows=sum(each.rows for each in own))
            for own in map_reduce(parts, lambda each: each.purpose).values()
        )

    @property
    def purpose(self) -> str:
        return f"parents_{digest(*self.link)}"

    def manifest_in(self, folder: str) -> str:
        return f"{folder}/{self.purpose}-manifest.json"

    def copying(self, folder: str, names: TemporaryNames) -> Copy:
        return Copy(names(self.purpose), self.link | {SEQUENCE: BIGINT}, self.manifest_in(folder), self.rows)

    def dropping_children(self, merge: Merge) -> Statement:
        """Takes staged rows that have only the last version of each key. One from after the delete is a new child."""
        parents = merge.on(self.purpose)
        refers = exactly_equal(self.link, merge.staged, parents.staged)
        return merge.unstaging(f"{refers} AND {merge.staged(SEQUENCE)} < {parents.staged(SEQUENCE)}", parents.table)

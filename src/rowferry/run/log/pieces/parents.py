"""Notes the deletes that cascade straight into a table that is being copied whole. Its load drops their children."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import pyarrow as pa
import pyarrow.compute as pc

from rowferry.binlog.cascades import Cascade
from rowferry.binlog.changes import Action, Changes, Notice
from rowferry.binlog.links import Link
from rowferry.errors import DataError
from rowferry.load.deleted_parents import DeletedParents
from rowferry.model.types import BIGINT
from rowferry.names import SEQUENCE
from rowferry.run.log.cascades.child import exactly_converted
from rowferry.run.log.cascades.notes import CascadeNotes
from rowferry.run.log.files import ChangeFiles, number_of
from rowferry.run.log.followed import Followed
from rowferry.staging.parts import PartWriter


class Parents:
    """For one read of the log. Only MySQL can say which texts are equal, so a link with one will not do."""

    def __init__(self, followed: Followed, links: Collection[Link], offset: int) -> None:
        deleting = (each for each in links if each.key.on_delete == "CASCADE")
        self.notes = CascadeNotes(followed, [link for link in deleting if not any(c.name for c in link.collations)])
        self._layout, self._offset = followed.plan.described.layout, offset
        self._deleted: dict[Link, list[pa.Table]] = defaultdict(list)
        self._is_readable = True

    @property
    def is_sure(self) -> bool:
        return not self.notes.heard or (self._is_readable and self.notes.is_sure)

    def hear(self, notice: Notice, cascades: Collection[Cascade]) -> bool:
        """Returns whether the load can do what this cascade did."""
        is_plain = notice.kind == "deleted" and all(each.is_direct for each in cascades)
        return is_plain and self.notes.hear(notice, cascades)

    def keep(self, link: Link, changes: Changes) -> None:
        """An update comes as a delete that an upsert follows."""
        is_delete = pc.equal(changes.actions, pa.scalar(Action.DELETE, pa.int8()))
        ends_there = pa.concat_arrays([is_delete[1:], pa.array([True])])
        if not len((deletes := changes.only(pc.and_(is_delete, ends_there))).sequence):
            return
        try:
            values = exactly_converted(self._layout, link.columns, deletes.columns)
        except (DataError, ValueError):
            self._is_readable = False
            return
        numbers = pc.add(pc.multiply(deletes.sequence, number_of(1)), self._offset)
        self._deleted[link].append(values.append_column(SEQUENCE, numbers.cast(BIGINT.arrow)))

    def stage(self, files: ChangeFiles) -> Iterator[DeletedParents]:
        for link, tables in self._deleted.items():
            with PartWriter(files.area.bucket, files.folder) as writer:
                writer.write(rows := pa.concat_tables(tables).combine_chunks())
            types = {column.name: column.type for column in link.columns}
            yield DeletedParents(link=types, files=tuple(writer.files), rows=len(rows))

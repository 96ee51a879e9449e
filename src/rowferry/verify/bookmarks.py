"""Keeps the sums of a large table's verification in S3, so that the next attempt goes on from there."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta

from rowferry import waiting
from rowferry.compare.buckets import Slice
from rowferry.compare.sums import Bookmark, SavedSums
from rowferry.errors import RowferryError
from rowferry.extract.pieces import Size
from rowferry.model.frozen import Frozen
from rowferry.mysql import catalog
from rowferry.mysql.identity import whereabouts_of
from rowferry.mysql.session import Source
from rowferry.names import digest
from rowferry.planning.plan import Plan
from rowferry.servers import Servers
from rowferry.staging.rows import FORMAT_VERSION

log = logging.getLogger(__name__)

LONGEST_PAUSE = timedelta(hours=1)  # older sums say too little about the source as it is now
_LONGEST_WAIT_FOR_S3 = timedelta(seconds=10)
_NAME = "verify.json"


class _Attempt(Frozen):
    format_version: int = FORMAT_VERSION
    occasion: str
    saved_at: datetime
    sums: SavedSums


@contextmanager
def bookmark_of(servers: Servers, plan: Plan, slice: Slice | None) -> Iterator[Bookmark | None]:
    """Removes the sums if the block ends well."""
    with servers.source(plan.table.conn_id) as source:
        occasion = _occasion(source, plan, slice) if Size.of(source, plan.described).is_large else None
    if not occasion:
        yield None
        return
    shelf = _Shelf(servers, plan, occasion)
    yield Bookmark(shelf.find(), shelf.store)
    shelf.clear()


def _occasion(source: Source, plan: Plan, slice: Slice | None) -> str:
    table = plan.table
    read = whereabouts_of(source), catalog.created_at(source, table.database, table.name)
    return digest(read, plan.owner, str(slice), table.verify_slices, plan.state.recorded.erased_at)


class _Shelf:
    """A verification needs no bucket. Without one, it just cannot be resumed."""

    def __init__(self, servers: Servers, plan: Plan, occasion: str) -> None:
        self._area, self._table, self._occasion = servers.area(plan.table), plan.table, occasion
        self._folder: str | None = None
        self._is_reachable = True

    def find(self) -> SavedSums | None:
        with self._trying():
            for folder in self._area.folders_with(_NAME):
                attempt = self._area.read(f"{folder}/{_NAME}", _Attempt)
                if abs(datetime.now(UTC) - attempt.saved_at) > LONGEST_PAUSE:
                    self._area.discard(folder)
                elif attempt.occasion == self._occasion:
                    self._folder = folder
                    return attempt.sums
        return None

    def store(self, sums: SavedSums) -> None:
        if self._is_reachable:
            self._folder = self._folder or self._area.new_folder(self._table.hiding)
            attempt = _Attempt(occasion=self._occasion, saved_at=datetime.now(UTC), sums=sums)
            with self._trying():
                self._area.write(f"{self._folder}/{_NAME}", attempt)

    def clear(self) -> None:
        if self._folder:
            with suppress(RowferryError), waiting.deadline(_LONGEST_WAIT_FOR_S3):
                self._area.discard(self._folder)

    @contextmanager
    def _trying(self) -> Iterator[None]:
        try:
            with waiting.deadline(_LONGEST_WAIT_FOR_S3):
                yield
        except RowferryError as error:
            waiting.check("S3")
            log.info("%s: if this verification is stopped, it has to begin again. %s", self._table.source, error)
            self._is_reachable = False

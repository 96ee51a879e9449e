"""The staged batches and set-aside originals of the tables that an erasure reaches."""

from collections import Counter
from collections.abc import Sequence

from rowferry.config import Table
from rowferry.erase.removal import Removal, notes_in, originals_of
from rowferry.erase.tracing import Trace
from rowferry.names import SET_ASIDE
from rowferry.servers import Servers


class Storage:
    def __init__(self, servers: Servers, trace: Trace) -> None:
        self._servers, self._warehouse = servers, trace.searcher.warehouse
        self._loaded = {copy.state.target.table: copy for copy in trace.scope.copies if not copy.is_anothers}
        listed = (each.table.target for family in trace.findings for each in family.listed)
        # Only the target decides where the files are, and a copy that is no longer listed has no entry.
        self._tables = [Table.model_construct(target=name) for name in dict.fromkeys([*self._loaded, *listed])]

    def count_batches(self) -> int:
        return sum(self._servers.area(table).count_batches() for table in self._tables)

    def unneeded_originals(self, still_to_go: Sequence[Removal]) -> list[str]:
        """Includes those of values that were overwritten, since nothing says whose they were."""
        unneeded = []
        for table in self._tables:
            if not (listed := self._servers.originals(table).listed()):
                continue
            notes, copy = Counter[str](), self._loaded.get(table.target)
            for own in (name for name, held in (copy.state.tables if copy else {}).items() if SET_ASIDE in held):
                notes.update(notes_in(self._warehouse, own))
                for removal in (each for each in still_to_go if each.table == own):
                    notes.subtract(removal.notes(self._warehouse))
            needed = originals_of(notes)
            unneeded += [key for key in listed if self._servers.bucket.url(key) not in needed]
        return unneeded

    def originals_elsewhere(self, removals: Sequence[Removal]) -> list[str]:
        """Returns those of the rows to go that were set aside under another bucket or prefix."""
        noted = (each for each in removals if SET_ASIDE in each.copy.tables[each.table])
        here = self._servers.bucket.url(f"{self._servers.config.staging.prefix}/set-aside/".lstrip("/"))
        originals = {url for each in noted for url in originals_of(each.notes(self._warehouse))}
        return sorted(url for url in originals if not url.startswith(here))

    def remove(self) -> None:
        """Call it once the rows have been deleted."""
        for table in self._tables:
            self._servers.area(table).remove_batches(lambda folder: True)
        self._servers.packs.remove_batches(lambda folder: True)
        self._servers.bucket.delete(self.unneeded_originals(()))

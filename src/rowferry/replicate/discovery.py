"""Finds a config's tables on one server. It asks the warehouse again only when MySQL's list of tables has changed."""

import threading
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

from rowferry import waiting
from rowferry.config import Config
from rowferry.discover import memory
from rowferry.discover.listing import list_sources
from rowferry.discover.memory import Finding, Memory
from rowferry.discover.screening import screen
from rowferry.mysql.catalog import column_names
from rowferry.mysql.session import Source
from rowferry.redshift.session import Warehouse
from rowferry.replicate.pool import Pool
from rowferry.retries import with_retries

Listing = Mapping[str, Sequence[str]]  # the tables of each database


@dataclass(frozen=True)
class _Found:
    listing: Listing
    config: Config
    findings: Sequence[Finding]


class Discovery:
    def __init__(self, config: Config, conn_id: str, sources: Pool[Source], warehouses: Pool[Warehouse]) -> None:
        self._config, self._conn_id, self._sources, self._warehouses = config, conn_id, sources, warehouses
        self._memory: Memory | None = None
        self._found: _Found | None = None
        self._turn = threading.Lock()

    def forget(self) -> None:
        self._memory = self._found = None

    def do_without_warehouse(self) -> None:
        self._memory = Memory()

    def memory(self) -> Memory:
        with waiting.holding(self._turn, "another table's look at the ledger"):
            if not self._memory:
                with self._warehouses() as warehouse:
                    self._memory = with_retries(partial(memory.recall, warehouse, self._config))
            return self._memory

    def find(self, config: Config, only: Collection[str] | None, *, records: bool) -> tuple[Config, Collection[str]]:
        """Returns the config with its tables, and the databases that were looked in."""
        with self._sources() as source:
            listing = with_retries(lambda: list_sources(source, config, only))
        if self._found and self._found.listing != listing:
            self.forget()
        found = self._found = self._found or self._screened(listing)
        if records and (new := self.memory().unrecorded(found.findings)):
            known = self.memory()
            with self._warehouses() as warehouse:
                self._memory = with_retries(partial(memory.remember, warehouse, config, known, new))
        return found.config, listing.keys()

    def _screened(self, listing: Listing) -> _Found:
        known, present = self.memory(), [(database, name) for database, names in listing.items() for name in names]
        config = self._config.keeping_targets(known.targets).finding(present, self._conn_id)
        with self._sources() as source:
            look_up = partial(column_names, source)
            screening = with_retries(partial(screen, config, config.skipped_among(present), known, look_up))
        return _Found(listing, config.holding(config.found, screening.waiting), screening.findings)

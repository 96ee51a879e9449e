"""Decides which tables share a COMMIT, and which of those wait for each other. It does no I/O."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count

from more_itertools import constrained_batches, map_reduce

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import RowferryError, StaleError
from rowferry.load.batch import Batch
from rowferry.outcomes import Outcomes, Value, among, errors_among
from rowferry.run.request import Request

SMALL_TABLES_IN_A_COMMIT = 100
TABLES_IN_A_COMMIT = 2000  # of many sources; their plans and batches are held in memory until then


@dataclass(frozen=True)
class CommitGroup:
    catalog: Catalog
    tables: Sequence[Table]
    at_one_instant: bool = False  # the tables of each source show one, or none of them moves
    may_split: bool = False  # its tables are together only because that is cheaper

    @cached_property
    def by_id(self) -> dict[str, Table]:
        return {table.id: table for table in self.tables}

    @property
    def subject(self) -> str:
        """Names it in messages."""
        if all(table.follows_log for table in self.tables):
            return "the binary log"
        return "the config's tables" if self.tables[1:] else str(self.catalog.servers.target(self.tables[0]))

    def with_waiting(self, outcomes: Outcomes[Value]) -> Outcomes[Value]:
        """Holds back the tables that may not move without one that has failed.

        A source's `binlog` tables go on without one that is refused. They wait for one that only has to be read again,
        so that all reach the same position.
        """
        waits: dict[str | None, RowferryError] = {}
        for id, error in errors_among(outcomes).items():
            if isinstance(error, StaleError) and self._moves_with_its_source(id):
                waits.setdefault(self.by_id[id].origin, error)
            elif self.at_one_instant:
                waits.setdefault(self.by_id[id].origin, self._waiting_for(self.by_id[id]))
        moving = (id for id, each in outcomes.items() if not isinstance(each, RowferryError)) if waits else ()
        origins = {id: self.by_id[id].origin for id in moving if self._moves_with_its_source(id)}
        return outcomes | {id: waits[origin] for id, origin in origins.items() if origin in waits}

    def _moves_with_its_source(self, id: str) -> bool:
        return self.at_one_instant or self.by_id[id].follows_log

    def _waiting_for(self, culprit: Table) -> RowferryError:
        others = f"The other tables of {culprit.origin}" if culprit.origin else "The other tables"
        target = self.catalog.servers.target(culprit)
        return RowferryError(f"{others} wait for {target}, since the config says `consistent: true`.")


def commit_groups(catalog: Catalog, request: Request) -> list[CommitGroup]:
    """Leaves out absent tables that have staged nothing. Under `consistent`, it adds the others of each source."""
    tables, at_one_instant = catalog.present(request.tables), catalog.config.consistent and not request.repairs
    if at_one_instant:
        origins = dict.fromkeys(table.origin for table in tables)
        tables = [table for origin in origins for table in catalog.present_in(origin)]
    staged, places = among(request.handed_over or {}, Batch), count()
    tables += [table for table in request.tables if table.id in staged and table.id in catalog.absences]

    def is_merely_small(table: Table) -> bool:
        return table.id in request.small and not request.commits_together

    def company(table: Table) -> object:
        """Nothing that is staged already has to wait for a slow server or a slow table."""
        if request.handed_over is not None:
            return None
        if at_one_instant or table.follows_log:
            return table.conn_id
        if table.origin or request.commits_together:
            return table.conn_id, "polled"
        return (next(places) // SMALL_TABLES_IN_A_COMMIT, "small") if is_merely_small(table) else (table.id, "alone")

    together = sorted(map_reduce(tables, company).values(), key=lambda own: not own[0].follows_log)
    return [
        CommitGroup(catalog, some, at_one_instant, may_split=bool(some[1:]) and is_merely_small(some[0]))
        for own in together
        for some in _in_whole_sources(own)
    ]


def _in_whole_sources(tables: Sequence[Table]) -> Iterator[list[Table]]:
    by_source = map_reduce(tables, lambda table: table.origin).values()
    return (list(chain(*some)) for some in constrained_batches(by_source, TABLES_IN_A_COMMIT, strict=False))

"""One erasure, from the look at MySQL to the ledger entry."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from more_itertools import chunked

from rowferry.capture.group import Capture
from rowferry.config import Table
from rowferry.erase import traces
from rowferry.erase.keys import GivenKey, KeyText, keys_as_text, read_keys
from rowferry.errors import ConfigError, DataError, RowferryError, private
from rowferry.extract.keys import literal_of
from rowferry.extract.table import DescribedTable
from rowferry.mysql import ranges
from rowferry.mysql.session import all_of, quote
from rowferry.plan.window import TICK
from rowferry.redshift import tombstones
from rowferry.redshift.inspection import inspect
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetChangedError, TargetState
from rowferry.redshift.transaction import RowCounts, Statement, Transaction, commit
from rowferry.replicate import Replicator
from rowferry.retries import until_first, with_retries
from rowferry.verify.repair import KEYS_IN_A_QUERY


@dataclass(frozen=True)
class Erasure:
    """What was removed or, if not `erased`, what would be."""

    source: str
    target: str
    keys: int
    rows: dict[str, int]  # by table
    originals: int
    staged_batches: int
    not_found: tuple[dict[str, str], ...]  # the keys of which no table has a row
    erased: bool = False


def erase(
    steps: Replicator,
    table: Table,
    group: Sequence[Table],
    given: Iterable[GivenKey] | Path,
    *,
    yes: bool,
    like: Table | None = None,
) -> Erasure:
    """`group` has the `binlog` tables that move with this one. If it has vanished, `like` describes it."""
    plan = steps.plan(like or table)
    described, key = replace(plan.described, table=table) if like else plan.described, plan.described.layout.key
    if not key:
        raise ConfigError(f"tables.{table.label}: {table.source} has no key by which to erase a row. Name a `key`.")
    if not plan.state.has_control or plan.exposures:
        problem = "has columns that are still to be hidden" if plan.exposures else "has not been loaded yet"
        raise RowferryError(f"{plan.state.target} {problem}. Run `rowferry run` first.")
    keys = keys_as_text(key, read_keys(given, key) if isinstance(given, Path) else given)
    eraser = _Eraser(steps, described, keys, has_vanished=bool(like))
    with_retries(eraser.check_gone_from_source)
    # The log up to now may hold the rows' old values. Once the position is past it, no run reads them again.
    catches_up = yes and table.follows_log and not like
    if catches_up and isinstance(outcome := Capture(steps).run(group)[table.id], RowferryError):
        raise RowferryError(f"Nothing was erased, since the table first has to catch up with the log. {outcome.marked}")
    with steps.warehouse() as warehouse:
        erasure = with_retries(lambda: eraser.preview(warehouse))
        if yes:
            with_retries(lambda: until_first(TargetChangedError, lambda: eraser.carry_out(warehouse)))
    return replace(erasure, erased=yes)


class _Eraser:
    def __init__(
        self, steps: Replicator, described: DescribedTable, keys: Sequence[KeyText], *, has_vanished: bool
    ) -> None:
        self._has_vanished, self._origin = has_vanished, described.table.origin
        self._steps, self._described, self._keys, table = steps, described, keys, described.table
        self._target, self._area, self._originals = steps.target(table), steps.area(table), steps.originals(table)

    def check_gone_from_source(self) -> None:
        """A row that fails `where` counts as gone."""
        if self._has_vanished:
            return
        described, key = self._described, self._described.layout.key
        columns = [column.source for column in key]
        selected = f"SELECT {', '.join(quote(column.name) for column in columns)} FROM {described.relation}"
        with self._steps.source() as source:
            for some in chunked(self._keys, KEYS_IN_A_QUERY):
                literals = [list(map(literal_of, key, map(str.encode, texts))) for texts in some]
                among = all_of(described.table.where, ranges.any_of_keys(columns, literals))
                for values in source.rows(f"{selected} WHERE {among} LIMIT 1"):
                    shown = ", ".join(f"{column.name} = {value}" for column, value in zip(columns, values, strict=True))
                    raise DataError(
                        f"{described.table.source} still has the row with {private(shown)}, so a run or a repair "
                        "would copy it again. Nothing was erased. Delete it in MySQL first."
                    )

    def preview(self, warehouse: Warehouse) -> Erasure:
        state = inspect(warehouse, self._target, self._origin)
        searches = list(traces.searches(self._described, state, self._keys))
        rows, found = Counter({str(table): 0 for table in state.tables}), set[KeyText]()
        for search in searches:
            counts = search.count(warehouse)
            rows[str(search.table)] += counts.total()
            found.update(counts)
        names = [column.source.name for column in self._described.layout.key]
        return Erasure(
            source=self._described.table.source,
            target=str(self._target),
            keys=len(self._keys),
            rows=dict(rows),
            originals=len(self._unneeded_originals(warehouse, state, searches)),
            staged_batches=self._area.count_batches(),
            not_found=tuple(dict(zip(names, each, strict=True)) for each in self._keys if each not in found),
        )

    def carry_out(self, warehouse: Warehouse) -> None:
        """Batches that were planned before the commit cannot be loaded after it, so their tombstones may go too."""

        def conclude(counts: RowCounts) -> Entry:
            # These run under the table's lock: no load can have brought a row back, or be about to need an original.
            self.check_gone_from_source()
            self._area.remove_batches(lambda folder: True, unfinished_too=True)
            self._steps.bucket.delete(self._unneeded_originals(warehouse, state, ()))
            note = f"keys: {len(self._keys):,}"
            return Entry("erase", "erased", source=self._described.table.source, rows_gone=counts["gone"], note=note)

        state = inspect(warehouse, self._target, self._origin)
        set_up(warehouse, state)
        searches = traces.searches(self._described, state, self._keys)
        statements = [Statement(f"DELETE FROM {each.rows}", "gone") for each in searches]
        statements.append(Statement(tombstones.dropping_keys(self._target)))
        now, last = min(warehouse.clock(), datetime.now(UTC)), state.recorded.erased_at
        recorded = state.recorded.but(erased_at=max(now, last + TICK) if last else now)
        commit(warehouse, [Transaction.of_one_source(state, recorded, conclude, statements)])

    def _unneeded_originals(
        self, warehouse: Warehouse, state: TargetState, erased: Sequence[traces.Search]
    ) -> list[str]:
        """Includes those of values that were overwritten, since nothing says whose they were."""
        needed = traces.originals_still_needed(warehouse, state, erased)
        return [key for key in self._originals.listed() if self._steps.bucket.url(key) not in needed]

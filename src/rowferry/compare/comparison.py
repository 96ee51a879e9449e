"""Compares sums for each bucket of rows, and then the single rows of those buckets whose sums differ."""

from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from rowferry import waiting
from rowferry.compare.buckets import Buckets, Slice, prime_from
from rowferry.compare.differences import Differences, Example
from rowferry.compare.logged import excuse_changed_rows
from rowferry.compare.pending import Pending, SourceClock, recent_from
from rowferry.compare.source_scan import SourceScan
from rowferry.compare.sums import Bookmark, Sums
from rowferry.compare.target_scan import TargetScan
from rowferry.connections import Connections
from rowferry.errors import ColumnsBehindError
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load.deleted_keys import CopiedBuckets
from rowferry.model.checksum import Subtotal
from rowferry.mysql import queries
from rowferry.mysql.session import Source, quote
from rowferry.planning.plan import Plan
from rowferry.redshift.session import Warehouse
from rowferry.retries import with_retries

ROWS_IN_A_BUCKET = 500
MAX_BUCKETS = 20_000
MAX_EXAMPLES = 100  # of each kind
MAX_PENDING_LEFT_OUT = 25_000  # if more rows than this are recent, the slower `differences` finds the pending ones


@dataclass(frozen=True)
class Totals:
    source_rows: int
    pending: Pending | None  # None if there were too many recent rows to look up
    target_rows: int
    purged: int  # target rows that are older than the source's oldest
    differing: dict[int, int]  # the number of rows, on its fuller side, in each bucket whose sums differ
    resumed_rows: int = 0  # of the source's, which an earlier attempt has summed


class Comparison:
    def __init__(
        self,
        source: Source,
        warehouse: Warehouse,
        plan: Plan,
        buckets: int | None = None,
        slice: Slice | None = None,
        give_way: Callable[[], None] = lambda: None,
    ) -> None:
        described, state = plan.described, plan.state
        self._plan, self._mysql, self._warehouse = plan, source, warehouse
        self._layout = described.layout
        for column in self._layout.columns:
            if column.name not in state.columns or state.columns[column.name].form is not column.type.form:
                raise ColumnsBehindError(
                    f"{state.target} has no column '{column.name}' of the source's type. Update it with `rowferry run`."
                )
        described.check_cursor()
        if buckets is None:
            rows = queries.estimate_rows(source, described.relation) // (slice.of if slice else 1)
            slices = 1 if slice else described.table.verify_slices  # so that each bucket lies in one slice
            buckets = slices * prime_from(min(rows // ROWS_IN_A_BUCKET + 16 * slices, MAX_BUCKETS) // slices)
        self._buckets = Buckets(self._layout, state.columns, buckets, slice)
        table, cursor = described.table, self._layout.cursor
        self.warehouse_clock = lambda: with_retries(warehouse.clock)  # the session may have been ended while it idled
        self.buckets, self.now = buckets, _credible_now(source.clock(), self.warehouse_clock())
        self.newest_in_source = described.newest_cursor(source, self.now)
        self._clock = SourceClock(cursor, self.now) if cursor else None
        self._by_day, recent = self._layout.window_cursor, "FALSE"
        if cursor and plan.mark and self.newest_in_source:
            since = recent_from(cursor, plan.mark, state.recorded.mark_read_at, self.newest_in_source)
            recent = cursor.since(since, queries.cursor_name)
        elif self._layout.id_cursor and (id_mark := state.recorded.id_mark_for(plan.signature)):
            recent = f"{quote(self._layout.id_cursor.source.name)} > {id_mark.highest}"
        self.oldest_in_source = described.oldest_cursor(source)
        purged = self._by_day.older_than(self.oldest_in_source) if self._by_day else None
        self._source = SourceScan(source, described, self._buckets, recent, self._written_by, give_way)
        self._target = TargetScan(
            warehouse,
            state.target,
            state.columns,
            self._layout,
            self._buckets,
            purged,
            with_flagged=table.deletes == "remove",
        )

    def totals(
        self, progress: Progress, among: Collection[int] | None = None, bookmark: Bookmark | None = None
    ) -> Totals:
        """Sums both sides at once. A concurrent load can only make a bucket differ, which `differences` resolves."""
        scan = self._source.name if bookmark else None
        saved = bookmark.saved if bookmark and bookmark.saved and bookmark.saved.scan == scan else None
        source, target, recent = Sums(saved), Sums(), dict[str, Subtotal]()
        pending = None if saved else Pending()  # saved sums do not say which rows were recent
        progress(resumed_rows := source.rows.total())

        def add_up_source() -> None:
            for range in () if saved and not saved.rest else self._source.ranges(saved.rest if saved else None):
                add_up(self._source.subtotals(among, range))
                if bookmark and scan and bookmark.is_due:
                    bookmark.save(source.saved(self.buckets, scan, range.rest))

        def add_up(subtotals: Iterable[Subtotal]) -> None:
            nonlocal pending
            for each in subtotals:
                progress(each.rows)
                source.add(each)
                if each.identity is None:
                    continue
                if twin := recent.get(each.identity):
                    recent[each.identity] = twin._replace(rows=twin.rows + each.rows, total=twin.total + each.total)
                elif len(recent) < MAX_PENDING_LEFT_OUT:
                    recent[each.identity] = each
                else:
                    pending = None

        def add_up_target() -> None:
            for each in self._target.subtotals(among):
                target.add(each)

        waiting.together([add_up_source, add_up_target])
        sizes, source_rows, target_rows = target.rows | source.rows, source.rows.total(), target.rows.total()
        if pending and recent:
            copies = self._target.subtotals_of({identity: each.bucket for identity, each in recent.items()})
            for identity, each in recent.items():
                copy = copies.get(identity, Subtotal(each.bucket, 0, 0))
                if (copy.rows, copy.total) != (each.rows, each.total):
                    source.add(each, sign=-1)
                    target.add(copy, sign=-1)
                    pending.add(each.rows, each.written)
        differing = {bucket: sizes[bucket] for bucket in range(self.buckets) if source[bucket] != target[bucket]}
        return Totals(source_rows, pending, target_rows, self._target.purged_rows(), differing, resumed_rows)

    def to_copy(self, totals: Totals) -> tuple[str, CopiedBuckets | None]:
        """Returns a MySQL condition for at least the rows that differ, and the same for a load."""
        if not totals.differing:
            return "FALSE", None
        return self._buckets.mysql_condition(totals.differing), self._buckets.to_copy(totals.differing)

    def unfit_rows(self) -> dict[str, int]:
        return self._target.unfit_rows()

    def equal_slices(self, totals: Totals) -> list[Slice]:
        """Returns those of the table's slices in which no bucket differs. All rows must have been compared."""
        count = self._plan.described.table.verify_slices
        differing = {bucket % count for bucket in totals.differing}
        return [Slice(rest + 1, count) for rest in range(count) if rest not in differing]

    def still_differing(self, buckets: dict[int, int]) -> dict[int, int]:
        return self.totals(no_progress, buckets).differing if buckets else {}

    def differences(self, buckets: dict[int, int]) -> Differences:
        """Compares the buckets row by row, target first, so that a row loaded meanwhile is pending and not changed."""
        in_mysql = self._buckets.mysql_condition(buckets) if buckets else "FALSE"
        keyed, rows = bool(self._layout.key), sum(buckets.values())
        found = Differences(keyed=keyed, dated_by=self._by_day, expected_rows=rows, in_mysql=in_mysql)
        with ExitStack() as on_failure:
            on_failure.callback(found.close)  # other tables need the room
            for spill, scan in ((found.target, self._target), (found.source, self._source)) if buckets else ():
                with closing(scan.fingerprints(buckets)) as chunks:
                    for fingerprints in chunks:
                        spill.add(fingerprints)
            on_failure.pop_all()
        return found

    def excuse_logged(self, connections: Connections, found: Differences, *, all_if_lost: bool) -> str | None:
        """Counts as pending the rows that the binary log has changed since the plan was made, and a little before.

        If the log does not say which rows those are, that is all of them, and it returns the reason.
        """
        lost = excuse_changed_rows(connections, self._mysql, self._plan, found)
        if not (lost and all_if_lost):
            return None
        found.excuse_all(lost[1] or self.now)
        return lost[0].text

    def awaits_resync(self, connections: Connections) -> bool:
        with closing(self.differences({})) as nothing:
            return bool(excuse_changed_rows(connections, self._mysql, self._plan, nothing))

    def _written_by(self, cursor_values: Sequence[Any]) -> datetime | None:
        """An id tells only that its row came after the last run."""
        return self._clock.written_by(cursor_values) if self._clock else self._plan.state.recorded.latest_read_at

    def examples(self, found: Differences, kinds: Collection[str]) -> list[Example]:
        chosen = found.first(kinds, MAX_EXAMPLES)
        changed = [each.row for each in chosen if each.kind == "changed"]
        theirs = self._source.tokens(changed) if changed else {}
        held = {each.identity: each.bucket for each in chosen if each.bucket is not None}
        ours, names = self._target.details(held) if held else {}, [each.name for each in self._layout.naming_columns]
        examples = []
        for each in chosen:
            name, right = ours.get(each.identity, ([None] * len(names), {}))  # a load may have removed it since
            name, left = self._source.name_of(each.row) if each.is_in_source else name, theirs.get(each.identity, {})
            columns = tuple(column for column in right if left.get(column, right[column]) != right[column])
            examples.append(Example(kind=each.kind, key=dict(zip(names, name, strict=True)), columns=columns))
        return sorted(examples, key=lambda each: (each.kind, [(len(str(v)), str(v)) for v in each.key.values()]))


def _credible_now(source_clock: datetime, warehouse_clock: datetime) -> datetime:
    """Returns the median of MySQL's, Redshift's and our clock, which is right if any two of them are."""
    return sorted((source_clock, warehouse_clock, datetime.now(UTC)))[1]

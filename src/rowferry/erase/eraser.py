"""One erasure, from the look at MySQL to the ledger entries."""

from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache, partial
from pathlib import Path

from more_itertools import map_reduce

from rowferry.discover.catalog import Catalog
from rowferry.erase import catch_up, report
from rowferry.erase.copies import Copy, states_of
from rowferry.erase.erasure import Erasure
from rowferry.erase.keys import GivenKey, as_selection, read_keys
from rowferry.erase.naming import Named
from rowferry.erase.removal import has_to_be_copied_again, plan_removals
from rowferry.erase.scope import Scope
from rowferry.erase.search import Searcher, searching
from rowferry.erase.source_rows import SourceRows
from rowferry.erase.storage import Storage
from rowferry.erase.tracing import Trace, Trail
from rowferry.erase.values import Hasher, Selection
from rowferry.errors import ConflictError, RowferryError
from rowferry.extract.masking import MaskKey
from rowferry.model.state import RecordedState
from rowferry.model.window import TICK
from rowferry.mysql.session import Source
from rowferry.redshift import known_hashes, tombstones
from rowferry.redshift.alter import Alteration
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetChangedError, TargetState
from rowferry.redshift.transaction import Record, RowCounts, Statement, Transaction, commit
from rowferry.retries import until_first, with_retries


class _OutdatedError(ConflictError):
    def __init__(self) -> None:
        super().__init__("The rows to erase kept changing, in MySQL or by other loads. Nothing was erased. Try again.")


def erase(catalog: Catalog, named: Named, given: Iterable[GivenKey] | Path, *, yes: bool, past: bool) -> Erasure:
    eraser = _Eraser(catalog, named, given, past)
    return with_retries(eraser.carry_out if yes else eraser.preview)


class _Eraser:
    def __init__(self, catalog: Catalog, named: Named, given: Iterable[GivenKey] | Path, past: bool) -> None:
        self._catalog, self._named, self._given, self._past = catalog, named, given, past
        self._servers, self._trail = catalog.servers, Trail()
        self._hasher = Hasher(partial(MaskKey.read, self._servers.connections, self._servers.config.mask_secret))
        self._keys: Selection | None = None
        self._has_caught_up = False

    def preview(self) -> Erasure:
        with self._tracing() as trace:
            return report.report(self._named, trace, plan_removals(trace, {}), Storage(self._servers, trace))[0]

    def carry_out(self) -> Erasure:
        if not self._has_caught_up:
            # Traced first, since catching up may remove a parent that alone leads to its children.
            with self._tracing() as trace:
                if self._past:  # the values that show an earlier key are about to be overwritten
                    trace.note_lookalikes()
                if not catch_up.is_needed(trace):
                    return self._remove(trace)
            catch_up.load_together(self._catalog, trace.scope)
            self._has_caught_up = True
        with self._tracing() as trace:
            erasure = self._remove(trace)
        if lacking := _lacking_rows(trace):
            catch_up.copy_again(self._catalog, trace.scope, lacking)
        return erasure

    @contextmanager
    def _tracing(self) -> Iterator[Trace]:
        """Its sessions are not the pools', which the loads in between need."""
        config, connections = self._servers.config, self._servers.connections
        with (
            Source(connections, self._named.conn_id) as source,
            closing(Warehouse(connections, config.target.conn_id, config.staging.conn_id)) as warehouse,
            searching(warehouse, SourceRows(source, self._hasher)) as searcher,
        ):
            yield self._trace(searcher)

    def _trace(self, searcher: Searcher) -> Trace:
        scope = Scope(self._catalog, self._named.conn_id, searcher, self._named.table)
        root, given = scope.root, self._given
        if not any(copy.tables for copy in scope.copies):
            raise RowferryError(
                f"{self._named.target} has not been loaded yet, nor has a table that refers to it. Check the name, or "
                "run `rowferry run` first."
            )
        if not self._keys:
            keys = read_keys(given, root.columns, root.key) if isinstance(given, Path) else given
            self._keys = as_selection(keys, root.columns, root.key)
        return Trace(scope, searcher, self._keys, self._trail, past=self._past)

    def _remove(self, trace: Trace) -> Erasure:
        warehouse, copies = trace.searcher.warehouse, trace.scope.copies
        read_since = {
            copy: catch_up.read_again(self._catalog, copy.described.table, family, finding)
            for family, finding in trace.findings.items()
            for copy in family.copies
            if copy.described and not copy.follows_log and (finding.kept or finding.has_detached)
        }
        states = states_of(warehouse, [copy.loaded.place for copy in read_since])
        for copy in read_since:
            copy.update(states[copy.loaded.place])
        removals, storage = plan_removals(trace, read_since), Storage(self._servers, trace)
        lacking = _lacking_rows(trace)
        erasure, counts = report.report(self._named, trace, removals, storage)

        @cache
        def finish() -> None:
            # This runs under the locks: no load can have brought a row back, or be about to need an original.
            self._check_still_gone(trace)
            storage.remove()

        def attempt() -> None:
            finish.cache_clear()
            now = states_of(warehouse, [copy.loaded.place for copy in copies])
            if any(_has_changed(copy, now[copy.loaded.place]) for copy in copies):
                raise _OutdatedError
            clock, transactions = min(warehouse.clock(), datetime.now(UTC)), []
            for own in map_reduce(copies, lambda copy: copy.state.target).values():
                records = [record(copy, now[copy.loaded.place], clock) for copy in own]
                set_up(warehouse, state := records[0].before)
                script = [sql for each in removals if each.copy in own for sql in each.statements()]
                # Batches that were planned before the commit cannot be loaded after it, so their tombstones may go.
                script.append(tombstones.dropping_keys(state.target))
                script += [known_hashes.pruning(state)] if known_hashes.has_any(warehouse, state) else []
                transactions.append(
                    Transaction(state, Alteration(state.columns), list(map(Statement, script)), records)
                )
            commit(warehouse, transactions)

        def record(copy: Copy, state: TargetState, clock: datetime) -> Record:
            def conclude(_: RowCounts) -> Entry:
                if copy.state.target == copies_by_target[-1]:
                    finish()
                note, source = f"keys: {erasure.keys:,}", report.source_of(copy.loaded.table, copy.loaded.origin)
                return Entry("erase", "erased", source=source, rows_gone=counts[copy], note=note)

            has_kept = any(finding.kept for family, finding in trace.findings.items() if copy in family.copies)
            recorded = _recorded_after(copy, state.recorded, clock, has_kept=has_kept)
            if recorded.checkpoint and copy in lacking:
                recorded = recorded.but(checkpoint=recorded.checkpoint.but(request="repair"))
            return Record(state, recorded, conclude)

        copies_by_target = list(dict.fromkeys(copy.state.target for copy in copies))
        until_first(TargetChangedError, attempt)
        return replace(erasure, erased=True, complete=not erasure.not_searched)

    def _check_still_gone(self, trace: Trace) -> None:
        for family, finding in trace.findings.items():
            for gone in (each for each in finding.gone if family.listed and not each.lacking):
                if not trace.searcher.mysql.keys_among(family, gone).isdisjoint(
                    map(self._hasher.originals, gone.values)
                ):
                    raise _OutdatedError


def _lacking_rows(trace: Trace) -> list[Copy]:
    """The copies that lose rows which MySQL still has."""
    pairs = ((copy, finding) for family, finding in trace.findings.items() for copy in family.copies)
    return [copy for copy, finding in pairs if has_to_be_copied_again(copy, finding)]


def _has_changed(copy: Copy, now: TargetState) -> bool:
    """A copy that has caught up with the log gains nothing more of the person. Another may, from a late batch."""
    if copy.is_anothers or copy.follows_log:
        return now.tables != copy.state.tables or now.recorded.view_shape != copy.state.recorded.view_shape
    return now.sequence != copy.state.sequence


def _recorded_after(copy: Copy, recorded: RecordedState, clock: datetime, *, has_kept: bool) -> RecordedState:
    recorded = recorded.but(erased_at=max(clock, recorded.erased_at + TICK) if recorded.erased_at else clock)
    if copy.is_anothers or copy.follows_log:
        return recorded
    # If it follows the log again, it must not read the old values there. And it must regain the rows that MySQL has.
    recorded = recorded.but(checkpoint=None)
    return recorded.unmarked() if has_kept and not copy.described else recorded

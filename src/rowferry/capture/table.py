"""One table during one read of the log: what it has staged, and what only a SELECT can still tell it.

A row that no logged change touches is the same throughout the read. So rows that are selected during the read, with
the logged changes applied on top, give the table exactly as it is where the read ends.
"""

from contextlib import closing
from dataclasses import replace
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from rowferry import waiting
from rowferry.binlog import subscriber as causes
from rowferry.binlog.changes import Action, Changes
from rowferry.binlog.subscriber import Cause, Subscriber
from rowferry.capture.files import ChangeFiles
from rowferry.capture.followed import Followed
from rowferry.capture.look_ups import LookUps, held_by_target
from rowferry.config import Table
from rowferry.errors import AlteredError, DataError, MachineError, RowferryError, machine_errors
from rowferry.extract.keys import Key
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load import guards
from rowferry.load.apply_changes import ApplyChanges, count_deletable_rows
from rowferry.load.batch import Batch
from rowferry.load.plan import pending_changes
from rowferry.load.writes import DeletedKeys
from rowferry.mysql.session import RawColumn, Source
from rowferry.plan.state import Checkpoint
from rowferry.redshift.inspection import inspect
from rowferry.replicate import Plan, Replicator
from rowferry.retries import with_retries
from rowferry.verify import repair
from rowferry.verify.compare import Comparison


class CapturedTable(Subscriber):
    def __init__(self, steps: Replicator, followed: Followed, progress: Progress = no_progress) -> None:
        super().__init__(followed.source.logged, followed.source.cascades)
        self._steps, self.followed, self._described = steps, followed, followed.plan.described
        self.table, layout = self._described.table, self._described.layout
        self.files, self._look_ups = ChangeFiles(steps, self._described, progress), LookUps(self._described)
        self.error: RowferryError | None = None
        self._cause = followed.obstacle or followed.doubt
        self.is_lost, self._is_replay = bool(self._cause) or followed.repairs, bool(followed.obstacle)
        self.visible_up_to = -1  # new snapshots see the changes up to this number; 0 stands for all before the read
        self._key_numbers = [layout.columns.index(column) for column in layout.key]
        self._key_is_sound = self._described.key_is_unique and not any(c.source.nullable for c in layout.key)
        self._floor = 0  # the table takes no change up to this number
        self._false_up_to = 0  # nor do its companions take any up to this one
        self._doubted_when: datetime | None = None  # the time of the latest change that the log did not spell out
        self._redated: list[tuple[int, int, datetime]] = []
        self._last_logged = 0
        self._selected_as = 0  # the number of selected rows: below all logged ones, and one lower each time
        self._discarded: list[tuple[int, int]] = []
        self._deleted: DeletedKeys | None = None
        self._target_rows: int | None = None  # counted only for a copy or a checksum
        self._has_split = self._has_selected = False
        self._selects_after: int | None = None  # the snapshot may or may not see the changes above this number

    @property
    def needs_select(self) -> bool:
        return not self.error and (self.is_lost or bool(self._look_ups))

    @property
    def is_in_doubt(self) -> bool:
        """Whether a snapshot might lack a change that the log does not spell out."""
        return self.needs_select and self.doubted_at > self.visible_up_to

    @property
    def has_changed(self) -> bool:
        return bool(self._cause or self._last_logged or self.followed.repairs)

    @property
    def copies_in_ranges(self) -> bool:
        """Not with `where`: to take back a row that has stopped matching since, its key would have to be staged."""
        return self.followed.needs_copy and max(self.table.readers, self.table.shards) > 1 and not self.table.where

    def receive(self, changes: Changes) -> None:
        try:
            with machine_errors():
                self._receive(changes)
        except MachineError as error:  # the other tables go on
            self.error = error

    def _receive(self, changes: Changes) -> None:
        if self.error:
            return
        self._last_logged = changes.sequence[-1].as_py()
        # Only MySQL can evaluate `where`, and tell whether a key is still unique.
        if self.table.where or not self._key_is_sound or self._selects_after is not None:
            self._look_up(changes)
        elif pc.max(changes.actions).as_py() == Action.REREAD:
            is_partial = pc.equal(changes.actions, pa.scalar(Action.REREAD, pa.int8()))
            self._stage(_only(changes, pc.invert(is_partial)))
            self._look_up(_only(changes, is_partial))
        else:
            self._stage(changes)

    def discard(self, start: int, end: int) -> None:
        if self._last_logged >= start:
            self._discarded.append((start, end))

    def redate(self, start: int, end: int, committed_at: datetime) -> None:
        if self.table.history and self._last_logged >= start:
            self._redated.append((start, end, committed_at))

    def lose_track(self, cause: Cause, sequence: int, logged_at: datetime | None = None) -> None:
        if not self._cause or (cause.is_guarded and not self._cause.is_guarded):
            self._cause = cause
        self.is_lost, self._floor = True, max(self._floor, sequence)
        self._false_up_to = self._false_up_to if cause.only_omits else self._floor
        self.doubted_at = max(self.doubted_at, sequence)
        self.date_selected_rows(logged_at)

    def date_selected_rows(self, no_earlier_than: datetime | None) -> None:
        self._doubted_when = max(filter(None, (self._doubted_when, no_earlier_than)), default=None)

    def start_afresh(self) -> None:
        """The read begins at a position before which every snapshot sees everything."""
        self._cause, self.is_lost, self._is_replay, self.visible_up_to = self._cause or causes.GAP, True, True, 0

    def select_changes_after(self, sequence: int) -> None:
        # An XA transaction that commits from now on may have rows among those that are already staged.
        self._selects_after, self.doubted_at = sequence, max(self.doubted_at, self._last_logged)

    def trust_log(self) -> None:
        """Undoes `select_changes_after` for another snapshot, which may see changes that the last one did not."""
        if self._has_selected and self._selects_after is not None and self.doubted_at > self._selects_after:
            self.lose_track(causes.SNAPSHOT_ENDED, self.doubted_at)
        self._selects_after = None

    def copy_in_ranges(self, source: Source) -> None:
        def copy_range(condition: str | None) -> None:
            with self._steps.source() as own:
                self.files.write_selected(self._described.stream(own, [condition]), self._selected_as, len(conditions))

        self._described.check_unchanged(source)
        self._start_over()
        conditions = self._steps.split(self.followed.plan, max(self.table.readers, self.table.shards))
        waiting.together([partial(copy_range, each) for each in conditions])
        self._has_split, self.is_lost = True, False

    def select(self, source: Source) -> None:
        """Reads what the log has left open. After a fault, the snapshot has lasted only if `source` is still open."""
        self._described.check_unchanged(source)
        if self.table.where and self._has_selected:  # for the same reason as in `copies_in_ranges`
            self.lose_track(causes.SNAPSHOT_ENDED, self._last_logged)
        if self.is_lost:
            self._select_whole(source, self._start_over())
        self._look_ups.carry_out(source, self.files, self._stageable)
        self._has_selected, self.is_lost = True, False

    def batch(self, end: Checkpoint, read_at: datetime, *, allow_mass_delete: bool) -> Batch:
        plan, extractions = self.followed.plan, self.files.finish()
        batch = plan.batch(self.files.folder).made_of(extractions)
        is_allowed = allow_mass_delete or self.table.allow_empty or plan.reloads
        had_rows = (plan.state.has_our_rows or self.followed.stored) and not plan.reloads
        discarded = [*self._discarded, *[(1, self._false_up_to + 1)] * bool(self._false_up_to)]
        selected_as_of = self._doubted_when and min(self._doubted_when, end.clock or self._doubted_when)
        assert isinstance(batch.write, ApplyChanges)
        write = batch.write.but(
            end=end.but(batch_id=batch.id),
            discarded=tuple(discarded),
            outdated=(self._selected_as + 1, self._floor + 1) if self._floor else None,
            redated=tuple(sorted(self._redated)),
            selected_as_of=selected_as_of,
            replayed_up_to=self.replayed_up_to,
            has_logged_rows=bool(extractions[0].statistics.rows),
            has_logged_deletes=self.files.has_deletes,
            is_complete=self.followed.needs_copy,
            is_replay=self._is_replay,
            repairs=self.followed.repairs,
            deleted=self._deleted,
            guarded_rows=self._target_rows if self._cause and self._cause.is_guarded and not is_allowed else None,
            mended=self._cause.text if self._cause and had_rows else None,
        )
        return batch.but(
            kind="repair" if self.followed.repairs and not self.followed.needs_copy else batch.kind,
            write=write,
            read_at=plan.read_time(read_at),
            hidden_now=self.followed.hidden_now,
            must_check_key=self._has_split or not self._key_is_sound,
        )

    def _stage(self, changes: Changes) -> None:
        if not len(changes.sequence):
            return None
        try:
            rows, statistics = self.files.converter.convert(changes.columns)
        except DataError:  # the value may have been corrected since, so only the present rows can stop the table
            return self._look_up(changes)
        # UPSERT is 0 and DELETE is 1. Comparing with a scalar would make Arrow import pandas, which is slow.
        is_delete = changes.actions.cast(pa.bool_())
        return self.files.write(rows, statistics, changes.sequence, is_delete, changes.logged_at)

    def _look_up(self, changes: Changes) -> None:
        sequence = changes.sequence.to_pylist()
        self.doubted_at = max(self.doubted_at, sequence[-1])
        self.date_selected_rows(changes.last_logged_at)
        if not self._look_ups.add([changes.columns[number] for number in self._key_numbers], sequence):
            self.lose_track(causes.TOO_MANY_LOOK_UPS, self._last_logged)
            self._look_ups.forget_up_to(self._floor)

    def _stageable(self, gone: list[Key]) -> list[Key]:
        """The key of a row that fails `where` is hidden like the rest of it, unless the target has it already."""
        if not (self.table.where and gone):
            return gone
        if self.is_lost:  # the copy or the checksum has covered these
            return []
        with self._steps.warehouse() as warehouse:
            return with_retries(lambda: held_by_target(warehouse, self.followed.plan, gone))

    def _start_over(self) -> Plan:
        """Prepares to read the whole table. Refuses one that the load would refuse, before all of it is read."""
        self._look_ups.forget_up_to(self._floor)
        self._selected_as -= 1
        with self._steps.warehouse() as warehouse:
            state = self.followed.plan.state
            if state.has_rows or self.followed.stored:  # then `follow` may have kept the plan through many loads
                state = inspect(warehouse, state.target, state.origin)
            batch = self.followed.plan.batch("")
            if not self.followed.plan.reloads:
                guards.check_key(warehouse, state, batch)
                pending_changes(state, batch)
            self._target_rows = count_deletable_rows(warehouse, state, self.table.deletes)
        return replace(self.followed.plan, state=state)

    def _select_whole(self, source: Source, plan: Plan) -> None:
        try:
            if self.followed.needs_copy:
                self.files.write_selected(self._described.stream(source, [None]), self._selected_as)
            else:
                self._mend(source, plan)
        except RowferryError:
            source.close()  # a result may be half read
            raise

    def _mend(self, source: Source, plan: Plan) -> None:
        with self._steps.warehouse() as warehouse:
            comparison = Comparison(source, warehouse, plan)
            scanned_at = plan.read_time(comparison.warehouse_clock())
            found = comparison.differences(comparison.totals(no_progress).differing)
        with closing(found):
            self._deleted = repair.stage_deleted_keys(self.files.area, self.files.folder, plan, found, scanned_at)
            conditions = repair.conditions_for(self._described, found)
            self.files.write_selected(self._described.stream(source, conditions), self._selected_as)


def own_faults(table: Table) -> type[RowferryError] | None:
    """While a migration rolls through many sources, some table is always just being altered. It alone starts again."""
    return AlteredError if table.origin else None


def _only(changes: Changes, chosen: pa.Array) -> Changes:
    columns = [RawColumn.of(column.array.filter(chosen)) for column in changes.columns]
    return Changes(columns, *(each.filter(chosen) for each in (changes.sequence, changes.actions, changes.logged_at)))

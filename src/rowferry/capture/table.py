"""One table during one read of the log: what it has staged, and what only a SELECT can still tell it.

A row that no logged change touches is the same throughout the read. So rows that are selected during the read, with
the logged changes applied on top, give the table exactly as it is where the read ends.
"""

from contextlib import closing
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from rowferry import waiting
from rowferry.binlog import subscriber as causes
from rowferry.binlog.changes import Action, Changes
from rowferry.binlog.subscriber import Cause, Subscriber
from rowferry.capture.files import ChangeFiles
from rowferry.capture.look_ups import LookUps
from rowferry.errors import DataError, RowferryError
from rowferry.extract.log_source import LogSource
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load import guards
from rowferry.load.apply_changes import ApplyChanges, count_deletable_rows
from rowferry.load.batch import Batch
from rowferry.load.plan import pending_changes
from rowferry.load.writes import DeletedKeys
from rowferry.mysql.session import RawColumn, Source
from rowferry.plan.state import Checkpoint
from rowferry.redshift.target import inspect
from rowferry.replicate import Plan, Replicator
from rowferry.verify import repair
from rowferry.verify.compare import Comparison

_NEW_COLUMNS = Cause("its columns have changed")
_NEW_CONFIG = Cause("its mode, its `where` or its source has changed")
_NO_POSITION = Cause("it had no position in the log")


@dataclass(frozen=True)
class Followed:
    """All that is known of a table before the log is read."""

    plan: Plan
    source: LogSource
    reached: Checkpoint | None  # the stored checkpoint, or a later one with no change in between
    hidden_now: tuple[str, ...] = ()

    @property
    def stored(self) -> Checkpoint | None:
        return self.plan.state.recorded.checkpoint

    @property
    def needs_copy(self) -> bool:
        return self.plan.reloads or not self.plan.state.recorded.signature.has_columns_of(self.plan.signature)

    @property
    def obstacle(self) -> Cause | None:
        """Why the table cannot simply go on from its checkpoint."""
        if self.needs_copy or (self.stored and self.stored.definition != self.source.definition):
            return _NEW_COLUMNS
        if self.plan.state.recorded.signature.rows != self.plan.signature.rows:
            return _NEW_CONFIG
        return None if self.stored else _NO_POSITION


class CapturedTable(Subscriber):
    def __init__(self, steps: Replicator, followed: Followed, progress: Progress = no_progress) -> None:
        super().__init__(followed.source.logged, followed.source.cascades)
        self._steps, self.followed, self._described = steps, followed, followed.plan.described
        self.table, layout = self._described.table, self._described.layout
        self.files, self._look_ups = ChangeFiles(steps, self._described, progress), LookUps(self._described)
        self.error: RowferryError | None = None
        self._cause = followed.obstacle
        self._is_lost = self._is_replay = bool(self._cause)
        self._key_numbers = [layout.columns.index(column) for column in layout.key]
        self._key_is_sound = self._described.key_is_unique and not any(c.source.nullable for c in layout.key)
        self._floor = 0  # changes up to this number are void
        self._last_logged = 0
        self._selected_as = 0  # the number of selected rows: below all logged ones, and one lower each time
        self._discarded: list[tuple[int, int]] = []
        self._deleted: DeletedKeys | None = None
        self._target_rows: int | None = None  # counted only for a copy or a checksum
        self._has_split = False
        self._visible: tuple[int, Checkpoint] | None = None  # new snapshots see the log up to this number and place
        self._held_at: Checkpoint | None = None

    @property
    def needs_select(self) -> bool:
        return not self.error and (self._is_lost or bool(self._look_ups))

    @property
    def is_in_doubt(self) -> bool:
        """Whether a snapshot might lack a change that the log does not spell out."""
        return self.needs_select and self.doubted_at > (self._visible[0] if self._visible else 0)

    @property
    def has_changed(self) -> bool:
        return bool(self._cause or self._last_logged)

    def receive(self, changes: Changes) -> None:
        if self.error:
            return
        self._last_logged = changes.sequence[-1].as_py()
        # Only MySQL can evaluate `where`, and tell whether a key is still unique.
        if self.table.where or not self._key_is_sound:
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

    def lose_track(self, cause: Cause, sequence: int, logged_at: datetime | None = None) -> None:
        if not self._cause or (cause.is_guarded and not self._cause.is_guarded):
            self._cause = cause
        self._is_lost, self._floor = True, max(self._floor, sequence)
        self.doubted_at = max(self.doubted_at, sequence)

    def start_afresh(self) -> None:
        self._cause, self._is_lost, self._is_replay = self._cause or causes.GAP, True, True

    def is_visible_up_to(self, sequence: int, checkpoint: Checkpoint) -> None:
        self._visible = sequence, checkpoint

    def select(self, source: Source) -> bool:
        """Reads what the log has left open. Returns False if it used other snapshots than that of `source`."""
        if self.is_in_doubt and self._visible:  # so that the next run meets that change again
            self._held_at = self._held_at or self._visible[1]
        self._described.check_unchanged(source)
        used_one_snapshot = True
        if self._is_lost:
            self._look_ups.forget_up_to(self._floor)
            self._selected_as -= 1
            plan = self._inspected_again()
            if self.followed.needs_copy:
                used_one_snapshot = self._copy(source)
            else:
                self._mend(source, plan)
        self._look_ups.carry_out(source, self.files)
        self._is_lost = False
        return used_one_snapshot

    def checkpoint(self, end: Checkpoint) -> Checkpoint:
        was_empty = self.followed.reached and self.followed.reached.is_empty
        return (self._held_at or end).but(is_empty=bool(was_empty) and not self.has_changed)

    def batch(self, end: Checkpoint, read_at: datetime, *, allow_mass_delete: bool) -> Batch:
        plan, extractions = self.followed.plan, self.files.finish()
        batch = plan.batch(self.files.folder).made_of(extractions)
        is_complete, checkpoint = self.followed.needs_copy, self.checkpoint(end)
        is_allowed = allow_mass_delete or self.table.allow_empty or plan.reloads
        had_rows = (plan.state.has_our_rows or self.followed.stored) and not plan.reloads
        discarded = [each for each in self._discarded if each[1] > self._floor]
        if self._floor:
            discarded.append((self._selected_as + 1, self._floor + 1))
        assert isinstance(batch.write, ApplyChanges)
        write = batch.write.but(
            end=checkpoint.but(is_empty=True) if is_complete and not batch.statistics.rows else checkpoint,
            discarded=tuple(discarded),
            has_logged_rows=bool(extractions[0].statistics.rows),
            is_complete=is_complete,
            is_replay=self._is_replay,
            deleted=self._deleted,
            guarded_rows=self._target_rows if self._cause and self._cause.is_guarded and not is_allowed else None,
            mended=self._cause.text if self._cause and had_rows else None,
        )
        return batch.but(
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
        return self.files.write(rows, statistics, changes.sequence, is_delete)

    def _look_up(self, changes: Changes) -> None:
        sequence = changes.sequence.to_pylist()
        self.doubted_at = max(self.doubted_at, sequence[-1])
        if not self._look_ups.add([changes.columns[number] for number in self._key_numbers], sequence):
            self.lose_track(causes.TOO_MANY_LOOK_UPS, self._last_logged)
            self._look_ups.forget_up_to(self._floor)

    def _inspected_again(self) -> Plan:
        """Refuses a table that the load would refuse, before all of it is read."""
        with self._steps.warehouse() as warehouse:
            state = inspect(warehouse, self.followed.plan.state.target)
            batch = self.followed.plan.batch("")
            if not self.followed.plan.reloads:
                guards.check_key(warehouse, state, batch)
                pending_changes(state, batch)
            self._target_rows = count_deletable_rows(warehouse, state, self.table.deletes)
        return replace(self.followed.plan, state=state)

    def _copy(self, source: Source) -> bool:
        ways = 1 if self._has_split else max(self.table.readers, self.table.shards)
        if len(conditions := self._steps.split(self.followed.plan, ways)) == 1:
            self.files.write_selected(self._described.stream(source, conditions), self._selected_as)
            return True

        def copy_range(condition: str | None) -> None:
            with self._steps.source() as own:
                self.files.write_selected(self._described.stream(own, [condition]), self._selected_as, len(conditions))

        self._has_split = True
        waiting.together([partial(copy_range, each) for each in conditions])
        return False

    def _mend(self, source: Source, plan: Plan) -> None:
        with self._steps.warehouse() as warehouse:
            comparison = Comparison(source, warehouse, plan)
            scanned_at = plan.read_time(comparison.warehouse_clock())
            found = comparison.differences(comparison.totals(no_progress).differing)
        with closing(found):
            self._deleted = repair.stage_deleted_keys(self.files.area, self.files.folder, self.table, found, scanned_at)
            conditions = repair.conditions_for_keys(self._described.layout, found)
            self.files.write_selected(self._described.stream(source, conditions), self._selected_as)


def _only(changes: Changes, chosen: pa.Array) -> Changes:
    arrays = (column.array.filter(chosen) for column in changes.columns)
    columns = [RawColumn(array, array.buffers()[2].to_pybytes()) for array in arrays]
    return replace(
        changes, columns=columns, sequence=changes.sequence.filter(chosen), actions=changes.actions.filter(chosen)
    )

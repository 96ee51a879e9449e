"""One table during one read of the log: what it has staged, and what only a SELECT can still tell it.

A row that no logged change touches is the same throughout the read. So rows that are selected during the read, with
the logged changes applied on top, give the table exactly as it is where the read ends.
"""

from bisect import bisect, bisect_left
from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from functools import partial
from operator import itemgetter

import pyarrow as pa
import pyarrow.compute as pc

from rowferry import survey
from rowferry.binlog import subscriber as causes
from rowferry.binlog.cascades import Cascade
from rowferry.binlog.changes import Action, Changes, LoggedTable, Notice
from rowferry.binlog.links import Link
from rowferry.binlog.server import LogServer
from rowferry.binlog.statements import TableChange
from rowferry.binlog.subscriber import Cause, Subscriber
from rowferry.errors import AlteredError, DataError, MachineError, RowferryError, machine_errors
from rowferry.extract.keys import Key
from rowferry.extract.log_source import LogSource
from rowferry.extract.pipeline import Progress, no_progress
from rowferry.load import renaming
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.archive import FormerColumn
from rowferry.load.batch import Batch
from rowferry.load.fills import FILLING
from rowferry.load.former_key import FormerKey
from rowferry.model.log_position import Place
from rowferry.model.state import Checkpoint
from rowferry.mysql.session import Source
from rowferry.planning.plan import Plan
from rowferry.run.log.cascades.notes import CascadeNotes
from rowferry.run.log.files import ChangeFiles, number_of
from rowferry.run.log.followed import NEW_COLUMNS, Followed
from rowferry.run.log.look_ups import LookUps, held_by_target
from rowferry.run.log.migration import Migration
from rowferry.run.log.past import Past, renamings
from rowferry.run.log.selection import Selection, closing_on_fault
from rowferry.run.log.shortcut import shortcut_through
from rowferry.servers import Servers
from rowferry.staging.rows import Statistics


class CapturedTable(Subscriber):
    def __init__(
        self, servers: Servers, followed: Followed, progress: Progress = no_progress, most_rows: int | None = None
    ) -> None:
        super().__init__(followed.source.logged, followed.source.cascades)
        self._servers, self.followed, self._described = servers, followed, followed.plan.described
        self.table, layout = self._described.table, self._described.layout
        self.files = ChangeFiles(servers, self._described, progress)
        self.error: RowferryError | None = None
        self._is_replay, self._most_rows = not followed.reads_on, most_rows
        self._key_numbers = [layout.columns.index(column) for column in layout.key]
        self._key_is_sound = self._described.key_is_sound
        self._unsure = [column for column in self.logged.columns if column.depends_on_session]
        self._alterations: list[tuple[Place, TableChange]] = []  # of all tables, as the first read has found them
        self._former: dict[str, FormerColumn] = {}
        self._renames: dict[str, str] = {}
        self._is_read_again = False
        self.links = followed.source.links if followed.reads_on else ()
        self._abandoned: str | None = None  # the former source, if its changes since the checkpoint are not read
        self.begin_read()
        # Set while its rows in the log may have other columns than those with which they are decoded.
        self.is_misread = bool(followed.has_other_columns or followed.former_source) and followed.reads_on

    def begin_read(self) -> None:
        self._look_ups, self._cause = LookUps(self._described), self.followed.obstacle or self.followed.doubt
        self.is_lost = self.starts_lost = bool(self._cause) or self.followed.repairs
        self._migration: Migration | None = None  # set while its ALTERs need no resync
        self.is_misread = self._may_be_redefined = self._has_unseen_updates = False
        self._has_gaps = bool(self.followed.doubt) or self.followed.repairs
        self.cascade_notes = CascadeNotes(self.followed, self.links)
        self.doubted_at = self.replayed_up_to = 0
        self.visible_up_to = -1  # new snapshots see the changes up to this number; 0 stands for all before the read
        self._floor = 0  # only the companions take the changes up to this number
        self._unfit: Counter[str] = Counter()  # the logged values that could not be staged, by column
        self._skips_rows = False  # the log has some that cannot be decoded
        self._undecoded: set[str] = set()  # the columns whose logged values may have been lost to NULL
        self._doubted_when: datetime | None = None  # the time of the latest change that the log did not spell out
        self._redated: list[tuple[int, int, datetime]] = []
        self._emptied: list[tuple[int, datetime]] = []
        self._former_key: FormerKey | None = None
        self._cascades: list[tuple[int, datetime]] = []  # the number and time of each
        self._has_inferred_deletes = False
        self._replaced_at: int | None = None  # later inserts may be a restored dump's, of rows that never left
        self._last_logged = 0
        self._undecided_up_to = 0  # these changes were undecided at the checkpoint, and none is committed yet
        self._discarded: list[tuple[int, int]] = []
        self._selection = Selection(self._servers, self.followed, self.files)
        self._has_selected = False
        self._selects_after: int | None = None  # the snapshot may or may not see the changes above this number

    @property
    def decoded_as(self) -> LoggedTable:
        return replace(self.logged, columns=()) if self.is_misread else super().decoded_as

    @property
    def wants_deleted_rows(self) -> bool:
        return self._is_read_again and self._can_use_deleted_rows and not (self.periods and self.periods[0].unsure)

    @property
    def wants_inserts(self) -> bool:
        """An insert after a cascade shows that the key had left, if it can be told from an update."""
        if not (self._cascades and self._last_logged > self._cascades[0][0] and self._can_use_deleted_rows):
            return False
        if self.periods:
            is_clear = self.periods[0].decodes_all and not self.periods[0].has_former_key
        else:
            is_clear = sum(bool(each.format) for each in self.logged.columns) == len(self.logged.definition.names)
        is_staged = self._selects_after is None and not (self.error or self.is_misread)
        is_replayed = self.followed.reached and self.followed.reached.selected_until
        return is_clear and is_staged and self._key_is_sound and self.table.deletes != "keep" and not is_replayed

    @property
    def needs_second_read(self) -> bool:
        lacks_last_values = self._has_unseen_updates or self.followed.was_emptied
        lacks_deleted_rows = lacks_last_values and self.files.has_deletes and self._can_use_deleted_rows
        return self.is_misread or (lacks_deleted_rows and not self.error) or self.wants_inserts

    @property
    def _can_use_deleted_rows(self) -> bool:
        """A server need not have computed the virtual columns of a row that it deletes."""
        has_virtual = any(column.source.is_virtual for column in self._described.layout.columns)
        return self.table.deletes != "remove" and not (self.table.where or has_virtual or self._is_replay)

    @property
    def is_other_table(self) -> bool:
        """Whether its checkpoint is that of another table, which the log does not show to have become this one."""
        return bool(self.followed.former_source) and renamings(self.followed, self._alterations) is None

    @property
    def needs_select(self) -> bool:
        return not self.error and bool(
            self.is_lost or self._look_ups or (self._migration and self._migration.needs_select)
        )

    @property
    def can_be_set_aside(self) -> bool:
        """Not for what recurs: a table that has fallen behind its parents would be lost again as it rejoins them."""
        recurs = self.followed.reads_on and (self._cascades or (self._cause and self._cause.recurs))
        return self.is_lost and not (self.error or recurs)

    @property
    def last_cascade_at(self) -> datetime | None:
        """A key that is inserted from now on may have left then."""
        return self._cascades[-1][1] if self._cascades and not self._replaced_at else None

    @property
    def is_in_doubt(self) -> bool:
        """Whether a snapshot might lack a change that the log does not spell out."""
        return self.needs_select and self.doubted_at > self.visible_up_to

    @property
    def has_changed(self) -> bool:
        return bool(self._cause or self._migration or self._last_noted > self._undecided_up_to or self.followed.repairs)

    @property
    def _last_noted(self) -> int:
        """A cascade that finds no row still moves its position: later, nothing could tell that it found none."""
        return max(self._last_logged, self.cascade_notes.last_heard)

    @property
    def has_undecided_rows(self) -> bool:
        return bool(self._undecided_up_to)

    @property
    def copies_in_ranges(self) -> bool:
        """Not with `where`: to take back a row that has stopped matching since, its key would have to be staged."""
        has_readers = max(self.table.readers, self.table.shards) > 1 and self._most_rows is None
        return self._needs_copy and has_readers and not self.table.where

    @property
    def _needs_copy(self) -> bool:
        return self.followed.needs_copy and not self._migration

    def receive(self, changes: Changes) -> None:
        try:
            with machine_errors():
                self._receive(changes)
        except MachineError as error:  # the other tables go on
            self.error = error

    def _receive(self, changes: Changes) -> None:
        if self.error or self.is_misread:
            return
        self._last_logged = changes.sequence[-1].as_py()
        self.cascade_notes.keep_own(changes)
        if self._migration:
            self._migration.sample.leave_out(changes.columns)
        self._take(changes)

    def _take(self, changes: Changes) -> None:
        if any(column.in_key for column in self._unsure):
            self.require_resync(causes.UNREADABLE, self._last_logged, changes.last_logged_at)
        elif self.table.where or self._selects_after is not None:  # only MySQL can evaluate `where`
            self._look_up(changes)
        elif pc.max(changes.actions).as_py() == Action.REREAD:
            is_partial = pc.equal(changes.actions, pa.scalar(Action.REREAD, pa.int8()))
            self._stage(changes.only(pc.invert(is_partial)))
            partial_rows = changes.only(is_partial)
            if self.files.has_deletes:  # they may undo one
                self.files.write_partial(partial_rows, is_past=bool(self.periods))
            self._look_up(partial_rows)
        else:
            self._stage(changes)

    def receive_parents(self, link: Link, changes: Changes) -> None:
        self.cascade_notes.keep_parents(link, changes)

    def note_unreadable_parent(self, place: Place) -> None:
        self.cascade_notes.doubt_up_to(place)

    def note_cascade(self, notice: Notice, cascades: Collection[Cascade]) -> None:
        if self.is_lost or self._selects_after is not None:
            self.stop_deriving()
        if not self.cascade_notes.hear(notice, cascades):
            super().note_cascade(notice, cascades)
        elif self.table.where:  # its look-ups have to see the cascade
            self.doubted_at = max(self.doubted_at, notice.sequence)

    def note_derived(self, keys: Collection[Key]) -> None:
        if self._migration:
            self._migration.sample.leave_out_known(keys)

    def had_other_values_at(self, sequence: int) -> bool:
        """Whether it then had a column that the companions keep, and that MySQL can no longer give."""
        return any(number_of(sequence) <= each.up_to for each in self._former.values())

    def added_after(self, sequence: int) -> list[str]:
        return self._migration.added_after(sequence) if self._migration else []

    def stop_deriving(self) -> None:
        for cause, sequence, logged_at in self.cascade_notes.close():
            self.require_resync(cause, sequence, logged_at)

    def note_change(self, change: TableChange, place: Place) -> None:
        self.cascade_notes.note_change(change, place, self.had_cascades)
        is_own = change.is_of(self.logged.full_name)
        matters = (change.may_drop_key and self.followed.former_key) or (change.keeps_values and is_own)
        if self._is_replay or not (change.may_change_columns or matters):
            return
        if not self._is_read_again:
            self._alterations.append((place, change))
        if is_own:
            self.is_misread |= not (self._is_read_again and (place, change) in self._alterations)

    def absorbs(self, change: TableChange, notice: Notice) -> bool:
        if not (self._migration and change.keeps_values) or self.is_misread:
            return False
        self._migration.statements.append((notice.sequence, notice.logged_at))
        return True

    def note_carried(self) -> None:
        self._undecided_up_to = self._last_noted

    def note_emptied(self, sequence: int, logged_at: datetime) -> None:
        if not self._is_replay and (self.table.history or self.table.deletes == "archive"):
            self._emptied.append((number_of(sequence), logged_at))

    def note_inserts(self, inserts: Changes) -> None:
        """Gives each the delete of the last cascade before it. Within one transaction, that would be an update."""
        if self._replaced_at:
            inserts = inserts.only(pc.less(inserts.sequence, self._replaced_at))
        numbers = (bisect(self._cascades, each, key=itemgetter(0)) for each in inserts.sequence.to_pylist())
        times = pa.array([self._cascades[n - 1][1] if n else None for n in numbers], inserts.logged_at.type)
        deletes = replace(inserts, actions=pa.array([Action.DELETE] * len(times), pa.int8()), logged_at=times)
        deletes = deletes.only(pc.less(times, inserts.logged_at))
        if len(deletes.sequence):
            self.files.write_logged(deletes, is_past=bool(self.periods), is_unlogged=True)
            self._has_inferred_deletes = True

    def read_again(self, server: LogServer, end: Place) -> None:
        """Prepares for a second read from its checkpoint, with the columns that it had at each time."""
        self._check_definition(server)
        if not (self.is_misread or self.cascade_notes.is_open):
            self.links = ()
        past = Past(server.source, self.followed, self._alterations, end, self._can_rename)
        self._former = {column.name: FormerColumn(type=column.type) for column in past.former}
        self.files.start_again(past.layout, self._former)
        self.periods, self._renames, self._is_read_again = past.periods, past.renames, True
        self.begin_read()
        self._learn_from(past)
        if shortcut := shortcut_through(self.followed, past):
            with suppress(DataError):  # a resync will say which value is unfit
                self._migration = Migration(server.source, self.followed.plan, shortcut)
                self._cause, self.is_lost, self.starts_lost = None, False, False
        if self._cause and self.followed.has_other_columns and self.followed.has_same_rows and past.is_explained:
            self._cause = replace(self._cause, is_guarded=False)  # the statements decide, as they are read again

    def check_shortcut(self) -> None:
        """Call it after the second read."""
        if not (migration := self._migration) or self.error:
            return
        _, altered_at = migration.statements[-1]
        if not self._servers.in_warehouse(migration.is_confirmed):
            self.require_resync(causes.SAMPLE_DIFFERS, self._last_logged, altered_at)
        elif not migration.stage_constants(self.files):
            self.require_resync(replace(NEW_COLUMNS, is_guarded=False), self._last_logged, altered_at)
        elif migration.fills(self._renames):
            self.date_selected_rows(altered_at)

    def end_period(self, sequence: int) -> None:
        own = len(self.logged.columns)
        for name, logged in zip(list(self._former), self.decoded_as.columns[own:], strict=False):
            if logged.format:
                self._former[name] = self._former[name].but(up_to=number_of(sequence))
        if self.periods[0].has_former_key:
            self._former_key = FormerKey(columns=self.followed.former_key, up_to=number_of(sequence))
        super().end_period(sequence)
        if not self._migration:
            self.require_resync(self._cause or causes.ALTERED, sequence)

    def check_definition(self, server: LogServer) -> None:
        """The plan is older than the statements in the log, which may have changed its labels or its cascades."""
        if self.is_misread:
            raise AlteredError(f"{self.table.source} was altered just as it was being read. Run it again.")
        if self._may_be_redefined or self.cascade_notes.parent_was_altered:
            self._check_definition(server)

    def discard(self, start: int, end: int) -> None:
        self.cascade_notes.discard(start, end)
        if self._last_logged >= start:
            self._discarded.append((number_of(start), number_of(end)))

    def redate(self, start: int, end: int, sequence: int, committed_at: datetime) -> None:
        self.cascade_notes.redate(start, end, sequence, committed_at)
        if start <= self._undecided_up_to:
            self._undecided_up_to = 0
        if bisect_left(self._cascades, start, key=itemgetter(0)) < bisect_left(self._cascades, end, key=itemgetter(0)):
            self._cascades.append((sequence, committed_at))
        if self.table.history and self._last_logged >= start:
            self._redated.append((number_of(start), number_of(end), committed_at))

    def require_resync(self, cause: Cause, sequence: int, logged_at: datetime | None = None) -> None:
        self.stop_deriving()
        if self._migration:
            self._leave_shortcut(self._migration)
        if not self._cause or (cause.is_guarded and not self._cause.is_guarded):
            self._cause = cause
        elif self._cause.kind in (NEW_COLUMNS.kind, causes.DDL.kind) and not self._cause.details:
            self._cause = replace(self._cause, details=cause.details)
        self.is_lost, self._floor = True, max(self._floor, sequence)
        if self._is_replay and cause in (causes.DDL, causes.ALTERED):  # no checkpoint gives the earlier rows' columns
            self._discarded.append((1, number_of(sequence)))
        if logged_at and cause in (causes.CASCADE, causes.CASCADED_UPDATE):
            self._cascades.append((sequence, logged_at))
        if logged_at and cause == causes.DDL:
            self._replaced_at = self._replaced_at or sequence
        self._has_unseen_updates |= cause.updates_rows
        self._skips_rows |= cause is causes.UNREADABLE
        self._may_be_redefined |= cause in (causes.DDL, causes.ALTERED, causes.UNRECOGNISED, causes.UNREADABLE)
        self.doubted_at, self._has_gaps = max(self.doubted_at, sequence), True
        self.date_selected_rows(logged_at)

    def _leave_shortcut(self, migration: Migration) -> None:
        """The rows that were logged before its statements lack columns, so the resync has to win over them."""
        self._migration = None
        self._discarded += [(FILLING, FILLING + 1)] if migration.added else []
        for sequence, logged_at in migration.statements[-1:]:
            self._floor = max(self._floor, sequence)
            self.date_selected_rows(logged_at)

    def date_selected_rows(self, no_earlier_than: datetime | None) -> None:
        self._doubted_when = max(filter(None, (self._doubted_when, no_earlier_than)), default=None)

    def start_afresh(self) -> None:
        """The read begins at a position before which every snapshot sees everything."""
        if self.followed.reads_on and self.followed.former_source:
            self._abandoned = ".".join(self.followed.former_source)
        self.links = ()
        self.begin_read()
        self._cause = replace(self._cause or causes.GAP, is_guarded=True)
        self.is_lost, self._is_replay, self.visible_up_to = True, True, 0
        self.periods, self._renames = [], {}

    def select_changes_after(self, sequence: int) -> None:
        # An XA transaction that commits from now on may have rows among those that are already staged.
        self._selects_after, self.doubted_at = sequence, max(self.doubted_at, self._last_logged)

    def trust_log(self) -> None:
        """Undoes `select_changes_after` for another snapshot, which may see changes that the last one did not."""
        if self._has_selected and self._selects_after is not None and self.doubted_at > self._selects_after:
            self.require_resync(causes.SNAPSHOT_ENDED, self.doubted_at)
        self._selects_after = None

    def end_read(self) -> None:
        """It receives nothing more."""

    def copy_in_ranges(self, source: Source) -> None:
        self._described.check_unchanged(source)
        self._start_over()
        self._selection.copy_in_ranges()
        self.is_lost = False

    def select(self, source: Source) -> None:
        """Reads what the log has left open. After a fault, the snapshot has lasted only if `source` is still open."""
        self._described.check_unchanged(source)
        if self._is_too_large_to_preview(source):
            self._look_ups.forget_up_to(self._last_logged)
            self.is_lost = False
            if self._migration:
                self._migration.needs_select = False
            return
        if self.table.where and self._has_selected:  # for the same reason as in `copies_in_ranges`
            self.require_resync(causes.SNAPSHOT_ENDED, self._last_logged)
        differing = [self._selection.read_whole(source, self._start_over())] if self.is_lost else []
        if self._migration and self._migration.needs_select:
            with closing_on_fault(source):
                self._migration.select(source, self.files)
        missing = self._look_ups.carry_out(source, self.files, self._stageable)
        self._selection.stage_withdrawn(source, [*differing, *missing])
        self._has_selected, self.is_lost = True, False

    def batch(self, end: Checkpoint, read_at: datetime, *, allow_mass_delete: bool) -> Batch:
        plan, extractions, migration = self.followed.plan, self.files.finish(), self._migration
        batch, selection = plan.batch(self.files.folder).made_of(extractions), self._selection
        is_allowed = allow_mass_delete or self.table.allow_empty or plan.reloads
        had_rows = (plan.state.has_our_rows or self.followed.stored) and not plan.reloads
        selected_as_of = self._doubted_when and min(self._doubted_when, end.clock or self._doubted_when)
        keeps_deleted_rows = self.table.deletes != "remove" and bool(self.files.has_deletes or self._floor)
        keeps_past = self.table.history or self.table.deletes != "remove"
        assert isinstance(batch.write, ApplyChanges)
        write = batch.write.but(
            end=end.but(batch_id=batch.id),
            discarded=tuple(self._discarded),
            outdated=(selection.number + 1, number_of(self._floor + 1)) if self._floor else None,
            redated=tuple(sorted(self._redated)),
            emptied=tuple(self._emptied) if self.files.has_logged_rows else (),
            selected_as_of=selected_as_of,
            has_gaps=self._has_gaps or self._is_replay,
            replayed_up_to=self.replayed_up_to and number_of(self.replayed_up_to + 1) - 1,
            former=self._former,
            former_key=self._former_key if self.files.has_deletes and self.table.deletes != "remove" else None,
            was_altered=bool(migration),
            renames=self._renames,
            added=migration.added if migration else (),
            fills=migration.fills(self._renames) if migration else {},
            fills_by_key=bool(migration and migration.reads_by_key),
            abandoned=self._abandoned if keeps_past else None,
            unfit=dict(self._unfit) if self.table.history or keeps_deleted_rows else {},
            skips_rows=self._skips_rows and keeps_past and not self._is_replay,
            undecoded=tuple(sorted(self._undecoded)) if keeps_past else (),
            has_logged_rows=self.files.has_logged_rows,
            has_logged_deletes=self.files.has_deletes,
            logged_deletes=self.files.deletes,
            has_inferred_deletes=self._has_inferred_deletes,
            has_partial_rows=self.files.has_partial_rows,
            is_complete=self._needs_copy,
            is_replay=self._is_replay,
            repairs=self.followed.repairs,
            deleted=selection.deleted,
            guarded_rows=selection.target_rows if self._cause and self._cause.is_guarded and not is_allowed else None,
            mended=self._cause.text if self._cause and had_rows else None,
        )
        return batch.but(
            kind="repair" if self.followed.repairs and not self._needs_copy else batch.kind,
            write=write,
            columns=self.files.columns,
            withdrawn=selection.withdrawn,
            sweeps_withdrawn=batch.sweeps_withdrawn and self._has_selected,
            read_at=plan.read_time(read_at),
            must_check_key=bool(batch.key) and (selection.was_split or not self._key_is_sound),
        )

    def batch_before_pieces(self, end: Checkpoint, read_at: datetime) -> Batch:
        """All of its rows are read after `end`, so only the companions take the changes that it has so far."""
        self._floor = max(self._floor, self._last_logged)
        self._start_over()
        batch = self.batch(end, read_at, allow_mass_delete=False)
        write = batch.write.but(emptied=tuple(self._emptied))
        if not self._is_replay:
            return batch.but(write=write)
        # Its few changes tell the companions nothing. Later ones do, if the target has a past to go on from.
        nothing = dict.fromkeys(("has_logged_rows", "has_logged_deletes", "has_partial_rows"), False)
        write = write.but(**nothing, is_replay=not self.followed.reads_on)
        return batch.but(files=(), statistics=Statistics(), write=write)

    def _is_too_large_to_preview(self, source: Source) -> bool:
        if self._most_rows is None or not (self.is_lost or (self._migration and self._migration.needs_select)):
            return False
        return survey.count_rows(source, self._described.relation) > self._most_rows

    def _learn_from(self, past: Past) -> None:
        self.cascade_notes.allow_for(past.periods)

    def _can_rename(self) -> bool:
        return self._servers.in_warehouse(partial(renaming.is_possible, state=self.followed.plan.state))

    def _check_definition(self, server: LogServer) -> None:
        self._described.check_unchanged(server.source)
        if LogSource.of(server, self._described) != self.followed.source:
            raise AlteredError(f"{self.table.source} was altered just as it was being read. Run it again.")

    def _stage(self, changes: Changes) -> None:
        """Stages what the log shows. Where that may not be the present row, a look-up has the last word."""
        if not len(changes.sequence):
            return
        damaged = self._write(changes)
        if not self._key_is_sound:  # only MySQL can tell whether it is still unique
            self._look_up(changes, is_staged=True)
        elif self._unsure:
            self._look_up(changes, is_staged=True, is_same_version=True)
        elif damaged:  # the value may have been corrected since, so only the present row can stop the table
            self._look_up(changes.only(damaged), is_staged=True)

    def _write(self, changes: Changes) -> pa.Array | None:
        """Returns a mask of the rows that have a value which Redshift cannot hold."""
        damaged, unfit = self.files.write_logged(changes, is_past=bool(self.periods))
        self._unfit.update(unfit)
        if self.periods and changes.actions.cast(pa.bool_()).false_count:  # a delete has only its key anyway
            empty = (n for n in self.periods[0].unsure if changes.columns[n].array.null_count == len(changes.sequence))
            self._undecoded.update(self.files.past_converter.layout.columns[number].name for number in empty)
        return damaged

    def _look_up(self, changes: Changes, *, is_staged: bool = False, is_same_version: bool = False) -> None:
        self._has_gaps |= not is_staged
        if self.periods and not self._migration:  # the whole table is read after this
            return
        sequence, times = changes.sequence.to_pylist(), changes.logged_at.to_pylist() if is_same_version else ()
        self.doubted_at = max(self.doubted_at, sequence[-1])
        self.date_selected_rows(changes.last_logged_at)
        if not self._look_ups.add([changes.columns[number] for number in self._key_numbers], sequence, times):
            self.require_resync(causes.TOO_MANY_LOOK_UPS, self._last_logged)
            self._look_ups.forget_up_to(self._floor)

    def _stageable(self, gone: list[Key]) -> list[Key]:
        """The key of a row that fails `where` is hidden like the rest of it, unless the target has it already."""
        if not (self.table.where and gone):
            return gone
        if self.is_lost:  # the copy or the checksum has covered these
            return []
        return self._servers.in_warehouse(partial(held_by_target, plan=self.followed.plan, keys=gone))

    def _start_over(self) -> Plan:
        """Prepares to read the whole table."""
        self.stop_deriving()
        self._look_ups.forget_up_to(self._floor)
        return self._selection.start_over(self._renames)

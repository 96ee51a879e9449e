"""Writes in `binlog` mode. A batch holds numbered changes, and the last change of each key decides its row."""

from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import Literal, Self

from pydantic import Field

from rowferry.config.fields import Deletes
from rowferry.errors import BatchGoneError, DataError
from rowferry.load import effect, keyless, last_changes, pruning
from rowferry.load.archive import Departures, FormerColumn
from rowferry.load.deleted_keys import DeletedKeys
from rowferry.load.deleted_parents import DeletedParents
from rowferry.load.fills import Fill, Filling
from rowferry.load.former_key import FormerKey
from rowferry.load.history import History
from rowferry.load.merge import Merge
from rowferry.load.outdated import Outdated
from rowferry.load.temporary import Copied, Copy, TemporaryNames
from rowferry.load.writes import Append, ReplaceAll, UpsertKeys, Write, after_load
from rowferry.model import advice
from rowferry.model.schema import Columns
from rowferry.model.state import Checkpoint, RecordedState
from rowferry.model.types import BIGINT, BOOLEAN, TIMESTAMP, WarehouseType
from rowferry.model.window import TICK
from rowferry.names import COMMITTED_AT, DELETED_AT, IS_DELETE, SEQUENCE
from rowferry.redshift import ddl
from rowferry.redshift.ledger import Effect
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState
from rowferry.redshift.transaction import RowCounts, Statement
from rowferry.staging.rows import StagedRows

CHANGE_COLUMNS = {SEQUENCE: BIGINT, IS_DELETE: BOOLEAN, COMMITTED_AT: TIMESTAMP}  # in the files, after all others


class ApplyChanges(Write):
    way: Literal["changes"] = "changes"
    mode, relies_on_key, numbered_by = "binlog", True, (SEQUENCE,)
    start: Checkpoint | None  # it loads only where the target is at this checkpoint
    end: Checkpoint | None = None  # None until the log has been read
    discarded: tuple[tuple[int, int], ...] = ()  # half-open ranges of changes that do not count
    outdated: tuple[int, int] | None = None  # changes that only the companions take: the table was read after them
    redated: tuple[tuple[int, int, datetime], ...] = ()  # the changes of XA transactions, with their commit times
    emptied: tuple[tuple[int, datetime], ...] = ()  # the number and time of each TRUNCATE
    selected_as_of: datetime | None = None  # set if the log did not give every change
    has_gaps: bool = True  # if so, versions may be missing too
    former: dict[str, FormerColumn] = Field(default_factory=dict)  # in the files, after the table's own columns
    former_key: FormerKey | None = None
    was_altered: bool = False  # and is not read again
    renames: dict[str, str] = Field(default_factory=dict)  # the target's columns, each with its new name
    added: tuple[str, ...] = ()  # columns that the target's rows lack; one with no fill is NULL in them all
    fills: dict[str, Fill] = Field(default_factory=dict)
    fills_by_key: bool = False
    abandoned: str | None = None  # the target's former source, whose last changes were not read
    unfit: dict[str, int] = Field(default_factory=dict)  # how many logged values of each column were staged as NULL
    skips_rows: bool = False  # the log has rows that could not be decoded
    undecoded: tuple[str, ...] = ()  # columns that were staged as NULL in some logged rows, for want of their type
    replayed_up_to: int = 0  # the target may already show the changes up to this number
    has_logged_rows: bool = False
    has_logged_deletes: bool = False
    logged_deletes: int | None = None  # their number; None before format version 8
    has_partial_rows: bool = False  # these have only a key, and NULL for whether they are a delete
    has_inferred_deletes: bool = False  # a cascade's, for each key that is inserted after it; their numbers are odd
    is_dated: bool = True  # the files have commit times, as all do since format version 6
    is_complete: bool = False  # it has every row of the source
    is_replay: bool = False  # it may have changes from before `start`, of rows that were never copied
    reload: ReplaceAll | None = None
    repairs: bool = False  # it was compared by checksum, since a verification had found differences
    deleted: DeletedKeys | None = None  # what a checksum found to be gone
    deleted_parents: tuple[DeletedParents, ...] = ()  # only if it `stands_alone`
    guarded_rows: int | None = None  # the target's size, if the mass-delete guard applies
    mended: str | None = None  # why the log was not enough
    # These are for a table with no key.
    has_updates: bool = False
    needs_netting: bool = False  # some rows that are not `outdated` take away selected ones
    growth: int | None = None  # the rows that the log adds, less those that it takes away; None if the load counts them
    converted: tuple[str, ...] = ()  # columns in which a row may differ from the target's, and still be that row

    @property
    def stands_alone(self) -> bool:
        """Whether its rows give the whole table, whatever the target has and wherever its checkpoint is."""
        return self.is_complete and self.is_replay

    @property
    def former_types(self) -> dict[str, WarehouseType]:
        return {name: each.type for name, each in self.former.items()}

    @property
    def remark(self) -> str | None:
        how = "copied again" if self.is_complete else "resynced by checksum"
        remarks = [f"{how}, because {self.mended}."] if self.mended else []
        if self.abandoned:
            remarks.append(
                f"Any changes to {self.abandoned} since its last load are missing from its deleted rows and its "
                "history, since the log does not show that table being renamed to this one."
            )
        if self.skips_rows:
            remarks.append(
                "Some logged changes are missing from its deleted rows and its history, since nothing tells which "
                "columns or key those rows had. To keep such changes in future, set `binlog_row_metadata = FULL` and "
                "`binlog_row_image = FULL` in MySQL, and run once before each ALTER."
            )
        if self.undecoded:
            columns = ", ".join(f"'{name}'" for name in self.undecoded)
            remarks.append(
                f"Some versions or deleted rows may have NULL in place of their values of {columns}, since nothing "
                "tells the type or the place that such a column had between two ALTERs. Run once between them."
            )
        if self.unfit:
            columns = ", ".join(f"'{name}'" for name in self.unfit)
            remarks.append(
                f"loaded without the past values of {columns} that Redshift cannot hold ({sum(self.unfit.values()):,} "
                "in all). Such a version or deleted row has NULL there, or is left out if that is its key."
            )
        return " ".join(remarks) or None

    def statements(self, merge: Merge) -> list[Statement]:
        if not merge.rows.key:
            statements = self._without_key(merge)
            return statements if self.reload else effect.counting_around(merge, statements)
        statements = pruning.discarding(merge, self.discarded)
        statements += pruning.dropping_partial_rows(merge) if self.has_partial_rows else []
        statements += pruning.deleting_returned_keys(merge, self.emptied)
        statements += pruning.dropping_needless_deletes(merge) if self.has_inferred_deletes else []
        statements += pruning.redating(merge, self.redated) if merge.rows.history and self.has_logged_rows else []
        if self._is_plain(merge):
            own = Copied.alone(merge.names("rows"), merge.copied.columns)
            copied = own if statements else merge.copied
            return statements + last_changes.statements(merge, copied, has_deletes=self.has_logged_deletes)
        statements += self.deleted.listing(merge) if self.deleted else []
        filling = Filling(merge, self.fills, self.fills_by_key)
        statements += filling.before_writes()
        if merge.rows.history and self.has_logged_rows:
            history = History(merge, merge.rows.key, self.former_types)
            statements += history.taking_logged(has_gaps=self.has_gaps and bool(self.selected_as_of))
        statements += filling.of_leaving_rows() if self.has_logged_deletes and merge.rows.deletes != "remove" else []
        outdated = Outdated(merge, self._outdated_up_to, self.is_complete, bool(self.deleted))
        if self.former_key:
            statements += self.former_key.dropping_overwritten(merge, outdated.is_gone)
        if departures := self._departures(merge):
            statements += departures.before_writes()
        if self._counts_unlogged_deletes(merge.rows):
            statements.append(outdated.counting_unlogged_deletes())
        if self.outdated and self._leaves_gone_rows(merge.rows):
            statements += pruning.discarding(merge, [(self.outdated[0], 0)] if self.outdated[0] < 0 else [])
            statements += outdated.leaving_gone_rows()
        elif self.outdated:
            statements += pruning.discarding(merge, [self.outdated])
        if self.has_logged_rows:
            # Archived, flagged and kept rows get their last values. Otherwise those would be written for nothing.
            needs_last_values = not (merge.rows.deletes == "remove" or self.is_replay or self.reload)
            statements += pruning.keeping_last_changes(merge, also_before_deletes=needs_last_values)
            statements += pruning.moving_deletes_to_list(merge) if self._lists_deletes(merge.rows) else []
        for parents in self.deleted_parents:
            statements += [
                *pruning.discarding(merge.on(parents.purpose), self.discarded),
                parents.dropping_children(merge),
            ]
        if self.deleted and (retiring := self.deleted.retiring(merge)):
            if self.has_logged_rows:  # the log decides on these rows, which would otherwise be counted twice
                staged = f"SELECT {merge.staged_hash(merge.rows.key)} FROM {merge.table}"
                statements.append(
                    Statement(f"DELETE FROM {quote(merge.names('gone'))} WHERE row_identity IN ({staged})")
                )
            statements += retiring
        former = self._giving_former_values(merge)  # twice: the upsert drops the staged rows that it finds unchanged
        statements += [*former, *(self.reload or UpsertKeys()).statements(merge), *former]
        if self.is_complete and not self.reload and merge.state.has_rows:
            statements += merge.retire("TRUE", merge.rows.read_at)
        if self._lists_deletes(merge.rows) and not self.reload:
            at = merge.rows.read_at + TICK  # so that it also covers the rows that were just written
            deleted = merge.on("deleted")
            statements += merge.retire(deleted.same_key_in_bounds(), at, using=deleted.table)
        return statements + filling.after_writes()

    def needs_measuring(self, rows: StagedRows) -> bool:
        """To compare a whole table once more would cost too much, and with no key each query scans it."""
        is_whole = self.is_complete or self.deleted or self.mended
        return bool(rows.statistics.rows and rows.key) and not (is_whole or self._is_only_the_log(rows))

    def effect_by(self, rows: StagedRows, counts: RowCounts) -> Effect | None:
        """Returns the logged inserts, updates and deletes. The table's growth tells the first two apart."""
        if self.is_idle(rows):
            return Effect()
        if "replaced" not in counts or self.logged_deletes is None or not self._is_only_the_log(rows):
            return None
        inserts = counts["written"] - counts["replaced"] + self.logged_deletes
        effect = Effect(inserts, rows.statistics.rows - inserts - self.logged_deletes, self.logged_deletes)
        return effect if min(effect) >= 0 else None  # someone may have changed the target by hand

    def likeness(self, state: TargetState, rows: StagedRows) -> Hashable:
        numbers = self.discarded, self.outdated, self.redated, self.emptied, self.replayed_up_to
        ways = (
            self.is_complete,
            self.is_replay,
            self.reload,
            self.growth is None,
            rows.history and (self.selected_as_of, self.has_gaps),
        )
        has_more = self.deleted or self.deleted_parents or self.fills or self.former or self.former_key
        compares = self._counts_unlogged_deletes(rows) or (not rows.key and self._compares_whole_rows(state))
        return None if has_more or compares else (numbers, ways)

    def joined(self, writes: Sequence[Self]) -> Self:
        return self.but(
            has_logged_rows=any(each.has_logged_rows for each in writes),
            has_logged_deletes=any(each.has_logged_deletes for each in writes),
            has_inferred_deletes=any(each.has_inferred_deletes for each in writes),
            has_partial_rows=any(each.has_partial_rows for each in writes),
            has_updates=any(each.has_updates for each in writes),
            needs_netting=any(each.needs_netting for each in writes),
        )

    def sweeping(self, merge: Merge, *, has_flagged: bool) -> list[Statement]:
        if self._is_plain(merge) or not merge.rows.key:
            return []
        if departures := self._departures(merge):  # they cover all but the rows that only a resync found gone
            has_more = bool(self.deleted) or self.is_complete
            return departures.after_writes() + super().sweeping(merge, has_flagged=has_more)
        return super().sweeping(merge, has_flagged=has_flagged)

    def covers_all_rows(self, rows: StagedRows) -> bool:
        return self.is_complete or self.repairs or bool(self.mended)

    def seen_at(self, rows: StagedRows) -> datetime | None:
        return self.selected_as_of

    def file_columns(self, rows: StagedRows) -> Columns:
        own = {name: type for name, type in CHANGE_COLUMNS.items() if self.is_dated or name != COMMITTED_AT}
        return rows.columns | self.former_types | own

    def copies(self, rows: StagedRows, names: TemporaryNames) -> list[Copy]:
        copies = super().copies(rows, names) + [each.copying(rows.folder, names) for each in self.deleted_parents]
        return copies + self.deleted.copies(rows, names) if self.deleted else copies

    def is_idle(self, rows: StagedRows) -> bool:
        return not (rows.statistics.rows or rows.withdrawn or self._has_selected or self.was_altered)

    def is_next_after(self, recorded: RecordedState) -> bool:
        return bool(self.start) and recorded.checkpoint == self.start

    def is_superseded(self, recorded: RecordedState, rows: StagedRows) -> bool:
        """Whether another load has moved the target from this batch's start to its end, or beyond."""
        assert self.end and rows.coverage
        now, needs_more = recorded.checkpoint, self.reload or self.repairs or self.deleted or self.mended
        is_enough = now and not (needs_more or now.needs_copy) and recorded.signature.includes(rows.coverage.signature)
        if now and now != self.start and is_enough:
            return now.position.has_reached(self.end.position)
        return super().is_superseded(recorded, rows)

    def check(self, warehouse: Warehouse, state: TargetState, rows: StagedRows) -> None:
        if self.reload:
            self.reload.check(warehouse, state, rows)
        assert rows.coverage
        recorded = state.recorded
        needed = rows.coverage.signature.without([*self.added, *self.fills])
        has_other_rows = self.is_complete or recorded.signature.has_columns_of(needed)
        if recorded.checkpoint != self.start or recorded.has_later_than(rows.read_at) or not has_other_rows:
            raise BatchGoneError(
                f"{state.target} has changed since these rows of {rows.source} were staged. They were not loaded. "
                "Run it again."
            )

    def check_removals(self, merge: Merge, removed: int | None) -> None:
        cannot_tell = removed is None and self.has_logged_deletes  # only the load learns which of them the log shows
        if not self.guarded_rows or merge.rows.deletes == "keep" or cannot_tell:
            return
        if removed is None:
            unlisted = self.guarded_rows - merge.rows.statistics.rows if self.is_complete else 0
            removed = self.deleted.rows if self.deleted else unlisted
            removed -= merge.rows.withdrawn.rows if merge.rows.withdrawn else 0
        if 2 * removed > self.guarded_rows:
            raise DataError(
                f"{merge.rows.source} no longer has {removed:,} of the {self.guarded_rows:,} rows of {merge.target}, "
                f"and {self.mended or 'the log does not show their deletes'}. No row was changed. Check that the "
                "source is the right one; if it is, run `rowferry run --allow-mass-delete` once, or set `allow_empty`. "
                + advice.on_deleted_rows(merge.rows.deletes)
            )

    def check_counts(self, rows: StagedRows, counts: RowCounts) -> None:
        growth = counts["growth"] if self.growth is None else self.growth
        if not (rows.key or self.is_complete) and counts["written"] - counts["taken"] != growth:
            raise keyless.LackingRowError(
                f"The log changes or deletes a row of {rows.source} that Redshift does not have. Nothing was loaded. "
                "Run it again, which copies the table."
            )

    def recorded_after(self, before: RecordedState, rows: StagedRows) -> RecordedState:
        after = after_load(before, rows, rows.key, replaces_all=bool(self.reload))
        has_kept_rows = rows.deletes == "keep" or (before.has_kept_rows and not self.covers_all_rows(rows))
        return after.but(checkpoint=self.end, renames_before_checkpoint=len(after.renames), has_kept_rows=has_kept_rows)

    @property
    def _outdated_up_to(self) -> int:
        return self.outdated[1] - 1 if self.outdated else 0

    @property
    def _has_selected(self) -> bool:
        """Whether any of its rows, or their absence, comes from a SELECT."""
        is_whole = self.is_complete or self.is_replay or self.reload or self.repairs or self.mended or self.fills
        return bool(is_whole or self.outdated or self.deleted or self.selected_as_of or self.replayed_up_to)

    def _without_key(self, merge: Merge) -> list[Statement]:
        """The logged rows come first even in a copy, since only they tell an updated row from one that left."""
        statements = pruning.discarding(merge, self.discarded)
        statements += Filling(merge, self.fills, is_by_key=False).without_key()
        loaded = keyless.loaded_columns(merge) if self.is_complete else []
        comparable = keyless.comparable_columns(merge, loaded, self.converted)
        if self.has_logged_rows and not self.is_replay:
            logged = merge if statements or self.is_complete else merge.on("changes", merge.copied.query)
            statements += [keyless.measuring_growth(logged)] if self.growth is None and not self.is_complete else []
            added_at = {name: fill.up_to for name, fill in self.fills.items() if not fill.twin}
            taken_by = (loaded if keyless.has_more_than_source(merge) else comparable) if self.is_complete else None
            changes = keyless.Changes(logged, taken_by, self.former_types, added_at)
            statements += changes.statements(has_deletes=self.has_logged_deletes, has_updates=self.has_updates)
        if not self.is_complete:
            return statements
        statements += pruning.discarding(merge, [self.outdated] if self.outdated else [])
        statements += keyless.netting_out(merge) if self.needs_netting else []
        if self._compares_whole_rows(merge.state):
            return statements + keyless.replacing_differences(merge, loaded, comparable)
        return statements + (self.reload or Append()).statements(merge)

    def _compares_whole_rows(self, state: TargetState) -> bool:
        return self.is_complete and not self.reload and (state.has_rows or not self.is_replay)

    def _is_plain(self, merge: Merge) -> bool:
        """Whether the log alone says all, and deleted rows leave the table."""
        is_logged = self.has_logged_rows and self.is_dated and not (self._has_selected or self.guarded_rows)
        has_same_columns = not (self.former or self.former_key or merge.keeps_own_values)
        leave = merge.rows.deletes in ("archive", "remove") or not self.has_logged_deletes
        return is_logged and has_same_columns and leave and not merge.has_later_load

    def _is_only_the_log(self, rows: StagedRows) -> bool:
        is_partly_void = self.discarded or self.emptied or self.has_partial_rows or self.has_inferred_deletes
        leave = rows.deletes in ("archive", "remove") or not self.has_logged_deletes
        return bool(rows.key) and leave and not (is_partly_void or self._has_selected or self.replayed_up_to)

    def _counts_unlogged_deletes(self, rows: StagedRows) -> bool:
        is_guarded = self.guarded_rows and rows.deletes != "keep"
        return bool(is_guarded and self.has_logged_deletes and (self.deleted or self.is_complete))

    def _leaves_gone_rows(self, rows: StagedRows) -> bool:
        """Whether deleted rows stay in the table, and the log may have their last values from before a resync."""
        return rows.deletes in ("flag", "keep") and self.has_logged_rows and bool(self.outdated) and not self.is_replay

    def _lists_deletes(self, rows: StagedRows) -> bool:
        return self.has_logged_deletes or (rows.deletes == "flag" and self._leaves_gone_rows(rows))

    def _archives_from_log(self, rows: StagedRows) -> bool:
        may_have_left = self.has_logged_deletes or (self.has_logged_rows and self.outdated is not None)
        return rows.deletes == "archive" and may_have_left and self.is_dated and not self.is_replay

    def _departures(self, merge: Merge) -> Departures | None:
        departures = Departures(merge, self.replayed_up_to, self._outdated_up_to, self.former)
        return departures if self._archives_from_log(merge.rows) else None

    def _giving_former_values(self, merge: Merge) -> list[Statement]:
        """A deleted row that stays in the table gets its last values in the columns that have left the source too."""
        if merge.rows.deletes not in ("flag", "keep"):
            return []
        return [
            Statement(
                f"UPDATE {merge.target.sql} SET {quote(name)} = "
                f"{ddl.converted(merge.staged(name), column.type, merge.state.columns[name])} FROM {merge.table} "
                f"WHERE {merge.same_key(merge.rows.key)} AND {pruning.numbered_within(merge, 1, column.up_to + 1)}"
            )
            for name, column in self.former.items()
        ]


def count_deletable_rows(warehouse: Warehouse, state: TargetState, deletes: Deletes) -> int:
    spares_flagged = deletes != "remove" and DELETED_AT in state.columns
    among = f"{quote(DELETED_AT)} IS NULL" if spares_flagged else "TRUE"
    return warehouse.count(state.target.sql, state.own(among)) if state.has_rows else 0

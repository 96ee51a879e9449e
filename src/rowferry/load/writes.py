"""The ways to write staged rows into a target. Each holds its own settings, and gives its own SQL and guards."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from datetime import datetime
from typing import ClassVar, Literal, Self

from rowferry.errors import BatchGoneError, DataError
from rowferry.load import archive, effect
from rowferry.load.deleted_keys import DeletedKeys
from rowferry.load.merge import Merge
from rowferry.load.temporary import Copy, TemporaryNames
from rowferry.model.cursor import Cursor
from rowferry.model.frozen import Frozen
from rowferry.model.schema import Columns
from rowferry.model.state import RecordedState
from rowferry.model.types import MAX_TEXT_BYTES, Form, varchar
from rowferry.model.window import Span
from rowferry.names import SET_ASIDE
from rowferry.redshift import ledger
from rowferry.redshift.session import Warehouse, literal, quote
from rowferry.redshift.target import TargetState, control_of
from rowferry.redshift.transaction import RowCounts, Statement
from rowferry.staging.rows import StagedRows

_WITHDRAWN_COLUMNS = {"row_identity": varchar(MAX_TEXT_BYTES)}


class Write(Frozen, ABC):
    mode: ClassVar[str]  # as results and the ledger name it
    only_adds: ClassVar[bool] = False  # it replaces no row, so the order of loads does not matter
    relies_on_key: ClassVar[bool] = False
    numbered_by: ClassVar[tuple[str, ...]] = ()  # staged columns that tell apart the versions of one key
    most_sources: ClassVar[int] = 2000  # whose rows one statement writes

    @property
    def remark(self) -> str | None:
        """What the ledger and the result say of this load."""
        return None

    @property
    def keeps_purged_rows(self) -> bool:
        """Whether its table is in `window` mode."""
        return self.mode == "window"

    @abstractmethod
    def statements(self, merge: Merge) -> list[Statement]: ...

    def needs_measuring(self, rows: StagedRows) -> bool:
        """Whether to count its new, changed and deleted rows by further queries, though the run has not asked."""
        return False

    def effect_by(self, rows: StagedRows, counts: RowCounts) -> ledger.Effect | None:
        """Returns those counts if the load's own statements tell them."""
        return None

    def likeness(self, state: TargetState, rows: StagedRows) -> Hashable:
        """What sources must agree on for the same statements to write the rows of all. None if these must go alone."""
        return ()

    def joined(self, writes: Sequence[Self]) -> Self:
        """Returns the way to write the rows of all these, which are alike."""
        return self

    def sweeping(self, merge: Merge, *, has_flagged: bool) -> list[Statement]:
        """Returns the statements that take deleted rows out of the target, once history has seen them."""
        return archive.sweeping(merge) if has_flagged and merge.rows.sweeps_flagged_rows else []

    def identity(self, key: tuple[str, ...]) -> tuple[str, ...]:
        """Returns the columns that identify a row for this way of writing."""
        return key

    def covers_all_rows(self, rows: StagedRows) -> bool:
        """Whether the whole source was read or compared, so that a row which the target then lacks is gone."""
        return rows.span == Span()

    def seen_at(self, rows: StagedRows) -> datetime | None:
        """The time that history gives to changes whose own time is unknown. None if there can be no such change."""
        return rows.read_at

    def file_columns(self, rows: StagedRows) -> Columns:
        return rows.columns

    def copies(self, rows: StagedRows, names: TemporaryNames) -> list[Copy]:
        """Returns the COPY operations that fill the temporary tables from S3. The first is that of the rows."""
        manifest = f"{rows.folder}/{rows.manifest}"
        own = Copy(names("rows"), self.file_columns(rows), manifest, rows.statistics.rows, rows.distkey)
        if not rows.withdrawn:
            return [own]
        return [own, Copy(names("withdrawn"), _WITHDRAWN_COLUMNS, rows.withdrawn_manifest, rows.withdrawn.rows)]

    def is_idle(self, rows: StagedRows) -> bool:
        """Whether it only moves the target's position."""
        return False

    def is_next_after(self, recorded: RecordedState) -> bool:
        """Whether the state shows, whatever the ledger has gained, that this batch has not been loaded."""
        return False

    def is_superseded(self, recorded: RecordedState, rows: StagedRows) -> bool:
        """Whether a later load has left nothing for this one to do."""
        return recorded.replaced_after(rows.read_at)

    def check(self, warehouse: Warehouse, state: TargetState, rows: StagedRows) -> None:
        """Raises to refuse the load before anything is copied."""

    def check_removals(self, merge: Merge, removed: int | None) -> None:
        """Raises to refuse the load just before the commit. `rowferry plan` executes nothing, and passes None."""

    def check_counts(self, rows: StagedRows, counts: RowCounts) -> None:
        """Likewise, but only in a run."""

    def recorded_after(self, before: RecordedState, rows: StagedRows) -> RecordedState:
        return after_load(before, rows, rows.key)


def after_load(
    before: RecordedState,
    rows: StagedRows,
    identity: tuple[str, ...],
    window_cursor: Cursor | None = None,
    *,
    replaces_all: bool = False,
    first_date: datetime | None = None,
) -> RecordedState:
    if rows.kind == "repair" and not rows.coverage:
        before = before.but(signature=before.signature.after_repair(rows.columns, rows.hidden))
    state = before.after(
        read_at=rows.read_at,
        source_clock=rows.source_clock,
        key=identity,
        coverage=rows.coverage,
        newest_cursor=rows.statistics.newest_cursor,
        replaces_all=replaces_all,
    ).no_further_than(rows.newest_in_source, first_date)
    if rows.sweeps_withdrawn:
        state = state.but(has_archived_withdrawn=False)
    state = state.but(checkpoint=None)  # rows that did not come from the log may be older than its position
    return state if before.has_later_than(rows.read_at) else state.but(window_cursor=window_cursor)


class ReplaceAll(Write):
    way: Literal["replace"] = "replace"
    mode = "replace"
    allow_empty: bool = False
    cursor: Cursor | None = None  # when a `window` table is reloaded

    @property
    def keeps_purged_rows(self) -> bool:
        return self.cursor is not None

    def statements(self, merge: Merge) -> list[Statement]:
        old = merge.not_read_later if merge.has_later_load else "TRUE"
        if merge.keeps_own_values:
            old += f" AND NOT EXISTS (SELECT 1 FROM {merge.table} WHERE {merge.same_key(merge.rows.key)})"
            new = merge.update_then_insert(merge.rows.key, lambda each: each.same_key(each.rows.key))
        else:
            new = Append().statements(merge)
        if merge.rows.key:
            same = merge.same_key if _has_no_null_key(merge.rows) else merge.same_hash
            comparing = effect.comparing_by_key(merge, merge.rows.key, same(merge.rows.key))
        else:
            comparing = effect.comparing_whole_rows(merge, merge.rows.columns.keys() - {SET_ASIDE}, merge.own())
        replacing = [Statement(f"DELETE FROM {merge.target.sql} WHERE {merge.own(old)}"), *new]
        return [*merge.yield_by_key(), *comparing, *effect.counting_around(merge, replacing)]

    def check(self, warehouse: Warehouse, state: TargetState, rows: StagedRows) -> None:
        if state.has_rows and not (rows.statistics.rows or self.allow_empty):
            raise DataError(
                f"No rows came from {rows.source}, and replacing would empty {state.target}. Nothing was changed. "
                "If the source is meant to be empty, set `allow_empty`. The rows are then discarded, and not archived."
            )

    def recorded_after(self, before: RecordedState, rows: StagedRows) -> RecordedState:
        return after_load(before, rows, rows.key, self.cursor, replaces_all=True)


class UpsertKeys(Write):
    way: Literal["upsert"] = "upsert"
    mode, relies_on_key = "upsert", True

    def statements(self, merge: Merge) -> list[Statement]:
        matched = merge.same_key_in_bounds()
        sparing = [*merge.yield_by_key(), *merge.yield_to_spared(), *merge.spare_unchanged(matched)]
        comparing = effect.comparing_by_key(merge, merge.rows.key, merge.own(matched))
        return [*sparing, *comparing, *merge.upsert(lambda each: each.own(each.same_key_in_bounds()))]

    def check(self, warehouse: Warehouse, state: TargetState, rows: StagedRows) -> None:
        """A later run leaves no tombstone for a row that has stopped matching `where` before the target had it."""
        is_filtered = rows.withheld and rows.withheld.rows and rows.statistics.rows
        notices_updates = bool(rows.cursor)  # ids do not
        if not (is_filtered and notices_updates and state.recorded.has_later_than(rows.read_at)):
            return
        later = ledger.spans_read_after(warehouse, state.target, rows.origin, rows.read_at)
        if any(span.upper is None or span.upper > (rows.source_clock or rows.read_at) for span in later):
            raise BatchGoneError(
                f"A later run has loaded {state.target}, and some of these rows of {rows.source} may have stopped "
                "matching `where` since they were staged. They were not loaded. Extract them again."
            )


def _has_no_null_key(rows: StagedRows) -> bool:
    """An unchecked key may hold a zero date, which is NULL here and equals nothing."""
    return rows.must_check_key or all(type.form is not Form.TIME for type in rows.key_columns.values())


class RepairKeys(Write):
    way: Literal["repair_keys"] = "repair_keys"
    mode, relies_on_key = "upsert", True
    deleted: DeletedKeys | None = None

    def statements(self, merge: Merge) -> list[Statement]:
        statements = merge.yield_by_key()
        if self.deleted:
            listed = f"row_identity, {literal(self.deleted.scanned_at)} FROM {quote(merge.names('gone'))}"
            statements += self.deleted.retiring(merge)
            statements.append(Statement(f"INSERT INTO {control_of(merge.target).sql} (claim, read_at) SELECT {listed}"))
        if _has_no_null_key(merge.rows):
            return statements + merge.upsert(lambda each: each.own(each.same_key_in_bounds()))
        return statements + merge.upsert(lambda each: each.own(each.same_hash(each.rows.key)))

    def likeness(self, state: TargetState, rows: StagedRows) -> Hashable:
        return None if self.deleted else ()

    def copies(self, rows: StagedRows, names: TemporaryNames) -> list[Copy]:
        copies = super().copies(rows, names)
        return copies + self.deleted.copies(rows, names) if self.deleted else copies


class Append(Write):
    way: Literal["append"] = "append"
    mode, only_adds = "append", True

    def statements(self, merge: Merge) -> list[Statement]:
        return [merge.insert()] if merge.rows.statistics.rows else []

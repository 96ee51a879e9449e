"""The state that the ledger stores for a target, and how each loaded batch changes it."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from pydantic import Field

from rowferry.model.cursor import Cursor
from rowferry.model.frozen import Frozen
from rowferry.model.log_position import LogPosition, Place
from rowferry.model.signature import Signature
from rowferry.model.window import BEGINNING, TICK, Span
from rowferry.model.withheld import Withheld

_SIGHTINGS_IN_A_LOOKBACK = 10


class Owner(Frozen):
    """The source that owns a target. Format version 1 recorded only `source`."""

    source: str  # database.table; for a free-form query, the first table that it names
    conn_id: str | None = None
    writer: str | None = None  # such as "config 'nightly'" or "DAG 'nps_upsert'"
    where: str | None = None  # a digest of the config's filter
    is_query: bool = False
    origin: str | None = None  # where many sources share the target; `source` is then *.table

    def __str__(self) -> str:
        details = ", ".join(filter(None, (self.conn_id and f"connection '{self.conn_id}'", self.writer)))
        return f"{self.source} ({details})" if details else self.source


class IdMark(Frozen):
    """How far a table has been read by its ids. A lower id may commit after a higher one, up to a lookback later."""

    highest: int
    settled: int = 0  # no more rows can appear up to this id
    sightings: tuple[tuple[datetime, int], ...] = ()  # the source's highest id at some times, above `settled`

    def after_read(self, began: datetime, highest: int, seen_at: datetime, lookback: timedelta) -> "IdMark":
        settled = max([self.settled, *(id for at, id in self.sightings if at + lookback <= began)])
        kept = [(at, id) for at, id in self.sightings if id > settled]
        if highest > self.highest:
            # Frequent runs would fill the ledger. Leaving a sighting out only makes its ids settle later.
            is_crowded = len(kept) > 1 and kept[-1][0] - kept[-2][0] < lookback / _SIGHTINGS_IN_A_LOOKBACK
            kept = [*(kept[:-1] if is_crowded else kept), (seen_at, highest)]
        return IdMark(highest=highest, settled=settled, sightings=tuple(kept))


class Coverage(Frozen):
    """States that a batch holds every source row in a span. Repairs and free-form queries have no coverage."""

    signature: Signature
    span: Span
    above_id: int | None = None  # the target had, or the batch has, all rows up to this id
    id_mark: IdMark | None = None


class Checkpoint(Frozen):
    """A `binlog` table has every change that was committed before this position."""

    position: LogPosition
    definition: str  # a digest of the source's columns and key, by which its rows in the log are decoded
    columns: str | None = None  # those columns themselves, packed; None before format version 8, or if they do not fit
    cascades: tuple[str, ...] | None = None  # a digest of each that leads into the table, if they are known
    prepared: dict[str, Place] = Field(default_factory=dict)  # where each XA transaction begins that is undecided here
    selected_until: Place | None = None  # the rows that changed from the position up to here were selected as well
    clock: datetime | None = None  # later transactions are dated after this
    batch_id: str | None = None  # of the load that stored it: a repair changes rows, and may leave the position alone
    request: Literal["reload", "repair"] | None = None  # what the next load has to do, whichever process makes it
    saw_log_incomplete: bool = False  # a command has since found the server not logging every change
    # Why the next load has to copy the table, though the log from here has changes for the archive and the history.
    needs_copy: Literal["emptied", "lacks a row", "inexact"] | None = None
    unlogged: str | None = None  # `LogServer.unlogged` when the read began; None before format version 8


class HistoryState(Frozen):
    key: tuple[str, ...]
    since: datetime | None  # versions that began before this had another key
    is_current: bool = True  # every load since has kept it


class SourceState(Frozen):
    """How far one source has been copied into a target."""

    origin: str | None = None  # as in Owner
    mark: datetime | None = None
    mark_read_at: datetime | None = None  # by MySQL's clock, when the rows at the mark were last read
    id_mark: IdMark | None = None
    checkpoint: Checkpoint | None = None
    signature: Signature = Signature()
    latest_read_at: datetime | None = None
    replaced_at: datetime | None = None  # when the newest full replacement was read
    key: tuple[str, ...] = ()
    window_cursor: Cursor | None = None  # the cursor, if the table is in `window` mode
    is_empty: bool = False  # the last load left no rows, so an empty target has lost none
    history: HistoryState | None = None
    has_kept_rows: bool = False  # loads from the log have left deleted rows in it, and no resync has removed them
    has_archived_withdrawn: bool = False  # until format version 8, rows that left `where` counted as deleted


class Rename(NamedTuple):
    old: str
    new: str
    sequence: int  # of its ledger entry


class Included(Frozen):
    """What the config asks to be shown, in the copy or in a view from `takeover`."""

    names: tuple[str, ...] = ()  # digests of those under `include`
    pattern: str | None = None  # if that is a pattern's
    renamed: dict[str, str] = Field(default_factory=dict)  # as under that option, in Redshift's spelling


class RecordedState(SourceState):
    """One source's state, with what all sources of the target share."""

    owner: Owner | None = None
    hiding: str | None = None  # a digest of the hidden columns; set only while the target is known to expose none
    withheld: Withheld | None = None  # it outlasts the target
    has_successor: bool = False  # its source has since been loaded into another target, which may hide more
    hidden_at: datetime | None = None  # a batch that was read before this may hold what is hidden now
    pruned_until: datetime | None = None  # the tombstones up to this time have been dropped
    has_no_flags: bool = False  # the last load took every deleted row out of the table
    erased_at: datetime | None = None  # a batch that was planned before this may hold erased rows
    comments: str = ""  # digests of the source's comments, as last carried over
    renames: tuple[Rename, ...] = ()  # of columns, by loads
    view_shape: str | None = None  # set while a view of it stands for another tool's table; a digest of what that reads
    view_leaves_out: bool = False  # at the switch, it had a column in clear that the other tool's table lacked
    included: Included = Included()  # kept only while it has that view
    renames_before_checkpoint: int = 0  # the later ones were made for a batch whose rows have not been loaded

    @property
    def last_seen_at(self) -> datetime | None:
        """History dates the changes of later loads after this."""
        return (self.checkpoint and self.checkpoint.clock) or self.latest_read_at

    def name_at_checkpoint(self, column: str) -> str:
        for each in reversed(self.renames[self.renames_before_checkpoint :]):
            column = each.old if column == each.new else column
        return column

    def renamed(self, renames: Mapping[str, str], sequence: int) -> "RecordedState":
        def in_new_names(key: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(renames.get(name, name) for name in key)

        return self.but(
            signature=self.signature.renamed(renames),
            key=in_new_names(self.key),
            history=self.history and self.history.but(key=in_new_names(self.history.key)),
            renames=(*self.renames, *(Rename(old, new, sequence) for old, new in renames.items())),
        )

    def with_source(self, source: SourceState) -> "RecordedState":
        return self.but(**{name: getattr(source, name) for name in SourceState.model_fields})

    def mark_for(self, signature: Signature) -> datetime | None:
        return self.mark if self._has_rows_of(signature) else None

    def id_mark_for(self, signature: Signature) -> IdMark | None:
        return self.id_mark if self._has_rows_of(signature) else None

    def may_reveal(self, later: Signature) -> bool:
        """Whether a column that its view leaves out may have taken another's name. Only rows read again show that."""
        hidden = {*self.signature.hidden, *later.hidden}
        before = [each for each in self.signature.columns if each not in hidden] if self.view_leaves_out else []
        return before != list(filter(set(before).__contains__, later.columns))

    def _has_rows_of(self, signature: Signature) -> bool:
        return self.signature.includes(signature) and not self.may_reveal(signature)

    def without_view(self) -> "RecordedState":
        return self.but(view_shape=None, view_leaves_out=False, included=Included())

    def unmarked(self) -> "RecordedState":
        return self.but(mark=None, id_mark=None)

    def emptied(self) -> "RecordedState":
        """Returns the state for a target that has no rows loaded from this source, whatever the ledger says."""
        state = self.unmarked().but(hiding=self.hiding if self.origin else None)
        if self.checkpoint:  # the log from there is read with the columns and the key of that time
            return state.but(checkpoint=self.checkpoint.but(needs_copy="emptied"))
        return state.but(signature=Signature(), key=())

    def limited_to(self, columns: Collection[str], *, has_history: bool) -> "RecordedState":
        """Forgets the columns and the history that have been dropped in the warehouse."""
        return self.but(signature=self.signature.limited_to(columns), history=self.history if has_history else None)

    def confirmed(self, read_at: datetime | None, whole_at: datetime | None) -> "RecordedState":
        """Counts as loaded the reads that found nothing to change, so that no earlier one can undo what they saw."""
        latest = max(filter(None, (self.latest_read_at, read_at)), default=None)
        replaced = max(filter(None, (self.replaced_at, whole_at)), default=None)
        return self.but(latest_read_at=latest, replaced_at=replaced)

    def has_later_than(self, read_at: datetime) -> bool:
        return self.latest_read_at is not None and self.latest_read_at > read_at

    def after_every_read(self, instant: datetime) -> datetime:
        """Returns the time to stamp on a new read: after every loaded one, even if the clock has been set back."""
        return max(instant, self.latest_read_at + TICK) if self.latest_read_at else instant

    def replaced_after(self, read_at: datetime) -> bool:
        return self.replaced_at is not None and self.replaced_at > read_at

    def redated(self, instant: datetime) -> "RecordedState":
        """Caps all times at `instant`. A later mark is cleared, not capped, because it may have made runs skip rows."""
        times = ("latest_read_at", "replaced_at", "hidden_at", "mark_read_at", "pruned_until")
        earlier = {name: min(time, instant) for name in times if (time := getattr(self, name))}
        return self.but(**earlier, mark=self.mark if self.mark and self.mark <= instant else None)

    def after(
        self,
        *,
        read_at: datetime,
        key: tuple[str, ...],
        coverage: Coverage | None,
        newest_cursor: datetime | None,
        replaces_all: bool,
        source_clock: datetime | None = None,
    ) -> "RecordedState":
        is_superseded = self.has_later_than(read_at)
        state = self.but(
            key=self.key if is_superseded and self.key else key,
            latest_read_at=self.latest_read_at if is_superseded else read_at,
            replaced_at=read_at if replaces_all else self.replaced_at,
        )
        if coverage is None:
            # Replacing the table from a batch without coverage invalidates the mark.
            return state.unmarked() if replaces_all else state
        if is_superseded:
            # A later read is already loaded and wins, so keep its mark, unless the signatures conflict.
            return state if self.signature.includes(coverage.signature) else state.unmarked()
        mark, span = self.mark_for(coverage.signature), coverage.span
        if span.lower is None or (mark is not None and span.lower <= mark):
            reached = newest_cursor and min(newest_cursor, read_at)
            mark = max(filter(None, (None if replaces_all else mark, reached)), default=None)
            if mark and (span.upper is None or mark < span.upper):
                state = state.but(mark_read_at=source_clock or read_at)
        id_mark = self.id_mark_for(coverage.signature)
        if coverage.above_id is None or (id_mark and coverage.above_id <= id_mark.highest):
            id_mark = coverage.id_mark
        return state.but(mark=mark, id_mark=id_mark, signature=coverage.signature)

    def no_further_than(
        self, newest_in_source: datetime | None, undone_from: datetime | None = None
    ) -> "RecordedState":
        """Moves the mark back to the newest row of a lagging source, so that the next run restores newer rows.

        In `window` mode updates do not move the cursor, so it goes back to the first date loaded, `undone_from`.
        """
        if not (self.mark and newest_in_source and newest_in_source < self.mark):
            return self
        mark = min(newest_in_source, undone_from or newest_in_source)
        return self.but(mark=mark if mark > BEGINNING else None)

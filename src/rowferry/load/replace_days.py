"""Writes in `window` mode. A batch has every source row of its dates, so a target row that it lacks was deleted.

The exception is a row older than the oldest in MySQL. That one was purged, and stays.
"""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Literal

from rowferry.errors import BatchGoneError, DataError, SchemaError
from rowferry.load import effect
from rowferry.load.merge import Merge, counting
from rowferry.load.writes import Write, after_load
from rowferry.model.cursor import Cursor
from rowferry.model.state import RecordedState
from rowferry.model.window import day_of, spans_of, start_of
from rowferry.names import DELETED_AT, READ_AT, SET_ASIDE, SOURCE
from rowferry.redshift import tombstones
from rowferry.redshift.session import Warehouse, literal, quote
from rowferry.redshift.target import TargetState
from rowferry.redshift.tombstones import Dates
from rowferry.redshift.transaction import Statement
from rowferry.staging.rows import StagedRows

_IDENTITY, _COPY, _COPIES = "_rowferry_identity", "_rowferry_copy", "_rowferry_copies"


@dataclass(frozen=True)
class _Scope:
    """Which of the target's rows a batch replaces, and how they are matched with its own."""

    identity: tuple[str, ...]
    is_keyed: bool  # if false, identical rows may repeat, so they are counted
    dates: Dates
    replaced_since: Dates  # dates that later reads have replaced, which this batch must leave alone
    covered: str  # an SQL condition for the target rows that this batch replaces
    not_purged: str


class ReplaceDays(Write):
    way: Literal["window"] = "window"
    mode, most_sources = "window", 100  # each source has dates of its own, against which every row is tested
    cursor: Cursor
    key_is_unique: bool = False  # a unique index guarantees it across the whole source table
    repaired_days: tuple[date | None, ...] | None = None  # a repair's dates; None stands for rows without a date

    def statements(self, merge: Merge) -> list[Statement]:
        rows, scope, statements = merge.rows, self._scope(merge), []
        if merge.has_later_load:
            replaced = scope.replaced_since.condition(self.cursor, merge.staged)
            statements.append(Statement(f"DELETE FROM {merge.table} WHERE {replaced}"))
            statements.append(merge.yield_where(merge.same_hash(scope.identity)))
        statements += self._replace(merge, scope) if merge.state.has_rows else [merge.insert()]
        if rows.origin:  # a tombstone has no room to name a source, so `check` refuses a late batch instead
            return statements
        purged = self.cursor.older_than(rows.oldest_in_source)
        dates = replace(scope.dates, spans=tuple(part for span in scope.dates.spans for part in span.outside(purged)))
        return [*statements, *map(Statement, tombstones.for_dates(merge.target, dates, rows.read_at))]

    def likeness(self, state: TargetState, rows: StagedRows) -> Hashable:
        is_alone = self.repaired_days is not None or state.has_rows != state.has_our_rows
        return None if is_alone else (self.cursor, self.key_is_unique, self._matching(state, rows))

    def identity(self, key: tuple[str, ...]) -> tuple[str, ...]:
        names = dict.fromkeys([*key, *(column.target for column in self.cursor.columns)]) if key else ()
        return tuple(sorted(names, key=lambda name: name == SOURCE))

    def check(self, warehouse: Warehouse, state: TargetState, rows: StagedRows) -> None:
        if rows.origin and state.recorded.has_later_than(rows.read_at):
            raise BatchGoneError(f"Newer rows of {rows.source} were loaded first, so these were not. Run it again.")
        self._check_cursor(warehouse, state, rows)

    def _check_cursor(self, warehouse: Warehouse, state: TargetState, rows: StagedRows) -> None:
        """Refuses a new cursor for which purged rows have no value, because they would be mistaken for deleted rows."""
        old, new = state.recorded.window_cursor, self.cursor
        is_other_cursor = old and old.columns != new.columns and all(c.target in state.columns for c in old.columns)
        if not (old and is_other_cursor) or rows.deletes == "keep":
            return
        held = replace(new, columns=tuple(column for column in new.columns if column.target in state.columns))
        undated = held.in_target([], quote, undated=True) if held.columns else "TRUE"
        purged = old.in_target([old.older_than(rows.oldest_in_source)], quote)
        if warehouse.has_rows(state.target.sql, state.own(f"{quote(DELETED_AT)} IS NULL AND {purged} AND {undated}")):
            was, now = old.columns[0].target, new.columns[0].target
            raise SchemaError(
                f"The cursor of {rows.source} is now '{now}', and the rows of {state.target} that MySQL has purged are "
                f"dated only by '{was}'. Nothing was changed. In Redshift, rename that column to '{now}', or fill "
                f"'{now}' from it. Then run again."
            )

    def check_removals(self, merge: Merge, removed: int | None) -> None:
        rows, table, count = merge.rows, merge.target.sql, merge.warehouse.count
        if rows.kind != "run" or rows.deletes != "remove" or not merge.state.has_rows:  # a repair has its own check
            return
        still_to_go = 0
        if removed is None:  # estimate the minimum, by assuming that every staged row is already in the target
            scope = self._scope(merge)
            removed = still_to_go = count(table, f"{scope.covered} AND {scope.not_purged}") - rows.statistics.rows
        if removed > rows.statistics.rows and removed > count(table, merge.own()) - still_to_go:
            raise DataError(
                f"The run would remove {removed:,} rows, most of {merge.target}, which {rows.source} no longer has. No "
                "row was changed. Check that the source is the right one; if so, run it once with `deletes: archive`."
            )

    def recorded_after(self, before: RecordedState, rows: StagedRows) -> RecordedState:
        first_date = rows.span.lower or rows.oldest_in_source
        if self.repaired_days is not None:
            first_date = min((start_of(day, self.cursor.zone) for day in self.repaired_days if day), default=None)
        return after_load(before, rows, self.identity(rows.key), self.cursor, first_date=first_date)

    def _scope(self, merge: Merge) -> _Scope:
        state, rows, cursor, zone, held = merge.state, merge.rows, self.cursor, self.cursor.zone, merge.target.column
        dates, (identity, is_keyed) = Dates((rows.span,), undated=True), self._matching(state, rows)
        if (days := self.repaired_days) is not None:
            dates = Dates(tuple(spans_of(filter(None, days), zone)), undated=None in days)
        elif is_keyed and state.has_rows and not state.has_our_rows and rows.oldest_in_source:
            # An adopted table's cursor may have been rounded, so match by key alone on the days that MySQL still has.
            earlier_days = cursor.older_than(start_of(day_of(rows.oldest_in_source, zone), zone))
            identity, dates = rows.key, Dates(tuple(rows.span.outside(earlier_days)), undated=True)

        def dates_of(part: StagedRows) -> Dates:
            return Dates((part.span,), undated=True) if merge.parts[1:] else dates

        covered, since = merge.by_source(lambda part: dates_of(part).condition(cursor, held)), Dates()
        if merge.has_later_load:
            since = tombstones.dates_replaced_after(merge.warehouse, merge.target, rows.read_at, zone)
            if unchanged := merge.spans_spared_later():
                since = Dates((*since.spans, *unchanged), undated=True)
            covered += f" AND NOT COALESCE({since.condition(cursor, held)}, FALSE) AND {merge.not_read_later}"
        # A row that was flagged before MySQL purged its day counts as deleted, not purged.
        is_old = merge.by_source(lambda part: cursor.in_target([cursor.older_than(part.oldest_in_source)], held))
        not_purged = f"({merge.target.column(DELETED_AT)} IS NOT NULL OR NOT COALESCE({is_old}, FALSE))"
        return _Scope(identity, is_keyed, dates, since, covered, not_purged)

    def _matching(self, state: TargetState, rows: StagedRows) -> tuple[tuple[str, ...], bool]:
        """Returns (columns to match on, is_keyed): the key and cursor if usable, otherwise all comparable columns."""
        comparable, before = [name for name in rows.columns if name != SET_ASIDE], state.recorded
        if rows.coverage and before.signature.columns:
            is_unchanged = partial(before.signature.has_same_values, rows.coverage.signature)
            comparable = [name for name in comparable if name == SOURCE or is_unchanged(name)]
        identity = self.identity(rows.key)
        is_same_key = not state.has_our_rows or (before.key and set(before.key) <= set(identity))
        # If the target has extra columns to keep, guards.check_key has already validated a changed key.
        if rows.key and set(rows.key) <= set(comparable) and (is_same_key or state.columns_besides(rows.columns)):
            return tuple(name for name in identity if name in comparable), True
        return tuple(comparable), False

    def _replace(self, merge: Merge, scope: _Scope) -> list[Statement]:
        rows, names = merge.rows, scope.identity

        def matching(merge: Merge) -> str:
            return f"{merge.same_hash(names)} AND {scope.covered}"

        if scope.is_keyed:
            statements = effect.comparing_by_key(merge, names, matching(merge))
        else:
            statements = effect.comparing_whole_rows(merge, names, scope.covered)
        if scope.is_keyed and merge.keeps_own_values:
            statements += merge.update_then_insert(names, matching)
        elif rows.statistics.rows:
            staged = f"{merge.held_hash(names)} IN (SELECT {merge.staged_hash(names)} FROM {merge.table})"
            statements += [
                Statement(f"DELETE FROM {merge.target.sql} WHERE {scope.covered} AND {staged}"),
                merge.insert(),
            ]
        # Every row still in MySQL now has this batch's read time, so rows with an older one were deleted there.
        statements += merge.retire(f"{scope.covered} AND {scope.not_purged}", rows.read_at)
        if not scope.is_keyed:
            return [_list_surplus_copies(merge, scope), *statements, *self._put_back_surplus_copies(merge)]
        if self.key_is_unique and rows.statistics.rows:  # then a row with the same key and another date is deleted too
            moved = f"{scope.not_purged} AND {merge.same_key(rows.key)}"
            statements += merge.retire(moved, rows.read_at, using=merge.table)
        return statements

    def _put_back_surplus_copies(self, merge: Merge) -> list[Statement]:
        """Applies `deletes` to surplus duplicates. The DELETE removed them too, since it cannot tell them apart."""
        gone, at, is_live = quote(merge.names("gone")), literal(merge.rows.read_at), f"{quote(DELETED_AT)} IS NULL"
        surplus = f"FROM {gone}"
        values = {name: quote(name) for name in merge.rows.columns} | merge.super_values(quote)
        columns, stamps = ", ".join(map(quote, values)), f"{quote(READ_AT)}, {quote(DELETED_AT)}"
        insert = f"INSERT INTO {merge.target.sql} ({columns}, {stamps}) SELECT {', '.join(values.values())}"
        match merge.rows.deletes:
            case "remove":
                return [Statement(f"DELETE {surplus}", "gone", counting(gone))]
            case "keep":
                return [Statement(f"{insert}, {stamps} {surplus}")]
            case "archive" | "flag":
                return [
                    Statement(f"{insert}, {stamps} {surplus} WHERE {quote(DELETED_AT)} IS NOT NULL"),
                    Statement(
                        f"{insert}, {at}, {at} {surplus} WHERE {is_live}", "gone", counting(gone, f" WHERE {is_live}")
                    ),
                ]


def _list_surplus_copies(merge: Merge, scope: _Scope) -> Statement:
    """Saves the duplicates that the target has more of than the batch. Flagged rows count as surplus first."""
    identity = merge.held_hash(scope.identity)
    columns = ", ".join(map(quote, [*merge.rows.columns, READ_AT, DELETED_AT]))
    number = f"ROW_NUMBER() OVER (PARTITION BY {identity} ORDER BY {quote(DELETED_AT)} DESC NULLS FIRST)"
    held = f"SELECT {identity} AS {_IDENTITY}, {number} AS {_COPY}, {columns} FROM {merge.target.sql}"
    staged = f"SELECT {merge.staged_hash(scope.identity)} AS {_IDENTITY}, COUNT(*) AS {_COPIES} FROM {merge.table}"
    return merge.making(
        "gone",
        f"SELECT {columns} "
        f"FROM ({held} WHERE {scope.covered}) AS held JOIN ({staged} GROUP BY 1) AS staged "
        f"ON staged.{_IDENTITY} = held.{_IDENTITY} WHERE held.{_COPY} > staged.{_COPIES}",
    )

"""The pieces of SQL from which each way to write builds its statements. Nothing here changes the warehouse."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import Protocol

from more_itertools import map_reduce

from rowferry.load.temporary import Copied, TemporaryNames
from rowferry.model.schema import Columns
from rowferry.model.types import BOOLEAN, Form, WarehouseType
from rowferry.model.window import TICK, Span
from rowferry.names import DELETED_AT, LAST_READ_AT, READ_AT, SET_ASIDE, SOURCE, Refer, super_name
from rowferry.redshift import checksum, ddl, ledger
from rowferry.redshift.keys import exact_terms, exactly_equal
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import TargetState, control_of, of_sources
from rowferry.redshift.transaction import Statement
from rowferry.staging.rows import StagedRows

Matching = Callable[["Merge"], str]  # gives the condition on which a merge's staged rows join the target


class Values(Protocol):
    """Facts about the rows to load. A run gets them from the temporary table, and `rowferry plan` from MySQL."""

    def key_fault(self) -> str | None: ...

    def has_misfit(self, column: str, narrow: WarehouseType) -> bool: ...

    def bounds(self, column: str) -> tuple[str, str]:
        """The lowest and the highest value, as literals."""


def can_bound(leading_key: WarehouseType) -> bool:
    """A text's bounds would put rows' values in the SQL, which Redshift logs."""
    return leading_key.form in (Form.NUMBER, Form.TIME) and leading_key != BOOLEAN


def counting(table: str, rest: str = "") -> str:
    return f"SELECT {table}.{quote(SOURCE)}, COUNT(*) FROM {table}{rest} GROUP BY 1"


def inserting(table: Target, values: Mapping[str, str], rows: str) -> str:
    """Takes SQL for each column's value, and what follows FROM."""
    return f"INSERT INTO {table.sql} ({', '.join(map(quote, values))}) SELECT {', '.join(values.values())} FROM {rows}"


@dataclass(frozen=True)
class Merge:
    """Builds the SQL that moves staged rows from their temporary table into the target."""

    warehouse: Warehouse  # for look-ups
    state: TargetState  # with the columns that it has after any schema change
    rows: StagedRows
    names: TemporaryNames
    values: Values
    parts: Sequence[StagedRows]  # what each source has staged of the rows
    copied: Copied
    purpose: str = "rows"  # of the temporary table that stands for the staged rows
    query: str | None = None  # if set, its rows stand for them, and cannot be changed

    @property
    def target(self) -> Target:
        return self.state.target

    @property
    def table(self) -> str:
        """The staged rows, as FROM takes them."""
        name = quote(self.names(self.purpose))
        return f"({self.query}) AS {name}" if self.query else name

    @property
    def has_later_load(self) -> bool:
        """A batch that was read later is already in the target."""
        return self.state.recorded.has_later_than(self.rows.read_at)

    @property
    def keeps_own_values(self) -> bool:
        """The target has columns that the batch does not fill, and a key by which to keep their values."""
        return bool(self.rows.key and self.state.columns_besides(self.rows.columns))

    @property
    def not_read_later(self) -> str:
        read_at = self.target.column(READ_AT)
        return f"({read_at} IS NULL OR {read_at} <= {literal(self.rows.read_at)})"

    @property
    def is_flagged(self) -> str:
        return f"{self.target.column(DELETED_AT)} IS NOT NULL"

    @property
    def key_names(self) -> str:
        return ", ".join(map(quote, self.rows.key))

    @property
    def key_terms(self) -> str:
        """What to group or partition staged rows by."""
        return ", ".join(exact_terms(self.rows.key_columns))

    def own(self, condition: str = "TRUE", table: Target | None = None) -> str:
        """Limits a condition on the target, or on a companion, to the rows of the sources that are being loaded."""
        return of_sources(table or self.target, (part.origin for part in self.parts), condition)

    def by_source(self, condition: Callable[[StagedRows], str]) -> str:
        """Does the same for a condition that depends on what each source has staged."""
        origins = map_reduce(self.parts, condition, lambda part: part.origin)
        first, *others = (of_sources(self.target, some, sql) for sql, some in origins.items())
        return f"({' OR '.join(f'({each})' for each in (first, *others))})" if others else first

    def staged(self, column: str) -> str:
        return quote(self.names(self.purpose), column)

    def on(self, purpose: str, query: str | None = None) -> "Merge":
        """Returns a merge whose staged rows are those of another temporary table, or of a query."""
        return replace(self, purpose=purpose, query=query)

    def making(self, purpose: str, query: str) -> Statement:
        """Creates a temporary table, which lasts until the commit."""
        return Statement(f"CREATE TEMP TABLE {quote(self.names(purpose))} AS {query}", creates=self.names(purpose))

    def same_key(self, key: Collection[str], staged: Refer | None = None) -> str:
        types = {name: self.state.columns[name] for name in key}
        return exactly_equal(types, self.target.column, partial(self._converted, staged or self.staged))

    def same_key_in_bounds(self) -> str:
        return self.in_bounds(self.same_key(self.rows.key))

    def in_bounds(self, condition: str) -> str:
        """Limits a condition to the staged keys' range, since Redshift skips blocks by constants and not by joins."""
        rows, name = self.rows, self.rows.bounded_column
        if not (
            name and rows.statistics.rows and can_bound(rows.columns[name]) and self.state.columns[name] != BOOLEAN
        ):
            return condition
        (lowest, highest), column = self.values.bounds(name), self.target.column(name)
        within = f"{column} BETWEEN {lowest} AND {highest}"
        return f"{condition} AND {within if rows.key else f'({within} OR {column} IS NULL)'}"

    def same_hash(self, names: Collection[str]) -> str:
        """Returns a join condition on the hash of these columns, so NULL equals NULL, as it does in a verification."""
        return f"{self.held_hash(names)} = {self.staged_hash(names)}"

    def held_hash(self, names: Collection[str]) -> str:
        return self._hash(self.target.column, self.state.columns, names)

    def staged_hash(self, names: Collection[str]) -> str:
        return self._hash(self.staged, self.rows.columns, names)

    def unstaging(self, condition: str, using: str | None = None) -> Statement:
        """Returns a DELETE of the staged rows that join the target, or another relation, on this condition."""
        return Statement(f"DELETE FROM {self.table} USING {using or self.target.sql} WHERE {condition}")

    def unstaging_by(self, purpose: str, query: str, condition: str) -> list[Statement]:
        """The same for a query's rows. DELETE joins only tables, so they go into one."""
        return [self.making(purpose, query), self.unstaging(condition, using=self.on(purpose).table)]

    def yield_where(self, same_row: str) -> Statement:
        """Returns a DELETE of the staged rows that a later read has already loaded into the target."""
        return self.unstaging(f"{same_row} AND {self.target.column(READ_AT)} > {literal(self.rows.read_at)}")

    def yield_by_key(self) -> list[Statement]:
        """Returns DELETEs of the staged rows whose key a later read has loaded, or found to be deleted."""
        key, control = self.rows.key or self.state.recorded.key, control_of(self.target)
        if not (self.has_later_load and key and set(key) <= set(self.rows.columns)):
            return []
        later = f"{control.column('read_at')} > {literal(self.rows.read_at)}"
        is_deleted = f"{later} AND {control.column('claim')} = {self.staged_hash(key)}"
        return [self.yield_where(self.same_key(key)), self.unstaging(is_deleted, using=control.sql)]

    def spare_unchanged(self, matched: str) -> list[Statement]:
        """Returns a DELETE of the staged rows that a run has read again, and that the target has as they are."""
        rows, marks = self.rows, [part.mark_before for part in self.parts]
        if not (rows.cursor and rows.statistics.rows and any(marks) and self.state.has_rows):
            return []
        if any(map(self.state.recorded.signature.of_column, self.state.columns_besides(rows.columns))):
            return []  # a column has left, and the read times have to show which rows may have it under a new name
        if rows.coverage and self.state.recorded.may_reveal(rows.coverage.signature):
            return []
        read_before = rows.cursor.in_target([Span(None, max(filter(None, marks)) + TICK)], self.staged, undated=True)
        held = checksum.of_values(rows.columns, self.target.column, self.state.columns)
        staged = checksum.of_values(rows.columns, self.staged, rows.columns)
        same_key = self.same_key(rows.key)
        # The CASE keeps the planner from joining on the digests too, for which it would hash every row.
        is_same = f"{matched} AND NOT {self.is_flagged} AND CASE WHEN {same_key} THEN {held} = {staged} END"
        return [self.unstaging(f"{read_before} AND {self.own(is_same)}")]

    def spans_spared_later(self) -> list[Span]:
        return ledger.spans_read_after(self.warehouse, self.target, self.rows.origin, self.rows.read_at)

    def yield_to_spared(self) -> list[Statement]:
        """A row that a later run has spared kept its read time. A staged one with its cursor value is no newer."""
        cursor = self.rows.cursor
        if not (self.has_later_load and cursor and (spans := self.spans_spared_later())):
            return []
        same_row = f"{self.same_key(self.rows.key)} AND {self.same_hash([each.target for each in cursor.columns])}"
        same_row += f" AND NOT {self.is_flagged}"
        read_later = cursor.in_target(spans, self.staged, undated=True)
        return [self.unstaging(f"{same_row} AND {read_later}")]

    def super_values(self, refer: Refer) -> dict[str, str]:
        """Every load fills the SUPER columns that the target has, whatever its config says, so that none goes stale."""
        beside = {name: super_name(name) for name in self.rows.columns if super_name(name) in self.state.columns}
        return {own: ddl.parsed(refer(name), self.rows.columns[name]) for name, own in beside.items()}

    def insert(self, where: str = "") -> Statement:
        sql = inserting(self.target, self.new_values(), f"{self.table}{where}")
        counted = f"SELECT {self.staged(SOURCE)}, COUNT(*) FROM {self.table} GROUP BY 1"
        return Statement(sql, "written", counted)  # by now it has just the rows that are written

    def update_then_insert(self, key: Collection[str], matching: Matching) -> list[Statement]:
        """Upserts by UPDATE and INSERT, so that existing rows keep their values in columns that the batch lacks."""
        rows, table, names = self.table, self.target.sql, ", ".join(map(self.staged, key))
        matched = matching(self)
        terms = ", ".join(exact_terms({name: self.rows.columns[name] for name in key}, self.staged))
        # An adopted table may have duplicate keys. Those rows are deleted, and the staged row is inserted instead.
        twice = f"SELECT {names} FROM {rows}, {table} WHERE {matched} GROUP BY {terms} HAVING COUNT(*) > 1"
        doubled = self.on("doubled")
        unfilled = self.state.columns.keys() - self.rows.columns
        cleared = [name for name in (DELETED_AT, LAST_READ_AT, SET_ASIDE) if name in unfilled]
        values = self.new_values() | dict.fromkeys(cleared, "NULL")
        assignments = ", ".join(f"{quote(name)} = {value}" for name, value in values.items())
        return [
            self.making("doubled", twice),
            Statement(f"DELETE FROM {table} USING {doubled.table} WHERE {matching(doubled)}"),
            Statement(f"UPDATE {table} SET {assignments} FROM {rows} WHERE {matched}", "written"),
            self.insert(f" WHERE NOT EXISTS (SELECT 1 FROM {table} WHERE {matched})"),
        ]

    def upsert(self, matching: Matching) -> list[Statement]:
        if not (self.rows.statistics.rows and self.state.has_rows):
            return [self.insert()] if self.rows.statistics.rows else []
        if self.keeps_own_values:
            return self.update_then_insert(self.rows.key, matching)
        return [Statement(f"DELETE FROM {self.target.sql} USING {self.table} WHERE {matching(self)}"), self.insert()]

    def retire(self, condition: str, at: datetime, using: str | None = None) -> list[Statement]:
        """Applies `deletes` to the matching rows that were read before `at`. All deleted rows are handled here."""
        read_at = self.target.column(READ_AT)
        table, condition = self.target.sql, f"({read_at} IS NULL OR {read_at} < {literal(at)}) AND {condition}"
        condition, is_live = self.own(condition), f"{self.target.column(DELETED_AT)} IS NULL"
        match self.rows.deletes:
            case "keep":
                return []
            case "remove" if not self.rows.sweeps_flagged_rows:
                sql = f"DELETE FROM {table}{f' USING {using}' if using else ''} WHERE {condition}"
            case "archive" | "flag" | "remove":
                flag = f"{quote(DELETED_AT)} = {literal(at)}, {quote(READ_AT)} = {literal(at)}"
                flag += f", {quote(LAST_READ_AT)} = {read_at}" if LAST_READ_AT in self.state.columns else ""
                condition = f"{is_live} AND {condition}"
                sql = f"UPDATE {table} SET {flag}{f' FROM {using}' if using else ''} WHERE {condition}"
        return [Statement(sql, "gone", counting(table, f"{f', {using}' if using else ''} WHERE {condition}"))]

    def _converted(self, staged: Refer, name: str) -> str:
        return ddl.converted(staged(name), self.rows.columns[name], self.state.columns[name])

    def new_values(self) -> dict[str, str]:
        staged = {name: self._converted(self.staged, name) for name in self.rows.columns}
        return staged | self.super_values(self.staged) | {READ_AT: literal(self.rows.read_at)}

    def _hash(self, refer: Refer, types: Columns, names: Collection[str]) -> str:
        columns, hashed = {name: types[name] for name in names}, self.rows.hidden_by("hash")
        return checksum.digest(checksum.KEY_HASH, columns, refer, hashed=hashed, source_types=self.rows.columns)

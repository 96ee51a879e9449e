"""The SQL of the view that shows our copy under the names and types of another tool's table."""

from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property

from rowferry.model.layout import HASH_TYPE
from rowferry.model.old_table import EarlierNames, OldColumn, OldTable
from rowferry.model.schema import Columns, holding_both, holds
from rowferry.model.tool_layouts import Role
from rowferry.model.types import BIGINT, BOOLEAN, DOUBLE, REAL, TIMESTAMP, Form, WarehouseType, varchar
from rowferry.names import (
    DELETED_AT,
    OWN_PREFIX,
    READ_AT,
    VALID_FROM,
    VALID_TO,
    digest,
    set_aside_name,
    without_ours,
)
from rowferry.redshift import checksum
from rowferry.redshift.in_place.casts import Casts, marked
from rowferry.redshift.in_place.past_values import PastValues
from rowferry.redshift.keys import exact_terms, exactly_equal
from rowferry.redshift.session import Target, quote
from rowferry.redshift.target import TargetState, companion_of

ROWS = f"{OWN_PREFIX}_rows"  # by this alias, a view's definition shows that it is ours
_GONE = f"{OWN_PREFIX}_gone"
_END_OF_TIME = "CAST('9999-12-31 23:59:59.999' AS TIMESTAMP)"
_LONGEST_PRINTED = 48  # number or time
_INTEGERS = ("SMALLINT", "INTEGER", "BIGINT")


def name_of(old: OldTable) -> Target:
    return Target(old.schema_name, old.name)


def set_aside_of(old: OldTable) -> Target:
    return Target(old.schema_name, set_aside_name(old.name))


def shape_of(state: TargetState) -> str:
    """Changes whenever the view has to."""
    recorded = state.recorded
    tables = sorted((table, sorted(columns.items())) for table, columns in state.tables.items())
    sourced = list(recorded.signature.columns), has_outdated_history(state), recorded.included
    return digest(tables, recorded.key, len(recorded.renames), sorted(_hashed(state)), sourced)


def is_outdated(state: TargetState) -> bool:
    """Whether it has a view, and someone has changed its columns by hand since."""
    return bool(state.recorded.view_shape) and state.recorded.view_shape != shape_of(state)


def has_outdated_history(state: TargetState) -> bool:
    return bool(state.recorded.history and not state.recorded.history.is_current)


def filled_columns(state: TargetState) -> Columns:
    return {name: type for name, type in state.columns.items() if state.recorded.signature.of_column(name)}


def shown_type(old: WarehouseType, ours: WarehouseType) -> WarehouseType:
    """The old type, but no narrower than ours, since the old tool would have widened it as values grew."""
    if old.form is not ours.form or old.form in (Form.TIME, Form.OTHER) or BOOLEAN in (old, ours) or holds(old, ours):
        return varchar(old.size) if old.name == "CHAR" else old
    if old.name in _INTEGERS and not ours.scale and not holds(BIGINT, ours):
        return BIGINT  # as a DECIMAL, an id would divide otherwise
    return DOUBLE if old == REAL else holding_both(old, ours) or ours


@dataclass(frozen=True)
class View:
    old: OldTable
    state: TargetState

    @property
    def sql(self) -> str:
        return f"CREATE {self.definition}"

    @property
    def definition(self) -> str:
        shown = ",\n    ".join(f"{self._value(each)} AS {quote(each.name)}" for each in self.old.columns)
        rows = self._versions if self._has_versions else self._rows
        query = f"SELECT\n    {shown}\nFROM ({rows}) AS {ROWS}"
        return f"VIEW {name_of(self.old).sql} AS {query}\nWITH NO SCHEMA BINDING"

    def type_of(self, column: OldColumn) -> WarehouseType:
        if column.shown not in self._types:
            return column.type
        ours = self._type_read(column)
        if column.shown in _hashed(self.state) and column.type.form is not Form.TEXT:
            return HASH_TYPE
        if column.takes_our_type or not self._casts.is_possible(ours, column.type):
            return ours
        if _is_outgrown(column, ours):
            return (holding_both(column.type, ours) if column.type.form is ours.form is Form.NUMBER else None) or ours
        return shown_type(column.type, ours)

    @cached_property
    def _casts(self) -> Casts:
        return Casts(self.old.tool, is_strict=True)

    @property
    def _has_versions(self) -> bool:
        return self.old.has_versions and "history" in self.state.companions

    @cached_property
    def _types(self) -> Columns:
        """Of the columns that it reads. A companion's may be wider than the target's."""
        shown = {*(each.shown for each in self.old.columns), *self.state.recorded.key, *self.old.key}
        past = self.state.companions.get("history" if self._has_versions else "deleted", {})
        held = {name: self.state.columns[name] for name in without_ours(self.state.columns) if name in shown}
        widest = {name: past[name] if name in past and holds(past[name], own) else own for name, own in held.items()}
        return {name: marked(type, is_binary=self._is_binary(name)) for name, type in widest.items()}

    @cached_property
    def _read(self) -> dict[str, tuple[str, EarlierNames, WarehouseType]]:
        """What the rows under the view have, each with our column, its earlier names and a type."""
        found = {name: (name, self.old.earlier_names.get(name, ()), type) for name, type in self._types.items()}
        for each in (each for each in self.old.columns if each.shown in self._types):
            found[self._alias(each)] = str(each.shown), self.old.earlier_names_of(each), self._type_read(each)
        return found

    def _alias(self, column: OldColumn) -> str:
        is_shared = column.earlier_names is None and self._type_read(column) == self._types[str(column.shown)]
        return str(column.shown) if is_shared else f"{OWN_PREFIX}_{digest(column.name)}"

    def _type_read(self, column: OldColumn) -> WarehouseType:
        """Past rows may have it under an earlier name, with values that the present type cannot hold."""
        type, is_filled = self._types[str(column.shown)], self.state.recorded.signature.of_column
        for each in () if self._is_binary(str(column.shown)) else self.old.earlier_names_of(column):
            for past in (held[each.name] for held in self.state.tables.values() if each.name in held):
                if not is_filled(each.name) and (holds(column.type, past) or not column.is_new):
                    type = _widened(type, past)
        return type

    def _is_binary(self, name: str) -> bool:
        return any(each.is_binary for each in self.old.holders_of(name)) and name not in _hashed(self.state)

    def _typed(self, key: Collection[str]) -> Columns:
        return {name: self._types[name] for name in key} if self._types.keys() >= set(key) else {}

    def _selected(self, table: Target) -> str:
        values = PastValues(self.old, self.state, table)
        return ", ".join(
            f"{values.of(name, earlier, type, is_binary=self._is_binary(name))} AS {quote(alias)}"
            for alias, (name, earlier, type) in self._read.items()
        )

    @property
    def _rows(self) -> str:
        """Each key comes once: as it is or, if the old table kept deleted rows, as it was last."""
        target, archive = self.state.target, companion_of(self.state.target, "deleted")
        live = f"SELECT {self._selected(target)}, {READ_AT}, {DELETED_AT} FROM {target.sql}"
        if not self.old.shows_deleted:
            return f"{live} WHERE {DELETED_AT} IS NULL"
        if "deleted" not in self.state.companions:
            return live
        gone = f"SELECT {self._selected(archive)}, {DELETED_AT} AS {READ_AT}, {DELETED_AT} FROM {archive.sql}"
        key, first_key = self._typed(self.state.recorded.key), self._typed(self.old.key)
        if not key or key == first_key:
            return f"{live}\nUNION ALL {self._last_of(gone, key)}"
        # Rows that were archived before the key changed may lack a part of it.
        later, earlier = (f"SELECT * FROM ({gone}) AS keyed WHERE {each}({_has_whole(key)})" for each in ("", "NOT "))
        return f"{live}\nUNION ALL {self._last_of(later, key)}\nUNION ALL {self._last_of(earlier, first_key)}"

    def _last_of(self, gone: str, key: Columns) -> str:
        if not key:
            return gone
        target, age = self.state.target, f"{OWN_PREFIX}_age"
        rank = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(exact_terms(key))} ORDER BY {DELETED_AT} DESC)"
        same_key = exactly_equal(key, target.column, lambda name: quote(_GONE, name))
        names = ", ".join(quote(_GONE, name) for name in (*self._read, READ_AT, DELETED_AT))
        is_last = " OR ".join([f"{age} = 1", *(f"{quote(_GONE, name)} IS NULL" for name in key)])
        return (
            f"SELECT {names} FROM (SELECT *, {rank} AS {age} FROM ({gone}) AS archived) AS {_GONE} "
            f"LEFT JOIN {target.sql} ON {same_key} WHERE ({is_last}) AND {target.column(next(iter(key)))} IS NULL"
        )

    @property
    def _versions(self) -> str:
        history = companion_of(self.state.target, "history")
        return (
            f"SELECT {self._selected(history)}, COALESCE({VALID_TO}, {VALID_FROM}) AS {READ_AT}, "
            f"CAST(NULL AS TIMESTAMP) AS {DELETED_AT}, {VALID_FROM}, {VALID_TO} FROM {history.sql} "
            f"WHERE {VALID_TO} IS NULL OR {VALID_TO} > {VALID_FROM}"
        )

    def _value(self, column: OldColumn) -> str:
        type, source = self.type_of(column), self._derived(column.role) if column.role else None
        if column.shown in self._types and column.shown not in self.old.left_out:
            source = quote(self._alias(column)), self._type_read(column)
        if not (source and self._casts.is_possible(source[1], type)):
            return f"CAST(NULL AS {type})"
        if type.form is Form.TEXT and source[1].form is not Form.TEXT:  # a cast would cut it
            type = varchar(max(type.size, 2 * source[1].size + 8, _LONGEST_PRINTED))
        value = self._casts(source[0], source[1], type)
        value = f"LOWER({value})" if column.is_lower_case and type.form is Form.TEXT and not column.namesake else value
        return value if source[1] == type else f"CAST({value} AS {type})"

    @property
    def _row_id(self) -> str:
        """With no key, rows that are alike are numbered. One that is deleted keeps a number that a live one had."""
        first = [str(each.ours) for each in self.old.columns if each.ours in self._types and not each.is_new]
        row = f"MD5({checksum.digest(checksum.KEY_HASH, self._typed(first), quote)})"
        numbered = f"MD5({row} || CAST(ROW_NUMBER() OVER (PARTITION BY {row} ORDER BY {DELETED_AT}) AS VARCHAR(20)))"
        if not (key := self._typed(self.state.recorded.key)):
            return numbered
        by_key = f"MD5({checksum.digest(checksum.KEY_HASH, key, quote)})"
        is_in_all_rows = self.old.has_key and key.keys() <= set(self.old.key)  # past ones may lack a later key
        return by_key if is_in_all_rows else f"CASE WHEN {_has_whole(key)} THEN {by_key} ELSE {numbered} END"

    def _derived(self, role: Role) -> tuple[str, WarehouseType] | None:
        synced = f"COALESCE({DELETED_AT}, {READ_AT})"
        match role:
            case "synced":
                return synced, TIMESTAMP
            case "nanoseconds":
                return f"DATEDIFF(microsecond, CAST('1970-01-01' AS TIMESTAMP), {synced}) * 1000", BIGINT
            case "deleted":
                return f"({DELETED_AT} IS NOT NULL)", BOOLEAN
            case "deleted_at":
                return DELETED_AT, TIMESTAMP
            case "operation":
                return f"CASE WHEN {DELETED_AT} IS NULL THEN 'I' ELSE 'D' END", varchar(1)
            case "start" if self._has_versions:
                return VALID_FROM, TIMESTAMP
            case "end" if self._has_versions:  # a millisecond before the next, unless it was shorter
                early, just_before = (f"DATEADD({unit}, -1, {VALID_TO})" for unit in ("millisecond", "microsecond"))
                ended = f"WHEN {early} >= {VALID_FROM} THEN {early} ELSE {just_before}"
                return f"CASE WHEN {VALID_TO} IS NULL THEN {_END_OF_TIME} {ended} END", TIMESTAMP
            case "active" if self._has_versions:
                return f"({VALID_TO} IS NULL)", BOOLEAN
            case "row_id":
                return self._row_id, varchar(32)
            case "no_changes":
                return """CAST('{"changes":[]}' AS VARCHAR(14))""", varchar(14)
            case "zero":
                return "CAST(0 AS BIGINT)", BIGINT
            case "start" | "end" | "active" | "unknown":
                return None


def _widened(type: WarehouseType, past: WarehouseType) -> WarehouseType:
    """Stays as it is if no type holds both."""
    forms = {type.form, past.form}
    if holds(type, past) or not forms.isdisjoint({Form.BINARY, Form.OTHER}):
        return type
    if len(forms) == 1:
        return holding_both(type, past) or type
    if Form.TEXT in forms:
        return varchar(max(type.size, past.size, _LONGEST_PRINTED))
    return DOUBLE if forms == {Form.NUMBER, Form.FLOAT} else type


def _has_whole(key: Columns) -> str:
    return " AND ".join(f"{quote(name)} IS NOT NULL" for name in key)


def _is_outgrown(column: OldColumn, ours: WarehouseType) -> bool:
    """MySQL's type has changed since the switch, to one for which the old tool would have changed its own."""
    before = column.type if column.namesake or column.is_new else column.our_type
    is_any_number = column.type == DOUBLE and ours.form in (Form.NUMBER, Form.FLOAT) and not column.is_new
    shows_all = column.type.form is Form.TEXT or column.is_binary or is_any_number or holds(column.type, ours)
    return before is not None and not (shows_all or holds(before, ours))


def _hashed(state: TargetState) -> set[str]:
    withheld = state.recorded.withheld
    return {name for name in state.columns if withheld and withheld.how(name) == "hash"}

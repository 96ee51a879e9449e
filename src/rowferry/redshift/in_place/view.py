"""The SQL of the view that shows our copy under the names and types of another tool's table."""

from dataclasses import dataclass
from functools import cached_property

from rowferry.model.layout import HASH_TYPE
from rowferry.model.old_table import OldColumn, OldTable
from rowferry.model.schema import Columns, holding_both, holds
from rowferry.model.tool_layouts import Role
from rowferry.model.types import BIGINT, BOOLEAN, DOUBLE, REAL, TIMESTAMP, Form, WarehouseType, varchar
from rowferry.names import DELETED_AT, OWN_PREFIX, READ_AT, VALID_FROM, VALID_TO, digest, set_aside_name, without_ours
from rowferry.redshift import checksum, ddl
from rowferry.redshift.in_place.casts import Casts
from rowferry.redshift.keys import exact_terms, exactly_equal
from rowferry.redshift.session import Target, quote
from rowferry.redshift.target import TargetState, companion_of

ROWS = f"{OWN_PREFIX}_rows"  # by this alias, a view's definition shows that it is ours
_END_OF_TIME = "CAST('9999-12-31 23:59:59.999' AS TIMESTAMP)"
_INTEGERS = ("SMALLINT", "INTEGER", "BIGINT")


def name_of(old: OldTable) -> Target:
    return Target(old.schema_name, old.name)


def set_aside_of(old: OldTable) -> Target:
    return Target(old.schema_name, set_aside_name(old.name))


def shape_of(state: TargetState) -> str:
    """Changes whenever the view has to."""
    recorded = state.recorded
    tables = sorted((table, sorted(columns.items())) for table, columns in state.tables.items())
    return digest(tables, recorded.key, len(recorded.renames), sorted(_hashed(state)))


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
        shown = ",\n    ".join(f"{self._value(each)} AS {quote(each.name)}" for each in self.old.columns)
        rows = self._versions if self._has_versions else self._rows
        query = f"SELECT\n    {shown}\nFROM ({rows}) AS {ROWS}"
        return f"CREATE VIEW {name_of(self.old).sql} AS {query}\nWITH NO SCHEMA BINDING"

    def type_of(self, column: OldColumn) -> WarehouseType:
        if not (ours := self._types.get(column.ours or "")) or column.is_spare:
            return column.type
        if column.ours in _hashed(self.state) and column.type.form is not Form.TEXT:
            return HASH_TYPE
        is_shown_as_before = self._casts.is_possible(ours, column.type) and not column.takes_our_type
        return shown_type(column.type, ours) if is_shown_as_before else ours

    @cached_property
    def _casts(self) -> Casts:
        return Casts(self.old.tool, is_strict=True)

    @property
    def _has_versions(self) -> bool:
        return self.old.has_versions and "history" in self.state.companions

    @cached_property
    def _types(self) -> Columns:
        """Of the columns that it reads. A companion's may be wider than the target's."""
        shown = {each.ours for each in self.old.columns}
        past = self.state.companions.get("history" if self._has_versions else "deleted", {})
        held = {name: self.state.columns[name] for name in without_ours(self.state.columns) if name in shown}
        return {name: past[name] if name in past and holds(past[name], own) else own for name, own in held.items()}

    @cached_property
    def _key(self) -> Columns:
        key = self.state.recorded.key
        return {name: self._types[name] for name in key} if self._types.keys() >= set(key) else {}

    def _selected(self, table: Target) -> str:
        held = self.state.tables[table]

        def value(name: str, type: WarehouseType) -> str:
            is_there = name in held and held[name].form is type.form
            return ddl.converted(table.column(name), held[name], type) if is_there else f"CAST(NULL AS {type})"

        return ", ".join(f"{value(name, type)} AS {quote(name)}" for name, type in self._types.items())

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
        if not self._key:
            return f"{live}\nUNION ALL {gone}"
        age = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(exact_terms(self._key))} ORDER BY {DELETED_AT} DESC)"
        same_key = exactly_equal(self._key, target.column, lambda name: quote("gone", name))
        names = ", ".join(quote("gone", name) for name in (*self._types, READ_AT, DELETED_AT))
        return (
            f"{live}\nUNION ALL SELECT {names} "
            f"FROM (SELECT *, {age} AS {OWN_PREFIX}_age FROM ({gone}) AS archived) AS gone "
            f"LEFT JOIN {target.sql} ON {same_key} "
            f"WHERE {OWN_PREFIX}_age = 1 AND {target.column(next(iter(self._key)))} IS NULL"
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
        if column.ours in self._types and not column.is_spare:
            source = quote(str(column.ours)), self._types[str(column.ours)]
        if not (source and self._casts.is_possible(source[1], type)):
            return f"CAST(NULL AS {type})"
        if type.form is Form.TEXT and source[1].form is not Form.TEXT:  # a cast would cut it
            type = varchar(max(type.size, 2 * source[1].size + 8, 48))
        value = self._casts(source[0], source[1], type)
        return value if source[1] == type else f"CAST({value} AS {type})"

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
                return f"MD5({checksum.digest(checksum.KEY_HASH, self._key or self._types, quote)})", varchar(32)
            case "no_changes":
                return """CAST('{"changes":[]}' AS VARCHAR(14))""", varchar(14)
            case "zero":
                return "CAST(0 AS BIGINT)", BIGINT
            case "start" | "end" | "active" | "unknown":
                return None


def _hashed(state: TargetState) -> set[str]:
    withheld = state.recorded.withheld
    return {name for name in state.columns if withheld and withheld.how(name) == "hash"}

"""Turns a table's config and MySQL's catalog into the columns, key and cursor that every later step uses."""

import difflib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal

from rowferry import names
from rowferry.config.tables import Table
from rowferry.errors import ConfigError, SchemaError
from rowferry.model.cursor import Cursor, CursorColumn
from rowferry.model.cursor_kinds import EPOCH_KINDS, KindName
from rowferry.model.mysql_types import (
    BINARY_STRING_TYPES,
    INTEGER_TYPES,
    MYSQL_TYPES,
    BytesAs,
    SourceColumn,
    TypeRule,
    rule_for,
)
from rowferry.model.types import (
    BOOLEAN,
    MAX_COLUMNS,
    MAX_COLUMNS_OF_A_NEW_TABLE,
    MAX_TEXT_BYTES,
    Form,
    WarehouseType,
    varchar,
)

HASH_TYPE = varchar(64)
SOURCE_TYPE = varchar(1024)
_OWN_COLUMN_COUNT = 3


@dataclass(frozen=True)
class Index:
    name: str
    columns: tuple[str, ...]
    unique: bool
    ordered: bool = True  # a B-tree on whole values, not prefixes, so it can serve ORDER BY


@dataclass(frozen=True)
class SourceTable:
    database: str
    name: str
    columns: tuple[SourceColumn, ...]
    indexes: tuple[Index, ...] = ()
    may_have_unseen_columns: bool = False  # the login has only column-level grants
    comment: str = ""

    def is_unique(self, columns: Iterable[str]) -> bool:
        names = set(columns)
        return any(index.unique and set(index.columns) <= names for index in self.indexes)

    @property
    def primary_key(self) -> tuple[str, ...]:
        return next((index.columns for index in self.indexes if index.name == "PRIMARY"), ())


@dataclass(frozen=True)
class Column:
    source: SourceColumn
    name: str  # in the warehouse
    rule: TypeRule
    mask: Literal["null", "hash"] | None = None
    truncates: bool = False  # text that is too long is cut, and not left out
    has_super: bool = False

    @property
    def type(self) -> WarehouseType:
        return HASH_TYPE if self.mask == "hash" else self.rule.type


@dataclass(frozen=True)
class Observed:
    """What the rows and the target decide, and neither config nor catalog. Columns are named in lower case."""

    as_hex: Collection[str] = ()  # binary columns that are held as a key is, so that they join to one
    held_back: Collection[str] = ()
    cursor_kinds: Mapping[str, KindName] = field(default_factory=dict)


_NOTHING_OBSERVED = Observed()


@dataclass(frozen=True)
class Layout:
    label: str  # names the source in messages
    columns: tuple[Column, ...]
    key: tuple[Column, ...] = ()
    cursor: Cursor | None = None
    id_cursor: Column | None = None  # finds new rows by their rising ids, in place of `cursor`
    set_aside: bool = False
    by_key: bool = False  # a load replaces the rows that have the same key
    window_cursor: Cursor | None = None  # a load replaces the rows that have the same dates
    must_check_key: bool = False  # true for an upsert, for history, or if the config names its own `key`
    hidden: tuple[str, ...] = ()  # the source's columns that are excluded, masked or held back, in lower case
    hidden_after: tuple[tuple[str, str], ...] = ()  # each that follows a visible column, with that; "" at the start
    origin: str | None = None  # is staged beside each row's columns

    @property
    def hashed(self) -> bool:
        return any(column.mask == "hash" for column in self.columns)

    @property
    def staged_columns(self) -> dict[str, WarehouseType]:
        note = {names.SET_ASIDE: varchar(MAX_TEXT_BYTES)} if self.set_aside else {}
        return {column.name: column.type for column in self.columns} | note | self._source_column

    @property
    def staged_key(self) -> tuple[str, ...]:
        return (*(column.name for column in self.key), *self._source_column) if self.key else ()

    @property
    def _source_column(self) -> dict[str, WarehouseType]:
        return {names.SOURCE: SOURCE_TYPE} if self.origin else {}

    @property
    def deciding(self) -> tuple[Column, ...]:
        """The columns that decide which rows a load replaces."""
        dating = {column.target for column in self.window_cursor.columns} if self.window_cursor else ()
        return self.key if self.by_key else tuple(column for column in self.columns if column.name in dating)

    @property
    def identity(self) -> tuple[Column, ...]:
        """The columns that identify a row: the key, with the cursor in `window` mode; or all, if there is no key."""
        return tuple(dict.fromkeys((*self.key, *self.deciding))) if self.key else self.columns

    @property
    def naming_columns(self) -> tuple[Column, ...]:
        """The columns whose values identify a row in messages."""
        return self.key or tuple(c for c in self.columns if not c.mask and c.type.form is not Form.BINARY)[:3]


def query_layout(columns: Sequence[SourceColumn]) -> Layout:
    return Layout("the query", _checked("the query", [_column("the query", c) for c in columns]))


def table_layout(table: Table, source: SourceTable, timezone: str, observed: Observed = _NOTHING_OBSERVED) -> Layout:
    """Builds the layout. Every column that the config names must exist, except those in `table.shared_columns`."""
    known = {column.name.lower(): column for column in source.columns}

    def find(option: str, wanted: Iterable[str], *, optional: frozenset[str] = frozenset()) -> list[str]:
        for name in wanted:
            if name.lower() not in known and name not in optional:
                close = difflib.get_close_matches(name.lower(), known, n=1)
                cure = f"Did you mean '{known[close[0]].name}'?" if close else f"It has: {', '.join(known):.500}."
                if source.may_have_unseen_columns:
                    cure += " The connection's user has grants on single columns, and sees no others."
                raise _mistake(table, option, f"{table.source} has no column '{name}'. {cure}")
        return list(dict.fromkeys(name.lower() for name in wanted if name.lower() in known))

    match table.mode:
        case "replace":
            by_key, by_date = False, False
        case "upsert" | "binlog":
            by_key, by_date = True, False
        case "window":
            by_key, by_date = False, True
    excluded, booleans, texts, supers, *_ = (
        find(option, getattr(table, option) or (), optional=table.shared_columns)
        for option in ("exclude", "as_boolean", "as_text", "as_super", "mask", "include", "columns")
    )
    find("renamed", tuple(table.renamed.values()), optional=table.shared_columns)
    masks = {name.lower(): how for name, how in table.mask.items()}
    key = find("key", table.key or source.primary_key)
    left_out = {*excluded, *observed.held_back}
    if hidden := [name for name in key if name in left_out or masks.get(name) == "null"]:
        if by_key or table.key or table.history:
            problem = "is excluded or masked to NULL. Keep it"
            if hidden[0] in observed.held_back:
                problem = "may be sensitive. Name it under `include`"
            cure = "mask it with `hash`, or choose another `key`."
            raise _mistake(table, "key", f"the key column '{hidden[0]}' {problem}, {cure}")
        key = []
    if table.follows_log and not (key or table.where):
        by_key = False
    if by_key and not key:
        needs = "`where` in mode `binlog`" if table.follows_log else f"`{table.mode}`"
        cure = "Name a `key`, or use mode `window` or `replace`. `replace` discards rows that MySQL no longer has."
        raise _mistake(table, "key", f"{table.source} has no primary key, and {needs} needs a key. {cure}")
    if table.history and not key:
        cure = "Name a `key`, or switch `history` off."
        raise _mistake(table, "history", f"{table.source} has no primary key, and versions need a key. {cure}")

    cursor_names, columns = find("cursor", table.cursor), {}
    for name in (name for name in known if name not in left_out):
        data_type, mask = known[name].data_type, masks.get(name)
        if name in booleans and data_type not in INTEGER_TYPES:
            raise _mistake(table, "as_boolean", f"'{name}' is not an integer column. Remove it from the list.")
        # Text passes, so that the config may stay when MySQL's column is converted.
        if name in texts and data_type not in BINARY_STRING_TYPES and not known[name].charset:
            raise _mistake(table, "as_text", f"'{name}' is not a binary string. Remove it from the list.")
        is_hex = name in key or name in observed.as_hex  # VARBYTE cannot be a sort or distribution key
        bytes_as: BytesAs | None = "text" if name in (*texts, *cursor_names) else "hex" if is_hex else None
        column = _column(table.source, known[name], bytes_as)
        if name in supers and column.type.form is not Form.TEXT:
            raise _mistake(table, "as_super", f"'{name}' holds no text. Remove it from the list, or add `as_text`.")
        may_be_cut = column.type.form is Form.TEXT and column.type.size == MAX_TEXT_BYTES
        columns[name] = replace(
            column,
            rule=replace(column.rule, type=BOOLEAN) if name in booleans else column.rule,
            mask=mask,
            truncates=table.on_unfit == "truncate" and may_be_cut and not mask and name not in (*key, *cursor_names),
            has_super=name in supers and not mask,
        )
    for option, wanted in (("distkey", [table.distkey] if table.distkey else []), ("sortkey", table.sortkey)):
        for name in find(option, wanted):
            if name not in columns or columns[name].type.form is Form.BINARY:
                raise _mistake(table, option, f"'{name}' is excluded or binary. Choose another column.")

    cursor_columns = tuple(_cursor_column(table, name, columns.get(name), observed) for name in cursor_names)
    id_cursor = next((columns[name] for name in cursor_names if _holds_ids(table, source, columns[name])), None)
    if id_cursor and (by_date or len(cursor_names) > 1):
        cure = "Make it the only cursor, in mode `upsert`, or choose a column that dates a row."
        raise _mistake(table, "cursor", f"'{id_cursor.source.name}' holds ids, and not times. {cure}")
    cursor = Cursor(cursor_columns, timezone) if cursor_columns and not id_cursor else None
    hidden_names = {*left_out, *masks}
    return Layout(
        label=table.source,
        columns=_checked(table.source, list(columns.values()), _OWN_COLUMN_COUNT + bool(table.origin)),
        key=tuple(columns[name] for name in key),
        cursor=cursor,
        id_cursor=id_cursor,
        set_aside=table.on_unfit != "fail",
        by_key=by_key,
        window_cursor=cursor if by_date else None,
        must_check_key=by_key or bool(table.key) or table.history,
        hidden=tuple(name for name in known if name in hidden_names),
        hidden_after=tuple((b, a) for a, b in pairwise(["", *known]) if b in hidden_names and a not in hidden_names),
        origin=table.origin,
    )


def _mistake(table: Table, option: str, problem: str) -> ConfigError:
    return ConfigError(f"tables.{table.label}.{option}: {problem}")


def _column(label: str, source: SourceColumn, bytes_as: BytesAs | None = None) -> Column:
    rule = rule_for(source, bytes_as=bytes_as)
    if rule is None:
        raise SchemaError(
            f"Column '{source.name}' of {label} has the type {source.data_type}, which has no exact place in "
            "Redshift. Leave it out with `exclude`, which also clears any values that it has in Redshift."
        )
    return Column(source, names.column_name(source.name), rule)


def _cursor_column(table: Table, name: str, column: Column | None, observed: Observed) -> CursorColumn:
    if column is None or column.mask or column.type == BOOLEAN:
        raise _mistake(table, "cursor", f"'{name}' is excluded, masked or boolean. Choose another column.")
    kind = observed.cursor_kinds.get(name) or MYSQL_TYPES[column.source.data_type].cursor
    if kind is None:
        cure = "Choose a date or time column, date text, an epoch time or an AUTO_INCREMENT id."
        raise _mistake(table, "cursor", f"'{name}' has the type {column.source.data_type}. {cure}")
    if kind == "epoch" and table.cursor_unit:
        kind = EPOCH_KINDS.get(table.cursor_unit, kind)
    return CursorColumn(column.source.name, column.name, kind)


def _holds_ids(table: Table, source: SourceTable, column: Column) -> bool:
    # If it begins no index, MyISAM counts anew for each value of the columns before it.
    leads = any(index.columns[0] == column.source.name for index in source.indexes)
    says_so = table.cursor_unit == "id" if table.cursor_unit else leads and "auto_increment" in column.source.extra
    return says_so and column.source.data_type in INTEGER_TYPES


def _checked(label: str, columns: Sequence[Column], own: int = _OWN_COLUMN_COUNT) -> tuple[Column, ...]:
    if not 0 < (count := sum(1 + column.has_super for column in columns)) <= MAX_COLUMNS - own:
        raise SchemaError(
            f"{count} columns of {label} are to be copied, and there is room for 1 to "
            f"{MAX_COLUMNS - own}, or {MAX_COLUMNS_OF_A_NEW_TABLE} in a new table. Change `exclude`."
        )
    taken: dict[str, Column] = {}
    for column in columns:
        if column.name.startswith(names.OWN_PREFIX):
            raise SchemaError(
                f"Column '{column.source.name}' of {label} begins with {names.OWN_PREFIX}, as only our own may. "
                "Leave it out with `exclude`."
            )
        if (other := taken.setdefault(column.name, column)) is not column:
            raise SchemaError(
                f"Columns '{other.source.name}' and '{column.source.name}' of {label} would both be called "
                f"'{column.name}' in Redshift. Leave one out, or rename it."
            )
    return tuple(columns)

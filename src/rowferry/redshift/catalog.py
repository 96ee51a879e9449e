"""Queries Redshift's catalog. Catalog tables cannot be joined to user tables, so each look-up is a separate query."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from more_itertools import map_reduce

from rowferry.model.types import MAX_BINARY_BYTES, MAX_COLUMNS, MAX_TEXT_BYTES, WarehouseType
from rowferry.redshift.session import Target, Warehouse, placeholders, quote

_TYPE_NAMES = {
    "character varying": "VARCHAR",
    "character": "CHAR",
    "binary varying": "VARBYTE",
    "numeric": "DECIMAL",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMPTZ",
}
_COLUMNS = """
SELECT ordinal_position, table_name, column_name, data_type, character_maximum_length, numeric_precision, numeric_scale
FROM svv_columns WHERE table_schema = %s AND table_name IN ({})"""
# Grants and comments come in the shape of columns, so that one query brings all. Their positions tell them apart.
_ACCESS_LIST, _ROLE, _DESCRIPTION = 0, -1, -2
_DESCRIPTIONS = f"""
SELECT {_DESCRIPTION}, CAST(relname AS VARCHAR(127)), CAST(NULL AS VARCHAR(127)), CAST(description AS VARCHAR(65535)),
    0, 0, 0
FROM pg_description JOIN pg_class ON pg_class.oid = objoid JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE objsubid = 0 AND nspname = %s AND relname IN ({{}})"""
_READERS = (
    f"""
SELECT {_ACCESS_LIST}, CAST(relname AS VARCHAR(127)), CAST(NULL AS VARCHAR(127)),
    CAST(ARRAY_TO_STRING(relacl, ',') AS VARCHAR(65535)), 0, 0, 0
FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = %s AND relname IN ({{}})""",
    f"""
SELECT {_ACCESS_LIST}, CAST(relname AS VARCHAR(127)), CAST(attname AS VARCHAR(127)),
    CAST(ARRAY_TO_STRING(attacl, ',') AS VARCHAR(65535)), 0, 0, 0
FROM pg_attribute_info JOIN pg_class ON pg_class.oid = attrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE attacl IS NOT NULL AND NOT attisdropped AND nspname = %s AND relname IN ({{}})""",
    f"""
SELECT {_ROLE}, relation_name, CAST(NULL AS VARCHAR(127)), identity_name, 0, 0, 0 FROM svv_relation_privileges
WHERE identity_type = 'role' AND privilege_type = 'SELECT' AND namespace_name = %s AND relation_name IN ({{}})""",
    f"""
SELECT {_ROLE}, relation_name, column_name, identity_name, 0, 0, 0 FROM svv_column_privileges
WHERE identity_type = 'role' AND privilege_type = 'SELECT' AND namespace_name = %s AND relation_name IN ({{}})""",
)
_USERS_WHO_READ = """
SELECT usename, HAS_TABLE_PRIVILEGE(usename, pg_class.oid, 'SELECT')
FROM pg_user, pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = %s AND relname = %s"""
_GROUPS = "SELECT groname, usename FROM pg_group, pg_user WHERE usesysid = ANY (grolist)"
_KEYS = """
SELECT column_name, distkey, sortkey, ordinal_position FROM svv_redshift_columns
WHERE database_name = CURRENT_DATABASE() AND schema_name = %s AND table_name = %s"""
VIEW_BINDINGS = """pg_depend AS link
JOIN pg_rewrite AS rewrite_rule ON rewrite_rule.oid = link.objid
JOIN pg_class AS dependent ON dependent.oid = rewrite_rule.ev_class
JOIN pg_namespace AS view_schema ON view_schema.oid = dependent.relnamespace
JOIN pg_class AS base ON base.oid = link.refobjid
JOIN pg_namespace AS base_schema ON base_schema.oid = base.relnamespace"""
_VIEWS = f"""
SELECT DISTINCT view_schema.nspname, dependent.relname
FROM {VIEW_BINDINGS}
LEFT JOIN pg_attribute AS used ON used.attrelid = base.oid AND used.attnum = link.refobjsubid
WHERE base.oid <> dependent.oid AND base_schema.nspname = %s AND base.relname = %s"""
_MATERIALIZED_VIEWS = """
SELECT schemaname, viewname, definition FROM pg_views WHERE definition ILIKE '%create materialized view%'"""
_COMPOSITE_KEYS = """
SELECT conname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey)
JOIN pg_class ON pg_class.oid = attrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = %s AND relname = %s AND attname = %s AND contype IN ('p', 'u', 'f') AND ARRAY_UPPER(conkey, 1) > 1"""
_DECLARED_LENGTHS = """
SELECT relname, attname, atttypmod - 4
FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = %s AND relname IN ({})"""
_GRANTS = """
SELECT ARRAY_TO_STRING(relacl, ',') FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = %s AND relname = %s"""
_DEFAULT_GRANTS = """
SELECT ARRAY_TO_STRING(defaclacl, ',') FROM pg_default_acl LEFT JOIN pg_namespace ON pg_namespace.oid = defaclnamespace
WHERE defaclobjtype = 'r' AND (nspname = %s OR nspname IS NULL)"""
_COMMENT = """
SELECT description FROM pg_description JOIN pg_class ON pg_class.oid = objoid
JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE nspname = %s AND relname = %s AND objsubid = 0"""
_REMARKS = "SELECT column_name, remarks FROM svv_columns WHERE table_schema = %s AND table_name = %s"
_TABLES_OF_OTHERS = """
SELECT tablename, tableowner FROM pg_tables, pg_user
WHERE schemaname = %s AND usename = CURRENT_USER AND NOT usesuper AND tableowner <> usename"""
_NAME = r'("(?:[^"]|"")*"|[^=, ]*)'
_GRANT = re.compile(rf"(?:^|,)(group )?{_NAME}=([^/]*)/{_NAME}")  # such as: group analysts=r/loader

TableColumns = dict[str, dict[str, WarehouseType]]


@dataclass(frozen=True)
class Grant:
    kind: Literal["user", "group", "role", "public"]
    name: str
    column: str | None = None  # None for the whole table
    privileges: str = "r"  # as in an access list: r is SELECT, w is UPDATE, and * lets the grantee pass one on
    is_owners: bool = False

    @property
    def grantee(self) -> str:
        """As GRANT and REVOKE name it."""
        if self.kind == "public":
            return "PUBLIC"
        return quote(self.name) if self.kind == "user" else f"{self.kind.upper()} {quote(self.name)}"

    @property
    def may_pass_on(self) -> bool:
        return "r*" in self.privileges


@dataclass(frozen=True)
class Keys:
    dist: str | None
    sort: tuple[str, ...]
    is_interleaved: bool
    room: int = field(default=MAX_COLUMNS, compare=False)  # for so many more columns; the same query tells

    def __contains__(self, column: str) -> bool:
        return column == self.dist or column in self.sort

    def renamed(self, names: Mapping[str, str]) -> "Keys":
        sort = tuple(names.get(name, name) for name in self.sort)
        return Keys(self.dist and names.get(self.dist, self.dist), sort, self.is_interleaved, self.room)


def schema_exists(warehouse: Warehouse, schema: str) -> bool:
    return bool(warehouse.rows("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema]))


def columns_of(warehouse: Warehouse, schema: str, *tables: str) -> TableColumns:
    """Returns the columns of each table, leaving out tables that do not exist."""
    return _columns_in(warehouse, schema, _look_up(warehouse, [_COLUMNS], schema, tables))


class Described(NamedTuple):
    columns: TableColumns
    grants: dict[Target, list[Grant]]  # who may read each
    comments: dict[str, str]


def describe(warehouse: Warehouse, schema: str, tables: Sequence[str]) -> Described:
    rows = _look_up(warehouse, [_COLUMNS, *_READERS, _DESCRIPTIONS], schema, tables)
    comments = {table: text for position, table, _, text, *_ in rows if position == _DESCRIPTION}
    return Described(_columns_in(warehouse, schema, rows), _grants_in(schema, rows), comments)


def grants_on(warehouse: Warehouse, tables: Sequence[Target]) -> dict[Target, list[Grant]]:
    """Takes tables of one schema. Redshift shows a role's grants only to some users: see grants_loader.sql."""
    schema = tables[0].schema
    return _grants_in(schema, _look_up(warehouse, _READERS, schema, [each.table for each in tables]))


def _look_up(warehouse: Warehouse, queries: Sequence[str], schema: str, tables: Sequence[str]) -> list[tuple[Any, ...]]:
    sql = " UNION ALL ".join(each.format(placeholders(tables)) for each in queries)
    return warehouse.rows(f"{sql} ORDER BY 1", [schema, *tables] * len(queries))


def _grants_in(schema: str, rows: Iterable[tuple[Any, ...]]) -> dict[Target, list[Grant]]:
    found: dict[Target, list[Grant]] = {}
    for position, table, column, text, *_ in rows:
        if position in (_ACCESS_LIST, _ROLE):
            grants = [Grant("role", text, column)] if position == _ROLE else _parsed(text, column)
            found.setdefault(Target(schema, table), []).extend(each for each in grants if "r" in each.privileges)
    return found


def _columns_in(warehouse: Warehouse, schema: str, rows: Sequence[tuple[Any, ...]]) -> TableColumns:
    found: TableColumns = {}
    rows = [row for row in rows if row[0] > _ACCESS_LIST]
    # SVV_COLUMNS gives no length for a VARBYTE.
    binary = sorted({table for _, table, _, type, *_ in rows if _name_of(type) == "VARBYTE"})
    declared = _look_up(warehouse, [_DECLARED_LENGTHS], schema, binary) if binary else ()
    lengths = {(table, column): length for table, column, length in declared}
    for _, table, column, data_type, length, precision, scale in rows:
        if (name := _name_of(data_type)) == "VARBYTE":
            length = lengths.get((table, column))
        if name == "DECIMAL":
            type = WarehouseType(name, precision, scale)
        elif name in ("VARCHAR", "CHAR", "VARBYTE"):
            longest = MAX_BINARY_BYTES if name == "VARBYTE" else MAX_TEXT_BYTES
            type = WarehouseType(name, length if length and length > 0 else longest)
        else:
            type = WarehouseType(name)
        found.setdefault(table, {})[column] = type
    return found


def _name_of(data_type: str) -> str:
    return _TYPE_NAMES.get(data_type, data_type.upper())


def columns(warehouse: Warehouse, table: Target) -> dict[str, WarehouseType]:
    return columns_of(warehouse, table.schema, table.table).get(table.table, {})


def tables_with(warehouse: Warehouse, schema: str, column: str) -> set[str]:
    having = "SELECT table_name FROM svv_columns WHERE table_schema = %s AND column_name = %s"
    return {name for (name,) in warehouse.rows(having, [schema, column])}


def comment_on(warehouse: Warehouse, table: Target) -> str:
    return "".join(text for (text,) in warehouse.rows(_COMMENT, [table.schema, table.table]))


def comments_on(warehouse: Warehouse, table: Target) -> dict[str, str]:
    """Returns those of the columns by name, and the table's own under an empty name."""
    found = [("", comment_on(warehouse, table)), *warehouse.rows(_REMARKS, [table.schema, table.table])]
    return {name: text for name, text in found if text}


def tables_of_others(warehouse: Warehouse, schema: str) -> dict[str, str]:
    """The owner of each table that our user may not alter."""
    return dict(warehouse.rows(_TABLES_OF_OTHERS, [schema]))


def keys_of(warehouse: Warehouse, target: Target) -> Keys:
    rows = warehouse.rows(_KEYS, [target.schema, target.table])
    return Keys(
        dist=next((name for name, is_dist, *_ in rows if is_dist), None),
        sort=tuple(name for name, _, place, _ in sorted(rows, key=lambda row: abs(row[2] or 0)) if place),
        is_interleaved=any((place or 0) < 0 for _, _, place, _ in rows),  # their positions alternate in sign
        room=MAX_COLUMNS - max((position for *_, position in rows), default=0),
    )


def views_on(warehouse: Warehouse, target: Target, column: str | None = None) -> list[str]:
    sql = _VIEWS + " AND used.attname = %s" * bool(column)
    return [
        f"{schema}.{view}"
        for schema, view in warehouse.rows(sql, [target.schema, target.table, *filter(None, [column])])
    ]


def materialized_views_on(warehouse: Warehouse, target: Target) -> list[str]:
    """Searches view definitions, as Serverless has no catalog of these."""
    return [f"{schema}.{view}" for schema, view, sql in warehouse.rows(_MATERIALIZED_VIEWS) if is_read_by(sql, target)]


def is_read_by(definition: str, target: Target) -> bool:
    """An unqualified table name also matches."""
    schema, table = (f'"?{re.escape(name)}"?' for name in (target.schema, target.table))
    reads_table = re.compile(
        rf'(?:\bfrom\b|\bjoin\b|,)[\s(]*(?:(?:[\w"$]+\s*\.\s*)?{schema}\s*\.\s*)?{table}(?![\w$."(])', re.IGNORECASE
    )
    return bool(reads_table.search(definition, max(definition.lower().find("from"), 0)))


def composite_keys_on(warehouse: Warehouse, target: Target, column: str) -> list[str]:
    return [name for (name,) in warehouse.rows(_COMPOSITE_KEYS, [target.schema, target.table, column])]


def readers_of(warehouse: Warehouse, table: Target) -> set[str]:
    return _other_readers(warehouse, _GRANTS, table.schema, table.table)


def default_readers_in(warehouse: Warehouse, schema: str) -> set[str]:
    """Those whom someone's default privileges let read a new table."""
    return _other_readers(warehouse, _DEFAULT_GRANTS, schema)


def users_who_read(warehouse: Warehouse, table: Target) -> set[str]:
    """Those who can read all of it, by whatever grant."""
    return {user for user, may_read in warehouse.rows(_USERS_WHO_READ, [table.schema, table.table]) if may_read}


def groups(warehouse: Warehouse) -> dict[str, set[str]]:
    """The users of each group that has any."""
    return map_reduce(warehouse.rows(_GROUPS), lambda row: row[0], lambda row: row[1], set)


def _other_readers(warehouse: Warehouse, query: str, *names: str) -> set[str]:
    grants = (grant for (access_list,) in warehouse.rows(query, names) for grant in _parsed(access_list))
    readers = {each.grantee for each in grants if "r" in each.privileges}
    return readers and readers - {quote(warehouse.rows("SELECT CURRENT_USER")[0][0].strip())}


def _parsed(access_list: str | None, column: str | None = None) -> Iterator[Grant]:
    for group, grantee, privileges, grantor in _GRANT.findall(access_list or ""):
        name = group + (grantee[1:-1].replace('""', '"') if grantee.startswith('"') else grantee)
        if name.startswith("group "):
            yield Grant("group", name.removeprefix("group "), column, privileges)
        else:
            yield Grant("user" if name else "public", name, column, privileges, is_owners=grantee == grantor)

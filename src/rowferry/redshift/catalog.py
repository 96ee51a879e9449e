"""Queries Redshift's catalog. Catalog tables cannot be joined to user tables, so each look-up is a separate query."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache

from rowferry.plan.types import MAX_BINARY_BYTES, MAX_TEXT_BYTES, WarehouseType
from rowferry.redshift.session import Target, Warehouse, quote

_TYPE_NAMES = {
    "character varying": "VARCHAR",
    "character": "CHAR",
    "binary varying": "VARBYTE",
    "numeric": "DECIMAL",
    "timestamp without time zone": "TIMESTAMP",
    "timestamp with time zone": "TIMESTAMPTZ",
}
_COLUMNS = """
SELECT table_name, column_name, data_type, character_maximum_length, numeric_precision, numeric_scale
FROM svv_columns WHERE table_schema = %s AND table_name IN ({}) ORDER BY ordinal_position"""
_KEYS = """
SELECT column_name, distkey, sortkey FROM svv_redshift_columns
WHERE database_name = CURRENT_DATABASE() AND schema_name = %s AND table_name = %s"""
_VIEWS = """
SELECT DISTINCT view_schema.nspname, dependent.relname
FROM pg_depend AS link
JOIN pg_rewrite AS rewrite_rule ON rewrite_rule.oid = link.objid
JOIN pg_class AS dependent ON dependent.oid = rewrite_rule.ev_class
JOIN pg_namespace AS view_schema ON view_schema.oid = dependent.relnamespace
JOIN pg_class AS base ON base.oid = link.refobjid
JOIN pg_namespace AS base_schema ON base_schema.oid = base.relnamespace
JOIN pg_attribute AS used ON used.attrelid = base.oid AND used.attnum = link.refobjsubid
WHERE base_schema.nspname = %s AND base.relname = %s AND used.attname = %s"""
_MATERIALIZED_VIEWS = """
SELECT schemaname, viewname, definition FROM pg_views WHERE definition ILIKE '%create materialized view%'"""
_OF_TABLE = """
JOIN pg_class ON pg_class.oid = attrelid JOIN pg_namespace ON pg_namespace.oid = relnamespace
WHERE nspname = %s AND relname = %s"""
_COMPOSITE_KEYS = f"""
SELECT conname FROM pg_constraint JOIN pg_attribute ON attrelid = conrelid AND attnum = ANY (conkey) {_OF_TABLE}
AND attname = %s AND contype IN ('p', 'u', 'f') AND ARRAY_UPPER(conkey, 1) > 1"""
_DECLARED_LENGTHS = f"SELECT attname, atttypmod - 4 FROM pg_attribute {_OF_TABLE}"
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
_GRANT = re.compile(r'(?:^|,)(group )?("(?:[^"]|"")*"|[^=, ]*)=([^/]*)/')  # such as: group analysts=r/loader


@dataclass(frozen=True)
class Keys:
    dist: str | None
    sort: tuple[str, ...]
    is_interleaved: bool

    def __contains__(self, column: str) -> bool:
        return column == self.dist or column in self.sort

    def renamed(self, names: Mapping[str, str]) -> "Keys":
        sort = tuple(names.get(name, name) for name in self.sort)
        return Keys(self.dist and names.get(self.dist, self.dist), sort, self.is_interleaved)


def schema_exists(warehouse: Warehouse, schema: str) -> bool:
    return bool(warehouse.rows("SELECT 1 FROM pg_namespace WHERE nspname = %s", [schema]))


def columns_of(warehouse: Warehouse, schema: str, *tables: str) -> dict[str, dict[str, WarehouseType]]:
    """Returns the columns of each table, leaving out tables that do not exist."""
    found: dict[str, dict[str, WarehouseType]] = {}
    sql = _COLUMNS.format(", ".join(["%s"] * len(tables)))
    declared_lengths = cache(lambda table: dict(warehouse.rows(_DECLARED_LENGTHS, [schema, table])))
    for table, column, data_type, length, precision, scale in warehouse.rows(sql, [schema, *tables]):
        name = _TYPE_NAMES.get(data_type, data_type.upper())
        if name == "VARBYTE":  # SVV_COLUMNS gives no length for this type
            length = declared_lengths(table).get(column)
        if name == "DECIMAL":
            type = WarehouseType(name, precision, scale)
        elif name in ("VARCHAR", "CHAR", "VARBYTE"):
            longest = MAX_BINARY_BYTES if name == "VARBYTE" else MAX_TEXT_BYTES
            type = WarehouseType(name, length if length and length > 0 else longest)
        else:
            type = WarehouseType(name)
        found.setdefault(table, {})[column] = type
    return found


def columns(warehouse: Warehouse, table: Target) -> dict[str, WarehouseType]:
    return columns_of(warehouse, table.schema, table.table).get(table.table, {})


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
        dist=next((name for name, is_dist, _ in rows if is_dist), None),
        sort=tuple(name for name, _, place in sorted(rows, key=lambda row: abs(row[2] or 0)) if place),
        is_interleaved=any((place or 0) < 0 for _, _, place in rows),  # interleaved key positions alternate in sign
    )


def views_on(warehouse: Warehouse, target: Target, column: str) -> list[str]:
    return [f"{schema}.{view}" for schema, view in warehouse.rows(_VIEWS, [target.schema, target.table, column])]


def materialized_views_on(warehouse: Warehouse, target: Target) -> list[str]:
    """Searches view definitions, as Serverless has no catalog of these. An unqualified table name also matches."""
    schema, table = (f'"?{re.escape(name)}"?' for name in (target.schema, target.table))
    reads_table = re.compile(
        rf'(?:\bfrom\b|\bjoin\b|,)[\s(]*(?:(?:[\w"$]+\s*\.\s*)?{schema}\s*\.\s*)?{table}(?![\w$."(])', re.IGNORECASE
    )
    return [
        f"{view_schema}.{view}"
        for view_schema, view, definition in warehouse.rows(_MATERIALIZED_VIEWS)
        if reads_table.search(definition, max(definition.lower().find("from"), 0))
    ]


def composite_keys_on(warehouse: Warehouse, target: Target, column: str) -> list[str]:
    return [name for (name,) in warehouse.rows(_COMPOSITE_KEYS, [target.schema, target.table, column])]


def mere_readers_of(warehouse: Warehouse, table: Target) -> list[str]:
    """The users and groups that may read the table and not update it, as REVOKE names them."""
    grants = _grants(warehouse, _GRANTS, table.schema, table.table)
    return [grantee for grantee, privileges in grants if "r" in privileges and "w" not in privileges]


def readers_of(warehouse: Warehouse, table: Target) -> set[str]:
    return _other_readers(warehouse, _GRANTS, table.schema, table.table)


def default_readers_in(warehouse: Warehouse, schema: str) -> set[str]:
    """Those whom someone's default privileges let read a new table."""
    return _other_readers(warehouse, _DEFAULT_GRANTS, schema)


def _other_readers(warehouse: Warehouse, query: str, *names: str) -> set[str]:
    readers = {grantee for grantee, privileges in _grants(warehouse, query, *names) if "r" in privileges}
    return readers and readers - {quote(warehouse.rows("SELECT CURRENT_USER")[0][0].strip())}


def _grants(warehouse: Warehouse, query: str, *names: str) -> Iterator[tuple[str, str]]:
    for (grants,) in warehouse.rows(query, names):
        for group, grantee, privileges in _GRANT.findall(grants or ""):
            name = group + (grantee[1:-1].replace('""', '"') if grantee.startswith('"') else grantee)
            kind = "GROUP " if name.startswith("group ") else ""
            yield kind + quote(name.removeprefix("group ")) if name else "PUBLIC", privileges

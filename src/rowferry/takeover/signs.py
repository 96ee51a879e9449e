"""What the old tool's own columns say of a row."""

from collections.abc import Collection, Iterator

from more_itertools import chunked

from rowferry.model.old_table import OldColumn, OldTable
from rowferry.model.tool_layouts import Role, tool_with
from rowferry.model.types import BOOLEAN, TIMESTAMP, WarehouseType, varchar
from rowferry.redshift.in_place.casts import Casts
from rowferry.redshift.session import Target, Warehouse
from rowferry.takeover.old_schema import TABLES_IN_A_QUERY, OldSchema

_SIGNS: dict[Role, tuple[WarehouseType, str]] = {
    "deleted": (BOOLEAN, "COALESCE({}, FALSE)"),
    "deleted_at": (TIMESTAMP, "{} IS NOT NULL"),
    "operation": (varchar(20), "UPPER(COALESCE({}, '')) IN ('D', 'DELETE')"),
    "active": (BOOLEAN, "NOT COALESCE({}, FALSE)"),
}


def of_role(table: Target, columns: Collection[OldColumn], casts: Casts, role: Role, type: WarehouseType) -> str | None:
    column = next((each for each in columns if each.role == role), None)
    if not (column and casts.is_possible(column.type, type)):
        return None
    return casts(table.column(column.name), column.type, type)


def is_gone(table: Target, columns: Collection[OldColumn], casts: Casts) -> str:
    values = ((sign, of_role(table, columns, casts, role, type)) for role, (type, sign) in _SIGNS.items())
    return f"({' OR '.join(sign.format(value) for sign, value in values if value) or 'CAST(0 AS BOOLEAN)'})"


def tools_that_keep_deleted(warehouse: Warehouse, schema: OldSchema, paired: Collection[OldTable]) -> set[str]:
    """That is a setting of the tool, so any of its tables may show it, even one that is not switched.

    Only the paired ones tell the name of its column, since an application may have an `operation` too.
    """
    known = {each.name: each.columns for each in paired}
    signs = {(old.tool_name, each.name): each for old in paired for each in old.columns if each.role in _SIGNS}
    tools = sorted({tool for tool, _ in signs})

    def looks() -> Iterator[str]:
        for name, held in schema.tables.items():
            table, tool = Target(schema.name, name), tool_with(held)
            alike = [signs[tool.name, each].but(type=held[each]) for each in held if (tool.name, each) in signs]
            if any(each.role in _SIGNS for each in known.get(name, alike)):
                marked = f"SELECT 1 FROM {table.sql} WHERE {is_gone(table, alike, Casts(tool))} LIMIT 1"
                yield f"SELECT {tools.index(tool.name)} FROM ({marked}) AS marked"

    queries = map(" UNION ALL ".join, chunked(looks(), TABLES_IN_A_QUERY))
    return {tools[place] for query in queries for (place,) in warehouse.rows(query)}

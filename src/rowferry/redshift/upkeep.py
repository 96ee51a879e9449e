"""Says which tables need a VACUUM or an ANALYZE. Redshift runs its own only under low load, which may never come."""

from collections.abc import Sequence
from decimal import Decimal

from rowferry.errors import AccessError
from rowferry.redshift.session import Target, Warehouse, placeholders

MIN_ROWS = 1_000_000  # a smaller table is quick to scan in any state
MIN_PERCENT = 20  # well above the 5% that VACUUM leaves alone, so that following the advice ends it


def advice(warehouse: Warehouse, tables: Sequence[Target]) -> dict[Target, str]:
    """Returns nothing if the user may not read SVV_TABLE_INFO. Call it outside a transaction, which that would end."""
    if not tables:
        return {}
    schemas = sorted({table.schema for table in tables})
    sql = (
        'SELECT "schema", "table", tbl_rows, estimated_visible_rows, unsorted, stats_off FROM svv_table_info '
        f'WHERE "schema" IN ({placeholders(schemas)}) AND tbl_rows >= {MIN_ROWS}'
    )
    try:
        found = {Target(schema, name): figures for schema, name, *figures in warehouse.rows(sql, schemas)}
    except AccessError:
        return {}
    return {table: sentence for table in tables if table in found and (sentence := _sentence(table, *found[table]))}


def _sentence(
    table: Target, rows: Decimal, visible_rows: Decimal | None, unsorted: Decimal | None, stats_off: Decimal | None
) -> str | None:
    """The last two are percentages."""
    deleted = 0 if visible_rows is None else 100 * (rows - visible_rows) / rows
    needs_sort, needs_delete = (unsorted or 0) >= MIN_PERCENT, deleted >= MIN_PERCENT
    faults, cures = [], []
    if needs_sort:
        faults.append(f"{unsorted:.0f}% unsorted rows")
    if needs_delete:
        faults.append(f"{deleted:.0f}% deleted rows")
    if needs_sort or needs_delete:
        cures.append(f"VACUUM {'FULL' if needs_sort else 'DELETE ONLY'} {table.sql};")
    if (stats_off or 0) >= MIN_PERCENT:
        faults.append("stale statistics")
        cures.append(f"ANALYZE {table.sql};")
    if not faults:
        return None
    listed = " and ".join(filter(None, (", ".join(faults[:-1]), faults[-1])))
    return f"{table} has {listed}, which can slow its loads and queries, so run as its owner: {' '.join(cures)}"

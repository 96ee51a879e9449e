"""Says which tables need a VACUUM or an ANALYZE. Redshift runs its own only under low load, which may never come."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from rowferry.errors import AccessError
from rowferry.redshift.session import Target, Warehouse, placeholders

MIN_ROWS = 1_000_000  # a smaller table is quick to scan in any state
MIN_PERCENT = 20  # well above the 5% that VACUUM leaves alone, so that following the advice ends it


@dataclass(frozen=True)
class Wear:
    """Each is a percentage."""

    unsorted: float
    deleted: float
    stale_statistics: float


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
        found = {Target(schema, name): _wear(*figures) for schema, name, *figures in warehouse.rows(sql, schemas)}
    except AccessError:
        return {}
    return {table: sentence for table in tables if table in found and (sentence := _sentence(table, found[table]))}


def _wear(rows: Decimal, visible_rows: Decimal | None, unsorted: Decimal | None, stats_off: Decimal | None) -> Wear:
    deleted = 0 if visible_rows is None else 100 * (rows - visible_rows) / rows
    return Wear(float(unsorted or 0), float(deleted), float(stats_off or 0))


def _sentence(table: Target, wear: Wear) -> str | None:
    faults, cures = [], []
    needs_sort, needs_delete = wear.unsorted >= MIN_PERCENT, wear.deleted >= MIN_PERCENT
    if needs_sort:
        faults.append(f"{wear.unsorted:.0f}% unsorted rows")
    if needs_delete:
        faults.append(f"{wear.deleted:.0f}% deleted rows")
    if needs_sort or needs_delete:
        cures.append(f"VACUUM {'FULL' if needs_sort else 'DELETE ONLY'} {table.sql};")
    if wear.stale_statistics >= MIN_PERCENT:
        faults.append("stale statistics")
        cures.append(f"ANALYZE {table.sql};")
    if not faults:
        return None
    listed = " and ".join(filter(None, (", ".join(faults[:-1]), faults[-1])))
    return f"{table} has {listed}, which can slow its loads and queries, so run as its owner: {' '.join(cures)}"

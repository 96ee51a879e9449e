"""Makes a view anew in the transaction that changes its table's columns."""

from collections.abc import Callable, Mapping

from rowferry.model.old_table import OldTable
from rowferry.names import OWN_PREFIX, digest
from rowferry.redshift import catalog
from rowferry.redshift.in_place import handover, records
from rowferry.redshift.in_place.view import ROWS, View, name_of
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState

_OWN_VIEW = (
    "SELECT viewowner, CURRENT_USER FROM pg_views WHERE schemaname = %s AND viewname = %s AND definition LIKE %s"
)

Step = Callable[[Warehouse], None]


def owner_of_view(warehouse: Warehouse, old: OldTable) -> tuple[str, bool] | None:
    """With whether that is the connection's user. None if someone has dropped the view, or put their own there."""
    for owner, user in warehouse.rows(_OWN_VIEW, [old.schema_name, old.name, f"%{ROWS}%"]):
        return owner, owner == user.strip()
    return None


def plan_view(warehouse: Warehouse, after: TargetState, spellings: Mapping[str, str]) -> Step:
    """Call it before the transaction, since it reads the ledger. CREATE OR REPLACE may not change a view's columns."""
    old = records.old_tables(warehouse, after.target.schema, after.target.table)[after.target.table]
    old = old.following(after.recorded.renames, after.columns, spellings, after.sequence)
    view, found = name_of(old), owner_of_view(warehouse, old)
    former = Target(view.schema, f"{OWN_PREFIX}_view_{digest(view.table, after.sequence)}")
    grants = catalog.grants_on(warehouse, [view]).get(view, []) if found else []
    by_default = catalog.default_readers_in(warehouse, view.schema) if found else set()

    ending = _ending(warehouse, view, former) if found else ""

    def replace_view(warehouse: Warehouse) -> None:
        if found:
            owner, is_own = found
            handover.rename(warehouse, view, former)
            warehouse.execute(View(old, after).sql)
            handover.revoke_reading(warehouse, view, by_default)
            if not is_own:
                handover.give(warehouse, view, owner)
            handover.pass_readers(warehouse, former, view, grants, owner)
            warehouse.execute(ending)
        records.record_table(warehouse, after.target, old)

    return replace_view


def _ending(warehouse: Warehouse, view: Target, former: Target) -> str:
    """An ordinary view goes along with the one that it reads, so that one then has to stay, and read the new."""
    if not catalog.views_on(warehouse, view):
        return f"DROP VIEW {former.sql}"
    shown = (
        f"CAST({quote(name)} AS {type}) AS {quote(name)}" for name, type in catalog.columns(warehouse, view).items()
    )
    return f"CREATE OR REPLACE VIEW {former.sql} AS SELECT {', '.join(shown)} FROM {view.sql} WITH NO SCHEMA BINDING"

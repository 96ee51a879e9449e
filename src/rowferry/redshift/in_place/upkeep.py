"""Makes a view anew in the transaction that changes its table's columns."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import partial

from rowferry.errors import AccessError, ConfigError, RowferryError
from rowferry.folding import some_of
from rowferry.model.old_table import OldTable
from rowferry.names import OWN_PREFIX, digest
from rowferry.redshift import catalog
from rowferry.redshift.errors import StatementError
from rowferry.redshift.in_place import handover, records
from rowferry.redshift.in_place.candidates import mistakes
from rowferry.redshift.in_place.column_change import ColumnChange
from rowferry.redshift.in_place.left_out import with_new_columns
from rowferry.redshift.in_place.successors import plan_successors
from rowferry.redshift.in_place.view import ROWS, View, has_outdated_history, is_outdated, name_of
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetState

_OWN_VIEW = (
    "SELECT viewowner, CURRENT_USER FROM pg_views WHERE schemaname = %s AND viewname = %s AND definition LIKE %s"
)

Step = Callable[[Warehouse], str | None]  # may return a warning


def owner_of_view(warehouse: Warehouse, old: OldTable) -> tuple[str, bool] | None:
    """With whether that is the connection's user. None if someone has dropped the view, or put their own there."""
    for owner, user in warehouse.rows(_OWN_VIEW, [old.schema_name, old.name, f"%{ROWS}%"]):
        return owner, owner == user.strip()
    return None


def views_of(warehouse: Warehouse, schema: str, switched: Collection[str]) -> dict[str, str]:
    """The name of each of these targets' view, if it is still there."""
    tables = records.old_tables(warehouse, schema) if switched else {}
    return {each: str(name_of(tables[each])) for each in switched if owner_of_view(warehouse, tables[each])}


def why_view_fails(warehouse: Warehouse, state: TargetState) -> str | None:
    if not (is_outdated(state) and (old := records.old_table_of(warehouse, state)) and owner_of_view(warehouse, old)):
        return None
    try:
        warehouse.has_rows(name_of(old).sql)
    except StatementError:
        return f"The view {name_of(old)} fails, since a column was changed by hand. `rowferry run` mends it."
    return None


def why_deletes_go_unmarked(table: str, deletes: str, *, is_window: bool) -> str | None:
    """Ends a sentence about a view that marks deleted rows, if these options would leave some live."""
    if is_window:
        return f"marks deleted rows, and `window` mode leaves those that MySQL purges live. Give {table} another mode."
    if deletes == "keep":
        return f"marks deleted rows, which `deletes: keep` cannot. Give {table} `deletes: archive`."
    return None


def refuse_if_marks_deleted(warehouse: Warehouse, state: TargetState, why: str) -> None:
    if (old := records.old_table_of(warehouse, state)) and old.marks_deleted and owner_of_view(warehouse, old):
        raise ConfigError(f"The view {name_of(old)} {why}")


def plan_view(warehouse: Warehouse, before: TargetState, after: TargetState, spellings: Mapping[str, str]) -> Step:
    """Call it before the transaction, since it reads the ledger."""
    old = records.old_tables(warehouse, after.target.schema, after.target.table)[after.target.table]
    name, found = name_of(old), owner_of_view(warehouse, old)
    if found and old.has_versions and has_outdated_history(after):
        raise ConfigError(
            f"The view {name} shows the history of {after.target}, and would go stale. Set `history: true` again, or "
            "drop the view."
        )
    change = ColumnChange(before, after)
    with_successors = plan_successors(warehouse, old.following(after.recorded), change)
    put = _plan_replacing(warehouse, name, after.sequence, *found) if found else None

    def replace_view(warehouse: Warehouse) -> str | None:
        new, warnings = with_successors(warehouse)
        new = with_new_columns(new, change, spellings)
        new = new.but(held=tuple(after.columns), sequence=after.sequence)
        if put:
            put(warehouse, View(new, after))
        records.record_table(warehouse, after.target, new)
        if withheld := sorted(new.unshown - old.unshown):
            warnings.append(_not_shown(name, withheld))
        warnings += mistakes(after.recorded.included.renamed, new, after)
        return " ".join(warnings) if put and warnings else None

    return replace_view


def _not_shown(view: Target, columns: Sequence[str]) -> str:
    return (
        f"the view {view} does not show {some_of(columns)}, which may get the values of a column that the old tool "
        "left out. To show a column, add it to `include`."
    )


def _plan_replacing(
    warehouse: Warehouse, name: Target, sequence: int, owner: str, is_own: bool
) -> Callable[[Warehouse, View], None]:
    """CREATE OR REPLACE may refuse other columns. It is only for a view that ordinary ones keep from being dropped."""
    if bound := catalog.views_on(warehouse, name):
        return partial(_replace_in_place, bound)
    former = Target(name.schema, f"{OWN_PREFIX}_view_{digest(name.table, sequence)}")
    grants = catalog.grants_on(warehouse, [name]).get(name, [])
    by_default = catalog.default_readers_in(warehouse, name.schema)

    def replace(warehouse: Warehouse, view: View) -> None:
        try:
            handover.rename(warehouse, name, former)
            warehouse.execute(view.sql)
        except AccessError as error:
            grant = f"GRANT USAGE, CREATE ON SCHEMA {quote(name.schema)} TO {quote(owner)};"
            raise AccessError(f"The view {name} has to change with its table. {error} Have this run: {grant}") from None
        handover.revoke_reading(warehouse, name, by_default)
        if not is_own:
            handover.give(warehouse, name, owner)
        handover.pass_readers(warehouse, former, name, grants, owner)
        warehouse.execute(f"DROP VIEW {former.sql}")

    return replace


def _replace_in_place(bound: Sequence[str], warehouse: Warehouse, view: View) -> None:
    try:
        warehouse.execute(f"CREATE OR REPLACE {view.definition}")
    except StatementError as error:
        raise RowferryError(
            f"The view {name_of(view.old)} has to change with its table, and {some_of(bound)} is bound "
            f"to it. {error} Create that again WITH NO SCHEMA BINDING, or drop it."
        ) from None

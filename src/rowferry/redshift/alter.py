"""Changes a target's columns, in steps that are each safe to repeat after a crash.

Redshift resizes in place only a VARCHAR that is neither distribution nor sort key. Any other column is swapped: a new
one is filled and takes its name. The old one is renamed ("retired"), and dropped once its keys have been moved.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from rowferry.errors import SchemaError
from rowferry.model import advice
from rowferry.model.schema import AddColumn, Change, Columns, RebuildColumn, WidenColumn
from rowferry.model.types import MAX_COLUMNS, WarehouseType
from rowferry.names import OWN_PREFIX, digest
from rowferry.redshift import catalog, ddl, locks
from rowferry.redshift.catalog import Keys
from rowferry.redshift.errors import StatementError
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetChangedError

_INCOMING = f"{OWN_PREFIX}_new"
_NO_ROOM = (
    f"The table has no room for that, since dropped and replaced columns count towards Redshift's {MAX_COLUMNS:,}. "
    "Copy its rows into a new table with the columns that it needs. Give that its name, grants and views."
)


@dataclass(frozen=True)
class Alteration:
    """Redshift refuses to resize a column or to move a key inside a transaction, so those go before and after it."""

    columns: dict[str, WarehouseType]  # the target's columns after the change
    changes: Sequence[Change] = ()
    before: dict[str, WidenColumn | None] = field(default_factory=dict)  # statement -> the resize it performs, if any
    inside: Sequence[str] = ()
    after: Sequence[str] = ()
    existing: Columns = field(default_factory=dict)  # the columns that `before` expects


def plan_alteration(warehouse: Warehouse, target: Target, existing: Columns, changes: Sequence[Change]) -> Alteration:
    """Plans the statements for these changes, and for finishing any column swap that a crash interrupted."""
    successors = {_retired(name): name for name in existing}
    columns = {name: type for name, type in existing.items() if name not in successors}
    if not changes and columns == existing:
        return Alteration(columns)
    keys = catalog.keys_of(warehouse, target)
    before: dict[str, WidenColumn | None] = dict.fromkeys(_retirement(target, existing, keys))
    keys, alter = keys.renamed(successors), f"ALTER TABLE {target.sql}"
    if (needed := sum(takes_room(change, keys) for change in changes)) > keys.room:
        raise SchemaError(
            f"{needed:,} columns of {target} have to be added or replaced. Nothing was loaded. {_NO_ROOM}"
        )
    inside, swapped = [], []
    for change in changes:
        assert change.new
        columns[change.name], column = change.new, quote(change.name)
        if isinstance(change, AddColumn):
            inside.append(f"{alter} ADD COLUMN {ddl.definition(change.name, change.new)}")
        elif isinstance(change, WidenColumn) and can_resize(change.name, change.old, keys):
            before[f"{alter} ALTER COLUMN {column} TYPE {change.new}"] = change
        else:
            fill = change.fill if isinstance(change, RebuildColumn) else ddl.converted(column, change.old, change.new)
            swapped.append(change.name)
            inside += [
                f"{alter} ADD COLUMN {ddl.definition(_INCOMING, change.new, is_sort_key=change.name in keys.sort)}",
                *([f"UPDATE {target.sql} SET {quote(_INCOMING)} = {fill}"] if fill else []),
                f"{alter} RENAME COLUMN {column} TO {quote(_retired(change.name))}",
                f"{alter} RENAME COLUMN {quote(_INCOMING)} TO {column}",
            ]
    # Drop an old column inside the transaction where possible, so that a failed drop rolls back the swap.
    inside += [f"{alter} DROP COLUMN {quote(_retired(name))}" for name in swapped if name not in keys]
    lingering = {name: _retired(name) for name in columns if name in swapped and name in keys}
    after = _retirement(target, [*columns, *lingering.values()], keys.renamed(lingering))
    return Alteration(columns, changes, before, inside, after, existing)


def run_before(warehouse: Warehouse, target: Target, table: Target, alteration: Alteration) -> None:
    """`table` is the target or one of its companions."""
    if not alteration.before:
        return
    with locks.holding(warehouse, target):
        if catalog.columns(warehouse, table) != alteration.existing:
            raise TargetChangedError(target)
        for statement, resize in alteration.before.items():
            try:
                warehouse.execute(statement)
            except StatementError as error:
                if resize is None:
                    raise
                cure = "Remove the column's default, key or encoding that is in the way, or widen it by hand."
                raise _blocked(table, resize, f"{error.marked} {cure}") from None


def run_after(warehouse: Warehouse, target: Target, table: Target, alteration: Alteration) -> None:
    if alteration.after:
        with locks.holding(warehouse, target):  # another load may have done some of it since the commit
            for statement in _retirement(table, catalog.columns(warehouse, table), catalog.keys_of(warehouse, table)):
                warehouse.execute(statement)


def can_resize(name: str, type: WarehouseType, keys: Keys) -> bool:
    return type.name == "VARCHAR" and name not in keys


def takes_room(change: Change, keys: Keys) -> bool:
    return not (isinstance(change, WidenColumn) and can_resize(change.name, change.old, keys))


def check_possible(warehouse: Warehouse, target: Target, change: WidenColumn | RebuildColumn) -> None:
    if obstacle := obstacle_to(warehouse, target, change):
        raise _blocked(target, change, obstacle)


def obstacle_to(warehouse: Warehouse, target: Target, change: WidenColumn | RebuildColumn) -> str | None:
    if change.new is None:
        return f"Redshift has no type that holds both. To keep its values, rename it and run again. Or {advice.RELOAD}"
    if views := ", ".join(catalog.materialized_views_on(warehouse, target)):
        return _unrefreshable(views)
    if views := ", ".join(catalog.views_on(warehouse, target, change.name)):
        return f"The view {views} is bound to it. Create that view again WITH NO SCHEMA BINDING, and run again."
    if constraints := ", ".join(catalog.composite_keys_on(warehouse, target, change.name)):
        return f"It is part of the key {constraints}. Drop that constraint, and run again."
    keys = catalog.keys_of(warehouse, target)
    if keys.is_interleaved and change.name in keys:
        return (
            "It is a distribution or sort key, which cannot move while the sort key is interleaved. Run ALTER TABLE "
            f"{target.sql} ALTER COMPOUND SORTKEY ({', '.join(map(quote, keys.sort))}), and run again."
        )
    return _NO_ROOM if takes_room(change, keys) and not keys.room else None


def check_renamable(warehouse: Warehouse, target: Target, change: RebuildColumn) -> None:
    if views := ", ".join(catalog.materialized_views_on(warehouse, target)):
        raise _blocked(target, change, _unrefreshable(views))


def _unrefreshable(views: str) -> str:
    return (
        f"The materialized view {views} could never be refreshed again. Note its definition and grants, which go with "
        "it. Then drop it, run again, and create it anew."
    )


def _retired(name: str) -> str:
    return f"{OWN_PREFIX}_old_{digest(name)}"


def _retirement(target: Target, columns: Collection[str], keys: Keys) -> list[str]:
    """Returns statements that move the distribution and sort keys off retired columns, and then drop those columns."""
    successors = {_retired(name): name for name in columns if _retired(name) in columns}
    new, actions = keys.renamed(successors), []
    if new.dist != keys.dist:
        actions.append(f"ALTER DISTKEY {quote(str(new.dist))}")
    if new.sort != keys.sort:
        actions.append(f"ALTER SORTKEY ({', '.join(map(quote, new.sort))})")
    actions += [f"DROP COLUMN {quote(name)}" for name in sorted(successors)]
    return [f"ALTER TABLE {target.sql} {action}" for action in actions]


def _blocked(target: Target, change: WidenColumn | RebuildColumn, obstacle: str) -> SchemaError:
    return SchemaError(
        f"Column '{change.name}' of {target} is {change.old}, which cannot hold the source's values, and it cannot "
        f"become {change.new or 'wider'}. Nothing was loaded. {obstacle}"
    )

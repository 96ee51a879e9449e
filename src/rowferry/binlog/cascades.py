"""Finds the logged changes that alter a table through its foreign keys, which the log does not show."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Literal

from rowferry.errors import AccessError
from rowferry.mysql import catalog
from rowferry.mysql.foreign_keys import ForeignKey, foreign_keys_of
from rowferry.mysql.session import Source
from rowferry.names import TableName

_Event = Literal["deleted", "updated"]

_ANY_COLUMN = 2**16  # the decoder takes a column beyond the table's last for one that every update changes


@dataclass(frozen=True)
class Cascade:
    """A change to a parent table, or to a further ancestor, that may reach the child."""

    parent: TableName
    kind: _Event
    ordinals: tuple[int, ...] = ()  # the columns whose update cascades
    updates_child: bool = False  # it may change the child's rows, and not just delete them


def cascades_into(source: Source, child: TableName) -> frozenset[Cascade]:
    found: set[Cascade] = set()
    followed: set[tuple[TableName, _Event, tuple[str, ...], bool]] = set()

    def follow(key: ForeignKey, event: _Event, updates_child: bool) -> None:
        """Notes the event in the key's parent, and whatever causes that event there."""
        if (step := (key.parent, event, key.parent_columns, updates_child)) in followed:
            return
        followed.add(step)
        parents_keys = _foreign_keys(source, key.parent, child)
        cascades = _deletes_in(source, key.parent) if event == "deleted" else [_updates_in(source, key)]
        found.update(replace(each, updates_child=updates_child) for each in cascades)
        for further in parents_keys:
            for cause, action in _actions(further).items():
                effect = "deleted" if (cause, action) == ("deleted", "CASCADE") else "updated"
                if effect == event and (event == "deleted" or set(further.columns) & set(key.parent_columns)):
                    follow(further, cause, updates_child)

    for key in _foreign_keys(source, child, child):
        for event, action in _actions(key).items():
            follow(key, event, (event, action) != ("deleted", "CASCADE"))
    return frozenset(found)


def _actions(key: ForeignKey) -> dict[_Event, str]:
    actions: dict[_Event, str | None] = {"deleted": key.on_delete, "updated": key.on_update}
    return {event: action for event, action in actions.items() if action}


def _deletes_in(source: Source, parent: TableName) -> Collection[Cascade]:
    """A system-versioned table logs a delete as an update of the column that ends the row's period."""
    deleted = Cascade(parent, "deleted")
    if all(kind != "SYSTEM VERSIONED" for kind, *_ in catalog.storage_of(source, *parent)):
        return [deleted]
    row_end = catalog.row_end_of(source, *parent)
    return [deleted, Cascade(parent, "updated", (_ANY_COLUMN if row_end is None else row_end,))]


def _updates_in(source: Source, key: ForeignKey) -> Cascade:
    ordinals = {name.lower(): each.ordinal for name, each in catalog.stored_columns(source, *key.parent).items()}
    return Cascade(key.parent, "updated", tuple(sorted(ordinals.get(name, _ANY_COLUMN) for name in key.parent_columns)))


def _foreign_keys(source: Source, table: TableName, child: TableName) -> list[ForeignKey]:
    try:
        return foreign_keys_of(source, table)
    except AccessError as error:
        if table != child and catalog.is_missing(source, *table):  # it was dropped while `foreign_key_checks` was off
            return []
        raise AccessError(
            f"To follow {'.'.join(child)} in the binary log, rowferry has to read the foreign keys of "
            f"{'.'.join(table)}, which takes SELECT on that whole table. {error.marked}"
        ) from None

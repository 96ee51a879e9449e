"""Follows a table through the statements that renamed it."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

from rowferry.binlog.statements import TableChange
from rowferry.model.log_position import Place
from rowferry.names import TableName

Alterations = Sequence[tuple[Place, TableChange]]


def route(old: TableName, new: TableName, changes: Alterations) -> list[int] | None:
    """The numbers of the renames that lead from one name to the other. None if there are no such.

    A table that takes a name on the way, as gh-ost's does, continues the one that had it.
    """
    routes: dict[TableName, list[int]] = {old: []}
    succeeded: set[TableName] = set()  # what was logged under these names counts, though their first bearer returns
    leaving = -1
    for number, ((place, change), (next_place, following)) in enumerate(pairwise(changes)):
        if not (change.is_replaced and change.name) or number == leaving:
            continue
        name = next(filter(change.is_of, (new, *routes)), (change.database, change.name))
        if change.columns_from and place == next_place and following.is_of(change.columns_from):  # not LIKE
            leaving = number + 1
            if name not in succeeded and (source := next(filter(change.takes_columns_from, routes), None)):
                routes[name] = [*routes[source], number]
                continue
        succeeded |= routes.keys() & {name}
    return routes.get(new)


def under_new_name(changes: Alterations, renamed: int) -> Alterations:
    """As if the table had always had the name that this change gives it, and any earlier bearer the old one."""
    place, rename = changes[renamed]
    assert rename.name and rename.columns_from
    swapped = {rename.columns_from: (rename.database, rename.name), (rename.database, rename.name): rename.columns_from}

    def exchanged(change: TableChange) -> TableChange:
        database, name = swapped.get((change.database, change.name or ""), (change.database, change.name))
        source = change.columns_from and swapped.get(change.columns_from, change.columns_from)
        return replace(change, database=database, name=name, columns_from=source)

    earlier = ((at, exchanged(change)) for at, change in changes[:renamed])
    return [*earlier, (place, replace(rename, is_replaced=False, columns_from=None)), *changes[renamed + 1 :]]

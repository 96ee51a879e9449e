"""Finds the logged changes that alter a table through its foreign keys, which the log does not show."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from rowferry.errors import AccessError
from rowferry.mysql import catalog
from rowferry.mysql.session import Source, quote

TableName = tuple[str, str]  # database and table

_NAME = r"""(?:`(?:[^`]|``)*`|"(?:[^"]|"")*")"""
_NAMES = rf"{_NAME}(?:(?:, ?|\.){_NAME})*"
_FOREIGN_KEY = re.compile(
    rf"^  CONSTRAINT {_NAME} FOREIGN KEY \(({_NAMES})\) REFERENCES ({_NAMES}) \(({_NAMES})\)(.*)", re.M
)
_ACTION = re.compile(r"ON (DELETE|UPDATE) (CASCADE|SET NULL|SET DEFAULT)")


@dataclass(frozen=True)
class Cascade:
    """A change to a parent table, or to a further ancestor, that may reach the child."""

    parent: TableName
    kind: Literal["deleted", "updated"]
    ordinals: tuple[int, ...] = ()  # the columns whose update cascades


@dataclass(frozen=True)
class _ForeignKey:
    columns: frozenset[str]
    parent: TableName
    parent_columns: frozenset[str]
    actions: dict[str, str]  # by DELETE and UPDATE; only those that change the child


def cascades_into(source: Source, child: TableName) -> frozenset[Cascade]:
    found: set[Cascade] = set()

    def follow(key: _ForeignKey, event: str) -> None:
        """Notes the event in the key's parent, and whatever causes that event there."""
        cascade = Cascade(key.parent, "deleted")
        parents_keys = list(_foreign_keys(source, key.parent, child))
        if event == "UPDATE":
            names = [column.name.lower() for column in catalog.describe_columns(source, *key.parent)]
            cascade = Cascade(key.parent, "updated", tuple(sorted(map(names.index, key.parent_columns))))
        if cascade in found:
            return
        found.add(cascade)
        for further in parents_keys:
            for cause, action in further.actions.items():
                effect = "DELETE" if (cause, action) == ("DELETE", "CASCADE") else "UPDATE"
                if effect == event and (event == "DELETE" or further.columns & key.parent_columns):
                    follow(further, cause)

    for key in _foreign_keys(source, child, child):
        for event in key.actions:
            follow(key, event)
    return frozenset(found)


def _foreign_keys(source: Source, table: TableName, child: TableName) -> Iterator[_ForeignKey]:
    """Reads the table's definition, since MariaDB's catalog hides these rules from a login that may only SELECT."""
    try:
        definition = source.rows(f"SHOW CREATE TABLE {quote(*table)}")[0][1]
    except AccessError as error:
        raise AccessError(
            f"To follow {'.'.join(child)} in the binary log, rowferry has to read the foreign keys of "
            f"{'.'.join(table)}, which takes SELECT on that whole table. {error.marked}"
        ) from None
    for columns, parent, parent_columns, rules in _FOREIGN_KEY.findall(definition):
        database, name = (table[0], *_unquoted(parent))[-2:]
        ours, theirs = (frozenset(map(str.lower, _unquoted(names))) for names in (columns, parent_columns))
        yield _ForeignKey(ours, (database, name), theirs, dict(_ACTION.findall(rules)))


def _unquoted(names: str) -> list[str]:
    return [name[1:-1].replace(2 * name[0], name[0]) for name in re.findall(_NAME, names)]

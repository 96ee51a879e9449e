"""The keys and links of one table's rows, in the copy and after each change."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import cached_property
from operator import attrgetter
from typing import Any

import pyarrow as pa

from rowferry.binlog.changes import Action
from rowferry.binlog.links import Link, is_shown
from rowferry.errors import DataError
from rowferry.extract.convert import Converter
from rowferry.extract.keys import Key
from rowferry.model.layout import Column, Layout
from rowferry.mysql.session import RawColumn
from rowferry.run.log.cascades.notes import Commits
from rowferry.run.log.table import CapturedTable

Row = Mapping[str, Any]  # by the names in Redshift, as the target holds them
Values = tuple[Any, ...]  # of a link's columns
Origin = Key | int  # where a row's other columns are: in the copy under this key, or in the change of this number


class UnsureError(Exception):
    """The cascades into this table cannot be derived."""

    def __init__(self, child: "Child") -> None:
        self.child = child


@dataclass(frozen=True, slots=True)
class Event:
    """A logged delete or key update of one row of an ancestor."""

    sequence: int
    notice: int  # the number of the one that follows its rows
    visible_from: int
    committed_at: datetime


@dataclass(frozen=True, slots=True)
class Version:
    sequence: int
    row: Row | None  # None once it is deleted
    origin: Origin
    cause: Event | None = None  # set if it is derived


class Child:
    def __init__(self, table: CapturedTable, commits: Commits, held: dict[Key, Row]) -> None:
        """`held` has the rows that have been fetched from the copy."""
        self.table, self.notes, self._commits, self.held = table, table.cascade_notes, commits, held
        self.plan = table.followed.plan
        self.layout = layout = self.plan.described.layout
        known = (layout.columns[number] for number in sorted(self.notes.known_columns))
        self.columns = {each.source.name.lower(): each for each in known if is_shown(each) and self.holds(each)}
        self.copies_generated = any(each.source.is_generated for each in layout.columns)  # which may read a link
        self.derived: dict[Key, list[Version]] = {}
        self._logged: dict[Key, list[Version]] | None = None  # decoded only if a cascade comes this far
        self._linked: dict[tuple[Link, Values], set[Key]] = defaultdict(set)  # at some time
        self.strangers: set[tuple[Link, Values]] = set()  # links that only MySQL can compare

    def holds(self, column: Column) -> bool:
        held = self.plan.state.columns.get(column.name)
        return bool(held and held.form is column.type.form)

    def key_of(self, row: Row) -> Key:
        return tuple(row[column.name] for column in self.layout.key)

    @cached_property
    def events(self) -> list[tuple[Event, Link, Values, Values | None]]:
        """The old and the new values of each committed change in a parent."""
        return list(self._events())

    @property
    def own_changes(self) -> dict[Key, list[Version]]:
        """With `where`, a row that the log shows is looked up anyway, and its key may be hidden."""
        return {key: each for key, each in self.derived.items() if not (self.plan.table.where and self.logged(key))}

    def _events(self) -> Iterator[tuple[Event, Link, Values, Values | None]]:
        notices = list(self.notes.heard)
        for link, changes in ((link, each) for link, some in self.notes.of_parents.items() for each in some):
            values, actions = self.parsed(link.columns, changes.columns), [*changes.actions.to_pylist(), Action.DELETE]
            numbers, times = changes.sequence.to_pylist(), changes.logged_at.to_pylist()
            for at in (at for at in range(len(values)) if actions[at] == Action.DELETE):
                new = values[at + 1] if actions[at + 1] == Action.UPSERT else None
                commit = self._commits.of(numbers[at], times[at].replace(tzinfo=UTC))
                if commit and (link.key.on_update if new else link.key.on_delete):
                    yield Event(numbers[at], notices[bisect(notices, numbers[at])], *commit), link, values[at], new

    def logged(self, key: Key) -> Sequence[Version]:
        return (self._logged or {}).get(key, ())

    def linked(self, link: Link, values: Values, sequence: int) -> Iterator[tuple[Key, Row, Origin]]:
        """Yields the rows that refer to these folded values at this number, each as the ones before have left it."""
        if self._logged is None:
            self._decode()
        for key in sorted(self._linked.get((link, values), ())):
            if (version := self._at(key, sequence)) and version.row and folded(link, version.row) == values:
                yield key, version.row, version.origin

    def add_held(self, rows: Iterable[Row]) -> None:
        for row in rows:
            self.held[self.key_of(row)] = row
            self._index(row)

    def derive(self, key: Key, version: Version) -> None:
        """Only a row's last state in each statement counts."""
        assert version.cause
        versions = self.derived.setdefault(key, [])
        if versions and (last := versions[-1].cause) and last.notice == version.cause.notice:
            versions.pop()
        versions.append(version)
        if version.row:
            self._index(version.row)

    def parsed(self, columns: Sequence[Column], raw: Sequence[RawColumn]) -> list[Values]:
        try:
            rows = exactly_converted(self.layout, columns, raw)
        except (DataError, ValueError):
            raise UnsureError(self) from None
        return list(zip(*(column.to_pylist() for column in rows.columns), strict=True))

    def has_all(self, columns: Collection[Column]) -> bool:
        return all(each.source.name.lower() in self.columns for each in columns)

    def _at(self, key: Key, sequence: int) -> Version | None:
        logged, derived = self.logged(key), self.derived.get(key, [])
        before = bisect(logged, sequence, key=attrgetter("sequence"))
        versions = [*logged[before - 1 : before], *derived[-1:]] if before else derived[-1:]
        if versions:
            return max(versions, key=attrgetter("sequence"))
        return Version(0, self.held[key], key) if key in self.held else None

    def _decode(self) -> None:
        columns, logged = list(self.columns.values()), defaultdict(list)
        if not self.has_all(self.layout.key):
            raise UnsureError(self)
        names, numbers = [each.name for each in columns], list(map(self.layout.columns.index, columns))
        for changes in self.notes.own:
            rows = self.parsed(columns, [changes.columns[number] for number in numbers])
            facts = (each.to_pylist() for each in (changes.sequence, changes.actions, changes.logged_at))
            for values, sequence, action, at in zip(rows, *facts, strict=True):
                if not self._commits.of(sequence, at):
                    continue
                if action == Action.REREAD:
                    raise UnsureError(self)
                row = dict(zip(names, values, strict=True))
                logged[self.key_of(row)].append(Version(sequence, row if action == Action.UPSERT else None, sequence))
                self._index(row)
        self._logged = logged
        self.add_held(list(self.held.values()))

    def _index(self, row: Row) -> None:
        for link in self.notes.links.values():
            if self.has_all(link.columns) and (values := folded(link, row)):
                self._linked[link, values].add(self.key_of(row))
                if not is_known(link, own := tuple(row[column.name] for column in link.columns)):
                    self.strangers.add((link, own))


def exactly_converted(layout: Layout, columns: Sequence[Column], raw: Sequence[RawColumn]) -> pa.Table:
    """Raises for a value that the target cannot hold as it is."""
    exact = tuple(replace(each, truncates=False) for each in columns)
    own = replace(layout, columns=exact, key=exact, set_aside=False, origin=None, must_check_key=True)
    return Converter(own).convert(raw)[0]


def folded(link: Link, row: Row) -> Values | None:
    """None if the row refers to no parent."""
    return fold(link, tuple(row[column.name] for column in link.columns))


def fold(link: Link, values: Values) -> Values | None:
    if None in values:
        return None
    return tuple(collation.folded(value) for collation, value in zip(link.collations, values, strict=True))


def is_known(link: Link, values: Values) -> bool:
    return all(collation.knows(value) for collation, value in zip(link.collations, values, strict=True))

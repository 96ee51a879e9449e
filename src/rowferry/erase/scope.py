"""Decides which tables an erasure reaches: the named one, those that refer to it, and all of their copies."""

from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache, cached_property

from more_itertools import map_reduce

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.erase import renames, stopped
from rowferry.erase.copies import Copy, Ledger, Loaded
from rowferry.erase.family import Family
from rowferry.erase.ids import Ids, is_number
from rowferry.erase.search import Searcher
from rowferry.erase.values import Names
from rowferry.errors import AccessError
from rowferry.model.layout import SourceTable
from rowferry.model.ownership import is_same_source, owner_of, share_most_columns
from rowferry.mysql import catalog
from rowferry.mysql.foreign_keys import ForeignKey, foreign_keys_of, references_between_databases
from rowferry.mysql.session import Source
from rowferry.names import TableName, column_name
from rowferry.planning.past import describe_table
from rowferry.run.groups import commit_groups
from rowferry.run.request import Request

_COLUMNS = "SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS WHERE TABLE_SCHEMA = %s"
_BY_HAND = "If the person is in it, erase there too, with --table {}."
_WITH_THAT_CONFIG = "Erase with that config too or, if it is no longer used, list the table in this one."
_IN_ANY_TABLE = {"id", "created_at", "updated_at"}
_MOST_TWINS = 10  # more tables with the same columns are a series, such as one for each month


@dataclass(frozen=True)
class Link:
    """A foreign key, in the warehouse's names."""

    child: TableName
    columns: Names
    parent: TableName
    parent_columns: Names
    detaches: bool  # MySQL keeps the child when the parent is deleted
    ignores_case: bool
    reference: Names = ()  # if the children are other people, the columns that they lose


class Scope:
    """`searcher` is used only while it is being built."""

    def __init__(self, found: Catalog, conn_id: str, searcher: Searcher, named: TableName) -> None:
        self._found, self._servers, self._source, self._searcher = found, found.servers, searcher.mysql.source, searcher
        self._ledger, self._named = Ledger(searcher.warehouse, found.config), named
        self.config, self.conn_id = found.config, conn_id
        self._listing, self._columns_in = cache(self._list_tables), cache(self._list_columns)
        self._databases = self._databases_around(named[0])
        self.gaps: list[str] = []  # what could not be searched, in words
        self.families: dict[TableName, Family] = {}
        self.links: list[Link] = []
        self.root = self._family(self._successor_of(named) or self._as_in_mysql(named) or named)
        self._claim(self.root, lambda copy: copy.loaded.table == named)
        self._follow_foreign_keys()
        self._note_the_unreached()
        for family in self.families.values():
            self._find_ids(family)

    def links_from(self, family: Family) -> Iterator[tuple[Link, Family]]:
        return ((link, self.families[link.child]) for link in self.links if link.parent == family.table)

    @property
    def copies(self) -> list[Copy]:
        return [copy for family in self.families.values() for copy in family.copies]

    @property
    def not_linked(self) -> tuple[str, ...]:
        """The config's other copies of these sources."""
        loaded = {each.target for some in self._loaded.values() for each in some}
        return tuple(sorted(map(str, loaded - {copy.state.target for copy in self.copies})))

    @property
    def loaded_together(self) -> list[Table]:
        """The tables of these sources that have to stay level with each other: the loaded `binlog` ones, or all."""
        places = {each.place for some in self._loaded.values() for each in some}
        groups = commit_groups(self._found, Request([table for some in self._listed.values() for table in some]))
        return [
            table
            for group in groups
            for table in group.tables
            if group.at_one_instant or (table.follows_log and (self._servers.target(table), table.origin) in places)
        ]

    @property
    def missing(self) -> list[Table]:
        """The config's tables that MySQL lacks."""
        return [table for table in self._near_tables if not self._as_in_mysql((table.database, table.name))]

    @property
    def _near_tables(self) -> Iterator[Table]:
        return (t for t in self._found.present_on(self.conn_id) if self._is_near((t.database, t.name), None))

    def _databases_around(self, database: str) -> set[str] | None:
        """Of many sources, only those are looked at that refer to the named one. None stands for all."""
        if not self.config.source.has_many:
            return None
        found, references = {database}, references_between_databases(self._source)
        while new := {child for child, parent in references if parent in found} - found:
            found |= new
        return found

    def _is_near(self, table: TableName, conn_id: str | None) -> bool:
        return conn_id in (None, self.conn_id) and (self._databases is None or table[0] in self._databases)

    @cached_property
    def _listed(self) -> dict[TableName, list[Table]]:
        """The tables that runs read."""
        unread = stopped.by_their_where(self._found, [table for some in self._configured.values() for table in some])
        read = {name: [each for each in some if each.id not in unread] for name, some in self._configured.items()}
        return {name: tables for name, tables in read.items() if tables}

    @cached_property
    def _configured(self) -> dict[TableName, list[Table]]:
        found = map_reduce(self._near_tables, lambda table: self._as_in_mysql((table.database, table.name)))
        return {name: tables for name, tables in found.items() if name}

    @cached_property
    def _loaded(self) -> dict[TableName, list[Loaded]]:
        near = (each for each in self._ledger.loaded if self._is_near(each.table, each.conn_id))
        listed = {(self._servers.target(table), table.origin) for some in self._configured.values() for table in some}
        ours = (each for each in near if each.is_ours or each.place in listed)
        return dict(map_reduce(ours, lambda each: self._as_in_mysql(each.table) or each.table))

    @cached_property
    def _loaded_by_others(self) -> dict[TableName, list[Loaded]]:
        ours = {each.place for some in self._loaded.values() for each in some}
        near = (each for each in self._ledger.loaded if self._is_near(each.table, each.conn_id))
        theirs = (each for each in near if each.place not in ours)
        return dict(map_reduce(theirs, lambda each: self._as_in_mysql(each.table) or each.table))

    @cached_property
    def _orphans(self) -> list[Copy]:
        """The copies whose tables have left MySQL, and that no family has claimed yet."""
        gone = [each for name, some in self._loaded.items() if not self._as_in_mysql(name) for each in some]
        return [copy for copy in self._ledger.open(gone) if copy.tables]

    def _list_tables(self, database: str) -> dict[str, bool]:
        with suppress(AccessError):  # it has been dropped
            return catalog.list_tables(self._source, database)
        return {}

    def _list_columns(self, database: str) -> dict[str, list[str]]:
        rows = catalog.text_rows(self._source, _COLUMNS, [database])
        return dict(map_reduce(rows, lambda row: row[0], lambda row: column_name(row[1])))

    def _as_in_mysql(self, table: TableName) -> TableName | None:
        """Some servers ignore letter case in names. None if MySQL lacks the table."""
        (database, name), names = table, self._listing(table[0])
        found = name if name in names else next((each for each in names if each.lower() == name.lower()), None)
        return (database, found) if found else None

    def _sibling_of(self, table: TableName) -> Table | None:
        """Another source's table stands in for one that has vanished."""
        return next((t for t in self._found.present(self._found.tables) if t.origin and t.name == table[1]), None)

    def _catalog_of(self, table: TableName) -> SourceTable | None:
        with suppress(AccessError):
            if self._as_in_mysql(table):
                return catalog.describe_table(self._source, *table)
            if sibling := self._sibling_of(table):
                with Source(self._servers.connections, sibling.conn_id) as other:
                    return catalog.describe_table(other, sibling.database, sibling.name)
        return None

    def _bare(self, table: TableName) -> Family:
        described = self._catalog_of(table)
        return Family(table, described, bool(described and self._as_in_mysql(table)))

    def _family(self, table: TableName) -> Family:
        family = self.families[table] = self._bare(table)
        listed = {(self._servers.target(each), each.origin): each for each in self._listed.get(table, ())}
        others = self._loaded_by_others.get(table, [])
        for copy in self._ledger.open([*self._loaded.get(table, ()), *others]):
            owner, own = copy.state.recorded.owner, listed.get(copy.loaded.place)
            if own and (not owner or is_same_source(owner, owner_of(self.config, own))):
                copy.described = describe_table(self._found, listed.pop(copy.loaded.place), copy.state)
                family.listed.append(copy.described)
            elif copy.loaded in others or (
                owner and not owner.is_query and owner.writer not in (None, self.config.writer)
            ):
                self.gaps.append(f"{copy.state.target} is the copy of {owner or family}. {_WITH_THAT_CONFIG}")
                copy.is_anothers = True
                if (copy.loaded.conn_id or (owner and owner.conn_id)) != self.conn_id:
                    continue  # on another server, the same key may be somebody else's
            family.copies.append(copy)
        family.listed += (describe_table(self._found, each) for each in listed.values())
        family.copies.sort(key=lambda copy: (not copy.described, copy.is_anothers))
        self._orphans[:] = [copy for copy in self._orphans if copy.loaded.table != table]
        self._claim(family, lambda copy: self._was_renamed(copy, family))
        for copy in family.copies if family.listed else ():
            copy.entry = (copy.described or family.listed[0]).table
        return family

    def _find_ids(self, family: Family) -> None:
        names = {name for name, column in family.columns.items() if is_number(column.rule.type)}
        names.update(name for link in self.links if link.child == family.table for name in link.columns)
        is_hashed = any(copy.may_be_hashed(name) for copy in family.copies for name in family.columns)
        family.ids = Ids(names, self._searcher.hasher.hash("0") if is_hashed else None)
        for copy in family.copies:
            copy.use(family.ids)

    def _claim(self, family: Family, is_its: Callable[[Copy], bool]) -> None:
        for copy in list(filter(is_its, self._orphans)):
            family.copies.append(copy)
            self._orphans.remove(copy)

    def _was_renamed(self, copy: Copy, family: Family) -> bool:
        is_same_source = not copy.loaded.origin or copy.loaded.table[0] == family.table[0]
        if not (is_same_source and family.is_in_mysql and share_most_columns(copy.lineage.held, family.source_columns)):
            return False
        rows = renames.compare_rows(self._searcher, copy, family)
        if rows != "unknown":
            return rows == "same"
        # With no row to compare, it must have exactly the copy's columns, and have turned up as the other left.
        lineage, loads = copy.lineage, self._loaded.get(family.table, ())
        has_columns = all(name in family.source_columns for name in lineage.held if lineage.is_filled(name))
        is_new = all(each.first_at >= copy.loaded.last_at for each in loads)
        waiting = ((table.database, table.name) for table, _ in self._found.waiting)
        return has_columns and is_new and bool(loads or family.table in (self._named, *self._listed, *waiting))

    def _successor_of(self, table: TableName) -> TableName | None:
        """Finds the new name of a table that has left MySQL. A table that the config copies is preferred."""
        for copy in (each for each in self._orphans if each.loaded.table == table):
            databases = dict.fromkeys([table[0], *(database for database, _ in self._listed)])
            alike = [
                (database, name)
                for database in databases
                for name, columns in self._columns_in(database).items()
                if self._listing(database).get(name) is False and share_most_columns(copy.lineage.held, columns)
            ]
            for name in sorted(alike, key=lambda name: name not in self._listed):
                if self._was_renamed(copy, self._bare(name)):
                    return name
        return None

    def _follow_foreign_keys(self) -> None:
        """MySQL lists a table's parents, and not its children. So this goes up from every copy, and then down."""
        keys: list[ForeignKey] = []
        others = filter(self._as_in_mysql, self._loaded_by_others)
        left = [*dict.fromkeys([*self._listed, *self._loaded, *others, *self.families])]
        seen = set(left)
        while left:
            for key in self._foreign_keys_of(left.pop(0)):
                keys.append(key := replace(key, parent=self._as_in_mysql(key.parent) or key.parent))
                if key.parent not in seen:
                    seen.add(key.parent)
                    left.append(key.parent)
        by_parent, reached = map_reduce(keys, lambda key: key.parent), [self.root.table]
        for parent in reached:
            for key in by_parent.get(parent, ()):
                if key.child not in self.families:
                    reached.append(self._family(key.child).table)
                self.links.append(self._link(key))

    def _foreign_keys_of(self, table: TableName) -> list[ForeignKey]:
        name = ".".join(table)
        if self._listing(table[0]).get(table[1]):
            return []
        try:
            if self._as_in_mysql(table):
                return foreign_keys_of(self._source, table)
            if table not in (*self._loaded, self._named):
                self.gaps.append(f"Tables refer to {name}, which the connection's user cannot see. Grant SELECT on it.")
            elif sibling := self._sibling_of(table):
                with Source(self._servers.connections, sibling.conn_id) as other:
                    keys = foreign_keys_of(other, (sibling.database, sibling.name))
                own = (key for key in keys if key.parent[0] == sibling.database)
                return [replace(key, child=table, parent=(table[0], key.parent[1])) for key in own]
        except AccessError:
            self.gaps.append(f"The foreign keys of {name} cannot be read. Grant SELECT on that whole table.")
        return []

    def _link(self, key: ForeignKey) -> Link:
        child, columns = self.families[key.child], tuple(map(column_name, key.columns))
        detaches = key.on_delete in ("SET NULL", "SET DEFAULT")
        theirs = tuple(map(column_name, key.parent_columns))
        link = Link(key.child, columns, key.parent, theirs, detaches, self._searcher.mysql.ignores_case(child, columns))
        if child is not self.root or key.on_delete == "CASCADE":
            return link
        # Rows of the named table that do not go with their parent are other people. They keep their own key, and a
        # column that they only share with the parent, such as a tenant's id.
        shared = {ours for ours, its in zip(columns, theirs, strict=True) if (key.child, ours) == (key.parent, its)}
        return replace(link, reference=tuple(name for name in columns if name not in (*child.key, *shared)))

    def _note_the_unreached(self) -> None:
        for database, name in (each for each in self._loaded if each not in self.families):
            if self._listing(database).get(name) and self._may_show_reached_rows(
                self._columns_in(database).get(name, ())
            ):
                self.gaps.append(f"{database}.{name} is a view, and has no foreign keys. {_BY_HAND.format(name)}")
        for copy in (each for each in self._orphans if not self._sibling_of(each.loaded.table)):
            self.gaps.append(
                f"{copy.state.target} is the copy of {'.'.join(copy.loaded.table)}, which has left MySQL with its "
                f"foreign keys. {_BY_HAND.format(copy.state.target.table)} If it is no longer needed, drop it with its "
                "archive and history."
            )
        for table, some in self._loaded_by_others.items():
            if table not in self.families and table[0] == self.root.table[0] and not self._as_in_mysql(table):
                self.gaps += (
                    f"{each.target} is another config's copy of {'.'.join(table)}, whose foreign keys cannot be read. "
                    f"{_WITH_THAT_CONFIG}"
                    for each in some
                )
        for copy in self._ledger.open(self._twins()):
            if renames.compare_rows(self._searcher, copy, self.root) == "same":
                self.gaps.append(
                    f"{copy.state.target} has rows that equal those of {self.root}, as after a copy or a rename. "
                    f"{_BY_HAND.format(copy.state.target.table)}"
                )

    def _may_show_reached_rows(self, columns: Collection[str]) -> bool:
        """Whether one of a view's columns is named like a reached table, or like one of its columns."""
        theirs = {name for family in self.families.values() for name in family.columns} - _IN_ANY_TABLE
        stems = {name.lower().removesuffix("s") for _, name in self.families}
        return any(name in theirs or any(stem in name for stem in stems) for name in columns)

    def _twins(self) -> list[Loaded]:
        """Finds the copies of other tables that MySQL has, and that have mostly the named table's columns."""
        alike = [
            each
            for (database, name), some in self._loaded.items()
            if (database, name) not in self.families and database == self.root.table[0]
            if share_most_columns(self._columns_in(database).get(name, ()), self.root.source_columns)
            for each in some
        ]
        return alike if len(alike) <= _MOST_TWINS else []

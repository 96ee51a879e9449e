"""Says what an erasure could not search, so that "erased" claims no more than was checked."""

from collections.abc import Collection, Iterator

from rowferry.erase import key_changes
from rowferry.erase.copies import Copy
from rowferry.erase.family import Family
from rowferry.erase.scope import Link, Scope
from rowferry.erase.search import Searcher
from rowferry.erase.source_rows import rows_in_mysql
from rowferry.erase.values import Hashed, KeyText, Selection, folded
from rowferry.mysql.session import Source
from rowferry.plan.types import Form

_ORPHANS = 10_000  # the most that are looked up in MySQL


class Gaps:
    def __init__(self, scope: Scope, searcher: Searcher) -> None:
        self._scope, self._searcher = scope, searcher
        self._found = dict.fromkeys(scope.gaps)

    def __iter__(self) -> Iterator[str]:
        return iter(self._found)

    def check(self, family: Family, sought: Selection) -> None:
        for place, name in enumerate(sought.columns):
            has_only_hashes = any(isinstance(each[place], Hashed) for each in sought.values)
            for copy in family.copies:
                if why := self._why_not(family, copy, name, has_only_hashes):
                    self._note(f"{copy.state.target} could not be searched fully by '{name}', {why}.", copy)

    def check_rows_without_key(self, family: Family) -> None:
        for copy in (each for each in family.copies if any(map(each.lineage.came_later, family.key))):
            for table in copy.tables:
                lacking = self._searcher.lacking(copy, table, family.key)
                if self._searcher.warehouse.has_rows(table.sql, copy.state.own(lacking, table)):
                    key = ", ".join(family.key)
                    self._note(f"{table} has rows from before its key was ({key}), which that cannot find.", copy)

    def check_orphans(self, source: Source, link: Link, followed: Collection[KeyText]) -> None:
        """Looks for rows whose parent is in no copy and not in MySQL. Nothing says whose those are."""
        parent, child = self._scope.families[link.parent], self._scope.families[link.child]
        hasher, by = self._searcher.hasher, link.parent_columns
        for copy in child.copies:
            rows = self._searcher.without_parent(child, copy, link.columns, parent, by, _ORPHANS)
            values = {tuple(map(parent.printed, by, each)) for row in rows if (each := row.first(link.columns))}
            present = {row.first(by) or () for row in rows_in_mysql(source, hasher, parent, by, values, filtered=False)}
            known = {folded(hasher.originals(each)) for each in (*followed, *present)}
            if len(rows) >= _ORPHANS or not known.issuperset(map(folded, map(hasher.originals, values))):
                gap = f"{copy.state.target} refers to rows of {parent} that no copy has, which may be the person's."
                self._note(gap, copy, link.columns[0])

    def check_earlier_keys(self, family: Family, keys: Collection[KeyText], *, past: bool) -> None:
        named = Selection(family.key, frozenset(keys))
        for copy in family.copies if family.key else ():
            if found := key_changes.first_sign(self._searcher, copy, named, past=past):
                self._found[
                    f"{copy.state.target} gained a named row just as another left it, which may be the same one under "
                    f"an earlier key. Look in {found}, and erase that key too if it was the person's."
                ] = None

    def _why_not(self, family: Family, copy: Copy, name: str, has_only_hashes: bool) -> str | None:
        lineage, key = copy.lineage, self._searcher.hasher.key if copy.may_be_hashed(name) else None
        names = copy.names_of(self._searcher.warehouse, name)
        if any(map(lineage.was_emptied, names)):
            return "which is or was excluded, or masked to NULL"
        if not any(each in lineage.held for each in names):
            return "which it does not have"
        if doubtful := copy.doubtful_names_of(name):
            return f"which older rows may have as '{doubtful[0]}'"
        if lineage.was_hashed_otherwise(name, key.id if key else ""):
            return "which was hashed with another secret"
        if copy.may_be_hashed(name) and name in family.columns and family.columns[name].rule.type.form is Form.FLOAT:
            return "which holds hashed floats"
        if has_only_hashes and lineage.state.recorded.signature.has_in_clear(name):
            return "which it has in clear, while only the hash is known"
        return None

    def _note(self, gap: str, copy: Copy, column: str | None = None) -> None:
        by = f"--key {column}=VALUE" if column else "another column"
        self._found[f"{gap} To find the rest, erase with --table {copy.state.target.table} and {by}."] = None

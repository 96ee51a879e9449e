"""Says what an erasure could not search, so that "erased" claims no more than was checked."""

import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

from rowferry.erase import key_changes, other_schemas, taken_over
from rowferry.erase.copies import Copy
from rowferry.erase.family import Family
from rowferry.erase.scope import Link, Scope
from rowferry.erase.search import Searcher
from rowferry.erase.values import Hashed, KeyText, Selection, folded, keys_of
from rowferry.model.types import Form

_ORPHANS = 10_000  # the most that are looked up in MySQL
_KEYS_SHOWN = 10


class Gaps:
    def __init__(self, scope: Scope, searcher: Searcher) -> None:
        self._scope, self._searcher = scope, searcher
        self._found = list(scope.gaps)

    def __iter__(self) -> Iterator[str]:
        return iter(dict.fromkeys(self._found))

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

    def check_letter_case(self, family: Family, given: Selection, keys: Collection[KeyText]) -> None:
        """`keys` are those of the named rows, or the given values if the table has no key."""
        if self._searcher.mysql.ignores_case(family, given.columns):
            key = family.key or given.columns
            rows = self._searcher.find(family, [replace(given, ignores_case=True)], key)
            if keys_of(rows, key).difference(keys):
                self._found.append(
                    f"Copies of {family} have a named value in another letter case, which MySQL takes for the same. "
                    f"Look it up with LOWER({given.columns[0]}), and name that spelling too."
                )

    def check_cut_values(self, family: Family, going: Sequence[Selection]) -> None:
        for copy in family.copies:
            self._found += (
                f"{table} has a row with a sought value that is cut or rounded, as the old tool may have stored it: a "
                f"time, a number, or a text with trailing blanks. If it is the person's, erase with --table "
                f"{copy.state.target.table} and that value too."
                for table in taken_over.near_matches(self._searcher, family, copy, going)
            )

    def note_renumbered(self, family: Family, given: Selection, keys: Collection[KeyText]) -> None:
        self._found.append(
            f"Some rows of {family} had a named value only under another name of '{given.columns[0]}', and have a "
            f"different one under this. If they are the person's, erase them too, with "
            f"{_as_options(family, sorted(keys), 'COLUMN')}."
        )

    def note_unpaired_rows(self) -> None:
        self._found += (
            f"Only {table} has some rows that were found, and the old tool has cut keys there. Our copy may have them "
            "with later values. Erase by the key too, if one that begins or rounds like this is the person's: "
            f"{_as_options(family, sorted(keys), family.key[0])}."
            for (family, table), keys in self._searcher.unpaired.items()
        )

    def note_unseen_key(self, family: Family) -> None:
        for copy in (each for each in family.copies if each.described and each.tables and not each.follows_log):
            self._found.append(
                f"{copy.state.target} lacked a named row that MySQL has, which is new or had another key. If it had, "
                "erase that key too."
            )

    def check_orphans(self, link: Link, followed: Collection[KeyText]) -> None:
        """Looks for rows whose parent is in no copy and not in MySQL. Nothing says whose those are."""
        parent, child = self._scope.families[link.parent], self._scope.families[link.child]
        hasher, by = self._searcher.hasher, link.parent_columns
        for copy in child.copies:
            rows = self._searcher.without_parent(child, copy, link.columns, parent, by, _ORPHANS)
            values = frozenset(tuple(map(parent.printed, by, each)) for each in keys_of(rows, link.columns))
            present = self._searcher.mysql.keys_among(parent, Selection(by, values), filtered=False)
            known = {folded(hasher.originals(each)) for each in (*followed, *present)}
            if len(rows) >= _ORPHANS or not known.issuperset(map(folded, map(hasher.originals, values))):
                gap = f"{copy.state.target} refers to rows of {parent} that no copy has, which may be the person's."
                self._note(gap, copy, link.columns[0])

    def check_other_schemas(self, sought: dict[Family, Sequence[Selection]]) -> None:
        for schema, unread in other_schemas.having(self._searcher, self._scope.config, self._scope.conn_id, sought):
            gap = (
                f"where this login may not read all of the copy of {unread}. Grant it SELECT there, and erase again"
                if unread
                else f"which has rows of the person. Erase there too, with `target.schema` set to {schema}"
            )
            self._found.append(f"This config has also loaded the schema {schema}, {gap}.")

    def check_earlier_keys(
        self, family: Family, keys: Collection[KeyText], alike: Mapping[KeyText, Sequence[str]], *, past: bool
    ) -> None:
        """`alike` maps the keys of rows that resemble a named one to the columns in which they do."""
        # Catching up may have removed such a row since it was seen.
        rows = self._searcher.find(family, [Selection(family.key, frozenset(alike))], family.key) if alike else []
        held = keys_of(rows, family.key)
        if left := sorted(each for each in alike if self._searcher.hasher.originals(each) in held):
            self._note_lookalikes(family, left, alike[left[0]])
            return
        named = Selection(family.key, frozenset(keys))
        for copy in family.copies if family.key else ():
            if found := key_changes.first_sign(self._searcher, copy, named, past=past):
                self._found.append(
                    f"{copy.state.target} gained a named row just as another left it, which may be the same one under "
                    f"an earlier key. Look in {found}, and erase that key too if it was the person's."
                )

    def _note_lookalikes(self, family: Family, keys: Sequence[KeyText], equal: Sequence[str]) -> None:
        options = _as_options(family, keys, equal[0])
        self._found.append(
            f"Rows that have left {family} under another key ({len(keys):,} in all) equal a named row in columns such "
            f"as '{equal[0]}', as after an update of the key. If they are the person's, erase them too, with {options}."
        )

    def _why_not(self, family: Family, copy: Copy, name: str, has_only_hashes: bool) -> str | None:
        lineage, key = copy.lineage, self._searcher.hasher.key if copy.may_be_hashed(name) else None
        names = copy.names_of(self._searcher.warehouse, name)
        if any(map(lineage.was_emptied, names)):
            return "which is or was excluded, or masked to NULL"
        if not any(each in lineage.held for each in names):
            return "which it does not have"
        if taken_over.lacks(self._searcher, copy, names):
            return "which the rows from the tool that it took over from lack"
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
        self._found.append(f"{gap} To find the rest, erase with --table {copy.state.target.table} and {by}.")


def _as_options(family: Family, keys: Sequence[KeyText], instead: str) -> str:
    """`instead` is the column to name if the key is hidden."""
    pairs = (f"{name}={text}" for key in keys[:_KEYS_SHOWN] for name, text in zip(family.key, key, strict=True))
    return " ".join(f"--key {shlex.quote(each)}" for each in ([f"{instead}=VALUE"] if family.hides_key else pairs))

"""Works out which rows are the person's, from the named ones down the foreign keys. It changes nothing."""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime

from rowferry.erase import lookalikes, moves, taken_over
from rowferry.erase.family import Family
from rowferry.erase.gaps import Gaps
from rowferry.erase.scope import Link, Scope
from rowferry.erase.search import Searcher
from rowferry.erase.values import KeyText, Names, Row, Selection, folded, keys_of, projected
from rowferry.errors import DataError, private
from rowferry.names import TableName


@dataclass
class Finding:
    """What is to happen to the copies of one table."""

    gone: list[Selection] = field(default_factory=list)  # MySQL lacks these rows, so all go
    past: list[Selection] = field(default_factory=list)  # these stay as MySQL has them, and nothing else of them does
    naming: list[Selection] = field(default_factory=list)  # these name the person, and go unless they are current
    unlinked: list[tuple[Selection, Names]] = field(default_factory=list)  # other people, who lose these columns
    stale: list[Selection] = field(default_factory=list)  # the same, under a foreign key's other name
    deleted: list[Selection] = field(default_factory=list)  # those of `gone` that do not merely fail a `where`
    kept: list[Selection] = field(default_factory=list)  # the keys of those that MySQL has
    referring: list[Row] = field(default_factory=list)  # in MySQL, and still the person's
    has_detached: set[Names] = field(default_factory=set)  # with no key, these links' NULLs may hide such rows

    @property
    def to_go(self) -> list[Selection]:
        """The rows of which any copy would lose something."""
        return [*self.gone, *self.past, *(() if self.referring else self.naming)]


@dataclass
class Trail:
    """What earlier traces have learnt. A load in between may have removed the only rows that led further."""

    keys: set[KeyText] = field(default_factory=set)  # of the named rows
    borrowed: set[KeyText] = field(default_factory=set)  # that had a named id only under another of its names
    sure: set[KeyText] = field(default_factory=set)  # that had it under the named one
    found: set[KeyText] = field(default_factory=set)  # those of the given values that some row has had
    named: list[Row] = field(default_factory=list)
    children: dict[Link, list[Row]] = field(default_factory=lambda: defaultdict(list))  # that seemed the person's
    links: dict[Link, set[KeyText]] = field(default_factory=lambda: defaultdict(set))  # the values ever followed
    alike: dict[KeyText, list[str]] = field(default_factory=dict)  # perhaps earlier keys, with the equal columns
    detached: dict[TableName, set[KeyText]] = field(default_factory=lambda: defaultdict(set))  # no longer the person's


class Trace:
    def __init__(self, scope: Scope, searcher: Searcher, given: Selection, trail: Trail, *, past: bool) -> None:
        """Raises DataError if MySQL has one of the named rows, unless only their `past` is to go."""
        self.scope, self.searcher, self.given, self.trail = scope, searcher, given, trail
        self._mysql, self._hasher, self._past = searcher.mysql, searcher.hasher, past
        self.findings = {family: Finding() for family in scope.families.values()}
        self._gaps, self._given_links = Gaps(scope, searcher), set[Link]()
        self._waiting, followed = deque[tuple[Link, set[KeyText]]](), defaultdict[Link, set[KeyText]](set)
        self._visit_named(replace(given, columns=tuple(map(self._present_name, given.columns))))
        while self._waiting:
            link, values = self._waiting.popleft()
            if new := values - followed[link]:
                followed[link] |= new
                trail.links[link] |= new
                self._visit_children(link, new)
        for family, finding in self.findings.items():
            if any(copy.is_anothers for copy in family.copies):
                finding.deleted = [self._not_in_mysql(family, each) for each in finding.gone if not each.lacking]

    def not_searched(self) -> tuple[str, ...]:
        """Says where rows may be left. A link whose values the user has given needs no parent to lead to it."""
        for link in (each for each in self.scope.links if each not in self._given_links and not each.reference):
            self._gaps.check_orphans(link, self.trail.links[link])
        for family, finding in self.findings.items():
            self._gaps.check_cut_values(family, finding.to_go)
        self._gaps.note_unpaired_rows()
        self.note_lookalikes()
        self._gaps.check_earlier_keys(self.scope.root, self.trail.keys, self.trail.alike, past=self._past)
        self._gaps.check_other_schemas({family: finding.to_go for family, finding in self.findings.items()})
        return tuple(self._gaps)

    def note_lookalikes(self) -> None:
        if (root := self.scope.root).key:
            found = lookalikes.find(self.searcher, root, self.trail.keys)
            own = taken_over.cut_keys(root, self.trail.keys)
            self.trail.alike |= {key: equal for key, equal in found.items() if key not in own}

    def _present_name(self, name: str) -> str:
        root, warehouse = self.scope.root, self.searcher.warehouse
        if name in root.source_columns:
            return name
        pairs = ((copy, each) for copy in root.copies for each in root.source_columns or copy.lineage.held)
        return next((each for copy, each in pairs if name in copy.names_of(warehouse, each)[1:]), name)

    def _visit_named(self, given: Selection) -> None:
        family, trail = self.scope.root, self.trail
        key, columns = family.key or given.columns, self._columns_of(family, given)
        live = moves.rows_in_mysql(self.searcher, family, given, columns)
        self._refuse(family, key, live)
        self._gaps.check(family, given)
        rows = self.searcher.find(family, [given], columns)
        if others := self._renumbered(family, given, rows):
            given = replace(given, besides=Selection(key, frozenset(others)))
            rows, trail.named = ([row for row in each if row.first(key) not in others] for each in (rows, trail.named))
            trail.keys -= others
        trail.found |= given.values & set().union(*(row.all(given.columns) for row in rows))
        present = self._whatever_where(family, given, columns, live)
        trail.keys |= given.projected(key) | keys_of([*rows, *present] if family.key else (), key)
        if key != given.columns:
            named = Selection(key, frozenset(trail.keys))
            self._gaps.check(family, named)
            live += self._mysql.find(family, named, columns)
            self._refuse(family, key, live)
            present = self._whatever_where(family, named, columns, live)
            trail.keys = set(map(self._hasher.originals, trail.keys))
            rows = self._revealed(rows) + self.searcher.find(family, [Selection(key, frozenset(trail.keys))], columns)
        rows += self._under_former_keys(family, given, rows, trail.keys, columns, is_named=True)
        for old in family.former_keys:
            had = {each for row in rows if not row.first(key) for each in row.all(old)}
            trail.found |= {each for each in given.values if projected([each], given.columns, old) & had}
        stays = keys_of(live, key)
        self._gaps.check_letter_case(family, given, trail.keys)
        if family.key and stays - keys_of(rows, key):
            self._gaps.note_unseen_key(family)
        finding, gone = self.findings[family], trail.keys - stays
        self._settle(family, given, gone, stays)
        finding.past.append(Selection(key, frozenset(stays)))
        trail.named = [*self._revealed(trail.named), *rows, *present]
        self._follow(family, trail.named, gone, stays, key, given)

    def _renumbered(self, family: Family, given: Selection, rows: list[Row]) -> set[KeyText]:
        """Returns the keys of the rows that may be other people's, since they got new ids with the column's name."""
        if set(family.key) <= set(given.columns):
            return set()
        ids = family.ids.columns & set(given.columns)
        if any(copy.names_of(self.searcher.warehouse, name)[1:] for copy in family.copies for name in ids):
            under_any_name = self.searcher.find(family, [replace(given, is_stale=True)], family.key)
            own = (row for row in rows if not row.borrowed & ids)
            self.trail.sure |= keys_of(own, family.key)
            self.trail.borrowed = (self.trail.borrowed | keys_of(under_any_name, family.key)) - self.trail.sure
        if others := moves.renumbered(self.searcher, family, given, self.trail.borrowed):
            self._gaps.note_renumbered(family, given, others)
        return others

    def _visit_children(self, link: Link, values: Collection[KeyText]) -> None:
        family = self.scope.families[link.child]
        texts = frozenset(tuple(map(family.printed, link.columns, each)) for each in values)
        naming, finding = Selection(link.columns, texts, link.ignores_case), self.findings[family]
        key, columns = family.key or link.columns, self._columns_of(family, naming)
        self._gaps.check(family, naming)
        rows = self.searcher.find(family, [naming], columns)
        live = moves.rows_in_mysql(self.searcher, family, naming, columns)
        stays, detached = keys_of(live, key), set[KeyText]()
        finding.referring += live
        finding.stale.append(replace(naming, is_stale=True))
        recalled = self._recalled(link, naming, family.key)
        known = keys_of(recalled, family.key)
        if family.key:
            named = Selection(key, frozenset(known | keys_of(rows, key)))
            detached = self._mysql.keys_among(family, named) - stays
            self.trail.detached[family.table] |= detached
        if link.reference:
            finding.unlinked.append((naming, link.reference))
            finding.kept += [Selection(key, frozenset(stays | detached))] if stays or detached else []
            return
        if family.key:
            ended = dict.fromkeys(known, datetime.min) | _last_ends(rows := self._revealed(rows), key)
            versions = self.searcher.find(family, [Selection(key, frozenset({*ended, *stays}))], columns)
            # A row that had passed to somebody else when it was deleted loses only the versions that name the person.
            # One that was set to NULL had passed to nobody.
            owned = _last_ends((row for row in versions if row.first(link.columns)), key)
            gone = {each for each, end in ended.items() if end >= owned.get(each, end)} - stays - detached
            recalled = [row for row in recalled if (each := row.first(key)) is None or each in gone or each in stays]
            rows = [row for row in (*rows, *versions) if row.first(key) is None or row.first(key) in gone]
            rows += [row for row in versions if row.first(key) in stays]
            rows += self._under_former_keys(family, naming, rows, gone, columns, is_named=False)
        else:
            still = set(map(folded, stays))
            gone = {each for each in texts if folded(each) not in still}
            finding.has_detached |= {link.columns} if rows and link.detaches else set()
        self._settle(family, naming, gone, stays | detached)
        finding.past += [Selection(key, frozenset(stays))] if self._past else []
        present = self._whatever_where(family, naming, columns, live)
        self.trail.children[link] += [*rows, *present]
        self._follow(family, [*recalled, *rows, *present], gone, keys_of(present, key), key)

    def _recalled(self, link: Link, naming: Selection, key: Names) -> list[Row]:
        """Returns the rows to which these values have led before. Those of a parent that has passed on stay out."""

        def spelled(values: Iterable[KeyText]) -> set[KeyText]:
            originals = map(self._hasher.originals, values)
            return set(map(folded, originals) if link.ignores_case else originals)

        rows, sought = self._revealed(self.trail.children[link]), spelled(naming.values)
        own = [row for row in rows if spelled(row.all(link.columns)) & sought]
        keys = keys_of(own, key)
        return [row for row in own if not row.first(key)] + [row for row in rows if row.first(key) in keys]

    def _settle(self, family: Family, naming: Selection, gone: set[KeyText], kept: set[KeyText]) -> None:
        finding = self.findings[family]
        finding.naming.append(naming)
        if family.key:
            finding.gone += [Selection(family.key, frozenset(gone)), replace(naming, lacking=family.key)]
        else:
            finding.gone.append(replace(naming, values=frozenset(gone)))
        if kept:
            staying = Selection(family.key or naming.columns, frozenset(kept))
            finding.kept += moves.under_each_name(self.searcher, family, staying)

    def _under_former_keys(
        self, family: Family, naming: Selection, rows: list[Row], keys: set[KeyText], columns: Names, *, is_named: bool
    ) -> list[Row]:
        """Finds the versions from before the key changed, which have no value for the present one."""
        found, traced = list[Row](), set[KeyText]()
        for old in family.former_keys if family.key else ():
            own = [row for row in (*rows, *found) if row.first(old)]
            values = keys_of(own, old) | projected(keys, family.key, old) | naming.projected(old)
            traced |= keys if set(old) <= set(family.key) else keys_of(own, family.key)
            earlier = Selection(old, frozenset(values), lacking=family.key)
            self.findings[family].gone.append(earlier)
            found += self.searcher.find(family, [earlier], columns)
        if is_named and keys - traced:
            self._gaps.check_rows_without_key(family)
        return found

    def _follow(
        self,
        family: Family,
        rows: list[Row],
        gone: set[KeyText],
        stays: set[KeyText],
        key: Names,
        given: Selection | None = None,
    ) -> None:
        for link, child in self.scope.links_from(family):
            # Rows of the named table that refer to a row which stays are other people, and have nothing to lose.
            is_partial = bool(stays) and child is self.scope.root
            own, wanted = gone if is_partial else gone | stays, link.parent_columns
            values = projected(own, key, wanted) | (given.projected(wanted) if given and not is_partial else set())
            parents = (row for row in rows if not (is_partial and row.first(key) in stays))
            values = values.union(*(row.all(wanted) for row in parents))
            if family.key and set(wanted) != set(key):
                self._gaps.check(family, Selection(wanted, frozenset()))
                values -= self._taken_by_others(family, Selection(wanted, frozenset(values)), gone | stays)
            self._given_links |= {link} if given and given.projected(wanted) else set()
            self._waiting.append((link, values))

    def _taken_by_others(self, family: Family, values: Selection, own: set[KeyText]) -> set[KeyText]:
        """A value that is not the key, such as a user name, may have passed to another row, with its children."""
        rows = self._mysql.find(family, values, family.key, filtered=False)
        others = (row for row in rows if row.first(family.key) not in own)
        taken = set(map(folded, keys_of(others, values.columns)))
        return {each for each in values.values if folded(self._hasher.originals(each)) in taken}

    def _columns_of(self, family: Family, selection: Selection) -> Names:
        referred = (name for link, _ in self.scope.links_from(family) for name in link.parent_columns)
        former = (name for key in family.former_keys for name in key)
        return tuple(dict.fromkeys((*family.key, *selection.columns, *referred, *former)))

    def _revealed(self, rows: list[Row]) -> list[Row]:
        return [row.revealed(self._hasher) for row in rows]

    def _whatever_where(self, family: Family, sought: Selection, columns: Names, live: list[Row]) -> list[Row]:
        """A row that fails `where` may be in no copy, and still lead to rows that are."""
        return moves.rows_in_mysql(self.searcher, family, sought, columns, filtered=False) if family.has_where else live

    def _not_in_mysql(self, family: Family, gone: Selection) -> Selection:
        present = set(map(folded, keys_of(self._whatever_where(family, gone, (), []), gone.columns)))
        absent = (each for each in gone.values if folded(self._hasher.originals(each)) not in present)
        return replace(gone, values=frozenset(absent))

    def _refuse(self, family: Family, key: Names, live: Iterable[Row]) -> None:
        for row in () if self._past else live:
            names = [name for name in key if name in row.cells] or row.cells
            shown = ", ".join(f"{family.source_columns[name].source.name} = {row.cells[name][0]}" for name in names)
            source = family.listed[0].table.source if family.listed else family
            why = ", so a run or a repair would copy it again" if family.listed else ""
            raise DataError(
                f"{source} still has the row with {private(shown)}{why}. Nothing was erased. Delete it in MySQL first. "
                "If it is to stay there, add --past, which discards its earlier values, and the past versions and "
                "deleted rows of all that refers to it."
            )


def _last_ends(rows: Iterable[Row], key: Names) -> dict[KeyText, datetime]:
    return {each: row.ended_at for row in sorted(rows, key=lambda row: row.ended_at) if (each := row.first(key))}

"""Finds a hidden column's former names among the columns that MySQL no longer has.

A place alone may mislead, as after `DROP fax, ADD ssn`, so the values have a say. Clearing cannot be undone and keeping
may leak, so what is likely but not sure is left to the user.
"""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from rowferry.extract.past import Successor
from rowferry.model.layout import SourceTable, query_layout
from rowferry.model.mysql_types import SourceColumn
from rowferry.model.succession import Arrival
from rowferry.mysql import checksum
from rowferry.mysql.catalog import has_rows
from rowferry.mysql.session import Source, all_of, quote
from rowferry.names import DELETED_AT, column_digest, column_name
from rowferry.planning.withdrawn import held_among
from rowferry.redshift import renames
from rowferry.redshift.in_place import records
from rowferry.redshift.same_values import Likeness, likeness_of, value_digest
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.target import TargetState, companion_of

_ROWS_SAMPLED = 200

LaterNames = Mapping[str, Mapping[str, Arrival]]  # the digests of those that each stale column may have had


@dataclass(frozen=True)
class _Evidence:
    place: Arrival | None  # None unless the hidden column came as the stale one left
    shared: float  # the part of the hidden one's sampled values that the stale one has, in any row
    by_row: Likeness  # if our copy has the hidden one in clear

    @property
    def has_some_values(self) -> bool:
        return bool(self.shared or self.by_row.same)

    @property
    def has_all_values(self) -> bool:
        """Otherwise two columns may have been merged into the hidden one."""
        return self.shared == 1 or (self.by_row.is_same_column and not self.by_row.gained)


@dataclass(frozen=True)
class FormerNames:
    warehouse: Warehouse
    state: TargetState
    source: Source
    table: SourceTable
    where: str | None
    declared: Mapping[str, str]  # the present name of each column under `renamed`

    def among(
        self, stale: Collection[str], hidden: Sequence[SourceColumn], gone: Collection[str]
    ) -> dict[str, Successor]:
        """`gone` are hidden columns that have left MySQL too."""
        later_names = renames.later_names(self.warehouse, self.state, stale, self.table.columns)
        likely = [(rank, name, each.name) for each in hidden for name, rank in self._of(each, later_names).items()]
        found = {name: Successor(new, is_sure=is_sure) for (is_sure, _), name, new in sorted(likely)}
        named = {column_name(name): Successor(name, is_sure=True) for name in (*gone, *(each.name for each in hidden))}
        named |= {name: each for name, each in found.items() if each.is_sure}
        found |= {name: named[new] for name, new in self._known_names().items() if name in stale and new in named}
        sure = {column_digest(name): name for name, each in found.items() if each.is_sure}
        for name, later in later_names.items():  # its values may all have changed under a name in between
            if steps := [sure[each] for each, at in later.items() if at is Arrival.IN_PLACE and each in sure]:
                is_sure = name in sure.values() or any(self._has_passed_to(name, step) for step in steps)
                found[name] = Successor(found[steps[0]].name, is_sure)
        for name in (name for name in later_names if name not in found):  # its values may have passed through this one
            earlier = (e for e in found if later_names[e].get(column_digest(name)) is Arrival.IN_PLACE)
            if first := next((each for each in earlier if found[each].is_sure), None):
                found[name] = Successor(found[first].name, is_sure=False)
        return found

    def _has_passed_to(self, stale: str, later: str) -> bool:
        if not self._has_values(stale):
            return True
        has_both = {stale, later} <= self.state.columns.keys()
        return has_both and likeness_of(self.warehouse, self.state, later, stale, since=None).is_beyond_chance

    def _of(self, column: SourceColumn, later_names: LaterNames) -> dict[str, tuple[bool, float]]:
        """Each that may be its former name, with whether that is sure, and the part of its values that it has."""
        passing = self._sample(column, self.where)  # our copy has only the rows that pass
        where, own = self.where if passing else None, column_digest(column.name)
        sample = self._sample(column, None) if self.where and not passing else passing
        evidence = {name: self._evidence(name, column, sample, later.get(own)) for name, later in later_names.items()}
        found = {name: self._verdict(name, column, sample, where, each) for name, each in evidence.items()}
        if self.where:
            found |= {name: False for name in found if found[name] is None and self._is_in_history(name, column)}
        # Of neighbours that left together only one had its name, unless that is a later name of another.
        nearby = {name: each for name, each in evidence.items() if each.place is Arrival.NEARBY}
        if len(sure := [name for name in nearby if found[name]]) == 1:
            for name in (
                name for name in nearby if name not in sure and column_digest(sure[0]) not in later_names[name]
            ):
                is_innocent = nearby[sure[0]].has_all_values or not nearby[name].has_some_values
                found[name] = None if is_innocent else found[name]
        else:
            found |= {name: nearby[name].by_row.is_same_column for name in sure}
        return {name: (is_sure, evidence[name].shared) for name, is_sure in found.items() if is_sure is not None}

    def _evidence(self, stale: str, column: SourceColumn, sample: Counter[str], place: Arrival | None) -> _Evidence:
        state, own, by_row, shared = self.state, column_name(column.name), Likeness(), 0.0
        if stale in state.columns and state.recorded.signature.has_in_clear(own):
            by_row = likeness_of(self.warehouse, state, own, stale, since=None)
        if sample:
            shared = self._count_held(self._holder_of(stale), None, stale, [column], sample) / len(sample)
        return _Evidence(place, shared, by_row)

    def _verdict(
        self, stale: str, column: SourceColumn, sample: Counter[str], where: str | None, evidence: _Evidence
    ) -> bool | None:
        """True if it is the former name, False in doubt, and None if nothing speaks for that."""
        place, shared, by_row = evidence.place, evidence.shared, evidence.by_row
        is_in_place = place is Arrival.IN_PLACE and not by_row.is_unrelated
        was_copied = column_name(column.name) in self.state.columns
        is_its_copy = by_row.same == by_row.rows and by_row.has_no_more
        if is_in_place and was_copied and (by_row.is_beyond_chance or not self._has_values(stale)):
            return True
        if by_row.is_same_column and (place is not None or is_its_copy):
            return True
        is_alike = shared > 0.5 and _is_free_text(column) and len(sample) > 1
        # Two columns of countries have the same values too, though in other rows, and each of them many times.
        is_varied = _is_varied(sample)
        is_proven = is_alike and is_varied and (by_row.is_beyond_chance or not by_row.rows)
        if place is not None and shared:
            if len(sample) == 1:  # as a default gives it, which is no reason to clear other values from the past
                is_own_text = sample.total() == 1 and _is_free_text(column)
                tables = [self._holder_of(stale)] if is_own_text else self.state.tables
                return place is not Arrival.NEARBY and self._has_one_value(stale, tables)
            return is_in_place or is_proven
        if is_alike and (is_varied or not by_row.rows):
            return is_proven
        if shared > 0.5 and not by_row.rows and self._had_its_values(stale, column, sample, where):
            return False
        is_empty_too = bool(place) and not sample and not self._has_live_values(stale)
        if is_in_place and is_empty_too and not self._has_values(stale):
            return True
        is_new = not (sample or was_copied or is_empty_too) and self._shows_it_unfilled()
        return False if by_row.is_beyond_chance or (place and not is_new and self._has_values(stale)) else None

    def _had_its_values(self, stale: str, column: SourceColumn, sample: Counter[str], where: str | None) -> bool:
        """Row by row, for one that our copy lacks in clear. With no key in clear, only their variety can tell."""
        if not (key := self._clear_key_besides(column)):
            return _is_varied(sample) and len(sample) > 1
        rows, shares = self._sample(column, where, key), [count / sample.total() for count in sample.values()]
        same = self._count_held(self._holder_of(stale), self.state.origin, stale, [*key, column], rows)
        by_chance = sum(each**2 for each in shares)
        return Likeness(len(rows), same, by_chance * len(rows), round(max(shares) * len(rows))).is_beyond_chance

    def _is_in_history(self, stale: str, column: SourceColumn) -> bool:
        """Which keeps the rows that once passed `where`. A flag has had each of its values in some version."""
        history, key = companion_of(self.state.target, "history"), self._clear_key_besides(column)
        if not (key and stale in self.state.tables.get(history, {}) and _is_varied(self._sample(column, None))):
            return False
        rows = self._sample(column, None, key)
        return 2 * self._count_held(history, self.state.origin, stale, [*key, column], rows) > len(rows) > 1

    def _clear_key_besides(self, column: SourceColumn) -> list[SourceColumn]:
        recorded = self.state.recorded
        key = [c for c in self.table.columns if c is not column and column_name(c.name) in recorded.key]
        return key if all(recorded.signature.has_in_clear(each.name) for each in key) else []

    def _count_held(
        self, table: Target, origin: str | None, stale: str, columns: Sequence[SourceColumn], digests: Collection[str]
    ) -> int:
        """`stale` stands for the last of the columns."""
        *key, last = query_layout(columns).columns
        compared = [*key, replace(last, name=stale)]
        return len(held_among(self.warehouse, table, origin, compared, dict.fromkeys(digests)))

    def _known_names(self) -> dict[str, str]:
        """The later names that the config gives, or that a view from `takeover` reads."""
        old = records.old_table_of(self.warehouse, self.state)
        return {**(old.following(self.state.recorded).later_names if old else {}), **self.declared}

    def _sample(self, column: SourceColumn, where: str | None, key: Sequence[SourceColumn] = ()) -> Counter[str]:
        digest = checksum.digest(query_layout([*key, column]).columns, unfit_is_null=True)
        rows = f"{quote(self.table.database, self.table.name)} WHERE {quote(column.name)} IS NOT NULL"
        found = self.source.rows(f"SELECT {digest} FROM {rows} AND {all_of(where)} LIMIT {_ROWS_SAMPLED}")
        return Counter(each for (each,) in found)

    def _shows_it_unfilled(self) -> bool:
        """Whether an empty sample does. One of many sources cannot, since it hides for them all."""
        return not self.state.origin and has_rows(self.source, self.table.database, self.table.name)

    def _holder_of(self, stale: str) -> Target:
        return next(each for each, held in self.state.tables.items() if stale in held)

    def _has_values(self, stale: str) -> bool:
        tables = (table for table, held in self.state.tables.items() if stale in held)
        return any(self.warehouse.has_rows(table.sql, f"{table.column(stale)} IS NOT NULL") for table in tables)

    def _has_live_values(self, stale: str) -> bool:
        table = self.state.target
        is_filled = f"{table.column(stale)} IS NOT NULL AND {table.column(DELETED_AT)} IS NULL"
        return stale in self.state.columns and self.warehouse.has_rows(table.sql, is_filled)

    def _has_one_value(self, stale: str, tables: Collection[Target]) -> bool:
        values = " UNION ALL ".join(
            f"SELECT {value_digest(stale, held[stale])} AS digest FROM {table.sql} "
            f"WHERE {table.column(stale)} IS NOT NULL"
            for table, held in self.state.tables.items()
            if table in tables and stale in held
        )
        ((count,),) = self.warehouse.rows(f"SELECT COUNT(DISTINCT digest) FROM ({values}) AS held")
        return bool(count == 1)


def _is_varied(sample: Counter[str]) -> bool:
    return 2 * len(sample) > sample.total()


def _is_free_text(column: SourceColumn) -> bool:
    """Unrelated numbers and flags often have the same values."""
    return bool(column.charset) and column.data_type not in ("enum", "set")

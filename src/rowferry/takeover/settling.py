"""Names the rows in which an old table and our copy differ, and asks MySQL which side is right.

Only their keys leave Redshift. Values are compared by their checksums.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from more_itertools import chunked

from rowferry.erase.source_rows import conditions_for
from rowferry.erase.values import as_text
from rowferry.model.layout import Column
from rowferry.model.types import Form
from rowferry.mysql import checksum as in_mysql
from rowferry.mysql.session import Source, all_of
from rowferry.names import DELETED_AT, READ_AT, Refer
from rowferry.redshift import checksum, ledger
from rowferry.redshift.session import Warehouse
from rowferry.takeover.result import Difference, Kind, Side
from rowferry.takeover.sides import AGE, IS_GONE, Sides, ours, theirs
from rowferry.takeover.tally import COLUMNS_IN_A_QUERY, Tally, gone, is_doubled, rising_columns, with_ours
from rowferry.verify.report import Report

MOST_ROWS_NAMED = 10_000  # of one table
_DIGITS = 16


@dataclass
class Row:
    key: tuple[Any, ...]
    is_in_ours: bool
    is_in_old: bool
    seen_at: datetime | None  # when our copy got these values, or lost the row
    rising: Mapping[str, Any]
    cells: dict[Column, tuple[str, str, str]] = field(default_factory=dict)  # the verdict, our checksum and the old


@dataclass(frozen=True)
class Suspects:
    rows: Mapping[str, Row]  # by the checksum of the key
    doubled: Sequence[tuple[Any, ...]]  # keys
    reread_at: frozenset[datetime]  # when a repair or a reload wrote rows that MySQL may not have changed

    @classmethod
    def find(cls, warehouse: Warehouse, sides: Sides, tally: Tally) -> "Suspects":
        rows = _differing_rows(warehouse, sides, tally)
        has_later = any(each.is_in_ours and each.seen_at != tally.first_read_at for each in rows.values())
        return cls(
            rows,
            _doubled_keys(warehouse, sides) if tally.doubled else (),
            ledger.times_of_rereads(warehouse, sides.plan.state.target) if has_later else frozenset(),
        )


def _doubled_keys(warehouse: Warehouse, sides: Sides) -> list[tuple[Any, ...]]:
    key, places = ", ".join(map(theirs, sides.key)), ", ".join(str(1 + place) for place in range(len(sides.key)))
    rows = f"{with_ours(sides, [])} WHERE {is_doubled(sides)} AND {_may_be_named(sides)}"
    return list(
        map(tuple, warehouse.rows(f"SELECT DISTINCT {key} FROM {rows} ORDER BY {places} LIMIT {MOST_ROWS_NAMED}"))
    )


def _may_be_named(sides: Sides) -> str:
    """A condition on `with_ours`. A row that our copy never had may be one that `where` hides, or an erased one."""
    is_known = f"({ours(sides.first_key)} IS NOT NULL OR {gone(sides.first_key)} IS NOT NULL)"
    return is_known if sides.plan.table.filters_rows or sides.follows_erasure else "TRUE"


def _differing_rows(warehouse: Warehouse, sides: Sides, tally: Tally) -> dict[str, Row]:
    """Rows that differ only by a lossy type come last."""
    suspects = [each for each in sides.compared if any(tally.by_column[each.name][verdict] for verdict in "~!")]
    rising, found = [each.name for each in rising_columns(sides)], dict[str, Row]()
    if not (suspects or tally.missing or tally.extra):
        return found
    for columns in list(chunked(suspects, COLUMNS_IN_A_QUERY)) or [[]]:
        for _, digest, is_in_ours, is_in_old, seen_at, *rest in warehouse.rows(_query(sides, columns, rising)):
            key, highest, cells = (rest[each] for each in _slices(len(sides.key), len(rising)))
            row = Row(tuple(key), bool(is_in_ours), bool(is_in_old), seen_at, dict(zip(rising, highest, strict=True)))
            found.setdefault(digest, row).cells |= {
                column: (cell[0], cell[1 : 1 + _DIGITS], cell[1 + _DIGITS :])
                for column, cell in zip(columns, cells, strict=True)
                if cell
            }
    return found


def _slices(keys: int, rising: int) -> tuple[slice, ...]:
    return slice(keys), slice(keys, keys + rising), slice(keys + rising, None)


def _checksum(columns: Sequence[Column], sides: Sides, refer: Refer) -> str:
    digest = checksum.of_values({each.name: each.type for each in columns}, refer, sides.plan.state.columns)
    return f"SUBSTRING(SHA2({digest}, 256), 1, {_DIGITS})"


def _checksum_in_mysql(columns: Sequence[Column]) -> str:
    return f"LEFT({in_mysql.sha256(in_mysql.digest(columns, unfit_is_null=True))}, {_DIGITS})"


def _query(sides: Sides, columns: Sequence[Column], rising: Sequence[str]) -> str:
    def key_of(refer: Refer) -> list[str]:
        names = dict(zip((each.name for each in sides.identity), sides.key, strict=False))
        plain = checksum.digest(checksum.KEY_HASH, sides.key, refer)
        digest = _checksum(sides.identity, sides, lambda name: refer(names[name])) if sides.identity else plain
        return [digest, *map(refer, sides.key)]

    def cell(column: Column) -> str:
        verdict = sides.verdict(column)
        both = (_checksum([column], sides, refer) for refer in (ours, lambda name: f"({sides.held(name)})"))
        return f"CASE WHEN {is_there} AND {verdict} <> '=' THEN {verdict} || {' || '.join(both)} END"

    names, is_there = [each.name for each in columns], f"{theirs(sides.first_key)} IS NOT NULL"
    (our_digest, *our_key), (their_digest, *their_key) = key_of(ours), key_of(theirs)
    is_wrong = f"NOT ({is_there}) OR {sides.has_verdict('!', columns)}"
    of_ours = [f"CASE WHEN {is_wrong} THEN 0 ELSE 1 END", our_digest, "1", f"CASE WHEN {is_there} THEN 1 ELSE 0 END"]
    of_ours += [ours(READ_AT), *our_key, *map(ours, rising), *map(cell, columns)]
    of_theirs = ["0", their_digest, "0", "1", gone(DELETED_AT), *their_key, *["NULL"] * (len(rising) + len(columns))]
    return (
        f"SELECT {', '.join(of_ours)} FROM {sides.our_rows([*names, *rising])} AS ours "
        f"LEFT JOIN {sides.their_live_rows(names)} AS theirs ON {sides.same_key} "
        f"WHERE NOT ({is_there}) OR {sides.has_verdict('~!', columns)} "
        f"UNION ALL SELECT {', '.join(of_theirs)} FROM {with_ours(sides, [])} "
        f"WHERE {theirs(AGE)} = 1 AND NOT {theirs(IS_GONE)} AND {ours(sides.first_key)} IS NULL "
        f"AND {_may_be_named(sides)} "
        f"ORDER BY 1, {', '.join(str(6 + place) for place in range(len(sides.key)))} LIMIT {MOST_ROWS_NAMED}"
    )


@dataclass(frozen=True)
class Judge:
    sides: Sides
    tally: Tally
    verification: Report
    suspects: Suspects

    def settle(self, source: Source) -> Iterator[Difference]:
        rows = self.suspects.rows
        truths = self._in_mysql(source, rows) if self._can_look_up and rows else None
        for digest, row in rows.items():
            key = self._key_of(row.key)
            for column, wrong, kind in self._faults(row, truths, digest):
                name = self.sides.old.holders_of(column.name)[0].name if column else None
                yield Difference(kind=self._explained(kind, wrong, row, key), wrong=wrong, key=key, column=name)
        for each in self.suspects.doubled:
            yield Difference(kind="repeated row", wrong="old", key=self._key_of(each))

    def _explained(self, kind: Kind, wrong: Side, row: Row, key: Mapping[str, str] | None) -> Kind:
        is_no_fault = self._is_newer_than_old(row) if wrong == "old" else not self._is_our_fault(key)
        if kind == "lossy type" or not is_no_fault:
            return kind
        return "kept row" if wrong == "ours" and kind == "missed delete" and self.verification.kept else "lag"

    @property
    def _can_look_up(self) -> bool:
        """If not, the verification has to vouch for our copy."""
        identity = self.sides.identity
        return bool(identity) and not any(each.mask or each.type.form is Form.BINARY for each in identity)

    def _key_of(self, key: Sequence[Any]) -> dict[str, str] | None:
        if not self._can_look_up:
            return None
        values = zip(self.sides.identity, key, self.sides.key.values(), strict=True)
        return {column.source.name: "NULL" if value is None else as_text(value, type) for column, value, type in values}

    def _in_mysql(self, source: Source, rows: Mapping[str, Row]) -> dict[str, dict[Column, str]]:
        described, identity = self.sides.plan.described, self.sides.identity
        columns = list(dict.fromkeys(column for row in rows.values() for column in row.cells))
        selected = ", ".join(map(_checksum_in_mysql, [identity, *([each] for each in columns)]))
        keys = [tuple(key.values()) for row in rows.values() if None not in row.key and (key := self._key_of(row.key))]
        return {
            digest: dict(zip(columns, cells, strict=True))
            for condition in conditions_for(identity, keys)
            for digest, *cells in source.rows(
                f"SELECT {selected} FROM {described.relation} WHERE {all_of(described.table.where, condition)}"
            )
        }

    def _faults(
        self, row: Row, truths: Mapping[str, Mapping[Column, str]] | None, digest: str
    ) -> Iterator[tuple[Column | None, Side, Kind]]:
        unsettled: Side = "unknown" if self.verification.differences else "old"
        exists = row.is_in_ours if truths is None else digest in truths
        if not (exists and row.is_in_ours and row.is_in_old):
            wrong: Side = "old" if row.is_in_ours == exists else "ours" if row.is_in_old == exists else "both"
            yield None, unsettled if truths is None else wrong, "missing row" if exists else "missed delete"
            return
        for column, (verdict, our, old) in row.cells.items():
            truth = our if truths is None else truths[digest][column]
            wrong = unsettled if truths is None else "old" if our == truth else "ours" if old == truth else "both"
            yield column, wrong, "lossy type" if verdict == "~" and our == truth else "wrong value"

    def _is_our_fault(self, key: Mapping[str, str] | None) -> bool:
        """If not, MySQL has changed the row since our last load."""
        report = self.verification
        named = [[str(value) for value in each.key.values()] for each in report.examples]
        return bool(report.differences) and (not (report.pending and key) or list((key or {}).values()) in named)

    def _is_newer_than_old(self, row: Row) -> bool:
        """Whether MySQL changed the row after all that the old table has."""
        tally = self.tally
        for column in rising_columns(self.sides) if row.is_in_ours else ():
            value, newest = row.rising[column.name], tally.newest.get(column.name)
            if value is not None and newest is not None and value > newest:
                return True
        old_until = tally.synced_until or tally.agreed_until
        may_be_reread = not self.sides.plan.table.follows_log or row.seen_at in self.suspects.reread_at
        was_seen_to_change = not (row.is_in_ours and (may_be_reread or row.seen_at == tally.first_read_at))
        return bool(row.seen_at and old_until and was_seen_to_change and row.seen_at > old_until)

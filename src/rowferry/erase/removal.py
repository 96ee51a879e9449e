"""The statements that erase what a trace has found from one table of one copy."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

from rowferry.erase.copies import Copy
from rowferry.erase.search import NOTHING, Searcher, is_current
from rowferry.erase.tracing import Finding, Trace
from rowferry.names import DELETED_AT, READ_AT, SET_ASIDE, VALID_TO, former_names, super_name, without_ours
from rowferry.redshift import checksum
from rowferry.redshift.session import Target, Warehouse, literal, quote


@dataclass(frozen=True)
class Removal:
    copy: Copy
    table: Target
    deleted: str  # an SQL condition
    cleared: Mapping[str, list[str]]  # for each condition, the columns that are set to NULL in the rows that stay

    def statements(self) -> Iterator[str]:
        if self.deleted != NOTHING:
            yield f"DELETE FROM {self.table.sql} WHERE {self._own(self.deleted)}"
        for rows, names in self.cleared.items():
            values = [f"{quote(name)} = NULL" for name in names]
            if SET_ASIDE in self.copy.tables[self.table]:
                values.append(f"{SET_ASIDE} = CASE WHEN {_notes_any(names)} THEN NULL ELSE {SET_ASIDE} END")
            yield f"UPDATE {self.table.sql} SET {', '.join(values)} WHERE {self._own(rows)}"

    def count(self, warehouse: Warehouse) -> tuple[int, int]:
        """Returns the numbers of rows that are deleted, and of those that lose stale values."""
        deleted, cleared = (
            warehouse.count(self.table.sql, self._own(rows)) if rows != NOTHING else 0
            for rows in (self.deleted, self._staying(list(self.cleared)))
        )
        return deleted, cleared

    def notes(self, warehouse: Warehouse) -> Counter[str]:
        """Counts the notes on set-aside values that go."""
        noted = self._staying([f"{rows} AND {_notes_any(names)}" for rows, names in self.cleared.items()])
        return notes_in(warehouse, self.table, self._own(f"{self.deleted} OR {noted}"))

    def _staying(self, conditions: list[str]) -> str:
        return f"({' OR '.join(conditions)}) AND NOT {self.deleted}" if conditions else NOTHING

    def _own(self, condition: str) -> str:
        return self.copy.state.own(condition, self.table)


def plan_removals(trace: Trace, read_since: Mapping[Copy, datetime]) -> list[Removal]:
    """`read_since` has the copies in which the rows that stay have been read again."""
    removals = [
        each
        for family, finding in trace.findings.items()
        for copy in family.copies
        for each in _removals_from(trace.searcher, copy, finding, read_since.get(copy))
    ]
    trace.searcher.send()
    return removals


def _removals_from(searcher: Searcher, copy: Copy, finding: Finding, read_since: datetime | None) -> list[Removal]:
    if copy.is_anothers:
        return [Removal(copy, table, searcher.condition(copy, table, finding.deleted), {}) for table in copy.tables]

    def deleted(table: Target, current: str) -> str:
        gone, earlier = (
            searcher.condition(copy, table, each) for each in (finding.gone, finding.past + finding.naming)
        )
        if earlier == NOTHING:
            return gone
        return f"({gone} OR {earlier})" if current == NOTHING else f"({gone} OR {earlier} AND NOT ({current}))"

    def holders(table: Target, names: Iterable[str]) -> list[str]:
        return [holder for name in names for holder, _ in copy.holders_of(searcher.warehouse, table, name)]

    def unlinked(table: Target, current: str) -> Iterator[tuple[str, list[str]]]:
        for selection, columns in finding.unlinked:
            rows, names = searcher.condition(copy, table, [selection]), holders(table, columns)
            if names and rows != NOTHING:
                yield f"{rows} AND NOT ({current})", names

    def passed_on(table: Target) -> Iterator[tuple[str, list[str]]]:
        """Somebody else's past row may still name the person under a foreign key's other name."""
        ended = table.column(VALID_TO if VALID_TO in copy.tables[table] else DELETED_AT)
        for selection in finding.stale:
            found = ((name, copy.holders_of(searcher.warehouse, table, name)) for name in selection.columns)
            names = [holder for name, own in found for holder, loaded_as in own if loaded_as != name]
            if names and (rows := searcher.condition(copy, table, [selection])) != NOTHING:
                tests = f"({' OR '.join(f'{table.column(name)} IS NOT NULL' for name in names)})"
                yield f"{tests} AND {rows}" + f" AND {ended} IS NOT NULL" * is_current(copy, table), names

    def cleared(table: Target) -> Iterator[tuple[str, list[str]]]:
        stale = _stale_columns(copy, table)
        naming = [*finding.naming, *finding.stale, *(each for each, _ in finding.unlinked)]
        links = holders(table, (name for each in naming for name in each.columns))
        for selections, names in ((finding.past, stale), (naming, [name for name in stale if name in links])):
            if names and (rows := searcher.condition(copy, table, selections)) != NOTHING:
                tests = [f"{table.column(name)} IS NOT NULL" for name in names]
                tests += [_notes_any(names)] if SET_ASIDE in copy.tables[table] else []
                yield f"{rows} AND ({' OR '.join(tests)})", names

    removals, live = [], _live(copy, finding, read_since)
    for table, held in copy.tables.items():
        current = NOTHING
        if is_current(copy, table) and live != NOTHING:
            current = _open_versions(copy, table, live, read_since) if VALID_TO in held else live
        emptied = dict([*unlinked(table, current), *passed_on(table)])
        emptied |= cleared(table) if is_current(copy, table) else ()
        staying = NOTHING if has_to_be_copied_again(copy, finding) else current
        removals.append(Removal(copy, table, deleted(table, staying), emptied))
    return removals


def has_to_be_copied_again(copy: Copy, finding: Finding) -> bool:
    """With no key, a kept row cannot be told from one that MySQL still has. So both go, and a copy restores the one."""
    recorded = copy.state.recorded
    return bool(copy.follows_log and recorded.has_kept_rows and not recorded.key and finding.kept)


def notes_in(warehouse: Warehouse, table: Target, condition: str = "TRUE") -> Counter[str]:
    rows = f"{table.sql} WHERE {quote(SET_ASIDE)} IS NOT NULL AND ({condition})"
    return Counter(dict(warehouse.rows(f"SELECT {quote(SET_ASIDE)}, COUNT(*) FROM {rows} GROUP BY 1")))


def originals_of(notes: Counter[str]) -> set[str]:
    return {entry["original"] for note in +notes for entry in json.loads(note).values()}


def _live(copy: Copy, finding: Finding, read_since: datetime | None) -> str:
    """Returns SQL for those of the target's sought rows that are as MySQL has them."""
    target = copy.state.target
    if not (copy.described and target in copy.tables):
        return NOTHING
    is_live = f"{target.column(DELETED_AT)} IS NULL"
    if read_since:
        return (
            f"{is_live} AND {target.column(READ_AT)} IS NOT NULL AND {target.column(READ_AT)} >= {literal(read_since)}"
        )
    return is_live if copy.described.table.follows_log or finding.kept else NOTHING


def _open_versions(copy: Copy, history: Target, live: str, read_since: datetime | None) -> str:
    """A polled copy may have had a row that MySQL lacks under a key that it has. That row's version goes with it."""
    is_open, target, kept = f"{history.column(VALID_TO)} IS NULL", copy.state.target, copy.state.recorded.history
    if not (read_since and kept):
        return is_open
    ours, theirs = (
        checksum.digest(checksum.CHECKSUM, {name: copy.tables[table][name] for name in kept.key}, table.column)
        for table in (history, target)
    )
    return f"{is_open} AND {ours} IN (SELECT {theirs} FROM {target.sql} WHERE {copy.state.own(live)})"


def _stale_columns(copy: Copy, table: Target) -> list[str]:
    """Returns those that no run fills, so that their values are from some earlier time."""
    assert copy.described
    held, filled = copy.tables[table], copy.described.layout.staged_columns
    stale = [name for name in without_ours(held) if name not in filled]
    former = (each for name in without_ours(held) for each in former_names(name, held))
    return [*stale, *(name for name in map(super_name, stale) if name in held), *former]


def _notes_any(columns: list[str]) -> str:
    """Returns SQL for whether a row's note on set-aside values is about one of the columns."""
    entries = (json.dumps(name, ensure_ascii=False) + ": {" for name in columns)
    tests = [f"STRPOS(COALESCE({SET_ASIDE}, ''), {literal(each)}) > 0" for each in entries if "\\" not in each]
    return f"({' OR '.join(tests) or NOTHING})"

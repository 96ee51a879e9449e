"""Statements that leave only the changes which count in a `binlog` batch's temporary table, each with its true time."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from itertools import zip_longest

from more_itertools import chunked

from rowferry.load.merge import Merge
from rowferry.model.types import BIGINT
from rowferry.names import COMMITTED_AT, IS_DELETE, OWN_PREFIX, SEQUENCE
from rowferry.redshift.keys import exact_terms, exactly_equal
from rowferry.redshift.session import literal, quote
from rowferry.redshift.transaction import Statement

_RANGES_AT_ONCE = 500
_NEVER = datetime(9999, 1, 1, tzinfo=UTC)
_BESIDE = f"{OWN_PREFIX}_beside"
_IS_INFERRED = f"{IS_DELETE} AND MOD({SEQUENCE}, 2) = 1"  # of a dated change; its time is that of the cascade


def numbered_within(merge: Merge, start: int, end: int) -> str:
    return f"{merge.staged(SEQUENCE)} BETWEEN {start} AND {end - 1}"


def discarding(merge: Merge, ranges: Iterable[tuple[int, int]]) -> list[Statement]:
    conditions = chunked((numbered_within(merge, *each) for each in ranges), _RANGES_AT_ONCE)
    return [Statement(f"DELETE FROM {merge.table} WHERE {' OR '.join(some)}") for some in conditions]


def dropping_partial_rows(merge: Merge) -> list[Statement]:
    """Also drops each delete that such a row undoes in its transaction. A look-up or a resync gives the row."""
    returns_at = f"LEAD(CASE WHEN {IS_DELETE} IS NULL THEN {COMMITTED_AT} END)"
    undone = _dropping_deletes(merge, "undone", returns_at, f"{_BESIDE} = {COMMITTED_AT}")
    return [*undone, Statement(f"DELETE FROM {merge.table} WHERE {IS_DELETE} IS NULL")]


def deleting_returned_keys(merge: Merge, emptied: Sequence[tuple[int, datetime]]) -> list[Statement]:
    """Gives a TRUNCATE's delete to each key that is written after it. The resync finds the others gone."""
    key, statements = merge.key_names, []
    insert = f"INSERT INTO {merge.table} ({key}, {SEQUENCE}, {IS_DELETE}, {COMMITTED_AT})"
    for (number, at), following in zip_longest(emptied, emptied[1:]):
        among = numbered_within(merge, number, following[0]) if following else f"{SEQUENCE} > {number}"
        deletes = f"SELECT {key}, {number}, TRUE, {literal(at)} FROM {merge.table} WHERE {among}"
        statements.append(Statement(f"{insert} {deletes} GROUP BY {merge.key_terms}"))
    return statements


def dropping_needless_deletes(merge: Merge) -> list[Statement]:
    """A cascade did not remove a row that had already left, or that was written after it."""
    before = f"LAG(CASE WHEN {IS_DELETE} THEN {literal(_NEVER)} ELSE {COMMITTED_AT} END)"
    return _dropping_deletes(merge, "needless", before, f"{_IS_INFERRED} AND {_BESIDE} > {COMMITTED_AT}")


def redating(merge: Merge, commits: Iterable[tuple[int, int, datetime]]) -> list[Statement]:
    at, statements = quote(COMMITTED_AT), []
    for some in chunked(commits, _RANGES_AT_ONCE):
        cases = (f"WHEN {numbered_within(merge, start, end)} THEN {literal(time)}" for start, end, time in some)
        among = f"{at} IS NOT NULL AND NOT ({_IS_INFERRED}) AND {numbered_within(merge, some[0][0], some[-1][1])}"
        statements.append(
            Statement(f"UPDATE {merge.table} SET {at} = CASE {' '.join(cases)} ELSE {at} END WHERE {among}")
        )
    return statements


def keeping_last_changes(merge: Merge, *, also_before_deletes: bool) -> list[Statement]:
    """Leaves each key's last change. With `also_before_deletes`, a deleted key keeps its last values too."""
    sequence, last = merge.staged(SEQUENCE), merge.on("latest").staged
    terms = exact_terms(merge.rows.key_columns, merge.staged)
    listed = ", ".join(f"{term} AS term_{number}" for number, term in enumerate(terms))
    same = " AND ".join(f"{term} = {last(f'term_{number}')}" for number, term in enumerate(terms))
    among = f"NOT {merge.staged(IS_DELETE)}" if also_before_deletes else "TRUE"
    latest = f"SELECT {listed}, MAX({sequence}) AS number FROM {merge.table} WHERE {among} GROUP BY {', '.join(terms)}"
    return merge.unstaging_by("latest", latest, f"{same} AND {sequence} < {last('number')}")


def moving_deletes_to_list(merge: Merge) -> list[Statement]:
    deletes = f"FROM {merge.table} WHERE {merge.staged(IS_DELETE)}"
    terms = ", ".join(exact_terms(merge.rows.key_columns, merge.staged))
    keys = f"SELECT {', '.join(map(merge.staged, merge.rows.key))} {deletes} GROUP BY {terms}"
    return [merge.making("deleted", keys), Statement(f"DELETE {deletes}")]


def _dropping_deletes(merge: Merge, purpose: str, beside: str, condition: str) -> list[Statement]:
    """`beside` is a window function over the logged changes of a key. The condition has its value as `_BESIDE`."""
    paired = (
        f"SELECT *, {beside} OVER (PARTITION BY {merge.key_terms} ORDER BY {SEQUENCE}) AS {_BESIDE} "
        f"FROM {merge.table} WHERE {COMMITTED_AT} IS NOT NULL"
    )
    chosen = f"SELECT {merge.key_names}, {SEQUENCE} FROM ({paired}) AS paired WHERE {IS_DELETE} AND {condition}"
    same = exactly_equal(merge.rows.key_columns | {SEQUENCE: BIGINT}, merge.staged, merge.on(purpose).staged)
    return merge.unstaging_by(purpose, chosen, same)

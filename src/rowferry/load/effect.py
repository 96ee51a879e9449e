"""Counts the rows that a load adds, changes and deletes. That takes more queries, so a batch has to ask for it."""

from collections.abc import Collection

from rowferry.load.merge import Merge
from rowferry.model.types import MAX_COLUMNS
from rowferry.names import SOURCE, Refer, without_ours
from rowferry.redshift.keys import exact_terms
from rowferry.redshift.ledger import Effect
from rowferry.redshift.session import quote
from rowferry.redshift.transaction import RowCounts, Statement


def of_counts(counts: RowCounts) -> Effect:
    new = counts["written"] - counts["matched"]
    deleted = counts["before"] + new - counts["after"] if "before" in counts else counts["gone"]
    return Effect(new, counts["changed"], deleted + counts["withdrawn"])


def comparing_by_key(merge: Merge, key: Collection[str], matched: str) -> list[Statement]:
    """Counts the staged rows that the target has, and those of them that it has with other values."""
    if not (_is_wanted(merge) and merge.rows.statistics.rows):
        return []
    is_same = " AND ".join(
        f"({merge.same_key([name])} OR {merge.target.column(name)} IS NULL AND {merge.staged(name)} IS NULL)"
        for name in without_ours(merge.rows.columns)
    )
    # Grouped, since an adopted table may have a key twice.
    terms = ", ".join(exact_terms({name: merge.rows.columns[name] for name in key}, merge.staged))
    origin = f"{origin_of(merge, merge.staged)} AS origin"
    joined = f"FROM {merge.table}, {merge.target.sql} WHERE {matched} AND NOT {merge.is_flagged}"
    if 2 * len(merge.rows.columns) <= MAX_COLUMNS:
        pairs = f"SELECT {origin}, MIN(CASE WHEN {is_same} THEN 0 ELSE 1 END) AS differs {joined} GROUP BY 1, {terms}"
        sql = f"SELECT origin, COUNT(*), SUM(differs) FROM ({pairs}) AS pairs GROUP BY 1"
        return [Statement(sql, measures=("matched", "changed"))]

    # A join's result has no room for the columns of both sides, so its condition compares them.
    def counting(counts: str, condition: str) -> str:
        pairs = f"SELECT {origin} {joined} AND {condition} GROUP BY 1, {terms}"
        return f"SELECT origin, {counts} FROM ({pairs}) AS pairs GROUP BY 1"

    return [
        Statement(counting("COUNT(*), COUNT(*)", "TRUE"), measures=("matched", "changed")),
        Statement(counting("-COUNT(*)", is_same), measures=("changed",)),
    ]


def comparing_whole_rows(merge: Merge, columns: Collection[str], among: str) -> list[Statement]:
    """With no key, a changed row counts as one deleted and one new."""
    if not (_is_wanted(merge) and merge.rows.statistics.rows):
        return []
    held = (
        f"SELECT {origin_of(merge, merge.target.column)} AS origin, {merge.held_hash(columns)} AS digest, "
        f"COUNT(*) AS copies FROM {merge.target.sql} WHERE {among} AND NOT {merge.is_flagged} GROUP BY 1, 2"
    )
    staged = f"SELECT {merge.staged_hash(columns)} AS digest, COUNT(*) AS copies FROM {merge.table} GROUP BY 1"
    sql = (
        "SELECT origin, SUM(LEAST(held.copies, staged.copies)) "
        f"FROM ({held}) AS held JOIN ({staged}) AS staged ON held.digest = staged.digest GROUP BY 1"
    )
    return [Statement(sql, measures=("matched",))]


def counting_rewritten(merge: Merge, rows: str) -> list[Statement]:
    """For the target's own rows that are written again as they are. `rows` is what follows FROM."""
    sql = f"SELECT {origin_of(merge, quote)}, COUNT(*) FROM {rows} GROUP BY 1"
    return [Statement(sql, measures=("matched",))] if _is_wanted(merge) else []


def counting_around(merge: Merge, statements: list[Statement]) -> list[Statement]:
    """For statements that delete rows to write them again, and so cannot tell which are gone."""
    if not _is_wanted(merge):
        return statements
    live = merge.own(f"NOT {merge.is_flagged}")
    sql = f"SELECT {origin_of(merge, merge.target.column)}, COUNT(*) FROM {merge.target.sql} WHERE {live} GROUP BY 1"
    return [Statement(sql, measures=("before",)), *statements, Statement(sql, measures=("after",))]


def _is_wanted(merge: Merge) -> bool:
    return merge.rows.counts_effect and merge.state.has_rows


def origin_of(merge: Merge, refer: Refer) -> str:
    return refer(SOURCE) if merge.rows.origin else "CAST(NULL AS VARCHAR(1))"

"""Logged changes from before the table got its present key."""

from rowferry.load.merge import Merge
from rowferry.model.frozen import Frozen
from rowferry.names import COMMITTED_AT, IS_DELETE, OWN_PREFIX, SEQUENCE
from rowferry.redshift.keys import exact_terms, exactly_equal
from rowferry.redshift.transaction import Statement

_RETURNS_AT, _ENDED_BY = f"{OWN_PREFIX}_returns_at", f"{OWN_PREFIX}_ended_by"


class FormerKey(Frozen):
    """An update of a column that has since joined the key is staged as a delete and an insert. No row left by it."""

    columns: tuple[str, ...]
    up_to: int  # it identifies the rows of the changes up to this number

    def dropping_overwritten(self, merge: Merge, is_gone: str) -> list[Statement]:
        """Drops the values that such updates replaced, from the batch and from the target's rows that are gone."""
        table, moved, key = merge.table, merge.on("moved"), merge.key_names
        terms = ", ".join(exact_terms({name: merge.rows.columns[name] for name in self.columns}))
        written_at = f"CASE WHEN NOT {IS_DELETE} THEN {COMMITTED_AT} END"
        paired = (
            f"SELECT *, LEAD({written_at}) OVER (PARTITION BY {terms} ORDER BY {SEQUENCE}) AS {_RETURNS_AT} "
            f"FROM {table} WHERE {SEQUENCE} BETWEEN 1 AND {self.up_to}"
        )
        ended = (
            f"SELECT {SEQUENCE}, MIN(CASE WHEN {IS_DELETE} THEN {SEQUENCE} END) OVER (PARTITION BY {merge.key_terms} "
            f"ORDER BY {SEQUENCE} DESC ROWS UNBOUNDED PRECEDING) AS {_ENDED_BY} FROM {table} WHERE {SEQUENCE} > 0"
        )
        is_undone = f"{IS_DELETE} AND {_RETURNS_AT} = {COMMITTED_AT}"
        script = [
            f"DELETE FROM {table} WHERE {SEQUENCE} IN "
            f"(SELECT {SEQUENCE} FROM ({ended}) AS ended WHERE {_ENDED_BY} IN (SELECT {SEQUENCE} FROM {moved.table}))",
            f"DELETE FROM {moved.table} USING {table} "
            f"WHERE {exactly_equal(merge.rows.key_columns, moved.staged, merge.staged)}",
            f"DELETE FROM {merge.target.sql} USING {moved.table} "
            f"WHERE {moved.same_key(merge.rows.key)} AND NOT {merge.is_flagged} AND {is_gone}",
        ]
        listing = merge.making("moved", f"SELECT {key}, {SEQUENCE} FROM ({paired}) AS paired WHERE {is_undone}")
        return [listing, *map(Statement, script)]

"""Logged changes that are older than a resync of their table, which has the last word on the rows that MySQL has."""

from dataclasses import dataclass

from rowferry.load.merge import Merge
from rowferry.names import IS_DELETE, OWN_PREFIX, SEQUENCE
from rowferry.redshift.keys import exactly_equal
from rowferry.redshift.session import literal, quote
from rowferry.redshift.transaction import Statement

_FIRST, _LAST, _LAST_DELETE = (f"{OWN_PREFIX}_{name}" for name in ("first", "last", "last_delete"))


@dataclass(frozen=True)
class Outdated:
    """Rows that the resync has selected have numbers below zero, and logged changes above."""

    merge: Merge
    up_to: int  # the number of the last such change
    is_complete: bool  # the resync has selected every row, and not just those that differ
    lists_gone: bool  # it has staged the keys that only the target has

    @property
    def is_gone(self) -> str:
        """Whether MySQL lacks a row of the target, given that the batch does."""
        return "TRUE" if self.is_complete else self._is_listed if self.lists_gone else "FALSE"

    def leaving_gone_rows(self) -> list[Statement]:
        """Discards these changes, except those of rows that have left MySQL since, whose last values they hold."""
        merge, table, key = self.merge, self.merge.table, self.merge.key_names
        is_outdated = f"{merge.staged(SEQUENCE)} BETWEEN 1 AND {self.up_to}"
        selected = f"SELECT {key} FROM {table} WHERE {SEQUENCE} < 0"
        is_selected = exactly_equal(merge.rows.key_columns, merge.staged, merge.on("selected").staged)
        statements = merge.unstaging_by("selected", selected, f"{is_outdated} AND {is_selected}")
        if not self.is_complete:
            is_there = f"{merge.same_key(merge.rows.key)} AND NOT {merge.is_flagged}"
            if self.lists_gone:
                is_there += f" AND NOT {self._is_listed}"
            statements.append(merge.unstaging(f"{is_outdated} AND {is_there}"))
        if merge.rows.deletes == "flag":  # the log may have no delete for them
            deletes = f"SELECT {key}, {self.up_to}, TRUE FROM {table} WHERE {is_outdated} GROUP BY {merge.key_terms}"
            statements.append(Statement(f"INSERT INTO {table} ({key}, {SEQUENCE}, {IS_DELETE}) {deletes}"))
        return statements

    def counting_unlogged_deletes(self) -> Statement:
        """Counts the target's rows that are gone, though the log does not show their deletes."""
        merge = self.merge
        changes = (
            f"(SELECT {merge.key_names}, MIN({SEQUENCE}) AS {_FIRST}, MAX({SEQUENCE}) AS {_LAST}, "
            f"MAX(CASE WHEN {IS_DELETE} THEN {SEQUENCE} ELSE 0 END) AS {_LAST_DELETE} "
            f"FROM {merge.table} GROUP BY {merge.key_terms}) AS {merge.table}"
        )
        is_gone = f"COALESCE({_FIRST}, 1) > 0" if self.is_complete else self._is_listed
        is_unlogged = f"({_LAST} IS NULL OR {_LAST} <= {self.up_to} AND {_LAST_DELETE} < {_LAST})"
        same_key = merge.same_key(merge.rows.key)
        origin = literal(merge.rows.origin) if merge.rows.origin else "CAST(NULL AS VARCHAR(1))"
        return Statement(
            f"SELECT {origin}, COUNT(*) FROM {merge.target.sql} LEFT JOIN {changes} ON {same_key} "
            f"WHERE {merge.own(f'NOT {merge.is_flagged}')} AND {is_gone} AND {is_unlogged}",
            measures=("unlogged",),
        )

    @property
    def _is_listed(self) -> str:
        merge = self.merge
        return f"{merge.held_hash(merge.rows.key)} IN (SELECT row_identity FROM {quote(merge.names('gone'))})"

"""The SQL that fills `<table>_deleted`."""

from collections.abc import Mapping
from dataclasses import dataclass

from rowferry.load.merge import Merge
from rowferry.model.state import Frozen
from rowferry.model.types import WarehouseType
from rowferry.model.window import TICK
from rowferry.names import COMMITTED_AT, DELETED_AT, IS_DELETE, OWN_PREFIX, SEQUENCE
from rowferry.redshift import ddl
from rowferry.redshift.session import literal, quote
from rowferry.redshift.target import companion_of
from rowferry.redshift.transaction import Statement

_NEXT, _NEXT_AT, _NEXT_IS_DELETE, _RANK = (f"{OWN_PREFIX}_{n}" for n in ("next", "next_at", "next_is_delete", "rank"))


class FormerColumn(Frozen):
    """A column that has left the source since the last load. Only the archive and the history take its values."""

    type: WarehouseType
    up_to: int = 0  # the changes up to this number have it


def sweeping(merge: Merge) -> list[Statement]:
    """Takes the flagged rows out of the target."""
    flagged = f"{merge.target.sql} WHERE {merge.is_flagged}"
    moving = [_inserting(merge, _held_values(merge), flagged)] if merge.rows.deletes == "archive" else []
    return [*moving, Statement(f"DELETE FROM {flagged}")]


@dataclass(frozen=True)
class Departures:
    """Archives a row each time the log shows it leave, though its key may come back within the same batch.

    A row's last values are those of the change before its delete or, if the batch has none, those in the target.
    """

    merge: Merge
    replayed_up_to: int  # the target may already show the changes up to this number, so only a key's last one counts
    outdated_up_to: int  # a row that was last written up to here may have left with no delete in the log
    former: Mapping[str, FormerColumn]

    def before_writes(self) -> list[Statement]:
        merge = self.merge
        overwritten = f"{merge.target.sql}, {self._departed} WHERE {merge.same_key(merge.rows.key)} AND {IS_DELETE}"
        return [
            Statement(f"CREATE TEMP TABLE {quote(merge.names('departed'))} AS {self._last_values()}"),
            _inserting(merge, _held_values(merge) | self._deleted_at, overwritten),
        ]

    def after_writes(self) -> list[Statement]:
        merge, target, same_key = self.merge, self.merge.target, self.merge.same_key(self.merge.rows.key)
        held, archive = _held_values(merge), merge.state.companions["deleted"]
        kept = {name: held[name] for name in merge.state.columns_besides(merge.rows.columns)}
        for name, column in ((name, each) for name, each in self.former.items() if name in kept):
            logged = ddl.converted(merge.staged(name), column.type, archive[name])
            kept[name] = f"CASE WHEN {SEQUENCE} <= {column.up_to} THEN {logged} ELSE {kept[name]} END"
        staged = {n: ddl.converted(merge.staged(n), type, archive[n]) for n, type in merge.rows.columns.items()}
        never_arrived = f"{target.column(merge.rows.key[0])} IS NULL AND {SEQUENCE} > {self.replayed_up_to}"
        has_left = f"({_NEXT_IS_DELETE} OR {merge.is_flagged} OR {never_arrived})" if self.outdated_up_to else "TRUE"
        joined = f" LEFT JOIN {target.sql} ON {same_key}" if kept or self.outdated_up_to else ""
        rows = f"{self._departed}{joined} WHERE NOT {IS_DELETE} AND {has_left}"
        return [
            _inserting(merge, kept | staged | self._deleted_at, rows),
            Statement(f"DELETE FROM {target.sql} USING {self._departed} WHERE {same_key} AND {merge.is_flagged}"),
        ]

    def _last_values(self) -> str:
        """Selects each change that may hold a row's last values. A delete stands for the row in the target."""
        merge, leading = self.merge, quote(self.merge.rows.key[0])
        in_order = f"OVER (PARTITION BY {merge.key_terms} ORDER BY {SEQUENCE})"
        among = f"{SEQUENCE} > 0"
        if not self.outdated_up_to:  # spares a sort of the whole batch
            among += f" AND {leading} IN (SELECT {leading} FROM {merge.table} WHERE {IS_DELETE})"
        paired = (
            f"SELECT *, LEAD({SEQUENCE}) {in_order} AS {_NEXT}, LEAD({COMMITTED_AT}) {in_order} AS {_NEXT_AT} "
            f"FROM {merge.table} WHERE {among}"
        )
        # A looked-up row has no time, and may show a later change. A delete that its transaction undoes is an update.
        counts = (
            f"{_NEXT} IS NULL OR {_NEXT} > {self.replayed_up_to} AND {COMMITTED_AT} IS NOT NULL "
            f"AND (NOT {IS_DELETE} OR {_NEXT_AT} IS NULL OR {_NEXT_AT} <> {COMMITTED_AT})"
        )
        steps = (
            f"SELECT *, LEAD({IS_DELETE}) {in_order} AS {_NEXT_IS_DELETE}, ROW_NUMBER() {in_order} AS {_RANK} "
            f"FROM ({paired}) AS paired WHERE {counts}"
        )
        is_last = f"COALESCE({_NEXT_IS_DELETE}, {SEQUENCE} <= {self.outdated_up_to})"
        return f"SELECT * FROM ({steps}) AS steps WHERE CASE WHEN {IS_DELETE} THEN {_RANK} = 1 ELSE {is_last} END"

    @property
    def _departed(self) -> str:
        return self.merge.in_place_of_rows("departed")

    @property
    def _deleted_at(self) -> dict[str, str]:
        return {DELETED_AT: literal(self.merge.rows.read_at + TICK)}


def _held_values(merge: Merge) -> dict[str, str]:
    archive, held = merge.state.companions["deleted"], sorted(merge.state.columns.items())
    return {n: ddl.converted(merge.target.column(n), type, archive[n]) for n, type in held if n in archive}


def _inserting(merge: Merge, values: dict[str, str], relation: str) -> Statement:
    archive, names = companion_of(merge.target, "deleted"), ", ".join(map(quote, values))
    return Statement(f"INSERT INTO {archive.sql} ({names}) SELECT {', '.join(values.values())} FROM {relation}")

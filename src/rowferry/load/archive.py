"""The SQL that fills `<table>_deleted`."""

from collections.abc import Mapping
from dataclasses import dataclass

from rowferry.load.merge import Merge, inserting
from rowferry.model.frozen import Frozen
from rowferry.model.types import WarehouseType
from rowferry.model.window import TICK
from rowferry.names import COMMITTED_AT, DELETED_AT, IS_DELETE, OWN_PREFIX, SEQUENCE, SOURCE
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

    def in_one_statement(self) -> Statement:
        """For a batch that holds only the log's changes, and fills all of the target's columns."""
        merge, departed = self.merge, self.merge.on("departed", self._last_values())
        held, staged = _held_values(merge) | self._deleted_at, self._staged_values(departed) | self._deleted_at
        from_target, from_batch = (
            ", ".join(f"{values.get(name, 'NULL')} AS {quote(name)}" for name in held) for values in (held, staged)
        )
        rows = (
            f"(SELECT {from_target} FROM {_overwritten(departed)} "
            f"UNION ALL SELECT {from_batch} FROM {departed.table} WHERE NOT {IS_DELETE}) AS gone"
        )
        counted = f"SELECT {quote(SOURCE)}, COUNT(*) FROM {rows} GROUP BY 1"
        return Statement(_inserting(merge, {name: quote(name) for name in held}, rows).sql, "archived", counted)

    def before_writes(self) -> list[Statement]:
        merge = self.merge
        return [
            merge.making("departed", self._last_values()),
            _inserting(merge, _held_values(merge) | self._deleted_at, _overwritten(merge.on("departed"))),
        ]

    def after_writes(self) -> list[Statement]:
        merge, target = self.merge.on("departed"), self.merge.target
        held, archive = _held_values(merge), merge.state.companions["deleted"]
        same_key = merge.same_key_in_bounds()
        kept = {name: held[name] for name in merge.state.columns_besides(merge.rows.columns)}
        for name, column in ((name, each) for name, each in self.former.items() if name in kept):
            logged = ddl.converted(merge.staged(name), column.type, archive[name])
            kept[name] = f"CASE WHEN {SEQUENCE} <= {column.up_to} THEN {logged} ELSE {kept[name]} END"
        never_arrived = f"{target.column(merge.rows.key[0])} IS NULL AND {SEQUENCE} > {self.replayed_up_to}"
        has_left = f"({_NEXT_IS_DELETE} OR {merge.is_flagged} OR {never_arrived})" if self.outdated_up_to else "TRUE"
        joined = f" LEFT JOIN {target.sql} ON {same_key}" if kept or self.outdated_up_to else ""
        rows = f"{merge.table}{joined} WHERE NOT {IS_DELETE} AND {has_left}"
        return [
            _inserting(merge, kept | self._staged_values(merge) | self._deleted_at, rows),
            Statement(f"DELETE FROM {target.sql} USING {merge.table} WHERE {same_key} AND {merge.is_flagged}"),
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

    def _staged_values(self, departed: Merge) -> dict[str, str]:
        archive = departed.state.companions["deleted"]
        return {n: ddl.converted(departed.staged(n), type, archive[n]) for n, type in departed.rows.columns.items()}

    @property
    def _deleted_at(self) -> dict[str, str]:
        return {DELETED_AT: literal(self.merge.rows.read_at + TICK)}


def _overwritten(departed: Merge) -> str:
    """The target's rows that a key's first change deletes, as what follows FROM."""
    return f"{departed.target.sql}, {departed.table} WHERE {departed.same_key_in_bounds()} AND {IS_DELETE}"


def _held_values(merge: Merge) -> dict[str, str]:
    archive, held = merge.state.companions["deleted"], sorted(merge.state.columns.items())
    return {n: ddl.converted(merge.target.column(n), type, archive[n]) for n, type in held if n in archive}


def _inserting(merge: Merge, values: dict[str, str], relation: str) -> Statement:
    return Statement(inserting(companion_of(merge.target, "deleted"), values, relation))

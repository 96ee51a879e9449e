"""Gives a new column its values in the target's rows, so that the table need not be copied again."""

from collections.abc import Mapping
from dataclasses import dataclass

from more_itertools import map_reduce

from rowferry.load.merge import Merge
from rowferry.model.frozen import Frozen
from rowferry.names import IS_DELETE, OWN_PREFIX, READ_AT, SEQUENCE, super_name
from rowferry.redshift import ddl
from rowferry.redshift.keys import exactly_equal
from rowferry.redshift.session import literal, quote
from rowferry.redshift.transaction import Statement

FILLING = 0  # the number of the staged rows that have only a key and the new columns
_LAST = f"{OWN_PREFIX}_last"


class Fill(Frozen):
    up_to: int = 0  # the logged changes up to this number lack its values
    twin: str | None = None  # the target's column that has them; if None, staged rows do


@dataclass(frozen=True)
class Filling:
    merge: Merge
    fills: Mapping[str, Fill]
    is_by_key: bool  # otherwise one staged row has the values for all

    def before_writes(self) -> list[Statement]:
        if not self.fills:
            return []
        merge = self.merge
        last = f"SELECT {merge.key_names}, MAX({SEQUENCE}) AS {_LAST} FROM {merge.table} WHERE NOT {IS_DELETE}"
        return [*self._taking_values(), merge.making("written", f"{last} GROUP BY {merge.key_terms}")]

    def after_writes(self) -> list[Statement]:
        """One statement for each ALTER. It stamps the rows, so that history sees them."""
        merge, written, statements = self.merge, self.merge.on("written"), []
        for (up_to, _), names in self._by_statement().items():
            has_them = f"{written.same_key(merge.rows.key)} AND ({_LAST} > {up_to} OR MOD({_LAST}, 2) = 1)"
            lacks_them = f"NOT EXISTS (SELECT 1 FROM {written.table} WHERE {has_them})"
            statements.append(self._updating(names, {READ_AT: literal(merge.rows.read_at)}, lacks_them))
        return statements

    def of_leaving_rows(self) -> list[Statement]:
        """A row that a cascade removes after the ALTER had the constants, though neither copy nor log shows them."""
        merge, statements = self.merge, list[Statement]()
        previous = f"LAG({SEQUENCE}) OVER (PARTITION BY {merge.key_terms} ORDER BY {SEQUENCE}) AS {_LAST}"
        paired = f"(SELECT {merge.key_names}, {SEQUENCE}, {IS_DELETE}, {previous} FROM {merge.table}) AS paired"
        for (up_to, from_twins), names in self._by_statement().items():
            if from_twins or self.is_by_key:
                continue
            leaving, among = merge.on(f"leaving_{len(statements)}"), f"{SEQUENCE} > {up_to} AND {IS_DELETE}"
            keys = f"SELECT * FROM {paired} WHERE {among} AND COALESCE({_LAST}, 0) <= {up_to}"
            was_not_logged = f"{leaving.same_key(merge.rows.key)} AND {leaving.staged(_LAST)} IS NULL"
            same_key = exactly_equal(merge.rows.key_columns, merge.staged, leaving.staged)
            was_last = f"{same_key} AND {leaving.staged(_LAST)} = {merge.staged(SEQUENCE)}"
            statements += [
                merge.making(leaving.purpose, keys),
                self._updating(names, {}, f"EXISTS (SELECT 1 FROM {leaving.table} WHERE {was_not_logged})"),
                self._updating_staged(names, f"EXISTS (SELECT 1 FROM {leaving.table} WHERE {was_last})"),
            ]
        return statements

    def without_key(self) -> list[Statement]:
        """Rows are matched by their values, so the target's and the earlier logged ones are filled before that."""
        statements = self._taking_values()
        for (up_to, from_twins), names in self._by_statement().items():
            statements.append(self._updating(names, {}))
            if not from_twins:
                statements.append(self._updating_staged(names, f"{self.merge.staged(SEQUENCE)} <= {up_to}"))
        return statements

    def _updating_staged(self, names: list[str], condition: str) -> Statement:
        filling = self.merge.on("filling")
        values = ", ".join(f"{quote(name)} = {filling.staged(name)}" for name in names)
        return Statement(f"UPDATE {self.merge.table} SET {values} FROM {filling.table} WHERE {condition}")

    def _taking_values(self) -> list[Statement]:
        merge, is_filling = self.merge, f"{SEQUENCE} = {FILLING}"
        if not (staged := [name for name, fill in self.fills.items() if not fill.twin]):
            return []
        values = f"SELECT {', '.join(map(quote, (*merge.rows.key, *staged)))} FROM {merge.table} WHERE {is_filling}"
        return [merge.making("filling", values), Statement(f"DELETE FROM {merge.table} WHERE {is_filling}")]

    def _by_statement(self) -> Mapping[tuple[int, bool], list[str]]:
        return map_reduce(self.fills, lambda name: (self.fills[name].up_to, bool(self.fills[name].twin)))

    def _updating(self, names: list[str], stamp: Mapping[str, str], *conditions: str) -> Statement:
        merge, target, held = self.merge, self.merge.target, self.merge.state.columns
        filling, from_twins = merge.on("filling"), bool(self.fills[names[0]].twin)
        values, differs = dict(stamp), []
        for name in names:
            twin = self.fills[name].twin
            value, type = (
                (target.column(twin), held[twin]) if twin else (filling.staged(name), merge.rows.columns[name])
            )
            values[name] = ddl.converted(value, type, held[name])
            values |= {super_name(name): ddl.parsed(value, type)} if super_name(name) in held else {}
            differs += [f"{target.column(name)} IS NOT NULL", f"{value} IS NOT NULL"]
        rows = [f"NOT {merge.is_flagged}", f"({' OR '.join(differs)})"]
        rows += [filling.same_key(merge.rows.key)] if self.is_by_key and not from_twins else []
        assignments = ", ".join(f"{quote(name)} = {value}" for name, value in values.items())
        source, condition = "" if from_twins else f" FROM {filling.table}", " AND ".join([*rows, *conditions])
        return Statement(f"UPDATE {target.sql} SET {assignments}{source} WHERE {merge.own(condition)}")

"""The SQL that keeps `<table>_history`. Each change is first put down as a step: a key, a time, and a row or none."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial

from rowferry.load.merge import Merge
from rowferry.model.schema import Columns
from rowferry.model.types import BIGINT, BOOLEAN, TIMESTAMP
from rowferry.names import (
    COMMITTED_AT,
    DELETED_AT,
    GAP_AFTER,
    GAP_BEFORE,
    IS_DELETE,
    OWN_PREFIX,
    READ_AT,
    SEQUENCE,
    VALID_FROM,
    VALID_TO,
    VERSION,
    Refer,
)
from rowferry.redshift import checksum, ddl
from rowferry.redshift.keys import exact_terms, exactly_equal
from rowferry.redshift.session import Target, literal, quote
from rowferry.redshift.target import companion_of
from rowferry.redshift.transaction import Statement

HISTORY_COLUMNS = {VALID_FROM: TIMESTAMP, VALID_TO: TIMESTAMP, VERSION: BIGINT, GAP_BEFORE: BOOLEAN, GAP_AFTER: BOOLEAN}
_LOGGED, _UNTIL = f"{OWN_PREFIX}_logged", f"{OWN_PREFIX}_until"
_AT, _NEXT, _DIGEST, _PREVIOUS, _RANK = (f"{OWN_PREFIX}_{n}" for n in ("at", "next", "digest", "previous", "rank"))


@dataclass(frozen=True)
class History:
    merge: Merge
    identity: Sequence[str]  # the key, and in `window` mode the cursor
    former: Columns = field(default_factory=dict)  # staged columns that have left the source

    def taking_logged(self, *, has_gaps: bool) -> list[Statement]:
        """A change that leaves the copied columns as they were makes no version."""
        return self._taking(self._logged_steps(self._is_current), has_gaps)

    def taking_logged_in_place(self) -> list[Statement]:
        """The same with no temporary table. The INSERT finds the same steps as the UPDATE, which has ended versions."""
        merge, history = self.merge, self._table
        just_ended = f"{history.column(VALID_TO)} = GREATEST({history.column(VALID_FROM)}, {quote(_LOGGED, _UNTIL)})"
        steps = self._logged_steps(f"({self._is_current} OR {quote(_LOGGED, _UNTIL)} IS NOT NULL AND {just_ended})")
        keys = f"SELECT {self._converted(merge.staged, self._staged)(self.identity[0])} FROM {merge.table}"
        return list(map(Statement, self._versions(f"({steps}) AS steps", keys, has_gaps=False)))

    def catching_up(self, at: datetime, *, on_all_rows: bool) -> list[Statement]:
        """Makes the current versions equal the target's rows: all, or those that this load wrote or flagged."""
        target, history, state = self.merge.target, self._table, self.merge.state
        held = self._converted(target.column, state.columns)
        same_row, is_live = self._same_row(history.column, held), f"{target.column(DELETED_AT)} IS NULL"
        closing = self._closing(literal(at), has_gaps=True)
        if on_all_rows:
            chosen = self.merge.own(is_live)
            is_there = f"EXISTS (SELECT 1 FROM {target.sql} WHERE {same_row} AND {is_live})"
            closing += f" WHERE {self._is_current} AND NOT {is_there}"
        else:
            chosen = self.merge.own(f"{is_live} AND {target.column(READ_AT)} = {literal(self.merge.rows.read_at)}")
            closing += f" FROM {target.sql} WHERE {self._is_current} AND {same_row} AND NOT {is_live}"
        differs = f"{self._digest(history.column, self._columns)} <> {self._digest(target.column, state.columns)}"
        changed = (
            f"SELECT {self._values(target.column, state.columns)}, {literal(at)}, FALSE FROM {target.sql} "
            f"LEFT JOIN {history.sql} ON {same_row} AND {self._is_current} "
            f"WHERE {chosen} AND ({history.column(VALID_FROM)} IS NULL OR {differs})"
        )
        return [Statement(closing), *self._taking(changed, has_gaps=True)]

    def closing_absent(self, among: str, at: datetime) -> Statement:
        """Ends those of these current versions whose row the target lacks."""
        target = self.merge.target
        same_row = self._same_row(self._table.column, self._converted(target.column, self.merge.state.columns))
        is_absent = f"NOT EXISTS (SELECT 1 FROM {target.sql} WHERE {same_row})"
        return Statement(f"{self._closing(literal(at), True)} WHERE {self._is_current} AND {among} AND {is_absent}")

    def _logged_steps(self, was_current: str) -> str:
        """Takes the last change of each key in each transaction, which its time identifies."""
        merge, types, logged = self.merge, self._staged, partial(quote, _LOGGED)
        rank = f"ROW_NUMBER() OVER (PARTITION BY {merge.key_terms}, {COMMITTED_AT} ORDER BY {SEQUENCE} DESC)"
        counts = f"{COMMITTED_AT} IS NOT NULL" + (f" AND NOT {IS_DELETE}" if merge.rows.deletes == "keep" else "")
        changes = f"(SELECT *, {rank} AS {_RANK} FROM {merge.table} WHERE {counts}) AS ranked WHERE {_RANK} = 1"
        digested = f"SELECT *, CASE WHEN {IS_DELETE} THEN '' ELSE {self._digest(quote, types)} END AS {_DIGEST}"
        in_order = f"OVER (PARTITION BY {merge.key_terms} ORDER BY {COMMITTED_AT})"
        paired = f"SELECT *, LAG({_DIGEST}) {in_order} AS {_PREVIOUS} FROM ({digested} FROM {changes}) AS digested"
        differing = (
            f"SELECT *, LEAD({COMMITTED_AT}) {in_order} AS {_UNTIL} FROM ({paired}) AS paired "
            f"WHERE {_PREVIOUS} IS NULL OR {_DIGEST} <> {_PREVIOUS}"
        )
        history, converted = self._table, self._converted(logged, types)
        same_row = self._same_row(history.column, converted)
        is_same = f"{_DIGEST} = {self._digest(history.column, self._columns)}"
        # The CASE keeps the planner from joining on the digests too, for which it would hash every version.
        is_no_change = (
            f"{same_row} AND {was_current} AND CASE WHEN {_PREVIOUS} IS NULL AND {same_row} THEN {is_same} END"
        )
        return (
            f"SELECT {', '.join(f'{converted(name)} AS {quote(name)}' for name in types)}, "
            f"{COMMITTED_AT} AS {_AT}, {IS_DELETE} FROM ({differing}) AS {_LOGGED} "
            f"LEFT JOIN {history.sql} ON {is_no_change} WHERE {history.column(VALID_FROM)} IS NULL"
        )

    def _taking(self, query: str, has_gaps: bool) -> list[Statement]:
        name, columns = self.merge.names("steps"), {name: self._columns[name] for name in self._staged}
        script = [
            ddl.create_temporary(name, columns | {_AT: TIMESTAMP, IS_DELETE: BOOLEAN}, self.merge.rows.distkey),
            f"INSERT INTO {quote(name)} {query}",
            *self._versions(quote(name), f"SELECT {quote(self.identity[0])} FROM {quote(name)}", has_gaps=has_gaps),
            f"DROP TABLE {quote(name)}",
        ]
        return list(map(Statement, script))

    def _versions(self, steps: str, keys: str, *, has_gaps: bool) -> list[str]:
        """Ends the current versions and adds the new. `keys` selects at least the steps' first key column."""
        history, gap = self._table, str(has_gaps).upper()
        key, grouped = ", ".join(map(quote, self.identity)), self._terms(quote)
        step, first, past = (partial(quote, alias) for alias in ("step", "first_step", "past"))
        firsts = f"(SELECT {key}, MIN({_AT}) AS {_AT} FROM {steps} GROUP BY {grouped}) AS first_step"
        numbered = f"(SELECT *, LEAD({_AT}) OVER (PARTITION BY {grouped} ORDER BY {_AT}) AS {_NEXT} FROM {steps})"
        leading = quote(self.identity[0])
        pasts = (
            f"(SELECT {key}, MAX({VERSION}) AS {VERSION}, MAX({VALID_TO}) AS {VALID_TO} FROM {history.sql} "
            f"WHERE {leading} IN ({keys}) GROUP BY {grouped})"
        )
        has_next = f"{_NEXT} IS NOT NULL"
        number = f"ROW_NUMBER() OVER (PARTITION BY {self._terms(step)} ORDER BY {_AT})"
        # Whatever the clocks have done, a version never begins before the last one has ended.
        values = {name: step(name) for name in self._staged} | {
            VALID_FROM: f"GREATEST({_AT}, {past(VALID_TO)})",
            VALID_TO: f"CASE WHEN {has_next} THEN GREATEST({_NEXT}, {past(VALID_TO)}) END",
            VERSION: f"COALESCE({past(VERSION)}, 0) + {number}",
            GAP_BEFORE: gap,
            GAP_AFTER: f"{has_next} AND {gap}",
        }
        return [
            f"{self._closing(first(_AT), has_gaps)} FROM {firsts} "
            f"WHERE {self._is_current} AND {self._same_row(history.column, first)}",
            f"INSERT INTO {history.sql} ({', '.join(map(quote, values))}) SELECT {', '.join(values.values())} "
            f"FROM {numbered} AS step LEFT JOIN {pasts} AS past ON {self._same_row(step, past)} WHERE NOT {IS_DELETE}",
        ]

    @property
    def _table(self) -> Target:
        return companion_of(self.merge.target, "history")

    @property
    def _columns(self) -> Columns:
        return self.merge.state.companions["history"]

    @property
    def _staged(self) -> Columns:
        return self.merge.rows.columns | {name: type for name, type in self.former.items() if name in self._columns}

    @property
    def _is_current(self) -> str:
        return self.merge.own(f"{self._table.column(VALID_TO)} IS NULL", self._table)

    def _closing(self, at: str, has_gaps: bool) -> str:
        until = f"GREATEST({self._table.column(VALID_FROM)}, {at})"
        return f"UPDATE {self._table.sql} SET {VALID_TO} = {until}, {GAP_AFTER} = {str(has_gaps).upper()}"

    def _converted(self, refer: Refer, types: Columns) -> Refer:
        return lambda name: ddl.converted(refer(name), types[name], self._columns[name])

    def _values(self, refer: Refer, types: Columns) -> str:
        return ", ".join(map(self._converted(refer, types), self._staged))

    def _terms(self, refer: Refer) -> str:
        return ", ".join(exact_terms({name: self._columns[name] for name in self.identity}, refer))

    def _same_row(self, left: Refer, right: Refer) -> str:
        conditions = []
        for name in self.identity:
            equal = exactly_equal({name: self._columns[name]}, left, right)
            both_null = f"{left(name)} IS NULL AND {right(name)} IS NULL"  # only a cursor can be
            conditions.append(equal if name in self.merge.rows.key else f"({equal} OR {both_null})")
        return " AND ".join(conditions)

    def _digest(self, refer: Refer, types: Columns) -> str:
        return checksum.of_values(self._staged, refer, types)

"""Carries into our companions the deleted rows and past versions that only the old table has, and out again."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

from rowferry.load import companions
from rowferry.load.merge import inserting
from rowferry.model.schema import Columns, holding_both
from rowferry.model.types import BOOLEAN, TIMESTAMP
from rowferry.names import (
    CARRIED,
    DELETED_AT,
    FIRST_SEEN,
    GAP_AFTER,
    GAP_BEFORE,
    OWN_PREFIX,
    VALID_FROM,
    VALID_TO,
    VERSION,
    Companion,
)
from rowferry.redshift.alter import Alteration
from rowferry.redshift.keys import exact_terms
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import TargetState, companion_of
from rowferry.redshift.transaction import Statement
from rowferry.servers import Servers
from rowferry.takeover.sides import GONE_AT, IS_GONE, START, SYNCED, UNTIL, Sides, theirs
from rowferry.takeover.tally import Tally, only_there, with_ours

_FIRST = f"{OWN_PREFIX}_first"
_IN_HISTORY = {CARRIED: BOOLEAN, FIRST_SEEN: TIMESTAMP}


@dataclass(frozen=True)
class _Subquery(Target):
    """Stands where a table would: `schema` is its SQL, and `table` its alias."""

    @property
    def sql(self) -> str:
        return f"({self.schema}) AS {self.table}"

    def column(self, name: str) -> str:
        return quote(self.table, name)

    def __str__(self) -> str:
        return "the old table"


def why_nothing_is_carried(sides: Sides) -> str | None:
    table = sides.plan.table
    if table.filters_rows:
        return "nothing can tell whether they would match `where`"
    is_unwanted = table.deletes in ("remove", "keep") and table.mode != "replace"
    return f"the config says `deletes: {table.deletes}`" if is_unwanted else None


def _can_date_back(sides: Sides) -> bool:
    has_history = sides.plan.table.history and "history" in sides.plan.state.companions
    return bool(sides.old.has_versions and sides.identity and has_history)


def _carries_versions(sides: Sides) -> bool:
    return _can_date_back(sides) and not sides.plan.table.filters_rows


def count_versions(warehouse: Warehouse, sides: Sides) -> int:
    """Includes those that only date our first version back."""
    return warehouse.count(_versions(sides, []).sql) if _carries_versions(sides) else 0


def widened(sides: Sides, tally: Tally) -> Columns:
    """Our type for each column, or a wider one where an old value needs it."""
    types = {name: sides.plan.state.columns[name] for name in sides.types}
    for name in tally.columns_with("unfit") | tally.columns_with("rounded"):
        old, new = sides.types[name][0], types[name]
        types[name] = (holding_both(new, old) if old.form is new.form else None) or new
    return types


@contextmanager
def carrying(
    servers: Servers, warehouse: Warehouse, sides: Sides, tally: Tally
) -> Iterator[tuple[dict[Companion, Alteration], list[Statement]]]:
    """The statements look again for what our tables lack, so loads may come before them."""
    state, batch, types = sides.plan.state, sides.plan.batch(""), widened(sides, tally)
    alterations, statements, now = dict[Companion, Alteration](), list[str](), literal(state.clock)
    key = zip(sides.identity, sides.key, strict=False) if sides.old.has_lossy_key else ()
    whole_key = {column.name: name for column, name in key}
    types = {**types, **{name: each.type for name, each in sides.apart.items()}}

    def insert(companion: Companion, rows: _Subquery, own: Mapping[str, str], more: Columns) -> None:
        alterations[companion] = companions.plan_holding(warehouse, state, batch, companion, {**more, **types})
        held, values = alterations[companion].columns, {**own, CARRIED: "TRUE"}
        hashes = stack.enter_context(sides.hashing(servers, warehouse, rows, {name: name for name in sides.hashed}))
        for name, (old, new) in sides.types.items():
            value = (rows.column(whole_key[name]), new) if name in whole_key else (rows.column(name), old)
            values[name] = hashes[name].value if name in hashes else sides.casts(*value, sides.marked(name, held[name]))
        values |= {name: sides.casts(rows.column(name), each.type, held[name]) for name, each in sides.apart.items()}
        joins = "".join(each.joining for each in hashes.values())
        statements.append(inserting(companion_of(state.target, companion), values, rows.sql + joins))

    with ExitStack() as stack:
        if tally.only_there and not why_nothing_is_carried(sides):
            archived = {name: type for name, type in state.columns.items() if not name.startswith(OWN_PREFIX)}
            noticed = f"CASE WHEN {IS_GONE} THEN COALESCE({GONE_AT}, {UNTIL}, {SYNCED}, {now}) ELSE {now} END"
            insert(
                "deleted", _deleted(sides), {DELETED_AT: noticed}, archived | {DELETED_AT: TIMESTAMP, CARRIED: BOOLEAN}
            )
        if _can_date_back(sides):
            alterations["history"] = companions.plan_holding(warehouse, state, batch, "history", _IN_HISTORY)
            statements.append(_dating_back(sides))
        if _carries_versions(sides):
            insert("history", _versions(sides, [*sides.types, *sides.apart]), _times(sides, now), _IN_HISTORY)
        yield alterations, list(map(Statement, statements))


def carrying_out(state: TargetState) -> Iterator[Statement]:
    for table, columns in state.tables.items():
        if CARRIED in columns:
            yield Statement(f"DELETE FROM {table.sql} WHERE {CARRIED}")
        if FIRST_SEEN in columns:
            restoring = f"{VALID_FROM} = {FIRST_SEEN}, {FIRST_SEEN} = NULL WHERE {FIRST_SEEN} IS NOT NULL"
            yield Statement(f"UPDATE {table.sql} SET {restoring}")


def _deleted(sides: Sides) -> _Subquery:
    rows = with_ours(sides, [*sides.types, *sides.apart])
    return _Subquery(f"SELECT theirs.* FROM {rows} WHERE {only_there(sides)}", "carried")


def _in_history(sides: Sides) -> dict[str, str]:
    """The history's column for each of the key's."""
    history = companion_of(sides.plan.state.target, "history")
    return {key: history.column(column.name) for key, column in zip(sides.key, sides.identity, strict=True)}


def _dating_back(sides: Sides) -> str:
    """Our first version of a row is the old tool's version of that time, if they have the same values."""
    history, columns = companion_of(sides.plan.state.target, "history"), sides.compared
    began = history.column(VALID_FROM)
    return (
        f"UPDATE {history.sql} SET {FIRST_SEEN} = {began}, {VALID_FROM} = {theirs(START)} "
        f"FROM {sides.their_rows(each.name for each in columns)} AS theirs "
        f"WHERE {sides.joined(theirs, _in_history(sides).__getitem__)} AND {history.column(VERSION)} = 1 "
        f"AND {theirs(START)} < {began} AND COALESCE({theirs(UNTIL)} > {began}, TRUE) "
        f"AND {history.column(FIRST_SEEN)} IS NULL AND NOT {sides.has_verdict('!', columns, history.column)}"
    )


def _versions(sides: Sides, names: Sequence[str]) -> _Subquery:
    """The old tool's that began before all of ours."""
    history, key = companion_of(sides.plan.state.target, "history"), _in_history(sides)
    firsts = (
        f"SELECT {', '.join(f'{sql} AS {name}' for name, sql in key.items())}, MIN({VALID_FROM}) AS {_FIRST} "
        f"FROM {history.sql} GROUP BY {', '.join(exact_terms(sides.key, key.__getitem__))}"
    )
    has_key = " AND ".join(f"{theirs(name)} IS NOT NULL" for name in (*sides.key, START))
    return _Subquery(
        f"SELECT theirs.*, {_FIRST} FROM {sides.their_rows(names)} AS theirs LEFT JOIN ({firsts}) AS ours "
        f"ON {sides.same_key} WHERE {has_key} AND COALESCE({theirs(START)} < {_FIRST}, TRUE)",
        "carried",
    )


def _times(sides: Sides, now: str) -> dict[str, str]:
    """They are numbered up to 0, so that ours keep their numbers. One that the old tool never ended ends now."""
    of_key = f"PARTITION BY {', '.join(exact_terms(sides.key, partial(quote, 'carried')))} ORDER BY {START}"
    return {
        VALID_FROM: START,
        VALID_TO: f"GREATEST({START}, LEAST(COALESCE({UNTIL}, {now}), LEAD({START}) OVER ({of_key}), {_FIRST}))",
        VERSION: f"1 - ROW_NUMBER() OVER ({of_key} DESC)",
        GAP_BEFORE: "TRUE",
        GAP_AFTER: "TRUE",
    }

"""Looks for signs that a named row once had another value in its key.

A copy takes an update of the key as a delete and an insert, so the row that left may as well be somebody else's.
"""

from rowferry.erase.copies import Copy
from rowferry.erase.search import Searcher
from rowferry.erase.values import Selection
from rowferry.names import DELETED_AT, GAP_BEFORE, READ_AT, VALID_FROM, VALID_TO
from rowferry.plan.types import Form
from rowferry.plan.window import TICK
from rowferry.redshift import checksum
from rowferry.redshift.session import Target, literal, quote


def first_sign(searcher: Searcher, copy: Copy, named: Selection, *, past: bool) -> str | None:
    """Says in words where a row is that left as a named one arrived.

    Rows often come and go in the same run. So that counts only for a key with text, which may be personal data.
    """
    tables = {table: held for table, held in copy.tables.items() if set(named.columns) <= held.keys()}
    has_text = any(held[name].form is Form.TEXT for held in tables.values() for name in named.columns)
    for history in (table for table, held in tables.items() if VALID_TO in held):
        return _in_history(searcher, copy, history, named, in_any_run=has_text)
    if past and has_text and copy.state.target in tables:
        signs = (_among_deleted(searcher, copy, table, named) for table in tables)
        return next(filter(None, signs), None)
    return None


def _in_history(searcher: Searcher, copy: Copy, history: Target, named: Selection, *, in_any_run: bool) -> str | None:
    key = checksum.digest(checksum.CHECKSUM, {name: copy.tables[history][name] for name in named.columns}, quote)
    is_named = searcher.condition(copy, history, [named])
    searcher.send()

    def times(column: str, among: str) -> str:
        return f"SELECT {key} AS row_key, {column} AS moment FROM {history.sql} WHERE {copy.state.own(among, history)}"

    is_dated = is_named if in_any_run else f"{is_named} AND NOT {GAP_BEFORE}"
    arrived = f"{times(VALID_FROM, is_dated)} EXCEPT {times(VALID_TO, is_named)}"
    has_ended = f"{_are_set(VALID_TO, *named.columns)} AND NOT {is_named}"
    departed = f"{times(VALID_TO, has_ended)} EXCEPT {times(VALID_FROM, 'TRUE')}"
    ((moment,),) = searcher.warehouse.rows(
        f"SELECT MIN(moment) FROM ({arrived}) AS arrived JOIN ({departed}) AS departed USING (moment)"
    )
    return f"{history} where {VALID_TO} = '{moment}'" if moment else None


def _among_deleted(searcher: Searcher, copy: Copy, table: Target, named: Selection) -> str | None:
    target, own = copy.state.target, copy.state.own
    if READ_AT not in copy.tables[target] or DELETED_AT not in copy.tables[table]:
        return None
    here, there = (searcher.condition(copy, each, [named]) for each in (target, table))
    searcher.send()
    reads = searcher.warehouse.rows(f"SELECT DISTINCT {READ_AT} FROM {target.sql} WHERE {own(here, target)}")
    moments = ", ".join(literal(each) for (at,) in reads if at for each in (at, at + TICK))
    if not moments:
        return None
    departed = own(f"{DELETED_AT} IN ({moments}) AND {_are_set(*named.columns)} AND NOT {there}", table)
    ((moment,),) = searcher.warehouse.rows(f"SELECT MIN({DELETED_AT}) FROM {table.sql} WHERE {departed}")
    return f"{table} where {DELETED_AT} = '{moment}'" if moment else None


def _are_set(*columns: str) -> str:
    return " AND ".join(f"{quote(name)} IS NOT NULL" for name in columns)

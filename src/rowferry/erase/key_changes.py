"""Looks for signs that a named row once had another value in its key.

A copy takes an update of the key as a delete and an insert, so the row that left may as well be somebody else's.
"""

from rowferry.erase.copies import Copy
from rowferry.erase.search import NOTHING, Searcher
from rowferry.erase.values import Selection
from rowferry.model.types import Form
from rowferry.model.window import TICK
from rowferry.names import DELETED_AT, GAP_AFTER, READ_AT, VALID_FROM, VALID_TO
from rowferry.redshift import checksum
from rowferry.redshift.session import Target, literal, quote


def first_sign(searcher: Searcher, copy: Copy, named: Selection, *, past: bool) -> str | None:
    """Says in words where a row is that left as a named one arrived.

    Rows often come and go in the same run. So that counts only for an anonymised row, whose values no longer show which
    one it was, and for a key with text that may be personal data.
    """
    tables = {table: held for table, held in copy.tables.items() if set(named.columns) <= held.keys()}
    for history in (table for table, held in tables.items() if VALID_TO in held):
        return _in_history(searcher, copy, history, named, in_any_run=past)
    if past and copy.state.target in tables:
        signs = (_among_deleted(searcher, copy, table, named) for table in tables)
        return next(filter(None, signs), None)
    return None


def _in_history(searcher: Searcher, copy: Copy, history: Target, named: Selection, *, in_any_run: bool) -> str | None:
    key = checksum.digest(checksum.CHECKSUM, {name: copy.tables[history][name] for name in named.columns}, quote)
    is_named = searcher.condition(copy, history, [named])
    searcher.send()

    def times(column: str, among: str) -> str:
        return f"SELECT {key} AS row_key, {column} AS moment FROM {history.sql} WHERE {copy.state.own(among, history)}"

    arrived = f"{times(VALID_FROM, is_named)} EXCEPT {times(VALID_TO, is_named)}"
    counts = f"NOT {GAP_AFTER} OR {_may_be_personal(copy, history, named) if in_any_run else NOTHING}"
    has_ended = f"{_are_set(VALID_TO, *named.columns)} AND NOT {is_named} AND ({counts})"
    departed = f"{times(VALID_TO, has_ended)} EXCEPT {times(VALID_FROM, 'TRUE')}"
    ((moment,),) = searcher.warehouse.rows(
        f"SELECT MIN(moment) FROM ({arrived}) AS arrived JOIN ({departed}) AS departed USING (moment)"
    )
    return f"{history} where {VALID_TO} = '{moment}'" if moment else None


def _among_deleted(searcher: Searcher, copy: Copy, table: Target, named: Selection) -> str | None:
    target, own = copy.state.target, copy.state.own
    is_personal = _may_be_personal(copy, table, named)
    if READ_AT not in copy.tables[target] or DELETED_AT not in copy.tables[table] or is_personal == NOTHING:
        return None
    here, there = (searcher.condition(copy, each, [named]) for each in (target, table))
    searcher.send()
    reads = searcher.warehouse.rows(f"SELECT DISTINCT {READ_AT} FROM {target.sql} WHERE {own(here, target)}")
    moments = ", ".join(literal(each) for (at,) in reads if at for each in (at, at + TICK))
    if not moments:
        return None
    departed = own(
        f"{DELETED_AT} IN ({moments}) AND {_are_set(*named.columns)} AND {is_personal} AND NOT {there}", table
    )
    ((moment,),) = searcher.warehouse.rows(f"SELECT MIN({DELETED_AT}) FROM {table.sql} WHERE {departed}")
    return f"{table} where {DELETED_AT} = '{moment}'" if moment else None


def _may_be_personal(copy: Copy, table: Target, named: Selection) -> str:
    """Returns SQL for whether a row's key has text other than a generated id, such as a UUID."""
    texts = (name for name in named.columns if copy.tables[table][name].form is Form.TEXT)
    tests = [f"{quote(name)} !~ '^[0-9A-Fa-f-]{{24,36}}$'" for name in texts]
    return f"({' OR '.join(tests)})" if tests else NOTHING


def _are_set(*columns: str) -> str:
    return " AND ".join(f"{quote(name)} IS NOT NULL" for name in columns)

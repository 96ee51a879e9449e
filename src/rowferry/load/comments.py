"""Carries MySQL's table and column comments over to the target, and leaves alone those written in Redshift."""

from collections.abc import Collection, Mapping

from more_itertools import sliced

from rowferry.names import digest
from rowferry.redshift import catalog
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState
from rowferry.redshift.transaction import Statement

_DIGITS = 6
_MOST_REMEMBERED = 1018  # an InnoDB table and all of its columns; the ledger has no room for many more


def plan_comments(
    warehouse: Warehouse, state: TargetState, comments: Mapping[str, str] | None, altered: Collection[str]
) -> tuple[list[Statement], str]:
    """Returns the statements, and what to record. A column that was `altered` may have lost its comment."""
    target, before = state.target, state.recorded.comments
    now = digests_of(comments or {})
    if comments is None or (now == before and state.columns and not (comments.keys() & altered)):
        return [], before
    if state.columns and target.table in catalog.tables_of_others(warehouse, target.schema):
        return [], before  # only its owner may comment on a table
    held = catalog.comments_on(warehouse, target) if state.columns else {}
    ours, statements = set(sliced(before, _DIGITS)), []
    for name in dict.fromkeys([*comments, *held]):
        old, new = held.get(name), comments.get(name)
        if (old != new or name in altered) and (old is None or _digest(name, old) in ours):
            subject = f"COLUMN {target.column(name)}" if name else f"TABLE {target.sql}"
            statements.append(Statement(f"COMMENT ON {subject} IS {_text(new)}"))
    return statements, now


def digests_of(comments: Mapping[str, str]) -> str:
    return "".join(_digest(*each) for each in list(comments.items())[:_MOST_REMEMBERED])


def _digest(name: str, comment: str) -> str:
    return digest(name, comment, length=_DIGITS)


def _text(comment: str | None) -> str:
    """COMMENT takes no bound parameter, and Redshift reads a backslash as an escape."""
    return "NULL" if comment is None else "'" + comment.replace("\\", "\\\\").replace("'", "''") + "'"

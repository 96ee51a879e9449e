"""Applies a batch that holds only the log's changes, in three statements, and leaves the staged rows as they are.

Every key that the batch names leaves the target, and comes back with its last change, unless that is a delete.
"""

from rowferry.load import effect
from rowferry.load.archive import Departures
from rowferry.load.history import History
from rowferry.load.merge import Merge, counting
from rowferry.load.temporary import Copied
from rowferry.names import IS_DELETE, OWN_PREFIX, SEQUENCE
from rowferry.redshift.session import quote
from rowferry.redshift.transaction import Statement

_RANK = f"{OWN_PREFIX}_rank"


def statements(merge: Merge, copied: Copied, *, has_deletes: bool) -> list[Statement]:
    rows, target, changes = merge.rows, merge.target, merge.on("changes", copied.query)
    order = f"{SEQUENCE} DESC, CASE WHEN {IS_DELETE} THEN 0 ELSE 1 END"
    ranked = f"SELECT *, ROW_NUMBER() OVER (PARTITION BY {merge.key_terms} ORDER BY {order}) AS {_RANK}"
    last = f"SELECT * FROM ({ranked} FROM {changes.table}) AS ranked WHERE {_RANK} = 1"
    staying = merge.on("last", f"{last} AND NOT {IS_DELETE}")
    matched = merge.own(staying.same_key_in_bounds())

    found = History(changes, rows.key).taking_logged_in_place() if rows.history else []
    found += effect.comparing_by_key(staying, rows.key, matched)
    if has_deletes and (rows.deletes == "remove" or rows.counts_effect):
        leaving, origin = merge.on("last", f"{last} AND {IS_DELETE}"), effect.origin_of(merge, target.column)
        sql = f"SELECT {origin}, COUNT(*) FROM {target.sql}, {leaving.table} WHERE {matched} GROUP BY 1"
        found.append(Statement(sql, measures=("gone",)))
    if has_deletes and rows.deletes == "archive":
        found.append(Departures(changes, 0, 0, {}).in_one_statement())
    is_named = merge.own(merge.in_bounds(f"{copied.condition} AND {merge.same_key(rows.key, copied.column)}"))
    named = counting(target.sql, f", {merge.on('last', last).table} WHERE {matched}")
    return [
        *found,
        Statement(
            f"DELETE FROM {target.sql} USING {quote(copied.table)} WHERE {is_named}",
            "replaced",
            None if rows.counts_effect else named,
        ),
        staying.insert(),
    ]

"""Gets a deleted row's values from the log, for a table in which that row may have changed unseen.

The decoder gives only the key of a deleted row. So the table is decoded a second time, with every column as its key.
"""

from dataclasses import replace

import pyarrow as pa

from rowferry.binlog.changes import Action, Changes, LoggedTable
from rowferry.mysql.session import RawColumn


def keyed_by_all(table: LoggedTable) -> LoggedTable:
    return replace(table, columns=tuple(replace(column, in_key=True) for column in table.columns))


def inserts_in(whole: Changes, table: LoggedTable) -> Changes:
    """Includes the rows that an update has given a new key.

    In `whole` an update is a delete and then a row. One that changes no decoded column looks like an insert.
    """
    keys = (values.array.to_pylist() for values, each in zip(whole.columns, table.columns, strict=True) if each.in_key)
    rows = list(zip(whole.sequence.to_pylist(), whole.actions.to_pylist(), zip(*keys, strict=True), strict=True))
    deleted = {(number, key) for number, action, key in rows if action == Action.DELETE}
    is_insert = (action == Action.UPSERT and (number - 1, key) not in deleted for number, action, key in rows)
    return whole.only(pa.array(is_insert, pa.bool_()))


def with_deleted_rows(changes: Changes, whole: Changes) -> Changes:
    """Puts each deleted row before its delete, as an upsert. Being of the same transaction, that adds no version.

    `whole` is of `keyed_by_all`. The decoder has to be given that last, so that a row's numbers there come first.
    """
    whole = whole.only(whole.actions.cast(pa.bool_()))
    upserts = pa.array([Action.UPSERT] * len(whole.sequence), pa.int8())
    sequence = pa.concat_arrays([changes.sequence, whole.sequence])
    actions = pa.concat_arrays([changes.actions, upserts])
    order, action_of, own = sequence.to_pylist(), actions.to_pylist(), len(changes.sequence)
    rows = sorted(range(len(order)), key=order.__getitem__)
    following = [*rows[1:], rows[-1]]
    kept = pa.array(
        [row for row, after in zip(rows, following, strict=True) if row < own or action_of[after] == Action.DELETE]
    )
    columns = [
        RawColumn.of(pa.concat_arrays([one.array, other.array]).take(kept))
        for one, other in zip(changes.columns, whole.columns, strict=True)
    ]
    logged_at = pa.concat_arrays([changes.logged_at, whole.logged_at])
    return Changes(columns, sequence.take(kept), actions.take(kept), logged_at.take(kept))

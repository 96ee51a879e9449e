"""The SQL for rows that have stopped matching `where`. MySQL still has them, so they are discarded and not archived."""

from rowferry.load.history import History
from rowferry.load.merge import Merge, counting
from rowferry.load.writes import Write
from rowferry.model.schema import Columns
from rowferry.names import SOURCE
from rowferry.redshift import checksum
from rowferry.redshift.session import Target, literal, quote
from rowferry.redshift.target import companion_of, control_of
from rowferry.redshift.transaction import Statement


def statements(merge: Merge, write: Write) -> list[Statement]:
    """These come before the batch's own, so that `deletes` never sees the rows."""
    rows, target = merge.rows, merge.target
    # With no key, all rows that are alike go, and the batch brings back those that match. A late batch would not.
    if not rows.withdrawn or (merge.has_later_load and not rows.key):
        return []
    chosen = f"{_is_listed(merge, target, merge.state.columns)} AND {merge.not_read_later}"
    if not rows.key:
        chosen += f" AND NOT {merge.is_flagged}"
    found = []
    if write.mode == "upsert":  # or a late batch would bring them back
        tombstones = f"SELECT {merge.held_hash(rows.key)}, {literal(rows.read_at)} FROM {target.sql} WHERE {chosen}"
        found.append(Statement(f"INSERT INTO {control_of(target).sql} (claim, read_at) {tombstones}"))
    counted = counting(target.sql, f" WHERE {chosen}")
    found.append(Statement(f"DELETE FROM {target.sql} WHERE {chosen}", "withdrawn", counted))
    if rows.history:
        history = History(merge, write.identity(rows.key))
        listed = _is_listed(merge, companion_of(target, "history"), merge.state.companions["history"])
        found.append(history.closing_absent(listed, write.seen_at(rows) or rows.read_at))
    if rows.sweeps_withdrawn and (columns := merge.state.companions.get("deleted")):
        archive = companion_of(target, "deleted")
        found.append(Statement(f"DELETE FROM {archive.sql} WHERE {_is_listed(merge, archive, columns)}"))
    return found


def _is_listed(merge: Merge, table: Target, held: Columns) -> str:
    rows = merge.rows
    assert rows.withdrawn
    if not held.keys() >= set(rows.withdrawn.columns):
        return "FALSE"
    types = {name: held[name] for name in rows.withdrawn.columns}
    value = checksum.digest(
        checksum.CHECKSUM, types, table.column, hashed=rows.hidden_by("hash"), source_types=rows.columns
    )
    if rows.origin:
        value += f" || {table.column(SOURCE)}"
    return merge.own(f"{value} IN (SELECT row_identity FROM {quote(merge.names('withdrawn'))})", table)

"""Finds the renames that no log has reported, so that a view follows them too.

A column was renamed if another arrives in its place, and after the load most rows have the same value there.
One that holds only NULL shows nothing either way, and counts as dropped.
"""

from collections.abc import Callable

from rowferry.model.old_table import OldTable
from rowferry.model.succession import likely_successors, successors_of
from rowferry.names import column_digest
from rowferry.redshift import checksum
from rowferry.redshift.in_place.view import filled_columns
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.target import TargetState

_ROWS_SAMPLED = 200


def plan_successors(
    warehouse: Warehouse, old: OldTable, before: TargetState, after: TargetState
) -> Callable[[Warehouse], OldTable]:
    """Call it before the load, and what it returns after that."""
    at = after.recorded.latest_read_at or after.clock
    for name, new in _renamed_by_hand(old, before):
        old = old.succeeded(name, new, at)
    earlier, later = before.recorded.signature, after.recorded.signature
    filled, samples = {column_digest(name): name for name in filled_columns(after)}, {}
    for name in filled_columns(before):
        if name in old.left_out:  # maybe on purpose, so a doubt keeps it out, also under another type
            found = successors_of(column_digest(name), earlier, dict.fromkeys(later.columns))
            old = old.but(left_out=(*old.left_out, *(filled[each] for each in found if each in filled)))
        elif name in old.known:
            for new in (filled[e] for e in likely_successors(column_digest(name), earlier, later) if e in filled):
                sampling = f"FROM {before.target.sql} WHERE {quote(name)} IS NOT NULL LIMIT {_ROWS_SAMPLED}"
                samples[name, new] = {each for (each,) in warehouse.rows(f"SELECT {_digest(before, name)} {sampling}")}

    def with_successors(warehouse: Warehouse) -> OldTable:
        table = old
        for (name, new), sample in samples.items():
            if sample and name in table.known and 2 * _count_among(warehouse, after, new, sample) >= len(sample):
                table = table.succeeded(name, new, at)
        return table

    return with_successors


def _renamed_by_hand(old: OldTable, state: TargetState) -> list[tuple[str, str]]:
    """In Redshift, as a load asks for when a polled table's key is renamed. Such a column keeps its place."""
    pairs = zip(old.held, state.columns, strict=True) if len(old.held) == len(state.columns) else ()
    return [(name, new) for name, new in pairs if name not in state.columns and new not in old.held]


def _digest(state: TargetState, column: str) -> str:
    types = {name: state.columns[name] for name in (*(each for each in state.recorded.key if each != column), column)}
    return f"MD5({checksum.digest(checksum.KEY_HASH, types, quote)})"


def _count_among(warehouse: Warehouse, state: TargetState, column: str, sample: set[str]) -> int:
    digest, marks = _digest(state, column), ", ".join(f"'{each}'" for each in sorted(sample))
    return warehouse.count(f"(SELECT DISTINCT {digest} FROM {state.target.sql} WHERE {digest} IN ({marks})) AS alike")

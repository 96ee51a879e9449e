"""Keeps two loads of a target apart.

Each target has a control table that analysts may not read, so that loads can lock it. A load first inspects the target,
then locks it, and starts again if the ledger has gained an entry in between. A second session looks for that, since a
transaction that read the shared ledger would conflict with the loads of other tables.
"""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.folding import some_of
from rowferry.redshift import ledger
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.target import TargetChangedError, TargetState, control_of

SECONDS_BETWEEN_SIGNS_OF_LIFE = 300  # Serverless ends a transaction that has been idle for an hour


def locking(targets: Collection[Target]) -> str:
    """Sorted, to avoid deadlocks."""
    return f"LOCK {', '.join(control_of(each).sql for each in sorted(targets))}"


def lock_unchanged(warehouse: Warehouse, states: Sequence[TargetState]) -> None:
    """Call it first in a transaction, so that the snapshot starts after the wait."""
    _lock(warehouse, [each.target for each in states])
    for schema, own in map_reduce(states, lambda each: each.target.schema).items():
        newest = ledger.newest_sequences(warehouse.second, schema, {each.target.table: each.sequence for each in own})
        for state in (each for each in own if newest.get(each.target.table, 0) != each.sequence):
            raise TargetChangedError(state.target)
    for state in (each for each in states if each.format_version < 8):
        # A load by an earlier release, which may be under way, notices only this.
        warehouse.execute(f"UPDATE {control_of(state.target).sql} SET head = 'upgraded' WHERE head IS NOT NULL")


@contextmanager
def holding(warehouse: Warehouse, target: Target) -> Iterator[None]:
    """For statements that cannot run in a transaction. A lock lasts only as long as one, so a second session has it."""
    holder, has_ended = warehouse.second, threading.Event()

    def stay_alive() -> None:
        while not has_ended.wait(SECONDS_BETWEEN_SIGNS_OF_LIFE):
            holder.rows("SELECT 1")

    with holder.transaction():
        _lock(holder, [target])
        staying = waiting.start(stay_alive)
        try:
            yield
        finally:
            has_ended.set()
            staying.exception()  # waits, since a session is for one thread at a time


def _lock(warehouse: Warehouse, targets: Sequence[Target]) -> None:
    controls, names = (some_of(list(map(str, each)), 3) for each in (map(control_of, targets), targets))
    warehouse.execute(locking(targets), None, f"grant the lock on {controls}, which is held by another load of {names}")

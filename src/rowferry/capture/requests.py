"""Hands a reload or a repair to the table's next load.

A batch loads only from the position at which it began, so a slow one would never get in between the loads of `follow`.
"""

from rowferry.config import Table
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.redshift.inspection import inspect
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetChangedError
from rowferry.redshift.transaction import Transaction, commit
from rowferry.replicate import Plan, Replicator
from rowferry.retries import until_first, with_retries


def pending(plan: Plan) -> str | None:
    checkpoint = plan.state.recorded.checkpoint
    return checkpoint.request if checkpoint else None


def leave(steps: Replicator, table: Table, batch: Batch) -> bool:
    """Puts the batch's work on record. Returns False if the other loads read something else, and so cannot do it."""

    def attempt(warehouse: Warehouse) -> bool:
        assert isinstance(batch.write, ApplyChanges) and batch.coverage
        state, reload = inspect(warehouse, steps.target(table), table.origin), batch.write.reload
        checkpoint = state.recorded.checkpoint
        if not (checkpoint and state.recorded.signature.includes(batch.coverage.signature)):
            return False
        if reload:  # or one that is refused would stop every later load
            reload.check(warehouse, state, batch)
        request = "reload" if reload else checkpoint.request or "repair"
        recorded = state.recorded.but(checkpoint=checkpoint.but(request=request))
        entry = Entry("request", "requested", source=batch.source, note=request)
        commit(warehouse, [Transaction.of_one_source(state, recorded, lambda _: entry)])
        return True

    with steps.warehouse() as warehouse:
        return with_retries(lambda: until_first(TargetChangedError, lambda: attempt(warehouse)))

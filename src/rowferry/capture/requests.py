"""Hands a reload, a repair or a resync to the table's next load.

A batch loads only from the position at which it began, so a slow one would never get in between the loads of `follow`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.binlog.server import IncompleteLogError
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.plan.ownership import is_same_source
from rowferry.redshift.alter import Alteration
from rowferry.redshift.inspection import inspect, inspect_sources
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetChangedError, TargetState
from rowferry.redshift.transaction import Record, Transaction, commit
from rowferry.replicate import Plan, Replicator, targets
from rowferry.replicate.plan import owner_of
from rowferry.retries import outcome_of, until_first, with_retries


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


@contextmanager
def noting_incomplete_log(steps: Replicator) -> Iterator[None]:
    """If the block finds that the server does not log every change, has all of its tables resynced by their next load.

    Once the server is put right, its log goes on with no sign of what it has missed.
    """
    try:
        yield
    except IncompleteLogError:
        followed = [table for table in steps.config.tables if table.follows_log and table.is_on(steps.conn_id)]
        with suppress(RowferryError), waiting.tidying_up():  # the refusal is what the caller has to report
            states = targets.inspected(steps, followed)
            unnoted = (table for table in followed if not _needs_no_note(states.get(table.id)))
            for own in map_reduce(unnoted, steps.target).values():
                attempt = partial(until_first, TargetChangedError, partial(_require_resync, steps, own))
                outcome_of(partial(with_retries, attempt))
        raise


def _needs_no_note(state: object) -> bool:
    return isinstance(state, TargetState) and (not (stored := state.recorded.checkpoint) or stored.saw_log_incomplete)


def _require_resync(steps: Replicator, own: Sequence[Table]) -> None:
    """Takes the tables of one target."""
    with steps.warehouse() as warehouse:
        records, states = [], inspect_sources(warehouse, steps.target(own[0]), [table.origin for table in own])
        for table, state in zip(own, states, strict=True):
            checkpoint, owner = state.recorded.checkpoint, state.recorded.owner
            is_ours = owner and is_same_source(owner, owner_of(steps.config, table))
            if is_ours and checkpoint and not checkpoint.saw_log_incomplete:
                recorded = state.recorded.but(checkpoint=checkpoint.but(saw_log_incomplete=True))
                records.append(Record(state, recorded, partial(_resync_entry, table)))
        if records:
            set_up(warehouse, before := records[0].before)
            commit(warehouse, [Transaction(before, Alteration(before.columns), (), records)])


def _resync_entry(table: Table, _: object) -> Entry:
    return Entry("request", "requested", source=table.source, note="resync")

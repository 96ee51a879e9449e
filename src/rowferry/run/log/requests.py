"""Hands a reload, a repair or a resync to the table's next load.

A batch loads only from the position at which it began, so a slow one would never get in between the loads of `follow`.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.binlog.server import IncompleteLogError, LogServer
from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import BatchGoneError, RowferryError
from rowferry.load.apply_changes import ApplyChanges
from rowferry.load.batch import Batch
from rowferry.model.ownership import is_same_source, owner_of
from rowferry.planning import targets
from rowferry.redshift.alter import Alteration
from rowferry.redshift.inspection import inspect, inspect_sources
from rowferry.redshift.ledger import Entry
from rowferry.redshift.session import Warehouse
from rowferry.redshift.set_up import set_up
from rowferry.redshift.target import TargetState
from rowferry.redshift.transaction import Record, Transaction, commit
from rowferry.retries import outcome_of
from rowferry.run.pieces import record as pieces
from rowferry.servers import Servers


class LeftToNextLoadError(BatchGoneError):
    """Another load got in first. The batch's reload or repair is on record, so it need not be asked for again."""


def leave(servers: Servers, table: Table, batch: Batch) -> bool:
    """Puts the batch's work on record. Returns False if the other loads read something else, and so cannot do it."""

    def attempt(warehouse: Warehouse) -> bool:
        assert isinstance(batch.write, ApplyChanges) and batch.coverage
        state, reload = inspect(warehouse, servers.target(table), table.origin), batch.write.reload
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

    return servers.committing(attempt)


def note_lacking_row(servers: Servers, table: Table, batch: Batch) -> None:
    def attempt(warehouse: Warehouse) -> None:
        assert isinstance(batch.write, ApplyChanges)
        state = inspect(warehouse, servers.target(table), table.origin)
        if (checkpoint := state.recorded.checkpoint) and checkpoint == batch.write.start:
            recorded = state.recorded.but(checkpoint=checkpoint.but(needs_copy="lacks a row"))
            commit(warehouse, [Transaction.of_one_source(state, recorded, partial(_resync_entry, table))])

    servers.committing(attempt)


@contextmanager
def log_server(catalog: Catalog, conn_id: str) -> Iterator[LogServer]:
    with noting_incomplete_log(catalog, conn_id), catalog.servers.source_for_snapshot(conn_id) as source:
        yield LogServer.of(source)


@contextmanager
def noting_incomplete_log(catalog: Catalog, conn_id: str) -> Iterator[None]:
    """If the block finds that the server does not log every change, has all of its tables resynced by their next load.

    Once the server is put right, its log goes on with no sign of what it has missed.
    """
    try:
        yield
    except IncompleteLogError:
        tables = (*catalog.present_on(conn_id), *(table for table, _ in catalog.waiting if table.conn_id == conn_id))
        servers, followed = catalog.servers, [table for table in tables if table.follows_log]
        with suppress(RowferryError), waiting.tidying_up():  # the refusal is what the caller has to report
            states = targets.inspected(catalog, followed)
            unnoted = (table for table in followed if not _needs_no_note(states.get(table.id)))
            for own in map_reduce(unnoted, servers.target).values():
                outcome_of(partial(servers.committing, partial(_require_resync, servers, own)))
            for table in followed:
                pieces.Record.remove_copies(servers.area(table), table.origin)
        raise


def _needs_no_note(state: object) -> bool:
    return isinstance(state, TargetState) and (not (stored := state.recorded.checkpoint) or stored.saw_log_incomplete)


def _require_resync(servers: Servers, own: Sequence[Table], warehouse: Warehouse) -> None:
    """Takes the tables of one target."""
    records, states = [], inspect_sources(warehouse, servers.target(own[0]), [table.origin for table in own])
    for table, state in zip(own, states, strict=True):
        checkpoint, owner = state.recorded.checkpoint, state.recorded.owner
        is_ours = owner and is_same_source(owner, owner_of(servers.config, table))
        if is_ours and checkpoint and not checkpoint.saw_log_incomplete:
            recorded = state.recorded.but(checkpoint=checkpoint.but(saw_log_incomplete=True))
            records.append(Record(state, recorded, partial(_resync_entry, table)))
    if records:
        set_up(warehouse, before := records[0].before)
        commit(warehouse, [Transaction(before, Alteration(before.columns), (), records)])


def _resync_entry(table: Table, _: object) -> Entry:
    return Entry("request", "requested", source=table.source, note="resync")

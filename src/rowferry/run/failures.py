"""Writes failures to the ledger, so that `status` can show them."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

from more_itertools import map_reduce

from rowferry import waiting
from rowferry.config import Config, Table
from rowferry.discover.absences import is_stand_in
from rowferry.errors import OwnershipError, RowferryError
from rowferry.model.ownership import is_same_source, owner_of
from rowferry.outcomes import errors_among
from rowferry.redshift import ledger
from rowferry.redshift.ledger import Entry, Row
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.set_up import create_ledger
from rowferry.redshift.summaries import has_ledger
from rowferry.retries import with_retries
from rowferry.servers import Servers


def record_failures(servers: Servers, tables: Iterable[Table], outcomes: Mapping[str, object]) -> None:
    """Records each error once, and none for a table that only stands in for unknown ones."""
    errors = {id: error for id, error in errors_among(outcomes).items() if not error.is_recorded}
    failed = [(t, errors[t.id]) for t in tables if t.id in errors and not is_stand_in(servers.config, t)]
    for _, error in failed:
        error.is_recorded = True
    for target, own in map_reduce(failed, lambda each: servers.target(each[0])).items():
        with suppress(RowferryError), waiting.tidying_up(), servers.warehouse() as warehouse:
            _record(warehouse, servers.config, target, own)


def _record(
    warehouse: Warehouse, config: Config, target: Target, failed: Sequence[tuple[Table, RowferryError]]
) -> None:
    """Records nothing for a target that belongs to another source."""
    failed = [(table, error) for table, error in failed if not isinstance(error, OwnershipError)]
    if warehouse.is_unreachable or not failed:
        return
    if not has_ledger(warehouse, target.schema):  # the first run of all is the likeliest to fail
        with_retries(lambda: create_ledger(warehouse, target.schema))
    latest = ledger.read_latest(warehouse, target.schema, {target.table: None}).get(target.table, ledger.Latest())
    now = warehouse.clock()
    entries = [
        Entry("failure", "failed", mode=t.mode, source=t.source, finished_at=now, note=error.shareable, origin=t.origin)
        for t, error in failed
        if not latest.recorded.owner or is_same_source(latest.recorded.owner, owner_of(config, t))
    ]
    # Reuse the last entry's sequence, so that `status` can order failures and loads without a clock.
    ledger.record(warehouse, target, [Row(entry, latest.sequence) for entry in entries])

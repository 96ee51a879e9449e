"""Writes failures to the ledger, so that `status` can show them."""

from collections.abc import Sequence

from rowferry.config import Config, Table
from rowferry.errors import OwnershipError, RowferryError
from rowferry.plan.ownership import is_same_source
from rowferry.redshift import ledger
from rowferry.redshift.ledger import Entry, Row
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.set_up import create_ledger
from rowferry.redshift.summaries import has_ledger
from rowferry.replicate.plan import owner_of
from rowferry.retries import with_retries


def record(warehouse: Warehouse, config: Config, target: Target, failed: Sequence[tuple[Table, RowferryError]]) -> None:
    """Records nothing for a target that belongs to another source."""
    failed = [(table, error) for table, error in failed if not isinstance(error, OwnershipError)]
    if warehouse.is_unreachable or not failed:
        return
    if not has_ledger(warehouse, target.schema):  # the first run of all is the likeliest to fail
        with_retries(lambda: create_ledger(warehouse, target.schema))
    latest = ledger.read_latest(warehouse, target.schema, [target.table]).get(target.table, ledger.Latest())
    now = warehouse.clock()
    entries = [
        Entry("failure", "failed", mode=t.mode, source=t.source, finished_at=now, note=error.shareable, origin=t.origin)
        for t, error in failed
        if not latest.recorded.owner or is_same_source(latest.recorded.owner, owner_of(config, t))
    ]
    # Reuse the last entry's sequence, so that `status` can order failures and loads without a clock.
    ledger.record(warehouse, target, [Row(entry, latest.sequence) for entry in entries])

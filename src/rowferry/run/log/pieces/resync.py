"""Finds the buckets of a large table whose checksums differ. Each range is summed in a snapshot of its own.

A row that no later change touches is the same whenever it is read, and the log decides on the others.
"""

from contextlib import nullcontext
from dataclasses import replace
from functools import partial

from rowferry.compare.comparison import Comparison
from rowferry.compare.sums import Bookmark, SavedSums
from rowferry.errors import RowferryError
from rowferry.extract.pipeline import no_progress
from rowferry.mysql.throttle import Throttle
from rowferry.planning.plan import Plan
from rowferry.redshift.inspection import inspect
from rowferry.retries import with_retries
from rowferry.run.pieces.progress import Reporter
from rowferry.run.pieces.record import BUCKETS, SUMS, Differing, Record
from rowferry.servers import Servers


def differing_buckets(servers: Servers, plan: Plan, record: Record) -> Differing:
    if found := record.read(BUCKETS, Differing):
        return found
    reporter = Reporter(record)

    def store(sums: SavedSums) -> None:
        record.save(SUMS, sums)
        reporter.note_sums(sums)

    found = with_retries(partial(_compared, servers, plan, Bookmark(record.read(SUMS, SavedSums), store)))
    with_retries(partial(record.save, BUCKETS, found))
    return found


def _compared(servers: Servers, plan: Plan, bookmark: Bookmark) -> Differing:
    with servers.source(plan.table.conn_id) as source, servers.warehouse() as warehouse:
        plan = replace(plan, state=inspect(warehouse, plan.state.target, plan.state.origin))
        throttle = Throttle(lambda: nullcontext(source), plan.table.source, own_threads=servers.max_connections)
        try:
            comparison = Comparison(source, warehouse, plan, bookmark.buckets, give_way=throttle.give_way)
            totals = comparison.totals(no_progress, bookmark=bookmark)
        except RowferryError as error:
            source.close()  # a result may be half read
            if not error.retryable:
                plan.described.check_unchanged(source)  # that may be the cause
            raise
    condition, buckets = comparison.to_copy(totals)
    return Differing(condition=condition, buckets=buckets, rows=sum(totals.differing.values()))

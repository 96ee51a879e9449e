"""Repairs the differences by staging a batch of just those rows, which is then loaded as usual."""

from collections.abc import Iterable, Iterator
from datetime import datetime

import pyarrow as pa
from more_itertools import chunked

from rowferry.config import Table
from rowferry.load import guards
from rowferry.load.replace_days import ReplaceDays
from rowferry.load.writes import DELETED_KEY_COLUMNS, DELETED_KEYS_MANIFEST, DeletedKeys, RepairKeys
from rowferry.mysql import queries, ranges
from rowferry.plan.layout import Layout
from rowferry.plan.window import spans_of
from rowferry.replicate import Plan, Replicator, Result
from rowferry.retries import with_retries
from rowferry.staging.area import StagingArea
from rowferry.staging.parts import PartWriter
from rowferry.verify.differences import Difference

KEYS_IN_A_QUERY = 1000
_HASHES_IN_A_WRITE = 100_000


def repair(
    replicator: Replicator,
    plan: Plan,
    found: Iterable[Difference],
    scanned_at: datetime,
    newest_in_source: datetime | None,
) -> Result:
    """Iterates `found` twice. It must come from a complete scan; `newest_in_source` is as of that scan's start."""
    table, layout = plan.described.table, plan.described.layout
    if not (layout.key or layout.cursor):
        return replicator.run(table)  # with no key and no cursor, only a full copy can repair it
    batch, area = replicator.begin(plan), replicator.area(table)
    with replicator.warehouse() as warehouse:
        with_retries(lambda: guards.check_key(warehouse, plan.state, batch, repairing=True))
    batch = batch.but(kind="repair", coverage=None, newest_in_source=newest_in_source)
    conditions: Iterable[str | None]
    with area.discarded_on_failure(batch.folder):
        if isinstance(write := batch.write, ReplaceDays):
            days = {day for each in found if each.kind != "extra" or table.deletes != "keep" for day in each.days}
            spans = spans_of(filter(None, days), write.cursor.zone)
            conditions = [queries.in_spans(write.cursor, spans, undated=None in days)]
            write = write.but(repaired_days=tuple(days))
        else:
            conditions = conditions_for_keys(layout, found)
            deleted = stage_deleted_keys(area, batch.folder, table, found, scanned_at)
            write = RepairKeys(deleted=deleted)
        extraction = replicator.read(plan.described, batch, conditions)
        return replicator.load(table, replicator.seal(table, batch.but(write=write), [extraction]))


def conditions_for_keys(layout: Layout, found: Iterable[Difference]) -> Iterator[str]:
    """Yields MySQL conditions for the missing and the changed rows."""
    for some in chunked((key for each in found for key in each.source_keys), KEYS_IN_A_QUERY):
        yield ranges.any_of_keys([column.source for column in layout.key], some)


def stage_deleted_keys(
    area: StagingArea, folder: str, table: Table, found: Iterable[Difference], scanned_at: datetime
) -> DeletedKeys | None:
    rows, hashes = 0, (each.key_hash for each in found if each.kind == "extra" and table.deletes != "keep")
    with PartWriter(area.bucket, f"{folder}/gone") as writer:
        for some in chunked(hashes, _HASHES_IN_A_WRITE):
            writer.write(pa.table([some], names=list(DELETED_KEY_COLUMNS)))
            rows += len(some)
    area.write_manifest(f"{folder}/{DELETED_KEYS_MANIFEST}", writer.files)
    return DeletedKeys(rows=rows, scanned_at=scanned_at) if rows else None

"""Turns differences into the rows to read again, and the keys to delete."""

from collections.abc import Iterator
from datetime import datetime

from more_itertools import chunked

from rowferry.compare.differences import Differences
from rowferry.extract.table import DescribedTable
from rowferry.load.deleted_keys import DELETED_KEY_COLUMNS, DELETED_KEYS_MANIFEST, DeletedKeys
from rowferry.mysql import queries, ranges
from rowferry.planning.plan import Plan
from rowferry.staging.area import StagingArea
from rowferry.staging.parts import PartWriter

KEYS_IN_A_QUERY = 1000
FEW_KEYS, FEW_UNINDEXED_KEYS = 1000, 20
_ROWS_FOR_THE_COST_OF_A_KEY = 4


def among_differing(plan: Plan, found: Differences, oldest_in_source: datetime | None) -> str:
    """Returns a MySQL condition for the rows that may have stopped matching `where`. An old one looks purged."""
    if cursor := plan.described.layout.window_cursor:
        return f"({found.in_mysql}) OR {cursor.within([cursor.older_than(oldest_in_source)], queries.cursor_name)}"
    return found.in_mysql


def conditions_for(described: DescribedTable, found: Differences) -> Iterator[str]:
    """Yields MySQL conditions for the missing and the changed rows: by key, or for their buckets in one scan."""
    count, is_indexed = found.count_to_read(), described.key_is_indexed
    by_key_up_to = max(FEW_KEYS, found.source.rows // _ROWS_FOR_THE_COST_OF_A_KEY) if is_indexed else FEW_UNINDEXED_KEYS
    if count > by_key_up_to:
        yield found.in_mysql
        return
    for some in chunked(found.source_keys(), KEYS_IN_A_QUERY):
        yield ranges.any_of_keys([column.source for column in described.layout.key], some)


def stage_deleted_keys(
    area: StagingArea, folder: str, plan: Plan, found: Differences, scanned_at: datetime
) -> DeletedKeys | None:
    rows = unjoinable = 0
    with PartWriter(area.bucket, f"{folder}/gone") as writer:
        for keys in found.extra_keys() if plan.described.table.deletes != "keep" else ():
            writer.write(keys.select(["key_hash", "leading"]).rename_columns(list(DELETED_KEY_COLUMNS)))
            rows, unjoinable = rows + len(keys), unjoinable + keys["leading"].null_count
    area.write_manifest(f"{folder}/{DELETED_KEYS_MANIFEST}", writer.files)
    joins_on = None if unjoinable else plan.state.columns[plan.described.layout.key[0].name]
    return DeletedKeys(rows=rows, scanned_at=scanned_at, has_leading_key=True, joins_on=joins_on) if rows else None

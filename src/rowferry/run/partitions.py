"""One batch read by several processes. They share nothing but S3, and a partition may be repeated on its own."""

import secrets
from collections.abc import Iterator

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import BatchGoneError, SchemaError
from rowferry.extract.pipeline import no_progress
from rowferry.load.batch import Batch
from rowferry.planning.past import describe_table
from rowferry.run.job import Select
from rowferry.run.log.files import piece_writer
from rowferry.run.pieces import polled
from rowferry.run.pieces.reader import PieceReader
from rowferry.run.pieces.record import Partition, Partitioning, Record, description_of
from rowferry.run.ranges import key_ranges
from rowferry.run.reads import read_rows
from rowferry.servers import Servers
from rowferry.staging.area import StagingArea
from rowferry.staging.parts import PartWriter


def start(servers: Servers, select: Select) -> Record:
    """Its folder is the batch's, unless it goes on with an earlier run's pieces."""
    plan, batch = select.plan, select.batch
    if record := polled.start(servers, select, plan.table.shards, batch.folder):
        return record
    conditions = tuple(key_ranges(servers, plan, plan.table.shards))
    job = Partitioning(batch=batch, conditions=conditions, description=description_of(plan.described))
    return Record.create(servers.area(plan.table), job)


def shared(servers: Servers, table: Table) -> Iterator[tuple[str, int]]:
    """Yields the folder and the number of each unread range of a `binlog` table's newest copy."""
    for record in [each for each in Record.copies_in(servers.area(table), table.origin) if each.pieces.is_shared][-1:]:
        yield from ((record.folder, number) for number, each in enumerate(record.partitions()) if not each.is_complete)


def read(catalog: Catalog, table: Table, folder: str, number: int) -> int:
    """Returns the number of rows that it has staged."""
    servers = catalog.servers
    record, described = Record.open(servers.area(table), folder), describe_table(catalog, table)
    if description_of(described) != record.job.description:
        if table.follows_log:
            raise BatchGoneError(f"{table.source} or its config has changed, so the load copies it afresh.")
        raise SchemaError(f"{table.source} or its config changed after it was split into shards. Clear the whole run.")
    if record.job.pieces:
        new_writer = piece_writer(record.job.batch) if table.follows_log else PartWriter
        return PieceReader(servers, described, record, no_progress, new_writer).take_over(number).statistics.rows
    # Each attempt writes to its own folder, and shard-N.json points only to one that completed.
    attempt = record.job.batch.but(folder=f"{folder}/shard-{number}-{secrets.token_hex(4)}")
    with servers.source(table.conn_id) as source, source.snapshot():
        extraction = read_rows(servers, source, described, attempt, [record.job.conditions[number]])
    record.save_partition(number, Partition(**dict(extraction)))
    return extraction.statistics.rows


def finish(area: StagingArea, folder: str) -> Batch:
    """Joins the partitions under one manifest. Raises BatchGoneError unless every one of them is complete."""
    record = Record.open(area, folder)
    partitions = record.partitions()
    if not all(each.is_complete for each in partitions):
        raise BatchGoneError(f"Some shards of {record.job.batch.source} have not been read. Extract it again.")
    return area.seal(record.job.batch.made_of(partitions))

"""One batch read by several processes. They share nothing but S3, and a partition may be repeated on its own."""

import secrets

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.errors import SchemaError
from rowferry.extract.table import DescribedTable
from rowferry.load.batch import Batch
from rowferry.model.state import Frozen
from rowferry.names import digest
from rowferry.planning.past import describe_table
from rowferry.run.job import Select
from rowferry.run.ranges import key_ranges
from rowferry.run.reads import read_rows
from rowferry.servers import Servers
from rowferry.staging.area import StagingArea
from rowferry.staging.rows import FORMAT_VERSION, Extraction


class _Partitioned(Frozen):
    format_version: int = FORMAT_VERSION
    batch: Batch
    conditions: tuple[str | None, ...]
    description: str  # a digest of all that the readers must agree on


def start(servers: Servers, select: Select) -> int:
    """Returns the number of partitions."""
    plan, batch = select.plan, select.batch
    conditions = tuple(key_ranges(servers, plan, plan.table.shards))
    stored = _Partitioned(batch=batch, conditions=conditions, description=_digest(plan.described))
    servers.area(plan.table).write(f"{batch.folder}/job.json", stored)
    return len(conditions)


def read(catalog: Catalog, table: Table, folder: str, number: int) -> int:
    """Returns the number of rows that it has staged."""
    servers, area = catalog.servers, catalog.servers.area(table)
    stored, described = area.read(f"{folder}/job.json", _Partitioned), describe_table(catalog, table)
    if _digest(described) != stored.description:
        raise SchemaError(f"{table.source} or its config changed after it was split into shards. Clear the whole run.")
    # Each attempt writes to its own folder, and shard-N.json points only to one that completed.
    attempt = stored.batch.but(folder=f"{folder}/shard-{number}-{secrets.token_hex(4)}")
    with servers.source(table.conn_id) as source, source.snapshot():
        extraction = read_rows(servers, source, described, attempt, [stored.conditions[number]])
    area.write(f"{folder}/shard-{number}.json", extraction)
    return extraction.statistics.rows


def finish(area: StagingArea, folder: str) -> Batch:
    """Joins the partitions under one manifest. Raises BatchGoneError unless every one of them is complete."""
    stored = area.read(f"{folder}/job.json", _Partitioned)
    parts = [area.read(f"{folder}/shard-{number}.json", Extraction) for number in range(len(stored.conditions))]
    return area.seal(stored.batch.made_of(parts))


def _digest(described: DescribedTable) -> str:
    layout = described.layout
    return digest(layout.columns, layout.set_aside, described.table.where, described.mask_key.id, length=32)

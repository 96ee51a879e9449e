"""Reads one table from one snapshot, into one file for each format that is wanted."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from datetime import UTC, datetime
from pathlib import Path

from rowferry.connections import Connections
from rowferry.errors import AccessError, ConfigError
from rowferry.export.config import ExportConfig
from rowferry.export.files import SET_ASIDE_ROOT, LakeFile, SharedWriter, folder_of
from rowferry.export.hiding import check_hiding_is_decided
from rowferry.export.outcomes import Export
from rowferry.export.requests import Format
from rowferry.extract.convert import Converter
from rowferry.extract.describe import describe
from rowferry.extract.table import read_table
from rowferry.mysql.session import Source
from rowferry.staging.area import Originals
from rowferry.staging.bucket import Bucket


def export_table(
    config: ExportConfig,
    connections: Connections,
    label: str,
    formats: Sequence[Format],
    config_places: Sequence[Path] = (),
) -> Iterator[Export]:
    """Exports the table, yielding each file as soon as it is published, since the next one may still fail.

    `config_places` are the files and folders in which replication configs are looked for.
    """
    if label not in config.tables:
        raise ConfigError(f"{label} is no longer open for export. Have it listed again.")
    started_at, table = datetime.now(UTC), config.tables[label]
    bucket = Bucket(connections, config.lake.conn_id, config.lake.bucket, config.lake.kms_key)
    originals = Originals(bucket, folder_of(SET_ASIDE_ROOT, table))
    with ExitStack() as unpublished:
        with Source(connections, config.source.conn_id) as source:
            described = describe(source, connections, table, list(config.tables.values()), "UTC", config.mask_secret)
            check_hiding_is_decided(described, config.unhidden(label), config_places)
            # If no value is set aside there may be no originals to remove, so missing permission is not an error.
            with suppress(*(() if described.layout.set_aside else (AccessError,))):
                originals.remove(table.hidden)
            schema = Converter(described.layout).schema
            files = {
                each: unpublished.enter_context(closing(LakeFile(bucket, table, each, schema))) for each in formats
            }
            with source.snapshot():
                statistics = read_table(
                    source, described, [None], lambda: SharedWriter(files), originals.keep
                ).statistics
        for format, file in files.items():
            published = file.publish()
            yield Export(
                table=label,
                format=format,
                started_at=started_at,
                ended_at=datetime.now(UTC),
                url=bucket.url(published.key),
                rows=statistics.rows,
                size=published.size,
                set_aside=statistics.set_aside,
            )

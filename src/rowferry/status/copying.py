"""Finds the copies in pieces that are under way, or were left unfinished."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta

from rowferry import waiting
from rowferry.config import Table
from rowferry.errors import RowferryError
from rowferry.run.pieces.progress import CopyProgress
from rowferry.run.pieces.record import Record
from rowferry.servers import Servers
from rowferry.staging.area import JOB

_LONGEST_LOOK = timedelta(seconds=10)


def copies_in_progress(servers: Servers, tables: Sequence[Table]) -> dict[str, CopyProgress]:
    """By the table's id. Whoever asks for a status may have no access to the bucket, and then sees none."""
    found: dict[str, CopyProgress] = {}
    areas = {area.root: area for area in map(servers.area, tables)}
    ids = {(servers.area(table).root, table.origin): table.id for table in tables}
    with suppress(RowferryError), waiting.deadline(_LONGEST_LOOK):
        for folder, written_at in _job_folders(servers).items():  # a table's newest comes last
            if area := areas.get(folder.rpartition("/")[0]):
                record = Record.open(area, folder)
                if record.job.pieces and (id := ids.get((area.root, record.job.batch.origin))):
                    found[id] = CopyProgress.of(record, record.partitions(), written_at)
    return found


def _job_folders(servers: Servers) -> dict[str, datetime]:
    """Each with the time of its newest file. One listing serves all tables."""
    written: dict[str, datetime] = {}
    with_job = []
    for key, at in servers.bucket.listing(f"{servers.root('staging')}/"):
        folder, _, name = key.rpartition("/")
        written[folder] = max(at, written.get(folder, at))
        with_job += [folder] * (name == JOB)
    return {folder: written[folder] for folder in with_job}

"""A day's rows of `cmd_usage` as Parquet, partitioned by `dt`."""

import logging
from datetime import date
from itertools import groupby
from operator import itemgetter

import pyarrow as pa
import pyarrow.parquet as pq

from rowferry.producers.database import batches, session
from rowferry.producers.history.places import places
from rowferry.producers.history.tables import LOCK, SQL
from rowferry.producers.settings import Settings

log = logging.getLogger(__name__)
_SCHEMA = pa.schema([("command", pa.string()), ("cnt", pa.int32()), ("tmp_dt", pa.string())])
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def export_day(settings: Settings, day: date) -> int:
    """Writes the day's rows and returns their number. Days share partitions, so each file is named after its day."""
    where, name = places(settings, day), f"{day}.parquet"
    written, total = set(), 0
    with session(settings, settings.history_database, lock=LOCK) as mysql:
        where.parquet_marker.remove()
        for dt, rows in groupby(mysql.each_row(SQL["rows_of_day"], [day.isoformat()]), key=itemgetter(0)):
            target = where.parquet / f"dt={dt or _NULL_PARTITION}/{name}"
            with target.writing() as file, pq.ParquetWriter(file, _SCHEMA) as writer:
                for batch in batches(rows):
                    _, *columns = zip(*batch, strict=True)
                    writer.write_table(pa.table(columns, schema=_SCHEMA))
                    total += len(batch)
            written.add(target.path)
        for old in where.parquet.files():
            if old.path.endswith(f"/{name}") and old.path not in written:
                old.remove()
        where.parquet_marker.write(b"")  # under the lock, or it could mark rows that an import has just replaced
    log.info("Wrote %d rows of %s into %d partitions of %s.", total, day, len(written), where.parquet)
    return total

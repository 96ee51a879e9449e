"""The MySQL queries of `init`, `doctor` and `plan`."""

import codecs
import re
from collections.abc import Collection
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

from rowferry.binlog.cascades import Cascade
from rowferry.model.layout import Column
from rowferry.model.mysql_types import SourceColumn
from rowferry.model.schema import range_of
from rowferry.model.types import Form, WarehouseType
from rowferry.mysql import checksum, queries
from rowferry.mysql.catalog import catalog_rows, text_rows
from rowferry.mysql.session import Source, all_of, quote

ROWS_WORTH_COUNTING = 100_000
SMALL_ROWS, SMALL_BYTES = 10_000, 16 << 20
_VALUES_SAMPLED, _BYTES_SAMPLED = 1000, 1000
_OF_TABLE = "SELECT TABLE_NAME, {} FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s"
_SIZE, _COLLATION = map(_OF_TABLE.format, ("DATA_LENGTH", "TABLE_COLLATION"))
_FIXED_DEFAULTS = """
SELECT TABLE_NAME, COLUMN_NAME FROM information_schema.COLUMNS
WHERE TABLE_SCHEMA = %s AND DATA_TYPE IN ('timestamp', 'datetime') AND COLUMN_DEFAULT REGEXP '^.?0*[1-9][0-9]*-'"""


@dataclass(frozen=True)
class ServerZone:
    """The zone in which the server fills a DATETIME with the current time, unless a client sets another."""

    name: str
    offsets: dict[datetime, timedelta | None]  # UTC offsets, sampled weekly for the next year

    def keeps_time_with(self, zone: ZoneInfo) -> bool:
        return all(moment.astimezone(zone).utcoffset() == offset for moment, offset in self.offsets.items())

    def standard_name(self) -> str | None:
        """Returns an IANA zone with the same offsets, since MySQL may know only an offset or an abbreviation."""
        known = sorted(available_timezones(), key=lambda name: (name != self.name, not name.startswith("Etc/"), name))
        names = ["UTC", *(name for name in known if "/" in name)]
        return next((name for name in names if self.keeps_time_with(ZoneInfo(name))), None)


def server_zone(source: Source) -> ServerZone:
    now = datetime.now(UTC).replace(microsecond=0, tzinfo=None)
    moments = [now + timedelta(weeks=week) for week in range(53)]
    readings = ", ".join(["CONVERT_TZ(CAST(%s AS DATETIME), '+00:00', @@global.time_zone)"] * len(moments))
    ((name, system, *local),) = source.rows(f"SELECT @@global.time_zone, @@system_time_zone, {readings}", moments)
    offsets = {utc.replace(tzinfo=UTC): wall and wall - utc for utc, wall in zip(moments, local, strict=True)}
    return ServerZone(system if name == "SYSTEM" else name, offsets)


def who_and_where(source: Source) -> str:
    ((user, version),) = source.rows("SELECT CURRENT_USER(), VERSION()")
    return f"{user} on {'-'.join(version.split('-')[:2])}"


def columns_with_fixed_dates(source: Source, database: str) -> set[tuple[str, str]]:
    """Returns (table, column) for each column whose default is a constant date."""
    return set(text_rows(source, _FIXED_DEFAULTS, [database]))


def count_rows(source: Source, relation: str, condition: str = "TRUE") -> int:
    """Exact where that is cheap, and otherwise the optimiser's estimate."""
    estimate = queries.estimate_rows(source, relation, condition)
    return estimate if estimate > ROWS_WORTH_COUNTING else queries.count_rows(source, relation, condition)


def database_sizes(source: Source) -> dict[str, int]:
    sql = "SELECT TABLE_SCHEMA, SUM(DATA_LENGTH) FROM information_schema.TABLES GROUP BY 1 ORDER BY 1"
    return {name: int(size or 0) for name, size in text_rows(source, sql)}


def is_small(source: Source, database: str, name: str) -> bool:
    size = sum(length or 0 for (length,) in catalog_rows(source, _SIZE, database, name))
    first_rows = f"(SELECT 1 FROM {quote(database, name)} LIMIT {SMALL_ROWS}) AS first_rows"
    return size < SMALL_BYTES and queries.count_rows(source, first_rows) < SMALL_ROWS


def holds_text(source: Source, database: str, name: str, column: SourceColumn) -> bool:
    """Whether a binary column's first values are all printable UTF-8.

    An empty one counts as text if its table's character set is `binary`, which turns every VARCHAR into VARBINARY.
    """
    sql = f"SELECT LEFT({quote(column.name)}, {_BYTES_SAMPLED}) FROM {quote(database, name)} LIMIT {_VALUES_SAMPLED}"
    padding = b"\0" if column.data_type == "binary" else b""
    values = [text for (value,) in source.rows(sql) if (text := (value or b"").rstrip(padding))]
    if not values:
        return catalog_rows(source, _COLLATION, database, name) == [("binary",)]
    try:
        # A value that was cut short may end inside a character.
        texts = [codecs.utf_8_decode(value, "strict", len(value) < _BYTES_SAMPLED)[0] for value in values]
    except UnicodeDecodeError:
        return False
    return not any(re.search(r"[\0-\x08\x0e-\x1f\x7f]", text) for text in texts)


def has_misfit(source: Source, relation: str, among: str, column: Column, narrow: WarehouseType) -> bool:
    """Whether a value of these rows would be rounded, cut or refused by a narrower column of the same form."""
    value = queries.value_of(column)
    match narrow.form:
        case _ if column.mask == "hash":
            misfit = f"{value} IS NOT NULL"
        case Form.NUMBER:
            lowest, highest = range_of(narrow)
            misfit = f"{value} NOT BETWEEN {lowest} AND {highest} OR {value} <> TRUNCATE({value}, {narrow.scale})"
        case Form.FLOAT:
            misfit = f"IF(ABS({value}) BETWEEN 1e-37 AND 3e38, {value} <> CAST({value} AS FLOAT), {value} <> 0)"
        case Form.TIME:
            misfit = f"{value} <> DATE({value})"
        case Form.TEXT:
            text = f"CONVERT({value} USING utf8mb4)"
            misfit = f"LENGTH({text}) > {narrow.size}"
            misfit += f" OR LENGTH({text}) <> CHAR_LENGTH(RTRIM({text}))" if narrow.name == "CHAR" else ""
        case Form.BINARY | Form.OTHER:
            misfit = f"LENGTH({value}) > {narrow.size}"
    is_staged = None if column.mask or column.truncates else checksum.fits(column, value)  # or it arrives as NULL
    return bool(source.rows(f"SELECT 1 FROM {relation} WHERE {all_of(among, misfit, is_staged)} LIMIT 1"))


def cascades_in_words(cascades: Collection[Cascade]) -> str:
    kinds = {"deleted": "deletes", "updated": "key updates"}
    return ", ".join(sorted({f"{kinds[each.kind]} in {each.parent[1]}" for each in cascades}))

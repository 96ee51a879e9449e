"""Finds and rewrites values that are still readable in the target after their columns were excluded or masked."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial

import pyarrow as pa

from rowferry.config.tables import Hiding
from rowferry.errors import DataError
from rowferry.load.temporary import Copy, TemporaryNames
from rowferry.model.checksum import BINARY_SLICE
from rowferry.model.layout import HASH_TYPE
from rowferry.model.schema import holds
from rowferry.model.types import BIGINT, BOOLEAN, MAX_TEXT_BYTES, Form, WarehouseType, varchar
from rowferry.names import SET_ASIDE, former_names
from rowferry.redshift import known_hashes
from rowferry.redshift.copy import CopySource
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import TargetChangedError, TargetState
from rowferry.redshift.unlisted_hashes import UnlistedHashes
from rowferry.staging.area import StagingArea
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import MANIFEST

_COLUMNS = {"number": BIGINT, "replacement": varchar(MAX_TEXT_BYTES)}
_BYTES_IN_A_REPLY = 32 << 20
_ROW_OVERHEAD = 300


@dataclass(frozen=True)
class Exposure:
    """An excluded or masked column whose values are still readable in the target."""

    table: Target  # or one of its companions
    column: str
    how: Hiding
    type: WarehouseType
    rows: str  # an SQL condition for the rows to rewrite
    is_note: bool = False  # the table has no such column, only notes of values that were set aside under its name

    def __str__(self) -> str:
        if self.is_note:
            return f"hide column {self.column}: remove the values that were set aside under this name"
        if self.how == "hash" and self.type.form is not Form.FLOAT:
            return f"hide column {self.column}: hash the values that are already loaded"
        return f"hide column {self.column}: set the values that are already loaded to NULL"

    @property
    def needs_other_type(self) -> bool:
        return self.how == "hash" and not holds(self.type, HASH_TYPE)


def exposures(
    warehouse: Warehouse, state: TargetState, hidden: Mapping[str, Hiding], in_clear: Collection[str]
) -> list[Exposure]:
    """Finds the exposed columns, so that each value is hashed once.

    A value that looks like a hash counts as one, unless its column has been loaded `in_clear` since it was last hashed.
    """
    has_list = cache(partial(known_hashes.has_any, warehouse, state))
    unlisted = cache(partial(UnlistedHashes.of, warehouse, state))

    def is_no_hash(table: Target, name: str, column: str) -> str:
        value, held = table.column(column), state.tables[table]
        tests, looks_like_one = [f"{value} IS NOT NULL"], known_hashes.looks_like_one(value)
        if not holds(held[column], HASH_TYPE):
            return tests[0]
        if name not in in_clear:
            return f"{tests[0]} AND NOT {looks_like_one}"
        if has_list():
            tests.append(known_hashes.is_unlisted(state.target, value))
        if earlier := unlisted(name):
            tests.append(f"NOT ({looks_like_one} AND {earlier.may_be_in(table, held)})")
        return " AND ".join(tests)

    def exposure(table: Target, name: str, column: str) -> Exposure | None:
        how, columns = hidden[name], state.tables[table]
        rows = is_no_hash(table, name, column) if how == "hash" else f"{table.column(column)} IS NOT NULL"
        found = Exposure(table, column, how, columns[column], rows)
        if found.needs_other_type or warehouse.has_rows(table.sql, rows):
            return found
        return found if SET_ASIDE in columns and _is_noted(warehouse, table, name) else None

    return [
        found
        for table, columns in state.tables.items()
        for name in hidden
        for column in (name, *former_names(name, columns))
        if column in columns and (found := exposure(table, name, column))
    ]


def noted_names(warehouse: Warehouse, state: TargetState) -> dict[Target, set[str]]:
    """Returns the names under which each table's set-aside values were loaded."""

    def names_in(table: Target) -> set[str]:
        sql = f"SELECT DISTINCT {quote(SET_ASIDE)} FROM {table.sql} WHERE {quote(SET_ASIDE)} IS NOT NULL"
        return {name for (note,) in warehouse.rows(sql) for name in json.loads(note)}

    return {table: names_in(table) for table, columns in state.tables.items() if SET_ASIDE in columns}


def in_words(found: Iterable[Exposure]) -> tuple[str, ...]:
    """Names each column once, though several tables have it."""
    return tuple(dict.fromkeys(map(str, found)))


def _is_noted(warehouse: Warehouse, table: Target, column: str) -> bool:
    sql = f"SELECT 1 FROM {table.sql} WHERE STRPOS({quote(SET_ASIDE)}, %s) > 0 LIMIT 1"
    return bool(warehouse.rows(sql, [json.dumps(column, ensure_ascii=False) + ": {"]))


@dataclass(frozen=True)
class Replacement:
    """Gives a column new values that this process computes from the old ones.

    Neither the old values nor the hash key may reach S3 or any SQL. So the distinct values are numbered in a temporary
    table, and their replacements are staged by number.
    """

    target: Target
    column: str
    type: WarehouseType
    rows: str  # an SQL condition for the rows to rewrite
    compute: Callable[[str], str | None]
    names: TemporaryNames = field(default_factory=TemporaryNames)
    converted: Callable[[str], str] = str  # SQL that gives the column that type, if it has another

    @property
    def temporary_tables(self) -> tuple[str, str]:
        return self.names("rows"), self.names("values")

    @property
    def assignment(self) -> str:
        """The SQL after `SET column =` in the UPDATE."""
        new, old = map(quote, self.temporary_tables)
        return (
            f"{new}.replacement FROM {old}, {new} WHERE {old}.number = {new}.number AND {self.rows} "
            f"AND {self._text} = {old}.content AND MD5({self._text}) = {old}.exact"
        )

    @property
    def joining(self) -> str:
        """The SQL after the table's name in a query that selects the `value`."""
        new, old = map(quote, self.temporary_tables)
        is_same = f"{self._text} = {old}.content AND MD5({self._text}) = {old}.exact"
        return f" LEFT JOIN {old} ON {is_same} LEFT JOIN {new} ON {old}.number = {new}.number"

    @property
    def value(self) -> str:
        return quote(self.names("rows"), "replacement")

    def stage(self, warehouse: Warehouse, area: StagingArea, source: CopySource) -> None:
        warehouse.execute(self._numbering)
        folder, count, schema = area.new_folder(), 0, pa.schema({name: type.arrow for name, type in _COLUMNS.items()})
        try:
            with PartWriter(area.bucket, folder) as writer:
                for page in self._pages(warehouse):
                    numbers, texts = zip(*page, strict=True)
                    writer.write(pa.table([list(numbers), list(map(self.compute, texts))], schema=schema))
                    count += len(page)
            area.write_manifest(f"{folder}/{MANIFEST}", writer.files)
            self._copy(folder, count).run(warehouse, source, f"new values for {self.target}")
        except DataError:
            if len(list(area.bucket.listing(f"{folder}/"))) <= len(writer.files):  # another run's hiding removed some
                raise TargetChangedError(self.target) from None
            raise
        finally:
            area.clean_up(folder)

    def script(self, warehouse: Warehouse, folder: str, source: CopySource) -> list[str]:
        """Returns the statements that `stage` would execute."""
        has_values = warehouse.has_rows(self.target.sql, f"{self.rows} AND {self._text} IS NOT NULL")
        return [self._numbering, *self._copy(folder, has_values).statements(source)]

    @property
    def _text(self) -> str:
        return _as_text(self.converted(self.target.column(self.column)), self.type)

    @property
    def _numbering(self) -> str:
        # MD5 distinguishes what `=` may not: trailing blanks and letter case.
        distinct = (
            f"SELECT {self._text} AS content, MD5({self._text}) AS exact FROM {self.target.sql} WHERE {self.rows}"
        )
        return (
            f"CREATE TEMP TABLE {quote(self.names('values'))} SORTKEY (number) AS "
            "SELECT ROW_NUMBER() OVER (ORDER BY exact) AS number, content, exact "
            f"FROM ({distinct} GROUP BY 1, 2) AS found WHERE content IS NOT NULL"
        )

    def _copy(self, folder: str, count: int) -> Copy:
        return Copy(self.names("rows"), _COLUMNS, f"{folder}/{MANIFEST}", count)

    def _pages(self, warehouse: Warehouse) -> Iterator[list[tuple[int, str]]]:
        table = quote(self.names("values"))
        ((count, longest),) = warehouse.rows(f"SELECT COUNT(*), COALESCE(MAX(OCTET_LENGTH(content)), 0) FROM {table}")
        size = _BYTES_IN_A_REPLY // (longest + _ROW_OVERHEAD)
        for start in range(0, count, size):
            yield warehouse.rows(
                f"SELECT number, content FROM {table} WHERE number > {start} AND number <= {start + size}"
            )


def _as_text(value: str, type: WarehouseType) -> str:
    """Returns SQL for the value as text, or for NULL if that text would differ from MySQL's or be too long."""
    match type.form:
        case Form.TEXT:
            return f"RTRIM({value})" if type.name == "CHAR" else value
        case Form.NUMBER if type == BOOLEAN:
            return f"CAST(CASE WHEN {value} THEN '1' WHEN NOT {value} THEN '0' END AS VARCHAR(1))"
        case Form.NUMBER:
            return f"CAST({value} AS VARCHAR(48))"
        case Form.TIME:
            return f"TO_CHAR({value}, 'YYYY-MM-DD HH24:MI:SS.US')"
        case Form.BINARY:
            return f"CASE WHEN OCTET_LENGTH({value}) <= {BINARY_SLICE} THEN TO_HEX({value}) END"
        case Form.FLOAT | Form.OTHER:
            return "CAST(NULL AS VARCHAR(1))"

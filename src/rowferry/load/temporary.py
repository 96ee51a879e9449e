"""Copies staged files into temporary tables, and checks that they arrived whole."""

import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from rowferry.errors import DataError, RowferryError, private
from rowferry.model.schema import Columns
from rowferry.redshift import ddl
from rowferry.redshift.copy import CopySource
from rowferry.redshift.errors import StatementError, without_signatures
from rowferry.redshift.keys import exact_terms
from rowferry.redshift.session import Warehouse, quote
from rowferry.redshift.transaction import dropping

_LOAD_ERRORS = """
SELECT RTRIM(column_name), RTRIM(error_message) FROM sys_load_error_detail WHERE STRPOS(file_name, %s) > 0 LIMIT 1"""


ROWS_WORTH_ANALYZING = 100_000


@dataclass(frozen=True)
class TemporaryNames:
    """Names temporary tables with a suffix. A load numbers its own, so that Redshift can reuse compiled queries."""

    suffix: str = field(default_factory=lambda: f"_{secrets.token_hex(4)}")

    def __call__(self, purpose: str) -> str:
        return f"_rowferry_{purpose}{self.suffix}"


@dataclass(frozen=True)
class Copied:
    """Where COPY has put a batch's rows: in a table of their own, or among those of other batches."""

    table: str
    columns: Mapping[str, str]  # that table's name for each of the batch's
    condition: str = "TRUE"

    @classmethod
    def alone(cls, table: str, columns: Iterable[str]) -> "Copied":
        return cls(table, {name: name for name in columns})

    def column(self, name: str) -> str:
        return quote(self.table, self.columns[name])

    @property
    def query(self) -> str:
        selected = (
            quote(own) if own == name else f"{quote(own)} AS {quote(name)}" for name, own in self.columns.items()
        )
        return f"SELECT {', '.join(selected)} FROM {quote(self.table)} WHERE {self.condition}"


class Arrived(NamedTuple):
    rows: int
    bounds: Mapping[str, tuple[str, str]]  # the lowest and the highest value of some columns, as text


@dataclass(frozen=True)
class Copy:
    table: str
    columns: Columns
    manifest_key: str
    rows: int
    distkey: str | None = None

    def statements(self, source: CopySource) -> list[str]:
        create = ddl.create_temporary(self.table, self.columns, self.distkey)
        copy = source.statement(self.table, self.manifest_key, is_small=self.rows < ROWS_WORTH_ANALYZING)
        return [create, copy] if self.rows else [create]  # COPY needs files

    def run(
        self, warehouse: Warehouse, source: CopySource, label: str, bounded: Sequence[str] = (), part: str | None = None
    ) -> dict[int, Arrived]:
        """Returns what has arrived of each part, which the column `part` numbers. With none, all is part 0."""
        create, *copy = self.statements(source)
        warehouse.execute(create)
        if not copy:
            return {}
        try:
            warehouse.execute(copy[0])
        except StatementError as error:
            raise DataError(f"COPY of {label} failed{self._explanation(warehouse)}. {error.marked}") from None
        ends = "".join(f", CAST({end}({quote(name)}) AS VARCHAR(48))" for name in bounded for end in ("MIN", "MAX"))
        parts = {
            number: Arrived(rows, dict(zip(bounded, zip(values[::2], values[1::2], strict=True), strict=True)))
            for number, rows, *values in warehouse.rows(
                f"SELECT {part or 0}, COUNT(*){ends} FROM {quote(self.table)}" + (f" GROUP BY {part}" if part else "")
            )
        }
        if (arrived := sum(each.rows for each in parts.values())) != self.rows:
            raise DataError(
                f"{self.rows:,} rows of {label} were extracted, but {arrived:,} arrived in Redshift. Nothing was "
                "loaded. The staged files have been changed; extract again."
            )
        return parts

    def _explanation(self, warehouse: Warehouse) -> str:
        with suppress(RowferryError):  # a failed look-up must not hide the error itself
            for column, message in warehouse.rows(_LOAD_ERRORS, [self.manifest_key.split("/")[-2]]):
                cause = private(without_signatures(message).rstrip("."))
                return f" at column '{column}': {cause}" if column else f": {cause}"
        return " (the COPY role must be attached to the warehouse and able to read the bucket, in the same Region)"


def drop(warehouse: Warehouse, tables: Sequence[str]) -> None:
    try:
        for statement in dropping(tables) if warehouse.is_open else ():
            warehouse.execute(statement)
    except RowferryError:
        warehouse.close()  # they end with the session, and the next load needs their names


def key_fault(
    warehouse: Warehouse, relation: str, key: Columns, never_null: Collection[str] = (), versions: Iterable[str] = ()
) -> str | None:
    """Describes a NULL key in the relation, or one that repeats with the same `versions`. None if there is none."""
    terms = ", ".join([*exact_terms(key), *map(quote, versions)])
    nulls = " OR ".join(f"{quote(name)} IS NULL" for name in never_null or key)
    found = warehouse.rows(
        f"SELECT COUNT(*), {', '.join(map(quote, key))} FROM {relation} GROUP BY {terms} "
        f"HAVING COUNT(*) > 1 OR {nulls} LIMIT 1"
    )
    return key_fault_in_words(key, *found[0]) if found else None


def key_fault_in_words(key: Iterable[str], count: int, *values: object) -> str:
    shown = ", ".join(f"{name} = {'NULL' if value is None else value}" for name, value in zip(key, values, strict=True))
    return f"the key {private(shown)} " + (f"repeats {count} times" if count > 1 else "holds a NULL")

"""Copies staged files into temporary tables, and checks that they arrived whole."""

import secrets
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from rowferry.errors import DataError, RowferryError, private
from rowferry.model.schema import Columns
from rowferry.model.types import Form
from rowferry.names import Refer
from rowferry.redshift import ddl
from rowferry.redshift.copy import CopySource
from rowferry.redshift.errors import StatementError, without_signatures
from rowferry.redshift.session import Warehouse, quote

_LOAD_ERRORS = """
SELECT RTRIM(column_name), RTRIM(error_message) FROM sys_load_error_detail WHERE STRPOS(file_name, %s) > 0 LIMIT 1"""


@dataclass(frozen=True)
class TemporaryNames:
    """Names temporary tables with a random suffix, so that a retry on the same connection gets new ones."""

    suffix: str = field(default_factory=lambda: f"_{secrets.token_hex(4)}")

    def __call__(self, purpose: str) -> str:
        return f"_rowferry_{purpose}{self.suffix}"


@dataclass(frozen=True)
class Copy:
    table: str
    columns: Columns
    manifest_key: str
    rows: int
    distkey: str | None = None

    def statements(self, source: CopySource) -> list[str]:
        create = ddl.create_temporary(self.table, self.columns, self.distkey)
        return [create, source.statement(self.table, self.manifest_key)] if self.rows else [create]  # COPY needs files

    def run(self, warehouse: Warehouse, source: CopySource, label: str) -> None:
        create, *copy = self.statements(source)
        warehouse.execute(create)
        if not copy:
            return
        try:
            warehouse.execute(copy[0])
        except StatementError as error:
            raise DataError(f"COPY of {label} failed{self._explanation(warehouse)}. {error.marked}") from None
        if (arrived := warehouse.count(quote(self.table))) != self.rows:
            raise DataError(
                f"{self.rows:,} rows of {label} were extracted, but {arrived:,} arrived in Redshift. Nothing was "
                "loaded. The staged files have been changed; extract again."
            )

    def _explanation(self, warehouse: Warehouse) -> str:
        with suppress(RowferryError):  # a failed look-up must not hide the error itself
            for column, message in warehouse.rows(_LOAD_ERRORS, [self.manifest_key.split("/")[-2]]):
                cause = private(without_signatures(message).rstrip("."))
                return f" at column '{column}': {cause}" if column else f": {cause}"
        return " (the COPY role must be attached to the warehouse and able to read the bucket, in the same Region)"


def dropping(tables: Iterable[str]) -> list[str]:
    return [f"DROP TABLE IF EXISTS {quote(table)}" for table in tables]


def drop(warehouse: Warehouse, tables: Iterable[str]) -> None:
    with suppress(RowferryError):  # they end with the session in any case
        for statement in dropping(tables) if warehouse.is_open else ():
            warehouse.execute(statement)


def exact_terms(key: Columns, refer: Refer = quote) -> list[str]:
    """Returns terms that compare a key exactly. MD5 is added since Redshift ignores trailing blanks, and maybe case."""
    terms = []
    for name, type in key.items():
        terms.append(value := refer(name))
        if type.form is Form.TEXT:
            terms.append(f"MD5(RTRIM({value}))" if type.name == "CHAR" else f"MD5({value})")
    return terms


def exactly_equal(key: Columns, left: Refer, right: Refer) -> str:
    return " AND ".join(map("{} = {}".format, exact_terms(key, left), exact_terms(key, right)))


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

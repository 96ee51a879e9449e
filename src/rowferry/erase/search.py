"""Finds rows in a copy. No value reaches the SQL: a temporary table gets a hash of each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import datetime
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from more_itertools import chunked

from rowferry.erase.copies import Copy
from rowferry.erase.cut_values import cut, may_be_cut
from rowferry.erase.family import Family
from rowferry.erase.source_rows import SourceRows
from rowferry.erase.values import Hashed, KeyText, Names, Row, Selection, as_text, keys_of
from rowferry.load import temporary
from rowferry.model.checksum import BINARY_SLICE, digest_of, hash_of, token_of
from rowferry.model.layout import HASH_TYPE
from rowferry.model.old_table import OldTable
from rowferry.model.types import INTEGER, MAX_TEXT_BYTES, Form, WarehouseType, varchar
from rowferry.names import DELETED_AT, READ_AT, VALID_FROM, VALID_TO
from rowferry.redshift import checksum, ddl
from rowferry.redshift.session import Target, Warehouse, quote

NOTHING = "FALSE"
_DIGITS = 32  # of a hash
_HASHES_IN_A_STATEMENT = 300_000  # which stay within Redshift's 16 MB
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class _Holder(NamedTuple):
    """A column of one table that may have a value."""

    sql: str
    type: WarehouseType
    may_be_hashed: bool
    is_borrowed: bool  # it has another of the column's names


class Searcher:
    def __init__(self, warehouse: Warehouse, mysql: SourceRows) -> None:
        self.warehouse, self.mysql, self.hasher = warehouse, mysql, mysql.hasher
        self.table = temporary.TemporaryNames()("sought")
        self._numbers: dict[object, int] = {}  # of each set of hashes
        self._unsent: list[str] = []
        # The keys, which may be cut, of the rows that were found only in an old tool's table.
        self.unpaired: dict[tuple[Family, Target], set[KeyText]] = {}

    def find(self, family: Family, selections: Sequence[Selection], columns: Names) -> list[Row]:
        """Returns these columns of the rows that any selection has, from every table of every copy."""
        tables = ((copy, table) for copy in family.copies for table in copy.tables)
        conditions = {each: self.condition(*each, selections) for each in tables}
        self.send()
        own, lossy = list[Row](), list[tuple[Target, OldTable, list[Row]]]()
        for (copy, table), condition in conditions.items():
            rows = list(self.read(family, copy, table, columns, condition)) if condition != NOTHING else []
            if rows and copy.set_aside and copy.set_aside.has_lossy_key(table):
                lossy.append((table, copy.set_aside.old, rows))
            else:
                own += rows
        whole, sought = frozenset(keys_of(own, family.key)), {name for each in selections for name in each.columns}
        for table, old, rows in lossy:
            # What is left of one row's key may be the whole key of another, so it leads nowhere.
            parts = cut(family, old, Selection(family.key, whole)).values
            doubtful = [name for name in family.key if name not in sought and may_be_cut(family, old, name)]
            for row in (each for each in rows if each.first(family.key) not in parts):
                if doubtful and (key := row.first(family.key)) and key not in whole:
                    self.unpaired.setdefault((family, table), set()).add(key)
                    own.append(row.without(doubtful))
                else:
                    own.append(row)
        return own

    def read(
        self, family: Family, copy: Copy, table: Target, columns: Names, condition: str, limit: int | None = None
    ) -> Iterator[Row]:
        holders = [(name, each) for name in dict.fromkeys(columns) for each in self._holders(copy, table, name)]
        selected = ", ".join([*_times(copy, table), *(each.sql for _, each in holders)])
        sql = f"SELECT {selected} FROM {table.sql} WHERE {copy.state.own(condition, table)}"
        for ended_at, seen_at, *values in self.warehouse.rows(f"{sql} LIMIT {limit}" if limit else sql):
            cells, borrowed = dict[str, list[str]](), set[str]()
            for (name, holder), value in zip(holders, values, strict=True):
                if value is not None:
                    text = as_text(value, holder.type)
                    text = self.hasher.original(text) if holder.may_be_hashed else text
                    cells.setdefault(name, []).append(family.printed(name, text))
                    borrowed |= {name} if holder.is_borrowed else set()
            end = ended_at or (datetime.max if is_current(copy, table) else seen_at or datetime.min)
            yield Row(cells, end, frozenset(borrowed))

    def without_parent(
        self, family: Family, copy: Copy, columns: Names, parent: Family, parent_columns: Names, limit: int
    ) -> list[Row]:
        """Returns some of the rows that refer to values which no copy of the parent has."""

        def hashes(copy: Copy, table: Target, names: Names) -> Iterator[tuple[str, str]]:
            for holders in product(*(self._holders(copy, table, name) for name in names)):
                is_set, hashed = " AND ".join(f"{each.sql} IS NOT NULL" for each in holders), _hash(holders, False)
                yield hashed, f"SELECT {hashed} FROM {table.sql} WHERE {copy.state.own(is_set, table)}"

        parents = [sql for c in parent.copies for table in c.tables for _, sql in hashes(c, table, parent_columns)]
        found: list[Row] = []
        for table in copy.tables:
            for hashed, own in hashes(copy, table, columns):
                found += self.read(
                    family, copy, table, columns, f"{hashed} IN ({' EXCEPT '.join([own, *parents])})", limit
                )
        return found

    def condition(self, copy: Copy, table: Target, selections: Iterable[Selection]) -> str:
        """Returns SQL for the rows that any selection has. Call `send` before it runs."""
        terms = []
        for selection in (each for each in selections if each.values):
            tests = [self.lacking(copy, table, selection.lacking)] if selection.lacking else []
            if selection.besides:
                tests.append(f"NOT COALESCE({self.condition(copy, table, [selection.besides])}, FALSE)")
            each_column = (self._holders(copy, table, name, selection.is_stale) for name in selection.columns)
            for holders in product(*each_column):
                is_sought = f"SELECT hashed FROM {quote(self.table)} WHERE number = {self._number(selection, holders)}"
                term = f"{_hash(holders, selection.ignores_case)} IN ({is_sought})"
                terms.append(" AND ".join([*tests, term]))
        return f"({' OR '.join(terms)})" if terms else NOTHING

    def lacking(self, copy: Copy, table: Target, columns: Names) -> str:
        """Returns SQL for the rows that have no value for one of the columns, under any of its names."""
        nulls = ([f"{each.sql} IS NULL" for each in self._holders(copy, table, name)] for name in columns)
        return f"({' OR '.join(' AND '.join(each) or 'TRUE' for each in nulls)})"

    def send(self) -> None:
        for some in chunked(self._unsent, _HASHES_IN_A_STATEMENT):
            self.warehouse.execute(f"INSERT INTO {quote(self.table)} VALUES {', '.join(some)}")
        self._unsent = []

    def _holders(self, copy: Copy, table: Target, column: str, is_stale: bool = False) -> Iterator[_Holder]:
        holders, held = copy.holders_of(self.warehouse, table, column), copy.tables[table]
        new = None if is_stale else next((name for name, loaded_as in holders if loaded_as == column), None)
        for name, loaded_as in holders:
            value, type, is_borrowed = table.column(name), held[name], loaded_as != column
            if new and is_borrowed and column in copy.ids.columns:
                # A row may have had another id since the column was renamed, and so be somebody else's.
                value = f"CASE WHEN NOT ({copy.ids.is_set(table.column(new), held[new])}) THEN {value} END"
            if copy.set_aside and (as_hex := copy.set_aside.as_hex(table, name)):
                yield _Holder(as_hex, varchar(MAX_TEXT_BYTES), False, is_borrowed)
            elif type.form is Form.BINARY:
                as_hex = f"CASE WHEN OCTET_LENGTH({value}) <= {BINARY_SLICE} THEN TO_HEX({value}) END"
                yield _Holder(as_hex, varchar(MAX_TEXT_BYTES), False, is_borrowed)
            elif type.form is not Form.OTHER:
                has_room = type.form is Form.TEXT and type.size >= HASH_TYPE.size
                yield _Holder(value, type, has_room and any(map(copy.may_be_hashed, (column, loaded_as))), is_borrowed)

    def _number(self, selection: Selection, holders: Sequence[_Holder]) -> int:
        forms = tuple((each.type.form, each.may_be_hashed) for each in holders)
        if (known := (selection.values, selection.ignores_case, forms)) not in self._numbers:
            number = self._numbers[known] = len(self._numbers)
            for texts in selection.values:
                tokens = (self._tokens(*each, selection.ignores_case) for each in zip(texts, holders, strict=True))
                self._unsent += (f"({number}, '{digest_of(each, hash_of)[:_DIGITS]}')" for each in product(*tokens))
        return self._numbers[known]

    def _tokens(self, text: str, holder: _Holder, ignores_case: bool) -> set[str]:
        """A column may have had a value in clear at one time, and hashed at another."""
        form, spellings = holder.type.form, {text}
        if form is Form.TEXT and ignores_case:  # what LOWER does to other letters depends on the warehouse
            spellings = {text.lower(), text.translate(_ASCII_LOWER)}
        if holder.may_be_hashed and not isinstance(text, Hashed) and (hashed := self.hasher.remember(text)):
            spellings.add(hashed)
        with suppress(ValueError, ArithmeticError):  # a column of that type cannot hold the value
            return {_token(each, form) for each in spellings}
        return set()


@contextmanager
def searching(warehouse: Warehouse, mysql: SourceRows) -> Iterator[Searcher]:
    searcher = Searcher(warehouse, mysql)
    warehouse.execute(ddl.create_temporary(searcher.table, {"number": INTEGER, "hashed": varchar(_DIGITS)}))
    try:
        yield searcher
    finally:
        temporary.drop(warehouse, [searcher.table])


def is_current(copy: Copy, table: Target) -> bool:
    """Whether runs keep the table's live rows, or its open versions, equal to MySQL's."""
    if not copy.described or table == copy.state.target:
        return bool(copy.described)
    history = copy.state.recorded.history
    return VALID_TO in copy.tables[table] and copy.described.table.history and bool(history and history.is_current)


def _times(copy: Copy, table: Target) -> list[str]:
    """Returns SQL for when a row ceased to be current, and for when it was seen."""
    held = copy.tables[table]
    names = (VALID_TO, VALID_FROM) if VALID_TO in held else (DELETED_AT, READ_AT)
    return [table.column(name) if name in held else "CAST(NULL AS TIMESTAMP)" for name in names]


def _hash(holders: Sequence[_Holder], ignores_case: bool) -> str:
    values = {f"LOWER({sql})" if ignores_case and type.form is Form.TEXT else sql: type for sql, type, *_ in holders}
    return f"SUBSTRING({checksum.digest(checksum.CHECKSUM, values, str)}, 1, {_DIGITS})"


def _token(text: str, form: Form) -> str:
    match form:
        case Form.NUMBER if not re.fullmatch(r"[+-]?\d+(\.\d+)?", text):
            raise ValueError
        case Form.NUMBER:
            return token_of(Decimal(text), form)
        case Form.FLOAT:
            return token_of(float(text), form)
        case Form.TIME:
            return token_of(datetime.fromisoformat(text), form)
        case Form.TEXT | Form.BINARY | Form.OTHER:
            return token_of(text, form)

"""Finds some keys' rows in a target and its companions. The SQL holds a hash of each key, and not the key."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from itertools import product

from more_itertools import chunked

from rowferry.erase.keys import KeyText
from rowferry.extract.table import DescribedTable
from rowferry.names import SET_ASIDE, former_names
from rowferry.plan.checksum import digest_of, hash_of, token_of
from rowferry.plan.types import Form, WarehouseType
from rowferry.redshift import checksum
from rowferry.redshift.session import Target, Warehouse, literal, quote
from rowferry.redshift.target import TargetState, of_sources

_KEYS_IN_A_STATEMENT = 20_000


@dataclass(frozen=True)
class Search:
    table: Target
    identity: str  # SQL for the hash of a row's key
    keys: dict[str, KeyText]  # by that hash
    origin: str | None

    @property
    def rows(self) -> str:
        among = f"{self.identity} IN ({', '.join(map(literal, self.keys))})"
        return f"{self.table.sql} WHERE {of_sources(self.table, [self.origin], among)}"

    def count(self, warehouse: Warehouse) -> Counter[KeyText]:
        found = warehouse.rows(f"SELECT {self.identity}, COUNT(*) FROM {self.rows} GROUP BY 1")
        return Counter({self.keys[identity]: count for identity, count in found})


def searches(described: DescribedTable, state: TargetState, keys: Sequence[KeyText]) -> Iterator[Search]:
    """In a companion, older rows may have their key under a former name, since its type has changed."""
    key = described.layout.key
    for table, held in state.tables.items():
        candidates = ([name for name in (each.name, *former_names(each.name, held)) if name in held] for each in key)
        for names in product(*candidates):
            types, by_identity = {name: held[name] for name in names}, {}
            for texts in keys:
                values = (
                    str(described.mask_key.hash(text.encode())) if column.mask else text
                    for column, text in zip(key, texts, strict=True)
                )
                with suppress(ValueError, ArithmeticError):  # a column of that type cannot hold the key
                    by_identity[digest_of(list(map(_token, values, types.values())), hash_of)] = texts
            identity = checksum.digest(checksum.CHECKSUM, types, quote)
            for some in chunked(by_identity.items(), _KEYS_IN_A_STATEMENT):
                yield Search(table, identity, dict(some), state.origin)


def originals_still_needed(warehouse: Warehouse, state: TargetState, erased: Sequence[Search]) -> set[str]:
    """Returns the URLs of the set-aside values that rows other than the erased ones refer to."""
    notes, is_noted = Counter[str](), f"{quote(SET_ASIDE)} IS NOT NULL"
    for table in (table for table, columns in state.tables.items() if SET_ASIDE in columns):
        relations = [(f"{table.sql} WHERE TRUE", 1), *((each.rows, -1) for each in erased if each.table == table)]
        for relation, sign in relations:
            for note, count in warehouse.rows(
                f"SELECT {SET_ASIDE}, COUNT(*) FROM {relation} AND {is_noted} GROUP BY 1"
            ):
                notes[note] += sign * count
    return {entry["original"] for note in +notes for entry in json.loads(note).values()}


def _token(text: str, type: WarehouseType) -> str:
    match type.form:
        case Form.NUMBER:
            return token_of(Decimal(text), type.form)
        case Form.FLOAT:
            return token_of(float(text), type.form)
        case Form.TIME:
            return token_of(datetime.fromisoformat(text), type.form)
        case Form.TEXT | Form.BINARY | Form.OTHER:
            return token_of(text, type.form)

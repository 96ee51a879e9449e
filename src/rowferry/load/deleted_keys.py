"""The keys that a comparison has found only in the target. A load lists them in the temporary table `gone`."""

from datetime import datetime
from itertools import islice

from rowferry.load.merge import Merge
from rowferry.load.temporary import Copy, TemporaryNames
from rowferry.model.frozen import Frozen
from rowferry.model.types import BOOLEAN, MAX_TEXT_BYTES, Form, WarehouseType, varchar
from rowferry.names import SEQUENCE
from rowferry.redshift import checksum
from rowferry.redshift.session import quote
from rowferry.redshift.tombstones import KEY_HASH_LENGTH
from rowferry.redshift.transaction import Statement
from rowferry.staging.rows import StagedRows

DELETED_KEY_COLUMNS = {"row_identity": varchar(KEY_HASH_LENGTH), "leading_key": varchar(MAX_TEXT_BYTES)}
DELETED_KEYS_MANIFEST = "gone-manifest.json"


class CopiedBuckets(Frozen):
    """The buckets of a checksum that differed. The batch has selected all of their rows, with numbers below zero."""

    key: dict[str, WarehouseType]  # with the source's types
    is_integer: bool
    count: int
    numbers: tuple[int, ...] | None  # None for all

    def listing_unselected(self, merge: Merge) -> Statement:
        key, selected = merge.rows.key, f"{merge.staged(SEQUENCE)} < 0"
        is_unselected = f"NOT EXISTS (SELECT 1 FROM {merge.table} WHERE {merge.same_key(key)} AND {selected})"
        rows = f"{merge.target.sql} WHERE {merge.own(f'{self._in_target(merge)} AND {is_unselected}')}"
        return merge.making("gone", f"SELECT {merge.held_hash(key)} AS row_identity FROM {rows}")

    def _in_target(self, merge: Merge) -> str:
        if self.numbers is None:
            return "TRUE"
        held = {name: merge.state.columns[name] for name in self.key}
        by_digest = checksum.number(checksum.of_values(self.key, quote, held))
        number = checksum.number_of_integers(held) if self.is_integer else by_digest
        return f"MOD({number}, {self.count}) IN ({', '.join(map(str, self.numbers))})"


def leading_key_as_text(value: str, held: WarehouseType) -> str | None:
    """Returns SQL for the first column of a key, if its type can go through text and back unchanged."""
    if held.form is Form.NUMBER and held != BOOLEAN:
        return f"CAST({value} AS VARCHAR)"
    return value if held.name == "VARCHAR" else None


class DeletedKeys(Frozen):
    """Their hashes are staged, unless the load finds them `among` the rows of some buckets."""

    rows: int  # that are staged
    scanned_at: datetime
    has_leading_key: bool = False  # the files have that column, as all do since format version 7
    joins_on: WarehouseType | None = None  # its type in the target, if no row lacks it
    among: CopiedBuckets | None = None

    def listing(self, merge: Merge) -> list[Statement]:
        return [self.among.listing_unselected(merge)] if self.among else []

    def copies(self, rows: StagedRows, names: TemporaryNames) -> list[Copy]:
        columns = dict(islice(DELETED_KEY_COLUMNS.items(), 1 + self.has_leading_key))
        return [] if self.among else [Copy(names("gone"), columns, f"{rows.folder}/{DELETED_KEYS_MANIFEST}", self.rows)]

    def retiring(self, merge: Merge) -> list[Statement]:
        gone, hashed, name = quote(merge.names("gone")), merge.held_hash(merge.rows.key), merge.rows.key[0]
        if not (self.joins_on and self.joins_on.form is merge.state.columns[name].form):
            return merge.retire(f"{hashed} IN (SELECT row_identity FROM {gone})", self.scanned_at)
        staged = f"{gone}.leading_key"
        typed = staged if self.joins_on.form is Form.TEXT else f"CAST({staged} AS {self.joins_on})"
        joined = f"{merge.target.column(name)} = {typed}"
        # The CASE keeps the planner from joining on the hash too, for which it would hash every row.
        is_listed = f"{joined} AND CASE WHEN {joined} THEN {hashed} = {gone}.row_identity END"
        return merge.retire(is_listed, self.scanned_at, using=gone)

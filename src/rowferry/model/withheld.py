"""What a table's loads have kept back. The ledger stores it, so that deleting a line of the config reveals nothing."""

from collections.abc import Collection, Mapping, Set
from functools import cached_property
from typing import Any, Literal

from more_itertools import map_reduce, sliced
from pydantic import BaseModel, ConfigDict

from rowferry.config.tables import Table
from rowferry.names import COLUMN_DIGEST_LENGTH, column_digest, digest

How = Literal["exclude", "null", "hash", "unlisted", "held_back"]


class Filter(BaseModel):
    """A `where`. Its text may hold values, so only a digest is stored."""

    model_config = ConfigDict(frozen=True)

    digest: str
    source: str
    entry: str | None = None  # the label of the entry that had it, or "defaults"; unknown before format version 8

    @classmethod
    def of(cls, table: Table) -> "Filter | None":
        if not table.filters_rows:
            return None
        return cls(digest=where_digest(table.where), source=table.owner_name, entry=table.where_entry)

    def is_lost_by(self, table: Table) -> bool:
        """Whether the table has no `where` now, or has only fallen back on another entry's."""
        if not table.where:
            return True
        is_its_own = table.where_entry == table.label and not table.pattern
        return not (is_its_own or table.where_entry == self.entry or where_digest(table.where) == self.digest)


class Withheld(BaseModel):
    """Columns are stored as joined digests of their names, so that thousands fit the ledger."""

    model_config = ConfigDict(frozen=True)

    columns: dict[How, str] = {}
    included: str = ""  # `include` named these before they were hidden, so it does not ask for them back
    listed: str = ""  # the same, of `columns`
    renamed: dict[str, str] = {}  # for some that have left MySQL, the name under which `columns` has them
    rows: Filter | None = None
    entry: str | None = None  # the label of the table's entry or pattern
    columns_entry: str | None = None  # that of the one which gave its `columns`, or "defaults"

    @classmethod
    def of(
        cls, hows: Mapping[str, How], included: Set[str] = frozenset(), listed: Set[str] = frozenset(), **more: Any
    ) -> "Withheld":
        columns = map_reduce(sorted(hows), hows.__getitem__, reducefunc="".join)
        included_text, listed_text = ("".join(sorted(hows.keys() & each)) for each in (included, listed))
        withheld = cls(columns=dict(columns), included=included_text, listed=listed_text, **more)
        return withheld if withheld.keeps_back or withheld.columns_entry else cls()

    @property
    def keeps_back(self) -> bool:
        return bool(self.columns or self.rows)

    @cached_property
    def hows(self) -> dict[str, How]:
        return {each: how for how, joined in self.columns.items() for each in sliced(joined, COLUMN_DIGEST_LENGTH)}

    @property
    def hashed(self) -> set[str]:
        return {each for each, how in self.hows.items() if how == "hash"}

    @cached_property
    def included_before(self) -> frozenset[str]:
        return frozenset(sliced(self.included, COLUMN_DIGEST_LENGTH))

    @cached_property
    def listed_before(self) -> frozenset[str]:
        return frozenset(sliced(self.listed, COLUMN_DIGEST_LENGTH))

    def how(self, column: str) -> How | None:
        return self.hows.get(column_digest(column))

    def filters_by(self, where: str) -> bool:
        """Takes a digest. Before format version 8, `where: TRUE` had one of its own."""
        return where == self.rows.digest if self.rows else where in map(where_digest, (None, "TRUE", "true"))

    def after(self, load: "Withheld | None", in_clear: Collection[str]) -> "Withheld":
        """Keeps what the load says nothing of, since another source of the target may have those columns."""
        if load is None:
            return self
        shown = set(map(column_digest, in_clear))
        hows = {each: how for each, how in self.hows.items() if each not in shown} | load.hows
        included = self.included_before.difference(load.hows) | load.included_before
        listed = self.listed_before.difference(load.hows) | load.listed_before
        of_list: dict[str, Any] = {"columns_entry": load.columns_entry, "renamed": load.renamed}
        return Withheld.of(hows, included, listed, rows=load.rows, entry=load.entry or self.entry, **of_list)


def where_digest(where: str | None) -> str:
    return digest(" ".join((where or "").split()))

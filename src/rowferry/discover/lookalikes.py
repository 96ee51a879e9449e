"""Tells by its columns that a table may be a copy of one that keeps something back, or that table renamed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from rowferry.config import Table
from rowferry.names import column_digest
from rowferry.plan.withheld import Filter, How, Withheld

# Tables that have nothing to do with each other share these.
_COMMON = frozenset(
    map(
        column_digest,
        (
            *("id", "uuid", "name", "title", "description", "status", "type", "created", "updated", "modified"),
            *("created_at", "updated_at", "deleted_at", "created_on", "updated_on", "created_by", "updated_by"),
        ),
    )
)
_FEWEST_COLUMNS_CONTAINED = 3


@dataclass(frozen=True)
class Original:
    """A table that hides columns or rows."""

    name: str
    columns: frozenset[str]  # digests
    withheld: Withheld | None  # None if it is skipped

    @classmethod
    def as_configured(cls, table: Table, columns: Collection[str]) -> "Original":
        hows = configured_hiding(table, columns)
        return cls(table.owner_name, digests_of(columns), Withheld.of(hows, rows=Filter.of(table)))

    def is_resembled_by(self, columns: frozenset[str]) -> bool:
        common = _COMMON.difference(self.withheld.hows if self.withheld else ())
        if len(self.columns) >= _FEWEST_COLUMNS_CONTAINED and self.columns <= columns and self.columns - common:
            return True
        if telling := columns - common:
            return 2 * len(telling & self.columns) > len(telling)
        return 2 * len(columns & self.columns) > max(len(columns), len(self.columns))

    def is_shown_by(self, table: Table, columns: Collection[str]) -> bool:
        """Whether a table with these columns and options might show what this one keeps back."""
        if self.withheld is None:
            return self.is_resembled_by(digests_of(columns))
        rows, own, hidden = self.withheld.rows, Filter.of(table), configured_hiding(table, columns)
        # A pattern's table holds back credentials by itself.
        shown = (
            self.withheld.hows.get(each) not in (None, "held_back") for each in digests_of(columns) - hidden.keys()
        )
        hides_less = any(shown) or bool(rows and not (own and own.digest == rows.digest))
        return hides_less and self.is_resembled_by(digests_of(columns))


def original_of(table: Table, columns: Collection[str], originals: Iterable[Original]) -> Original | None:
    """Returns the closest of those whose secrets the table might show."""
    own = digests_of(columns)
    found = (each for each in originals if each.name != table.owner_name and each.is_shown_by(table, columns))
    return min(found, key=lambda each: len(each.columns ^ own), default=None)


def configured_hiding(table: Table, columns: Collection[str]) -> dict[str, How]:
    """How the config alone hides each of these columns, by its digest."""
    present, excluded = digests_of(columns), digests_of(table.exclude)
    hows: dict[str, How] = {column_digest(name): how for name, how in table.hidden.items()}
    hows |= dict.fromkeys(digests_of(table.without_unlisted(columns).exclude) - excluded, "unlisted")
    return {each: how for each, how in hows.items() if each in present}


def digests_of(columns: Iterable[str]) -> frozenset[str]:
    return frozenset(map(column_digest, columns))

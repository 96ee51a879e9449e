"""Tells by its columns that a table may be a copy of one that keeps something back, or that table renamed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from rowferry.config import Table
from rowferry.model.sensitive import in_words
from rowferry.model.withheld import Filter, How, Withheld
from rowferry.names import column_digest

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

    def is_resembled_by(self, names: Collection[str]) -> bool:
        columns, links = digests_of(names), digests_of(name for name in names if in_words(name).endswith("_id"))
        common = (_COMMON | links).difference(self.withheld.hows if self.withheld else ())
        shared, telling = columns & self.columns, columns - common
        if len(shared) == len(self.columns) >= _FEWEST_COLUMNS_CONTAINED and shared - common:
            return True
        if not telling:
            return 2 * len(shared) > max(len(columns), len(self.columns))
        return 2 * len(telling & shared) > len(telling) and (len(telling) > 1 or 2 * len(shared) > len(columns))

    def is_shown_by(self, table: Table, columns: Collection[str]) -> bool:
        """Whether a table with these columns and options might show what this one keeps back."""
        if self.withheld is None:
            return self.is_resembled_by(columns)
        rows, own, hidden = self.withheld.rows, Filter.of(table), configured_hiding(table, columns)
        # A pattern's table holds back credentials by itself.
        shown = (
            self.withheld.hows.get(each) not in (None, "held_back") for each in digests_of(columns) - hidden.keys()
        )
        has_other_rows = rows and not (own and own.digest == rows.digest)
        hides_less = any(shown) or self._perhaps_renamed(columns) - hidden.keys() or has_other_rows
        return bool(hides_less) and self.is_resembled_by(columns)

    def passed_to(self, columns: Collection[str]) -> "Original":
        """Also holds back the columns of a copy that may be its hidden ones under other names."""
        if not (self.withheld and (renamed := self._perhaps_renamed(columns))):
            return self
        hows: dict[str, How] = {**dict.fromkeys(renamed, "held_back"), **self.withheld.hows}
        return replace(self, withheld=Withheld.of(hows, rows=self.withheld.rows))

    def _perhaps_renamed(self, columns: Collection[str]) -> frozenset[str]:
        own, hows = digests_of(columns), self.withheld.hows if self.withheld else {}
        return own - self.columns if hows.keys() & (self.columns - own) else frozenset()


def are_alike(one: Collection[str], other: Collection[str]) -> bool:
    pairs = (one, other), (other, one)
    return all(Original("", digests_of(original), None).is_resembled_by(copy) for original, copy in pairs)


def original_of(table: Table, columns: Collection[str], originals: Iterable[Original]) -> Original | None:
    """Returns the closest of those whose secrets the table might show."""
    own = digests_of(columns)
    found = (each for each in originals if each.name != table.owner_name and each.is_shown_by(table, columns))
    closest = min(found, key=lambda each: len(each.columns ^ own), default=None)
    return closest and closest.passed_to(columns)


def configured_hiding(table: Table, columns: Collection[str]) -> dict[str, How]:
    """How the config alone hides each of these columns, by its digest."""
    present, excluded = digests_of(columns), digests_of(table.exclude)
    hows: dict[str, How] = {column_digest(name): how for name, how in table.hidden.items()}
    hows |= dict.fromkeys(digests_of(table.without_unlisted(columns).exclude) - excluded, "unlisted")
    return {each: how for each, how in hows.items() if each in present}


def digests_of(columns: Iterable[str]) -> frozenset[str]:
    return frozenset(map(column_digest, columns))

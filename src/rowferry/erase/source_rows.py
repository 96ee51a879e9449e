"""Asks MySQL which of the sought rows it has."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

from more_itertools import constrained_batches

from rowferry.erase.family import Family
from rowferry.erase.keys import as_printed
from rowferry.erase.values import Hashed, Hasher, KeyText, Names, Row, Selection, keys_of
from rowferry.errors import ConfigError
from rowferry.extract.keys import literal_of
from rowferry.model.layout import Column
from rowferry.mysql.catalog import stored_columns
from rowferry.mysql.session import Source, all_of, quote
from rowferry.names import column_name

_BYTES_IN_A_QUERY = 3 << 20  # within every server's default `max_allowed_packet`


@dataclass(frozen=True)
class SourceRows:
    source: Source
    hasher: Hasher

    def find(self, family: Family, sought: Selection, columns: Names = (), *, filtered: bool = True) -> list[Row]:
        """Returns the rows that have the values. If `filtered`, a row that fails the `where` counts as gone."""
        by, known = sought.columns, family.source_columns
        if not (sought.values and family.is_in_mysql and set(by) <= known.keys()):
            return []
        names = [name for name in dict.fromkeys((*by, *columns)) if name in known]
        selected = ", ".join(known[name].rule.read.format(quote(known[name].source.name)) for name in names)
        where = " OR ".join(all_of(each.table.where) for each in family.listed if filtered)

        def read(condition: str) -> Iterator[Row]:
            select = f"SELECT {selected} FROM {quote(*family.table)} WHERE {all_of(where, condition)}"
            for chunk in self.source.stream([select]):
                for raw in zip(*(column.array.to_pylist() for column in chunk), strict=True):
                    texts = ((name, each) for name, each in zip(names, raw, strict=True) if each is not None)
                    yield Row({name: [family.printed(name, each.decode(errors="replace"))] for name, each in texts})

        hashed = {each for each in sought.values if any(isinstance(text, Hashed) for text in each)}
        conditions = conditions_for([known[name] for name in by], sought.values - hashed)
        found = [row for condition in conditions for row in read(condition)]
        if hashed:  # MySQL must not see the secret, so its values are hashed here
            masks = {tuple(isinstance(text, Hashed) for text in each) for each in hashed}
            for row in read("TRUE"):
                if (texts := row.first(by)) and not hashed.isdisjoint(self._masked(texts, each) for each in masks):
                    found.append(row)
                    for text in texts:
                        self.hasher.remember(text)
        return found

    def keys_among(self, family: Family, sought: Selection, *, filtered: bool = True) -> set[KeyText]:
        """Returns the sought values that MySQL has, as it spells them."""
        return keys_of(self.find(family, sought, filtered=filtered), sought.columns)

    def ignores_case(self, family: Family, columns: Names) -> bool:
        """Whether some of the columns hold text, and MySQL compares all of those without regard to letter case."""
        texts = {name for name in columns if name in family.columns and family.columns[name].source.charset}
        if not (texts and family.is_in_mysql):
            return False
        stored = stored_columns(self.source, *family.table)
        return texts <= {column_name(name) for name, each in stored.items() if each.ignores_case}

    def _masked(self, texts: KeyText, mask: tuple[bool, ...]) -> tuple[str | None, ...]:
        return tuple(self.hasher.hash(text) if is_hashed else text for text, is_hashed in zip(texts, mask, strict=True))


def conditions_for(columns: Sequence[Column], values: Collection[KeyText]) -> Iterator[str]:
    rows = []
    for texts in sorted(values):
        with suppress(ConfigError):  # it is from before a column changed its type
            printed = (as_printed(*each).encode() for each in zip(columns, texts, strict=True))
            rows.append(f"({', '.join(map(str, map(literal_of, columns, printed)))})")
    names = ", ".join(quote(column.source.name) for column in columns)
    return (f"({names}) IN ({', '.join(some)})" for some in constrained_batches(rows, _BYTES_IN_A_QUERY, strict=False))

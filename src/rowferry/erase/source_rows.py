"""Asks MySQL which of the sought rows it has."""

from collections.abc import Collection, Iterator
from contextlib import suppress

from more_itertools import constrained_batches

from rowferry.erase.family import Family
from rowferry.erase.keys import as_printed
from rowferry.erase.values import Hashed, Hasher, KeyText, Names, Row
from rowferry.errors import ConfigError
from rowferry.extract.keys import literal_of
from rowferry.mysql.session import Source, all_of, quote

_BYTES_IN_A_QUERY = 3 << 20  # within every server's default `max_allowed_packet`


def rows_in_mysql(
    source: Source,
    hasher: Hasher,
    family: Family,
    by: Names,
    values: Collection[KeyText],
    columns: Names = (),
    *,
    filtered: bool = True,
) -> list[Row]:
    """Returns the rows that have the values. If `filtered`, a row that fails the table's `where` counts as gone."""
    if not (values and family.is_in_mysql and set(by) <= family.source_columns.keys()):
        return []
    names = [name for name in dict.fromkeys((*by, *columns)) if name in family.source_columns]
    selected = (
        each.rule.read.format(quote(each.source.name)) for each in map(family.source_columns.__getitem__, names)
    )
    wheres = [each.table.where for each in family.listed if filtered]
    where = " OR ".join(map(all_of, wheres))

    def read(condition: str) -> Iterator[Row]:
        for chunk in source.stream([f"{select} WHERE {all_of(where, condition)}"]):
            for raw in zip(*(column.array.to_pylist() for column in chunk), strict=True):
                texts = ((name, each) for name, each in zip(names, raw, strict=True) if each is not None)
                yield Row({name: [family.printed(name, each.decode(errors="replace"))] for name, each in texts})

    select = f"SELECT {', '.join(selected)} FROM {quote(*family.table)}"
    hashed = {each for each in values if any(isinstance(text, Hashed) for text in each)}
    found = [row for condition in conditions_for(family, by, set(values) - hashed) for row in read(condition)]
    if hashed:  # MySQL must not see the secret, so its values are hashed here
        masks = {tuple(isinstance(text, Hashed) for text in each) for each in hashed}
        for row in read("TRUE"):
            if (texts := row.first(by)) and not hashed.isdisjoint(_masked(hasher, texts, each) for each in masks):
                found.append(row)
                for text in texts:
                    hasher.remember(text)
    return found


def conditions_for(family: Family, by: Names, values: Collection[KeyText]) -> Iterator[str]:
    columns, rows = [family.source_columns[name] for name in by], []
    for texts in sorted(values):
        with suppress(ConfigError):  # it is from before a column changed its type
            printed = (as_printed(*each).encode() for each in zip(columns, texts, strict=True))
            rows.append(f"({', '.join(map(str, map(literal_of, columns, printed)))})")
    names = ", ".join(quote(column.source.name) for column in columns)
    return (f"({names}) IN ({', '.join(some)})" for some in constrained_batches(rows, _BYTES_IN_A_QUERY, strict=False))


def _masked(hasher: Hasher, texts: KeyText, mask: tuple[bool, ...]) -> tuple[str | None, ...]:
    return tuple(hasher.hash(text) if is_hashed else text for text, is_hashed in zip(texts, mask, strict=True))

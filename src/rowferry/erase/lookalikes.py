"""Finds rows that have left MySQL and have the rare values of a named row, as it would under an earlier key."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from more_itertools import chunked

from rowferry.erase.copies import Copy
from rowferry.erase.family import Family
from rowferry.erase.search import Searcher
from rowferry.erase.values import KeyText, Selection, as_text
from rowferry.model.types import Form
from rowferry.names import DELETED_AT, column_name
from rowferry.redshift import checksum
from rowferry.redshift.session import Target, literal

_MOST_OWNERS = 3  # a value that more keys have had says nothing about whose a row is
_SHORTEST = 3  # bytes; shorter text is a code
_KEYS_IN_A_STATEMENT = 100_000


def find(searcher: Searcher, family: Family, keys: Collection[KeyText]) -> dict[KeyText, list[str]]:
    """Maps the key of each such row to the columns in which it equals a named row."""
    indexes = family.catalog.indexes if family.catalog else ()
    unique = {column_name(each.columns[0]) for each in indexes if each.unique and len(each.columns) == 1}
    names = [
        name
        for name, column in family.columns.items()
        if name not in family.key and column.source.data_type not in ("enum", "set")
        if name in unique or column.rule.type.form is Form.TEXT
    ]
    owners = _owners_of_rare_values(searcher, family, Selection(family.key, frozenset(keys)), names)
    departed = _departed(searcher, family, set().union(*owners.values()))
    rare, shared = defaultdict[str, set[str]](set), defaultdict[tuple[str, str], set[str]](set)
    for (own, name, _), others in owners.items():
        if others <= departed.keys():
            rare[own].add(name)
            for other in others:
                shared[own, other].add(name)
    return {
        departed[other]: sorted(equal, key=names.index)
        for (own, other), equal in shared.items()
        if equal & unique or 2 * len(equal) >= len(rare[own])
    }


def _owners_of_rare_values(
    searcher: Searcher, family: Family, named: Selection, names: list[str]
) -> dict[tuple[str, str, str], set[str]]:
    """Maps a named key, a column and a value to the other keys that have had it. Keys and values are digests."""
    own, others = list[str](), list[str]()
    for copy, table, key in _tables(family):
        is_named, has_key = searcher.condition(copy, table, [named]), f"NOT {searcher.lacking(copy, table, family.key)}"
        for place, name in enumerate(names):
            for holder, _ in copy.holders_of(searcher.warehouse, table, name):
                value, type = table.column(holder), copy.tables[table][holder]
                content = checksum.digest(checksum.KEY_HASH, {holder: type}, table.column)
                is_set = f"OCTET_LENGTH({value}) >= {_SHORTEST}" if type.form is Form.TEXT else f"{value} IS NOT NULL"
                cells = f"SELECT {key} AS row_key, '{place}:' || {content} AS content FROM {table.sql} WHERE "
                own.append(cells + copy.state.own(f"{is_set} AND {is_named}", table))
                others.append(cells + copy.state.own(f"{is_set} AND {has_key} AND NOT {is_named}", table))
    found = defaultdict[tuple[str, str, str], set[str]](set)
    if not own:
        return found
    searcher.send()
    for row_key, content, other in searcher.warehouse.rows(
        f"WITH own AS (SELECT DISTINCT row_key, content FROM ({' UNION ALL '.join(own)}) AS cells), "
        f"alike AS (SELECT DISTINCT row_key, content FROM ({' UNION ALL '.join(others)}) AS cells "
        "WHERE content IN (SELECT content FROM own)) "
        "SELECT own.row_key, own.content, alike.row_key FROM own LEFT JOIN alike ON own.content = alike.content "
        f"WHERE own.content NOT IN (SELECT content FROM alike GROUP BY content HAVING COUNT(*) > {_MOST_OWNERS})"
    ):
        found[row_key, names[int(content.partition(":")[0])], content] |= {other} if other else set()
    return found


def _departed(searcher: Searcher, family: Family, digests: Collection[str]) -> dict[str, KeyText]:
    """Returns those of the keys that MySQL lacks, or under which a row was archived before another took them."""
    keys, archived, hasher = dict[str, KeyText](), set[str](), searcher.hasher
    for copy, table, key in _tables(family):
        held = copy.tables[table]
        has_left = f"{table.column(DELETED_AT)} IS NOT NULL" if DELETED_AT in held else "FALSE"
        for some in chunked(sorted(digests), _KEYS_IN_A_STATEMENT):
            among = copy.state.own(f"{key} IN ({', '.join(map(literal, some))})", table)
            selected = ", ".join([key, has_left, *map(table.column, family.key)])
            for digest, is_archived, *values in searcher.warehouse.rows(
                f"SELECT DISTINCT {selected} FROM {table.sql} WHERE {among}"
            ):
                texts = {name: as_text(value, held[name]) for name, value in zip(family.key, values, strict=True)}
                keys[digest] = tuple(
                    family.printed(name, hasher.original(text) if copy.may_be_hashed(name) else text)
                    for name, text in texts.items()
                )
                archived |= {digest} if is_archived else set()
    present = searcher.mysql.keys_among(family, Selection(family.key, frozenset(keys.values())), filtered=False)
    return {digest: key for digest, key in keys.items() if digest in archived or hasher.originals(key) not in present}


def _tables(family: Family) -> Iterator[tuple[Copy, Target, str]]:
    """Yields each table that has the key, with SQL for the key's digest."""
    for copy in family.copies:
        for table, held in copy.tables.items():
            if set(family.key) <= held.keys():
                key = {name: held[name] for name in family.key}
                yield copy, table, checksum.digest(checksum.KEY_HASH, key, table.column)

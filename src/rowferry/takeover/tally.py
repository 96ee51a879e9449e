"""Counts, inside Redshift, how an old table and our copy differ. It takes two statements for each 200 columns."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from itertools import chain
from typing import Any

from more_itertools import chunked

from rowferry.model.layout import Column
from rowferry.model.types import DATE, Form
from rowferry.names import DELETED_AT, READ_AT
from rowferry.redshift.in_place.view import shown_type
from rowferry.redshift.session import Warehouse, quote
from rowferry.takeover.sides import AGE, IS_GONE, RANK, SYNCED, Sides, ours, theirs

COLUMNS_IN_A_QUERY = 200  # each takes up to seven of a result's 1,600
_LIKE_A_HASH = "^[0-9A-Za-z+/=]{32,128}$"  # in hex or base64

gone = partial(quote, "gone")


@dataclass
class Tally:
    rows: int = 0  # ours
    missing: int = 0  # from the old table
    changed: int = 0  # of a very wide table, at least so many
    first_read_at: datetime | None = None
    agreed_until: datetime | None = None  # the last read of ours, or delete, that the old table has too
    extra: int = 0  # live there, and not here
    extra_unseen: int = 0  # of those, the ones that our copy never had
    repeated: int = 0
    doubled: int = 0  # of those, the ones that the old tool cannot have meant
    flagged: int = 0
    only_there: int = 0  # deleted or extra, and in neither our table nor its archive
    synced_until: datetime | None = None
    newest: dict[str, Any] = field(default_factory=dict)  # the old table's highest value of each rising column
    by_column: dict[str, Counter[str]] = field(default_factory=dict)

    def columns_with(self, what: str) -> dict[str, int]:
        return {name: counts[what] for name, counts in self.by_column.items() if counts[what]}

    @property
    def shares_no_row(self) -> bool:
        return bool(self.rows and self.extra) and self.missing == self.rows


def seemingly_hashed(sides: Sides, tally: Tally) -> list[str]:
    """Most values look like hashes, and we have others in their place. A hash in a key leaves its row unpaired."""
    unpaired = {each.name for each in sides.identity or sides.compared} if tally.extra and tally.missing else ()
    differing = ((name, c) for name, c in tally.by_column.items() if c["hiding hashes"] or name in unpaired)
    return [name for name, c in differing if _seems_hashed(c)]


def _seems_hashed(counts: Counter[str]) -> bool:
    return 2 * counts["like a hash"] > counts["texts"] and not counts["agreeing hashes"]


def rising_columns(sides: Sides) -> list[Column]:
    """MySQL gives a row that it has just written a higher value there than any before."""
    cursor = sides.plan.described.layout.cursor
    cursors = {each.target for each in cursor.columns} if cursor else set()
    return [
        each
        for each in sides.compared
        if ("on update" in each.source.extra and each.type.form is Form.TIME)
        or "auto_increment" in each.source.extra
        or (each.name in cursors and each.type.form is not Form.TEXT)
    ]


def only_there(sides: Sides) -> str:
    """A condition on `with_ours`. With no key, a row that seems extra may only have a wrong value."""
    has_key = " AND ".join(f"{theirs(name)} IS NOT NULL" for name in sides.key)
    is_unknown = f"{ours(sides.first_key)} IS NULL AND {gone(sides.first_key)} IS NULL"
    return f"{theirs(AGE)} = 1 AND {has_key} AND {is_unknown}" + ("" if sides.identity else f" AND {theirs(IS_GONE)}")


def is_doubled(sides: Sides) -> str:
    """A condition on the old rows. A tool that appends marks the newest of a key's rows."""
    old = sides.old
    is_unmeant = f"{theirs(RANK)} = 1" if old.tool.may_append else "TRUE"
    return f"{theirs(AGE)} > 1 AND {f'NOT {theirs(IS_GONE)}' if old.has_versions else is_unmeant}"


def with_ours(sides: Sides, names: Sequence[str]) -> str:
    """All of the old rows, each with our live row and our deleted one."""
    is_live = "" if sides.identity else f" AND NOT {theirs(IS_GONE)}"
    return (
        f"{sides.their_rows(names)} AS theirs LEFT JOIN {sides.our_rows([])} AS ours ON {sides.same_key}{is_live} "
        f"LEFT JOIN {sides.our_deleted_keys} AS gone ON {sides.joined(theirs, gone)}"
    )


def tally(warehouse: Warehouse, sides: Sides) -> Tally:
    found = Tally(by_column={name: Counter() for name in sides.types})
    by_name, rising = {each.name: each for each in sides.compared}, [each.name for each in rising_columns(sides)]
    for names in list(chunked((name for name in sides.types if name not in sides.hashed), COLUMNS_IN_A_QUERY)) or [[]]:
        columns = [by_name[name] for name in names if name in by_name]
        live = f"{sides.our_rows(names)} AS ours LEFT JOIN {sides.their_live_rows(names)} AS theirs ON {sides.same_key}"
        for relation, terms in (
            (live, chain(_of_our_rows(sides, columns), _of_hashes(sides, names))),
            (with_ours(sides, [*names, *rising]), _of_their_rows(sides, names, rising)),
        ):
            _add(found, warehouse, relation, dict(terms))
    for name, counts in found.by_column.items():
        if sides.identity and _seems_hashed(counts) and not counts["hiding hashes"]:  # no live row tells
            past = f"{sides.our_past_rows(name)} AS ours JOIN {sides.their_rows([name])} AS theirs ON {sides.same_key}"
            _add(found, warehouse, past, dict(_of_hashes(sides, [name])))
    for name, column in sides.apart.items():
        successor = str(column.ours)
        if column.type.form is Form.TEXT and sides.casts.is_possible(column.type, sides.types[successor][1]):
            found.by_column[name] = Counter()
            both = f"{sides.their_rows([name])} AS theirs LEFT JOIN {sides.our_rows([successor])} AS ours"
            _add(found, warehouse, f"{both} ON {sides.same_key}", dict(_of_former_name(sides, name, successor)))
    return found


_Term = tuple[tuple[str, str | None], str]  # what it counts, for which column, and its SQL


def _add(found: Tally, warehouse: Warehouse, relation: str, terms: Mapping[tuple[str, str | None], str]) -> None:
    (values,) = warehouse.rows(f"SELECT {', '.join(terms.values())} FROM {relation}")
    for (what, column), value in (
        (term, value) for term, value in zip(terms, values, strict=True) if value is not None
    ):
        if what == "newest":
            found.newest[str(column)] = value
        elif column:
            found.by_column[column][what] = int(value)
        else:
            setattr(found, what, max(filter(None, (value, getattr(found, what))), default=value))


def _count(condition: str) -> str:
    return f"COUNT(CASE WHEN {condition} THEN 1 END)"


def _is_like_a_hash(name: str) -> str:
    return f"{theirs(name)} ~ '{_LIKE_A_HASH}'"


def _of_our_rows(sides: Sides, columns: Sequence[Column]) -> Iterator[_Term]:
    is_there, differs = f"{theirs(sides.first_key)} IS NOT NULL", sides.has_verdict("!", columns)
    yield ("rows", None), "COUNT(*)"
    yield ("missing", None), _count(f"NOT ({is_there})")
    yield ("changed", None), _count(f"{is_there} AND {differs}")
    yield ("first_read_at", None), f"MIN({ours(READ_AT)})"
    yield ("agreed_until", None), f"MAX(CASE WHEN {is_there} AND NOT {differs} THEN {ours(READ_AT)} END)"
    for column in columns:
        name, verdict = column.name, sides.verdict(column)
        their_type, our_type = sides.types[name]
        shown = sides.casts(ours(name), our_type, shown_type(their_type, our_type))
        yield from (((each, name), _count(f"{is_there} AND {verdict} = '{each}'")) for each in "~!")
        yield ("agreeing", name), _count(f"{theirs(name)} IS NOT NULL AND {verdict} <> '!'")
        yield ("paired", name), _count(f"{theirs(name)} IS NOT NULL")
        yield ("unshown", name), _count(f"{ours(name)} IS NOT NULL AND {shown} IS NULL")


def _of_hashes(sides: Sides, names: Sequence[str]) -> Iterator[_Term]:
    """Also of columns that have left MySQL, since the view shows what our copy has kept of them."""
    for name in (each for each in names if sides.types[each][0].form is Form.TEXT):
        yield from _of_hashes_against(sides, name, sides.held(name), name)


def _of_former_name(sides: Sides, name: str, successor: str) -> Iterator[_Term]:
    """The view shows its successor's values under this name, which the old tool alone may have hashed."""
    held = sides.casts(theirs(name), sides.apart[name].type, sides.types[successor][1])
    if sides.types[successor][1].form is Form.TEXT:  # a UUID may have gained its dashes
        our = ours(successor)
        held = f"CASE WHEN {theirs(name)} = REPLACE({our}, '-', '') THEN {our} ELSE {held} END"
    yield from _of_texts(name)
    yield from _of_hashes_against(sides, name, held, successor)


def _of_hashes_against(sides: Sides, name: str, held: str, our_name: str) -> Iterator[_Term]:
    """`held` is SQL for the old value in our type."""
    our = ours(our_name)
    is_hash, agrees = _is_like_a_hash(name), f"COALESCE({held} = {our}, FALSE)"
    is_set = f"{our} <> ''" if sides.types[our_name][1].form is Form.TEXT else f"{our} IS NOT NULL"
    yield ("agreeing hashes", name), _count(f"{is_hash} AND {agrees}")
    yield ("hiding hashes", name), _count(f"{is_hash} AND {is_set} AND NOT {agrees}")


def _of_texts(name: str) -> Iterator[_Term]:
    yield ("texts", name), _count(f"OCTET_LENGTH({theirs(name)}) > 0")
    yield ("like a hash", name), _count(_is_like_a_hash(name))


def _of_their_rows(sides: Sides, names: Sequence[str], rising: Sequence[str]) -> Iterator[_Term]:
    is_latest, is_gone = f"{theirs(AGE)} = 1", theirs(IS_GONE)
    is_extra, is_only_there = f"{is_latest} AND NOT {is_gone} AND {ours(sides.first_key)} IS NULL", only_there(sides)
    yield ("extra", None), _count(is_extra)
    yield ("extra_unseen", None), _count(f"{is_extra} AND {gone(sides.first_key)} IS NULL")
    yield ("repeated", None), _count(f"NOT {is_latest}" + f" AND NOT {is_gone}" * sides.old.has_versions)
    yield ("doubled", None), _count(is_doubled(sides))
    yield ("flagged", None), _count(f"{is_latest} AND {is_gone}")
    yield ("only_there", None), _count(is_only_there)
    yield ("synced_until", None), f"MAX({theirs(SYNCED)})"
    yield ("agreed_until", None), f"MAX(CASE WHEN {is_latest} AND {is_gone} THEN {gone(DELETED_AT)} END)"
    yield from ((("newest", name), f"MAX({sides.held(name)})") for name in rising)
    is_carried = "TRUE" if sides.old.has_versions else is_only_there
    for name in names:
        yield ("unfit", name), _count(f"{is_carried} AND {theirs(name)} IS NOT NULL AND {sides.held(name)} IS NULL")
        (their_type, our_type), held = sides.types[name], sides.held(name)
        if sides.may_round(name):
            is_rounded = f"{sides.casts(held, our_type, their_type)} <> {theirs(name)}"
            yield ("rounded", name), _count(f"{is_carried} AND {is_rounded}")
        elif our_type.form is Form.TIME and our_type != DATE:
            yield ("fractions", name), _count(f"DATE_TRUNC('second', {held}) <> {held}")
        if their_type.form is Form.TEXT:
            yield from _of_texts(name)
            if sides.old.holders_of(name)[0].is_binary and sides.old.tool.bytes_as == "hex":
                yield ("lower case", name), _count(f"MD5({theirs(name)}) <> MD5(UPPER({theirs(name)}))")

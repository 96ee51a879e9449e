"""The SQL for a `binlog` table with no key. Its rows are known by their values, and those that are alike are counted.

A staged row adds a copy of itself, or takes one away. IS_DELETE is NULL for the old values of a row that was updated.
Redshift cannot delete one of two rows that are alike, so all of them go, and those that stay are written again.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rowferry.errors import BatchGoneError
from rowferry.load import effect
from rowferry.load.merge import Merge, counting, inserting
from rowferry.model.schema import Columns
from rowferry.model.types import MAX_TEXT_BYTES, Form
from rowferry.names import DELETED_AT, IS_DELETE, OWN_PREFIX, READ_AT, SEQUENCE, SET_ASIDE, SOURCE, Refer
from rowferry.redshift import checksum, ddl
from rowferry.redshift.session import Target, literal, quote
from rowferry.redshift.target import companion_of
from rowferry.redshift.transaction import Statement

_HASH, _WHOLE, _SIGN, _NET, _COPY = (f"{OWN_PREFIX}_{name}" for name in ("hash", "whole", "sign", "net", "copy"))
_ADDS = f"CASE WHEN NOT {IS_DELETE} THEN 1 ELSE -1 END"


class LackingRowError(BatchGoneError):
    """The log takes away a row that the target does not have, so the two have parted."""


@dataclass(frozen=True)
class Changes:
    """Applies the logged rows of a batch to the target."""

    merge: Merge
    comparable: Collection[str] | None  # None if the target has every row just as the log does
    former: Columns
    added_at: Mapping[str, int]  # columns that have been filled, each with the last change from before it was added

    def statements(self, *, has_deletes: bool, has_updates: bool) -> list[Statement]:
        merge = self.merge
        if not (has_updates or (has_deletes and merge.rows.deletes != "keep")):
            return [merge.on("new", f"SELECT * FROM {merge.table} WHERE {SEQUENCE} > 0 AND NOT {IS_DELETE}").insert()]
        new, target = merge.on("new", _netted(self._signed)), merge.target
        deleted = f"{merge.table} WHERE {SEQUENCE} > 0 AND {IS_DELETE}"
        retiring = self._retiring(merge, deleted, {}) if has_deletes else []
        if not merge.state.has_rows:
            return [*retiring, new.insert()]
        stamp = literal(merge.rows.read_at)
        is_old = f"COALESCE({target.column(READ_AT)} <> {stamp}, TRUE)"
        taken = f" WHERE {self._may_be_taken} AND {is_old} AND {self._held_hash} IN (SELECT {_HASH} FROM {self._fewer})"
        deleting = Statement(f"DELETE FROM {target.sql}{taken}", "taken", counting(target.sql, taken))
        if _own_columns(merge):
            return [*self._keeping_own_values(new, has_deletes=has_deletes), deleting]
        held, staying = sorted(merge.state.columns), f"({self._copies}) AS copies WHERE {_COPY} + {_NET} > 0"
        from_batch, from_target = (
            ", ".join(f"{values.get(name, 'NULL')} AS {quote(name)}" for name in held)
            for values in (new.new_values(), self._held_values)
        )
        rows = f"(SELECT {from_target} FROM {staying} UNION ALL SELECT {from_batch} FROM {new.table}) AS written"
        writing = _writing(merge, {name: quote(name) for name in held}, rows)
        return [*retiring, *effect.counting_rewritten(merge, staying), writing, deleting]

    def _keeping_own_values(self, new: Merge, *, has_deletes: bool) -> list[Statement]:
        """A deleted row takes them from one of the copies that go, and a new one gets the columns' defaults."""
        merge, copies = self.merge, self.merge.on("copies")
        staying = f"{copies.table} WHERE {_COPY} + {_NET} > 0"
        deletes = merge.on(
            "deletes", _numbered(f"SELECT * FROM ({self._signed}) AS signed WHERE {IS_DELETE}", SEQUENCE)
        )
        is_taken = f"{_is_paired(deletes, copies)} AND {copies.staged(_COPY)} + {_NET} <= 0"
        own = {name: copies.staged(name) for name in _own_columns(merge)}
        paired = f"{deletes.table} LEFT JOIN {copies.table} ON {is_taken}"
        return [
            merge.making("copies", self._copies),
            *(self._retiring(deletes, paired, own) if has_deletes else []),
            *effect.counting_rewritten(merge, staying),
            _writing(merge, self._held_values, staying),
            new.insert(),
        ]

    def _retiring(self, merge: Merge, rows: str, own: Mapping[str, str]) -> list[Statement]:
        """The log shows each deleted row whole."""

        def logged(name: str) -> str:
            if name not in self.added_at:
                return merge.staged(name)
            return f"CASE WHEN {merge.staged(SEQUENCE)} > {self.added_at[name]} THEN {merge.staged(name)} END"

        own = {name: value for name, value in own.items() if name not in self.former}
        types = {**self.former, **{name: merge.state.columns[name] for name in own}, **merge.rows.columns}
        return _retiring(merge, types, lambda name: own.get(name) or logged(name), rows)

    @property
    def _signed(self) -> str:
        merge = self.merge
        hashed = _hash(merge, merge.staged, merge.rows.columns, self.comparable)
        return f"SELECT *, {hashed} AS {_HASH}, {_sign(merge)} AS {_SIGN} FROM {merge.table} WHERE {SEQUENCE} > 0"

    @property
    def _fewer(self) -> str:
        """The rows of which there are to be fewer copies."""
        nets = f"SELECT {_HASH}, SUM({_SIGN}) AS {_NET} FROM ({self._signed}) AS signed GROUP BY 1"
        return f"({nets} HAVING SUM({_SIGN}) < 0) AS fewer"

    @property
    def _copies(self) -> str:
        """Selects the target's copies of those, numbered."""
        held = f"SELECT *, {self._held_hash} AS {_HASH} FROM {self.merge.target.sql} WHERE {self._may_be_taken}"
        number = f"ROW_NUMBER() OVER (PARTITION BY held.{_HASH} ORDER BY {READ_AT}) AS {_COPY}"
        return (
            f"SELECT held.*, {_NET}, {number} FROM ({held}) AS held JOIN {self._fewer} ON fewer.{_HASH} = held.{_HASH}"
        )

    @property
    def _held_values(self) -> dict[str, str]:
        return {name: quote(name) for name in sorted(self.merge.state.columns)} | {
            READ_AT: literal(self.merge.rows.read_at)
        }

    @property
    def _held_hash(self) -> str:
        return _hash(self.merge, self.merge.target.column, self.merge.state.columns, self.comparable)

    @property
    def _may_be_taken(self) -> str:
        merge, is_live = self.merge, f"NOT {self.merge.is_flagged}"
        return merge.own(merge.in_bounds(is_live) if self.comparable is None else is_live)


def measuring_growth(merge: Merge) -> Statement:
    """Gives the number of rows by which the logged ones should make the target grow."""
    origin = effect.origin_of(merge, merge.staged)
    sql = f"SELECT {origin}, SUM({_sign(merge)}) FROM {merge.table} WHERE {SEQUENCE} > 0 GROUP BY 1"
    return Statement(sql, measures=("growth",))


def netting_out(merge: Merge) -> list[Statement]:
    """Leaves the staged rows that no other takes away."""
    hashed, left = merge.staged_hash(merge.rows.columns), merge.on("left")
    is_taken = f"{hashed} IN (SELECT {hashed} FROM {merge.table} WHERE {_ADDS} < 0)"
    signed = f"SELECT *, {hashed} AS {_HASH}, {_ADDS} AS {_SIGN} FROM {merge.table} WHERE {is_taken}"
    names = ", ".join(map(quote, merge.rows.columns))
    return [
        merge.making("left", _netted(signed)),
        Statement(f"DELETE FROM {merge.table} WHERE {is_taken}"),
        Statement(f"INSERT INTO {merge.table} ({names}) SELECT {names} FROM {left.table}"),
    ]


def replacing_differences(merge: Merge, loaded: Collection[str], comparable: Collection[str]) -> list[Statement]:
    """Makes the target equal to the staged rows, which are all of the source's.

    Of the rows that differ, those that agree in the `comparable` columns are paired. The target's others are gone.
    """
    target, columns, held = merge.target, merge.rows.columns, merge.state.columns
    live, old = merge.own(f"NOT {merge.is_flagged}"), merge.on("old")
    both = (
        f"SELECT {merge.held_hash(columns)} AS {_HASH}, 1 AS {_SIGN} FROM {target.sql} WHERE {live} "
        f"UNION ALL SELECT {merge.staged_hash(columns)}, -1 FROM {merge.table}"
    )
    unequal = f"(SELECT {_HASH} FROM {merge.on('unequal').table})"
    differing = f"{target.sql} WHERE {live} AND {merge.held_hash(columns)} IN {unequal}"
    from_batch = f"SELECT *, {_hash(merge, merge.staged, columns, comparable)} AS {_HASH} FROM {merge.table}"
    new, gone = merge.on("new", _numbered(from_batch, _HASH)), f"{old.table} WHERE {_COPY} > {_NET}"
    origin = literal(merge.rows.origin) if merge.rows.origin else effect.origin_of(merge, quote)
    statements = [
        merge.making("unequal", f"SELECT {_HASH} FROM ({both}) AS sides GROUP BY 1 HAVING SUM({_SIGN}) <> 0"),
        Statement(f"DELETE FROM {merge.table} WHERE {merge.staged_hash(columns)} NOT IN {unequal}"),
        merge.making("old", _old_rows(merge, loaded, comparable, differing, from_batch)),
        Statement(f"SELECT {origin}, COUNT(*) FROM {gone}", measures=("unlogged",)),
        *effect.counting_rewritten(merge, f"{old.table} WHERE {_COPY} <= {_NET}"),
        Statement(f"DELETE FROM {differing}"),
        *_retiring(merge, dict(sorted(held.items())), old.staged, gone),
    ]
    if own := {name: old.staged(name) for name in _own_columns(merge)}:
        paired = f"{new.table} JOIN {old.table} ON {_is_paired(new, old)}"
        unpaired = f" WHERE NOT EXISTS (SELECT 1 FROM {old.table} WHERE {_is_paired(new, old)})"
        statements += [_writing(merge, new.new_values() | own, paired), new.insert(unpaired)]
    else:
        statements.append(merge.insert())
    if merge.rows.deletes == "keep":
        statements.append(Statement(inserting(target, {name: quote(name) for name in sorted(held)}, gone)))
    return statements


def _old_rows(
    merge: Merge, loaded: Collection[str], comparable: Collection[str], differing: str, from_batch: str
) -> str:
    """Selects the target's differing rows. Those whose number is at most `_NET` have a staged row as their partner.

    Where it matters which of several unlike rows a staged one is, none is paired: a guess could lose a value.
    """
    target, held = merge.target, merge.state.columns
    whole = merge.held_hash([*loaded, *merge.rows.columns.keys() & {SET_ASIDE}])
    hashes = f"{_hash(merge, target.column, held, comparable)} AS {_HASH}, {whole} AS {_WHOLE}"
    counted = f"SELECT {_HASH}, COUNT(*) AS {_NET} FROM ({from_batch}) AS hashed GROUP BY 1"
    alike, partners = f"PARTITION BY held.{_HASH}", f"COALESCE(staged.{_NET}, 0)"
    matters = f"COUNT(*) OVER ({alike}) > {partners}"
    if has_own_value := " OR ".join(f"{quote(name)} IS NOT NULL" for name in _own_columns(merge)):
        matters += f" OR MAX(CASE WHEN {has_own_value} THEN 1 ELSE 0 END) OVER ({alike}) = 1"
    is_unclear = f"MIN({_WHOLE}) OVER ({alike}) <> MAX({_WHOLE}) OVER ({alike}) AND ({matters})"
    number = f"ROW_NUMBER() OVER ({alike} ORDER BY {READ_AT} DESC) + CASE WHEN {is_unclear} THEN {partners} ELSE 0 END"
    return (
        f"SELECT held.*, {partners} AS {_NET}, {number} AS {_COPY} FROM (SELECT *, {hashes} FROM {differing}) AS held "
        f"LEFT JOIN ({counted}) AS staged ON staged.{_HASH} = held.{_HASH}"
    )


def comparable_columns(merge: Merge, loaded: Collection[str], converted: Collection[str]) -> list[str]:
    """Those in which a row that MySQL still has is sure to have the values that the target has."""
    before, coverage = merge.state.recorded.signature, merge.rows.coverage
    names = [name for name in loaded if name not in converted]
    if not (coverage and before.columns):
        return names
    return [name for name in names if name == SOURCE or before.has_same_values(coverage.signature, name)]


def has_more_than_source(merge: Merge) -> bool:
    """Whether the target has rows or values that a copy could not restore, if the wrong row went for a logged one."""
    return merge.rows.deletes == "keep" or merge.state.recorded.has_kept_rows or bool(_own_columns(merge))


def loaded_columns(merge: Merge) -> list[str]:
    """The staged columns of which the target has values. Hashing floats in place leaves none."""
    state, before = merge.state, merge.state.recorded.signature
    names = [
        n for n in merge.rows.columns if n != SET_ASIDE and (n == SOURCE or before.of_column(n) or not before.columns)
    ]
    hashed = merge.rows.hidden_by("hash") if state.has_rows and not before.rows else ()
    empty = [
        n for n in names if n in hashed and not merge.warehouse.has_rows(state.target.sql, f"{quote(n)} IS NOT NULL")
    ]
    return [name for name in names if name not in empty]


def _own_columns(merge: Merge) -> list[str]:
    """The target's columns that the source does not fill."""
    return merge.state.columns_besides([*merge.rows.columns, *merge.rows.hidden])


def _hash(merge: Merge, refer: Refer, types: Columns, comparable: Collection[str] | None) -> str:
    """Among the `comparable` columns, a text that was too long counts as NULL, since `on_unfit` may have changed."""
    rows = merge.rows

    def value(name: str) -> str:
        type, has_notes = rows.columns[name], comparable is not None and SET_ASIDE in rows.columns
        may_be_cut = has_notes and type.form is Form.TEXT and type.size == MAX_TEXT_BYTES
        return f"CASE WHEN {refer(SET_ASIDE)} IS NULL THEN {refer(name)} END" if may_be_cut else refer(name)

    columns = {name: types[name] for name in (rows.columns if comparable is None else comparable)}
    return checksum.digest(checksum.KEY_HASH, columns, value, source_types=rows.columns)


def _sign(merge: Merge) -> str:
    return f"CASE WHEN {IS_DELETE} THEN 0 ELSE {_ADDS} END" if merge.rows.deletes == "keep" else _ADDS


def _numbered(hashed: str, order: str) -> str:
    return f"SELECT *, ROW_NUMBER() OVER (PARTITION BY {_HASH} ORDER BY {order}) AS {_COPY} FROM ({hashed}) AS hashed"


def _is_paired(one: Merge, other: Merge) -> str:
    return " AND ".join(f"{one.staged(name)} = {other.staged(name)}" for name in (_HASH, _COPY))


def _netted(signed: str) -> str:
    """Selects as many copies of each row as are added, less those that are taken away."""
    alike = f"PARTITION BY {_HASH}"
    number = f"ROW_NUMBER() OVER ({alike} ORDER BY {_SIGN} DESC, {SEQUENCE} DESC) AS {_COPY}"
    numbered = f"SELECT *, SUM({_SIGN}) OVER ({alike}) AS {_NET}, {number} FROM ({signed}) AS signed"
    return f"SELECT * FROM ({numbered}) AS numbered WHERE {_COPY} <= {_NET}"


def _writing(merge: Merge, values: Mapping[str, str], rows: str) -> Statement:
    """`rows` is what follows FROM."""
    return Statement(inserting(merge.target, values, rows), "written", _by_source(quote, rows))


def _retiring(merge: Merge, columns: Columns, refer: Refer, rows: str) -> list[Statement]:
    """Applies `deletes` to rows that are not in the target, or are about to leave it."""
    state, at = merge.state, literal(merge.rows.read_at)

    def writing_to(table: Target, held: Columns, more: Mapping[str, str]) -> list[Statement]:
        values = {name: ddl.converted(refer(name), type, held[name]) for name, type in columns.items() if name in held}
        return [Statement(inserting(table, {**values, **more, DELETED_AT: at}, rows), "gone", _by_source(refer, rows))]

    match merge.rows.deletes:
        case "keep":
            return []
        case "remove":
            sql = f"SELECT {effect.origin_of(merge, refer)}, COUNT(*) FROM {rows} GROUP BY 1"
            return [Statement(sql, measures=("gone",))]
        case "flag":
            return writing_to(state.target, state.columns, merge.super_values(refer) | {READ_AT: at})
        case "archive":
            return writing_to(companion_of(state.target, "deleted"), state.companions["deleted"], {})


def _by_source(refer: Refer, rows: str) -> str:
    return f"SELECT {refer(SOURCE)}, COUNT(*) FROM {rows} GROUP BY 1"

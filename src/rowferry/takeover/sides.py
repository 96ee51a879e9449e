"""The rows of an old table and of our copy, as subqueries that can be joined by key and compared by column."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from rowferry.load import temporary
from rowferry.load.hiding import Replacement
from rowferry.model.layout import Column
from rowferry.model.old_table import OldTable
from rowferry.model.schema import Columns
from rowferry.model.types import (
    BIGINT,
    BOOLEAN,
    BYTES_PER_CHARACTER,
    DATE,
    SUPER,
    TIMESTAMP,
    Form,
    WarehouseType,
    varchar,
)
from rowferry.names import DELETED_AT, OWN_PREFIX, READ_AT, Refer
from rowferry.planning.hiding import hash_loaded
from rowferry.planning.plan import Plan
from rowferry.redshift import checksum
from rowferry.redshift.in_place.casts import Casts, marked
from rowferry.redshift.in_place.view import name_of
from rowferry.redshift.keys import exact_terms, exactly_equal
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.redshift.target import companion_of
from rowferry.servers import Servers

# What the old side has besides its values. A key's latest row has age 1.
SYNCED, IS_GONE, GONE_AT, START, UNTIL, AGE = (
    f"{OWN_PREFIX}_{each}" for each in ("synced", "is_gone", "gone_at", "start", "until", "age")
)
_NO_TIME = "CAST(NULL AS TIMESTAMP)"
_MAY_BE_JSON = ("json", "longtext")  # MariaDB's JSON is a LONGTEXT

theirs, ours = partial(quote, "theirs"), partial(quote, "ours")


@dataclass(frozen=True)
class Sides:
    """Both sides call a column by our name. The old one has it in its own type, and its key once more in ours."""

    plan: Plan
    old: OldTable
    key_hashes: Mapping[str, Replacement] = field(default_factory=dict)

    @cached_property
    def casts(self) -> Casts:
        return Casts(self.old.tool)

    @cached_property
    def types(self) -> dict[str, tuple[WarehouseType, WarehouseType]]:
        """The old type and ours, of each column whose values may pass from the old table. Some need hashing first."""
        held, hidden = self.plan.state.columns, self.plan.table.hidden
        mains = (each for each in self.old.columns if each.ours in held and not (each.is_spare or each.is_new))
        found = {str(each.ours): (each.type, self.marked(str(each.ours), held[str(each.ours)])) for each in mains}
        return {
            name: both
            for name, both in found.items()
            if hidden.get(name) == "hash" or (name not in hidden and self.casts.is_possible(*both))
        }

    def marked(self, name: str, type: WarehouseType) -> WarehouseType:
        """Takes a type in which one of our tables holds the column."""
        return marked(type, is_binary=self.old.holders_of(name)[0].is_binary and name not in self.plan.table.hidden)

    @cached_property
    def hashed(self) -> list[str]:
        return [name for name in self.types if name in self.plan.table.hidden]

    @cached_property
    def compared(self) -> list[Column]:
        return [each for each in self.plan.described.layout.columns if each.name in self.types and not each.mask]

    @cached_property
    def identity(self) -> Sequence[Column]:
        """Empty if rows are told apart only by their values."""
        identity = self.plan.described.layout.identity
        return identity if self.old.has_key and all(each.name in self.types for each in identity) else ()

    @cached_property
    def key(self) -> Columns:
        """With no key, that is a digest of the row and its number among those that are alike."""
        types = [self.types[each.name][1] for each in self.identity] or [varchar(64), BIGINT]
        return {f"{OWN_PREFIX}_key_{place}": type for place, type in enumerate(types)}

    @property
    def hashes_key(self) -> bool:
        return any(each.mask for each in self.identity)

    @property
    def same_key(self) -> str:
        return self.joined(theirs, ours)

    @property
    def first_key(self) -> str:
        return next(iter(self.key))

    def joined(self, left: Refer, right: Refer) -> str:
        return exactly_equal(self.key, left, right)

    @contextmanager
    def with_hashed_key(self, servers: Servers, warehouse: Warehouse) -> Iterator["Sides"]:
        """Redshift may not see the secret, so such a key's values pass through this process."""
        names, table = [each.name for each in self.identity if each.mask], name_of(self.old)
        with self.hashing(servers, warehouse, table, {n: self.old.holders_of(n)[0].name for n in names}) as hashes:
            yield replace(self, key_hashes=hashes)

    @contextmanager
    def hashing(
        self, servers: Servers, warehouse: Warehouse, rows: Target, columns: Mapping[str, str]
    ) -> Iterator[dict[str, Replacement]]:
        """`columns` gives the name that each has in the rows."""
        described, found = self.plan.described, dict[str, Replacement]()
        try:
            for name, column in columns.items():
                type = self.types[name][0]
                found[name] = Replacement(rows, column, type, "TRUE", partial(hash_loaded, described, name, type))
                found[name].stage(warehouse, servers.area(self.plan.table), servers.copy_source)
            yield found
        finally:
            temporary.drop(warehouse, [table for each in found.values() for table in each.temporary_tables])

    def their_rows(self, names: Iterable[str]) -> str:
        table, has_versions = name_of(self.old), self.old.has_versions
        values = [f"{self._their_value(name)} AS {quote(name)}" for name in dict.fromkeys(names)]
        key = [self._their_key(each.name) for each in self.identity] or [self._digest(self._their_value, is_ours=False)]
        facts = {
            SYNCED: self._of_role("synced", TIMESTAMP) or _NO_TIME,
            IS_GONE: self.is_gone,
            GONE_AT: self._of_role("deleted_at", TIMESTAMP) or _NO_TIME,
            START: (has_versions and self._of_role("start", TIMESTAMP)) or _NO_TIME,
            UNTIL: f"CASE WHEN {self.is_gone} THEN DATEADD(millisecond, 1, {self._of_role('end', TIMESTAMP)}) END"
            if has_versions
            else _NO_TIME,
            f"{OWN_PREFIX}_order": self._of_role("nanoseconds", BIGINT) or "CAST(0 AS BIGINT)",
        } | dict(zip(self.key, key, strict=False))
        joins = "".join(each.joining for each in self.key_hashes.values())
        values += (f"{sql} AS {name}" for name, sql in facts.items())
        rows = f"SELECT {', '.join(values)} FROM {table.sql}{joins}"
        if not self.identity:
            return f"(SELECT *, {self._numbered(IS_GONE)}, 1 AS {AGE} FROM ({rows}) AS unranked)"
        newest = f"{START} DESC NULLS LAST, {OWN_PREFIX}_order DESC NULLS LAST, {SYNCED} DESC NULLS LAST"
        age = f"ROW_NUMBER() OVER (PARTITION BY {', '.join(exact_terms(self.key))} ORDER BY {newest})"
        return f"(SELECT *, {age} AS {AGE} FROM ({rows}) AS unranked)"

    def their_live_rows(self, names: Iterable[str]) -> str:
        return f"(SELECT * FROM {self.their_rows(names)} AS ranked WHERE {AGE} = 1 AND NOT {IS_GONE})"

    def our_rows(self, names: Iterable[str]) -> str:
        target = self.plan.state.target
        selected = ", ".join([*map(quote, dict.fromkeys(names)), READ_AT, *self._our_key(target)])
        rows = f"SELECT {selected} FROM {target.sql} WHERE {DELETED_AT} IS NULL"
        return f"({rows})" if self.identity else f"(SELECT *, {self._numbered()} FROM ({rows}) AS unranked)"

    @property
    def our_deleted_keys(self) -> str:
        """Those of the archive and the flagged rows, each with the time of its last delete."""
        state = self.plan.state
        tables = [state.target, *[companion_of(state.target, "deleted")] * ("deleted" in state.companions)]
        rows = " UNION ALL ".join(
            f"SELECT {', '.join(self._our_key(each))}, {DELETED_AT} FROM {each.sql} WHERE {DELETED_AT} IS NOT NULL"
            for each in tables
        )
        if not self.identity:
            return f"(SELECT *, {self._numbered()} FROM ({rows}) AS unranked)"
        last = f"{', '.join(self.key)}, MAX({DELETED_AT}) AS {DELETED_AT}"
        return f"(SELECT {last} FROM ({rows}) AS gone GROUP BY {', '.join(exact_terms(self.key))})"

    @cached_property
    def is_gone(self) -> str:
        signs = {
            "deleted": (BOOLEAN, "COALESCE({}, FALSE)"),
            "deleted_at": (TIMESTAMP, "{} IS NOT NULL"),
            "operation": (varchar(20), "UPPER(COALESCE({}, '')) IN ('D', 'DELETE')"),
            "active": (BOOLEAN, "NOT COALESCE({}, FALSE)"),
        }
        found = (sign.format(value) for role, (type, sign) in signs.items() if (value := self._of_role(role, type)))
        return f"({' OR '.join(found) or 'CAST(0 AS BOOLEAN)'})"

    def held(self, name: str, refer: Refer = theirs) -> str:
        """The old value in our type."""
        return self.casts(refer(name), *self.types[name])

    def verdict(self, column: Column, our: Refer = ours) -> str:
        """Returns SQL for '=', for '~' if the old type has lost part of our value, or for '!'."""
        (their_type, our_type), name = self.types[column.name], column.name
        old, new = theirs(name), our(name)
        shown = self.casts(new, our_type, their_type)
        is_held, agrees = _equal(self.held(name), new, our_type), _equal(shown, old, their_type)
        may_round = their_type.form is not Form.TEXT and (our_type.form is Form.NUMBER or our_type == DATE)
        is_same = agrees if their_type == SUPER else f"{is_held} AND {agrees}" if may_round else is_held
        cases = [f"WHEN {old} IS NULL AND {new} IS NULL OR {is_same} THEN '='"]
        if column.source.data_type in _MAY_BE_JSON and their_type.form is Form.TEXT:
            parsed = (self.casts(each, type, SUPER) for each, type in ((old, their_type), (new, our_type)))
            cases.append("WHEN {} = {} THEN '='".format(*parsed))
        losses = [agrees, f"{old} IS NULL AND {shown} IS NULL", *_losses(old, their_type, new, our_type, shown)]
        return f"CASE {' '.join(cases)} WHEN {' OR '.join(losses)} THEN '~' ELSE '!' END"

    def has_verdict(self, verdicts: str, columns: Collection[Column], our: Refer = ours) -> str:
        """Whether any of the columns has one of these."""
        among = ", ".join(f"'{each}'" for each in verdicts)
        return f"({' OR '.join(f'{self.verdict(each, our)} IN ({among})' for each in columns) or 'FALSE'})"

    def _of_role(self, role: str, type: WarehouseType) -> str | None:
        column = next((each for each in self.old.columns if each.role == role), None)
        if not (column and self.casts.is_possible(column.type, type)):
            return None
        return self.casts(name_of(self.old).column(column.name), column.type, type)

    def _their_value(self, name: str) -> str:
        table, (main, *spares) = name_of(self.old), self.old.holders_of(name)
        spares = [each for each in spares if self.casts.is_possible(each.type, main.type)]
        values = [table.column(main.name), *(self.casts(table.column(e.name), e.type, main.type) for e in spares)]
        return f"COALESCE({', '.join(values)})" if spares else values[0]

    def _their_key(self, name: str) -> str:
        return self.key_hashes[name].value if name in self.key_hashes else self.held(name, self._their_value)

    def _our_key(self, table: Target) -> list[str]:
        held = self.plan.state.tables[table]

        def value(name: str) -> str:
            type = self.types[name][1]
            if name not in held or held[name].form is not type.form:
                return f"CAST(NULL AS {type})"
            return self.casts(table.column(name), self.marked(name, held[name]), type)

        key = [value(each.name) for each in self.identity] or [self._digest(value, is_ours=True)]
        return [f"{sql} AS {name}" for name, sql in zip(self.key, key, strict=False)]

    def _digest(self, refer: Refer, *, is_ours: bool) -> str:
        """Ours passes through the old type, so that a lossy one makes no other row."""

        def value(name: str) -> str:
            old, new = self.types[name]
            return f"({self.casts(self.casts(refer(name), new, old) if is_ours else refer(name), old, new)})"

        types = {each.name: self.types[each.name][1] for each in self.compared}
        return f"MD5({checksum.digest(checksum.KEY_HASH, types, value)})"

    def _numbered(self, *also: str) -> str:
        digest, number = self.key
        return f"ROW_NUMBER() OVER (PARTITION BY {', '.join([digest, *also])}) AS {number}"


def _equal(left: str, right: str, type: WarehouseType) -> str:
    return f"({left} = {right} AND MD5({left}) = MD5({right}))" if type.name == "VARCHAR" else f"{left} = {right}"


def _losses(old: str, their_type: WarehouseType, new: str, our_type: WarehouseType, shown: str) -> Iterator[str]:
    """The ways in which tools are known to lose part of a value that their type could hold, or that is too long."""
    if their_type.form is our_type.form is Form.TIME and their_type != DATE:
        yield from (f"DATE_TRUNC('{unit}', {shown}) = {old}" for unit in ("milliseconds", "second"))
    if their_type.form is our_type.form is Form.TEXT:
        yield f"{old} IS NULL AND OCTET_LENGTH({new}) = 0"
        yield f"MD5(RTRIM({new})) = MD5({old})"
        is_full = f"OCTET_LENGTH({old}) > {their_type.size - BYTES_PER_CHARACTER}"
        yield f"{is_full} AND OCTET_LENGTH({new}) > {their_type.size} AND STRPOS({new}, {old}) = 1"

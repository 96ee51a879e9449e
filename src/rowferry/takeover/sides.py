"""The rows of an old table and of our copy, as subqueries that can be joined by key and compared by column."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

from rowferry.load import temporary
from rowferry.load.hiding import Replacement
from rowferry.model.layout import Column
from rowferry.model.old_table import TIME_UNITS, OldColumn, OldTable
from rowferry.model.schema import Columns, holds
from rowferry.model.types import (
    BIGINT,
    BYTES_PER_CHARACTER,
    DATE,
    MAX_TEXT_BYTES,
    SUPER,
    TIMESTAMP,
    Form,
    WarehouseType,
    varbyte,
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
from rowferry.takeover import lossy_keys
from rowferry.takeover.signs import is_gone, of_role

# What the old side has besides its values. A key's latest row has age 1, and those that are as recent have rank 1 too.
SYNCED, IS_GONE, GONE_AT, START, UNTIL, AGE, RANK = (
    f"{OWN_PREFIX}_{each}" for each in ("synced", "is_gone", "gone_at", "start", "until", "age", "rank")
)
_NO_TIME = "CAST(NULL AS TIMESTAMP)"
_MAY_BE_JSON = ("json", "longtext")  # MariaDB's JSON is a LONGTEXT

theirs, ours = partial(quote, "theirs"), partial(quote, "ours")


def identity_of(plan: Plan) -> Sequence[Column]:
    """In `window` mode, a row whose cursor has changed is still that row, if an index keeps its key unique."""
    layout = plan.described.layout
    return layout.key if layout.key and plan.described.key_is_sound else layout.identity


@dataclass(frozen=True)
class Sides:
    """Both sides call a column by our name. The old one has it in its own type, and its key once more in ours."""

    plan: Plan
    old: OldTable
    follows_erasure: bool = False  # so the old table may have people who were erased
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

    @cached_property
    def apart(self) -> dict[str, OldColumn]:
        """Former names that our copy never had, and whose past values are carried into columns of their own."""
        hidden, held = self.plan.table.hidden, self.plan.state.columns
        in_clear = (each for each in self.old.columns if each.ours in self.types and each.ours not in hidden)
        return {name: e for e in in_clear if (name := e.carried_as) and not (e.is_binary or name in (*hidden, *held))}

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
        identity = identity_of(self.plan)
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
                type = self._hashed_as(name)
                hash, cast = partial(hash_loaded, described, name, type), partial(self._cast_old, name, type)
                found[name] = Replacement(rows, column, type, "TRUE", hash, converted=cast)
                found[name].stage(warehouse, servers.area(self.plan.table), servers.copy_source)
            yield found
        finally:
            temporary.drop(warehouse, [table for each in found.values() for table in each.temporary_tables])

    def count_lossy_keys(self, warehouse: Warehouse) -> int:
        if not self._key_losses:
            return 0
        keys = f"({self._their_plain_rows({})}) AS lossy {self._joining_whole_keys}"
        return warehouse.count(f"(SELECT 1 FROM {keys} WHERE {quote('whole', self.first_key)} IS NOT NULL) AS mended")

    def their_rows(self, names: Iterable[str]) -> str:
        values = {quote(name): self._their_value(name) for name in names} | self._facts
        rows = self._their_plain_rows(values)
        if not self.identity:
            return f"(SELECT *, {self._numbered(IS_GONE)}, 1 AS {AGE}, 1 AS {RANK} FROM ({rows}) AS unranked)"
        if self.old.has_lossy_key:
            key = (f"COALESCE(whole.{name}, lossy.{name}) AS {name}" for name in self.key)
            rows = f"SELECT {', '.join([*values, *key])} FROM ({rows}) AS lossy {self._joining_whole_keys}"
        newest = f"{START} DESC NULLS LAST, {OWN_PREFIX}_order DESC NULLS LAST, {SYNCED} DESC NULLS LAST"
        of_key = f"OVER (PARTITION BY {', '.join(exact_terms(self.key))} ORDER BY {newest})"
        return f"(SELECT *, ROW_NUMBER() {of_key} AS {AGE}, RANK() {of_key} AS {RANK} FROM ({rows}) AS unranked)"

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

    def our_past_rows(self, name: str) -> str:
        """One column of the deleted rows and past versions, by a real key."""
        state = self.plan.state
        selects = (
            f"SELECT {', '.join(self._our_key(table))}, {self._our_value(table, name)} AS {quote(name)} "
            f"FROM {table.sql}" + f" WHERE {DELETED_AT} IS NOT NULL" * (table == state.target)
            for table in state.tables
        )
        return f"({' UNION ALL '.join(selects)})"

    def held(self, name: str, refer: Refer = theirs) -> str:
        """The old value in our type."""
        return self.casts(refer(name), *self.types[name])

    def may_round(self, name: str) -> bool:
        """Whether our type may take an old value, and keep only part of it."""
        their_type, our_type = self.types[name]
        return their_type.form is not Form.TEXT and (our_type.form is Form.NUMBER or our_type == DATE)

    def verdict(self, column: Column, our: Refer = ours) -> str:
        """Returns SQL for '=', for '~' if the old type has lost part of our value, or for '!'."""
        (their_type, our_type), name = self.types[column.name], column.name
        old, new = theirs(name), our(name)
        shown = self.casts(new, our_type, their_type)
        is_held, agrees = _equal(self.held(name), new, our_type), _equal(shown, old, their_type)
        is_same = agrees if their_type == SUPER else f"{is_held} AND {agrees}" if self.may_round(name) else is_held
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

    @cached_property
    def _facts(self) -> dict[str, str]:
        own = partial(of_role, name_of(self.old), self.old.columns, self.casts)
        gone, has_versions = is_gone(name_of(self.old), self.old.columns, self.casts), self.old.has_versions
        until = f"CASE WHEN {gone} THEN DATEADD(millisecond, 1, {own('end', TIMESTAMP)}) END"
        return {
            SYNCED: own("synced", TIMESTAMP) or _NO_TIME,
            IS_GONE: gone,
            GONE_AT: own("deleted_at", TIMESTAMP) or _NO_TIME,
            START: (has_versions and own("start", TIMESTAMP)) or _NO_TIME,
            UNTIL: until if has_versions else _NO_TIME,
            f"{OWN_PREFIX}_order": own("nanoseconds", BIGINT) or "CAST(0 AS BIGINT)",
        }

    def _their_plain_rows(self, values: Mapping[str, str]) -> str:
        key = [self._their_key(each.name) for each in self.identity] or [self._digest(self._their_value, is_ours=False)]
        selected = (f"{sql} AS {name}" for name, sql in (*values.items(), *zip(self.key, key, strict=False)))
        joins = "".join(each.joining for each in self.key_hashes.values())
        return f"SELECT {', '.join(selected)} FROM {name_of(self.old).sql}{joins}"

    @cached_property
    def _key_losses(self) -> dict[str, list[lossy_keys.Loss]]:
        plain = ((name, each.name) for name, each in zip(self.key, self.identity, strict=False) if not each.mask)
        losses = ((n, lossy_keys.losses_of(self.casts, *self.types[c], self.old.time_units_of(c))) for n, c in plain)
        return {name: own for name, own in losses if own}

    @property
    def _joining_whole_keys(self) -> str:
        sides = self.our_rows([]), self.our_deleted_keys
        our_keys = " UNION ALL ".join(f"SELECT {', '.join(self.key)} FROM {each} AS known" for each in sides)
        return lossy_keys.joining_whole_keys(self.key, self._key_losses, our_keys, self._their_plain_rows({}))

    def _hashed_as(self, name: str) -> WarehouseType:
        """A hash is of the text that MySQL prints, so a value of another kind takes our type first."""
        main = self.old.holders_of(name)[0]
        own = varbyte(MAX_TEXT_BYTES) if main.is_binary else main.our_type or main.type
        is_alike = own.form is main.type.form and own.form is not Form.TIME
        return main.type if is_alike or not self.casts.is_possible(main.type, own) else own

    def _cast_old(self, name: str, type: WarehouseType, value: str) -> str:
        return self.casts(value, self.types[name][0], type)

    def _their_value(self, name: str) -> str:
        if name in self.apart:
            return name_of(self.old).column(self.apart[name].name)
        table, (main, *spares) = name_of(self.old), self.old.holders_of(name)
        spares = [each for each in spares if self.casts.is_possible(each.type, main.type)]
        spares = [each for each in spares if each.carried_as not in self.apart or holds(main.type, each.type)]
        values = [table.column(main.name), *(self.casts(table.column(e.name), e.type, main.type) for e in spares)]
        return f"COALESCE({', '.join(values)})" if spares else values[0]

    def _their_key(self, name: str) -> str:
        return self.key_hashes[name].value if name in self.key_hashes else self.held(name, self._their_value)

    def _our_value(self, table: Target, name: str) -> str:
        held, type = self.plan.state.tables[table], self.types[name][1]
        if name not in held or held[name].form is not type.form:
            return f"CAST(NULL AS {type})"
        return self.casts(table.column(name), self.marked(name, held[name]), type)

    def _our_key(self, table: Target) -> list[str]:
        value = partial(self._our_value, table)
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
        yield from (f"DATE_TRUNC('{unit}', {shown}) = {old}" for unit in TIME_UNITS)
    if their_type.form is our_type.form is Form.TEXT:
        yield f"{old} IS NULL AND OCTET_LENGTH({new}) = 0"
        yield f"MD5(RTRIM({new})) = MD5({old})"
        is_full = f"OCTET_LENGTH({old}) > {their_type.size - BYTES_PER_CHARACTER}"
        yield f"{is_full} AND OCTET_LENGTH({new}) > {their_type.size} AND STRPOS({new}, {old}) = 1"

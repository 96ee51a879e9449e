"""Finds what depends on the old tables. An ordinary view would follow its table aside, so it is made late-binding."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from graphlib import TopologicalSorter
from typing import NamedTuple

import sqlglot
from more_itertools import map_reduce

from rowferry.errors import AccessError, RowferryError
from rowferry.redshift import catalog
from rowferry.redshift.errors import StatementError
from rowferry.redshift.in_place import records
from rowferry.redshift.in_place.view import ROWS
from rowferry.redshift.session import Target, Warehouse, quote
from rowferry.takeover.old_schema import OldSchema
from rowferry.takeover.result import Dependent

_VIEWS = """
SELECT schemaname, viewname, viewowner, definition FROM pg_views
WHERE schemaname NOT IN ('pg_catalog', 'information_schema')"""
_BINDINGS = f"""
SELECT DISTINCT view_schema.nspname, dependent.relname, base_schema.nspname, base.relname
FROM {catalog.VIEW_BINDINGS}
WHERE base.oid <> dependent.oid AND view_schema.nspname NOT IN ('pg_catalog', 'information_schema')"""
_COLUMN_GRANTS = "SELECT DISTINCT namespace_name, relation_name FROM svv_column_privileges"
_FOREIGN_KEYS = """
SELECT conname, relname FROM pg_constraint JOIN pg_class ON pg_class.oid = conrelid
JOIN pg_namespace ON pg_namespace.oid = relnamespace WHERE contype = 'f' AND nspname = %s"""
_POLICIES = (
    "SELECT polname, relname FROM svv_rls_attached_policy WHERE relschema = %s",
    "SELECT policy_name, table_name FROM svv_attached_masking_policy WHERE schema_name = %s",
)
_IS_LATE = re.compile(r"with\s+no\s+schema\s+binding\s*;?\s*$", re.IGNORECASE)


class ViewDefinition(NamedTuple):
    owner: str
    sql: str

    @property
    def is_materialized(self) -> bool:
        return "create materialized view" in self.sql.lower()

    @property
    def is_late(self) -> bool:
        return bool(_IS_LATE.search(self.sql))


@dataclass(frozen=True)
class Dependents:
    views: Mapping[Target, ViewDefinition]
    reads: Mapping[Target, set[Target]]  # for each view, what it reads directly
    with_column_grants: Collection[Target]
    foreign_keys: Sequence[tuple[str, str]]  # each with its table, like the next
    policies: Sequence[tuple[str, str]]

    @classmethod
    def read(cls, warehouse: Warehouse, schema: OldSchema) -> "Dependents":
        views = _definitions(warehouse)
        reads = map_reduce(warehouse.rows(_BINDINGS), lambda row: Target(*row[:2]), lambda row: Target(*row[2:]), set)
        relations = map_reduce(
            [*(Target(schema.name, name) for name in schema.tables), *views], lambda each: each.table
        )
        for view, each in views.items():
            if (each.is_late or each.is_materialized) and ROWS not in each.sql:
                words = {"".join(pair) for pair in re.findall(r'"([^"]+)"|([\w$]+)', each.sql.lower())}
                named = (relation for word in words for relation in relations.get(word, ()) if relation != view)
                reads.setdefault(view, set()).update(r for r in named if catalog.is_read_by(each.sql, r))
        policies = []
        for query in _POLICIES:
            with suppress(AccessError):  # only a security administrator sees them
                policies += warehouse.rows(query, [schema.name])
        with_column_grants = {Target(*row) for row in warehouse.rows(_COLUMN_GRANTS)}
        return cls(views, dict(reads), with_column_grants, warehouse.rows(_FOREIGN_KEYS, [schema.name]), policies)

    def on(self, tables: Collection[Target]) -> dict[Target, set[Target]]:
        """The views that read any of the tables, through however many others, each with those tables."""
        readers = map_reduce(
            ((v, base) for v, own in self.reads.items() for base in own), lambda e: e[1], lambda e: e[0]
        )
        found: dict[Target, set[Target]] = {}
        for table in tables:
            left = list(readers.get(table, ()))
            while left:
                if table not in found.setdefault(view := left.pop(), set()):
                    found[view].add(table)
                    left += readers.get(view, ())
        return {view: own for view, own in sorted(found.items()) if view in self.views}

    def bound_to(self, tables: Collection[Target]) -> list[Target]:
        """Each comes before those that it reads, as AWS does not say that an ordinary view can read a late one."""
        bound = {v for v in self.on(tables) if not (self.views[v].is_late or self.views[v].is_materialized)}
        return [*TopologicalSorter({view: self.reads[view] & bound for view in sorted(bound)}).static_order()][::-1]

    def listed(self, schema: OldSchema, switched: Collection[Target], left: Collection[Target]) -> Iterator[Dependent]:
        """`left` are the old tables that have no partner."""
        for view, tables in self.on([*switched, *left]).items():
            own, reads = self.views[view], tuple(sorted(map(str, tables)))
            fates = [self._fate(schema, view)] if not tables.isdisjoint(switched) else []
            if stale := ", ".join(sorted(map(str, tables.difference(switched)))):
                fates.append(f"It goes stale when the old tool stops, since nothing replaces {stale}.")
            kind = "materialized view" if own.is_materialized else "late-binding view" if own.is_late else "view"
            yield Dependent(name=str(view), kind=kind, reads=reads, fate=" ".join(fates))  # type: ignore[arg-type]
        for name, table in ((name, Target(schema.name, table)) for name, table in self.foreign_keys):
            if table in switched:
                yield Dependent(
                    name=name, kind="foreign key", reads=(str(table),), fate="It goes aside with its table."
                )
        for name, table in ((name, Target(schema.name, table)) for name, table in self.policies):
            if table in switched:
                yield Dependent(name=name, kind="policy", reads=(str(table),), fate="It stops the switch.")

    def refusals(self, schema: OldSchema, switched: Collection[Target]) -> Iterator[str]:
        for view in self.on(switched):
            if obstacle := self._obstacle(schema, view):
                yield f"{view} would go stale. {obstacle}"
        for name, table in ((name, Target(schema.name, table)) for name, table in self.policies):
            if table in switched:
                yield f"The policy {name} on {table} would not cover the view. Move it to our copy."

    def _fate(self, schema: OldSchema, view: Target) -> str:
        if self._obstacle(schema, view):
            return "It stops the switch."
        return (
            "It reads the new data." if self.views[view].is_late else "It becomes late-binding, and reads the new data."
        )

    def _obstacle(self, schema: OldSchema, view: Target) -> str | None:
        own = self.views[view]
        if own.is_materialized:
            return "A materialized view cannot read a view. Drop it, or build it on our copy."
        if own.is_late:
            return None
        if view in self.with_column_grants:
            return "It has to become late-binding, and such a view takes no grants on single columns. Revoke those."
        if not schema.may_alter(own.owner):
            return f"Have its owner, {own.owner}, create it again WITH NO SCHEMA BINDING, or switch as a superuser."
        return None


def unbind(warehouse: Warehouse, schema: OldSchema, our_schema: str, tables: Collection[Target]) -> None:
    """That changes no query's answer, so it commits before the first table is switched."""
    found = Dependents.read(warehouse, schema)
    if not (views := found.bound_to(tables)):
        return
    earlier = [each for each in records.unbound_views(warehouse, our_schema, schema.name) if each not in views]
    records.record_unbound(warehouse, our_schema, schema.name, [*earlier, *views])
    with warehouse.transaction():
        for view in views:
            query = found.views[view].sql.strip().removesuffix(";")
            try:
                warehouse.execute(f"CREATE OR REPLACE VIEW {view.sql} AS {query} WITH NO SCHEMA BINDING")
            except (StatementError, AccessError) as error:
                cure = "Create it again WITH NO SCHEMA BINDING by hand, or drop it."
                raise RowferryError(f"{view} would go stale, so nothing was changed. {error} {cure}") from None


def bind_again(warehouse: Warehouse, our_schema: str, old_schema: str) -> Iterator[Dependent]:
    """Takes each as it is now, since someone may have edited it."""
    if not (views := records.unbound_views(warehouse, our_schema, old_schema)):
        return
    definitions = _definitions(warehouse)
    for view in (each for each in reversed(views) if each in definitions and definitions[each].is_late):
        sql, fate = definitions[view].sql, "It is an ordinary view again."
        start = next(each for each in sqlglot.tokenize(sql, "redshift") if each.token_type is sqlglot.TokenType.ALIAS)
        try:
            warehouse.execute(f"CREATE OR REPLACE VIEW {view.sql} AS {_IS_LATE.sub('', sql[start.end + 1 :])}")
        except (StatementError, AccessError) as error:
            fate = f"It reads the old tables, and stays late-binding. {error}"
        yield Dependent(name=str(view), kind="view", reads=(), fate=fate)
    records.record_unbound(warehouse, our_schema, old_schema, [])


def _definitions(warehouse: Warehouse) -> dict[Target, ViewDefinition]:
    """With no other schema on the search path, a definition names that of each table, as a late-binding view must."""
    warehouse.execute(f"SET search_path TO {quote('pg_catalog')}")
    try:
        return {Target(*row[:2]): ViewDefinition(row[2], row[3] or "") for row in warehouse.rows(_VIEWS)}
    finally:
        warehouse.execute("RESET search_path")

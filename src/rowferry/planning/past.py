"""Describes a table, and answers what deciding on its hidden columns asks of the warehouse."""

from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, partial

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.discover.lookalikes import Original
from rowferry.discover.memory import Memory
from rowferry.discover.screening import originals_of
from rowferry.extract.describe import describe
from rowferry.extract.past import Successor
from rowferry.extract.table import DescribedTable
from rowferry.model.layout import SourceTable
from rowferry.model.mysql_types import rule_for
from rowferry.model.withheld import Withheld
from rowferry.mysql.catalog import column_names, stored_columns
from rowferry.mysql.session import Source, quote
from rowferry.names import column_digest, column_name
from rowferry.planning.former_names import FormerNames
from rowferry.redshift import renames
from rowferry.redshift.catalog import tables_with
from rowferry.redshift.declared_renames import last_names
from rowferry.redshift.inspection import inspect
from rowferry.redshift.target import TargetState
from rowferry.retries import with_retries
from rowferry.servers import Servers


def inspect_target(servers: Servers, table: Table) -> TargetState:
    return servers.in_warehouse(partial(inspect, target=servers.target(table), origin=table.origin))


def describe_table(
    catalog: Catalog, table: Table, state: TargetState | None = None, *, reads_values: bool = True
) -> DescribedTable:
    """Looks up the target's `state` only if none is given and it is needed."""
    servers, config, others = catalog.servers, catalog.config, catalog.source_columns if table.origin else None
    settings = catalog.siblings_of(table), config.timezone, config.mask_secret
    with servers.source(table.conn_id) as source, servers.unless_down(table.conn_id):
        past = _Past(catalog, table, source, state)
        return with_retries(
            partial(describe, source, servers.connections, table, *settings, past, others, reads_values=reads_values)
        )


class _Past:
    def __init__(self, catalog: Catalog, table: Table, source: Source, state: TargetState | None) -> None:
        self._catalog, self._table, self._source, self._known_state = catalog, table, source, state
        self._warehouses, self.writer = catalog.servers.warehouse, catalog.config.writer
        self._neighbours = catalog.present_on(table.conn_id)

    @cached_property
    def state(self) -> TargetState:
        return self._known_state or inspect_target(self._catalog.servers, self._table)

    @property
    def memory(self) -> Memory:
        return self._catalog.memory()

    def former_copies(self) -> Sequence[Original]:
        filled = {table.target for table in (*self._neighbours, *self._catalog.config.named_tables)}
        copies = (copy for copy in self.memory.copies if copy.target not in filled)
        return [Original(copy.owner.source, copy.columns, copy.withheld) for copy in copies]

    def originals(self) -> Sequence[Original]:
        columns = column_names(self._source, {(table.database, table.name) for table in self._neighbours})
        return originals_of(self._neighbours, self.memory, columns)

    def former_names(
        self, stale: Collection[str], source: SourceTable, hidden: Collection[str]
    ) -> Mapping[str, Successor]:
        columns = [c for c in source.columns if column_digest(c.name) in hidden and rule_for(c)]
        held = set(self.state.columns).difference(stale, (column_name(each.name) for each in source.columns))
        gone = sorted(name for name in held if column_digest(name) in hidden)
        if not (stale and (columns or gone) and self.state.has_ledger):
            return {}
        with self._warehouses() as warehouse:
            where, declared = self._table.where, last_names(self.state, self._table)
            return FormerNames(warehouse, self.state, self._source, source, where, declared).among(stale, columns, gone)

    def is_only_in_other_copies(self, column: str) -> bool:
        others = {table.target for table in self._neighbours if column in table.shared_columns}
        with self._warehouses() as warehouse:
            having = tables_with(warehouse, self.state.target.schema, column_name(column))
        return self.state.target.table not in having and not others.isdisjoint(having)

    def hidden_earlier(self) -> Withheld:
        with self._warehouses() as warehouse:
            return renames.withheld_earlier(warehouse, self.state)

    def derived_columns(self, source: SourceTable, hidden: Collection[str]) -> Collection[str]:
        stored = stored_columns(self._source, source.database, source.name)
        made_of = ((name, each.expression) for name, each in stored.items() if each.expression)
        return [name for name, sql in made_of if any(quote(each).lower() in sql.lower() for each in hidden)]

"""Describes a table, and answers what deciding on its hidden columns asks of the warehouse."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial

from rowferry.config import Table
from rowferry.discover.catalog import Catalog
from rowferry.discover.lookalikes import Original
from rowferry.discover.memory import Memory
from rowferry.discover.screening import originals_of
from rowferry.extract.describe import describe
from rowferry.extract.hidden import Successor
from rowferry.extract.table import DescribedTable
from rowferry.model.layout import SourceTable, query_layout
from rowferry.model.mysql_types import SourceColumn, rule_for
from rowferry.model.withheld import Withheld
from rowferry.mysql import checksum
from rowferry.mysql.catalog import column_names, has_rows, stored_columns
from rowferry.mysql.session import Source, quote
from rowferry.names import DELETED_AT, column_digest, column_name
from rowferry.planning.withdrawn import held_among
from rowferry.redshift import renames
from rowferry.redshift.in_place import records
from rowferry.redshift.inspection import inspect
from rowferry.redshift.renames import Arrival
from rowferry.redshift.same_values import likeness_of
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState
from rowferry.retries import with_retries
from rowferry.servers import Servers

_ROWS_SAMPLED = 200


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
        """A column's place alone may mislead, as after `DROP fax, ADD ssn`, so the values have a say."""
        columns = [c for c in source.columns if column_digest(c.name) in hidden and rule_for(c)]
        if not (stale and columns and self.state.has_ledger):
            return {}
        samples, found = cache(partial(self._sample, source)), dict[str, Successor]()
        with self._warehouses() as warehouse:
            later_names = renames.later_names(warehouse, self.state, stale, source.columns)
            for column in columns:
                places = {name: later.get(column_digest(column.name)) for name, later in later_names.items()}
                for name, is_sure in self._formers_of(warehouse, source, column, samples(column), places).items():
                    if is_sure or name not in found:
                        found[name] = Successor(column.name, is_sure=is_sure)
            found |= self._shown_for(warehouse, stale, columns)
        sure = {column_digest(name): each for name, each in found.items() if each.is_sure}
        for name, later in later_names.items():  # a former name's own former name needs no values in common
            if successors := [sure[each] for each, at in later.items() if at is Arrival.IN_PLACE and each in sure]:
                found[name] = successors[0]
        return found

    def hidden_earlier(self) -> Withheld:
        with self._warehouses() as warehouse:
            return renames.withheld_earlier(warehouse, self.state)

    def derived_columns(self, source: SourceTable, hidden: Collection[str]) -> Collection[str]:
        stored = stored_columns(self._source, source.database, source.name)
        made_of = ((name, each.expression) for name, each in stored.items() if each.expression)
        return [name for name, sql in made_of if any(quote(each).lower() in sql.lower() for each in hidden)]

    def _formers_of(
        self,
        warehouse: Warehouse,
        source: SourceTable,
        column: SourceColumn,
        sample: set[str],
        places: Mapping[str, Arrival | None],
    ) -> dict[str, bool]:
        """Each stale column that may be its former name, with whether that is sure."""
        state, own = self.state, column_name(column.name)
        compared = places.keys() & state.columns.keys() if state.recorded.signature.has_in_clear(own) else ()
        likenesses = {name: likeness_of(warehouse, state, own, name, since=None) for name in sorted(compared)}
        found = {name: each.is_close for name, each in likenesses.items() if each.is_beyond_chance}
        is_settled = any(found.values())  # row by row, which tells it from the neighbours that left with it
        for name, place in places.items():
            if found.get(name) or (is_settled and place is Arrival.NEARBY and name in likenesses):
                continue
            if (is_sure := self._holds(warehouse, name, column, sample, place)) is not None:
                found[name] = is_sure
            elif place and not self._is_unfilled(source, sample) and self._has_values(warehouse, name):
                found[name] = False
        return found

    def _shown_for(
        self, warehouse: Warehouse, stale: Collection[str], columns: Sequence[SourceColumn]
    ) -> dict[str, Successor]:
        """The names under which a view from `takeover` reads these columns in past rows."""
        old = records.old_table_of(warehouse, self.state)
        earlier = old.following(self.state.recorded).earlier_names if old else {}
        pairs = ((each.name, column.name) for column in columns for each in earlier.get(column_name(column.name), ()))
        return {name: Successor(column, is_sure=True) for name, column in pairs if name in stale}

    def _sample(self, source: SourceTable, column: SourceColumn) -> set[str]:
        digest = checksum.digest(query_layout([column]).columns, unfit_is_null=True)
        rows = f"{quote(source.database, source.name)} WHERE {quote(column.name)} IS NOT NULL LIMIT {_ROWS_SAMPLED}"
        return {each for (each,) in self._source.rows(f"SELECT {digest} FROM {rows}")}

    def _is_unfilled(self, source: SourceTable, sample: Collection[str]) -> bool:
        """As a new column is. One of many sources cannot show that, since it hides for them all."""
        return not (sample or self.state.origin) and has_rows(self._source, source.database, source.name)

    def _has_values(self, warehouse: Warehouse, stale: str) -> bool:
        tables = (table for table, held in self.state.tables.items() if stale in held)
        return any(warehouse.has_rows(table.sql, f"{table.column(stale)} IS NOT NULL") for table in tables)

    def _holds(
        self, warehouse: Warehouse, stale: str, column: SourceColumn, sample: set[str], place: Arrival | None
    ) -> bool | None:
        """None if it has no value of the column, and False in doubt. `place` is None unless that came as it left."""
        is_in_place = place is Arrival.IN_PLACE
        state, table = self.state, next(each for each, held in self.state.tables.items() if stale in held)
        if is_in_place and column_name(column.name) in state.columns:  # it was copied, and is now hidden on purpose
            return True
        if not sample:
            is_filled = f"{table.column(stale)} IS NOT NULL AND {table.column(DELETED_AT)} IS NULL"
            return (is_in_place and not (table == state.target and warehouse.has_rows(table.sql, is_filled))) or None
        compared = [replace(query_layout([column]).columns[0], name=stale)]
        shared = len(held_among(warehouse, table, None, compared, dict.fromkeys(sample)))
        if place is None or not shared:
            return (2 * shared > len(sample) and _is_telling(column, sample)) or None
        if len(sample) == 1:  # as a default gives it
            return warehouse.rows(f"SELECT COUNT(DISTINCT {table.column(stale)}) FROM {table.sql}")[0][0] == 1
        return is_in_place or _is_telling(column, sample) or 2 * shared > len(sample)


def _is_telling(column: SourceColumn, sample: Collection[str]) -> bool:
    """Unrelated numbers and flags often have the same values."""
    return bool(column.charset) and column.data_type not in ("enum", "set") and len(sample) > 1

"""Answers what deciding on a table's hidden columns asks of the warehouse."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cached_property

from rowferry.config import Config
from rowferry.discover.lookalikes import Original
from rowferry.discover.memory import Memory
from rowferry.discover.screening import originals_of
from rowferry.mysql.catalog import column_names
from rowferry.mysql.session import Source
from rowferry.plan.mysql_types import SourceColumn
from rowferry.redshift import renames
from rowferry.redshift.session import Warehouse
from rowferry.redshift.target import TargetState
from rowferry.replicate.pool import Pool


class TablesPast:
    def __init__(
        self,
        config: Config,
        source: Source,
        warehouses: Pool[Warehouse],
        inspect: Callable[[], TargetState],
        recall: Callable[[], Memory],
    ) -> None:
        self._config, self._source, self._warehouses = config, source, warehouses
        self._inspect, self._recall, self.writer = inspect, recall, config.writer

    @cached_property
    def state(self) -> TargetState:
        return self._inspect()

    @property
    def memory(self) -> Memory:
        return self._recall()

    def former_copies(self) -> Sequence[Original]:
        filled = {table.target for table in (*self._config.tables, *self._config.named_tables)}
        copies = (copy for copy in self.memory.copies if copy.target not in filled)
        return [Original(copy.owner.source, copy.columns, copy.withheld) for copy in copies]

    def originals(self) -> Sequence[Original]:
        columns = column_names(self._source, {(table.database, table.name) for table in self._config.tables})
        return originals_of(self._config, self.memory, columns)

    def later_names(self, stale: Collection[str], present: Sequence[SourceColumn]) -> Mapping[str, Collection[str]]:
        if not (stale and self.state.has_ledger):
            return {}
        with self._warehouses() as warehouse:
            return renames.later_names(warehouse, self.state, stale, present)

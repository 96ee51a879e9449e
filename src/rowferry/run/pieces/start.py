"""Decides whether a table is copied in pieces, and finds the copy that an earlier run has left."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from rowferry.extract.log_source import definition_of
from rowferry.extract.pieces import KeyOrder, Size
from rowferry.load.batch import Batch
from rowferry.mysql import ranges
from rowferry.mysql.identity import whereabouts_of
from rowferry.names import digest
from rowferry.planning.plan import Plan
from rowferry.run.pieces.record import Partitioning, Pieces, Record, description_of
from rowferry.servers import Servers


@dataclass(frozen=True)
class Candidate:
    """A read of a whole table that is large, and has a key to cut it by."""

    servers: Servers
    plan: Plan
    size: Size
    order: KeyOrder
    server: str

    @classmethod
    def of(cls, servers: Servers, plan: Plan) -> Self | None:
        with servers.source(plan.table.conn_id) as source:
            size = Size.of(source, plan.described, plan.among)
            order = KeyOrder.of(source, plan.described) if size.is_worth_pieces else None
            return cls(servers, plan, size, order, digest(whereabouts_of(source))) if order else None

    def find(self, may_go_on: Callable[[Record], bool] = lambda record: True) -> Record | None:
        """Returns an earlier copy that can be finished, and removes those that none could finish."""
        for record in Record.copies_in(self.servers.area(self.plan.table), self.plan.table.origin):
            coverage, is_alike = record.job.batch.coverage, record.pieces.occasion == self._occasion
            if not (coverage and coverage.signature == self.plan.signature and record.pieces.order == self.order.name):
                record.remove()
            elif is_alike and may_go_on(record):
                if record.has_files_of(*(record.as_narrowed() or record).partitions()):
                    return record
                record.remove()
        return None

    def begin(
        self, batch: Batch, readers: int, cursors_up_to: datetime | None = None, *, is_shared: bool = False
    ) -> Record:
        plan, size, order = self.plan, self.size, self.order
        with self.servers.source(plan.table.conn_id) as source:
            each = size.rows // readers + 1
            cuts = ranges.ranges(source, order.relation, order.columns, each, among=plan.among, at_most=readers)
            conditions = tuple(cuts)
        pieces = Pieces(
            occasion=self._occasion,
            order=order.name,
            server=self.server,
            window=plan.condition,
            estimated_rows=size.rows,
            first_rows=size.rows_in_first_piece,
            cursors_up_to=cursors_up_to,
            is_shared=is_shared,
        )
        job = Partitioning(
            batch=batch, conditions=conditions, description=description_of(plan.described), pieces=pieces
        )
        return Record.create(self.servers.area(plan.table), job)

    @property
    def _occasion(self) -> str:
        plan, described = self.plan, self.plan.described
        read = description_of(described), definition_of(described), self.order.name, described.table.hiding
        # The log brings a `binlog` table's pieces level, whatever has been loaded since.
        loaded = None if plan.table.follows_log else (plan.reloads, plan.state.recorded.latest_read_at)
        source = plan.signature.model_dump_json(), plan.owner.source, self.server
        return digest(read, source, loaded, plan.state.recorded.erased_at, length=32)

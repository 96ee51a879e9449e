"""The sessions of one command: to its MySQL servers, to Redshift and to S3."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from copy import copy
from datetime import datetime
from functools import partial
from typing import Generic, TypeVar

from rowferry import waiting
from rowferry.config import Config, Table
from rowferry.connections import Connections
from rowferry.errors import RowferryError, machine_errors
from rowferry.link import Link
from rowferry.mysql.session import Source
from rowferry.names import OWN_PREFIX, slug
from rowferry.redshift.copy import CopySource
from rowferry.redshift.session import Target, Warehouse
from rowferry.redshift.target import TargetChangedError
from rowferry.retries import until_first, with_retries
from rowferry.staging.area import Originals, StagingArea
from rowferry.staging.bucket import Bucket

SERVERS_AT_ONCE = 16

Session = TypeVar("Session", bound=Link)


class Pool(Generic[Session]):
    def __init__(self, size: int, new_session: Callable[[], Session]) -> None:
        # Sessions connect on first use and are reused last in, first out, so only as many connect as are needed.
        self._all = [new_session() for _ in range(size)]
        self._idle, self._free = list(self._all), threading.Semaphore(size)

    @contextmanager
    def __call__(self) -> Iterator[Session]:
        with waiting.holding(self._free, "one of `source.max_connections` to be free"):
            session = self._idle.pop()
            try:
                yield session
            finally:
                if session.is_worn:
                    session.close()
                self._idle.append(session)

    def close(self) -> None:
        for session in self._all:
            session.close()

    def close_idle(self) -> None:
        with ExitStack() as taken:
            while self._free.acquire(blocking=False):
                taken.callback(self._free.release)
                taken.callback(self._idle.append, session := self._idle.pop())
                session.close()


class Servers:
    """Threads may share it. Each MySQL server has `source.max_connections`, and as many to Redshift."""

    def __init__(self, config: Config, connections: Connections) -> None:
        self.config, self.connections, staging = config, connections, config.staging
        self.max_connections = config.source.max_connections
        new_warehouse = partial(Warehouse, connections, config.target.conn_id, staging.conn_id)
        self.warehouse = Pool(self.max_connections * len(config.source.conn_ids), new_warehouse)
        self.bucket = Bucket(connections, staging.conn_id, staging.bucket, staging.kms_key)
        self.copy_source = CopySource(staging.bucket, config.target.iam_role)
        self.turn_to_write = partial(waiting.holding, threading.Lock(), "another server's load to end")
        self._sources: dict[tuple[str, str], Pool[Source]] = {}
        self._outages: dict[str, RowferryError] = {}

    def close(self) -> None:
        self.warehouse.close()
        for pool in self._sources.values():
            pool.close()

    def reconnect(self, conn_id: str) -> None:
        """After a fault, the connection may lead to another server than its idle sessions have."""
        self.connections.forget()
        for purpose in ("queries", "snapshots"):
            self._pool(conn_id, purpose).close_idle()

    def source(self, conn_id: str) -> AbstractContextManager[Source]:
        return self._pool(conn_id, "queries")()

    @contextmanager
    def source_for_snapshot(self, conn_id: str) -> Iterator[Source]:
        """For a snapshot of several tables. It takes no session of `source`, which its readers may all need."""
        with self._pool(conn_id, "snapshots")() as source:
            try:
                yield source
            except BaseException:
                source.close()  # so that the next caller inherits no transaction
                raise

    @contextmanager
    def unless_down(self, conn_id: str) -> Iterator[None]:
        """Once a login has failed, the tables of many sources fail at once, and do not each wait for their own."""
        if outage := self._outages.get(conn_id):
            raise copy(outage)  # each is recorded in the ledger once
        try:
            with machine_errors():
                yield
        except RowferryError as error:
            if error.is_outage and self.config.source.has_many:
                self._outages[conn_id] = copy(error)
            raise

    def forget_outage(self, conn_id: str) -> None:
        self._outages.pop(conn_id, None)

    def clock(self) -> datetime:
        return self.in_warehouse(Warehouse.clock)

    def in_warehouse(self, step: Callable[[Warehouse], waiting.Result]) -> waiting.Result:
        """Runs a step that is safe to repeat."""
        with self.warehouse() as warehouse:
            return with_retries(partial(step, warehouse))

    def committing(self, step: Callable[[Warehouse], waiting.Result]) -> waiting.Result:
        """Runs a step that looks at a target and commits to it, again whenever another load gets in between."""
        return self.in_warehouse(lambda warehouse: until_first(TargetChangedError, partial(step, warehouse)))

    def target(self, table: Table) -> Target:
        return Target(self.config.target.schema_name, table.target)

    def area(self, table: Table) -> StagingArea:
        return self.area_of(table.target)

    def area_of(self, target: str) -> StagingArea:
        return StagingArea(self.bucket, f"{self.root('staging')}/{slug(target)}")

    @property
    def packs(self) -> StagingArea:
        """Holds the file in which a load has put the small batches of several tables, until its COPY has ended."""
        return StagingArea(self.bucket, f"{self.root('staging')}/{OWN_PREFIX}_packs")

    def originals(self, table: Table) -> Originals:
        return self.originals_of(table.target)

    def originals_of(self, target: str) -> Originals:
        return Originals(self.bucket, f"{self.root('set-aside')}/{slug(target)}")

    def root(self, purpose: str) -> str:
        return f"{self.config.staging.prefix}/{purpose}/{slug(self.config.target.schema_name)}"

    def _pool(self, conn_id: str, purpose: str) -> Pool[Source]:
        key, new_source = (conn_id, purpose), partial(Source, self.connections, conn_id)
        return self._sources.get(key) or self._sources.setdefault(key, Pool(self.max_connections, new_source))

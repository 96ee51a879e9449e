"""Runs rowferry in this process, against the benchmark's sandbox."""

import os
import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import MySQLdb

from benchmarks import target
from rowferry import Replication
from rowferry.airflow.connections import AirflowConnections
from rowferry.config import Config
from rowferry.sandbox.instance import Sandbox

Figure = tuple[str, str]


class Times(NamedTuple):
    seconds: float
    cpu_seconds: float


class Workbench:
    def __init__(self, sandbox: Sandbox, repeats: int) -> None:
        self.sandbox, self.repeats = sandbox, repeats
        self.mysql = MySQLdb.connect(**sandbox.login("mysql"), charset="utf8mb4", autocommit=True)
        self._connections = AirflowConnections()

    def replication(self, listed: dict[str, Any]) -> Replication:
        config = Config.model_validate(target.config(self.sandbox, listed))
        return Replication(config, connections=self._connections)

    def times(self, work: Callable[[], object], prepare: Callable[[], object] = lambda: None) -> Times:
        runs = []
        for _ in range(self.repeats):
            prepare()
            began, cpu_before = time.perf_counter(), _cpu_seconds()
            work()
            runs.append((time.perf_counter() - began, _cpu_seconds() - cpu_before))
        return Times(*map(statistics.median, zip(*runs, strict=True)))

    def forget(self) -> None:
        target.forget(self.sandbox)

    def rows_examined(self) -> int:
        cursor = self.mysql.cursor()
        cursor.execute("SHOW GLOBAL STATUS LIKE 'Handler_read%'")
        return sum(int(count) for _, count in cursor.fetchall())


def _cpu_seconds() -> float:
    """Of this process, and of the commands that it has run."""
    return sum(os.times()[:4])

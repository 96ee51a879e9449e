"""How rowferry alone behaves with more rows, larger values, more days and more tables."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import MySQLdb

from benchmarks import tables, target
from benchmarks.measure import in_turns
from benchmarks.race import OURS
from benchmarks.target import SCHEMA
from rowferry import Replication
from rowferry.airflow.connections import AirflowConnections
from rowferry.config import Config
from rowferry.sandbox.instance import Sandbox

Figure = tuple[str, str]


class Scale:
    def __init__(self, sandbox: Sandbox, repeats: int) -> None:
        self.sandbox, self.repeats = sandbox, repeats
        self.mysql = MySQLdb.connect(**sandbox.login("mysql"), charset="utf8mb4", autocommit=True)
        self.connections = AirflowConnections()

    def figures(self) -> Iterator[Figure]:
        for table in (tables.ORDERS, tables.MANY_ORDERS, tables.MEGABYTES):
            table.ensure(self.mysql)
            result = in_turns(self.sandbox, [OURS], table, table.rows, self.repeats)[OURS.name]
            yield (
                f"Extract `{table.name}` ({table.rows:,} rows)",
                f"{result.seconds:.1f} s, {result.peak_megabytes:.0f} MB",
            )
        yield from self._days()
        yield from self._verification()
        yield from self._many_tables()
        command = [sys.executable, "-m", "rowferry", "--help"]
        yield (
            "`rowferry --help`",
            f"{self._seconds(lambda: subprocess.run(command, check=True, capture_output=True)):.2f} s",
        )

    def _days(self) -> Iterator[Figure]:
        with self._replication({"orders": {"mode": "replace"}}) as full:
            yield "Full load of `orders`, extract and load", f"{self._seconds(full.run, self._forget):.1f} s"
        with self._replication({"orders": {"cursor": "updated_at"}}) as daily:
            year = "2026-01-01", "2026-12-31"
            seconds = self._seconds(lambda: daily.backfill(*year), self._forget)
            yield "365-day backfill of `orders`", f"{seconds:.1f} s"
            before = self._rows_examined()
            (result,) = daily.run("2026-06-01")
            examined = self._rows_examined() - before
            yield "One-day `upsert`", f"{result.rows_read:,} rows read, {examined:,} examined by MySQL"

    def _verification(self) -> Iterator[Figure]:
        with self._replication({"orders": {"cursor": "updated_at", "deletes": "remove"}}) as replication:
            reports = []

            def damage() -> None:
                target.execute(
                    self.sandbox,
                    f"UPDATE {SCHEMA}.orders SET amount = amount + 0.01 WHERE id = 123456",
                    f"DELETE FROM {SCHEMA}.orders WHERE id = 1234567",
                    f"INSERT INTO {SCHEMA}.orders (id) VALUES (99999999)",
                )

            yield (
                "`verify` of `orders`, no difference",
                f"{self._seconds(lambda: reports.extend(replication.verify())):.1f} s",
            )
            seconds = self._seconds(lambda: reports.extend(replication.verify(repair=True)), damage)
            expected = ["changed: id = 123456 (amount)", "extra: id = 99999999", "missing: id = 1234567"]
            if (reports[0].outcome, reports[-1].outcome, [*map(str, reports[-1].examples)]) != (
                "match",
                "repaired",
                expected,
            ):
                raise SystemExit(f"verify reported {reports}")
            moved = reports[-1].repair.rows_read
            yield (
                "`verify --repair` of a changed cell, a missing and an extra row",
                f"{seconds:.1f} s, {moved} rows moved",
            )
            yield "`run --reload` of `orders`", f"{self._seconds(lambda: replication.run(reload=True)):.1f} s"

    def _many_tables(self) -> Iterator[Figure]:
        small = [tables.orders(1000, f"small_{n}") for n in range(100)]
        for table in small:
            table.ensure(self.mysql)
        with self._replication({table.name: {} for table in small}) as replication:

            def run_all() -> None:
                results = replication.run()
                if any(result.rows_written != 1000 for result in results):
                    raise SystemExit(f"The small tables gave {results}")

            yield "100 tables of 1,000 rows, first load", f"{self._seconds(run_all, self._forget):.1f} s"
            yield "100 tables of 1,000 rows, later loads", f"{self._seconds(run_all):.1f} s"

    def _replication(self, listed: dict[str, Any]) -> Replication:
        config = Config.model_validate(target.config(self.sandbox, listed))
        return Replication(config, connections=self.connections)

    def _seconds(self, work: Callable[[], object], prepare: Callable[[], None] = lambda: None) -> float:
        times = []
        for _ in range(self.repeats):
            prepare()
            began = time.perf_counter()
            work()
            times.append(time.perf_counter() - began)
        return statistics.median(times)

    def _forget(self) -> None:
        target.forget(self.sandbox)

    def _rows_examined(self) -> int:
        cursor = self.mysql.cursor()
        cursor.execute("SHOW GLOBAL STATUS LIKE 'Handler_read%'")
        return sum(int(count) for _, count in cursor.fetchall())

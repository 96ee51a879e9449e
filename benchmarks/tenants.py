"""How a run's time, and its work in the warehouse, grow with the number of sources."""

import statistics
import time
from collections import Counter
from collections.abc import Iterator
from typing import Any

from benchmarks import tables, target
from benchmarks.statements import counting_statements
from benchmarks.workbench import Workbench
from rowferry import Replication
from rowferry.airflow.connections import AirflowConnections
from rowferry.config import Config
from rowferry.sandbox.instance import Sandbox

COUNTS = 100, 1000
ROWS, CHANGED_ROWS = 100, 5
_MODES = {"upsert": {"cursor": "updated_at", "lookback": 0}, "binlog": {"mode": "binlog"}}


def report(bench: Workbench) -> Iterator[str]:
    sandbox, repeats = bench.sandbox, bench.repeats
    yield "| Mode | Run | Sources | Seconds | For each source | COPYs | Commits | Other statements |"
    yield "|---|---|--:|--:|--:|--:|--:|--:|"
    cursor = bench.mysql.cursor()
    _ensure_tenants(cursor)
    for mode, options in _MODES.items():
        runs = {count: [list(_runs(sandbox, cursor, count, options)) for _ in range(repeats)] for count in COUNTS}
        for number, name in enumerate(("first", "later")):
            for count in COUNTS:
                seconds, counted = statistics.median(each[number][0] for each in runs[count]), runs[count][0][number][1]
                others = counted.total() - counted["COPY"] - counted["COMMIT"]
                figures = f"{seconds:.1f} | {1000 * seconds / count:.0f} ms | {counted['COPY']} | {counted['COMMIT']}"
                yield f"| `{mode}` | {name} | {count:,} | {figures} | {others} |"


def _database(number: int) -> str:
    return f"tenant_{number:04}"


def _ensure_tenants(cursor: Any) -> None:
    (model := tables.orders(ROWS, "tenant_orders")).ensure(cursor.connection)
    for database in map(_database, range(max(COUNTS))):
        cursor.execute(f"CREATE DATABASE IF NOT EXISTS {database} CHARACTER SET utf8mb4")
        cursor.execute(f"CREATE TABLE IF NOT EXISTS {database}.orders LIKE {model.name}")
        cursor.execute(f"INSERT IGNORE INTO {database}.orders SELECT * FROM {model.name}")
    cursor.execute("SET sql_log_bin = 1")


def _runs(sandbox: Sandbox, cursor: Any, count: int, options: dict[str, Any]) -> Iterator[tuple[float, Counter[str]]]:
    """Times a first load, and then one after some rows of every source have changed."""
    databases = list(map(_database, range(count)))
    config = Config.model_validate(target.config(sandbox, {"orders": options}) | {"source": {"database": databases}})
    target.forget(sandbox)
    with Replication(config, connections=AirflowConnections()) as replication:
        for rows in (ROWS, CHANGED_ROWS):
            with counting_statements() as counted:
                began = time.perf_counter()
                results = replication.run()
                seconds = time.perf_counter() - began
            if len(results) != count or any(each.rows_written != rows for each in results):
                raise SystemExit(f"{count} sources gave {Counter(each.rows_written for each in results)}")
            yield seconds, counted
            for database in databases:
                cursor.execute(f"UPDATE {database}.orders SET updated_at = UTC_TIMESTAMP(6) WHERE id <= {CHANGED_ROWS}")

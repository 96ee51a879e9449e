"""Counts what small runs ask of the warehouse, whose bill follows statements, commits and rows rewritten."""

import time
from collections.abc import Iterator
from dataclasses import replace

from benchmarks import tables
from benchmarks.statements import counting_statements
from benchmarks.workbench import Workbench
from rowferry import Replication

ROWS, CHANGED_ROWS = 1000, 5
_ONE_INSTANT = ("DATETIME(6) NOT NULL", "TIMESTAMP '2026-01-01 00:00:00'")


def report(bench: Workbench) -> Iterator[str]:
    yield "| Run | Seconds | Statements | COPYs | Commits | Rows written |\n|---|--:|--:|--:|--:|--:|"
    small = [tables.orders(ROWS, f"small_{number}") for number in range(100)]
    imported = tables.orders(16_049, "imported")
    imported = replace(imported, columns=imported.columns | {"updated_at": _ONE_INSTANT})
    for table in (*small, imported):
        table.ensure(bench.mysql)
    bench.forget()
    with bench.replication({imported.name: {"cursor": "updated_at"}}) as replication:
        replication.run()
        yield _line(f"{imported.rows:,} rows within the lookback, none changed", replication, 0)
    for name, chosen in (("One table", small[:1]), ("100 tables", small)):
        bench.forget()
        with bench.replication({table.name: {"cursor": "updated_at"} for table in chosen}) as replication:
            yield _line(f"{name}, first load", replication, ROWS * len(chosen))
            for table in chosen:
                bench.mysql.query(
                    f"UPDATE {table.name} SET is_gift = NOT is_gift ORDER BY id DESC LIMIT {CHANGED_ROWS}"
                )
            yield _line(f"{name}, {CHANGED_ROWS} rows changed", replication, CHANGED_ROWS * len(chosen))
            yield _line(f"{name}, unchanged", replication, 0)


def _line(name: str, replication: Replication, expected_rows: int) -> str:
    with counting_statements() as counted:
        began = time.perf_counter()
        rows = sum(result.rows_written for result in replication.run())
        seconds = time.perf_counter() - began
    if rows != expected_rows:
        raise SystemExit(f"{name}: {rows:,} rows were written, not {expected_rows:,}.")
    return f"| {name} | {seconds:.1f} | {counted.total():,} | {counted['COPY']} | {counted['COMMIT']} | {rows:,} |"

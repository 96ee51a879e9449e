"""How rowferry alone behaves with more rows, larger values and more days."""

import subprocess
import sys
from collections.abc import Iterator

from benchmarks import tables
from benchmarks.measure import in_turns
from benchmarks.race import OURS
from benchmarks.workbench import Figure, Workbench


def report(bench: Workbench) -> Iterator[str]:
    yield "| rowferry alone | Result |\n|---|---|"
    for figures in (_extracts, _days, _help):
        yield from (f"| {what} | {result} |" for what, result in figures(bench))


def _extracts(bench: Workbench) -> Iterator[Figure]:
    bench.forget()
    for table in (tables.ORDERS, tables.MANY_ORDERS, tables.MEGABYTES):
        table.ensure(bench.mysql)
        result = in_turns(bench.sandbox, [OURS], table, table.rows, bench.repeats)[OURS.name]
        yield f"Extract `{table.name}` ({table.rows:,} rows)", f"{result.seconds:.1f} s, {result.peak_megabytes:.0f} MB"


def _days(bench: Workbench) -> Iterator[Figure]:
    with bench.replication({"orders": {"mode": "replace"}}) as full:
        yield "Full load of `orders`, extract and load", f"{bench.times(full.run, bench.forget).seconds:.1f} s"
    with bench.replication({"orders": {"cursor": "updated_at"}}) as daily:
        year = bench.times(lambda: daily.backfill("2026-01-01", "2026-12-31"), bench.forget)
        yield "365-day backfill of `orders`", f"{year.seconds:.1f} s"
        before = bench.rows_examined()
        (result,) = daily.run("2026-06-01")
        examined = bench.rows_examined() - before
        yield "One-day `upsert`", f"{result.rows_read:,} rows read, {examined:,} examined by MySQL"


def _help(bench: Workbench) -> Iterator[Figure]:
    command = [sys.executable, "-m", "rowferry", "--help"]
    times = bench.times(lambda: subprocess.run(command, check=True, capture_output=True))
    yield "`rowferry --help`", f"{times.seconds:.2f} s"

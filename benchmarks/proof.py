"""What it costs to prove a copy right and to repair it, beside loading it again."""

import json
import subprocess
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from benchmarks import tables, target
from benchmarks.target import SCHEMA
from benchmarks.workbench import Times, Workbench
from rowferry import Replication

_OPTIONS = {"cursor": "updated_at", "deletes": "remove"}
_FEW_FAULTS = (
    f"UPDATE {SCHEMA}.orders SET amount = amount + 0.01 WHERE id = 123456",
    f"DELETE FROM {SCHEMA}.orders WHERE id = 1234567",
    f"INSERT INTO {SCHEMA}.orders (id) VALUES (99999999)",
)

Case = tuple[str, Sequence[str], int]  # its name, the statements that damage the copy, and how many rows they damage


def report(bench: Workbench) -> Iterator[str]:
    bench.forget()
    yield "| Work | Rows | Seconds | Times the reload's | rowferry's CPU seconds |\n|---|--:|--:|--:|--:|"
    few = "`verify --repair` of a changed, a missing and an extra row", _FEW_FAULTS, 3
    yield from _beside_a_reload(bench, _Commands(bench, tables.ORDERS), [("`verify`", (), 0), few])
    some = tables.orders(500_000, "some_orders")
    every = (
        "`verify --repair` when every row differs",
        [f"UPDATE {SCHEMA}.{some.name} SET amount = amount + 1"],
        some.rows,
    )
    yield from _beside_a_reload(bench, _Commands(bench, some), [every])
    yield "\n| Repair of every other row, by a key with no index | Rows that MySQL examined | For each row |"
    yield "|---|--:|--:|"
    for rows in (2_000, 20_000, 200_000):
        examined = _examined_without_an_index(bench, rows)
        yield f"| {rows:,} rows | {examined:,} | {examined / rows:.1f} |"


class _Commands:
    """Starts a process for each, as a user does."""

    def __init__(self, bench: Workbench, table: tables.BenchTable, options: dict[str, Any] = _OPTIONS) -> None:
        table.ensure(bench.mysql)
        self.table, self._path = table, bench.sandbox.dir / "proof.yaml"
        self._path.write_text(json.dumps(target.config(bench.sandbox, {table.name: options})))

    def call(self, command: str, **options: bool) -> dict[str, Any]:
        flags = [f"--{name.replace('_', '-')}" for name, is_on in options.items() if is_on]
        words = [sys.executable, "-m", "rowferry", command, self._path, "--json", *flags]
        return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)[0]

    def verify(self, differing: int) -> None:
        found = self.call("verify", repair=bool(differing), allow_mass_delete=bool(differing))
        counted = sum(found[kind] for kind in ("missing", "extra", "changed"))
        if (counted, found["outcome"]) != (differing, "repaired" if differing else "match"):
            raise SystemExit(f"verify should have found {differing:,} rows, and reported {found}")


class _Calls(_Commands):
    """Calls the Python API, which leaves out the time to start."""

    def call(self, command: str, **options: bool) -> dict[str, Any]:
        with Replication(self._path) as replication:
            (result,) = getattr(replication, command)(**options)
        return dict(result) | {"outcome": result.outcome}


def _beside_a_reload(bench: Workbench, commands: _Commands, cases: Sequence[Case]) -> Iterator[str]:
    def line(name: str, times: Times) -> str:
        share = times.seconds / reload.seconds
        return f"| {name} | {table.rows:,} | {times.seconds:.1f} | {share:.2f} | {times.cpu_seconds:.1f} |"

    def prepare(*faults: str) -> None:  # without a VACUUM, each figure would include the dead rows of those before it
        target.execute(bench.sandbox, *faults, f"VACUUM {SCHEMA}.{table.name}")

    table = commands.table
    commands.call("run")
    reload = bench.times(partial(commands.call, "run", reload=True), prepare)
    yield line("`run --reload`", reload)
    for name, faults, differing in cases:
        yield line(name, bench.times(partial(commands.verify, differing), partial(prepare, *faults)))


def _examined_without_an_index(bench: Workbench, rows: int) -> int:
    model = tables.orders(rows, f"unindexed_{rows}")
    table = replace(model, columns=model.columns | {"id": ("BIGINT NOT NULL", "seq")})
    commands = _Calls(bench, table, _OPTIONS | {"key": ["id"]})
    commands.call("run")
    target.execute(bench.sandbox, f"DELETE FROM {SCHEMA}.{table.name} WHERE MOD(id, 2) = 1")
    before = bench.rows_examined()
    commands.verify(rows // 2)
    return bench.rows_examined() - before

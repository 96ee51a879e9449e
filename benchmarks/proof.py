"""What it costs to prove a copy right and to repair it, beside loading it again. It runs the commands themselves."""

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

_OPTIONS = {"cursor": "updated_at", "deletes": "remove"}
_FEW_FAULTS = (
    f"UPDATE {SCHEMA}.orders SET amount = amount + 0.01 WHERE id = 123456",
    f"DELETE FROM {SCHEMA}.orders WHERE id = 1234567",
    f"INSERT INTO {SCHEMA}.orders (id) VALUES (99999999)",
)

Case = tuple[str, Sequence[str], int]  # its name, the statements that damage the copy, and how many rows they damage


def report(bench: Workbench) -> Iterator[str]:
    bench.forget()
    yield "| Command | Rows | Seconds | Times the reload's | rowferry's CPU seconds |\n|---|--:|--:|--:|--:|"
    few = "`verify --repair` of a changed, a missing and an extra row", _FEW_FAULTS, 3
    yield from _beside_a_reload(bench, tables.ORDERS, [("`verify`", (), 0), few])
    some = tables.orders(500_000, "some_orders")
    all_faulty = [f"UPDATE {SCHEMA}.{some.name} SET amount = amount + 0.01"]
    yield from _beside_a_reload(bench, some, [("`verify --repair` when every row differs", all_faulty, some.rows)])
    yield "\n| Repair of every other row, by a key with no index | Rows that MySQL examined | For each row |"
    yield "|---|--:|--:|"
    for rows in (2_000, 20_000, 200_000):
        examined = _examined_without_an_index(bench, rows)
        yield f"| {rows:,} rows | {examined:,} | {examined / rows:.1f} |"


class _Commands:
    def __init__(self, bench: Workbench, table: tables.BenchTable, options: dict[str, Any]) -> None:
        table.ensure(bench.mysql)
        self._path = bench.sandbox.dir / "proof.yaml"
        self._path.write_text(json.dumps(target.config(bench.sandbox, {table.name: options})))

    def call(self, command: str, *options: str) -> dict[str, Any]:
        words = [sys.executable, "-m", "rowferry", command, self._path, "--json", *options]
        return json.loads(subprocess.run(words, check=True, stdout=subprocess.PIPE).stdout)[0]

    def verify(self, differing: int) -> None:
        found = self.call("verify", *(["--repair", "--allow-mass-delete"] if differing else []))
        counted = sum(found[kind] for kind in ("missing", "extra", "changed"))
        if (counted, found["outcome"]) != (differing, "repaired" if differing else "match"):
            raise SystemExit(f"verify should have found {differing:,} rows, and reported {found}")


def _beside_a_reload(bench: Workbench, table: tables.BenchTable, cases: Sequence[Case]) -> Iterator[str]:
    def line(name: str, times: Times) -> str:
        share = times.seconds / reload.seconds
        return f"| {name} | {table.rows:,} | {times.seconds:.1f} | {share:.2f} | {times.cpu_seconds:.1f} |"

    def prepare(*faults: str) -> None:  # without a VACUUM, each figure would include the dead rows of those before it
        target.execute(bench.sandbox, *faults, f"VACUUM {SCHEMA}.{table.name}")

    commands = _Commands(bench, table, _OPTIONS)
    commands.call("run")
    reload = bench.times(partial(commands.call, "run", "--reload"), prepare)
    yield line("`run --reload`", reload)
    for name, faults, differing in cases:
        yield line(name, bench.times(partial(commands.verify, differing), partial(prepare, *faults)))


def _examined_without_an_index(bench: Workbench, rows: int) -> int:
    model = tables.orders(rows, f"unindexed_{rows}")
    table = replace(model, columns=model.columns | {"id": ("BIGINT NOT NULL", "seq")})
    commands = _Commands(bench, table, _OPTIONS | {"key": ["id"]})
    commands.call("run")
    target.execute(bench.sandbox, f"DELETE FROM {SCHEMA}.{table.name} WHERE MOD(id, 2) = 1")
    before = bench.rows_examined()
    commands.verify(rows // 2)
    return bench.rows_examined() - before

"""The extract task beside the stock operator, in `airflow dags test`, and a run that has nothing to do."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import tables, target
from benchmarks.measure import count_and_remove
from benchmarks.workbench import Workbench
from rowferry.sandbox import airflow_services

_HOOKS = "amazon.aws.hooks.redshift_sql", "amazon.aws.hooks.s3", "mysql.hooks.mysql"


def report(bench: Workbench) -> Iterator[str]:
    tables.ORDERS.ensure(bench.mysql)
    airflow_services.prepare_home(Path(os.environ["AIRFLOW_HOME"]), "unused")
    airflow_services.migrate(bench.sandbox.processes, os.environ)
    rounds = [(_our_task(bench), _stock_task(bench)) for _ in range(bench.repeats)]
    ours, stock = map(statistics.median, zip(*rounds, strict=True))
    yield "| Work | rowferry | Beside it | Ratio |\n|---|--:|--:|--:|"
    yield f"| Seconds of the extract task, and of the stock operator | {ours:.2f} | {stock:.2f} | {stock / ours:.1f} |"
    idle, hooks = _idle_run(bench), bench.times(partial(_python, "-c", _importing(_HOOKS))).cpu_seconds
    yield f"| CPU seconds of an idle `run`, and of importing hooks | {idle:.2f} | {hooks:.2f} | {idle / hooks:.2f} |"


def _our_task(bench: Workbench) -> float:
    bench.forget()
    seconds = _task_seconds(bench, "bench.orders")
    with target.connect(bench.sandbox) as connection:
        _check(connection.cursor().execute(f"SELECT COUNT(*) FROM {target.SCHEMA}.orders").fetchone()[0])
    return seconds


def _stock_task(bench: Workbench) -> float:
    seconds = _task_seconds(bench, "stock")
    _check(count_and_remove(bench.sandbox, "bench/stock"))
    return seconds


def _task_seconds(bench: Workbench, dag_id: str) -> float:
    times = bench.sandbox.dir / "task_times.json"
    times.unlink(missing_ok=True)
    env = os.environ | {
        "AIRFLOW__CORE__DAGS_FOLDER": str(Path(__file__).parent / "dags"),
        "BENCH_CONFIG": str(_config(bench, {"orders": {"mode": "replace"}})),
        "BENCH_TIMES": str(times),
    }
    subprocess.run([*airflow_services.AIRFLOW, "dags", "test", dag_id], env=env, check=True, capture_output=True)
    began, ended = map(float, times.read_text().split())
    return ended - began


def _idle_run(bench: Workbench) -> float:
    table = tables.orders(1000, "few_orders")
    table.ensure(bench.mysql)
    run = partial(_python, "-m", "rowferry", "run", _config(bench, {table.name: {"cursor": "updated_at"}}))
    run()
    return bench.times(run).cpu_seconds


def _config(bench: Workbench, listed: dict[str, dict[str, str]]) -> Path:
    path = bench.sandbox.dir / "in_airflow.yaml"
    path.write_text(json.dumps(target.config(bench.sandbox, listed)))
    return path


def _importing(hooks: tuple[str, ...]) -> str:
    return "import " + ", ".join(f"airflow.providers.{each}" for each in hooks)


def _python(*arguments: str | Path) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def _check(rows: int) -> None:
    if rows != tables.ORDERS.rows:
        raise SystemExit(f"A task gave {rows:,} rows of orders, not {tables.ORDERS.rows:,}.")

"""What one cycle of `follow` asks of the warehouse, and how far behind that leaves it at Redshift's assumed times."""

import threading
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import timedelta

import psycopg

from benchmarks import target
from benchmarks.mixed_tables import ROWS, MixedTables
from benchmarks.statements import counting_statements, noting_autocommits
from benchmarks.workbench import Workbench
from rowferry import Replication, Result
from rowferry.sandbox.instance import Sandbox
from rowferry.sandbox.standin.pace import ASSUMED_TIMES

COUNTS = 1, 50, 500
COUNT_WITH_HISTORY = 50
_INTERVAL = timedelta(seconds=0.1)  # short, so that the lag is that of the cycle alone
_SECONDS_FOR_ALL_CYCLES = 7200
_SECONDS_BETWEEN_LOOKS = 0.05


@dataclass(frozen=True)
class _Cost:
    statements: Counter[str]
    autocommits: list[str]

    def line(self, work: str, tables: int, lag: float | None = None) -> str:
        commits = self.statements["COMMIT"] + len(self.autocommits)
        counts = f"{self.statements.total():,} | {self.statements['COPY']:,} | {commits:,}"
        return f"| {work} | {tables:,} | {counts} | {'' if lag is None else f'{lag:.1f} s'} |"


def report(bench: Workbench) -> Iterator[str]:
    """Measures each once, whatever `--repeats` says: the delays are fixed, and long."""
    yield f"The lag assumes {ASSUMED_TIMES}. Commits include writes outside a transaction.\n"
    yield "| Work | Tables | Statements | COPYs | Commits | Lag |\n|---|--:|--:|--:|--:|--:|"
    for count in COUNTS:
        with MixedTables(bench.mysql, count) as tables:
            cost, lag = _cycle(bench, tables, is_slow=True)
            yield cost.line("A cycle of `follow`", count, lag)
            if count == max(COUNTS):
                yield _run_after_rotation(bench, tables).line("`run` after a rotation of the log, no change", count)
    with MixedTables(bench.mysql, COUNT_WITH_HISTORY) as tables:
        cost, _ = _cycle(bench, tables, is_slow=False, history=True)
        yield cost.line("A cycle of `follow`, with `history`", COUNT_WITH_HISTORY)


def _cycle(bench: Workbench, tables: MixedTables, *, is_slow: bool, **options: bool) -> tuple[_Cost, float]:
    bench.forget()
    with _replication(bench, tables, **options) as replication:
        replication.run()
        give_up_at = time.monotonic() + _SECONDS_FOR_ALL_CYCLES
        with closing(replication.follow(interval=_INTERVAL, is_stopped=lambda: time.monotonic() > give_up_at)) as loads:
            tables.change()
            _follow_one_round(loads, tables)  # the first cycle also connects and plans
            with _slow_warehouse(bench.sandbox, is_slow), _counting() as cost:
                lag = _time_one_round(bench.sandbox, loads, tables)
        for each in replication.verify():
            if each.outcome != "match" or each.pending or each.rows_compared != ROWS:
                raise SystemExit(f"After `follow`, verify reported {each.summary}")
    return cost, lag


def _run_after_rotation(bench: Workbench, tables: MixedTables) -> _Cost:
    """A new Replication remembers nothing, like a scheduled run."""
    bench.mysql.query("FLUSH BINARY LOGS")
    with _counting() as cost, _replication(bench, tables) as replication:
        results = replication.run()
    if len(results) != len(tables.names) or any(each.rows_written or each.rows_gone for each in results):
        raise SystemExit(f"A run with no change gave {results}")
    return cost


def _replication(bench: Workbench, tables: MixedTables, **options: bool) -> Replication:
    return bench.replication({name: {"mode": "binlog", **options} for name in tables.names})


def _time_one_round(sandbox: Sandbox, loads: Iterator[list[Result]], tables: MixedTables) -> float:
    has_ended = threading.Event()
    tables.change()
    committed_at = time.monotonic()
    with ThreadPoolExecutor(1) as pool:
        shown_at = pool.submit(_watch, sandbox, tables, has_ended)
        try:
            _follow_one_round(loads, tables)
        finally:
            has_ended.set()
        return shown_at.result() - committed_at


def _follow_one_round(loads: Iterator[list[Result]], tables: MixedTables) -> None:
    awaited = {f"{target.SCHEMA}.{name}" for name in tables.names}
    for results in loads:
        if errors := [each.error for each in results if each.error]:
            raise SystemExit(f"`follow` failed: {errors[0]}")
        awaited -= {each.target for each in results if each.rows_written}
        if not awaited:
            return
    raise SystemExit(f"`follow` did not load {len(awaited):,} tables in time.")


def _watch(sandbox: Sandbox, tables: MixedTables, has_ended: threading.Event) -> float:
    """Returns when the last table's new rows showed. It asks PostgreSQL itself, to be neither delayed nor counted."""
    login = sandbox.login("redshift")
    with psycopg.connect(
        host=login["host"],
        port=sandbox.port("postgres"),
        user=login["user"],
        password=login["password"],
        dbname=sandbox.database,
        options=r"-c default_transaction_isolation=read\ committed",  # so that it conflicts with no load
        autocommit=True,
    ) as postgres:

        def shows(name: str) -> bool:
            highest = postgres.execute(f"SELECT MAX(number) FROM {target.SCHEMA}.{name}").fetchone()
            return highest == (tables.highest_number,)

        shown_at = time.monotonic()
        for name in tables.names:
            if shows(name):
                continue
            while not shows(name):
                if has_ended.wait(_SECONDS_BETWEEN_LOOKS) and not shows(name):
                    raise SystemExit(f"`follow` reported a load of {name}, whose new rows do not show.")
            shown_at = time.monotonic()
        return shown_at


@contextmanager
def _slow_warehouse(sandbox: Sandbox, is_slow: bool) -> Iterator[None]:
    sandbox.set_slow_warehouse(is_slow)
    try:
        yield
    finally:
        sandbox.set_slow_warehouse(False)


@contextmanager
def _counting() -> Iterator[_Cost]:
    with counting_statements() as statements, noting_autocommits() as autocommits:
        yield _Cost(statements, autocommits)

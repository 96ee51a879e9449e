"""`mode: binlog`: its speed beside other readers of the log, its memory, and the delay of `follow`."""

import shutil
import statistics
from collections.abc import Iterator
from pathlib import Path

from benchmarks import delay
from benchmarks.logged_orders import MIX, logged_orders
from benchmarks.measure import Contender, in_turns
from benchmarks.race import OURS
from rowferry.sandbox.instance import Sandbox

_RACED_ROWS, _RACED_CHANGES = 200_000, 500_000
_HUGE_TRANSACTION_ROWS = 10_000_000
_FOLLOWED_ROWS, _FOLLOWED_RATE, _FOLLOWED_SECONDS = 1_000_000, 5000, 60
_OURS = Contender("rowferry", "log_with_rowferry", OURS.python)


def report(sandbox: Sandbox, peers_python: Path, repeats: int) -> Iterator[str]:
    """Yields paragraphs of Markdown."""
    peers = [Contender("mysql-replication", "log_with_mysql_replication", peers_python)]
    if shutil.which("mariadb-binlog"):
        peers.insert(0, Contender("`mariadb-binlog -v`", "log_with_mariadb_binlog", OURS.python))
    else:
        yield "`mariadb-binlog -v` is skipped, since that program is not on PATH. It comes with MariaDB's client."
    for transaction_rows in (1, 1000):
        yield _race(sandbox, peers, transaction_rows, repeats)
    yield "\n".join(["| rowferry alone | Result |", "|---|---|", _huge_transaction(sandbox, repeats), _delay(sandbox)])


def _race(sandbox: Sandbox, peers: list[Contender], transaction_rows: int, repeats: int) -> str:
    with logged_orders(sandbox, _RACED_ROWS) as orders:
        start = orders.log_end()
        field = [_OURS, *(Contender(each.name, f"{each.module}:{start}", each.python) for each in peers)]
        orders.change(_RACED_CHANGES, transaction_rows)
        results = in_turns(sandbox, field, orders.table, _RACED_CHANGES, repeats)
    lines = [
        f"{_RACED_CHANGES:,} changes to `orders` in {transaction_rows:,}-row transactions: {MIX}",
        "",
        "| Reader | Seconds | Client CPU seconds | Changes a CPU second | Times rowferry's CPU |",
        "|---|--:|--:|--:|--:|",
    ]
    lines += [
        f"| {name} | {each.seconds:.2f} | {each.cpu_seconds:.2f} | {round(_RACED_CHANGES / each.cpu_seconds, -2):,.0f} "
        f"| {each.cpu_seconds / results[_OURS.name].cpu_seconds:.2f} |"
        for name, each in results.items()
    ]
    return "\n".join(lines)


def _huge_transaction(sandbox: Sandbox, repeats: int) -> str:
    with logged_orders(sandbox, 0) as orders:
        orders.insert(_HUGE_TRANSACTION_ROWS)
        result = in_turns(sandbox, [_OURS], orders.table, _HUGE_TRANSACTION_ROWS, repeats)[_OURS.name]
    return (
        f"| Extract one transaction of {_HUGE_TRANSACTION_ROWS:,} rows "
        f"| {result.seconds:.1f} s, {result.peak_megabytes:.0f} MB |"
    )


def _delay(sandbox: Sandbox) -> str:
    with logged_orders(sandbox, _FOLLOWED_ROWS) as orders:
        rate, delays = delay.measure(orders, _FOLLOWED_RATE, _FOLLOWED_SECONDS)
    median, high = statistics.median(delays), statistics.quantiles(delays, n=20)[-1]
    return (
        f"| `follow`, from commit to visible row, at {rate:,.0f} changes a second "
        f"| median {median:.1f} s, 95th percentile {high:.1f} s, maximum {max(delays):.1f} s |"
    )

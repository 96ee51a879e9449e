"""Times rows from their commit in MySQL until a query of the warehouse sees them, under `rowferry follow`."""

import json
import subprocess
import time
from bisect import bisect_left
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, wait
from typing import NamedTuple

from benchmarks import target
from benchmarks.logged_orders import LoggedOrders

_BURST_CHANGES = 50
_SECONDS_TO_CATCH_UP = 120


class _Mark(NamedTuple):
    highest_id: int
    at: float


def measure(orders: LoggedOrders, rate: int, seconds: int) -> tuple[float, list[float]]:
    """Returns the changes a second that the writer reached, and the delay of each of its bursts."""
    bursts, output = rate * seconds // _BURST_CHANGES, []
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with ThreadPoolExecutor(1) as pool, subprocess.Popen(orders.command("follow"), text=True, **pipes) as follow:
        try:
            output.append(follow.stdout.readline())  # it has started
            seen: list[_Mark] = []
            watching = pool.submit(_watch, orders, follow.stdout, output, seen)
            written = _write(orders, bursts, _BURST_CHANGES / rate)
            reached = bursts * _BURST_CHANGES / (time.monotonic() - written[0].at)
            give_up_at = time.monotonic() + _SECONDS_TO_CATCH_UP
            while not (seen and seen[-1].highest_id == orders.highest_id):
                if wait([watching], timeout=0.1).done or time.monotonic() > give_up_at:
                    failure = watching.exception() if watching.done() else None
                    raise SystemExit(f"`follow` did not catch up:\n{''.join(output[-20:])}{failure or ''}")
        finally:
            follow.terminate()
            follow.wait()
    (report,) = json.loads(orders.run("verify", "--json"))
    if report["outcome"] != "match" or report["pending"]:
        raise SystemExit(f"After `follow`, verify reported {report}")
    ids = [each.highest_id for each in seen]
    return reached, [seen[bisect_left(ids, each.highest_id)].at - each.at for each in written]


def _write(orders: LoggedOrders, bursts: int, seconds_apart: float) -> list[_Mark]:
    """A burst is timed from before its first commit, so no delay is understated."""
    began, written = time.monotonic(), []
    for number in range(bursts):
        time.sleep(max(began + number * seconds_apart - time.monotonic(), 0))
        at = time.monotonic()
        orders.change(_BURST_CHANGES, transaction_rows=1)
        written.append(_Mark(orders.highest_id, at))
    return written


def _watch(orders: LoggedOrders, lines: Iterable[str], output: list[str], seen: list[_Mark]) -> None:
    """Looks only when `follow` reports a load, since polling would take the CPU that the loads need."""
    with target.connect(orders.sandbox) as warehouse:
        for line in lines:
            output.append(line)
            (highest,) = (
                warehouse.cursor().execute(f"SELECT MAX(id) FROM {target.SCHEMA}.{orders.table.name}").fetchone()
            )
            seen.append(_Mark(highest, time.monotonic()))

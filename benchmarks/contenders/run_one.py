"""Runs one contender in this process: `run_one.py CONTENDER TABLE PREFIX`. It needs only the standard library.

Each contender module has `extract(job)`, which writes the table under the prefix, or else returns its row count.
The clock starts after the module's imports, when the parent says so. A module that cannot count its rows without
slowing down has `count(job)` too, which runs after the clock has stopped.
"""

import importlib
import json
import os
import sys
import time
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Job:
    database: str
    table: str
    prefix: str
    variant: str

    @property
    def bucket(self) -> str:
        return os.environ["ROWFERRY_BUCKET"]

    @property
    def login(self) -> dict[str, Any]:
        connection = json.loads(os.environ["AIRFLOW_CONN_MYSQL_DEFAULT"])
        return {"user": connection["login"]} | {name: connection[name] for name in ("password", "host", "port")}

    def url(self, scheme: str) -> str:
        return "{}://{user}:{password}@{host}:{port}/{}".format(scheme, self.database, **self.login)


def _cpu_seconds() -> float:
    """Of all threads, and of the children that have ended."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def main() -> None:
    contender, table, prefix = sys.argv[1:]
    name, _, variant = contender.partition(":")
    to_parent = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # whatever the contender prints stays out of our replies
    module, job = importlib.import_module(name), Job(*table.split("."), prefix, variant)
    print("ready", file=to_parent)
    input()
    began, cpu_before = time.perf_counter(), _cpu_seconds()
    rows = module.extract(job)
    times = {"seconds": time.perf_counter() - began, "cpu_seconds": _cpu_seconds() - cpu_before}
    print(json.dumps(times), file=to_parent)
    input()
    print(json.dumps(module.count(job) if hasattr(module, "count") else rows), file=to_parent)


if __name__ == "__main__":
    main()

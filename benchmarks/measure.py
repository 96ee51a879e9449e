"""Times one contender in a process of its own, and checks the rows that it left in S3."""

import io
import json
import os
import secrets
import statistics
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path
from typing import Any

import boto3
import psutil
import pyarrow.csv
import pyarrow.parquet

from benchmarks.tables import DATABASE, BenchTable
from rowferry.sandbox.instance import Sandbox

_RUN_ONE = Path(__file__).parent / "contenders" / "run_one.py"
_NO_TELEMETRY = {"RUNTIME__DLTHUB_TELEMETRY": "false", "DO_NOT_TRACK": "1"}


@dataclass(frozen=True)
class Contender:
    name: str
    module: str
    python: Path


@dataclass(frozen=True)
class Measurement:
    seconds: float
    cpu_seconds: float
    peak_megabytes: float
    mysql_cpu_seconds: float

    @classmethod
    def median(cls, runs: Sequence["Measurement"]) -> "Measurement":
        return cls(*map(statistics.median, zip(*map(astuple, runs), strict=True)))


def in_turns(
    sandbox: Sandbox, field: Sequence[Contender], table: BenchTable, rows: int, repeats: int
) -> dict[str, Measurement]:
    """The contenders take turns, so that a slow spell of the machine falls on all of them."""
    rounds = [[measure(sandbox, contender, table, rows) for contender in field] for _ in range(repeats)]
    return {each.name: Measurement.median(runs) for each, *runs in zip(field, *rounds, strict=True)}


def measure(sandbox: Sandbox, contender: Contender, table: BenchTable, expected_rows: int) -> Measurement:
    prefix = f"bench/{secrets.token_hex(4)}"
    command = [contender.python, _RUN_ONE, contender.module, f"{DATABASE}.{table.name}", prefix]
    pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "bufsize": 1}
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stderr=log, env=os.environ | _NO_TELEMETRY, **pipes) as process,
    ):

        def reply() -> str:
            if line := process.stdout.readline():
                return line
            log.seek(0)
            raise SystemExit(f"{contender.name} failed on {table.name}:\n{log.read()[-4000:]}")

        reply()
        with _PeakMemory(process.pid) as memory:
            cpu_before = _mysql_cpu(sandbox)
            print(file=process.stdin)
            times = json.loads(reply())
            cpu = _mysql_cpu(sandbox) - cpu_before
        print(file=process.stdin)
        rows = json.loads(reply()) or count_and_remove(sandbox, prefix)
    if rows != expected_rows:
        raise SystemExit(f"{contender.name} gave {rows:,} rows of {table.name}, not {expected_rows:,}.")
    return Measurement(times["seconds"], times["cpu_seconds"], memory.peak / 1e6, cpu)


class _PeakMemory:
    """Resident memory of a process and all its children together, imports included."""

    def __init__(self, pid: int) -> None:
        self._process, self._done = psutil.Process(pid), threading.Event()
        self._sampler = threading.Thread(target=self._sample)
        self.peak = 0

    def __enter__(self) -> "_PeakMemory":
        self._sampler.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._sampler.join()

    def _sample(self) -> None:
        family, samples = [self._process], 0
        while not self._done.wait(0.01):
            with suppress(psutil.Error):
                if samples % 25 == 0:  # finding children costs enough to disturb the timing
                    family = [self._process, *self._process.children(recursive=True)]
                samples += 1
                self.peak = max(self.peak, sum(each.memory_info().rss for each in family))


def _mysql_cpu(sandbox: Sandbox) -> float:
    return sum(sandbox.processes.find("mysql").cpu_times()[:2])


def count_and_remove(sandbox: Sandbox, prefix: str) -> int:
    rows = 0
    for stored in boto3.resource("s3").Bucket(sandbox.bucket).objects.filter(Prefix=prefix):
        if stored.key.endswith(".csv"):
            options = pyarrow.csv.ParseOptions(newlines_in_values=True)
            rows += pyarrow.csv.read_csv(stored.get()["Body"], parse_options=options).num_rows
        elif stored.key.endswith(".parquet") and "_dlt" not in stored.key:
            rows += pyarrow.parquet.read_metadata(io.BytesIO(stored.get()["Body"].read())).num_rows
        stored.delete()
    return rows

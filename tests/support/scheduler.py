"""A real Airflow on the sandbox: scheduler, API server and DAG processor, in a home of their own.

with scheduler(dags_folder, env={...}) as airflow:
    airflow.wait_for_dags("nightly.nps")
    airflow.cli("backfill", "create", "--dag-id", "nightly.nps", ...)
    runs = airflow.wait_for_runs("nightly.nps", count=5)
"""

import os
import re
import secrets
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from uuid import UUID

import pytest

from rowferry.sandbox import airflow_services
from rowferry.sandbox.processes import free_port

QUICK_AND_QUIET = {
    "AIRFLOW__CORE__PARALLELISM": "2",
    "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "False",
    "AIRFLOW__CORE__DAGBAG_IMPORT_TIMEOUT": "120",
    "AIRFLOW__SCHEDULER__SCHEDULER_IDLE_SLEEP_TIME": "0.3",
    "AIRFLOW__DAG_PROCESSOR__PARSING_PROCESSES": "1",
    "AIRFLOW__DAG_PROCESSOR__MIN_FILE_PROCESS_INTERVAL": "3600",
    "AIRFLOW__DAG_PROCESSOR__DAG_FILE_PROCESSOR_TIMEOUT": "150",
    "AIRFLOW__LOGGING__COLORED_CONSOLE_LOG": "False",
}
FINISHED = ("success", "failed")


@dataclass(frozen=True)
class Run:
    run_id: str
    state: str
    run_type: str
    logical_date: datetime | None
    data_interval_start: datetime | None
    data_interval_end: datetime | None
    start_date: datetime | None
    end_date: datetime | None


class Airflow:
    def __init__(self, processes, env, prefix):
        self.env = env
        self.home = Path(env["AIRFLOW_HOME"])
        self._processes = processes
        self._prefix = prefix
        self._started = set()

    def start(self, *components):
        """Starts `airflow <component>` for each that is not running, such as "scheduler" or "celery worker"."""
        self._started.update(f"{self._prefix}-{component}" for component in components)
        airflow_services.start_airflow(self._processes, self.env, components, self._prefix)

    def kill(self, *components):
        """Kills these components, or all, with their children."""
        names = {f"{self._prefix}-{component}" for component in components} or set(self._started)
        self._started -= names
        self._processes.stop(names, grace_seconds=0)

    def process(self, component):
        """The component's psutil.Process."""
        return self._processes.find(f"{self._prefix}-{component}")

    def cli(self, *arguments, check=True):
        command = [*airflow_services.AIRFLOW, *map(str, arguments)]
        done = subprocess.run(command, env=os.environ | self.env, capture_output=True, text=True, timeout=300)
        assert not (check and done.returncode), f"airflow {arguments} failed:\n{done.stdout}\n{done.stderr}"
        return done

    def query(self, sql, *params):
        """Rows from the metadata database."""
        with closing(sqlite3.connect(self.home / "airflow.db", timeout=30)) as database, database:
            return database.execute(sql, params).fetchall()

    def wait_until(self, condition, what, timeout=240):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            stopped = [name for name in self._started if not self._processes.find(name)]
            assert not stopped, f"{stopped} stopped while waiting for {what}"
            assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
            time.sleep(0.2)
        return result

    def wait_for_dags(self, *dag_ids, timeout=240):
        def parsed():
            errors = self.query("SELECT filename, stacktrace FROM import_error")
            assert not errors, f"a DAG file does not import: {errors}"
            return set(dag_ids) <= {dag_id for (dag_id,) in self.query("SELECT dag_id FROM serialized_dag")}

        self.wait_until(parsed, f"{dag_ids} to be parsed", timeout)

    def unpause(self, dag_id):
        self.query("UPDATE dag SET is_paused = 0 WHERE dag_id = ?", dag_id)

    def wake_sensors(self):
        """Ends the pauses of those whose last exit the scheduler has seen. It would fail the others."""
        log = (self._processes.folder / f"{self._prefix}-scheduler.log").read_text()
        pauses = "SELECT ti_id, COUNT(*), MAX(id) FROM task_reschedule GROUP BY 1"
        for task, count, last in self.query(pauses):
            if len(re.findall(f"TaskInstance Finished: .*ti_id={UUID(task)}", log)) >= count:
                # By its id, since the sensor may have begun another pause by now.
                self.query("UPDATE task_reschedule SET reschedule_date = start_date WHERE id = ?", last)

    def runs(self, dag_id):
        """In order of logical date."""
        columns = ", ".join(Run.__dataclass_fields__)
        rows = self.query(f"SELECT {columns} FROM dag_run WHERE dag_id = ? ORDER BY logical_date, id", dag_id)
        return [Run(*row[:3], *map(_moment, row[3:])) for row in rows]

    def wait_for_runs(self, dag_id, count=1, timeout=240, allow_failure=False):
        """Waits until the DAG has `count` runs or more, and all have ended."""

        def ended():
            runs = self.runs(dag_id)
            assert allow_failure or all(run.state != "failed" for run in runs), f"a run of {dag_id} failed: {runs}"
            return len(runs) >= count and all(run.state in FINISHED for run in runs) and runs

        return self.wait_until(ended, f"{count} finished runs of {dag_id}", timeout)

    def tasks(self, dag_id):
        """(run_id, task_id, state, try_number) for each task instance."""
        columns = "run_id, task_id, state, try_number"
        return self.query(f"SELECT {columns} FROM task_instance WHERE dag_id = ? ORDER BY 1, 2", dag_id)

    def logs(self):
        """The text of every task's and component's log, by path."""
        paths = [
            *sorted(self.home.glob("logs/dag_id=*/**/*.log")),
            *self._processes.folder.glob(f"{self._prefix}-*.log"),
        ]
        return {path: path.read_text(errors="replace") for path in paths}

    def print_logs(self):
        print(*self.query("SELECT dag_id, run_id, task_id, state, try_number FROM task_instance"), sep="\n")
        for path, text in self.logs().items():
            print(f"\n===== {path}", *(line[:2000] for line in text.splitlines()[-30:]), sep="\n")


def _moment(text):
    return text and datetime.fromisoformat(text).replace(tzinfo=UTC)


def copy_database(source, target):
    with closing(sqlite3.connect(source)) as original, closing(sqlite3.connect(target)) as copy:
        original.backup(copy)


def _new_home(sandbox, name, dags):
    home = sandbox.dir / name
    airflow_services.prepare_home(home, secrets.token_hex(12))
    return sandbox.env | airflow_services.airflow_env(home, Path(dags), free_port(), secrets.token_hex(32))


@pytest.fixture(scope="session")
def migrated_database(sandbox):
    """An empty metadata database to copy, because migrating takes seconds."""
    env = _new_home(sandbox, "airflow-template", sandbox.dir / "no-dags")
    airflow_services.migrate(sandbox.processes, env)
    return Path(env["AIRFLOW_HOME"], "airflow.db")


@pytest.fixture(scope="session")
def scheduler(sandbox, migrated_database):
    """`scheduler(dags_folder, env=None)` is a context manager. DAGs start unpaused."""

    @contextmanager
    def running(dags_folder, env=None, components=("api-server", "scheduler", "dag-processor")):
        name = f"airflow-{secrets.token_hex(4)}"
        airflow = Airflow(
            sandbox.processes, _new_home(sandbox, name, dags_folder) | QUICK_AND_QUIET | (env or {}), name
        )
        copy_database(migrated_database, airflow.home / "airflow.db")
        try:
            airflow.start(*components)
            yield airflow
        except BaseException:
            airflow.print_logs()
            raise
        finally:
            airflow.kill()

    return running

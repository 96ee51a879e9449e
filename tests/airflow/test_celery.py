"""Shards and many sources on two Celery workers, with Redis and PostgreSQL. `make test-celery` runs it."""

import json
import os
import secrets
from contextlib import ExitStack
from functools import partial
from itertools import count

import psutil
import psycopg
import pytest

from rowferry.sandbox import airflow_services
from rowferry.sandbox.processes import HOST, free_port, is_listening
from tests.support.scheduler import QUICK_AND_QUIET, Airflow
from tests.support.tenants import MODES

pytestmark = pytest.mark.skipif(os.environ.get("ROWFERRY_LONG") != "1", reason="set ROWFERRY_LONG=1 to run it")

ROWS, HELD_ROW = 400_000, 240_000  # the row lies well inside the third of four shards
WORKERS = [f"celery worker --concurrency 1 --skip-serve-logs --celery-hostname {name} --pid {name}.id" for name in "ab"]
DAG_FILE = """
# Airflow DAGs
from datetime import timedelta
from rowferry.airflow.factory import load_dags

dags = load_dags({path!r}, default_args=dict(retry_delay=timedelta(seconds=1), retry_exponential_backoff=0))
"""
IN_A_POOL = 'dags["test.t"].task_dict["extract_shard"].pool = "shards"'


class CeleryAirflow(Airflow):
    def query(self, sql, *params):
        with psycopg.connect(self.env["METADATA_URL"], autocommit=True) as database:
            cursor = database.execute(sql.replace("?", "%s"), params)
            return cursor.fetchall() if cursor.description else []


@pytest.fixture
def celery(sandbox, tmp_path):
    """Migrated, with Redis running and no component started."""
    name, redis_port, processes = f"celery_{secrets.token_hex(4)}", free_port(), sandbox.processes
    server = f"{sandbox.user}:{sandbox.password('redshift')}@{HOST}:{sandbox.port('postgres')}"
    home = sandbox.dir / name
    airflow_services.prepare_home(home, secrets.token_hex(12))
    (tmp_path / "dags").mkdir()
    lineage = {"type": "file", "log_file_path": str(home / "lineage.jsonl"), "append": True}
    env = {
        **sandbox.env,
        **airflow_services.airflow_env(home, tmp_path / "dags", free_port(), secrets.token_hex(32)),
        **QUICK_AND_QUIET,
        "METADATA_URL": f"postgresql://{server}/{name}",
        "AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg://{server}/{name}",
        "AIRFLOW__CORE__EXECUTOR": "CeleryExecutor",
        "AIRFLOW__CORE__PARALLELISM": "8",
        "AIRFLOW__CELERY__BROKER_URL": f"redis://{HOST}:{redis_port}/0",
        "AIRFLOW__CELERY__SYNC_PARALLELISM": "1",
        "AIRFLOW__SCHEDULER__TASK_INSTANCE_HEARTBEAT_TIMEOUT": "30",
        "AIRFLOW__OPENLINEAGE__TRANSPORT": json.dumps(lineage),
        "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "60",
    }
    airflow = CeleryAirflow(processes, env, name)
    with ExitStack() as stack:
        stack.callback(processes.stop, ["redis"])
        stack.callback(airflow.kill)
        with psycopg.connect(f"postgresql://{server}/postgres", autocommit=True) as database:
            database.execute(f"CREATE DATABASE {name}")
        processes.start("redis", ["redis-server", "--bind", HOST, "--port", str(redis_port), "--save", ""], cwd=home)
        processes.wait_until("redis", partial(is_listening, redis_port))
        airflow_services.migrate(processes, env)
        yield airflow
        airflow.print_logs()


@pytest.mark.timeout(900)
def test_shard_of_a_killed_worker_is_retried_alone(celery, replica, mysql, tmp_path):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, payload VARCHAR(300)); INSERT INTO t VALUES (1, '')")
    while (rows := mysql.rows("SELECT COUNT(*) FROM t")[0][0]) < ROWS:
        mysql.run(f"INSERT INTO t SELECT id + {rows}, REPEAT(SHA2(id, 256), 4) FROM t WHERE id <= {ROWS - rows}")
    mysql.run("ANALYZE TABLE t")
    # A read that reaches this row waits there for as long as the test holds the lock.
    gate = f"IF(id = {HELD_ROW}, GET_LOCK('{mysql.name}', 600) + RELEASE_LOCK('{mysql.name}'), 2) = 2"
    replica.configure(shards=4, where=gate, top={"schedule": None})
    (tmp_path / "dags" / "dag.py").write_text(DAG_FILE.format(path=str(replica.path)) + IN_A_POOL)

    def tasks(task_id):
        sql = "SELECT state, try_number, pid FROM task_instance WHERE task_id = ? ORDER BY map_index"
        return celery.query(sql, task_id)

    def shard_states():
        return [state for state, _, _ in tasks("extract_shard")]

    celery.start("api-server", "scheduler", "dag-processor", *WORKERS)
    celery.wait_for_dags("test.t")
    celery.cli("dags", "trigger", "test.t")
    celery.wait_until(lambda: len(shard_states()) > 1, "the split")
    mysql.run("DO GET_LOCK(%s, 0)", [mysql.name])
    celery.cli("pools", "set", "shards", 2, "")
    celery.wait_until(
        lambda: mysql.rows("SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'"), "it"
    )
    celery.wait_until(lambda: shard_states().count("success") == len(shard_states()) - 1, "the other shards")
    held = shard_states().index("running")
    parents = psutil.Process(tasks("extract_shard")[held][2]).parents()
    (victim,) = [worker for worker in WORKERS if celery.process(worker) in parents]
    celery.kill(victim)
    mysql.run("DO RELEASE_LOCK(%s)", [mysql.name])

    celery.wait_until(lambda: celery.query("SELECT 1 FROM dag_run WHERE state <> 'running'"), "the run's end")
    expected = [("success", 2 if number == held else 1) for number in range(len(shard_states()))]
    assert [task[:2] for task in tasks("extract_shard")] == expected
    assert [task[:2] for task in tasks("extract") + tasks("load")] == [("success", 1)] * 2
    report = replica.verify()
    assert (report.outcome, report.rows_compared) == ("match", ROWS)

    def column_lineage():
        events = map(json.loads, (celery.home / "lineage.jsonl").read_text().splitlines())
        return [each["facets"]["columnLineage"]["fields"] for event in events for each in event.get("outputs", ())]

    assert list(celery.wait_until(column_lineage, "OpenLineage's event")[0]) == ["id", "payload"]


@pytest.mark.timeout(1800)
@pytest.mark.parametrize(("mode", "dag_id", "tasks"), [("upsert", "test.orders", 20), ("binlog", "test-binlog", 2)])
def test_twenty_tenants_stay_equal(celery, tenants, second_server, tmp_path, mode, dag_id, tasks):
    run_ids = map("run-{}".format, count())

    def configure():
        tenants.configure(tables={"orders": MODES[mode]}, top={"schedule": None})
        (tmp_path / "dags" / "dag.py").write_text(DAG_FILE.format(path=str(tenants.replica.path)))
        celery.env["AIRFLOW_CONN_SECOND"] = os.environ["AIRFLOW_CONN_SECOND"]
        celery.start("api-server", "scheduler", "dag-processor", *WORKERS)
        celery.wait_for_dags(dag_id)

    def run():
        celery.cli("dags", "trigger", dag_id, "--run-id", run_id := next(run_ids))
        sql = "SELECT state FROM dag_run WHERE run_id = ? AND state IN ('success', 'failed')"
        ((state,),) = celery.wait_until(lambda: celery.query(sql, run_id), "the run's end")
        ledger = f"{tenants.warehouse.schema}._rowferry_ledger"
        failures = f"SELECT origin FROM {ledger} WHERE kind = 'failure' AND finished_at > %s"
        ((began,),) = celery.query("SELECT start_date FROM dag_run WHERE run_id = ?", run_id)
        failed = {origin[-1] for (origin,) in tenants.warehouse.rows(failures, [began])}
        assert state == ("failed" if failed else "success")
        return failed

    tenants.live_through_everything(second_server, configure, run)
    extracts = celery.query("SELECT state FROM task_instance WHERE run_id = 'run-0' AND task_id = 'extract'")
    assert extracts == [("success",)] * tasks
    assert {each.outcome for each in tenants.call("verify")} == {"match"}

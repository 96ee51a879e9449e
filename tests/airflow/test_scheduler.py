"""Backfills, waiting and stopping under a real scheduler, which the tests share. Its DAGs start paused."""

import json
import shlex
import shutil
import signal
import socket
import threading
from datetime import UTC, datetime
from itertools import pairwise
from types import SimpleNamespace

import psutil
import pytest
import yaml

from rowferry.shipped import shipped_path
from tests.support.databases import MySqlDatabase, Warehouse

BACKFILL = (
    "airflow backfill create --dag-id incremental.nps --from-date 2026-01-01 --to-date 2026-01-05 "
    "--reprocess-behavior completed"
)
AWS_KEYS = {"login": "AKIANOTAREALKEY00000", "password": "not/a/real/secret/key/0123456789abcdefgh"}
ROW_VALUE = "only-in-a-row"
BY_HAND = """
from datetime import UTC, datetime
from airflow.sdk import DAG, CronDataIntervalTimetable, task
from rowferry.airflow.operators import S3ToRedshiftOperator, SqlToS3Operator

start, daily = datetime(2026, 1, 1, tzinfo=UTC), CronDataIntervalTimetable("0 0 * * *", "UTC")
shared = dict(s3_bucket=BUCKET, s3_key="constant/nps.csv", sql_conn_id="mysql_default", schema=SCHEMA)
query = f"SELECT * FROM {DB}.answers " "WHERE DATE(created_at) = DATE('{{ execution_date }}')"

with DAG("interleaved", schedule=daily, start_date=start, end_date=start.replace(day=3), default_args=shared):
    SqlToS3Operator(task_id="extract", query=query, replace=True) >> S3ToRedshiftOperator(
        task_id="load", table="interleaved", method="UPSERT", upsert_keys=["id"], pool="gate"
    )
with DAG("two_loads", default_args=shared):
    extract = SqlToS3Operator(task_id="extract", query="SELECT 1 AS id")
    extract >> S3ToRedshiftOperator(task_id="one", table="one") >> S3ToRedshiftOperator(task_id="two", table="two")
with DAG("cron_string", schedule="@daily", start_date=start, default_args=shared):
    SqlToS3Operator(task_id="extract", query=query, retries=3)
with DAG("slow", default_args=shared):
    SqlToS3Operator(task_id="extract", query=f"SELECT SLEEP(3000) AS slept FROM {DB}.answers", retries=1)
with DAG("broken_producer", schedule=daily, start_date=start):
    task(task_id="fail")(lambda: 1 / 0)()
with DAG("manual_producer", schedule=daily, start_date=start):
    task(task_id="fill")(lambda: None)()
with DAG("paused_producer", schedule=daily, start_date=start):
    task(task_id="fill")(lambda: None)()
"""


@pytest.fixture(scope="module")
def world(sandbox, scheduler, tmp_path_factory):
    mysql, warehouse = MySqlDatabase(sandbox.login("mysql")), Warehouse(sandbox.login("redshift"))
    mysql.run("CREATE TABLE answers (id INT AUTO_INCREMENT PRIMARY KEY, created_at TIMESTAMP NULL, note TEXT)")
    for moment in (f"2026-01-0{day} {time}" for day in range(1, 6) for time in ("00:00:00", "12:00:00", "23:59:59")):
        mysql.run("INSERT INTO answers (created_at, note) VALUES (%s, %s)", [moment, ROW_VALUE])
    mysql.run("ANALYZE TABLE answers")

    folder = tmp_path_factory.mktemp("dags")
    for name in ("replication.py", "replication_check.py", "nps_responses.py"):
        shutil.copy(shipped_path("dags", name), folder)
    names = {"BUCKET": sandbox.bucket, "DB": mysql.name, "SCHEMA": warehouse.schema}
    (folder / "by_hand.py").write_text(f"globals().update({names!r})\n{BY_HAND}")
    (folder / "config").mkdir()
    (folder / "config" / "broken.yaml").write_text("name: broken\ntabels: {}\n")
    for name, tables in {
        "incremental": {"answers": {"target": "nps", "cursor": "created_at"}},
        "stuck": {"later": {"cursor": "created_at"}},
        "full": {"answers": {"target": "whole", "shards": 2}},
        "live": {"answers": {"target": "followed", "mode": "binlog"}},
        "manual": {"answers": {"target": "by_hand", "cursor": "created_at", "wait_for": "manual_producer"}},
        "reloaded": {"answers": {"target": "reloaded", "cursor": "created_at", "schedule": None}},
        "behind": {"answers": {"target": "behind", "cursor": "created_at", "wait_for": "paused_producer"}},
        "waiting": {
            "nps": {"target": "produced", "cursor": "created_at", "wait_for": "nps_responses"},
            "answers": {"target": "never", "wait_for": ["broken_producer", "misspelt"]},
        },
    }.items():
        config = {"name": name, "retries": 0, "source": {"database": mysql.name}, "tables": tables}
        config |= {"staging": {"bucket": sandbox.bucket}, "target": {"schema": warehouse.schema}}
        (folder / "config" / f"{name}.yaml").write_text(yaml.safe_dump(config))

    statsd = socket.socket(type=socket.SOCK_DGRAM)
    statsd.bind(("127.0.0.1", 0))
    metrics = set()
    threading.Thread(target=metrics.update, args=[iter(lambda: statsd.recv(1000).decode(), "")], daemon=True).start()
    env = {
        "AIRFLOW__METRICS__STATSD_ON": "True",
        "AIRFLOW__METRICS__STATSD_HOST": "127.0.0.1",
        "AIRFLOW__METRICS__STATSD_PORT": str(statsd.getsockname()[1]),
        "AIRFLOW__METRICS__METRICS_ALLOW_LIST": "rowferry",
        "AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION": "True",
        "AIRFLOW_CONN_AWS_DEFAULT": json.dumps(json.loads(sandbox.env["AIRFLOW_CONN_AWS_DEFAULT"]) | AWS_KEYS),
        "ROWFERRY_PROD_DATABASE": mysql.name,
    }
    with scheduler(folder, env) as airflow:
        parsed = "SELECT COUNT(*) FROM (SELECT relative_fileloc FROM dag UNION SELECT filename FROM import_error)"
        airflow.wait_until(lambda: airflow.query(parsed) == [(4,)], "the four DAG files")
        yield SimpleNamespace(
            airflow=airflow, mysql=mysql, warehouse=warehouse, schema=warehouse.schema, metrics=metrics
        )
    mysql.drop()
    warehouse.drop()


@pytest.fixture(autouse=True)
def logs_after_a_failure(request, world):
    failures = request.session.testsfailed
    yield
    if request.session.testsfailed > failures:
        world.airflow.print_logs()
        print(world.airflow.query("SELECT task_id, extra FROM log WHERE event = 'state mismatch'"))


def backfill(airflow, dag_id, first, last):
    line = BACKFILL.replace("incremental.nps", dag_id).replace("2026-01-05", last).replace("2026-01-01", first, 1)
    airflow.cli(*shlex.split(line)[1:])
    airflow.unpause(dag_id)


def states(airflow, dag_id, task_id):
    return [state for _, task, state, _ in airflow.tasks(dag_id) if task == task_id]


def log_of(airflow, dag_id):
    return "".join(text for path, text in airflow.logs().items() if f"dag_id={dag_id}" in path.parts)


def copied(world, table, columns="id, note"):
    return world.warehouse.rows(f"SELECT {columns} FROM {world.schema}.{table} ORDER BY id")


def test_broken_config_is_an_import_error_that_stops_no_other(world):
    ((file, error),) = world.airflow.query("SELECT filename, stacktrace FROM import_error")
    assert file == "replication_check.py"
    assert "broken.yaml: tabels: is not a key here" in error
    assert world.airflow.query("SELECT is_stale FROM dag WHERE dag_id = 'incremental.nps'") == [(0,)]


def test_backfill_loads_each_row_once_in_date_order_and_a_day_again_changes_nothing(world):
    airflow, dag_id = world.airflow, "incremental.nps"
    assert BACKFILL in " ".join(shipped_path("docs", "backfills.md").read_text().replace("\\\n", "").split())
    backfill(airflow, dag_id, "2026-01-01", "2026-01-05")
    runs = airflow.wait_for_runs(dag_id, 6)  # the last is the scheduled run, for yesterday
    assert [(run.run_type, run.logical_date.day) for run in runs[:5]] == [("backfill", day) for day in range(1, 6)]
    times = airflow.query(
        "SELECT ti.start_date, ti.end_date FROM task_instance AS ti JOIN dag_run USING (dag_id, run_id) "
        "WHERE dag_id = ? ORDER BY logical_date, task_id",
        dag_id,
    )
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(times))
    loads = "SELECT value FROM xcom WHERE dag_id = ? AND task_id = 'load' AND key = 'return_value' ORDER BY run_id"
    read = [json.loads(value)["rows_read"] for (value,) in airflow.query(loads, dag_id)]
    assert read[:5] == [3, 4, 4, 4, 4]  # the lookback brings the last row of the day before
    before = copied(world, "nps", "id, note, created_at")
    assert [row[:2] for row in before] == world.mysql.rows("SELECT id, note FROM answers ORDER BY id")

    airflow.wait_until(lambda: not airflow.query("SELECT 1 FROM backfill WHERE completed_at IS NULL"), "its end")
    backfill(airflow, dag_id, "2026-01-03", "2026-01-03")
    assert airflow.wait_for_runs(dag_id, 6)[2].end_date > runs[-1].end_date
    assert copied(world, "nps", "id, note, created_at") == before


def test_backfill_copies_a_replace_table_once_on_its_last_day(world):
    backfill(world.airflow, "full.whole", "2026-01-01", "2026-01-03")
    world.airflow.wait_for_runs("full.whole", 4)
    assert states(world.airflow, "full.whole", "load") == ["skipped", "skipped", "success", "success"]
    assert len(copied(world, "whole")) == 15


def test_backfill_reads_the_binary_log_once(world):
    backfill(world.airflow, "live-binlog", "2026-01-01", "2026-01-02")
    world.airflow.wait_for_runs("live-binlog", 3)  # the last is the scheduled run, which may overlap with them
    assert states(world.airflow, "live-binlog", "load") == ["skipped", "success", "success"]
    assert copied(world, "followed") == world.mysql.rows("SELECT id, note FROM answers ORDER BY id")


def test_backfill_of_producer_and_replication_leaves_them_equal(world):
    airflow = world.airflow
    backfill(airflow, "waiting.produced", "2026-01-01", "2026-01-03")
    airflow.wait_until(
        lambda: "up_for_reschedule" in states(airflow, "waiting.produced", "wait_for_nps_responses"), "a freed worker"
    )
    assert not any(states(airflow, "waiting.produced", "extract"))
    backfill(airflow, "nps_responses", "2026-01-01", "2026-01-03")
    airflow.wait_for_runs("nps_responses", 4)
    airflow.wake_sensors()
    airflow.wait_for_runs("waiting.produced", 4)
    source = world.mysql.rows("SELECT id, created_at, score FROM nps ORDER BY id")
    assert len({created_at.date() for _, created_at, _ in source}) == 4
    assert [
        (id, at.replace(tzinfo=None), n) for id, at, n in copied(world, "produced", "id, created_at, score")
    ] == source


def test_a_producers_manual_run_counts_for_the_day_that_it_fills(world):
    airflow = world.airflow
    airflow.cli("dags", "trigger", "manual_producer", "--logical-date", "2026-01-02T14:30:00+00:00")
    airflow.unpause("manual_producer")
    airflow.wait_for_runs("manual_producer", 2)
    backfill(airflow, "manual.by_hand", "2026-01-02", "2026-01-03")
    airflow.wait_until(lambda: "success" in states(airflow, "manual.by_hand", "load"), "the load of 2 January")
    airflow.wait_until(lambda: "no run for 2026-01-03 yet" in log_of(airflow, "manual.by_hand"), "the next day's wait")
    assert "run `airflow dags trigger manual_producer --logical-date 2026-01-03`" in log_of(airflow, "manual.by_hand")
    assert len(copied(world, "by_hand")) == 6
    airflow.query("UPDATE dag SET is_paused = 1 WHERE dag_id = 'manual.by_hand'")


def test_a_manual_run_behind_the_one_that_unpausing_made_says_what_blocks_it(world):
    airflow, dag_id = world.airflow, "behind.behind"
    airflow.cli("dags", "trigger", dag_id, "--logical-date", datetime.now(UTC).isoformat())
    airflow.unpause(dag_id)
    airflow.wait_until(lambda: states(airflow, dag_id, "wait_for_paused_producer") == ["up_for_reschedule"] * 2, "both")
    said = log_of(airflow, dag_id)
    assert f"This run is blocked by the run {airflow.runs(dag_id)[0].run_id}" in said
    assert "run `airflow dags unpause paused_producer`" in said and "gives up at" in said
    airflow.unpause("paused_producer")
    airflow.wait_for_runs("paused_producer")
    airflow.wait_until(
        lambda: airflow.wake_sensors() or states(airflow, dag_id, "load") == ["success"] * 2, "both loads"
    )


def test_a_run_that_has_reloaded_discards_nothing_when_it_is_cleared(world):
    airflow, dag_id = world.airflow, "reloaded.reloaded"
    airflow.unpause(dag_id)
    airflow.cli("dags", "trigger", dag_id, "--logical-date", "2026-01-09", "--conf", '{"reload": true}')
    (first,) = airflow.wait_for_runs(dag_id)
    assert "Reloading" in log_of(airflow, dag_id)
    world.warehouse.run(f"INSERT INTO {world.schema}.reloaded (id) VALUES (-1)")  # as if MySQL had purged it since
    airflow.cli("tasks", "clear", dag_id, "--yes")
    assert airflow.wait_for_runs(dag_id)[0].end_date > first.end_date
    assert len(copied(world, "reloaded")) == 16 and "To reload, trigger a new one" in log_of(airflow, dag_id)


def test_failed_or_unknown_producer_fails_the_wait(world):
    world.airflow.unpause("broken_producer")
    world.airflow.wait_for_runs("broken_producer", allow_failure=True)
    world.airflow.unpause("waiting.never")
    world.airflow.wait_for_runs("waiting.never", allow_failure=True)
    assert states(world.airflow, "waiting.never", "load") == ["upstream_failed"]
    assert "of broken_producer failed. Clear it" in log_of(world.airflow, "waiting.never")
    assert "knows no DAG 'misspelt'" in log_of(world.airflow, "waiting.never")
    assert "error_detail" not in log_of(world.airflow, "waiting.never")
    assert "error_detail" in log_of(world.airflow, "broken_producer")  # an error that is not ours keeps its traceback


def test_constant_key_loses_no_day_when_every_extract_comes_before_any_load(world):
    airflow = world.airflow
    backfill(airflow, "interleaved", "2026-01-01", "2026-01-03")
    airflow.wait_until(lambda: states(airflow, "interleaved", "extract") == ["success"] * 3, "the extracts")
    assert "success" not in states(airflow, "interleaved", "load")
    airflow.query("INSERT INTO slot_pool (pool, slots, include_deferred) VALUES ('gate', 2, 0)")
    airflow.wait_for_runs("interleaved", 3)
    assert copied(world, "interleaved", "id") == [(id,) for id in range(1, 10)]
    assert "Typed Parquet takes the place" in log_of(airflow, "interleaved")


def test_cleared_run_keeps_its_batch_until_the_second_load_has_it(world):
    airflow = world.airflow
    airflow.unpause("two_loads")
    airflow.cli("dags", "trigger", "two_loads", "--logical-date", "2026-01-01")
    (first,) = airflow.wait_for_runs("two_loads")
    airflow.cli("tasks", "clear", "two_loads", "--yes")
    assert airflow.wait_for_runs("two_loads")[0].end_date > first.end_date
    assert copied(world, "two", "id") == [(1,), (1,)]


def test_failed_day_holds_back_the_next_until_that_times_out_and_no_row_is_lost(world):
    airflow, dag_id = world.airflow, "stuck.later"
    backfill(airflow, dag_id, "2026-01-01", "2026-01-03")
    airflow.wait_until(lambda: airflow.runs(dag_id)[0].state == "failed", "the day whose table is missing")
    world.mysql.run("CREATE TABLE later (PRIMARY KEY (id)) SELECT * FROM answers")
    assert not any(states(airflow, dag_id, "extract")[1:])
    airflow.query(
        "UPDATE dag_run SET start_date = logical_date WHERE dag_id = ? AND logical_date LIKE '2026-01-02%'", dag_id
    )
    airflow.wait_for_runs(dag_id, 4, allow_failure=True)
    assert states(airflow, dag_id, "load") == ["upstream_failed", "skipped", "success", "success"]
    assert len(copied(world, "later")) == 15
    (error,) = (line for line in map(json.loads, log_of(airflow, dag_id).splitlines()) if line["level"] == "error")
    assert f"{world.mysql.name}.later" in error["event"] and "error_detail" not in error


def test_cron_string_with_a_dated_query_fails_at_once(world):
    world.airflow.unpause("cron_string")
    world.airflow.wait_for_runs("cron_string", allow_failure=True)
    assert [task[2:] for task in world.airflow.tasks("cron_string")] == [("failed", 1)]
    assert "CronDataIntervalTimetable" in log_of(world.airflow, "cron_string")


def test_sigterm_ends_the_task_and_its_query(world):
    airflow = world.airflow

    def sleeping():
        sql = "SELECT id FROM information_schema.processlist WHERE state = 'User sleep' AND LOCATE(%s, info)"
        return world.mysql.rows(sql, [world.mysql.name])

    airflow.unpause("slow")
    airflow.cli("dags", "trigger", "slow")
    airflow.wait_until(sleeping, "the query")
    task = psutil.Process(airflow.query("SELECT pid FROM task_instance WHERE dag_id = 'slow'")[0][0])
    assert airflow.process("scheduler") in task.parents()
    task.send_signal(signal.SIGTERM)
    airflow.wait_until(lambda: states(airflow, "slow", "extract") == ["up_for_retry"], "the task to stop")
    assert not sleeping()


def test_lag_rows_and_differences_reach_statsd(world):
    airflow = world.airflow
    for dag_id in ("incremental.nps", "incremental-verify"):
        airflow.unpause(dag_id)
        airflow.wait_for_runs(dag_id)
        world.warehouse.run(f"DELETE FROM {world.schema}.nps WHERE id = 1")
    sent = {each.replace(f".{world.schema}.nps", "") for each in set(world.metrics) if f".{world.schema}.nps:" in each}
    assert {"airflow.rowferry.rows:15|g", "airflow.rowferry.differences:1|g"} <= sent
    names = {each.removeprefix("airflow.rowferry.").partition(":")[0] for each in sent}
    assert names >= {"lag_seconds", "fresh_as_of", "rows_read", "rows_new", "rows_changed", "rows_deleted"}


def test_no_secret_or_row_value_in_logs_or_xcom(world, sandbox):
    airflow = world.airflow
    airflow.unpause("incremental.nps")  # so that this test has something to look at when it runs alone
    airflow.wait_for_runs("incremental.nps")
    stored = [
        *airflow.query("SELECT value FROM xcom"),
        *airflow.query("SELECT rendered_fields FROM rendered_task_instance_fields"),
        *airflow.query("SELECT data FROM serialized_dag"),
    ]
    everything = "\n".join([*airflow.logs().values(), *map(str, stored)])
    assert "in total" in everything and "rows_written" in everything
    secrets = [sandbox.password("mysql"), sandbox.password("redshift"), *AWS_KEYS.values(), ROW_VALUE]
    assert not [secret for secret in secrets if secret in everything]

"""The `dags` fixture: DAG files in a folder of their own, run in this process by `dag.test()`."""

import json
import secrets
import sqlite3
import textwrap
from contextlib import closing
from datetime import UTC, datetime

import pytest

HAND_WRITTEN = """
from datetime import UTC, datetime, timedelta
from airflow.providers.standard.operators.empty import EmptyOperator
from airflow.sdk import DAG, CronDataIntervalTimetable, task, task_group
from rowferry.airflow.operators import S3ToRedshiftOperator, SqlToS3Operator

globals().update({names!r})
shared = dict(s3_bucket=BUCKET, s3_key=KEY, sql_conn_id="mysql_default", schema=SCHEMA, retry_delay=timedelta(0))
daily = CronDataIntervalTimetable("0 0 * * *", "UTC")
with DAG(DAG_ID, schedule=daily, start_date=datetime(2026, 1, 1, tzinfo=UTC), default_args=shared):
{body}
"""
FACTORY = """
# Airflow DAGs
from datetime import timedelta
from rowferry.airflow.factory import load_dags

load_dags({path!r}, default_args=dict(retry_delay=timedelta(0), retry_exponential_backoff=0))
"""


class Dags:
    def __init__(self, folder, database, replica):
        self.folder, self.database, self.replica = folder, database, replica
        self.name = f"t{secrets.token_hex(4)}"
        self.key = f"{self.name}/rows.csv"
        self.errors = []

    def by_hand(self, body, **names):
        """The body of a `with DAG` block whose `default_args` hold the connection, the S3 key and the schema."""
        replica = self.replica
        names |= {"DAG_ID": self.name, "BUCKET": replica.sandbox.bucket, "KEY": self.key}
        names |= {"DB": replica.mysql.name, "SCHEMA": replica.warehouse.schema}
        body = textwrap.indent(textwrap.dedent(body), "    ")
        return self._parse(HAND_WRITTEN.format(names=names, body=body))[self.name]

    def from_config(self, tables=None, *, top=None, **options):
        """Takes what `replica.configure` takes, and returns the DAGs by id, without the config's name."""
        self.replica.configure(tables, top={"name": self.name, "retries": 0, **(top or {})}, **options)
        parsed = self._parse(FACTORY.format(path=str(self.replica.path)))
        return {dag_id.removeprefix(self.name)[1:]: dag for dag_id, dag in parsed.items()}

    def run(self, dag, day=None, expect="success", **conf):
        """A manual run. `errors` then holds the message of each failed try."""
        self.errors.clear()
        run = dag.test(logical_date=day and datetime.fromisoformat(day).replace(tzinfo=UTC), run_conf=conf)
        assert run.state == expect, self.errors
        return run

    def tries(self, run):
        sql = "SELECT task_id, MAX(try_number) FROM task_instance WHERE dag_id = ? AND run_id = ? GROUP BY 1"
        return dict(self.query(sql, run.dag_id, run.run_id))

    def returned(self, run, task_id):
        sql = "SELECT value FROM xcom WHERE dag_id = ? AND run_id = ? AND task_id = ? AND key = 'return_value'"
        return [json.loads(str(value)) for (value,) in self.query(sql, run.dag_id, run.run_id, task_id)]

    def events(self, run):
        """The extras of the run's asset events, by the last part of the asset's name. The config's is "all"."""
        sql = (
            "SELECT name, asset_event.extra FROM asset_event JOIN asset ON asset.id = asset_id "
            "WHERE source_dag_id = ? AND source_run_id = ? ORDER BY 1"
        )
        found = self.query(sql, run.dag_id, run.run_id)
        return {name.rpartition("/")[2].replace(self.name, "all"): json.loads(extra) for name, extra in found}

    def query(self, sql, *params):
        with closing(sqlite3.connect(self.database, timeout=30)) as database:
            return database.execute(sql, params).fetchall()

    def _parse(self, source):
        from airflow.dag_processing.dagbag import DagBag

        (self.folder / "dag.py").write_text(source)
        bag = DagBag(self.folder)
        assert not bag.import_errors
        for task in (task for dag in bag.dags.values() for task in dag.tasks if not task.is_mapped):
            for callbacks in (task.on_failure_callback, task.on_retry_callback):
                callbacks.append(lambda context: self.errors.append(str(context["exception"])))
        return bag.dags


@pytest.fixture
def dags(airflow_db, replica, tmp_path, monkeypatch):
    folder = tmp_path / "dags"
    folder.mkdir()
    bundle = {"classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {"path": str(folder)}}
    monkeypatch.setenv(
        "AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST", json.dumps([{"name": "dags-folder", **bundle}])
    )
    return Dags(folder, airflow_db, replica)


@pytest.fixture
def nps(mysql):
    """Two rows on each of five days, at the day's first and last second."""
    mysql.run("CREATE TABLE nps (id INT AUTO_INCREMENT PRIMARY KEY, created_at TIMESTAMP NULL, score SMALLINT)")
    for day in range(1, 6):
        mysql.run(
            "INSERT INTO nps (created_at, score) VALUES (%s, %s), (%s, NULL)",
            [f"2026-01-0{day} 00:00:00", day, f"2026-01-0{day} 23:59:59"],
        )


@pytest.fixture
def staged(s3, sandbox):
    def keys(prefix):
        return [each["Key"] for each in s3.list_objects_v2(Bucket=sandbox.bucket, Prefix=prefix).get("Contents", ())]

    return keys

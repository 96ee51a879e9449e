"""What is decided when DAG files are parsed. No server is needed."""

import re
import subprocess
import sys
import textwrap
from datetime import UTC, date, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import Mock
from zoneinfo import ZoneInfo

import pytest
from airflow.providers.amazon.aws.transfers import s3_to_redshift, sql_to_s3
from airflow.sdk import DAG, BaseSensorOperator
from airflow.sdk.exceptions import AirflowFailException

from rowferry.airflow.base import tables_to_copy
from rowferry.airflow.factory import check_configs, load_dags
from rowferry.airflow.operators import S3ToRedshiftOperator, SqlToS3Operator
from rowferry.airflow.runs import interval_of
from rowferry.airflow.sensors import run_for
from rowferry.airflow.waits import not_yet
from rowferry.errors import ConfigError
from rowferry.model.window import Interval
from rowferry.shipped import shipped_path

EXTRACT = {"task_id": "t", "query": "SELECT 1", "s3_bucket": "b", "s3_key": "k", "sql_conn_id": "c"}
LOAD = {"task_id": "t", "schema": "s", "table": "t", "s3_bucket": "b", "s3_key": "k"}
CONFIG = "{name: %s, source: {database: d}, staging: {bucket: bucket}, target: {schema: s}, tables: %s}"
PARSE = """
import runpy, sys
import rowferry.airflow.factory

def refuse_connections(event, arguments):
    assert event != "socket.connect", arguments

sys.addaudithook(refuse_connections)
for path in sys.argv[1:]:
    runpy.run_path(path)
assert not {"pandas", "pyarrow", "MySQLdb"} & set(sys.modules)
"""


def test_shipped_dags_parse_with_no_connection_and_no_engine():
    names = ("replication.py", "replication_check.py", "nps_replace.py", "nps_upsert.py")
    subprocess.run([sys.executable, "-c", PARSE, *(shipped_path("dags", name) for name in names)], check=True)


def test_each_table_has_one_dag_of_the_two_operators(tmp_path):
    tables = """{verify: {cursor: c}, _x.y z: {},
        other: {cursor: c, verify_schedule: daily}, off: {cursor: c, verify_schedule: null}}"""
    (tmp_path / "a.yaml").write_text(CONFIG % ("nightly, timezone: Asia/Seoul, start_date: 2026-01-01", tables))
    dags = load_dags(tmp_path)
    shapes = {re.sub("[0-9a-f]{8}$", "#", dag_id): sorted(dag.task_ids) for dag_id, dag in dags.items()}
    assert shapes == {
        **{f"nightly.{name}": ["extract", "load"] for name in ("verify", "y_z_#", "other", "off")},
        "nightly-verify": ["verify"],
        "nightly-verify-#": ["other"],
    }
    dag = dags["nightly.verify"]
    extract, load = dag.tasks
    assert isinstance(extract, sql_to_s3.SqlToS3Operator) and isinstance(load, s3_to_redshift.S3ToRedshiftOperator)
    assert all(task.depends_on_past and task.retries and not task.execution_timeout for task in dag.tasks)
    assert dag.start_date == datetime(2025, 12, 31, 15, tzinfo=UTC)
    assert (type(dag.timetable).__name__, dag.timetable.timezone) == ("CronDataIntervalTimetable", "Asia/Seoul")


def test_binlog_tables_share_one_dag_whose_runs_never_wait_for_each_other(tmp_path):
    tables = "{a: {mode: binlog, shards: 4}, binlog: {}, c: {mode: binlog}}"
    (tmp_path / "a.yaml").write_text(CONFIG % ("shop, catchup: true, schedule: '* * * * *'", tables))
    dags = load_dags(tmp_path, default_args={"depends_on_past": True})
    assert {dag_id: dag.task_ids for dag_id, dag in dags.items()} == {
        "shop.binlog": ["extract", "load"],
        "shop-binlog": ["extract", "find_shards", "extract_shard", "load"],
        "shop-verify": ["a", "c"],
    }
    dag = dags["shop-binlog"]
    assert (dag.catchup, dag.max_active_runs) == (False, 1)
    assert not any(task.depends_on_past or task.max_retry_delay > timedelta(minutes=1) for task in dag.tasks)
    assert [each.uri for each in dag.tasks[-1].outlets[:-1]] == [f"rowferry://redshift_default/s/{n}" for n in "ac"]


def test_a_table_may_have_its_own_schedule(tmp_path):
    tables = """{a: {}, b: {schedule: '*/5 * * * *'}, c: {schedule: null}, d: {mode: binlog},
        e: {mode: binlog, schedule: '* * * * *'}, f: {mode: binlog, schedule: '* * * * *'}}"""
    (tmp_path / "a.yaml").write_text(CONFIG % ("s, schedule: weekly, defaults: {verify_schedule: null}", tables))
    assert {
        re.sub("[0-9a-f]{8}$", "#", id): (
            getattr(dag.timetable, "expression", None),
            "".join(each.name for each in dag.task_dict["load"].configured.entries),
        )
        for id, dag in load_dags(tmp_path).items()
    } == {
        "s.a": ("0 0 * * 0", "a"),
        "s.b": ("*/5 * * * *", "b"),
        "s.c": (None, "c"),
        "s-binlog": ("0 0 * * 0", "d"),
        "s-binlog-#": ("* * * * *", "ef"),
    }


@pytest.mark.parametrize(
    ("top", "own", "in_order"),
    [
        ("schedule: '30 6 * * 1-5'", "", True),
        ("schedule: null", "", True),
        ("schedule: '*/5 * * * *'", "", False),
        ("schedule: '0 6,18 * * *'", "", False),
        ("schedule: daily", "schedule: hourly", False),
        ("schedule: hourly, depends_on_past: true", "", True),
        ("depends_on_past: false", "", False),
        ("depends_on_past: false", "depends_on_past: true", True),
    ],
)
def test_runs_wait_for_each_other_unless_they_come_more_than_once_a_day(tmp_path, top, own, in_order):
    (tmp_path / "a.yaml").write_text(CONFIG % (f"a, {top}", f"{{t: {{{own}}}}}"))
    (dag,) = load_dags(tmp_path).values()
    assert [task.depends_on_past for task in dag.tasks] == [in_order] * 2
    assert (dag.max_active_runs > 1, "Reprocess Behavior" in dag.doc_md) == (in_order, in_order)


@pytest.mark.parametrize(
    ("top", "tables", "cure"),
    [
        ("a, consistent: true", "{t: {}, u: {schedule: hourly}}", "Set `schedule` only at the top level"),
        ("a", "{t: {mode: binlog, depends_on_past: true}}", "`depends_on_past` is for a DAG of one table"),
    ],
)
def test_a_tables_timing_is_refused_where_it_cannot_hold(tmp_path, top, tables, cure):
    (tmp_path / "a.yaml").write_text(CONFIG % (top, tables))
    with pytest.raises(ConfigError, match=cure):
        load_dags(tmp_path)


def test_every_shipped_dag_explains_itself_and_no_sensor_pauses_too_briefly():
    from airflow.dag_processing.dagbag import DagBag

    bag = DagBag(shipped_path("dags"))
    assert not bag.import_errors
    for texts in zip(*((dag.description, dag.doc_md) for dag in bag.dags.values()), strict=True):
        assert all(texts) and len(set(texts)) == len(bag.dags) >= 19
    sensors = [task for dag in bag.dags.values() for task in dag.tasks if isinstance(task, BaseSensorOperator)]
    pauses = {each.task_id: each._get_next_poke_interval(datetime.now(UTC), lambda: 0, 1) for each in sensors}
    assert "wait_for_file" in pauses and min(pauses.values()) >= 15


def test_a_sensor_says_when_it_gives_up_and_then_fails_with_the_cure(caplog):
    def waiting_since(hours):
        began = datetime.now(UTC) - timedelta(hours=hours)
        return began, {"ti": Mock(get_first_reschedule_date=lambda _: began), "task": Mock(timeout=86400)}

    began, context = waiting_since(23)
    with caplog.at_level("INFO", "rowferry.airflow.waits"):
        assert not not_yet(context, "Put it there.")
    assert f"gives up at {began + timedelta(days=1):%Y-%m-%d %H:%M} UTC" in caplog.text
    with pytest.raises(AirflowFailException, match=r"Gave up after 24 h\. Put it there\. Once that is settled, clear"):
        not_yet(waiting_since(25)[1], "Put it there.")


def test_the_plugin_loads_neither_the_web_framework_nor_the_engine():
    code = """
        import sys, airflow.sdk.plugins_manager
        before = set(sys.modules)
        import rowferry.airflow.page.plugin
        assert not {"fastapi", "pyarrow", "rowferry.config"} & (set(sys.modules) - before)
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(code)], check=True)


def test_binlog_table_cannot_wait_for_a_producer_and_a_polled_table_must_be_named(tmp_path):
    (tmp_path / "a.yaml").write_text(CONFIG % ("a", "{t: {mode: binlog, wait_for: producer}}"))
    with pytest.raises(ConfigError, match=r"tables\.t: mode `binlog` cannot take `wait_for`"):
        load_dags(tmp_path)
    (tmp_path / "a.yaml").write_text(CONFIG % ("a", "{t: {}}"))
    with pytest.raises(ConfigError, match="Say which table"):
        SqlToS3Operator(task_id="t", config=tmp_path / "a.yaml")


def test_two_configs_cannot_share_a_name(tmp_path):
    for file, name in (("a.yaml", "same"), ("copy.yml", "same"), ("c.yaml", "other")):
        (tmp_path / file).write_text(CONFIG % (name, "{t: {}}"))
    assert list(load_dags(tmp_path, skip_broken=True)) == ["other.t"]
    for strict in (load_dags, check_configs):
        with pytest.raises(ConfigError, match=r"copy\.yml: name: 'same' is taken by .*a\.yaml"):
            strict(tmp_path)


@pytest.mark.parametrize(
    ("operator", "arguments", "cure"),
    [
        (SqlToS3Operator, EXTRACT | {"file_format": "json"}, "typed Parquet"),
        (SqlToS3Operator, EXTRACT | {"pd_kwargs": {"index": True}}, "in the query"),
        (SqlToS3Operator, EXTRACT | {"df_kwargs": {"columns": ["a"]}}, "in the query"),
        (SqlToS3Operator, EXTRACT | {"read_kwargs": {"dtype": str}}, "CAST"),
        (SqlToS3Operator, EXTRACT | {"max_rows_per_file": 5}, "Remove it"),
        (SqlToS3Operator, EXTRACT | {"groupby_kwargs": {"by": "a"}}, "task for each group"),
        (SqlToS3Operator, EXTRACT | {"default_args": {"sql_hook_params": {"schema": "a"}}}, "into the connection"),
        (SqlToS3Operator, EXTRACT | {"config": "c.yaml", "table": "t"}, "the config decides"),
        (SqlToS3Operator, {"task_id": "t", "query": "SELECT 1"}, "needs `s3_bucket`"),
        (S3ToRedshiftOperator, LOAD | {"copy_options": ["csv TRUNCATECOLUMNS"]}, "TRUNCATECOLUMNS"),
        (S3ToRedshiftOperator, LOAD | {"copy_options": ["IGNOREHEADER 10"]}, "IGNOREHEADER"),
        (S3ToRedshiftOperator, LOAD | {"redshift_data_api_kwargs": {"database": "d"}}, "Redshift connection"),
        (S3ToRedshiftOperator, LOAD | {"method": "MERGE"}, "APPEND, REPLACE, UPSERT"),
        (S3ToRedshiftOperator, LOAD | {"schema": None}, "needs `schema`"),
        (S3ToRedshiftOperator, LOAD | {"iam_role": "copy-role"}, "ARN"),
    ],
)
def test_argument_that_cannot_work_is_refused_with_its_cure(operator, arguments, cure):
    with pytest.raises(ConfigError, match=cure):
        operator(**arguments)


def test_options_that_only_describe_the_file_are_accepted():
    SqlToS3Operator(**EXTRACT, df_kwargs={"index": False, "sep": "|", "compression": "gzip"})
    options = ["FORMAT AS CSV", "delimiter '|' GZIP", "IGNOREHEADER 1", "TIMEFORMAT 'auto';"]
    assert S3ToRedshiftOperator(**LOAD, copy_options=options, method="{{ params.method }}").copy_options == options


@pytest.mark.parametrize(
    ("logical_date", "start", "end"),
    [
        ("03-28T23:00", "03-28T23:00", "03-29T22:00"),
        ("03-29T21:59", "03-28T23:00", "03-29T22:00"),
        ("10-25T12:00", "10-24T22:00", "10-25T23:00"),
    ],
)
def test_manual_run_reads_its_whole_day_when_the_clocks_change(tmp_path, logical_date, start, end):
    logical_date, start, end = (datetime.fromisoformat(f"2026-{each}Z") for each in (logical_date, start, end))
    (tmp_path / "a.yaml").write_text(CONFIG % ("a, timezone: Europe/Berlin", "{t: {}}"))
    run = SimpleNamespace(logical_date=logical_date, data_interval_start=None, data_interval_end=None)
    interval = interval_of({"dag_run": run}, tables_to_copy(tmp_path / "a.yaml", "t"))
    assert (interval.start, interval.end) == (start, end)


def rendered(query, run_type, length, **dag_arguments):
    moment = datetime(2026, 1, 2, 9, tzinfo=ZoneInfo("Asia/Seoul"))
    run = SimpleNamespace(run_type=run_type, data_interval_start=moment, data_interval_end=moment + length)
    with DAG("d", **dag_arguments):
        operator = SqlToS3Operator(**EXTRACT | {"query": query})
    operator.render_template_fields({"dag_run": run, "logical_date": moment, "ds": "2026-01-02"})
    return operator.query


def test_execution_date_is_utc_with_no_offset_and_keeps_its_methods():
    query = "{{ execution_date }}|{{ execution_date.subtract(days=1) }}|{{ execution_date | ds_nodash }}"
    assert rendered(query, "scheduled", timedelta(days=1)) == "2026-01-02 00:00:00|2026-01-01 00:00:00|20260102"


def test_dated_query_refuses_the_day_that_has_just_begun(tmp_path):
    (tmp_path / "day.sql").write_text("SELECT '{{ ds }}'")
    for query in ("SELECT '{{ execution_date }}'", "SELECT '{{ dag_run.data_interval_start }}'", "day.sql"):
        with pytest.raises(AirflowFailException, match="CronDataIntervalTimetable"):
            rendered(query, "scheduled", timedelta(0), template_searchpath=str(tmp_path))
    assert rendered("SELECT ds FROM t", "scheduled", timedelta(0)) == "SELECT ds FROM t"
    assert rendered("SELECT '{{ ds }}'", "backfill", timedelta(0)) == "SELECT '2026-01-02'"


@pytest.mark.parametrize(
    ("our_zone", "first", "step", "length", "awaited"),
    [
        ("UTC", "01T00", 24, 24, "03T00"),
        ("UTC", "01T02", 24, 24, "03T02"),
        ("Asia/Seoul", "01T00", 24, 24, "03T00"),
        ("America/New_York", "01T00", 24, 24, "03T00"),
        ("UTC", "01T00", 1, 1, "03T23"),
        ("UTC", "01T00", 168, 168, "01T00"),
        ("UTC", "01T18", 24, 0, "03T18"),
    ],
)
def test_wait_is_for_the_same_day_whatever_the_producers_schedule(our_zone, first, step, length, awaited):
    first, awaited = (datetime.fromisoformat(f"2026-01-{each}:00Z") for each in (first, awaited))
    dates = [first + timedelta(hours=step * number) for number in range(100)]
    zone = ZoneInfo(our_zone)

    def found_among(dates):
        return awaited_run([producer_run(each, each, length) for each in dates], date(2026, 1, 3), zone)

    assert found_among(dates).logical_date == awaited
    assert found_among([each for each in dates if each != awaited]) is None


def producer_run(logical_date, start, hours=24, *, state="success", run_after=None):
    end = start + timedelta(hours=hours)
    return SimpleNamespace(
        logical_date=logical_date,
        data_interval_start=start,
        data_interval_end=end,
        run_after=run_after or end,
        state=state,
    )


def awaited_run(runs, day, zone=UTC):
    def latest_before(moment):
        return max((run for run in runs if run.logical_date < moment), key=lambda run: run.logical_date, default=None)

    return run_for(Interval.of_days(day, day, zone), zone, latest_before)


def december(day, hour=0, minute=0):
    return datetime(2025, 12, day, hour, minute, tzinfo=UTC)


@pytest.mark.parametrize("hour", [0, 9, 14, 23])
@pytest.mark.parametrize("inferred", [december(14), december(30)])
def test_a_manual_run_counts_for_the_day_that_it_fills(hour, inferred):
    manual = producer_run(december(15, hour, 30), inferred)
    assert [awaited_run([manual], date(2025, 12, day)) for day in (14, 15, 16)] == [None, manual, None]


def test_of_several_runs_for_a_day_the_unfinished_or_else_the_latest_counts():
    during_the_day = producer_run(december(15, 14), december(14), run_after=december(15, 14))
    failed = producer_run(december(15), december(15), state="failed")
    retry = producer_run(december(15, 1), december(14), run_after=december(16, 9))
    cleared = producer_run(december(15), december(15), state="running")
    assert awaited_run([during_the_day, failed], date(2025, 12, 15)) is failed
    assert awaited_run([during_the_day, failed, retry], date(2025, 12, 15)) is retry
    assert awaited_run([cleared, retry], date(2025, 12, 15)) is cleared

"""The shipped DAG file, beside a config that lists the test's tables."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from itertools import pairwise
from unittest.mock import Mock

import boto3
import pytest
from airflow.sdk.exceptions import AirflowFailException
from botocore.stub import Stubber

from rowferry.airflow.export import export_dag
from rowferry.airflow.export.crawler import FreshCrawlOperator
from rowferry.shipped import shipped_path
from tests.support.databases import unique_name
from tests.support.listeners import body

HOSTILE = "{{ 7 * 7 }} <!channel> <b>"
TABLES = {"a": None, "b": None, "c": None, "unfit": None}
NOTIFY = {"slack_conn_id": "chat"}


class Glue:
    def __init__(self, endpoint):
        self.client = boto3.client("glue", endpoint_url=endpoint)

    def new_crawler(self, ending=""):
        name = unique_name("lake") + ending
        self.client.create_crawler(Name=name, Role="glue", Targets={"S3Targets": [{"Path": "s3://lake/exports/"}]})
        return name

    def crawls(self, name):
        return self.client.list_crawls(CrawlerName=name)["Crawls"]


@pytest.fixture
def glue(sandbox):
    return Glue(sandbox.s3_endpoint)


@pytest.fixture
def folder(lake, mysql, tmp_path):
    for table in "abc":
        mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, v TEXT)")
        mysql.run(f"INSERT INTO {table} VALUES (1, %s), (2, ''), (3, NULL)", [f"{table}\t\n"])
    mysql.run("CREATE TABLE closed (id INT); CREATE TABLE unfit (name VARCHAR(9) PRIMARY KEY, v TEXT)")
    mysql.run("INSERT INTO unfit VALUES ('Lovelace', CHAR(0))")
    lake.configure(TABLES, notify=NOTIFY)
    shutil.copy(shipped_path("dags", "export_requests.py"), tmp_path)
    return tmp_path


@pytest.fixture
def run(airflow_db, folder, monkeypatch):
    """Returns the run's state, and each task's by (task id, label)."""
    from airflow.dag_processing.dagbag import DagBag

    bundle = {"classpath": "airflow.dag_processing.bundles.local.LocalDagBundle", "kwargs": {"path": str(folder)}}
    bundles = json.dumps([{"name": "dags-folder", **bundle}])
    monkeypatch.setenv("AIRFLOW__DAG_PROCESSOR__DAG_BUNDLE_CONFIG_LIST", bundles)

    def run(conf=None):
        dag_run = DagBag(folder).dags["export_requests"].test(run_conf=conf, logical_date=None)
        sql = "SELECT task_id, rendered_map_index, state FROM task_instance WHERE run_id = ?"
        with closing(sqlite3.connect(airflow_db)) as database:
            return dag_run.state, {
                (task, label): state for task, label, state in database.execute(sql, [dag_run.run_id])
            }

    return run


def five_requests(database, shared, own):
    return [
        {"id": "r1", "table": f"{database}.a", "crawler": shared, "email": "one@example.com"},
        {"id": "r2", "table": f"{database}.b", "crawler": shared, "email": "two@example.com"},
        {"id": HOSTILE, "table": f"{database}.c", "format": "tsv", "crawler": own, "email": "Two@example.com"},
        {"id": "r4", "table": f"{database}.closed", "crawler": "never", "email": "one@example.com"},
        {"id": "r5", "table": f"{database}.a"},
    ]


def check_five_requests(lake, mysql, glue, heard, crawlers):
    assert lake.keys() == ["exports/db/a/data.parquet", "exports/db/b/data.parquet", "tsv-exports/db/c/data.tsv"]
    for table in "ab":
        assert lake.parquet_rows(table) == mysql.rows(f"SELECT * FROM {table} ORDER BY id")
    assert lake.tsv_rows("c")[1:] == mysql.rows("SELECT CONCAT(id), v FROM c ORDER BY id")
    assert [len(glue.crawls(name)) for name in crawlers] == [1, 1]

    escaped = "{{ 7 * 7 }} &lt;!channel&gt; &lt;b&gt;"
    (summary,) = heard.slack
    headline, *lines = summary["text"].splitlines()
    assert "4 of 5 succeeded" in headline
    assert [line.partition(" (")[0] for line in lines] == ["r1", "r2", escaped, "r4", "r5"]
    assert ["exported, 3 rows" in line for line in lines] == [True, True, True, False, True]
    assert summary["mrkdwn"] is False

    one, two = sorted(heard.mail, key=lambda mail: mail["To"])
    assert (one["To"], one["Subject"]) == ("one@example.com", "Lake export: 1 of 2 succeeded")
    assert (two["To"], two["Subject"]) == ("two@example.com", "Lake export: 2 of 2 succeeded")
    marks = ["r1: exported", "r4: refused", "not open for export", "r2: exported", f"{escaped}: exported", "r5:"]
    assert [mark for mark in marks if mark in body(one)] == marks[:3]
    assert [mark for mark in marks if mark in body(two)] == marks[3:5]


def test_five_requests_give_files_crawls_mails_and_one_summary(run, lake, mysql, glue, heard):
    crawlers = glue.new_crawler(), glue.new_crawler("{{ 7 * 7 }}")
    state, tasks = run({"requests": five_requests(mysql.name, *crawlers)})
    check_five_requests(lake, mysql, glue, heard, crawlers)
    assert state == tasks["conclude", None] == "failed"
    assert tasks["request.check", "r4"] == "failed"
    assert [tasks["request.export", id] for id in ("r1", "r2", HOSTILE, "r5")] == [*["success"] * 3, "skipped"]
    assert [tasks["crawl", name] for name in crawlers] == ["success"] * 2


def test_the_example_in_the_dags_docs_and_the_form_give_files_and_their_addresses(run, lake, airflow_db):
    example = export_dag(lake.path).doc_md.split("```")[1].removeprefix("json")
    form = {"tables": [f"{lake.database}.b"], "format": "parquet", "crawler": None, "email": None}
    assert run(form | json.loads(example))[0] == "success"
    assert (keys := lake.keys()) == ["exports/db/b/data.parquet", "tsv-exports/db/a/data.tsv"]
    with closing(sqlite3.connect(airflow_db)) as database:
        ((urls,),) = database.execute(
            "SELECT value FROM xcom WHERE task_id = 'conclude' ORDER BY timestamp DESC LIMIT 1"
        )
    assert json.loads(urls) == [f"s3://{lake.bucket}/{key.replace('/db/', f'/{lake.database}/')}" for key in keys]


def test_an_empty_list_succeeds_and_does_nothing(run, lake, heard, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_EXPORT_REQUESTS", json.dumps([{"id": "unwanted", "table": f"{lake.database}.a"}]))
    assert run({"requests": []})[0] == "success"
    assert (lake.keys(), heard.slack, heard.mail) == ([], [], [])


def test_the_variable_is_served_with_no_slack_or_smtp_connection(run, lake, monkeypatch, capfd):
    requests = [{"id": "r1", "table": f"{lake.database}.a", "email": "one@example.com"}]
    monkeypatch.setenv("AIRFLOW_VAR_EXPORT_REQUESTS", json.dumps(requests))
    state, tasks = run({"tables": None, "format": "parquet", "crawler": None, "email": None})  # the form, left empty
    assert (state, lake.keys()) == ("success", ["exports/db/a/data.parquet"])
    assert tasks["tell_slack", None] == tasks["send_mail", "one@example.com"] == "skipped"
    said = "".join(capfd.readouterr())
    assert "No Slack message was sent" in said
    assert "No mail was sent" in said


@pytest.mark.parametrize(
    ("conf", "variable", "reason"),
    [(None, None, "is not defined"), (None, "[{'id': 1}]", "is not JSON"), ({"request": []}, "[]", "holds no list")],
)
def test_a_list_that_cannot_be_read_fails_the_run_and_says_why(run, heard, monkeypatch, conf, variable, reason):
    if variable:
        monkeypatch.setenv("AIRFLOW_VAR_EXPORT_REQUESTS", variable)
    assert run(conf)[0] == "failed"
    assert [reason in message["text"] for message in heard.slack] == [True]


def test_a_failed_export_and_a_missing_crawler_are_told_without_row_values(run, lake, glue, heard):
    unused = glue.new_crawler()
    requests = [
        {"id": "first", "table": f"{lake.database}.unfit", "crawler": unused},
        {"id": "same", "table": f"{lake.database}.unfit", "format": "tsv", "email": "one@example.com"},
        {"id": "typo", "table": f"{lake.database}.a", "crawler": "absent", "email": "one@example.com"},
    ]
    assert run({"requests": requests})[0] == "failed"
    (summary,), (mail,) = heard.slack, heard.mail
    assert "0 of 3 succeeded" in summary["text"]
    for expected in ("same: failed", "cannot hold a value", "typo: not catalogued", "create the crawler"):
        assert expected in body(mail)
    assert "Lovelace" not in summary["text"] + body(mail)
    assert (lake.keys(), glue.crawls(unused)) == (["exports/db/a/data.parquet"], [])


def test_a_replication_config_beside_the_dag_or_named_in_its_config_is_heeded(
    run, lake, replica, heard, tmp_path_factory
):
    elsewhere = tmp_path_factory.mktemp("elsewhere") / "other.yml"
    replica.configure({"a": {"exclude": "v"}}).path.rename(elsewhere)
    replica.configure({"b": {"exclude": "v"}})
    lake.configure(TABLES, notify=NOTIFY, replication_configs=str(elsewhere))
    assert run({"requests": [{"id": name, "table": f"{lake.database}.{name}"} for name in "abc"]})[0] == "failed"
    assert lake.keys() == ["exports/db/c/data.parquet"]
    assert all(f"{name} hides the column 'v'" in heard.slack[0]["text"] for name in ("other.yml", "replica.yaml"))


def test_parsing_opens_no_connection_and_loads_no_driver():
    parse = (
        "import runpy, sys; sys.addaudithook(lambda event, _: event == 'socket.connect' and sys.exit(event));"
        "runpy.run_path(sys.argv[1]); assert not {'pandas', 'pyarrow', 'MySQLdb'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", parse, shipped_path("dags", "export_requests.py")], check=True)


def crawl(name):
    return FreshCrawlOperator(task_id="crawl", crawler_name=name, poll_interval=0.05)


def test_a_running_crawler_is_waited_for_and_then_run(glue):
    name = glue.new_crawler()
    glue.client.start_crawler(Name=name)
    crawl(name).execute({"ti": Mock()})
    assert [each["State"] for each in glue.crawls(name)] == ["COMPLETED"] * 2


@pytest.mark.parametrize("ours", ["SUCCEEDED", "FAILED", "CANCELLED"])
def test_only_our_own_crawl_counts(sandbox, ours):
    """moto's crawls cannot fail, so Glue's answers are scripted here."""

    def glue_says(state, number, status):
        last = {"Status": status, "MessagePrefix": f"crawl{number}", "ErrorMessage": f"error {number}"}
        stub.add_response("get_crawler", {"Crawler": {"State": state, "LastCrawl": last}})

    operator = crawl("lake")
    with Stubber(operator.hook.glue_client) as stub:
        glue_says("READY", 1, "SUCCEEDED")
        stub.add_client_error("start_crawler", "CrawlerRunningException")
        glue_says("STOPPING", 1, "SUCCEEDED")
        glue_says("READY", 2, "FAILED")
        stub.add_response("start_crawler", {})
        glue_says("READY", 2, "FAILED")
        glue_says("RUNNING", 2, "FAILED")
        glue_says("READY", 3, ours)
        if ours == "SUCCEEDED":
            operator.execute({"ti": Mock()})
        else:
            with pytest.raises(AirflowFailException, match=f"ended as {ours}: error 3"):
                operator.execute({"ti": Mock()})
        stub.assert_no_pending_responses()


@pytest.mark.skipif(not os.environ.get("ROWFERRY_LONG"), reason="takes minutes; set ROWFERRY_LONG=1")
def test_under_a_scheduler_two_runs_never_read_at_once(scheduler, folder, lake, mysql, glue, heard):
    crawlers = glue.new_crawler(), glue.new_crawler("{{ 7 * 7 }}")
    lake.configure({table: {"where": "SLEEP(1) = 0"} for table in "abc"}, notify=NOTIFY)
    with scheduler(folder, env={"AIRFLOW__CORE__PARALLELISM": "4"}) as airflow:

        def trigger(run_id, requests):
            conf = json.dumps({"requests": requests})
            airflow.cli("dags", "trigger", "export_requests", "--run-id", run_id, "--conf", conf)

        airflow.wait_for_dags("export_requests")
        trigger("five", five_requests(mysql.name, *crawlers))
        trigger("empty", [])
        airflow.wait_for_runs("export_requests", count=2, allow_failure=True)
        check_five_requests(lake, mysql, glue, heard, crawlers)

        for run_id in ("left", "right"):
            trigger(run_id, [{"id": table, "table": f"{mysql.name}.{table}"} for table in "abc"])
        runs = {run.run_id: run for run in airflow.wait_for_runs("export_requests", count=4, allow_failure=True)}
        reads = airflow.query(
            "SELECT start_date, end_date, rendered_map_index FROM task_instance "
            "WHERE task_id = 'request.export' AND state = 'success' ORDER BY 1"
        )
    assert [runs[id].state for id in ("five", "empty", "left", "right")] == ["failed", *["success"] * 3]
    assert runs["right"].start_date < runs["left"].end_date
    assert sorted(label for *_, label in reads) == sorted(["r1", "r2", HOSTILE, *"abcabc"])
    assert all(earlier[1] <= later[0] for earlier, later in pairwise(reads))

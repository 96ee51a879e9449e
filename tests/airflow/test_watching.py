"""Verify-and-repair, alerts and lineage."""

import json
from types import SimpleNamespace

import pytest

from rowferry.sandbox.processes import HOST
from tests.support.listeners import body

ALERTS = {"alerts": {"slack_conn_id": "chat", "email": "oncall@example.org"}}


def test_failure_is_reported_once_with_names_as_plain_text(dags, heard):
    (dag,) = dags.from_config({"<!channel> {{ 7 * 7 }} <b>": {"target": "t"}}, top=ALERTS).values()
    dags.run(dag, expect="failed")
    (slack,), (mail,) = heard.slack, heard.mail
    escaped = "&lt;!channel&gt; {{ 7 * 7 }} &lt;b&gt;"
    assert escaped in slack["blocks"][1]["text"]["text"]
    assert slack["blocks"][1]["text"]["type"] == "plain_text"
    assert "<!channel>" not in json.dumps(slack)
    assert escaped in body(mail)
    assert (mail["To"], mail["Subject"]) == ("oncall@example.org", f"[rowferry] {dag.dag_id}: extract failed")


def test_alert_holds_no_key_and_survives_a_broken_channel(dags, heard, mysql):
    mysql.run("CREATE TABLE t (email VARCHAR(50) PRIMARY KEY, note TEXT); INSERT INTO t VALUES ('ada@x.org', CHAR(0))")
    dag = dags.from_config(top={"alerts": ALERTS["alerts"] | {"slack_conn_id": "undefined"}})["t"]
    dags.run(dag, expect="failed")
    assert "ada@x.org" in dags.errors[0]
    assert "ada@" not in body(heard.mail[0])


def test_alert_about_a_changed_key_holds_no_value_and_status_shows_the_failure(dags, heard, mysql, replica):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, email VARCHAR(50), upd DATE)")
    mysql.run("INSERT INTO t VALUES (1, 'ada@x.org', NULL), (2, 'ada@x.org', NULL)")
    dag = dags.from_config(cursor="upd", top=ALERTS)["t"]
    replica.run()
    mysql.run("DELETE FROM t WHERE id = 1; ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (email)")
    dags.run(dag, expect="failed")
    assert "ada@x.org" in dags.errors[0]
    for text in (json.dumps(heard.slack), body(heard.mail[0]), replica.call("status").out):
        assert "does not identify the rows" in text and "ada@" not in text


@pytest.mark.usefixtures("nps")
def test_verification_fails_over_a_copy_that_is_overdue(dags, replica):
    dag = dags.from_config({"nps": {"cursor": "created_at"}})["verify"]
    replica.run("2026-01-01")
    dags.run(dag, expect="failed")
    assert "behind and overdue: it lacks 8 rows" in dags.errors[0]


@pytest.mark.usefixtures("nps")
def test_verification_repairs_and_tells_only_of_differences(dags, heard, mysql, replica):
    dag = dags.from_config({"nps": {"cursor": "created_at"}}, top=ALERTS)["verify"]
    assert dags.run(dag).get_task_instance("nps").state == "skipped"
    replica.run()
    assert not dags.events(dags.run(dag))
    assert not heard.slack and not heard.mail
    mysql.run("DELETE FROM nps WHERE id = 1; UPDATE nps SET score = 9 WHERE id = 2")
    run = dags.run(dag)
    assert "0 missing, 1 extra, 1 changed" in heard.slack[0]["blocks"][1]["text"]["text"]
    assert "repaired" in heard.mail[0]["Subject"]
    assert dags.events(run) == {"nps": {"cause": "repair", "rows_new": 0, "rows_changed": 1, "rows_deleted": 1}}
    assert "examples" not in dags.returned(run, "nps")[0]
    assert replica.ids(deleted=True) == [1]
    assert replica.verify().outcome == "match"


@pytest.mark.usefixtures("nps")
def test_verification_skips_a_table_whose_producer_has_never_run(dags, replica):
    dag = dags.from_config({"nps": {"cursor": "created_at"}, "not_yet.made": {"cursor": "at"}})["verify"]
    assert replica.call("run").status == 1  # it loads the one, and records a failure of the other
    run = dags.run(dag)
    assert [run.get_task_instance(name).state for name in ("nps", "made")] == ["success", "skipped"]


def lineage_of(dags, dag):
    """Each task's lineage, taken as OpenLineage's listener takes it."""
    from airflow.providers.openlineage.extractors.base import DefaultExtractor

    found = {}
    for task in dag.tasks:
        task.on_success_callback.append(
            lambda context: found.update(
                {context["ti"].task_id: DefaultExtractor(context["ti"].task).extract_on_complete(context["ti"])}
            )
        )
    dags.run(dag)
    return found


def origins(lineage):
    (output,) = lineage.outputs
    return {
        name: [(each.name, each.field, *(how.masking for how in each.transformations)) for each in field.inputFields]
        for name, field in output.facets["columnLineage"].fields.items()
    }


def test_load_gives_column_lineage_and_an_asset_event(dags, mysql, sandbox, warehouse, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a long enough key for the test's hashes")
    mysql.run("CREATE TABLE t (Id INT PRIMARY KEY, email TEXT, phone TEXT, pin INT); INSERT INTO t (Id) VALUES (1)")
    dag = dags.from_config(mask={"email": "hash", "phone": None}, exclude="pin")["t"]
    load = lineage_of(dags, dag)["load"]
    source = f"{mysql.name}.t"
    assert [(each.namespace, each.name) for each in load.inputs] == [
        (f"mysql://{HOST}:{sandbox.port('mysql')}", source)
    ]
    assert load.outputs[0].name == f"dev.{warehouse.schema}.t"
    assert origins(load) == {"id": [(source, "Id", False)], "email": [(source, "email", True)]}
    events = "SELECT uri FROM asset_event JOIN asset ON asset.id = asset_id WHERE source_dag_id = ? ORDER BY 1"
    uris = f"rowferry://config/{dags.name}", f"rowferry://redshift_default/{warehouse.schema}/t"
    assert dags.query(events, dag.dag_id) == [(uri,) for uri in uris]


def test_each_binlog_table_has_its_own_column_lineage(dags, mysql):
    mysql.run("CREATE TABLE a (Id INT PRIMARY KEY); CREATE TABLE b (Code INT PRIMARY KEY)")
    load = lineage_of(dags, dags.from_config({"a": {"mode": "binlog"}, "b": {"mode": "binlog"}})["binlog"])["load"]
    assert [each.name for each in load.inputs] == [f"{mysql.name}.a", f"{mysql.name}.b"]
    assert [origins(SimpleNamespace(outputs=[each])) for each in load.outputs] == [
        {"id": [(f"{mysql.name}.a", "Id", False)]},
        {"code": [(f"{mysql.name}.b", "Code", False)]},
    ]


@pytest.mark.usefixtures("nps")
def test_lineage_of_a_query_passes_through_its_s3_key(dags, mysql):
    dag = dags.by_hand("""
        SqlToS3Operator(task_id="star", query=f"SELECT * FROM {DB}.nps", s3_key=KEY + "/star")
        extract = SqlToS3Operator(task_id="extract", query=f"SELECT id, score * 10 AS points FROM {DB}.nps")
        extract >> S3ToRedshiftOperator(task_id="load", table="t", column_list=["id", "percent"])
    """)
    found, source, key = lineage_of(dags, dag), f"{mysql.name}.nps", dags.key.removesuffix(".csv")
    assert origins(found["star"]) == {name: [(source, name)] for name in ("id", "created_at", "score")}
    assert origins(found["extract"]) == {"id": [(source, "id")], "points": [(source, "score")]}
    assert found["extract"].outputs[0].name == key
    assert origins(found["load"]) == {"id": [(key, "id", False)], "percent": [(key, "points", False)]}

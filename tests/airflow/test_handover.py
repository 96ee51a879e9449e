"""What an extract hands over to its load, when something comes in between."""

from rowferry.airflow import handover, pipeline
from rowferry.errors import TransientError
from rowferry.load import loader
from tests.support.tenants import MODES

TABLE = "CREATE TABLE {0} (id INT PRIMARY KEY); INSERT INTO {0} VALUES (1)"


def test_what_was_staged_is_loaded_though_its_source_has_gone_since(dags, tenants, monkeypatch):
    def dropping(*arguments):
        totals = extract(*arguments)
        tenants.drop("b")
        return totals

    made, extract = dags.from_config({"orders": MODES["binlog"]}, top=tenants.add("ab").top()), pipeline.extract
    tenants.sync()
    tenants.change("ab", "INSERT INTO orders (note) VALUES ('last')")
    monkeypatch.setattr(pipeline, "extract", dropping)
    dags.run(made["binlog"])
    assert tenants.counts() == {"a": 4, "b": 4}


def test_a_refused_source_is_read_once_and_fails_only_the_load(dags, tenants):
    made = dags.from_config({"orders": {}}, top=tenants.add("ab").top())
    tenants.change("b", "UPDATE orders SET note = CHAR(0)")
    run = dags.run(made["orders"], expect="failed")
    sql = "SELECT task_id FROM task_instance WHERE dag_id = ? AND run_id = ? AND state = 'failed'"
    assert dags.query(sql, run.dag_id, run.run_id) == [("load",)]
    assert "NUL" in dags.errors[-1] and tenants.counts() == {"a": 3}


def test_an_extract_that_cannot_hand_over_leaves_no_rows_in_s3(dags, mysql, warehouse, staged, monkeypatch):
    def failing(*_, **__):
        raise TransientError("Airflow does not answer.")

    mysql.run("; ".join(map(TABLE.format, "ab")))
    made = dags.from_config({"a": {}, "b": {}}, top={"consistent": True})
    monkeypatch.setattr(handover, "announce", failing)
    dags.run(made["consistent"], expect="failed")
    assert [key for key in staged(f"rowferry/staging/{warehouse.schema}/") if "_groups/" not in key] == []


def test_a_load_that_succeeds_when_retried_leaves_no_table_failed(dags, mysql, replica, monkeypatch):
    def failing_once(*_):
        monkeypatch.setattr(loader, "load", load)
        raise TransientError("The connection was lost.")

    mysql.run("; ".join(map(TABLE.format, "ab")))
    made, load = dags.from_config({"a": {"mode": "binlog"}, "b": {"mode": "binlog"}}, top={"retries": 1}), loader.load
    replica.capture()
    mysql.run("INSERT INTO a VALUES (2)")
    monkeypatch.setattr(loader, "load", failing_once)
    assert dags.tries(dags.run(made["binlog"]))["load"] == 2
    assert replica.ids() == [1, 2]
    assert [each["state"] for each in replica.call("status", "--json").json["tables"]] == ["ok", "ok"]

"""The DAG that a config's `binlog` tables share, run in this process."""

import json
import time

import pytest
from airflow.models import Variable

from rowferry.airflow_client.internals.stuck_runs import dag_states
from rowferry.errors import TransientError
from rowferry.load import loader
from tests.support.listeners import body

TABLES = {"orders": {"mode": "binlog"}, "items": {"mode": "binlog"}}
SALE = "BEGIN; INSERT INTO orders (id) VALUES ({0}); INSERT INTO items (id) VALUES ({0}); COMMIT"
UNFIT = "INSERT INTO {} VALUES (-1, 'ada@x.org', CHAR(0))"


@pytest.fixture(autouse=True)
def shop(mysql):
    mysql.run("CREATE TABLE orders (id INT, email VARCHAR(50) DEFAULT '', note TEXT, PRIMARY KEY (id, email))")
    mysql.run(f"CREATE TABLE items LIKE orders; {SALE.format(1)}")


@pytest.fixture
def left_in_s3(staged, warehouse):
    return lambda: staged(f"rowferry/staging/{warehouse.schema}/")


def ids(replica):
    return [replica.ids(table=name) for name in TABLES]


def failures(warehouse):
    return warehouse.rows(f"SELECT table_name, note FROM {warehouse.schema}._rowferry_ledger WHERE kind = 'failure'")


def test_run_loads_all_tables_whatever_its_date_and_verify_stays_scheduled(dags, mysql, replica, left_in_s3):
    made = dags.from_config(TABLES | {"items": {"mode": "binlog", "shards": 2}})
    dags.run(made["binlog"])
    mysql.run(f"{SALE.format(2)}; DELETE FROM items WHERE id = 1")
    run = dags.run(made["binlog"], "2026-01-01")
    assert ids(replica) == [[1, 2], [2]]
    assert not left_in_s3()
    assert [*dags.events(run)] == ["all", "items", "orders"]
    (totals,) = dags.returned(run, "load")
    assert (totals["tables"], totals["rows_written"], totals["rows_gone"]) == ({"loaded": 2}, 2, 1)
    assert "orders" not in str(dags.query("SELECT value FROM xcom WHERE dag_id = ?", run.dag_id))

    mysql.run("INSERT INTO orders (id) VALUES (3)")
    run = dags.run(made["verify"])
    assert [dags.returned(run, name)[0]["outcome"] for name in TABLES] == ["match", "match"]


def test_stopped_table_fails_the_run_after_the_others_commit_and_alerts_once(dags, heard, mysql, replica, warehouse):
    dag = dags.from_config(TABLES, top={"retries": 2, "alerts": {"email": "oncall@example.org"}})["binlog"]
    replica.capture()
    mysql.run(f"{UNFIT.format('items')}; {SALE.format(2)}")
    run = dags.run(dag, "2026-01-01", expect="failed")
    assert ids(replica) == [[1, 2], [1]]
    assert dags.tries(run) == {"extract": 1, "load": 1}
    assert not dags.events(run)
    assert not dag_states(replica.config, [dag.dag_id])[dag.dag_id].stuck_behind
    ((table, note),) = failures(warehouse)
    assert table == "items" and "note" in note
    assert "1 of 2 tables cannot go on: items." in body(heard.mail[0])
    assert "ada@" not in note + body(heard.mail[0]) + str(dags.query("SELECT value FROM xcom"))

    dags.run(dag, expect="failed")
    assert len(heard.mail) == 1
    mysql.run(UNFIT.format("orders"))
    dags.run(dag, expect="failed")
    assert "extract failed" in heard.mail[1]["Subject"] and "ada@" not in body(heard.mail[1])

    name = f"rowferry_alerted_{dag.dag_id}"
    Variable.set(name, json.dumps(dict.fromkeys(json.loads(Variable.get(name)), time.time() - 3601)))
    dags.run(dag, expect="failed")
    assert len(heard.mail) == 3

    mysql.run("UPDATE items SET note = ''; UPDATE orders SET note = ''")
    dags.run(dag, "2026-01-02")
    assert ids(replica) == [[-1, 1, 2]] * 2


def test_table_that_the_load_refuses_does_not_stop_the_other(dags, mysql, replica, warehouse, left_in_s3):
    dag = dags.from_config(TABLES)["binlog"]
    replica.capture()
    mysql.run("INSERT INTO orders (id) VALUES (2); TRUNCATE items")
    dags.run(dag, expect="failed")
    assert "--allow-mass-delete" in dags.errors[0]
    assert ids(replica) == [[1, 2], [1]]
    assert [table for table, _ in failures(warehouse)] == ["items"]
    assert not left_in_s3()


@pytest.mark.parametrize("lost", ["/items/", ".parquet", "_rowferry_groups"])
def test_load_reads_again_for_all_if_any_file_is_gone(dags, mysql, replica, s3, left_in_s3, lost):
    dag = dags.from_config(TABLES)["binlog"]

    def expire(context):
        s3.delete_object(Bucket=replica.sandbox.bucket, Key=next(key for key in left_in_s3() if lost in key))
        mysql.run(SALE.format(2))

    dag.task_dict["load"].on_execute_callback.append(expire)
    dags.run(dag)
    assert ids(replica) == [[1, 2], [1, 2]]
    assert not left_in_s3() or lost == "_rowferry_groups"


def test_load_reads_again_for_all_if_another_has_moved_one_table(dags, mysql, replica, left_in_s3):
    dag = dags.from_config(TABLES)["binlog"]
    earlier = replica.extract(table="items")
    mysql.run(SALE.format(2))

    def overtake(context):
        replica.load(earlier, table="items")
        mysql.run(SALE.format(3))

    dag.task_dict["load"].on_execute_callback.append(overtake)
    dags.run(dag)
    assert ids(replica) == [[1, 2, 3], [1, 2, 3]]
    assert not left_in_s3()


def test_load_that_is_retried_after_its_commit_loads_nothing_twice(dags, replica, monkeypatch, left_in_s3):
    load, faults = loader.load, [TransientError("The connection was cut.")]

    def cut_once(*arguments):
        results = load(*arguments)
        if faults:
            raise faults.pop()
        return results

    monkeypatch.setattr(loader, "load", cut_once)
    run = dags.run(dags.from_config(TABLES, top={"retries": 1})["binlog"])
    assert dags.returned(run, "load")[0]["tables"] == {"already loaded": 2}
    assert [dags.events(run)["items"][name] for name in ("rows_new", "rows_total")] == [None, 1]
    assert ids(replica) == [[1], [1]]
    assert not left_in_s3()


@pytest.mark.parametrize(("consistent", "loaded"), [(False, ["items"]), (True, ["items", "orders"])])
def test_hand_written_task_takes_its_table_or_all_that_move_with_it(dags, replica, consistent, loaded):
    replica.configure(TABLES, top={"consistent": consistent})
    tasks = """
        table = {"config": CONFIG, "table": "items"}
        SqlToS3Operator(task_id="extract", **table) >> S3ToRedshiftOperator(task_id="load", **table)
    """
    run = dags.run(dags.by_hand(tasks, CONFIG=str(replica.path)))
    assert [*dags.events(run)] == loaded
    assert sorted(name for name in TABLES if replica.warehouse.columns(name)) == loaded


def test_a_run_reloads_only_the_table_that_it_names(dags, replica, warehouse):
    dag = dags.from_config(TABLES)["binlog"]
    replica.capture()
    for table in TABLES:
        warehouse.run(f"INSERT INTO {replica.target(table)} (id, email) VALUES (9, '')")
    assert dags.events(dags.run(dag, reload="items"))["items"]["rows_deleted"] == 1
    assert ids(replica) == [[1, 9], [1]]

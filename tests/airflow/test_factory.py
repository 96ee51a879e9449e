"""The DAGs that the factory makes, run in this process."""

import pytest

from tests.support.calling import connection

pytestmark = pytest.mark.usefixtures("nps")

UPSERT = {"nps": {"cursor": "created_at", "lookback": 0}}


def test_manual_run_loads_the_day_of_its_logical_date_and_with_none_everything(dags, replica, staged):
    dag = dags.from_config(UPSERT, top={"timezone": "America/New_York"})["nps"]
    dags.run(dag, "2026-01-02T05:00")
    assert replica.ids() == [1, 2, 3, 4, 5]  # the third day's first row is from the evening of the second in New York
    dags.run(dag)
    assert replica.ids() == list(range(1, 11))
    assert not staged(f"rowferry/staging/{replica.warehouse.schema}/")


def test_a_load_tells_what_it_did_and_the_last_of_a_config_gives_its_event(dags, mysql, caplog):
    caplog.set_level("INFO", "rowferry.airflow.reports")
    made = dags.from_config(UPSERT | {f"{mysql.name}.nps": {"target": "whole"}})
    assert [*dags.events(dags.run(made["whole"]))] == ["whole"]
    assert dags.events(dags.run(made["nps"]))["all"]["rows_new"] == 20
    mysql.run("INSERT INTO nps (created_at) VALUES (NOW()), (NOW()); DELETE FROM nps WHERE id < 4")
    mysql.run("UPDATE nps SET score = 9, created_at = created_at WHERE id = 10")
    run = dags.run(made["whole"])
    counts = {"rows_read": 9, "rows_new": 2, "rows_changed": 1, "rows_deleted": 3, "rows_total": 9}
    assert dags.events(run) == {"whole": {"cause": "load", **counts}}
    assert counts.items() <= dags.returned(run, "load")[0].items()
    assert ".whole: loaded. Rows: 9 read, 2 new, 1 changed, 3 deleted; 9 in total." in caplog.text


@pytest.mark.parametrize("shards", [1, 2])
def test_the_form_offers_a_reload(dags, mysql, replica, shards):
    dag = dags.from_config({"nps": UPSERT["nps"] | {"shards": shards}})["nps"]
    replica.run()
    mysql.run("DELETE FROM nps WHERE id > 2")
    dags.run(dag, "2026-01-05", reload=True)
    assert replica.ids() == [1, 2]


def test_a_tables_own_schedule_gives_its_interval(dags, replica):
    dags.run(dags.from_config({"nps": UPSERT["nps"] | {"schedule": "@hourly"}})["nps"], "2026-01-02T00:30")
    assert replica.ids() == [1, 2, 3]


def test_hand_written_dag_can_take_a_config(dags, replica):
    replica.configure(UPSERT)
    body = """
        table = {"config": CONFIG, "table": "nps"}
        SqlToS3Operator(task_id="extract", **table) >> S3ToRedshiftOperator(task_id="load", **table)
    """
    run = dags.run(dags.by_hand(body, CONFIG=str(replica.path)), "2026-01-02", reload=True)  # not our parameter there
    assert dags.returned(run, "extract")[0]["rows"] == 4
    assert replica.ids() == [1, 2, 3, 4]


def test_config_text_is_never_a_template(dags, mysql, replica):
    mysql.run(
        "CREATE TABLE `{{ x }} é` (id INT PRIMARY KEY, v TEXT); INSERT INTO `{{ x }} é` VALUES (1, '{{ ds }}'), (2, '')"
    )
    (dag,) = dags.from_config({"{{ x }} é": {"where": "v = '{{ ds }}'", "shards": 2}}).values()
    dags.run(dag, "2026-01-01")
    assert replica.ids() == [1]


def test_shards_are_mapped_tasks_with_one_load(dags, mysql, replica):
    mysql.run("ANALYZE TABLE nps")
    dag = dags.from_config({"nps": {"shards": 3}}, top={"source": {"max_connections": 2}})["nps"]
    run = dags.run(dag, "2026-01-01")
    rows = dags.returned(run, "extract_shard")
    assert len(rows) == 3 and sum(rows) == 10
    assert dag.task_dict["extract_shard"].max_active_tis_per_dag == 2
    assert replica.ids() == list(range(1, 11))


def test_load_whose_batch_has_expired_reads_again(dags, mysql, replica, s3, staged):
    dag = dags.from_config(UPSERT)["nps"]

    def expire(context):
        for key in staged(f"rowferry/staging/{replica.warehouse.schema}/"):
            s3.delete_object(Bucket=replica.sandbox.bucket, Key=key)
        mysql.run("UPDATE nps SET score = 9")

    dag.task_dict["load"].on_execute_callback.append(expire)
    dags.run(dag, "2026-01-01")
    assert replica.rows("id, score") == [(1, 9), (2, 9)]


def test_only_errors_that_may_pass_are_retried(dags, monkeypatch, sandbox):
    run = dags.run(dags.from_config({"misspelt": {}}, top={"retries": 1})["misspelt"], expect="failed")
    assert dags.tries(run)["extract"] == 1
    assert "misspelt" in dags.errors[0]

    from rowferry.errors import TransientError
    from rowferry.run import reads

    extract, faults = reads.read_rows, [TransientError("The connection was cut.")]

    def cut_once(*arguments):
        if faults:
            raise faults.pop()
        return extract(*arguments)

    monkeypatch.setattr(reads, "read_rows", cut_once)
    run = dags.run(dags.from_config(UPSERT, top={"retries": 1})["nps"])
    assert dags.tries(run)["extract"] == 2


def test_timeout_ends_a_load_that_waits_for_a_lock(dags, mysql, replica, warehouse):
    dag = dags.from_config(UPSERT, top={"timeout": "4s"})["nps"]
    replica.run("2026-01-01")
    holder = warehouse.connect().cursor()
    holder.execute("BEGIN")

    def lock(context):
        holder.execute(f"LOCK {replica.target()}")

    dag.task_dict["load"].on_execute_callback.append(lock)
    dags.run(dag, "2026-01-02", expect="failed")
    holder.execute("COMMIT")
    assert "Timeout" in dags.errors[0]
    assert replica.ids() == [1, 2]
    assert replica.run("2026-01-02").outcome == "loaded"


def test_the_dags_of_many_tables_try_a_stale_password_once(dags, mysql, warehouse, loader, relay, monkeypatch):
    mysql.run("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a; INSERT INTO b VALUES (1)")
    warehouse.run(f"CREATE SCHEMA {warehouse.schema} AUTHORIZATION {loader.name}")
    by_table = dags.from_config({"a": {}, "b": {}}, top={"retries": 2})
    redshift, variable = relay("redshift"), "AIRFLOW_CONN_REDSHIFT_DEFAULT"
    monkeypatch.setenv(variable, connection("redshift", login=loader.name, password="Stale1234")[variable])
    dags.run(by_table["a"], "2026-01-01", expect="failed")
    dags.run(by_table["b"], "2026-01-01", expect="failed")
    assert len(redshift.sent) == 1
    assert "airflow variables delete rowferry_refused_login_redshift_default" in dags.errors[0]

    monkeypatch.setenv(variable, connection("redshift", password=loader.password)[variable])
    dags.run(by_table["b"], "2026-01-01")
    assert not dags.query("SELECT key FROM variable WHERE key LIKE 'rowferry_refused%'")

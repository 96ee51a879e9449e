"""The DAGs of a config with many sources, run in this process."""

import pytest

from rowferry.airflow import pipeline
from rowferry.errors import RowferryError
from rowferry.sandbox.processes import free_port
from tests.support.tenants import MODES


def states(dags, run):
    sql = "SELECT task_id, state FROM task_instance WHERE dag_id = ? AND run_id = ? ORDER BY 1, map_index"
    return [" ".join(row) for row in dags.query(sql, run.dag_id, run.run_id) if row[0] in ("extract", "load")]


@pytest.mark.parametrize(("mode", "dag_id", "tasks"), [("upsert", "orders", 3), ("binlog", "binlog", 1)])
def test_sources_are_mapped_tasks_with_one_copy_and_one_commit(dags, tenants, sql_log, staged, mode, dag_id, tasks):
    made = dags.from_config({"orders": MODES[mode]}, top=tenants.add("abcd").top(source={"max_tasks": 3}))
    dags.run(made[dag_id])
    tenants.change("abcd", "INSERT INTO orders (note) VALUES ('new')")
    sql_log.clear()
    run = dags.run(made[dag_id])
    assert [dags.events(run)["orders"][name] for name in ("rows_new", "rows_total")] == [4, 16]
    assert states(dags, run) == ["extract success"] * tasks + ["load success"]
    assert [sql.split()[0] for sql in sql_log.redshift if sql.startswith(("COPY", "COMMIT"))] == ["COPY", "COMMIT"]
    tenants.assert_equal("abcd")
    assert not staged(f"rowferry/staging/{tenants.warehouse.schema}/")

    tenants.add("e").warehouse.run(f"DELETE FROM {tenants.warehouse.schema}.orders WHERE note = '_b1'")
    assert dags.returned(dags.run(made["verify"]), "orders") == [{"match": 3, "repaired": 1, "skipped": 1}]


def test_the_load_commits_the_others_and_then_fails_for_a_dead_server(dags, tenants, monkeypatch):
    extract = pipeline.extract

    def losing_one(catalog, configured, tables, context):
        if tables[0].database.endswith("b"):
            raise RowferryError("The worker was lost.")
        return extract(catalog, configured, tables, context)

    monkeypatch.setattr(pipeline, "extract", losing_one)
    tenants.connect("gone", None, port=free_port())
    made = dags.from_config({"orders": {}}, top=tenants.add("ab").top())
    run = dags.run(made["orders"], expect="failed")
    assert states(dags, run) == ["extract success", "extract failed", "load failed"]
    assert "MySQL connection 'gone'" in dags.errors[-1] and tenants.counts() == {"a": 3, "b": 3}
    assert not any(task.depends_on_past for task in made["orders"].tasks)


def test_a_hand_written_pair_takes_all_sources(dags, tenants):
    path = tenants.add("ab").configure().replica.path
    body = """
        config = dict(config=PATH, table="orders")
        SqlToS3Operator(task_id="e", **config) >> S3ToRedshiftOperator(task_id="l", **config)
    """
    dags.run(dags.by_hand(body, PATH=str(path)))
    tenants.assert_equal("ab")

"""The DAGs of patterns and of `consistent` configs, run in this process."""

import pytest

TABLE = "CREATE TABLE {0} (id INT PRIMARY KEY, upd DATE); INSERT INTO {0} VALUES (1, '2026-01-01'), (2, '2026-01-05')"


def ids(warehouse, table):
    return [id for (id,) in warehouse.rows(f"SELECT id FROM {warehouse.schema}.{table} ORDER BY 1")]


def only(made, prefix):
    (dag,) = (dag for name, dag in made.items() if name.startswith(prefix))
    return dag


@pytest.mark.parametrize(("options", "first"), [({"cursor": "upd"}, [1]), ({"mode": "binlog"}, [1, 2])])
def test_a_patterns_tables_are_found_by_each_run(dags, mysql, warehouse, options, first):
    made = dags.from_config({"log_*": options})
    dag = only(made, "log_" if "cursor" in options else "binlog")
    assert [*dags.events(dags.run(dag))] == ["all"]  # with no table yet, it must not hold up the config's asset
    mysql.run(TABLE.format("log_a"))
    dags.run(dag, "2026-01-01")
    assert ids(warehouse, "log_a") == first
    mysql.run(TABLE.format("log_b"))
    run = dags.run(dag, "2026-01-05")
    assert ids(warehouse, "log_a") == ids(warehouse, "log_b") == [1, 2]
    assert {name: each["rows_new"] for name, each in dags.events(run).items() if name != "log_a"} == {
        "all": 4 - len(first),
        "log_b": 2,
    }

    warehouse.run(f"DELETE FROM {warehouse.schema}.log_b WHERE id = 1")
    (task,) = made["verify"].task_ids
    assert dags.returned(run := dags.run(made["verify"]), task) == [{"match": 1, "repaired": 1}]
    assert [*dags.events(run)] == ["log_b"]

    dags.run(dag, expect="failed", reload="log_c")
    assert "no table 'log_c' to reload. Trigger it with one of these: log_a, log_b." in dags.errors[0]


def test_consistent_tables_share_one_dag_whatever_their_modes(dags, mysql, warehouse):
    mysql.run("; ".join(map(TABLE.format, "abc")))
    made = dags.from_config({"a": {}, "b": {"cursor": "upd"}, "c": {"mode": "binlog"}}, top={"consistent": True})
    assert set(made) == {"consistent", "verify"}
    dags.run(made["consistent"], "2026-01-01")
    mysql.run("INSERT INTO a VALUES (3, NULL); INSERT INTO c VALUES (3, NULL); ALTER TABLE b DROP upd")
    dags.run(made["consistent"], expect="failed")
    assert [ids(warehouse, table) for table in "abc"] == [[1, 2]] * 3

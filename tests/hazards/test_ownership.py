"""Nothing writes to a table that another source loaded, or that is not a copy, until the user says so."""

import json
import os

import pytest

from rowferry.errors import DataError, OwnershipError
from tests.support.databases import MySqlDatabase

MODES = ["replace", "upsert", "window"]


@pytest.fixture
def other(sandbox):
    """A second database with a table `t` of its own."""
    database = MySqlDatabase(sandbox.login("mysql"))
    database.run("CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(20), upd DATETIME)")
    database.run("INSERT INTO t VALUES (2, 'theirs', '2026-01-02 12:00:00'), (9, 'theirs', '2026-01-01')")
    yield database
    database.drop()


def query(replica, sql, mode="replace", writer="DAG 'a'", **options):
    return replica.load_query(replica.extract_query(sql, writer=writer), mode, **options)


def existing_table(replica, columns, values):
    replica.warehouse.run(f"CREATE SCHEMA {replica.warehouse.schema}; CREATE TABLE {replica.target()} ({columns})")
    replica.warehouse.run(f"INSERT INTO {replica.target()} VALUES {values}")


@pytest.mark.parametrize("mode", MODES)
def test_a_second_database_is_refused_by_every_command_which_names_the_owner(replica, t, other, mode):
    t.create(mode=mode).put_days(1, 2)
    replica.run()
    replica.configure(mode=mode, cursor="upd", top={"name": "second", "source": {"database": other.name}})
    for call in (["run"], ["run", "--reload"], ["plan"], ["doctor"], ["verify", "--repair"], ["status"]):
        done = replica.call(*call)
        assert done.status == 1 and f"is the copy of {replica.mysql.name}.t" in done.text, (call, done.text)
    other.run("DROP TABLE t")
    assert replica.call("run").status == 1
    assert replica.rows("id, v") == [(1, "x"), (2, "x")]
    assert replica.configure(mode=mode, cursor="upd").call("status").status == 0


def test_the_same_database_on_another_connection_is_refused(replica, t, monkeypatch):
    t.create().put_days(1)
    replica.run()
    monkeypatch.setenv("AIRFLOW_CONN_SHARD_2", json.dumps(json.loads(os.environ["AIRFLOW_CONN_MYSQL_DEFAULT"])))
    with pytest.raises(OwnershipError, match="connection 'mysql_default'"):
        replica.configure(cursor="upd", top={"source": {"conn_id": "shard_2"}}).run()


def test_a_batch_staged_before_the_table_had_an_owner_is_refused(replica, t, other):
    t.create(mode="replace").put_days(1)
    late = replica.configure(top={"source": {"database": other.name}}).extract()
    replica.configure().run()
    with pytest.raises(OwnershipError):
        replica.load(late)
    assert replica.ids() == [1]


def test_an_empty_copy_has_an_owner_and_a_dropped_one_has_none(replica, t, other):
    t.create(mode="replace")
    replica.run()
    with pytest.raises(OwnershipError):
        replica.configure(top={"source": {"database": other.name}}).run()
    replica.warehouse.run(f"DROP TABLE {replica.target()}")
    replica.run()
    assert replica.ids() == [2, 9]


@pytest.mark.parametrize("mode", ["upsert", "window"])
def test_a_renamed_table_keeps_its_rows_with_adopt(replica, t, mode):
    t.create(mode=mode).put_days(1, 2, 3)
    replica.run()
    stale = replica.extract()
    replica.mysql.run("DELETE FROM t WHERE id = 1; RENAME TABLE t TO u; INSERT INTO u VALUES (4, 'x', '2026-01-04')")
    replica.configure({"u": {"mode": mode, "cursor": "upd", "target": "t"}})
    assert "--adopt" in replica.call("run").err
    assert [replica.call(*call).status for call in (["plan", "--adopt"], ["run", "--adopt"], ["run"])] == [0, 0, 0]
    assert replica.ids() == [1, 2, 3, 4]
    with pytest.raises(OwnershipError):
        replica.load(stale)


def test_two_configs_of_one_source_must_agree_on_its_where(replica, t):
    t.create(mode="replace", where="id = 1").put_days(1, 2)
    replica.run()
    with pytest.raises(OwnershipError, match="another `where`"):
        replica.configure(top={"name": "second"}, where="id = 2").run()
    replica.configure(top={"name": "renamed"}, where="id = 1").run()
    assert replica.configure(top={"name": "renamed"}, where="id = 2").run().outcome == "loaded"


def test_a_second_config_of_one_source_reveals_nothing_that_the_first_hides(replica, t):
    t.create(mode="replace", exclude="v").put_days(1, 2)
    replica.run()
    with pytest.raises(OwnershipError, match="hides the column 'v'"):
        replica.configure(top={"name": "second"}, include="v").run()
    assert "stays hidden" in replica.configure(top={"name": "second"}).run().warnings[0]
    assert "v" not in replica.warehouse.columns("t")


@pytest.mark.parametrize(
    ("columns", "values"),
    [
        ("account INT, revenue INT", "(1, 2)"),
        ("id INT, revenue INT", "(1, 2)"),
        ("id INT", "(1)"),
        ("id INT, v TEXT, upd DATE, a INT, b INT, c INT", "(1, NULL, NULL, 1, 1, 1)"),
    ],
)
@pytest.mark.parametrize("mode", MODES)
def test_an_unrelated_table_of_the_same_name_is_left_untouched(replica, t, mode, columns, values):
    t.create(mode=mode).put_days(5)
    existing_table(replica, columns, values)
    before = replica.warehouse.rows(f"SELECT * FROM {replica.target()}")
    for command in ("run", "plan", "doctor"):
        done = replica.call(command)
        assert done.status == 1 and "does not look like a copy" in done.text
    with pytest.raises(OwnershipError, match="adopt=True"):
        query(replica, f"SELECT * FROM {replica.mysql.name}.t")
    assert replica.warehouse.rows(f"SELECT * FROM {replica.target()}") == before
    replica.run(adopt=True)
    assert (5,) in replica.rows("id")


def test_a_query_shares_a_table_only_with_its_own_source_or_dag(replica, t, other):
    t.create().put_days(1)
    ours, theirs = (f"SELECT id, v, DATE(upd) + INTERVAL 0 SECOND AS upd FROM `{db.name}`.t" for db in (t.mysql, other))
    query(replica, ours)
    query(replica, ours, "upsert", writer="DAG 'backfill'", key=["id"])
    with pytest.raises(OwnershipError, match=f"copy of {replica.mysql.name}.t"):
        query(replica, theirs, writer="DAG 'b'")
    query(replica, theirs + " WHERE id = 2", "append", writer="DAG 'b'")
    query(replica, theirs + " WHERE id = 9", "upsert", writer="DAG 'backfill'", key=["id"])
    assert replica.ids() == [1, 2, 9]


@pytest.mark.parametrize("mode", ["replace", "upsert", "append"])
def test_a_query_cannot_write_to_a_configs_copy_of_another_table_or_unhide_its_columns(replica, t, other, mode):
    t.create(mask={"v": None}).put_days(1)
    replica.run()
    for database, cause in ((other, "config 'test'"), (replica.mysql, "hides the column 'v'")):
        with pytest.raises(OwnershipError, match=cause):
            query(replica, f"SELECT * FROM {database.name}.t", mode, key=["id"])
    assert replica.rows("id, v") == [(1, None)]


@pytest.mark.parametrize("mode", MODES)
def test_a_repair_from_other_data_with_most_of_the_same_keys_stops(replica, t, mode):
    t.create(mode=mode).put_many(1000)
    replica.run()
    before = replica.rows("id, v")
    replica.mysql.run("DELETE FROM t WHERE id >= 600; UPDATE t SET v = 'other'")
    with pytest.raises(DataError, match=r"change 1,000 of the 1,000 rows.*--allow-mass-delete"):
        replica.verify(repair=True)
    assert replica.rows("id, v") == before
    assert replica.verify(repair=True, allow_mass_delete=True).outcome == "repaired"


def test_an_adopted_key_that_begins_with_a_boolean_takes_its_numbers(replica):
    replica.mysql.run("CREATE TABLE t (is_on TINYINT, id INT, v INT, upd DATE, PRIMARY KEY (is_on, id))")
    replica.mysql.run("INSERT INTO t VALUES (0, 1, 7, '2026-01-01'), (1, 1, 8, '2026-01-01')")
    existing_table(
        replica.configure(cursor="upd"), "is_on BOOLEAN, id INT, v INT, upd DATE", "(TRUE, 1, 0, '2026-01-01')"
    )
    replica.run(adopt=True)
    replica.mysql.run("UPDATE t SET v = 9 WHERE is_on")
    replica.run()
    assert replica.rows("is_on, v") == [(False, 7), (True, 9)]

"""A config's `binlog` tables read the log once, and commit together."""

import pytest

from rowferry.binlog.dump import Dump
from rowferry.errors import BatchGoneError
from rowferry.redshift.session import Warehouse

SHOP = """CREATE TABLE orders (id INT PRIMARY KEY, v VARCHAR(9)); CREATE TABLE items (id INT PRIMARY KEY, v VARCHAR(9));
INSERT INTO orders VALUES (1, 'a'); INSERT INTO items VALUES (1, 'a')"""
BOTH = {"orders": {}, "items": {}}
ORDER = "BEGIN; INSERT INTO orders VALUES ({0}, 'x'); INSERT INTO items VALUES ({0}, {1}); COMMIT"


@pytest.fixture
def dumps(monkeypatch):
    started, begin = [], Dump.begin
    monkeypatch.setattr(Dump, "begin", lambda self, *rest: started.append(self) or begin(self, *rest))
    return started


def ids(replica):
    return [replica.ids(table=name) for name in BOTH]


def test_an_order_never_shows_without_its_items(logged, replica, monkeypatch):
    logged.start(SHOP, BOTH)
    execute, seen = Warehouse.execute, set()

    def execute_then_look(self, *arguments):
        changed = execute(self, *arguments)
        seen.add(tuple(map(len, ids(replica))))
        return changed

    unfinished = logged.mysql.session("BEGIN; INSERT INTO orders VALUES (3, 'x')")
    monkeypatch.setattr(Warehouse, "execute", execute_then_look)
    logged.sync(ORDER.format(2, "'x'"))
    assert seen == {(1, 1), (2, 2)}
    unfinished("ROLLBACK")


def test_the_log_is_read_once_for_all_tables(logged, dumps):
    logged.start(SHOP, BOTH)
    dumps.clear()
    logged.sync(ORDER.format(2, "'x'"))
    assert len(dumps) == 1


@pytest.mark.parametrize("fault", ["CHAR(0)", "'x'); ALTER TABLE items MODIFY id VARCHAR(9"])
def test_a_table_that_cannot_go_on_stays_behind_and_catches_up(logged, replica, fault):
    logged.start(SHOP, BOTH)
    replica.mysql.run(ORDER.format(2, fault))
    for number in (3, 4):
        done = replica.call("run", "--json")
        assert (done.status, [each["outcome"] for each in done.json]) == (1, ["loaded", "failed"])
        assert (ids(replica), done.json[0]["rows_read"]) == ([list(range(1, number)), [1]], 1)
        replica.mysql.run(ORDER.format(number, "'x'"))
    assert [each["state"] for each in replica.call("status", "--json").json["tables"]] == ["ok", "failed"]
    logged.sync("UPDATE items SET v = 'fit'" if "CHAR(0)" in fault else "ALTER TABLE items MODIFY id INT")
    assert logged.results[0].rows_read == 1


def test_a_table_that_redshift_refuses_does_not_stop_the_others(logged, replica):
    logged.start(SHOP, BOTH)
    replica.warehouse.run(f"CREATE VIEW {replica.warehouse.schema}.bound AS SELECT id FROM {replica.target('items')}")
    replica.mysql.run(
        f"ALTER TABLE items MODIFY id BIGINT; {ORDER.format(2, 0)}; INSERT INTO items VALUES (1 << 40, '')"
    )
    assert "is bound to it" in replica.call("run").err
    assert ids(replica) == [[1, 2], [1]]


def test_with_consistent_all_wait_and_all_move(logged, replica):
    logged.start(SHOP, BOTH, top={"consistent": True})
    replica.mysql.run(ORDER.format(2, "CHAR(0)"))
    done = replica.call("run", "--json")
    assert ("wait for" in done.json[0]["error"], "NUL" in done.json[1]["error"], ids(replica)) == (
        True,
        True,
        [[1], [1]],
    )
    replica.mysql.run("UPDATE items SET v = 'fit'")
    assert replica.call("run", "--table", "orders").status == 0
    assert ids(replica) == [[1, 2], [1, 2]]


def test_a_table_is_added_or_reloaded_alone_beside_polled_ones(logged, replica):
    logged.start(SHOP, {"orders": {}})
    replica.mysql.run(f"CREATE TABLE polled (id INT); INSERT INTO polled VALUES (1); {ORDER.format(2, 0)}")
    replica.configure({"orders": {"mode": "binlog"}, "polled": {}, "items": {"mode": "binlog"}})
    assert [each["rows_read"] for each in replica.call("run", "-t", "items", "--json").json] == [2]
    replica.mysql.run(f"{ORDER.format(3, 0)}; DELETE FROM items WHERE id = 1")
    assert [each["rows_read"] for each in replica.call("run", "--json").json] == [2, 1, 2]
    assert replica.call("run", "-t", "items", "--reload").status == 0
    assert (ids(replica), replica.ids(table="items", deleted=True)) == ([[1, 2, 3], [2, 3]], [1])


def test_a_batch_loads_once_and_only_from_its_own_position(logged, replica):
    logged.start(SHOP, BOTH)
    replica.mysql.run(ORDER.format(2, 0))
    first, twin = replica.extract_all(), replica.extract_all()
    replica.mysql.run("DELETE FROM orders WHERE id = 2")
    longer = replica.extract_all()
    outcomes = [[each.outcome for each in replica.load_all(staged).values()] for staged in (first, first, twin)]
    assert outcomes == [["loaded"] * 2, ["already loaded"] * 2, ["superseded"] * 2]
    assert {type(each) for each in replica.load_all(longer).values()} == {BatchGoneError}
    assert not logged.sync()


def test_a_mend_is_not_loaded_into_a_table_that_was_emptied_meanwhile(logged, replica, t):
    t.create().put_days(1, 2)
    replica.run()
    staged = replica.configure(mode="binlog").extract_all()
    replica.warehouse.run(f"DELETE FROM {replica.target()}")
    with pytest.raises(BatchGoneError):
        replica.load(staged["t"])
    logged.sync()


def test_a_failed_run_leaves_no_file(logged, replica, s3):
    logged.start(SHOP, BOTH, top={"consistent": True})
    replica.mysql.run(ORDER.format(2, "CHAR(0)"))
    assert replica.call("run").status == 1
    prefix = f"rowferry/staging/{replica.warehouse.schema}/"
    assert s3.list_objects_v2(Bucket=replica.sandbox.bucket, Prefix=prefix)["KeyCount"] == 0


def test_one_table_into_two_targets(logged, replica):
    twice = {"t": {}, f"{replica.mysql.name}.t": {"target": "t_again", "exclude": "v"}}
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1)")
    replica.configure(twice, top={"defaults": {"mode": "binlog"}}).capture()
    replica.mysql.run("INSERT INTO t VALUES (2, 2); DELETE FROM t WHERE id = 1")
    replica.capture()
    assert (replica.rows("id, v"), replica.ids(table="t_again")) == ([(2, 2)], [2])

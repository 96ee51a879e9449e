"""`rowferry follow`."""

import json
import signal
import subprocess
import time
from contextlib import contextmanager
from datetime import timedelta

import pytest

from rowferry.errors import ConfigError, TransientError
from rowferry.replication import Replication
from rowferry.run import follower as following

TWO = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); CREATE TABLE u LIKE t; INSERT INTO t VALUES (1, 'a')"


@pytest.fixture
def follower(logged, replica):
    logged.start(TWO, {"t": {}, "u": {}})
    follower = replica.follower()
    assert follower.advance() == {}
    return follower


def let_pass(monkeypatch, seconds):
    later = following.time.monotonic() + seconds
    monkeypatch.setattr(following, "time", type("Later", (), {"monotonic": staticmethod(lambda: later)}))


def test_redshift_is_left_alone_while_nothing_changes_and_unchanged_tables_always(follower, logged, replica, sql_log):
    replica.mysql.run("CREATE TABLE other (id INT); INSERT INTO other VALUES (1); FLUSH BINARY LOGS")
    sql_log.clear()
    assert (follower.advance(), follower.advance(), sql_log.redshift, sql_log.look_ups) == ({}, {}, [], [])
    for number in (2, 3):
        replica.mysql.run(f"INSERT INTO t VALUES ({number}, 'b')")
        assert {name: result.rows_read for name, result in follower.advance().items()} == {"t": 1}
    assert not any('"u"' in sql for sql in (*sql_log.redshift, *sql_log.look_ups))
    assert not logged.sync("INSERT INTO u VALUES (1, 'a')")


def test_the_position_of_an_unchanged_table_is_stored_when_its_file_is_purged(follower, logged, replica, monkeypatch):
    replica.mysql.run("FLUSH BINARY LOGS")
    follower.advance()
    while len(files := replica.mysql.rows("SHOW BINARY LOGS")) > 1:
        replica.mysql.run("PURGE BINARY LOGS TO %s", [files[-1][0]])
    let_pass(monkeypatch, following.SECONDS_BETWEEN_LISTINGS)
    assert [(each.rows_read, each.warnings) for each in follower.advance().values()] == [(0, ())] * 2
    assert not logged.sync()


def test_it_notices_new_columns_and_loads_by_others(follower, logged, replica):
    logged.sync("INSERT INTO t VALUES (2, 'by run')")
    replica.mysql.run("INSERT INTO t VALUES (3, 'later')")
    follower.advance()
    logged.assert_equal()
    replica.mysql.run("ALTER TABLE t ADD m INT DEFAULT 5 FIRST")
    assert follower.advance()["t"].schema_changes == ("add column m INTEGER",)
    logged.assert_equal()


def test_a_table_that_cannot_go_on_is_tried_again_after_a_pause(follower, logged, replica, monkeypatch):
    replica.mysql.run("INSERT INTO u VALUES (1, CHAR(0))")
    assert "NUL" in str(follower.advance()["u"])
    replica.mysql.run("INSERT INTO t VALUES (2, 'b'); UPDATE u SET v = 'fit'")
    assert list(follower.advance()) == ["t"]
    let_pass(monkeypatch, following.FIRST_PAUSE_SECONDS)
    assert list(follower.advance()) == ["u"]
    logged.assert_equal("u")


def test_a_fault_that_has_passed_leaves_the_status_although_nothing_changed(follower, replica):
    def states():
        return [table["state"] for table in replica.call("status", "--json").json["tables"]]

    follower.follower.record_failures(
        follower.catalog, follower.catalog.tables, {"t": TransientError("The server was down.")}
    )
    assert states() == ["failed", "ok"]
    follower.advance()
    assert states() == ["ok", "ok"]


def test_so_it_does_after_a_restart(follower, replica):
    follower.follower.record_failures(follower.catalog, follower.catalog.tables, {"t": TransientError("It was down.")})
    replica.follower().advance()
    assert [each.state for each in replica.replication.status().tables] == ["ok", "ok"]


def test_and_for_one_of_many_sources_though_another_has_loaded_since(tenants, replica):
    tenants.add("ab").configure("binlog").sync()
    before = replica.follower()
    failed, other = (each for each in before.catalog.tables if each.target == "orders")
    before.follower.record_failures(before.catalog, [failed], {failed.id: TransientError("It was down.")})
    replica.capture("orders", sources=other.origin, reload=True)
    assert not replica.replication.status().ok
    replica.follower().advance()
    assert replica.replication.status().ok


def test_seconds_are_those_of_each_load(follower, replica):
    time.sleep(1)
    replica.mysql.run("DELETE FROM t")
    began = time.monotonic()
    seconds = follower.advance()["t"].seconds
    assert replica.replication.status().tables[0].runs[-1].seconds == seconds <= time.monotonic() - began


@pytest.mark.parametrize("options", [{}, {"deletes": "remove"}, {"deletes": "flag"}, {"where": "id < 50"}], ids=str)
def test_the_ledger_has_the_new_changed_and_deleted_rows_of_each_load(logged, replica, options):
    logged.start(**options)
    follower = replica.follower()
    replica.mysql.run(
        "INSERT INTO t VALUES (10, 'a'); UPDATE t SET v = 'new' WHERE id < 3; DELETE FROM t WHERE id % 3 = 0"
    )
    follower.advance()
    runs = replica.replication.status().tables[0].runs
    assert [(each.rows_new, each.rows_changed, each.rows_deleted) for each in runs] == [(9, 0, 0), (1, 2, 3)]


@pytest.mark.parametrize("server", ["mysql", "redshift", "s3"])
def test_it_reconnects_by_itself(logged, replica, relay, server):
    logged.start()
    line = relay(server)
    with Replication(replica.config, connections=replica.connections) as replication:
        loads = replication.follow(interval=timedelta(0))
        replica.mysql.run("DELETE FROM t WHERE id = 1")
        assert next(loads)[0].rows_gone == 1
        line.refusing = True
        line.cut()
        replica.mysql.run("DELETE FROM t WHERE id = 2")
        assert next(loads)[0].outcome == "failed"
        line.refusing = False
        assert next(loads)[0].rows_gone == 1
        loads.close()


def test_it_needs_a_binlog_table(replica, t):
    t.create()
    with Replication(replica.config, connections=replica.connections) as it, pytest.raises(ConfigError, match="binlog"):
        next(it.follow())


@contextmanager
def command(replica):
    with subprocess.Popen(replica.command("follow", "--json", "--interval", "0"), stdout=subprocess.PIPE) as process:
        try:
            yield process
        finally:
            process.kill()


def test_the_command_takes_an_edited_config_and_stores_its_position_when_stopped(logged, replica):
    logged.start()
    with command(replica) as process:
        replica.mysql.run("UPDATE t SET v = 'new' WHERE id = 1")
        assert json.loads(process.stdout.readline())[0]["rows_written"] == 1
        replica.configure(mode="binlog", exclude="v")
        assert "hide column v" in process.stdout.readline().decode()
        assert set(replica.rows("v")) == {(None,)}
        replica.mysql.run("CREATE TABLE other (id INT); FLUSH BINARY LOGS")
        newest = replica.mysql.rows("SHOW BINARY LOGS")[-1][0]
        process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
    while len(replica.mysql.rows("SHOW BINARY LOGS")) > 1:
        replica.mysql.run("PURGE BINARY LOGS TO %s", [newest])
    assert not logged.sync()


def test_a_prepared_xa_transaction_costs_no_further_load_until_it_commits(logged, replica, xa):
    logged.start(TWO, {"t": {}})
    session = replica.mysql.session("XA START 'x'; UPDATE t SET v = 'xa'; XA END 'x'; XA PREPARE 'x'")
    follower = replica.follower()
    follower.advance()
    replica.mysql.run("INSERT INTO u VALUES (1, 'other')")
    assert (follower.advance(), replica.servers.area(replica.table()).count_batches()) == ({}, 0)
    session("XA COMMIT 'x'")
    follower.advance()
    assert replica.rows("v") == [("xa",)]


def test_stopping_stores_the_positions_of_unchanged_tables_and_loads_no_change(logged, replica):
    """The command also stops when the config is edited, and the new one may hide that change."""
    logged.start(TWO, {"t": {}, "u": {}})
    replica.mysql.run("INSERT INTO t VALUES (2, 'b')")
    stop = []
    loads = replica.replication.follow(interval=timedelta(minutes=10), is_stopped=lambda: bool(stop))
    next(loads)
    replica.mysql.run("FLUSH BINARY LOGS; INSERT INTO t VALUES (3, 'c')")
    stop.append(True)
    assert [[each.target[-1] for each in results] for results in loads] == [["u"]]
    assert (replica.ids(), replica.servers.area(replica.table()).count_batches()) == ([1, 2], 0)
    assert not logged.sync()

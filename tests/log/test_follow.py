"""`rowferry follow`."""

import json
import signal
import subprocess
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


def test_redshift_is_left_alone_while_nothing_changes_and_unchanged_tables_always(follower, logged, replica, sql_log):
    replica.mysql.run("CREATE TABLE other (id INT); INSERT INTO other VALUES (1); FLUSH BINARY LOGS")
    sql_log.clear()
    assert (follower.advance(), follower.advance(), sql_log.redshift, sql_log.look_ups) == ({}, {}, [], [])
    for number in (2, 3):
        replica.mysql.run(f"INSERT INTO t VALUES ({number}, 'b')")
        assert {name: result.rows_read for name, result in follower.advance().items()} == {"t": 1}
    assert not any('"u"' in sql for sql in (*sql_log.redshift, *sql_log.look_ups))
    assert not logged.sync("INSERT INTO u VALUES (1, 'a')")


def test_the_position_of_an_unchanged_table_is_stored_when_its_file_is_purged(follower, logged, replica):
    replica.mysql.run("FLUSH BINARY LOGS")
    follower.advance()
    while len(files := replica.mysql.rows("SHOW BINARY LOGS")) > 1:
        replica.mysql.run("PURGE BINARY LOGS TO %s", [files[-1][0]])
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
    later = following.time.monotonic() + following.FIRST_PAUSE_SECONDS
    monkeypatch.setattr(following, "time", type("Later", (), {"monotonic": staticmethod(lambda: later)}))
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

import re
import socket
from datetime import UTC, datetime, timedelta

import pytest

from rowferry.mysql.session import Source
from rowferry.status import lag
from tests.commands.test_status import status_of
from tests.support.calling import connection

HOUR = 3600
BOTH = {"t": {"mode": "binlog"}, "u": {"mode": "binlog"}}


@pytest.fixture
def loaded_long_ago(followed, mysql, warehouse):
    """Two tables on an hourly schedule, whose last load was five hours ago."""
    mysql.run("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)")
    followed.configure(BOTH, top={"schedule": "@hourly"}).capture()
    warehouse.run(f"UPDATE {warehouse.schema}._rowferry_ledger SET read_at = DATEADD(hour, -5, read_at)")
    return followed


@pytest.fixture
def let_hours_pass(monkeypatch):
    """Moves MySQL's clock as rowferry reads it, since MySQL's commits cannot be backdated."""
    clock = Source.clock
    return lambda hours: monkeypatch.setattr(Source, "clock", lambda source: clock(source) + timedelta(hours=hours))


def logs_of(replica, env=None):
    return [(table["state"], table["log"]) for table in replica.call("status", "--json", env=env).json["tables"]]


@pytest.mark.parametrize("change", ["DELETE FROM t WHERE id = 1", "ALTER TABLE t ADD more INT FIRST"])
def test_lag_is_the_age_of_the_first_change_that_the_table_lacks(loaded_long_ago, mysql, let_hours_pass, change):
    mysql.run(change)
    let_hours_pass(3)
    done = loaded_long_ago.call("status", "--json")
    behind, quiet = done.json["tables"]
    assert (done.status, behind["state"], behind["log"]["lag_seconds"] // HOUR) == (1, "overdue", 3)
    assert (quiet["state"], quiet["log"]["lag_seconds"]) == ("ok", 0)
    assert datetime.now(UTC) - datetime.fromisoformat(quiet["fresh_as_of"]) < timedelta(hours=1)
    shown = loaded_long_ago.call("status").out
    assert re.search(r"t +overdue +3h .*\n *u +ok +0s", shown) and f"at {quiet['log']['position']} in" in shown
    expected = [("ok", 0, result.position) for result in loaded_long_ago.capture()]
    assert [(state, log["lag_seconds"], log["position"]) for state, log in logs_of(loaded_long_ago)] == expected


def test_a_later_change_does_not_shorten_the_lag(followed, mysql):
    if not mysql.is_mariadb:
        pytest.skip("only MariaDB logs the time that a session sets")
    followed.run()
    mysql.run(f"SET timestamp = UNIX_TIMESTAMP() - {3 * HOUR}; DELETE FROM t WHERE id = 1; SET timestamp = DEFAULT")
    mysql.run("DELETE FROM t WHERE id = 2; TRUNCATE t")
    assert status_of(followed)[1]["log"]["lag_seconds"] // HOUR == 3


def test_a_table_that_cannot_go_on_is_named_and_the_other_is_not_held_up(loaded_long_ago, mysql):
    mysql.run("UPDATE t SET note = CHAR(0)")
    assert loaded_long_ago.call("run").status == 1
    (failed, log), (other, _) = logs_of(loaded_long_ago)
    assert (failed, other) == ("failed", "ok") and log["lag_seconds"] > 0
    shown = loaded_long_ago.call("status").out
    assert re.search(r"\.t: failed at .*'note'", shown)
    mysql.run("DROP TABLE t")
    (_, gone), (_, other) = logs_of(loaded_long_ago)
    assert "doesn't exist" in gone["problem"] and (gone["lag_seconds"], other["lag_seconds"]) == (None, 0)


def test_without_mysql_it_shows_the_ledgers_side(loaded_long_ago):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        done = loaded_long_ago.call("status", env=connection("mysql", port=closed.getsockname()[1]))
    assert re.search(r"t +overdue +\? .* 3 ", done.out) and " in the binary log" in done.out
    assert done.out.count("lag unknown. MySQL connection 'mysql_default'") == 1


def test_it_does_not_wait_long_for_mysql(loaded_long_ago, monkeypatch):
    monkeypatch.setattr(lag, "LONGEST_STEP", timedelta(seconds=0.1))
    with socket.create_server(("127.0.0.1", 0)) as silent:
        (_, log), _ = logs_of(loaded_long_ago, connection("mysql", port=silent.getsockname()[1]))
    assert log["lag_seconds"] is None and "MySQL did not answer" in log["problem"]


def test_it_warns_before_a_purge_and_names_the_gap_after_it(followed, mysql, settings, reported, let_hours_pass):
    settings(binlog_expire_logs_seconds=48 * HOUR)
    followed.run()
    assert status_of(followed)[1]["log"]["expires_at"] is None
    mysql.run("FLUSH BINARY LOGS")
    log = status_of(followed)[1]["log"]
    left = datetime.fromisoformat(log["expires_at"]) - datetime.now(UTC)
    assert timedelta(hours=47) < left <= timedelta(hours=48) and log["warning"] is None
    reported["binlog_space_limit"] = "1000"
    assert "soon, since the log is kept for 2 days and up to 1,000 bytes" in followed.call("status").out
    del reported["binlog_space_limit"]
    followed.run()
    mysql.run("FLUSH BINARY LOGS")
    let_hours_pass(30)
    status, table = status_of(followed)
    assert status == 0 and re.search(r"may purge binlog.\d+ in 1[78] h", table["log"]["warning"])
    newest = mysql.rows("SHOW BINARY LOGS")[-1][0]
    while len(mysql.rows(f"PURGE BINARY LOGS TO '{newest}'; SHOW BINARY LOGS")) > 1:  # MariaDB first checkpoints
        mysql.run("DO SLEEP(0.05)")
    log = status_of(followed)[1]["log"]
    assert (log["has_gap"], log["lag_seconds"]) == (True, None) and "was purged" in log["problem"]


def test_on_rds_a_log_with_no_retention_may_go_at_any_time(followed, mysql, rds):
    followed.run()
    mysql.run("FLUSH BINARY LOGS")
    assert "at any time" in status_of(followed)[1]["log"]["warning"]


def test_a_position_of_another_server_is_a_gap(followed, warehouse):
    followed.run()
    moved = """REPLACE(REPLACE(state, '"server":"', '"server":"9'), '"gtids":', '"unused":')"""
    warehouse.run(f"UPDATE {warehouse.schema}._rowferry_ledger SET state = {moved}")
    assert re.search(r" gap .*is another server's", followed.call("status").out, re.S)


@pytest.mark.parametrize("deletes", ["flag", "remove"])
def test_a_table_emptied_by_hand_is_told_from_one_that_the_log_emptied(followed, mysql, warehouse, deletes):
    followed.configure(mode="binlog", deletes=deletes).run()
    followed.run()
    warehouse.run(f"DELETE FROM {followed.target()}")
    assert status_of(followed)[1]["state"] == "never loaded"
    followed.run()
    mysql.run("DELETE FROM t")
    for _ in range(2):
        followed.run()
        assert status_of(followed)[1]["state"] == "ok"

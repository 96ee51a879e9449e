"""`status` and `verify` hold a followed table to `max_lag`, and any other to its schedule."""

import time
from datetime import timedelta

import pytest

from rowferry.compare import comparison
from rowferry.mysql.session import Source
from rowferry.run import presence

BOTH = {"t": {"mode": "binlog"}, "u": {"mode": "binlog"}}
NOT_DUE = {"start_date": "2100-01-01"}  # no scheduled load is, at whatever hour the test runs


@pytest.fixture
def let_minutes_pass(monkeypatch):
    """Moves MySQL's clock as rowferry reads it, since MySQL's commits cannot be backdated."""
    clock = Source.clock
    monkeypatch.setattr(comparison, "_credible_now", lambda in_mysql, _: in_mysql)
    return lambda minutes: monkeypatch.setattr(Source, "clock", lambda it: clock(it) + timedelta(minutes=minutes))


@pytest.fixture
def two(followed, mysql):
    mysql.run("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1), (2)")
    return followed.configure(BOTH, top=NOT_DUE)


def overdue(replica):
    """The tables that are, on which both commands must agree."""
    status, verify = replica.call("status", "--json"), replica.call("verify", "--json")
    names = [each["source"][-1] for each in status.json["tables"] if each["state"] == "overdue"]
    assert [each["source"][-1] for each in verify.json if each["overdue"]] == names
    assert status.status == verify.status == int(bool(names))
    return names


def age_the_entries_of_follow(warehouse):
    ledger = f"{warehouse.schema}._rowferry_ledger"
    warehouse.run(f"UPDATE {ledger} SET finished_at = DATEADD(hour, -3, finished_at) WHERE kind = 'follow'")


def test_once_follow_has_died_a_table_that_lacks_a_change_is_overdue(two, mysql, let_minutes_pass):
    next(two.replication.follow())
    mysql.run("DELETE FROM t WHERE id = 1")
    let_minutes_pass(14)
    assert overdue(two) == []
    let_minutes_pass(15.5)
    assert overdue(two) == ["t"]
    assert "t: overdue; it is further behind than its `max_lag` of 15 min. Check that" in two.call("status").out
    assert "behind and overdue: it lacks 1 rows or updates, up to 15 min" in two.call("verify").out
    assert overdue(two.configure(BOTH, top={"max_lag": "1h"} | NOT_DUE)) == []


def test_a_table_that_follow_does_not_load_goes_by_its_schedule(two, mysql, let_minutes_pass):
    two.capture("u")
    next(two.replication.follow(tables="t"))
    mysql.run("DELETE FROM t WHERE id = 1; DELETE FROM u WHERE id = 1")
    let_minutes_pass(30)
    assert overdue(two) == ["t"]
    assert [each["max_lag_seconds"] for each in two.call("status", "--json").json["tables"]] == [900, None]


def test_with_no_schedule_a_max_lag_in_the_config_holds_whatever_loads(two, mysql, let_minutes_pass):
    two.capture()
    mysql.run("DELETE FROM u WHERE id = 1")
    let_minutes_pass(30)
    assert overdue(two.configure(BOTH, top={"schedule": None})) == []
    assert overdue(two.configure(BOTH, top={"schedule": None, "max_lag": "15m"})) == ["u"]


def test_a_table_stays_followed_until_something_else_takes_it_over(two, mysql, warehouse, monkeypatch):
    def max_lag_of_t():
        return two.replication.status().tables[0].max_lag_seconds

    monkeypatch.setattr(presence, "RENEWED_AFTER", timedelta(0))
    loads = two.replication.follow(interval=timedelta(0))
    next(loads)
    age_the_entries_of_follow(warehouse)
    mysql.run("DELETE FROM t WHERE id = 1")
    next(loads)
    monkeypatch.undo()
    assert max_lag_of_t() == 900
    age_the_entries_of_follow(warehouse)
    mysql.run("DELETE FROM t WHERE id = 2")
    two.capture()
    assert max_lag_of_t() is None


@pytest.mark.parametrize("who", ["a run with no change", "follow as it stops"])
def test_storing_a_position_does_not_take_a_table_from_follow(two, mysql, warehouse, who):
    stop = []
    loads = two.replication.follow(interval=timedelta(hours=4), is_stopped=lambda: bool(stop))
    next(loads)
    age_the_entries_of_follow(warehouse)
    warehouse.run(f"UPDATE {warehouse.schema}._rowferry_ledger SET read_at = DATEADD(hour, -3, read_at)")
    mysql.run("FLUSH BINARY LOGS")
    stop.append(True)
    assert [each.rows_read for each in (two.capture() if "run" in who else next(loads))] == [0, 0]
    assert [each.max_lag_seconds for each in two.replication.status().tables] == [900, 900]


def test_a_change_from_a_session_whose_clock_is_ahead_does_not_hide_the_lag(two, mysql):
    two.configure(BOTH, top={"schedule": None, "max_lag": "1s"}).capture()
    mysql.session("SET timestamp = UNIX_TIMESTAMP() + 86400; DELETE FROM t WHERE id = 1")
    mysql.run("DELETE FROM t WHERE id = 2")
    time.sleep(2.5)
    assert overdue(two) == ["t"]


def test_a_prepared_xa_transaction_is_no_lag_until_it_commits(two, mysql, xa, let_minutes_pass):
    two.configure(BOTH, top={"schedule": None, "max_lag": "15m"}).capture()
    session = mysql.session("XA START 'x'; DELETE FROM u; XA END 'x'; XA PREPARE 'x'")
    two.capture()
    let_minutes_pass(30)
    assert overdue(two) == []
    session("XA COMMIT 'x'")
    assert overdue(two) == ["u"]


def test_a_committed_xa_transaction_that_cascades_into_a_table_is_lag(replica, mysql, xa, let_minutes_pass):
    mysql.run(
        "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2);"
        "CREATE TABLE t (id INT PRIMARY KEY, p INT, FOREIGN KEY (p) REFERENCES parent (id) ON DELETE CASCADE);"
        "INSERT INTO t VALUES (1, 1), (2, 2), (3, 2)"
    )
    replica.configure({"t": {"mode": "binlog"}}, top={"schedule": None, "max_lag": "15m"}).capture()
    session = mysql.session("XA START 'x'; DELETE FROM parent WHERE id = 1; XA END 'x'; XA PREPARE 'x'")
    replica.capture()
    session("XA COMMIT 'x'")
    let_minutes_pass(30)
    assert (len(mysql.rows("SELECT id FROM t")), replica.ids()) == (2, [1, 2, 3])
    (status,) = replica.call("status", "--json").json["tables"]
    assert status["state"] == "overdue", status

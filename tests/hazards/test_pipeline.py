"""Faults where the pipeline's steps meet: what `follow` chooses, and waits that no deadline covered."""

import time
from contextlib import closing
from datetime import timedelta

import pytest

from rowferry import Replication, TablesFailedError, replication, waiting
from rowferry.errors import AlteredError, DataError, TransientError
from rowferry.planning import targets
from rowferry.run import follow, planner, runner
from rowferry.run.follower import Follower

TWO = "CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE u LIKE t; INSERT INTO t VALUES (1, 1)"


def after(seconds):
    end = time.monotonic() + seconds
    return lambda: time.monotonic() > end


def waiting_at_most(seconds):
    return waiting.deadline(timedelta(seconds=seconds))


def until_loaded(tenants, loads, names):
    awaited = set(names)
    while awaited and (results := next(loads, None)):
        awaited -= {name for name, each in tenants.by_tenant(results).items() if each.outcome == "loaded"}
    assert not awaited
    tenants.assert_equal(names)


def test_follow_takes_the_named_sources_from_each_server(tenants, second_server):
    tenants.add("ab").add("x", on="second").configure("binlog")
    named = [tenants.prefix + name for name in "ax"]
    with tenants.replication() as it, closing(it.follow(sources=named, is_stopped=after(20))) as loads:
        until_loaded(tenants, loads, "ax")
    assert tenants.counts() == {"a": 3, "x": 3}


@pytest.mark.slow
def test_follow_goes_on_when_one_of_the_named_sources_is_dropped(tenants, monkeypatch):
    monkeypatch.setattr(follow, "SECONDS_BETWEEN_SEARCHES", 0)
    monkeypatch.setattr(follow, "_REST", 0)
    tenants.add("ab").configure("binlog")
    named = [tenants.prefix + name for name in "ab"]
    with tenants.replication() as it, closing(it.follow(sources=named, is_stopped=after(20))) as loads:
        until_loaded(tenants, loads, "ab")
        tenants.drop("b")
        while not any(each.outcome == "vanished" for each in next(loads)):
            pass
        tenants.change("a", "INSERT INTO orders (note) VALUES ('new')")
        until_loaded(tenants, loads, "a")


def test_verify_of_many_sources_keeps_its_timeout_while_the_target_is_locked(tenants, replica):
    tenants.add("ab").configure().sync()
    with (
        Replication(replica.path, connections=replica.connections, timeout=timedelta(seconds=3)) as it,
        replica.servers.warehouse() as other,
        other.transaction(),
    ):
        other.execute(f"LOCK {replica.warehouse.schema}.orders")
        with pytest.raises(TablesFailedError, match="Timeout of 3 s"), waiting_at_most(15):
            it.verify()


def test_a_fault_just_before_a_resync_loses_no_report(replica, monkeypatch):
    def failing(catalog, tables):
        if tables:
            raise TransientError("Redshift has gone away.")
        return {}

    replica.mysql.run(TWO)
    replica.configure({"t": {"mode": "binlog"}, "u": {"mode": "binlog"}}).capture()
    replica.warehouse.run(f"UPDATE {replica.target()} SET v = 2")
    monkeypatch.setattr(targets, "inspected", failing)
    with pytest.raises(TablesFailedError) as failure:
        replica.replication.verify(repair=True)
    assert [each.error for each in failure.value.results] == ["Redshift has gone away.", None]


def test_follow_keeps_its_timeout_while_it_records_a_failure(replica, monkeypatch):
    def failing(*_, **__):
        raise DataError("It cannot go on.")

    replica.mysql.run(TWO)
    replica.configure(mode="binlog").capture()
    monkeypatch.setattr(Follower, "advance", failing)
    with (
        Replication(replica.path, connections=replica.connections, timeout=timedelta(seconds=2)) as it,
        replica.servers.warehouse() as other,
        other.transaction(),
    ):
        other.execute(f"LOCK {replica.warehouse.schema}._rowferry_ledger")
        is_late = after(10)
        with pytest.raises(DataError), waiting_at_most(15):
            list(it.follow())
        assert not is_late()


def test_a_table_that_stays_stale_beside_a_refused_one_is_given_up(replica, monkeypatch):
    attempts = []

    def failing(catalog, table, *_, **__):
        attempts.append(table.id)
        raise DataError("It is refused.") if table.id == "t" else AlteredError("It was altered.")

    replica.mysql.run(TWO)
    replica.configure({"t": {}, "u": {}}, top={"consistent": True, "timeout": "15s"})
    monkeypatch.setattr(planner, "plan_table", failing)
    with pytest.raises(TablesFailedError) as failure:
        replica.replication.run()
    assert [each.error for each in failure.value.results] == ["It is refused.", "It was altered."]
    assert attempts.count("u") <= runner.FRUITLESS_ATTEMPTS + 1


def test_a_server_that_dies_during_a_run_has_all_of_its_tables_recorded(tenants, second_server, monkeypatch):
    def dying(*arguments):
        second_server.kill()
        return runner.run(*arguments)

    tenants.add("a", TWO).add("x", TWO, on="second")
    tenants.configure(tables={"t": {"mode": "binlog"}, "u": {}}, top={"source": {"max_connections": 1}}).sync()
    monkeypatch.setattr(replication, "run", dying)
    assert [each.outcome for each in tenants.call("run")] == ["loaded", "loaded", "failed", "failed"]
    sql = f"SELECT DISTINCT source FROM {tenants.warehouse.schema}._rowferry_ledger WHERE outcome = 'failed' ORDER BY 1"
    assert tenants.warehouse.rows(sql) == [(f"{tenants.origin('x')}.{name}",) for name in "tu"]

"""Twenty tenants on two servers, through a rolling migration, a new tenant and a dead server."""

import time
from contextlib import closing

import pytest

from rowferry.run import follow


@pytest.mark.parametrize("mode", ["upsert", "binlog"])
def test_twenty_tenants_stay_equal(tenants, second_server, mode):
    def run():
        return {name for name, each in tenants.run().items() if each.outcome != "loaded"}

    tenants.live_through_everything(second_server, lambda: tenants.configure(mode), run)
    assert {each.outcome for each in tenants.call("verify")} == {"match"}


@pytest.mark.parametrize("mode", ["upsert", "binlog"])
def test_a_tenant_that_moves_to_another_server_is_not_counted_twice(tenants, second_server, mode):
    tenants.add("ab").configure(mode).sync()
    tenants.drop("b")
    tenants.add("b", on="second").change("b", "UPDATE orders SET note = 'moved' WHERE id = 1")
    assert [each.outcome for each in tenants.call("run")] == ["loaded", "failed", "vanished"]
    assert [each.outcome for each in tenants.call("run", adopt=True)][:2] == ["loaded", "loaded"]
    assert [each.outcome for each in tenants.call("run")] == ["loaded", "loaded"]
    tenants.assert_equal("ab")
    schema = tenants.warehouse.schema
    assert tenants.warehouse.rows(f"SELECT COUNT(*) FROM {schema}.orders") == [(6,)]
    assert tenants.warehouse.rows(f"SELECT COUNT(fresh_as_of) FROM {schema}._rowferry_status") == [(2,)]


def test_follow_goes_on_while_a_server_is_dead_and_finds_who_comes_and_goes(tenants, second_server, monkeypatch):
    monkeypatch.setattr(follow, "SECONDS_BETWEEN_SEARCHES", 0)
    monkeypatch.setattr(follow, "_REST", 0)
    monkeypatch.setattr(follow, "FIRST_PAUSE_SECONDS", 0.2)
    second_server.mysql.run("SET GLOBAL innodb_flush_log_at_trx_commit = 1")  # or the kill may lose its last commits
    tenants.add("ab").add("xy", on="second").configure("binlog")
    give_up_at = time.monotonic() + 120

    def wait_for(names, outcome="loaded"):
        awaited = set(names)
        while awaited:
            awaited -= {name for name, each in tenants.by_tenant(next(loads)).items() if each.outcome == outcome}

    with tenants.replication() as it, closing(it.follow(is_stopped=lambda: time.monotonic() > give_up_at)) as loads:
        wait_for("abxy")
        second_server.kill()
        wait_for("xy", "failed")
        tenants.change("a", "DELETE FROM orders WHERE id = 1")
        tenants.add("c")
        wait_for("ac")
        second_server.start()
        tenants.servers["second"] = second_server.mysql
        tenants.change("x", "ALTER TABLE orders ADD tax INT DEFAULT 7")
        tenants.drop("b")
        wait_for("b", "vanished")
        while not (tenants.warehouse.columns("orders")[-1] == "tax" and tenants.rows("x", "tax")[0] == (7,)):
            next(loads)
    tenants.assert_equal("acxy")
    assert tenants.counts()["b"] == 3

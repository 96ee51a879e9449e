"""Repairs, previews and one instant each take many sources together."""

import pytest

from rowferry.binlog.dump import Dump
from tests.support.sql_log import steady
from tests.support.tenants import MODES, ORDERS

MIXED = {"orders": MODES["binlog"], "notes": MODES["replace"]}
NOTES = "CREATE TABLE notes (id INT PRIMARY KEY, note TEXT); INSERT INTO notes VALUES (1, 'a')"
SALE = "INSERT INTO orders (note) VALUES ('new'); INSERT INTO notes VALUES (2, {})"


def count(sql_log, start):
    return sum(sql.startswith(start) for sql in sql_log.redshift)


@pytest.mark.parametrize(("mode", "copies"), [("upsert", 1), ("window", 3), ("binlog", 3)])
def test_the_repairs_of_many_sources_share_one_commit(tenants, sql_log, mode, copies):
    tenants.add("abcd").configure(mode).sync()
    tenants.warehouse.run(
        f"UPDATE {tenants.warehouse.schema}.orders SET note = 'wrong' WHERE note IN ('_a1', '_b2', '_c3')"
    )
    sql_log.clear()
    assert [each.outcome for each in tenants.call("verify", repair=True)] == ["repaired"] * 3 + ["match"]
    assert count(sql_log, "COMMIT") == 1 and count(sql_log, "COPY") <= copies
    tenants.assert_equal("abcd")


@pytest.fixture
def mixed(tenants):
    tenants.add("abc", f"{ORDERS}; {NOTES}").configure(tables=MIXED, top={"consistent": True}).sync()
    return tenants


def test_the_log_is_read_once_for_all_sources_that_show_one_instant(mixed, monkeypatch):
    started, begin = [], Dump.begin
    monkeypatch.setattr(Dump, "begin", lambda self, *rest: started.append(self) or begin(self, *rest))
    mixed.change("abc", SALE.format("'b'"))
    mixed.sync()
    assert len(set(started)) == 1


@pytest.mark.parametrize("faulty", "abc")
def test_a_source_whose_fault_ends_the_snapshot_holds_back_only_itself(mixed, faulty):
    others = "abc".replace(faulty, "")
    mixed.change(others, SALE.format("'b'"))
    mixed.change(faulty, SALE.format("CHAR(0)"))
    assert {name for name, each in mixed.run().items() if each.error} == {faulty}
    for table in MIXED:
        mixed.assert_equal(others, table)
    assert (mixed.counts("notes")[faulty], mixed.rows(faulty, where="note = 'new'")) == (1, [])


@pytest.mark.parametrize("mode", ["replace", "upsert", "window", "binlog"])
def test_plan_shows_the_statements_that_the_sources_share(tenants, sql_log, mode):
    def kinds(statements):
        words = (steady(each).split()[0] for each in statements)
        return [each for each in words if each in ("COPY", "ALTER", "DELETE", "COMMIT")]

    tenants.add("abc").change("c", "ALTER TABLE orders ADD tax INT")
    tenants.configure(mode)
    assert [each.error for each in tenants.call("plan")] == [None] * 3
    tenants.sync()
    tenants.change("abc", "INSERT INTO orders (note) VALUES ('new')")
    first, *others = tenants.call("plan")
    sql_log.clear()
    tenants.sync()
    assert kinds(first.redshift_sql) == kinds(sql_log.redshift)
    assert [each.redshift_sql for each in others] == [(), ()]

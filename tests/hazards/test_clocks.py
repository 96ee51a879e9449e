"""No wrong clock does lasting harm."""

from datetime import UTC, datetime, timedelta

import pytest

from rowferry.redshift.session import Warehouse

pytestmark = pytest.mark.server_matters

YEAR = 365 * 86400
MODES = pytest.mark.parametrize("mode", ["replace", "upsert", "window"])


@pytest.fixture
def mysql_clock(replica, reader, monkeypatch):
    replica.mysql.run(f"GRANT SELECT ON {replica.mysql.name}.* TO {reader.name}")
    monkeypatch.setenv(*next(iter(reader.env.items())))
    return replica.mysql_clock_shifted


def now(**shift):
    return datetime.now(UTC).replace(tzinfo=None, microsecond=0) + timedelta(**shift)


def assert_unharmed(replica, t):
    """An older read loses to a newer one, and the table can still become overdue."""
    t.put(1, moment := now(minutes=-5), "older")
    older = replica.extract()
    t.put(1, moment, "newer")
    replica.load(replica.extract())
    replica.load(older)
    assert replica.rows("id, v") == replica.mysql.rows("SELECT id, v FROM t ORDER BY id")
    assert replica.verify().outcome == "match"
    (table,) = replica.call("status", "--json").json["tables"]
    ((in_view,),) = replica.warehouse.rows(f"SELECT fresh_as_of FROM {replica.warehouse.schema}._rowferry_status")
    ((last_read,),) = replica.warehouse.rows(f"SELECT MAX(_rowferry_read_at) FROM {replica.target()}")
    for each in (datetime.fromisoformat(table["fresh_as_of"]).replace(tzinfo=None), in_view, last_read):
        assert abs(each - now()) < timedelta(hours=1)


@MODES
@pytest.mark.parametrize("seconds", [YEAR, 3 * 3600, -YEAR])
def test_the_run_after_one_under_a_wrong_mysql_clock_is_right(replica, t, mysql_clock, mode, seconds):
    t.create(mode=mode).put(0, now(days=-400))
    t.put(5, now(hours=-2))
    replica.run()
    with mysql_clock(seconds):
        t.put(2, now(seconds=seconds - 1), "written meanwhile")
        replica.run()
    t.put(3, now(minutes=-10), "written since")
    replica.run()
    assert replica.rows("id, v") == replica.mysql.rows("SELECT id, v FROM t ORDER BY id")
    assert_unharmed(replica, t)


@MODES
def test_the_run_after_one_under_a_wrong_warehouse_clock_is_right(replica, t, monkeypatch, mode):
    t.create(mode=mode).put(0, now(hours=-2))
    with monkeypatch.context() as patch:
        patch.setattr(Warehouse, "clock", lambda _: datetime.now(UTC) + timedelta(seconds=YEAR))
        replica.run()
    assert replica.run().outcome == "loaded"
    assert_unharmed(replica, t)


@pytest.mark.parametrize("seconds", [YEAR, -YEAR])
@pytest.mark.parametrize("mode", ["replace", "upsert"])
def test_a_query_under_a_wrong_mysql_clock_keeps_its_place_in_the_order(replica, t, mysql_clock, mode, seconds):
    def copy(value):
        t.put(1, "2026-01-01", value)
        replica.load_query(replica.extract_query(f"SELECT * FROM {replica.mysql.name}.t"), mode, key=["id"])
        assert replica.rows("v") == [(value,)]

    t.create()
    copy("before")
    with mysql_clock(seconds):
        copy("meanwhile")
    copy("after")


def test_the_log_is_read_under_a_mysql_clock_from_before_the_servers_start(replica, t, mysql_clock, reader):
    replica.mysql.run(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {reader.name}")
    t.create(mode="binlog").put_days(1)
    replica.run()
    replica.mysql.run("FLUSH BINARY LOGS")
    t.put_days(2)
    with mysql_clock(-YEAR):
        replica.run()
    assert replica.ids() == [1, 2]

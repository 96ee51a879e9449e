"""`rowferry takeover` without --yes."""

import math
import os

import pytest

from rowferry.redshift.session import Warehouse
from tests.takeover.old_tools import SYNCED, TOOLS, named

FIVETRAN, LONG = TOOLS["fivetran"], os.environ.get("ROWFERRY_LONG")
MISSED = ("order_lines", "missed delete", "old", "4", None)


def test_it_names_table_key_column_and_side_and_changes_nothing(replica, lines, everything):
    (old := lines()).run("UPDATE old.order_lines SET unit_price = 9 WHERE id = 2")
    before = everything(), old.relations()
    done = old.call()
    assert (done.status, (everything(), old.relations())) == (0, before)
    assert f"{old.schema}.order_lines (Fivetran)" in done.out
    assert "wrong value in the old copy: id = '2' (unit_price)" in done.out
    (table,) = old.call("--json").json["tables"]
    assert (table["rows_compared"], table["rows_differing"], table["deleted_rows"]) == (2, 2, 2)


def test_it_tells_our_lag_from_our_error_and_only_that_stops_the_switch(replica, lines):
    (old := lines()).run("UPDATE old.order_lines SET unit_price = 9 WHERE id = 1")
    replica.mysql.run("UPDATE OrderLines SET unitPrice = 9 WHERE id = 1")
    assert named(report := old.report()) == {MISSED, ("order_lines", "lag", "ours", "1", "unit_price")}
    assert report.refusals == ()
    replica.warehouse.run(f"UPDATE {replica.target()} SET buyermail = 'x' WHERE id = 2")
    assert ("order_lines", "wrong value", "ours", "2", "buyer_mail") in named(old.report())
    assert [old.call(*each).status for each in ([], ["--yes"])] == [1, 1]
    assert old.relations() == {"order_lines": "BASE TABLE"}


def test_what_mysql_did_after_the_last_sync_is_lag(replica, lines):
    old = lines()
    replica.mysql.run("DELETE FROM OrderLines WHERE id = 1; INSERT INTO OrderLines (id) VALUES (9)")
    replica.mysql.run("INSERT INTO OrderLines (id) VALUES (10)")
    replica.capture()
    assert named(old.report()) == {MISSED, *(("order_lines", "lag", "old", id, None) for id in ("1", "9", "10"))}


@pytest.mark.parametrize("name", TOOLS)
def test_each_type_agrees_unless_the_old_one_lost_part_of_it(replica, old, name):
    replica.mysql.run(
        "CREATE TABLE t (id BIGINT PRIMARY KEY, f FLOAT, d DATE, at DATETIME(6), ts TIMESTAMP NULL, tm TIME, b BLOB, "
        "j JSON, exact DECIMAL(30,10), note TEXT, y YEAR);"
        """INSERT INTO t VALUES (1, 1.1, '2026-01-02', '2026-01-02 03:04:05.5', '2026-01-02 03:04:05', '12:30:00',
        X'00FF', '{"a": [1, 2]}', 0.25, '', 2026), (2, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL)"""
    )
    before = old.load(TOOLS[name], "t").rows("SELECT * FROM old.t ORDER BY id")
    replica.mysql.run(
        "INSERT INTO t (id, at, exact) VALUES (3, '2026-01-02 03:04:05.678901', 12345678901234567.0123456789)"
    )
    old.run("INSERT INTO old.t (id, at, exact) VALUES (3, '2026-01-02 03:04:05.678', 12345678901234567.0123456789)")
    replica.configure(mode="binlog").capture()
    lossy = {("t", "lossy type", "old", "3", column) for column in ("at", "exact")[: 1 if name == "dms" else 2]}
    assert named(old.switch()) == lossy
    shown = len(before[0]) - len(TOOLS[name].own)
    assert [row[:shown] for row in old.rows("SELECT * FROM old.t WHERE id < 3 ORDER BY id")] == [
        row[:shown] for row in before
    ]


def test_it_lists_what_has_no_partner_and_never_guesses(replica, old):
    for table in ("OrderLines", "fresh", "Users"):
        replica.mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, userId INT, user_id INT, extra INT)")
    own = "_fivetran_synced TIMESTAMPTZ"
    for table in ("order_lines", "orderlines", "legacy"):
        old.run(f"CREATE TABLE old.{table} (id INT, {own})")
    old.run(
        f"CREATE TABLE old.users (id INT, user_id INT, dropped INT, {own});"
        "CREATE VIEW old.v AS SELECT * FROM old.legacy"
    )
    replica.configure({"*": {"mode": "binlog"}}).capture()
    report = old.report()
    assert [each.rpartition(".")[2] for each in (*report.only_in_old, *report.only_in_ours)] == [
        *("legacy", "order_lines", "orderlines"),
        *("OrderLines", "fresh"),
    ]
    assert "order_lines or orderlines" in report.ambiguous[0] and "goes stale" in report.dependents[0].fate
    assert "'userid'" in report.refusals[0] and report.tables[0].only_in_old == ("user_id", "dropped")


def test_stitchs_split_columns_are_one(replica, old):
    replica.mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, zip VARCHAR(9)); INSERT INTO t VALUES (1, '123'), (2, 'AB1')"
    )
    old.run("CREATE TABLE old.t (id BIGINT, zip__bi BIGINT, zip__st VARCHAR(128), _sdc_batched_at TIMESTAMP)")
    old.run(f"INSERT INTO old.t VALUES (1, 123, NULL, '{SYNCED}'), (2, NULL, 'AB1', '{SYNCED}')")
    replica.configure(mode="binlog").capture()
    assert named(old.switch()) == set()
    assert old.rows("SELECT zip__bi, zip__st FROM old.t ORDER BY id") == [(None, "123"), (None, "AB1")]


def test_a_table_with_no_key_is_compared_by_whole_rows(replica, old):
    replica.mysql.run(
        "CREATE TABLE t (page VARCHAR(9), n INT); INSERT INTO t VALUES ('a', 1), ('a', 1), ('b', 2), ('c', 3)"
    )
    old.load(FIVETRAN, "t").run("UPDATE old.t SET _fivetran_deleted = TRUE WHERE page = 'c'")
    replica.mysql.run("DELETE FROM t WHERE page = 'c'; INSERT INTO t VALUES ('a', 1)")
    replica.configure(mode="binlog").capture()
    assert named(old.switch()) == {("t", "missing row", "old", None, None)}
    assert old.rows("SELECT page, _fivetran_deleted FROM old.t ORDER BY 1") == [
        *[("a", False)] * 3,
        ("b", False),
        ("c", True),
    ]


def test_a_very_wide_table_is_compared_in_parts(replica, old):
    replica.mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(f'c_{n} INT DEFAULT {n}' for n in range(300))})")
    replica.mysql.run("INSERT INTO t (id) VALUES (1), (2)")
    old.load(FIVETRAN, "t").run("UPDATE old.t SET c_1 = 0, c_299 = 0 WHERE id = 2")
    replica.configure(mode="binlog").capture()
    assert named(old.switch()) == {("t", "wrong value", "old", "2", column) for column in ("c_1", "c_299")}


@pytest.mark.parametrize("schema", ["nowhere", None])
def test_a_wrong_schema_is_named(replica, lines, schema):
    lines()
    done = replica.call("takeover", "--from", schema or replica.warehouse.schema)
    assert (done.status, "--from" in done.err) == (2, True)


@pytest.mark.parametrize(
    "count", [2, 5, pytest.param(500, marks=pytest.mark.skipif(not LONG, reason="set ROWFERRY_LONG=1"))]
)
@pytest.mark.timeout(3600)
def test_the_statements_that_it_takes_and_the_rows_that_reach_the_client(replica, old, sent, monkeypatch, count):
    tables = [f"t_{n}" for n in range(count)]
    for table in tables:
        replica.mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, v VARCHAR(9))")
        replica.mysql.run(f"INSERT INTO {table} VALUES (1, 'agreed'), (2, 'deleted')")
        old.load(FIVETRAN, table).run(f"GRANT SELECT ON old.{table} TO PUBLIC")
        replica.mysql.run(f"DELETE FROM {table} WHERE id = 2")
    replica.configure({"*": {"mode": "binlog"}}, top={"source": {"max_connections": 1}}).capture()
    replies, rows, totals = [], Warehouse.rows, []
    monkeypatch.setattr(Warehouse, "rows", lambda *asked: replies.append(reply := rows(*asked)) or reply)
    for options in ({}, {"yes": True}, {"undo": True}):
        sent.clear()
        old.report(**options)
        totals.append(sent.total())
    assert not any(value in str(replies) for value in ("'agreed'", "'deleted'"))
    looks = math.ceil(count / 100)
    assert totals == [22 + 6 * count + looks, 39 + 31 * count + 2 * looks, 21 + 16 * count]


def test_a_row_that_a_repair_wrote_again_is_no_lag(replica, lines):
    (old := lines()).run("UPDATE old.order_lines SET unit_price = 9 WHERE id = 2")
    old.run(f"UPDATE {replica.target()} SET unitprice = 7 WHERE id = 2")
    assert replica.verify(repair=True).outcome == "repaired"
    assert named(old.report()) == {MISSED, ("order_lines", "wrong value", "old", "2", "unit_price")}


@pytest.mark.parametrize(
    ("name", "purge", "is_refused"),
    [("fivetran", "UPDATE old.t SET _fivetran_deleted = TRUE", True), ("dms", "DELETE FROM old.t", False)],
)
def test_a_row_that_window_mode_keeps_is_no_lag_and_may_not_lose_its_mark(replica, old, name, purge, is_refused):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL)")
    replica.mysql.run("INSERT INTO t VALUES (1, '2026-01-01'), (2, '2026-01-02')")
    replica.configure(mode="window", cursor="d").capture()
    old.load(TOOLS[name], "t").run(f"{purge} WHERE id = 1")
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    assert named(report := old.report()) == {("t", "kept row", "ours", "1", None)}
    assert ["another mode" in each for each in report.refusals] == [True] * is_refused


@pytest.mark.parametrize("keeping", [{"deletes": "keep"}, {"mode": "window"}], ids=["keep", "window"])
@pytest.mark.parametrize("name", ["fivetran", "fivetran in history mode", "stitch", "airbyte"])
def test_a_table_with_no_deleted_row_yet_may_not_keep_those_that_its_tool_would_mark(replica, old, name, keeping):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, d DATE NOT NULL); INSERT INTO t VALUES (1, '2026-01-01')")
    replica.mysql.run("CREATE TABLE other LIKE t; INSERT INTO other SELECT * FROM t")
    old.load(TOOLS[name.split()[0]], "t", "other")
    if has_versions := "history" in name:
        old.as_history()
    if name == "airbyte":  # for which that is a setting
        old.run("UPDATE old.other SET _ab_cdc_deleted_at = _ab_cdc_updated_at")
    replica.configure(cursor="d", history=has_versions, **keeping).capture()
    assert [" marks deleted rows" in each for each in old.report().refusals] == [True]
    assert (old.call("--yes").status, old.relations()["t"]) == (1, "BASE TABLE")


@pytest.mark.parametrize("tables", [["t"], ["t", "audit"]], ids=["alone", "both"])
def test_an_applications_own_operation_is_no_mark_of_dms(replica, old, tables):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    replica.mysql.run("CREATE TABLE audit (id INT PRIMARY KEY, operation TEXT); INSERT INTO audit VALUES (1, 'DELETE')")
    old.load(TOOLS["dms"], "t", "audit").run("ALTER TABLE old.t ADD op VARCHAR(10) DEFAULT 'I'")
    replica.configure({name: {"mode": "binlog"} for name in tables}).capture()
    old.switch()
    replica.mysql.run("DELETE FROM t WHERE id = 2")
    replica.capture()
    assert old.rows("SELECT id, op FROM old.t") == [(1, "I")]

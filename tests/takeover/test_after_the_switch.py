"""The view stays right as MySQL's table and the config change."""

from datetime import datetime
from decimal import Decimal

import pytest

from rowferry import TakeoverRefusedError
from tests.support.databases import unique_name
from tests.takeover.old_tools import MODES, SYNCED, TOOLS

LINES = "SELECT id, buyer_mail, _fivetran_deleted FROM old.order_lines ORDER BY 1, 3"
TABLE_IS_BACK = {"order_lines": "BASE TABLE"}


def test_a_carried_value_is_not_rounded_to_the_type_that_mysql_has_since(replica, old):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(10,4), at DATETIME)")
    replica.mysql.run("INSERT INTO t VALUES (1, 1.5, '2020-01-01'), (9, 0.0049, '2020-01-01 13:14:15')")
    old.load(TOOLS["stitch"], "t").run("UPDATE old.t SET _sdc_deleted_at = _sdc_extracted_at WHERE id = 9")
    replica.mysql.run("DELETE FROM t WHERE id = 9; ALTER TABLE t MODIFY price DECIMAL(10,2), MODIFY at DATE")
    replica.configure(mode="binlog").capture()
    before = old.rows(shown := "SELECT price, at FROM old.t ORDER BY id")
    old.switch()
    replica.mysql.run("DELETE FROM t")
    replica.capture()
    assert old.rows(shown) == before


@pytest.mark.parametrize("keeping", [{"deletes": "keep"}, {"mode": "window", "cursor": "upd"}], ids=["keep", "window"])
@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_a_view_that_marks_deleted_rows_refuses_a_load_that_keeps_them(replica, old, switched, mode, keeping):
    switched("v INT", ["1, 1", "2, 2"], **MODES[mode])
    replica.mysql.run("DELETE FROM t WHERE id = 2; UPDATE t SET v = 5")
    replica.configure(**MODES[mode] | keeping)
    assert all("marks deleted rows" in replica.call("run", *options).text for options in ([], ["--reload"]))
    assert "marks deleted rows" in replica.call("doctor").text
    replica.configure(**MODES[mode]).capture()
    replica.verify(repair=True)
    assert old.rows("SELECT v, _fivetran_deleted FROM old.t ORDER BY id") == [(5, False), (2, True)]


def test_undo_passes_over_a_copy_that_was_retired_after_an_interrupted_switch(replica, old, half_switched):
    assert replica.call("retire", "-t", "OrderLines", "--yes").status == 0
    assert (old.call("--undo").status, old.relations()) == (0, TABLE_IS_BACK)


def test_a_key_that_is_renamed_in_mysql_and_by_hand_in_redshift_keeps_its_name(replica, old, switched):
    switched("v INT", ["1, 10", "9, 90"], **MODES["upsert"])
    replica.mysql.run("ALTER TABLE t RENAME COLUMN id TO uid; INSERT INTO t (uid, v) VALUES (2, 20)")
    assert "rename it in Redshift too" in replica.call("run").text
    old.run(f"ALTER TABLE {replica.target()} RENAME COLUMN id TO uid")
    replica.capture()
    assert old.rows("SELECT id, uid, v FROM old.t ORDER BY v") == [(1, 1, 10), (2, 2, 20), (9, 9, 90)]


@pytest.mark.parametrize("price", [10, "NULL"])
@pytest.mark.parametrize("mode", MODES)
def test_a_column_in_place_of_a_dropped_one_is_no_rename(replica, old, switched, mode, price):
    switched("price INT", [f"1, {price}", f"2, {price}"], **MODES[mode])
    replica.mysql.run("ALTER TABLE t DROP price; ALTER TABLE t ADD stock INT DEFAULT 5")
    replica.capture()
    assert old.rows("SELECT stock, COALESCE(price, 0) = 5 FROM old.t") == [(5, False)] * 2


@pytest.mark.parametrize(
    ("before", "after", "earlier", "later"),
    [
        ("INT", "DOUBLE", 1, 2.5),
        ("INT", "DECIMAL(10,2)", 1, Decimal("2.50")),
        ("INT", "VARCHAR(9)", "1", "A-1"),
        ("INT", "BIGINT UNSIGNED", 1, 2**64 - 1),
        ("TINYINT(1)", "INT", 1, 7),
        ("DATE", "DATETIME", datetime(2020, 1, 1), datetime(2020, 1, 2, 3, 4, 5)),
    ],
)
def test_a_column_that_outgrows_its_old_type_is_shown_whole(replica, old, switched, before, after, earlier, later):
    switched(f"v {before}", [f"1, '{earlier}'", f"9, '{earlier}'"])
    replica.mysql.run(f"ALTER TABLE t MODIFY v {after}; INSERT INTO t (id, v) VALUES (2, '{later}')")
    if replica.call("run").status:  # another kind of type
        assert replica.call("run", "--reload").status == 0
    assert old.rows("SELECT v FROM old.t ORDER BY id") == [(earlier,), (later,), (earlier,)]


@pytest.mark.parametrize(
    "key", ["pk INT AUTO_INCREMENT PRIMARY KEY", "tenant INT DEFAULT 1, ADD PRIMARY KEY (tenant, id)"]
)
def test_each_deleted_row_comes_once_after_the_key_changes(replica, lines, key):
    (old := lines()).switch()
    replica.mysql.run("INSERT INTO OrderLines (id, buyerMail) VALUES (3, 'back')")
    replica.mysql.run("DELETE FROM OrderLines WHERE id = 2")
    replica.capture()
    replica.mysql.run(f"ALTER TABLE OrderLines DROP PRIMARY KEY, ADD {key}")
    assert replica.call("run", "--reload").status == 0
    assert old.rows(LINES) == [
        (1, "ada@x.org", False),
        (2, "bob@x.org", True),
        (3, "back", False),
        (4, "dee@x.org", True),
    ]


def test_a_name_that_mysql_uses_again_shows_the_new_column_and_erase_finds_the_old(replica, old, switched):
    switched("mail VARCHAR(30)", ["1, 'ada'", "2, 'bob'"])
    for change in ("RENAME COLUMN id TO legacy", "ADD id INT DEFAULT 5"):
        replica.mysql.run(f"ALTER TABLE t {change}")
        replica.capture()
    replica.mysql.run("DELETE FROM t WHERE legacy = 1")
    assert replica.call("erase", "-t", "t", "--key", "legacy=1", "--yes").status == 0
    assert old.rows("SELECT id, legacy FROM old.t") == [(5, 2)]
    assert old.rows("SELECT mail FROM old._rowferry_old_t") == [("bob",)]


def test_a_second_switch_shows_what_the_first_had_come_to_show(replica, old, switched):
    switched("a INT", ["1, 5"])
    replica.mysql.run("ALTER TABLE t ADD b INT DEFAULT 1, RENAME COLUMN a TO c")
    replica.capture()
    old.report(undo=True)
    old.switch()
    assert old.rows("SELECT a, b, c FROM old.t") == [(5, 1, 5)]


def test_a_view_of_versions_refuses_a_load_without_history(replica, old):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(9)); INSERT INTO t VALUES (1, 'a')")
    times = ", ".join(f"_fivetran_{each} TIMESTAMP" for each in ("start", "end", "synced"))
    old.run(f"CREATE TABLE old.t (id INT, v VARCHAR(256), _fivetran_active BOOLEAN, {times})")
    old.run(f"INSERT INTO old.t VALUES (1, 'a', TRUE, '2026-01-01', '9999-12-31', '{SYNCED}')")
    replica.configure(mode="binlog", history=True).capture()
    old.switch()
    replica.mysql.run("UPDATE t SET v = 'b'")
    done = replica.configure(mode="binlog").call("run")
    assert (done.status, "Set `history: true` again" in done.text) == (2, True)
    replica.configure(mode="binlog", history=True).capture()
    assert old.rows("SELECT v FROM old.t WHERE _fivetran_active") == [("b",)]


def test_status_fails_for_the_view_of_a_copy_that_is_no_longer_loaded_and_undo_reaches_it(replica, lines):
    (old := lines()).switch()
    lines(target="lines2")
    done = replica.call("status")
    assert (done.status, f"The view {old.schema}.order_lines still shows them" in done.out) == (1, True)
    old.report(undo=True)
    assert (old.relations(), replica.call("status").status) == (TABLE_IS_BACK, 0)


def test_undo_says_so_if_the_readers_went_with_the_view(lines):
    (old := lines()).switch()
    old.run("DROP VIEW old.order_lines")
    assert ("Grant them again" in old.call("--undo").out, old.relations()) == (True, TABLE_IS_BACK)


def test_an_ordinary_view_that_is_made_after_the_switch_stays_right_or_stops_the_load(replica, lines):
    (old := lines()).switch()
    old.run("CREATE VIEW old.prices AS SELECT id, unit_price FROM old.order_lines WHERE NOT _fivetran_deleted")
    for old_name, new in (("unitPrice", "net"), ("net", "gross")):
        replica.mysql.run(f"ALTER TABLE OrderLines RENAME COLUMN {old_name} TO {new}; UPDATE OrderLines SET {new} = id")
        replica.capture()
    assert old.rows("SELECT * FROM old.prices ORDER BY 1") == [(1, 1), (2, 2)]
    assert old.relations().keys() == {"order_lines", "_rowferry_old_order_lines", "prices"}
    replica.mysql.run("ALTER TABLE OrderLines MODIFY buyerMail VARCHAR(500)")
    assert f"{old.schema}.prices is bound to it" in replica.call("run").text
    old.report(undo=True)
    assert old.rows("SELECT * FROM old.prices ORDER BY 1") == [(1, 1.1), (2, 2.2), (4, 4.4)]


def test_a_superuser_may_switch_only_what_the_loader_can_keep_up(replica, old, lines, loader):
    role, name = unique_name("role"), loader.name
    replica.configure({"OrderLines": {"mode": "binlog"}})
    old.run(
        f"CREATE SCHEMA {replica.warehouse.schema} AUTHORIZATION {name}; GRANT ALL ON SCHEMA {old.schema} TO {name}"
    )
    old.run(f"CREATE ROLE {role}; GRANT SELECT ON old.order_lines TO ROLE {role}")
    assert replica.call("run", env=loader.env).status == 0
    with pytest.raises(TakeoverRefusedError, match="SYSLOG ACCESS UNRESTRICTED"):
        old.switch()
    old.run(f"ALTER USER {name} SYSLOG ACCESS UNRESTRICTED")
    old.switch()
    replica.mysql.run("ALTER TABLE OrderLines ADD n INT DEFAULT 1")
    old.run(f"REVOKE CREATE ON SCHEMA {old.schema} FROM {name}")
    assert "GRANT USAGE, CREATE" in replica.call("run", env=loader.env).text
    old.run(f"GRANT CREATE ON SCHEMA {old.schema} TO {name}")
    assert replica.call("run", env=loader.env).status == 0
    assert old.rows("SELECT SUM(n) FROM old.order_lines") == [(2,)]

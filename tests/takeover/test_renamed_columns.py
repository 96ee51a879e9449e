"""A view follows a renamed column, in live and past rows."""

import pytest

from tests.takeover.migrations import alter, delete, repair
from tests.takeover.old_tools import MODES, TOOLS, UPD

FIVETRAN = TOOLS["fivetran"]


@pytest.mark.parametrize("mode", MODES)
def test_a_renamed_column_keeps_its_name_and_one_that_was_left_out_stays_out(replica, old, switched, mode):
    switched(
        "price INT, ssn VARCHAR(9)", ["1, 10, 's'", "2, 20, 's'", "3, 30, 's'", "9, 90, 's'"], "ssn", **MODES[mode]
    )
    replica.mysql.run("ALTER TABLE t RENAME COLUMN price TO net, RENAME COLUMN ssn TO natid")
    replica.mysql.run("UPDATE t SET net = 11 WHERE id = 1")
    replica.capture()
    replica.mysql.run("UPDATE t SET net = NULL WHERE id = 2")
    replica.capture()
    assert old.rows("SELECT price, net FROM old.t ORDER BY id") == [(11, 11), (None, None), (30, 30), (90, 90)]
    assert "natid" not in dict(old.columns("t"))


@pytest.mark.parametrize("switch_after", [0, 1, None], ids=["renamed while switched", "and while undone", "before"])
@pytest.mark.parametrize("mode", MODES)
def test_a_column_that_was_renamed_before_the_switch_stays_current(replica, old, mode, switch_after):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, n INT)")
    replica.mysql.run("INSERT INTO t (id, n) VALUES (1, 1), (2, 2), (8, 8), (9, 9)")
    old.load(FIVETRAN, "t")
    replica.mysql.run("DELETE FROM t WHERE id = 9")
    replica.configure(**MODES[mode]).capture()
    if switch_after is not None:
        old.switch()
    for step, change in enumerate(["n TO amount", "amount TO qty"]):
        replica.mysql.run(f"ALTER TABLE t RENAME COLUMN {change}")
        replica.capture()
        if step == switch_after:
            old.report(undo=True)
    old.switch()
    replica.mysql.run("UPDATE t SET qty = 11 WHERE id = 1; INSERT INTO t (id, qty) VALUES (3, 3)")
    replica.capture()
    assert old.rows("SELECT n, qty FROM old.t ORDER BY id") == [(each, each) for each in (11, 2, 3, 8, 9)]


@pytest.mark.parametrize("mode", MODES)
def test_a_column_that_replaced_another_before_the_switch_is_not_shown_for_it(replica, old, mode):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, price INT); INSERT INTO t VALUES (DEFAULT, 1, 10)")
    old.load(FIVETRAN, "t")
    replica.configure(**MODES[mode]).capture()
    replica.mysql.run("ALTER TABLE t DROP price; ALTER TABLE t ADD stock INT DEFAULT 5")
    old.switch()
    assert old.rows("SELECT COALESCE(price, 10) FROM old.t") == [(10,)]


@pytest.mark.parametrize("mode", MODES)
def test_a_new_columns_default_is_not_taken_for_anothers_common_value(replica, old, switched, mode):
    switched("was INT, secret INT", ["1, 0, 0", "2, 0, 0", "3, 1, 1"], "secret", **MODES[mode])
    replica.configure(**MODES[mode], include=["is_new"])
    alter(replica, "DROP was; ALTER TABLE t ADD is_new INT DEFAULT 0")
    assert old.rows("SELECT was, is_new FROM old.t WHERE id = 3") == [(1, 0)]


def test_one_equal_value_among_nulls_is_no_rename(replica, old, switched):
    switched("was INT", ["1, 1", "2, 2", "3, 3"], **MODES["upsert"])
    alter(replica, "DROP was; ALTER TABLE t ADD is_new INT; UPDATE t SET is_new = 1 WHERE id = 1")
    replica.mysql.run("UPDATE t SET is_new = 7")
    replica.capture()
    assert old.rows("SELECT was FROM old.t ORDER BY id") == [(1,), (2,), (3,)]


@pytest.mark.parametrize("is_switched_again", [False, True])
@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_two_columns_keep_their_own_past_when_one_takes_the_others_name(
    replica, old, switched, mode, is_switched_again
):
    switched("a INT, b INT", ["1, 1, 10", "2, 2, 20", "3, 3, NULL", "4, 4, 40"], **MODES[mode])
    delete(replica, "id > 2")
    alter(replica, "DROP a", "RENAME COLUMN b TO a")
    if is_switched_again:
        old.report(undo=True)
        old.switch()
    alter(replica, "RENAME COLUMN a TO c")
    assert old.rows("SELECT a, b FROM old.t WHERE id > 1 ORDER BY id") == [(20, 20), (3, None), (4, 40)]


def test_a_name_that_returns_brings_back_no_earlier_value(replica, old, switched):
    switched("price INT", ["1, 10", "2, 20", "3, 30", "9, 90"], **MODES["upsert"])
    alter(replica, "RENAME COLUMN price TO net")
    replica.mysql.run("UPDATE t SET net = NULL WHERE id = 2")
    replica.capture()
    delete(replica, "id = 2")
    alter(replica, "RENAME COLUMN net TO price")
    assert old.rows("SELECT price, net FROM old.t ORDER BY id") == [(each, each) for each in (10, None, 30, 90)]


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(
    ("tool", "options"),
    [
        ("dms", {"mode": "window", "cursor": "at"}),
        ("dms", MODES["upsert"] | {"deletes": "keep"}),
        ("fivetran", MODES["upsert"] | {"deletes": "flag"}),
        ("fivetran", MODES["upsert"]),
    ],
    ids=["window", "keep", "flag", "archive"],
)
def test_a_rename_is_followed_though_mysql_has_lost_most_rows(replica, old, tool, options, when):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, at DATETIME NOT NULL, n INT)")
    rows = (f"(DEFAULT, {id}, '2026-01-01' + INTERVAL {id} HOUR, {id})" for id in range(1, 301))
    replica.mysql.run(f"INSERT INTO t VALUES {', '.join(rows)}")
    old.load(TOOLS[tool], "t")
    replica.configure(**options).capture()
    if when == "after":
        old.switch()
    replica.mysql.run("DELETE FROM t WHERE id <= 290")
    alter(replica, "RENAME COLUMN n TO qty")
    repair(replica)
    old.switch()
    replica.mysql.run("INSERT INTO t VALUES (DEFAULT, 301, NOW() - INTERVAL 1 HOUR, 301)")
    replica.capture()
    assert old.rows("SELECT COUNT(*) FROM old.t WHERE n = id AND qty = id") == [(301,)]


def test_a_table_with_no_key_is_followed_through_the_reload_that_a_rename_takes(replica, old):
    replica.mysql.run("CREATE TABLE t (n INT, k INT); INSERT INTO t VALUES (1, 1), (2, 2)")
    old.load(TOOLS["dms"], "t")
    replica.configure(mode="replace").capture()
    old.switch()
    replica.mysql.run("ALTER TABLE t RENAME COLUMN n TO qty")
    assert replica.call("run", "--reload").status == 0
    assert old.rows("SELECT n, qty FROM old.t ORDER BY k") == [(1, 1), (2, 2)]


def test_a_masked_column_in_place_of_one_of_another_type_is_no_rename(replica, old):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, was INT); INSERT INTO t VALUES (DEFAULT, 1, 5)")
    old.load(FIVETRAN, "t")
    replica.configure(cursor="upd").capture()
    replica.mysql.run("ALTER TABLE t DROP was, ADD phone VARCHAR(20) DEFAULT 'abc'")
    replica.configure(cursor="upd", mask={"phone": "null"}, include=["was"]).capture()
    old.switch()
    assert old.rows("SELECT was FROM old.t") == [(5,)]


def test_a_rename_leaves_nothing_to_repair_but_the_deletes_in_a_table_with_history(replica, old):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, n INT); INSERT INTO t (id, n) VALUES (1, 1), (2, 2)")
    old.load(FIVETRAN, "t")
    replica.configure(cursor="upd", history=True).capture()
    old.switch()
    replica.mysql.run("DELETE FROM t WHERE id = 2")
    alter(replica, "RENAME COLUMN n TO qty")
    repair(replica)
    assert replica.verify().outcome == "match"
    assert old.rows("SELECT n, _fivetran_deleted FROM old.t ORDER BY id") == [(1, False), (2, True)]
    assert old.rows(f"SELECT n, qty FROM {replica.companion('history')} WHERE id = 2") == [(2, None)]


@pytest.mark.parametrize("mode", MODES)
def test_a_renamed_key_keeps_its_name_also_through_a_reload(replica, old, switched, mode):
    switched("price INT, ssn INT", ["1, 10, 5", "2, 20, 6"], "ssn", **MODES[mode])
    replica.mysql.run("ALTER TABLE t RENAME COLUMN id TO pk")
    assert replica.call("run", *["--reload"] * (mode != "binlog")).status == 0
    assert old.rows("SELECT id, pk FROM old.t ORDER BY price") == [(1, 1), (2, 2)]


@pytest.mark.parametrize("deletes", ["archive", "flag"])
def test_a_row_that_changed_and_left_between_a_rename_and_the_switch_has_its_last_value(replica, old, deletes):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, n INT); INSERT INTO t (id, n) VALUES (1, 1), (2, 2)")
    old.load(FIVETRAN, "t")
    replica.configure(cursor="upd", deletes=deletes).capture()
    alter(replica, "RENAME COLUMN n TO qty", "COMMENT 'x'; UPDATE t SET qty = 22 WHERE id = 2")
    delete(replica, "id = 2")
    old.switch()
    assert old.rows("SELECT n FROM old.t ORDER BY id") == [(1,), (22,)]


def test_a_whole_number_is_followed_as_it_is_renamed_and_gains_a_fraction(replica, old, switched):
    switched("price INT", ["1, 0", "2, 20"], **MODES["upsert"])
    alter(replica, "CHANGE price net DECIMAL(12,2)", "COMMENT 'x'; INSERT INTO t (id, net) VALUES (3, 0.5)")
    assert old.rows("SELECT price FROM old.t ORDER BY id") == [(0,), (20,), (0.5,)]


@pytest.mark.parametrize("mode", MODES)
def test_a_hashed_column_is_followed(replica, old, switched, mode, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret of some length")
    switched("mail VARCHAR(20)", ["1, 'a'", "2, 'b'"], **MODES[mode], mask={"mail": "hash"})
    before = old.rows(shown := "SELECT mail FROM old.t ORDER BY id")
    replica.mysql.run("ALTER TABLE t RENAME COLUMN mail TO email; INSERT INTO t (id, email) VALUES (3, 'a')")
    replica.configure(**MODES[mode], mask={"email": "hash"}).capture()
    assert old.rows(shown) == [*before, before[0]]


@pytest.mark.parametrize("how", ["upsert", "binlog", "follow"])
def test_the_next_run_mends_the_view_after_a_column_is_dropped_by_hand(replica, old, switched, how):
    switched("price INT, k INT", ["1, 10, 1"], **MODES.get(how, MODES["binlog"]))
    replica.mysql.run("ALTER TABLE t DROP k")
    assert "run again at once" in replica.call("run").text
    follower = replica.follower() if how == "follow" else None
    if follower:
        follower.advance()
    old.run(f"ALTER TABLE {replica.target()} DROP COLUMN k")
    assert (status := replica.call("status")).status == 1 and "a column was changed by hand" in status.text
    if follower:
        replica.follower().advance()  # which plans anew, as the first would within minutes
    else:
        replica.capture()
    assert (old.rows("SELECT price, k FROM old.t"), replica.call("status").status) == ([(10, None)], 0)
    if follower:
        replica.mysql.run("UPDATE t SET price = 11")
        follower.advance()
        assert old.rows("SELECT price FROM old.t") == [(11,)]


def test_a_column_is_followed_though_its_old_name_was_dropped_from_our_copy_before_the_switch(replica, old):
    replica.mysql.run(
        f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, unitPrice INT); INSERT INTO t VALUES (DEFAULT, 1, 5)"
    )
    old.load(FIVETRAN, "t")
    replica.configure(cursor="upd").capture()
    alter(replica, "RENAME COLUMN unitPrice TO net")
    old.run(f"ALTER TABLE {replica.target()} DROP COLUMN unitprice")
    old.switch()
    assert old.rows("SELECT unit_price FROM old.t") == [(5,)]


@pytest.mark.parametrize("when", ["before", "after"])
def test_a_status_is_followed_though_all_rows_have_settled_on_one_value(replica, old, when):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, status TEXT)")
    replica.mysql.run("INSERT INTO t (id, status) VALUES (1, 'done'), (2, 'done'), (3, 'pending')")
    old.load(FIVETRAN, "t")
    replica.configure(cursor="upd").capture()
    if when == "after":
        old.switch()
    alter(replica, "RENAME COLUMN status TO state; UPDATE t SET state = 'done'")
    old.switch()
    assert old.rows("SELECT DISTINCT status FROM old.t") == [("done",)]


def test_a_current_version_has_no_value_that_became_null_with_the_rename(replica, old, switched):
    switched("price INT", ["1, 10", "2, 20", "3, 30"], mode="replace", history=True)
    alter(replica, "RENAME COLUMN price TO net; UPDATE t SET net = NULL, upd = upd WHERE id = 1")
    assert old.rows("SELECT price FROM old.t WHERE _fivetran_active ORDER BY id") == [(None,), (20,), (30,)]


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("deletes", ["archive", "flag", "keep"])
def test_a_deleted_row_has_its_last_value_whichever_side_of_a_rename_that_was_read(replica, old, deletes, when):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, n INT)")
    replica.mysql.run(f"INSERT INTO t (id, n) VALUES {', '.join(f'({id}, {id})' for id in range(1, 7))}")
    old.load(FIVETRAN, "t")
    later = "archive" if deletes == "keep" else deletes
    replica.configure(cursor="upd", deletes=deletes if when == "before" else later).capture()
    if when == "after":
        old.switch()
    replica.mysql.run("DELETE FROM t WHERE id IN (1, 2)")  # which no poll notices
    alter(replica, "RENAME COLUMN n TO qty", "COMMENT 'x'; UPDATE t SET qty = NULL WHERE id = 3")
    replica.configure(cursor="upd", deletes=later)
    delete(replica, "id = 3")
    replica.mysql.run("INSERT INTO t (id, qty) VALUES (2, NULL)")
    replica.capture()
    old.switch()
    assert old.rows("SELECT n, qty FROM old.t WHERE id < 5 ORDER BY id") == [(n, n) for n in (1, None, None, 4)]


@pytest.mark.parametrize("deletes", ["archive", "flag"])
def test_a_row_whose_delete_is_noticed_after_one_column_took_anothers_name_keeps_both(replica, old, switched, deletes):
    switched("a INT, b INT", ["1, 1, 10", "2, 2, 20", "3, 3, 30", "4, 4, NULL"], cursor="upd", deletes=deletes)
    alter(replica, "DROP a")
    replica.mysql.run("DELETE FROM t WHERE id > 2")
    alter(replica, "RENAME COLUMN b TO a")
    repair(replica)
    assert old.rows("SELECT a, b FROM old.t WHERE id > 1 ORDER BY id") == [(20, 20), (3, 30), (4, None)]


def test_status_knows_that_a_view_of_versions_reads_only_the_history(replica, old, switched):
    switched("price INT, k INT", ["1, 10, 1"], mode="binlog", history=True)
    alter(replica, "DROP k")
    for table, status in ((replica.target(), 0), (replica.companion("history"), 1)):
        old.run(f"ALTER TABLE {table} DROP COLUMN k")
        assert replica.call("status").status == status


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("place", ["k", "upd"], ids=["in its place", "elsewhere"])
def test_a_column_is_followed_though_it_moves_as_another_of_its_kind_arrives(replica, old, place, when):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, j INT, k INT, note TEXT)")
    replica.mysql.run("INSERT INTO t (id, note) VALUES (1, 'a'), (2, 'b')")
    old.load(FIVETRAN, "t")
    replica.configure(cursor="upd").capture()
    if when == "after":
        old.switch()
    alter(replica, f"CHANGE note remark TEXT AFTER id, ADD extra TEXT AFTER {place}")
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET remark = 'new' WHERE id = 1")
    assert old.rows("SELECT note FROM old.t ORDER BY id") == [("new",), ("b",)]


def test_a_second_switch_follows_a_logged_rename_and_then_an_unlogged_one(replica, old, switched):
    switched("note TEXT", ["1, 'a'", "2, 'b'"])
    alter(replica, "RENAME COLUMN note TO remark")
    replica.configure(**MODES["upsert"]).capture()
    alter(replica, "RENAME COLUMN remark TO memo")
    old.report(undo=True)
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET memo = 'new' WHERE id = 1")
    assert old.rows("SELECT note FROM old.t ORDER BY id") == [("new",), ("b",)]


@pytest.mark.parametrize("mode", MODES)
def test_a_new_name_that_was_held_back_is_followed_once_it_is_included(replica, old, switched, mode):
    switched("code TEXT", ["1, 'a'", "2, 'b'", "9, 'i'"], **MODES[mode])
    alter(replica, "RENAME COLUMN code TO api_token")
    replica.configure(**MODES[mode], include=["api_token"]).capture()
    alter(replica, "COMMENT 'x'; UPDATE t SET api_token = 'new' WHERE id = 1")
    assert old.rows("SELECT code FROM old.t WHERE id < 9 ORDER BY id") == [("new",), ("b",)]

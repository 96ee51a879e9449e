"""`renamed` makes an old column of the view go on under a new name, and takes nothing from its past."""

import pytest

from tests.takeover.migrations import alter, delete, repair
from tests.takeover.old_tools import MODES, TOOLS, UPD

UPSERT = MODES["upsert"]
in_each_mode = pytest.mark.parametrize("mode", ["binlog", "upsert"])
around_the_switch = pytest.mark.parametrize("when", ["before", "after"])


def shown(old, column):
    return [value for (value,) in old.rows(f"SELECT {column} FROM old.t ORDER BY id")]


@around_the_switch
def test_the_old_table_has_both_names(replica, old, switched, when):
    switched("price INT, net INT", ["1, 10, 10", "2, 20, 20", "9, 90, 0"], when=when)
    alter(replica, "DROP price")
    replica.configure(mode="binlog", renamed={"price": "net"}).capture()
    old.switch()
    alter(replica, "ADD other TEXT; UPDATE t SET net = 11 WHERE id = 1")
    assert (shown(old, "price"), shown(old, "net")) == ([11, 20, 90], [11, 20, 0])


def test_the_rename_came_before_our_first_copy(replica, old):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, dueDay TEXT)")
    replica.mysql.run("INSERT INTO t (id, dueDay) VALUES (1, 'a'), (2, 'b')")
    old.load(TOOLS["fivetran"], "t")
    replica.mysql.run(
        "DELETE FROM t WHERE id = 2; ALTER TABLE t CHANGE dueDay deadline TEXT; UPDATE t SET deadline = 'z'"
    )
    replica.configure(**UPSERT, renamed={"dueDay": "deadline"}).capture()
    old.switch()
    assert shown(old, "due_day") == ["z", "b"]


@around_the_switch
def test_a_delete_from_before_the_move_is_noticed_after_it(replica, old, switched, when):
    switched("price INT", ["1, 10", "2, 20", "3, 30"], when=when, **UPSERT)
    replica.mysql.run("DELETE FROM t WHERE id = 3")
    alter(replica, "ADD net INT", "COMMENT 'x'; UPDATE t SET net = price + 1", "DROP price")
    replica.configure(**UPSERT, renamed={"price": "net"}).capture()
    delete(replica, "id = 2")
    old.switch()
    assert shown(old, "price") == [11, 21, 30]


@around_the_switch
@pytest.mark.parametrize(("type", "value"), [("INT", 30), ("VARCHAR(9)", "thirty")])
def test_a_delete_from_before_the_new_column_was_filled_is_noticed_late(replica, old, switched, when, type, value):
    switched(f"price {type}", [f"{id}, {value!r}" for id in (1, 2, 3)], when=when, **UPSERT)
    alter(replica, f"ADD net {type} NOT NULL")
    replica.mysql.run("DELETE FROM t WHERE id = 3")
    alter(replica, "COMMENT 'x'; UPDATE t SET net = price", "DROP price")
    replica.configure(**UPSERT, renamed={"price": "net"}).capture()
    repair(replica)
    old.switch()
    assert shown(old, "price") == [value] * 3


@in_each_mode
@pytest.mark.parametrize("history", [False, True])
def test_the_new_columns_default_replaces_no_past_value(replica, old, switched, mode, history):
    switched("price INT", ["1, 10", "2, 20", "3, 30"], history=history, **MODES[mode])
    alter(replica, "ADD net INT NOT NULL DEFAULT 0")
    delete(replica, "id = 3")
    alter(replica, "COMMENT 'x'; UPDATE t SET net = price", "DROP price")
    replica.configure(**MODES[mode], history=history, renamed={"price": "net"}).capture()
    assert old.rows("SELECT DISTINCT id, price FROM old.t ORDER BY id") == [(1, 10), (2, 20), (3, 30)]


@pytest.mark.parametrize(
    ("was", "value", "now", "fill"),
    [
        ("VARCHAR(20)", "'cancelled'", "INT", "id"),
        ("VARCHAR(40)", "'a rather long remark, really'", "VARCHAR(5)", "'ok'"),
        ("DECIMAL(10,4)", "1.2345", "DECIMAL(10,2)", "was"),
        ("FLOAT", "1.125", "DECIMAL(10,2)", "was"),
        ("DATETIME", "'2020-01-01 12:30:00'", "DATE", "DATE(was)"),
    ],
)
def test_past_values_outlast_a_narrower_type(replica, old, switched, was, value, now, fill):
    switched(f"was {was}", [f"{id}, {value}" for id in (1, 2, 3, 9)])
    delete(replica, "id = 3")
    past = shown(old, "was")[2:]
    alter(replica, f"ADD new {now}; UPDATE t SET new = {fill}", "DROP was")
    types = dict(old.columns("t"))
    replica.configure(mode="binlog", renamed={"was": "new"}).capture()
    assert (shown(old, "was")[2:], dict(old.columns("t"))["new"]) == (past, types["new"])
    assert shown(old, "was")[0] not in (None, past[0])


@pytest.mark.parametrize(("when", "is_undone"), [("after", False), ("after", True), ("before", True)])
def test_a_wrong_line_is_corrected(replica, old, switched, when, is_undone):
    switched("price INT", ["1, 10", "2, 20", "9, 90"], when=when, **UPSERT)
    alter(replica, "ADD net INT, ADD gross INT; UPDATE t SET net = price + 1, gross = 2 * price", "DROP price")
    replica.configure(**UPSERT, renamed={"price": "gross"}).capture()
    old.switch()
    if is_undone:
        old.report(undo=True)
    replica.configure(**UPSERT, renamed={"price": "net"}).capture()
    old.switch()
    assert (shown(old, "price"), shown(old, "gross")) == ([11, 21, 90], [20, 40, None])


def test_a_line_overrules_a_wrong_guess(replica, old, switched):
    switched("was INT, k TEXT", [f"{id}, 0, 'k'" for id in range(10, 30)], **UPSERT)
    alter(replica, "ADD meant INT DEFAULT 0", "DROP was, ADD other INT DEFAULT 0 AFTER id")
    replica.configure(**UPSERT, renamed={"was": "meant"})
    alter(replica, "COMMENT 'x'; UPDATE t SET meant = 1, other = 99")
    assert old.rows("SELECT DISTINCT was, other FROM old.t") == [(1, 99)]


@around_the_switch
@pytest.mark.parametrize("lines", [{"a": "b", "b": "c"}, {"a": "c"}], ids=["each step", "the last name"])
def test_two_renames_are_declared_at_once(replica, old, switched, when, lines):
    switched("a INT, k TEXT", [f"{id}, {id}0, 'k'" for id in (1, 2, 3, 4, 9)], when=when, **UPSERT)
    delete(replica, "id = 3")
    alter(replica, "CHANGE a b INT; UPDATE t SET b = b + 1")
    delete(replica, "id = 4")
    alter(replica, "CHANGE b c INT; UPDATE t SET c = c + 1")
    replica.configure(**UPSERT, renamed=lines).capture()
    old.switch()
    assert shown(old, "a") == [12, 22, 30, 41, 90]


@around_the_switch
def test_the_old_name_was_renamed_before_it_was_dropped(replica, old, switched, when):
    switched("price INT", ["1, 10", "2, 20", "9, 90"], when=when)
    alter(replica, "ADD net INT; UPDATE t SET net = price + 1", "RENAME COLUMN price TO unused", "DROP unused")
    replica.configure(mode="binlog", renamed={"price": "net"}).capture()
    old.switch()
    assert shown(old, "price") == [11, 21, 90]
    replica.configure(mode="binlog", exclude=["net"]).capture()
    assert shown(old, "price") == [None] * 3


def test_hiding_a_new_name_that_has_left_too_hides_the_old(replica, old, switched):
    switched("phone TEXT, k INT", ["1, '555-1', 1", "2, '555-2', 2", "9, '555-9', 9"], **UPSERT)
    alter(replica, "RENAME COLUMN phone TO mobile", "DROP mobile")
    replica.configure(**UPSERT, renamed={"phone": "mobile"}, exclude=["mobile"]).capture()
    assert shown(old, "COALESCE(phone, mobile)") == [None] * 3


@pytest.mark.parametrize("keeps_line", [False, True])
def test_erase_searches_the_old_name(replica, old, switched, keeps_line):
    switched("email TEXT, contact TEXT", ["1, 'a@x', NULL", "2, 'b@x', NULL", "9, 'z@x', NULL"], **UPSERT)
    alter(replica, "COMMENT 'x'; UPDATE t SET contact = UPPER(email)", "DROP email")
    replica.configure(**UPSERT, renamed={"email": "contact"}).capture()
    if keeps_line:
        old.report(undo=True)
        alter(replica, "COMMENT 'x'; DELETE FROM t WHERE id = 2")
        repair(replica)
    else:
        replica.configure(**UPSERT).capture()
    assert replica.call("erase", "-t", "t", f"--key=contact={'b' if keeps_line else 'z'}@x", "--yes").status == 0
    assert replica.warehouse.rows(f"SELECT id FROM {replica.companion('deleted')}") == []


@around_the_switch
@pytest.mark.parametrize(
    ("line", "said"), [({"net": "price"}, "write the old name first"), ({"prise": "net"}, "`renamed` has prise")]
)
def test_a_line_that_cannot_work_is_named(replica, old, switched, when, line, said):
    switched("price INT", ["1, 10", "2, 20"], when=when, **UPSERT)
    alter(replica, "ADD net INT; UPDATE t SET net = price", "DROP price")
    ran = replica.configure(**UPSERT, renamed=line).call("run")
    assert said in (old.call() if when == "before" else ran).text


@pytest.mark.parametrize(("mode", "is_copied_first"), [("binlog", True), ("upsert", False)])
def test_only_the_old_table_has_both_names(replica, old, mode, is_copied_first):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, email TEXT)")
    replica.mysql.run("INSERT INTO t (id, email) VALUES (1, 'a@x'), (9, 'z@x')")
    old.load(TOOLS["fivetran"], "t").run("ALTER TABLE old.t ADD contact VARCHAR(256)")
    old.run("UPDATE old.t SET contact = email WHERE id = 1")
    replica.mysql.run("DELETE FROM t WHERE id = 9")
    if is_copied_first:
        replica.configure(**MODES[mode]).capture()
    replica.mysql.run("ALTER TABLE t RENAME COLUMN email TO contact; UPDATE t SET contact = 'new@x'")
    replica.configure(**MODES[mode], renamed={} if is_copied_first else {"email": "contact"}).capture()
    old.switch()
    assert shown(old, "email") == shown(old, "contact") == ["new@x", "z@x"]
    assert replica.call("erase", "-t", "t", "--key=contact=z@x", "--yes").status == 0
    assert shown(old, "id") == [id for (id,) in old.rows("SELECT id FROM old._rowferry_old_t")] == [1]


@around_the_switch
def test_the_old_name_had_passed_to_a_column_of_another_type(replica, old, switched, when):
    switched("price INT", ["1, 10", "2, 20"], when=when)
    alter(replica, "RENAME COLUMN price TO unused", "ADD price BIGINT; UPDATE t SET price = unused", "DROP unused")
    alter(replica, "ADD net INT; UPDATE t SET net = price + 1", "DROP price")
    replica.configure(mode="binlog", renamed={"price": "net"}).capture()
    old.switch()
    assert shown(old, "price") == [11, 21]


@around_the_switch
def test_a_value_that_was_cleared_after_the_move_does_not_return_with_a_delete(replica, old, switched, when):
    switched("phone TEXT", ["1, 'p1'", "2, 'p2'"], when=when, **UPSERT)
    alter(replica, "ADD mobile TEXT; UPDATE t SET mobile = phone", "DROP phone")
    replica.configure(**UPSERT, renamed={"phone": "mobile"}).capture()
    alter(replica, "COMMENT 'x'; UPDATE t SET mobile = NULL WHERE id = 2")
    delete(replica, "id = 2")
    old.switch()
    assert shown(old, "phone") == ["p1", None]


def test_hiding_a_third_name_reaches_the_first_at_once(replica, old, switched):
    switched("email TEXT, k INT", ["1, 'a@x', 1", "2, 'b@x', 1", "9, 'z@x', 1"], **UPSERT)
    alter(replica, "ADD contact TEXT; UPDATE t SET contact = UPPER(email)", "DROP email")
    replica.configure(**UPSERT, renamed={"email": "contact"}).capture()
    alter(replica, "RENAME COLUMN contact TO mail")
    replica.configure(**UPSERT, renamed={"email": "contact"}, exclude=["mail"]).capture()
    assert shown(old, "email") == [None] * 3


@pytest.mark.parametrize(
    ("was", "value", "now", "live", "past", "history"),
    [
        ("INT", "90", "INT", "5", "0", False),
        ("DECIMAL(10,2)", "9.99", "INT", "5", "NULL", False),
        ("VARCHAR(20)", "'cancelled'", "INT", "5", "NULL", True),
        ("DATETIME", "'2020-01-01 12:30:00'", "DATE", "'2020-02-02'", "NULL", False),
    ],
)
def test_a_move_from_before_our_first_copy_keeps_each_names_past(replica, old, was, value, now, live, past, history):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, was {was}, new {now})")
    replica.mysql.run(f"INSERT INTO t (id, was, new) VALUES (1, {value}, {live}), (9, {value}, {past})")
    old.load(TOOLS["fivetran"], "t").run("UPDATE old.t SET _fivetran_deleted = TRUE WHERE id = 9")
    deleted = "SELECT was, new FROM old.t WHERE id = 9"
    before, entry = old.rows(deleted), {"mode": "binlog", "history": history, "renamed": {"was": "new"}}
    replica.mysql.run("DELETE FROM t WHERE id = 9; ALTER TABLE t DROP was")
    replica.configure(**entry).capture()
    old.switch()
    assert old.rows(deleted) == before
    old.report(undo=True)
    old.switch()
    alter(replica, "ADD other INT")
    assert old.rows(deleted) == before
    assert shown(old, "was")[0] not in (None, before[0][0])
    replica.configure(mode="binlog", history=history, exclude=["new"]).capture()
    assert replica.warehouse.rows(f"SELECT was, new FROM {replica.companion('deleted')}") == [(None, None)]


@around_the_switch
def test_a_line_spans_a_rename_and_a_later_move(replica, old, switched, when):
    switched("a INT, k TEXT", [f"{id}, {id}0, 'k'" for id in (1, 2, 3, 9)], when=when, **UPSERT)
    alter(replica, "RENAME COLUMN a TO b", "COMMENT 'x'; UPDATE t SET b = 33 WHERE id = 3")
    delete(replica, "id = 3")
    alter(replica, "ADD c INT; UPDATE t SET c = b + 1", "DROP b")
    replica.configure(**UPSERT, renamed={"a": "c"}).capture()
    old.switch()
    assert shown(old, "a") == [11, 21, 33, 90]


def test_a_line_passes_over_a_stranger_that_took_the_old_names_place(replica, old, switched):
    switched("a INT", ["1, 10", "2, 20"], **UPSERT)
    alter(replica, "DROP a, ADD stranger INT DEFAULT 7", "ADD c INT; UPDATE t SET c = id")
    replica.configure(**UPSERT, renamed={"a": "c"}).capture()
    assert shown(old, "a") == [1, 2]


@pytest.mark.parametrize(("mode", "history"), [("binlog", False), ("upsert", True)])
def test_a_row_that_was_deleted_before_the_new_column_was_filled(replica, old, switched, mode, history):
    switched("price INT", ["1, 10", "2, 20", "3, 30"], history=history, **MODES[mode])
    replica.mysql.run("ALTER TABLE t ADD net INT NOT NULL")
    if history:
        replica.capture()
    replica.mysql.run("DELETE FROM t WHERE id = 3; UPDATE t SET net = price; ALTER TABLE t DROP price")
    replica.configure(**MODES[mode], history=history, renamed={"price": "net"}).capture()
    repair(replica)
    assert old.rows("SELECT DISTINCT id, price FROM old.t ORDER BY id") == [(1, 10), (2, 20), (3, 30)]


def test_a_change_to_polling_brings_no_value_from_before_the_move_back(replica, old, switched):
    switched("price INT", ["1, 10", "2, 20", "3, 30"])
    alter(replica, "ADD net INT; UPDATE t SET net = price", "DROP price")
    replica.configure(mode="binlog", renamed={"price": "net"}).capture()
    alter(replica, "COMMENT 'x'; UPDATE t SET net = IF(id = 2, 0, NULL) WHERE id > 1")
    delete(replica, "id > 1")
    replica.configure(**UPSERT).capture()
    alter(replica, "ADD other INT")
    assert shown(old, "price") == [10, 0, None]


def test_a_version_keeps_its_value_when_an_update_ends_it(replica, old, switched):
    switched("price INT, k INT", ["1, 10, 1", "2, 20, 1"], history=True, **UPSERT)
    alter(replica, "ADD net INT; UPDATE t SET net = IF(id = 2, 0, price)", "DROP price")
    replica.configure(**UPSERT, history=True, renamed={"price": "net"}).capture()
    alter(replica, "COMMENT 'x'; UPDATE t SET k = 2")
    assert old.rows("SELECT price FROM old.t WHERE id = 2 ORDER BY _fivetran_start") == [(20,), (0,), (0,)]


@pytest.mark.parametrize("is_hashed", [False, True])
def test_hashes_under_a_name_that_only_the_old_table_has_are_noticed(replica, old, is_hashed):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, was TEXT, token TEXT)")
    replica.mysql.run("INSERT INTO t VALUES (1, MD5('a'), MD5('a')), (2, MD5('b'), MD5('b'))")
    old.load(TOOLS["fivetran"], "t").run("UPDATE old.t SET was = MD5(was)" if is_hashed else "SELECT 1")
    replica.mysql.run("ALTER TABLE t DROP was")
    replica.configure(mode="binlog", renamed={"was": "token"}).capture()
    done = old.call("--yes")
    assert (done.status, "seems to hold hashes of was" in done.text) == (is_hashed, is_hashed)


@pytest.mark.parametrize(("type", "value"), [("CHAR(36)", "INSERT(was, 9, 0, '-')"), ("BIGINT", "id")])
def test_ids_in_hex_under_a_former_name_do_not_bar_the_switch(replica, old, type, value):
    replica.mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, was CHAR(32), code {type})")
    replica.mysql.run(f"INSERT INTO t (id, was) VALUES (1, MD5(1)), (2, MD5(2)); UPDATE t SET code = {value}")
    old.load(TOOLS["fivetran"], "t")
    replica.mysql.run("ALTER TABLE t DROP was")
    replica.configure(mode="binlog", renamed={"was": "code"}).capture()
    if type == "BIGINT":  # nothing shows that they are not its hashes
        assert "take it off `renamed`" in old.call("--yes").text
        replica.configure(mode="binlog").capture()
    old.switch()
    assert shown(old, "was") == ([None, None] if type == "BIGINT" else shown(old, "code"))

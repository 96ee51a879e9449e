"""A view never shows a column that the old tool left out, whatever MySQL calls it later."""

import random

import pytest

from tests.takeover.migrations import alter, delete, repair
from tests.takeover.old_tools import MODES, TOOLS, UPD

FIVETRAN = TOOLS["fivetran"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "changes", [["CHANGE ssn natid VARCHAR(12), ADD x INT AFTER id"], ["DROP note", "RENAME COLUMN ssn TO note"]]
)
def test_a_column_that_was_left_out_stays_out_under_another_type_or_a_shown_name(replica, old, switched, mode, changes):
    switched("ssn INT, note INT, k INT", ["1, 123456789, 1, 1"], "ssn", **MODES[mode])
    alter(replica, *changes)
    assert "123456789" not in str(old.rows("SELECT * FROM old.t"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "changes", [["DROP ssn, RENAME COLUMN price TO net"], ["DROP ssn", "RENAME COLUMN price TO ssn"]]
)
def test_a_renamed_column_is_not_taken_for_one_that_was_left_out(replica, old, switched, mode, changes):
    switched("price INT, ssn INT", ["1, 10, 5", "2, 20, 5", "9, 90, 5"], "ssn", **MODES[mode])
    alter(replica, *changes)
    assert old.rows("SELECT price FROM old.t ORDER BY id") == [(10,), (20,), (90,)]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    ("change", "notes"),
    [
        ("RENAME COLUMN ssn TO ssn_old; ALTER TABLE t ADD ssn VARCHAR(64)", ["a", "b"]),
        ("DROP note; ALTER TABLE t RENAME COLUMN ssn TO note", [None, None]),
        ("RENAME COLUMN ssn TO note, RENAME COLUMN note TO ssn", [None, None]),
        ("DROP ssn", ["a", "b"]),
    ],
    ids=["name reused", "takes a shown name", "swapped", "dropped"],
)
def test_a_column_that_was_left_out_stays_out_if_one_load_sees_names_reused(
    replica, old, switched, mode, change, notes
):
    switched("ssn VARCHAR(11), note VARCHAR(11)", ["1, '111-11', 'a'", "2, '222-22', 'b'"], "ssn", **MODES[mode])
    alter(replica, change)
    assert old.rows("SELECT note FROM old.t ORDER BY id") == [(each,) for each in notes]
    assert "111-11" not in str(old.rows("SELECT * FROM old.t"))


def test_a_column_that_was_left_out_stays_out_of_a_table_with_no_key(replica, old):
    replica.mysql.run("CREATE TABLE t (ssn TEXT, n INT); INSERT INTO t VALUES ('111-11', 1), ('222-22', 2)")
    old.load(FIVETRAN, "t").run("ALTER TABLE old.t DROP COLUMN ssn")
    replica.configure(mode="replace").capture()
    old.switch()
    replica.configure(mode="replace", include=["note"])
    alter(replica, "RENAME COLUMN ssn TO ssn_old; ALTER TABLE t ADD ssn TEXT, ADD note VARCHAR(9) DEFAULT 'x'")
    assert [name for name, _ in old.columns("t") if name[0] != "_"] == ["n", "note"]


@pytest.mark.parametrize("history", [False, True], ids=["archive", "history"])
@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_a_past_null_is_not_filled_from_the_column_that_had_the_name(replica, old, switched, mode, history):
    rows = ["1, 10, 111111", "2, 20, 222222", "3, NULL, 333333", "4, NULL, 444444", "5, 50, 555555"]
    switched("price INT, ssn INT", rows, "ssn", **MODES[mode], history=history)
    delete(replica, "id = 3")
    replica.mysql.run("DELETE FROM t WHERE id > 3")  # which no poll notices
    alter(replica, "DROP ssn", "RENAME COLUMN price TO ssn")
    repair(replica)
    shown = {(1, 10), (2, 20), (3, None), (4, None), (5, 50)}
    assert set(old.rows("SELECT id, price FROM old.t")) == set(old.rows("SELECT id, ssn FROM old.t")) == shown


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("history", [False, True], ids=["archive", "history"])
@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_changes_around_a_rename_to_a_used_name_are_shown_as_they_were(replica, old, mode, history, when):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, price INT, ssn INT)")
    replica.mysql.run(
        "INSERT INTO t (id, price, ssn) VALUES (1, 10, 7), (2, 20, 7), (3, 30, 7), (4, 40, 7), (5, NULL, 7)"
    )
    old.load(FIVETRAN, "t").run("ALTER TABLE old.t DROP COLUMN ssn")
    if history:
        old.as_history()
    replica.configure(**MODES[mode], history=history).capture()
    if when == "after":
        old.switch()
    alter(replica, "DROP ssn")
    replica.mysql.run("DELETE FROM t WHERE id > 3; INSERT INTO t (id, price) VALUES (6, 60)")
    alter(
        replica,
        "RENAME COLUMN price TO ssn; UPDATE t SET ssn = 22 WHERE id = 2; INSERT INTO t (id, ssn) VALUES (7, 70)",
    )
    repair(replica)
    old.switch()
    shown = {(1, 10), (2, 20 if history else 22), (2, 22), (3, 30), (4, 40), (5, None), (6, 60), (7, 70)}
    assert set(old.rows("SELECT id, price FROM old.t")) == shown


@pytest.mark.parametrize("has_key", [True, False], ids=["key", "no key"])
@pytest.mark.parametrize("mode", ["binlog", "replace"])
def test_flags_that_agree_by_chance_are_not_taken_for_one_that_was_left_out(replica, old, mode, has_key):
    chance, key = random.Random(1), "PRIMARY KEY" * has_key
    rows = (f"({id}, {chance.random() < 0.3}, {chance.random() < 0.2}, 0)" for id in range(400))
    replica.mysql.run(
        f"CREATE TABLE t (id INT {key}, gift INT, staff INT, failed INT); INSERT INTO t VALUES {', '.join(rows)}"
    )
    old.load(FIVETRAN, "t").run("ALTER TABLE old.t DROP COLUMN staff; ALTER TABLE old.t DROP COLUMN failed")
    replica.configure(mode=mode).capture()
    old.switch()
    replica.configure(mode=mode, include=["zero", "rare"])
    alter(replica, "ADD zero INT DEFAULT 0, ADD rare INT; UPDATE t SET rare = MOD(id, 9) = 0")
    alter(replica, *["RENAME COLUMN gift TO is_gift"] * has_key)
    assert old.rows("SELECT COUNT(gift), COUNT(zero), COUNT(rare) FROM old.t") == [(400, 400, 400)]


def test_a_flag_that_was_left_out_is_not_taken_for_a_shown_one_in_whose_place_it_stands(replica, old, switched):
    switched("shown INT, secret INT", ["1, 0, 1", "2, 0, 0", "3, 0, 0", "4, 1, 0"], "secret", **MODES["upsert"])
    alter(replica, "DROP shown, RENAME COLUMN secret TO other")
    assert (old.rows("SELECT id FROM old.t WHERE shown = 1"), "other" in dict(old.columns("t"))) == ([(4,)], False)


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_a_column_that_was_left_out_stays_out_after_the_rename_by_hand_that_a_new_type_takes(
    replica, old, switched, mode
):
    switched("ssn INT", ["1, 123456789"], "ssn", **MODES[mode])
    replica.mysql.run("ALTER TABLE t MODIFY ssn VARCHAR(11)")
    old.run(f"ALTER TABLE {replica.target()} RENAME COLUMN ssn TO ssn_old")
    replica.capture()
    assert "123456789" not in str(old.rows("SELECT * FROM old.t"))


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize(
    "changes",
    [["DROP ssn"], ["DROP ssn", "RENAME COLUMN ssn2 TO ssn"], ["RENAME COLUMN ssn TO ssn1, RENAME COLUMN ssn2 TO ssn"]],
    ids=["dropped", "replaced", "swapped"],
)
def test_a_copy_of_a_column_that_was_left_out_stays_out_as_it_takes_over(replica, old, switched, mode, changes):
    switched("ssn INT", ["1, 123456789", "2, 987654321"], "ssn", **MODES[mode])
    alter(replica, "ADD ssn2 BIGINT", "COMMENT 'x'; UPDATE t SET ssn2 = ssn", *changes)
    assert "123456789" not in str(old.rows("SELECT * FROM old.t"))
    old.report(undo=True)
    old.switch()
    assert "123456789" not in str(old.rows("SELECT * FROM old.t"))


@pytest.mark.parametrize("first", ["run", "repair", "backfill", "backfill after an update"])
@pytest.mark.parametrize("also", ["DROP price", "RENAME COLUMN price TO ssn"])
def test_a_name_that_it_takes_is_noticed_in_rows_that_have_not_changed(replica, old, switched, also, first):
    switched("ssn INT, price INT", ["1, 123456701, 10", "2, 123456702, 20"], "ssn", **MODES["upsert"])
    replica.mysql.run("UPDATE t SET upd = upd - INTERVAL 9 DAY; INSERT INTO t (id) VALUES (3)")
    replica.call("run", "--reload")
    replica.mysql.run(f"ALTER TABLE t RENAME COLUMN ssn TO price, {also}")
    if first == "repair":
        assert "Use `rowferry run` first" in replica.call("verify", "--repair").text
    if first == "backfill after an update":
        replica.mysql.run("UPDATE t SET upd = NOW(6)")
    if "backfill" in first:
        replica.run("2026-01-01", "2026-01-02")
    replica.capture()
    repair(replica)
    assert old.rows("SELECT COUNT(price) FROM old.t") == [(0,)]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize("by_hand", ["ALTER TABLE {} DROP COLUMN ssn", "TRUNCATE {}", "DROP TABLE {}"])
def test_its_new_name_stays_out_though_our_copy_has_lost_it(replica, old, switched, mode, by_hand):
    switched("ssn INT, price INT", ["1, 123456701, 10"], "ssn", **MODES[mode])
    replica.mysql.run("ALTER TABLE t RENAME COLUMN ssn TO natid")
    old.run(by_hand.format(replica.target()))
    assert "does not show natid" in replica.call("run").text
    assert "natid" not in dict(old.columns("t"))


def test_its_new_name_stays_out_though_it_is_masked(replica, old, switched):
    switched("ssn INT, price INT", ["1, 123456701, 10"], "ssn")
    replica.mysql.run("ALTER TABLE t RENAME COLUMN ssn TO natid")
    replica.configure(mode="binlog", mask={"natid": "null"}).capture()
    assert "natid" not in dict(old.columns("t"))


def test_a_logged_rename_warns_too(replica, old, switched):
    switched("ssn INT, price INT", ["1, 123456701, 10"], "ssn")
    replica.mysql.run("ALTER TABLE t RENAME COLUMN ssn TO natid")
    assert "does not show natid" in replica.call("run").text


def test_a_column_that_the_old_table_loses_is_left_out_of_the_next_switch(replica, old, switched):
    switched("ssn INT, price INT", ["1, 123456701, 10"])
    old.report(undo=True)
    old.run("ALTER TABLE old.t DROP COLUMN ssn")
    old.switch()
    assert "ssn" not in dict(old.columns("t"))


@pytest.mark.parametrize(
    ("change", "hiding"),
    [
        ("COMMENT 'x'", {"exclude": ["staff"]}),
        ("COMMENT 'x'", {"mask": {"mail": "null"}}),
        ("MODIFY mail TEXT AFTER staff; UPDATE t SET gift = staff WHERE id = 10", {}),
    ],
    ids=["excluded", "masked", "moved"],
)
def test_a_flag_is_not_taken_for_it_by_the_few_rows_that_have_changed(replica, old, switched, change, hiding):
    rows = [f"{id}, 'a', {id % 2 == 0}, {id % 3 == 0}" for id in range(10, 70)]
    switched("mail TEXT, gift INT, staff INT", rows, "staff", **MODES["upsert"])
    replica.mysql.run("INSERT INTO t (id, gift, staff) VALUES (70, 0, 0)")
    replica.capture()
    replica.configure(**MODES["upsert"], **hiding)
    alter(replica, change)
    assert old.rows("SELECT COUNT(gift) FROM old.t") == [(61,)]


def test_a_run_with_no_new_id_lets_a_repair_follow_a_move(replica, old, switched):
    switched("ssn INT, price INT, k INT", ["1, 5, 10, 1"], "ssn", cursor="id", cursor_unit="id", lookback="0s")
    alter(replica, "COMMENT ''", "COMMENT ''", "MODIFY k INT AFTER id")  # the first two loads settle the ids
    replica.mysql.run("UPDATE t SET price = 12")
    repair(replica)
    assert old.rows("SELECT price FROM old.t") == [(12,)]


def test_a_name_that_it_took_stays_out_of_the_next_switch(replica, old, switched):
    switched("ssn INT, price INT", ["1, 123456701, 10"], "ssn")
    alter(replica, "DROP price", "RENAME COLUMN ssn TO price")
    old.report(undo=True)
    old.switch()
    assert old.rows("SELECT price FROM old.t") == [(None,)]


@pytest.mark.parametrize(
    ("own", "secret", "change", "count"),
    [
        ("1", "id = 10", "UPDATE t SET own = 0 WHERE MOD(id, 3) AND NOT secret; ALTER TABLE t DROP secret", 60),
        ("id", "IF(id = 10, 7, NULL)", "UPDATE t SET own = 7 WHERE secret; ALTER TABLE t DROP secret", 0),
        ("IF(id = 69, 1, NULL)", "NULL", "UPDATE t SET own = NULL; ALTER TABLE t DROP secret", 60),
        ("id = 69", "0", "UPDATE t SET own = 0; ALTER TABLE t DROP secret", 60),
        ("id", "-id", "ALTER TABLE t DROP secret, MODIFY id INT AFTER own", 60),
        ("id", "IF(MOD(id, 5), id, -id)", "ALTER TABLE t DROP own, RENAME COLUMN secret TO own", 0),
        ("0", "id = 10", "UPDATE t SET own = secret; ALTER TABLE t MODIFY id INT AFTER secret", 60),
    ],
    ids=[
        "a flag is cleared",
        "its few values are folded in, which a rename after filling it would match",
        "it was empty",
        "it had one value",
        "another moves into its place",
        "it takes the name of one that mostly agrees",
        "both stay",
    ],
)
def test_an_old_column_goes_only_if_it_has_become_the_left_out_one(replica, old, switched, own, secret, change, count):
    rows = (f"id, {own}, {secret}".replace("id", str(id)) for id in range(10, 70))
    switched("own INT, secret INT", rows, "secret", **MODES["upsert"])
    replica.mysql.run(change)
    replica.capture()
    alter(replica, "COMMENT 'x'; UPDATE t SET own = 5")
    assert old.rows("SELECT COUNT(own) FROM old.t") == [(count,)]
    replica.configure(**MODES["upsert"], include=["own"]).capture()
    assert old.rows("SELECT COUNT(own) FROM old.t") == [(60,)]

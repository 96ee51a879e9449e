"""Where the old tool left out a column, a view gains another only if the config asks for it."""

import pytest

from tests.takeover.migrations import alter
from tests.takeover.old_tools import MODES, TOOLS

PEOPLE = ["1, 123456701, 10", "2, 123456702, 20", "3, 123456703, 30"]


def names(old):
    return [name for name, _ in old.columns("t") if name[0] != "_"]


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "steps",
    [
        ["ADD natid TEXT", "COMMENT 'x'; UPDATE t SET natid = CONCAT('US', ssn), ssn = NULL WHERE id = 1"],
        ["ADD natid INT; UPDATE t SET natid = ssn WHERE id = 1; ALTER TABLE t DROP ssn"],
        ["RENAME COLUMN ssn TO was", "ADD natid INT AS (IF(id = 1, was, NULL))"],
    ],
    ids=["moved later", "dropped at once", "generated"],
)
def test_a_column_that_may_get_its_values_stays_out_also_of_the_next_switch(replica, old, switched, mode, steps):
    switched("ssn INT, price INT", PEOPLE, "ssn", **MODES[mode])
    alter(replica, *steps)
    assert names(old) == ["upd", "id", "price"]
    old.report(undo=True)
    old.switch()
    assert names(old) == ["upd", "id", "price"]


@pytest.mark.parametrize("mode", MODES)
def test_include_shows_it_though_no_row_has_changed(replica, old, switched, mode):
    switched("ssn INT, price INT", PEOPLE, "ssn", **MODES[mode])
    replica.mysql.run("ALTER TABLE t ADD Tax INT DEFAULT 7, ADD fee INT")
    assert "does not show fee, tax, which may get the values of a column" in replica.call("run").text
    for included in (["Tax"], []):
        replica.configure(**MODES[mode], include=included).capture()
        assert names(old) == ["upd", "id", "price", "tax"]
    assert old.rows("SELECT SUM(tax) FROM old.t") == [(21,)]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize(
    ("decision", "shown"),
    [({"exclude": ["ssn"]}, []), ({"mask": {"ssn": "null"}}, []), ({"include": ["ssn"]}, ["ssn"])],
)
def test_new_columns_come_by_themselves_once_the_config_has_decided(replica, old, switched, mode, decision, shown):
    switched("ssn INT, price INT", PEOPLE, "ssn", **MODES[mode])
    replica.configure(**MODES[mode], **decision).capture()
    alter(replica, "ADD tax INT")
    assert names(old) == ["upd", "id", "price", *shown, "tax"]


def test_a_name_that_was_under_include_at_the_switch_does_not_count(replica, old, switched):
    switched("ssn INT, price INT", PEOPLE, "ssn", mode="binlog", include=["ssn"])
    replica.mysql.run("ALTER TABLE t ADD tax INT")
    replica.configure(mode="binlog", include=["ssn", "tax"]).capture()
    assert names(old) == ["upd", "id", "price", "tax"]


def test_the_report_says_so_beforehand(replica, old):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, ssn INT); INSERT INTO t VALUES (1, 1)")
    old.load(TOOLS["fivetran"], "t").run("ALTER TABLE old.t DROP COLUMN ssn")
    replica.configure(mode="binlog").capture()
    assert "gains only the new columns that `include` names" in old.call().text
    replica.configure(mode="binlog", exclude=["ssn"]).capture()
    assert "`include`" not in old.call().text


def test_a_pattern_on_which_the_table_falls_back_asks_for_nothing(replica, old, switched):
    switched("ssn INT, price INT", PEOPLE, "ssn")
    replica.configure({"*": {"mode": "binlog", "include": ["ssn"]}}).capture()
    assert names(old) == ["upd", "id", "price"]


def test_follow_shows_it_in_a_quiet_table_and_goes_on_when_it_is_renamed(replica, old, switched, sent):
    switched("ssn INT, price INT", PEOPLE, "ssn")
    alter(replica, "ADD tax INT DEFAULT 7")
    follower = replica.configure(mode="binlog", include=["tax"]).follower()
    follower.advance()
    assert old.rows("SELECT SUM(tax) FROM old.t") == [(21,)]
    sent.clear()
    follower.advance()
    assert not sent
    alter(replica, "RENAME COLUMN tax TO vat", "COMMENT 'x'; UPDATE t SET vat = 1")
    assert old.rows("SELECT SUM(tax), SUM(vat) FROM old.t") == [(3, 3)]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize("first", ["DROP price", "RENAME COLUMN price TO was"])
def test_one_that_takes_the_name_of_an_old_column_is_shown_there(replica, old, switched, mode, first):
    switched("ssn INT, price INT", PEOPLE, "ssn", **MODES[mode])
    alter(replica, "ADD wider BIGINT", "COMMENT 'x'; UPDATE t SET wider = price", first)
    alter(replica, "RENAME COLUMN wider TO price; UPDATE t SET price = 11 WHERE id = 1")
    assert old.rows("SELECT price FROM old.t ORDER BY id") == [(11,), (20,), (30,)]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_an_old_column_is_not_new_after_the_rename_by_hand_that_a_new_type_takes(replica, old, switched, mode):
    switched("ssn INT, price INT", PEOPLE, "ssn", **MODES[mode])
    replica.mysql.run("ALTER TABLE t MODIFY price VARCHAR(9); UPDATE t SET price = 'free' WHERE id = 1")
    old.run(f"ALTER TABLE {replica.target()} RENAME COLUMN price TO was")
    replica.capture()
    assert old.rows("SELECT price FROM old.t ORDER BY id") == [("free",), ("20",), ("30",)]


def test_a_name_that_a_pattern_had_before_the_column_came_does_not_count(replica, old, switched):
    switched("ssn INT, price INT", PEOPLE, "ssn")
    replica.mysql.run("CREATE TABLE other (id INT PRIMARY KEY, natid INT)")
    replica.configure({"*": {"mode": "binlog", "include": ["natid"]}}).capture()
    alter(replica, "ADD natid INT")
    assert names(old) == ["upd", "id", "price"]


def test_a_second_switch_keeps_a_renamed_column_whose_name_was_used_again(replica, old, switched):
    switched("price INT", ["1, 10"])
    alter(replica, "RENAME COLUMN price TO was", "ADD price INT")
    old.report(undo=True)
    old.switch()
    alter(replica, "ADD tax INT")
    assert names(old) == ["upd", "id", "price", "was", "tax"]

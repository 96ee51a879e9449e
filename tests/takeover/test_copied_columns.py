"""A view never shows a new column that MySQL fills from one that the old tool left out."""

import random

import pytest

from tests.takeover.migrations import alter
from tests.takeover.old_tools import MODES

PEOPLE = [f"{id}, {123456700 + id}, 1" for id in range(10, 40)]


def shown(old):
    return str(old.rows("SELECT * FROM old.t"))


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("column", ["BIGINT", "VARCHAR(12) NOT NULL DEFAULT ''"])
def test_it_goes_in_the_load_that_brings_its_first_value(replica, old, switched, mode, column):
    switched("ssn INT, k INT", PEOPLE, "ssn", **MODES[mode])
    alter(replica, f"ADD natid {column}, ADD note VARCHAR(9) DEFAULT 'a note'")
    replica.mysql.run("UPDATE t SET natid = ssn WHERE id = 10")
    assert "does not show natid, which may have the values of a column" in replica.call("run").text
    assert "1234567" not in shown(old) and "a note" in shown(old)


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize(
    "steps",
    [
        ["ADD natid INT; UPDATE t SET natid = ssn WHERE id = 10"],
        ["ADD natid INT", "COMMENT 'x'; UPDATE t SET natid = ssn; ALTER TABLE t DROP ssn"],
        ["ADD natid INT", "RENAME COLUMN ssn TO was", "COMMENT 'x'; UPDATE t SET natid = was WHERE id = 10"],
    ],
    ids=["begun at once", "dropped at once", "renamed first"],
)
def test_it_stays_out_however_loads_fall_between_the_steps(replica, old, switched, mode, steps):
    switched("ssn INT, k INT, l INT", [f"{each}, 2" for each in PEOPLE], "ssn", **MODES[mode])
    alter(replica, *steps)
    assert "1234567" not in shown(old)


def test_it_stays_out_of_past_versions_under_follow(replica, old, switched):
    switched("ssn INT, k INT", PEOPLE, "ssn", mode="binlog", history=True)
    follower = replica.follower()
    for step in ("ALTER TABLE t ADD natid INT", "UPDATE t SET natid = ssn WHERE id = 10; DELETE FROM t WHERE id = 10"):
        follower.advance()
        replica.mysql.run(step)
        follower.advance()
    assert "natid" in dict(old.columns("t")) and "1234567" not in shown(old)


def test_it_stays_out_of_the_next_switch_until_the_old_table_has_it(replica, old, switched):
    switched("ssn INT, k INT", PEOPLE, "ssn", **MODES["upsert"])
    alter(replica, "ADD natid INT")
    old.report(undo=True)
    replica.mysql.run("UPDATE t SET natid = ssn")
    old.switch()
    assert "1234567" not in shown(old)
    old.report(undo=True)
    old.run("ALTER TABLE old.t ADD COLUMN natid INT")
    old.switch()
    assert old.rows("SELECT natid FROM old.t WHERE id = 10") == [(123456710,)]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_a_flag_goes_only_if_chance_does_not_explain_it(replica, old, switched, mode):
    chance = random.Random(2)
    switched("is_ill INT", [f"{id}, {chance.random() < 0.3}" for id in range(10, 310)], "is_ill", **MODES[mode])
    alter(replica, "ADD is_vip INT DEFAULT 0, ADD has_care INT DEFAULT 0")
    for change in ("is_vip = 1 WHERE is_ill LIMIT 2", "is_vip = 1 WHERE MOD(id, 3) = 0", "has_care = is_ill"):
        replica.mysql.run(f"UPDATE t SET {change}")
        replica.capture()
    assert old.rows("SELECT COUNT(is_vip), COUNT(has_care) FROM old.t") == [(300, 0)]


def test_one_coincidence_does_not_hide_a_column_with_values_of_its_own(replica, old, switched):
    switched("salary INT, k INT", PEOPLE, "salary")
    alter(
        replica, "ADD credit INT; UPDATE t SET credit = id", "COMMENT 'x'; UPDATE t SET credit = salary WHERE id = 10"
    )
    assert old.rows("SELECT COUNT(credit) FROM old.t") == [(30,)]


def test_the_statements_that_the_look_adds_to_a_load(replica, switched, sent):
    def statements(change):
        replica.mysql.run(f"UPDATE t SET {change} WHERE id = 10")
        sent.clear()
        replica.capture()
        return sent.total()

    switched("ssn INT, k INT", ["10, 1, 1", "11, 2, 1"], "ssn")
    without = statements("k = 2")
    alter(replica, "ADD n INT")
    assert (statements("n = 5"), statements("n = 1")) == (without + 2, without + 3)

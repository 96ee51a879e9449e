"""Where no log reports a rename, a view follows one only if the column's values and its place speak for it."""

import os
import random

import pytest

from tests.takeover.migrations import alter, delete, repair
from tests.takeover.old_tools import MODES, TOOLS

IDS, UPSERT = range(10, 70), MODES["upsert"]
around_the_switch = pytest.mark.parametrize("when", ["before", "after"])


@around_the_switch
@pytest.mark.parametrize(
    ("mode", "was", "change"),
    [
        ("upsert", "0", "DROP was, ADD new INT DEFAULT 0"),
        ("upsert", "MOD({}, 4) = 0", "DROP was, ADD new INT DEFAULT 0 AFTER id"),
        ("binlog", "0", "DROP was, ADD new INT DEFAULT 0 AFTER id"),
        ("upsert", "0", "DROP was, ADD new INT DEFAULT 0 AFTER id, ADD other INT DEFAULT 0 AFTER id"),
        ("upsert", "MOD({}, 5) = 0", "DROP was, CHANGE paid new INT AFTER id"),
        ("upsert", "{} < 13", "DROP was, ADD new INT DEFAULT 0 AFTER id; UPDATE t SET new = 1 WHERE id = 30"),
        ("upsert", "IF({} < 15, 1, NULL)", "DROP was, ADD new INT DEFAULT 1 AFTER id"),
    ],
    ids=["elsewhere", "a default", "the log has no rename", "one of two", "another flag", "rare", "mostly NULL"],
)
def test_a_dropped_column_is_not_taken_for_a_like_one(replica, old, switched, when, mode, was, change):
    rows = [f"{id}, {was.format(id)}, 'k', {id % 7 == 0}" for id in IDS]
    switched("was INT, k TEXT, paid INT", rows, when=when, **MODES[mode])
    alter(replica, change)
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET new = 99" + ", other = 99" * ("other" in change))
    assert old.rows("SELECT COUNT(*), COUNT(CASE WHEN was = 99 THEN 1 END) FROM old.t") == [(60, 0)]


@around_the_switch
@pytest.mark.parametrize(
    ("own", "change"),
    [
        ("{}", "DROP legacy, RENAME COLUMN own TO new, ADD extra INT"),
        ("0", "RENAME COLUMN own TO new, ADD extra INT DEFAULT 0 FIRST; UPDATE t SET new = 1 WHERE id < 15"),
        ("IF(MOD({0}, 3) = 2, 7, -{0})", "DROP legacy, RENAME COLUMN own TO new, ADD extra INT"),
        ("{}", "RENAME COLUMN own TO new, ADD extra INT FIRST; UPDATE t SET extra = new"),
    ],
    ids=["a drop and an add", "a like default", "a neighbour that mostly agrees", "a copy"],
)
def test_a_rename_is_told_from_the_rest_of_its_migration(replica, old, switched, when, own, change):
    switched("legacy INT, own INT", [f"{id}, {-id}, {own.format(id)}" for id in IDS], when=when, **UPSERT)
    alter(replica, change)
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET new = 99, extra = 5 WHERE id = 10")
    assert old.rows("SELECT legacy, own FROM old.t WHERE id = 10") == [(-10, 99)]


def test_a_column_that_only_moves_is_not_the_one_whose_place_it_takes(replica, old, switched):
    switched("gift INT, k TEXT, paid INT", [f"{id}, {id % 5 == 0}, 'k', {id % 7 == 0}" for id in IDS], **UPSERT)
    alter(replica, "DROP gift, MODIFY paid INT AFTER id")
    assert old.rows("SELECT id FROM old.t WHERE gift = 1 ORDER BY id") == [(id,) for id in IDS if id % 5 == 0]


@around_the_switch
@pytest.mark.parametrize(
    ("own", "secret", "changes"),
    [
        ("0", "987000 + {}", ["DROP own, ADD new INT DEFAULT 0 AFTER id", "COMMENT 'x'; UPDATE t SET new = secret"]),
        ("0", "987000 * ({} = 20)", ["DROP own, RENAME COLUMN secret TO new"]),
        ("{}", "IF(MOD({0}, 5), {0}, 987000)", ["DROP own, RENAME COLUMN secret TO new"]),
        ("IF({0} < 15, {0}, NULL)", "{0} + 987000 * ({0} >= 15)", ["DROP own, ADD new INT; UPDATE t SET new = secret"]),
    ],
    ids=["filled later", "mostly empty", "mostly equal", "its sparse copy goes"],
)
def test_a_left_out_column_does_not_pass_for_a_dropped_one(replica, old, switched, when, own, secret, changes):
    rows = [f"{id}, {own.format(id)}, {secret.format(id)}" for id in IDS]
    switched("own INT, secret INT", rows, "secret", when, **UPSERT)
    alter(replica, changes[0])
    old.switch()
    alter(replica, *changes[1:])
    assert (old.rows("SELECT id FROM old.t WHERE own >= 987000"), "new" in dict(old.columns("t"))) == ([], False)


def test_include_settles_a_rename_that_a_left_out_column_made_doubtful(replica, old, switched):
    switched("own INT, k TEXT, secret INT", [f"{id}, 0, 'k', {id}" for id in IDS], "secret", **UPSERT)
    replica.mysql.run("ALTER TABLE t RENAME COLUMN own TO new")
    assert "does not show new" in replica.call("run").text
    replica.configure(**UPSERT, include=["new"]).capture()
    alter(replica, "COMMENT 'x'; UPDATE t SET new = 1")
    assert old.rows("SELECT SUM(own) FROM old.t") == [(60,)]


@pytest.mark.parametrize("is_together", [False, True])
def test_an_included_column_is_not_one_that_stood_beside_it(replica, old, switched, is_together):
    rows = [f"{id}, {id}, {id if id % 3 else -id}" for id in IDS]
    switched("listed INT, paid INT", rows, "paid", **UPSERT, exclude=["paid"])
    replica.mysql.run("ALTER TABLE t DROP listed")
    if not is_together:
        assert "the hidden column 'paid' has its values" in replica.call("run").text  # in two rows of three
        replica.configure(**UPSERT, exclude=["paid"], include=["listed"]).capture()
    replica.configure(**UPSERT, include=["paid", "listed"]).capture()
    assert old.rows("SELECT listed, paid FROM old.t WHERE id = 12") == [(12, -12)]


@around_the_switch
@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_deleted_rows_keep_their_value_around_a_name_that_was_held_back(replica, old, switched, when, mode):
    switched("code TEXT", [f"{id}, 'c{id}'" for id in (1, 2, 3, 4, 5, 9)], when=when, **MODES[mode])
    delete(replica, "id = 2")
    alter(replica, "RENAME COLUMN code TO api_token")
    replica.mysql.run("DELETE FROM t WHERE id = 3")
    replica.configure(**MODES[mode], include=["api_token"]).capture()
    repair(replica)
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET api_token = 'new' WHERE id = 1")
    assert old.rows("SELECT code FROM old.t ORDER BY id") == [("new",), *((f"c{id}",) for id in (2, 3, 4, 5, 9))]


def test_hiding_clears_the_name_under_which_the_view_reads_past_rows(replica, old, switched):
    switched("code INT, k TEXT", [f"{id}, 77700{id}, 'k'" for id in (1, 2, 3)], **UPSERT)
    alter(replica, "CHANGE code pay INT FIRST, ADD extra INT", "COMMENT 'x'; UPDATE t SET pay = id")
    replica.configure(**UPSERT, exclude=["pay"]).capture()
    assert old.rows(f"SELECT COUNT(*), COUNT(code) FROM {replica.target()}") == [(3, 0)]


@around_the_switch
@pytest.mark.parametrize(("key", "rows"), [("PRIMARY KEY", 4000), ("", 100)], ids=["many values", "no key"])
def test_a_default_is_no_rename_of_a_column_that_mostly_had_it(replica, old, when, key, rows):
    replica.mysql.run(f"CREATE TABLE t (id INT {key}, was INT)")
    replica.mysql.run(f"INSERT INTO t VALUES {', '.join(f'({id}, {id * (id % 5 < 2)})' for id in range(rows))}")
    old.load(TOOLS["fivetran"], "t")
    replica.configure(mode="replace").capture()
    if when == "after":
        old.switch()
    replica.mysql.run("ALTER TABLE t DROP was, ADD new INT DEFAULT 0")
    assert replica.call("run", *["--reload"] * (not key)).status == 0
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET new = -1")
    assert old.rows("SELECT COUNT(*) FROM old.t WHERE was = -1") == [(0,)]


@around_the_switch
def test_a_flag_of_ones_and_nulls_is_followed_through_a_swap_of_tables(replica, old, switched, when):
    switched("vip INT", [f"{id}, {'NULL' if id % 5 else 1}" for id in IDS], when=when)
    replica.mysql.run(
        "CREATE TABLE ghost LIKE t; ALTER TABLE ghost RENAME COLUMN vip TO is_vip; INSERT INTO ghost SELECT * FROM t; "
        "RENAME TABLE t TO retired, ghost TO t; DROP TABLE retired"
    )
    replica.capture()
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET is_vip = 7")
    assert old.rows("SELECT DISTINCT vip FROM old.t") == [(7,)]


@around_the_switch
def test_a_rename_in_doubt_is_named_and_the_config_settles_it(replica, old, switched, when):
    switched("status TEXT", [f"{id}, '{'open' if id < 20 else 'done'}'" for id in IDS], when=when, **UPSERT)
    replica.mysql.run("DELETE FROM t WHERE id = 10; ALTER TABLE t RENAME COLUMN status TO State")
    replica.mysql.run("UPDATE t SET State = 'done'")
    said = replica.call("run").text + (old.call().text if when == "before" else "")
    assert "`renamed: {status: state}`" in said
    repair(replica)
    replica.configure(**UPSERT, renamed={"status": "State"}).capture()
    old.switch()
    replica.configure(**UPSERT).capture()  # the line is needed once
    alter(replica, "COMMENT 'x'; UPDATE t SET State = 'new' WHERE id = 11")
    assert old.rows("SELECT status FROM old.t WHERE id < 13 ORDER BY id") == [("open",), ("new",), ("done",)]


@around_the_switch
@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_the_config_names_a_column_that_took_over_in_steps(replica, old, switched, mode, when):
    switched("price INT", ["1, 10", "2, 20", "3, 30", "4, 40"], when=when, **MODES[mode])
    delete(replica, "id = 3")
    alter(replica, "ADD net BIGINT", "COMMENT 'x'; UPDATE t SET net = price")
    alter(replica, "COMMENT 'x'; UPDATE t SET net = IF(id = 2, 22, NULL) WHERE id > 1", "DROP price")
    replica.configure(**MODES[mode], renamed={"price": "net"}).capture()
    alter(replica, "RENAME COLUMN net TO due")
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET due = 11 WHERE id = 1")
    assert old.rows("SELECT price FROM old.t ORDER BY id") == [(11,), (22,), (30,), (None,)]


@pytest.mark.parametrize("hiding", [{"exclude": ["e164"]}, {"mask": {"e164": "null"}}], ids=["excluded", "masked"])
def test_hiding_reaches_an_old_name_under_renamed(replica, old, switched, hiding):
    switched("phone TEXT", ["1, '555-01'", "2, '555-02'"], **UPSERT)
    alter(replica, "ADD e164 TEXT; UPDATE t SET e164 = CONCAT('+1', phone)")
    replica.configure(**UPSERT, **hiding).capture()
    replica.mysql.run("ALTER TABLE t DROP phone")
    replica.configure(**UPSERT, **hiding, renamed={"phone": "e164"}).capture()
    assert old.rows(f"SELECT COUNT(*), COUNT(phone) FROM {replica.target()}") == [(2, 0)]


def test_a_misspelt_name_under_renamed_is_noticed(replica, old, switched):
    switched("price INT", ["1, 10"])
    assert "nett" in (refused := replica.configure(mode="binlog", renamed={"price": "nett"}).call("run")).text
    assert refused.status
    assert "`renamed` has prise" in replica.configure(mode="binlog", renamed={"prise": "price"}).call("run").text


@pytest.mark.parametrize("last", [[], ["RENAME COLUMN a TO x"]], ids=["rolled back", "and made again"])
def test_rows_from_around_a_rollback_before_the_switch_have_their_last_value(replica, old, switched, last):
    switched("a INT", [f"{id}, {id}" for id in IDS], when="before", **UPSERT)
    alter(replica, "RENAME COLUMN a TO x", "COMMENT 'x'; UPDATE t SET x = 99 WHERE id = 10")
    delete(replica, "id = 10")
    alter(replica, "RENAME COLUMN x TO a", *last)
    old.switch()
    assert old.rows("SELECT a FROM old.t WHERE id < 12 ORDER BY id") == [(99,), (11,)]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_a_left_out_flag_that_no_recent_row_has_stays_out_under_an_old_name(replica, old, switched, mode):
    rows = [f"{id}, {id % 9 == 0}, 'k', {id in (11, 13)}" for id in range(10, 300)]
    switched("flagged INT, k TEXT, fraud INT", rows, "fraud", **MODES[mode])
    alter(replica, "DROP flagged; ALTER TABLE t RENAME COLUMN fraud TO flagged")
    assert old.rows("SELECT COUNT(flagged) FROM old.t") == [(0,)]


@around_the_switch
def test_an_included_column_is_not_one_that_left_after_it_came(replica, old, switched, when):
    switched("was INT", [f"{id}, 0" for id in IDS], when=when, **UPSERT)
    replica.mysql.run("ALTER TABLE t ADD staff INT DEFAULT 0")
    replica.configure(**UPSERT, exclude=["staff"]).capture()
    replica.mysql.run("ALTER TABLE t DROP was")
    replica.configure(**UPSERT, exclude=["staff"], include=["was"]).capture()
    replica.configure(**UPSERT, include=["was", "staff"]).capture()
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET staff = 1")
    assert old.rows("SELECT SUM(was) FROM old.t") == [(0,)]


def test_a_backfill_that_comes_first_follows_it_too(replica, old, switched):
    switched("price INT", ["1, 10", "2, 20"], **UPSERT)
    replica.mysql.run("UPDATE t SET upd = NOW(6); ALTER TABLE t RENAME COLUMN price TO net")
    replica.run("2026-01-01", "2026-01-02")
    alter(replica, "COMMENT 'x'; UPDATE t SET net = 77")
    assert old.rows("SELECT MIN(price) FROM old.t") == [(77,)]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_a_second_switch_follows_a_column_that_took_anothers_name(replica, old, switched, mode):
    switched("price INT, k TEXT, cost INT", [f"{id}, {id}00, 'k', {id}0" for id in (1, 2)], **MODES[mode])
    alter(replica, "RENAME COLUMN price TO net", "RENAME COLUMN cost TO price")
    old.report(undo=True)
    old.switch()
    alter(replica, "COMMENT 'x'; UPDATE t SET price = 22, net = 202 WHERE id = 2")
    assert old.rows("SELECT price, cost, net FROM old.t ORDER BY id") == [(10, 10, 100), (22, 22, 202)]


def migrate_at_random(replica, chance, names, label):
    """`names` has the present name of each column, by its first."""
    for step in range(chance.randint(1, 3)):
        first, new = chance.choice(list(names)), f"{label}_{step}"
        place = "AFTER " + chance.choice(["id", *(name for each, name in names.items() if each != first)])
        match chance.choice(["rename", "rename", "add", "add", "drop", "move"]):
            case "rename":
                change, names[first] = f"RENAME COLUMN {names[first]} TO {new}", new
            case "add":
                change = f"ADD {new} INT {chance.choice(['', 'DEFAULT 0'])} {chance.choice(['', place])}"
            case "drop" if len(names) > 2:
                change = f"DROP {names.pop(first)}"
            case _:
                change = f"MODIFY {names[first]} INT {place}"
        print(change)
        replica.mysql.run(f"ALTER TABLE t {change}")


@pytest.mark.parametrize("seed", range(200 if os.environ.get("ROWFERRY_LONG") == "1" else 4))
def test_random_migrations_keep_each_old_column_and_show_no_other(replica, old, switched, seed):
    chance, starts = random.Random(seed), {"a": 1000, "b": 2000, "c": 3000, "secret": 987000}
    mode, when = chance.choice([*MODES, "upsert"]), chance.choice(["before", "after", "after", "undone"])
    names = {each: each for each in chance.sample(list(starts), 4)}
    rows = [", ".join(str(id + starts.get(each, 0)) for each in ("id", *names)) for id in range(1, 9)]
    switched(", ".join(f"{each} INT" for each in names), rows, "secret", when, **MODES[mode])
    for id in (7, 8):
        replica.mysql.run(f"DELETE FROM t WHERE id = {id}")
        migrate_at_random(replica, chance, names, f"new{id}")
        replica.capture()
    repair(replica)
    old.switch()
    alter(replica, f"COMMENT 'x'; UPDATE t SET {', '.join(f'{e} = {e} + 100' for e in names.values())} WHERE id = 1")
    shown = [each for each in names if each != "secret"]
    ids = range(1, 7 if (mode, when) == ("replace", "after") else 9)  # that mode archives nothing
    expected = [tuple(starts[each] + id + 100 * (id == 1) for each in shown) for id in ids]
    assert old.rows(f"SELECT {', '.join(shown)} FROM old.t ORDER BY id") == expected
    assert not [each for row in old.rows("SELECT * FROM old.t") for each in row if type(each) is int and each > 987000]

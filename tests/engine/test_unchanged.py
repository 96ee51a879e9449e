"""Rows and tables that have not changed are not written again, and nothing is missed for that."""

import pytest

from rowferry import Replication

TABLE = "CREATE TABLE {0} (id INT AUTO_INCREMENT PRIMARY KEY, v VARCHAR(9), upd DATETIME)"
ROWS = "INSERT INTO {0} (v, upd) VALUES ('a', '2026-01-01 12:00'), ('b', '2026-01-01 12:00'), ('c', NULL)"
MODES = {
    "replace": {},
    "upsert": {"cursor": "upd"},
    "window": {"mode": "window", "cursor": "upd"},
    "binlog": {"mode": "binlog"},
    "ids": {"cursor": "id", "lookback": 0},
}


def start(replica, options, names="t"):
    replica.mysql.run("; ".join(f"{TABLE}; {ROWS}".format(name) for name in names))
    replica.configure(dict.fromkeys(names, options))
    run(replica)


def run(replica):
    with Replication(replica.path, connections=replica.connections) as replication:
        return [result.rows_written for result in replication.run()]


def assert_equal(replica):
    assert replica.rows("id, v") == replica.mysql.rows("SELECT id, v FROM t ORDER BY id")


@pytest.mark.parametrize("mode", MODES)
def test_unchanged_tables_cost_one_round_of_look_ups_and_stay_fresh(replica, sql_log, mode):
    def fresh_as_of():
        return replica.warehouse.rows(f"SELECT MIN(fresh_as_of) FROM {replica.warehouse.schema}._rowferry_status")

    start(replica, MODES[mode], "abcdef")
    run(replica)  # in which ids settle
    before = fresh_as_of()
    sql_log.clear()
    assert run(replica) == [0] * 6
    assert len(sql_log.look_ups) <= 5 and [sql.split()[0] for sql in sql_log.redshift] == ["INSERT"]
    assert fresh_as_of() > before and replica.call("status").status == 0
    assert replica.call("run").out.count(" unchanged") == 6


@pytest.mark.parametrize("mode", ["replace", "upsert", "window"])
@pytest.mark.parametrize(
    "change",
    [
        "INSERT INTO t (v, upd) VALUES ('late', '2026-01-01 11:30')",
        "UPDATE t SET v = 'a ' WHERE id = 1",
        "UPDATE t SET v = NULL WHERE id = 3",
        None,
    ],
)
def test_a_late_commit_or_damage_in_the_window_is_still_loaded(replica, mode, change):
    start(replica, MODES[mode])
    assert run(replica) == [0]
    replica.mysql.run(change) if change else replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE id = 2")
    assert run(replica) == [1 if mode == "upsert" else len(replica.mysql.rows("SELECT 1 FROM t"))]
    assert_equal(replica)


@pytest.mark.parametrize("mode", ["upsert", "binlog"])
def test_a_new_option_or_comment_is_applied_though_no_row_has_changed(replica, mode):
    start(replica, MODES[mode] | {"deletes": "flag"})
    replica.configure(**MODES[mode], history=True)
    run(replica)
    assert len(replica.versions("id")) == 3
    replica.mysql.run("ALTER TABLE t COMMENT 'new'")
    run(replica)
    assert replica.warehouse.rows("SELECT 1 FROM pg_description WHERE description = 'new'")


def test_a_failure_is_cleared_by_a_run_that_finds_nothing(replica):
    start(replica, {})
    replica.mysql.run("RENAME TABLE t TO away")
    assert replica.call("run").status == 1
    replica.mysql.run("RENAME TABLE away TO t")
    run(replica)
    assert replica.call("status").status == 0


@pytest.mark.parametrize("mode", ["replace", "upsert", "window"])
@pytest.mark.parametrize("is_idle", [True, False])
def test_a_late_batch_does_not_undo_a_row_that_a_later_run_found_unchanged(replica, mode, is_idle):
    start(replica, MODES[mode])
    replica.mysql.run("UPDATE t SET v = 'briefly' WHERE id IN (1, 3)")
    late = replica.extract()
    replica.mysql.run("UPDATE t SET v = IF(id = 1, 'a', 'c') WHERE id IN (1, 3)")
    if not is_idle:
        replica.mysql.run("INSERT INTO t (v, upd) VALUES ('new', '2026-02-01')")
    run(replica)
    replica.load(late)
    assert_equal(replica)


@pytest.mark.parametrize("mode", ["replace", "upsert"])
@pytest.mark.parametrize("on_unfit", ["set_aside", "truncate"])
def test_a_change_that_only_the_original_shows_is_loaded(replica, mode, on_unfit):
    start(replica, MODES[mode] | {"on_unfit": on_unfit})
    replica.mysql.run("ALTER TABLE t MODIFY v MEDIUMTEXT")
    longest = "REPEAT('x', 65535)"
    for value in ("NULL", "'\\0a'", "'\\0b'", "NULL", longest, *(f"CONCAT({longest}, {n})" for n in (1, 2)), longest):
        before = replica.rows("id, v, _rowferry_set_aside")
        replica.mysql.run(f"UPDATE t SET v = {value} WHERE id = 1")
        run(replica)
        assert replica.rows("id, v, _rowferry_set_aside") != before, value
    assert run(replica) == [0]

"""Verification finds exactly the rows that differ, and a repair moves only those."""

import json
from datetime import UTC, datetime
from itertools import product

import pytest

from rowferry.compare import comparison as compare
from rowferry.compare import differences, source_scan, target_scan
from rowferry.compare import rereading as repair
from rowferry.errors import DataError, TransientError


@pytest.fixture(autouse=True)
def several_queries_for_a_few_rows(monkeypatch):
    monkeypatch.setattr(source_scan, "ROWS_IN_A_QUERY", 3)
    monkeypatch.setattr(target_scan, "ROWS_IN_A_REPLY", 2)
    monkeypatch.setattr(target_scan, "LINES_IN_A_VALUE", 1)
    monkeypatch.setattr(differences, "ROWS_IN_A_PART", 2)
    monkeypatch.setattr("rowferry.model.checksum.IDS_IN_A_BLOCK", 2)
    monkeypatch.setattr(repair, "KEYS_IN_A_QUERY", 2)


def found(report):
    return [str(example) for example in report.examples]


def damage(replica):
    replica.warehouse.run(
        f"UPDATE {replica.target()} SET v = 'x ' WHERE id = 4; DELETE FROM {replica.target()} WHERE id = 5; "
        f"INSERT INTO {replica.target()} (id, v, upd) VALUES (99, 'x', '2026-01-06')"
    )


@pytest.mark.parametrize(("mode", "moved"), [("replace", 2), ("upsert", 2), ("window", 3)])
def test_changed_missing_and_extra_rows_are_found_by_key_and_mended(replica, t, mode, moved):
    t.create(mode=mode).put_days(*range(1, 11))
    replica.run()
    damage(replica)
    report = replica.verify()
    assert (report.outcome, report.rows_compared) == ("differs", 10)
    assert found(report) == ["changed: id = 4 (v)", "extra: id = 99", "missing: id = 5"]
    report = replica.verify(repair=True)
    assert (report.outcome, report.repair.rows_read, report.repair.rows_gone) == ("repaired", moved, 1)
    assert replica.rows("id, v") == [(id, "x") for id in range(1, 11)]
    assert replica.ids(deleted=True) == ([] if mode == "replace" else [99])
    assert replica.verify().outcome == "match"


@pytest.mark.parametrize("mode", ["replace", "window"])
def test_table_with_no_key_is_compared_with_its_duplicates(replica, t, mode):
    t.create(mode=mode, id="INT").put_days(1, 1, 1, 2, 4, 5, 5, 6)
    replica.run()
    damage(replica)
    replica.mysql.run("DELETE FROM t WHERE id = 1 LIMIT 1")
    report = replica.verify(repair=True)
    assert (report.missing, report.extra, report.outcome) == (3, 3, "repaired")
    assert replica.rows("id, v") == [(id, "x") for id in (1, 1, 2, 4, 5, 5, 6)]


def test_values_swapped_between_rows_or_columns_are_found(replica):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, a VARCHAR(5), b VARCHAR(5), c INT, d INT)")
    replica.mysql.run("INSERT INTO t VALUES (1, 'x', '', 1, 23), (2, 'y', NULL, 0, 0), (3, 'N', 'N', 0, NULL)")
    replica.configure().run()
    replica.mysql.run("REPLACE INTO t VALUES (1, 'y', '', 12, 3), (2, 'x', '', 0, 0), (3, NULL, 'N', NULL, 0)")
    assert [example.columns for example in replica.verify().examples] == [("a", "c", "d"), ("a", "b"), ("a", "c", "d")]


def test_text_keys_that_the_engines_sort_differently(replica, t):
    t.create(id="VARCHAR(5) CHARACTER SET latin1 PRIMARY KEY")
    for key in ("a-1", "a1", "B2", "_c", "é'\\", "", "Z"):
        t.put(key, "2026-01-01")
    replica.run()
    assert replica.verify().outcome == "match"
    replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE id = 'B2'")
    assert found(replica.verify()) == ["missing: id = 'B2'"]
    replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE id <> 'Z'")
    assert replica.verify(repair=True).repair.rows_read == 6


def test_composite_key_of_every_kind(replica):
    replica.mysql.run(
        "CREATE TABLE t (a DATETIME(3), b ENUM('z', 'a'), c FLOAT, d BIT(8), e DECIMAL(4,1), v INT, "
        "PRIMARY KEY (a, b, c, d, e)); INSERT INTO t SELECT * FROM (SELECT '2026-01-01 00:00:00.5' UNION SELECT "
        "'2026-01-02') a, (SELECT 'z' UNION SELECT 'a') b, (SELECT 0.1 UNION SELECT 1e30) c, (SELECT 200, 1.5, 0) d"
    )
    replica.configure().run()
    replica.mysql.run("UPDATE t SET v = 1 WHERE b = 'a'")
    report = replica.verify(repair=True)
    assert (report.rows_compared, report.changed, report.repair.rows_read, report.outcome) == (8, 4, 4, "repaired")


def test_table_of_many_columns(replica):
    replica.mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(f'c{n} INT DEFAULT {n}' for n in range(900))})")
    replica.mysql.run("INSERT INTO t (id) VALUES (1), (2)")
    replica.configure().run()
    replica.mysql.run("UPDATE t SET c899 = 0 WHERE id = 2")
    assert found(replica.verify()) == ["changed: id = 2 (c899)"]


@pytest.mark.parametrize("left_out", [0, 100])
def test_rows_beyond_the_mark_are_pending_and_hide_nothing(replica, t, monkeypatch, left_out):
    monkeypatch.setattr(compare, "MAX_PENDING_LEFT_OUT", left_out)
    t.create().put_days(1, 2, 3)
    replica.run()
    t.put(1, datetime.now(UTC).replace(tzinfo=None), "updated")
    t.put(5, datetime.now(UTC).replace(tzinfo=None))
    narrowed, narrow = [], source_scan.SourceScan.fingerprints
    monkeypatch.setattr(source_scan.SourceScan, "fingerprints", lambda *args: narrowed.append(args) or narrow(*args))
    report = replica.verify()
    assert (report.outcome, report.pending) == ("match", 2)
    assert bool(narrowed) == (not left_out)
    t.put(2, "2026-01-02 12:00:00", "updated unnoticed")
    assert found(replica.verify()) == ["changed: id = 2 (v)"]


@pytest.mark.parametrize("mode", ["upsert", "window"])
@pytest.mark.parametrize(
    ("deletes", "live", "flagged"), [("flag", [1, 3], [2]), ("remove", [1, 3], []), ("keep", [1, 2, 3], [])]
)
def test_deleted_row_is_flagged_removed_or_kept(replica, t, mode, deletes, live, flagged):
    t.create(mode=mode, deletes=deletes).put_days(1, 2)
    t.put(3, "2026-01-02")
    replica.run()
    t.delete(2)
    t.put(3, "2026-01-02", "changed")
    assert replica.verify(repair=True).outcome == "repaired"
    assert (replica.ids(), replica.ids(deleted=True)) == (live, flagged)
    t.put_days(2)
    replica.run("2026-01-02")
    assert (replica.ids(), replica.ids(deleted=True)) == ([1, 2, 3], [])


def test_rest_of_today_is_pending_under_a_cursor_of_whole_days(replica, t):
    t.create(upd="DATE").put(1, today := datetime.now(UTC).date())
    replica.run()
    t.put(2, today)
    assert replica.verify().outcome == "match"


def test_warehouse_session_that_was_ended_while_idle_is_opened_again(replica, t, monkeypatch):
    t.create().put_days(*range(1, 11))
    replica.run()
    damage(replica)
    narrow = compare.Comparison.differences

    def narrow_after_losing_the_session(self, buckets):
        ((process,),) = self._target.warehouse.rows("SELECT PG_BACKEND_PID()")
        replica.warehouse.run(f"SELECT PG_TERMINATE_BACKEND({process})")
        return narrow(self, buckets)

    monkeypatch.setattr(compare.Comparison, "differences", narrow_after_losing_the_session)
    assert replica.verify().differences == 3


def test_repair_of_most_of_a_table_needs_the_explicit_option(replica, t):
    t.create(deletes="remove").put_days(1, 2, 3)
    replica.run()
    t.delete(1, 2)
    with pytest.raises(DataError, match=r"change 2 of the 3 rows.*--allow-mass-delete"):
        replica.verify(repair=True)
    assert replica.ids() == [1, 2, 3]
    replica.verify(repair=True, allow_mass_delete=True)
    assert replica.ids() == [3]


@pytest.mark.parametrize("step", ["subtotals", "fingerprints"])
def test_scan_that_fails_halfway_flags_nothing(replica, t, monkeypatch, step):
    t.create().put_days(*range(1, 11))
    replica.run()
    t.delete(1)
    whole_scan = getattr(source_scan.SourceScan, step)

    def scan_and_lose_the_connection(self, *arguments):
        replica.mysql.run(f"KILL {self.source.rows('SELECT CONNECTION_ID()')[0][0]}")
        yield from whole_scan(self, *arguments)

    monkeypatch.setattr(source_scan.SourceScan, step, scan_and_lose_the_connection)
    with pytest.raises(TransientError):
        replica.verify(repair=True)
    assert replica.ids(deleted=True) == []


def test_key_held_twice_by_the_target_is_found_and_mended(replica, t):
    t.create().put_days(1, 2)
    replica.run()
    replica.warehouse.run(f"INSERT INTO {replica.target()} SELECT * FROM {replica.target()} WHERE id = 1")
    assert replica.verify(repair=True).changed == 1
    assert replica.ids() == [1, 2]


def test_command_exits_1_on_differences_and_0_once_they_are_repaired(replica, t):
    t.create().put_days(*range(1, 11))
    replica.run()
    damage(replica)
    differing = replica.cli("verify")
    assert differing.returncode == 1
    assert "changed: id = 4 (v)" in differing.stdout
    repaired = replica.cli("verify", "--repair", "--json")
    assert repaired.returncode == 0
    assert json.loads(repaired.stdout)[0]["examples"][0] == {"kind": "changed", "key": {"id": 4}, "columns": ["v"]}
    status = f"SELECT verification, differences FROM {replica.warehouse.schema}._rowferry_status"
    assert replica.warehouse.rows(status) == [("repaired", 3)]


@pytest.mark.parametrize(
    ("type", "ids"),
    [
        ("BIGINT", [-(2**63), -300, -1, 0, 2**40, 2**63 - 1]),
        ("BIGINT UNSIGNED", [0, 2**63, 2**64 - 1]),
        ("TINYINT", [-128, 5]),
    ],
)
def test_both_sides_put_an_integer_key_in_the_same_bucket(replica, monkeypatch, type, ids):
    replica.mysql.run(f"CREATE TABLE t (a {type}, b {type}, c {type}, d {type}, PRIMARY KEY (a, b, c, d))")
    replica.mysql.run(f"INSERT INTO t VALUES {', '.join(map(str, product(ids, repeat=4)))}")
    replica.configure().run()
    monkeypatch.delattr(source_scan.SourceScan, "fingerprints")  # which only a bucket that differs would need
    assert replica.verify().rows_compared == len(ids) ** 4


def test_the_target_is_scanned_once_for_all_the_rows_that_differ(replica, t, sql_log):
    t.create().put_days(*range(1, 21))
    replica.run()
    replica.warehouse.run(f"UPDATE {replica.target()} SET v = 'other'")
    sql_log.clear()
    assert replica.verify().changed == 20
    scans = [sql for sql in sql_log.look_ups + sql_log.redshift if replica.target() in sql and "SHA2" in sql]
    assert len(scans) == 3  # the sums, the rows and the examples


@pytest.mark.parametrize("mode", ["upsert", "binlog"])
@pytest.mark.parametrize("key", ["id INT PRIMARY KEY", "id INT", "id VARCHAR(9) PRIMARY KEY"])
def test_many_differing_rows_are_read_again_in_one_scan(replica, sql_log, monkeypatch, key, mode):
    monkeypatch.setattr(repair, "FEW_KEYS", 5)
    rows = ", ".join(f"({n}, 'v', '2026-01-01')" for n in range(100))
    replica.mysql.run(f"CREATE TABLE t ({key}, v VARCHAR(9), upd DATE); INSERT INTO t VALUES {rows}")
    replica.configure(mode=mode, cursor="upd", key="id").run()
    target = replica.target()
    replica.warehouse.run(
        f"UPDATE {target} SET v = 'wrong' WHERE CAST(id AS INT) < 40; UPDATE {target} SET id = '100' WHERE id = '99'"
    )
    sql_log.clear()
    report = replica.verify(repair=True)
    assert (report.outcome, report.changed, report.missing, report.extra) == ("repaired", 40, 1, 1)
    assert len([sql for sql in sql_log.mysql if sql.startswith("SELECT `id`, `v`")]) == 1
    assert sorted(replica.rows("id, v")) == sorted(replica.mysql.rows("SELECT id, v FROM t"))


@pytest.mark.parametrize(
    "options", [{}, {"id": "VARCHAR(9) PRIMARY KEY"}, {"mask": {"id": "hash"}}, {"mask": {"v": "hash"}}]
)
def test_slices_take_turns_and_only_a_whole_turn_gives_a_verdict(replica, t, monkeypatch, options):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret that is long enough")
    t.create(verify_slices=3, **options).put_days(*range(1, 29))
    replica.run()
    t.delete(3, 10, 17)

    def verdict():
        return replica.warehouse.rows(
            f"SELECT verification, differences FROM {replica.warehouse.schema}._rowferry_status"
        )

    reports = [replica.verify(repair=True, next_slice=True) for _ in range(2)]
    assert verdict() == [(None, None)]
    reports.append(replica.verify(repair=True, next_slice=True))
    assert [each.slice for each in reports] == ["1/3", "2/3", "3/3"] and verdict() == [("repaired", 3)]
    assert sum(each.rows_compared for each in reports) == 25 > max(each.rows_compared for each in reports)
    replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE upd > '2026-01-02'")
    assert "only slice 1/3" in replica.call("verify", "--next-slice").out and verdict()[0][0] == "differs"
    assert (replica.verify().slice, replica.verify().missing) == (None, 24)

"""A row that has left the source follows `deletes`, whichever run or repair notices. Purged history stays."""

from datetime import UTC, datetime

import pytest

from rowferry.errors import DataError, SchemaError

pytestmark = pytest.mark.server_matters

KEYS = pytest.mark.parametrize("id", ["BIGINT PRIMARY KEY", "BIGINT"], ids=["key", "no key"])
DELETES = pytest.mark.parametrize("deletes", ["archive", "flag", "remove", "keep"])


def assert_followed(replica, deletes, staying, gone):
    live, deleted = {"remove": (staying, []), "keep": ([*staying, *gone], [])}.get(deletes, (staying, gone))
    assert (replica.ids(), replica.ids(deleted=True)) == (sorted(live), sorted(deleted))
    assert replica.warehouse.rows(f"SELECT COUNT(*) FROM {replica.target()}") == [
        (len(live) + len(gone) * (deletes == "flag"),)
    ]


@KEYS
@pytest.mark.parametrize("lingering", [True, False])
def test_a_purge_up_to_noon_loses_no_row(replica, t, id, lingering):
    t.create(mode="window", id=id).put_many(72)
    t.put(-1, "2020-06-01")
    replica.run("2025-01-03")
    replica.mysql.run(f"DELETE FROM t WHERE upd < '2025-01-03 12:00:00' AND (id >= 0 OR NOT {lingering})")
    t.put(72, "2025-01-04")
    replica.run("2025-01-04")
    flagged = list(range(48, 60)) if lingering else []  # they are not older than the source's oldest
    assert (sorted(replica.ids() + flagged), replica.ids(deleted=True)) == (list(range(-1, 73)), flagged)
    replica.verify(repair=True, allow_mass_delete=True)
    assert sorted(replica.ids() + replica.ids(deleted=True)) == list(range(-1, 73))


@KEYS
@pytest.mark.parametrize("day", [None, "2025-01-01", "2025-01-02"])
def test_purged_rows_stay_even_under_remove(replica, t, id, day):
    t.create(mode="window", id=id, deletes="remove").put_many(48)
    replica.run()
    t.delete(*range(30))
    replica.run(day)
    replica.mysql.run("ALTER TABLE t ADD more INT")
    replica.run(day)
    assert (replica.verify(repair=True).outcome, replica.ids()) == ("match", list(range(48)))


@KEYS
@DELETES
def test_rows_that_a_restore_from_an_older_backup_lacks(replica, t, id, deletes):
    t.create(mode="window", id=id, deletes=deletes).put_many(100)
    replica.run()
    t.delete(*range(80, 100))
    replica.run("2025-01-04", "2025-01-05")
    assert_followed(replica, deletes, range(80), range(80, 100))


@pytest.mark.parametrize("upd", ["2026-01-03 18:00:00", "2026-01-09"])
def test_a_key_that_is_used_again_after_a_restore_or_truncate_overwrites_nothing(replica, t, upd):
    t.create(mode="window").put_days(1, 2, 3)
    replica.run()
    replica.mysql.run("TRUNCATE t")
    t.put(3, upd, "new")
    replica.run()
    assert sorted(replica.rows("id, v")) == [(1, "x"), (2, "x"), (3, "new"), (3, "x")]
    assert replica.verify().outcome == "match"


@KEYS
@DELETES
def test_all_rows_of_a_middle_day_are_deleted(replica, t, id, deletes):
    t.create(mode="window", id=id, deletes=deletes).put_days(1, 2, 3, 4)
    replica.run()
    t.delete(2)
    assert replica.verify(repair=True).outcome == ("match" if deletes == "keep" else "repaired")
    assert_followed(replica, deletes, [1, 3, 4], [2])


@KEYS
@pytest.mark.parametrize("deletes", ["flag", "remove"])
@pytest.mark.parametrize("upd", ["2026-01-02 13:00:00", "2026-01-03", None])
def test_a_row_that_moves_to_another_date_is_live_once(replica, t, id, deletes, upd):
    t.create(mode="window", id=id, deletes=deletes).put_days(1, 2, 3, 4)
    replica.run()
    replica.mysql.run("UPDATE t SET upd = %s WHERE id = 2", [upd])
    assert replica.verify(repair=True).outcome == "repaired"
    assert replica.rows("id, upd") == replica.mysql.rows("SELECT id, upd FROM t ORDER BY id")
    assert_followed(replica, deletes, [1, 2, 3, 4], [2])


def test_a_run_that_meets_a_moved_key_does_not_double_it(replica, t):
    t.create(mode="window").put_days(1, 2, 5)
    replica.run()
    t.put(2, "2026-01-06")
    replica.run()
    assert_followed(replica, "archive", [1, 2, 5], [2])


@DELETES
def test_some_of_several_equal_rows_leave_and_come_back(replica, t, deletes):
    t.create(mode="window", id="BIGINT", deletes=deletes).put_days(1, 2, 2, 2, 2)
    replica.run()
    for left in (3, 1, 1):
        replica.mysql.run("DELETE FROM t WHERE id = 2")
        t.put_days(*[2] * left)
        replica.run()
        assert_followed(replica, deletes, [1, *[2] * left], [2] * (4 - left))
    t.put_days(2, 2, 2, 2)
    replica.run()
    assert_followed(replica, deletes, [1, 2, 2, 2, 2, 2], [2, 2, 2] if deletes == "archive" else [])


@KEYS
def test_reading_a_day_again_keeps_its_flagged_rows_and_their_time(replica, t, id):
    t.create(mode="window", id=id).put_many(5)
    replica.run()
    t.delete(3)
    replica.run()
    flagged = replica.rows("id, _rowferry_deleted_at", deleted=True)
    assert replica.run("2025-01-01").rows_gone == 0
    assert replica.rows("id, _rowferry_deleted_at", deleted=True) == flagged != []


@KEYS
def test_an_overtaken_batch_still_brings_the_rows_that_were_purged_meanwhile(replica, t, id):
    t.create(mode="window", id=id).put_many(10)
    earlier = replica.extract()
    t.delete(0, 1, 2, 7)
    replica.run()
    replica.load(earlier)
    assert replica.ids() == [0, 1, 2, 3, 4, 5, 6, 8, 9]


def test_a_purge_between_two_readers_snapshots_removes_nothing(replica, t):
    t.create(mode="window", deletes="remove").put_many(10)
    replica.run()
    (select,) = replica.job().reads
    first = replica.read(select, "id >= 5")
    t.delete(0, 1)
    replica.load_pieces(select.batch, first, replica.read(select, "id < 5"))
    assert replica.ids() == list(range(10))


def test_a_run_does_not_remove_most_of_a_table(replica, t):
    t.create(mode="window", deletes="remove").put_many(10)
    replica.run()
    t.delete(*range(2, 10))
    with pytest.raises(DataError, match="would remove 8 rows"):
        replica.run()
    assert replica.ids() == list(range(10))


@pytest.mark.parametrize(
    ("mode", "id"), [("upsert", "INT PRIMARY KEY"), ("window", "INT PRIMARY KEY"), ("window", "INT")]
)
def test_flagged_rows_are_removed_once_deletes_becomes_remove(replica, t, mode, id):
    t.create(mode=mode, id=id, deletes="flag").put_days(*range(1, 9))
    replica.run()
    t.delete(2, 4, 5)
    replica.verify(repair=True)
    t.put_days(5)
    if mode == "window":
        t.delete(1)  # so that row 2 is older than the source's oldest
    replica.configure(mode=mode, cursor="upd", deletes="remove")
    assert replica.verify().outcome == "differs"
    assert replica.verify(repair=True).outcome == "repaired"
    assert_followed(replica, "remove", [1, 3, 5, 6, 7, 8], [])


@pytest.mark.parametrize("mode", ["upsert", "window"])
@pytest.mark.parametrize("deletes", ["flag", "remove"])
@pytest.mark.parametrize("noticed_by", ["repair", "backfill", "repair that overtakes a run"])
def test_the_next_run_restores_what_a_source_three_hours_behind_has_undone(replica, t, mode, deletes, noticed_by):
    t.create(mode=mode, deletes=deletes).put_many(47)
    t.put(-1, "2024-06-01")
    replica.mysql.run("CREATE TABLE lagging SELECT * FROM t")
    t.put(47, "2025-01-02 23:00:00")
    t.put(48, "2025-01-03 02:00:00")
    if mode == "upsert":
        t.put(5, "2025-01-02 23:30:00", "updated")
    replica.run()
    earlier = replica.extract()
    replica.mysql.run("CREATE TABLE current SELECT * FROM t; DELETE FROM t; INSERT INTO t SELECT * FROM lagging")
    if noticed_by == "backfill":
        replica.run("2025-01-01", "2025-01-02")
    else:
        replica.verify(repair=True)
    assert replica.rows("id, v") != replica.mysql.rows("SELECT id, v FROM current ORDER BY id")
    replica.mysql.run("DELETE FROM t; INSERT INTO t SELECT * FROM current")
    if "overtakes" in noticed_by:
        replica.load(earlier)
    assert replica.run().read_from >= datetime(2024, 12, 30, tzinfo=UTC)
    assert replica.rows("id, v") == replica.mysql.rows("SELECT id, v FROM t ORDER BY id")
    assert replica.ids(deleted=True) == []


@pytest.mark.parametrize("noticed_by", ["repair", "backfill"])
def test_the_next_window_run_restores_an_old_days_row_that_a_lagging_source_has_reverted(replica, t, noticed_by):
    t.create(mode="window").put_days(1, 2, 3, 4, 5, 6)
    t.put(2, "2026-01-02 12:00:00", "corrected")
    replica.run()
    t.put_days(2)
    t.delete(6)
    replica.verify(repair=True) if noticed_by == "repair" else replica.run("2026-01-02")
    t.put(2, "2026-01-02 12:00:00", "corrected")
    t.put_days(6)
    replica.run()
    assert replica.rows("id, v") == replica.mysql.rows("SELECT id, v FROM t ORDER BY id")


@pytest.mark.parametrize("run_between", [False, True])
def test_a_renamed_cursor_does_not_turn_purged_rows_into_deleted_ones(replica, t, run_between):
    t.create(mode="window").put_days(1, 2, 3, 4)
    replica.run()
    t.delete(1)
    cure = f"ALTER TABLE {replica.target()} RENAME COLUMN upd TO made"
    if run_between:
        replica.mysql.run("ALTER TABLE t ADD made DATETIME; UPDATE t SET made = upd")
        replica.run()
        cure = f"UPDATE {replica.target()} SET made = upd"
    else:
        replica.mysql.run("ALTER TABLE t RENAME COLUMN upd TO made")
    with pytest.raises(SchemaError, match="dated only by 'upd'"):
        replica.configure(mode="window", cursor="made", deletes="remove").run()
    replica.warehouse.run(cure)
    replica.run()
    assert (replica.verify(repair=True).outcome, replica.ids()) == ("match", [1, 2, 3, 4])

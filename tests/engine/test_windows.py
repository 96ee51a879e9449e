"""Which rows a run reads: no row is lost to a tie, a late commit, a skipped day or a change of the clocks."""

from datetime import UTC, datetime, timedelta

import pytest

from rowferry.errors import DataError


def test_run_reads_up_to_the_end_of_its_day_and_brings_the_history_first(replica, t):
    t.create().put_days(1, 2, 3)
    t.put(4, "2026-01-03 00:00:00")
    replica.run("2026-01-02")
    assert replica.ids() == [1, 2]
    status = f"SELECT fresh_as_of, mark FROM {replica.warehouse.schema}._rowferry_status"
    assert replica.warehouse.rows(status) == [(datetime(2026, 1, 3), datetime(2026, 1, 2, 12))]


def test_second_row_with_the_same_stamp_arrives(replica, t):
    t.create(lookback=0).put(1, "2026-01-01 10:00:00")
    replica.run()
    t.put(2, "2026-01-01 10:00:00")
    replica.run()
    assert replica.ids() == [1, 2]


def test_commit_ten_minutes_late_comes_with_the_next_run(replica, t):
    t.create().put(1, "2026-01-01 23:59:30")
    slow = replica.mysql.connect().cursor()
    slow.execute("BEGIN")
    slow.execute("INSERT INTO t VALUES (2, 'late', '2026-01-01 23:59:00')")
    replica.run("2026-01-01")
    assert replica.ids() == [1]
    slow.execute("COMMIT")
    replica.run("2026-01-02")
    assert replica.ids() == [1, 2]


def test_commit_three_hours_late_is_named_by_verify_and_repaired(replica, t):
    t.create().put(1, "2026-01-02 02:30:00")
    replica.run()
    t.put(2, "2026-01-01 23:59:00")
    replica.run()
    assert [str(example) for example in replica.verify().examples] == ["missing: id = 2"]
    assert replica.verify(repair=True).outcome == "repaired"
    assert replica.ids() == [1, 2]


@pytest.mark.parametrize("cursor", ["upd", ["upd", "created"]])
def test_cursor_that_is_null_until_the_first_update(replica, t, cursor):
    t.create()
    replica.mysql.run("ALTER TABLE t ADD created DATETIME")
    replica.configure(cursor=cursor)
    replica.mysql.run("INSERT INTO t VALUES (1, 'a', NULL, '2026-01-01'), (9, 'z', '2026-01-01', '2025-01-01')")
    replica.run("2026-01-01")
    replica.mysql.run("INSERT INTO t VALUES (2, 'b', NULL, '2026-01-02')")
    replica.mysql.run("UPDATE t SET v = 'A', upd = '2026-01-02 08:00:00' WHERE id = 1")
    replica.run("2026-01-02")
    assert replica.rows("id, v") == [(1, "A"), (2, "b"), (9, "z")]


def test_zero_cursor_is_read_on_every_run(replica, t):
    t.create().put_days(1)
    replica.run("2026-01-01")
    replica.mysql.run("SET sql_mode = ''; INSERT INTO t VALUES (7, 'x', '0000-00-00')")
    replica.run("2026-01-02")
    assert replica.ids() == [1, 7]


@pytest.mark.parametrize("mode", ["upsert", "window"])
def test_days_that_never_ran_arrive_with_the_next_one(replica, t, mode):
    t.create(mode=mode).put_days(1, 2, 3, 4, 5, 6)
    replica.run("2026-01-01")
    replica.run("2026-01-05")
    assert replica.ids() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("mode", ["upsert", "window"])
def test_afternoon_of_a_day_run_at_noon_arrives(replica, t, mode):
    t.create(mode=mode).put(1, "2026-01-02 11:00:00")
    replica.run("2026-01-02")
    t.put(2, "2026-01-02 15:00:00")
    t.put_days(3)
    replica.run("2026-01-03")
    assert replica.ids() == [1, 2, 3]


def test_row_that_is_updated_all_the_time_arrives_with_each_scheduled_run(replica, t):
    t.create()
    now = datetime.now(UTC).replace(tzinfo=None, microsecond=0)
    for value in ("first", "second"):
        t.put(1, now, value)
        replica.run(str(now.date() - timedelta(days=1)))
        assert replica.rows("v") == [(value,)]


def test_cursor_in_the_future_does_not_push_the_mark_past_the_present(replica, t):
    t.create().put(1, "9999-12-31 23:59:59")
    t.put_days(3)
    assert replica.run().mark == datetime(2026, 1, 3, 12, tzinfo=UTC)
    t.put(2, datetime.now(UTC).replace(tzinfo=None))
    replica.run()
    assert replica.ids() == [1, 2, 3]


@pytest.mark.parametrize("kind", ["DATETIME", "TIMESTAMP", "BIGINT"])
def test_lagging_replica_heals_despite_a_cursor_in_the_future(replica, t, kind):
    def hours_from_now(hours):
        moment = datetime.now(UTC) + timedelta(hours=hours)
        return int(moment.timestamp()) if kind == "BIGINT" else moment.replace(tzinfo=None)

    t.create(upd=kind).put(1, hours_from_now(-5))
    t.put(2, hours_from_now(1000))
    replica.run()
    t.put(3, hours_from_now(-3))
    replica.run()
    assert replica.ids() == [1, 2, 3]


def test_repair_of_a_later_day_does_not_move_the_mark(replica, t):
    t.create().put_days(1, 2, 3, 4, 5, 6)
    replica.run("2026-01-01")
    (select,) = replica.job().reads
    replica.load_pieces(select.batch.but(kind="repair", coverage=None), replica.read(select, "id = 5"))
    assert replica.ids() == [1, 5]
    replica.run("2026-01-06")
    assert replica.ids() == [1, 2, 3, 4, 5, 6]


def test_read_that_began_after_the_mark_does_not_advance_it(replica, t):
    t.create().put_days(1, 2, 3, 4, 5)
    replica.run("2026-01-04")
    late = replica.extract("2026-01-05")
    replica.warehouse.run(f"DELETE FROM {replica.target()}")
    replica.run("2026-01-01")
    replica.load(late)
    replica.run("2026-01-06")
    assert replica.ids() == [1, 2, 3, 4, 5]


@pytest.mark.parametrize("change", [{"where": "id > 0"}, {"cursor": "other", "where": "TRUE"}])
def test_new_filter_or_cursor_reads_from_the_beginning(replica, t, change):
    t.create(where="id > 1 -- not the first").put_days(1, 2, 3)
    replica.mysql.run("ALTER TABLE t ADD other DATE DEFAULT '2025-01-01'")
    replica.run("2026-01-03")
    assert replica.ids() == [2, 3]
    replica.configure(**({"cursor": "upd"} | change))
    assert replica.run("2026-01-04").read_from is None
    assert replica.ids() == [1, 2, 3]


@pytest.mark.parametrize("by_hand", ["DROP TABLE {}", "DELETE FROM {}", "TRUNCATE {}"])
def test_target_dropped_or_emptied_by_hand_gets_its_history_again(replica, t, by_hand):
    t.create().put_days(1, 2, 3, 4)
    replica.run("2026-01-03")
    replica.warehouse.run(by_hand.format(replica.target()))
    replica.run("2026-01-04")
    assert replica.ids() == [1, 2, 3, 4]


CURSOR_KINDS = {
    "DATE": lambda day: f"2026-01-{day:02}",
    "DATETIME": lambda day: f"2026-01-{day:02} 23:59:59",
    "TIMESTAMP": lambda day: f"2026-01-{day:02} 14:59:59",
    "VARCHAR(30)": lambda day: f"2026-01-{day:02}T23:59:59",
    "BIGINT UNSIGNED": lambda day: int(datetime(2026, 1, day, 14, 59, 59, tzinfo=UTC).timestamp()),
}


@pytest.mark.parametrize("mode", ["upsert", "window"])
@pytest.mark.parametrize("kind", CURSOR_KINDS)
def test_each_kind_of_cursor_gives_each_day_in_seoul_its_own_rows(replica, t, kind, mode):
    t.create(upd=kind, mode=mode, top={"timezone": "Asia/Seoul"})
    for day in (1, 2, 3, 4):
        t.put(day, CURSOR_KINDS[kind](day))
    for day in (2, 3, 3, 1):
        replica.run(f"2026-01-0{day}")
    assert replica.ids() == [1, 2, 3]
    report = replica.verify()
    assert (report.outcome, report.pending) == ("behind", 1)


@pytest.mark.parametrize(
    "value", ["yesterday", "17/07/2024", "2026/01/02", "20260102", "31.01.2026", 1767225600 * 10**9]
)
def test_cursor_that_is_no_date_is_refused_and_not_skipped(replica, t, value):
    t.create(upd="VARCHAR(30)" if isinstance(value, str) else "BIGINT").put(1, value)
    with pytest.raises(DataError, match=r"cursor 'upd' .* no date"):
        replica.run("2026-01-01")


@pytest.mark.parametrize(
    ("day", "first_hour", "hours"), [("2026-03-29", "03-28 23", 23), ("2026-10-25", "10-24 22", 25)]
)
@pytest.mark.parametrize("mode", ["upsert", "window"])
def test_short_and_long_days_in_berlin(replica, t, mode, day, first_hour, hours):
    t.create(upd="TIMESTAMP", mode=mode, lookback=0, top={"timezone": "Europe/Berlin"})
    midnight = datetime.fromisoformat(f"2026-{first_hour}:00")
    for hour in range(-2, 30):
        t.put(hour, midnight + timedelta(hours=hour))
    replica.run(day)
    assert replica.ids() == list(range(-2, hours))
    assert replica.run(day).rows_read == hours
    replica.run(str(datetime.fromisoformat(day).date() + timedelta(days=1)))
    assert replica.ids() == list(range(-2, 30))


def test_window_mode_keeps_history_that_mysql_has_purged(replica, t):
    t.create(mode="window").put_days(20, 21)
    replica.warehouse.run(
        f"CREATE SCHEMA {replica.warehouse.schema}; "
        f"CREATE TABLE {replica.target()} (id BIGINT, v VARCHAR(80), upd TIMESTAMP); "
        f"INSERT INTO {replica.target()} VALUES (1, 'x', '2023-01-01'), (2, 'x', '2026-01-02'), "
        "(3, 'x', '2026-01-20 06:00:00'), (20, 'stale', '2026-01-20 12:00:00'), (99, 'deleted', '2026-01-21')"
    )
    replica.run("2026-01-21")
    replica.run("2026-01-02")
    assert replica.verify(repair=True).outcome == "match"
    assert replica.rows("id, v") == [(id, "x") for id in (1, 2, 3, 20, 21)]


@pytest.mark.parametrize("kind", CURSOR_KINDS)
def test_only_rows_older_than_the_sources_oldest_are_purged_history(replica, t, kind):
    t.create(upd=kind, mode="window", top={"timezone": "Asia/Seoul"})
    for id, day in ((1, 1), (2, 2), (3, 3), (4, 4), (5, 4), (6, 5)):
        t.put(id, CURSOR_KINDS[kind](day))
    replica.run()
    t.delete(1, 3, 5)
    report = replica.verify(repair=True)
    assert (report.extra, report.kept, replica.ids(), replica.ids(deleted=True)) == (2, 1, [1, 2, 4, 6], [3, 5])


def test_window_run_flags_what_its_days_have_lost_and_keeps_what_was_purged(replica, t):
    t.create(mode="window", id="BIGINT").put_days(1, 1, 2, 3)
    t.put(10, "2026-01-01 06:00:00")
    replica.run("2026-01-03")
    t.delete(2, 10)
    assert replica.run("2026-01-01", "2026-01-03").rows_gone == 1
    assert (replica.ids(), replica.ids(deleted=True)) == ([1, 1, 3, 10], [2])


@pytest.mark.parametrize("id", ["INT PRIMARY KEY", "INT"])
@pytest.mark.parametrize(("deletes", "live", "flagged"), [("flag", [0], [1, 2, 3]), ("keep", [0, 1, 2, 3], [])])
def test_reading_again_for_a_new_column_does_not_erase_a_partly_purged_day(replica, t, id, deletes, live, flagged):
    t.create(mode="window", id=id, deletes="remove").put_many(4)
    replica.run()
    t.delete(1, 2, 3)
    replica.mysql.run("ALTER TABLE t ADD tier INT DEFAULT 4")
    with pytest.raises(DataError, match="would remove 3 rows"):
        replica.run()
    replica.configure(mode="window", cursor="upd", deletes=deletes).run()
    assert (replica.ids(), replica.ids(deleted=True), replica.rows("id, tier")[0]) == (live, flagged, (0, 4))


def test_lookback_does_not_erase_the_purged_half_of_the_first_day(replica, t):
    t.create(mode="window").put_many(48)
    replica.run("2025-01-01")
    t.delete(*range(18))
    replica.run("2025-01-02")
    assert replica.ids() == list(range(48))


def test_window_mode_loads_a_null_cursor_once(replica, t):
    t.create(mode="window", id="BIGINT").put_days(1, 2)
    t.put(7, None)
    for day in ("2026-01-01", "2026-01-02", "2026-01-03"):
        replica.run(day)
    assert replica.ids() == [1, 2, 7]


@pytest.mark.parametrize("kind", ["DATE", "DATETIME"])
def test_window_mode_loads_marker_dates_once(replica, t, kind):
    t.create(mode="window", id="BIGINT", upd=kind).put(1, "0001-01-01")
    t.put(2, "9999-12-31")
    replica.run()
    replica.run()
    replica.run("0001-01-01")
    assert replica.verify(repair=True).outcome == "match"
    assert replica.ids() == [1, 2]


def test_empty_source_does_not_wipe_the_target_unless_allowed(replica, t):
    t.create(mode="replace").put_days(1)
    replica.run()
    t.delete(1)
    with pytest.raises(DataError, match="allow_empty"):
        replica.run()
    assert replica.ids() == [1]
    replica.configure(allow_empty=True).run()
    assert replica.ids() == []


def test_one_day_upsert_examines_only_that_day_and_bounds_its_delete(replica, t):
    t.create().put_many(10_000)
    replica.run("2026-01-01")
    statements = []
    with replica.servers.warehouse() as warehouse:
        execute = warehouse.execute
        warehouse.execute = lambda sql, *more: statements.append(sql) or execute(sql, *more)

    def rows_examined():
        with replica.source() as source:
            return sum(int(count) for _, count in source.rows("SHOW SESSION STATUS LIKE 'Handler_read%'"))

    before = rows_examined()
    assert replica.run("2026-01-02").rows_read == 26
    assert rows_examined() - before < 1000
    of_unchanged, of_old_rows = (sql for sql in statements if sql.startswith("DELETE"))
    assert '"id" BETWEEN 8782 AND 8807' in of_unchanged and of_old_rows.endswith('"id" BETWEEN 8782 AND 8807')


def test_finding_the_newest_cursor_under_an_indexed_where_costs_no_scan(replica, t):
    def examined():
        return sum(int(count) for _, count in replica.mysql.rows("SHOW GLOBAL STATUS LIKE 'Handler_read%'"))

    t.create(where="v = '1'").put_many(10_000, v="n DIV 200")
    replica.mysql.run("CREATE INDEX by_v ON t (v); ANALYZE TABLE t")
    replica.run()
    before = examined()
    replica.run()
    assert examined() - before < 15_000  # one scan looks for rows that have stopped matching

"""Cursors that are numbers or digits: ids, epoch times in each unit, and YYYYMMDDhhmmss."""

import random
from datetime import UTC, datetime, timedelta

import pytest

from rowferry.errors import ConfigError, DataError
from rowferry.model.state import IdMark

HOUR = timedelta(hours=1)
SPELLINGS = {
    "milliseconds": ("BIGINT", lambda time: int(time.timestamp()) * 1000 + 999),
    "microseconds": ("BIGINT UNSIGNED", lambda time: int(time.timestamp()) * 1_000_000 + 999_999),
    "binary digits": ("BINARY(14)", lambda time: f"{time:%Y%m%d%H%M%S}"),
    "text digits": ("VARCHAR(20)", lambda time: f"{time:%Y%m%d%H%M%S}"),
}


def last_second_of(day):
    return datetime(2026, 1, day, 23, 59, 59, tzinfo=UTC)


def failures(replica):
    return [each["message"] for each in replica.call("doctor", "--json").json if each["result"] == "failed"]


@pytest.mark.parametrize("mode", ["upsert", "window"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_each_spelling_of_a_time_is_recognised_and_cut_at_midnight(replica, t, spelling, mode):
    type, spelt = SPELLINGS[spelling]
    t.create(upd=type, mode=mode, lookback="0")
    t.put(0, 0 if "INT" in type else "")
    for day in (1, 2, 3):
        t.put(day, spelt(last_second_of(day)))
    replica.run("2026-01-02")
    assert replica.ids() == [0, 1, 2]
    t.put(4, spelt(last_second_of(3) + timedelta(seconds=1)))
    t.put(5, spelt(datetime(2099, 1, 1, tzinfo=UTC)))
    result = replica.run()
    assert (result.rows_read, result.mark.replace(microsecond=0)) == (5, datetime(2026, 1, 4, tzinfo=UTC))
    t.put(6, spelt(datetime.now(UTC) - HOUR / 2))
    assert ((report := replica.verify()).outcome, report.pending) == ("match", 1)
    replica.mysql.run("UPDATE t SET v = 'unseen' WHERE id = 1")
    assert replica.verify(repair=True).outcome == "repaired"


@pytest.mark.parametrize("spelling", ["milliseconds", "binary digits"])
def test_purged_rows_keep_their_dates_when_the_source_runs_empty(replica, t, spelling):
    type, spelt = SPELLINGS[spelling]
    t.create(upd=type, mode="window").put(1, spelt(last_second_of(1)))
    mark = replica.run().mark
    t.delete(1)
    replica.run()
    assert (replica.verify(repair=True).kept, replica.ids()) == (1, [1])
    t.put(2, spelt(last_second_of(2)))
    assert (replica.run().mark > mark, replica.ids()) == (True, [1, 2])


@pytest.mark.parametrize(
    ("values", "unit"),
    [
        ([1, 2, 3], "id"),
        ([20260101, 20260102], "id"),
        ([20260101120000], "id"),
        ([9_000_000_000], "id"),
        ([1_767_225_600, 1_767_225_600_000], "milliseconds"),
    ],
)
def test_doctor_refuses_an_ambiguous_integer_until_its_unit_is_given(replica, t, values, unit):
    t.create(upd="BIGINT")
    for id, value in enumerate(values):
        t.put(id, value)
    (failure,) = failures(replica)
    assert "`cursor_unit`" in failure
    replica.configure(cursor="upd", cursor_unit=unit)
    assert (failures(replica), replica.run().rows_read) == ([], len(values))


def test_doctor_refuses_ids_that_myisam_counts_for_each_group(replica):
    replica.mysql.run("CREATE TABLE t (g INT, id INT AUTO_INCREMENT, PRIMARY KEY (g, id)) ENGINE = MyISAM")
    replica.mysql.run("INSERT INTO t (g) VALUES (1), (1), (2)")
    assert "`cursor_unit`" in failures(replica.configure(cursor="id"))[0]


def test_a_run_stops_when_seconds_appear_among_milliseconds(replica, t):
    t.create(upd="BIGINT").put(1, 1_767_225_600_000)
    replica.run()
    t.put(2, 1_767_225_700)
    with pytest.raises(DataError, match="`cursor_unit`"):
        replica.run()


@pytest.fixture
def events(replica, t):
    def start(first=1, type="BIGINT", **options):
        t.create(id=f"{type} AUTO_INCREMENT PRIMARY KEY", cursor="id", **options)
        replica.mysql.run(f"INSERT INTO t (id) VALUES ({first})" + ", (NULL)" * 199)
        assert replica.run().rows_read == 200

    return start


def add(run, count=1):
    run("INSERT INTO t (v) VALUES " + ", ".join(["('new')"] * count))


@pytest.mark.parametrize(
    ("first", "type"), [(1, "SMALLINT"), (3_000_000_000, "BIGINT"), (2**64 - 999, "BIGINT UNSIGNED")]
)
def test_an_id_cursor_reads_only_new_rows_whatever_the_date(replica, events, first, type):
    events(first, type, readers=2)
    add(replica.mysql.run, 3)
    assert ((report := replica.verify()).outcome, report.pending) == ("match", 3)
    assert replica.call("plan", "--json").json[0]["read_above_id"] == first + 199
    assert [replica.run(day).rows_read for day in ("2020-01-01", None)] == [3, 0]
    assert [replica.call(command).status for command in ("doctor", "verify", "status")] == [0, 0, 0]


def test_a_lower_id_that_commits_late_arrives(replica, events):
    events()
    late = replica.mysql.session("BEGIN")
    add(late)
    for _ in range(3):
        add(replica.mysql.run, 50)
        assert replica.run().rows_read == 50
    late("COMMIT")
    assert 1 <= replica.run().rows_read <= 20
    assert (len(replica.ids()), replica.run().rows_read) == (351, 0)


def test_ids_are_compared_no_more_once_they_are_a_lookback_old(replica, events, sql_log):
    events(lookback="0")
    replica.run()
    sql_log.clear()
    replica.run()
    assert not [sql for sql in (*sql_log.mysql, *sql_log.look_ups) if "MOD(" in sql]


def test_ids_that_start_again_are_all_read(replica, events):
    events()
    replica.mysql.run("TRUNCATE t")
    add(replica.mysql.run, 2)
    replica.run()
    assert replica.rows("id, v")[:3] == [(1, "new"), (2, "new"), (3, None)]


@pytest.mark.parametrize("meanwhile", ["DELETE FROM {}", "DROP TABLE {}"])
def test_a_batch_does_not_vouch_for_rows_that_left_the_target_before_it_loaded(replica, events, meanwhile):
    events(lookback="0")
    add(replica.mysql.run)
    batch = replica.extract()
    replica.warehouse.run(meanwhile.format(replica.target()))
    replica.load(batch)
    replica.run()
    assert len(replica.ids()) == 201


@pytest.mark.parametrize("seed", range(2))
def test_no_row_is_lost_among_open_transactions_and_late_batches(replica, events, seed):
    events(where="id % 7 > 0 OR id <= 200")
    chance, staged = random.Random(seed), []
    writers = [replica.mysql.session("BEGIN") for _ in range(4)]
    for _ in range(60):
        writer = chance.choice(writers)
        add(writer, chance.choice([1, 30]))
        writer(chance.choice(["DO 0", "DO 0", "COMMIT; BEGIN", "ROLLBACK; BEGIN"]))
        if chance.random() < 0.15:
            staged.append(replica.extract())
        if staged and chance.random() < 0.15:
            replica.load(staged.pop(chance.randrange(len(staged))))
    for writer in writers:
        writer("COMMIT")
    replica.run()
    assert replica.ids() == [
        id for (id,) in replica.mysql.rows(f"SELECT id FROM t WHERE {replica.table().where} ORDER BY id")
    ]


@pytest.mark.parametrize("minutes", [1, 7, 45, 1440])
def test_an_id_settles_only_after_a_read_that_began_a_lookback_later(minutes):
    start, mark = datetime(2026, 1, 1, tzinfo=UTC), IdMark(highest=0)
    for run in range(1, 200):  # the highest id is the minute at which it is seen
        now = start + timedelta(minutes=run * minutes)
        mark = mark.after_read(now, run * minutes, now, HOUR)
        assert max(0, run * minutes - 70 - minutes) <= mark.settled <= max(0, run * minutes - 60)
        assert len(mark.sightings) <= 12


@pytest.mark.parametrize("options", [{"mode": "window", "cursor": "id"}, {"cursor": ["upd", "id"]}])
def test_an_id_is_no_date(replica, t, options):
    t.create(id="INT AUTO_INCREMENT PRIMARY KEY", **options)
    with pytest.raises(ConfigError, match="holds ids, and not times"):
        replica.run()

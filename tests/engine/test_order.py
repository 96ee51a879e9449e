"""Loads in any order, at once, or twice give the same table; and a key is never doubled or silently lost."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from rowferry import Replication
from rowferry.errors import DataError
from rowferry.load.temporary import Copy

MODES = ["replace", "upsert", "window"]


@pytest.mark.parametrize("mode", MODES)
def test_earlier_read_loaded_later_does_not_overwrite(replica, t, mode):
    t.create(mode=mode).put(1, "2026-01-01 10:00:00", "old")
    earlier = replica.extract("2026-01-01")
    t.put(1, "2026-01-01 10:00:00", "new")
    replica.load(replica.extract("2026-01-01"))
    replica.load(earlier)
    assert replica.rows("id, v") == [(1, "new")]


@pytest.mark.parametrize("mode", ["upsert", "window"])
def test_rest_of_an_overtaken_batch_is_not_lost(replica, t, mode):
    t.create(mode=mode, lookback=0).put_days(1, 2, 3, 4, 5, 6)
    replica.run("2026-01-06")
    replica.mysql.run("UPDATE t SET v = 'A'")
    five_days = replica.extract("2026-01-01", "2026-01-05")
    replica.mysql.run("UPDATE t SET v = 'B'")
    replica.run("2026-01-03")
    replica.load(five_days)
    assert [v for _, v in replica.rows("id, v")] == ["A", "A", "B", "A", "A", "x"]


@pytest.mark.parametrize("deletes", ["flag", "remove"])
@pytest.mark.parametrize("mode", MODES)
def test_earlier_read_does_not_bring_a_deleted_row_back(replica, t, mode, deletes):
    t.create(mode=mode, deletes=deletes).put_days(1, 2)
    t.put(3, "2026-01-02")
    replica.run()
    earlier = replica.extract("2026-01-01", "2026-01-03")
    t.delete(2)
    replica.verify(repair=True)
    replica.load(earlier)
    assert replica.ids() == [1, 3]


@pytest.mark.parametrize("mode", MODES)
def test_later_read_that_commits_while_an_earlier_one_is_being_copied_wins(replica, t, monkeypatch, mode):
    t.create(mode=mode).put(1, "2026-01-01", "old")
    replica.run()
    earlier, fill = replica.extract(), Copy.run

    def fill_while_another_run_finishes(*arguments):
        monkeypatch.setattr(Copy, "run", fill)
        t.put(1, "2026-01-01", "new")
        replica.run()
        return fill(*arguments)

    monkeypatch.setattr(Copy, "run", fill_while_another_run_finishes)
    replica.load(earlier)
    assert replica.rows("id, v") == [(1, "new")]


def test_earlier_replace_does_not_refill_a_table_that_was_emptied(replica, t):
    t.create(mode="replace", allow_empty=True).put_days(1)
    earlier = replica.extract()
    t.delete(1)
    replica.run()
    assert replica.load(earlier).outcome == "superseded"
    assert replica.ids() == []


def test_clock_that_was_set_back_does_not_freeze_the_table(replica, t):
    t.create().put(1, "2026-01-01", "old")
    batch = replica.extract()
    replica.load(batch.but(read_at=batch.read_at.replace(year=2100)))
    t.put(1, "2026-01-01", "new")
    replica.run()
    assert replica.rows("v") == [("new",)]


def test_batch_loaded_twice_is_loaded_once(replica, t):
    t.create(mode="window", id="BIGINT").put_days(1)
    batch = replica.extract()
    outcomes = [replica.load_folder(batch.folder).outcome for _ in range(2)]
    assert outcomes == ["loaded", "already loaded"]
    assert replica.load(batch).outcome == "already loaded"
    assert replica.ids() == [1]


@pytest.mark.parametrize("mode", MODES)
def test_runs_of_one_table_at_once(replica, t, mode):
    t.create(mode=mode).put_days(*range(1, 21))

    def run(_):
        with Replication(replica.config, connections=replica.connections) as own:
            return own.run()[0]

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, range(8)))
    assert replica.ids() == list(range(1, 21))


def test_eight_tables_at_once_under_serializable_never_conflict(replica, caplog):
    names = [f"t{n}" for n in range(8)]
    for name in names:
        replica.mysql.run(f"CREATE TABLE {name} (id INT PRIMARY KEY, upd DATE); INSERT INTO {name} VALUES (1, NULL)")
    replica.configure({name: {"cursor": "upd"} for name in names}, top={"source": {"max_connections": 8}})
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: replica.run(table=name), names))
        with caplog.at_level("INFO", "rowferry.retries"):
            caplog.clear()
            list(pool.map(lambda name: replica.run(table=name), names * 3))
    assert [replica.ids(table=name) for name in names] == [[1]] * 8
    assert "Trying again" not in caplog.text


def test_key_that_repeats_in_one_read_fails(replica, t):
    t.create(mode="replace", key="v").put_days(1, 2)
    with pytest.raises(DataError, match="the key v = x repeats 2 times"):
        replica.run()


def test_key_that_repeats_on_another_day_fails(replica, t):
    t.create(key="v", lookback=0).put_days(1)
    t.put(2, "2026-01-02", "y")
    replica.run("2026-01-02")
    t.put_days(5)
    with pytest.raises(DataError, match="the key v = x repeats"):
        replica.run("2026-01-05")
    assert replica.ids() == [1, 2]


def test_null_key_fails(replica, t):
    t.create(key="v").put(1, "2026-01-01", None)
    with pytest.raises(DataError, match="the key v = NULL holds a NULL"):
        replica.run()


def test_unfit_key_cannot_be_set_aside(replica, t):
    t.create(id="VARCHAR(5) PRIMARY KEY", on_unfit="set_aside").put("a\0", "2026-01-01")
    with pytest.raises(DataError, match="cannot be set aside"):
        replica.run()


def test_keys_that_differ_by_a_trailing_blank_stay_two_rows(replica, t):
    no_pad = "utf8mb4_nopad_bin" if replica.mysql.is_mariadb else "utf8mb4_0900_bin"
    t.create(id=f"VARCHAR(5) COLLATE {no_pad} PRIMARY KEY", lookback=0).put("a", "2026-01-01", "first")
    t.put("a ", "2026-01-02", "second")
    replica.run("2026-01-02")
    t.put("a ", "2026-01-03", "third")
    replica.run("2026-01-03")
    assert replica.rows("v, id") == [("first", "a"), ("third", "a ")]
    assert replica.verify().outcome == "match"


def test_key_whose_case_changed_is_one_live_row_after_repair(replica, t):
    t.create(id="VARCHAR(5) PRIMARY KEY").put("bob", "2026-01-01")
    t.put("eve", "2026-01-01")
    replica.run()
    replica.mysql.run("UPDATE t SET id = 'Bob', upd = '2026-01-02' WHERE id = 'bob'")
    replica.run()
    replica.verify(repair=True)
    assert (replica.ids(), replica.ids(deleted=True)) == (["Bob", "eve"], ["bob"])


def test_binary_key_is_hex_text(replica, t):
    t.create(id="BINARY(2) PRIMARY KEY").put(b"\x00\xff", "2026-01-01", "old")
    replica.run()
    t.put(b"\x00\xff", "2026-01-01", "new")
    assert replica.verify(repair=True).outcome == "repaired"
    assert replica.rows("id, v") == [("00ff", "new")]

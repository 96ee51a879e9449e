"""A large `binlog` table is copied in pieces, while its log is staged and the other tables go on."""

import threading
from contextlib import contextmanager
from datetime import timedelta

import pytest

from rowferry import Replication
from rowferry.run import aside
from rowferry.run.log.reading import Reading
from tests.log.writers import churn, eventually, writing

CHANGES = {
    "rows": "UPDATE t SET v = 'new' WHERE id IN (1, 150); DELETE FROM t WHERE id IN (2, 151); "
    "INSERT INTO t VALUES (-1, 'a'), (900, 'b')",
    "keys": "UPDATE t SET id = 900 WHERE id = 3; UPDATE t SET id = 3 WHERE id = 190",
    "part of a row": "SET binlog_row_image = MINIMAL; DELETE FROM t WHERE id = 4; UPDATE t SET id = 4 WHERE id = 5",
    "savepoint": "BEGIN; DELETE FROM t WHERE id = 6; SAVEPOINT s; CREATE TEMPORARY TABLE x (n INT) ENGINE = MyISAM; "
    "DELETE FROM t WHERE id = 7; ROLLBACK TO s; COMMIT",
    "an index": "ALTER TABLE t ADD INDEX (v); UPDATE t SET v = 'new' WHERE id = 8",
}


@pytest.mark.server_matters
@pytest.mark.parametrize("sql", CHANGES.values(), ids=CHANGES)
def test_a_killed_copy_outlasts_its_log(replica, logged, big, pieces, staged_keys, sql):
    big()

    def change_and_purge():
        replica.mysql.session(sql)
        pieces.until_log_is_staged(replica.mysql)
        logged.purge_ended_files()

    pieces.after(3, change_and_purge)
    pieces.kill_after(6, replica.capture)
    replica.mysql.run("UPDATE t SET v = 'newer' WHERE id IN (1, 9)")
    replica.reopen()
    assert pieces.counted(logged.sync) == 5
    assert (pieces.result, staged_keys(), replica.ids(deleted=True)) == ("", [], [])
    assert logged.sync("DELETE FROM t WHERE id = 10") == ""


@pytest.mark.server_matters
@pytest.mark.parametrize("ending", ["COMMIT", "ROLLBACK"])
def test_an_xa_transaction_may_span_two_reads_of_the_log(replica, logged, big, pieces, ending):
    big()
    xa = replica.mysql.session()

    def prepare():
        xa("XA START 'x'; UPDATE t SET v = 'xa' WHERE id IN (1, 199); XA END 'x'; XA PREPARE 'x'")
        pieces.until_log_is_staged(replica.mysql)

    pieces.after(2, prepare)
    pieces.after(4, lambda: xa(f"XA {ending} 'x'"))
    assert pieces.counted(logged.sync) == 11


@pytest.mark.parametrize("top", [{}, {"consistent": True}], ids=str)
def test_a_copy_under_constant_writes_is_exact(replica, logged, big, pieces, top):
    big({"small": {}}, top, history=True, readers=2)
    pieces.monkeypatch.setattr("rowferry.run.log.pieces.copying.SECONDS_BETWEEN_READS", 0)
    with writing(replica.mysql, churn):
        pieces.kill_after(4, replica.capture)
        replica.capture()
    assert logged.sync() == ""
    current = f"SELECT id, v FROM {replica.companion('history')} WHERE _rowferry_valid_to IS NULL ORDER BY id"
    assert replica.warehouse.rows(current) == replica.rows("id, v")
    assert replica.verify().outcome == "match"


UNLOGGED = {
    "a truncation": "TRUNCATE t; INSERT INTO t SELECT 1000, 'a'",
    "a swap": "CREATE TABLE u LIKE t; INSERT INTO u SELECT id, 'u' FROM t WHERE id > 9; RENAME TABLE t TO w, u TO t",
    "a statement": "SET binlog_format = STATEMENT; UPDATE t SET v = 'new'",
    "a cascade": "DELETE FROM parent WHERE v = 'v1'",
    "a new column": "ALTER TABLE t ADD n INT DEFAULT 3 AFTER id",
    "a new cascade": "ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES ids (id) ON DELETE CASCADE; "
    "DELETE FROM ids LIMIT 5",
}
PARENTS = (
    "CREATE TABLE parent (v VARCHAR(20) PRIMARY KEY) SELECT v FROM t;"
    "CREATE TABLE ids (id INT PRIMARY KEY) SELECT id FROM t;"
    "ALTER TABLE t ADD FOREIGN KEY (v) REFERENCES parent (v) ON DELETE CASCADE;"
)


@pytest.mark.parametrize("is_killed", [False, True])
@pytest.mark.parametrize("name", UNLOGGED)
def test_a_change_that_the_log_does_not_spell_out_starts_the_copy_again(
    replica, logged, big, pieces, staged_keys, name, is_killed
):
    big(sql=PARENTS if "cascade" in name else "")
    if is_killed:
        pieces.kill_after(4, replica.capture)
        replica.mysql.session(UNLOGGED[name])
    else:
        pieces.after(4, lambda: replica.mysql.session(UNLOGGED[name]))
    logged.sync()
    assert staged_keys() == []


def test_a_log_that_was_purged_between_two_runs_starts_the_copy_again(replica, logged, big, pieces):
    big()
    pieces.kill_after(4, replica.capture)
    replica.mysql.run("UPDATE t SET v = 'new' WHERE id = 1")
    logged.purge()
    assert pieces.counted(logged.sync) == 11


def test_a_reload_replaces_the_table_in_one_commit(replica, logged, big, pieces):
    big()
    logged.sync()
    replica.warehouse.run(f"UPDATE {replica.target()} SET v = 'damaged'")
    pieces.kill_after(9, lambda: replica.capture(reload=True))
    assert set(replica.rows("v")) == {("damaged",)}
    logged.replica.mysql.run("DELETE FROM t WHERE id = 1")
    replica.capture()
    assert pieces.counted(lambda: logged.sync(reload=True)) == 2
    assert "earlier attempt" in pieces.result


def test_a_reload_does_not_undo_a_repair(replica, logged, big, pieces):
    big()
    logged.sync()
    pieces.kill_after(5, lambda: replica.capture(reload=True))
    replica.mysql.session("SET sql_log_bin = 0; UPDATE t SET v = 'unlogged' WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert replica.verify(repair=True).outcome == "repaired"
    assert logged.sync(reload=True) == ""


def test_a_large_table_that_needs_a_resync_during_anothers_copy_gets_it(replica, logged, big, pieces):
    big({"small": {}, "u": {}}, sql="CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t; ANALYZE TABLE u;")
    replica.capture("small", "u")
    changes = "UPDATE u SET v = 'new'; ALTER TABLE u MODIFY v TEXT CHARACTER SET latin1"
    pieces.after(3, lambda: replica.mysql.run(changes))
    assert "resynced" in logged.sync()


@pytest.mark.parametrize("reload", [False, True])
def test_the_load_of_a_copy_may_outlast_the_log_too(replica, logged, big, pieces, relay, reload):
    big(history=True)
    if reload:
        logged.sync()

    def stall(data, to_server):
        if to_server and b"COPY " in data and b"COPY " not in seen:
            seen.append(b"COPY ")
            replica.mysql.session("UPDATE t SET v = 'new' WHERE id = 1; DELETE FROM t WHERE id = 2; FLUSH BINARY LOGS")
            eventually(lambda: len(reads) > 2)
            logged.purge_ended_files()

    seen, reads, read = [], [], Reading._read
    relay("redshift").watch = stall
    pieces.monkeypatch.setattr(Reading, "_read", lambda self, end: (read(self, end), seen and reads.append(end))[0])
    assert logged.sync(reload=reload) + logged.sync() == ""
    assert (replica.ids(deleted=True), replica.versions("id, v")[1:3]) == ([2], [(1, "v1"), (1, "new")])


@contextmanager
def following(replica):
    stop, results = threading.Event(), []

    def follow():
        with Replication(replica.config, connections=replica.connections) as replication:
            for each in replication.follow(interval=timedelta(seconds=0.1), is_stopped=stop.is_set):
                results.extend(each)

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield results
    finally:
        stop.set()
        thread.join()


@contextmanager
def running(replica):
    results = []
    thread = threading.Thread(target=lambda: results.extend(replica.capture()))
    thread.start()
    try:
        yield results
    finally:
        thread.join()


def arrives_in_small(replica, id):
    replica.mysql.run(f"INSERT INTO small VALUES ({id})")
    eventually(lambda: replica.warehouse.columns("small") and id in replica.ids(table="small"))


@pytest.mark.parametrize("way", [following, running])
@pytest.mark.parametrize("obstacle", ["size", "lock"])
def test_the_other_tables_stay_current(replica, logged, big, pieces, way, obstacle):
    big({"small": {}}, {"max_lag": "1s"})
    pieces.monkeypatch.setattr(aside, "LONGEST_LOCK", timedelta(seconds=0.5))
    go_on, locker = threading.Event(), replica.mysql.session("LOCK TABLES t WRITE" if obstacle == "lock" else None)
    pieces.after(2, lambda: go_on.wait(60))
    with way(replica) as results:
        try:
            arrives_in_small(replica, 2)
            arrives_in_small(replica, 3)
            assert not replica.warehouse.columns("t")
        finally:
            locker("UNLOCK TABLES")
            go_on.set()
        eventually(lambda: any(each.target.endswith(".t") for each in results))
    assert [each.error for each in results if each.error] == []
    assert logged.sync() == ""


def test_a_resync_of_a_large_table_holds_up_no_other(replica, logged, big, pieces):
    big({"small": {}})
    logged.sync()
    assert "resynced" in logged.sync("ALTER TABLE t MODIFY v TEXT CHARACTER SET latin1; INSERT INTO small VALUES (2)")
    ledger = f"{replica.warehouse.schema}._rowferry_ledger"
    loads = f"SELECT table_name FROM {ledger} WHERE rows_read > 0 OR note LIKE '%resynced%' ORDER BY read_at"
    assert replica.warehouse.rows(loads)[-2:] == [("small",), ("t",)]
    assert len(set(replica.warehouse.rows(loads.replace("table_name", "read_at"))[-2:])) == 2


def test_stopping_follow_keeps_the_pieces(replica, logged, big, pieces):
    big({"small": {}})
    locker = replica.mysql.session()
    pieces.after(7, lambda: locker("LOCK TABLES t WRITE"))
    with following(replica):
        eventually(lambda: pieces.saved == 7)
    locker("UNLOCK TABLES")
    assert [each.failure for each in replica.replication.status().tables] == [None, None]
    assert pieces.counted(logged.sync) == 4

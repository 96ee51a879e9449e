"""The first load or the reload of a large polled table is read in pieces, and any later run goes on with them."""

import json
import os
import re
import threading
import time
from contextlib import contextmanager
from datetime import timedelta
from functools import partial

import pytest

from rowferry import Replication, RowferryError
from rowferry.errors import DataError
from rowferry.extract import pieces as sizes
from rowferry.mysql import throttle
from rowferry.run.pieces import progress
from tests.log.writers import eventually
from tests.support.hidden import hashed
from tests.support.rows import Rows

ALL = list(range(200))


@pytest.fixture
def big(t, pieces):
    def create(**options):
        t.create(**options).put_many(200)
        return t

    return create


def assert_equal(replica):
    assert replica.rows("id, v, upd") == replica.mysql.rows("SELECT id, v, upd FROM t ORDER BY id")


KEYS = {
    "skewed": ("id BIGINT UNSIGNED, PRIMARY KEY (id)", "IF(id < 190, id, 18446744073709550000 + id)"),
    "negative": ("id TINYINT PRIMARY KEY", "id - 100"),
    "composite": ("a INT, b DATETIME(3), PRIMARY KEY (a, b)", "id > 150, upd"),
    "text": ("id VARCHAR(9) CHARACTER SET latin1 PRIMARY KEY", "CONCAT(ELT(1 + id % 5, 'a', 'B', '_', 'é', ''''), id)"),
    "bytes and decimal": ("a BINARY(2), b DECIMAL(9, 2), PRIMARY KEY (a, b)", "UNHEX(HEX(id % 7 * 40)), id / 4"),
    "enum second": ("a INT, b ENUM('z', 'a', 'm'), PRIMARY KEY (a, b)", "id DIV 3, 1 + id % 3"),
}


@pytest.mark.server_matters
@pytest.mark.parametrize(("columns", "values"), KEYS.values(), ids=KEYS)
def test_each_row_is_in_one_piece(replica, big, pieces, columns, values):
    big()
    replica.mysql.run(f"CREATE TABLE u (n INT, upd DATETIME, {columns}); INSERT INTO u SELECT id, upd, {values} FROM t")
    replica.mysql.run("ANALYZE TABLE u")
    replica.configure({"u": {"cursor": "upd", "readers": 2}})
    pieces.kill_after(3, replica.run)
    assert 6 <= pieces.counted(replica.run) <= 9
    assert replica.rows("n") == [(n,) for n in ALL]


@pytest.mark.parametrize("options", [{}, {"mode": "window"}, {"cursor": "id"}, {"where": "id % 10 <> 3"}], ids=str)
def test_a_killed_copy_goes_on_and_catches_up(replica, big, pieces, staged_keys, options):
    t = big(**options)
    pieces.kill_after(8, replica.run)
    assert not replica.warehouse.columns("t")
    t.put(500, "2026-06-01")
    if not options:
        t.put(5, "2026-06-01", "changed")
    assert pieces.counted(replica.reopen().run) == 3
    wanted = f"SELECT id, v, upd FROM t WHERE {options.get('where', 'TRUE')} ORDER BY id"
    assert replica.rows("id, v, upd") == replica.mysql.rows(wanted)
    assert staged_keys() == []


@pytest.mark.server_matters
def test_after_a_kill_mysql_reads_only_what_is_left(replica, t, pieces):
    t.create().put_many(20_000)
    replica.mysql.run("UPDATE t SET upd = TIMESTAMP '2020-01-01 00:00:00' + INTERVAL id HOUR")
    for name in ("FIRST_ROWS", "MOST_ROWS"):
        pieces.monkeypatch.setattr(sizes, name, 4000)

    def index_reads():
        return int(replica.mysql.rows("SHOW GLOBAL STATUS LIKE 'Handler_read_next'")[0][1])

    before = index_reads()
    pieces.kill_after(4, replica.run)
    at_kill = index_reads()
    replica.run()
    assert 16_000 - 4 <= at_kill - before < 16_500
    assert index_reads() - at_kill < 4500
    assert len(replica.ids()) == 20_000


def test_a_row_that_changes_behind_the_reader_is_read_by_the_next_run(replica, big, pieces):
    """The source is a replica that catches up during the copy, so the last piece has a far later cursor."""
    t = big()
    pieces.after(2, lambda: (t.put(1, "2025-06-01", "early"), t.put(199, "2026-06-01", "late")))
    replica.run()
    replica.run()
    assert_equal(replica)


def test_a_piece_is_cut_short_where_rows_are_suddenly_wider(replica, t, pieces):
    t.create(v="TEXT").put_many(400, v="IF(n < 100, 'x', REPEAT('y', 60000))")
    for name, value in {"FIRST_ROWS": 1000, "MOST_ROWS": 1000, "BYTES_IN_A_PIECE": 1 << 20}.items():
        pieces.monkeypatch.setattr(sizes, name, value)
    assert pieces.counted(replica.run) > 10
    assert_equal(replica)


@pytest.mark.parametrize(
    "options", [{"mode": "replace"}, {"top": {"consistent": True}}, {"mask": {"id": "hash"}}], ids=str
)
def test_one_instant_and_a_hidden_key_keep_their_one_snapshot(replica, big, pieces, mask_key, options):
    big(**options)
    assert (pieces.counted(replica.run), len(replica.ids())) == (0, 200)


def test_a_lost_connection_costs_no_piece(replica, big, pieces, relay):
    big()
    pieces.after(4, relay("mysql").cut)
    assert pieces.counted(replica.run) == 11
    assert_equal(replica)


def test_no_piece_is_read_from_another_server(replica, big, pieces, start_server):
    big()
    database, other = replica.mysql.name, start_server()
    other.mysql.run(f"CREATE DATABASE {database}; USE {database}; {replica.mysql.rows('SHOW CREATE TABLE t')[0][1]}")
    sessions = "SELECT id FROM information_schema.processlist WHERE user = %s AND db IS NULL"

    def fail_over():
        connection = json.loads(os.environ["AIRFLOW_CONN_MYSQL_DEFAULT"]) | {"port": other.login["port"]}
        pieces.monkeypatch.setenv("AIRFLOW_CONN_MYSQL_DEFAULT", json.dumps(connection))
        replica.connections.forget()
        for (id,) in replica.mysql.rows(sessions, [replica.sandbox.user]):
            replica.mysql.run(f"KILL {id}")

    pieces.after(4, fail_over)
    replica.run()
    assert replica.ids() == []  # all that the other server has


def test_the_pieces_outlast_a_load_that_fails(replica, big, pieces, relay):
    big()
    redshift = relay("redshift")
    pieces.after(11, lambda: (setattr(redshift, "refusing", True), redshift.cut()))
    with pytest.raises(RowferryError):
        replica.run()
    redshift.refusing = False
    assert pieces.counted(replica.reopen().run) == 0
    assert_equal(replica)


def test_the_pieces_before_an_unfit_value_are_kept(replica, t, pieces):
    t.create(v="MEDIUMTEXT").put_many(200, v="IF(n = 170, REPEAT('x', 70000), 'x')")
    with pytest.raises(DataError):
        replica.run()
    t.put(170, "2025-01-01")
    assert pieces.counted(replica.run) == 3
    assert_equal(replica)


@pytest.mark.parametrize("options", [{"mask": {"v": "hash"}}, {"exclude": ["v"]}, {"where": "id > 100"}], ids=str)
def test_pieces_that_show_what_is_hidden_now_are_discarded(replica, big, pieces, everything, mask_key, options):
    big().put(3, "2025-01-01", "secret")
    pieces.kill_after(5, replica.run)
    assert "secret" in everything()
    replica.configure(cursor="upd", **options)
    pieces.kill_after(1, replica.run)
    assert "secret" not in everything()
    replica.run()
    assert "secret" not in everything()
    assert "mask" not in options or hashed("secret") in everything()


@pytest.mark.parametrize("is_running", [False, True])
def test_an_erasure_discards_the_pieces(replica, big, pieces, everything, is_running):
    t = big()
    t.put(3, "2025-01-01", "secret")
    replica.run()

    def erase():
        t.delete(3)
        with Replication(replica.config, connections=replica.connections) as other:
            other.erase("t", [{"id": 3}], yes=True)
        assert "secret" not in everything()

    if is_running:
        pieces.after(5, erase)
    else:
        pieces.kill_after(5, lambda: replica.run(reload=True))
        erase()
    assert pieces.counted(lambda: replica.run(reload=True)) >= 10
    assert "secret" not in everything()
    assert_equal(replica)


def test_a_new_column_starts_the_copy_again(replica, big, pieces, staged_keys):
    big()
    pieces.after(5, lambda: replica.mysql.run("ALTER TABLE t ADD n INT NOT NULL DEFAULT 7"))
    replica.run()
    assert (replica.rows("id, n"), staged_keys()) == ([(id, 7) for id in ALL], [])


def test_a_copy_that_has_lost_a_file_starts_again(replica, big, pieces, staged_keys, s3):
    big()
    pieces.kill_after(5, replica.run)
    s3.delete_object(Bucket=replica.sandbox.bucket, Key=next(key for key in staged_keys() if key.endswith("parquet")))
    assert pieces.counted(replica.run) == 11
    assert_equal(replica)


def test_a_reload_does_not_go_on_with_pieces_that_are_older_than_a_load(replica, big, pieces, staged_keys):
    t = big()
    replica.run()
    pieces.kill_after(5, lambda: replica.run(reload=True))
    t.put(2, "2026-06-01", "changed")
    t.delete(3)
    replica.run()
    assert pieces.counted(lambda: replica.run(reload=True)) == 10
    assert_equal(replica)
    assert staged_keys() == []


@pytest.mark.parametrize("cursor", ["upd", "id"])
def test_a_reload_goes_on_beside_the_scheduled_runs(replica, big, pieces, cursor):
    t = big(cursor=cursor)
    replica.run()

    def run_on_schedule():
        t.put(500, "2026-06-01")
        with Replication(replica.config, connections=replica.connections) as other:
            other.run()

    pieces.after(4, run_on_schedule)
    assert pieces.counted(lambda: replica.run(reload=True)) == 11
    assert_equal(replica)


def test_a_resumed_copy_says_what_it_may_lack(replica, big, pieces):
    big()
    pieces.kill_after(5, replica.run)
    assert "earlier attempt" in " ".join(replica.run().warnings)


def test_a_reload_has_no_row_that_left_after_an_earlier_attempt(replica, big, pieces, staged_keys):
    t = big()
    replica.run()
    pieces.kill_after(5, lambda: replica.run(reload=True))
    t.delete(3)
    t.put(4, "2025-01-01", "with an old cursor")
    replica.run(reload=True)
    assert_equal(replica)
    assert staged_keys() == []


def test_a_run_for_an_earlier_day_does_not_take_later_rows(replica, big, pieces):
    big(mode="window")
    pieces.kill_after(9, replica.run)
    replica.run("2025-01-05")
    assert replica.ids() == list(range(120))


def test_the_timeout_bounds_a_lack_of_progress(replica, big, pieces):
    big()
    replica.run(table="t")
    for number in range(1, 11):
        pieces.after(number, lambda: time.sleep(0.4))
    with Replication(replica.config, connections=replica.connections, timeout=timedelta(seconds=3)) as impatient:
        assert impatient.run(reload=True)[0].rows_read == 200
        replica.warehouse.run(f"DROP TABLE {replica.target()}")
        locker = replica.mysql.session()
        pieces.after(2, lambda: locker("LOCK TABLES t WRITE"))
        with pytest.raises(RowferryError, match="Timeout of 3 s"):
            impatient.run()
        locker("UNLOCK TABLES")
        assert pieces.counted(impatient.run) == 9


@contextmanager
def busy(mysql, threads=32):
    """Yields what ends the load."""
    holder = mysql.session(f"DO GET_LOCK('{mysql.name}', 1)")
    sql = f"DO GET_LOCK('{mysql.name}', 60), RELEASE_LOCK('{mysql.name}')"
    waiters = [threading.Thread(target=mysql.session(), args=[sql]) for _ in range(threads)]
    for each in waiters:
        each.start()
    eventually(lambda: int(mysql.rows("SHOW GLOBAL STATUS LIKE 'Threads_running'")[0][1]) > threads)
    try:
        yield lambda: holder(f"DO RELEASE_LOCK('{mysql.name}')")
    finally:
        holder(f"DO RELEASE_LOCK('{mysql.name}')")
        for each in waiters:
            each.join()


@pytest.fixture
def said(monkeypatch):
    messages = []
    for module in (throttle, progress):
        monkeypatch.setattr(module.log, "info", lambda text, *values: messages.append(text % values))
    return messages


@pytest.mark.server_matters
def test_the_reader_waits_while_the_source_is_busy(replica, big, pieces, said):
    big()
    pieces.monkeypatch.setattr(throttle, "SECONDS_BETWEEN_LOOKS", 0.02)
    with busy(replica.mysql) as calm_down:
        run = threading.Thread(target=replica.run)
        run.start()
        eventually(lambda: said)
        time.sleep(0.5)
        assert pieces.saved == 0
        calm_down()
        run.join()
    assert "MySQL is busy (3" in said[0]
    assert_equal(replica)


@pytest.mark.server_matters
def test_the_reader_waits_while_its_replica_lags(replica, pieces, said, start_server, point_at):
    primary, standby = start_server("--server-id=51"), start_server("--server-id=52")
    standby.replicate_from(primary)
    point_at(primary)
    Rows(replica).create().put_many(200)
    database = replica.mysql.name
    replica.mysql.run("CREATE TABLE last (id INT PRIMARY KEY)")
    eventually(lambda: standby.mysql.rows("SELECT 1 FROM information_schema.TABLES WHERE TABLE_NAME = 'last'"))
    point_at(standby, database)
    replica.mysql.run("ANALYZE TABLE t")
    locker = replica.mysql.session("LOCK TABLES last WRITE")
    primary.mysql.run(f"INSERT INTO {database}.last VALUES (1)")
    for name, value in {"SECONDS_BETWEEN_LOOKS": 0.02, "MOST_SECONDS_BEHIND": 0}.items():
        pieces.monkeypatch.setattr(throttle, name, value)
    time.sleep(2.1)  # the lag is in whole seconds
    run = threading.Thread(target=replica.run)
    run.start()
    eventually(lambda: said)
    saved = pieces.saved
    locker("UNLOCK TABLES")
    run.join()
    assert (saved, "MySQL's replication is" in said[0]) == (0, True)
    assert_equal(replica)


def test_a_source_that_is_always_busy_is_still_copied_and_verified(replica, big, pieces, said):
    big()
    pieces.monkeypatch.setattr("rowferry.compare.source_scan.ROWS_IN_A_QUERY", 100)
    for name, value in {"SECONDS_BETWEEN_LOOKS": 0.01, "LONGEST_PAUSE_SECONDS": 0.03}.items():
        pieces.monkeypatch.setattr(throttle, name, value)
    with busy(replica.mysql):
        replica.run()
        assert "is busy" in said.pop()
        said.clear()
        assert replica.verify().outcome == "match"
        assert "is busy" in said.pop()


def test_progress_is_logged_and_shown_by_status(replica, big, pieces, said):
    big()
    pieces.monkeypatch.setattr(progress, "SECONDS_BETWEEN_REPORTS", 0)
    pieces.kill_after(5, replica.run)
    assert "t: read 80 of about 200 rows, " in said[-1] and said[-1].endswith(" left.")
    (table,) = replica.replication.status().tables
    assert (table.state, table.copy.rows, table.copy.estimated_rows) == ("never loaded", 100, 200)
    assert "its copy had read 100 of about 200 rows" in " ".join(replica.call("status").out.split())
    replica.run()
    assert replica.replication.status().tables[0].copy is None


def test_status_shows_no_copy_that_a_load_has_overtaken(replica, big, pieces):
    big()
    replica.run()
    pieces.kill_after(5, lambda: replica.run(reload=True))
    assert replica.replication.status().tables[0].copy.rows == 100
    replica.load_anyway()
    assert replica.replication.status().tables[0].copy is None


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_new_collation_of_the_key_starts_the_copy_again(replica, big, pieces, is_killed):
    big()
    replica.mysql.run("CREATE TABLE u (id VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY, upd DATETIME)")
    replica.mysql.run("INSERT INTO u SELECT CONCAT(IF(id % 2, 'a', 'B'), id), upd FROM t; ANALYZE TABLE u")
    replica.configure({"u": {"cursor": "upd"}})
    alter = partial(replica.mysql.run, "ALTER TABLE u MODIFY id VARCHAR(9) COLLATE utf8mb4_bin")
    if is_killed:
        pieces.kill_after(2, replica.run)
        alter()
    else:
        pieces.after(2, alter)
    replica.run()
    assert len(replica.ids()) == 200


@pytest.mark.server_matters
def test_a_char_key_that_is_compared_without_its_padding_loses_no_row(replica, big):
    big()
    collation = "utf8mb4_nopad_bin" if replica.mysql.is_mariadb else "utf8mb4_0900_bin"
    replica.mysql.run(f"CREATE TABLE u (id CHAR(9) COLLATE {collation} PRIMARY KEY, upd DATETIME)")
    replica.mysql.run("INSERT INTO u SELECT CONCAT(id DIV 3, ELT(1 + id % 3, '', '\t', ' x')), upd FROM t")
    replica.mysql.run("ANALYZE TABLE u")
    replica.configure({"u": {"cursor": "upd", "readers": 3}}).run()
    assert len(replica.ids()) == 200


def test_a_dropped_index_is_no_failure(replica, big, pieces):
    big(key="v")
    replica.mysql.run("ALTER TABLE t MODIFY v VARCHAR(20) NOT NULL, ADD UNIQUE INDEX k (v)")
    pieces.after(3, lambda: replica.mysql.run("ALTER TABLE t DROP INDEX k"))
    replica.run()
    assert_equal(replica)


def test_the_key_of_a_row_that_fails_the_where_is_not_stored(replica, big, pieces, everything):
    big(where="id % 1000 = 0", readers=2)
    replica.mysql.run("UPDATE t SET id = 777000000 + 1000 * id + IF(id % 7, 555, 0)")
    pieces.kill_after(5, replica.run)
    assert not re.search(r"777\d\d\d555", everything())
    replica.run()
    assert replica.ids() == [777000000 + 1000 * id for id in ALL[::7]]


def test_a_new_where_removes_a_binlog_tables_pieces_before_any_load(replica, big, pieces, everything):
    big(mode="binlog", cursor=None).put(3, "2025-01-01", "secret")
    pieces.kill_after(5, replica.run)
    replica.configure(mode="binlog", where="id > 100").extract()
    assert "secret" not in everything()

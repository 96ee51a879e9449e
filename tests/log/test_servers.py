"""What takes a server of its own: failover, no GTIDs, and commits that are logged before they can be seen."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from datetime import timedelta

import pytest

from rowferry import retries
from rowferry.binlog import server as log_server
from rowferry.errors import ConfigError, DataError, TransientError
from tests.log.writers import churn, eventually, writing

pytestmark = pytest.mark.server_matters

NO_GTIDS = "--loose-gtid-mode=OFF", "--loose-enforce-gtid-consistency=OFF"


@pytest.fixture(scope="module")
def plain(start_server):
    """On MySQL it has no GTIDs, as on RDS by default."""
    return start_server(*NO_GTIDS, "--server-id=7")


@pytest.fixture(params=["GTIDs", "no GTIDs"])
def either(request, mysql, point_at):
    if request.param == "no GTIDs":
        if mysql.is_mariadb:
            pytest.skip("MariaDB always has GTIDs")
        point_at(request.getfixturevalue("plain"))


@contextmanager
def held_commit(logged, sql):
    """Semi-synchronous replication with no replica logs the commit, and keeps it from being seen."""
    mysql = logged.mysql
    prefix = "rpl_semi_sync_master" if mysql.is_mariadb else "rpl_semi_sync_source"
    if not mysql.rows(f"SHOW VARIABLES LIKE '{prefix}_enabled'"):
        mysql.run(f"INSTALL PLUGIN {prefix} SONAME 'semisync_source.so'")
    mysql.run(f"SET GLOBAL {prefix}_timeout = 300000, {prefix}_wait_point = AFTER_SYNC, {prefix}_enabled = ON")
    with ThreadPoolExecutor() as pool:
        try:
            commit = pool.submit(logged.mysql.session(), sql)
            eventually(lambda: mysql.rows(f"SHOW STATUS LIKE '{prefix}_wait_sessions'")[0][1] == "1")
            yield
        finally:
            mysql.run(f"SET GLOBAL {prefix}_enabled = OFF")
        commit.result()


@contextmanager
def never_patient(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(log_server, "LONGEST_COMMIT", timedelta(seconds=0.1))
        patch.setattr(retries, "ATTEMPTS_AFTER_FAILURES", 1)
        yield


def test_a_first_snapshot_beside_a_held_commit_loses_no_row(either, logged, replica, monkeypatch):
    """The new file matters: on MariaDB, its checkpoint moves the snapshot's reported place past the commit."""
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'); FLUSH BINARY LOGS")
    can_start_before_it = replica.mysql.rows("SHOW VARIABLES LIKE 'gtid_mode'") == [("gtid_mode", "ON")]
    with never_patient(monkeypatch), held_commit(logged, "INSERT INTO t VALUES (2, 'held')"):
        assert replica.mysql.rows("SELECT id FROM t") == [(1,)]
        with nullcontext() if can_start_before_it else pytest.raises(TransientError, match="finish a commit"):
            replica.configure(mode="binlog").run()
    logged.sync()


@pytest.mark.parametrize("setting", ["binlog_row_image = MINIMAL", "binlog_format = STATEMENT"])
def test_a_held_commit_that_has_to_be_selected_is_waited_for(either, logged, replica, monkeypatch, setting):
    logged.start("CREATE TABLE t (id INT PRIMARY KEY, v TEXT, other INT)")
    held = held_commit(logged, f"SET {setting}; UPDATE t SET v = 'held' WHERE id = 1")
    with never_patient(monkeypatch), held, pytest.raises(TransientError, match="finish a commit"):
        replica.run()
    logged.sync()


def test_a_repair_does_not_undo_a_loaded_commit_that_is_still_held(either, logged, replica, monkeypatch):
    logged.start()
    with never_patient(monkeypatch), held_commit(logged, "UPDATE t SET v = 'held' WHERE id = 1"):
        replica.run()
        assert (replica.rows("id, v")[0], replica.run().warnings) == ((1, "held"), ())
        with pytest.raises(TransientError, match="finish a commit"):
            replica.run_request(resync=["t"])
    assert not logged.sync()


@pytest.mark.parametrize("gtid_mode", ["OFF", "ON_PERMISSIVE"])
def test_a_commit_that_stalls_without_gtids_is_waited_for(logged, replica, start_server, point_at, gtid_mode):
    """The delay holds a commit between the log and the storage engine, and semi-synchronous replication is off."""
    if replica.mysql.is_mariadb:
        pytest.skip("MariaDB always has GTIDs")
    point_at(server := start_server(f"--gtid-mode={gtid_mode}"))
    replica.mysql.run("SET GLOBAL sync_binlog = 1, binlog_group_commit_sync_delay = 1000000")
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY)")
    with ThreadPoolExecutor() as pool, replica.configure(mode="binlog").source() as source:
        log = log_server.LogServer.of(source)
        before, commit = log.end(), pool.submit(logged.mysql.session(), "INSERT INTO t VALUES (1)")
        eventually(lambda: log.end() > before)
        assert log.safe_start().place > before
        assert source.rows(f"SELECT id FROM {replica.mysql.name}.t") == [(1,)]
        commit.result()
    server.kill()


def test_snapshots_beside_writers_join_the_log_exactly(either, logged, replica):
    logged.start()
    for _ in range(3):
        with writing(replica.mysql, churn):
            replica.run(reload=True)
        logged.sync()


def test_a_first_load_does_not_bring_rows_that_were_deleted_before_it(either, logged, replica):
    logged.start("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2); DELETE FROM t WHERE id = 1")
    assert replica.ids(deleted=True) == []


@pytest.fixture
def logs_rollbacks(logged, plain, point_at):
    """After a write to a MyISAM table, MariaDB logs undone rows. MySQL does not, and with GTIDs forbids the write."""
    point_at(plain)
    logged.start()
    logged.mysql.run("CREATE TABLE lasting (a INT) ENGINE = MyISAM")


def test_rows_after_a_savepoint_that_is_rolled_back_do_not_arrive(logged, logs_rollbacks):
    assert not logged.sync(
        "BEGIN; UPDATE t SET v = 'kept' WHERE id = 1; SAVEPOINT a; UPDATE t SET v = 'no'; SAVEPOINT b;"
        "DELETE FROM t WHERE id = 2; INSERT INTO lasting VALUES (1); ROLLBACK TO A;"
        "INSERT INTO t VALUES (10, 'yes'); COMMIT"
    )
    (result,) = logged.results
    assert (result.rows_read, result.rows_written) == (12 if logged.mysql.is_mariadb else 2, 2)


@pytest.mark.parametrize(("first", "second"), [("DO 0", "SAVEPOINT é"), ("SAVEPOINT e", "DO 0")])
def test_a_rollback_to_a_savepoint_that_the_log_does_not_clearly_name(logged, logs_rollbacks, first, second):
    logged.sync(
        f"BEGIN; {first}; UPDATE t SET v = 'one' WHERE id = 1; {second}; UPDATE t SET v = 'two' WHERE id = 2;"
        "INSERT INTO lasting VALUES (1); ROLLBACK TO e; UPDATE t SET v = 'three' WHERE id = 3; COMMIT"
    )


def test_a_tagged_transaction_arrives_once(logged, replica):
    if replica.mysql.is_mariadb:
        pytest.skip("only MySQL tags GTIDs")
    logged.start()
    tagged = "SET gtid_next = 'AUTOMATIC:x'; UPDATE t SET v = '{}' WHERE id = 1; SET gtid_next = AUTOMATIC"
    logged.sync(tagged.format("before"))
    logged.sync(reload=True)  # which starts by GTID
    assert logged.results[0].rows_read == 9
    assert (logged.sync(tagged.format("after")), logged.results[0].rows_read) == ("", 1)


def test_the_primary_is_killed_under_writes_and_its_replica_takes_over(
    logged, replica, start_server, point_at, sql_log
):
    logs_updates = "--log-slave-updates"
    primary, standby = start_server("--server-id=11"), start_server("--server-id=12", logs_updates)
    standby.replicate_from(primary)
    point_at(primary)
    database = replica.mysql.name
    logged.start()

    def standby_has(rows):
        return bool(standby.mysql.rows(f"SHOW TABLES FROM {database}")) and standby.mysql.rows(rows) != []

    with writing(replica.mysql, churn) as commits:
        for _ in range(3):
            replica.run()
        replica.mysql.run("INSERT INTO t VALUES (100, 'after the runs')")
        eventually(lambda: standby.mysql.rows("SHOW DATABASES LIKE %s", [database]))
        eventually(lambda: standby_has(f"SELECT 1 FROM {database}.t WHERE id = 100"))
        before = len(commits)
        eventually(lambda: len(commits) > before + 20)
        primary.kill()
    standby.mysql.run("STOP REPLICA; RESET REPLICA ALL")
    point_at(standby, database)
    sql_log.clear()
    assert not logged.sync("UPDATE t SET v = 'promoted' WHERE id < 5")
    assert not logged.sync("DELETE FROM t WHERE id = 100")
    assert sql_log.mysql == []  # neither a reload nor a checksum


def test_after_a_failover_history_gets_no_change_twice(logged, replica, start_server, point_at):
    primary, standby = start_server("--server-id=31"), start_server("--server-id=32", "--log-slave-updates")
    standby.replicate_from(primary)
    point_at(primary)
    database, options = replica.mysql.name, {"history": True}
    logged.start("CREATE TABLE t (id INT PRIMARY KEY, v INT); CREATE TABLE u LIKE t", {"t": options, "u": options})
    replica.mysql.run("INSERT INTO t VALUES (1, 1); UPDATE t SET v = 2; DELETE FROM t")
    replica.capture("t")  # so that `u` stays at an earlier position
    replica.mysql.run("CREATE TABLE last (id INT)")
    last = "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s AND TABLE_NAME = 'last'"
    eventually(lambda: standby.mysql.rows(last, [database]))
    standby.mysql.run("STOP REPLICA; RESET REPLICA ALL")
    point_at(standby, database)
    assert not logged.sync("INSERT INTO t VALUES (1, 3)")
    assert (replica.versions("v"), replica.ids(deleted=True)) == ([(1,), (2,), (3,)], [1])


def test_a_replica_that_lacks_loaded_transactions_is_followed_by_checksum(logged, replica, start_server, point_at):
    primary, standby = start_server("--server-id=21"), start_server("--server-id=22", "--log-slave-updates")
    standby.replicate_from(primary)
    point_at(primary)
    database = replica.mysql.name
    logged.start()
    count = "SELECT COUNT(*) FROM information_schema.TABLES WHERE TABLE_SCHEMA = %s"
    eventually(
        lambda: standby.mysql.rows(count, [database]) == [(1,)] and standby.mysql.rows(f"SELECT 1 FROM {database}.t")
    )
    standby.mysql.run("STOP REPLICA; RESET REPLICA ALL")
    logged.sync("INSERT INTO t VALUES (10, 'never replicated')")
    point_at(standby, database)
    assert "the log no longer goes on" in logged.sync(
        "UPDATE t SET v = 'a' WHERE id = 1; UPDATE t SET v = 'b' WHERE id = 2"
    )


def test_an_unrelated_server_is_compared_and_not_trusted(logged, replica, plain, point_at):
    logged.start()
    database = replica.mysql.name
    plain.mysql.run(f"CREATE DATABASE {database}; CREATE TABLE {database}.t (id INT PRIMARY KEY, v VARCHAR(20))")
    point_at(plain, database)
    with pytest.raises(DataError, match="no longer has 9 of the 9 rows"):
        replica.run()
    assert "checksum" in logged.sync("INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd'), (5, 'e')")


def test_a_log_that_was_reset_and_has_grown_past_the_position(logged, replica, plain, point_at):
    point_at(plain)
    reset = "RESET MASTER" if replica.mysql.is_mariadb else "RESET BINARY LOGS AND GTIDS"
    replica.mysql.run(f"{reset}; CREATE TABLE t (id INT PRIMARY KEY, v TEXT); {reset}")
    logged.start("INSERT INTO t VALUES (1, 'a')")
    # The same offsets as before, so that only the file's age tells the two logs apart.
    assert "checksum" in logged.sync(
        f"DO SLEEP(1); {reset}; INSERT INTO t VALUES (2, 'b'); INSERT INTO t VALUES (3, 'c')"
    )


@pytest.mark.parametrize(
    ("option", "cure"), [("--skip-log-bin", "Turn on `log_bin`"), ("--binlog-do-db=x", "binlog-do-db")]
)
def test_a_server_whose_log_lacks_the_table_is_refused(logged, start_server, point_at, option, cure):
    server = start_server(option)
    point_at(server)
    with pytest.raises(ConfigError, match=cure):
        logged.start()
    server.kill()

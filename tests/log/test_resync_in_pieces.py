"""A large `binlog` table is resynced in pieces: first its checksums, then the rows that may differ."""

import pytest

from rowferry import Replication
from rowferry.errors import DataError
from tests.log.writers import churn, writing
from tests.support.hidden import hashed

SUMMED = 11  # ranges
UNSEEN = "UPDATE t SET v = 'unseen' WHERE id % 40 = 1; DELETE FROM t WHERE id % 40 = 2; INSERT INTO t VALUES (500, 'a')"
GONE = [2, 42, 82, 122, 162]
MEANWHILE = (
    "UPDATE t SET v = 'new' WHERE id IN (1, 3, 161, 190); DELETE FROM t WHERE id IN (4, 41, 191); "
    "INSERT INTO t VALUES (42, 'back'), (600, 'b')"
)


@pytest.fixture
def lost(replica, logged, big):
    """Loads `t`, changes it, and purges the log of those changes."""

    def create(changes=UNSEEN, **options):
        big(**options)
        replica.capture()
        replica.mysql.run(changes)
        logged.purge()

    return create


def current_versions(replica):
    return replica.warehouse.rows(
        f"SELECT id, v FROM {replica.companion('history')} WHERE _rowferry_valid_to IS NULL ORDER BY id"
    )


def test_it_stages_only_the_rows_that_may_differ(replica, logged, lost, staged_keys):
    lost("UPDATE t SET v = 'unseen' WHERE id = 1; DELETE FROM t WHERE id = 100")
    assert "resynced by checksum" in logged.sync()
    assert 0 < logged.results[0].rows_read < 30
    assert (replica.ids(deleted=True), staged_keys(), logged.sync()) == ([100], [], "")


def test_an_equal_table_is_only_summed(replica, logged, lost, pieces):
    lost("INSERT INTO small VALUES (2)")
    assert (pieces.counted(logged.sync), logged.results[0].rows_read) == (SUMMED, 0)


@pytest.mark.parametrize("deletes", ["archive", "flag", "remove"])
@pytest.mark.parametrize("killed_after", [4, SUMMED + 2], ids=["sums", "rows"])
def test_a_killed_one_goes_on_and_outlasts_its_log(replica, logged, lost, pieces, staged_keys, killed_after, deletes):
    lost(history=True, deletes=deletes)

    def change_and_purge():
        replica.mysql.run(MEANWHILE)
        pieces.until_log_is_staged(replica.mysql)
        logged.purge_ended_files()

    pieces.after(killed_after - 1, change_and_purge)
    pieces.kill_after(killed_after, replica.capture)
    progress = replica.replication.status().tables[0].copy
    assert (progress.is_comparing, progress.rows) == ((True, 80) if killed_after < SUMMED else (False, 38))
    replica.mysql.run("UPDATE t SET v = 'newer' WHERE id = 3")
    replica.reopen()
    assert pieces.counted(logged.sync) + killed_after <= 2 * SUMMED - 2
    gone = [] if deletes == "remove" else sorted({*GONE, 4, 41, 191} - {42})
    assert ([id for id in replica.ids(deleted=True) if id != 42], staged_keys()) == (gone, [])
    assert current_versions(replica) == replica.rows("id, v")
    assert [v for id, v in replica.versions("id, v") if id == 3] == ["v3", "new", "newer"]
    assert replica.verify().outcome == "match"


def test_a_row_that_leaves_meanwhile_is_archived_with_its_last_values(replica, logged, lost, pieces):
    lost()
    pieces.after(2, lambda: replica.mysql.run("DELETE FROM t WHERE id IN (1, 161)"))
    logged.sync()
    archived = [row for row in replica.rows("id, v", deleted=True) if row[0] not in GONE]
    assert archived == [
        (1, "unseen"),
        (161, "unseen"),
    ]


def test_one_under_constant_writes_is_exact(replica, logged, lost, pieces):
    lost(history=True, readers=2)
    pieces.monkeypatch.setattr("rowferry.run.log.pieces.copying.SECONDS_BETWEEN_READS", 0)
    with writing(replica.mysql, churn):
        pieces.kill_after(SUMMED + 1, replica.capture)
        replica.capture()
    assert (logged.sync(), current_versions(replica)) == ("", replica.rows("id, v"))


KEYS = {
    "text": ("id VARCHAR(9) PRIMARY KEY", "CONCAT(ELT(1 + id % 3, 'a', 'É', ''''), id)"),
    "composite": ("a INT, b DATETIME(3), PRIMARY KEY (a, b)", "id % 3, FROM_UNIXTIME(id + 1)"),
    "integers": ("a INT, b BIGINT UNSIGNED, PRIMARY KEY (a, b)", "id % 3 - 1, 18446744073709550000 + id"),
}


@pytest.mark.server_matters
@pytest.mark.parametrize(("columns", "values"), KEYS.values(), ids=KEYS)
def test_it_finds_the_gone_rows_of_any_key(replica, logged, lost, pieces, columns, values):
    filled = f"CREATE TABLE u (n INT, {columns}); INSERT INTO u SELECT id, {values} FROM t; ANALYZE TABLE u;"
    lost("DELETE FROM u WHERE n % 50 = 7; UPDATE u SET n = -1 WHERE n = 9", more={"u": {}}, sql=filled)
    assert pieces.counted(lambda: replica.capture("u")) > SUMMED - 2
    logged.assert_equal("u")
    assert replica.rows("n", table="u", deleted=True) == [(7,), (57,), (107,), (157,)]


def test_it_hides_what_is_hidden(replica, lost, pieces, everything, mask_key):
    lost(mask={"v": "hash"})
    pieces.after(3, lambda: replica.mysql.run("UPDATE t SET v = 'secret' WHERE id = 5"))
    pieces.kill_after(SUMMED + 1, replica.capture)
    assert "unseen" not in everything() and "secret" not in everything()
    replica.capture()
    assert replica.rows("id, v") == [(id, hashed(v)) for id, v in replica.mysql.rows("SELECT * FROM t ORDER BY id")]


def test_a_mass_delete_is_stopped_until_it_is_allowed(replica, logged, lost):
    lost("DELETE FROM t WHERE id >= 80; ANALYZE TABLE t")
    with pytest.raises(DataError, match="allow-mass-delete"):
        replica.capture()
    assert len(replica.ids()) == 200
    logged.sync(allow_mass_delete=True)
    assert replica.ids(deleted=True) == list(range(80, 200))


def test_a_table_that_is_truncated_and_refilled_has_all_its_rows_archived(replica, logged, big, pieces):
    big(sql="CREATE TABLE spare SELECT * FROM t;", allow_empty=True)
    logged.sync()
    refill = "TRUNCATE t; INSERT INTO t SELECT id, 'again' FROM spare WHERE id > 9; ANALYZE TABLE t"
    assert pieces.counted(lambda: logged.sync(refill)) >= SUMMED - 1
    assert replica.rows("id, v", deleted=True) == [(id, f"v{id}") for id in range(200)]


def test_a_row_that_left_before_its_column_did_keeps_that_value(replica, logged, big, pieces):
    big(sql="ALTER TABLE t ADD old INT DEFAULT 1;")
    logged.sync()
    changes = "UPDATE t SET old = 2 WHERE id = 5; DELETE FROM t WHERE id = 5; "
    replica.mysql.run(f"{changes} ALTER TABLE t DROP old, MODIFY v TEXT CHARACTER SET latin1; ANALYZE TABLE t")
    pieces.kill_after(3, replica.capture)
    assert "resynced" in logged.sync("UPDATE t SET v = 'new' WHERE id = 6")
    assert replica.rows("id, old", deleted=True) == [(5, 2)]


def test_a_repair_is_in_pieces_too(replica, logged, big, pieces):
    big()
    logged.sync()
    replica.mysql.session(f"SET sql_log_bin = 0; {UNSEEN}")
    assert pieces.counted(lambda: replica.verify(repair=True)) > 2 * SUMMED
    assert (pieces.result.outcome, logged.sync(), replica.ids(deleted=True)) == ("repaired", "", GONE)


def test_a_load_in_between_starts_it_again(replica, logged, lost, pieces, staged_keys):
    lost()
    pieces.kill_after(SUMMED + 2, replica.capture)
    replica.mysql.run("UPDATE t SET v = 'new' WHERE id = 1")
    assert (logged.sync(reload=True), logged.sync(), staged_keys()) == ("", "", [])


def test_two_processes_that_find_different_rows_to_differ_lose_none(replica, logged, lost, pieces):
    lost("UPDATE t SET v = 'unseen' WHERE id = 0")

    def get_ahead():
        with Replication(replica.config, connections=replica.connections) as other:
            pieces.kill_after(SUMMED + 3, other.run)
        replica.mysql.run("UPDATE t SET v = 'new' WHERE id = 190")

    pieces.after(2, get_ahead)
    logged.sync()
    assert replica.ids(deleted=True) == []

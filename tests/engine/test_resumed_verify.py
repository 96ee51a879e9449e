"""The verification of a large table goes on from the sums of an earlier attempt."""

import time
from datetime import timedelta

import pytest

from rowferry import Replication

RANGES = 11


@pytest.fixture
def interrupted(replica, t, pieces):
    def create(damage=None, **options):
        t.create(**options).put_many(200)
        replica.run()
        if damage:
            replica.warehouse.run(damage.format(replica.target()))
        pieces.kill_after(6, replica.verify)
        replica.reopen()

    return create


@pytest.mark.parametrize("options", [{}, {"mode": "binlog", "cursor": None}, {"mask": {"v": "hash"}}], ids=str)
def test_it_sums_only_the_rest(replica, pieces, interrupted, staged_keys, mask_key, options):
    interrupted(**options)
    assert pieces.counted(replica.verify) == RANGES - 6
    report = pieces.result
    assert (report.outcome, report.rows_compared, staged_keys()) == ("match", 200, [])
    assert "compared 120 rows as they were then" in report.warnings[0]
    assert (pieces.counted(replica.verify), pieces.result.warnings) == (RANGES, ())


def test_it_finds_what_differs_on_either_side_of_the_break(replica, interrupted):
    interrupted("UPDATE {} SET v = 'damaged' WHERE id IN (3, 190)")
    replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE id = 4")
    found = [(each.kind, each.key["id"]) for each in replica.verify().examples]
    assert found == [
        ("changed", 3),
        ("changed", 190),
        ("missing", 4),
    ]


def test_rows_that_were_loaded_in_between_are_no_difference(replica, t, interrupted):
    interrupted()
    t.put(3, "2026-06-01", "changed")
    t.put(-1, "2026-06-01")
    replica.run()
    assert replica.verify().outcome == "match"


def test_old_sums_are_not_used(replica, pieces, interrupted):
    interrupted()
    replica.mysql.run("UPDATE t SET v = 'unseen', upd = upd WHERE id = 3")
    pieces.monkeypatch.setattr("rowferry.verify.bookmarks.LONGEST_PAUSE", timedelta(0))
    assert (pieces.counted(replica.verify), pieces.result.changed) == (RANGES, 1)


def test_a_new_column_starts_it_again(replica, pieces, interrupted):
    interrupted()
    replica.mysql.run("ALTER TABLE t ADD n INT DEFAULT 7")
    replica.run()
    assert (pieces.counted(replica.verify), pieces.result.outcome) == (RANGES, "match")


def test_an_erasure_removes_the_saved_key(replica, t, interrupted, staged_keys):
    interrupted()
    t.delete(119)
    with Replication(replica.config, connections=replica.connections) as other:
        other.erase("t", [{"id": 119}], yes=True)
    assert staged_keys() == []


SWAP = "CREATE TABLE u LIKE t; INSERT u SELECT id, 'other', upd FROM t; ANALYZE TABLE u; RENAME TABLE t TO w, u TO t"
REFILL = "CREATE TABLE u SELECT * FROM t; TRUNCATE t; INSERT INTO t SELECT id, 'other', upd FROM u; ANALYZE TABLE t"


@pytest.mark.server_matters
@pytest.mark.parametrize(("options", "sql"), [({}, SWAP), ({"mode": "binlog", "cursor": None}, REFILL)])
def test_the_sums_of_a_table_that_was_replaced_are_not_used(replica, t, pieces, options, sql):
    t.create(**options).put_many(200)
    replica.run()
    pieces.kill_after(RANGES, replica.verify)
    time.sleep(0 if options else 1)  # MySQL has a table's age in seconds
    replica.mysql.run(sql)
    assert replica.verify().outcome == ("behind" if options else "differs")


def test_other_slices_start_it_again(replica, pieces, interrupted):
    interrupted()
    replica.configure(cursor="upd", verify_slices=4)
    assert pieces.counted(replica.verify) == RANGES

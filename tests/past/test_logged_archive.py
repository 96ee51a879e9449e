"""In `binlog` mode the archive has a row for each time that one left MySQL, with its last values."""

import json
import random
from collections import Counter
from itertools import count

import pytest

from rowferry.names import COMMITTED_AT
from rowferry.run.log import files

FAMILY = """
CREATE TABLE parent (id INT PRIMARY KEY);
CREATE TABLE t (
    id VARCHAR(2) PRIMARY KEY, v INT, parent_id INT, FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE
);
INSERT INTO parent VALUES (0), (1), (2); INSERT INTO t VALUES ('a', -1, 0), ('b', -2, 1), ('c', -3, 2)"""


@pytest.fixture
def family(replica):
    replica.mysql.run(FAMILY)
    replica.configure(mode="binlog").run()
    return replica


def archived_after(replica, sql):
    replica.mysql.run(sql)
    replica.run()
    assert sorted(replica.rows("id, v")) == sorted(replica.mysql.rows("SELECT id, v FROM t"))
    return sorted(replica.rows("id, v", deleted=True))


def random_statement(chance, keys, value):
    id, other, parent = chance.choice(keys), chance.choice(keys), chance.randrange(3)
    return chance.choice(
        [
            f"REPLACE INTO t VALUES ('{id}', {value}, {parent})",
            f"INSERT IGNORE INTO t VALUES ('{id}', {value}, {parent}), ('{other}', {value}, {parent})",
            f"UPDATE t SET v = {value} WHERE id <= '{id}'",
            f"UPDATE IGNORE t SET id = '{other}', v = {value} WHERE id = '{id}'",
            f"DELETE FROM t WHERE id IN ('{id}', '{other}')",
            "SAVEPOINT s; DELETE FROM t; ROLLBACK TO s",
        ]
    )


@pytest.mark.parametrize("seed", range(4))
def test_it_has_every_row_that_a_transaction_removed(family, seed, derives):
    chance, values, mysql, expected = random.Random(seed), count(), family.mysql, Counter()
    family.configure(mode="binlog", history=bool(seed % 2))
    for _ in range(6):
        keys, has_cascades = list("abcdefgh"), chance.random() < 0.5
        for _ in range(chance.choice([2, 20, 40])):
            last = dict(mysql.rows("SELECT id, v FROM t"))
            is_cascade, parent = has_cascades and chance.random() < 0.1, chance.randrange(3)
            mysql.run("BEGIN")
            for _ in range(chance.choice([1, 1, 3])):
                cascade = f"DELETE FROM parent WHERE id = {parent}; INSERT INTO parent VALUES ({parent})"
                mysql.run(cascade if is_cascade else random_statement(chance, keys, next(values)))
                last |= (present := dict(mysql.rows("SELECT id, v FROM t")))
            mysql.run("COMMIT")
            expected.update((id, v) for id, v in last.items() if id not in present)
        assert archived_after(family, "DO 0") == sorted(expected.elements())
    assert family.verify().outcome == "match"


def test_a_key_that_returns_in_the_same_transaction_is_updated(family):
    again = "INSERT INTO t VALUES ('a', 1, 0), ('b', 2, 0), ('c', 3, 0)"
    assert not archived_after(family, f"BEGIN; DELETE FROM t; {again}; COMMIT")


def test_keys_that_differ_only_in_case_or_blanks_keep_their_own_values(family):
    moves = "; ".join(f"UPDATE t SET id = '{id}', v = {v} WHERE id = 'a'" for v, id in enumerate(["A", "a ", "a", "A"]))
    assert archived_after(family, moves) == [("A", 0), ("a", -1), ("a", 2), ("a ", 1)]


def test_a_run_that_mends_archives_the_logged_values(family, derives):
    assert archived_after(
        family,
        "UPDATE t SET v = 1 WHERE id = 'a'; INSERT INTO t VALUES ('d', 2, 0), ('e', 3, 1); DELETE FROM t WHERE v = 3;"
        "DELETE FROM t WHERE id = 'b'; INSERT INTO t VALUES ('b', -2, 1); DELETE FROM parent WHERE id <> 1",
    ) == [("a", 1), ("b", -2), ("c", -3), ("d", 2), ("e", 3)]


def test_a_row_that_was_looked_up_does_not_lend_its_values_to_an_earlier_one(family):
    assert archived_after(
        family,
        "SET binlog_row_image = MINIMAL; UPDATE t SET v = 1 WHERE id = 'a'; SET binlog_row_image = FULL;"
        "DELETE FROM t WHERE id = 'a'; INSERT INTO t VALUES ('a', 2, 0)",
    ) == [("a", -1)]


def test_a_column_that_has_left_mysql_goes_to_the_archive_too(family):
    archived_after(family, "ALTER TABLE t ADD old INT DEFAULT 7")
    archived_after(family, "ALTER TABLE t DROP old")
    archived_after(family, "UPDATE t SET v = 1; DELETE FROM t WHERE id < 'c'; INSERT INTO t VALUES ('a', 2, 0)")
    assert family.rows("id, v, old", deleted=True) == [("a", 1, 7), ("b", 1, 7)]


def test_a_batch_of_format_5_has_no_commit_times_and_still_loads(family, s3, monkeypatch):
    shaped = files.ChangeFiles.shaped
    monkeypatch.setattr(files.ChangeFiles, "shaped", lambda *arguments: shaped(*arguments).drop_columns(COMMITTED_AT))
    family.mysql.run("UPDATE t SET v = 1; DELETE FROM t WHERE id = 'a'")
    (batch,) = family.extract_all().values()
    stored = batch.model_dump(mode="json", exclude={"write": {"is_dated", "has_logged_deletes", "replayed_up_to"}})
    body = json.dumps(stored | {"format_version": 5})
    s3.put_object(Bucket=family.sandbox.bucket, Key=f"{batch.folder}/batch.json", Body=body)
    family.load_folder(batch.folder)
    assert (family.ids(), family.rows("id, v", deleted=True)) == (["b", "c"], [("a", 1)])

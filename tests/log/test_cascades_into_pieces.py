"""A parent's deletes cascade into a large table while it is copied in pieces."""

import pytest

PARENTS = (
    "CREATE TABLE parent (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO parent SELECT id, v FROM t WHERE id < 10;"
    "ALTER TABLE t ADD parent_id INT; UPDATE t SET parent_id = id % 10;"
    "ALTER TABLE t ADD FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE;"
)
DELETE = "DELETE FROM parent WHERE id = 3"
CHANGES = {
    "a delete": DELETE,
    "an update": "UPDATE parent SET name = 'new'",
    "a parent that returns": f"{DELETE}; INSERT INTO parent (id) VALUES (3); INSERT INTO t VALUES (13, 'new', 3)",
    "children that move": f"UPDATE t SET parent_id = IF(id = 3, 4, 3) WHERE id IN (3, 5, 195); {DELETE}",
    "a savepoint": f"BEGIN; DELETE FROM parent WHERE id = 2; SAVEPOINT s; CREATE TEMPORARY TABLE x (n INT) "
    f"ENGINE = MyISAM; {DELETE}; ROLLBACK TO s; COMMIT",
    "XA, committed": f"XA START 'x'; {DELETE}; XA END 'x'; XA PREPARE 'x'; XA COMMIT 'x'",
    "XA, rolled back": f"XA START 'x'; {DELETE}; XA END 'x'; XA PREPARE 'x'; XA ROLLBACK 'x'",
    "no checks": f"SET foreign_key_checks = 0; {DELETE}",
}


@pytest.mark.parametrize("sql", CHANGES.values(), ids=CHANGES)
def test_the_copy_goes_on(replica, logged, big, pieces, staged_keys, sql):
    big(sql=PARENTS)
    pieces.after(3, lambda: (replica.mysql.session(sql), pieces.until_log_is_staged(replica.mysql)))
    pieces.kill_after(5, replica.capture)
    replica.mysql.run("DELETE FROM parent WHERE id = 7")
    assert 3 <= pieces.counted(logged.sync) <= 6
    assert (pieces.result, staged_keys(), logged.sync("DELETE FROM parent WHERE id = 8")) == ("", [], "")


IN_DOUBT = {
    "a replace": "REPLACE INTO parent VALUES (3, 'new')",
    "a moved column": f"{DELETE}; ALTER TABLE parent MODIFY name VARCHAR(9) FIRST; DELETE FROM parent WHERE id = 4",
    "a grandparent": "CREATE TABLE top (id INT PRIMARY KEY) SELECT id FROM parent; "
    "ALTER TABLE parent ADD FOREIGN KEY (id) REFERENCES top (id) ON DELETE CASCADE; DELETE FROM top WHERE id = 3",
    "part of a row": f"SET binlog_row_image = MINIMAL; {DELETE}",
}


@pytest.mark.parametrize("sql", IN_DOUBT.values(), ids=IN_DOUBT)
def test_a_cascade_that_is_hard_to_read_loses_no_delete(replica, logged, big, pieces, sql):
    big(sql=PARENTS)
    pieces.after(3, lambda: replica.mysql.session(sql))
    logged.sync()
    assert 3 not in replica.ids()


def test_a_reload_goes_on_too(replica, logged, big, pieces):
    big(sql=PARENTS, history=True)
    logged.sync()
    pieces.after(3, lambda: replica.mysql.run(DELETE))
    assert pieces.counted(lambda: logged.sync(reload=True)) == 10
    assert replica.verify().outcome == "match"

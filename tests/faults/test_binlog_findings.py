"""Faults of `mode: binlog` that take several actors to show, each cut down to its fewest steps."""

from contextlib import closing

from rowferry.capture.follow import Follower
from rowferry.capture.group import Capture


def test_reload_beside_follow_does_not_undo_the_last_change(replica, monkeypatch):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
    replica.configure(mode="binlog").run()
    load = Capture.load

    def load_after_follow(*arguments):
        monkeypatch.setattr(Capture, "load", load)
        replica.mysql.run("DELETE FROM t WHERE id = 1; INSERT INTO t VALUES (3)")
        follower.advance()
        assert replica.ids() == [2, 3]
        return load(*arguments)

    with closing(Follower(replica.replicator, replica.config.tables)) as follower:
        monkeypatch.setattr(Capture, "load", load_after_follow)
        replica.run(reload=True)
        follower.advance()
        follower.advance()
    assert replica.ids() == [2, 3]


def test_empty_table_goes_on_after_a_column_is_masked(replica):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, secret VARCHAR(20))")
    replica.configure(mode="binlog").run()
    replica.mysql.run("INSERT INTO t VALUES (1, 'secret')")
    replica.configure(mode="binlog", mask={"secret": "null"}).run()
    assert replica.rows("id, secret") == [(1, None)]

"""Faults of `mode: binlog` that random histories can meet, each cut down to its fewest steps."""

from contextlib import closing

from rowferry.capture.follow import Follower
from rowferry.capture.group import Capture
from rowferry.mysql.errors import translate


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


def test_second_dead_tls_connection_is_not_taken_for_a_wrong_certificate():
    """The driver may say this of a connection that was cut, if it has just closed another such connection."""
    assert translate("mysql_default", 2026, "TLS/SSL error: shutdown while in init").retryable

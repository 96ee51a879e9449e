"""Faults of `mode: binlog` that random histories can meet, each cut down to its fewest steps."""

from rowferry.mysql.errors import translate


def test_empty_table_goes_on_after_a_column_is_masked(replica):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, secret VARCHAR(20))")
    replica.configure(mode="binlog").run()
    replica.mysql.run("INSERT INTO t VALUES (1, 'secret')")
    replica.configure(mode="binlog", mask={"secret": "null"}).run()
    assert replica.rows("id, secret") == [(1, None)]


def test_second_dead_tls_connection_is_not_taken_for_a_wrong_certificate():
    """The driver may say this of a connection that was cut, if it has just closed another such connection."""
    assert translate("mysql_default", 2026, "TLS/SSL error: shutdown while in init").retryable

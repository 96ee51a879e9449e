"""The demo's own comparison. tests/test_install.py runs the whole demo."""

import re

import pytest

from rowferry.sandbox.demo_report import read_pair, show_logged_changes, show_totals

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("change", "verdict", "is_equal"),
    [
        ("DO 0", "match", True),
        ("DO 0", "differs", False),
        ("UPDATE t SET degrees = 1234567.75", "match", False),
        ("INSERT INTO t SELECT * FROM t", "match", False),
    ],
)
def test_demo_passes_only_if_all_is_equal(replica, mysql, warehouse, change, verdict, is_equal):
    mysql.run("CREATE TABLE t (at TIMESTAMP NULL, degrees FLOAT); INSERT INTO t VALUES ('2026-01-01', 1234567.875)")
    replica.configure().run()
    mysql.run(change)
    pair = read_pair(mysql.connect(), warehouse.connect(), "t", replica.target())
    assert show_totals([pair], {pair.target: verdict}) is is_equal


def test_demo_passes_only_once_the_logged_changes_have_arrived(replica, mysql, warehouse, capsys):
    mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, sensor TEXT, at DATE, celsius FLOAT);"
        "INSERT INTO t VALUES (1, 'a', '2026-01-01', 20), (2, 'a', '2026-01-01', 21)"
    )
    replica.configure(mode="binlog").run()
    mysql.run("UPDATE t SET celsius = 50 WHERE id = 1; DELETE FROM t WHERE id = 2")
    assert not show_logged_changes(read_pair(mysql.connect(), warehouse.connect(), "t", replica.target()))
    replica.run()
    assert show_logged_changes(read_pair(mysql.connect(), warehouse.connect(), "t", replica.target()))
    assert re.search(r"50 C .* 50 C *\n *2 +deleted +deleted", capsys.readouterr().out)

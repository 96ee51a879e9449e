import pytest

from tests.support.service import ALERTS


@pytest.fixture
def shop(replica, heard):
    """Configures the tables `t` and `u`, by default in mode `binlog`, with alerts."""
    replica.mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), upd DATETIME DEFAULT NOW() ON UPDATE NOW());"
        "CREATE TABLE u LIKE t; INSERT INTO t (id, v) VALUES (1, 'a'), (2, 'b'), (3, 'c');"
        "INSERT INTO u SELECT * FROM t"
    )

    def configure(tables=None, **top):
        return replica.configure(tables or {"t": {}, "u": {}}, top={"defaults": {"mode": "binlog"}, **ALERTS, **top})

    configure()
    return configure


@pytest.fixture
def ledger(replica):
    return f"{replica.warehouse.schema}._rowferry_ledger"

import time

import pytest

from tests.support.replica import quoted


class Logged:
    """Tables in `binlog` mode, and a comparison that shares nothing with the engine."""

    def __init__(self, replica):
        self.replica = replica

    @property
    def mysql(self):
        return self.replica.mysql

    def start(self, sql="CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20))", tables=None, top=None, **options):
        """Creates the tables and loads them. The default one gets the rows 1 to 9."""
        self.mysql.run(sql)
        if tables is None and "INSERT" not in sql:
            self.mysql.run("INSERT INTO t (id, v) VALUES " + ", ".join(f"({n}, 'v{n}')" for n in range(1, 10)))
        self.replica.configure(tables or {"t": options}, top={"defaults": {"mode": "binlog"}, **(top or {})})
        return self.sync()

    def sync(self, sql=None, **options):
        """Runs the SQL and then all tables, which must end equal. Returns the warnings."""
        if sql:
            self.mysql.run(sql)
        self.results = self.replica.capture(**options)
        for table in self.replica.config.entries:
            self.assert_equal(table.label)
        return " ".join(warning for result in self.results for warning in result.warnings)

    def assert_equal(self, name="t"):
        table = self.replica.table(name)
        columns = [row[0] for row in self.mysql.rows(f"SHOW COLUMNS FROM {name}") if row[0] not in table.hidden]
        listed = ", ".join(f"`{column}`" for column in columns)
        theirs = self.mysql.rows(f"SELECT {listed} FROM {name} WHERE {table.where or 'TRUE'}")
        ours = self.replica.rows(", ".join(map(quoted, columns)), table=name)
        assert sorted(map(_plain, ours), key=repr) == sorted(map(_plain, theirs), key=repr)

    def purge(self):
        """Leaves the server with one new file."""
        self.mysql.run("FLUSH BINARY LOGS")
        self.purge_ended_files()

    def purge_ended_files(self):
        while len(files := self.mysql.rows("SHOW BINARY LOGS")) > 1:
            self.mysql.run("PURGE BINARY LOGS TO %s", [files[-1][0]])
            time.sleep(0.01)  # MariaDB keeps a file until its transactions are on disk


def _plain(row):
    return tuple(
        v.hex() if isinstance(v, bytes) else v.replace(tzinfo=None) if hasattr(v, "tzinfo") else v for v in row
    )


@pytest.fixture
def logged(replica):
    return Logged(replica)


@pytest.fixture
def big(replica, logged, pieces):
    """Creates `t`, which is large with its rows 0 to 199, and `small`."""

    def create(more=None, top=None, sql="", **options):
        rows = ", ".join(f"({id}, 'v{id}')" for id in range(200))
        replica.mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20)); INSERT INTO t VALUES {rows}")
        replica.mysql.run(
            f"CREATE TABLE small (id INT PRIMARY KEY); INSERT INTO small VALUES (1); {sql} ANALYZE TABLE t"
        )
        replica.configure({"t": options, **(more or {})}, top={"defaults": {"mode": "binlog"}, **(top or {})})

    return create

"""The `tenants` fixture: many databases with the same tables, and a comparison that shares nothing with the engine."""

import json
import os
from collections import Counter

import pytest

from rowferry import Replication
from rowferry.errors import TablesFailedError
from tests.support.databases import unique_name

ORDERS = """
CREATE TABLE orders (
    id INT AUTO_INCREMENT PRIMARY KEY, note VARCHAR(10), made DATE NOT NULL DEFAULT '2026-01-01',
    upd DATETIME(6) DEFAULT NOW(6) ON UPDATE NOW(6)
);
INSERT INTO orders (note) SELECT CONCAT(RIGHT(DATABASE(), 2), n)
FROM (SELECT 1 AS n UNION SELECT 2 UNION SELECT 3) AS ns
"""
MIGRATION = """
ALTER TABLE orders MODIFY id BIGINT AUTO_INCREMENT, MODIFY note VARCHAR(50), ADD tax DECIMAL(5,2) DEFAULT 0.19;
INSERT INTO orders (id, note) VALUES (5000000000, REPEAT('é', 50))
"""
MODES = {
    "replace": {},
    "upsert": {"cursor": "upd"},
    "window": {"mode": "window", "cursor": "made"},
    "binlog": {"mode": "binlog"},
    "ids": {"cursor": "id"},
}


class Tenants:
    """A tenant is known by the end of its database's name."""

    def __init__(self, replica, monkeypatch):
        self.replica, self.warehouse, self._monkeypatch = replica, replica.warehouse, monkeypatch
        self.prefix = unique_name("tenant") + "_"
        self.servers, self.conn_ids = {"mysql_default": replica.mysql}, {}

    def connect(self, conn_id, mysql, **login):
        connection = json.loads(os.environ["AIRFLOW_CONN_MYSQL_DEFAULT"]) | login
        self._monkeypatch.setenv(f"AIRFLOW_CONN_{conn_id.upper()}", json.dumps(connection))
        self.servers[conn_id] = mysql

    def add(self, names, sql=ORDERS, on="mysql_default"):
        for name in names:
            self.conn_ids[name] = on
            self.servers[on].run(f"CREATE DATABASE {self.prefix}{name} CHARACTER SET utf8mb4")
            self.change([name], sql)
        return self

    def change(self, names, sql):
        """Returns the rows that the last tenant gives."""
        for name in names:
            rows = self.servers[self.conn_ids[name]].rows(f"USE {self.prefix}{name}; {sql}")
        return rows

    def drop(self, name):
        self.servers[self.conn_ids[name]].run(f"DROP DATABASE IF EXISTS {self.prefix}{name}")

    def top(self, **more):
        conn_id = list(self.servers) if len(self.servers) > 1 else "mysql_default"
        return more | {"source": {"conn_id": conn_id, "database": f"{self.prefix}*"} | more.get("source", {})}

    def configure(self, mode="upsert", *, tables=None, top=None, **options):
        self.replica.configure(tables or {"orders": MODES[mode] | options}, top=self.top(**top or {}))
        return self

    def replication(self):
        return Replication(self.replica.path, connections=self.replica.connections)

    def call(self, method, *arguments, **options):
        """Returns the outcomes, whether or not some have failed."""
        with self.replication() as replication:
            try:
                return getattr(replication, method)(*arguments, **options)
            except TablesFailedError as error:
                return error.results

    def run(self, *arguments, **options):
        """Returns the results of the first table, by tenant."""
        return self.by_tenant(self.call("run", *arguments, **options))

    def by_tenant(self, outcomes, table="orders"):
        suffix = f".{table}"
        own = (each for each in outcomes if each.source.endswith(suffix))
        return {each.source.removesuffix(suffix).partition(self.prefix)[2]: each for each in own}

    def sync(self, **options):
        """Runs, and expects every table of every tenant to be loaded and equal."""
        results = self.call("run", **options)
        assert [each.error for each in results if each.outcome != "loaded"] == []
        for table in {each.target.partition(".")[2] for each in results}:
            self.assert_equal(self.by_tenant(results, table), table)
        return self.by_tenant(results)

    def origin(self, name):
        return f"{self.conn_ids[name]}/{self.prefix}{name}"

    def rows(self, name, columns="id", table="orders", where="TRUE"):
        sql = (
            f"SELECT {columns} FROM {self.warehouse.schema}.{table} WHERE _rowferry_source = %s AND {where} ORDER BY 1"
        )
        return self.warehouse.rows(sql, [self.origin(name)])

    def counts(self, table="orders"):
        sql = f"SELECT _rowferry_source, COUNT(*) FROM {self.warehouse.schema}.{table} GROUP BY 1"
        return {origin.partition(self.prefix)[2]: count for origin, count in self.warehouse.rows(sql)}

    def assert_equal(self, names, table="orders"):
        held = self.warehouse.columns(table)
        for name in names:
            columns = ", ".join(row[0] for row in self.change([name], f"SHOW COLUMNS FROM {table}") if row[0] in held)
            ours = self.rows(name, columns, table, "_rowferry_deleted_at IS NULL")
            assert Counter(ours) == Counter(self.change([name], f"SELECT {columns} FROM {table}")), name

    def live_through_everything(self, second, configure, run):
        """Twenty tenants meet a rolling migration, a new one and a dead server. `run` returns those that failed."""
        first_ten, last_ten = "abcdefghij", "klmnopqrst"
        self.add(first_ten).add(last_ten, on="second")
        configure()

        def write_and_run(names, failing=""):
            self.change(
                names, "INSERT INTO orders (note) VALUES ('new'); UPDATE orders SET note = RIGHT(RAND(), 8) LIMIT 2"
            )
            assert run() == set(failing)
            self.assert_equal(names)

        write_and_run(first_ten + last_ten)
        self.change("abckl", MIGRATION)
        write_and_run(first_ten + last_ten)
        self.add("u", f"{ORDERS}; {MIGRATION}").change("defghijm", MIGRATION)
        self.change(last_ten, "INSERT INTO orders (note) VALUES ('unread')")
        second.kill(grace_seconds=60)
        write_and_run(first_ten + "u", failing=last_ten)
        second.start()
        self.servers["second"] = second.mysql
        self.change("nopqrst", MIGRATION)
        write_and_run(first_ten + last_ten + "u")
        assert len(self.counts()) == 21


@pytest.fixture
def second_server(tenants, start_server):
    server = start_server("--server-id=2")
    tenants.connect("second", server.mysql, port=server.login["port"])
    yield server
    server.kill()


@pytest.fixture
def tenants(replica, monkeypatch):
    tenants = Tenants(replica, monkeypatch)
    yield tenants
    for name, conn_id in tenants.conn_ids.items():
        if tenants.servers[conn_id] is replica.mysql:
            tenants.drop(name)

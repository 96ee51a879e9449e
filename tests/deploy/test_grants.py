"""The shipped grants files, with scratch names in place of theirs."""

import json
import os
import re
from contextlib import nullcontext
from types import SimpleNamespace

import MySQLdb
import pytest
import redshift_connector

from rowferry.shipped import shipped_path
from tests.support.databases import unique_name

PASSWORD = "Test1password"


@pytest.fixture
def logins(sandbox, mysql, warehouse, monkeypatch):
    users = SimpleNamespace(**{name: unique_name(name) for name in ("reader", "loader", "group", "analyst", "views")})
    names = {
        "rowferry_reader": users.reader,
        "prod": mysql.name,
        "rowferry_loader": users.loader,
        "raw_data": warehouse.schema,
        "analysts": users.group,
        "analytics": users.views,
    }

    def shipped(*path):
        return re.sub(r"\w+", lambda word: names.get(word[0], word[0]), shipped_path("sql", *path).read_text())

    mysql.run(shipped("mysql", "grants.sql"))
    mysql.run(f"ALTER USER {users.reader} IDENTIFIED BY '{PASSWORD}' ACCOUNT UNLOCK")
    warehouse.run(shipped("redshift", "grants_loader.sql") + shipped("redshift", "grants_analysts.sql"))
    warehouse.run(
        f"ALTER USER {users.loader} PASSWORD '{PASSWORD}'; CREATE USER {users.analyst} PASSWORD '{PASSWORD}';"
        f"ALTER GROUP {users.group} ADD USER {users.analyst}"
    )
    for kind, user in (("MYSQL", users.reader), ("REDSHIFT", users.loader)):
        variable = f"AIRFLOW_CONN_{kind}_DEFAULT"
        monkeypatch.setenv(
            variable, json.dumps(json.loads(os.environ[variable]) | {"login": user, "password": PASSWORD})
        )
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(5), upd DATETIME)")
    mysql.run("INSERT INTO t VALUES (1, 'a', '2026-01-01'), (2, 'b', '2026-01-01')")
    yield users
    mysql.run(f"DROP USER {users.reader}")
    warehouse.run(f"DROP SCHEMA {users.views} CASCADE")


@pytest.mark.parametrize("mode", ["replace", "upsert", "window", "binlog"])
def test_the_reader_and_the_loader_can_replicate_verify_and_repair(logins, replica, mysql, warehouse, mode):
    replica.configure(mode=mode, cursor="upd").run()
    mysql.run("ALTER TABLE t MODIFY id BIGINT, MODIFY v VARCHAR(50), ADD more INT")
    mysql.run("INSERT INTO t VALUES (5000000000, 'longer than before', '2026-01-02', 1)")
    replica.run()
    warehouse.run(f"UPDATE {replica.target()} SET v = 'wrong' WHERE id = 1")
    assert replica.verify(repair=True).outcome == "repaired"
    assert replica.verify().outcome == "match"
    assert replica.rows("id, v") == [(1, "a"), (2, "b"), (5000000000, "longer than before")]
    owners = warehouse.rows("SELECT DISTINCT tableowner FROM pg_tables WHERE schemaname = %s", [warehouse.schema])
    assert owners == [(logins.loader,)]


def test_the_reader_can_do_all_that_binlog_mode_needs(logins, replica, mysql):
    replica.configure(mode="binlog").run()
    mysql.run("DELETE FROM t WHERE id = 1; FLUSH BINARY LOGS")
    assert replica.call("status", "--json").json["tables"][0]["log"]["lag_seconds"] > 0
    assert [replica.call(command).status for command in ("doctor", "plan")] == [0, 0]
    assert not replica.run().warnings and replica.ids() == [2]


def test_the_reader_cannot_write_and_the_loader_cannot_make_schemas(logins, sandbox, mysql, warehouse):
    reader = MySQLdb.connect(**sandbox.login("mysql") | {"user": logins.reader, "password": PASSWORD})
    with reader, pytest.raises(MySQLdb.OperationalError, match="DELETE command denied"):
        reader.query(f"DELETE FROM {mysql.name}.t")
    with pytest.raises(redshift_connector.Error, match="permission denied"):
        warehouse.connect(user=logins.loader, password=PASSWORD).cursor().execute("CREATE SCHEMA elsewhere")


def test_an_analyst_reads_new_tables_and_views_and_cannot_write(logins, replica, warehouse):
    replica.configure().run()
    schema, target = warehouse.schema, replica.target()
    warehouse.run(f"CREATE VIEW {logins.views}.ids AS SELECT id FROM {target} WITH NO SCHEMA BINDING")
    analyst = warehouse.connect(user=logins.analyst, password=PASSWORD).cursor()
    for relation, rows in ((target, 2), (f"{logins.views}.ids", 2), (f"{schema}._rowferry_status", 1)):
        assert analyst.execute(f"SELECT COUNT(*) FROM {relation}").fetchone() == [rows]
    for statement in (
        f"INSERT INTO {target} (id) VALUES (3)",
        f"UPDATE {target} SET v = 'x'",
        f"DELETE FROM {target}",
        f"DELETE FROM {schema}._rowferry_ledger",
        f"ALTER TABLE {target} ADD COLUMN mine INT",
        f"DROP TABLE {target}",
        f"CREATE TABLE {schema}.mine (id INT)",
    ):
        with pytest.raises(redshift_connector.Error, match=r"permission denied|must be owner"):
            analyst.execute(statement)


@pytest.mark.parametrize("table_is", ["new", "open", "closed", "open to one user"])
def test_archive_and_history_have_the_readers_of_their_table(logins, replica, warehouse, table_is):
    if table_is != "new":
        replica.configure(cursor="upd", deletes="flag").run()
    if table_is in ("closed", "open to one user"):
        warehouse.run(f"REVOKE ALL ON {replica.target()} FROM GROUP {logins.group}")
    if table_is == "open to one user":
        warehouse.run(f"GRANT SELECT ON {replica.target()} TO {logins.analyst}")
    replica.configure(cursor="upd", history=True).run()
    analyst = warehouse.connect(user=logins.analyst, password=PASSWORD).cursor()
    for suffix, rows in (("deleted", 0), ("history", 2)):
        with (
            pytest.raises(redshift_connector.Error, match="permission denied")
            if table_is == "closed"
            else nullcontext()
        ):
            assert analyst.execute(f"SELECT COUNT(*) FROM {replica.companion(suffix)}").fetchone() == [rows]


def test_an_analyst_cannot_hold_up_loads_through_a_lock_table(logins, replica, warehouse):
    analyst = warehouse.connect(user=logins.analyst, password=PASSWORD).cursor()
    for grantee in (None, f"GROUP {logins.group}", logins.analyst, "PUBLIC"):
        if grantee:
            warehouse.run(f"GRANT SELECT ON ALL TABLES IN SCHEMA {warehouse.schema} TO {grantee}")
        replica.configure().load_anyway()
        with pytest.raises(redshift_connector.Error, match="permission denied"):
            analyst.execute(f"SELECT * FROM {warehouse.schema}._rowferry_lock_t")

"""Changes that the log or a cursor cannot show. The source is refused, or read another way."""

from datetime import timedelta

import pytest

from rowferry import Replication
from rowferry.config import load_config

T = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), upd DATETIME DEFAULT '2026-01-01 10:00')"
BINLOG = {"defaults": {"mode": "binlog"}}


def states(replica, env=None):
    return [table["state"] for table in replica.call("status", "--json", env=env).json["tables"]]


def run(replica, *arguments, env=None):
    """Returns the warnings."""
    done = replica.call("run", "--json", *arguments, env=env)
    assert done.status == 0, done.text
    return " ".join(warning for result in done.json for warning in result["warnings"])


def is_refused(replica, cause):
    return all(
        done.status == 2 and cause in " ".join(done.text.split())
        for done in (replica.call(command, "--json") for command in ("plan", "doctor", "run"))
    )


@pytest.fixture
def blackhole(mysql):
    if mysql.is_mariadb:
        mysql.run("INSTALL PLUGIN IF NOT EXISTS blackhole SONAME 'ha_blackhole'")


@pytest.mark.server_matters
@pytest.mark.parametrize("engine", ["BLACKHOLE", "MEMORY", "CSV"])
def test_a_blackhole_table_and_its_like_are_refused(replica, mysql, blackhole, init, engine):
    key = "NOT NULL" if engine == "CSV" else "PRIMARY KEY"
    mysql.run(f"CREATE TABLE t (id INT {key}) ENGINE = {engine}; INSERT INTO t VALUES (1)")
    assert is_refused(replica.configure(mode="binlog", key="id"), f"is a {engine} table")
    assert load_config(init()).entry("t").mode == "replace"


@pytest.mark.server_matters
def test_a_loaded_table_that_becomes_a_blackhole_is_not_ok_and_keeps_no_false_row(replica, mysql, blackhole):
    mysql.run(f"{T}; INSERT INTO t (id) VALUES (1)")
    run(replica.configure(mode="binlog"))
    mysql.run("ALTER TABLE t ENGINE = BLACKHOLE; INSERT INTO t (id) VALUES (2)")
    assert states(replica) == ["failed"]
    mysql.run("ALTER TABLE t ENGINE = InnoDB; INSERT INTO t (id) VALUES (1), (3)")
    run(replica)
    assert (replica.ids(), states(replica)) == ([1, 3], ["ok"])


@pytest.mark.server_matters
def test_engines_that_log_their_rows_are_followed(replica, mysql):
    engines = ["MyISAM", "Aria"] if mysql.is_mariadb else ["MyISAM"]
    for engine in engines:
        mysql.run(f"CREATE TABLE {engine} (id INT PRIMARY KEY) ENGINE = {engine}; INSERT INTO {engine} VALUES (1)")
    run(replica.configure(dict.fromkeys(engines), top=BINLOG))
    for engine in engines:
        mysql.run(f"DELETE FROM {engine}; INSERT INTO {engine} VALUES (2)")
    assert not run(replica)
    assert [replica.ids(table=engine) for engine in engines] == [[2]] * len(engines)


@pytest.mark.parametrize(
    ("mode", "where", "cause"),
    [
        ("binlog", "id IN (SELECT id FROM {}.consent)", "has a subquery"),
        ("upsert", "upd > NOW() - INTERVAL 99 YEAR", "calls NOW()"),
        ("window", "upd < current_date", "calls CURRENT_DATE()"),
        ("binlog", "{}.has_consented(id)", "the stored function has_consented()"),
    ],
)
def test_a_where_with_a_subquery_or_on_now_is_refused_unless_each_run_reads_all(replica, mysql, mode, where, cause):
    mysql.run(
        f"{T}; INSERT INTO t (id) VALUES (1); CREATE TABLE consent (id INT); INSERT INTO consent VALUES (1);"
        "CREATE FUNCTION has_consented(n INT) RETURNS INT READS SQL DATA RETURN n IN (SELECT id FROM consent)"
    )
    where = where.format(mysql.name)
    run(replica.configure(mode="replace", where=where))
    assert replica.ids() == [1]
    replica.configure(mode=mode, cursor="upd", where=where)
    assert states(replica) == ["failed"] and is_refused(replica, cause)


def test_a_virtual_column_on_the_clock_is_refused_until_nothing_uses_it(replica, mysql):
    if not mysql.is_mariadb:
        pytest.skip("MySQL allows no such column")
    mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, born DATE, age INT AS (DATEDIFF(NOW(), born)), old INT AS (age > 9),"
        "twice INT AS (2 * id)); INSERT INTO t (id) VALUES (1)"
    )
    for options in ({}, {"exclude": "age"}, {"exclude": ["age", "old"], "where": "old"}):
        assert "the virtual column 'age'" in replica.configure(mode="binlog", **options).call("run", "--json").text
    run(replica.configure(mode="binlog", exclude=["age", "old"]))
    assert replica.rows("id, twice") == [(1, 2)]


CHILD = (
    "CREATE TABLE t (id INT PRIMARY KEY, p {type}, FOREIGN KEY (p) REFERENCES p ({column}) ON DELETE CASCADE "
    "ON UPDATE CASCADE); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"
)


@pytest.mark.server_matters
@pytest.mark.parametrize(
    "parent",
    [
        "CREATE TABLE p (id INT PRIMARY KEY, v INT) WITH SYSTEM VERSIONING",
        "CREATE TABLE p (long_text TEXT UNIQUE) WITH SYSTEM VERSIONING; SET system_versioning_alter_history = KEEP;"
        "ALTER TABLE p ADD v INT, ADD id INT PRIMARY KEY",
        "CREATE TABLE p (s TIMESTAMP(6) AS ROW START INVISIBLE, e TIMESTAMP(6) AS ROW END, id INT PRIMARY KEY, v INT,"
        "PERIOD FOR SYSTEM_TIME (s, e)) WITH SYSTEM VERSIONING",
    ],
    ids=["plain", "altered", "with a declared period"],
)
def test_the_parent_of_a_cascade_is_system_versioned(replica, mysql, parent):
    if not mysql.is_mariadb:
        pytest.skip("only MariaDB has system versioning")
    mysql.run(f"{parent}; INSERT INTO p (id) VALUES (1), (2), (3); {CHILD.format(type='INT', column='id')}")
    run(replica.configure(mode="binlog"))
    mysql.run("UPDATE p SET v = 1")
    assert not run(replica)
    for change in ("DELETE FROM p WHERE id = 1", "UPDATE p SET id = 9 WHERE id = 2"):
        mysql.run(change)
        run(replica)
        assert replica.rows("id, p") == mysql.rows("SELECT id, p FROM t ORDER BY id")
    assert replica.rows("id, p") == [(2, 9), (3, 3)]


@pytest.mark.server_matters
@pytest.mark.parametrize("column", ["id", "my_row_id"])
def test_the_parent_of_a_cascade_has_a_generated_key_that_the_catalog_hides(replica, mysql, settings, column):
    if mysql.is_mariadb:
        pytest.skip("only MySQL generates invisible keys")
    settings(show_gipk_in_create_table_and_information_schema=0)
    mysql.run(
        "SET sql_generate_invisible_primary_key = ON; CREATE TABLE p (v INT, id BIGINT UNSIGNED UNIQUE);"
        f"INSERT INTO p (id) VALUES (1), (2), (3); {CHILD.format(type='BIGINT UNSIGNED', column=column)}"
    )
    run(replica.configure(mode="binlog"))
    mysql.run(f"UPDATE p SET {column} = 9 WHERE id = 2")
    run(replica)
    assert replica.rows("id, p") == [(1, 1), (2, 9), (3, 3)]


@pytest.mark.server_matters
@pytest.mark.parametrize("granted", ["id", "v"])
def test_the_parent_of_a_cascade_has_a_column_that_grants_hide_from_the_catalog(replica, mysql, reader, granted):
    mysql.run(
        "CREATE TABLE p (unseen INT, id INT PRIMARY KEY, v INT); INSERT INTO p (id) VALUES (1), (2), (3);"
        f"{CHILD.format(type='INT', column='id')}; GRANT SELECT ON t TO {reader.name};"
        f"GRANT SHOW VIEW, SELECT ({granted}) ON p TO {reader.name};"
        f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {reader.name}"
    )
    run(replica.configure(mode="binlog"), env=reader.env)
    mysql.run("UPDATE p SET id = 9 WHERE id = 2")
    run(replica, env=reader.env)
    assert replica.rows("id, p") == [(1, 1), (2, 9), (3, 3)]


@pytest.mark.server_matters
def test_a_childs_parent_is_dropped_with_foreign_key_checks_off(replica, mysql):
    parent = "CREATE TABLE p (id INT PRIMARY KEY, g INT, FOREIGN KEY (g) REFERENCES g (id) ON DELETE CASCADE)"
    mysql.run(
        f"CREATE TABLE g (id INT PRIMARY KEY); INSERT INTO g VALUES (1); {parent};"
        f"INSERT INTO p VALUES (1, 1), (2, NULL), (3, NULL); {CHILD.format(type='INT', column='id')}"
    )
    run(replica.configure(mode="binlog"))
    mysql.run("DELETE FROM g; SET foreign_key_checks = 0; DROP TABLE p; INSERT INTO t VALUES (4, NULL)")
    run(replica)
    assert (replica.ids(), states(replica), replica.call("doctor").status) == ([2, 3, 4], ["ok"], 0)
    mysql.run(f"{parent}; SET foreign_key_checks = 1; INSERT INTO p VALUES (2, NULL); DELETE FROM p")
    run(replica)
    assert replica.ids() == [3, 4]


def test_a_parent_with_no_grant_is_not_taken_for_a_dropped_one(replica, mysql, reader):
    mysql.run(
        "CREATE TABLE p (id INT PRIMARY KEY); INSERT INTO p VALUES (1), (2), (3);"
        f"{CHILD.format(type='INT', column='id')}; GRANT SELECT ON t TO {reader.name};"
        f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {reader.name}"
    )
    assert "takes SELECT on that whole table" in replica.configure(mode="binlog").call("run", env=reader.env).err


ORDERS = (
    "CREATE TABLE orders (id INT PRIMARY KEY, v INT); CREATE TABLE items LIKE orders; CREATE TABLE later LIKE orders;"
    "INSERT INTO orders VALUES (1, 0), (2, 0), (3, 0); INSERT INTO items SELECT * FROM orders"
)


@pytest.mark.parametrize("chosen", [("--table", "orders"), ("--table", "orders", "--table", "items")])
def test_a_repair_moves_a_pending_order_and_its_item_together(replica, mysql, warehouse, chosen):
    mysql.run(ORDERS)
    run(replica.configure(dict.fromkeys(("orders", "items")), top=BINLOG))
    replica.configure(dict.fromkeys(("orders", "items", "later")), top=BINLOG)
    for table in chosen[1::2]:
        warehouse.run(f"UPDATE {replica.target(table)} SET v = 7 WHERE id = 1")
    mysql.run("BEGIN; INSERT INTO orders VALUES (4, 0); INSERT INTO items VALUES (4, 0); COMMIT")
    assert {report["outcome"] for report in replica.call("verify", "--repair", "--json", *chosen).json} == {"repaired"}
    for table in ("orders", "items"):
        assert replica.rows("id, v", table=table) == [(1, 0), (2, 0), (3, 0), (4, 0)]
    assert not warehouse.columns("later")  # a first copy may be long, and is left to a run


@pytest.fixture
def snapshot(warehouse):
    """Takes a snapshot of the schema's rows, and gives the function that restores it."""

    def take():
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = %s"
        tables = [f'{warehouse.schema}."{name}"' for (name,) in warehouse.rows(sql, [warehouse.schema])]
        for number, table in enumerate(tables):
            warehouse.run(f"CREATE TEMP TABLE kept_{number} AS SELECT * FROM {table}")

        def restore():
            for number, table in enumerate(tables):
                warehouse.run(f"DELETE FROM {table}; INSERT INTO {table} SELECT * FROM kept_{number}")

        return restore

    return take


def test_the_warehouse_is_restored_from_a_snapshot_while_a_followed_table_is_quiet(replica, mysql, snapshot):
    """The table that changes next is as it was in the snapshot, so its own load meets nothing amiss."""
    mysql.run(f"{T}; INSERT INTO t (id, v) VALUES (1, 'secret'); CREATE TABLE other (id INT PRIMARY KEY)")
    run(replica.configure({"t": {}, "other": {}}, top=BINLOG))
    restore = snapshot()
    mysql.run("INSERT INTO t (id, v) VALUES (2, 'secret')")
    replica.configure({"t": {"exclude": "v"}, "other": {}}, top=BINLOG)
    with Replication(replica.path, connections=replica.connections) as replication:
        loads = replication.follow(interval=timedelta(0))
        next(loads)
        mysql.run("INSERT INTO t (id, v) VALUES (3, 'secret')")
        next(loads)
        restore()
        assert (replica.rows("id, v"), states(replica)) == ([(1, "secret")], ["failed", "ok"])
        mysql.run("INSERT INTO other VALUES (1)")
        next(loads)
        loads.close()
    assert (replica.rows("id, v"), replica.ids(table="other")) == ([(1, None), (2, None), (3, None)], [1])
    assert states(replica) == ["ok", "ok"]


def test_a_copy_from_before_its_where_is_not_ok(replica, mysql):
    mysql.run(f"{T}; INSERT INTO t (id) VALUES (1), (2), (3)")
    run(replica.configure(mode="binlog"))
    assert states(replica.configure(mode="binlog", where="id > 1")) == ["failed"]
    run(replica)
    assert (replica.ids(), states(replica)) == ([2, 3], ["ok"])

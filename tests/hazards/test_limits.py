"""A table at a limit that the docs state works through later loads, or is refused at the start."""

import pytest

pytestmark = pytest.mark.slow

MOST = 1500
SECRET = {"AIRFLOW_VAR_ROWFERRY_MASK_SECRET": "a key of more than sixteen characters"}


def wide(count, type="TINYINT", comment=""):
    """`count` columns in all. InnoDB takes only 1,017."""
    columns = ", ".join(f"c{n} {type} COMMENT '{comment}'" for n in range(count - 3))
    return (
        f"CREATE TABLE t (id INT PRIMARY KEY, doc TEXT, n INT, {columns}) ENGINE = MyISAM;"
        "INSERT INTO t (id, doc, n) VALUES (1, '{}', 1), (2, '{}', 2), (3, '{}', 3)"
    )


def said(replica, command, status=0):
    done = replica.call(command, env=SECRET)
    assert done.status == status, done.text[:2000]
    return " ".join(done.text.split())


def test_a_table_at_the_limit_of_columns_goes_on_with_every_option(tenants):
    replica = tenants.add("a", wide(MOST - 1)).replica
    options = {"mode": "binlog", "history": True, "as_super": ["doc"], "on_unfit": "set_aside"}
    said(tenants.configure(tables={"t": options}).replica, "run")
    tenants.change("a", "UPDATE t SET n = 9 WHERE id = 1; DELETE FROM t WHERE id = 1")
    said(replica, "run")
    tenants.change("a", "ALTER TABLE t MODIFY id BIGINT, MODIFY n BIGINT; INSERT INTO t (id) VALUES (5000000000)")
    said(replica, "run")
    said(replica, "verify")
    assert tenants.rows("a", "id", "t") == [(2,), (3,), (5000000000,)]
    assert tenants.rows("a", "id, n", "t_deleted") == [(1, 9)] and tenants.counts("t_history") == {"a": 5}


@pytest.mark.parametrize(("count", "options"), [(MOST + 1, {}), (MOST, {"as_super": ["doc"]}), (1597, {})])
def test_a_table_beyond_the_limit_of_columns_is_refused_at_the_start(replica, count, options):
    replica.mysql.run(wide(count))
    assert "1,500" in said(replica.configure(mode="binlog", **options), "run", status=1)
    assert replica.warehouse.columns("t") == []


def test_a_loaded_table_that_grows_is_refused_what_it_has_no_room_for(replica):
    replica.mysql.run(wide(MOST))
    said(replica.configure(mode="binlog"), "run")
    replica.mysql.run("ALTER TABLE t " + ", ".join(f"ADD d{n} TINYINT" for n in range(95)))
    assert "`exclude`" in said(replica, "run", status=1) and len(replica.warehouse.columns("t")) == MOST + 2


def test_widening_more_columns_than_there_is_room_for_leaves_room_for_those_that_need_it(replica):
    replica.mysql.run(wide(MOST))
    said(replica.configure(), "run")
    replica.mysql.run("ALTER TABLE t " + ", ".join(f"MODIFY c{n} INT" for n in range(100)))
    said(replica, "run")
    replica.mysql.run("UPDATE t SET c99 = 100000")
    said(replica, "run")
    assert replica.rows("c99") == [(100000,)] * 3
    replica.mysql.run("ALTER TABLE t " + ", ".join(f"ADD d{n} TINYINT" for n in range(60)))
    assert "dropped and replaced columns" in said(replica, "run", status=1)


def test_the_longest_names_go_on_through_deletes_widening_and_hiding(replica):
    column, other, target = "€" * 63 + "a", "€" * 63 + "b", "€" * 42 + "t"
    replica.mysql.run(
        f"CREATE TABLE t (`{column}` INT PRIMARY KEY, `{other}` INT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3)"
    )
    options = {"mode": "binlog", "history": True, "target": target}
    said(replica.configure(**options), "run")
    replica.mysql.run(f"DELETE FROM t LIMIT 1; ALTER TABLE t MODIFY `{column}` BIGINT, MODIFY `{other}` BIGINT")
    said(replica, "run")
    said(replica.configure(**options, mask={other: "hash"}), "run")
    said(replica, "verify")
    assert replica.warehouse.rows(f"SELECT COUNT(*) FROM {replica.target()}") == [(2,)]


def test_the_largest_row_goes_on_through_updates_deletes_and_verify(replica):
    replica.mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, n INT, body TEXT, a LONGBLOB, b LONGBLOB, c LONGBLOB, d LONGBLOB);"
        "SET @most = REPEAT('x', 1024000);"
        "INSERT INTO t VALUES (1, 0, LEFT(@most, 65535), @most, @most, @most, LEFT(@most, 862465))"
    )
    said(replica.configure(mode="binlog", history=True), "run")
    replica.mysql.run("UPDATE t SET n = 1")
    said(replica, "run")
    said(replica, "verify")
    replica.mysql.run("DELETE FROM t")
    said(replica, "run")
    assert replica.rows("n, LEN(a)", deleted=True) == [(1, 1024000)] and replica.versions("n") == [(0,), (1,)]


def test_columns_whose_checksum_would_not_fit_a_statement_are_refused_at_the_start(replica):
    columns = ", ".join(f"{'b' * 60}{n} LONGBLOB" for n in range(500))
    replica.mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, {columns}) ENGINE = MyISAM")
    assert "16 MB" in said(replica.configure(target="t" * 127), "run", status=1)


def test_the_changed_rows_of_a_wide_table_are_counted_as_on_airflow(replica):
    replica.mysql.run(wide(900))
    said(replica.configure(), "run")
    replica.mysql.run("UPDATE t SET c800 = 1 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t (id) VALUES (4)")
    assert replica.run_request(counts_effects=True)["t"].effect == (1, 1, 1)


def test_a_state_that_outgrows_the_ledgers_column_is_still_recorded(replica):
    replica.mysql.run(wide(MOST + 900))
    said(replica.configure(exclude=[f"c{n}" for n in range(900)]), "run")
    replica.mysql.run("ALTER TABLE t DROP n; DELETE FROM t WHERE id = 1")
    assert "column 'n' has left the source" in said(replica, "run")
    assert replica.call("run", "--json").json[0]["is_unchanged"] and replica.ids() == [2, 3]

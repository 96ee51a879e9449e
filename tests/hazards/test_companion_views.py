"""A view on the archive or the history holds a column back just as one on the table does."""

import pytest

WIDENINGS = {
    "number": ("INT", "BIGINT", "5", "5000000000"),
    "text": ("VARCHAR(2)", "VARCHAR(50)", "'ab'", "REPEAT('x', 50)"),
    "date": ("DATE", "DATETIME", "'2026-01-01'", "'2026-01-01 12:00'"),
}


def said(replica, command, status=0):
    done = replica.call(command)
    assert done.status == status, done.text
    return " ".join(done.text.split())


def create_view(replica, table, kind="VIEW"):
    schema = replica.warehouse.schema
    replica.warehouse.run(f"CREATE {kind} {schema}.report AS SELECT * FROM {schema}.{table}")


@pytest.mark.parametrize(
    ("companion", "widening", "kind"),
    [
        ("deleted", "number", "VIEW"),
        ("history", "text", "MATERIALIZED VIEW"),
        ("history", "date", "VIEW"),
    ],
)
def test_an_ordinary_view_on_a_companion_stops_no_load_whose_values_fit(replica, companion, widening, kind):
    narrow, wide, small, large = WIDENINGS[widening]
    replica.mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, v {narrow}); INSERT INTO t VALUES (1, {small}), (2, NULL)")
    said(replica.configure(mode="binlog", history=True), "run")
    create_view(replica, f"t_{companion}", kind)
    replica.mysql.run(f"ALTER TABLE t MODIFY id BIGINT, MODIFY v {wide}; INSERT INTO t VALUES (3, {small})")
    assert f"t_{companion}" in (text := said(replica, "doctor")) and ".report" in text
    said(replica, "plan")
    said(replica, "run")
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    said(replica, "run")
    said(replica, "verify")
    assert (replica.ids(), replica.ids(deleted=True), replica.versions("id")) == ([2, 3], [1], [(1,), (2,), (3,)])

    replica.mysql.run(f"INSERT INTO t VALUES (4, {large})")
    assert all(".report" in said(replica, command, status=1) for command in ("doctor", "run"))
    replica.warehouse.run(f"DROP {kind} {replica.warehouse.schema}.report")
    said(replica, "run")
    row = replica.mysql.rows("SELECT id, v FROM t WHERE id = 4")
    replica.mysql.run("DELETE FROM t WHERE id = 4")
    said(replica, "run")
    assert replica.rows("id, v", deleted=True)[1:] == replica.versions("id, v")[3:] == row


def test_a_value_that_was_loaded_while_the_archive_was_unused_is_not_cut(replica):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v DATE); INSERT INTO t VALUES (1, NULL), (2, NULL)")
    said(replica.configure(mode="binlog"), "run")
    create_view(replica, "t_deleted")
    replica.mysql.run("ALTER TABLE t MODIFY v DATETIME; UPDATE t SET v = '2026-01-01 12:00'")
    said(replica.configure(mode="binlog", deletes="flag"), "run")
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    assert ".report" in said(replica.configure(mode="binlog"), "run", status=1)


def test_a_view_on_a_shared_companion_stops_only_the_source_whose_value_does_not_fit(tenants):
    tenants.add("abc").configure(history=True).sync()
    create_view(tenants.replica, "orders_history")
    tenants.change("ab", "ALTER TABLE orders MODIFY note VARCHAR(99); INSERT INTO orders (note) VALUES ('short')")
    tenants.change("b", "INSERT INTO orders (note) VALUES (REPEAT('x', 99))")
    assert [name for name, each in tenants.run().items() if each.error] == ["b"]
    assert tenants.counts("orders_history") == {"a": 4, "b": 3, "c": 3}

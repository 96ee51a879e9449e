"""A loaded table keeps its target, and `status` tells of every copy that nothing keeps current."""

import pytest

from rowferry.sandbox.processes import free_port
from tests.support.calling import connection
from tests.support.tenants import ORDERS

BINLOG = {"mode": "binlog"}


def create(replica, *names):
    for name in names:
        replica.mysql.run(f"CREATE TABLE {name} (id INT PRIMARY KEY); INSERT INTO {name} VALUES (1)")


def targets(replica):
    results = replica.call("run", "--json").json
    return {each["source"].partition(".")[2]: each["target"].partition(".")[2] for each in results if not each["error"]}


def states(replica, **options):
    done = replica.call("status", "--json", **options)
    return done.status, {each["source"].rpartition(".")[2]: each["state"] for each in done.json["tables"]}


def test_switching_history_on_moves_no_loaded_table(replica):
    create(replica, "orders", "orders_history", "users")
    before = targets(replica.configure({"*": BINLOG}))
    replica.mysql.run("INSERT INTO orders_history VALUES (2)")
    assert targets(replica.configure({"*": BINLOG, "users": BINLOG | {"history": True}})) == before
    assert len(replica.warehouse.rows(f"SELECT id FROM {replica.warehouse.schema}.orders_history")) == 2


def test_a_newcomer_gives_way_to_a_loaded_table(replica):
    create(replica, "Users", "orders_deleted")
    before = targets(replica.configure({"*": BINLOG}))
    create(replica, "users", "orders")
    after = targets(replica)
    assert before.items() < after.items() and len(set(after.values())) == 4


def test_an_entry_that_passes_to_a_pattern_keeps_its_target(replica):
    create(replica, "users")
    targets(replica.configure({"users": {"target": "people"}}))
    assert targets(replica.configure({"*": {}})) == {"users": "people"}


@pytest.mark.parametrize("mode", ["binlog", "replace"])
@pytest.mark.parametrize("change", ["DROP TABLE a", "RENAME TABLE a TO _a"])
def test_a_table_that_is_dropped_or_renamed_under_a_pattern_is_not_ok(replica, mode, change):
    create(replica, "a", "b")
    targets(replica.configure({"*": {"mode": mode}}))
    replica.mysql.run(change)
    assert states(replica) == (1, {"a": "vanished", "b": "ok"})
    assert states(replica.configure({"*": {"mode": mode}}, top={"skip": "a"})) == (0, {"b": "ok"})
    assert f"1 rows of {replica.mysql.name}.a are not kept current" in replica.call("status").out


@pytest.mark.parametrize("tables", [{"*": {}}, {"*": BINLOG}, {"a": BINLOG}])
def test_status_is_not_ok_while_mysql_is_down(replica, tables):
    create(replica, "a")
    targets(replica.configure(tables))
    assert states(replica, env=connection("mysql", port=free_port())) == (1, {"a": "failed"})


def test_the_advice_for_a_tenants_dropped_table_names_that_table(tenants):
    tables = {"orders": BINLOG, "users": BINLOG}
    tenants.add("abc", f"{ORDERS}; CREATE TABLE users (id INT PRIMARY KEY); INSERT INTO users VALUES (1)")
    tenants.configure(tables=tables).sync()
    tenants.change("c", "DROP TABLE users; INSERT INTO orders (note) VALUES ('new')")
    advice = f'"{tenants.prefix}c.users" to `skip`'
    assert all(advice in tenants.replica.call(command).out for command in ("run", "status"))
    tenants.configure(tables=tables, top={"skip": [f"{tenants.prefix}c.*"]})
    stale = tenants.replica.call("status", "--json").json["stale_copies"]
    assert {(each["source"], each["rows"]) for each in stale} == {
        (f"{tenants.origin('c')}.orders", 4),
        (f"{tenants.origin('c')}.users", 1),
    }

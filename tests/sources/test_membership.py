"""Sources that come, go and fail, and targets that were someone else's."""

from contextlib import closing

import pytest

from rowferry.config import load_config
from rowferry.errors import ConfigError
from rowferry.sandbox.processes import free_port
from tests.support.tenants import MODES, ORDERS

NEW_ROW = "INSERT INTO orders (note) VALUES ('new')"


def outcomes(results):
    return {name: each.outcome for name, each in results.items()}


def states(tenants):
    return {name: each.state for name, each in tenants.by_tenant(tenants.call("status").tables).items()}


@pytest.mark.parametrize("mode", ["replace", "upsert", "binlog"])
def test_a_new_source_is_picked_up_and_a_vanished_one_is_reported_and_kept(tenants, mode):
    tenants.add("ab").configure(mode).sync()
    tenants.add("c").drop("a")
    results = tenants.run()
    assert outcomes(results) == {"b": "loaded", "c": "loaded", "a": "vanished"}
    assert f'"{tenants.prefix}a.*" to `skip`' in results["a"].warnings[0]
    assert tenants.by_tenant(tenants.call("verify", repair=True))["a"].outcome == "nothing compared"
    assert states(tenants) == {"a": "vanished", "b": "ok", "c": "ok"}
    tenants.configure(mode, top={"skip": [f"{tenants.prefix}a.*"]})
    assert (list(tenants.sync()), states(tenants)) == (["b", "c"], {"b": "ok", "c": "ok"})
    assert tenants.counts() == {"a": 3, "b": 3, "c": 3}


def test_a_source_that_lacks_a_table_is_named_and_fails_nothing(tenants):
    tenants.add("a").add("b", "DO 0").configure()
    assert (outcomes(tenants.run()), states(tenants)) == ({"a": "loaded", "b": "absent"}, {"a": "ok"})
    tenants.change("b", ORDERS)
    assert list(tenants.sync()) == ["a", "b"]


def test_a_list_takes_only_its_databases_and_a_name_that_none_has_is_an_error(tenants):
    listed = [tenants.prefix + name for name in ("a", "b", "typo")]
    tenants.add("abc").configure(tables={"orders": {}, "odrers": {}}, top={"source": {"database": listed}})
    done = tenants.replica.call("run")
    assert (done.status, tenants.counts()) == (1, {"a": 3, "b": 3})
    assert f"No server has the database '{listed[2]}'" in done.err and "No source has the table" in done.err


def test_patterns_find_the_tables_of_every_source(tenants):
    tenants.add("ab").change(
        "b", "CREATE TABLE extra AS SELECT 1 AS id, 'hunter2' AS password; CREATE VIEW v AS SELECT 1"
    )
    tenants.configure(tables={"*": {}}).sync()
    assert (tenants.counts(), tenants.counts("extra")) == ({"a": 3, "b": 3}, {"b": 1})
    assert "password" not in tenants.warehouse.columns("extra") and not tenants.warehouse.columns("v")


def test_databases_of_one_name_on_two_connections_are_two_sources(tenants):
    tenants.connect("other", tenants.replica.mysql)
    tenants.add("a").configure(top={"source": {"database": tenants.prefix + "a"}}).run()
    found = tenants.warehouse.rows(
        f"SELECT _rowferry_source, COUNT(*) FROM {tenants.warehouse.schema}.orders GROUP BY 1"
    )
    assert sorted(found) == [(f"{conn_id}/{tenants.prefix}a", 3) for conn_id in ("mysql_default", "other")]


def test_a_server_that_was_never_up_fails_the_run_and_not_the_others(tenants):
    tenants.connect("gone", None, port=free_port())
    done = tenants.add("a").configure().replica.call("run")
    assert (done.status, tenants.counts()) == (1, {"a": 3})
    assert "MySQL connection 'gone'" in done.err and "1 loaded, 1 failed" in done.out


@pytest.mark.parametrize("mode", ["upsert", "binlog"])
def test_a_value_or_a_key_that_cannot_be_loaded_stops_its_source_alone(tenants, mode):
    tenants.add("abcde").configure(mode, key="note").sync()
    tenants.change("b", "UPDATE orders SET note = NULL WHERE id = 1")
    tenants.change("d", r"UPDATE orders SET note = 'a\0b' WHERE id = 1")
    tenants.change("abcde", NEW_ROW)
    errors = {name: each.error for name, each in tenants.run().items() if each.error}
    assert list(errors) == ["b", "d"] and "holds a NULL" in errors["b"] and "NUL character" in errors["d"]
    assert tenants.counts() == {"a": 4, "b": 3, "c": 4, "d": 3, "e": 4}
    assert [name for name, state in states(tenants).items() if state == "failed"] == ["b", "d"]


@pytest.mark.parametrize("modes", [("upsert", "replace"), ("binlog", "binlog"), ("binlog", "upsert")])
@pytest.mark.parametrize("fault", [r"UPDATE items SET note = 'a\0b'", "TRUNCATE items; TRUNCATE orders"])
def test_under_consistent_a_sources_tables_wait_for_each_other_and_not_for_other_sources(tenants, modes, fault):
    tenants.add("abc", f"{ORDERS}; {ORDERS.replace('orders', 'items')}")
    tables = dict(zip(("orders", "items"), map(MODES.get, modes), strict=True))
    tenants.configure(tables=tables, top={"consistent": True}).sync()
    tenants.change("b", fault)
    tenants.change("abc", NEW_ROW.replace("(note) VALUES (", "(id, note) VALUES (9, "))
    assert outcomes(tenants.run()) == {"a": "loaded", "b": "failed", "c": "loaded"}
    assert tenants.counts() == {"a": 4, "b": 3, "c": 4}


@pytest.mark.parametrize("mode", ["upsert", "window", "binlog"])
def test_one_databases_copy_becomes_shared_when_adopted(tenants, mode):
    tenants.add("ab").change("ab", "UPDATE orders SET upd = '2026-01-01' + INTERVAL id DAY")
    tenants.configure(mode, history=True, top={"source": {"database": tenants.prefix + "b"}}).call("run")
    tenants.change("b", "DELETE FROM orders WHERE id = 2")
    tenants.call("run"), tenants.call("verify", repair=True)
    tenants.configure(mode, history=True)
    assert all("--adopt" in each.error for each in tenants.run().values())
    assert tenants.sync(adopt=True)["b"].rows_read == {"upsert": 1, "window": 2, "binlog": 0}[mode]
    assert [tenants.counts(f"orders{end}") for end in ("", "_deleted", "_history")] == [
        {"a": 3, "b": 2},
        {"b": 1},
        {"a": 3, "b": 3},
    ]
    assert {each.outcome for each in tenants.call("verify")} == {"match"}
    view = tenants.warehouse.rows(f"SELECT source FROM {tenants.warehouse.schema}._rowferry_status ORDER BY 1")
    assert view == [(f"{tenants.origin(name)}.orders",) for name in "ab"]


def test_one_source_never_writes_over_many_nor_does_another_config(tenants):
    tenants.add("ab").configure("replace").sync()
    (alone,) = tenants.configure("replace", top={"source": {"database": tenants.prefix + "a"}}).call("run", adopt=True)
    assert "has the rows of many sources" in alone.error
    assert "is the copy of *.orders" in tenants.configure("replace", top={"name": "other"}).run()["a"].error
    assert tenants.counts() == {"a": 3, "b": 3}


def test_a_table_of_unknown_rows_is_not_adopted(tenants):
    schema = tenants.warehouse.schema
    tenants.warehouse.run(f"CREATE SCHEMA {schema}; CREATE TABLE {schema}.orders AS SELECT 1 AS id")
    assert "Nothing says which source" in tenants.add("a").configure().run(adopt=True)["a"].error


def test_a_renamed_connection_does_not_double_the_rows(tenants):
    tenants.add("ab").configure().sync()
    tenants.connect("renamed", tenants.servers.pop("mysql_default"))
    tenants.conn_ids = dict.fromkeys("ab", "renamed")
    tenants.configure(top={"source": {"conn_id": "renamed"}})
    assert "each row might then be there twice" in tenants.run()["a"].error
    tenants.sync(adopt=True)
    assert tenants.warehouse.rows(f"SELECT COUNT(*) FROM {tenants.warehouse.schema}.orders") == [(6,)]


def test_names_stay_text(tenants):
    odd = ["`{}o'b %s`", r"`{}back\slash`"]
    try:
        for name in (each.format(tenants.prefix) for each in odd):
            tenants.replica.mysql.run(f"CREATE DATABASE {name}; USE {name}; {ORDERS}")
        results = tenants.add("a").configure().run()
        assert outcomes(results) == {"a": "loaded", "back\\slash": "failed", "o'b %s": "loaded"}
        assert tenants.by_tenant(tenants.call("verify"))["o'b %s"].outcome == "match"
    finally:
        for name in odd:
            tenants.replica.mysql.run(f"DROP DATABASE IF EXISTS {name.format(tenants.prefix)}")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("{database: []}", "source.database: is empty"),
        ("{database: [a, [b]]}", "should be a name, or a list of names"),
        ("{database: a, conn_id: [a, 'mysql://u:secret@h']}", "is a connection's details"),
    ],
)
def test_a_mistake_in_the_lists_is_named(tmp_path, source, message):
    path = tmp_path / "config.yaml"
    path.write_text(f"name: n\nsource: {source}\nstaging: {{bucket: abc}}\ntarget: {{schema: s}}\ntables: {{t: }}")
    with pytest.raises(ConfigError, match=message) as refusal:
        load_config(path)
    assert "secret" not in str(refusal.value)


def test_each_command_folds_a_targets_sources_into_one_row(tenants, init):
    tenants.add("abc").change("b", "INSERT INTO orders (note) VALUES ('more')")
    path = init("--no-binlog", database=f"{tenants.prefix}*")
    tenants.replica.path.write_text(path.read_text())
    for command, words in {
        "doctor": "1 to be created",
        "plan": "3 create",
        "run": "3 loaded",
        "verify": "3 match",
    }.items():
        done = tenants.replica.call(command)
        assert done.status == 0 and words in done.out, done.text
    tenants.drop("c")
    done = tenants.replica.call("status")
    assert done.status == 1 and "2 ok, 1 vanished" in done.out and f"{tenants.origin('c')}.orders" in done.out
    assert "no longer in MySQL" in tenants.replica.call("doctor").out
    assert "No source 'z'" in tenants.replica.call("run", "--source", "z").err


def test_sources_that_differ_only_in_case_are_refused_and_the_others_go_on(tenants):
    results = tenants.add("aAb").configure().run()
    assert "differ only in letter case" in results["a"].error and results["A"].error == results["a"].error
    assert tenants.counts() == {"b": 3}
    with tenants.configure("binlog").replication() as it, closing(it.follow()) as loads:
        seen = {}
        while "b" not in seen:
            seen |= tenants.by_tenant(next(loads))
    assert (seen["a"].outcome, seen["b"].outcome, tenants.counts()) == ("failed", "loaded", {"b": 3})

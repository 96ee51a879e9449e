"""Sources whose tables differ, because a migration has reached some and not the others, and what they hide."""

import pytest

from rowferry.extract.table import DescribedTable
from tests.support.tenants import ORDERS

WIDER = "ALTER TABLE orders MODIFY id BIGINT AUTO_INCREMENT, MODIFY note VARCHAR(50), ADD tax DECIMAL(5,2)"
WITH_SECRET = f"{ORDERS}; ALTER TABLE orders ADD ssn CHAR(9); UPDATE orders SET ssn = 'secret', upd = '2026-01-01'"


def types(tenants, table="orders"):
    sql = "SELECT column_name, data_type, character_maximum_length FROM svv_columns WHERE table_schema = %s"
    found = tenants.warehouse.rows(f"{sql} AND table_name = %s", [tenants.warehouse.schema, table])
    return {name: length or type for name, type, length in found}


@pytest.fixture(autouse=True)
def mask_secret(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret that is long enough")


@pytest.mark.parametrize("mode", ["replace", "upsert", "window", "binlog"])
@pytest.mark.parametrize("is_first_load", [True, False])
def test_sources_in_the_middle_of_a_migration_get_the_wider_type(tenants, mode, is_first_load):
    tenants.add("abc").configure(mode, history=True)
    if not is_first_load:
        tenants.sync()
    tenants.change("b", WIDER)
    for _ in range(2):
        tenants.change("abc", "INSERT INTO orders (note) VALUES ('new')")
        assert not any(each.dropped_columns for each in tenants.sync().values())
    assert [types(tenants)[name] for name in ("id", "note", "tax")] == ["bigint", 200, "numeric"]
    tenants.change("b", "INSERT INTO orders (id, note, tax) VALUES (5000000000, REPEAT('é', 50), 1.25)")
    tenants.sync()
    assert {each.outcome for each in tenants.call("verify")} == {"match"}


def test_a_dropped_column_is_reported_for_the_sources_that_had_it(tenants):
    tenants.add("ab").add("c", f"{ORDERS}; ALTER TABLE orders DROP note").configure().sync()
    tenants.change("a", "ALTER TABLE orders DROP note; UPDATE orders SET made = '2026-02-02'")
    for _ in range(2):
        assert [each.dropped_columns for each in tenants.sync().values()] == [("note",), (), ()]
    assert tenants.rows("a", "note")[0] == ("_a1",)


def test_each_source_has_its_own_key(tenants):
    tenants.add("ab").configure(history=True).sync()
    tenants.change("a", "ALTER TABLE orders DROP PRIMARY KEY, ADD PRIMARY KEY (id, made)")
    for day in (2, 3):
        tenants.change("a", f"INSERT INTO orders (id, made) VALUES (1, '2026-01-0{day}')")
        tenants.change("b", f"UPDATE orders SET made = '2026-01-0{day}'")
        tenants.sync()
    assert {each.outcome for each in tenants.call("verify")} == {"match"}


def test_a_type_of_another_kind_stops_its_source_and_no_reload_discards_the_others_values(tenants):
    tenants.add("abc").change("b", "ALTER TABLE orders MODIFY made VARCHAR(20)")
    for reload in (False, True):
        errors = {name: each.error for name, each in tenants.configure().run(reload=reload).items() if each.error}
        assert list(errors) == ["b"] and "once every source has the new type" in errors["b"]
    tenants.assert_equal("ac")


def test_a_column_that_cannot_be_widened_stops_only_the_sources_that_need_it(tenants):
    tenants.add("abcd").configure().sync()
    schema = tenants.warehouse.schema
    tenants.warehouse.run(f"CREATE VIEW {schema}.bound AS SELECT note FROM {schema}.orders")
    tenants.change("abcd", "ALTER TABLE orders MODIFY note VARCHAR(99); INSERT INTO orders (note) VALUES ('new')")
    tenants.change("c", "UPDATE orders SET note = REPEAT('x', 99)")
    assert [name for name, each in tenants.run().items() if "is bound to it" in (each.error or "")] == ["c"]
    assert tenants.counts() == {"a": 4, "b": 4, "c": 3, "d": 4}


@pytest.mark.parametrize("mode", ["upsert", "binlog"])
def test_what_is_dropped_in_redshift_is_filled_again_for_a_source_that_runs_later(tenants, mode):
    tenants.add("ab").change("ab", "UPDATE orders SET upd = '2026-01-01' + INTERVAL id DAY")
    tenants.configure(mode, history=True).sync()
    schema = tenants.warehouse.schema
    for damage in (f"ALTER TABLE {schema}.orders DROP COLUMN note", f"DROP TABLE {schema}.orders_history"):
        tenants.warehouse.run(damage)
        tenants.run(sources="*_a")
        tenants.sync()
        assert {each.outcome for each in tenants.call("verify")} == {"match"}


@pytest.mark.parametrize("mode", ["upsert", "binlog"])
def test_a_table_that_is_altered_as_it_is_read_starts_again_alone(tenants, monkeypatch, mode):
    check, checked = DescribedTable.check_unchanged, []

    def altered_first(described, source):
        checked.append(described.table.database[-1])
        if checked.count("b") == 1 and checked[-1] == "b":
            tenants.change("b", WIDER)
        check(described, source)

    monkeypatch.setattr(DescribedTable, "check_unchanged", altered_first)
    tenants.add("abc").configure(mode).sync()
    assert sorted(checked) == ["a", "b", "b", "c"]


@pytest.mark.parametrize("hiding", [{"exclude": "ssn"}, {"mask": {"ssn": "hash"}}, {"columns": ["id", "upd"]}])
@pytest.mark.parametrize("mode", ["upsert", "binlog"])
def test_a_column_is_hidden_in_every_source_whichever_runs(tenants, mode, hiding):
    tenants.add("a").add("bcd", WITH_SECRET).configure(mode, history=True).sync()
    tenants.drop("d")
    tenants.configure(mode, history=True, **hiding).run(sources="*_a")
    for table in ("orders", "orders_history"):
        assert not tenants.warehouse.rows(f"SELECT 1 FROM {tenants.warehouse.schema}.{table} WHERE ssn = 'secret'")
    assert {each.outcome for each in tenants.run(sources=["*_a", "*_b"]).values()} == {"loaded"}
    assert {each.outcome for each in tenants.call("verify", sources="*_b")} == {"match"}
    tenants.configure(mode, history=True, include=["ssn", "note", "made"]).run()
    tenants.assert_equal("abc")  # though c had no run while the column was hidden


def test_sources_with_other_columns_agree_on_what_is_hidden(tenants):
    tenants.add("a").add("b", WITH_SECRET).configure(columns=["id", "upd"]).sync()
    tenants.sync(), tenants.sync()
    sql = f"SELECT 1 FROM {tenants.warehouse.schema}._rowferry_ledger WHERE outcome = 'hidden'"
    assert not tenants.warehouse.rows(sql) and "ssn" not in tenants.warehouse.columns("orders")


def test_a_hidden_column_that_no_source_has_is_a_misspelling(tenants):
    tenants.add("a").add("b", WITH_SECRET)
    for options in ({"exclude": "snn"}, {"top": {"defaults": {"exclude": "snn"}}}):
        assert all("'snn'" in each.error for each in tenants.configure(**options).run().values())


def test_a_hidden_column_that_one_source_has_renamed_does_not_leak(tenants):
    tenants.add("ab", WITH_SECRET).change("b", "ALTER TABLE orders CHANGE ssn number CHAR(9)")
    assert "If it was renamed, add 'number'" in tenants.configure(exclude="ssn").run()["b"].error
    assert "number" not in tenants.warehouse.columns("orders")
    tenants.configure(exclude=["ssn", "number"]).sync()


def test_a_credential_that_one_source_has_is_held_back(tenants):
    tenants.add("ab").change("b", "ALTER TABLE orders ADD password_hash CHAR(60)")
    assert "password_hash" in tenants.configure().sync()["b"].warnings[0]
    assert "password_hash" not in tenants.warehouse.columns("orders")


def test_a_named_tables_hidden_column_is_held_back_when_one_source_renames_the_table(tenants):
    tenants.add("ab", f"{ORDERS}; ALTER TABLE orders ADD wage INT").change("b", "RENAME TABLE orders TO sales")
    tenants.configure(tables={"orders": {"exclude": "wage"}, "*": {}})
    assert tenants.by_tenant(tenants.call("run"), "sales")["b"].outcome == "waiting"
    tenants.configure(tables={"orders": {"exclude": "wage"}, "sales": {}}).run()
    assert tenants.counts("sales") == {"b": 3} and "wage" not in tenants.warehouse.columns("sales")

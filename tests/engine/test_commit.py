"""Several tables in one commit, loads that meet at a schema change, and tombstones that expire."""

from concurrent.futures import ThreadPoolExecutor, wait
from datetime import timedelta

import pytest

from rowferry.errors import BatchGoneError
from rowferry.redshift import alter, tombstones
from rowferry.redshift.session import Warehouse

TABLES = ("orders", "items")


@pytest.fixture
def shop(replica):
    """Both tables have one row loaded, and a second in MySQL."""
    for name in TABLES:
        replica.mysql.run(f"CREATE TABLE {name} (id INT PRIMARY KEY, v INT); INSERT INTO {name} VALUES (1, 1)")
    replica.configure(dict.fromkeys(TABLES), top={"consistent": True}).capture()
    replica.mysql.run("INSERT INTO orders VALUES (2, 2); INSERT INTO items VALUES (2, NULL)")
    return replica


def everything(replica):
    schema = replica.warehouse.schema
    names = (*TABLES, "_rowferry_ledger", "_rowferry_lock_orders")
    return [sorted(replica.warehouse.rows(f"SELECT * FROM {schema}.{name}"), key=str) for name in names]


def test_two_tables_commit_together_and_once(shop, monkeypatch):
    batches, execute, seen = shop.extract_all(), Warehouse.execute, set()

    def execute_then_look(self, sql, *rest):
        changed = execute(self, sql, *rest)
        seen.add(tuple(len(shop.ids(table=name)) for name in TABLES))
        return changed

    monkeypatch.setattr(Warehouse, "execute", execute_then_look)
    assert [result.rows_written for result in shop.load_all(batches).values()] == [2, 2]
    assert seen == {(1, 1), (2, 2)}
    assert [result.outcome for result in shop.load_all(batches).values()] == ["already loaded"] * 2


def test_a_statement_that_fails_in_the_second_table_leaves_the_first_untouched(shop, sql_log):
    shop.warehouse.run(
        f"DROP TABLE {shop.target('items')}; CREATE TABLE {shop.target('items')} "
        "(id INTEGER, v INTEGER NOT NULL, _rowferry_read_at TIMESTAMP, _rowferry_deleted_at TIMESTAMP)"
    )
    before, batches = everything(shop), shop.extract_all()
    sql_log.clear()
    assert "null" in str(shop.load_all(batches)["items"])
    assert any(sql.startswith(f"INSERT INTO {shop.target('orders')}") for sql in sql_log.redshift)
    assert everything(shop) == before


def test_a_guard_of_the_second_table_stops_even_the_schema_change_of_the_first(shop):
    shop.mysql.run("ALTER TABLE orders ADD price INT; DELETE FROM items")
    before = everything(shop)
    assert "No rows came" in str(shop.load_all(shop.extract_all())["items"])
    assert everything(shop) == before


def test_loads_of_the_same_tables_in_opposite_orders_lock_them_in_one(shop, sql_log):
    for order in (list, reversed):
        shop.configure(dict.fromkeys(order(TABLES)), top={"consistent": True}).capture()
    locks = [sql for sql in sql_log.redshift if sql.startswith("LOCK")]
    assert len(locks) == 2 and locks[0] == locks[1] and locks[0].count("_rowferry_lock_") == 2


def before_the_first_alteration(monkeypatch, step, interruption):
    whole_step = getattr(alter, step)

    def interrupted(warehouse, target, table, alteration):
        if alteration.before if step == "run_before" else alteration.after:
            monkeypatch.setattr(alter, step, whole_step)
            interruption()
        whole_step(warehouse, target, table, alteration)

    monkeypatch.setattr(alter, step, interrupted)


@pytest.mark.parametrize("long_value", ["short", "x" * 90])
def test_a_load_does_not_shrink_a_column_that_another_has_just_widened(replica, t, monkeypatch, long_value):
    t.create(v="VARCHAR(5)").put_days(1)
    replica.run()
    replica.mysql.run("ALTER TABLE t MODIFY v VARCHAR(10)")

    def widen_further():
        replica.mysql.run("ALTER TABLE t MODIFY v VARCHAR(100)")
        t.put(2, "2026-01-02", long_value)
        replica.run()

    before_the_first_alteration(monkeypatch, "run_before", widen_further)
    assert replica.run().outcome == "loaded"
    length = "SELECT character_maximum_length FROM svv_columns WHERE table_schema = %s AND column_name = 'v'"
    assert replica.warehouse.rows(length, [replica.warehouse.schema]) == [(400,)] * 2  # with the archive
    assert replica.rows("id, v") == [(1, "x"), (2, long_value)]


def test_a_swap_that_another_load_has_finished_is_not_finished_again(replica, t, monkeypatch):
    t.create(id="INT PRIMARY KEY").put_days(1)
    replica.run()
    replica.mysql.run("ALTER TABLE t MODIFY id BIGINT")
    before_the_first_alteration(monkeypatch, "run_after", replica.run)
    assert replica.run().schema_changes == ("widen column id from INTEGER to BIGINT",)
    assert len(replica.rows("*")[0]) == 5


@pytest.mark.parametrize(("change", "statement"), [("v VARCHAR(99)", "ALTER COLUMN"), ("id BIGINT", "ALTER DISTKEY")])
def test_another_load_waits_while_a_column_is_altered(replica, t, monkeypatch, change, statement):
    t.create(id="INT PRIMARY KEY").put_days(1)
    replica.run()
    replica.mysql.run(f"ALTER TABLE t MODIFY {change}")
    execute, other_batch, others = Warehouse.execute, replica.extract(), []

    with ThreadPoolExecutor() as pool:

        def execute_while_another_loads(self, sql, *rest):
            if statement in sql and not others:
                others.append(pool.submit(replica.load, other_batch))
                assert not wait(others, timeout=2).done
            return execute(self, sql, *rest)

        monkeypatch.setattr(Warehouse, "execute", execute_while_another_loads)
        replica.run()
        assert others[0].result().outcome == "loaded"
    assert replica.verify().outcome == "match"


@pytest.mark.parametrize("mode", ["upsert", "window"])
def test_old_tombstones_go_and_a_batch_that_needed_them_is_refused(replica, t, monkeypatch, mode):
    def tombstone_times():
        sql = f"SELECT read_at FROM {replica.warehouse.schema}._rowferry_lock_t WHERE claim IS NOT NULL"
        return set(replica.warehouse.rows(sql))

    t.create(mode=mode, deletes="remove").put_days(1, 2, 3, 4)
    replica.run()
    too_old = replica.extract("2026-01-02")
    t.delete(2)
    replica.verify(repair=True)
    young_enough, old = replica.extract("2026-01-02"), tombstone_times()
    replica.run("2026-01-04")
    assert tombstone_times() & old

    with monkeypatch.context() as patch:
        patch.setattr(tombstones, "LIFETIME", timedelta(0))
        replica.load(young_enough) if mode == "window" else replica.load_anyway("2026-01-04")
    assert not tombstone_times() & old
    with pytest.raises(BatchGoneError, match="Extract them again"):
        replica.load(too_old)
    assert replica.load(young_enough).outcome in ("loaded", "already loaded")
    assert replica.ids() == [1, 3, 4]

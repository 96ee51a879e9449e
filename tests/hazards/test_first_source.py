"""Sources that are loaded by the same statements are each treated as if they were loaded alone."""

import pytest

TABLE = "CREATE TABLE orders (id INT {}, note VARCHAR(10), made DATE NOT NULL)"
KEYED = TABLE.format("PRIMARY KEY")


def run(tenants):
    done = tenants.replica.call("run")
    assert done.status == 0, done.text


@pytest.mark.parametrize("newcomer", "az")
@pytest.mark.parametrize("rows", ["", "; INSERT INTO orders VALUES (1, 'own', '2026-01-02')"])
def test_a_new_source_does_not_cost_another_its_purged_rows(tenants, newcomer, rows):
    tenants.add("b", f"{KEYED}; INSERT INTO orders VALUES (1, 'old', '2026-01-01'), (2, 'old', '2026-01-01')")
    run(tenants.configure("window", lookback="30d"))
    tenants.change("b", "DELETE FROM orders; INSERT INTO orders VALUES (1, 'new', '2026-01-05')")
    run(tenants.add(newcomer, KEYED + rows))
    assert sorted(tenants.rows("b", "id, note")) == [(1, "new"), (1, "old"), (2, "old")]
    assert tenants.rows(newcomer, "note") == ([("own",)] if rows else [])


@pytest.mark.parametrize("mode", ["window", "upsert", "binlog"])
@pytest.mark.parametrize("newcomer", "az")
def test_a_new_source_does_not_change_how_the_rows_of_others_are_matched(tenants, mode, newcomer):
    tenants.add("bc")
    run(tenants.configure(mode, history=True))
    tenants.change("b", "UPDATE orders SET note = 'changed' WHERE id = 1")
    run(tenants.add(newcomer))
    tenants.assert_equal("bc" + newcomer)
    assert tenants.counts("orders_history") == {"b": 4, "c": 3, newcomer: 3}
    assert tenants.counts("orders_deleted") == {}

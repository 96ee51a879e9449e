"""The counts of new, changed and deleted rows, against what plain SELECTs find before and after a load."""

import os
import random
from collections import Counter

import pytest

from tests.support.tenants import MODES as TENANT_MODES

ROUNDS = 40 if os.environ.get("ROWFERRY_LONG") else 4
MODES = {
    "replace": {"mode": "replace"},
    "upsert": {"mode": "upsert", "cursor": "upd"},
    "window": {"mode": "window", "cursor": "upd"},
    "binlog": {"mode": "binlog"},
}
VALUES = [None, "", "a", "A", "a ", "é"]


def effect_by_key(before, after):
    before, after = ({id: row for id, *row in rows} for rows in (before, after))
    changed = sum(before[id] != after[id] for id in before.keys() & after.keys())
    return len(after.keys() - before.keys()), changed, len(before.keys() - after.keys())


def effect_with_no_key(before, after):
    return (Counter(after) - Counter(before)).total(), 0, (Counter(before) - Counter(after)).total()


@pytest.mark.parametrize(
    ("mode", "has_key", "options"),
    [
        *((mode, True, {}) for mode in MODES),
        ("replace", False, {}),
        ("window", False, {}),
        ("window", False, {"deletes": "remove"}),
        ("window", True, {"deletes": "flag"}),
        ("binlog", True, {"deletes": "flag", "history": True}),
        ("binlog", True, {"deletes": "keep"}),
    ],
)
def test_counts_are_those_of_the_rows_that_differ_afterwards(replica, t, mode, has_key, options):
    t.create(id="INT PRIMARY KEY" if has_key else "INT", **MODES[mode] | options)
    chance, before = random.Random(mode), []
    for id in range(10, 20):  # so that no deleted row counts as purged, and no run deletes most of the table
        t.put(id, "2026-01-01 00:00:00")
    for _ in range(ROUNDS):
        for id in chance.sample(range(1, 9), 6):
            if chance.random() < 0.3:
                t.delete(id)
            else:
                t.put(id, "2026-01-01 00:30:00", chance.choice(VALUES))
        effect, after = (
            replica.run_request(counts_effects=True, spares_unchanged=False)["t"].effect,
            replica.rows("id, v"),
        )
        assert effect == (effect_by_key if has_key else effect_with_no_key)(before, after)
        before = after
    assert replica.run_request(counts_effects=True, spares_unchanged=False)["t"].effect == (0, 0, 0)


def test_a_reload_counts_the_rows_that_it_discards(replica, t):
    t.create().put_days(1, 2, 3)
    replica.run()
    t.delete(1)
    t.put(2, "2026-01-02 12:00:00", "other")
    assert replica.run_request(reload=["t"], counts_effects=True)["t"].effect == (0, 1, 1)


@pytest.mark.parametrize("mode", ["replace", "window", "binlog"])
def test_each_of_many_sources_has_its_own_counts(tenants, mode):
    tenants.add("abc").configure(tables={"orders": TENANT_MODES[mode]}).sync()
    tenants.change("a", "INSERT INTO orders (note) VALUES ('x'), ('y'); DELETE FROM orders WHERE id = 2")
    tenants.change("b", "UPDATE orders SET note = 'z' WHERE id < 3")
    results = tenants.by_tenant(tenants.replica.run_request(counts_effects=True).values())
    assert {name: each.effect for name, each in results.items()} == {"a": (2, 0, 1), "b": (0, 2, 0), "c": (0, 0, 0)}

"""Random histories of many sources: changes, migrations, runs, late loads and repairs. `make soak` runs more."""

import os
import random
from collections import Counter
from contextlib import ExitStack

import pytest

from rowferry.capture.follow import Follower
from rowferry.capture.group import Capture
from rowferry.errors import BatchGoneError
from tests.support.tenants import MODES

SEEDS = range(100 if os.environ.get("ROWFERRY_LONG") == "1" else 5)
TABLE = """
CREATE TABLE orders (
    id INT AUTO_INCREMENT PRIMARY KEY, note VARCHAR(10), made DATE NOT NULL DEFAULT '2026-01-02',
    upd DATETIME(6) DEFAULT NOW(6) ON UPDATE NOW(6)
);
INSERT INTO orders (id, note, made) VALUES (1, 'oldest', '2026-01-01')
"""
MIGRATIONS = ["MODIFY note VARCHAR(40)", "ADD tax INT DEFAULT 3", "MODIFY id BIGINT AUTO_INCREMENT", "DROP tax"]


class History:
    def __init__(self, tenants, seed, stack):
        self.tenants, self.random, self.mode = tenants, random.Random(seed), list(MODES)[seed % len(MODES)]
        self.migrated, self.staged, self.ever_loaded = Counter(), [], set()
        tenants.add("abc", TABLE).configure(self.mode, history=self.random.random() < 0.6, lookback="30d")
        self.steps = stack.enter_context(tenants.replication()).steps
        self.follower = Follower(self.steps, [])
        stack.callback(self.follower.close)

    def some(self):
        return self.random.sample(list(self.tenants.conn_ids), self.random.randint(1, len(self.tenants.conn_ids)))

    def write(self):
        """The sources share a few ids. The oldest row stays, or `window` would take others for purged."""
        for name in self.some():
            id, note = self.random.randint(2, 7), self.random.randrange(10**6)
            statements = [
                f"REPLACE INTO orders (id, note) VALUES ({id}, {note})",
                f"REPLACE INTO orders (id, note) VALUES ({id}, {note}), ({id + 1}, {note})",
                f"UPDATE orders SET note = {note} WHERE id >= {id}",
                f"UPDATE IGNORE orders SET id = id + 1 WHERE id = {id}",
                f"DELETE FROM orders WHERE id = {id}",
                f"BEGIN; DELETE FROM orders WHERE id = {id}; ROLLBACK",
            ]
            self.tenants.change([name], "; ".join(self.random.choices(statements, k=3)))

    def migrate(self):
        for name in (each for each in self.some() if self.migrated[each] < len(MIGRATIONS)):
            self.tenants.change([name], f"ALTER TABLE orders {MIGRATIONS[self.migrated[name]]}")
            self.migrated[name] += 1

    def add_tenant(self):
        self.tenants.add([chr(ord("a") + len(self.tenants.conn_ids))], TABLE)

    def run(self, names=None):
        names = names or self.some()
        others = {name: self.held(name) for name in self.tenants.conn_ids if name not in names}
        results = self.tenants.run(sources=list(map(self.tenants.origin, names)), allow_mass_delete=True)
        assert [each.error for each in results.values() if each.outcome != "loaded"] == []
        assert {name: self.held(name) for name in others} == others
        if self.mode in ("replace", "window", "binlog"):
            self.tenants.assert_equal(names)

    def stage(self):
        tables = self.steps.find_tables().select(None, list(map(self.tenants.origin, self.some())))
        self.staged.append((capture := Capture(self.steps), capture.extract(tables)))

    def load_late(self):
        if self.staged:
            capture, staged = self.staged.pop(self.random.randrange(len(self.staged)))
            for error in (each for each in capture.load(staged).values() if isinstance(each, Exception)):
                assert isinstance(error, BatchGoneError) or "--allow-mass-delete" in str(error)

    def follow(self):
        if self.mode == "binlog":
            self.follower.take(self.steps.find_tables().tables)
            self.follower.advance()

    def repair(self, names=None):
        self.run(names := names or self.some())
        sources = list(map(self.tenants.origin, names))
        reports = self.tenants.call("verify", repair=True, sources=sources, allow_mass_delete=True)
        passing = {"match", "repaired"} if self.mode in ("upsert", "ids") else {"match"}
        assert {each.error or each.outcome for each in reports} <= passing
        self.tenants.assert_equal(names)

    def held(self, name, table="orders"):
        return self.tenants.rows(name, "id, note", table) if self.tenants.warehouse.columns(table) else []

    def check_no_row_was_lost(self):
        """A key that the target once had is still there or in the archive, and under its own source."""
        now = {(name, id) for name in self.tenants.conn_ids for id, _ in self.held(name)}
        archived = {(name, id) for name in self.tenants.conn_ids for id, _ in self.held(name, "orders_deleted")}
        assert self.mode == "replace" or self.ever_loaded <= now | archived
        self.ever_loaded |= now


@pytest.mark.parametrize("seed", SEEDS)
def test_every_source_ends_equal(tenants, seed):
    with ExitStack() as stack:
        history = History(tenants, seed, stack)
        steps = {"write": 8, "run": 3, "stage": 2, "load_late": 2, "follow": 2, "migrate": 2, "repair": 1}
        for step in history.random.choices([*steps, "add_tenant"], [*steps.values(), 0.5], k=24):
            print(step)
            getattr(history, step)()
            history.check_no_row_was_lost()
        history.repair(list(tenants.conn_ids))
        history.check_no_row_was_lost()

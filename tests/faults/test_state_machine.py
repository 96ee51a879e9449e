"""Random histories of writes, purges, schema and config changes, faults and runs, against the real servers.

After every step, `Oracle` checks that no loaded row has vanished unless `deletes` allows it, and that no hidden value
remains. Every verdict of `verify` is held against the oracle's own comparison. ROWFERRY_LONG=1 runs 650 histories.
"""

import os
import sys
from collections import Counter
from contextlib import suppress
from datetime import datetime, timedelta
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from rowferry.errors import BatchGoneError, RowferryError
from rowferry.load import loader
from rowferry.load.temporary import Copy
from rowferry.redshift import ledger
from tests.faults.oracle import MASK_KEY, SECRET_PREFIX, Oracle

LONG = os.environ.get("ROWFERRY_LONG") == "1"
START = datetime(2026, 1, 1)
DAYS = 8
CASES = [  # mode, deletes, whether the table has a key, and the case's share of the long run
    ("upsert", "flag", True, 80),
    ("upsert", "remove", True, 70),
    ("window", "flag", True, 90),
    ("window", "remove", True, 80),
    ("window", "flag", False, 70),
    ("window", "remove", False, 60),
    ("replace", "flag", True, 50),
    ("upsert", "archive", True, 50),  # under `archive`, a table with a key has history too
    ("window", "archive", True, 50),
    ("window", "archive", False, 30),
    ("replace", "archive", True, 20),
]

picks = st.integers(0, 1000)
days = st.none() | st.integers(0, DAYS)
texts = st.sampled_from([None, "", "a", "a ", "é😀", "\\N"])


class Killed(BaseException):
    pass


class Replication(RuleBasedStateMachine):
    def __init__(self, replica, s3, reader, mode, deletes, keyed):
        super().__init__()
        self.replica, self.mysql, self.reader = replica, replica.mysql, reader
        self.mode, self.deletes, self.keyed = mode, deletes, keyed
        replica.warehouse.run(f"DROP SCHEMA IF EXISTS {replica.warehouse.schema} CASCADE")
        columns = f"id INT {'PRIMARY KEY' * keyed}, v VARCHAR(2), n INT, upd DATETIME, secret VARCHAR(12)"
        self.mysql.run(f"DROP TABLE IF EXISTS t, other; CREATE TABLE t ({columns}); CREATE TABLE other ({columns})")
        self.mysql.run("INSERT INTO other VALUES (1, 'zz', -1, %s, 'theirs')", [START])
        self.oracle = Oracle(replica, s3, mode, deletes, keyed)
        self.clock, self.next_id, self.version, self.scale = START, 1, 0, 1
        self.staged, self.added = [], []
        self.has_loaded = self.needs_repair = self.is_hidden = False
        self.hiding = None
        self.configure()
        for hours in (0, 9, 9, 9, 9):
            self.write("a", self.tick(hours))

    def configure(self, label="t"):
        hiding = {None: {}, "exclude": {"exclude": "secret"}}.get(self.hiding, {"mask": {"secret": self.hiding}})
        options = {"mode": self.mode, "cursor": "upd", "deletes": self.deletes, "allow_empty": True, "target": "t"}
        self.replica.configure({label: options | hiding | {"history": self.deletes == "archive" and self.keyed}})

    def tick(self, hours):
        self.clock += timedelta(hours=hours if self.clock < START + timedelta(days=DAYS) else min(hours, 3))
        self.version += 1
        return self.clock

    def some_id(self, pick):
        ids = self.mysql.rows("SELECT id FROM t ORDER BY id")
        return ids[pick % len(ids)][0] if ids else None

    def write(self, v, upd):
        row = [self.next_id, v, self.version * self.scale, upd, f"{SECRET_PREFIX}{self.next_id % 1000}"]
        self.mysql.run("INSERT INTO t (id, v, n, upd, secret) VALUES (%s, %s, %s, %s, %s)", row)
        self.next_id += 1

    def day(self, number):
        return None if number is None else str((START + timedelta(days=number)).date())

    def reading(self):
        self.oracle.note_that_the_source_is_read()
        return self.replica

    def assert_equal(self):
        assert self.oracle.difference(self.added, self.hiding) is None

    # What happens in MySQL

    @rule(v=texts, hours=st.sampled_from([0, 1, 7, 30]), dated=st.sampled_from([True, True, True, False]))
    def insert(self, v, hours, dated):
        upd = self.tick(hours)
        self.write(v, upd if dated else None)

    @precondition(lambda self: not self.keyed)
    @rule(pick=picks)
    def insert_an_equal_row(self, pick):
        self.mysql.run("INSERT INTO t SELECT * FROM t WHERE id = %s LIMIT 1", [self.some_id(pick)])
        self.needs_repair = True

    @rule(pick=picks, v=texts, hours=st.sampled_from([0, 5, 30]), moving=st.sampled_from([False, False, True]))
    def update(self, pick, v, hours, moving=False):
        moved = f"'{self.tick(hours)}'" if moving or self.mode != "window" else "upd"
        self.version += 1
        row = [v, self.version * self.scale, self.some_id(pick)]
        self.mysql.run(f"UPDATE t SET v = %s, n = %s, upd = {moved} WHERE id = %s", row)
        self.needs_repair |= self.mode == "window"

    @rule(pick=picks)
    def delete(self, pick):
        self.mysql.run("DELETE FROM t WHERE id = %s LIMIT 1", [self.some_id(pick)])
        self.needs_repair = True

    @rule(day=st.integers(0, DAYS))
    def delete_a_day(self, day):
        self.mysql.run("DELETE FROM t WHERE DATE(upd) = %s", [self.day(day)])
        self.needs_repair = True

    @rule(hours=st.sampled_from([-1, 0, 2, 12, 40]), sparing_the_oldest=st.booleans(), then_run=st.booleans())
    def purge(self, hours, sparing_the_oldest, then_run):
        ((oldest,),) = self.mysql.rows("SELECT MIN(upd) FROM t")
        spared = oldest if sparing_the_oldest else None
        self.mysql.run("DELETE FROM t WHERE upd < %s AND NOT upd <=> %s", [self.clock - timedelta(hours=hours), spared])
        self.needs_repair = True
        if then_run:
            self.run(None)

    @rule(change=st.sampled_from(["add", "drop", "longer text", "larger numbers", "larger key"]))
    def alter(self, change):
        self.version += 1
        if change == "add":
            self.added.append(f"c{self.version}")
            self.mysql.run(f"ALTER TABLE t ADD {self.added[-1]} INT NOT NULL DEFAULT {self.version}")
        elif change == "drop" and self.added and self.keyed:  # with no key, the run would rightly stop
            self.mysql.run(f"ALTER TABLE t DROP {self.added.pop(0)}")
        elif change == "longer text":
            self.mysql.run("ALTER TABLE t MODIFY v VARCHAR(20)")
        elif change == "larger numbers":
            self.mysql.run("ALTER TABLE t MODIFY n BIGINT")
            self.scale = 2**40
        elif change == "larger key":
            self.mysql.run("ALTER TABLE t MODIFY id BIGINT")
            self.next_id += 2**32

    @rule(hiding=st.sampled_from([None, "exclude", "null", "hash"]))
    def change_the_mask(self, hiding):
        self.hiding, self.is_hidden = hiding, False
        self.configure()

    # Runs

    def attempt(self, load):
        """Under `remove`, a run that would empty most of the table stops, and a repair must be told to."""
        try:
            load()
        except RowferryError as error:
            if not (self.deletes == "remove" and "would remove" in str(error)):
                raise
            return False
        self.has_loaded = True
        return True

    @rule(day=days)
    def run(self, day):
        if not self.attempt(lambda: self.reading().run(self.day(day))):
            self.deletes = "flag"
            self.configure()
            self.reading().run(self.day(day))
            self.deletes, self.needs_repair = "remove", True
            self.configure()
        self.is_hidden = bool(self.hiding)

    @rule(day=days)
    def extract_only(self, day):
        self.staged.append(self.reading().extract(self.day(day)))

    def load(self, batch):
        with suppress(BatchGoneError):  # it was staged before a column was hidden, or added to a table with no key
            self.attempt(lambda: self.replica.replicator.load_folder(self.replica.table(), batch.folder))

    @precondition(lambda self: self.staged)
    @rule(pick=picks)
    def load_any_batch_perhaps_again(self, pick):
        self.load(self.staged[pick % len(self.staged)])
        self.needs_repair |= self.mode == "window"

    @rule(v=texts, minutes=st.sampled_from([10, 59, 180, 3000]))
    def commit_late_behind_a_run(self, v, minutes):
        self.write(v, self.tick(2))
        self.run(None)
        self.write(v, late := max(self.clock - timedelta(minutes=minutes), START))
        self.needs_repair |= minutes > 60
        if minutes < 60:
            self.run(None)
            assert (self.next_id - 1, late) in self.replica.rows("id, upd")

    @rule(pick=picks, v=texts, day=days, deleting=st.booleans())
    def load_after_a_later_read(self, pick, v, day, deleting):
        self.write(v, self.tick(1))
        # A row that only the earlier batch has ever seen would arrive, and be found to be gone by the next repair.
        self.catch_up_and_repair() if deleting else self.run(None)
        earlier = self.reading().extract(self.day(0), self.day(DAYS))
        self.update(pick, v, 1)
        self.run(day)
        if deleting:
            self.delete(pick)
            self.catch_up_and_repair()
        self.check_the_warehouse()
        self.load(earlier)
        if deleting:
            self.assert_equal()

    @rule()
    def catch_up_and_repair(self):
        self.run(None)
        if not self.needs_repair:
            self.assert_equal()  # runs alone must do it, unless rows were deleted or came later than the lookback
        self.reading().verify(repair=True, allow_mass_delete=True)
        self.assert_equal()
        self.needs_repair &= bool(self.staged)  # an old batch may yet bring a row that came and went unseen

    @precondition(lambda self: self.has_loaded)
    @rule()
    def verify(self):
        try:
            outcome = self.replica.verify().outcome
        except RowferryError as error:
            assert "`rowferry run`" in str(error)  # a column is still to be added or hidden
            return
        difference = self.oracle.difference(self.added, self.hiding)
        if outcome == "match":
            assert difference is None, '"match" is not true'
        elif difference is None and not (self.deletes == "remove" and self.replica.ids(deleted=True)):
            assert outcome == "nothing compared" and not self.oracle.source_rows()

    # Faults

    @rule(day=days, step=st.sampled_from([(Copy, "run"), (loader, "commit"), (ledger, "record")]))
    def die_halfway(self, day, step):
        whole_step = getattr(*step)

        def step_then_die(*arguments):
            whole_step(*arguments)
            raise Killed

        with patch.object(*step, step_then_die), suppress(Killed):
            assert not self.attempt(lambda: self.reading().run(self.day(day)))
        self.replica.reopen()

    @precondition(lambda self: self.has_loaded)
    @rule(repairing=st.booleans())
    def a_second_source_tries_the_same_target(self, repairing):
        before = Counter(self.oracle.target_rows(["_rowferry_deleted_at"]))
        self.configure("other")
        with suppress(RowferryError):
            self.replica.verify(repair=True, allow_mass_delete=True) if repairing else self.replica.run()
        self.configure()
        assert Counter(self.oracle.target_rows(["_rowferry_deleted_at"])) == before, "another source has written"

    @rule(days=st.sampled_from([365, 1, -3650]), writing=st.booleans(), v=texts)
    def run_under_a_wrong_clock(self, days, writing, v):
        with self.replica.mysql_clock_shifted(days * 86400):
            if writing and days > 0:
                self.write(v, datetime.now().replace(microsecond=0) + timedelta(days=days, hours=-15))
            self.run(None)
        self.write(v, self.tick(1))
        self.run(None)
        assert (self.next_id - 1, self.clock) in self.replica.rows("id, upd"), "the next run skips rows"

    @rule(pick=picks, v=texts, day=days, repairing=st.booleans())
    def read_from_a_source_that_is_behind(self, pick, v, day, repairing):
        self.catch_up_and_repair()
        self.mysql.run("CREATE TABLE behind LIKE t; INSERT INTO behind SELECT * FROM t")
        self.write(v, self.tick(3))
        self.update(pick, v, 3)
        self.write(v, self.tick(30))
        self.catch_up_and_repair() if self.mode == "window" else self.run(None)
        self.check_the_warehouse()
        self.mysql.run("RENAME TABLE t TO ahead, behind TO t")
        self.reading().verify(repair=True, allow_mass_delete=True) if repairing else self.run(day)
        self.mysql.run("DROP TABLE t; RENAME TABLE ahead TO t")
        self.run(None)
        self.assert_equal()

    @rule(pick=picks)
    def run_with_a_column_revoked(self, pick):
        self.run(None)
        others = ", ".join(["id, n, upd, secret", *self.added])
        everything, user = f"SELECT ON {self.mysql.name}.*", self.reader.name
        self.mysql.run(f"REVOKE {everything} FROM {user}; GRANT SELECT ({others}) ON t TO {user}")
        try:
            self.update(pick, "r", 1)
            with pytest.raises(RowferryError):
                self.reading().reopen().run()
        finally:
            self.mysql.run(f"REVOKE SELECT ({others}) ON t FROM {user}; GRANT {everything} TO {user}")
            self.replica.reopen()

    @invariant()
    def check_the_warehouse(self):
        self.oracle.assert_nothing_is_lost_doubled_or_older()
        self.oracle.history.assert_sound()
        if self.is_hidden:
            self.oracle.assert_no_secret_remains()

    def end_equal(self):
        self.load_after_a_later_read(pick=0, v="a", day=None, deleting=False)  # even a short history has one overtaking
        self.check_the_warehouse()
        self.catch_up_and_repair()
        self.check_the_warehouse()
        assert self.replica.verify().outcome == "match"

    def teardown(self):
        try:
            if sys.exc_info()[0] is None:  # or a second failure would hide the first
                self.end_equal()
        finally:
            self.replica.replicator.area(self.replica.table()).clean_up(None, timedelta(microseconds=1))


@pytest.mark.timeout(4 * 3600 if LONG else 600)
@pytest.mark.parametrize(("mode", "deletes", "keyed", "share"), CASES)
def test_warehouse_ends_equal_to_the_source(replica, s3, reader, monkeypatch, mode, deletes, keyed, share):
    replica.mysql.run(f"GRANT SELECT ON {replica.mysql.name}.* TO {reader.name}")
    for name, value in (reader.env | {"AIRFLOW_VAR_ROWFERRY_MASK_SECRET": MASK_KEY}).items():
        monkeypatch.setenv(name, value)
    wanted, histories = share if LONG else 3, []

    @seed(int(os.environ.get("ROWFERRY_SEED", "1")) * 100 + CASES.index((mode, deletes, keyed, share)))
    def history():
        histories.append(Replication(replica, s3, reader, mode, deletes, keyed))
        return histories[-1]

    run_state_machine_as_test(
        history,
        settings=settings(
            max_examples=wanted,
            stateful_step_count=40 if LONG else 15,
            deadline=None,
            database=None,
            phases=[Phase.generate],  # shrinking against real servers would take hours
            report_multiple_bugs=False,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert len(histories) >= wanted

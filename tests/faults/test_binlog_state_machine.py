"""Random histories of `mode: binlog`: what `Writer` does to MySQL, mixed with runs, faults and changes of the config.

After every step, `LogOracle` checks that each copy is a state that its source once had, and no older than before.
A history is made from its seed alone, and a failed one prints its steps. ROWFERRY_LONG=1 runs 200 long ones, and
ROWFERRY_SEED gives the first seed.
"""

import os
import random
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count
from unittest.mock import patch

import MySQLdb
import pytest

from rowferry.binlog import server as log_server
from rowferry.binlog.server import LogServer
from rowferry.binlog.stream import Stream
from rowferry.capture.follow import Follower
from rowferry.capture.group import Capture
from rowferry.capture.options import Options
from rowferry.capture.table import CapturedTable
from rowferry.errors import BatchGoneError, DataError, RowferryError, TransientError
from rowferry.load import loader, temporary
from rowferry.redshift import ledger
from rowferry.staging.area import StagingArea
from rowferry.verify.compare import Comparison
from tests.faults.binlog_oracle import CONDITIONS, Copy, LogOracle
from tests.faults.binlog_writer import TABLES, Writer, pick, varied
from tests.faults.oracle import MASK_KEY

LONG = os.environ.get("ROWFERRY_LONG") == "1"
FIRST_SEED = int(os.environ.get("ROWFERRY_SEED", "0"))
HISTORIES, STEPS = (200, 30) if LONG else (3, 12)
WRITES = {  # each rule's weight
    Writer.transaction: 30,
    Writer.prepare_xa: 5,
    Writer.end_xa: 4,
    Writer.set_or_correct_unfit_value: 2,
    Writer.alter: 3,
    Writer.truncate: 1,
    Writer.swap_in_a_copy: 1,
    Writer.rotate_log: 2,
    Writer.purge_log: 1,
    Writer.change_a_setting: 2,
}
READING = [
    *((LogServer, name) for name in ("end", "safe_start", "open_snapshot", "wait_until_visible")),
    (log_server, "identity_of"),  # which comes between a snapshot and the note of the log's end
    (Stream, "read"),
    (CapturedTable, "select"),
    (Comparison, "totals"),
    (Comparison, "differences"),
]
LOADING = [(StagingArea, "seal"), (temporary.Copy, "run"), (ledger, "record"), (loader, "commit")]


class Killed(BaseException):
    pass


class Replication:
    def __init__(self, replica, s3, reader, seed):
        self.replica, self.reader, self.chance = replica, reader, random.Random(seed)
        self.writer = Writer(replica.mysql, self.chance, lambda step: print(f"    {step}"))
        deletes, history = ("archive", "flag", "remove", "keep")[seed // 2 % 4], seed % 3 != 2
        conditions = [None] * 8 + [*CONDITIONS]
        self.copies = {table: Copy(deletes, self.chance.choice(conditions), history) for table in TABLES}
        self.oracle = LogOracle(replica, s3, self.writer, self.copies)
        self.allow_empty, self.wants_consistency = self.chance.random() < 0.5, self.chance.random() < 0.25
        self.writes, self.staged, self.follower = varied(self.chance, WRITES), [], None
        self.left_behind = set()  # tables that could not go on in a `follow` that loaded the others during this run
        self.configure()

    def close(self):
        self.stop_following()
        self.writer.close()

    def step(self):
        rules = {
            self.run: 12,
            self.run_among_writes: 8,
            self.follow: 8,
            self.extract_only: 4,
            self.load_any_batch_perhaps_again: 5,
            self.fail_halfway: 4,
            self.reload: 1,
            self.reload_or_repair_beside_follow: 2,
            self.verify: 4,
            self.damage: 2,
            self.change_the_config: 4,
        }
        print("writes")
        for _ in range(self.chance.choice([0, 1, 2, 3, 6])):
            self.write()
        rule = pick(self.chance, rules)
        print(f"{rule.__name__}, at state {self.now}")
        rule()
        self.oracle.assert_invariants()

    def end_equal(self):
        print("end_equal")
        self.writer.end_every_xa()
        if self.writer.unfit_rows:
            self.writer.set_or_correct_unfit_value()
        for copy in self.copies.values():
            copy.mode = "binlog"
        self.configure()
        assert set(self.run(TABLES)) == set(TABLES)
        for table, copy in self.copies.items():
            if copy.is_damaged:
                self.replica.verify(table=table, repair=True, allow_mass_delete=True)
            self.oracle.assert_equal(table)
            assert self.replica.verify(table=table).outcome in ("match", "nothing compared")

    @property
    def now(self):
        return len(self.writer.states) - 1

    @property
    def logged(self):
        return [table for table, copy in self.copies.items() if copy.mode == "binlog"]

    def some_tables(self):
        return self.logged if self.chance.random() < 0.7 else self.chance.sample(self.logged, 1)

    def configure(self):
        self.stop_following()
        top = {"consistent": self.wants_consistency and self.logged == list(TABLES)}
        tables = {table: copy.options() | {"allow_empty": self.allow_empty} for table, copy in self.copies.items()}
        print(f"    {top | tables}")
        self.replica.configure(tables, top=top)
        for copy in self.copies.values():
            copy.past_conditions.add(copy.where)

    def stop_following(self):
        if self.follower:
            self.follower.close()
        self.follower = None

    def capture(self, **options):
        return Capture(self.replica.replicator, Options(**options))

    @contextmanager
    def interrupted(self, steps, interruption, after_calls):
        """Calls `interruption` when one of the engine's steps returns, if that is call number `after_calls`."""
        calls = count()

        def watched(name, step):
            def step_then_interrupt(*arguments, **options):
                result = step(*arguments, **options)
                if next(calls) in after_calls:
                    print(f"  after {name}:")
                    interruption()
                return result

            return step_then_interrupt

        with ExitStack() as stack:
            for owner, name in steps:
                stack.enter_context(patch.object(owner, name, watched(name, getattr(owner, name))))
            yield

    def among_writes(self):
        return self.interrupted(READING, self.write, self.chance.sample(range(20), self.chance.choice([4, 4, 20])))

    def judge(self, outcomes, since):
        """Checks that each failure has a reason, and returns the tables that were loaded."""
        print("   ", {name: getattr(each, "warnings", each) for name, each in outcomes.items()})
        failed = {name: each for name, each in outcomes.items() if isinstance(each, RowferryError)}
        for table, error in failed.items():
            is_unfit = isinstance(error, DataError) and self.oracle.has_unfit_value(table, since)
            is_guarded = "set `allow_empty`" in str(error) and not self.allow_empty
            is_waiting = "consistent: true" in str(error) and len(set(failed.values())) > 1
            if not (is_unfit or is_guarded or is_waiting):
                raise error
        assert not (self.replica.config.consistent and failed) or failed == outcomes
        return [table for table in outcomes if table not in failed]

    def assert_caught_up(self, tables, since, is_quiet):
        behind = set() if self.replica.config.consistent else self.left_behind
        for group in ([table for table in tables if table not in behind], *([table] for table in behind & set(tables))):
            self.oracle.assert_one_instant(group, since)
        for table in tables:
            copy = self.copies[table]
            copy.state, copy.is_mixed, copy.is_hidden = since, False, bool(copy.hiding)
            if copy.may_be_reloaded:
                copy.held, copy.may_be_reloaded = set(), False
            if is_quiet and not copy.is_damaged:
                self.oracle.assert_equal(table)

    # Rules

    def write(self):
        pick(self.chance, self.writes)(self.writer)

    def run(self, tables=None, *, is_quiet=True, **options):
        tables, since = tables or self.some_tables(), self.now
        outcomes = self.capture(**options).run(self.replica.config.select(tables))
        if any("--allow-mass-delete" in str(each) for each in outcomes.values()):
            for table in set(self.judge(outcomes, since)) & set(options.get("reload", ())):
                self.copies[table].held = set()  # it was reloaded, even if the second attempt is refused
            outcomes = self.capture(allow_mass_delete=tables, **options).run(self.replica.config.select(tables))
        loaded = self.judge(outcomes, since)
        self.assert_caught_up(loaded, since, is_quiet)
        for table in set(TABLES) - set(self.logged):
            self.upsert(table)
        return loaded

    def upsert(self, table):
        copy = self.copies[table]
        copy.is_mixed = True
        try:
            self.replica.run(table=table)
        except DataError:
            assert self.oracle.has_unfit_value(table, self.now)
        else:
            copy.is_hidden = bool(copy.hiding)

    def run_among_writes(self):
        with self.among_writes():
            self.run(is_quiet=False)

    def follow(self):
        since, is_quiet = self.now, self.chance.random() < 0.6
        if not is_quiet:
            with self.among_writes(), suppress(TransientError):
                self.oracle.assert_one_instant(self.judge(self.advance(), since), since)
            return
        # The first may only learn that its plans are out of date.
        with suppress(TransientError):
            self.judge(self.advance(), since)
        outcomes = self.advance()
        loaded = self.judge(outcomes, since)
        self.assert_caught_up([table for table in self.logged if table in loaded or table not in outcomes], since, True)

    def advance(self):
        self.follower = self.follower or Follower(self.replica.replicator, self.replica.config.select(self.logged))
        for memory in self.follower._memories.values():
            memory.paused_until = 0
        return self.follower.advance()

    def extract_only(self):
        tables, since = self.some_tables(), self.now
        reload = self.chance.sample(tables, self.chance.random() < 0.15)
        with self.among_writes():
            capture = self.capture(reload=reload, allow_mass_delete=tables)
            staged = capture.extract(self.replica.config.select(tables))
        self.staged.append(({table: staged[table] for table in self.judge(staged, since)}, reload, since))

    def load_any_batch_perhaps_again(self):
        if not self.staged:
            return
        batches, reload, since = self.chance.choice(self.staged[-3:])
        print(f"    the batches of {list(batches)}, staged at state {since}, reloading {reload}")
        try:
            outcomes = self.capture().load(batches)
        except BatchGoneError as error:
            print(f"    {error}")
            return
        loaded = [table for table in self.judge(outcomes, since) if outcomes[table].outcome == "loaded"]
        self.oracle.assert_one_instant(loaded, since)
        for table in set(reload) & set(loaded):
            self.copies[table].held = set()

    def fail_halfway(self):
        fault = self.chance.choice([self.die, self.lose_a_reply, self.cut_mysql])
        steps, tables = self.chance.choice([READING, LOADING]), self.replica.config.select(self.logged)
        with self.interrupted(steps, fault, [self.chance.randrange(10)]):
            try:
                self.advance() if self.chance.random() < 0.5 else self.capture().run(tables)
            except TransientError as error:
                print(f"    {error}")
            except Killed:
                self.configure()

    def die(self):
        raise Killed

    def lose_a_reply(self):
        raise TransientError("The reply was lost.")

    def cut_mysql(self):
        sql = "SELECT id FROM information_schema.processlist WHERE user = %s"
        for (session,) in self.replica.mysql.rows(sql, [self.reader.name]):
            with suppress(MySQLdb.OperationalError):  # it has just ended
                self.replica.mysql.run(f"KILL {session}")

    def reload(self):
        table = self.chance.choice(self.logged)
        with self.among_writes():
            if table in self.run(self.logged, is_quiet=False, reload=[table]):
                self.copies[table].held = set()

    def reload_or_repair_beside_follow(self):
        table, option = self.chance.choice(self.logged), self.chance.choice(["reload", "repair"])
        since = self.now

        def write_and_follow():
            self.write()
            with suppress(TransientError):
                outcomes = self.advance()
                self.left_behind |= outcomes.keys() - self.judge(outcomes, since)

        print(f"    {option} {table}")
        with self.interrupted([(Capture, "extract")], write_and_follow, range(2)):
            self.copies[table].may_be_reloaded |= option == "reload"
            self.run(self.logged, is_quiet=False, **{option: [table]})
        self.left_behind = set()

    def verify(self):
        table, since = self.chance.choice(self.logged), self.now
        repair, is_quiet = self.chance.random() < 0.5, self.chance.random() < 0.5
        options = {"repair": repair, "allow_mass_delete": repair and self.chance.random() < 0.5}
        print(f"    {table}, {options}")
        try:
            with self.among_writes() if not is_quiet else ExitStack():
                report = self.replica.verify(table=table, **options)
        except RowferryError as error:
            print(f"    {error}")
            is_unfit = isinstance(error, DataError) and self.oracle.has_unfit_value(table, since)
            may_be_stopped = not self.allow_empty or any(self.oracle.has_unfit_value(each, since) for each in TABLES)
            is_waiting = repair and may_be_stopped and "consistent: true" in str(error)
            if not (is_unfit or is_waiting or "`rowferry " in str(error) or (error.retryable and not is_quiet)):
                raise
            return
        print(f"    {report.summary}")
        if report.outcome == "match" and is_quiet:
            differing = self.oracle.differing_keys(table)
            assert len(differing) <= report.pending, f'"match" is not true: {differing}'

    def damage(self):
        """Someone edits the warehouse. With nothing pending, a verification must notice, and a repair undo it."""
        table = self.chance.choice(self.logged)
        self.writer.end_every_xa()
        if table not in self.run(self.logged) or not (rows := self.replica.mysql.rows(f"SELECT n FROM {table}")):
            return
        copy, target = self.copies[table], self.replica.target(table)
        edit = self.chance.choice([f"DELETE FROM {target}", f"UPDATE {target} SET v = 'damaged'"])
        print(f"    {(sql := f'{edit} WHERE n = {self.chance.choice(rows)[0]}')}")
        self.replica.warehouse.run(sql)
        copy.held, copy.is_damaged = set(), True
        assert (self.replica.verify(table=table).outcome == "differs") == bool(self.oracle.differing_keys(table))
        if self.chance.random() < 0.7:
            self.replica.verify(table=table, repair=True, allow_mass_delete=True)
            self.oracle.assert_equal(table)
            copy.is_damaged = False

    def change_the_config(self):
        copy = self.copies[table := self.chance.choice(TABLES)]
        match self.chance.choice(["mask", "where", "mode"]):
            case "mask":
                copy.hiding, copy.is_hidden = self.chance.choice([None, "exclude", "null", "hash"]), False
            case "where":
                copy.where = self.chance.choice([*CONDITIONS])
            case "mode":
                copy.mode = "upsert" if copy.mode == "binlog" and self.logged != [table] else "binlog"
        self.configure()


@pytest.mark.parametrize("seed", range(FIRST_SEED, FIRST_SEED + HISTORIES))
def test_copies_are_always_a_state_of_the_source_and_end_equal(replica, s3, reader, monkeypatch, request, seed):
    if seed % 2:
        request.getfixturevalue("unplaced_snapshots")
    replica.mysql.run(f"GRANT SELECT ON {replica.mysql.name}.* TO {reader.name}")
    replica.mysql.run(f"GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO {reader.name}")
    for name, value in (reader.env | {"AIRFLOW_VAR_ROWFERRY_MASK_SECRET": MASK_KEY}).items():
        monkeypatch.setenv(name, value)
    with closing(Replication(replica, s3, reader, seed)) as history:
        for _ in range(STEPS):
            history.step()
        history.end_equal()

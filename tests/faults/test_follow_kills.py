"""Real `rowferry follow` processes are killed in each phase of their work, while money moves between two tables.

ROWFERRY_LONG=1 makes it 200 kills.
"""

import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from itertools import count

import pytest

from tests.support.relay import Relay

pytestmark = pytest.mark.slow

LONG = os.environ.get("ROWFERRY_LONG") == "1"
SEED = int(os.environ.get("ROWFERRY_SEED", "0"))
TABLES, ACCOUNTS, OPENING_BALANCE = ("checking", "savings"), 2000, 1000
TOTAL = len(TABLES) * ACCOUNTS * OPENING_BALANCE
BEFORE_COMMIT = ["reading", "staging", "copying", "writing"]
PHASES = [*BEFORE_COMMIT, "committing", "tidying up"]
KILLS_IN_SNAPSHOT, KILLS = (20, 200) if LONG else (1, 3)


def keep_transferring(connection, stop):
    """Returns the number of transfers. Some open an account and some close one, so a lost one is never made good."""
    chance, cursor, transfers = random.Random(SEED), connection.cursor(), 0
    accounts, new_ids = {table: list(range(ACCOUNTS)) for table in TABLES}, count(ACCOUNTS)
    while not stop.wait(0.01):
        giver, taker = chance.sample(TABLES, 2)
        closes, opens, commits = (chance.random() < share for share in (0.2, 0.2, 0.9))
        old, new = chance.choice(accounts[giver]), next(new_ids) if opens else chance.choice(accounts[taker])
        cursor.execute("BEGIN")
        cursor.execute(f"SELECT balance, moves FROM {giver} WHERE id = {old}")
        amount, moves = cursor.fetchone() if closes else (chance.randint(1, 500), 0)
        withdrawal = f"DELETE FROM {giver}" if closes else f"UPDATE {giver} SET balance = balance - {amount}"
        cursor.execute(f"{withdrawal} WHERE id = {old}")
        cursor.execute(
            f"INSERT INTO {taker} VALUES ({new}, {amount}, {moves + 1}) "
            f"ON DUPLICATE KEY UPDATE balance = balance + {amount}, moves = moves + {moves + 1}"
        )
        cursor.execute("COMMIT" if commits else "ROLLBACK")
        transfers += commits
        if commits and closes:
            accounts[giver].remove(old)
        if commits and opens:
            accounts[taker].append(new)
        if chance.random() < 0.002:
            cursor.execute("FLUSH BINARY LOGS")
    return transfers


def keep_watching(replica, stop):
    """Returns how often it saw each number of transfers, with None for empty tables."""
    while not all(replica.warehouse.columns(table) for table in TABLES) and not stop.wait(0.02):
        pass
    live = (
        f"SELECT balance, moves FROM {replica.target(table)} WHERE _rowferry_deleted_at IS NULL" for table in TABLES
    )
    sql, seen = f"SELECT SUM(balance), SUM(moves) FROM ({' UNION ALL '.join(live)}) AS accounts", Counter()
    latest = None
    while not stop.wait(0.02):
        ((total, transfers),) = replica.warehouse.rows(sql)
        if total is not None or latest is not None:
            assert total == TOTAL
            assert transfers >= (latest or 0), "the warehouse went back in time"
        seen[latest := transfers] += 1
    return seen


class Follow:
    """One process. What it says to its servers tells which phase it is in."""

    def __init__(self, replica, relays, seconds):
        self.phase, self._since, self._seconds = "starting", time.monotonic(), seconds
        self._entered, self._changed = Counter(), threading.Condition()
        for relay in relays:
            relay.watch = lambda data, to_server, server=relay.server: self._hear(server, data, to_server)
        env = os.environ | {name: value for relay in relays for name, value in relay.env.items()}
        command = replica.command("follow", "--interval", "0.1")
        self._process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)

    def kill(self, phase, after_loads, share_of_phase):
        """Returns the phase in which the kill landed."""
        try:
            with self._changed:
                self._wait_until(lambda: self._entered["tidying up"] >= after_loads)
                before = self._entered[phase]
                self._wait_until(lambda: self._entered[phase] > before)
                self._changed.wait(share_of_phase * self._seconds.get(phase, 0.02))  # or until the phase ends
                self._process.kill()
                return self.phase
        finally:
            self._process.kill()
            errors = self._process.communicate()[1]
            assert self._process.returncode == -signal.SIGKILL and "Traceback" not in errors, errors

    def _wait_until(self, is_true):
        while not self._changed.wait_for(is_true, timeout=1):
            assert self._process.poll() is None

    def _hear(self, server, data, to_server):
        with self._changed:
            if (phase := self._next_phase(server, data, to_server)) and phase != self.phase:
                self._seconds[self.phase] = time.monotonic() - self._since
                self.phase, self._since = phase, time.monotonic()
                self._entered[phase] += 1
                self._changed.notify()

    def _next_phase(self, server, data, to_server):
        match self.phase, server, to_server:
            case "starting" | "tidying up", "mysql", True:
                return "reading"
            case "reading", "s3", True if data.startswith(b"PUT"):
                return "staging"
            case "staging", "redshift", True if b"COPY " in data:
                return "copying"
            case "copying", "redshift", True if b"INSERT INTO" in data and b"_rowferry_read_at" in data:
                return "writing"
            case "writing", "redshift", True if b"COMMIT" in data:
                return "committing"
            case "committing", "redshift", False if b"COMMIT" in data:
                return "tidying up"
        return None


def planned_kills(chance):
    """Yields each kill's phase, and how many loads the process completes first."""
    for phases, kills, loads in (
        (BEFORE_COMMIT, KILLS_IN_SNAPSHOT, [0]),
        (PHASES, KILLS - KILLS_IN_SNAPSHOT, [1, 0, 2]),
    ):
        in_turn = chance.sample(phases, len(phases))
        for number in range(kills):
            yield in_turn[number % len(phases)], chance.choice(loads) if number else loads[0]


@pytest.mark.timeout(3600 if LONG else 300)
def test_total_never_changes_and_the_copies_end_equal(replica, sandbox):
    accounts = ", ".join(f"({id}, {OPENING_BALANCE}, 0)" for id in range(ACCOUNTS))
    for table in TABLES:
        replica.mysql.run(f"CREATE TABLE {table} (id INT PRIMARY KEY, balance BIGINT, moves BIGINT)")
        replica.mysql.run(f"INSERT INTO {table} VALUES {accounts}")
    replica.configure({"checking": {"mode": "binlog"}, "savings": {"mode": "binlog", "deletes": "remove"}})
    chance, stop, landed, seconds = random.Random(SEED), threading.Event(), [], {}
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        relays = [stack.enter_context(Relay(sandbox, server)) for server in ("mysql", "s3", "redshift")]
        writer = pool.submit(keep_transferring, replica.mysql.connect(), stop)
        watcher = pool.submit(keep_watching, replica, stop)
        try:
            for phase, loads in planned_kills(chance):
                landed.append(Follow(replica, relays, seconds).kill(phase, loads, chance.random()))
                if writer.done() or watcher.done():
                    break
        finally:
            stop.set()
        transfers, seen = writer.result(), watcher.result()
    replica.capture()
    for table in TABLES:
        in_source = replica.mysql.rows(f"SELECT id, balance, moves FROM {table} ORDER BY id")
        assert replica.rows("id, balance, moves", table=table) == in_source
    ledger = f"{replica.warehouse.schema}._rowferry_ledger"
    notes = replica.warehouse.rows(f"SELECT DISTINCT note FROM {ledger} WHERE note IS NOT NULL")
    assert not notes, "a failure, or a checksum that could have covered up a lost change"
    loads_seen = len(seen.keys() - {None})
    print(
        f"\n{len(landed)} kills, the first {KILLS_IN_SNAPSHOT} aimed at the snapshot: {dict(Counter(landed))}. "
        f"{transfers:,} transfers. The watcher read the total {seen.total():,} times and saw {loads_seen} loads."
    )
    assert len(landed) == KILLS
    assert loads_seen >= KILLS / 3
    assert not LONG or min(landed.count(phase) for phase in PHASES) >= KILLS / len(PHASES) / 3

"""Real `rowferry run` processes are killed, or cut off, at random moments while the source is being written to.

ROWFERRY_LONG=1 makes it 200 kills, and 10 cuts of each connection.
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

import pytest

from tests.support.relay import Relay

pytestmark = pytest.mark.slow

LONG = os.environ.get("ROWFERRY_LONG") == "1"
KILLS, CUTS = (200, 10) if LONG else (6, 1)
TABLES = {"upsert": {"cursor": "upd"}, "window": {"mode": "window", "cursor": "created"}, "replace": {}}
GROUP = 20  # rows that MySQL commits together, and whose amounts add up to zero
SERVERS = ("mysql", "s3", "redshift")


def keep_writing(connection, stop):
    chance, cursor, groups = random.Random(1), connection.cursor(), 0
    while not stop.wait(0.05):
        amounts = [*[groups] * (GROUP - 1), -groups * (GROUP - 1)]
        rows = ", ".join(f"({groups * GROUP + n}, {amount}, NOW(), NOW(6))" for n, amount in enumerate(amounts))
        giver, taker = chance.randrange((groups + 1) * GROUP), chance.randrange((groups + 1) * GROUP)
        cursor.execute("BEGIN")
        for table in TABLES:
            cursor.execute(f"INSERT INTO `{table}` VALUES {rows}")
            for id, change in ((giver, -7), (taker, 7)) if table != "window" else ():
                cursor.execute(f"UPDATE `{table}` SET amount = amount + {change}, upd = NOW(6) WHERE id = {id}")
        cursor.execute("COMMIT")
        groups += 1


def keep_reading(replica, stop):
    """Every state of the warehouse must be one that the source once had."""
    cursor, counts, looks = replica.warehouse.connect().cursor(), Counter(), 0
    while not stop.wait(0.02):
        for table in TABLES:
            sql = f"SELECT COUNT(*), COUNT(DISTINCT id), MAX(id) + 1, SUM(amount) FROM {replica.target(table)}"
            rows, keys, expected, balance = cursor.execute(sql).fetchone()
            assert (keys, expected, rows % GROUP, balance) == (rows, rows, 0, 0), table
            assert rows >= counts[table], table
            counts[table], looks = rows, looks + 1
    return looks


class Runs:
    """Counts each run's messages to its servers, so that a fault falls within the work and not the imports."""

    def __init__(self, replica, relays):
        self.replica, self.relays = replica, relays
        self.env = os.environ | {name: value for relay in relays.values() for name, value in relay.env.items()}

    def run(self, watched=(), at_message=None, fault=None):
        messages, lock = Counter(), threading.Lock()

        def watcher(server):
            def watch(data, to_server):
                with lock:
                    messages[server] += 1
                    if server in watched and sum(messages[each] for each in watched) == at_message:
                        return fault(process)
                return None

            return watch

        for server, relay in self.relays.items():
            relay.watch = watcher(server)
        process = subprocess.Popen(
            self.replica.command("run"), env=self.env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True
        )
        errors = process.communicate()[1]
        assert "Traceback" not in errors, errors
        return process.returncode, messages


@pytest.mark.timeout(3600)
def test_nothing_is_lost_doubled_or_half_seen(replica, sandbox):
    for table in TABLES:
        replica.mysql.run(
            f"CREATE TABLE `{table}` (id INT PRIMARY KEY, amount BIGINT, created DATETIME, upd DATETIME(6))"
        )
    replica.configure(TABLES)
    chance, stop, endings = random.Random(2), threading.Event(), Counter()
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        runs = Runs(replica, {server: stack.enter_context(Relay(sandbox, server)) for server in SERVERS})
        try:
            writer = pool.submit(keep_writing, replica.mysql.connect(), stop)
            time.sleep(0.5)
            for table in TABLES:
                replica.run(table=table)
            reader = pool.submit(keep_reading, replica, stop)
            status, messages = runs.run()
            assert status == 0
            while endings[-signal.SIGKILL] < KILLS:
                endings[runs.run(SERVERS, chance.randint(1, messages.total()), subprocess.Popen.kill)[0]] += 1
            for server, relay in runs.relays.items():
                while relay.cuts < CUTS:
                    side = chance.choice(["before", "after"])
                    endings[runs.run([server], chance.randint(1, messages[server]), lambda _, side=side: side)[0]] += 1
        finally:
            stop.set()
        writer.result()
        assert reader.result() > KILLS
    assert set(endings) <= {0, 1, -signal.SIGKILL}
    assert replica.cli("run").returncode == 0
    for table in TABLES:
        in_source = replica.mysql.rows(f"SELECT id, amount, upd FROM `{table}` ORDER BY id")
        assert replica.rows("id, amount, upd", table=table) == in_source
    print(f"exit statuses {dict(endings)}; {reader.result()} looks by the reader; {len(in_source)} rows in each table")

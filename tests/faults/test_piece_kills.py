"""Real processes that copy a table in tiny pieces are killed at random moments, while the table is being written to.

ROWFERRY_LONG=1 makes it 50 kills for each mode.
"""

import os
import random
import signal
import subprocess
import threading
from contextlib import ExitStack
from itertools import count

import pytest

from tests.log.writers import writing
from tests.support.pieces import shrunk_command
from tests.support.relay import Relay

pytestmark = pytest.mark.slow

KILLS = 50 if os.environ.get("ROWFERRY_LONG") == "1" else 1
ROWS, ROWS_IN_A_PIECE = 2000, 100
MODES = {"binlog": {"mode": "binlog", "readers": 2}, "upsert": {"cursor": "upd", "readers": 2}}


def changes_for(mode):
    def change(chance):
        id, value = chance.randrange(ROWS + 200), f"'{chance.random():.8f}'"
        polled = [f"REPLACE INTO t VALUES ({id}, {value}, UTC_TIMESTAMP(6))"]
        logged = [f"DELETE FROM t WHERE id = {id}", f"UPDATE t SET id = {chance.randrange(ROWS)} WHERE id = {id}"]
        return [chance.choice(polled + logged * (mode == "binlog"))]

    return change


def copy_killed_at(message, replica, relays, options):
    """Returns its exit status, the number of messages to and from its servers, and whether it took up a copy."""
    numbers, lock = count(1), threading.Lock()

    def watch(data, to_server):
        with lock:
            if next(numbers) == message:
                process.kill()

    for relay in relays:
        relay.watch = watch
    env = os.environ | {name: value for relay in relays for name, value in relay.env.items()}
    command = [*shrunk_command(ROWS // 2, ROWS_IN_A_PIECE), "run", replica.path, *options]
    process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    errors = process.communicate()[1]
    assert process.returncode in (0, -signal.SIGKILL), errors
    return process.returncode, next(numbers), "going on with the copy" in errors


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("mode", MODES)
def test_each_copy_ends_equal(replica, t, sandbox, mode):
    t.create(upd="DATETIME(6)").put_many(ROWS)
    replica.configure(**MODES[mode])
    chance, kills, resumed, messages = random.Random(3), 0, 0, None
    with ExitStack() as stack:
        relays = [stack.enter_context(Relay(sandbox, server)) for server in ("mysql", "s3", "redshift")]
        while kills < KILLS or resumed < KILLS / 3:
            if messages and mode != "binlog":  # a polled table's reload would not go on after a kill
                replica.warehouse.run(f"DROP TABLE {replica.target()}")
            with writing(replica.mysql, changes_for(mode), threads=1):
                while True:
                    may_kill = kills < KILLS or resumed < KILLS / 3
                    at = chance.randint(messages // 8, messages * 2 // 3) if messages and may_kill else None
                    status, counted, went_on = copy_killed_at(at, replica, relays, ["--reload"] * (mode == "binlog"))
                    messages, kills, resumed = messages or counted, kills + bool(status), resumed + went_on
                    assert kills < 3 * KILLS + 10, "no copy goes on after a kill"
                    if not status:
                        break
            assert not [each for each in replica.run().warnings if "resynced" in each]
            assert replica.rows("id, v, upd") == replica.mysql.rows("SELECT id, v, upd FROM t ORDER BY id")
    print(f"{mode}: {kills} kills, after {resumed} of which a copy went on")

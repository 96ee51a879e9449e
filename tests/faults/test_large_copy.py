"""`follow` copies a large table under constant writes, while it is killed five times and the log behind it is purged.

It runs only where ROWFERRY_COPY_ROWS gives the table's size, as `make test-copy` does. Nothing is shrunk for it.
"""

import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count, takewhile

import psutil
import pytest

from rowferry.run.pieces.record import Record
from tests.log.writers import eventually, writing

ROWS = int(os.environ.get("ROWFERRY_COPY_ROWS") or 0)
KILLED_AT = (0.1, 0.3, 0.5, 0.7, 0.85)  # of the rows
MAX_LAG_SECONDS, LONGEST_SNAPSHOT_SECONDS = 60, 10
RETENTION_SECONDS, SECONDS_IN_A_LOG_FILE = 20, 5
HOURS = 3600

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not ROWS, reason="`make test-copy` runs it")]


def fill(mysql):
    """A million rows at a time, so that no transaction is large."""
    mysql.run("CREATE TABLE big (id INT PRIMARY KEY, amount INT NOT NULL, note VARCHAR(12))")
    mysql.run("CREATE TABLE small (id INT PRIMARY KEY); SET sql_log_bin = 0; CREATE TABLE digits (n INT)")
    mysql.run(f"INSERT INTO digits VALUES {', '.join(f'({n})' for n in range(1000))}")
    for start in range(0, ROWS, 1_000_000):
        ids = f"SELECT {start} + 1000 * a.n + b.n AS id FROM digits a, digits b ORDER BY 1"
        values = "id, CRC32(id) % 100000, IF(id % 7, HEX(CRC32(-id)), NULL)"
        mysql.run(f"INSERT INTO big SELECT {values} FROM ({ids}) AS ids WHERE id < {ROWS}")
    mysql.run("SET sql_log_bin = 1; ANALYZE TABLE big")


def change(chance):
    id, amount = chance.randrange(ROWS + 1000), chance.randrange(100000)
    statements = [
        f"UPDATE big SET amount = {amount} WHERE id = {id}",
        f"REPLACE INTO big VALUES ({id}, {amount}, 'new')",
        f"DELETE FROM big WHERE id = {id}",
    ]
    return [chance.choice(statements)]


def keep_purging(cursor, stop):
    """Returns the number of files that it has purged."""
    ended = []
    while not stop.wait(SECONDS_IN_A_LOG_FILE):
        cursor.execute("FLUSH BINARY LOGS")
        cursor.execute("SHOW BINARY LOGS")
        ended.append(cursor.fetchall()[-1][0])
        for first_kept in ended[: -RETENTION_SECONDS // SECONDS_IN_A_LOG_FILE][-1:]:
            cursor.execute("PURGE BINARY LOGS TO %s", [first_kept])
    return len(ended) - RETENTION_SECONDS // SECONDS_IN_A_LOG_FILE


def keep_timing_snapshots(cursor, stop):
    """Returns the age of the oldest transaction that it has seen, in seconds."""
    longest = 0
    cursor.execute("SET time_zone = @@global.time_zone")
    while not stop.wait(0.25):
        cursor.execute("SELECT MAX(TIMESTAMPDIFF(SECOND, trx_started, NOW())) FROM information_schema.INNODB_TRX")
        longest = max(longest, cursor.fetchone()[0] or 0)
    return longest


def keep_timing_small_table(replica, stop):
    """Returns the longest time that a row has taken to arrive, restarts included."""
    write, cursor, longest = replica.mysql.session(), replica.warehouse.connect().cursor(), 0
    for id in takewhile(lambda _: not stop.wait(2), count(1)):
        began = time.monotonic()
        write(f"INSERT INTO small VALUES ({id})")
        arrival = f"SELECT 1 FROM {replica.target('small')} WHERE id = {id}"
        while not (cursor.execute(arrival).fetchall() or stop.wait(0.25)):
            pass
        longest = max(longest, time.monotonic() - began)
    return longest


class Follow:
    def __init__(self, replica):
        self.replica, self.peak_bytes = replica, 0
        self.start()

    def start(self):
        self.process = subprocess.Popen(self.replica.command("follow"), stdout=subprocess.DEVNULL)

    def until(self, is_true):
        while not is_true():
            assert self.process.poll() is None
            self.peak_bytes = max(self.peak_bytes, psutil.Process(self.process.pid).memory_info().rss)
            time.sleep(0.25)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def rows_staged(self):
        records = Record.copies_in(self.replica.servers.area(self.replica.table("big")), None)
        return sum(each.statistics.rows for record in records for each in record.partitions())


def sums(database, table, length):
    """By blocks of ids, with each value weighted by its id, so that no two wrong rows cancel out."""
    weight = "(1 + MOD(id, 9973))"
    note = f"COALESCE({length}(note) + ASCII(note) + 300 * ASCII(REVERSE(note)), -1)"
    terms = f"COUNT(*), SUM({weight} * amount), SUM({weight} * {note})"
    rows = database.rows(f"SELECT id - MOD(id, 100000), {terms} FROM {table} GROUP BY 1 ORDER BY 1")
    return [tuple(map(int, row)) for row in rows]


@pytest.mark.timeout(12 * HOURS)
def test_it_ends_equal_having_read_the_table_once(replica):
    mysql, stop = replica.mysql, threading.Event()
    fill(mysql)
    replica.configure({"small": {"mode": "binlog"}, "big": {"mode": "binlog"}}, top={"max_lag": f"{MAX_LAG_SECONDS}s"})
    ledger, before, began = f"{replica.warehouse.schema}._rowferry_ledger", mysql.rows_read(), time.monotonic()
    with ThreadPoolExecutor() as pool, writing(mysql, change, threads=1) as commits:
        follow = Follow(replica)
        try:
            eventually(lambda: replica.warehouse.columns("small"))
            purged = pool.submit(keep_purging, mysql.connect().cursor(), stop)
            snapshots = pool.submit(keep_timing_snapshots, mysql.connect().cursor(), stop)
            lag = pool.submit(keep_timing_small_table, replica, stop)
            for share in KILLED_AT:
                follow.until(lambda share=share: follow.rows_staged() >= share * ROWS)
                follow.kill()
                follow.start()
            loads = f"SELECT 1 FROM {ledger} WHERE table_name = 'big'"
            follow.until(lambda: replica.warehouse.rows(loads))
            copy_seconds = time.monotonic() - began
            # The copy has ended. In each later load the stand-in scans the table for longer than the log is kept here.
            stop.set()
            follow.until(lambda: replica.warehouse.rows(loads)[3:])
        finally:
            stop.set()
            follow.kill()
    rows_read = mysql.rows_read() - before
    replica.capture()
    print(
        f"\n{ROWS:,} rows, {len(commits):,} writes, {purged.result()} log files purged. "
        f"MySQL read {rows_read / ROWS:.3f} times the table. Longest snapshot {snapshots.result()} s, "
        f"longest lag of the small table {lag.result():.1f} s, peak memory {follow.peak_bytes / 1e6:.0f} MB, "
        f"{copy_seconds:.0f} s until the copy was loaded."
    )
    assert sums(replica.warehouse, replica.target("big"), "LENGTH") == sums(mysql, "big", "LENGTH")
    assert not replica.warehouse.rows(f"SELECT note FROM {ledger} WHERE note LIKE '%because%' OR outcome = 'failed'")
    assert rows_read <= 1.1 * ROWS
    assert snapshots.result() <= LONGEST_SNAPSHOT_SECONDS
    assert lag.result() <= MAX_LAG_SECONDS
    assert purged.result() > 0

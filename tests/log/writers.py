"""Threads that keep changing MySQL."""

import random
import threading
import time
from contextlib import contextmanager

import MySQLdb

_CONNECTION_LOST = (2006, 2013)
_REFUSED_BY_A_KEY_OR_A_LOCK = (1062, 1205, 1213, 1451, 1452, 1761)


def eventually(is_true, seconds=60):
    give_up_at = time.monotonic() + seconds
    while not is_true():
        assert time.monotonic() < give_up_at, "it never came about"
        time.sleep(0.02)


@contextmanager
def writing(mysql, statements, threads=2):
    """Runs `statements(random)` as one transaction, again and again. Yields a list with an entry for each commit."""
    stop, commits, failures = threading.Event(), [], []

    def write(connection, chance):
        while not stop.wait(0.002):
            try:
                for statement in ("BEGIN", *statements(chance), "COMMIT"):
                    connection.query(statement)
                commits.append(None)
            except MySQLdb.Error as error:
                if error.args[0] not in _REFUSED_BY_A_KEY_OR_A_LOCK:
                    failures.extend([error] * (error.args[0] not in _CONNECTION_LOST))
                    return
                connection.rollback()

    workers = [threading.Thread(target=write, args=(mysql.connect(), random.Random(n))) for n in range(threads)]
    for worker in workers:
        worker.start()
    try:
        eventually(lambda: commits or failures)
        yield commits
    finally:
        stop.set()
        for worker in workers:
            worker.join()
    assert not failures, failures


def churn(chance, first=1):
    id = chance.randrange(first, 60)
    return [
        chance.choice(
            [
                f"REPLACE INTO t VALUES ({id}, '{chance.random():.8f}')",
                f"UPDATE t SET v = '{chance.random():.8f}' WHERE id = {id}",
                f"DELETE FROM t WHERE id = {id} AND id > 20",
            ]
        )
    ]

"""Prints what a warehouse takes for the steps of a small load, beside the times that we assume of Redshift."""

import statistics
import time
from collections import defaultdict

import pyarrow as pa

from rowferry.sandbox.standin.pace import COMMIT_SECONDS, COPY_SECONDS, STATEMENT_SECONDS

ROUNDS, ROWS = 6, 100
ASSUMED = {
    "statement": STATEMENT_SECONDS,
    "COPY": COPY_SECONDS,
    "commit": COMMIT_SECONDS,
    "write outside a transaction": STATEMENT_SECONDS + COMMIT_SECONDS,
}


def test_the_times_of_a_statement_a_copy_and_a_commit(warehouse, stage, capsys):
    seconds = defaultdict(list)

    def timed(kind, sql):
        began = time.perf_counter()
        warehouse.run(sql)
        seconds[kind].append(time.perf_counter() - began)

    warehouse.run("CREATE TABLE t (id BIGINT, n BIGINT) DISTKEY (id) SORTKEY (id); CREATE TEMP TABLE staged (LIKE t)")
    for number in range(ROUNDS):
        copy = stage.copy_sql("staged", stage.entry(pa.table({"id": range(ROWS), "n": [number] * ROWS})))
        warehouse.run("BEGIN")
        timed("COPY", f"{copy} STATUPDATE OFF")
        warehouse.run("DELETE FROM t USING staged WHERE t.id = staged.id")
        timed("statement", "INSERT INTO t SELECT id, n FROM staged")
        timed("commit", "COMMIT")
        timed("write outside a transaction", "DELETE FROM staged")
    assert warehouse.rows("SELECT id, n FROM t ORDER BY id") == [(id, ROUNDS - 1) for id in range(ROWS)]

    with capsys.disabled():  # the first round is shown apart, since Redshift compiles a query that it has not seen
        print(f"\n{'Seconds for a':28}{'first':>8}{'later':>8}{'assumed':>8}")
        for kind, assumed in ASSUMED.items():
            first, *later = seconds[kind]
            print(f"{kind:28}{first:8.3f}{statistics.median(later):8.3f}{assumed:8.1f}")

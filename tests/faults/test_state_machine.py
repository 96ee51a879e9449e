"""Random histories through the public API, each checked against a model after every call: see `machine/`.

ROWFERRY_SEEDS=7 or ROWFERRY_SEEDS=0-999 chooses the histories. A failed one prints its steps. In every third, a
table of four rows is large, and is copied in pieces of three.
"""

import os
from contextlib import closing

import MySQLdb
import pytest
import redshift_connector

from tests.faults.machine.history import History, Servers
from tests.support.pieces import shrink

pytestmark = pytest.mark.slow

FIRST, _, LAST = (os.environ.get("ROWFERRY_SEEDS") or "0-7").partition("-")


@pytest.fixture(scope="module")
def servers(sandbox, s3):
    mysql, redshift = sandbox.login("mysql"), sandbox.login("redshift")
    with (
        MySQLdb.connect(**mysql, charset="utf8mb4", autocommit=True) as writing,
        MySQLdb.connect(**mysql, charset="utf8mb4", autocommit=True) as preparing,
        redshift_connector.connect(**redshift, max_prepared_statements=0) as reading,
    ):
        reading.autocommit = True
        yield Servers(mysql, redshift, sandbox.bucket, sandbox.copy_role, writing, preparing, reading, s3)


@pytest.mark.parametrize("seed", range(int(FIRST), int(LAST or FIRST) + 1))
def test_nothing_is_lost_and_nothing_hidden_is_shown(servers, tmp_path, monkeypatch, seed):
    if has_large_tables := seed % 3 == 1:
        shrink(monkeypatch.setattr, large_rows=4, rows_in_a_piece=3)
    with closing(History(servers, seed, tmp_path, has_large_tables)) as history:
        try:
            history.play()
        except BaseException:
            print(f"ROWFERRY_SEEDS={seed} repeats these steps:", *history.steps, sep="\n")
            raise

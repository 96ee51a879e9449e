"""`--slow-warehouse`. The waits are recorded here, and not timed."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
import redshift_connector

from rowferry.sandbox.processes import HOST
from rowferry.sandbox.standin.database import Database
from rowferry.sandbox.standin.pace import Pace
from rowferry.sandbox.standin.session import Session
from rowferry.sandbox.standin.statements import translate

COPY = "COPY t FROM 's3://bucket/key' IAM_ROLE default CSV"


@pytest.fixture
def switch(tmp_path):
    (tmp_path / "slow").touch()
    return tmp_path / "slow"


@pytest.mark.parametrize(
    ("sql", "inside", "outside"),
    [
        ("SELECT 'insert into', \"update\" FROM t", [0.2], [0.2]),
        ("SET timezone TO 'UTC'", [0.2], [0.2]),
        ("SET query_group TO 'a'", [0.2], [0.2]),
        ("ROLLBACK", [0.2], [0.2]),
        ("/* why */ INSERT INTO t VALUES (1)", [0.2], [0.2, 1]),
        ("WITH s AS (SELECT 1 AS v) UPDATE t SET v = s.v FROM s", [0.2], [0.2, 1]),
        ("SELECT v INTO u FROM t", [0.2], [0.2, 1]),
        ("CREATE TEMP TABLE t (v INTEGER)", [0.2], [0.2, 1]),
        ("DROP TABLE t", [0.2], [0.2, 1]),
        ("TRUNCATE t", [0.2, 1], [0.2, 1]),
        (COPY, [2], [2, 1]),
        ("COMMIT", [1], [0.2]),
        ("END", [1], [0.2]),
    ],
)
def test_what_a_statement_takes_inside_and_outside_a_transaction(switch, sql, inside, outside):
    (step,) = translate(sql)
    for in_transaction, expected in ((True, inside), (False, outside)):
        waits = []
        Pace(switch, waits.append).wait_before(step, in_transaction=in_transaction)
        assert waits == expected


def test_a_commit_holds_up_other_commits_and_no_other_statement(switch):
    has_begun, may_end, waits = threading.Event(), threading.Event(), []

    def sleep(seconds):
        waits.append(seconds)
        if not has_begun.is_set():
            has_begun.set()
            may_end.wait(30)

    pace = Pace(switch, sleep)
    with ThreadPoolExecutor(3) as pool:

        def send(sql):
            return pool.submit(pace.wait_before, *translate(sql), in_transaction=True)

        send("COMMIT")
        assert has_begun.wait(30)
        second = send("COMMIT")
        send("SELECT 1").result(30)
        with pytest.raises(TimeoutError):
            second.result(0.1)
        may_end.set()
    assert waits == [1, 0.2, 1]


@contextmanager
def one_session(sandbox, pace):
    """Yields the port of a stand-in in this process, which serves one client."""
    database = Database(HOST, sandbox.port("postgres"), sandbox.database, sandbox.user, sandbox.password("redshift"))

    def serve():
        with listener.accept()[0] as client, socket.create_connection((HOST, database.port)) as server:
            Session(client, server, database, None, pace).run()

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        yield listener.getsockname()[1]


def test_the_driver_waits_once_for_a_statement_and_only_while_the_switch_is_on(sandbox, switch):
    waits = []
    with (
        one_session(sandbox, Pace(switch, waits.append)) as port,
        redshift_connector.connect(**sandbox.login("redshift") | {"port": port}) as connection,
    ):
        connection.autocommit = True
        for sql in ("CREATE TEMP TABLE t (v INTEGER)", "BEGIN", "INSERT INTO t VALUES (1)", "COMMIT"):
            connection.cursor().execute(sql)
        switch.unlink()
        assert connection.cursor().execute("SELECT v FROM t").fetchone() == [1]
    assert waits == [0.2, 1, 0.2, 0.2, 1]


def test_several_statements_in_one_call_count_as_several(sandbox, switch):
    waits = []
    with (
        one_session(sandbox, Pace(switch, waits.append)) as port,
        psycopg.connect(host=HOST, port=port, autocommit=True) as connection,
    ):
        connection.execute("BEGIN; CREATE TEMP TABLE t (v INTEGER); INSERT INTO t VALUES (1); COMMIT; SELECT 1")
    assert waits == [0.2, 0.2, 0.2, 1, 0.2]

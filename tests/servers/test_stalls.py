"""A server that stops answering, or a lock that is never freed, costs at most `timeout`. Ctrl-C ends the statement."""

import signal
import socket
import subprocess
import time
from datetime import timedelta
from functools import partial

import psutil
import pytest

from rowferry import link, waiting
from rowferry.errors import DataError, StoppedError, TransientError
from rowferry.redshift.target import control_of
from tests.support.calling import connection, rowferry

pytestmark = pytest.mark.slow

SHORT = {"timeout": "6s"}


@pytest.fixture
def loaded(replica, t):
    t.create().put_days(1)
    replica.run()
    t.put_days(2)


def eventually(condition):
    for _ in range(600):
        if condition():
            return
        time.sleep(0.2)
    pytest.fail("It never came about.")


def sleepers(replica):
    return replica.mysql.rows("SELECT id FROM information_schema.processlist WHERE state = 'User sleep'")


def lock_waiters(replica):
    return replica.warehouse.rows("SELECT pid FROM pg_locks WHERE NOT granted")


@pytest.mark.parametrize(
    ("server", "after", "awaited"),
    [
        ("mysql", b"START TRANSACTION", "MySQL connection 'mysql_default' to answer a query"),
        ("mysql", b"SELECT `id`, `v`", "MySQL connection 'mysql_default' to answer a query"),
        ("s3", b"PUT ", "S3 connection 'aws_default' to answer put_object"),
        ("redshift", b"COPY ", "Redshift connection 'redshift_default' to finish COPY"),
        ("redshift", b"DELETE FROM", "Redshift connection 'redshift_default' to finish DELETE"),  # it holds the lock
    ],
)
def test_a_stalled_connection_fails_the_run_and_holds_up_no_other(replica, loaded, relay, server, after, awaited):
    replica.configure(cursor="upd", top=SHORT)
    relay(server).stall_after(after)
    done = replica.call(
        "run", env=connection("mysql", extra={"ssl_mode": "DISABLED"})
    )  # so that the relay can read along
    assert done.status == 1 and f"Timeout of 6 s reached while waiting for {awaited}." in done.err
    assert replica.ids() == [1]
    assert replica.call("status", "--json").json["tables"][0]["state"] == "failed"
    eventually(lambda: not replica.mysql.rows("SELECT 1 FROM information_schema.innodb_trx"))
    assert replica.configure(cursor="upd").run().outcome == "loaded"  # while the relay still holds the old connection
    assert replica.ids() == [1, 2]


@pytest.mark.parametrize(
    ("command", "server"),
    [("run", "mysql"), ("verify", "redshift"), ("plan", "mysql"), ("status", "redshift"), ("doctor", "mysql")],
)
def test_no_command_waits_for_ever_for_a_server_that_never_greets(replica, loaded, relay, command, server):
    replica.configure(cursor="upd", top={"timeout": "3s"})
    relay(server).is_silent = True
    done = replica.call(command)
    assert done.status == 1 and "Timeout of 3 s reached" in done.text and "to accept a login" in done.text


def test_a_login_has_a_limit_of_its_own(replica, loaded, relay, monkeypatch):
    monkeypatch.setattr(link, "LONGEST_LOGIN", timedelta(seconds=1))
    relay("mysql").is_silent = True
    done = rowferry("init", "--database", replica.mysql.name, "--bucket", "bucket", "--schema", "raw")
    assert done.status == 1 and "Waited 1 s for MySQL connection 'mysql_default' to accept a login" in done.err


def test_the_process_ends_although_the_server_stays_silent(replica, loaded, relay):
    replica.configure(cursor="upd", top=SHORT)
    redshift = relay("redshift")

    def fall_silent(data, to_server):
        redshift.is_silent = b"COPY " in data

    redshift.watch = fall_silent
    done = replica.cli("run")
    assert done.returncode == 1 and "Timeout of 6 s" in done.stderr and "could not be cancelled" in done.stderr


def interrupted(replica, is_waiting):
    as_in_a_terminal = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a background job ignores Ctrl-C
    with subprocess.Popen(
        replica.command("run"), stderr=subprocess.PIPE, text=True, preexec_fn=as_in_a_terminal
    ) as run:
        try:
            notice = is_waiting(run)
            run.send_signal(signal.SIGINT)
            assert "Traceback" not in run.communicate(timeout=120)[1]
        finally:
            run.kill()
    assert run.returncode == 130
    return notice


def test_ctrl_c_ends_a_query_in_mysql(replica, loaded):
    replica.configure(cursor="upd", where="SLEEP(3000) = 0")
    interrupted(replica, lambda _: eventually(lambda: sleepers(replica)))
    eventually(lambda: not sleepers(replica))


def test_a_run_says_that_it_waits_for_a_lock_and_ctrl_c_ends_the_wait(replica, loaded):
    holder = replica.warehouse.connect().cursor()
    holder.execute("BEGIN")
    holder.execute(f"SELECT * FROM {control_of(replica.servers.target(replica.table())).sql}")
    notice = interrupted(replica, lambda run: run.stderr.readline())
    target = f"{replica.warehouse.schema}.t"
    assert notice.startswith(f"{target}: waiting for Redshift") and f"held by another load of {target}" in notice
    eventually(lambda: not lock_waiters(replica))
    holder.execute("ROLLBACK")
    assert replica.ids() == [1]


def test_when_one_reader_fails_the_others_stop(replica, t):
    t.create(v="MEDIUMTEXT").put_many(400)
    replica.mysql.run("UPDATE t SET v = REPEAT('x', 70000) WHERE id = 0")
    others_have_begun = "SLEEP(IF(id = 0, 2, 0)) = 0"
    replica.configure(readers=2, where=f"SLEEP(IF(id = 390, 3000, 0)) = 0 AND {others_have_begun}")
    with pytest.raises(DataError, match="70,000"):
        replica.run()
    eventually(lambda: not sleepers(replica))


def test_a_stopped_transaction_is_not_handed_to_the_next_caller(replica, loaded):
    stop = []
    with replica.servers.warehouse() as warehouse:
        with (
            pytest.raises(StoppedError),
            waiting.deadline(None, is_stopped=lambda: bool(stop)),
            warehouse.transaction(),
        ):
            warehouse.execute(f"DELETE FROM {replica.target()}")
            stop.append(True)
        assert warehouse.rows(f"SELECT id FROM {replica.target()}") == [(1,)]


def test_a_wait_outside_any_deadline_ends_too(monkeypatch):
    monkeypatch.setattr(waiting, "LONGEST_WAIT", timedelta(seconds=1))
    with pytest.raises(TransientError, match="Waited 1 s for nobody"):
        waiting.until("nobody", time.sleep)


@pytest.mark.skipif(not hasattr(socket, "TCP_KEEPIDLE"), reason="reads Linux's socket options")
def test_silent_connections_are_probed_within_minutes(replica, loaded):
    def probes(descriptor):
        with socket.fromfd(descriptor, socket.AF_INET, socket.SOCK_STREAM) as same:
            options = (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL, socket.TCP_KEEPCNT)
            is_on = same.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            return is_on, *(same.getsockopt(socket.IPPROTO_TCP, option) for option in options)

    def descriptors():
        return {(each.fd, each.raddr.port) for each in psutil.Process().net_connections() if each.raddr}

    replica.reopen()
    before = descriptors()
    replica.run()
    ports = {replica.sandbox.port(server) for server in ("mysql", "redshift")}
    found = {(port, probes(descriptor)) for descriptor, port in descriptors() - before if port in ports}
    assert found == {(port, (1, 60, 30, 5)) for port in ports}

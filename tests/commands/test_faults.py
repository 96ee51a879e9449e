"""The usual faults of a first set-up: `doctor` and `run` each give one message, with the cause and the cure."""

import socket

import pytest

from tests.support.calling import connection, rowferry

TABLES = {"t": None, "u": None}  # two, so that a fault that fails both could be said twice


@pytest.fixture
def replica_of_two(orders, mysql, monkeypatch):
    monkeypatch.setattr("rowferry.retries.ATTEMPTS_AFTER_FAILURES", 2)
    mysql.run("CREATE TABLE u AS SELECT * FROM t")
    return orders.configure(TABLES)


@pytest.fixture
def closed_port():
    with socket.socket() as held:  # bound and not listening, so that it refuses and nobody else takes it
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


def assert_said_once(replica, status, *words, env=None):
    doctor, run = rowferry("doctor", replica.path, env=env), rowferry("run", replica.path, env=env)
    assert (doctor.status, run.status) == (status, status), doctor.text + run.text
    lines = doctor.text.splitlines()
    assert sum(line.startswith(("failed", "Error:")) for line in lines) == 1, doctor.text
    assert len(run.err.splitlines()) == 1, run.err
    for word in words:
        assert word in doctor.text and word in run.err, doctor.text + run.err


@pytest.mark.parametrize("system", ["mysql", "redshift"])
def test_wrong_password(replica_of_two, system):
    env = connection(system, password="Wrong-pa55")
    assert_said_once(replica_of_two, 1, f"'{system}_default'", "Check the connection's login, password", env=env)


@pytest.mark.parametrize("system", ["mysql", "redshift"])
def test_server_down(replica_of_two, closed_port, system):
    env = connection(system, port=closed_port)
    assert_said_once(replica_of_two, 1, f"'{system}_default'", "is up, and the connection's host", env=env)


def test_s3_down(replica_of_two, closed_port):
    once = {"retries": {"total_max_attempts": 1}}
    env = connection("aws", extra={"endpoint_url": f"http://127.0.0.1:{closed_port}", "config_kwargs": once})
    assert_said_once(replica_of_two.configure(), 1, "Check that the endpoint can be reached", env=env)


@pytest.mark.parametrize("section", ["source", "staging", "target"])
def test_unknown_connection_id(replica_of_two, section):
    replica_of_two.configure(TABLES, top={section: {"conn_id": "nope"}})
    assert_said_once(replica_of_two, 2, "'nope' is not defined", "AIRFLOW_CONN_NOPE")


def test_missing_bucket(replica_of_two):
    replica_of_two.configure(TABLES, top={"staging": {"bucket": "no-such-bucket"}})
    assert_said_once(replica_of_two, 1, "'no-such-bucket' does not exist", "Create it")


def test_missing_table(replica_of_two, mysql):
    mysql.run("DROP TABLE u")
    assert_said_once(replica_of_two, 1, f"{mysql.name}.u' doesn't exist", "Check the name")


def test_missing_grant_in_mysql(replica_of_two, mysql, reader):
    mysql.run(f"GRANT SELECT ON t TO {reader.name}")
    assert_said_once(replica_of_two, 1, "denied", "Grant SELECT", env=reader.env)


@pytest.mark.parametrize("granted", [None, "USAGE", "CREATE"])
def test_missing_grant_in_redshift(replica_of_two, warehouse, loader, granted):
    warehouse.run(f"CREATE SCHEMA {warehouse.schema}")
    if granted:
        warehouse.run(f"GRANT {granted} ON SCHEMA {warehouse.schema} TO {loader.name}")
    assert_said_once(replica_of_two, 1, "permission denied", warehouse.schema, env=loader.env)


def test_unset_variable(replica_of_two, sandbox):
    replica_of_two.path.write_text(replica_of_two.path.read_text().replace(sandbox.bucket, "${NO_SUCH_VARIABLE}"))
    assert_said_once(replica_of_two, 2, "replica.yaml: staging.bucket", "NO_SUCH_VARIABLE is not set", "Export it")


@pytest.mark.parametrize(
    ("system", "extra", "cure"), [("mysql", {"ssl": "require"}, "ssl_mode"), ("redshift", {"wait": 10}, "Remove it")]
)
def test_extra_that_the_driver_does_not_take(replica_of_two, system, extra, cure):
    assert_said_once(replica_of_two.configure(), 2, cure, env=connection(system, extra=extra))

"""Fixtures for the whole suite. Each pytest process has a sandbox of its own, started when first needed."""

import atexit
import gzip
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import pytest

from rowferry.sandbox import airflow_services
from rowferry.sandbox.instance import Sandbox
from rowferry.shipped import shipped_path

pytest_plugins = [
    f"tests.support.{name}"
    for name in (
        "scheduler",
        "replica",
        "rows",
        "listeners",
        "logins",
        "relay",
        "sql_log",
        "snapshots",
        "servers",
        "tenants",
        "hidden",
        "overheads",
        "pieces",
        "service",
        "page",
    )
]

SANDBOX_DIR = Path(tempfile.mkdtemp(prefix="rowferry-tests-")).resolve()
atexit.register(shutil.rmtree, SANDBOX_DIR, ignore_errors=True)

# Airflow reads its settings on import, which happens at collection. The developer's own must not reach the tests.
for inherited in [name for name in os.environ if name.startswith(("AIRFLOW_", "AWS_"))]:
    del os.environ[inherited]
os.environ.update(
    airflow_services.airflow_env(SANDBOX_DIR / "airflow", shipped_path("dags"), port=1, secret="0" * 64),
    AWS_ACCESS_KEY_ID="not-a-real-key",
    AWS_SECRET_ACCESS_KEY="not-a-real-key",
    AWS_DEFAULT_REGION="us-east-1",
    AWS_ENDPOINT_URL="http://127.0.0.1:1",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_CONFIG_FILE=os.devnull,
    AWS_SHARED_CREDENTIALS_FILE=os.devnull,
    ROWFERRY_BUCKET=Sandbox.bucket,
    ROWFERRY_COPY_ROLE=Sandbox.copy_role,
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"migrated_database", "start_server", "sakila"} & set(item.fixturenames):
            item.add_marker("slow")


@pytest.fixture(scope="session")
def sandbox():
    sandbox = Sandbox(SANDBOX_DIR)
    # If pytest is killed, this pipe closes and the servers are stopped all the same.
    stop = 'read -r done || { "$0" -m rowferry sandbox down --dir "$1" && rm -rf "$1"; }'
    with subprocess.Popen(
        ["sh", "-c", stop, sys.executable, SANDBOX_DIR],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as watchdog:
        sandbox.up()
        os.environ.update(sandbox.env)
        yield sandbox
        sandbox.down(keep_data=False)
        watchdog.communicate(b"done\n")


@pytest.fixture
def mysql(sandbox):
    from tests.support.databases import MySqlDatabase

    database = MySqlDatabase(sandbox.login("mysql"))
    yield database
    database.drop()


@pytest.fixture
def warehouse(sandbox):
    from tests.support.databases import Warehouse

    warehouse = Warehouse(sandbox.login("redshift"))
    yield warehouse
    warehouse.drop()


@pytest.fixture(scope="session")
def s3(sandbox):
    import boto3

    return boto3.client("s3", endpoint_url=sandbox.s3_endpoint)


@pytest.fixture
def connections(sandbox):
    from rowferry.airflow.connections import AirflowConnections

    return AirflowConnections()


@pytest.fixture(scope="session")
def airflow_db(sandbox, migrated_database):
    """The path of the metadata database that `dag.test()` uses."""
    from tests.support.scheduler import copy_database

    path = SANDBOX_DIR / "airflow" / "airflow.db"
    copy_database(migrated_database, path)
    return path


@pytest.fixture(scope="session")
def shared_dir():
    path = Path(__file__).resolve().parents[2] / "shared"
    if not path.is_dir():
        pytest.skip(f"needs the outside test data in {path}")
    return path


@pytest.fixture
def sakila(shared_dir, mysql, sandbox):
    script = gzip.decompress((shared_dir / "data" / "sakila.sql.gz").read_bytes())
    script = script.replace(b"CREATE DATABASE sakila; USE sakila;", f"USE {mysql.name};".encode())
    subprocess.run(["mysql", "--user", sandbox.user, "--default-character-set=utf8mb4"], input=script, check=True)
    return [name for name, _ in mysql.rows("SHOW FULL TABLES WHERE Table_type = 'BASE TABLE'")]


@pytest.fixture
def xa(mysql):
    """Rolls back the XA transactions that a test leaves prepared, which would keep its database from being dropped."""
    import MySQLdb

    yield
    for connection in mysql._opened:
        with suppress(MySQLdb.Error):
            connection.close()
    for *_, xid in mysql.rows("XA RECOVER"):
        mysql.run("XA ROLLBACK %s", [xid])


@pytest.fixture(params=[True, False], ids=["derived", "resynced"])
def derives(request, monkeypatch):
    """Runs a test with its cascades derived, and again with a resync for each, as if they touched too many rows."""
    if not request.param:
        monkeypatch.setattr("rowferry.run.log.cascades.notes.MAX_CHANGES", -1)
    return request.param


@pytest.fixture
def settings(mysql):
    """Sets MySQL's global variables for the test. They reach the sessions that begin after that."""
    before = {}

    def set_globals(**values):
        for name, value in values.items():
            before.setdefault(name, mysql.rows(f"SELECT @@global.{name}")[0][0])
            mysql.run(f"SET GLOBAL {name} = %s", [value])

    yield set_globals
    for name, value in before.items():
        mysql.run(f"SET GLOBAL {name} = %s", [value])


@pytest.fixture
def without_names(mysql):
    """By default a server does not log the names of columns."""
    mysql.run("SET GLOBAL binlog_row_metadata = DEFAULT")
    yield
    mysql.run("SET GLOBAL binlog_row_metadata = FULL")

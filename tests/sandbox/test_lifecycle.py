import os
import pwd
import shutil
import site
import socket
import stat
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

import boto3
import MySQLdb
import psutil
import pytest
import redshift_connector

import rowferry
from rowferry.sandbox.instance import Sandbox

pytestmark = pytest.mark.slow


class Command:
    """`rowferry sandbox ...` for one folder. Its processes inherit a marker, by which leftovers are found."""

    def __init__(self, folder, python=sys.executable, env=None, **popen):
        self.folder, self._python, self._popen = folder, python, popen
        self._env = os.environ | (env or {}) | {"SANDBOX_UNDER_TEST": str(folder)}

    def __call__(self, *arguments, status=0, **env):
        command = [self._python, "-m", "rowferry", "sandbox", *arguments, "--dir", self.folder]
        done = subprocess.run(command, env=self._env | env, capture_output=True, text=True, **self._popen)
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr
        return done.stdout + done.stderr

    def processes(self):
        """PostgreSQL overwrites its environment with a title, so the working folder counts too."""
        return {
            process
            for process in psutil.process_iter(["environ", "cwd"])
            if (process.info["environ"] or {}).get("SANDBOX_UNDER_TEST") == str(self.folder)
            or (process.info["cwd"] or "").startswith(str(self.folder))
        }


@pytest.fixture
def command(tmp_path):
    tmp_path.chmod(0o700)
    command = Command(tmp_path / f"it's a {'long ' * 30}folder")
    yield command
    command("down")


@pytest.fixture
def command_as_nobody():
    if os.geteuid() != 0:
        pytest.skip("the other tests already run as an ordinary user")
    nobody = pwd.getpwnam("nobody")
    home = Path(tempfile.mkdtemp())
    os.chown(home, nobody.pw_uid, nobody.pw_gid)
    packages = [str(Path(rowferry.__file__).parents[1]), *site.getsitepackages()]
    env = {"HOME": str(home), "PYTHONPATH": os.pathsep.join(packages)}
    popen = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": [], "cwd": home}
    try:
        # Root's own interpreter may lie in its private home.
        for python in (sys.executable, f"/usr/bin/python3.{sys.version_info.minor}"):
            probe = ["env", python, "-c", "import rowferry.cli"]
            if subprocess.run(probe, env=os.environ | env, capture_output=True, **popen).returncode == 0:
                break
        else:
            pytest.skip("an ordinary user cannot read this Python or this checkout")
        command = Command(home / "sandbox", python, env, **popen)
        yield command
        command("down")
    finally:
        shutil.rmtree(home)


def run_on_both(sandbox, sql):
    results = []
    for driver, server in ((MySQLdb, "mysql"), (redshift_connector, "redshift")):
        with closing(driver.connect(**sandbox.login(server))) as connection:
            cursor = connection.cursor()
            for statement in sql.split(";"):
                cursor.execute(statement)
            results.append(cursor.fetchone()[0])
            connection.commit()
    return results


def test_data_survives_down_and_up_even_when_a_port_is_taken(command):
    command("up")
    sandbox = Sandbox(command.folder)
    leaders = [sandbox.processes.find(name) for name in sandbox.processes.names()]
    listening = [each.laddr.ip for p in leaders for each in p.net_connections() if each.status == psutil.CONN_LISTEN]
    assert listening == ["127.0.0.1"] * 4
    assert stat.S_IMODE((command.folder / "sandbox.json").stat().st_mode) == 0o600
    assert "0.2 s a statement" in command("up", "--slow-warehouse")
    assert sandbox.has_slow_warehouse
    assert f"--slow-while={sandbox.dir / 'slow-warehouse'}" in sandbox.processes.find("redshift").cmdline()
    assert "no longer slow" in command("up")
    assert not sandbox.has_slow_warehouse
    assert [sandbox.processes.find(name) for name in sandbox.processes.names()] == leaders
    shell = subprocess.run(["sh", "-c", command("env") + 'echo "$AIRFLOW_HOME"'], capture_output=True, text=True)
    assert shell.stdout.strip() == str(sandbox.dir / "airflow")
    run_on_both(sandbox, "CREATE SCHEMA s; CREATE TABLE s.t (a INTEGER); INSERT INTO s.t VALUES (7); SELECT 1")
    where = {"Bucket": sandbox.bucket, "Key": "a/../é"}
    boto3.client("s3", endpoint_url=sandbox.s3_endpoint).put_object(**where, Body=b"kept")
    assert command.processes() >= set(leaders)

    command("down")
    assert command.processes() == set()
    assert "rowferry sandbox up" in command("env", status=2)

    with socket.create_server(("127.0.0.1", sandbox.port("postgres"))):
        command("up")
    assert run_on_both(sandbox, "SELECT a FROM s.t") == [7, 7]
    assert boto3.client("s3", endpoint_url=sandbox.s3_endpoint).get_object(**where)["Body"].read() == b"kept"


def test_ordinary_user_can_start_and_stop_it(command_as_nobody):
    command_as_nobody("up")
    assert run_on_both(Sandbox(command_as_nobody.folder), "SELECT 1") == [1, 1]
    command_as_nobody("down")
    assert command_as_nobody.processes() == set()


def test_failed_start_names_the_cause_and_leaves_no_process(command):
    assert "ROWFERRY_MYSQLD" in command("up", status=1, ROWFERRY_MYSQLD="absent-mysqld")
    assert "no-such-option" in command("up", "--mysqld-option=--no-such-option", status=1)
    assert command.processes() == set()

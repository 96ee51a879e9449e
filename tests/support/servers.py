"""The `start_server` fixture: further MySQL servers."""

import json
import os
import shutil

import pytest

from rowferry.sandbox.mysql_server import find_mysqld, mysql_answers, start_mysql
from rowferry.sandbox.processes import HOST, Processes, free_port
from tests.support.databases import MySqlDatabase


class Server:
    """A further MySQL server, of the sandbox's kind and with its login."""

    def __init__(self, sandbox, folder, options):
        self.login = sandbox.login("mysql") | {"port": free_port()}
        self._processes, self._folder, self._options = Processes(folder / "run"), folder, options
        self.start()

    def start(self):
        """Also after `kill`, on the same data and port."""
        folder, options = self._folder, self._options
        login = self.login["port"], self.login["user"], self.login["password"]
        start_mysql(self._processes, find_mysqld(), folder, *login, ["--innodb-buffer-pool-size=32M", *options])
        self._processes.wait_until("mysql", lambda: mysql_answers(*login))
        self.mysql = MySqlDatabase(self.login)

    def restart(self, *options):
        """Shuts it down in good order, and starts it with these options in place of its last ones."""
        self.kill(grace_seconds=120)
        self._options = options
        self.start()

    def kill(self, grace_seconds=0):
        # A crash. A server that is killed as it shuts down may have closed its log, and then cannot recover.
        if not grace_seconds and (process := self._processes.find("mysql")):
            process.kill()
        self._processes.stop(["mysql"], grace_seconds)

    def replicate_from(self, primary):
        login = (
            f"HOST = '{HOST}'",
            *(f"{name.upper()} = {primary.login[name]!r}" for name in ("port", "user", "password")),
        )
        if self.mysql.is_mariadb:
            self.mysql.run("RESET MASTER")
            options = ", ".join(f"MASTER_{each}" for each in (*login, "USE_GTID = slave_pos"))
            self.mysql.run(f"CHANGE MASTER TO {options}; START SLAVE")
        else:
            self.mysql.run("RESET BINARY LOGS AND GTIDS")
            options = ", ".join(f"SOURCE_{each}" for each in (*login, "AUTO_POSITION = 1", "SSL = 1"))
            self.mysql.run(f"CHANGE REPLICATION SOURCE TO {options}; START REPLICA")


@pytest.fixture(scope="session")
def blank_data(sandbox, tmp_path_factory):
    """A server's data folder. Copying it is much quicker than making another."""
    folder = tmp_path_factory.mktemp("blank")
    server = Server(sandbox, folder, ["--skip-log-bin"])
    server.kill(grace_seconds=120)
    return folder / ("mariadb" if server.mysql.is_mariadb else "mysql")


@pytest.fixture(scope="module")
def start_server(sandbox, tmp_path_factory, blank_data):
    servers = []

    def start(*options):
        folder = tmp_path_factory.mktemp("server")
        shutil.copytree(blank_data, folder / blank_data.name, ignore=shutil.ignore_patterns("auto.cnf"))  # its UUID
        servers.append(Server(sandbox, folder, options))
        return servers[-1]

    yield start
    for server in servers:
        server.kill()


@pytest.fixture
def point_at(replica, monkeypatch):
    """Points the MySQL connection at another server, where the replica's database then lies."""

    def point(server, database=None):
        connection = json.loads(os.environ["AIRFLOW_CONN_MYSQL_DEFAULT"]) | {"port": server.login["port"]}
        monkeypatch.setenv("AIRFLOW_CONN_MYSQL_DEFAULT", json.dumps(connection))
        replica.connections.forget()
        replica.mysql = MySqlDatabase(server.login)
        if database:
            replica.mysql.name = database
            replica.mysql.run(f"USE {database}")
        if replica.replication:
            replica.reopen()

    return point

"""What RDS, Aurora, ProxySQL and other versions do differently. A real server plays each, with its answers changed."""

from datetime import timedelta

import MySQLdb
import pytest

from rowferry.binlog import dump, server
from rowferry.errors import ConfigError
from rowferry.mysql.session import Source


@pytest.fixture
def reported(monkeypatch):
    """Settings that the server is to report."""
    changed, variables = {}, server.variables
    monkeypatch.setattr(server, "variables", lambda *asked: variables(*asked) | changed)
    return changed


@pytest.mark.parametrize("name", ["rds_heartbeat2", "rds_sysinfo", "rds_monitor"])
def test_the_statements_of_rds_cost_no_resync(logged, replica, name):
    logged.start()
    logged.sync(f"CREATE TABLE {name} (id INT PRIMARY KEY, value BIGINT)")
    beat = f"INSERT INTO {name}(id, value) values (1,17) ON DUPLICATE KEY UPDATE value = 17; DELETE FROM {name}"
    replica.mysql.session(f"SET binlog_format = STATEMENT; {beat}")
    assert logged.sync() == ""


def test_a_copied_table_with_such_a_name_is_still_resynced(logged, replica):
    logged.start("CREATE TABLE rds_monitor (id INT PRIMARY KEY)", {"rds_monitor": {}})
    replica.mysql.session("SET binlog_format = STATEMENT; INSERT INTO rds_monitor VALUES (1)")
    assert "resynced" in logged.sync()


def outlasts(logged, replica, begin, end):
    """Returns the error that `follow` has reported meanwhile."""
    logged.start()
    loads = replica.replication.follow(interval=timedelta(0))
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    next(loads)
    begin()
    replica.mysql.run("DELETE FROM t WHERE id = 2")
    (failed,) = next(loads)
    end()
    assert [(each.rows_gone, each.warnings) for each in next(loads)] == [(1, ())]
    loads.close()
    return failed.error


def test_an_aurora_failover_is_waited_out_and_costs_no_resync(logged, replica, reported):
    reader = {"aurora_version": "3.08.0", "innodb_read_only": "ON", "log_bin": "OFF"}
    assert "Aurora reader" in outlasts(logged, replica, lambda: reported.update(reader), reported.clear)


def test_auroras_restart_without_downtime_is_waited_out(logged, replica, monkeypatch):
    def restarting(_):
        raise MySQLdb.OperationalError(1105, "The last transaction was aborted")

    def begin():
        monkeypatch.setattr(server, "variables", lambda source, *_: source.call(restarting))

    assert "1105" in outlasts(logged, replica, begin, monkeypatch.undo)


@pytest.mark.parametrize("code", [29, 1373])
def test_a_file_that_rds_says_is_missing_is_a_gap(logged, replica, monkeypatch, code):
    logged.start()
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    logged.purge()
    failure = dump.Dump._failure
    monkeypatch.setattr(dump.Dump, "_failure", lambda self, report, _, text: failure(self, report, code, text))
    assert "resynced" in logged.sync()


def test_the_logs_files_are_not_listed_in_every_cycle(logged, replica, monkeypatch):
    logged.start()
    replica.mysql.run("FLUSH BINARY LOGS")
    follower, listings, files = replica.follower(), [], server.LogServer.files
    monkeypatch.setattr(server.LogServer, "files", lambda self: (listings.append(self), files(self))[1])
    for _ in range(5):
        follower.advance()
    assert len(listings) == 1


@pytest.mark.server_matters
def test_a_proxys_own_version_in_the_handshake_is_not_believed(logged, monkeypatch):
    monkeypatch.setattr(MySQLdb.connections.Connection, "get_server_info", lambda _: "5.5.30", raising=False)
    logged.start()
    assert logged.sync("DELETE FROM t WHERE id = 1") == ""


@pytest.mark.parametrize("version", ["5.7.44-log", "10.1.48-MariaDB"])
def test_a_server_that_is_too_old_is_refused(logged, monkeypatch, version):
    monkeypatch.setattr(Source, "version", version)
    with pytest.raises(ConfigError, match=r"needs MySQL 8\.0"):
        logged.start()


def test_a_log_in_innodb_is_refused(logged, reported):
    reported["binlog_storage_engine"] = "InnoDB"
    with pytest.raises(ConfigError, match="ibb"):
        logged.start()

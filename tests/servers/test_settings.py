"""Whatever limits a MySQL server or login puts on a session, every row arrives or the error names the limit."""

import re
import time
from datetime import date

import pytest

from rowferry.producers.nps import produce_nps
from rowferry.producers.settings import Settings
from tests.support.calling import connection

pytestmark = pytest.mark.server_matters

ROWS = 600
LIMITS = {
    "max_join_size": 100,
    "sql_select_limit": 0,
    "max_sort_length": 64,
    "sort_buffer_size": 32768,
    "sql_buffer_result": 1,
    "sql_safe_updates": 1,
    "completion_type": "RELEASE",
    "group_concat_max_len": 4,
}
SLOW = "SLEEP(IF(v LIKE '%x0', 0.3, 0)) = 0"


def loads_and_matches(replica, env=None):
    for command in ("plan", "run", "verify"):
        done = replica.call(command, "--json", env=env)
        assert done.status == 0, done.text
    assert done.json[0]["outcome"] == "match"
    assert replica.rows("id, v") == replica.mysql.rows("SELECT id, v FROM t ORDER BY 1")


@pytest.mark.parametrize("name", LIMITS)
def test_a_limit_on_sessions_changes_nothing(replica, t, settings, name):
    t.create(v="VARCHAR(300)", key="v", readers=2).put_many(ROWS, v="CONCAT(REPEAT('x', 200), n)")
    settings(**{name: LIMITS[name]})
    loads_and_matches(replica)
    assert len(replica.ids()) == ROWS


def test_producers_write_under_all_of_them(mysql, connections, settings):
    settings(**LIMITS)
    counts = []
    for _ in range(2):
        produce_nps(Settings(connections, prod_database=mysql.name), date(2026, 1, 1))
        counts += mysql.rows("SELECT COUNT(*) FROM nps")
    assert counts[0] == counts[1] != (0,)


def test_a_time_limit_on_statements_is_lifted(replica, t, reader, settings):
    t.create(where=SLOW).put_many(3, v="CONCAT('x', n)")
    replica.mysql.run(f"GRANT SELECT ON t TO {reader.name}")
    if replica.mysql.is_mariadb:
        replica.mysql.run(f"ALTER USER {reader.name} WITH MAX_STATEMENT_TIME 0.05")
    else:
        settings(max_execution_time=50)
    loads_and_matches(replica, env=reader.env)


def test_an_idle_snapshot_is_not_ended(replica, t, settings):
    t.create().put_days(1)
    settings(wait_timeout=1)
    if replica.mysql.is_mariadb:
        settings(idle_transaction_timeout=1, idle_readonly_transaction_timeout=1)
    with replica.source() as source, source.snapshot():
        time.sleep(2.5)
        assert source.rows(f"SELECT id FROM {replica.mysql.name}.t") == [(1,)]


def test_a_view_is_not_cut_short(replica, t, settings):
    t.create().put_many(ROWS)
    replica.mysql.run("CREATE VIEW joined AS SELECT 1 AS id, GROUP_CONCAT(v ORDER BY id) AS v FROM t")
    settings(group_concat_max_len=1024)
    replica.configure({"joined": {}}).run()
    assert replica.rows("v") == [(",".join(v for (v,) in replica.mysql.rows("SELECT v FROM t ORDER BY id")),)]


def test_a_recursive_view_is_whole_or_fails(replica, mysql):
    mysql.run(
        "CREATE VIEW t AS WITH RECURSIVE r AS (SELECT 1 AS id UNION SELECT id + 1 FROM r WHERE id < 1500) "
        "SELECT id FROM r"
    )
    done = replica.configure().call("run")
    assert len(replica.ids()) == 1500 if mysql.is_mariadb else "cte_max_recursion_depth" in done.err


def test_a_limit_on_connections_names_the_option(replica, t, reader):
    t.create().put_many(4)
    replica.mysql.run(f"GRANT SELECT ON t TO {reader.name}; ALTER USER {reader.name} WITH MAX_USER_CONNECTIONS 1")
    replica.configure(readers=2, where="SLEEP(0.5) = 0")
    assert "lower `source.max_connections`" in replica.call("run", env=reader.env).err
    # The reader that was stopped could not be cancelled, as that takes another connection.
    while replica.mysql.rows("SELECT 1 FROM information_schema.processlist WHERE user = %s", [reader.name]):
        time.sleep(0.05)
    replica.configure(readers=2, top={"source": {"max_connections": 1}})
    loads_and_matches(replica, env=reader.env)


def test_a_view_needs_no_more_than_select(replica, t, reader):
    t.create().put_many(ROWS)
    replica.mysql.run(f"CREATE VIEW shown AS SELECT * FROM t; GRANT SELECT ON shown TO {reader.name}")
    replica.configure({"shown": {"key": "id", "cursor": "upd", "readers": 3}})
    assert replica.call("plan", "--json", env=reader.env).json[0]["estimated_rows"] == ROWS
    assert replica.call("doctor", env=reader.env).status == 0
    loads_and_matches(replica, env=reader.env)


def test_verify_asks_mysql_for_no_legacy_hash(replica, t, relay, monkeypatch):
    """MySQL 9.6 has neither MD5() nor SHA1()."""
    t.create(v="TEXT").put_many(20)
    replica.mysql.run("ALTER TABLE t ADD b BLOB; UPDATE t SET b = v, v = REPEAT(v, 10 * id)")
    replica.run()
    replica.mysql.run("UPDATE t SET v = 'changed' WHERE id = 1; DELETE FROM t WHERE id = 2")
    mysql = relay("mysql")
    report = replica.call("verify", "--repair", "--json", env=connection("mysql", extra={"ssl_mode": "DISABLED"})).json[
        0
    ]
    assert (report["outcome"], report["changed"], report["extra"]) == ("repaired", 1, 1)
    assert set(re.findall(rb"\b(MD5|SHA\d?)\(", b"".join(mysql.sent), re.I)) == {b"SHA2"}

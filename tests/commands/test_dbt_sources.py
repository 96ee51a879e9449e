"""`rowferry dbt-sources`."""

import time
from datetime import timedelta

import jinja2
import pytest
import yaml

from rowferry import waiting
from rowferry.service.job import Asked
from rowferry.service.service import Service
from tests.log.writers import eventually

COMMENT = "{{ env_var('HOME') }} {% raw %}"


@pytest.fixture
def sources(replica):
    replica.mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, v TEXT COMMENT %s, pin INT COMMENT 'pin') COMMENT 'All'", [COMMENT]
    )
    replica.mysql.run("CREATE TABLE u LIKE t; INSERT INTO t (id) VALUES (1); INSERT INTO u (id) VALUES (1)")

    def listed():
        (source,) = yaml.safe_load(replica.call("dbt-sources").out)["sources"]
        return {each["name"]: each for each in source["tables"]}

    return listed


def test_it_has_the_companions_and_comments_before_any_load(replica, sources):
    replica.configure({"t": {"mode": "binlog", "history": True, "exclude": "pin"}, "u": {}})
    tables = sources()
    assert (list(tables), tables["t"]["description"]) == (["t", "t_deleted", "t_history", "u"], "All")
    assert [(e["name"], jinja2.Template(e["description"]).render()) for e in tables["t_history"]["columns"]] == [
        ("v", COMMENT)
    ]


@pytest.mark.parametrize(
    ("options", "hours"),
    [
        ({}, 25),
        ({"schedule": "0 9 * * 1-5"}, 73),
        ({"mode": "binlog", "schedule": None}, 2),
        ({"schedule": None}, None),
        ({"paused": True}, None),
    ],
    ids=str,
)
def test_it_warns_once_a_load_is_overdue(replica, sources, options, hours):
    replica.configure(**options)
    freshness = sources()["t"]["config"]["freshness"]
    assert (freshness and freshness["warn_after"]) == (hours and {"count": hours, "period": "hour"})


def test_a_quiet_table_is_fresh_while_follow_keeps_it_so_and_a_failed_one_is_not(replica, sources, monkeypatch):
    monkeypatch.setattr("rowferry.service.heartbeat.time_between_heartbeats", lambda **_: timedelta(seconds=0.5))
    replica.configure({"t": {"mode": "binlog"}, "u": {"mode": "binlog"}}).capture()
    replica.mysql.run("UPDATE u SET v = CHAR(0)")
    queries = [sources()[name]["config"]["loaded_at_query"] for name in "tu"]

    def fresh_as_of():
        return [replica.warehouse.rows(each)[0][0] for each in queries]

    before, service = fresh_as_of(), Service(replica.path, Asked(), replica.connections, lambda _: None)
    running = waiting.start(lambda: service.run(None))
    try:
        eventually(lambda: time.sleep(0.2) or fresh_as_of()[0] > before[0] + timedelta(seconds=2))
    finally:
        service.is_stopped = True
        running.result()
    assert fresh_as_of()[1] == before[1]
    assert sources()["t"]["config"]["freshness"]["warn_after"] == {"count": 2, "period": "hour"}

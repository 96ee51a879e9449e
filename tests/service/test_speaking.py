"""What `follow` tells: alerts, /healthz, /metrics and its log."""

import json
import re
import time
from datetime import datetime

import pytest

from tests.support.listeners import body
from tests.support.service import titles

pytestmark = pytest.mark.slow


def test_a_table_that_fails_gives_one_alert_and_one_recovery_and_no_value(replica, shop, follow, heard):
    service, target = follow().until_states(ok=2), f"{replica.warehouse.schema}.t"
    replica.mysql.run("INSERT INTO t (id, v) VALUES (987654, CHAR(0))")
    service.until_said("ERROR Redshift cannot hold", 2)
    status, health = service.health()
    assert (status, [(each["target"], each["state"]) for each in health["reasons"]]) == (503, [(target, "failed")])
    assert (service.get("/livez")[0], service.metric("rowferry_state", table="t", state="failed")) == (200, 1)
    for text in (json.dumps(health), json.dumps(heard.slack), body(heard.mail[0])):
        assert "NUL character" in text and "987654" not in text
    replica.mysql.run("UPDATE t SET v = 'fit'")
    service.until_states(ok=2).until(lambda: len(heard.mail) == 2)
    assert (titles(heard), service.health()[0]) == ([f"{target} failed", f"{target} recovered"], 200)
    assert service.said(f"INFO {target} recovered") == 1


@pytest.mark.parametrize("how", ["mysql", "s3", "stall"])
def test_an_outage_past_max_lag_gives_one_alert_for_all_tables(replica, shop, follow, heard, relay, how):
    shop(max_lag="4s", timeout="8s")
    line = relay("redshift" if how == "stall" else how)
    service = follow().until_states(ok=2)
    line.is_silent, line.refusing = how == "stall", how != "stall"
    if line.refusing:
        line.cut()
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    service.until(lambda: heard.mail)
    assert service.health()[0] == 503 and service.metric("rowferry_lag_seconds", table="t") > 4
    line.is_silent = line.refusing = False
    line.cut()
    service.until(lambda: replica.ids() == [2, 3]).until_states(ok=2).until(lambda: len(heard.mail) == 2)
    assert [each.count(replica.warehouse.schema) for each in titles(heard)] == [2, 2]
    assert titles(heard)[1].endswith("recovered")


def test_a_short_outage_wakes_nobody_and_the_endpoints_ask_no_server(replica, shop, follow, heard, relay):
    mysql, redshift = relay("mysql"), relay("redshift")
    service = follow().until_states(ok=2)
    mysql.refusing = True
    mysql.cut()
    service.until_said("ERROR")
    mysql.refusing = False
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    service.until(lambda: service.metric("rowferry_rows_deleted_total", table="t") == 1)
    time.sleep(1.5)
    sent = sum(map(len, redshift.sent))
    assert [service.get(path)[0] for path in ("/healthz", "/metrics", "/livez", "/")] == [200, 200, 200, 404]
    assert service.metric("rowferry_lag_seconds", table="u") < 30
    assert (sum(map(len, redshift.sent)), heard.mail) == (sent, [])


def test_a_paused_table_warns_before_its_position_expires(replica, shop, follow, heard, settings):
    replica.capture()
    shop({"t": {}, "u": {"paused": True}})
    replica.mysql.run("DELETE FROM u WHERE id = 1; FLUSH BINARY LOGS")
    settings(binlog_expire_logs_seconds=2)
    service = follow().until(lambda: heard.mail).until_states(ok=1, paused=1)
    assert "u losing its place" in titles(heard)[0] and "may purge" in body(heard.mail[0])
    assert (service.health()[0], replica.ids(table="u")) == (200, [1, 2, 3])
    assert service.metric("rowferry_log_expires_at_seconds", table="u") < time.time() + 2
    shop()
    service.until_states(ok=2).until(lambda: len(heard.mail) == 2)
    assert (replica.ids(table="u"), titles(heard)[1].split()[-1]) == ([2, 3], "recovered")


def test_each_line_has_a_time_a_zone_and_a_level(replica, shop, follow):
    shop(timezone="Asia/Seoul")
    service = follow().until_states(ok=2)
    assert service.end() == 0
    lines = [re.fullmatch(r"\S+T\S+\+09:00 INFO (.*)\n", each)[1] for each in service.err + service.out]
    assert ["Following" in lines[1], "Stopped." in lines, "3 written, 0 deleted" in lines[-1]] == [True] * 3

    replica.mysql.run("DELETE FROM t WHERE id = 1")
    service = follow("--json").until_states(ok=2)
    service.end()
    lines = list(map(json.loads, service.err))
    assert {(datetime.fromisoformat(each["time"]).utcoffset().seconds, each["level"]) for each in lines} == {
        (9 * 3600, "INFO")
    }
    assert (lines[-1]["message"], json.loads(service.out[0])[0]["rows_gone"]) == ("Stopped.", 1)


@pytest.mark.parametrize("address", ["9464", "127.0.0.1", "127.0.0.1:x", "127.0.0.1:{port}"])
def test_an_address_that_will_not_do_is_named(replica, shop, address):
    done = replica.cli("follow", "--listen", address.format(port=replica.sandbox.port("mysql")))
    assert (done.returncode, "--listen" in done.stderr, "Traceback" in done.stderr) == (2, True, False)

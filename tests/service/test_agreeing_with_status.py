"""/healthz and the alerts say what `status` says, whatever has happened to a table meanwhile."""

import signal

import pytest

from tests.support.relay import Relay
from tests.support.service import ALERTS, titles

pytestmark = pytest.mark.slow

POLLED = {"mode": "upsert", "cursor": "upd"}


def test_a_retired_table_that_is_still_listed_is_copied_with_the_next_load(replica, shop, follow):
    service = follow().until_states(ok=2)
    replica.replication.retire("t", yes=True)
    replica.mysql.run("INSERT INTO u (id) VALUES (9)")
    service.until(lambda: replica.warehouse.columns("t"))


def test_a_paused_table_fails_while_it_holds_what_is_hidden(replica, shop, follow):
    replica.capture()
    shop({"t": {}, "u": {"paused": True, "exclude": "v"}})
    assert "no longer paused" in follow().until_states(ok=1, failed=1).health()[1]["reasons"][0]["reason"]


def test_an_edit_during_an_outage_shows_the_tables_that_it_brings(replica, shop, follow, relay):
    redshift = relay("redshift")
    shop({"u": POLLED | {"paused": True}})
    service = follow().until_states(paused=1)
    redshift.refusing = True
    redshift.cut()
    shop({"u": POLLED, "t": POLLED})
    service.until(lambda: len(service.health()[1]["reasons"]) == 2)


@pytest.mark.parametrize("options", [{}, POLLED], ids=["binlog", "polled"])
def test_a_table_that_has_left_a_pattern_shows_until_it_is_retired(replica, shop, follow, options):
    shop({"*": options}).capture()
    replica.mysql.run("DROP TABLE u")
    service = follow().until_states(ok=1, vanished=1)
    service.process.send_signal(signal.SIGHUP)
    assert service.until_said("Reloading").until_states(ok=1, vanished=1).health()[0] == 503
    replica.replication.retire("u", yes=True)
    assert service.until_states(ok=1).health()[0] == 200


def test_a_table_that_no_source_has_stays_failed_as_a_tenant_comes(tenants, follow, heard):
    tenants.add("ab").configure(tables={"orders": {"mode": "binlog"}, "invoces": {"mode": "binlog"}}, top=ALERTS)
    service = follow().until_states(ok=2, failed=1).until(lambda: heard.mail)
    tenants.add("c")
    assert (service.until_states(ok=3, failed=1).health()[0], len(heard.mail)) == (503, 1)


def test_polled_tables_get_over_an_outage_and_a_cured_fault_before_their_next_tick(replica, shop, follow, relay):
    redshift = relay("redshift")
    shop({"t": POLLED, "late": POLLED})
    service = follow().until_states(ok=1, failed=1)
    redshift.refusing = True
    redshift.cut()
    service.until_said("ERROR Redshift")
    redshift.refusing = False
    replica.mysql.run("CREATE TABLE late LIKE t")
    service.until_states(ok=2)
    assert len(replica.replication.status().tables[0].runs) == 1


def test_a_lasting_failure_is_told_though_an_outages_alert_is_open(replica, shop, follow, heard, relay):
    mysql, schema = relay("mysql"), replica.warehouse.schema
    shop(max_lag="3s")
    service = follow().until_states(ok=2)
    mysql.refusing = True
    mysql.cut()
    service.until(lambda: heard.mail)
    replica.mysql.run("UPDATE t SET v = CHAR(0)")
    mysql.refusing = False
    service.until_states(ok=1, failed=1).until(lambda: len(heard.mail) == 3)
    assert sorted(titles(heard)[1:]) == [f"{schema}.t failed", f"{schema}.u recovered"]


def test_a_standby_that_cannot_see_the_lock_is_not_healthy(shop, follow, sandbox):
    with Relay(sandbox, "mysql") as mysql:
        follow().until_states(ok=2)
        standby = follow(env=mysql.env).until_said("its standby")
        mysql.refusing = True
        mysql.cut()
        standby.until(lambda: standby.health()[0] == 503)

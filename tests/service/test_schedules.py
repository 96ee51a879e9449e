"""`follow` loads the polled tables and verifies all, on their schedules, unless someone else has."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.support.service import titles

pytestmark = pytest.mark.slow

POLLED = {"mode": "upsert", "cursor": "upd"}


def age(replica, ledger, days):
    times = ", ".join(f"{name} = DATEADD(day, -{days}, {name})" for name in ("read_at", "read_until", "finished_at"))
    replica.warehouse.run(f"UPDATE {ledger} SET {times}")


def entries(replica, ledger, kind):
    sql = f"SELECT table_name, COUNT(*) FROM {ledger} WHERE kind = %s GROUP BY 1"
    return dict(replica.warehouse.rows(sql, [kind]))


def test_a_polled_table_is_loaded_at_once_and_at_each_tick_beside_the_log(replica, shop, follow, ledger):
    shop({"t": {}, "u": POLLED | {"schedule": "* * * * *"}})
    service = follow().until_states(ok=2)
    replica.mysql.run("UPDATE u SET v = 'new' WHERE id = 1")
    service.until(lambda: replica.rows("v", table="u")[-1] == ("new",), 90)
    minutes = replica.warehouse.rows(f"SELECT DATE_TRUNC('minute', read_at) FROM {ledger} WHERE table_name = 'u'")
    assert len(minutes) == len(set(minutes)) > 1
    assert replica.replication.status().tables[1].runs[-1].rows_changed == 1


def test_only_what_has_missed_its_turn_is_loaded(replica, shop, follow, ledger):
    shop({"t": POLLED, "u": POLLED, "never": {"mode": "replace", "schedule": None}})
    replica.capture("t")
    age(replica, ledger, 2)
    replica.capture("u")
    follow().until_states(ok=2).end()
    assert entries(replica, ledger, "run") == {"t": 2, "u": 1}


@pytest.mark.parametrize(("days", "runs"), [(1, 1), (4, 2)], ids=["at work", "stopped"])
def test_a_dag_gets_a_head_start_and_is_replaced_once_it_has_stopped(replica, shop, follow, ledger, days, runs):
    shop({"t": POLLED}, overdue_after="48h")
    replica.run(str(datetime.now(UTC).date() - timedelta(days=1)))
    replica.warehouse.run(f"UPDATE {ledger} SET read_until = read_at")
    age(replica, ledger, days)
    follow().until_states(ok=1).end()
    assert entries(replica, ledger, "run") == {"t": runs}


def test_a_table_that_waits_for_a_dag_is_left_to_airflow(replica, shop, follow):
    shop({"t": POLLED, "u": POLLED | {"wait_for": "producer"}})
    service = follow().until_states(**{"ok": 1, "never loaded": 1})
    assert (service.said("left to load u"), replica.warehouse.columns("u")) == (1, [])


def test_a_due_verification_repairs_and_tells_once(replica, shop, follow, heard, ledger):
    shop({"t": {}, "u": POLLED}).capture()
    age(replica, ledger, 8)
    replica.mysql.session("SET sql_log_bin = 0; DELETE FROM t WHERE id = 1; DELETE FROM u WHERE id = 1")
    follow().until(lambda: heard.mail).until_states(ok=2).end()
    assert (titles(heard), replica.ids(), replica.ids(table="u")) == (
        ["differences found and repaired"],
        [2, 3],
        [2, 3],
    )
    follow().until_states(ok=2).end()
    assert (entries(replica, ledger, "verify"), len(heard.mail)) == ({"t": 1, "u": 1}, 1)


def test_a_migration_just_before_a_verification_alerts_nobody(replica, shop, follow, heard, ledger):
    shop({"t": {}, "u": POLLED | {"schedule": None}}).capture()
    age(replica, ledger, 8)
    replica.mysql.run("ALTER TABLE u ADD later INT")
    service = follow().until_said("verified next time").until_said(": match")
    assert (service.end(), titles(heard)) == (0, [])


def test_differences_that_a_repair_may_not_touch_last_until_someone_mends_them(replica, shop, follow, heard, ledger):
    shop({"u": POLLED}).capture()
    age(replica, ledger, 8)
    replica.mysql.run("DELETE FROM u WHERE id > 1")
    service = follow().until(lambda: heard.mail).until_states(differs=1)
    assert (service.health()[0], replica.call("status").status) == (503, 1)
    replica.verify(repair=True, allow_mass_delete=True)
    service.until(lambda: len(heard.mail) == 2).until_states(ok=1)
    assert ["differs" in titles(heard)[0], "recovered" in titles(heard)[1]] == [True, True]

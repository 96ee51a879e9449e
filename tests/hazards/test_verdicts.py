"""The verdicts "match" and "ok" claim only what was checked."""

import re
import threading
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
import yaml
from botocore.exceptions import ClientError

from rowferry import Replication
from rowferry.airflow.connections import AirflowConnections
from rowferry.airflow_client import connections
from rowferry.compare import comparison as compare
from rowferry.errors import AccessError, DataError, TablesFailedError
from tests.support.calling import connection

pytestmark = pytest.mark.server_matters


def ago(**time):
    return datetime.now(UTC).replace(tzinfo=None) - timedelta(**time)


def verdict(replica):
    done = replica.call("verify", "--json")
    return done.status, done.json[0]


def status_of(replica, env=None):
    done = replica.call("status", "--json", env=env)
    return done.status, done.json["tables"][0]


def findings(replica):
    done = replica.call("doctor", "--json")
    return done.status, {c["name"]: c["message"] for c in done.json if c["result"] in ("warning", "failed")}


@pytest.mark.parametrize("mode", ["upsert", "window"])
@pytest.mark.parametrize(("top", "status"), [({}, 1), ({"schedule": None}, 0), ({"overdue_after": "400d"}, 0)])
def test_two_of_a_thousand_rows_are_behind_and_fail_once_overdue(replica, t, mode, top, status):
    t.create(mode=mode, top=top).put_many(1000)
    replica.mysql.run("UPDATE t SET upd = %s + INTERVAL IF(id < 2, 0, 30 + id * 8) HOUR", [first := ago(days=365)])
    replica.run(str(first.date()))
    exit_status, report = verdict(replica)
    assert (exit_status, report["outcome"], report["rows_compared"], report["pending"]) == (status, "behind", 2, 998)
    assert re.search("lacks 998 rows or updates, up to 363 days old", replica.call("verify").out)
    replica.run()
    assert verdict(replica)[1]["outcome"] == "match"


def test_a_fresh_run_from_a_source_that_was_days_behind_is_overdue(replica, t):
    t.create().put(1, ago(days=9))
    replica.run()
    t.put(2, ago(days=5))
    status, report = verdict(replica)
    assert (status, report["outcome"], report["overdue"]) == (1, "behind", True)


@pytest.mark.parametrize("mode", ["upsert", "window"])
@pytest.mark.parametrize("damage", ["UPDATE {} SET v = 'damaged' WHERE id = 2", "DELETE FROM {} WHERE id = 2"])
def test_a_damaged_row_whose_cursor_is_in_2099_differs(replica, t, mode, damage):
    t.create(mode=mode).put_days(1)
    t.put(2, "2099-01-01")
    replica.run()
    report = replica.verify()
    assert (report.outcome, report.rows_compared, report.pending) == ("match", 2, 0)
    replica.warehouse.run(damage.format(replica.target()))
    assert replica.verify().outcome == "differs"
    assert (replica.verify(repair=True).outcome, replica.rows("v")) == ("repaired", [("x",), ("x",)])


def test_a_damaged_row_of_the_very_second_of_the_run_differs(replica, t):
    t.create(upd="TIMESTAMP")
    replica.mysql.run("INSERT INTO t VALUES (1, 'x', NOW()), (2, 'x', NOW())")
    replica.run()
    replica.warehouse.run(f"UPDATE {replica.target()} SET v = 'damaged' WHERE id = 2")
    assert replica.verify().changed == 1


@pytest.mark.parametrize("upd", ["TIMESTAMP", "DATETIME"])
def test_a_late_row_of_the_runs_second_is_pending_when_the_only_newer_one_is_of_this_second(
    replica, t, reader, settings, monkeypatch, upd
):
    second = ago(seconds=30).replace(microsecond=0)
    t.create(upd=upd).put(1, second)
    replica.mysql.run(f"GRANT SELECT ON t TO {reader.name}")
    monkeypatch.setenv(*next(iter(reader.env.items())))
    settings(init_connect=f"SET timestamp = {second.replace(tzinfo=UTC).timestamp() + 0.5}")
    replica.reopen().run()
    settings(init_connect="")
    replica.reopen().verify()  # connects
    t.put(2, second)
    time.sleep(1 - time.time() % 1)
    t.put(3, ago().replace(microsecond=0))
    report = replica.verify()
    assert (report.outcome, report.pending) == ("match", 2)


def test_an_empty_window_source_says_that_nothing_was_compared(replica, t):
    t.create(mode="window").put_days(1, 2)
    replica.run()
    t.delete(1, 2)
    replica.run()
    assert "nothing was compared" in replica.call("verify", "--repair").out
    assert (verdict(replica)[1]["outcome"], replica.ids()) == ("nothing compared", [1, 2])


@pytest.mark.parametrize("mode", ["upsert", "window"])
@pytest.mark.slow
def test_fifty_writes_a_second_under_a_whole_second_cursor_match(replica, t, mode):
    t.create(upd="TIMESTAMP", mode=mode).put_many(100)
    writer, stop, seconds = replica.mysql.connect().cursor(), threading.Event(), threading.Semaphore(0)

    def write():
        for id in range(100, 10**6):
            writer.execute("INSERT INTO t VALUES (%s, 'new', NOW())", [id])
            if id % 50 == 0:
                seconds.release()
            if stop.wait(0.02):
                return

    thread = threading.Thread(target=write)
    thread.start()
    try:
        for _ in range(4):
            replica.run()
            while seconds.acquire(blocking=False):
                pass
            assert seconds.acquire(timeout=60) and seconds.acquire(timeout=60)  # the second of the run is over
            report = replica.verify()
            assert (report.outcome, report.pending > 0) == ("match", True), report
        replica.warehouse.run(f"UPDATE {replica.target()} SET v = 'damaged' WHERE id = 100")
        assert replica.verify().changed == 1
    finally:
        stop.set()
        thread.join()


@pytest.mark.parametrize("mode", ["replace", "upsert", "window"])
def test_a_revoked_column_stops_the_run_until_it_is_granted_or_excluded(replica, t, reader, monkeypatch, mode):
    t.create(mode=mode).put_days(1)
    replica.mysql.run(f"GRANT SELECT (id, v, upd) ON t TO {reader.name}")
    monkeypatch.setenv(*next(iter(reader.env.items())))
    replica.run()
    replica.mysql.run(f"REVOKE SELECT (v) ON t FROM {reader.name}")
    for command in ("run", "plan", "doctor", "verify", "status"):
        done = replica.call(command)
        assert done.status == 1 and "'v'" in done.text and "Grant SELECT on it again" in done.text, command
    assert replica.rows("v") == [("x",)]
    with pytest.raises(Exception, match=r"no column 'vv'.*grants on single columns"):
        replica.configure(mode=mode, cursor="upd", exclude=["v", "vv"]).run()
    replica.configure(mode=mode, cursor="upd", exclude="v").run()
    assert replica.rows("v") == [(None,)]
    assert "grants on single columns" in replica.verify().warnings[0]


def test_a_column_revoked_while_the_table_is_empty_stops_the_run_that_brings_its_first_rows(replica, t, reader):
    t.create()
    replica.run()
    replica.mysql.run(f"GRANT SELECT (id, upd) ON t TO {reader.name}")
    t.put_days(1)
    assert "Grant SELECT on it again" in replica.call("run", env=reader.env).err


def test_a_column_on_which_only_another_privilege_is_left_stops_the_run(replica, t, reader, monkeypatch):
    t.create().put_days(1)
    replica.mysql.run(f"GRANT SELECT (id, upd), INSERT (v) ON t TO {reader.name}")
    monkeypatch.setenv(*next(iter(reader.env.items())))
    with pytest.raises(AccessError, match="column 'v'"):
        replica.run()


@pytest.mark.parametrize("change", ["DROP v", "RENAME COLUMN v TO w"])
@pytest.mark.parametrize("mode", ["replace", "upsert", "window"])
def test_a_dropped_or_renamed_column_keeps_its_values_and_each_command_says_so(replica, t, mode, change):
    t.create(mode=mode).put_days(1)
    replica.run()
    replica.mysql.run(f"ALTER TABLE t {change}")
    for command in ("plan", "run", "run", "status", "verify", "doctor"):
        done = replica.call(command)
        assert done.status == 0 and "'v' has left the source and is no longer copied" in done.out, command
    assert replica.rows("v") == [("x",)]
    replica.warehouse.run(f"ALTER TABLE {replica.target()} RENAME COLUMN v TO kept")
    assert replica.run().dropped_columns == ()


def test_status_shows_a_failed_run_and_its_cause_until_one_succeeds(replica, t):
    t.create(v="INT").put(1, "2026-01-01", 5)
    replica.run()
    replica.mysql.run("ALTER TABLE t MODIFY v VARCHAR(5)")
    assert replica.call("run").status == 1
    status, table = status_of(replica)
    assert (status, table["state"]) == (1, "failed") and "is INTEGER, and the source now" in table["failure"]["cause"]
    assert re.search(r"failed at .* Column 'v'", replica.call("status").out)
    replica.run(reload=True)
    assert (status_of(replica)[0], status_of(replica)[1]["failure"]) == (0, None)


def test_status_shows_that_mysql_refused_the_login(replica, t):
    t.create().put_days(1)
    replica.run()
    replica.call("run", env=connection("mysql", password="Wrong-pa55"))
    assert "Access denied" in status_of(replica)[1]["failure"]["cause"]


def test_status_is_not_ok_over_known_differences_or_an_emptied_table(replica, t):
    t.create().put_days(1, 2, 3)
    replica.run()
    t.delete(2)
    replica.verify()
    assert (status_of(replica)[0], status_of(replica)[1]["state"]) == (1, "differs")
    replica.verify(repair=True)
    assert status_of(replica)[0] == 0
    replica.warehouse.run(f"DELETE FROM {replica.target()}")
    assert status_of(replica)[1]["state"] == "never loaded"
    replica.run("2026-01-01")
    assert status_of(replica)[1]["state"] == "overdue"
    fresh = replica.warehouse.rows(f"SELECT fresh_as_of FROM {replica.warehouse.schema}._rowferry_status")
    assert fresh == [(datetime(2026, 1, 2),)]


def test_staged_files_that_s3_will_not_delete_are_a_warning_and_are_tried_again(
    replica, t, monkeypatch, own_s3_clients, s3
):
    def deny(**_):
        if is_allowed:
            return
        raise ClientError({"Error": {"Code": "AccessDenied"}, "ResponseMetadata": {"HTTPStatusCode": 403}}, "Delete")

    def denying(self, conn_id, s3=AirflowConnections.s3):
        client = s3(self, conn_id)
        client.meta.events.register("provide-client-params.s3.DeleteObjects", deny, unique_id="deny")
        return client

    monkeypatch.setattr(AirflowConnections, "s3", denying)
    is_allowed, prefix = False, f"rowferry/staging/{replica.warehouse.schema}/"
    t.create(mode="replace").put_days(1, 2)
    done = replica.call("run")
    assert done.status == 0 and re.search("warning: Staged files.*left behind.*AccessDenied", done.out)
    failed = replica.configure(key="v").call("run")
    assert failed.status == 1 and "Warning: Staged files" in failed.err
    is_allowed = True
    t.put_days(3)
    assert replica.configure(mode="replace").call("run").status == 0
    assert s3.list_objects_v2(Bucket=replica.sandbox.bucket, Prefix=prefix)["KeyCount"] == 0


def test_aws_keys_that_have_rotated_are_looked_up_again(replica, t, monkeypatch, own_s3_clients):
    def refuse(**_):
        raise ClientError({"Error": {"Code": "InvalidAccessKeyId"}, "ResponseMetadata": {"HTTPStatusCode": 403}}, "Put")

    def first_is_outdated(conn_id, make=connections.s3_client):
        made.append(client := make(conn_id))
        made[0].meta.events.register("provide-client-params.s3", refuse, unique_id="refuse")
        return client

    made = []
    monkeypatch.setattr(connections, "s3_client", first_is_outdated)
    t.create(mode="replace").put_days(1, 2)
    with Replication(replica.path) as lasting:
        with suppress(TablesFailedError):
            lasting.run()
        lasting.run()
    assert (replica.ids(), len(made)) == ([1, 2], 2)


def test_the_readmes_config_brings_an_update(replica, mysql):
    readme = (Path(__file__).parents[2] / "README.md").read_text()
    tables = yaml.safe_load(re.search(r"```yaml\n(.*?)```", readme, re.S)[1])["tables"]
    mysql.run("CREATE TABLE nps (id INT PRIMARY KEY, created_at TIMESTAMP NULL, score INT)")
    mysql.run("INSERT INTO nps VALUES (1, '2026-01-01', 1), (2, '2026-01-09', 2)")
    replica.configure(tables).run()
    mysql.run("UPDATE nps SET score = 9 WHERE id = 1")
    replica.run()
    assert replica.rows("id, score") == [(1, 9), (2, 2)]


def test_doctor_warns_of_an_upsert_cursor_that_does_not_move(replica, t):
    t.create()
    status, found = findings(replica)
    assert status == 0 and "does not move the cursor of t (upd)" in found["Cursor"]
    replica.mysql.run("ALTER TABLE t MODIFY upd DATETIME ON UPDATE CURRENT_TIMESTAMP")
    assert findings(replica) == (0, {})


@pytest.mark.parametrize(
    ("narrow", "wide", "fitting", "too_wide"),
    [
        ("VARCHAR(1)", "VARCHAR(20)", "abcd", "ééé"),
        ("INT", "BIGINT", 2**31 - 1, 2**31),
        ("DECIMAL(4,1)", "DECIMAL(6,2)", "999.9", "0.25"),
        ("FLOAT", "DOUBLE", 0.5, 0.1),
        ("DATE", "DATETIME", "2026-01-01", "2026-01-01 10:00:00"),
    ],
)
def test_doctor_foresees_what_a_bound_view_will_do_to_a_run(replica, t, narrow, wide, fitting, too_wide):
    t.create(v=narrow).put(1, "2026-01-01", None)
    replica.run()
    replica.warehouse.run(f"CREATE VIEW {replica.warehouse.schema}.report AS SELECT v FROM {replica.target()}")
    replica.mysql.run(f"ALTER TABLE t MODIFY v {wide}")
    for id, value, status in ((2, fitting, 0), (3, too_wide, 1)):
        t.put(id, "2026-01-02", value)
        foreseen, found = findings(replica)
        assert ".report is bound to it" in found["Targets"]
        assert (foreseen, replica.call("run").status) == (status, status)


def test_doctor_and_plan_foresee_a_key_that_no_longer_holds(replica, t):
    t.create().put_days(1, 2)
    replica.run()
    replica.mysql.run("DELETE FROM t WHERE id = 1; ALTER TABLE t DROP PRIMARY KEY, ADD PRIMARY KEY (v)")
    assert [replica.call(command).status for command in ("doctor", "plan", "run")] == [1, 1, 1]


@pytest.mark.parametrize("mode", ["replace", "upsert", "window"])
def test_a_zero_date_in_the_primary_key_loads_or_is_named(replica, mysql, mode):
    mysql.run("SET sql_mode = ''; CREATE TABLE t (id INT, day DATE, upd DATETIME, PRIMARY KEY (id, day))")
    mysql.run("INSERT INTO t VALUES (1, '2026-01-01', '2026-01-01'), (2, '0000-00-00', '2026-01-01')")
    replica.configure(mode=mode, cursor="upd")
    if mode == "upsert":
        with pytest.raises(DataError, match=r"'day' .* holds the zero date, 0000-00-00, in the row with id = 2"):
            replica.run()
    else:
        replica.run()
        replica.run()
        assert (replica.ids(), replica.verify().outcome) == ([1, 2], "match")


@pytest.mark.parametrize("id", ["BIGINT PRIMARY KEY", "BIGINT"])
def test_a_crowd_of_recent_rows_is_pending_only_if_the_copy_lacks_them(replica, t, monkeypatch, id):
    monkeypatch.setattr(compare, "MAX_PENDING_LEFT_OUT", 2)
    t.create(upd="DATE", id=id, mode="window")
    for number in range(6):
        t.put(number, datetime.now(UTC).date())
    replica.run()
    report = replica.verify()
    assert (report.rows_compared, report.pending) == (6, 0)
    t.put(6, datetime.now(UTC).date())
    report = replica.verify()
    assert (report.rows_compared, report.pending, report.differences) == (6, 1, 0)

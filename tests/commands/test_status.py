import os
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from rowferry.cli.commands.status import chart
from rowferry.model.schedule import due_at
from tests.support.calling import rowferry


def status_of(replica, env=None):
    done = rowferry("status", replica.path, "--json", env=env)
    return done.status, done.json["tables"][0]


def test_a_table_that_was_never_loaded_or_was_dropped_fails(orders, warehouse):
    done = rowferry("status", orders.path)
    assert done.status == 1 and "never loaded" in done.out
    orders.run()
    assert status_of(orders)[0] == 0
    warehouse.run(f"DROP TABLE {orders.target()}")
    status, table = status_of(orders)
    assert (status, table["state"], table["mark"]) == (1, "never loaded", None)


def test_it_shows_mark_runs_rows_set_aside_values_and_verification(orders, mysql):
    orders.configure(cursor="upd", on_unfit="set_aside", lookback=0, deletes="flag").run()
    mysql.run("INSERT INTO t VALUES (4, REPEAT('x', 70000), '2026-01-04 08:30'); DELETE FROM t WHERE id = 1")
    orders.run()
    orders.verify(repair=True)
    orders.run()
    status, table = status_of(orders)
    assert (status, table["state"], table["mark"]) == (0, "ok", "2026-01-04T08:30:00Z")
    assert (table["rows"], table["flagged_rows"], table["set_aside_rows"]) == (3, 1, 1)
    assert [run["rows_read"] for run in table["runs"]] == [3, 2, 1]
    assert (table["verification"]["outcome"], table["verification"]["differences"]) == ("repaired", 1)
    shown = rowferry("status", orders.path).out
    assert re.search(r"t +ok +\dm +(Jan 04 08:30|2026-01-04) +█▆▄ +3 +1 +repaired \dm", shown), shown


def test_a_table_is_overdue_by_its_own_schedule(orders, warehouse):
    orders.run()
    warehouse.run(f"UPDATE {warehouse.schema}._rowferry_ledger SET read_at = DATEADD(hour, -3, read_at)")
    done = rowferry("status", orders.configure(cursor="upd", top={"schedule": "@hourly"}).path)
    assert done.status == 1 and "overdue; the load of" in done.out
    assert status_of(orders.configure(cursor="upd", top={"schedule": "@hourly", "overdue_after": "4h"}))[0] == 0
    assert status_of(orders.configure(cursor="upd", top={"schedule": None}))[0] == 0
    assert status_of(orders.configure(cursor="upd", schedule="@hourly", top={"schedule": None}))[0] == 1
    assert status_of(orders.configure(cursor="upd", schedule=None, top={"schedule": "@hourly"}))[0] == 0


@pytest.mark.parametrize("mode", ["upsert", "window"])
def test_a_backfill_of_an_old_day_does_not_make_a_table_fresh(orders, mode):
    orders.configure(mode=mode, cursor="upd").run("2026-01-02")
    status, table = status_of(orders)
    assert (status, table["state"], table["fresh_as_of"]) == (1, "overdue", "2026-01-03T00:00:00Z")
    orders.run(str(datetime.now(UTC).date() - timedelta(days=1)))
    orders.run("2026-01-01")
    assert status_of(orders)[0] == 0


@pytest.mark.parametrize(
    ("top", "now", "due"),
    [
        ({}, "2026-03-10T00:59Z", "2026-03-09T00:00Z"),
        ({}, "2026-03-10T01:01Z", "2026-03-10T00:00Z"),
        ({"timezone": "America/New_York"}, "2026-03-09T06:00Z", "2026-03-09T04:00Z"),  # the clocks have gone forward
        ({"schedule": "0 6 * * 1-5"}, "2026-03-08T12:00Z", "2026-03-06T06:00Z"),  # a Sunday
        ({"start_date": "2026-03-10"}, "2026-03-10T12:00Z", None),
    ],
)
def test_when_a_load_is_due(orders, top, now, due):
    found = due_at(orders.configure(top=top).config, orders.table().schedule, datetime.fromisoformat(now))
    assert found == (due and datetime.fromisoformat(due))


def test_a_ledger_that_may_not_be_read_is_not_taken_for_none(orders, loader):
    orders.run()
    done = rowferry("status", orders.path, env=loader.env)
    assert done.status == 1 and "permission denied" in done.err


def test_a_newer_ledger_is_refused(orders, warehouse):
    orders.run()
    warehouse.run(f"UPDATE {warehouse.schema}._rowferry_ledger SET format_version = 99")
    assert "newer rowferry" in rowferry("status", orders.path).err


@pytest.mark.parametrize("database", ["absent", "empty"])
def test_it_says_when_airflows_database_cannot_be_read(orders, tmp_path, database):
    orders.run()
    (tmp_path / "empty").touch()
    env = {"AIRFLOW__DATABASE__SQL_ALCHEMY_CONN": f"sqlite:///{tmp_path / database}"}
    done = orders.cli("status", env=os.environ | env)
    assert (done.returncode, done.stderr) == (0, "")
    assert "Airflow's database" in done.stdout and not (tmp_path / "absent").exists()


def test_the_docs_list_every_column_of_the_ledger_and_the_view(orders, warehouse):
    orders.run()
    page = (Path(__file__).parents[2] / "docs" / "monitoring.md").read_text()
    for relation, heading in (("_rowferry_status", "## The status view"), ("_rowferry_ledger", "## The ledger")):
        section = page.partition(heading)[2].partition("\n## ")[0]
        listed = re.findall(r"`(\w+)`", "".join(re.findall(r"^\|[^|]*", section, re.M)))
        sql = "SELECT column_name FROM svv_columns WHERE table_schema = %s AND table_name = %s"
        assert set(listed) == {name for (name,) in warehouse.rows(sql, [warehouse.schema, relation])}


def test_only_an_empty_run_has_the_lowest_bar():
    assert (chart([0, 1, 500_000, 1_000_000]), chart([0, 0]), chart([])) == ("▁▂▅█", "▁▁", "")


def test_status_and_the_view_agree_that_a_query_does_not_freshen_a_configs_table(replica, t):
    t.create().put_days(1, 2)
    replica.run("2026-01-01")
    for name in ("t", "by_hand"):
        batch = replica.extract_query(f"SELECT * FROM {replica.mysql.name}.t WHERE id = 2")
        replica.load_query(batch, "upsert", target=name, key=["id"])
    in_view = dict(
        replica.warehouse.rows(f"SELECT table_name, fresh_as_of FROM {replica.warehouse.schema}._rowferry_status")
    )
    assert replica.call("status", "--json").json["tables"][0]["fresh_as_of"] == "2026-01-02T00:00:00Z"
    assert in_view["t"] == datetime(2026, 1, 2) < in_view["by_hand"]


def test_more_tables_take_no_more_queries(replica, mysql, sql_log):
    queries = []
    for names in ("a", "bcde"):
        mysql.run("; ".join(f"CREATE TABLE t_{name} (id INT PRIMARY KEY) SELECT 1 AS id" for name in names))
        assert replica.configure({"t_*": {}}).call("run").status == 0
        sql_log.clear()
        tables = replica.call("status", "--json").json["tables"]
        queries.append(len(sql_log.look_ups))
    assert queries[0] == queries[1] and [table["rows"] for table in tables] == [1] * 5


def test_the_failure_of_a_schemas_first_run_is_shown_with_its_cause(replica, t):
    t.create().put(1, None, "\0")
    assert replica.call("run").status == 1
    assert "holds a NUL character" in status_of(replica)[1]["failure"]["cause"]
    t.put(1, None)
    assert replica.call("run").status == 0 and status_of(replica)[0] == 0

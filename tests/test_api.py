"""`rowferry.Replication`, as a script would use it."""

import pickle
import subprocess
import sys
from datetime import UTC, date, datetime

import pytest
from pydantic_core import to_jsonable_python

import rowferry
from rowferry import Replication, RowferryError, TablesFailedError


def test_importing_the_package_loads_no_library():
    script = "import sys; before = set(sys.modules); import rowferry; print(*set(sys.modules) - before)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert {name for name in loaded if name.partition(".")[0] not in sys.stdlib_module_names} == {
        "rowferry",
        "rowferry.errors",
    }


def test_every_exported_name_exists():
    assert [getattr(rowferry, name).__name__ for name in rowferry.__all__] == rowferry.__all__


def test_each_method_gives_what_its_command_prints(replica, t):
    def alike(ours, command, *arguments, varying=()):
        theirs, ours = replica.call(command, *arguments, "--json").json, to_jsonable_python(ours)
        if command == "status":
            assert ours.keys() == theirs.keys()
            ours, theirs = ours["tables"], theirs["tables"]
        blanks = dict.fromkeys(varying)
        assert ours and [each | blanks for each in ours] == [each | blanks for each in theirs]

    t.create().put_days(1, 2, 3)
    with Replication(replica.path) as shop:
        alike(shop.doctor(), "doctor")
        alike(shop.plan(), "plan", varying=["redshift_sql"])
        assert [each.rows_written for each in shop.backfill("2026-01-01", date(2026, 1, 2))] == [2]
        assert replica.ids() == [1, 2]
        assert [each.mark for each in shop.run()] == [datetime(2026, 1, 3, 12, tzinfo=UTC)]
        alike(shop.run("2026-01-02"), "run", "--date", "2026-01-02", varying=["seconds"])
        alike(shop.status(), "status")
        t.delete(2)
        alike(shop.verify(), "verify", varying=["seconds", "compared_at"])
        assert [each.passes for each in shop.verify()] == [False] and not shop.status().ok
        assert [each.outcome for each in shop.verify(repair=True)] == ["repaired"]
        assert shop.status().ok


@pytest.mark.parametrize(
    "day", ["2026-01-02", "2026/1/2", date(2026, 1, 2), datetime(2026, 1, 2, 9), datetime(2026, 1, 1, 20, tzinfo=UTC)]
)
def test_a_day_is_one_in_the_configs_time_zone(replica, t, day):
    t.create(top={"timezone": "Asia/Tokyo"})
    with Replication(replica.config) as shop:
        assert shop.plan(day)[0].read_until == datetime(2026, 1, 2, 15, tzinfo=UTC)


def test_a_failed_table_raises_once_the_others_are_done(replica, t):
    t.create().put_days(1)
    replica.configure({"gone": None, "t": None})
    with Replication(str(replica.path)) as shop, pytest.raises(TablesFailedError, match="doesn't exist") as failure:
        shop.run()
    for error in (failure.value, pickle.loads(pickle.dumps(failure.value))):
        assert [(each.outcome, bool(each.error)) for each in error.results] == [("failed", True), ("loaded", False)]
        assert not error.retryable
    assert replica.ids(table="t") == [1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda shop: shop.run("yesterday"), "YYYY-MM-DD"),
        (lambda shop: shop.backfill("2026-01-02", "2026-01-01"), "before it starts"),
        (lambda shop: shop.backfill("2026-01-02", None), "is not a day"),
        (lambda shop: shop.run(tables="nope"), "has no table 'nope'"),
        (lambda shop: shop.run(tables=[]), "list of tables is empty"),
        (lambda shop: shop.run(reload=True), "takes one table"),
        (lambda shop: shop.plan(reload=True), "takes one table"),
    ],
)
def test_a_wrong_call_is_refused_before_any_table_is_touched(replica, call, message):
    replica.configure({"a": None, "b": None})
    with Replication(replica.path) as shop, pytest.raises(RowferryError, match=message) as refusal:
        call(shop)
    assert refusal.value.exit_status == 2

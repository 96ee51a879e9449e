"""What earlier releases stored goes on through the command. ROWFERRY_LONG=1 tries each upgrade ten times."""

import hmac
import os
import subprocess
from contextlib import ExitStack

import pytest

from rowferry.redshift.session import Warehouse
from tests.support.stored import B2E5270, RELEASE_0_2_0, SECRET

LONG = os.environ.get("ROWFERRY_LONG") == "1"
ATTEMPTS = range(10 if LONG else 1)


@pytest.fixture
def restore(replica, s3, monkeypatch):
    with ExitStack() as stack:
        yield lambda stored: stack.enter_context(stored.restored(replica, s3, monkeypatch))


def succeeds(replica, *arguments):
    done = replica.call(*arguments)
    assert done.status == 0, done.text
    return done


def held(replica, table, columns="id, v", where="_rowferry_deleted_at IS NULL"):
    return replica.warehouse.rows(
        f"SELECT {columns} FROM {replica.warehouse.schema}.{table} WHERE {where} ORDER BY 1, 2"
    )


def in_mysql(replica, table):
    return replica.mysql.rows(f"SELECT id, v FROM {table} ORDER BY id")


def hashed(rows):
    return [(id, hmac.new(SECRET.encode(), v.encode(), "sha256").hexdigest()) for id, v in rows]


def assert_b2e5270_went_on(replica):
    for table in ("orders", "countries", "misdated"):
        assert held(replica, table) == in_mysql(replica, table)
    assert held(replica, "events") == [(1, "v1"), (2, "v2"), *in_mysql(replica, "events")]
    assert held(replica, "people") == hashed(in_mysql(replica, "people"))
    assert held(replica, "orders_deleted", where="TRUE") == [(2, "v2")]
    assert len(held(replica, "_rowferry_status", "table_name, verification", "TRUE")) == 6


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_the_first_run_after_an_upgrade_from_b2e5270(restore, attempt):
    replica = restore(B2E5270)
    succeeds(replica, "run")
    assert_b2e5270_went_on(replica)
    assert {each["outcome"] for each in succeeds(replica, "verify", "--json").json} == {"match"}


@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_the_first_run_after_an_upgrade_from_58c6ac8(restore, attempt):
    """The stored positions are of another server's log, so the `binlog` tables resync."""
    replica = restore(RELEASE_0_2_0)
    results = {}
    for tables, top in RELEASE_0_2_0.configs:
        results |= {each["source"]: each for each in succeeds(replica.configure(tables, top=top), "run", "--json").json}
        assert {each["outcome"] for each in succeeds(replica, "verify", "--json").json} == {"match"}
    assert all(results[f"stored_v7.{table}"]["rows_read"] <= 3 for table in ("orders", "events", "clicks", "log_b"))
    for table in ("orders", "countries", "clicks", "payments", "log_a", "log_b"):
        assert held(replica, table) == in_mysql(replica, table)
    assert held(replica, "events") == [(1, "v1"), (2, "v2"), *in_mysql(replica, "events")]
    assert held(replica, "people") == hashed(row for row in in_mysql(replica, "people") if row[0] != 4)
    assert "note" not in replica.warehouse.columns("people") and "api_token" not in replica.warehouse.columns("log_b")
    assert held(replica, "log_a", where="_rowferry_deleted_at IS NOT NULL") == [(2, "v2")]
    for table in ("carts", "visits"):
        assert held(replica, table) == sorted(in_mysql(replica, f"stored_v7_a.{table}") * 2)
    versions = sorted([(3, "second"), *((id, f"v{id}") for id in range(1, 8))])
    for table, sources in (("orders", 1), ("payments", 1), ("carts", 2)):
        assert held(replica, f"{table}_deleted", where="TRUE") == [(2, "v2")] * sources
        assert held(replica, f"{table}_history", where="TRUE") == sorted(versions * sources)


def test_the_batches_that_58c6ac8_staged_load(restore):
    replica = restore(RELEASE_0_2_0)
    for table in ("orders", "events", "countries", "clicks", "payments"):
        result = replica.load_folder(RELEASE_0_2_0.staged_folder(table), table=table)
        assert (result.outcome, held(replica, table)[-1]) == ("loaded", (7, "v7"))
    assert succeeds(replica, "verify", "-t", "orders", "--next-slice", "--json").json[0]["slice"] == "2/2"


FIRST_COMMANDS = [
    "plan",
    "status",
    "doctor",
    "verify -t orders -t events",
    "verify --repair",
    "backfill --start 2026-01-01 --end 2026-01-07",
    "run -t orders --reload",
    "erase -t orders --key id=2 --yes",
]


@pytest.mark.parametrize("command", FIRST_COMMANDS)
@pytest.mark.parametrize("stored", [B2E5270, RELEASE_0_2_0] if LONG else [B2E5270], ids=lambda each: each.commit)
def test_any_command_may_be_the_first_after_an_upgrade(restore, stored, command):
    done = restore(stored).call(*command.split())
    if command.startswith(("status", "verify")):  # these exit 1, since row 7 is overdue
        assert "orders" in done.out and "failed" not in done.out and not done.err, done.text
    elif command.startswith("erase"):  # which reports the other tables that have the same rows
        holder = "orders" if stored is B2E5270 else "orders_deleted"  # 0.2.0 had already archived the row
        assert done.out.startswith("Erased") and f".{holder}: 1" in done.out and not done.err, done.text
    else:
        assert done.status == 0, done.text


@pytest.mark.parametrize("command", ["run", "status --json", "verify -t orders --next-slice"])
def test_a_query_meets_a_ledger_that_another_process_has_just_migrated(restore, monkeypatch, command):
    replica, rows, migrated = restore(B2E5270), Warehouse.rows, []
    replica.configure({"orders": B2E5270.tables["orders"] | {"verify_slices": 2}}, top=B2E5270.top)

    def migrate_first(self, sql, *rest):
        if "AS origin" in sql and not migrated:
            migrated.append(replica.warehouse.run("ALTER TABLE stored_v1._rowferry_ledger ADD origin VARCHAR(1024)"))
        return rows(self, sql, *rest)

    monkeypatch.setattr(Warehouse, "rows", migrate_first)
    done = replica.call(*command.split())
    assert "orders" in done.out and "ambiguous" not in done.text and not done.err, done.text


def test_many_sources_take_over_a_table_in_the_first_run_after_an_upgrade(restore):
    replica = restore(B2E5270).configure({"orders": {"cursor": "upd"}}, top={"source": {"database": ["stored_v1"]}})
    succeeds(replica, "run", "--adopt")
    assert held(replica, "orders") == in_mysql(replica, "orders")


def test_a_source_that_fails_before_any_migration_is_recorded(restore):
    replica = restore(B2E5270)
    replica.mysql.run("CREATE TABLE fresh (id INT PRIMARY KEY)")
    replica.configure({"fresh": {"cursor": "absent"}}, top={"source": {"database": ["stored_v1"]}})
    assert replica.call("run").status != 0
    assert held(replica, "_rowferry_ledger", "table_name, origin", "kind = 'failure' AND table_name = 'fresh'") == [
        ("fresh", "mysql_default/stored_v1")
    ]


@pytest.mark.skipif(not LONG, reason="set ROWFERRY_LONG=1")
@pytest.mark.parametrize("attempt", ATTEMPTS)
def test_several_processes_start_at_once_after_an_upgrade(restore, attempt):
    replica = restore(B2E5270)
    commands = [("run", "-t", "orders", "-t", "events"), ("run", "-t", "people", "-t", "countries"), ("run",)]
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    processes = [subprocess.Popen(replica.command(*each), **options) for each in commands]
    ends = [(process.communicate()[0], process.returncode) for process in processes]
    assert [text for text, status in ends if status] == []
    assert_b2e5270_went_on(replica)

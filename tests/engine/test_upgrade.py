"""Goes on from targets, a ledger and staged batches that commit b2e5270 itself wrote. Never edit those files.

orders      upsert; row 2 is flagged, and the column `note` was dropped
events      window, with no key; MySQL has purged rows 1 and 2
countries   replace
people      upsert; `v` was masked and `note` excluded after row 2 was flagged, which left clear values
misdated    upsert; one run saw MySQL's clock in 2037, and the next skipped row 8
by_hand     a free-form query
"""

import hmac
from datetime import UTC, datetime, timedelta
from itertools import count

import pytest

from rowferry.errors import OwnershipError
from rowferry.load.batch import Batch
from rowferry.redshift import catalog, tombstones
from rowferry.redshift.session import Target, Warehouse
from rowferry.staging.area import StagingArea
from tests.support.stored import B2E5270, SECRET

pytestmark = pytest.mark.server_matters

NAME = B2E5270.name
ROOT, TABLES, TOP = B2E5270.root, B2E5270.tables, B2E5270.top
staged_folder = B2E5270.staged_folder


@pytest.fixture
def stored(replica, s3, monkeypatch):
    with B2E5270.restored(replica, s3, monkeypatch):
        yield replica


def load_staged(replica, table):
    return replica.load_folder(staged_folder(table), table=table)


@pytest.mark.parametrize("staged_first", [True, False])
@pytest.mark.parametrize(
    ("table", "live", "flagged"),
    [("orders", [1, 3, 4, 5, 6, 7], [2]), ("events", [1, 2, 3, 4, 5, 6, 7], []), ("people", [1, 3, 4, 5, 6, 7], [2])],
)
def test_a_table_goes_on_from_its_mark_with_its_staged_batch(stored, table, live, flagged, staged_first):
    if staged_first:
        assert load_staged(stored, table).outcome == "loaded"
        assert stored.ids(table=table) == live
    assert stored.run(table=table).rows_read == (1 if staged_first else 2)
    assert load_staged(stored, table).outcome == ("already loaded" if staged_first else "loaded")
    assert (stored.ids(table=table), stored.ids(table=table, deleted=True)) == (live, flagged)
    assert stored.verify(table=table).outcome == "match"


@pytest.mark.parametrize("options", [{}, {"history": True}, {"mode": "binlog", "history": True}])
def test_flagged_rows_move_to_the_archive_with_every_value(stored, options):
    columns = "id, v, note, upd, _rowferry_deleted_at"
    before = stored.warehouse.rows(f"SELECT {columns} FROM {NAME}.orders ORDER BY id")
    stored.configure({"orders": TABLES["orders"] | options}, top=TOP).run()
    assert (
        stored.warehouse.rows(f"SELECT {columns} FROM {NAME}.orders_deleted")
        == [row for row in before if row[-1]]
        != []
    )
    after = stored.warehouse.rows(f"SELECT {columns} FROM {NAME}.orders ORDER BY id")
    assert [(id, v) for id, v, *_ in after] == stored.mysql.rows("SELECT id, v FROM orders ORDER BY id")
    assert {row for row in before if not row[-1]} <= set(after) and stored.verify().outcome == "match"


def test_flagged_rows_stay_for_those_who_ask(stored):
    stored.configure(TABLES, top=TOP | {"defaults": {"deletes": "flag"}}).run()
    assert stored.warehouse.rows(f"SELECT id FROM {NAME}.orders WHERE _rowferry_deleted_at IS NOT NULL") == [(2,)]
    assert not stored.warehouse.columns("orders_deleted")


def test_a_staged_replacement_and_a_staged_query_load(stored):
    load_staged(stored, "countries")
    assert stored.rows("id, v", table="countries")[0] == (1, "new")
    area, target = StagingArea(stored.servers.bucket, f"{ROOT}/by_hand"), Target(NAME, "by_hand")
    later = stored.extract_query(f"SELECT id, v FROM {NAME}.countries WHERE id = 4", area=area)
    for batch in (later, Batch.open(area, staged_folder("by_hand"))):
        stored.load_query(batch, "upsert", target="by_hand", key=["id"])
    assert stored.warehouse.rows(f"SELECT id FROM {target.sql} ORDER BY 1") == [(1,), (2,), (3,), (4,)]


def test_status_reads_the_old_ledger_and_knows_the_dropped_column(stored):
    tables = stored.call("status", "--json").json["tables"]
    assert [(each["rows"], each["dropped_columns"]) for each in tables] == [
        (5, ["note"]),
        *((rows, []) for rows in (6, 6, 5, 7)),
    ]
    assert stored.run(table="orders").dropped_columns == ("note",)
    assert stored.rows("id, note", table="orders")[0] == (1, "note 1")


def test_the_last_source_to_load_a_table_owns_it(stored):
    with pytest.raises(OwnershipError, match=f"copy of {NAME}.orders"):
        stored.configure({"misdated": {"target": "orders"}}, top=TOP).run()


def test_values_that_a_later_mask_had_left_in_clear_are_hidden(stored):
    assert "hide column v" in stored.call("plan", "-t", "people").out
    stored.run(table="people")
    both = " UNION ALL ".join(f"SELECT id, v, note FROM {NAME}.{table}" for table in ("people", "people_deleted"))
    assert stored.warehouse.rows(f"SELECT v, note FROM ({both}) AS rows ORDER BY id") == [
        (hmac.new(SECRET.encode(), f"v{id}".encode(), "sha256").hexdigest(), None) for id in range(1, 8)
    ]


def test_a_table_that_a_wrong_clock_had_harmed_is_mended(stored):
    stored.mysql.run("UPDATE misdated SET v = 'changed' WHERE id = 6")
    stored.run(table="misdated")
    assert stored.rows("id, v", table="misdated") == stored.mysql.rows("SELECT id, v FROM misdated ORDER BY id")
    assert stored.run(table="misdated").read_from == datetime(2026, 1, 7, 23, tzinfo=UTC)
    times = stored.warehouse.rows(
        f"SELECT MAX(_rowferry_read_at) FROM {NAME}.misdated UNION SELECT MAX(fresh_as_of) FROM {NAME}._rowferry_status"
    )
    assert max(times)[0].replace(tzinfo=UTC) <= datetime.now(UTC)


def test_a_day_that_was_claimed_in_the_old_form_is_still_left_alone(stored):
    stored.mysql.run("INSERT INTO events VALUES (99, 'came and went', NULL, '2026-01-06 13:00:00')")
    early = stored.extract("2026-01-06", table="events")
    stored.load(early.but(read_at=datetime(2026, 2, 1, tzinfo=UTC)), table="events")
    assert stored.ids(table="events") == [1, 2, 3, 4, 5, 6]


def test_old_tombstones_are_pruned_and_a_batch_that_was_staged_after_them_still_loads(stored, monkeypatch):
    monkeypatch.setattr(tombstones, "LIFETIME", timedelta(0))
    stored.run(table="orders")
    assert stored.warehouse.rows(f"SELECT claim FROM {NAME}._rowferry_lock_orders") == [(None,)]
    assert load_staged(stored, "orders").outcome == "loaded"
    assert stored.verify(table="orders").outcome == "match"


def ledger_of(replica):
    """Its version, and its entries."""
    with replica.servers.warehouse() as warehouse:
        comment = catalog.comment_on(warehouse, Target(NAME, "_rowferry_ledger"))
    return comment, replica.warehouse.rows(f"SELECT * FROM {NAME}._rowferry_ledger ORDER BY finished_at, sequence")


def view_is_current(replica):
    sql = "SELECT definition FROM pg_views WHERE schemaname = %s AND viewname = '_rowferry_status'"
    return "freshness" in replica.warehouse.rows(sql, [NAME])[0][0]


def test_only_a_load_migrates_the_ledger_and_it_changes_no_entry(stored, sql_log):
    _, entries = before = ledger_of(stored)
    planned = stored.call("plan", "-t", "orders", "--json").json[0]["set_up_sql"]
    stored.call("status")
    assert (ledger_of(stored), view_is_current(stored)) == (before, False)
    stored.run(table="orders")
    assert planned and [sql for sql in sql_log.redshift if sql.startswith(("COMMENT", "CREATE OR", "ALTER"))] == planned
    version, now = ledger_of(stored)
    assert (version, view_is_current(stored)) == ("rowferry format 8", True)
    assert [entry for entry in now if entry[0] == 1] == [(*entry, *[None] * 4) for entry in entries]  # new columns
    sql_log.clear()
    stored.run(table="events")
    assert not any(sql.startswith("COMMENT") for sql in sql_log.redshift)


@pytest.mark.parametrize(("dying_at", "version"), [(1, ""), (2, "rowferry format 4")])
def test_a_migration_that_is_killed_goes_on_from_its_last_step(stored, monkeypatch, dying_at, version):
    execute, steps = Warehouse.execute, count(1)

    def execute_then_die(self, sql, *rest):
        changed = execute(self, sql, *rest)
        if sql.startswith("COMMENT") and next(steps) == dying_at:
            raise KeyboardInterrupt
        return changed

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Warehouse, "execute", execute_then_die)
        stored.run(table="orders")
    assert (ledger_of(stored.reopen())[0], view_is_current(stored)) == (version, False)
    assert stored.run(table="orders").rows_read == 2
    assert (ledger_of(stored)[0], view_is_current(stored)) == ("rowferry format 8", True)


def test_migrations_are_repeated_without_harm_when_someone_changes_the_comment(stored):
    stored.run(table="orders")
    stored.warehouse.run(f"COMMENT ON TABLE {NAME}._rowferry_ledger IS 'Ask the data team'")
    assert stored.load(stored.extract(table="orders"), table="orders").rows_read == 1
    assert ledger_of(stored)[0] == "rowferry format 8"


def test_a_user_who_does_not_own_the_ledger_loads_without_migrating_it(stored, loader):
    stored.warehouse.run(
        f"GRANT USAGE, CREATE ON SCHEMA {NAME} TO {loader.name};"
        f"GRANT ALL ON ALL TABLES IN SCHEMA {NAME} TO {loader.name}"
    )
    assert stored.call("run", "-t", "orders", env=loader.env).status == 0
    assert (ledger_of(stored)[0], 7 in stored.ids(table="orders")) == ("", True)


def test_a_load_that_an_earlier_release_has_under_way_finds_that_the_table_has_changed(stored):
    """That release commits only if the control table still has the head that it read."""
    sql = f"SELECT head FROM {stored.warehouse.schema}._rowferry_lock_orders WHERE head IS NOT NULL"
    before = stored.warehouse.rows(sql)
    load_staged(stored, "orders")
    assert len(after := stored.warehouse.rows(sql)) == 1 and after != before

"""`erase` searches the old names under `renamed`, and takes no row of somebody who once had the number."""

import pytest

from tests.takeover.migrations import alter, delete
from tests.takeover.old_tools import MODES, UPD

UPSERT = MODES["upsert"]


@pytest.fixture
def loaded(replica):
    def start(mode="upsert", **options):
        replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, visits INT, email VARCHAR(20))")
        replica.mysql.run("INSERT INTO t VALUES " + ", ".join(f"(DEFAULT, {n}, {n}, '{n}@x')" for n in range(30)))
        replica.configure(**MODES[mode], **options).capture()

    return start


def erase(replica, key, *options):
    return replica.call("erase", "-t", "t", f"--key={key}", "--yes", *options)


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize("value", ["visits + 1", "visits + (id IN (4, 5))"], ids=["all changed", "some changed"])
def test_erase_spares_a_row_that_had_the_number_only_under_the_old_name(replica, loaded, mode, value):
    loaded(mode)
    alter(replica, f"ADD number INT NOT NULL; UPDATE t SET number = {value}", "DROP visits")
    replica.configure(**MODES[mode], renamed={"visits": "number"}).capture()
    delete(replica, "id IN (4, 5)")
    assert erase(replica, "number=5").status == 0
    assert replica.warehouse.rows(f"SELECT id FROM {replica.companion('deleted')}") == [(5,)]


@pytest.mark.parametrize("is_deleted_first", [False, True])
def test_a_renumbering_costs_nobody_else_their_history(replica, loaded, is_deleted_first):
    loaded(history=True)
    if is_deleted_first:
        delete(replica, "id = 20")
    alter(replica, "ADD number INT; UPDATE t SET number = visits + 1", "DROP visits")
    replica.configure(**UPSERT, history=True, renamed={"visits": "number"}).capture()
    delete(replica, "id = 4")
    versions = f"SELECT id, visits, number FROM {replica.companion('history')} WHERE id IN (4, 5) ORDER BY 1, 2, 3"
    others = [row for row in replica.warehouse.rows(versions) if row[0] == 5]
    erased = erase(replica, "number=5", "--past")
    assert (erased.status, "may have as 'visits'" in erased.text) == (is_deleted_first, is_deleted_first)
    assert others[1:] and replica.warehouse.rows(versions) == others


@pytest.mark.parametrize("stage", ["both are there", "no load has seen the drop", "it has another target"])
def test_erase_searches_the_old_name_at_each_stage_of_a_move(replica, loaded, stage):
    loaded()
    delete(replica, "id IN (3, 4)")
    alter(replica, "ADD contact VARCHAR(20); UPDATE t SET contact = UPPER(email)")
    entry, archive = UPSERT | {"renamed": {"email": "contact"}}, replica.companion("deleted")
    if stage != "both are there":
        replica.mysql.run("ALTER TABLE t DROP email")
    replica.configure(**entry)
    if stage == "it has another target":
        replica.capture()
        replica.configure(**entry, target="later").capture()
    assert erase(replica, "contact=3@x").status == 0
    assert replica.warehouse.rows(f"SELECT id, email FROM {archive}") == [(4, "4@x")]

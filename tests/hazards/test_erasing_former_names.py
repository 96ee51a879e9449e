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
    erased, is_in_doubt = erase(replica, "number=5"), value != "visits + 1"
    assert (erased.status, "with --key id=5." in erased.text) == (is_in_doubt, is_in_doubt)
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


@pytest.mark.parametrize("value", ["visits + 1", "visits + (id IN (4, 5))"], ids=["all changed", "some changed"])
def test_hashed_numbers_are_told_apart_as_those_in_clear_are(replica, loaded, monkeypatch, value):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret that is long enough")
    loaded(mask={"visits": "hash"})
    replica.mysql.run("ALTER TABLE t ADD number INT NOT NULL")
    replica.configure(**UPSERT, mask={"visits": "hash", "number": "hash"}, renamed={"visits": "number"}).capture()
    delete(replica, "id = 9")
    alter(replica, f"COMMENT 'x'; UPDATE t SET number = {value}", "DROP visits")
    delete(replica, "id IN (4, 5)")
    erased = [erase(replica, f"number={each}") for each in (5, 9)]
    left = replica.warehouse.rows(f"SELECT id FROM {replica.companion('deleted')} ORDER BY id")
    if value == "visits + 1":
        assert left == [(5,), (9,)] and "may have as 'visits'" in erased[0].text
    else:
        assert left == [(5,)] and [each.status for each in erased] == [1, 0]


def test_the_old_name_finds_a_row_that_has_only_the_new_one(replica, loaded):
    loaded()
    alter(replica, "ADD contact VARCHAR(20); INSERT INTO t (id, contact) VALUES (99, 'new@x')")
    replica.configure(**UPSERT, renamed={"email": "contact"}).capture()
    delete(replica, "id IN (3, 99)")
    assert erase(replica, "email=new@x").status == 0
    assert replica.warehouse.rows(f"SELECT id FROM {replica.companion('deleted')}") == [(3,)]


@pytest.mark.parametrize("key", ["", "PRIMARY KEY"])
@pytest.mark.parametrize("type", ["INT", "VARCHAR(20)"])
def test_a_row_that_mysql_has_under_the_old_name_is_refused(replica, key, type):
    replica.mysql.run(f"CREATE TABLE t (id INT {key}, was {type}); INSERT INTO t VALUES (1, 10), (2, 20)")
    replica.configure(mode="binlog").capture()
    alter(replica, f"ADD number {type} NOT NULL")
    replica.configure(mode="binlog", renamed={"was": "number"}).capture()
    assert "still has the row" in erase(replica, "number=10").text
    assert replica.ids() == [1, 2]


@pytest.fixture
def customers(replica):
    replica.mysql.run(f"CREATE TABLE c ({UPD}, id INT PRIMARY KEY); INSERT INTO c (id) VALUES (1), (2), (5), (7)")
    return lambda: replica.call("erase", "-t", "c", "--key=id=5", "--yes")


@pytest.mark.parametrize("is_dropped", [False, True])
@pytest.mark.parametrize("is_deleted", [False, True])
def test_an_order_that_passed_to_another_customer_keeps_their_versions(replica, customers, is_dropped, is_deleted):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, user_id INT); INSERT INTO t SELECT *, id FROM c")
    entry = UPSERT | {"history": True}
    replica.configure({"t": entry, "c": entry}).capture()
    alter(replica, "ADD owner INT, ADD FOREIGN KEY (owner) REFERENCES c (id); UPDATE t SET owner = user_id")
    if is_dropped:
        alter(replica, "DROP user_id")
    replica.mysql.run("UPDATE t SET owner = 7 WHERE id = 5; DELETE FROM c WHERE id = 5")
    replica.configure({"t": entry | {"renamed": {"user_id": "owner"}}, "c": entry}).capture()
    if is_deleted:
        replica.mysql.run("DELETE FROM t WHERE id = 5")
    assert customers().status == 0
    stale = None if is_dropped else 5  # while MySQL has the column, our copy stays as MySQL is
    for table in (replica.target(), replica.companion("history")):
        assert replica.warehouse.rows(f"SELECT user_id, owner FROM {table} WHERE id = 5") == [(stale, 7)]


def test_a_line_under_defaults_does_not_join_two_columns_that_a_table_always_had(replica, customers):
    replica.mysql.run(
        f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, user_id INT, owner INT, FOREIGN KEY (owner) REFERENCES c (id));"
        "INSERT INTO t (id, user_id, owner) VALUES (1, 5, 1), (2, 5, 2), (3, 5, 5), (4, 5, NULL)"
    )
    replica.configure({"t": UPSERT, "c": UPSERT}, top={"defaults": {"renamed": {"user_id": "owner"}}}).capture()
    replica.mysql.run("DELETE FROM t WHERE id > 2; DELETE FROM c WHERE id = 5")
    erased = customers()
    assert (erased.status, "may have as 'user_id'" in erased.text, replica.ids()) == (1, True, [1, 2, 4])


SOME_RENUMBERED = "UPDATE t SET number = CASE id WHEN 4 THEN 5 WHEN 5 THEN 900 ELSE visits END"


def archived(replica):
    return [id for (id,) in replica.warehouse.rows(f"SELECT id FROM {replica.companion('deleted')} ORDER BY id")]


def test_the_named_column_decides_while_mysql_has_both(replica, loaded):
    loaded()
    alter(replica, f"ADD number INT; {SOME_RENUMBERED}")
    replica.configure(**UPSERT, renamed={"visits": "number"}).capture()
    delete(replica, "id IN (4, 5)")
    assert (erase(replica, "visits=5").status, archived(replica)) == (1, [4])


def test_the_row_that_had_the_number_before_keeps_that(replica, loaded):
    loaded()
    alter(replica, f"ADD number INT; {SOME_RENUMBERED}", "DROP visits")
    replica.configure(**UPSERT, renamed={"visits": "number"}).capture()
    delete(replica, "id = 4")
    assert (erase(replica, "number=5").status, archived(replica)) == (1, [])
    assert replica.warehouse.rows(f"SELECT visits FROM {replica.target()} WHERE id = 5") == [(5,)]


@pytest.mark.parametrize("past", ["history", "an old target", "the log"])
def test_a_row_whose_past_has_the_number_under_the_old_name_is_spared_and_named(replica, loaded, past):
    mode, options = "binlog" if past == "the log" else "upsert", {"history": past == "history"}
    loaded(mode, **options)
    entry = MODES[mode] | options | ({"target": "later"} if past == "an old target" else {})
    replica.configure(**entry).capture()
    alter(replica, "ADD number INT")
    replica.configure(**entry, renamed={"visits": "number"}).capture()
    replica.mysql.run(SOME_RENUMBERED)
    if past == "the log":
        replica.mysql.run("DELETE FROM t WHERE id IN (4, 5)")
    else:
        replica.capture()
        delete(replica, "id IN (4, 5)")
    erased = erase(replica, "number=5")
    assert (erased.status, "with --key id=5." in erased.text, archived(replica)) == (1, True, [5])
    if past == "history":
        versions = replica.warehouse.rows(f"SELECT id, visits, number FROM {replica.companion('history')}")
        assert {row for row in versions if row[0] in (4, 5)} == {(5, 5, None), (5, 5, 900)}


@pytest.mark.parametrize(("hashed", "clear"), [("visits", "number"), ("number", "visits")])
def test_a_renumbering_is_noticed_if_one_name_is_hashed(replica, loaded, monkeypatch, hashed, clear):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret that is long enough")
    loaded()
    replica.mysql.run("ALTER TABLE t ADD number INT; UPDATE t SET number = visits + 1")
    replica.configure(**UPSERT, mask={hashed: "hash"}, include=[clear], renamed={"visits": "number"}).capture()
    delete(replica, "id IN (4, 5)")
    erase(replica, "number=5")
    assert archived(replica) == [5]


def test_a_sure_name_does_not_silence_the_doubt_about_an_earlier_one(replica, loaded):
    loaded()
    delete(replica, "id = 20")
    alter(replica, "ADD mid INT; UPDATE t SET mid = visits + 1000", "DROP visits", "RENAME COLUMN mid TO number")
    replica.configure(**UPSERT, renamed={"visits": "mid", "mid": "number"}).capture()
    erased = erase(replica, "number=1020")
    assert (erased.status, "may have as 'visits'" in erased.text) == (1, True)


@pytest.mark.parametrize(("key", "other"), [("email=b@x", "contact"), ("contact=a@x", "email")])
def test_it_says_so_if_no_row_has_both_names_since_the_first_load(replica, key, other):
    replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, email TEXT, contact TEXT)")
    replica.mysql.run("INSERT INTO t (id, email, contact) VALUES (1, 'a@x', NULL), (2, NULL, 'b@x')")
    replica.configure(**UPSERT, renamed={"email": "contact"}).capture()
    delete(replica, "TRUE")
    erased = erase(replica, key)
    assert (erased.status, f"may have as '{other}'" in erased.text) == (1, True)


@pytest.mark.parametrize("name", ["email", "contact"])
def test_a_window_table_with_no_key_keeps_the_row_that_mysql_has_under_the_old_name(replica, name):
    replica.mysql.run("CREATE TABLE t (at DATETIME, id INT, email VARCHAR(20))")
    replica.mysql.run("INSERT INTO t VALUES (NOW() - INTERVAL 20 DAY, 1, 'a@x'), (NOW() - INTERVAL 9 DAY, 2, 'b@x')")
    replica.configure(mode="window", cursor="at").capture()
    alter(replica, "ADD contact VARCHAR(20)")
    replica.configure(mode="window", cursor="at", renamed={"email": "contact"}).capture()
    assert (erase(replica, f"{name}=a@x", "--past").status, replica.ids()) == (0, [1, 2])


def test_a_foreign_key_on_the_old_name_reaches_a_row_that_has_only_the_new_one(replica, customers):
    replica.mysql.run(
        f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, user_id INT, FOREIGN KEY (user_id) REFERENCES c (id));"
        "INSERT INTO t SELECT *, id FROM c"
    )
    replica.configure({"t": UPSERT, "c": UPSERT}).capture()
    alter(replica, "ADD owner INT; UPDATE t SET owner = user_id; INSERT INTO t (id, owner) VALUES (9, 5)")
    replica.configure({"t": UPSERT | {"renamed": {"user_id": "owner"}}, "c": UPSERT}).capture()
    replica.mysql.run("DELETE FROM t WHERE owner = 5; DELETE FROM c WHERE id = 5")
    assert (customers().status, replica.ids()) == (0, [1, 2, 7])


@pytest.mark.parametrize("type", ["INT", "CHAR(36)"])
def test_a_deleted_order_that_had_passed_on_keeps_its_items_and_loses_the_old_reference(replica, type):
    replica.mysql.run(
        f"CREATE TABLE c (id {type} PRIMARY KEY); INSERT INTO c VALUES (1), (5), (7);"
        f"CREATE TABLE t (id INT PRIMARY KEY, user_id {type}); INSERT INTO t VALUES (1, 1), (2, 5);"
        "CREATE TABLE i (id INT PRIMARY KEY, t INT, FOREIGN KEY (t) REFERENCES t (id)); INSERT INTO i VALUES (1, 2)"
    )
    tables = dict.fromkeys("tci", MODES["binlog"])
    replica.configure(tables).capture()
    alter(replica, f"ADD owner {type}, ADD FOREIGN KEY (owner) REFERENCES c (id); UPDATE t SET owner = user_id")
    replica.configure(tables | {"t": MODES["binlog"] | {"renamed": {"user_id": "owner"}}}).capture()
    replica.mysql.run("UPDATE t SET owner = 7 WHERE id = 2; DELETE FROM i; DELETE FROM t WHERE id = 2")
    replica.mysql.run("DELETE FROM c WHERE id = 5")
    replica.capture()
    assert replica.call("erase", "-t", "c", "--key=id=5", "--yes").status == 0
    assert replica.warehouse.rows(f"SELECT id, user_id FROM {replica.companion('deleted', 't')}") == [(2, None)]
    assert replica.warehouse.rows(f"SELECT id FROM {replica.companion('deleted', 'i')}") == [(1,)]


def test_a_number_that_was_anonymised_after_its_rename_is_pointed_to(replica, loaded):
    loaded()
    alter(replica, "RENAME COLUMN visits TO number", "COMMENT 'x'; UPDATE t SET number = 999 WHERE id = 5")
    erased = erase(replica, "number=5", "--past")
    assert (erased.status, "with --key id=5." in erased.text) == (1, True)
    assert erase(replica, "id=5", "--past").status == 0
    assert replica.warehouse.rows(f"SELECT visits, number FROM {replica.target()} WHERE id = 5") == [(None, 999)]


def test_a_row_is_still_the_persons_if_catching_up_overwrites_its_number(replica, loaded):
    loaded("binlog")
    alter(replica, "ADD number INT; UPDATE t SET number = visits", "DROP visits")
    replica.configure(mode="binlog", renamed={"visits": "number"}).capture()
    replica.mysql.run("UPDATE t SET number = 999 WHERE id = 5")
    assert erase(replica, "number=5", "--past").status == 0
    assert replica.warehouse.rows(f"SELECT visits, number FROM {replica.target()} WHERE id = 5") == [(None, 999)]

"""Where `erase` may leave a person's values behind, it says so. Elsewhere it succeeds."""

import json

import pytest

from rowferry.redshift.ledger_format import LEDGER
from tests.hazards.test_erasure import ANN, HISTORY, MODES, SHOP, TABLES, UPD, Shop

PEOPLE = f"""
CREATE TABLE t (id INT PRIMARY KEY, name VARCHAR(20), email VARCHAR(20), city VARCHAR(20), {UPD});
INSERT INTO t (id, name, email, city) VALUES
    (5, 'ann-name', 'ann-mail', 'Oslo'), (6, 'bob-name', 'bob-mail', 'Oslo'), (7, 'cy-name', 'cy-mail', 'Oslo')"""
RENUMBER = "UPDATE t SET id = 500, upd = NOW() WHERE id = 5"
NEW_KEY = "-t", "t", "--key", "id=500"


@pytest.fixture
def shop(replica, s3, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret of sixteen or more")
    return Shop(replica, s3)


@pytest.mark.parametrize(
    "options",
    [MODES["binlog"], MODES["upsert"], MODES["replace"] | {"history": True}, MODES["binlog"] | {"deletes": "flag"}],
    ids=["archived", "not yet noticed", "in the history", "flagged"],
)
def test_a_row_under_an_earlier_key_is_named(shop, options):
    shop.start(PEOPLE, ["t"], **options).change(RENUMBER)
    shop.run().change("UPDATE t SET email = 'ann-new' WHERE id = 500; DELETE FROM t WHERE id IN (7, 500)")
    (gap,) = shop.erase_partly(*NEW_KEY)
    assert "--key id=5." in gap
    shop.erase("-t", "t", "--key", "id=5")
    assert "cy-name" in shop.stored()
    shop.assert_forgotten()


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
def test_past_sees_an_earlier_key_before_it_overwrites_the_values_that_show_it(shop, mode):
    shop.start(PEOPLE, ["t"], **MODES[mode]).change(RENUMBER)
    shop.run().change("UPDATE t SET name = NULL, email = NULL WHERE id = 500")
    assert "--key id=5." in shop.erase_partly(*NEW_KEY, "--past")[0]


def test_an_earlier_key_that_is_hashed_is_not_shown(shop):
    shop.start(PEOPLE, {"t": {"mask": {"id": "hash", "email": "hash"}}}, mode="binlog").change(RENUMBER)
    shop.change("DELETE FROM t WHERE id = 500")
    assert "--key name=VALUE" in shop.erase_partly(*NEW_KEY)[0]
    shop.erase("-t", "t", "--key", "name=ann-name")
    shop.assert_forgotten()


def test_a_unique_value_alone_shows_an_earlier_key(shop):
    shop.start(f"{PEOPLE}; ALTER TABLE t ADD UNIQUE (email)", ["t"], mode="binlog")
    shop.change("UPDATE t SET id = 500, name = 'ann-wed', city = 'Bergen' WHERE id = 5; DELETE FROM t WHERE id = 500")
    assert "--key id=5." in shop.erase_partly(*NEW_KEY)[0]


def test_a_namesake_whom_mysql_has_is_no_earlier_key(shop):
    shop.start(f"{PEOPLE}; UPDATE t SET name = 'Smith' WHERE id < 7", ["t"], mode="binlog")
    shop.change("DELETE FROM t WHERE id <> 6")
    shop.erase("-t", "t", "--key", "id=5")


@pytest.mark.parametrize(
    ("key", "options"), [("CONCAT('user', {})", []), ("MD5({})", ["--past"])], ids=["deleted", "anonymised"]
)
def test_people_who_come_and_go_in_one_run_are_not_taken_for_each_other(shop, key, options):
    ann, bob = key.format(1), key.format(2)
    table = f"CREATE TABLE t (id VARCHAR(36) PRIMARY KEY, name TEXT); INSERT INTO t VALUES ({bob}, 'bob-1'), ('c', '')"
    shop.start(table, ["t"], mode="replace", history=True)
    shop.change(f"INSERT INTO t VALUES ({ann}, 'ann-1'); DELETE FROM t WHERE id = {bob}")
    shop.run().change(f"{'UPDATE t SET name = NULL' if options else 'DELETE FROM t'} WHERE id = {ann}")
    shop.erase("-t", "t", "--key", f"id={shop.replica.mysql.rows(f'SELECT {ann}')[0][0]}", *options)
    shop.assert_forgotten()


@pytest.mark.parametrize(("history", "has_run"), [(True, True), (False, False)])
def test_a_child_that_was_set_to_null_and_then_deleted_goes_with_its_children(shop, history, has_run):
    shop.start(action="SET NULL", mode="binlog", history=history).change("DELETE FROM customers WHERE id = 5")
    if has_run:
        shop.run()
    shop.change("UPDATE orders SET note = 'ann-closed' WHERE id = 50; DELETE FROM orders WHERE id = 50")
    shop.erase(*ANN)
    shop.assert_forgotten()


def test_the_copies_that_no_foreign_key_leads_to_are_listed(shop):
    others = "CREATE TABLE notes (customer_id INT); CREATE VIEW rates AS SELECT 1 AS id, 2 AS rate"
    shop.start(f"{SHOP.format(action='CASCADE')}; {others}", [*TABLES, "notes", "rates"], mode="replace")
    shop.change("DELETE FROM customers WHERE id = 5")
    schema = shop.replica.warehouse.schema
    assert f"{schema}.notes, {schema}.rates" in shop.replica.call("erase", *ANN).out
    assert shop.erase(*ANN)["not_linked"] == [f"{schema}.notes", f"{schema}.rates"]


@pytest.mark.parametrize("columns", ["id, email", "id AS customer_id"])
def test_a_view_that_may_show_the_person_is_reported(shop, columns):
    view = f"CREATE VIEW v AS SELECT {columns} FROM customers"
    shop.start(f"{SHOP.format(action='CASCADE')}; {view}", ["customers", "v"], mode="replace")
    shop.change("DELETE FROM customers WHERE id = 5")
    assert shop.replica.call("erase", *ANN).status == 0
    assert "--table v" in shop.erase_partly(*ANN)[0]


def test_the_copy_in_a_schema_that_the_config_has_left_is_reported_until_it_is_erased(shop):
    schema = shop.start().replica.warehouse.schema
    moved = {"defaults": MODES["binlog"], "target": {"schema": f"{schema}_new"}}
    shop.change("DELETE FROM customers WHERE id = 5")
    try:
        shop.replica.configure(dict.fromkeys(TABLES), top=moved)
        assert f"`target.schema` set to {schema}." in shop.run().erase_partly(*ANN)[0]
        shop.configure(TABLES, **HISTORY).erase(*ANN)
        shop.assert_forgotten()
        shop.replica.configure(dict.fromkeys(TABLES), top=moved)
        shop.erase(*ANN)
    finally:
        shop.replica.warehouse.run(f"DROP SCHEMA IF EXISTS {schema}_new CASCADE")


def test_a_value_that_mysql_takes_for_the_named_one_is_reported(shop):
    shop.start(f"{PEOPLE}; ALTER TABLE t MODIFY name VARCHAR(20) COLLATE utf8mb4_bin", ["t"], mode="binlog")
    shop.change("DELETE FROM t WHERE id = 5")
    assert "letter case" in shop.erase_partly("-t", "t", "--key", "email=Ann-Mail")[0]
    done = shop.replica.call("erase", "-t", "t", "--key", "name=Ann-Name", "--yes")
    assert (done.status, done.out.splitlines()[0]) == (0, "Found nothing to erase:")
    shop.erase("-t", "t", "--key", "email=Ann-Mail", "--key", "email=ann-mail")
    shop.assert_forgotten()


def test_past_reports_a_key_that_a_polled_copy_has_never_had(shop):
    shop.start(PEOPLE, ["t"], **MODES["upsert"]).change("UPDATE t SET id = 500, name = '', email = '' WHERE id = 5")
    assert "had another key" in shop.erase_partly(*NEW_KEY, "--past")[0]
    shop.erase(*NEW_KEY, "--key", "id=5", "--past")
    shop.assert_forgotten()


def test_an_original_under_a_former_prefix_is_named(shop):
    options = {"mode": "binlog", "on_unfit": "set_aside"}
    table = "CREATE TABLE t (id INT PRIMARY KEY, cv MEDIUMTEXT); INSERT INTO t VALUES (5, REPEAT('a', 70000)), (6, '')"
    shop.start(table, ["t"], **options).change("DELETE FROM t WHERE id = 5")
    ((note,),) = shop.rows("t", "MAX(_rowferry_set_aside)")
    shop.replica.configure(top={"staging": {"prefix": "other"}}, **options)
    assert json.loads(note)["cv"]["original"] in shop.erase_partly("-t", "t", "--key", "id=5")[0]


DEEP_SHOP = """
CREATE TABLE customers (id INT PRIMARY KEY, email VARCHAR(40));
CREATE TABLE orders (
    id INT PRIMARY KEY, customer_id INT, FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE
);
CREATE TABLE items (
    id INT PRIMARY KEY, order_id INT, code INT UNIQUE, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE
);
CREATE TABLE parts (
    id INT PRIMARY KEY, code INT, note VARCHAR(40), FOREIGN KEY (code) REFERENCES items (code) ON DELETE CASCADE
);
INSERT INTO customers VALUES (5, 'ann-mail'), (6, 'bob-mail');
INSERT INTO orders VALUES (50, 5), (51, 5);
INSERT INTO items VALUES (1, 50, 101), (2, 50, 102), (3, 51, 103);
INSERT INTO parts VALUES (1, 101, 'bob-1'), (2, 102, 'bob-2'), (3, 103, 'ann-3')"""
DEEP_TABLES = dict.fromkeys([*TABLES, "parts"])
GIVE_AWAY = "UPDATE orders SET customer_id = 6 WHERE id = 50"


@pytest.mark.parametrize("history", [False, True])
@pytest.mark.parametrize(
    ("change", "archived"),
    [
        (f"{GIVE_AWAY}; DELETE FROM orders WHERE id = 50", [(1,), (2,)]),
        (f"BEGIN; {GIVE_AWAY}; DELETE FROM orders WHERE id = 50; COMMIT", [(1,), (2,)]),
        (f"{GIVE_AWAY}; DELETE FROM items WHERE id = 1", [(1,)]),
    ],
    ids=["deleted", "deleted at once", "live"],
)
def test_an_order_that_has_passed_on_since_the_last_run_keeps_all_below_it(shop, change, archived, history):
    shop.start(DEEP_SHOP, DEEP_TABLES, mode="binlog", history=history)
    shop.change(f"{change}; DELETE FROM customers WHERE id = 5")
    shop.erase(*ANN)
    assert shop.rows("items_deleted", "id") == shop.rows("parts_deleted", "id") == archived
    if history:
        assert shop.rows("items_history", "id") == shop.rows("parts_history", "id") == [(1,), (2,)]
        assert (50, 5) not in shop.rows("orders_history", "id, customer_id")
    shop.assert_forgotten()


def test_items_that_catching_up_removes_lead_further_only_from_an_order_that_is_still_the_persons(shop):
    shop.start(DEEP_SHOP, DEEP_TABLES | {"items": {"deletes": "remove"}}, mode="binlog")
    shop.change(f"{GIVE_AWAY}; DELETE FROM orders WHERE id = 50; DELETE FROM customers WHERE id = 5")
    shop.erase(*ANN)
    assert shop.rows("parts_deleted", "note") == [("bob-1",), ("bob-2",)]


def test_a_chain_of_parents_that_catching_up_removes_still_leads_to_its_end(shop):
    by_email = """CREATE TABLE mails (
        id INT PRIMARY KEY, email VARCHAR(40), FOREIGN KEY (email) REFERENCES customers (email) ON DELETE CASCADE
    ); INSERT INTO mails VALUES (1, 'ann-mail'), (2, 'bob-mail')"""
    tables = DEEP_TABLES | {"mails": None} | {name: {"deletes": "remove"} for name in TABLES}
    shop.start(f"{DEEP_SHOP}; ALTER TABLE customers ADD UNIQUE (email); {by_email}", tables, mode="binlog")
    shop.change("DELETE FROM customers WHERE id = 5")
    shop.erase(*ANN)
    assert shop.rows("parts_deleted", "id") == shop.rows("mails_deleted", "id") == []


@pytest.mark.parametrize(
    ("barred", "privilege"),
    [("customers", "ALL"), ("customers_history", "ALL"), ("customers", "SELECT"), (LEDGER, "SELECT")],
)
def test_a_copy_in_a_former_schema_that_the_login_cannot_read_is_reported(shop, loader, barred, privilege):
    warehouse = shop.start(tables=["customers"], **MODES["replace"], history=True).replica.warehouse
    old, new = warehouse.schema, f"{warehouse.schema}_new"
    shop.change("DELETE FROM customers WHERE id = 5")
    shop.replica.configure({"customers": MODES["replace"]}, top={"target": {"schema": new}})
    try:
        warehouse.run(
            f"CREATE SCHEMA {new}; GRANT ALL ON SCHEMA {new} TO {loader.name};"
            f"GRANT USAGE ON SCHEMA {old} TO {loader.name}; GRANT ALL ON ALL TABLES IN SCHEMA {old} TO {loader.name};"
            f"REVOKE {privilege} ON {old}.{barred} FROM {loader.name}"
        )
        assert shop.replica.call("run", env=loader.env).status == 0
        done = shop.replica.call("erase", "-t", "customers", "--key", "id=7", "--yes", "--json", env=loader.env)
        gaps = [f"the schema {old}" in each and "may not read" in each for each in done.json["not_searched"]]
        assert (done.status, gaps) == ((0, []) if barred == LEDGER else (1, [True])), done.text
    finally:
        warehouse.run(f"DROP SCHEMA IF EXISTS {new} CASCADE")

"""What the loader assumes when it changes a table, or stops a statement."""

import threading
import time
from contextlib import suppress

import pytest
import redshift_connector

from rowferry.load.temporary import exact_terms
from rowferry.model.types import WarehouseType, varchar
from rowferry.redshift import catalog
from rowferry.redshift.session import Target
from tests.support.databases import unique_name


@pytest.fixture
def t(warehouse):
    return Target(warehouse.schema, "t")


@pytest.mark.parametrize("key", ["DISTKEY", "SORTKEY"])
def test_a_text_key_cannot_be_resized_but_can_be_swapped(warehouse, t, key):
    warehouse.run(f"CREATE TABLE t (v VARCHAR(2) ENCODE ZSTD) {key} (v); INSERT INTO t VALUES ('a')")
    with pytest.raises(redshift_connector.Error, match="unexpected dependency"):
        warehouse.run("ALTER TABLE t ALTER COLUMN v TYPE VARCHAR(9)")
    warehouse.run(
        "BEGIN; ALTER TABLE t ADD COLUMN w VARCHAR(9) ENCODE ZSTD; UPDATE t SET w = v;"
        "ALTER TABLE t RENAME COLUMN v TO retired; ALTER TABLE t RENAME COLUMN w TO v; COMMIT;"
        f"ALTER TABLE t ALTER {key} {'v' if key == 'DISTKEY' else '(v)'}; ALTER TABLE t DROP COLUMN retired"
    )
    assert warehouse.rows("SELECT * FROM t") == [("a",)] and "v" in catalog.keys_of(warehouse, t)


def test_the_length_of_a_varbyte_is_known(warehouse):
    warehouse.run("CREATE TABLE t (small VARBYTE(16), large VARBYTE(1024000))")
    expected = {"small": WarehouseType("VARBYTE", 16), "large": WarehouseType("VARBYTE", 1024000)}
    assert catalog.columns_of(warehouse, warehouse.schema, "t") == {"t": expected}


def test_a_materialized_view_is_found_and_does_not_survive_a_change_to_an_unused_column(warehouse, t):
    warehouse.run("CREATE TABLE t (used INTEGER, unused INTEGER); CREATE MATERIALIZED VIEW m AS SELECT used FROM t")
    assert f"{warehouse.schema}.m" in catalog.materialized_views_on(warehouse, t)
    with pytest.raises(redshift_connector.Error, match=r"(?i)refresh"):
        warehouse.run("ALTER TABLE t RENAME COLUMN unused TO other; REFRESH MATERIALIZED VIEW m")


def test_composite_keys_are_found(warehouse, t):
    warehouse.run("CREATE TABLE t (a INTEGER NOT NULL, b INTEGER NOT NULL, c INTEGER UNIQUE, PRIMARY KEY (a, b))")
    assert [catalog.composite_keys_on(warehouse, t, column) for column in "abc"] == [["t_pkey"], ["t_pkey"], []]


def test_an_interleaved_sort_key_is_seen_and_holds_the_distribution_key(warehouse, t):
    warehouse.run("CREATE TABLE t (a INTEGER, b INTEGER) DISTKEY (a) INTERLEAVED SORTKEY (b, a)")
    assert catalog.keys_of(warehouse, t) == catalog.Keys("a", ("b", "a"), is_interleaved=True)
    with pytest.raises(redshift_connector.Error, match=r"(?i)interleaved"):
        warehouse.run("ALTER TABLE t ALTER DISTKEY b")
    warehouse.run("ALTER TABLE t ALTER COMPOUND SORTKEY (b, a); ALTER TABLE t ALTER DISTKEY b")


def test_exact_keys_stay_apart_under_a_case_insensitive_collation(warehouse):
    warehouse.run("CREATE TABLE t (v VARCHAR(9) COLLATE CASE_INSENSITIVE); INSERT INTO t VALUES ('a'), ('A'), ('a ')")
    assert warehouse.rows("SELECT COUNT(*) FROM t GROUP BY v") == [(3,)]
    assert warehouse.rows(f"SELECT COUNT(*) FROM t GROUP BY {', '.join(exact_terms({'v': varchar(9)}))}") == [(1,)] * 3


def test_a_waiting_session_can_be_ended_by_its_own_user(warehouse):
    warehouse.run("CREATE TABLE t (v INTEGER); CREATE TABLE held (v INTEGER); BEGIN; LOCK t")
    waiter, errors = warehouse.connect().cursor(), []
    ((process,),) = waiter.execute("SELECT PG_BACKEND_PID()").fetchall()
    waiter.execute("BEGIN").execute(f"LOCK {warehouse.schema}.held")

    def wait():
        try:
            waiter.execute(f"LOCK {warehouse.schema}.t")
        except Exception as error:  # the driver has several for a lost connection
            errors.append(error)

    thread = threading.Thread(target=wait, daemon=True)
    thread.start()
    time.sleep(1)
    warehouse.connect().cursor().execute(f"SELECT PG_TERMINATE_BACKEND({process})")
    thread.join(120)
    warehouse.run("LOCK held; ROLLBACK")  # its transaction has ended too
    assert errors


def test_a_statement_that_is_cancelled_says_so_by_its_state(warehouse):
    warehouse.run("CREATE TABLE t (v INTEGER); BEGIN; LOCK t")
    waiter = warehouse.connect().cursor().execute("SET statement_timeout TO 500")
    with pytest.raises(redshift_connector.Error) as caught:
        waiter.execute(f"SELECT * FROM {warehouse.schema}.t")
    assert caught.value.args[0]["C"] == "57014"


def test_five_wrong_passwords_lock_a_user_until_it_gets_a_new_one(warehouse):
    user, password = unique_name("probe"), unique_name("Pw1")
    try:
        warehouse.run(f"CREATE USER {user} PASSWORD '{password}'")
    except redshift_connector.ProgrammingError:
        pytest.skip("needs the right to create a user")
    try:
        for tried in [f"{password}x"] * 5 + [password]:
            with pytest.raises(redshift_connector.Error) as caught:
                warehouse.connect(user=user, password=tried)
            assert caught.value.args[0]["C"].startswith("28")
        warehouse.run(f"ALTER USER {user} PASSWORD '{password}2'")
        warehouse.connect(user=user, password=f"{password}2").close()
    finally:
        with suppress(redshift_connector.Error):
            warehouse.run(f"DROP USER {user}")


def test_alterations_do_not_wait_for_a_transaction_that_locks_another_table(warehouse):
    warehouse.run(
        "CREATE TABLE control (n INTEGER); CREATE TABLE t (a INTEGER, b INTEGER, v VARCHAR(4) ENCODE ZSTD) DISTKEY (a) "
        "SORTKEY (a); INSERT INTO t VALUES (1, 2, 'v'); SET statement_timeout = 120000"
    )
    holder = warehouse.connect().cursor()
    holder.execute("BEGIN")
    holder.execute(f"LOCK {warehouse.schema}.control")
    for action in ("ALTER COLUMN v TYPE VARCHAR(8)", "ALTER DISTKEY b", "ALTER SORTKEY (b)", "DROP COLUMN a"):
        warehouse.run(f"ALTER TABLE t {action}")
    holder.execute("COMMIT")
    assert warehouse.rows("SELECT * FROM t") == [(2, "v")]

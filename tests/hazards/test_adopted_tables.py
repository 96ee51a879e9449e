"""What happens to a table that something else has filled, and what the messages about it advise."""

import pytest

ORDERS = "CREATE TABLE t (id INT PRIMARY KEY, customerId INT, total INT, a INT, b INT, c INT{})"
HELD = "id INTEGER, total INTEGER, a INTEGER, b INTEGER, c INTEGER"


def existing(replica, columns, *rows, **options):
    replica.configure(**{"mode": "binlog"} | options)
    replica.warehouse.run(f"CREATE SCHEMA {replica.warehouse.schema}; CREATE TABLE {replica.target()} ({columns})")
    for row in rows:
        replica.warehouse.run(f"INSERT INTO {replica.target()} VALUES ({row})")


def said(replica, *call, status=0):
    done = replica.call(*call)
    assert done.status == status, done.text
    return " ".join(done.text.split())


def types(replica):
    sql = "SELECT column_name, data_type FROM svv_columns WHERE table_schema = %s AND table_name = 't'"
    return dict(replica.warehouse.rows(sql, [replica.warehouse.schema]))


@pytest.mark.parametrize(
    ("column", "tool"),
    [
        ("_fivetran_deleted", "Fivetran"),
        ("_sdc_batched_at", "Stitch"),
        ("_airbyte_extracted_at", "Airbyte"),
        ("_ab_cdc_deleted_at", "Airbyte"),
        ("ar_h_change_seq", "DMS"),
        ("__deleted", "Debezium"),
        ("_dlt_load_id", "dlt"),
        ("flow_published_at", "Estuary"),
        ("__hevo__marked_deleted", "Hevo"),
    ],
)
def test_a_table_with_another_tools_columns_is_refused(replica, column, tool):
    replica.mysql.run(f"{ORDERS.format('')}; INSERT INTO t (id, total) VALUES (1, 400)")
    existing(replica, f"{HELD}, {column} INTEGER", *["1, 80"] * (tool != "dlt"))
    for command in ("run", "plan", "doctor") if tool == "Fivetran" else ("run",):
        text = said(replica, command, status=1)
        assert column in text and tool in text and "--adopt" in text
    assert replica.warehouse.columns("t")[-1] == column


@pytest.mark.parametrize("options", [{}, {"exclude": ["_fivetran_synced"]}])
def test_another_tools_column_that_mysql_has_too_is_no_obstacle(replica, options):
    replica.mysql.run(f"{ORDERS.format(', _Fivetran_Synced INT')}; INSERT INTO t (id, total) VALUES (1, 400)")
    existing(replica, f"{HELD}, _fivetran_synced INTEGER", "1, 80", **options)
    assert "_fivetran_synced" not in said(replica, "run").partition("hide column")[0]
    assert replica.rows("total") == [(400,)]


@pytest.mark.parametrize("mode", ["binlog", "replace"])
def test_a_column_that_the_source_does_not_fill_is_reported(replica, mode):
    replica.mysql.run(f"{ORDERS.format('')}; INSERT INTO t (id, customerId) VALUES (1, 7)")
    existing(replica, f"{HELD}, customer_id INTEGER, _fivetran_deleted BOOLEAN", "1, 80", mode=mode)
    calls = [("plan", "--adopt", "--no-sql"), ("run", "--adopt"), ("run",), ("plan",), ("doctor",), ("verify",)]
    for call in calls:
        assert "does not fill the columns customer_id, _fivetran_deleted" in said(replica, *call), call
    for column in ("customer_id", "_fivetran_deleted"):
        replica.warehouse.run(f"ALTER TABLE {replica.target()} DROP COLUMN {column}")
    assert "does not fill" not in said(replica, "run")


def test_in_a_table_of_our_own_only_another_tools_new_column_is_reported(replica):
    replica.mysql.run(f"{ORDERS.format('')}; INSERT INTO t (id) VALUES (1)")
    said(replica.configure(), "run")
    for column in ("remark", "_sdc_sequence"):
        replica.warehouse.run(f"ALTER TABLE {replica.target()} ADD COLUMN {column} INTEGER")
    assert replica.call("run", "--json").json[0]["unfilled_columns"] == ["_sdc_sequence"]


PRICES = "CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(8,2), paid TINYINT(1), name VARCHAR(50), big DECIMAL(38,0))"
HELD_PRICES = "id INTEGER, price DOUBLE PRECISION, paid BOOLEAN, name VARCHAR(10), big DECIMAL(38,10)"


@pytest.mark.parametrize("mode", ["binlog", "replace"])
def test_a_reload_of_double_for_decimal_is_announced_and_rebuilds_only_that_column(replica, mode):
    replica.mysql.run(f"{PRICES}; INSERT INTO t VALUES (1, 9.99, 1, 'a', 5)")
    existing(replica, HELD_PRICES, "1, 9.99, TRUE", "2, 5, FALSE", mode=mode)
    replica.warehouse.run(f"CREATE VIEW {replica.warehouse.schema}.paid AS SELECT id, paid FROM {replica.target()}")
    assert "discards every row that MySQL no longer has" in said(replica, "run", status=1)
    before = types(replica)
    said(replica, "run", "--reload")
    assert {name: types(replica)[name] for name in before} == before | {"price": "numeric"}
    assert replica.rows("id, paid") == [(1, True)]


def test_a_reload_still_makes_room_for_a_value_that_does_not_fit(replica):
    replica.mysql.run(f"{PRICES}; INSERT INTO t VALUES (1, 9.99, 2, REPEAT('a', 50), REPEAT('9', 38))")
    existing(replica, HELD_PRICES, "1, 9.99, TRUE")
    said(replica, "run", "--reload")
    assert replica.rows("id, price, paid, name, big") == replica.mysql.rows("SELECT * FROM t")


def test_the_advice_to_adopt_says_what_becomes_of_the_rows(replica):
    replica.mysql.run(f"{ORDERS.format('')}; INSERT INTO t (id) VALUES (1)")
    existing(replica, "id INTEGER, other INTEGER", "5, 5", mode="replace")
    assert "discarded in `replace` mode" in said(replica, "run", status=1)

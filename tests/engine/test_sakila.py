"""Oracle's Sakila sample database, compared cell by cell by code that shares nothing with the engine."""

from datetime import datetime

from tests.support.replica import quoted


def comparable(value):
    if isinstance(value, datetime):
        return value.replace(tzinfo=None)  # both sessions are in UTC
    return value.hex() if isinstance(value, bytes) else value


def compare_cells(replica, table):
    names = [row[0] for row in replica.mysql.rows(f"SHOW COLUMNS FROM {table}")]
    in_source = replica.mysql.rows(f"SELECT * FROM {table} ORDER BY 1, 2")
    in_warehouse = replica.warehouse.rows(
        f"SELECT {', '.join(map(quoted, names))} FROM {replica.target(table)} ORDER BY 1, 2"
    )
    assert [list(map(comparable, row)) for row in in_warehouse] == [list(map(comparable, row)) for row in in_source]
    return len(in_source)


def test_every_cell_of_every_table_arrives(replica, sakila):
    assert replica.configure(dict.fromkeys(sakila)).cli("run").returncode == 0
    assert (len(sakila), sum(compare_cells(replica, table) for table in sakila)) == (16, 47_273)


def test_rentals_and_payments_arrive_through_backfills(replica, sakila):
    replica.configure({"rental": {"cursor": "rental_date"}, "payment": {"cursor": "payment_date"}})
    first = replica.cli_json("backfill", "-s", "2005-05-24", "-e", "2005-06-15")
    ((by_then,),) = replica.mysql.rows("SELECT COUNT(*) FROM rental WHERE DATE(rental_date) <= '2005-06-15'")
    assert first[0]["rows_written"] == by_then
    assert replica.cli("backfill", "-s", "2005-06-16", "-e", "2006-02-14").returncode == 0
    assert [compare_cells(replica, table) for table in ("rental", "payment")] == [16_044, 16_049]

"""A free-form query gets the same type rules and guards as a table."""

from datetime import date
from decimal import Decimal

import pytest

from rowferry.errors import DataError, RowferryError, SchemaError


@pytest.fixture
def queries(replica, t):
    t.create()

    class Queries:
        load = replica.load_query

        def extract(self, query, parameters=None):
            return replica.extract_query(query.replace("FROM t", f"FROM {replica.mysql.name}.t"), parameters)

    return Queries()


def test_result_columns_get_the_types_of_their_table(replica, queries):
    columns = [
        *(
            "BIGINT UNSIGNED",
            "INT(5) ZEROFILL",
            "TINYINT(1)",
            "DECIMAL(18,2)",
            "DECIMAL(5,0) UNSIGNED",
            "DECIMAL(65,2)",
        ),
        *("FLOAT", "DOUBLE(9,2)", "BIT(1)", "BIT(64)", "YEAR", "DATE", "DATETIME(6)", "TIMESTAMP NULL", "TIME(3)"),
        *("VARCHAR(7) COLLATE utf8mb4_bin", "CHAR(7) CHARACTER SET latin1", "LONGTEXT", "JSON"),
        *("VARBINARY(7)", "BLOB", "LONGBLOB", "GEOMETRY"),
    ]
    replica.mysql.run("ALTER TABLE t " + ", ".join(f"ADD c{n} {column}" for n, column in enumerate(columns)))
    assert queries.extract("SELECT * FROM t").columns == replica.extract().columns


def test_expressions_parameters_and_a_closing_semicolon(replica, t, queries):
    t.put(2**53 + 1, "2026-01-01 10:00:00", "it's 50%")
    query = (
        "WITH chosen AS (SELECT * FROM t WHERE v = %(v)s) -- one row\n"
        "SELECT MAX(id) AS id, COUNT(*), SUM(id) / 2 AS half, DATE(MAX(upd)) AS day, NULL AS nothing FROM chosen;\n"
    )
    queries.load(queries.extract(query, {"v": "it's 50%"}))
    assert replica.rows('id, "count(*)", half, day, nothing') == [
        (2**53 + 1, 1, Decimal(2**53 + 1) / 2, date(2026, 1, 1), None)
    ]


def test_sum_too_long_for_redshift_is_refused(replica, t, queries):
    replica.mysql.run(f"ALTER TABLE t ADD n DECIMAL(38,2) DEFAULT {'9' * 36}.99")
    t.put_days(1)
    queries.load(queries.extract("SELECT SUM(n) AS total FROM t"))
    assert replica.rows("total") == [(Decimal("9" * 36 + ".99"),)]
    t.put_days(2)
    with pytest.raises(DataError, match="has 39 digits"):
        queries.extract("SELECT SUM(n) AS total FROM t")


def test_append_adds_each_batch_once(replica, t, queries):
    t.put_days(1)
    first, second = queries.extract("SELECT * FROM t"), queries.extract("SELECT * FROM t")
    for batch in (second, first, second):
        queries.load(batch, "append")
    assert replica.ids() == [1, 1]


def test_earlier_replace_keeps_a_later_upsert(replica, t, queries):
    t.put_days(1, 2)
    everything = queries.extract("SELECT * FROM t")
    t.put(2, "2026-01-03", "new")
    queries.load(queries.extract("SELECT * FROM t WHERE id = 2"), "upsert", key=["ID"])
    queries.load(everything)
    assert replica.rows("id, v") == [(1, "x"), (2, "new")]


def test_upsert_refuses_a_key_that_repeats(t, queries):
    t.put_days(1, 2)
    with pytest.raises(DataError, match="v = x repeats"):
        queries.load(queries.extract("SELECT * FROM t"), "upsert", key=["v"])


def test_replace_by_a_query_makes_the_next_run_read_the_history(replica, t, queries):
    t.put_days(1, 5, 9)
    replica.run()
    queries.load(queries.extract("SELECT * FROM t WHERE id = 9"))
    replica.run()
    assert replica.ids() == [1, 5, 9]


def test_names_that_do_not_line_up_need_a_column_list(replica, t, queries):
    t.put_days(1)
    replica.warehouse.run(f"CREATE SCHEMA {replica.warehouse.schema}; CREATE TABLE {replica.target()} (number INT)")
    batch = queries.extract("SELECT id FROM t")
    with pytest.raises(SchemaError, match="column_list"):
        queries.load(batch)
    queries.load(batch, column_list=["number"])
    assert replica.rows("number") == [(1,)]


def test_query_cannot_write(replica, t, queries):
    t.put_days(1)
    with pytest.raises(RowferryError):
        queries.extract("SELECT 1) AS a; DELETE FROM t; SELECT * FROM (SELECT 1")
    assert replica.mysql.rows("SELECT id FROM t") == [(1,)]

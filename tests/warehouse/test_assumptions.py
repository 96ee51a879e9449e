"""What the loader assumes of Redshift and AWS does not document. Run these first on a real warehouse."""

import re
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
import redshift_connector

from rowferry.redshift import catalog
from rowferry.redshift.session import Target

MOMENTS = [datetime.min, datetime(1969, 12, 31, 23, 59, 59, 999999), datetime(2026, 3, 8, 2, 30, 0, 1), datetime.max]
TEXTS = ["", " ", "a ", "\\N", "NULL", "\\.", "\n\\.\n", 'a,"b"\r\n\t\\', "😀é", "x" * 65535]
PAIRS = [
    ("SMALLINT", pa.int8(), [-128, 127]),
    ("SMALLINT", pa.int16(), [-32768, 32767]),
    ("INTEGER", pa.int32(), [-(2**31), 2**31 - 1]),
    ("BIGINT", pa.int64(), [-(2**63), 2**53 + 1, 2**63 - 1]),
    ("REAL", pa.float32(), [1234567.875, 2.0**-149, -3.4028234663852886e38, 0.10000000149011612]),
    ("DOUBLE PRECISION", pa.float64(), [0.1 + 0.2, 5e-324, -1.7976931348623157e308]),
    ("BOOLEAN", pa.bool_(), [True, False]),
    ("DATE", pa.date32(), [date.min, date(1582, 10, 10), date.max]),
    ("DECIMAL(2,1)", pa.decimal128(2, 1), [Decimal("-9.9")]),
    ("DECIMAL(18,2)", pa.decimal128(18, 2), [Decimal("9999999999999999.99"), Decimal("-0.01")]),
    ("DECIMAL(20,0)", pa.decimal128(20, 0), [Decimal(2**64 - 1), Decimal(0)]),
    ("DECIMAL(38,0)", pa.decimal128(38, 0), [Decimal("9" * 38), Decimal("-" + "9" * 38)]),
    ("DECIMAL(38,30)", pa.decimal128(38, 30), [Decimal("1E-30"), Decimal(0), Decimal("9" * 8 + "." + "9" * 30)]),
    ("TIMESTAMP", pa.timestamp("us"), MOMENTS),
    ("TIMESTAMPTZ", pa.timestamp("us", "UTC"), [moment.replace(tzinfo=UTC) for moment in MOMENTS]),
    ("VARCHAR(65535)", pa.string(), TEXTS),
]


def load(warehouse, stage, column_type, values):
    warehouse.run(f"CREATE TABLE t (n BIGINT, v {column_type})")
    warehouse.run(stage.copy_sql("t", stage.entry(pa.table({"n": range(len(values)), "v": values}))))


@pytest.mark.parametrize(("column_type", "arrow_type", "values"), PAIRS, ids=[f"{a}-{b}" for a, b, _ in PAIRS])
def test_parquet_value_arrives_exactly(warehouse, stage, column_type, arrow_type, values):
    load(warehouse, stage, column_type, pa.array([*values, None], arrow_type))
    assert [value for (value,) in warehouse.rows("SELECT v FROM t ORDER BY n")] == [*values, None]


def test_binary_over_64_kb_arrives_exactly(warehouse, stage):
    values = [b"", None, b"\0", b"\\x00", bytes(range(256)) * 4000]
    load(warehouse, stage, "VARBYTE(1024000)", pa.array(values, pa.binary()))
    shown = [value for (value,) in warehouse.rows("SELECT v FROM t ORDER BY n")]
    assert shown == [None if value is None else value.hex() for value in values]


def test_overlong_text_fails_the_copy_and_is_listed_after_the_rollback(warehouse, stage):
    warehouse.run("BEGIN")
    with pytest.raises(redshift_connector.Error, match="Spectrum Scan Error") as caught:
        load(warehouse, stage, "VARCHAR(4)", pa.array(["😀", "😀a"]))
    warehouse.run("ROLLBACK")
    assert caught.value.args[0]["C"] == "XX000"
    listed = "SELECT RTRIM(column_name) FROM sys_load_error_detail WHERE file_name LIKE %s"
    assert warehouse.rows(listed, [f"%{stage.prefix}%"]) == [("v",)]


def test_conflict_is_error_1023_under_the_catch_all_state(warehouse):
    warehouse.run("CREATE TABLE t (v INTEGER); INSERT INTO t VALUES (1); BEGIN; SELECT * FROM t")
    warehouse.connect().cursor().execute(f"UPDATE {warehouse.schema}.t SET v = 2")
    with pytest.raises(redshift_connector.Error) as caught:
        warehouse.run("UPDATE t SET v = 3; COMMIT")
    fields = caught.value.args[0]
    assert (fields["C"], fields["M"]) == ("XX000", "1023")
    assert re.match("Serializable isolation violation on table", fields["D"])


def test_ordinary_view_blocks_widening_and_a_late_binding_one_does_not(warehouse):
    warehouse.run("CREATE TABLE t (v VARCHAR(2) ENCODE ZSTD); CREATE VIEW bound AS SELECT v FROM t")
    warehouse.run(f"CREATE VIEW late AS SELECT v FROM {warehouse.schema}.t WITH NO SCHEMA BINDING")
    widen = "ALTER TABLE t ALTER COLUMN v TYPE VARCHAR(9)"
    with pytest.raises(redshift_connector.Error, match="view"):
        warehouse.run(widen)
    warehouse.run(f"DROP VIEW bound; {widen}; INSERT INTO t VALUES ('123456789')")
    assert warehouse.rows("SELECT v FROM late") == [("123456789",)]


def test_keys_that_differ_by_trailing_blanks_join_unless_lengths_are_compared(warehouse, stage):
    load(warehouse, stage, "VARCHAR(4)", pa.array(["a", "a ", "A"]))
    join = "SELECT COUNT(*) FROM t x JOIN t y ON x.v = y.v"
    assert warehouse.rows(join) == [(5,)]
    assert warehouse.rows(f"{join} AND OCTET_LENGTH(x.v) = OCTET_LENGTH(y.v)") == [(3,)]
    assert warehouse.rows("SELECT COUNT(*) FROM t GROUP BY v ORDER BY 1") == [(1,), (2,)]
    assert warehouse.rows("SELECT COUNT(DISTINCT MD5(v)) FROM t") == [(3,)]


def test_the_clock_orders_statements_within_a_second(warehouse):
    readings = [warehouse.rows("SELECT SYSDATE")[0][0] for _ in range(5)]
    assert readings == sorted(set(readings))


def test_an_owner_sees_who_may_read_its_table(warehouse):
    table = Target(warehouse.schema, "t")
    warehouse.run("CREATE TABLE t (v INTEGER); GRANT SELECT ON t TO PUBLIC")
    assert "PUBLIC" in {each.grantee for each in catalog.grants_on(warehouse, [table])[table]}
    warehouse.run("REVOKE ALL ON t FROM PUBLIC")
    assert all(each.is_owners for each in catalog.grants_on(warehouse, [table]).get(table, ()))


def test_one_query_brings_columns_and_the_grants_of_groups_and_roles(warehouse):
    group, role = f"{warehouse.schema}_group", f"{warehouse.schema}_role"
    warehouse.run(
        f"CREATE TABLE t (v INTEGER); CREATE GROUP {group}; CREATE ROLE {role};"
        f"GRANT SELECT (v) ON t TO GROUP {group}; GRANT SELECT ON t TO ROLE {role}"
    )
    warehouse.run("COMMENT ON TABLE t IS 'noted'")
    columns, grants, comments = catalog.describe(warehouse, warehouse.schema, ["t"])
    assert comments == {"t": "noted"}
    found = {(each.grantee, each.column) for each in grants[Target(warehouse.schema, "t")] if not each.is_owners}
    assert list(columns["t"]) == ["v"] and found == {(f'GROUP "{group}"', "v"), (f'ROLE "{role}"', None)}
    assert catalog.users_who_read(warehouse, Target(warehouse.schema, "t")) and group not in catalog.groups(warehouse)
    warehouse.run(f"DROP TABLE t; DROP GROUP {group}; DROP ROLE {role}")


def test_a_temporary_table_made_inside_a_transaction_drives_an_update_by_hash(warehouse):
    warehouse.run(
        "CREATE TABLE t (v VARCHAR(9), n INTEGER); INSERT INTO t VALUES ('a', 0), ('a ', 0); BEGIN; LOCK t;"
        "CREATE TEMP TABLE gone AS SELECT MD5(v) AS digest, ROW_NUMBER() OVER (PARTITION BY MD5(v) ORDER BY n DESC "
        "NULLS FIRST) AS copies FROM t WHERE OCTET_LENGTH(v) = 2;"
        "UPDATE t SET n = 1 WHERE MD5(v) IN (SELECT digest FROM gone) AND v !~ '^[0-9a-f]{64}$'; COMMIT"
    )
    assert warehouse.rows("SELECT n FROM t ORDER BY OCTET_LENGTH(v)") == [(0,), (1,)]


def test_an_ordinary_view_follows_a_renamed_table_until_it_is_replaced_by_a_late_binding_one(warehouse):
    table, view = (f"{warehouse.schema}.{name}" for name in "tv")
    warehouse.run(f"CREATE TABLE t (n INT); INSERT INTO t VALUES (1); CREATE VIEW v AS SELECT n FROM {table}")
    warehouse.run(
        f"BEGIN; ALTER TABLE t RENAME TO aside; CREATE VIEW t AS SELECT n + 1 AS n FROM {warehouse.schema}.aside "
        "WITH NO SCHEMA BINDING; COMMIT"
    )
    assert warehouse.rows("SELECT n FROM v") == [(1,)]
    warehouse.run(f"CREATE OR REPLACE VIEW {view} AS SELECT n FROM {table} WITH NO SCHEMA BINDING")
    assert warehouse.rows("SELECT n FROM v") == [(2,)]


def test_an_ordinary_view_may_read_a_late_binding_one(warehouse):
    """If not, dbt needs `+bind: false` after a takeover."""
    warehouse.run(
        f"CREATE TABLE t (n INT); CREATE VIEW late AS SELECT n FROM {warehouse.schema}.t WITH NO SCHEMA BINDING"
    )
    warehouse.run("CREATE VIEW bound AS SELECT COUNT(*) AS n FROM late")
    assert warehouse.rows("SELECT n FROM bound") == [(0,)]

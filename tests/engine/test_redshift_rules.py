"""Loads in warehouses as people really have them: keys, materialized views, other collations, passing errors."""

import pytest
import redshift_connector

from rowferry.errors import RowferryError, SchemaError, TransientError
from rowferry.model.types import WarehouseType
from rowferry.redshift import catalog
from rowferry.redshift.errors import redshift_errors


def inspected(replica, question, *more):
    with replica.servers.warehouse() as warehouse:
        return question(warehouse, replica.servers.target(replica.table()), *more)


def adopt(replica, definition):
    replica.warehouse.run(f"CREATE SCHEMA {replica.warehouse.schema}; CREATE TABLE {replica.target()} {definition}")


def test_a_text_key_grows_and_stays_the_distribution_and_sort_key(replica, t):
    t.create(id="VARCHAR(2) PRIMARY KEY").put("a", "2026-01-01")
    replica.run()
    replica.mysql.run("ALTER TABLE t MODIFY id VARCHAR(40)")
    t.put("b" * 40, "2026-01-02")
    assert not [sql for sql in replica.call("plan", "--json").json[0]["redshift_sql"] if "ALTER COLUMN" in sql]
    replica.run()
    assert replica.ids() == ["a", "b" * 40]
    assert inspected(replica, catalog.keys_of) == catalog.Keys("id", ("id",), is_interleaved=False)


def test_a_narrow_varbyte_is_noticed_and_widened(replica, t):
    t.create(v="VARBINARY(2)").put(1, "2026-01-01", b"ab")
    replica.run()
    replica.mysql.run("ALTER TABLE t MODIFY v VARBINARY(9)")
    t.put(2, "2026-01-02", b"abcdefghi")
    assert replica.run().schema_changes
    assert replica.rows("id, v") == [(1, b"ab".hex()), (2, b"abcdefghi".hex())]
    with replica.servers.warehouse() as warehouse:
        assert catalog.columns_of(warehouse, replica.warehouse.schema, "t")["t"]["v"] == WarehouseType("VARBYTE", 9)


def test_a_materialized_view_is_named_before_a_column_that_it_does_not_use_changes(replica, t, warehouse):
    t.create(v="VARCHAR(1)").put(1, "2026-01-01")
    replica.run()
    schema = warehouse.schema
    warehouse.run(f"CREATE MATERIALIZED VIEW {schema}.counted AS SELECT COUNT(id) AS n FROM {replica.target()}")
    warehouse.run(f"CREATE TABLE {schema}.t2 (t INTEGER)")
    warehouse.run(f"CREATE MATERIALIZED VIEW {schema}.other AS SELECT 1 AS a, t FROM {schema}.t2")
    replica.mysql.run("ALTER TABLE t MODIFY v VARCHAR(20)")
    t.put(2, "2026-01-02")
    assert replica.run().schema_changes == ()  # while the values fit, the column stays as it is
    t.put(3, "2026-01-03", "too long for it")
    with pytest.raises(SchemaError, match=rf"materialized view {schema}.counted could never be refreshed"):
        replica.run()
    warehouse.run(f"DROP MATERIALIZED VIEW {schema}.counted")
    replica.run()
    assert replica.ids() == [1, 2, 3]


def test_a_loader_sees_the_composite_key_of_a_table_that_is_not_its_own(replica, t, warehouse, loader):
    t.create().put(2**40, "2026-01-01")
    adopt(replica, "(id INTEGER, v VARCHAR(80), upd TIMESTAMP, PRIMARY KEY (id, upd))")
    warehouse.run(
        f"GRANT ALL ON SCHEMA {warehouse.schema} TO {loader.name}; GRANT ALL ON {replica.target()} TO {loader.name}"
    )
    assert "It is part of the key t_pkey" in replica.call("doctor", env=loader.env).out


def test_an_interleaved_sort_key_is_named_with_its_cure(replica, t, warehouse):
    t.create().put(2**40, "2026-01-01")
    adopt(replica, "(id INTEGER, v VARCHAR(80), upd TIMESTAMP) DISTKEY (id) INTERLEAVED SORTKEY (upd, v)")
    with pytest.raises(SchemaError, match="interleaved") as refusal:
        replica.run()
    warehouse.run(str(refusal.value).partition("Run ")[2].removesuffix(", and run again."))
    replica.run()
    assert replica.ids() == [2**40]
    assert inspected(replica, catalog.keys_of) == catalog.Keys("id", ("upd", "v"), is_interleaved=False)


@pytest.fixture
def case_insensitive(warehouse):
    warehouse.run("ALTER DATABASE dev COLLATE CASE_INSENSITIVE")
    yield
    warehouse.run("ALTER DATABASE dev COLLATE CASE_SENSITIVE")


@pytest.mark.parametrize("mode", ["upsert", "window"])
def test_keys_that_differ_by_case_stay_apart_in_a_case_insensitive_database(case_insensitive, replica, t, mode):
    t.create(id="VARCHAR(9) COLLATE utf8mb4_bin PRIMARY KEY", mode=mode, lookback=0, readers=2)
    for key in ("ab", "AB"):
        t.put(key, "2026-01-01")
    t.put("z", "2026-01-02")
    replica.run()
    assert len(replica.warehouse.rows(f"SELECT id FROM {replica.target()} WHERE id = 'aB'")) == 2
    t.put("Ab", "2026-01-03")
    replica.run()
    assert sorted(replica.ids()) == ["AB", "Ab", "ab", "z"]
    replica.mysql.run("UPDATE t SET v = 'X' WHERE id = 'AB'")
    assert replica.verify(repair=True).changed == 1
    assert sorted(replica.rows("id, v")) == sorted(replica.mysql.rows("SELECT id, v FROM t"))


def test_values_that_differ_by_case_get_their_own_hashes(case_insensitive, replica, t, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "k" * 40)
    t.create(lookback=0)
    for day, value in enumerate(("ann", "ANN", "other"), 1):
        t.put(day, f"2026-01-0{day}", value)
    replica.run()
    replica.configure(cursor="upd", lookback=0, mask={"v": "hash"})
    replica.job()
    assert len({value for (value,) in replica.rows("v")} - {"ann", "ANN", "other"}) == 3


SPECTRUM = "error: {} code: {} context: {} query: 1 location: dory_util.cpp:844"


@pytest.mark.parametrize(
    ("state", "message", "detail", "is_retried"),
    [
        ("XX000", "1023", "Serializable isolation violation on table", True),
        ("XX000", "could not open relation with OID 123456", "", True),
        ("XX000", "Spectrum Scan Error", SPECTRUM.format("retries exceeded", 15005, ""), True),
        ("XX000", "Spectrum Scan Error", SPECTRUM.format("", 15001, "Resource temporarily unavailable"), True),
        ("57P01", "terminating connection due to administrator command", "", True),
        ("XX000", "Spectrum Scan Error", SPECTRUM.format("", 15001, "The length of the data is too long"), False),
        ("57014", "Query cancelled on user's request", "", False),
        ("53100", "No space left", "", False),
        ("XX000", "Disk Full", "code: 1016", False),
    ],
)
def test_only_errors_that_pass_are_retried(state, message, detail, is_retried):
    with pytest.raises(RowferryError) as caught, redshift_errors("warehouse"):
        raise redshift_connector.ProgrammingError({"C": state, "M": message, "D": detail})
    assert isinstance(caught.value, TransientError) == caught.value.retryable == is_retried


def test_a_cancelled_statement_is_not_sent_again(replica, t, warehouse, loader):
    t.create().put_days(1)
    warehouse.run(f"CREATE SCHEMA {warehouse.schema} AUTHORIZATION {loader.name}")
    assert replica.call("run", env=loader.env).status == 0
    warehouse.run(f"ALTER USER {loader.name} SET statement_timeout TO 2000; BEGIN; LOCK {replica.target()}")
    done = replica.call("run", env=loader.env)
    warehouse.run("ROLLBACK")
    assert done.status == 1 and "`statement_timeout` or a query monitoring rule" in done.err


def test_a_query_can_be_repeated_after_another_session_has_changed_its_columns(replica, t):
    t.create().put_days(1)
    replica.run()
    with replica.servers.warehouse() as warehouse:
        query = f"SELECT * FROM {replica.target()}"
        (before,) = warehouse.rows(query)
        replica.warehouse.run(f"ALTER TABLE {replica.target()} ADD COLUMN remark VARCHAR(10)")
        assert warehouse.rows(query) == [(*before, None)]

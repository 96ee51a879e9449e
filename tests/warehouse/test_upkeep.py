"""The advice to vacuum and analyze."""

from types import SimpleNamespace

import pytest

from rowferry.redshift import upkeep
from rowferry.redshift.session import Target

ORDERS = Target("raw", "orders")


def test_the_view_has_the_columns_that_the_advice_reads(warehouse):
    if not warehouse.rows("SELECT HAS_TABLE_PRIVILEGE('svv_table_info', 'SELECT')")[0][0]:
        pytest.skip("the login may not read SVV_TABLE_INFO")
    warehouse.run("CREATE TABLE t (v INTEGER) SORTKEY (v); INSERT INTO t VALUES (1)")
    assert upkeep.advice(warehouse, [Target(warehouse.schema, "t")]) == {}


@pytest.mark.parametrize(
    ("visible_rows", "unsorted", "stats_off", "faults", "cure"),
    [
        (100, 35, 0, "35% unsorted rows", 'VACUUM FULL "raw"."orders";'),
        (80, None, 0, "20% deleted rows", 'VACUUM DELETE ONLY "raw"."orders";'),
        (None, 0, 50, "stale statistics", 'ANALYZE "raw"."orders";'),
        (
            *(40, 20, 100),
            "20% unsorted rows, 60% deleted rows and stale statistics",
            'VACUUM FULL "raw"."orders"; ANALYZE "raw"."orders";',
        ),
    ],
)
def test_each_fault_has_its_cure(visible_rows, unsorted, stats_off, faults, cure):
    rows = [
        ("raw", "orders", 100, visible_rows, unsorted, stats_off),
        ("raw", "tidy", 100, 81, 19, 19),
        ("raw", "not_ours", 100, 0, 100, 100),
    ]
    found = upkeep.advice(SimpleNamespace(rows=lambda *_: rows), [ORDERS, Target("raw", "tidy")])
    sentence = f"raw.orders has {faults}, which can slow its loads and queries, so run as its owner: {cure}"
    assert found == {ORDERS: sentence}

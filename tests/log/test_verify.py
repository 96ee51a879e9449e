"""`verify` tells changes that are on their way from damage."""

from functools import partial

import pytest

from tests.log.writers import churn, writing

pytestmark = pytest.mark.slow

KEYS = {
    "BIGINT UNSIGNED": ["0", "18446744073709551615"],
    "DECIMAL(12,3)": ["0", "-10.500", "100"],
    "DECIMAL(50,2)": ["1.50", "-1e40"],
    "DOUBLE": ["0", "-0.1", "5e-324", "1.7e308"],
    "FLOAT": ["0.1", "-3e38"],
    "BIT(1)": ["0", "1"],
    "YEAR": ["0", "2026"],
    "DATE": ["'0001-01-01'", "'2026-02-28'"],
    "DATETIME(3)": ["'2026-01-01 10:00:00.120'"],
    "TIMESTAMP": ["'2026-01-01 10:00:00'"],
    "TIME(1)": ["'-838:59:58.5'"],
    "VARCHAR(600)": ["''", "'é '", "'it''s\\\\'", "REPEAT('😀', 300)"],
    "CHAR(5) CHARACTER SET latin1": ["'€ä'"],
    "VARCHAR(5) CHARACTER SET cp1251": ["'plain'"],
    "VARBINARY(9)": ["X''", "X'00ff'"],
    "ENUM('a', '2')": ["'a'", "'2'"],
}


@pytest.mark.parametrize("where", [None, "w = 0"])
@pytest.mark.parametrize("mask", [{}, {"id": "hash"}], ids=["plain", "hashed"])
def test_rows_of_every_kind_of_key_are_pending_and_can_be_looked_up(replica, monkeypatch, mask, where):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret of sixteen or more")
    tables = {f"t{number}": each for number, each in enumerate(KEYS.items())}
    for name, (type, values) in tables.items():
        rows = ", ".join(f"({value}, {part}, 0, 0)" for value in values for part in (1, 2))
        replica.mysql.run(
            f"CREATE TABLE {name} (id {type}, part INT, v INT, w INT, PRIMARY KEY (id, part));"
            f"INSERT INTO {name} VALUES {rows}"
        )
    replica.configure(
        dict.fromkeys(tables), top={"defaults": {"mode": "binlog", "mask": mask, "where": where}}
    ).capture()
    for name in tables:
        replica.mysql.run(f"SET binlog_row_image = MINIMAL; UPDATE {name} SET v = 1; DELETE FROM {name} WHERE part = 2")
    for name, (type, values) in tables.items():
        report = replica.verify(table=name)
        assert (type, report.differences, report.pending) == (type, 0, 2 * len(values))
    assert not any(result.warnings for result in replica.capture())
    for name, (type, values) in tables.items():
        assert (type, replica.rows("v, part", table=name)) == (type, [(1, 1)] * len(values))


def test_under_constant_writes_it_is_clean_and_still_finds_a_damaged_row(logged, replica):
    logged.start()
    with writing(replica.mysql, partial(churn, first=5)):
        for _ in range(3):
            replica.run()
            assert replica.verify().outcome == "match"
        replica.warehouse.run(f"UPDATE {replica.target()} SET v = 'damaged' WHERE id = 2")
        report = replica.verify()
        assert (report.outcome, list(map(str, report.examples))) == ("differs", ["changed: id = 2 (v)"])
        assert replica.verify(repair=True).outcome == "repaired"
    assert not logged.sync()


def test_after_a_truncate_it_says_behind_and_repairs_only_if_allowed(logged, replica):
    logged.start()
    replica.mysql.run("TRUNCATE t")
    report = replica.verify(repair=True)
    assert (report.outcome, report.pending, "TRUNCATE" in report.lag, len(replica.ids())) == ("behind", 9, True, 9)
    assert replica.verify(repair=True, allow_mass_delete=True).outcome == "repaired"
    logged.sync()


def test_changes_in_a_purged_log_are_differences(logged, replica):
    logged.start()
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    logged.purge()
    assert replica.verify().outcome == "differs"

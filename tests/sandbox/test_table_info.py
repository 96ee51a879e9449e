"""The stand-in's SVV_TABLE_INFO, and the advice that is drawn from it."""

import time
from types import SimpleNamespace

import pytest

from rowferry.redshift import upkeep
from rowferry.redshift.session import Target, Warehouse
from tests.support.databases import unique_name

PASSWORD = "Test1password"


def session(db, **login):
    return Warehouse(SimpleNamespace(redshift=lambda *_: db.connect(**login)), "test", None)


@pytest.fixture
def worn(db):
    """It has too few changes for PostgreSQL's own vacuum to come by."""
    db.run("CREATE TABLE worn (v INTEGER) SORTKEY (v); CREATE TABLE empty (v INTEGER)")
    with db.connect() as writer:  # PostgreSQL publishes its counters at once when a session ends
        writer.cursor().execute(f"INSERT INTO {db.schema}.worn VALUES {', '.join(f'({v})' for v in range(10))}")
        writer.cursor().execute(f"DELETE FROM {db.schema}.worn WHERE v < 4")
    listed = 'SELECT "table", tbl_rows, estimated_visible_rows FROM svv_table_info WHERE "schema" = %s'
    give_up_at = time.monotonic() + 30
    while (found := db.rows(listed, [db.schema])) != [("worn", 10, 6)]:
        assert time.monotonic() < give_up_at, found
        time.sleep(0.05)
    return Target(db.schema, "worn")


def test_a_sizeable_table_gets_advice_until_it_is_followed(db, worn, monkeypatch, sql_log):
    tables = [worn, Target(db.schema, "empty"), Target("elsewhere", "worn")]
    with session(db) as warehouse:
        assert upkeep.advice(warehouse, tables) == {}
        assert len(sql_log.look_ups) == 1
        monkeypatch.setattr(upkeep, "MIN_ROWS", 10)
        ((table, sentence),) = upkeep.advice(warehouse, tables).items()
        assert table == worn and "100% unsorted rows, 40% deleted rows and stale statistics" in sentence
        db.run(sentence.partition(": ")[2])
        monkeypatch.setattr(upkeep, "MIN_ROWS", 1)
        assert upkeep.advice(warehouse, tables) == {}


def test_an_ordinary_user_gets_advice_only_with_a_grant(db, worn, monkeypatch):
    monkeypatch.setattr(upkeep, "MIN_ROWS", 1)
    user = unique_name("user")
    db.run(f"CREATE USER {user} PASSWORD '{PASSWORD}'")
    with session(db, user=user, password=PASSWORD) as warehouse:
        assert upkeep.advice(warehouse, [worn]) == {}
        db.run(f"GRANT SELECT ON svv_table_info TO {user}")
        assert list(upkeep.advice(warehouse, [worn])) == [worn]

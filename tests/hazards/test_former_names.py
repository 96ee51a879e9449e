"""Hiding a column clears its former names and no other column, or stops to ask."""

import pytest

from tests.takeover.migrations import alter
from tests.takeover.old_tools import MODES, UPD

UPSERT = MODES["upsert"]


@pytest.fixture
def loaded(replica):
    def start(mode="upsert"):
        replica.mysql.run(f"CREATE TABLE t ({UPD}, id INT PRIMARY KEY, visits INT, salary INT, note TEXT)")
        replica.mysql.run(f"INSERT INTO t VALUES {', '.join(f'(DEFAULT, {n}, {n}, 500{n}, 1)' for n in range(30))}")
        replica.configure(**MODES[mode]).capture()

    return start


def filled(replica, *names):
    return replica.warehouse.rows(f"SELECT {', '.join(f'COUNT({each})' for each in names)} FROM {replica.target()}")[0]


@pytest.mark.parametrize("mode", ["binlog", "upsert"])
@pytest.mark.parametrize("place", ["note", "salary"])
def test_a_copy_that_took_its_name_is_cleared(replica, loaded, mode, place):
    loaded(mode)
    alter(replica, f"ADD wider INT AFTER {place}; UPDATE t SET wider = salary")
    alter(replica, "DROP salary, RENAME COLUMN wider TO salary")
    replica.configure(**MODES[mode], exclude=["salary"]).capture()
    assert filled(replica, "visits", "salary", "wider") == (30, 0, 0)


@pytest.mark.parametrize("added", ["extra", "api_token"])
def test_a_dropped_neighbour_whose_place_it_takes_is_kept(replica, loaded, added):
    loaded()
    alter(replica, f"DROP visits, RENAME COLUMN salary TO pay; ALTER TABLE t ADD {added} TEXT AFTER pay")
    replica.configure(**UPSERT, exclude=["pay"]).capture()
    assert filled(replica, "visits", "salary") == (30, 0)


@pytest.mark.parametrize(
    ("changes", "hidden", "stale"),
    [
        (["DROP visits, ADD bonus INT DEFAULT 0"], "bonus", "visits"),
        (["RENAME COLUMN salary TO card_pin", "COMMENT 'x'; UPDATE t SET card_pin = -1 - id"], "card_pin", "salary"),
        (["DROP visits, CHANGE salary pay INT, ADD x INT AFTER pay; UPDATE t SET pay = -1 - id"], "pay", "salary"),
    ],
    ids=["only a default is shared", "the new name was held back", "every value changed"],
)
def test_the_run_stops_where_values_leave_a_doubt(replica, loaded, changes, hidden, stale):
    loaded()
    alter(replica, changes[0])
    replica.configure(**UPSERT, include=[hidden]).capture()
    alter(replica, *changes[1:])
    stopped = replica.configure(**UPSERT, exclude=[hidden]).call("run")
    assert stopped.status and f"the hidden column '{hidden}' has its place" in stopped.text
    assert filled(replica, "visits", "salary") == (30, 30)
    replica.configure(**UPSERT, exclude=[hidden, stale], include=["visits"] * (stale != "visits")).capture()
    assert filled(replica, hidden, stale) == (0, 0)

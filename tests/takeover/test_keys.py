"""Keys that the old tool holds in another form than we do."""

from copy import copy

import pytest

from rowferry import TakeoverRefusedError
from tests.takeover.old_tools import TOOLS, named

ADA, BOB, CYD = "0aff" * 8, "0bee" * 8, "0cdd" * 8


@pytest.mark.parametrize("index", ["PRIMARY KEY (k)", "PRIMARY KEY (v), KEY (k)", "PRIMARY KEY (v)"])
@pytest.mark.parametrize("name", ["fivetran", "airbyte", "dms", "lower case"])
def test_bytes_match_are_shown_as_before_and_are_erased(replica, old, name, index):
    tool, shown = copy(TOOLS.get(name, TOOLS["dms"])), "SELECT k, v FROM old.t WHERE v <> 'cyd' ORDER BY v"
    tool.types = tool.types | {"binary": tool.types["blob"]}
    replica.mysql.run(f"CREATE TABLE t (k BINARY(16), v VARCHAR(9), {index})")
    replica.mysql.run(f"INSERT INTO t VALUES (x'{ADA}', 'ada'), (x'{BOB}', 'bob'), (x'{CYD}', 'cyd')")
    old.load(tool, "t")
    if name == "lower case":
        old.run("UPDATE old.t SET k = LOWER(k)")
    replica.mysql.run("DELETE FROM t WHERE v = 'cyd'")
    replica.configure(mode="binlog").capture()
    before = old.rows(shown)
    assert ([each[1] for each in named(old.switch())], old.rows(shown)) == (["missed delete"], before)
    replica.mysql.run("DELETE FROM t WHERE v = 'ada'")
    assert replica.call("erase", "-t", "t", "--key", f"k={ADA}", "--key", f"k={CYD}", "--yes").status == 0
    assert (old.rows("SELECT v FROM old._rowferry_old_t"), replica.rows("v", deleted=True)) == ([("bob",)], [])


@pytest.mark.parametrize(
    ("key", "options", "words"),
    [
        ("PRIMARY KEY", {}, "`mask` that too"),
        ("", {}, "`mask` that too"),
        ("PRIMARY KEY", {"mask": {"mail": "hash"}}, "No row of"),
    ],
)
def test_a_key_that_the_old_tool_hashed_stops_the_switch(replica, old, monkeypatch, key, options, words):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret of some length")
    replica.mysql.run(f"CREATE TABLE t (mail VARCHAR(30) {key}, n INT); INSERT INTO t VALUES ('a@x', 1), ('b@x', 2)")
    old.load(TOOLS["fivetran"], "t").run("UPDATE old.t SET mail = SHA2(mail, 256)")
    replica.configure(mode="binlog", **options).capture()
    with pytest.raises(TakeoverRefusedError, match=words):
        old.switch()


def test_a_row_that_a_poll_only_read_again_is_no_lag(replica, old):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, upd DATETIME)")
    replica.mysql.run("INSERT INTO t VALUES (1, 1, '2020-01-01'), (2, 2, '2020-06-01'), (3, 3, '2020-06-01')")
    old.load(TOOLS["fivetran"], "t").run("UPDATE old.t SET v = 99 WHERE id = 2")
    replica.configure(cursor="upd").capture()
    replica.mysql.run("UPDATE t SET v = 4, upd = '2020-06-02' WHERE id = 3")
    replica.load_anyway()
    assert named(old.report()) == {
        ("t", "wrong value", "old", "2", "v"),
        *(("t", "lag", "old", "3", e) for e in ("v", "upd")),
    }

"""Keys that the old tool holds in another form than we do."""

from copy import copy

import pytest

from rowferry import TakeoverRefusedError
from tests.takeover.old_tools import SYNCED, TOOLS, named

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


@pytest.mark.parametrize("unhashed", ["NULL", "''", "'c@x'"])
@pytest.mark.parametrize("key", ["PRIMARY KEY", ""])
def test_hashes_stop_the_switch_though_some_row_agrees(replica, old, key, unhashed):
    replica.mysql.run(f"CREATE TABLE t (n INT {key}, mail VARCHAR(30))")
    replica.mysql.run(f"INSERT INTO t VALUES (1, 'a@x'), (2, 'b@x'), (3, {unhashed})")
    old.load(TOOLS["fivetran"], "t").run("UPDATE old.t SET mail = SHA2(mail, 256) WHERE n < 3")
    replica.configure(mode="binlog").capture()
    with pytest.raises(TakeoverRefusedError, match="`mask` that too"):
        old.switch()


def test_hashes_that_mysql_itself_has_do_not_stop_the_switch(replica, old):
    replica.mysql.run("CREATE TABLE t (token CHAR(32) PRIMARY KEY); INSERT INTO t VALUES (MD5(1)), (MD5(2)), (MD5(3))")
    old.load(TOOLS["fivetran"], "t")
    replica.mysql.run("UPDATE t SET token = MD5(token) WHERE token <> MD5(1)")
    replica.configure(mode="binlog").capture()
    assert old.switch().outcome == "switched"


@pytest.mark.parametrize("is_hashed", [True, False])
@pytest.mark.parametrize("mode", ["binlog", "replace"])
def test_a_column_that_has_left_mysql_stops_the_switch_only_if_the_tool_hashed_it(replica, old, mode, is_hashed):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v CHAR(32)); INSERT INTO t VALUES (1, MD5(1)), (2, MD5(2))")
    old.load(TOOLS["fivetran"], "t").run(f"UPDATE old.t SET v = SHA2(v, 256) WHERE {is_hashed}")
    replica.mysql.run("UPDATE t SET id = 3 WHERE id = 2")
    replica.configure(mode=mode).capture()
    replica.mysql.run("ALTER TABLE t DROP v")
    assert ("or drop it from" in old.call("--yes").text) == is_hashed
    old.run(f"ALTER TABLE {replica.target()} DROP COLUMN v")
    assert old.switch().outcome == "switched"


@pytest.mark.parametrize("change", ["UPDATE t SET id = 3, token = NULL WHERE id = 2", "UPDATE t SET token = ''"])
def test_a_token_that_mysql_no_longer_has_does_not_stop_the_switch(replica, old, change):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, token CHAR(32)); INSERT INTO t VALUES (1, ''), (2, MD5(2))")
    old.load(TOOLS["fivetran"], "t")
    replica.mysql.run(change)
    replica.configure(mode="binlog").capture()
    assert old.switch().outcome == "switched"


def test_a_hashed_column_that_was_renamed_before_the_switch_stays_current(replica, old, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret of some length")
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, mail TEXT, upd TIMESTAMP DEFAULT NOW() ON UPDATE NOW())")
    replica.mysql.run("INSERT INTO t (id, mail) VALUES (1, 'a@x'), (2, 'b@x')")
    old.load(TOOLS["fivetran"], "t")
    replica.configure(cursor="upd", mask={"mail": "hash"}).capture()
    replica.mysql.run("ALTER TABLE t RENAME COLUMN mail TO contact")
    replica.configure(cursor="upd", mask={"contact": "hash"}).capture()
    old.switch()
    replica.mysql.run("UPDATE t SET contact = 'z@x' WHERE id = 1; INSERT INTO t (id, contact) VALUES (3, 'c@x')")
    replica.capture()
    ours = old.rows(f"SELECT contact FROM {replica.target()} ORDER BY id")
    assert old.rows("SELECT mail FROM old.t ORDER BY id") == ours


@pytest.mark.parametrize("deletes", ["archive", "flag"])
@pytest.mark.parametrize("when", ["before", "after"])
def test_a_row_whose_cursor_changes_in_window_mode_comes_once(replica, old, when, deletes):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT, at DATETIME NOT NULL)")
    replica.mysql.run("INSERT INTO t VALUES (1, 1, '2026-01-01'), (2, 2, '2026-01-01')")
    old.load(TOOLS["airbyte"], "t")
    replica.configure(mode="window", cursor="at", deletes=deletes)
    if when == "after":
        old.switch()
    replica.mysql.run("UPDATE t SET v = 5, at = '2026-02-01' WHERE id = 1")
    replica.capture()
    assert {each[1] for each in named(old.switch())} == ({"lag"} if when == "before" else set())
    assert old.rows("SELECT id, v, _ab_cdc_deleted_at FROM old.t ORDER BY 1") == [(1, 5, None), (2, 2, None)]
    assert old.rows("SELECT COUNT(DISTINCT _airbyte_raw_id) FROM old.t") == [(2,)]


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


LOSSES = {
    "milliseconds": ("DATETIME(6)", "2020-01-01 00:00:00.123456", "DATE_TRUNC('milliseconds', k)"),
    "seconds": ("DATETIME(6)", "2020-01-01 00:00:00.123456", "DATE_TRUNC('second', k)"),
    "digits": ("DECIMAL(30,10)", "12345678901234567.0123456789", "k"),
    "true": ("TINYINT(1)", "2", "k"),
    "blanks": ("VARCHAR(9)", "a  ", "RTRIM(k)"),
}


@pytest.mark.parametrize("loss", LOSSES)
def test_a_key_that_lost_a_part_is_still_one_row(replica, old, loss):
    type, value, kept = LOSSES[loss]
    replica.mysql.run(f"CREATE TABLE t (id INT, k {type}, v INT, PRIMARY KEY (id, k))")
    replica.mysql.run(f"INSERT INTO t VALUES {', '.join(f'({id}, {value!r}, {id})' for id in (1, 2, 3, 4))}")
    old.load(TOOLS["fivetran"], "t").run(f"UPDATE old.t SET k = {kept}; UPDATE old.t SET v = 9 WHERE id = 2")
    replica.mysql.run("DELETE FROM t WHERE id = 4")
    replica.configure(mode="binlog").capture()
    replica.mysql.run("DELETE FROM t WHERE id = 3")
    assert {(kind, key[0], column) for _, kind, _, key, column in named(old.switch())} == {
        *(("lossy type", id, "k") for id in "12"),
        ("wrong value", "2", "v"),
        ("lag", "3", None),
        ("missed delete", "4", None),
    }
    assert old.rows("SELECT v, _fivetran_deleted FROM old.t ORDER BY 1") == [(v, v > 2) for v in (1, 2, 3, 4)]


@pytest.mark.parametrize("first", ["2020-01-01 00:00:00.5", "2019-01-01 00:00:00.123456"])
def test_a_deleted_row_whose_key_only_looks_cut_is_carried_over(replica, old, first):
    replica.mysql.run("CREATE TABLE t (at DATETIME(6) PRIMARY KEY, v INT)")
    replica.mysql.run(f"INSERT INTO t VALUES ('{first}', 1), ('2020-01-01 00:00:00', 2)")
    old.load(TOOLS["fivetran"], "t")
    replica.mysql.run("DELETE FROM t WHERE v = 2; UPDATE t SET at = '2020-01-01 00:00:00.5'")
    replica.configure(mode="binlog").capture()
    old.switch()
    assert old.rows("SELECT v, _fivetran_deleted FROM old.t WHERE at > '2019-06-01' ORDER BY 1") == [
        (1, False),
        (2, True),
    ]


def test_past_versions_get_the_whole_key_and_erase_points_to_the_cut_one(replica, old):
    at, times = "2020-01-01 00:00:00.123456", ", ".join(f"_fivetran_{e} TIMESTAMP" for e in ("start", "end", "synced"))
    replica.mysql.run(f"CREATE TABLE t (at DATETIME(6) PRIMARY KEY, v INT); INSERT INTO t VALUES ('{at}', 2)")
    old.run(f"CREATE TABLE old.t (at TIMESTAMP, v INT, _fivetran_active BOOLEAN, {times})")
    for version in ("1, FALSE, '2026-01-01', '2026-01-01 23:59:59.999'", "2, TRUE, '2026-01-02', '9999-12-31'"):
        old.run(f"INSERT INTO old.t VALUES ('{at[:-3]}', {version}, '{SYNCED}')")
    replica.configure(mode="binlog", history=True).capture()
    old.switch()
    assert old.rows(f"SELECT v, at = '{at}' FROM old.t ORDER BY _fivetran_start") == [(1, True), (2, True)]
    replica.mysql.run("DELETE FROM t")
    done = replica.call("erase", "-t", "t", "--key", f"at={at}", "--yes")
    assert (done.status, "is cut or rounded" in done.text, old.rows("SELECT v FROM old.t")) == (1, True, [])
    assert replica.call("erase", "-t", "t", "--key", f"at={at}", "--key", f"at={at[:-3]}", "--yes").status == 0
    assert old.rows("SELECT v FROM old._rowferry_old_t UNION ALL SELECT v FROM old.t") == []


@pytest.mark.parametrize(
    ("tool", "synced", "is_named"), [("dms", None, True), ("stitch", None, True), ("stitch", "_sdc_sequence", False)]
)
def test_a_key_that_the_old_table_has_twice_is_named_unless_the_tool_appends(replica, old, tool, synced, is_named):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")
    old.load(TOOLS[tool], "t").run("CREATE TABLE old.again AS SELECT * FROM old.t WHERE id = 1")
    old.run(f"UPDATE old.again SET {synced} = 0" if synced else "SELECT 1")
    old.run("INSERT INTO old.t SELECT * FROM old.again; DROP TABLE old.again")
    replica.configure(mode="binlog").capture()
    assert named(report := old.report()) == ({("t", "repeated row", "old", "1", None)} if is_named else set())
    assert report.tables[0].repeated_rows == 1


def test_rows_that_are_alike_have_ids_of_their_own_and_keep_them(replica, old):
    ids = "SELECT _fivetran_id FROM old.t ORDER BY 1"
    replica.mysql.run("CREATE TABLE t (a INT, b VARCHAR(9)); INSERT INTO t VALUES (1, 'a'), (1, 'a'), (2, 'x')")
    old.load(TOOLS["fivetran"], "t").run("ALTER TABLE old.t ADD _fivetran_id VARCHAR(256)")
    replica.configure(mode="binlog").capture()
    old.switch()
    assert len(set(before := old.rows(ids))) == 3
    replica.mysql.run("DELETE FROM t WHERE a = 1 LIMIT 1; ALTER TABLE t ADD n INT DEFAULT 1")
    replica.capture()
    assert old.rows(ids) == before


@pytest.mark.parametrize("when", ["before", "after"])
def test_deleted_rows_have_ids_of_their_own_though_the_key_came_later(replica, old, when):
    adding = "ALTER TABLE t ADD pk INT AUTO_INCREMENT PRIMARY KEY"
    replica.mysql.run("CREATE TABLE t (a INT); INSERT INTO t VALUES (1), (2), (3)")
    old.load(TOOLS["fivetran"], "t")
    old.run("ALTER TABLE old.t ADD _fivetran_id VARCHAR(256); UPDATE old.t SET _fivetran_deleted = a > 1")
    replica.mysql.run(f"DELETE FROM t WHERE a > 1; {adding if when == 'before' else 'DO 0'}")
    replica.configure(mode="binlog").capture()
    old.switch()
    if when == "after":
        replica.mysql.run(adding)
        assert replica.call("run", "--reload").status == 0
    assert old.rows("SELECT COUNT(DISTINCT _fivetran_id) FROM old.t") == [(3,)]

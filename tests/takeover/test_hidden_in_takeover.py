"""What the config hides is in no report, view or carried row, and `erase` reaches the table that was set aside."""

import hmac

import pytest

from tests.takeover.old_tools import TOOLS, named

SECRET = "a secret of some length"
MAILS = "SELECT buyer_mail FROM old.order_lines ORDER BY id"


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", SECRET)


def hashed(text):
    return hmac.digest(SECRET.encode(), text.encode(), "sha256").hex()


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("how", ["exclude", "null", "hash"])
def test_a_hidden_column_is_hidden_in_the_view_and_the_carried_rows(replica, lines, everything, sql_log, how, when):
    hiding = {"exclude": "buyerMail"} if how == "exclude" else {"mask": {"buyerMail": how}}
    old = lines(**hiding if when == "before" else {})
    old.run("UPDATE old.order_lines SET buyer_mail = 'eve@x.org' WHERE id = 1")
    done = old.call("--yes")
    lines(**hiding)
    shown = [(hashed(f"{name}@x.org") if how == "hash" else None,) for name in ("ada", "bob", "cyd", "dee")]
    assert (done.status, old.rows(MAILS)) == (0, shown)
    assert "@x.org" not in done.text + everything() + "".join(sql_log.redshift)


def test_a_hashed_key_is_joined_and_never_printed(replica, old, everything):
    replica.mysql.run(
        "CREATE TABLE t (mail VARCHAR(20) PRIMARY KEY, n INT);"
        "INSERT INTO t VALUES ('a@x.org', 1), ('b@x.org', 2), ('c@x.org', 3)"
    )
    old.load(TOOLS["fivetran"], "t").run("UPDATE old.t SET n = 9 WHERE n = 2")
    replica.mysql.run("DELETE FROM t WHERE n = 3")
    replica.configure(mode="binlog", mask={"mail": "hash"}).capture()
    assert named(old.report()) == {("t", "wrong value", "old", None, "n"), ("t", "missed delete", "old", None, None)}
    assert "@x.org" not in old.call("--yes", "--json").text + everything()
    assert old.rows("SELECT mail, _fivetran_deleted FROM old.t WHERE n = 3") == [(hashed("c@x.org"), True)]


def test_rows_that_where_may_hide_are_neither_named_nor_carried(replica, lines, everything):
    report = (old := lines(where="id = 1")).switch()
    assert (named(report), old.rows(MAILS)) == (set(), [("ada@x.org",)])
    assert "`where`" in report.tables[0].notes[0] and not any(name in everything() for name in ("bob@", "cyd@", "dee@"))


def test_a_column_that_the_old_tool_left_out_stays_out(replica, lines):
    (old := lines()).run("ALTER TABLE old.order_lines DROP COLUMN buyer_mail")
    old.switch()
    replica.mysql.run("ALTER TABLE OrderLines RENAME COLUMN buyerMail TO contact")
    replica.capture()
    assert "@x.org" not in str(old.rows("SELECT * FROM old.order_lines"))


@pytest.mark.parametrize("key", [{"id": 3}, {"buyerMail": "cyd@x.org"}], ids=str)
def test_erase_reaches_the_table_that_was_set_aside(replica, lines, everything, key):
    (old := lines()).switch()
    erasure = replica.replication.erase("OrderLines", [key], yes=True)
    assert (erasure.complete, erasure.rows[f"{old.schema}._rowferry_old_order_lines"]) == (True, 1)
    old.report(undo=True)
    assert "cyd@" not in str(old.rows(MAILS)) + everything() and len(old.rows(MAILS)) == 3


def test_a_person_who_was_erased_is_not_brought_back(replica, lines, everything):
    old = lines()
    replica.mysql.run("DELETE FROM OrderLines WHERE id = 2")
    replica.replication.erase("OrderLines", [{"id": 2}], yes=True)
    assert "--erased-there-too" in old.call("--yes").out
    old.run("DELETE FROM old.order_lines WHERE id = 2")
    assert (old.call("--yes", "--erased-there-too").status, "bob@" in everything()) == (0, False)


@pytest.mark.parametrize("name", TOOLS)
def test_a_carried_value_has_the_hash_of_a_live_one_whatever_type_held_it(replica, old, name):
    columns = {"n": "DECIMAL(5,2)", "at": "DATETIME(3)", "ts": "TIMESTAMP NULL", "d": "DATE", "flag": "TINYINT(1)"}
    columns |= {} if name == "stitch" else {"b": "BLOB"}
    values = ["1.5", "'2020-01-02 03:04:05.5'", "'2020-01-02 03:04:05'", "'2020-01-02'", "0", "x'00ff'"][: len(columns)]
    replica.mysql.run(f"CREATE TABLE t (id INT PRIMARY KEY, {', '.join(map(' '.join, columns.items()))})")
    for id in (1, 3):
        replica.mysql.run(f"INSERT INTO t VALUES ({id}, {', '.join(values)}); INSERT INTO t (id) VALUES ({id + 1})")
    old.load(TOOLS[name], "t")
    replica.mysql.run("DELETE FROM t WHERE id > 2")
    replica.configure(mode="binlog", mask=dict.fromkeys(columns, "hash")).capture()
    old.switch()
    shown = f"SELECT {', '.join(columns)} FROM {replica.target()}{{}} ORDER BY id"
    assert old.rows(shown.format("_deleted")) == old.rows(shown.format(""))


@pytest.mark.parametrize("deletes", ["archive", "flag"])
@pytest.mark.parametrize("is_hashed", [True, False], ids=["hashes", "tokens"])
def test_hashes_that_only_deleted_rows_have_are_noticed(replica, old, is_hashed, deletes):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, NULL), (2, MD5('token'))")
    old.load(TOOLS["fivetran"], "t").run("UPDATE old.t SET v = MD5(v)" if is_hashed else "SELECT 1")
    replica.configure(mode="binlog", deletes=deletes).capture()
    replica.mysql.run("DELETE FROM t WHERE id = 2")
    done = old.call("--yes")
    assert (done.status, "seems to hold hashes of v" in done.text) == (is_hashed, is_hashed)

"""An erasure takes the person's rows from what the old tool left, and nobody else's, or says that it could not."""

import pytest

from rowferry import TakeoverRefusedError
from tests.takeover.migrations import alter, delete
from tests.takeover.old_tools import TOOLS

FIVETRAN, SECOND = TOOLS["fivetran"], "2020-01-01 00:00:00"
ADA = f"{SECOND}.123456"


@pytest.fixture
def timed(replica, old):
    """Bob's key is Ada's without the fraction."""

    def start(unit, deleted="FALSE"):
        replica.mysql.run("CREATE TABLE t (at DATETIME(6) PRIMARY KEY, name VARCHAR(9))")
        replica.mysql.run(f"INSERT INTO t VALUES ('{SECOND}', 'bob'), ('{ADA}', 'ada'), ('2020-01-02', 'cyd')")
        old.load(FIVETRAN, "t").run(f"UPDATE old.t SET at = DATE_TRUNC('{unit}', at)")
        replica.mysql.run(f"DELETE FROM t WHERE {deleted}")
        replica.configure(mode="binlog").capture()
        old.switch()

    return start


def erase(replica, *keys, table="t", options=()):
    return replica.call("erase", "-t", table, *(f"--key={each}" for each in keys), "--yes", *options)


def names(old, table="t"):
    return sorted(name for (name,) in old.rows(f"SELECT name FROM old.{table}"))


@pytest.mark.parametrize("deleted", ["name = 'ada'", "name <> 'cyd'"])
def test_a_neighbour_of_a_cut_key_stays(replica, old, timed, deleted):
    timed("milliseconds")
    replica.mysql.run(f"DELETE FROM t WHERE {deleted}")
    assert erase(replica, f"at={ADA}", f"at={ADA[:-3]}").status == 0
    assert names(old) == names(old, "_rowferry_old_t") == ["bob", "cyd"]


def test_a_cut_key_is_not_taken_for_the_whole_key_of_another_row(replica, old):
    replica.mysql.run("CREATE TABLE t (at DATETIME(6) PRIMARY KEY, name VARCHAR(9))")
    replica.mysql.run(f"INSERT INTO t VALUES ('{ADA}', 'ada'), ('2020-01-02 00:00:00.5', 'cyd')")
    old.load(FIVETRAN, "t").run("UPDATE old.t SET at = DATE_TRUNC('second', at)")
    replica.configure(mode="binlog").capture()
    old.switch()
    replica.mysql.run(f"DELETE FROM t WHERE name = 'ada'; INSERT INTO t VALUES ('{SECOND}', 'bob')")
    replica.capture()
    assert erase(replica, "name=ada").status == 0
    assert (names(old), names(old, "_rowferry_old_t")) == (["bob", "cyd"], ["cyd"])


@pytest.mark.parametrize("others", [[], ["name=cyd"]], ids=["alone", "with one who is found"])
def test_an_earlier_value_under_a_cut_key_names_that_key(replica, old, timed, others, tmp_path):
    timed("milliseconds")
    replica.mysql.run("UPDATE t SET name = 'new' WHERE name = 'ada'; DELETE FROM t WHERE name <> 'bob'")
    replica.capture()
    done = erase(replica, "name=ada", *others, options=["--report", str(report := tmp_path / "erased.html")])
    assert (done.status, f"--key 'at={ADA[:-3]}000'" in done.text, ADA[:-3] in report.read_text()) == (1, True, False)
    assert (erase(replica, f"at={ADA}").status, names(old)) == (0, ["bob"] if others else ["bob", "cyd"])


@pytest.mark.parametrize("is_renamed", [False, True], ids=["in both", "only in the old table"])
@pytest.mark.parametrize(
    ("type", "ada", "bob", "cyd"),
    [("DECIMAL(20,0)", 2**53 + 1, 2**53, 0), ("TINYINT(1)", 2, 1, 0), ("DATETIME(6)", ADA, SECOND, "2021-01-01")],
    ids=["rounded", "true", "second"],
)
def test_a_deleted_row_whose_key_is_what_was_left_of_the_persons_stays(replica, old, type, ada, bob, cyd, is_renamed):
    replica.mysql.run(f"CREATE TABLE t (k {type} PRIMARY KEY, name TEXT)")
    replica.mysql.run(f"INSERT INTO t VALUES ('{ada}', 'ada'), ('{cyd}', 'cyd')")
    old.load(FIVETRAN, "t").run("UPDATE old.t SET k = DATE_TRUNC('second', k)" if ada == ADA else "SELECT 1")
    replica.configure(mode="binlog").capture()
    old.switch()
    replica.mysql.run(f"UPDATE t SET name = 'new' WHERE name = 'ada' AND {is_renamed}")
    replica.mysql.run(f"INSERT INTO t VALUES ('{bob}', 'bob'); DELETE FROM t WHERE name <> 'cyd'")
    replica.capture()
    assert erase(replica, "name=ada").status == is_renamed
    assert (names(old), names(old, "_rowferry_old_t")) == (["bob", "cyd", *["new"] * is_renamed], ["cyd"])


def test_a_key_that_the_old_tool_stored_as_true_is_pointed_to(replica, old):
    replica.mysql.run("CREATE TABLE t (k TINYINT(1) PRIMARY KEY); INSERT INTO t VALUES (0), (2)")
    old.load(FIVETRAN, "t")
    replica.configure(mode="binlog").capture()
    old.switch()
    replica.mysql.run("DELETE FROM t WHERE k = 2")
    done = erase(replica, "k=2")
    assert (done.status, "_rowferry_old_t has a row with a sought value that is cut" in done.text) == (1, True)


def test_a_lossy_key_leads_to_the_children_of_a_row_that_our_copy_has_lost(replica, old):
    replica.mysql.run(
        "CREATE TABLE t (id INT, at DATETIME(6), name VARCHAR(9), PRIMARY KEY (id, at));"
        "CREATE TABLE orders (id INT PRIMARY KEY, t INT, name VARCHAR(9), FOREIGN KEY (t) REFERENCES t (id));"
        f"INSERT INTO t VALUES (1, '{ADA}', 'ada'), (2, '{ADA}', 'bob'); INSERT INTO orders SELECT id, id, name FROM t"
    )
    old.load(FIVETRAN, "t", "orders").run("UPDATE old.t SET at = DATE_TRUNC('milliseconds', at)")
    replica.configure({"orders": {"mode": "binlog"}, "t": {"mode": "replace"}}).capture()
    old.switch()
    replica.mysql.run("DELETE FROM orders WHERE id = 1; DELETE FROM t WHERE id = 1")
    replica.capture()
    erase(replica, "name=ada")
    assert names(old, "orders") == names(old, "_rowferry_old_orders") == ["bob"]


@pytest.mark.parametrize("history", [False, True])
def test_a_column_that_was_left_out_matters_until_the_old_table_is_dropped(replica, old, history):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, name TEXT); INSERT INTO t VALUES (1, 'ada'), (2, 'bob')")
    old.load(FIVETRAN, "t").run("ALTER TABLE old.t DROP COLUMN name")
    if history:
        old.as_history()
    replica.configure(mode="replace", history=history).capture()
    old.switch()
    replica.mysql.run("DELETE FROM t WHERE id = 1")
    replica.capture()
    assert "could not be searched fully by 'name'" in erase(replica, "name=ada").text
    replica.configure(mode="replace", history=history, include=["name"]).capture()
    assert "could not be searched fully by 'name'" in erase(replica, "name=ada").text
    old.run("DROP TABLE old._rowferry_old_t")
    assert erase(replica, "name=ada").status == 0


@pytest.mark.parametrize("is_dropped", [False, True])
def test_a_row_that_was_carried_under_a_cut_key_is_pointed_to(replica, old, timed, is_dropped):
    timed("milliseconds", deleted="name = 'ada'")
    old.run("DROP TABLE old._rowferry_old_t" if is_dropped else "SELECT 1")
    done = erase(replica, f"at={ADA}")
    assert (done.status, "t_deleted has a row with a sought value that is cut" in done.text) == (1, True)
    assert (erase(replica, f"at={ADA[:-3]}").status, names(old)) == (0, ["bob", "cyd"])


@pytest.mark.parametrize(("table", "column"), [("orders", "person"), ("people", "id")])
def test_it_says_so_if_the_old_tool_left_out_a_column_that_is_searched(replica, old, table, column):
    replica.mysql.run(
        "CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO people VALUES (1, 'ada'), (2, 'bob');"
        "CREATE TABLE orders (id INT PRIMARY KEY, person INT, name VARCHAR(9), "
        "FOREIGN KEY (person) REFERENCES people (id) ON DELETE CASCADE);"
        "INSERT INTO orders VALUES (1, 1, 'ada'), (2, 2, 'bob'), (3, 1, 'ada')"
    )
    old.load(FIVETRAN, "people", "orders").run(f"ALTER TABLE old.{table} DROP COLUMN {column}")
    replica.mysql.run("DELETE FROM orders WHERE id = 3")
    replica.configure({name: {"mode": "binlog"} for name in ("people", "orders")}).capture()
    old.switch()
    replica.mysql.run("DELETE FROM people WHERE id = 1")
    done = erase(replica, "id=1", table="people")
    assert (done.status, f"{table} could not be searched fully by '{column}'" in done.text) == (1, True)
    erase(replica, "name=ada", table=table)
    assert names(old, table) == names(old, f"_rowferry_old_{table}") == ["bob"]


@pytest.mark.parametrize("target", ["t", "another"])
def test_an_erased_person_is_neither_named_nor_brought_back(replica, old, target):
    replica.mysql.run("CREATE TABLE t (name VARCHAR(9) PRIMARY KEY); INSERT INTO t VALUES ('ada'), ('bob')")
    old.load(FIVETRAN, "t")
    replica.configure(mode="binlog").capture()
    replica.mysql.run("DELETE FROM t WHERE name = 'bob'")
    assert erase(replica, "name=bob").status == 0
    replica.configure(mode="binlog", target=target).capture()
    report = old.call().text
    assert ("1 differ" in report, "bob" in report) == (True, False)
    with pytest.raises(TakeoverRefusedError, match="--erased-there-too"):
        old.switch()


NUMBERED = [f"{id}, {id}" for id in range(10, 40)]


def set_aside_ids(old):
    return [id for (id,) in old.rows("SELECT id FROM old._rowferry_old_t WHERE id IN (14, 15) ORDER BY id")]


@pytest.mark.parametrize("is_before_our_copy", [False, True])
def test_a_renumbering_costs_nobody_else_their_row_in_the_old_table(replica, old, switched, is_before_our_copy):
    if is_before_our_copy:
        replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, was INT, number INT)")
        replica.mysql.run(f"INSERT INTO t (id, was) VALUES ({'), ('.join(NUMBERED)}); UPDATE t SET number = was + 1")
        old.load(TOOLS["fivetran"], "t")
    else:
        switched("was INT", NUMBERED)
        alter(replica, "ADD number INT; UPDATE t SET number = was + 1")
    replica.mysql.run("ALTER TABLE t DROP was")
    replica.configure(mode="binlog", renamed={"was": "number"}).capture()
    old.switch()
    delete(replica, "id IN (14, 15)")
    replica.call("erase", "-t", "t", "--key=number=15", "--yes")
    assert replica.warehouse.rows(f"SELECT id FROM {replica.companion('deleted')}") == [(15,)]
    assert set_aside_ids(old) == [15]


def test_it_says_so_if_only_the_old_table_may_have_the_person_under_an_old_number(replica, old, switched):
    switched("was INT", NUMBERED, mode="binlog", deletes="remove")
    alter(replica, "ADD number INT; UPDATE t SET number = was + 1000", "DROP was")
    replica.configure(mode="binlog", deletes="remove", renamed={"was": "number"}).capture()
    delete(replica, "id = 14")
    erased = replica.call("erase", "-t", "t", "--key=number=1014", "--yes")
    assert (erased.status, "may have as 'was'" in erased.text) == (1, True)
    replica.call("erase", "-t", "t", "--key=was=14", "--yes")
    assert set_aside_ids(old) == [15]

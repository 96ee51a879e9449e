"""A verdict follows the latest check of each row, and says what was not compared."""

import pytest

ROWS = 3 * 256 - 1  # ids share a slice in blocks of 256, so these fill three
IN_SLICE = {1: 5, 2: 300, 3: 600}


def fill(mysql, count, table="t"):
    mysql.run(f"INSERT INTO {table} (id, v) VALUES {', '.join(f'({id}, {id})' for id in range(1, count + 1))}")


class Sliced:
    def __init__(self, replica):
        self.replica = replica
        replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
        fill(replica.mysql, ROWS)
        assert self.into(3).replica.call("run").status == 0

    def into(self, slices):
        self.replica.configure(cursor="id", verify_slices=slices)
        return self

    def damage(self, slice):
        self.replica.warehouse.run(f"UPDATE {self.replica.target()} SET v = -1 WHERE id = {IN_SLICE[slice]}")

    def verify(self, *options):
        return self.replica.call("verify", "--json", *options).json[0]["outcome"]

    def slices(self, count, *options):
        return [self.verify("--next-slice", *options) for _ in range(count)]

    @property
    def verdict(self):
        (table,) = self.replica.call("status", "--json").json["tables"]
        view = f"SELECT verification FROM {self.replica.warehouse.schema}._rowferry_status"
        ((verdict,),) = self.replica.warehouse.rows(view)
        assert verdict == (table["verification"] or {}).get("outcome")
        assert table["state"] == ("differs" if verdict == "differs" else "ok")
        return verdict


@pytest.fixture
def sliced(replica):
    return Sliced(replica)


def test_the_latest_knowledge_of_each_slice_counts(sliced):
    assert sliced.slices(1) == ["match"]
    sliced.damage(1)
    assert (sliced.verify(), sliced.slices(2), sliced.verdict) == ("differs", ["match", "match"], "differs")
    assert (sliced.slices(1, "--repair"), sliced.verdict) == (["repaired"], "repaired")


def test_a_full_repair_outdates_a_slice_that_differed(sliced):
    sliced.damage(1)
    assert (sliced.slices(1), sliced.verdict) == (["differs"], "differs")
    assert (sliced.verify("--repair"), sliced.slices(2), sliced.verdict) == ("repaired", ["match"] * 2, "repaired")
    assert (sliced.slices(1), sliced.verdict) == (["match"], "match")


def test_a_full_verify_knows_which_slices_differ(sliced):
    sliced.damage(2)
    assert (sliced.verify(), sliced.slices(1, "--repair"), sliced.verdict) == ("differs", ["match"], "differs")
    assert (sliced.slices(1, "--repair"), sliced.verdict) == (["repaired"], "repaired")


def test_a_verdict_outlasts_a_change_in_the_number_of_slices(sliced):
    sliced.damage(2)
    assert sliced.slices(3) == ["match", "differs", "match"]
    assert (sliced.into(2).slices(1, "--repair"), sliced.verdict) == (["match"], "differs")
    assert (sliced.slices(1, "--repair"), sliced.verdict) == (["repaired"], "repaired")


def test_a_reload_outdates_every_check(sliced):
    sliced.damage(1)
    assert (sliced.verify(), sliced.slices(1)) == ("differs", ["differs"])
    assert (sliced.replica.call("run", "--reload").status, sliced.verdict) == (0, None)
    assert (sliced.slices(2), sliced.verdict) == (["match"] * 2, None)
    assert (sliced.slices(1), sliced.verdict) == (["match"], "match")


def test_deletes_of_200_in_7000_rows_and_a_sliced_repair(replica):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v INT)")
    fill(replica.mysql, 7000)
    replica.configure(cursor="id", verify_slices=30).call("run")
    replica.mysql.run("DELETE FROM t WHERE id <= 200")
    done = replica.call("verify", "--repair", "--next-slice")
    assert done.status == 0, done.text
    assert (replica.ids(), replica.ids(deleted=True)) == (list(range(201, 7001)), list(range(1, 201)))


@pytest.mark.parametrize("change", ["DELETE FROM t WHERE id % 10 < 7", "UPDATE t SET v = 0"])
def test_a_sliced_repair_still_stops_at_a_wrong_source(sliced, change):
    replica = sliced.replica
    before = replica.rows("id, v")
    replica.mysql.run(change)
    done = replica.call("verify", "--repair", "--next-slice")
    assert done.status == 1 and f"of the {ROWS} rows" in " ".join(done.err.split())
    assert replica.rows("id, v") == before


def test_verify_says_what_was_not_compared(replica, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret that is long enough")
    replica.mysql.run(
        "SET sql_mode = ''; CREATE TABLE t (id INT PRIMARY KEY, salary INT, mail TEXT, city TEXT, body MEDIUMTEXT, "
        "born DATE, old INT, doc JSON); INSERT INTO t (id, body, born) VALUES (1, REPEAT('x', 70000), '2026-00-01'), "
        "(2, REPEAT('y', 70000), NULL), (3, 'gone', NULL), (4, 'filtered', NULL)"
    )
    hidden = {"exclude": "salary", "mask": {"mail": "hash", "city": None}, "where": "id <> 4"}
    replica.configure(cursor="id", on_unfit="truncate", deletes="keep", as_super="doc", **hidden).call("run")
    replica.mysql.run("DELETE FROM t WHERE id = 3; ALTER TABLE t DROP old, ADD api_token TEXT")
    replica.mysql.run("INSERT INTO t (id) VALUES (5)")
    assert replica.call("run").status == 0
    (report,) = replica.call("verify", "--json").json
    assert report["outcome"] == "match"
    assert {each["reason"]: (each["columns"], each["rows"]) for each in report["not_compared"]} == {
        "excluded": (["salary"], None),
        "held back": (["api_token"], None),
        "hashed": (["mail"], None),
        "masked": (["city"], None),
        "super": (["_rowferry_super_doc"], None),
        "stale": (["old"], None),
        "truncated": (["body"], 2),
        "set aside": (["born"], 1),
        "where": ([], None),
        "kept": ([], 1),
    }
    (line,) = [line for line in replica.call("verify").out.splitlines() if "not compared" in line]
    assert all(word in line for word in ("salary", "api_token", "mail", "city", "old", "body", "born", "where", "kept"))


def test_a_table_that_is_compared_whole_has_a_bare_match(replica):
    replica.mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'short')")
    replica.configure(on_unfit="truncate", where="TRUE").call("run")
    assert replica.call("verify", "--json").json[0]["not_compared"] == []

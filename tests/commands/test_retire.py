"""`rowferry retire`."""

import pytest

OPTIONS = {"mode": "binlog", "history": True, "on_unfit": "set_aside", "exclude": "upd"}


@pytest.fixture
def loaded(replica, t):
    t.create().put_days(1, 2, 3)
    replica.mysql.run("CREATE TABLE u (id INT PRIMARY KEY); UPDATE t SET v = CONCAT('secret', CHAR(0)) WHERE id = 1")
    replica.configure({"t": OPTIONS, "u": {}}).capture()
    t.delete(2)
    replica.capture()
    t.put(4, "2026-01-04", "secret")
    replica.extract()


def held(replica):
    """The schema's tables, and those in its status view."""
    schema = replica.warehouse.schema
    tables = replica.warehouse.rows("SELECT tablename FROM pg_tables WHERE schemaname = %s ORDER BY 1", [schema])
    listed = replica.warehouse.rows(f"SELECT table_name FROM {schema}._rowferry_status ORDER BY 1")
    return {name for (name,) in tables if "u" not in name.split("_")} - {"_rowferry_ledger"}, [n for (n,) in listed]


OF_T = {"t", "t_deleted", "t_history", "_rowferry_lock_t"}


@pytest.mark.usefixtures("loaded")
@pytest.mark.parametrize("is_listed", [True, False])
def test_it_previews_and_then_drops_all_that_belongs_to_the_copy(replica, everything, is_listed):
    if not is_listed:
        replica.configure({"u": {}})
        replica.mysql.run("DROP TABLE t")
        assert "rowferry retire" in replica.call("status").out
    preview = replica.call("retire", "-t", "T", "--json").json
    assert (preview["retired"], preview["is_listed"], preview["originals"]) == (False, is_listed, 1)
    assert preview["tables"][f"{replica.warehouse.schema}.t_deleted"] == 1 and preview["staged_files"]
    assert held(replica) == (OF_T, ["t", "u"]) and "secret" in everything()
    for _ in range(2):
        done = replica.call("retire", "-t", "t", "--yes")
        assert (done.status, held(replica), "secret" in everything()) == (0, (set(), ["u"]), False)
        assert ("still has this table" in done.out) == is_listed
    status = replica.replication.status()
    assert (status.stale_copies, status.tables[0].state) == ([], "never loaded" if is_listed else "ok")


@pytest.mark.usefixtures("loaded")
def test_a_table_that_returns_is_copied_afresh_and_hides_what_it_did(replica):
    replica.replication.retire("t", yes=True)
    replica.configure({"t": OPTIONS | {"exclude": []}, "u": {}}).capture()
    assert (replica.ids(), replica.ids(deleted=True), held(replica)) == ([1, 3, 4], [], (OF_T, ["t", "u"]))
    assert "upd" not in replica.warehouse.columns("t")
    assert replica.verify().outcome == "match"


@pytest.mark.usefixtures("loaded")
def test_a_view_stops_it_and_is_named(replica):
    replica.warehouse.run(f"CREATE VIEW {replica.warehouse.schema}.report AS SELECT COUNT(*) FROM {replica.target()}")
    done = replica.call("retire", "-t", "t", "--yes")
    assert (done.status, ".report" in done.err, held(replica)[0]) == (2, True, OF_T)


@pytest.mark.usefixtures("loaded")
@pytest.mark.parametrize("name", ["*", "t_history", "_rowferry_ledger", "nothing"])
def test_it_takes_only_the_name_of_a_copy(replica, name):
    assert (replica.call("retire", "-t", name, "--yes").status, held(replica)[0]) == (2, OF_T)


@pytest.mark.usefixtures("loaded")
def test_it_drops_no_table_of_another_config_or_of_a_person(replica):
    replica.configure({"t": OPTIONS}, top={"name": "other"})
    assert "config 'test'" in replica.call("retire", "-t", "t", "--yes").err
    replica.configure({"t": OPTIONS})
    replica.warehouse.run(f"DROP TABLE {replica.target()}; CREATE TABLE {replica.target()} (n INT)")
    assert (replica.call("retire", "-t", "t", "--yes").status, held(replica)[0]) == (1, OF_T)


def test_a_shared_copy_goes_with_all_its_sources(tenants, replica):
    tenants.add("ab").configure("binlog").sync()
    assert replica.call("retire", "-t", "orders", "--yes").status == 0
    assert "orders" not in held(replica)[1] and not replica.warehouse.columns("orders")
    tenants.sync()
    assert held(replica)[1].count("orders") == 2


def test_a_pattern_does_not_make_another_configs_copy_its_own(replica, loaded):
    replica.configure({"*": {}}, top={"name": "other", "skip": ["t"]})
    assert "rowferry retire" not in replica.call("status").out
    assert (replica.call("retire", "-t", "t", "--yes").status, held(replica)[0]) == (1, OF_T)


def test_it_removes_the_pieces_of_a_first_copy_that_never_ended(replica, t, pieces, everything):
    t.create()
    replica.mysql.run("INSERT INTO t SELECT seq, 'secret', '2026-01-01' FROM seq_1_to_200")
    replica.mysql.run("CREATE TABLE u (id INT PRIMARY KEY)")
    replica.configure({"t": {"cursor": "upd"}, "u": {}}).capture("u")
    pieces.kill_after(2, lambda: replica.capture("t"))
    replica.configure({"u": {}})
    assert "secret" in everything()
    assert (replica.call("retire", "-t", "t", "--yes").status, "secret" in everything()) == (0, False)

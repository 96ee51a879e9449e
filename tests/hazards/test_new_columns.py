"""A column that appears in MySQL is not copied if `columns` leaves it out, or if it looks like a credential."""

import pytest

from rowferry.errors import BatchGoneError, ConfigError

pytestmark = pytest.mark.server_matters

MODES = pytest.mark.parametrize("mode", ["replace", "upsert", "binlog"])


def copied(replica):
    return [name for name in replica.warehouse.columns("t") if not name.startswith("_rowferry")]


@MODES
def test_columns_copies_only_those_named(replica, t, mode):
    t.create(mode=mode, columns=["ID", "upd"]).put_days(1)
    replica.run()
    replica.mysql.run("ALTER TABLE t ADD more INT DEFAULT 7")
    t.put_days(2)
    assert not any("more" in each for each in replica.run().warnings)
    assert (copied(replica), replica.ids(), replica.verify().outcome) == (["id", "upd"], [1, 2], "match")
    replica.configure(mode=mode, cursor="upd", columns=["id", "upd", "more"]).run()
    assert replica.rows("id, more") == [(1, 7), (2, 7)]


def test_a_column_that_leaves_the_list_is_hidden_like_an_excluded_one(replica, t):
    t.create(history=True).put_days(1, 2, 3)
    replica.run()
    t.delete(1)
    replica.verify(repair=True)
    batch = replica.extract()
    replica.configure(cursor="upd", history=True, columns=["id", "upd"])
    with pytest.raises(BatchGoneError, match="'v' was hidden"):
        replica.load(batch)
    assert not replica.run().warnings
    assert {*replica.rows("v"), *replica.rows("v", deleted=True), *replica.versions("v")} == {(None,)}
    assert replica.call("status", "--json").json["tables"][0]["dropped_columns"] == []


@pytest.mark.parametrize(
    ("columns", "said"),
    [(["id", "upd", "vv"], "Did you mean 'v'"), (["upd"], "key column 'id'"), ([], "names no column")],
)
def test_a_wrong_list_is_refused(replica, t, columns, said):
    with pytest.raises(ConfigError, match=said):
        t.create(columns=columns)
        replica.run()


@MODES
def test_a_new_credential_is_held_back_until_the_config_decides(replica, t, mode):
    t.create(mode=mode).put_days(1)
    replica.run()
    replica.mysql.run("ALTER TABLE t ADD api_token VARCHAR(9) DEFAULT 'sesame', ADD token_count INT")
    for options in ({}, {"reload": True}):
        assert "'api_token' is not copied" in replica.run(**options).warnings[-1]
    for command in ("plan", "doctor", "verify"):
        done = replica.call(command, "--json")
        assert (done.status, "api_token" in done.out, "sesame" in done.out) == (0, True, False)
    assert copied(replica) == ["id", "v", "upd", "token_count"]
    replica.configure(mode=mode, cursor="upd", include="API_token").run()
    assert (replica.rows("api_token"), replica.run().warnings) == ([("sesame",)], ())


def test_a_credential_that_is_moved_from_exclude_to_include_is_copied(replica, t):
    t.create(exclude="password").put_days(1)
    replica.mysql.run("ALTER TABLE t ADD password VARCHAR(9) DEFAULT 'sesame', ADD pin INT")
    replica.run()
    assert not replica.configure(cursor="upd", include="password").run().warnings
    assert replica.rows("password, pin") == [("sesame", None)]


def test_doctor_lists_the_tables_that_are_not_copied(replica, t):
    t.create()
    replica.mysql.run("CREATE TABLE coupons (id INT)")
    checks = {each["name"]: each["message"] for each in replica.call("doctor", "--json").json}
    assert checks["Other tables"] == "not copied: coupons"

"""A pattern copies every table that matches it, now or later."""

import pytest

from rowferry import Replication
from rowferry.discover.matching import matching_tables
from rowferry.errors import ConfigError
from rowferry.run import follow


def create(replica, *names, columns=""):
    for name in names:
        replica.mysql.run(f"CREATE TABLE `{name}` (id INT PRIMARY KEY{columns}); INSERT INTO `{name}` (id) VALUES (1)")


def run(replica, *options):
    done = replica.call("run", "--json", *options)
    assert done.status == 0, done.text
    return {each["source"].partition(".")[2]: each for each in done.json}


@pytest.mark.parametrize("mode", ["replace", "binlog"])
def test_a_new_table_is_picked_up_and_one_that_has_gone_keeps_its_copy(replica, mode):
    create(replica, "log_a", "log_a_tmp", "other")
    replica.mysql.run("CREATE VIEW log_view AS SELECT 1")
    replica.configure({"LOG_*": {"mode": mode}}, top={"skip": "*_tmp"})
    assert list(run(replica)) == ["log_a"]
    create(replica, "log_b")
    replica.mysql.run("DROP TABLE log_a")
    assert list(run(replica)) == list(run(replica, "--table", "log_b")) == ["log_b"]
    assert replica.warehouse.rows(f"SELECT id FROM {replica.warehouse.schema}.log_a") == [(1,)]
    assert [replica.call(command).status for command in ("doctor", "plan", "verify")] == [0, 0, 0]
    assert "not copied: log_view, other" in replica.call("doctor", "--json").out
    assert [each["target"].split(".")[1] for each in replica.call("status", "--json").json["tables"]] == [
        "log_a",
        "log_b",
    ]
    replica.mysql.run("DELETE FROM log_b")
    assert replica.call("erase", "--table", "log_b", "--key", "id=1", "--yes").status == 0


def found(replica, tables, present, **top):
    config = replica.configure(tables, top=top).config
    found = matching_tables(config, "mysql_default", [(replica.mysql.name, name) for name in present])
    return {table.name: table for table in (*config.named_tables, *found)}


def test_a_name_wins_over_a_pattern_and_a_longer_pattern_over_a_shorter(replica):
    tables = {"*": {"readers": 2}, "user_*": {"readers": 3}, "user_tmp": {"readers": 4}}
    matched = found(replica, tables, ["a", "a_tmp", "user_a", "user_tmp"], skip=["*_tmp"])
    assert {name: table.readers for name, table in matched.items()} == {"a": 2, "user_a": 3, "user_tmp": 4}


def test_skip_goes_by_the_database_only_if_it_has_a_dot(replica):
    skip = [f"{replica.mysql.name[:2]}*", f"{replica.mysql.name}.b", "*_tmp"]
    assert list(found(replica, {"*": {}, "_*": {}}, ["a", "b", "_c_tmp"], skip=skip)) == ["a"]


def test_only_a_star_is_special_and_it_passes_over_the_copies_of_an_online_alter(replica):
    present = ["_users_gho", "_own_a", "a[1]?x", "a1bx", "b*", "bc"]
    assert set(found(replica, {"*": {}}, present)) == set(present[2:])
    assert set(found(replica, {"_own*": {}, "a[1]?*": {}, "b*": {"target": "b"}}, present)) == {
        "_own_a",
        "a[1]?x",
        "b*",
    }


def test_tables_whose_names_clash_get_targets_of_their_own(replica):
    create(replica, "users", "Users", "users_deleted", "users_history", "x", "y")
    replica.configure({"*": {"mode": "binlog"}, "x": {"target": "y"}})
    targets = {name: result["target"].split(".")[1] for name, result in run(replica).items()}
    assert len(set(targets.values())) == 6
    assert [name for name, target in targets.items() if name == target] == ["users", "users_history"]


def test_a_table_that_a_pattern_found_gives_up_no_credential(replica):
    create(replica, "users_backup", columns=", password TEXT, ssn TEXT")
    create(replica, "users_roles")
    replica.configure({"users_*": {"exclude": "ssn"}})
    assert "'password' is not copied" in run(replica)["users_backup"]["warnings"][0]
    assert not {"password", "ssn"} & set(replica.warehouse.columns("users_backup"))
    assert (
        "no table of this config has a column 'sssn'" in replica.configure({"*": {"exclude": "sssn"}}).call("run").err
    )


def test_nor_does_one_whose_key_is_the_credential(replica):
    replica.mysql.run("CREATE TABLE sessions (id VARCHAR(9) PRIMARY KEY, n INT); INSERT INTO sessions VALUES ('s', 1)")
    assert "'id' may be sensitive" in replica.configure({"*": {"mode": "binlog"}}).call("run").err
    run(replica.configure({"*": {}}))
    assert "id" not in replica.warehouse.columns("sessions") != []


def test_follow_picks_up_a_new_table(replica, monkeypatch):
    monkeypatch.setattr(follow, "SECONDS_BETWEEN_SEARCHES", 0)
    create(replica, "log_a")
    replica.configure({"log_*": {"mode": "binlog"}})
    with Replication(replica.path, connections=replica.connections) as replication:
        loads = replication.follow()
        first = next(loads)
        create(replica, "log_b")
        second = next(loads)
        loads.close()
    assert [[(each.source[-5:], each.rows_written) for each in load] for load in (first, second)] == [
        [("log_a", 1)],
        [("log_b", 1)],
    ]


def test_a_pattern_that_matches_nothing_is_reported(replica):
    create(replica, "t")
    assert "No table matches 'lgo_*'" in replica.configure({"t": {}, "lgo_*": {}}).call("doctor", "--json").out
    assert "`skip` names 'tt'" in replica.configure({"*": {}}, top={"skip": "tt"}).call("doctor", "--json").out
    done = replica.configure({"lgo_*": {}}).call("run")
    assert (done.status, "No table matches" in done.err) == (2, True)


@pytest.mark.parametrize(
    ("tables", "top", "said"),
    [({"t": {}}, {"skip": "t"}, "only to patterns"), ({"db_*.t": {}}, {}, "only the table's name")],
)
def test_a_pattern_in_the_wrong_place_is_refused(replica, tables, top, said):
    with pytest.raises(ConfigError, match=said):
        replica.configure(tables, top=top)

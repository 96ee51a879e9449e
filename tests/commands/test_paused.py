"""`paused: true` stops a table, and it later goes on from its place."""

import pytest

from rowferry.errors import ConfigError

MODES = {"binlog": {"mode": "binlog"}, "upsert": {"cursor": "upd"}}


@pytest.fixture
def two(replica, t):
    def create(options, label="u"):
        t.create().put_days(1, 2)
        replica.mysql.run("CREATE TABLE u LIKE t; INSERT INTO u SELECT * FROM t")

        def configure(**own):
            return replica.configure({"t": options, label: options | own})

        configure().capture()
        return configure

    return create


def in_u(replica):
    return [id for (id,) in replica.warehouse.rows(f"SELECT id FROM {replica.warehouse.schema}.u ORDER BY 1")]


@pytest.mark.parametrize("label", ["u", "u*"])
@pytest.mark.parametrize("mode", MODES)
def test_no_command_reads_it_and_then_it_goes_on(replica, two, mode, label):
    configure = two(MODES[mode], label)
    configure(paused=True)
    replica.mysql.run("INSERT INTO t VALUES (3, 'x', '2026-01-03'); INSERT INTO u VALUES (3, 'x', '2026-01-03')")
    assert [each["outcome"] for each in replica.call("run", "--json").json] == ["loaded", "paused"]
    for command in (["run", "-t", "u"], ["verify", "--repair"], ["plan"], ["doctor"], ["status"]):
        done = replica.call(*command)
        assert (done.status, "u is paused" in " ".join(done.text.split())) == (0, True), done.text
    status = replica.call("status", "--json").json
    assert [(each["state"], each["rows"]) for each in status["tables"]] == [("ok", 3), ("paused", 2)]
    assert (status["stale_copies"], in_u(replica)) == ([], [1, 2])
    resumed = configure().capture()[1]
    assert (resumed.rows_written, resumed.warnings, in_u(replica)) == (1, (), [1, 2, 3])


def test_it_is_not_sound_while_it_holds_what_the_config_hides(replica, two):
    two(MODES["binlog"])(paused=True, exclude="v")
    assert [each.state for each in replica.replication.status().tables] == ["ok", "failed"]


def test_status_warns_before_its_position_expires(replica, two, settings):
    two(MODES["binlog"])(paused=True)
    replica.mysql.run("FLUSH BINARY LOGS")
    settings(binlog_expire_logs_seconds=1)
    replica.mysql.run("DO SLEEP(1)")
    assert "may purge" in replica.replication.status().tables[1].log.warning


@pytest.mark.parametrize(("named", "left"), [("u", [2]), ("t", [1, 2])])
def test_an_erasure_moves_it_only_if_it_has_the_person(replica, two, everything, named, left):
    configure = two(MODES["binlog"])
    configure(paused=True)
    replica.mysql.run(f"UPDATE {named} SET v = 'secret' WHERE id = 1; DELETE FROM t WHERE id = 1")
    replica.mysql.run("DELETE FROM u WHERE id = 1")
    assert replica.replication.erase(named, [{"id": 1}], yes=True).erased
    assert in_u(replica) == left
    configure().capture()
    assert "secret" not in everything()


def test_a_source_of_many_shows_as_paused(tenants):
    tenants.add("ab").configure("binlog").sync()
    tenants.configure(tables={"orders": {"mode": "binlog", "paused": True}})
    assert [each.outcome for each in tenants.call("run")] == ["paused"] * 2
    assert [each.state for each in tenants.call("status").tables] == ["paused"] * 2


def test_consistent_tables_pause_together(replica):
    with pytest.raises(ConfigError, match="all tables or none"):
        replica.configure({"t": {}, "u": {"paused": True}}, top={"consistent": True})

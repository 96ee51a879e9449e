"""A reload or a repair while `follow` keeps loading the same table."""

import pytest

from rowferry.errors import BatchGoneError, DataError
from rowferry.run import runner
from rowferry.run.log import requests


class Killed(BaseException):
    pass


@pytest.fixture
def follower(logged, replica):
    """Row 9 is flagged, which only a reload undoes, and the warehouse has lost rows 1 and 2."""
    logged.start(deletes="flag")
    logged.sync("DELETE FROM t WHERE id = 9")
    replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE id < 3")
    follower = replica.follower()
    follower.advance()
    return follower


@pytest.fixture
def follow_gets_in_first(follower, replica, monkeypatch):
    """Before each load by another, deletes one more row and has `follow` load that."""
    load, deleted = runner.load, []

    def load_after_follow(job):
        deleted.append(2 + len(deleted))
        replica.mysql.run(f"DELETE FROM t WHERE id = {deleted[-1]}")
        follower.advance()
        return load(job)

    monkeypatch.setattr(runner, "load", load_after_follow)
    return deleted


@pytest.mark.parametrize("command", [("run", "--reload"), ("verify", "--repair")])
def test_it_is_done_although_follow_always_gets_in_first(logged, replica, follow_gets_in_first, command):
    assert replica.call(*command).status == 0
    logged.assert_equal()
    assert (9 in replica.ids(deleted=True)) == ("--repair" in command)


@pytest.mark.parametrize("option", ["reload", "resync"])
def test_one_that_is_killed_undoes_nothing_and_is_finished_by_the_next_load(
    logged, replica, follower, follow_gets_in_first, monkeypatch, option
):
    leave = requests.leave

    def leave_then_die(*arguments):
        assert leave(*arguments)
        raise Killed

    monkeypatch.setattr(requests, "leave", leave_then_die)
    with pytest.raises(Killed):
        replica.run_request(**{option: ["t"]})
    assert replica.ids() == [3, 4, 5, 6, 7, 8]
    replica.mysql.run("INSERT INTO t VALUES (10, 'new')")
    follower.advance()
    logged.assert_equal()
    assert replica.ids(deleted=True) == ([] if option == "reload" else [9])
    replica.mysql.run("DELETE FROM t WHERE id = 10")
    assert follower.advance()["t"].rows_read == 1  # the request is used up


def test_a_reload_that_is_refused_leaves_no_request(logged, replica, follower):
    replica.mysql.run("DELETE FROM t")
    batch = replica.extract_all(reload=["t"])["t"]
    follower.advance()
    with pytest.raises(DataError, match="allow_empty"):
        requests.leave(replica.servers, replica.table(), batch)
    logged.sync("INSERT INTO t VALUES (20, 'a')")
    assert replica.ids(deleted=True) == [3, 4, 5, 6, 7, 8, 9]


def test_a_batch_from_before_a_repair_is_not_loaded_after_it(logged, replica):
    """This one lacks the delete of row 1, since the target lacked the row. The repair leaves the position alone."""
    logged.start(where="v <> 'out'")
    replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE id = 1")
    repair = replica.extract_all(resync=["t"])
    replica.mysql.run("UPDATE t SET v = 'out' WHERE id = 1")
    later = replica.extract_all()
    replica.load(repair["t"])
    with pytest.raises(BatchGoneError):
        replica.load(later["t"])
    logged.sync()

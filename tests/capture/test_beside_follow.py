"""A reload or a repair while `follow` keeps loading the same table."""

from contextlib import closing

import pytest

from rowferry.capture import requests
from rowferry.capture.follow import Follower
from rowferry.capture.group import Capture
from rowferry.capture.options import Options
from rowferry.errors import BatchGoneError, DataError


class Killed(BaseException):
    pass


@pytest.fixture
def follower(logged, replica):
    """Row 9 is flagged, which only a reload undoes, and the warehouse has lost rows 1 and 2."""
    logged.start(deletes="flag")
    logged.sync("DELETE FROM t WHERE id = 9")
    replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE id < 3")
    with closing(Follower(replica.replicator, replica.config.tables)) as follower:
        follower.advance()
        yield follower


@pytest.fixture
def follow_gets_in_first(follower, replica, monkeypatch):
    """Before each load by another, deletes one more row and has `follow` load that."""
    load, deleted = Capture.load, []

    def load_after_follow(capture, staged):
        if capture is not follower._capture:
            deleted.append(2 + len(deleted))
            replica.mysql.run(f"DELETE FROM t WHERE id = {deleted[-1]}")
            follower.advance()
        return load(capture, staged)

    monkeypatch.setattr(Capture, "load", load_after_follow)
    return deleted


@pytest.mark.parametrize("command", [("run", "--reload"), ("verify", "--repair")])
def test_it_is_done_although_follow_always_gets_in_first(logged, replica, follow_gets_in_first, command):
    assert replica.call(*command).status == 0
    logged.assert_equal()
    assert (9 in replica.ids(deleted=True)) == ("--repair" in command)


@pytest.mark.parametrize("option", ["reload", "repair"])
def test_one_that_is_killed_undoes_nothing_and_is_finished_by_the_next_load(
    logged, replica, follower, follow_gets_in_first, monkeypatch, option
):
    leave = requests.leave

    def leave_then_die(*arguments):
        assert leave(*arguments)
        raise Killed

    monkeypatch.setattr(requests, "leave", leave_then_die)
    with pytest.raises(Killed):
        replica.capture(**{option: True})
    assert replica.ids() == [3, 4, 5, 6, 7, 8]
    replica.mysql.run("INSERT INTO t VALUES (10, 'new')")
    follower.advance()
    logged.assert_equal()
    assert replica.ids(deleted=True) == ([] if option == "reload" else [9])
    replica.mysql.run("DELETE FROM t WHERE id = 10")
    assert follower.advance()["t"].rows_read == 1  # the request is used up


def test_a_reload_that_is_refused_leaves_no_request(logged, replica, follower):
    replica.mysql.run("DELETE FROM t")
    capture = Capture(replica.replicator, Options(reload=["t"]))
    batch = capture.extract(replica.config.tables)["t"]
    follower.advance()
    with pytest.raises(DataError, match="allow_empty"):
        requests.leave(replica.replicator, replica.table(), batch)
    logged.sync("INSERT INTO t VALUES (20, 'a')")
    assert replica.ids(deleted=True) == [3, 4, 5, 6, 7, 8, 9]


def test_a_batch_from_before_a_repair_is_not_loaded_after_it(logged, replica):
    """This one lacks the delete of row 1, since the target lacked the row. The repair leaves the position alone."""
    logged.start(where="v <> 'out'")
    replica.warehouse.run(f"DELETE FROM {replica.target()} WHERE id = 1")
    capture = Capture(replica.replicator, Options(repair=["t"]))
    repair = capture.extract(replica.config.tables)
    replica.mysql.run("UPDATE t SET v = 'out' WHERE id = 1")
    later = replica.extract_changes()
    capture.load(repair)
    with pytest.raises(BatchGoneError):
        capture.load(later)
    logged.sync()

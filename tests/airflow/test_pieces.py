"""Large copies in a config's DAGs."""

import pytest

from rowferry.errors import StoppedError
from rowferry.mysql.throttle import Throttle
from rowferry.run import reads


def crash(_):
    raise SystemError("The worker has gone.")


@pytest.mark.parametrize("shards", [1, 2])
def test_the_next_run_goes_on_with_the_pieces(dags, replica, t, pieces, staged_keys, shards):
    t.create().put_many(200)
    dag = dags.from_config({"t": {"cursor": "upd", "shards": shards}})["t"]
    pieces.after(3, lambda: pieces.monkeypatch.setattr(Throttle, "give_way", crash))
    dags.run(dag, expect="failed")
    pieces.monkeypatch.setattr(Throttle, "give_way", lambda _: None)
    t.put(1, "2026-06-01", "changed")
    assert pieces.counted(lambda: dags.run(dag)) == 8
    assert replica.rows("id, v") == replica.mysql.rows("SELECT id, v FROM t ORDER BY id")
    assert staged_keys() == []


def test_the_load_copies_a_large_binlog_table_after_the_others_have_arrived(dags, replica, t, pieces, staged_keys):
    t.create().put_many(200)
    replica.mysql.run("CREATE TABLE small (id INT PRIMARY KEY); INSERT INTO small VALUES (1)")
    dag = dags.from_config({"t": {"mode": "binlog"}, "small": {"mode": "binlog"}})["binlog"]
    seen = []
    pieces.after(
        2, lambda: (seen.extend(replica.ids(table="small")), replica.mysql.run("INSERT INTO small VALUES (2)"))
    )
    run = dags.run(dag)
    assert (seen, replica.ids(table="small"), replica.ids()) == ([1], [1, 2], list(range(200)))
    assert (dags.returned(run, "extract")[0]["rows"], staged_keys()) == (1, [])


def test_a_retried_load_still_catches_up(dags, replica, t, pieces):
    t.create().put_many(200)
    dag = dags.from_config({"t": {"cursor": "upd"}}, top={"retries": 1})["t"]
    pieces.kill_after(3, replica.run)
    t.put(1, "2026-06-01", "changed")
    read, failures = reads.read_rows, [StoppedError("The time ran out.")]

    def read_after_failing(*arguments):
        if failures:
            raise failures.pop()
        return read(*arguments)

    pieces.monkeypatch.setattr(reads, "read_rows", read_after_failing)
    assert dags.tries(dags.run(dag)) == {"extract": 1, "load": 2}
    assert replica.rows("id, v")[1] == (1, "changed")

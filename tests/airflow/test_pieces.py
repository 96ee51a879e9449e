"""Large copies in a config's DAGs."""

import pytest

from rowferry.errors import StoppedError
from rowferry.mysql.throttle import Throttle
from rowferry.run import reads
from rowferry.run.pieces import reader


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


@pytest.fixture
def sharded(dags, t):
    t.create().put_many(200)
    return dags.from_config({"t": {"mode": "binlog", "shards": 3}})["binlog"]


def in_order(pieces, *task_ids):
    """`dag.test()` runs the tasks that are ready in no fixed order, and so too the shards of one."""
    from airflow.models.dagrun import DagRun

    update_state = DagRun.update_state

    def one_at_a_time(*arguments, **options):
        ready, callback = update_state(*arguments, **options)
        first = next((id for id in task_ids if any(each.task_id == id for each in ready)), None)
        chosen = sorted((each for each in ready if first in (None, each.task_id)), key=lambda each: each.map_index)
        return chosen[:1] if first else chosen, callback

    pieces.monkeypatch.setattr(DagRun, "update_state", one_at_a_time)


def test_shards_read_a_binlog_tables_pieces_and_the_load_brings_them_level(dags, replica, t, pieces, sharded):
    in_order(pieces, "find_shards", "extract_shard")
    pieces.after(5, lambda: (t.put(1, "2025-01-01", "changed"), t.delete(2), t.delete(199)))
    run = dags.run(sharded)
    assert (len(dags.returned(run, "extract_shard")), sum(dags.returned(run, "extract_shard"))) == (3, 199)
    assert pieces.saved == 12
    assert replica.rows("id, v") == replica.mysql.rows("SELECT id, v FROM t ORDER BY id")
    assert dags.returned(dags.run(sharded), "find_shards") in ([], [[]])


def test_the_load_reads_the_ranges_that_no_worker_has_taken(dags, replica, pieces, staged_keys, sharded):
    in_order(pieces, "find_shards", "load")
    run = dags.run(sharded)
    assert (dags.returned(run, "extract_shard"), replica.ids(), staged_keys()) == ([0] * 3, list(range(200)), [])


def test_the_load_takes_back_the_range_of_a_worker_that_has_gone(dags, replica, pieces, sharded):
    in_order(pieces, "find_shards", "extract_shard")
    pieces.monkeypatch.setattr(reader, "LONGEST_SILENCE_SECONDS", 0.2)
    pieces.after(2, lambda: crash(None))
    dags.run(sharded, expect="failed")
    assert (pieces.saved, replica.ids()) == (12, list(range(200)))


def test_a_reload_says_so_only_if_its_pieces_are_an_earlier_runs(dags, replica, pieces, sharded):
    dags.run(sharded)
    in_order(pieces, "find_shards", "extract_shard")
    notes = f"SELECT COUNT(*) FROM {replica.warehouse.schema}._rowferry_ledger WHERE note LIKE '%earlier attempt%'"
    dags.run(sharded, reload="t")
    assert replica.warehouse.rows(notes) == [(0,)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("rowferry.airflow.pipeline.load", lambda *_: crash(None))
        dags.run(sharded, expect="failed", reload="t")
    assert "earlier attempt" in " ".join(replica.run(reload=True).warnings)

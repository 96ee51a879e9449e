"""A run that dies, or loses a server, at one chosen step publishes all or nothing, and the next one finishes."""

import json
import time
from contextlib import nullcontext
from datetime import timedelta

import pytest

from rowferry.errors import BatchGoneError, ConflictError, DataError, TransientError
from rowferry.load import loader
from rowferry.load.temporary import Copy
from rowferry.mysql import session
from rowferry.redshift import ledger
from rowferry.redshift.session import Warehouse
from rowferry.run.reads import extract_all
from rowferry.staging import parts, upload
from rowferry.staging.area import StagingArea

ROWS = 20_000


class Killed(BaseException):
    """Passes by every clean-up that a real kill would skip."""


@pytest.fixture
def loaded(replica, t):
    """One row is in the warehouse, and some megabytes wait in MySQL."""
    t.create(mode="window", id="BIGINT", v="TEXT").put(-1, "2024-01-01")
    replica.run()
    t.put_many(ROWS, v="REPEAT(SHA2(n, 256), 20)")


def count(replica):
    return replica.warehouse.rows(f"SELECT COUNT(*), COUNT(DISTINCT id) FROM {replica.target()}")[0]


def staged_keys(replica):
    return [key for key, _ in replica.servers.bucket.listing(replica.servers.area(replica.table()).root + "/")]


@pytest.mark.parametrize(
    ("owner", "step", "published"),
    [
        (parts.PartWriter, "write", False),
        (StagingArea, "seal", False),
        (Copy, "run", False),
        (ledger, "record_all", False),
        (loader, "load", True),
    ],
    ids=["during upload", "after upload", "after COPY", "before commit", "after commit"],
)
def test_killed_and_retried_gives_each_row_once(replica, loaded, monkeypatch, owner, step, published):
    whole_step = getattr(owner, step)

    def step_then_die(*arguments):
        whole_step(*arguments)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(owner, step, step_then_die)
        replica.run()
    assert count(replica) == ((ROWS + 1,) * 2 if published else (1, 1))
    replica.reopen().run()
    assert count(replica) == (ROWS + 1, ROWS + 1)


@pytest.mark.parametrize(("cut_on_reply", "outcome"), [(False, "loaded"), (True, "already loaded")])
def test_connection_drops_with_the_commit_in_flight(replica, t, relay, cut_on_reply, outcome):
    t.create(mode="window", id="BIGINT").put_days(1)
    replica.run()
    t.put_days(2)
    redshift = relay("redshift")
    redshift.watch = lambda data, to_server: b"COMMIT" in data and to_server != cut_on_reply and "before"
    assert replica.run().outcome == outcome
    assert redshift.cuts == 1
    assert replica.ids() == [1, 2]
    assert replica.warehouse.rows(f"SELECT COUNT(*) FROM {replica.warehouse.schema}._rowferry_ledger") == [(2,)]


@pytest.mark.parametrize("what", ["CONNECTION", "QUERY"])
def test_mysql_read_killed_in_mid_result_publishes_nothing(replica, loaded, monkeypatch, what):
    monkeypatch.setattr(session, "CHUNK_BYTES", 100_000)
    with replica.source() as source:
        ((reader,),) = source.rows("SELECT CONNECTION_ID()")
    killer = [replica.mysql.connect()]

    def kill_the_reader(rows):
        if killer:
            killer.pop().query(f"KILL {what} {reader}")

    with pytest.raises(TransientError, match="Nothing was published"):
        replica.run_request(display=lambda _: nullcontext(kill_the_reader))
    assert count(replica) == (1, 1)
    assert staged_keys(replica) == []


def test_reader_stalled_past_net_write_timeout_never_gives_a_short_table(replica, loaded, monkeypatch):
    monkeypatch.setattr(session, "CHUNK_BYTES", 100_000)
    with replica.source() as source:
        source.rows("SET net_write_timeout = 1")
    resume_at = time.monotonic() + 4
    with pytest.raises(TransientError):
        replica.run_request(display=lambda _: nullcontext(lambda _: time.sleep(max(resume_at - time.monotonic(), 0))))
    assert count(replica) == (1, 1)
    replica.run()
    assert count(replica) == (ROWS + 1, ROWS + 1)


def test_s3_goes_away_during_the_upload(replica, loaded, relay):
    s3 = relay("s3")

    def go_away(data, to_server):
        s3.refusing = data.startswith(b"PUT")
        return s3.refusing and "after"

    s3.watch = go_away
    with pytest.raises(TransientError, match="S3"):
        replica.run()
    assert count(replica) == (1, 1)
    s3.refusing = False
    replica.run()
    assert count(replica) == (ROWS + 1, ROWS + 1)


def test_large_read_is_uploaded_in_parts_and_several_files(replica, t, monkeypatch, s3):
    monkeypatch.setattr(upload, "UPLOAD_BYTES", 5 << 20)
    monkeypatch.setattr(parts, "FIRST_FILE_BYTES", 4 << 20)
    monkeypatch.setattr(parts, "FILES_OF_A_SIZE", 1)
    t.create(v="BLOB").put_many(40_000, v="RANDOM_BYTES(1000)")
    batch = replica.extract()
    tags = [s3.head_object(Bucket=replica.sandbox.bucket, Key=file.key)["ETag"] for file in batch.files]
    assert len(tags) > 2
    assert {"-" in tag for tag in tags} == {False, True}
    replica.load(batch)
    assert count(replica) == (40_000, 40_000)


def test_serialization_failure_is_retried_but_not_for_ever(replica, t, monkeypatch):
    t.create().put_days(1, 2)
    replica.run()
    monkeypatch.setattr("rowferry.retries.ATTEMPTS_AFTER_CONFLICTS", 3)
    execute, rival, interferences = Warehouse.execute, replica.warehouse.connect().cursor(), []

    def execute_after_a_rival(self, sql, *more):
        if sql.startswith(f'DELETE FROM "{replica.warehouse.schema}"."t"') and interferences:
            rival.execute(f"UPDATE {replica.target()} SET v = '{interferences.pop()}'")
        return execute(self, sql, *more)

    monkeypatch.setattr(Warehouse, "execute", execute_after_a_rival)
    interferences += ["a", "b"]
    replica.mysql.run("UPDATE t SET v = 'y'")
    replica.run("2026-01-01", "2026-01-02")
    assert (interferences, replica.rows("id, v")) == ([], [(1, "y"), (2, "y")])
    interferences += ["a", "b", "c", "d"]
    replica.mysql.run("UPDATE t SET v = 'z'")
    with pytest.raises(ConflictError, match="1023"):
        replica.run()
    assert interferences == ["a"]


def test_manifest_that_lost_a_file_fails_the_count_check(replica, loaded):
    batch = replica.extract()
    bucket, key = replica.servers.bucket, f"{batch.folder}/manifest.json"
    bucket.put(key, json.dumps({"entries": json.loads(bucket.get(key))["entries"][1:]}).encode())
    with pytest.raises(DataError, match=r"20,001 rows .* were extracted, but [\d,]+ arrived"):
        replica.load(batch)
    assert count(replica) == (1, 1)


def test_copy_error_names_its_column_and_cause(replica, t):
    t.create().put(1, "2026-01-01", "too long")
    batch = replica.extract()
    narrowed = batch.columns | {"v": type(batch.columns["v"])("VARCHAR", 3)}
    with pytest.raises(DataError, match=r"COPY of .* failed at column 'v': .*(long|length)") as failure:
        replica.load(batch.but(columns=narrowed))
    assert not failure.value.retryable


def test_clean_up_takes_finished_and_abandoned_attempts_and_spares_the_rest(replica, t):
    t.create().put_days(1)
    area = replica.servers.area(replica.table())
    area.bucket.put(stranger := f"{area.root}/notes/readme.txt", b"")
    abandoned = replica.extract()
    time.sleep(3)
    live = replica.extract()
    area.clean_up(None, abandon_after=timedelta(seconds=2.5))
    replica.run()
    assert {key.rpartition("/")[0] for key in staged_keys(replica)} == {live.folder, stranger.rpartition("/")[0]}
    with pytest.raises(BatchGoneError):
        replica.load_folder(abandoned.folder)
    assert replica.load_folder(live.folder).outcome == "loaded"
    assert staged_keys(replica) == [stranger]


def test_column_altered_between_plan_and_read_is_not_misread(replica, t):
    t.create(v="FLOAT")
    job = replica.job()
    replica.mysql.run("ALTER TABLE t MODIFY v DOUBLE; INSERT INTO t VALUES (1, 0.1, NULL)")
    assert "changed just as it was being read" in str(extract_all(job).staged["t"])

"""`rowferry erase`."""

import io
from contextlib import suppress

import pyarrow.parquet as pq
import pytest

from rowferry.erase import keys, report
from rowferry.errors import BatchGoneError, ConfigError, DataError
from rowferry.replication import Replication
from tests.log.test_verify import KEYS

PEOPLE = """
CREATE TABLE t (id BIGINT PRIMARY KEY, name VARCHAR(30), notes MEDIUMTEXT, upd DATETIME);
INSERT INTO t VALUES (4711471147, 'ann-1', REPEAT('ann-a', 20000), '2026-01-02'),
                     (2, 'bob-1', REPEAT('bob-a', 20000), '2026-01-01'), (3, 'cy', NULL, '2026-01-01')"""
ANN = "--table", "t", "--key", "id=4711471147"


def everything_stored(replica, s3):
    """The text of every table in the schema, and of every object under the config's prefix."""
    warehouse, bucket = replica.warehouse, replica.sandbox.bucket
    tables = warehouse.rows("SELECT DISTINCT table_name FROM svv_columns WHERE table_schema = %s", [warehouse.schema])
    found = [warehouse.rows(f'SELECT * FROM {warehouse.schema}."{name}"') for (name,) in tables]
    for page in s3.get_paginator("list_objects_v2").paginate(Bucket=bucket):
        for key in (each["Key"] for each in page.get("Contents", ()) if f"/{warehouse.schema}/" in each["Key"]):
            content = s3.get_object(Bucket=bucket, Key=key)["Body"].read()
            found += [key, pq.read_table(io.BytesIO(content)).to_pylist() if key.endswith(".parquet") else content]
    return repr(found)


def erase(replica, given, table="t", yes=True):
    with Replication(replica.config, connections=replica.connections) as replication:
        return replication.erase(table, given, yes=yes)


@pytest.fixture
def people(replica):
    """Ann has two versions, an original that was overwritten, and a later change that is only staged."""

    def start(mode, **options):
        replica.mysql.run(PEOPLE)
        replica.configure(mode=mode, cursor="upd", on_unfit="set_aside", **options).run()
        change = "UPDATE t SET name = 'ann-{0}', notes = REPEAT('ann-{0}', 20000) WHERE id > 3"
        replica.mysql.run(change.format(2))
        replica.run()
        replica.mysql.run(change.format(3))
        staged = replica.extract_all()["t"] if mode == "binlog" else replica.extract()
        replica.mysql.run("DELETE FROM t WHERE id > 3")
        return staged

    return start


@pytest.mark.parametrize("noticed", [True, False])
@pytest.mark.parametrize("mode", ["binlog", "upsert", "window", "replace"])
@pytest.mark.parametrize("options", [{"history": True}, {"deletes": "flag"}], ids=["archive and history", "flag"])
@pytest.mark.slow
def test_no_table_and_no_object_has_any_of_the_values(replica, s3, sql_log, people, mode, options, noticed):
    in_flight = people(mode, **options)
    if noticed:
        replica.run()
        replica.verify(repair=True)
    before = everything_stored(replica, s3)
    preview = replica.call("erase", *ANN)
    assert (preview.status, "add --yes" in preview.out, "ann-" in before) == (0, True, True)
    assert everything_stored(replica, s3) == before
    sql_log.clear()
    assert replica.call("erase", *ANN, "--yes").status == 0
    assert not any("4711471147" in sql for sql in sql_log.redshift if " BETWEEN " not in sql)
    for _ in range(2):
        after = everything_stored(replica, s3)
        assert ["ann-" in after, "4711471147" in after, "bob-abob-a" in after] == [False, False, True]
        with suppress(BatchGoneError):
            replica.load(in_flight)
        replica.run()
    assert (replica.ids(), replica.verify().outcome) == ([2, 3], "match")
    ledger = f"SELECT outcome, note FROM {replica.warehouse.schema}._rowferry_ledger WHERE kind = 'erase'"
    assert replica.warehouse.rows(ledger) == [("erased", "keys: 1")]


def test_a_batch_that_is_still_being_written_is_refused_and_removed(replica, s3, t):
    t.create(mode="replace").put_days(1)
    t.put(4711471147, "2026-01-02", "ann-1")
    replica.run()
    batch = replica.extract()
    bucket = replica.servers.bucket
    files = {key: bucket.get(key) for key, _ in bucket.listing(batch.folder)}
    t.delete(4711471147)
    erase(replica, [{"id": 4711471147}])
    for key, content in files.items():
        bucket.put(key, content)
    with pytest.raises(BatchGoneError, match="before rows were erased"):
        replica.load_folder(batch.folder)
    assert "ann-" not in everything_stored(replica, s3)


def test_follow_does_not_bring_the_values_from_the_log_that_it_has_yet_to_read(replica, s3, t):
    t.create(mode="binlog", history=True).put_days(1)
    replica.run()
    follower = replica.follower()
    follower.advance()
    t.put(5, None, "ann-1")
    t.delete(5)
    erase(replica, [{"id": 5}])
    t.put(5, None, "someone else")
    assert follower.advance()["t"].outcome == "loaded"
    assert "ann-" not in everything_stored(replica, s3)
    assert replica.versions("id, v") == [(1, "x"), (5, "someone else")]


def test_nothing_is_erased_while_the_table_cannot_catch_up(replica, t):
    t.create(mode="binlog").put_days(1, 2)
    replica.run()
    t.delete(1)
    replica.mysql.run("SET sql_mode = ''; UPDATE t SET upd = '2026-02-00'")
    done = replica.call("erase", "-t", "t", "--key", "id=1", "--yes")
    assert (done.status, "Nothing was erased" in done.text, replica.ids()) == (1, True, [1, 2])


def test_a_row_that_mysql_still_has_is_refused_unless_it_fails_where(replica, t):
    t.create(where="v = 'x'").put_days(1, 2, 3)
    replica.run()
    t.delete(1)
    with pytest.raises(DataError, match="still has the row with id = 2, so a run or a repair would copy it again"):
        erase(replica, [{"id": 1}, {"id": 2}])
    assert replica.ids() == [1, 2, 3]
    t.put(2, None, "no consent")
    erase(replica, [{"id": 1}, {"id": 2}])
    assert replica.ids() == [3]


def test_a_row_that_returns_and_is_loaded_meanwhile_is_not_lost(replica, t, monkeypatch):
    t.create(mode="binlog").put_days(1, 2)
    replica.run()
    t.delete(1)
    count = report.report

    def load_then_count(*arguments):
        t.put_days(1)
        replica.capture()
        return count(*arguments)

    monkeypatch.setattr(report, "report", load_then_count)
    with pytest.raises(DataError, match="still has the row"):
        erase(replica, [{"id": 1}])
    assert replica.ids() == [1, 2]


@pytest.mark.parametrize("mask", [{}, {"id": "hash"}], ids=["plain", "hashed"])
@pytest.mark.slow
def test_every_kind_of_key(replica, monkeypatch, mask):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret of sixteen or more")
    kinds = [each for each in KEYS.items() if not (mask and each[0] in ("FLOAT", "DOUBLE"))]
    tables = {f"t{number}": each for number, each in enumerate(kinds)}
    for name, (type, values) in tables.items():
        rows = ", ".join(f"({value}, {part})" for value in values for part in (1, 2))
        replica.mysql.run(
            f"CREATE TABLE {name} (id {type}, part INT, PRIMARY KEY (id, part)); INSERT INTO {name} VALUES {rows}"
        )
    replica.configure(dict.fromkeys(tables), top={"defaults": {"mask": mask}})
    for name, (type, values) in tables.items():
        replica.run(table=name)
        shown = "HEX(id)" if "BINARY" in type else "CAST(id + 0 AS CHAR)" if "BIT" in type else "CAST(id AS CHAR)"
        given = [{"ID": id, "part": "01"} for (id,) in replica.mysql.rows(f"SELECT {shown} FROM {name} WHERE part = 1")]
        with pytest.raises(DataError, match="still has"):
            erase(replica, given[-1:], name)
        replica.mysql.run(f"DELETE FROM {name} WHERE part = 1")
        assert (type, erase(replica, given, name).not_found) == (type, ())
        assert replica.rows("part", table=name) == [(2,)] * len(values)


def test_a_hashed_float_key_is_refused(replica, t, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "a secret of sixteen or more")
    t.create(id="DOUBLE PRIMARY KEY", mask={"id": "hash"}).replica.run()
    with pytest.raises(ConfigError, match="hashed floats"):
        erase(replica, [{"id": 1}])


def test_rows_from_before_the_key_changed_its_type(replica, t):
    t.create(mode="binlog", history=True).put_days(1, 2, 3)
    replica.run()
    t.delete(1)
    replica.run()
    replica.mysql.run("ALTER TABLE t MODIFY id VARCHAR(9); DELETE FROM t WHERE id = '2'")
    replica.run(reload=True)
    erasure = erase(replica, [{"id": "1"}, {"id": "2"}, {"id": "never"}])
    assert (list(erasure.rows.values()), erasure.not_found) == ([0, 1, 2], ({"id": "never"},))


@pytest.fixture
def pairs(replica):
    replica.mysql.run("CREATE TABLE t (id INT, Day DATE, PRIMARY KEY (id, Day))")
    replica.mysql.run("INSERT INTO t VALUES (1, '2026-01-01'), (2, '2026-01-02'), (3, '2026-01-03')")
    replica.configure().run()
    replica.mysql.run("DELETE FROM t WHERE id < 3")


@pytest.mark.parametrize(
    "given",
    [
        ["id=1", "day=2026-01-01", "DAY=2026-01-02", "id=2"],
        ["id=1,day=2026-01-01", "id=2, day=2026/1/2"],
        b"id,day\n1,2026-01-01\n2,2026-01-02",
        b'\xef\xbb\xbfTo forget\r\n\r\nName;"DAY"; ID \r\n"a;b";2026-01-01;1.0\r\n;;\r\nc;2026-01-02 00:00:00;2\r\n',
        b"id\tday\r1\t2026-01-01\r2\t2026-01-02\r2\t2026-01-02\r",
    ],
)
def test_keys_as_people_write_them(replica, pairs, tmp_path, given):
    if isinstance(given, bytes):
        (tmp_path / "keys.csv").write_bytes(given)
    options = (
        ["--keys-file", tmp_path / "keys.csv"] if isinstance(given, bytes) else [f"--key={each}" for each in given]
    )
    erasure = replica.call("erase", "-t", "t", *options, "--yes", "--json").json
    assert (erasure["keys"], erasure["not_found"], erasure["erased"], replica.ids()) == (2, [], True, [3])


@pytest.mark.parametrize(
    "content", ["1\n2\n", "id=1\nid=2", "id\n1\n\n2", "Upd;v\n2026-01-01 12:00;x\n2026-01-02 12:00;x"]
)
def test_a_plain_list_for_a_key_of_one_column_or_a_header_of_other_columns(replica, t, tmp_path, content):
    t.create().put_days(1, 2, 3)
    replica.run()
    t.delete(1, 2)
    (tmp_path / "keys").write_text(content)
    assert (erase(replica, tmp_path / "keys").keys, replica.ids()) == (2, [3])


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([{"id": 1, "day": "2026-01-01"}, {"id": 2}], r"columns \(id, day\), and another \(id\)"),
        ([{"di": 1}], "no column 'di'"),
        ([{"day": " "}], "is empty"),
        (b"id,dya\n1,2026-01-01", "no header"),
        ([{"id": "1 OR 1", "day": "2026-01-01"}], "no value of the column 'id'"),
        ([{"id": "1.2E+17", "day": "2026-01-01"}], "all of its digits"),
        ([{"id": "1.5", "day": "2026-01-01"}], "no value of the column 'id'"),
        ([{"id": 1, "day": "01/02/2026"}], "YYYY-MM-DD"),
        ([], "is empty"),
        ([{"id": 1, "day": "2026-01-01"}] * 4, "over 3 keys"),
        (b"1,2026-01-01", "no header"),
        ("id,day".encode("utf-16"), "not UTF-8"),
        ("id,day".encode("utf-16-le"), "NUL bytes"),
    ],
)
def test_bad_keys_are_refused(replica, pairs, tmp_path, monkeypatch, given, message):
    monkeypatch.setattr(keys, "MAX_KEYS", 3)
    if isinstance(given, bytes):
        (tmp_path / "keys.csv").write_bytes(given)
    with pytest.raises(ConfigError, match=message):
        erase(replica, tmp_path / "keys.csv" if isinstance(given, bytes) else given)
    assert replica.ids() == [1, 2, 3]

import base64
import hmac
import io
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from botocore.exceptions import EndpointConnectionError

from rowferry.errors import AccessError, DataError, TransientError
from rowferry.mysql import session

TEXTS = [None, "", " ", "\\N", "NULL", "a\tb", "a\nb", "a\r\nb", "a\\tb", "ends\\", '"q"', "\U0001f600\u2028\x01"]
BOTH = ["exports/db/t/data.parquet", "tsv-exports/db/t/data.tsv"]


def fill_with_noise(mysql, rows):
    """60 kB a row that does not compress, so that 200 rows need several chunks and a multipart upload."""
    mysql.run("CREATE TABLE IF NOT EXISTS t (id INT PRIMARY KEY, noise BLOB, note TEXT); DELETE FROM t")
    noise = "CONCAT(" + ", ".join(["RANDOM_BYTES(1000)"] * 60) + ")"
    mysql.run(
        f"INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
        f"SELECT i, {noise}, 'fine' FROM n"
    )


@pytest.fixture
def on_s3(connections, own_s3_clients):
    """Calls a function before each S3 request of that name."""

    def register(action, function):
        def before_call(**_):
            function()

        connections.s3("aws_default").meta.events.register(f"before-call.s3.{action}", before_call)

    return register


def cut_the_network():
    raise EndpointConnectionError(endpoint_url="the test's S3")


def test_tabs_line_breaks_null_and_empty_text_stay_apart(lake, mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, `Odd\tName` TEXT)")
    for row in enumerate(TEXTS):
        mysql.run("INSERT INTO t VALUES (%s, %s)", row)
    lake.export("parquet", "tsv")
    assert lake.parquet_rows() == list(enumerate(TEXTS))
    assert lake.tsv_rows() == [("id", "odd\tname"), *((str(id), text) for id, text in enumerate(TEXTS))]
    assert lake.tsv_bytes().split(b"\n")[1:5] == [b"0\t\\N", b"1\t", b"2\t ", b"3\t\\\\N"]


def test_each_type_is_exact_and_spelled_as_hive_parses_it(lake, mysql):
    mysql.run(
        "CREATE TABLE t (big BIGINT UNSIGNED, tiny DECIMAL(30, 12), zero DECIMAL(30, 12), f FLOAT, d DOUBLE, "
        "flag BIT(1), day DATE, wall DATETIME(6), instant TIMESTAMP(6) NULL, raw BLOB, empty_raw BLOB);"
        "INSERT INTO t VALUES (18446744073709551615, 0.000000000001, 0, 1234567.875, 0.1e0 + 0.2e0, 1, '0001-01-01', "
        "'9999-12-31 23:59:59.999999', '2026-03-29 01:30:00.000001', X'00090A5CFF', ''); INSERT INTO t () VALUES ()"
    )
    lake.export("parquet", "tsv")
    full, nulls = (tuple(row.values()) for row in lake.parquet().to_pylist())
    assert full == (
        *(2**64 - 1, Decimal("1e-12"), 0, 1234567.875, 0.1 + 0.2, True, date.min, datetime.max),
        *(datetime(2026, 3, 29, 1, 30, 0, 1, UTC), b"\0\t\n\\\xff", b""),
    )
    assert lake.tsv_rows()[1:] == [
        (
            *("18446744073709551615", "0.000000000001", "0.000000000000", "1234567.9", "0.30000000000000004", "true"),
            *("0001-01-01", "9999-12-31 23:59:59.999999", "2026-03-29 01:30:00.000001", "AAkKXP8=", ""),
        ),
        nulls,
    ]
    assert nulls == (None,) * 11
    assert pa.scalar(1234567.9, pa.float32()).as_py() == 1234567.875


def test_exclude_mask_and_where_hold_in_both_formats(lake, mysql, monkeypatch):
    monkeypatch.setenv("AIRFLOW_VAR_ROWFERRY_MASK_SECRET", "k" * 16)
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, pin TEXT, mail TEXT, phone TEXT)")
    mysql.run("INSERT INTO t VALUES (1, 'p', 'a@example.com', '5'), (2, 'p', 'b@example.com', '6')")
    lake.configure({"t": {"mask": {"mail": "hash", "phone": None}, "where": "id = 1"}}, defaults={"exclude": "pin"})
    lake.export("parquet", "tsv")
    hashed = hmac.digest(b"k" * 16, b"a@example.com", "sha256").hex()
    assert lake.parquet().to_pylist() == [{"id": 1, "mail": hashed, "phone": None}]
    assert lake.tsv_rows() == [("id", "mail", "phone"), ("1", hashed, None)]


def test_an_emptied_table_replaces_the_rows_and_keeps_its_columns(lake, mysql):
    mysql.run("CREATE TABLE t (id INT, v TEXT); INSERT INTO t VALUES (1, 'a')")
    lake.export("parquet", "tsv")
    mysql.run("DELETE FROM t")
    assert [each.rows for each in lake.export("parquet", "tsv")] == [0, 0]
    assert lake.parquet() == pa.schema({"id": pa.int32(), "v": pa.string()}).empty_table()
    assert lake.tsv_bytes() == b"id\tv\n"
    assert lake.keys() == BOTH


def test_many_chunks_and_workers_make_one_object_with_one_header(lake, mysql, monkeypatch):
    monkeypatch.setattr(session, "CHUNK_BYTES", 1 << 20)
    fill_with_noise(mysql, 200)
    parquet, tsv = lake.export("parquet", "tsv")
    source = mysql.rows("SELECT * FROM t ORDER BY id")
    assert lake.parquet_rows() == source
    assert sorted((int(id), base64.b64decode(noise), note) for id, noise, note in lake.tsv_rows()[1:]) == source
    assert (lake.keys(), parquet.rows, tsv.size) == (BOTH, 200, len(lake.tsv_bytes()))
    assert "-" in lake.s3.head_object(Bucket=lake.bucket, Key=parquet.url.split("/", 3)[3])["ETag"]  # multipart


@pytest.mark.parametrize("failing", ["the last row", "UploadPart", "CompleteMultipartUpload"])
def test_a_failure_at_any_point_leaves_the_earlier_export(lake, mysql, on_s3, monkeypatch, failing):
    monkeypatch.setattr(session, "CHUNK_BYTES", 1 << 20)
    fill_with_noise(mysql, 2)
    lake.export("parquet", "tsv")
    earlier = lake.parquet_rows(), lake.tsv_bytes()
    fill_with_noise(mysql, 200)
    if failing == "the last row":
        mysql.run("UPDATE t SET note = CHAR(0) WHERE id = 200")
    else:
        on_s3(failing, cut_the_network)
    with pytest.raises(DataError if failing == "the last row" else TransientError):
        lake.export("parquet", "tsv")
    assert (lake.parquet_rows(), lake.tsv_bytes()) == earlier
    assert (lake.keys(), lake.unfinished_uploads()) == (BOTH, [])


def test_two_exports_at_once_show_a_reader_only_whole_files(lake, mysql, on_s3):
    fill_with_noise(mysql, 2)
    lake.export()
    fill_with_noise(mysql, 200)
    seen, both_uploaded = [], threading.Barrier(2, lambda: seen.append(lake.parquet().num_rows), timeout=120)
    on_s3("CompleteMultipartUpload", both_uploaded.wait)
    with ThreadPoolExecutor(2) as pool:
        for export in [pool.submit(lake.export), pool.submit(lake.export)]:
            export.result()
    assert seen == [2]
    assert lake.parquet_rows() == mysql.rows("SELECT * FROM t ORDER BY id")
    assert lake.keys() == BOTH[:1]


def test_a_set_aside_value_is_kept_where_no_crawler_of_the_export_looks(lake, mysql):
    mysql.run("CREATE TABLE t (id INT PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, CONCAT('a', CHAR(0)))")
    (export,) = lake.configure({"t": {"on_unfit": "set_aside"}}).export()
    _, original = lake.keys()
    assert (export.set_aside, lake.parquet_rows()[0][:2]) == (1, (1, None))
    assert original.startswith("set-aside-exports/db/t/v/")
    assert lake.read(original.replace("/db/", f"/{lake.database}/")) == b"a\0"


def test_a_table_name_cannot_choose_the_folder(lake, mysql):
    mysql.run("CREATE TABLE `a/b=c` (id INT); INSERT INTO `a/b=c` VALUES (1)")
    (export,) = lake.configure({"a/b=c": None}).export(table="a/b=c")
    assert lake.keys()[0].startswith("exports/db/a_b_c_")
    assert pq.read_table(io.BytesIO(lake.read(export.url.split("/", 3)[3]))).num_rows == 1


def test_a_listed_table_that_mysql_lacks_writes_nothing(lake):
    with pytest.raises(AccessError, match=r"\.t"):
        lake.export()
    assert lake.keys() == []

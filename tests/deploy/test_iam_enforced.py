"""Each policy is enough for its work, and each of its actions is needed."""

from contextlib import nullcontext
from unittest.mock import Mock

import pytest
from airflow.sdk.exceptions import AirflowFailException

from rowferry.errors import AccessError, BatchGoneError, DataError, RowferryError
from rowferry.export.config import ExportConfig
from rowferry.export.exporter import export_table
from rowferry.load.batch import Batch
from rowferry.mysql import session
from rowferry.producers.settings import Settings
from rowferry.producers.storage import locate
from rowferry.staging import parts
from rowferry.staging.area import StagingArea

MULTIPART_ROWS = 200


@pytest.fixture(autouse=True)
def files_as_of_a_huge_table(monkeypatch):
    monkeypatch.setattr(parts, "FIRST_FILE_BYTES", parts.LARGEST_FILE_BYTES)


def fill(mysql, rows=2):
    """60 kB a row that does not compress. The last row holds a value that Redshift cannot."""
    noise = "CONCAT(" + ", ".join(["RANDOM_BYTES(1000)"] * 60) + ")"
    mysql.run(
        "CREATE TABLE t (id INT PRIMARY KEY, noise BLOB, note TEXT);"
        f"INSERT INTO t WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) "
        f"SELECT i, {noise}, IF(i = {rows}, CHAR(0), 'fine') FROM n"
    )


@pytest.fixture
def guarded(aws, replica):
    return replica.configure(top={"staging": {"bucket": aws.bucket}}, on_unfit="set_aside")


def replicate(replica):
    """As a DAG does it: one task stages the batch, and another finds it again."""
    return replica.load_folder(replica.extract().folder)


def export(aws, mysql, connections, **options):
    config = ExportConfig(lake={"bucket": aws.bucket}, tables={f"{mysql.name}.t": options})
    return list(export_table(config, connections, f"{mysql.name}.t", ["parquet", "tsv"]))


def test_the_writer_policy_is_enough_for_a_whole_replication(aws, guarded, mysql):
    aws.allow("airflow", "writer")
    fill(mysql, MULTIPART_ROWS)
    (select,) = guarded.job().reads
    staged, piece = select.batch, guarded.read(select)
    assert "-" in aws.admin("s3").head_object(Bucket=aws.bucket, Key=piece.files[0].key)["ETag"]  # multipart
    guarded.load_pieces(staged, piece)
    assert guarded.ids() == list(range(1, MULTIPART_ROWS + 1))
    assert [key.split("/")[1] for key in aws.objects()] == ["set-aside"]
    with pytest.raises(BatchGoneError):
        Batch.open(guarded.servers.area(guarded.table()), staged.folder)


def test_the_writer_policy_is_enough_for_doctor(aws, guarded, mysql):
    aws.allow("airflow", "writer")
    fill(mysql)
    done = guarded.cli("doctor")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Failures: 0. Warnings: 0." in done.stdout


def test_the_operators_policy_is_enough_for_a_hand_written_query(aws, guarded):
    aws.allow("airflow", "operators")
    area = StagingArea(guarded.servers.bucket, "nps/day.csv.rowferry")
    guarded.load_query(batch := Batch.open(area, guarded.extract_query("SELECT 7 AS id", area=area).folder))
    area.clean_up(batch.folder)
    assert (guarded.ids(), aws.objects()) == ([7], [])


@pytest.mark.parametrize(
    ("user", "policy", "without"),
    [
        ("airflow", "writer", ("Stage", "s3:PutObject")),
        ("airflow", "writer", ("Stage", "s3:GetObject")),
        ("airflow", "writer", ("SetAside", "s3:PutObject")),
        ("stand-in", "copy", ("ReadBatches", "s3:GetObject")),
    ],
)
def test_a_replication_fails_without(aws, guarded, mysql, user, policy, without):
    aws.allow("airflow", "writer")
    aws.allow(user, policy, without=without)
    fill(mysql)
    with pytest.raises(RowferryError, match="AccessDenied"):
        replicate(guarded)


@pytest.mark.parametrize("without", [("Stage", "s3:DeleteObject"), ("FindStaged", "s3:ListBucket")])
def test_staged_files_are_left_behind_without(aws, guarded, mysql, without):
    aws.allow("airflow", "writer", without=without)
    fill(mysql)
    replicate(guarded)
    assert guarded.ids() == [1, 2]
    assert any(key.startswith("rowferry/staging/") for key in aws.objects())


@pytest.mark.parametrize("without", [None, ("SetAside", "s3:DeleteObject"), ("FindSetAside", "s3:ListBucket")])
@pytest.mark.parametrize("policy", ["writer", "export"])
def test_hiding_a_column_deletes_its_originals_or_fails(aws, guarded, mysql, connections, policy, without):
    def copy(**options):
        if policy == "export":
            return export(aws, mysql, connections, on_unfit="set_aside", **options)
        return guarded.configure(top={"staging": {"bucket": aws.bucket}}, on_unfit="set_aside", **options).run()

    aws.allow("airflow", policy, without=without)
    fill(mysql)
    copy()
    with pytest.raises(AccessError) if without else nullcontext():
        copy(exclude="note")
    assert any("set-aside" in key for key in aws.objects()) == bool(without)


def test_the_region_cannot_be_checked_without_its_action(aws, guarded):
    aws.allow("airflow", "writer", without=("CheckRegion", "s3:GetBucketLocation"))
    with pytest.raises(AccessError):
        guarded.servers.bucket.call("get_bucket_location")


@pytest.mark.parametrize("may_abort", [True, False])
@pytest.mark.parametrize(("policy", "sid"), [("writer", "Stage"), ("export", "Publish")])
def test_a_failed_read_leaves_its_upload_only_without_abort(
    aws, replica, mysql, connections, monkeypatch, policy, sid, may_abort
):
    monkeypatch.setattr(session, "CHUNK_BYTES", 100_000)
    aws.allow("airflow", policy, without=None if may_abort else (sid, "s3:AbortMultipartUpload"))
    fill(mysql, MULTIPART_ROWS)
    replica.configure(top={"staging": {"bucket": aws.bucket}})
    with pytest.raises(DataError):
        if policy == "writer":
            replica.read(*replica.job().reads)
        else:
            export(aws, mysql, connections)
    assert (aws.unfinished_uploads() == 0) == may_abort


def test_no_policy_reaches_into_the_folders_of_another(aws, guarded):
    homes = {
        "writer": "rowferry/staging/",
        "operators": "nps/day.csv.rowferry/",
        "producers": "producers/",
        "export": "exports/",
    }
    for policy, own in homes.items():
        aws.allow("airflow", policy)
        guarded.servers.bucket.put(f"{own}x", b"")
        for other in {*homes.values(), ""} - {own}:
            with pytest.raises(AccessError):
                guarded.servers.bucket.put(f"{other}x", b"")
            with pytest.raises(AccessError):
                list(guarded.servers.bucket.listing(other))


def test_the_export_policy_is_enough_for_both_formats(aws, mysql, connections):
    aws.allow("airflow", "export")
    fill(mysql, MULTIPART_ROWS)
    assert [each.rows for each in export(aws, mysql, connections, on_unfit="set_aside")] == [MULTIPART_ROWS] * 2
    assert [key.partition("/")[0] for key in aws.objects()] == ["exports", "set-aside-exports", "tsv-exports"]


@pytest.mark.parametrize("sid", ["Publish", "SetAside"])
def test_an_export_fails_without_put(aws, mysql, connections, sid):
    aws.allow("airflow", "export", without=(sid, "s3:PutObject"))
    fill(mysql)
    with pytest.raises(AccessError, match="AccessDenied"):
        export(aws, mysql, connections, on_unfit="set_aside")


@pytest.mark.parametrize(
    ("name", "without", "runs"),
    [
        ("lake-a", None, True),
        ("lake-b", "glue:GetCrawler", False),
        ("lake-c", "glue:StartCrawler", False),
        ("payroll", None, False),
    ],
)
def test_the_export_policy_runs_only_its_own_crawlers(aws, monkeypatch, name, without, runs):
    from moto.moto_api import state_manager

    from rowferry.airflow.export.crawler import FreshCrawlOperator

    monkeypatch.setitem(state_manager._transitions, "glue::crawl", {"progression": "immediate"})
    aws.admin("glue").create_crawler(Name=name, Role="glue", Targets={"S3Targets": [{"Path": "s3://guarded/exports"}]})
    aws.allow("airflow", "export", without=("Crawl", without))
    with nullcontext() if runs else pytest.raises(AirflowFailException, match="not authorized"):
        FreshCrawlOperator(task_id="crawl", crawler_name=name, poll_interval=0.1).execute({"ti": Mock()})
    assert len(aws.admin("glue").list_crawls(CrawlerName=name)["Crawls"]) == runs


def test_the_producers_policy_is_enough_for_their_files(aws, connections, monkeypatch):
    monkeypatch.setattr("airflow.sdk.io.store._STORE_CACHE", {})  # Airflow keeps one endpoint for each connection id
    aws.allow("airflow", "producers")
    folder = locate(Settings(connections), f"s3://{aws.bucket}/producers/history")
    file = folder / "day.csv"
    assert not file.exists()
    file.write(b"ls")
    assert (file.read(), folder.files()) == (b"ls", [file])
    file.remove()
    assert aws.objects() == []

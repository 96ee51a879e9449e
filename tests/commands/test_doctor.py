import json

import pytest
from botocore.exceptions import ClientError

from rowferry.airflow.connections import AirflowConnections
from rowferry.doctor.warehouse_probe import region_of
from rowferry.shipped import shipped_path
from rowferry.staging.area import StagingArea
from rowferry.staging.upload import StagedFile
from tests.support.calling import connection, rowferry
from tests.support.databases import unique_name

ACTIONS = {
    **dict.fromkeys(("PutObject", "CreateMultipartUpload", "UploadPart", "CompleteMultipartUpload"), "PutObject"),
    "HeadObject": "GetObject",
    "DeleteObjects": "DeleteObject",
    "ListObjectsV2": "ListBucket",
}
ON_STAGING = ("PutObject", "GetObject", "DeleteObject", "AbortMultipartUpload", "ListBucket")


@pytest.fixture
def allowed(monkeypatch, prefix, own_s3_clients):
    """The least that the writer needs, as a set of (action, key prefix). Its S3 client denies all else."""
    grants = {(action, f"{prefix}/staging/") for action in ON_STAGING}
    grants |= {(action, f"{prefix}/set-aside/") for action in ("PutObject", "ListBucket", "DeleteObject")}
    grants |= {("GetBucketLocation", "")}

    def authorise(params, model, **_):
        keys = [each["Key"] for each in params.get("Delete", {}).get("Objects", [])]
        for key in keys or [params.get("Key") or params.get("Prefix", "")]:
            if not any(action == ACTIONS.get(model.name, model.name) and key.startswith(at) for action, at in grants):
                reply = {"Error": {"Code": "AccessDenied"}, "ResponseMetadata": {"HTTPStatusCode": 403}}
                raise ClientError(reply, model.name)

    def limited(self, conn_id, s3=AirflowConnections.s3):
        client = s3(self, conn_id)
        client.meta.events.register("provide-client-params.s3", authorise, unique_id="policy")
        return client

    monkeypatch.setattr(AirflowConnections, "s3", limited)
    return grants


def examine(replica, env=None):
    """The exit status, and the checks that warned or failed, by name."""
    done = rowferry("doctor", replica.path, "--json", env=env)
    return done.status, {check["name"]: check for check in done.json if check["result"] in ("warning", "failed")}


def test_least_privilege_passes_and_nothing_is_left(orders, mysql, warehouse, reader, loader, allowed, prefix, stored):
    orders.configure(cursor="upd", on_unfit="set_aside", top={"staging": {"prefix": prefix}})
    mysql.run(f"GRANT SELECT ON t TO {reader.name}")
    warehouse.run(
        f"CREATE SCHEMA {warehouse.schema}; GRANT USAGE, CREATE ON SCHEMA {warehouse.schema} TO {loader.name}"
    )
    env = reader.env | loader.env
    done = rowferry("doctor", orders.path, "--json", env=env)
    assert {check["name"] for check in done.json if check["result"] != "ok"} == {"Region"}, done.text
    assert done.status == 0 and {"COPY", "Set-aside"} <= {check["name"] for check in done.json}
    assert warehouse.rows("SELECT tablename FROM pg_tables WHERE schemaname = %s", [warehouse.schema]) == []
    assert stored() == []
    for command in ("plan", "run", "doctor", "status"):
        assert rowferry(command, orders.path, env=env).status == 0


def test_a_schema_that_it_tried_to_create_is_not_left(orders, warehouse):
    assert examine(orders) == (0, {})
    assert warehouse.rows("SELECT 1 FROM pg_namespace WHERE nspname = %s", [warehouse.schema]) == []


def test_each_missing_s3_permission_is_named_and_nothing_is_left(orders, allowed, prefix, stored):
    orders.configure(cursor="upd", on_unfit="set_aside", top={"staging": {"prefix": prefix}})
    for grant in sorted(allowed):
        allowed.remove(grant)
        status, found = examine(orders)
        (check,) = found.values()
        assert f"s3:{grant[0]}" in check["message"]
        assert status == (grant[1].endswith("/staging/") or grant[0] == "PutObject")  # the others no usual run needs
        assert stored() == []
        allowed.add(grant)


def test_a_copy_that_fails_is_found(orders, monkeypatch, stored):
    write, absent = StagingArea.write_manifest, [StagedFile("absent.parquet", 1)]
    monkeypatch.setattr(StagingArea, "write_manifest", lambda self, key, _: write(self, key, absent))
    status, found = examine(orders)
    assert (status, list(found), stored()) == (1, ["COPY"], [])


def test_a_bucket_in_another_region_fails(orders, s3):
    bucket = unique_name("far").replace("_", "-")
    s3.create_bucket(Bucket=bucket, CreateBucketConfiguration={"LocationConstraint": "eu-west-1"})
    orders.configure(top={"staging": {"bucket": bucket}})
    status, found = examine(orders, connection("redshift", extra={"ssl": False, "region": "us-east-1"}))
    assert status == 1 and "Use a bucket in us-east-1" in found["Region"]["message"]
    assert examine(orders)[1].keys() == {"COPY"}  # where the warehouse's Region cannot be told
    assert examine(orders.configure(), connection("redshift", extra={"ssl": False, "region": "us-east-1"})) == (0, {})


def test_the_region_is_read_from_the_warehouses_host():
    assert region_of("c.abc123.eu-west-1.redshift.amazonaws.com") == "eu-west-1"
    assert region_of("wg.123456789012.us-gov-west-1.redshift-serverless.amazonaws.com") == "us-gov-west-1"
    assert region_of("c.abc123.cn-north-1.redshift.amazonaws.com.cn") == "cn-north-1"
    assert region_of("warehouse.example.com") is region_of(None) is None


def test_a_cursor_with_no_index_warns_and_the_cure_cures(orders, mysql):
    mysql.run("ALTER TABLE t DROP KEY upd, ADD KEY second_place (id, upd)")
    status, found = examine(orders)
    assert (status, list(found)) == (0, ["Cursor index"])
    mysql.run(*found["Cursor index"]["statements"])
    assert examine(orders) == (0, {})


def test_another_zone_on_the_server_warns_only_where_a_cursor_has_none(orders, mysql, server_zone):
    server_zone("+09:00")
    status, found = examine(orders)
    assert status == 0 and "`timezone: Etc/GMT-9`" in found["Time zone"]["message"]
    assert examine(orders.configure(cursor="upd", top={"timezone": "Asia/Tokyo"})) == (0, {})
    mysql.run("ALTER TABLE t MODIFY upd TIMESTAMP NULL ON UPDATE CURRENT_TIMESTAMP")
    assert examine(orders.configure(cursor="upd")) == (0, {})


def test_a_window_cursor_that_moves_warns(orders):
    assert "Use `upsert`" in examine(orders.configure(mode="window", cursor="upd"))[1]["Cursor"]["message"]


def test_the_cures_for_a_missing_schema_and_for_anothers_tables_cure(orders, warehouse, loader):
    status, found = examine(orders, loader.env)
    assert (status, list(found)) == (1, ["Schema"])
    warehouse.run(found["Schema"]["message"].partition("run: ")[2])
    orders.run()  # as the administrator, who now owns the tables
    status, found = examine(orders, loader.env)
    assert (status, list(found)) == (1, ["Targets"])
    warehouse.run(" ".join(found["Targets"]["statements"]))
    assert examine(orders, loader.env) == (0, {})
    assert rowferry("run", orders.path, env=loader.env).status == 0


def test_a_target_that_cannot_take_the_source_fails(orders, warehouse):
    warehouse.run(f"CREATE SCHEMA {warehouse.schema}; CREATE TABLE {warehouse.schema}.t (id INT, note INT)")
    status, found = examine(orders)
    assert status == 1 and "Column 'note'" in found["Targets"]["message"]


def test_a_wrong_filter_a_missing_mask_key_and_an_unknown_alert_connection_fail(orders):
    assert "nope" in examine(orders.configure(where="nope = 1"))[1]["Source tables"]["message"]
    assert "MASK_SECRET" in examine(orders.configure(mask={"note": "hash"}))[1]["Source tables"]["message"]
    orders.configure(top={"alerts": {"slack_conn_id": "chat"}})
    assert "AIRFLOW_CONN_CHAT" in examine(orders)[1]["Alerts"]["message"]
    assert examine(orders, {"AIRFLOW_CONN_CHAT": json.dumps({"conn_type": "slackwebhook"})}) == (0, {})


def test_a_versioned_bucket_needs_the_rule_that_expires_deleted_files(orders, s3, sandbox):
    bucket = unique_name("versioned").replace("_", "-")
    s3.create_bucket(Bucket=bucket)
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    orders.configure(cursor="upd", top={"staging": {"bucket": bucket}})
    assert "for rowferry/staging/ and rowferry/set-aside/" in examine(orders)[1]["Versions"]["message"]
    shipped = shipped_path("iam", "documents", "lifecycle.json").read_text().replace("${ROWFERRY_PREFIX}", "rowferry")
    s3.put_bucket_lifecycle_configuration(Bucket=bucket, LifecycleConfiguration=json.loads(shipped))
    assert examine(orders) == (0, {})

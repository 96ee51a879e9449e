"""Tries each S3 permission that replication needs, and leaves nothing in the bucket."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import pyarrow as pa

from rowferry.errors import AccessError, RowferryError
from rowferry.load.temporary import Copy, TemporaryNames
from rowferry.model.types import BIGINT, varchar
from rowferry.staging.area import StagingArea
from rowferry.staging.bucket import Bucket
from rowferry.staging.parts import PartWriter
from rowferry.staging.rows import MANIFEST

_OLD_REGION_NAMES = {None: "us-east-1", "": "us-east-1", "EU": "eu-west-1"}
_COLUMNS = {"id": BIGINT, "word": varchar(16)}


def bucket_region(bucket: Bucket) -> str:
    with _needing("s3:GetBucketLocation"):
        name = bucket.call("get_bucket_location").get("LocationConstraint")
    return _OLD_REGION_NAMES.get(name, name)


def keeps_versions(bucket: Bucket, key: str) -> bool:
    """Whether the bucket is versioned, judging by one object, which needs no bucket-level permission."""
    return bucket.call("head_object", Key=key).get("VersionId", "null") != "null"


def never_expiring(bucket: Bucket, prefixes: Sequence[str]) -> list[str]:
    """Returns the prefixes under which no lifecycle rule expires all old versions."""
    try:
        with _needing("s3:GetLifecycleConfiguration"):
            rules = bucket.call("get_bucket_lifecycle_configuration")["Rules"]
    except AccessError as error:
        if "(NoSuchLifecycleConfiguration)" not in str(error):
            raise
        rules = []
    expiring = tuple(
        rule.get("Filter", rule).get("Prefix", "")
        for rule in rules
        if rule["Status"] == "Enabled"
        and rule.get("Filter", {}).keys() <= {"Prefix"}
        and rule.get("NoncurrentVersionExpiration", {}).keys() == {"NoncurrentDays"}
    )
    return [prefix for prefix in prefixes if not prefix.startswith(expiring)]


@contextmanager
def trial_copy(area: StagingArea) -> Iterator[Copy]:
    """Stages one row as a run would. Delete permissions are tested first, so that the trial leaves nothing behind."""
    bucket, folder = area.bucket, area.new_folder()
    manifest = f"{folder}/{MANIFEST}"
    try_removing(bucket, manifest)
    with _needing("s3:AbortMultipartUpload"):
        _try_on_no_upload(bucket, "abort_multipart_upload", Key=manifest)
    try:
        with _needing("s3:PutObject"):
            with PartWriter(bucket, folder) as writer:
                writer.write(pa.table({"id": [1], "word": ["ferry"]}))
            area.write_manifest(manifest, writer.files)
        with _needing("s3:GetObject"):
            bucket.get(manifest)
        with _needing("s3:PutObject and s3:AbortMultipartUpload (with a KMS key, kms:Decrypt too)"):
            _try_multipart_upload(bucket, f"{folder}/multipart")
        yield Copy(TemporaryNames()("trial"), _COLUMNS, manifest, rows=1)
    finally:
        area.clean_up(folder)


def try_writing(bucket: Bucket, key: str) -> None:
    """Tests s3:PutObject without storing anything, by sending a part for an upload that does not exist."""
    with _needing("s3:PutObject"):
        _try_on_no_upload(bucket, "upload_part", Key=key, PartNumber=1, Body=b"")


def try_removing(bucket: Bucket, key: str) -> None:
    with _needing("s3:ListBucket"):
        list(bucket.listing(key))
    with _needing("s3:DeleteObject"):
        bucket.delete([key])


def _try_multipart_upload(bucket: Bucket, key: str) -> None:
    upload = {"Key": key, "UploadId": bucket.call("create_multipart_upload", Key=key, **bucket.encryption)["UploadId"]}
    try:
        bucket.call("upload_part", PartNumber=1, Body=b"ferry", **upload)
    finally:
        bucket.call("abort_multipart_upload", **upload)


def _try_on_no_upload(bucket: Bucket, action: str, **arguments: object) -> None:
    try:
        bucket.call(action, UploadId="none", **arguments)
    except RowferryError as error:
        if _is_denial(error):  # with the permission, S3 answers that there is no such upload
            raise


def _is_denial(error: RowferryError) -> bool:
    return "(AccessDenied)" in str(error)


@contextmanager
def _needing(permission: str) -> Iterator[None]:
    try:
        yield
    except AccessError as error:
        if not _is_denial(error) or permission in str(error):
            raise
        raise AccessError(f"{error} This step needs {permission}.") from None

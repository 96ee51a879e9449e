"""Runs a COPY: finds the files in S3, and streams their rows into PostgreSQL in one statement."""

import itertools
import json
import re
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import boto3
import pyarrow as pa
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from rowferry.sandbox.standin.database import Database
from rowferry.sandbox.standin.formats import BadFileError, Column, parquet_batches, text_batches, to_csv
from rowferry.sandbox.standin.names import quote_name, quote_text
from rowferry.sandbox.standin.steps import Copy
from rowferry.sandbox.standin.wire import Backend, SqlError

REGION = "us-east-1"
_PLACE = re.compile(r"line (\d+)(?:, column (.+?):)?")


@contextmanager
def _s3_errors(url: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, ClientError) as error:
        raise SqlError(f"S3ServiceException: {error}", "XX000", f"While reading {url}") from None


def _locate(url: str) -> dict[str, str]:
    bucket, _, key = url.removeprefix("s3://").partition("/")
    return {"Bucket": bucket, "Key": key}


class Loader:
    def __init__(self, s3_endpoint: str, database: Database) -> None:
        self._database = database
        self._query_ids = itertools.count(int(time.time()) % 1_000_000_000)
        self._s3 = boto3.client(
            "s3",
            endpoint_url=s3_endpoint,
            region_name=REGION,
            aws_access_key_id="stand-in",
            aws_secret_access_key="stand-in",
            config=Config(proxies={}, retries={"max_attempts": 1}, response_checksum_validation="when_required"),
        )
        self._check_region_once = cache(self._check_region)  # a refusal is not remembered

    def copy(self, copy: Copy, backend: Backend) -> None:
        columns = _columns(copy, backend)
        with _s3_errors(copy.url):
            self._check_region_once(_locate(copy.url)["Bucket"], copy.options.get("region", REGION))
            files = self._manifest_files(copy) if "manifest" in copy.options else self._prefix_files(copy.url)
        query_id = next(self._query_ids)
        ((user, session),) = backend.query("SET standin.copy_count = 0; SELECT current_user, pg_backend_pid()")
        starts: list[tuple[str, int]] = []  # each file begun, and the number of rows before it
        rows = 0

        def chunks() -> Iterator[bytes]:
            nonlocal rows
            for url, size in files:
                starts.append((url, rows))
                for batch in self._batches(url, size, columns, copy.options):
                    yield to_csv(batch, columns)
                    rows += len(batch[0])

        names = ", ".join(quote_name(column.name) for column in columns)
        try:
            backend.copy_in(f"COPY {copy.table} ({names}) FROM STDIN (FORMAT csv)", chunks())
        except BadFileError as error:
            bad, row = error, rows + error.row
        except (pa.ArrowException, EOFError) as error:
            bad, row = BadFileError(str(error), 15001 if "parquet" in copy.options else 1214), rows
        except SqlError as error:
            place = _PLACE.search(error.fields.get("W", ""))
            if not place or not error.fields["C"].startswith(("22", "23")):
                raise
            bad, row = BadFileError(str(error), 1216, error.fields.get("c") or place[2] or ""), int(place[1]) - 1
        else:
            backend.query(f"SET standin.copy_count = {rows}; SET standin.copy_id = {query_id}")
            return
        url, first_row = next(start for start in reversed(starts) if start[1] <= row)
        self._database.note_load_error(
            user, int(session), query_id, url, row - first_row + 1, bad.column, bad.code, bad
        )
        if "parquet" in copy.options:
            code = 15001 if bad.code == 15001 else 15007
            raise SqlError("Spectrum Scan Error", "XX000", f"code: {code} context: File '{url}': {bad}")
        message = f"Load into table '{copy.table}' failed. Check 'sys_load_error_detail' system table for details."
        raise SqlError(message, "XX000")

    def _check_region(self, bucket: str, expected: str) -> None:
        region = self._s3.get_bucket_location(Bucket=bucket)["LocationConstraint"] or REGION
        if region != expected:
            raise SqlError(f"S3ServiceException: The bucket is in the Region {region}, not {expected}", "XX000")

    def _prefix_files(self, url: str) -> list[tuple[str, int | None]]:
        bucket, prefix = _locate(url).values()
        pages = self._s3.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
        keys = [entry["Key"] for page in pages for entry in page.get("Contents", [])]
        if not keys:
            raise SqlError(f"The specified S3 prefix '{prefix}' does not exist", "XX000")
        return [(f"s3://{bucket}/{key}", None) for key in keys]

    def _manifest_files(self, copy: Copy) -> list[tuple[str, int | None]]:
        """Redshift skips a missing file unless it is `mandatory`; here every missing file is an error."""
        text = self._s3.get_object(**_locate(copy.url))["Body"].read()
        sized = "parquet" in copy.options
        try:
            entries = json.loads(text)["entries"]
            files = [(str(entry["url"]), entry["meta"]["content_length"] if sized else None) for entry in entries]
        except (ValueError, KeyError, TypeError):
            needs = "`entries`, each with `url` and, for Parquet, `meta.content_length`"
            raise SqlError(f"Manifest file is not in correct json format: it needs {needs}", "XX000") from None
        if not files:
            raise SqlError("The manifest lists no files", "XX000")
        return files

    def _batches(
        self, url: str, size: int | None, columns: list[Column], options: dict[str, str]
    ) -> Iterator[list[pa.Array]]:
        with tempfile.TemporaryFile() as file:
            with _s3_errors(url):
                shutil.copyfileobj(self._s3.get_object(**_locate(url))["Body"], file, 1 << 20)
            if size is not None and size != file.tell():
                raise BadFileError(f"The manifest's content_length is {size}, the file's {file.tell()}", 15001)
            file.seek(0)
            try:
                if "parquet" not in options:
                    yield from text_batches(file, columns, options)
                elif url.endswith((".gz", ".snappy", ".bz2")):
                    raise BadFileError("A key with this ending is decompressed as a whole file", 15001)
                else:
                    yield from parquet_batches(file, columns)
            except OSError as error:  # Arrow raises this for a damaged file
                raise BadFileError(str(error), 15001) from None


def _columns(copy: Copy, backend: Backend) -> list[Column]:
    rows = backend.query(f"SELECT * FROM standin.copy_columns({quote_text(copy.table)})")
    columns = {name: Column(name, kind, int(length or 0), int(scale or 0)) for name, kind, length, scale in rows}
    for name in copy.columns:
        if name not in columns:
            raise SqlError(f'column "{name}" of relation {copy.table} does not exist', "42703")
    return [columns[name] for name in copy.columns or columns]

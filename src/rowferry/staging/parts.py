"""Streams Arrow tables into files on S3, without the local disk."""

import secrets
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol, Self

import pyarrow as pa
import pyarrow.parquet as pq

from rowferry.staging.bucket import Bucket
from rowferry.staging.upload import StagedFile, Upload

# COPY gives each file to one slice, so even a modest batch should have many. The first take one request each.
FIRST_FILE_BYTES, LARGEST_FILE_BYTES = 8 << 20, 128 << 20
FILES_OF_A_SIZE = 100  # then the size doubles, which keeps the manifest of a huge table short


class Encoder(Protocol):
    def write_table(self, table: pa.Table) -> None: ...

    def close(self) -> None: ...


@dataclass(frozen=True)
class FileFormat:
    suffix: str
    encoder: Callable[[Any, pa.Schema], Encoder]  # takes a binary file


def _parquet_encoder(file: Any, schema: pa.Schema) -> Encoder:
    # COPY reads every value once, so dictionaries and statistics would cost time and save none.
    return pq.ParquetWriter(
        file, schema, compression="snappy", use_dictionary=False, write_statistics=False, write_batch_size=16384
    )


PARQUET = FileFormat(".parquet", _parquet_encoder)


class PartWriter:
    """Appends to a file under `folder`, and begins another when it is full. `files` is complete after the `with`."""

    def __init__(self, bucket: Bucket, folder: str, format: FileFormat = PARQUET, *, files_before: int = 0) -> None:
        self._bucket, self._folder, self._format, self._files_before = bucket, folder, format, files_before
        self._open: tuple[Upload, Encoder] | None = None
        self.files: list[StagedFile] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        try:
            if failure is None:
                self.finish()
        finally:
            self.abort()

    def write(self, rows: pa.Table) -> None:
        if self._open is None:
            upload = Upload(self._bucket, f"{self._folder}/part-{secrets.token_hex(8)}{self._format.suffix}")
            self._open = upload, self._format.encoder(upload, rows.schema)
        upload, encoder = self._open
        encoder.write_table(rows)
        doublings = (self._files_before + len(self.files)) // FILES_OF_A_SIZE
        if upload.tell() >= min(FIRST_FILE_BYTES << doublings, LARGEST_FILE_BYTES):
            self.finish()
        else:
            upload.send_if_full()

    def finish(self) -> None:
        if self._open:
            upload, encoder = self._open
            encoder.close()
            self.files.append(upload.finish())
            self._open = None

    def abort(self) -> None:
        if self._open:
            (upload, encoder), self._open = self._open, None
            upload.abort()
            encoder.close()

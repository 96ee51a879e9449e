"""The folders of a bucket in which batches wait to be loaded.

<root>/<batch id>/part-*.parquet     the rows
<root>/<batch id>/manifest.json      what COPY reads; written when every part is complete
<root>/<batch id>/batch.json         the description, without which the folder is an unfinished attempt
<root>/<batch id>/job.json           what is read, if that is done in parts that are recorded one by one
<root>/<batch id>/verify.json        the sums of a verification that is under way; such a folder has nothing else
"""

import hashlib
import json
import logging
import re
import secrets
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import TypeVar

from pydantic import BaseModel

from rowferry import waiting
from rowferry.errors import BatchGoneError, RowferryError
from rowferry.names import slug
from rowferry.staging.bucket import Bucket
from rowferry.staging.rows import FORMAT_VERSION, StagedRows
from rowferry.staging.upload import StagedFile

log = logging.getLogger(__name__)

DESCRIPTION, JOB = "batch.json", "job.json"
BATCH_ID = re.compile(r"\d{8}T\d{6}Z-[0-9a-f]{16}")
_BATCH_FOLDER = re.compile(rf"/{BATCH_ID.pattern}(?=/)")
_left_behind: set[str] = set()  # the URLs of batches that this process could not remove, and tries again

Document = TypeVar("Document", bound=BaseModel)
Rows = TypeVar("Rows", bound=StagedRows)


class StagingArea:
    def __init__(self, bucket: Bucket, root: str) -> None:
        self.bucket, self.root = bucket, root

    def new_folder(self, hiding: str | None = None) -> str:
        """The name ends like the digest of what the batch hides, since an unfinished one has no description."""
        tag = _tag(hiding) if hiding else ""
        return f"{self.root}/{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(8)[len(tag) :]}{tag}"

    def seal(self, rows: Rows) -> Rows:
        self.write_manifests(rows)
        self.write(f"{rows.folder}/{DESCRIPTION}", rows)
        return rows

    def write_manifests(self, rows: StagedRows) -> None:
        for key, files in rows.manifests.items():
            self.write_manifest(key, files)

    def write(self, key: str, document: BaseModel) -> None:
        self.bucket.put(key, document.model_dump_json().encode())

    def read(self, key: str, model: type[Document]) -> Document:
        document = json.loads(self.bucket.get(key))
        if document["format_version"] > FORMAT_VERSION:
            raise RowferryError(f"{self.bucket.url(key)} was staged by a newer rowferry. Upgrade this one.")
        return model.model_validate(document)

    def discarded_on_failure(self, folder: str) -> AbstractContextManager[None]:
        return discarding_on_failure(partial(self.discard, folder))

    def discard(self, folder: str) -> list[str]:
        """Removes one batch without listing the others. Returns a warning if its files had to be left."""
        keys: list[str] = []
        try:
            keys += (key for key, _ in self.bucket.listing(f"{folder}/"))
            self._remove(keys)
        except RowferryError as error:  # S3 itself may be what has failed
            _left_behind.add(self.bucket.url(folder))
            return [_warn_of_leftovers(error)] if keys else []
        return []

    def clean_up(
        self,
        finished: str | Collection[str] | None,
        abandon_after: timedelta | None = None,
        is_job_over: Callable[[str], bool] = lambda folder: False,
    ) -> list[str]:
        """Removes the `finished` batches, and any folder that has not been written to for `abandon_after`.

        Never fails a run: it returns warnings.
        """
        now, finished = datetime.now(UTC), {finished} if isinstance(finished, str) else set(finished or ())

        left = {url for url in _left_behind.copy() if url.rpartition("/")[0] == self.bucket.url(self.root)}

        def is_over(folder: str, written: dict[str, datetime]) -> bool:
            is_abandoned = abandon_after and now - max(written.values()) > abandon_after
            if folder in finished or is_abandoned:
                return True
            return is_job_over(folder) if f"{folder}/{JOB}" in written else self.bucket.url(folder) in left

        try:
            self._remove(key for folder, own in self._folders().items() if is_over(folder, own) for key in own)
        except RowferryError as error:
            _left_behind.update(map(self.bucket.url, finished))
            return [_warn_of_leftovers(error)]
        _left_behind.difference_update(left)
        return []

    def count_batches(self) -> int:
        return len(self._folders())

    def folders_with(self, name: str) -> list[str]:
        return [folder for folder, written in self._folders().items() if f"{folder}/{name}" in written]

    def remove_batches(self, is_unwanted: Callable[[str], bool], *, spared_hiding: str | None = None) -> None:
        """Removes unfinished batches too, except those that were begun under `spared_hiding`."""
        for folder, written in self._folders().items():
            is_spared = was_begun_under(folder, spared_hiding)
            with suppress(BatchGoneError):
                if is_unwanted(folder) if f"{folder}/{DESCRIPTION}" in written else not is_spared:
                    self._remove(written)

    def remove_all(self) -> None:
        self._remove(key for written in self._folders().values() for key in written)

    def _folders(self) -> dict[str, dict[str, datetime]]:
        below = folders_under(self.bucket, self.root)
        return {folder: written for folder, written in below.items() if folder.rpartition("/")[0] == self.root}

    def _remove(self, keys: Iterable[str]) -> None:
        # Delete the descriptions first, so that a half-removed batch is neither loaded nor written to.
        self.bucket.delete(sorted(keys, key=lambda key: not key.endswith((DESCRIPTION, JOB))))

    def write_manifest(self, key: str, files: Sequence[StagedFile]) -> None:
        entries = [
            {"url": self.bucket.url(file.key), "mandatory": True, "meta": {"content_length": file.size}}
            for file in files
        ]
        if entries:
            self.bucket.put(key, json.dumps({"entries": entries}).encode())


def folders_under(bucket: Bucket, prefix: str) -> dict[str, dict[str, datetime]]:
    """Each batch's keys, with the times when they were written."""
    folders: dict[str, dict[str, datetime]] = {}
    for key, written_at in bucket.listing(f"{prefix}/"):
        if name := _BATCH_FOLDER.search(key, len(prefix)):
            folders.setdefault(key[: name.end()], {})[key] = written_at
    return folders


def was_begun_under(folder: str, hiding: str | None) -> bool:
    return bool(hiding and folder.endswith(_tag(hiding)))


def _tag(hiding: str) -> str:
    return hiding[-5:]


def _warn_of_leftovers(error: RowferryError) -> str:
    warning = f"Staged files, which hold the table's rows, were left behind. {error}"
    log.warning("%s", warning)
    return warning


class Originals:
    """Stores set-aside values outside the staging area. Each is named by its hash, so a rerun adds nothing."""

    def __init__(self, bucket: Bucket, root: str) -> None:
        self._bucket, self._root = bucket, root
        self._kept: set[str] = set()

    def keep(self, column: str, value: bytes) -> str:
        key = f"{self._root}/{slug(column)}/{hashlib.sha256(value).hexdigest()}"
        if key not in self._kept:
            self._bucket.put(key, value)
            self._kept.add(key)
        return self._bucket.url(key)

    def listed(self) -> list[str]:
        return [key for key, _ in self._bucket.listing(f"{self._root}/")]

    def folders(self) -> set[str]:
        """There is one for each column, named by its `slug`."""
        return {key.split("/")[-2] for key in self.listed()}

    def remove(self, columns: Iterable[str]) -> None:
        for column in columns:
            self._bucket.delete([key for key, _ in self._bucket.listing(f"{self._root}/{slug(column)}/")])


@contextmanager
def discarding_on_failure(discard: Callable[[], Iterable[str]]) -> Iterator[None]:
    """`discard` returns warnings, which become notes on the failure."""
    try:
        yield
    except Exception as failure:
        with waiting.tidying_up():
            for warning in discard():
                failure.add_note(warning)
        raise

"""One S3 bucket, with boto's errors translated into rowferry's."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import partial
from typing import Any

from botocore import exceptions
from more_itertools import chunked

from rowferry import waiting
from rowferry.connections import Connections
from rowferry.errors import AccessError, BatchGoneError, RowferryError, TransientError

_MAX_KEYS_IN_A_DELETE = 1000
_BLOCK_BYTES = 8 << 20
_OUTDATED_KEY_CODES = {"InvalidAccessKeyId", "SignatureDoesNotMatch", "ExpiredToken", "InvalidToken"}
_TRANSIENT_CODES = {"SlowDown", "RequestTimeout", "ExpiredToken", "RequestTimeTooSkewed", "NoSuchUpload", "BadDigest"}


class Bucket:
    def __init__(
        self,
        connections: Connections,
        conn_id: str | None,
        name: str,
        kms_key: str | None = None,
        policy: str = "writer",
    ) -> None:
        self._connections, self._conn_id, self._policy = connections, conn_id, policy
        self.name = name
        self.encryption = {"ServerSideEncryption": "aws:kms", "SSEKMSKeyId": kms_key} if kms_key else {}

    def url(self, key: str) -> str:
        return f"s3://{self.name}/{key}"

    def call(self, action: str, **arguments: Any) -> Any:
        def request() -> Any:
            return getattr(self._connections.s3(self._conn_id), action)(Bucket=self.name, **arguments)

        return self._wait_for(action, arguments.get("Key") or arguments.get("Prefix", ""), request)

    def endpoint(self) -> str:
        return self._connections.s3(self._conn_id).meta.endpoint_url

    def put(self, key: str, body: bytes | bytearray) -> None:
        self.call("put_object", Key=key, Body=body, **self.encryption)

    def get(self, key: str) -> bytes:
        try:
            return b"".join(self.blocks(key))
        except AccessError:
            if self._is_listed(key):
                raise
        raise BatchGoneError(f"{self.url(key)} is not there: its batch has expired or was removed. Extract it again.")

    def blocks(self, key: str) -> Iterator[bytes]:
        body = self.call("get_object", Key=key)["Body"]
        while block := self._wait_for("get_object", key, partial(body.read, _BLOCK_BYTES)):
            yield block

    def size_of(self, key: str) -> int | None:
        """None if there is no such key."""
        try:
            return self.call("head_object", Key=key)["ContentLength"]
        except AccessError:
            if self._is_listed(key):
                raise
        return None

    def has_all(self, keys: Iterable[str], *folders: str) -> bool:
        present = {key for folder in folders for key, _ in self.listing(f"{folder}/")}
        return present.issuperset(keys)

    def listing(self, prefix: str) -> Iterator[tuple[str, datetime]]:
        """Each key under the prefix, with the time when it was written."""
        client = self._wait_for("list_objects_v2", prefix, partial(self._connections.s3, self._conn_id))
        pages = iter(client.get_paginator("list_objects_v2").paginate(Bucket=self.name, Prefix=prefix))
        while page := self._wait_for("list_objects_v2", prefix, partial(next, pages, None)):
            yield from ((each["Key"], each["LastModified"]) for each in page.get("Contents", ()))

    def delete(self, keys: Iterable[str]) -> None:
        for some in chunked(keys, _MAX_KEYS_IN_A_DELETE):
            reply = self.call("delete_objects", Delete={"Objects": [{"Key": key} for key in some], "Quiet": True})
            for refusal in reply.get("Errors", ()):
                raise AccessError(
                    f"S3 would not delete {self.url(refusal['Key'])} ({refusal['Code']}). Allow s3:DeleteObject on it."
                )

    def _is_listed(self, key: str) -> bool:
        """Whether the key exists. GET cannot tell: for a missing key S3 may say "denied" instead of "not found"."""
        return any(found == key for found, _ in self.listing(key))

    def _wait_for(self, action: str, key: str, request: Callable[[], Any]) -> Any:
        said = f"S3 {action} on {self.url(key)} with connection '{self._conn_id}'"
        try:
            return waiting.wait_for(f"S3 connection '{self._conn_id}' to answer {action}", request)
        except exceptions.ClientError as error:
            if error.response["Error"].get("Code") in _OUTDATED_KEY_CODES:
                self._connections.forget_aws_keys()
            raise self._refusal(said, error.response) from None
        except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
            self._connections.forget_aws_keys()
            raise AccessError(f"{said} found no AWS credentials. Add keys or a role to the connection.") from None
        except exceptions.ParamValidationError as error:
            raise RowferryError(f"{said} is not a valid request: {error}") from None
        except exceptions.BotoCoreError as error:
            # The message omits the key, so that a run of many tables reports the fault only once.
            raise TransientError(
                f"S3 connection '{self._conn_id}' failed on the bucket '{self.name}' ({type(error).__name__}). "
                "Check that the endpoint can be reached, and run it again."
            ) from None

    def _refusal(self, said: str, response: Any) -> RowferryError:
        code, status = response["Error"].get("Code"), response["ResponseMetadata"].get("HTTPStatusCode", 0)
        if code == "NoSuchBucket":
            return AccessError(f"The S3 bucket '{self.name}' does not exist. Create it, or correct its name.")
        if status >= 500 or code in _TRANSIENT_CODES:
            return TransientError(f"{said} failed ({code}). Nothing was published; run it again.")
        return AccessError(
            f"{said} was refused ({code or status}). Check the connection's credentials and Region, and give them the "
            f"{self._policy} policy in iam/."
        )

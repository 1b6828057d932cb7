"""Amazon S3, and stores that speak its protocol."""

import errno
import gzip
import io
import time
import zlib
from collections.abc import Iterator
from email.utils import parsedate_to_datetime
from typing import IO, Any

import boto3
from boto3.exceptions import Boto3Error
from botocore.config import Config
from botocore.exceptions import (
    BotoCoreError,
    ClientError,
    IncompleteReadError,
    ReadTimeoutError,
    ResponseStreamingError,
)

from beam_markdown.documents.content import Properties
from beam_markdown.stores.object_store import ObjectStore
from beam_markdown.stores.store import Entry, Folder

_CONFLICT_PAUSES = (0, 0.1, 0.3, 1, 3)  # seconds


class S3Store(ObjectStore):
    client_errors = (BotoCoreError, ClientError, Boto3Error)

    def __init__(self, bucket: str, prefix: str, options: dict[str, str]) -> None:
        super().__init__(prefix)
        self._bucket = bucket
        with self._faults():
            self._client = boto3.Session().client(
                "s3",
                endpoint_url=options.get("s3_endpoint_url"),
                region_name=options.get("s3_region_name"),
                aws_access_key_id=options.get("s3_access_key_id"),
                aws_secret_access_key=options.get("s3_secret_access_key"),
                aws_session_token=options.get("s3_session_token"),
                config=Config(max_pool_connections=self.concurrency, retries={"mode": "standard"}),
            )

    def _status(self, error: Exception) -> int | None:
        if not isinstance(error, ClientError):
            return None
        return int(error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0))

    def _list(
        self, prefix: str, delimiter: str | None, start: str, page_size: int
    ) -> Iterator[Entry | Folder]:
        pages = self._client.get_paginator("list_objects_v2").paginate(
            Bucket=self._bucket,
            Prefix=prefix,
            MaxKeys=page_size,
            **({"Delimiter": delimiter} if delimiter else {}),
            **({"StartAfter": start} if start else {}),
        )
        for page in pages:
            for folder in page.get("CommonPrefixes", ()):
                yield Folder(folder["Prefix"])
            for item in page.get("Contents", ()):
                yield Entry(item["Key"], item["Size"], _version(item))

    def _entry(self, name: str) -> Entry:
        head = self._head(name)
        return Entry(name, head["ContentLength"], _version(head))

    def _look_at_bucket(self) -> None:
        self._client.head_bucket(Bucket=self._bucket)

    def read(self, name: str, size: int = 0) -> bytes:
        return self._get(name)[0]

    def content(self, entry: Entry, limit: int) -> bytes:
        """Unlike the other stores' clients, boto3 leaves a `Content-Encoding` in place."""
        data, encoding = self._get(entry.name)
        if "gzip" not in encoding.lower():
            return data
        try:
            return gzip.GzipFile(fileobj=io.BytesIO(data)).read(limit + 1)
        except (OSError, EOFError, zlib.error):
            raise OSError(
                errno.EIO, "its Content-Encoding is gzip, but it does not unpack"
            ) from None

    def _get(self, name: str) -> tuple[bytes, str]:
        with self._faults():
            response = self._client.get_object(Bucket=self._bucket, Key=self._prefix + name)
            try:
                data = bytes(response["Body"].read())
            except (IncompleteReadError, ReadTimeoutError, ResponseStreamingError):
                # Only the managed download retries a broken body, at the price of more requests.
                with self.open(name) as file:
                    data = file.read()
        return data, response.get("ContentEncoding", "")

    def properties(self, name: str) -> Properties:
        head = self._head(name)
        # New metadata within the same second would keep the version, so let that second pass.
        now = parsedate_to_datetime(head["ResponseMetadata"]["HTTPHeaders"]["date"])
        if (now - head["LastModified"]).total_seconds() < 1:
            time.sleep(1)
            head = self._head(name)
        return Properties(head["LastModified"], head.get("ContentType"), head["Metadata"])

    def _head(self, name: str) -> Any:
        with self._faults():
            return self._client.head_object(Bucket=self._bucket, Key=self._prefix + name)

    def _download(self, key: str, file: IO[bytes]) -> None:
        self._client.download_fileobj(self._bucket, key, file)

    def put(self, name: str, content: IO[bytes]) -> None:
        with self._faults():
            self._client.upload_fileobj(content, self._bucket, self._prefix + name)

    def _create(self, key: str, data: bytes) -> None:
        """A 409 means that another write was under way, and says nothing of how that ended."""
        for pause in _CONFLICT_PAUSES:
            time.sleep(pause)
            try:
                self._client.put_object(Bucket=self._bucket, Key=key, Body=data, IfNoneMatch="*")
            except ClientError as error:
                if self._status(error) != 409:
                    raise
            else:
                return
        raise OSError(errno.EBUSY, f"other writes to {key} keep getting in the way")

    def copy(self, name: str, to: str) -> None:
        source = {"Bucket": self._bucket, "Key": self._prefix + name}
        with self._faults():
            self._client.copy(source, self._bucket, self._prefix + to)

    def _delete(self, key: str) -> None:
        self._client.delete_object(Bucket=self._bucket, Key=key)


def _version(item: Any) -> str:
    """New metadata keeps the ETag, but not the time. Only some listings give parts of a second."""
    return f"{item['ETag']} {item['LastModified'].replace(microsecond=0).timestamp()}"

"""Google Cloud Storage."""

import io
from collections.abc import Iterator
from typing import IO, Any

from google.api_core.exceptions import GoogleAPIError
from google.auth.exceptions import GoogleAuthError
from google.cloud import storage
from google.cloud.storage.exceptions import DataCorruption, InvalidResponse
from google.cloud.storage.retry import DEFAULT_RETRY
from requests import RequestException
from requests.adapters import HTTPAdapter

from beam_markdown.documents.content import Properties
from beam_markdown.stores.object_store import ObjectStore
from beam_markdown.stores.store import Entry, Folder

_LISTED = "items(name,size,generation,metageneration,md5Hash),prefixes,nextPageToken"


class GcsStore(ObjectStore):
    client_errors = (
        GoogleAPIError,
        GoogleAuthError,
        DataCorruption,
        InvalidResponse,
        RequestException,
    )

    def __init__(self, bucket: str, prefix: str) -> None:
        super().__init__(prefix)
        with self._faults():
            client = storage.Client(project=None)
        for scheme in ("https://", "http://"):  # the default pool keeps only ten connections
            client._http.mount(scheme, HTTPAdapter(pool_maxsize=self.concurrency))
        self._bucket = client.bucket(bucket)

    def _blob(self, name: str) -> Any:
        return self._bucket.blob(self._prefix + name)

    def _status(self, error: Exception) -> int | None:
        return getattr(error, "code", None)

    def _list(
        self, prefix: str, delimiter: str | None, start: str, page_size: int
    ) -> Iterator[Entry | Folder]:
        listing = self._bucket.list_blobs(
            prefix=prefix,
            delimiter=delimiter,
            start_offset=start or None,
            fields=_LISTED,
            page_size=page_size,
        )
        for page in listing.pages:
            yield from map(Folder, page.prefixes)
            for blob in page:
                yield _as_entry(blob.name, blob)

    def _entry(self, name: str) -> Entry:
        blob = self._blob(name)
        blob.reload()
        return _as_entry(name, blob)

    def _look_at_bucket(self) -> None:
        self._bucket.reload()

    def read(self, name: str, size: int = 0) -> bytes:
        with self._faults():
            return bytes(self._blob(name).download_as_bytes())

    def properties(self, name: str) -> Properties:
        blob = self._blob(name)
        with self._faults():
            blob.reload()
        return Properties(blob.updated, blob.content_type, blob.metadata or {})

    def _download(self, key: str, file: IO[bytes]) -> None:
        self._bucket.blob(key).download_to_file(file)

    def put(self, name: str, content: IO[bytes]) -> None:
        size = content.seek(0, io.SEEK_END)  # with a known size, a small file takes one request
        with self._faults():
            self._blob(name).upload_from_file(content, rewind=True, size=size)

    def _create(self, key: str, data: bytes) -> None:
        self._bucket.blob(key).upload_from_string(data, if_generation_match=0)

    def copy(self, name: str, to: str) -> None:
        source, target = self._blob(name), self._blob(to)
        with self._faults():
            # The client retries only conditional copies, but ours always give the same result.
            token = target.rewrite(source, retry=DEFAULT_RETRY)[0]
            while token:
                token = target.rewrite(source, token=token, retry=DEFAULT_RETRY)[0]

    def _delete(self, key: str) -> None:
        self._bucket.blob(key).delete()


def _as_entry(name: str, blob: Any) -> Entry:
    return Entry(name, blob.size, f"{blob.generation} {blob.metageneration} {blob.md5_hash}")

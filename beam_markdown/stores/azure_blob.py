"""Azure Blob Storage, Data Lake Storage and OneLake, through the Blob endpoint."""

import io
import os
from collections.abc import Iterator
from typing import IO, Any

from azure.core.exceptions import AzureError
from azure.storage.blob import BlobPrefix, ContainerClient, ExponentialRetry
from requests import Session
from requests.adapters import HTTPAdapter

from beam_markdown.documents.content import Properties
from beam_markdown.errors import SettingsError
from beam_markdown.stores.object_store import ObjectStore
from beam_markdown.stores.store import Entry, Folder


class AzureBlobStore(ObjectStore):
    """It copies by download and upload: the service's own copy shows readers an empty blob."""

    client_errors = (AzureError,)
    lists_ranges = False  # with a hierarchical namespace, keys are not listed in their own order

    def __init__(self, account: str, container: str, prefix: str, options: dict[str, str]) -> None:
        super().__init__(prefix)
        session = Session()
        for scheme in ("https://", "http://"):  # the default pool keeps only ten connections
            session.mount(scheme, HTTPAdapter(pool_maxsize=self.concurrency))
        tuning: dict[str, Any] = {
            "session": session,
            "retry_policy": ExponentialRetry(initial_backoff=0, increment_base=2, retry_total=4),
        }
        self._container = _connect(account, container, options, tuning)

    def _status(self, error: Exception) -> int | None:
        return getattr(error, "status_code", None)

    def _list(
        self, prefix: str, delimiter: str | None, start: str, page_size: int
    ) -> Iterator[Entry | Folder]:
        blobs = self._container.walk_blobs if delimiter else self._container.list_blobs
        for blob in blobs(
            name_starts_with=prefix or None, include=["metadata"], results_per_page=page_size
        ):
            if isinstance(blob, BlobPrefix):
                yield Folder(blob.name)
            elif entry := _as_entry(blob.name, blob):
                yield entry

    def _entry(self, name: str) -> Entry | None:
        blob = self._container.get_blob_client(self._prefix + name).get_blob_properties()
        return _as_entry(name, blob)

    def _look_at_bucket(self) -> None:
        self._container.get_container_properties()

    def read(self, name: str, size: int = 0) -> bytes:
        with self._faults():
            return self._container.download_blob(self._prefix + name).readall()

    def properties(self, name: str) -> Properties:
        with self._faults():
            blob = self._container.get_blob_client(self._prefix + name).get_blob_properties()
        return Properties(blob.last_modified, blob.content_settings.content_type, blob.metadata)

    def _download(self, key: str, file: IO[bytes]) -> None:
        self._container.download_blob(key).readinto(file)

    def put(self, name: str, content: IO[bytes]) -> None:
        size = content.seek(0, io.SEEK_END)
        content.seek(0)
        with self._faults():
            self._container.upload_blob(self._prefix + name, content, length=size, overwrite=True)

    def _create(self, key: str, data: bytes) -> None:
        self._container.upload_blob(key, data, overwrite=False)

    def _delete(self, key: str) -> None:
        self._container.delete_blob(key)


def _as_entry(name: str, blob: Any) -> Entry | None:
    if "hdi_isfolder" in (blob.metadata or {}):  # a Data Lake directory
        return None
    return Entry(name, blob.size, blob.etag.strip('"'))  # a header quotes it, and a listing not


def _connect(
    account: str, container: str, options: dict[str, str], tuning: dict[str, Any]
) -> ContainerClient:
    endpoint = options.get("blob_service_endpoint")
    secret = options.get("azure_connection_string")
    if not secret and not endpoint:
        secret = os.environ.get("AZURE_STORAGE_CONNECTION_STRING")
    if not secret:
        from azure.identity import DefaultAzureCredential

        endpoint = endpoint or f"https://{account}.blob.core.windows.net"
        credential = None if "sig=" in endpoint else DefaultAzureCredential()
        return ContainerClient(endpoint, container, credential, **tuning)
    try:
        client = ContainerClient.from_connection_string(secret, container, **tuning)
    except ValueError:
        raise SettingsError("the Azure connection string is malformed.") from None
    if client.account_name not in (None, account):
        raise SettingsError(
            f"the Azure connection string is for the account {client.account_name!r}, "
            f"but the URL names {account!r}."
        )
    return client

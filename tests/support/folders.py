"""Folders on disk and in each store, written and read without the product's own code."""

import os
import uuid
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

from beam_markdown.stores.location import locate
from tests.support.loopback import GcsProxy, Proxy, http_server
from tests.support.services import AZURE_ACCOUNT, AZURE_KEY, port_of


class Folder:
    flags = ()

    def fill(self, files):
        for name, content in files.items():
            self.write(name, content)
        return self

    def write(self, name, content, **metadata):
        self._put(name, content.encode() if isinstance(content, str) else content, metadata)

    def snapshot(self):
        return {name: self.read(name) for name in self.names()}


class DiskFolder(Folder):
    def __init__(self, path, create=True):
        self.path, self.url = path, str(path)
        if create:
            path.mkdir(parents=True, exist_ok=True)

    def _put(self, name, data, metadata):
        (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        (self.path / name).write_bytes(data)

    def read(self, name):
        return (self.path / name).read_bytes()

    def delete(self, name):
        (self.path / name).unlink()

    def names(self, prefix=""):
        """Unlike `rglob`, `os.walk` goes on when a running command removes a folder."""
        paths = (Path(top, n) for top, _, names in os.walk(self.path / prefix) for n in names)
        return sorted(path.relative_to(self.path).as_posix() for path in paths if path.is_file())


class S3Folder(Folder):
    def __init__(self, port, bucket):
        import boto3

        endpoint = f"http://127.0.0.1:{port}"
        self.url, self.flags = f"s3://{bucket}/top", (f"--s3_endpoint_url={endpoint}",)
        self._bucket = boto3.resource("s3", endpoint_url=endpoint).create_bucket(Bucket=bucket)

    def _put(self, name, data, metadata):
        self._bucket.put_object(Key=f"top/{name}", Body=data, Metadata=metadata)

    def write_encoded(self, name, data, encoding):
        self._bucket.put_object(Key=f"top/{name}", Body=data, ContentEncoding=encoding)

    def read(self, name):
        return self._bucket.Object(f"top/{name}").get()["Body"].read()

    def delete(self, name):
        self._bucket.Object(f"top/{name}").delete()

    def names(self, prefix=""):
        return sorted(item.key[4:] for item in self._bucket.objects.filter(Prefix=f"top/{prefix}"))


class GcsFolder(Folder):
    def __init__(self, port, bucket):
        from google.cloud import storage

        self.url = f"gs://{bucket}/top"
        self._bucket = storage.Client(project="test").create_bucket(bucket)

    def _put(self, name, data, metadata):
        blob = self._bucket.blob(f"top/{name}")
        blob.metadata = metadata
        blob.upload_from_string(data)

    def read(self, name):
        return self._bucket.blob(f"top/{name}").download_as_bytes()

    def delete(self, name):
        self._bucket.blob(f"top/{name}").delete()

    def names(self, prefix=""):
        return sorted(blob.name[4:] for blob in self._bucket.list_blobs(prefix=f"top/{prefix}"))


class AzureFolder(Folder):
    def __init__(self, port, container):
        from azure.storage.blob import ContainerClient

        secret = (
            f"AccountName={AZURE_ACCOUNT};AccountKey={AZURE_KEY};"
            f"BlobEndpoint=http://127.0.0.1:{port}/{AZURE_ACCOUNT}"
        )
        self.url = f"azfs://{AZURE_ACCOUNT}/{container}/top"
        self.flags = (f"--azure_connection_string={secret}",)
        self._container = ContainerClient.from_connection_string(secret, container)
        self._container.create_container()

    def _put(self, name, data, metadata):
        self._container.upload_blob(f"top/{name}", data, overwrite=True, metadata=metadata)

    def write_encoded(self, name, data, encoding):
        from azure.storage.blob import ContentSettings

        settings = ContentSettings(content_encoding=encoding)
        self._container.upload_blob(f"top/{name}", data, content_settings=settings)

    def read(self, name):
        return self._container.download_blob(f"top/{name}").readall()

    def delete(self, name):
        self._container.delete_blob(f"top/{name}")

    def names(self, prefix=""):
        return sorted(
            name[4:] for name in self._container.list_blob_names(name_starts_with=f"top/{prefix}")
        )


def store_of(folder):
    """The product's own view of the folder."""
    options = dict(flag[2:].split("=", 1) for flag in folder.flags)
    return locate(folder.url, "SOURCE").with_options(options).store


@contextmanager
def object_store(service):
    """Yields a function that makes a folder in a new bucket, and the proxy that they go through."""
    kind = {"s3": S3Folder, "gcs": GcsFolder, "azurite": AzureFolder}[service]
    proxy = (GcsProxy if service == "gcs" else Proxy)(port_of(service))
    with http_server(proxy) as port:
        emulator = {"STORAGE_EMULATOR_HOST": f"http://127.0.0.1:{port}"} if service == "gcs" else {}
        with mock.patch.dict(os.environ, emulator):
            yield (lambda: kind(port, f"b{uuid.uuid4().hex}")), proxy

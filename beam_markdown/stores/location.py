"""A folder's path or URL, and the store that serves it."""

import os
import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct

from beam_markdown.documents.settings import refuse_credentials
from beam_markdown.errors import SettingsError, needs_extra
from beam_markdown.stores.local import LocalStore
from beam_markdown.stores.options import STORAGE_OPTIONS
from beam_markdown.stores.store import Store

Path = str | os.PathLike[str]
_URL = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+)://(.*)", re.DOTALL).fullmatch
_FORMS = "gs://BUCKET/FOLDER, s3://BUCKET/FOLDER or azfs://ACCOUNT/CONTAINER/FOLDER"


class Location(Struct, frozen=True):
    """It carries its storage options, because not every runner hands workers the pipeline's."""

    url: str
    options: tuple[tuple[str, str], ...] = ()

    def __repr__(self) -> str:
        return f"Location({self.url!r})"  # the options may hold secrets

    def __fspath__(self) -> str:
        return self.url

    @property
    def is_local(self) -> bool:
        return not _URL(self.url)

    @property
    def store(self) -> Store:
        return LocalStore(self.url) if self.is_local else _connect(self)

    def with_options(self, options: Mapping[str, Any]) -> "Location":
        chosen = {name: options[name] for name in STORAGE_OPTIONS if options.get(name)}
        return (
            self
            if self.is_local
            else Location(self.url, tuple((chosen | dict(self.options)).items()))
        )

    def contains(self, other: "Location") -> bool:
        outer, inner = (os.path.realpath(x.url) if x.is_local else x.url for x in (self, other))
        return (inner.replace(os.sep, "/") + "/").startswith(as_folder(outer.replace(os.sep, "/")))


def as_folder(url: str) -> str:
    return url if url.endswith("/") or not url else url + "/"


def locate(path: Path, what: str) -> Location:
    if isinstance(path, Location):
        return path
    text = os.fspath(path).removeprefix("file://")
    if not text:
        raise SettingsError(f"{what} is empty. For the current folder, write '.'")
    if not (url := _URL(text)):
        text = os.path.abspath(text).replace(os.sep, "/")
        if not is_utf8(text):
            raise SettingsError(f"the path of {what} is not valid UTF-8. Rename it.")
        return Location(text)
    refuse_credentials(text, what)
    scheme, rest = url[1], url[2].rstrip("/")
    if scheme not in ("gs", "s3", "azfs") or not rest or (scheme == "azfs" and "/" not in rest):
        raise SettingsError(f"{what} must be a local folder, {_FORMS}.")
    return Location(f"{scheme}://{rest}")


def is_utf8(name: str) -> bool:
    """Python shows the bytes of a file name that is not as lone surrogates."""
    return name.isascii() or not re.search("[\ud800-\udfff]", name)


@lru_cache(maxsize=16)
def _connect(location: Location) -> Store:
    """One client a process, so that connections and credentials are reused."""
    scheme, _, rest = location.url.partition("://")
    bucket, _, prefix = rest.partition("/")
    options = dict(location.options)
    if scheme == "s3":
        with needs_extra("s3", "s3://"):
            from beam_markdown.stores.s3 import S3Store
        return S3Store(bucket, as_folder(prefix), options)
    if scheme == "gs":
        with needs_extra("gcs", "gs://"):
            from beam_markdown.stores.gcs import GcsStore
        return GcsStore(bucket, as_folder(prefix))
    with needs_extra("azure", "azfs://"):
        from beam_markdown.stores.azure_blob import AzureBlobStore
    container, _, prefix = prefix.partition("/")
    return AzureBlobStore(bucket, container, as_folder(prefix), options)

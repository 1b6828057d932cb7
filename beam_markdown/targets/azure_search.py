"""An Azure AI Search index."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import (
    AzureError,
    ResourceNotFoundError,
    ServiceRequestError,
    ServiceResponseError,
)
from azure.core.rest import HttpRequest
from azure.search.documents import SearchClient
from azure.search.documents.indexes import SearchIndexClient
from azure.search.documents.indexes.models import SearchIndex

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.definitions import read_index
from beam_markdown.mapping.fields import Document, Field, Schema
from beam_markdown.targets.azure_index import index_definition
from beam_markdown.targets.target import (
    BatchError,
    Item,
    Rejection,
    Target,
    TargetError,
    TransientTargetError,
    Vector,
)

_VALID_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{1,127}").fullmatch
_ACTIONS = {"replace": "upload", "merge": "merge", "delete": "delete"}
_KINDS: dict[int, Any] = {404: "absent", 409: "transient", 422: "transient", 503: "transient"}
_API_VERSION = "2024-07-01"
_PAGE = 1000
_MOST_SKIPPED = 100_000


class AzureSearchTarget(Target):
    max_bytes = max_item_bytes = 16_000_000 - 10_000  # the rest is for the envelope

    def __init__(self, url: str, index: str) -> None:
        if not _VALID_NAME(index):
            raise SettingsError(
                f"{index!r} cannot name an Azure index. Use lower-case letters, digits and -."
            )
        if "@" in url:
            raise SettingsError("give the Azure key in AZURE_SEARCH_API_KEY, not in the URL.")
        credential: Any
        if key := os.environ.get("AZURE_SEARCH_API_KEY"):
            credential = AzureKeyCredential(key)
        else:
            from azure.identity import DefaultAzureCredential

            credential = DefaultAzureCredential()
        # Our own retries also cover what the SDK's leave out: 502, and single items.
        self._indexes = SearchIndexClient(url, credential, retry_total=0)
        self._documents = SearchClient(url, index, credential, retry_total=0)
        self._name = index
        self._key = ""
        self._fields: dict[str, Any] = {}

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except AzureError as error:
            status = getattr(error, "status_code", None)
            if status in (400, 413):
                raise BatchError(error.message) from None
            is_transient = status in (408, 500, 502, 503, 504)
            is_transient |= isinstance(error, ServiceRequestError | ServiceResponseError)
            raise (TransientTargetError if is_transient else TargetError)(error.message) from None

    def columns(self, key: str) -> list[Field] | None:
        with self._faults():
            try:
                definition = self._indexes.get_index(self._name).as_dict()
            except ResourceNotFoundError:
                return None
        schema = read_index(definition)
        if schema.key.lower() != key.lower():
            raise TargetError(
                f"the index's key is {schema.key!r}, not {key!r}. Give its definition with --index"
            )
        self._key = schema.key
        self._fields = {field["name"]: field for field in definition["fields"]}
        return list(schema.fields)

    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        with self._faults():
            self._indexes.create_index(
                SearchIndex(index_definition(self._name, schema, vector, definition))
            )

    def encode(self, item: Item) -> bytes:
        action = {"@search.action": _ACTIONS[item.operation], **item.document, self._key: item.key}
        return msgspec.json.encode(action)

    def send(self, batch: list[tuple[Item, bytes]]) -> list[Rejection]:
        # `index_documents` would encode it all again, escaped, and so to another size.
        request = HttpRequest(
            "POST",
            f"/indexes('{self._name}')/docs/search.index",
            params={"api-version": _API_VERSION},
            headers={"Content-Type": "application/json"},
            content=b'{"value":[%s]}' % b",".join(data for _, data in batch),
        )
        with self._faults():
            response = self._documents.send_request(request)
            response.raise_for_status()
        results = {result["key"]: result for result in response.json()["value"]}
        rejections = []
        for item, _ in batch:
            if (result := results.get(item.key)) is None:
                rejections.append(Rejection(item.key, "the service gave no result", "transient"))
            elif not result["status"]:
                status = result["statusCode"]
                cause = f"{status} {result.get('errorMessage')}"
                rejections.append(Rejection(item.key, cause, _KINDS.get(status, "final")))
        return rejections

    def scan(self, columns: list[str]) -> Iterator[tuple[str, Document]]:
        key = self._key
        readable = {key, *(n for n in columns if self._fields[n].get("retrievable") is not False)}
        can_seek = all(self._fields[key].get(a) is not False for a in ("filterable", "sortable"))
        paging: dict[str, Any] = {"order_by": [key]} if can_seek else {"skip": 0}
        while True:
            with self._faults():
                page = list(
                    self._documents.search("*", select=sorted(readable), top=_PAGE, **paging)
                )
            for found in page:
                yield found[key], {name: found.get(name) for name in readable}
            if len(page) < _PAGE:
                return
            if can_seek:
                last = page[-1][key].replace("'", "''")
                paging["filter"] = f"{key} gt '{last}'"
            elif paging["skip"] < _MOST_SKIPPED:
                paging["skip"] += _PAGE
            else:
                raise TargetError(
                    f"past {_MOST_SKIPPED:,} documents, listing needs a sortable, filterable key"
                )

    def close(self) -> None:
        self._indexes.close()
        self._documents.close()

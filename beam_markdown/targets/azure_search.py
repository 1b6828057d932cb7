"""An Azure AI Search index."""

import os
import re
from collections.abc import Container, Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import msgspec
from azure.core.credentials import AzureKeyCredential
from azure.core.exceptions import (
    AzureError,
    ServiceRequestError,
    ServiceResponseError,
)
from azure.core.rest import HttpRequest
from azure.search.documents import SearchClient

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.definitions import read_index
from beam_markdown.mapping.fields import Document, Field, Schema
from beam_markdown.targets.azure_index import index_definition
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.target import (
    BatchError,
    IndexState,
    Item,
    Rejection,
    Target,
    TargetError,
    TransientTargetError,
    Vector,
    updated_marks,
)

# An index has no place for notes, short of rewriting its definition. So one small index holds
# the marks of all the others.
MARKS_INDEX = "beam-markdown-marks"
REQUEST_SECONDS = 60.0

_VALID_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{1,127}").fullmatch
_ACTIONS = {"replace": "upload", "merge": "merge", "delete": "delete"}
_KINDS: dict[int, Any] = {404: "absent", 409: "transient", 422: "transient", 503: "transient"}
_API_VERSION = "2024-07-01"
_PAGE = 1000
_MOST_SKIPPED = 100_000


class AzureSearchTarget(Target):
    max_bytes = max_item_bytes = 16_000_000 - 10_000  # the rest is for the envelope
    lag_seconds = 5.0

    def __init__(self, url: str, index: str, name: str) -> None:
        if not _VALID_NAME(index) or index == MARKS_INDEX:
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
        options: dict[str, Any] = {"retry_total": 0, "connection_timeout": 10}
        options["read_timeout"] = REQUEST_SECONDS
        host = urlsplit(url).hostname or ""
        if host.endswith((".azure.us", ".azure.cn")):  # these clouds issue their own tokens
            options["audience"] = f"https://search.azure.{host[-2:]}"
        self._client = SearchClient(url, index, credential, **options)
        self._index, self._name = index, name
        self._key = self._etag = ""
        self._fields: dict[str, Any] = {}

    @property
    def name(self) -> str:
        return self._name

    def _call(self, path: str, body: bytes | None = None, *, tolerated: Container[int] = ()) -> Any:
        """The answer's JSON, or None for a tolerated status.

        The SDK's own methods would encode documents again, escaped, and so to another size.
        """
        request = HttpRequest(
            "GET" if body is None else "POST",
            path,
            params={"api-version": _API_VERSION},
            headers={"Content-Type": "application/json"},
            content=body,
        )
        try:
            response = self._client.send_request(request)
            if response.status_code in tolerated:
                return None
            response.raise_for_status()
            return msgspec.json.decode(response.text())
        except AzureError as error:
            status = getattr(error, "status_code", None)
            if status in (400, 413):
                raise BatchError(error.message) from None
            is_transient = status in (408, 429, 500, 502, 503, 504)
            is_transient |= isinstance(error, ServiceRequestError | ServiceResponseError)
            raise (TransientTargetError if is_transient else TargetError)(error.message) from None

    def _search(self, **query: Any) -> Any:
        path = f"/indexes('{self._index}')/docs/search.post.search"
        return self._call(path, msgspec.json.encode({"search": "*", **query}))

    def columns(self, key: str) -> list[Field] | None:
        if not (definition := self._call(f"/indexes('{self._index}')", tolerated=[404])):
            return None
        schema = read_index(definition)
        if schema.key.lower() != key.lower():
            raise TargetError(
                f"the index's key is {schema.key!r}, not {key!r}. Give its definition with --index"
            )
        self._key, self._etag = schema.key, definition.get("@odata.etag", "")
        self._fields = {field["name"]: field for field in definition["fields"]}
        self.unreadable = {name for name, field in self._fields.items() if _is_hidden(field)}
        self.single_precision = {n for n, f in self._fields.items() if "Single" in f["type"]}
        return list(schema.fields)

    def dimensions(self, field: str) -> int | None:
        size: int | None = self._fields[field].get("dimensions")
        return size

    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        created = index_definition(self._index, schema, vector, definition)
        self._call("/indexes", msgspec.json.encode(created))
        if self.read_marks():  # they describe an earlier index of this name
            self._write_marks({})

    def encode(self, item: Item) -> bytes:
        action = {"@search.action": _ACTIONS[item.operation], **item.document, self._key: item.key}
        if item.operation == "merge":
            for name, value in item.document.items():
                if value is None and self._fields[name]["type"].startswith("Collection"):
                    action[name] = []  # a collection cannot be null
        return msgspec.json.encode(action)

    def send(self, batch: list[tuple[Item, bytes]]) -> list[Rejection]:
        body = b'{"value":[%s]}' % b",".join(data for _, data in batch)
        answer = self._call(f"/indexes('{self._index}')/docs/search.index", body)
        results = {result["key"]: result for result in answer["value"]}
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
        can_seek = all(self._fields[key].get(a) is not False for a in ("filterable", "sortable"))
        paging: dict[str, Any] = {"orderby": key} if can_seek else {"skip": 0}
        chosen = ",".join(sorted({key, *columns}))
        while True:
            page = with_retries(lambda: self._search(select=chosen, top=_PAGE, **paging))["value"]
            yield from ((found[key], found) for found in page)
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

    def state(self, path_field: str | None, prefix: str) -> IndexState:
        """The service tells of no change to a document, only of one to the definition."""
        return IndexState(self._search(top=0, count=True)["@odata.count"], self._etag)

    def read_marks(self) -> dict[int, str]:
        # Unlike a search, a lookup by key sees a write at once.
        path = f"/indexes('{MARKS_INDEX}')/docs('{self._index}')"
        found = self._call(path, tolerated=[403, 404])
        return msgspec.json.decode(found["marks"], type=dict[int, str]) if found else {}

    def update_marks(self, marks: Mapping[int, str | None]) -> bool:
        return self._write_marks(updated_marks(self.read_marks(), marks))

    def _write_marks(self, marks: dict[int, str]) -> bool:
        document = {"id": self._index, "marks": msgspec.json.encode(marks).decode()}
        body = msgspec.json.encode({"value": [{"@search.action": "upload", **document}]})
        path = f"/indexes('{MARKS_INDEX}')/docs/search.index"
        if not (answer := self._call(path, body, tolerated=[403, 404])):
            fields = Schema((Field("id"), Field("marks", "json")), path=None)
            definition = msgspec.json.encode(index_definition(MARKS_INDEX, fields, None, None))
            # We may lack the role, the service may be full, or another run may have been first.
            self._call("/indexes", definition, tolerated=[400, 403, 409, 429])
            answer = self._call(path, body, tolerated=[403, 404])
        if answer and not answer["value"][0]["status"]:
            raise TransientTargetError(answer["value"][0].get("errorMessage"))
        return bool(answer)

    def close(self) -> None:
        self._client.close()


def _is_hidden(field: dict[str, Any]) -> bool:
    return field.get("retrievable") is False or any(map(_is_hidden, field.get("fields") or ()))

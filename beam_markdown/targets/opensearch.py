"""An OpenSearch index."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from opensearchpy import OpenSearch, exceptions, helpers

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.fields import Document, Field, FieldType, Schema
from beam_markdown.targets.target import (
    BatchError,
    Item,
    Rejection,
    Target,
    TargetError,
    TransientTargetError,
    Vector,
)

_VALID_NAME = re.compile(r"(?![-_+.])[^A-Z\\/*?\"<>|,#:\s\x00-\x1f]{1,255}").fullmatch
_TRANSIENT = (408, 409, 429, 502, 503, 504)
_MAPPED_TYPES = {"int": "integer", "timestamp": "date", "point": "geo_point"}
_FIELD_TYPES: dict[str, FieldType] = {
    **dict.fromkeys(("byte", "short", "integer"), "int"),
    **dict.fromkeys(("long", "unsigned_long"), "long"),
    **dict.fromkeys(("double", "float", "half_float", "scaled_float", "knn_vector"), "double"),
    "boolean": "boolean",
    **dict.fromkeys(("date", "date_nanos"), "timestamp"),
    **dict.fromkeys(("object", "nested", "flat_object", "geo_point"), "json"),
}
# A partial document would be merged at every depth, and keep removed front matter.
_MERGE = """for (field in params.fields.entrySet()) {
    if (field.getValue() == null) { ctx._source.remove(field.getKey()) }
    else { ctx._source[field.getKey()] = field.getValue() }
}"""
_encode_lines = msgspec.json.Encoder().encode_lines

logging.getLogger("opensearch").setLevel(logging.ERROR)  # it logs each failure, with a traceback


class OpenSearchTarget(Target):
    any_field_takes_lists = True

    def __init__(self, url: str, index: str) -> None:
        if not _VALID_NAME(index):
            raise SettingsError(
                f"{index!r} cannot name an OpenSearch index. Use lower-case letters, digits and -."
            )
        user, password = (os.environ.get(f"OPENSEARCH_{n}") for n in ("USERNAME", "PASSWORD"))
        login: dict[str, Any] = {"http_auth": (user, password or "")} if user else {}
        try:
            self._client = OpenSearch(
                url, timeout=120, max_retries=0, pool_maxsize=self.requests_at_once, **login
            )
        except ValueError:
            raise SettingsError("--target is not a valid OpenSearch URL.") from None
        self._index = index

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except exceptions.ConnectionError as error:
            raise TransientTargetError(error.error) from None
        except exceptions.TransportError as error:
            if error.status_code in (400, 413):
                raise BatchError(error) from None
            raise (TransientTargetError if error.status_code in _TRANSIENT else TargetError)(
                error
            ) from None
        except exceptions.OpenSearchException as error:
            raise TargetError(error) from None

    def columns(self, key: str) -> list[Field] | None:
        with self._faults():
            if not self._client.indices.exists(index=self._index):
                return None
            indexes = self._client.indices.get_mapping(index=self._index)
        if len(indexes) != 1:
            raise TargetError("the name is an alias of several indexes")
        properties = next(iter(indexes.values()))["mappings"].get("properties", {})
        if not properties:
            raise TargetError("the index maps no fields. Delete it to have it created")
        return [
            Field(name, _FIELD_TYPES.get(spec.get("type", "object"), "string"))
            for name, spec in properties.items()
        ]

    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        properties = {field.name: _mapping(field) for field in schema.fields}
        for name in filter(None, (schema.key, schema.path)):
            properties[name] = {"type": "keyword"}
        if schema.content:
            properties[schema.content] = {"type": "text"}
        body: dict[str, Any] = {"mappings": {"dynamic": False, "properties": properties}}
        with self._faults():
            if vector and "knn" in self._client.cat.plugins():
                body["settings"] = {"index.knn": True}
                properties[vector.field] = {"type": "knn_vector", "dimension": vector.dimensions}
            elif vector:
                properties[vector.field] = {"type": "float", "index": False}
            self._client.indices.create(index=self._index, body=body)

    def encode(self, item: Item) -> bytes:
        key = {"_id": item.key}
        lines: list[Any] = [{"delete": key}]
        if item.operation == "replace":
            lines = [{"index": key}, item.document]
        elif item.operation == "merge":
            lines = [
                {"update": key},
                {"script": {"source": _MERGE, "params": {"fields": item.document}}},
            ]
        return _encode_lines(lines)

    def send(self, batch: list[tuple[Item, bytes]]) -> list[Rejection]:
        with self._faults():
            response = self._client.bulk(
                body=b"".join(data for _, data in batch),
                index=self._index,
                filter_path="items.*.status,items.*.error",
            )
        rejections = []
        for (item, _), wrapped in zip(batch, response["items"], strict=True):
            (result,) = wrapped.values()
            if error := result.get("error"):
                cause = f"{error['type']}: {error.get('reason')}"
                if error["type"] == "document_missing_exception":
                    rejections.append(Rejection(item.key, cause, "absent"))
                else:
                    is_transient = result["status"] in _TRANSIENT
                    rejections.append(
                        Rejection(item.key, cause, "transient" if is_transient else "final")
                    )
        return rejections

    def scan(self, columns: list[str]) -> Iterator[tuple[str, Document]]:
        self.refresh()
        with self._faults():
            for hit in helpers.scan(
                self._client, {"_source": {"includes": columns}}, index=self._index
            ):
                yield hit["_id"], dict.fromkeys(columns) | hit.get("_source", {})

    def refresh(self) -> None:
        with self._faults():
            self._client.indices.refresh(index=self._index)

    def close(self) -> None:
        self._client.close()


def _mapping(field: Field) -> dict[str, Any]:
    if field.type == "record":
        return {"properties": {child.name: _mapping(child) for child in field.fields}}
    if field.type == "json":
        # Kept, not indexed: one name may hold a date in one file and a list in the next.
        return {"type": "object", "enabled": False}
    if field.type == "string":
        return {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 1024}}}
    return {"type": _MAPPED_TYPES.get(field.type, field.type)}

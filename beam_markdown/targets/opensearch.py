"""An OpenSearch index."""

import logging
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from fnmatch import fnmatchcase
from typing import Any

import msgspec
from opensearchpy import OpenSearch, Urllib3AWSV4SignerAuth, exceptions, helpers

from beam_markdown.errors import SettingsError, needs_extra
from beam_markdown.mapping.fields import Document, Field, FieldType, Schema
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

REQUEST_SECONDS = 60.0

_MARKS = "beam_markdown"  # in the `_meta` of the mapping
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

    def __init__(self, url: str, index: str, name: str) -> None:
        if not _VALID_NAME(index):
            raise SettingsError(
                f"{index!r} cannot name an OpenSearch index. Use lower-case letters, digits and -."
            )
        try:
            self._client = OpenSearch(url, timeout=REQUEST_SECONDS, max_retries=0, **_login())
        except ValueError:
            raise SettingsError("--target is not a valid OpenSearch URL.") from None
        self._index, self._name = index, name
        self._properties: dict[str, Any] = {}

    @property
    def name(self) -> str:
        return self._name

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

    def _mappings(self) -> dict[str, Any] | None:
        with self._faults():
            try:
                indexes = self._client.indices.get_mapping(index=self._index)
            except exceptions.NotFoundError:
                return None
        if len(indexes) != 1:
            raise TargetError("the name is an alias of several indexes")
        return dict(next(iter(indexes.values()))["mappings"])

    def columns(self, key: str) -> list[Field] | None:
        if (mappings := self._mappings()) is None:
            return None
        properties = self._properties = mappings.get("properties", {})
        self.unreadable = {name for name in properties if not _is_kept(name, mappings)}
        if not properties:
            raise TargetError("the index maps no fields. Delete it to have it created")
        return [
            Field(name, _FIELD_TYPES.get(spec.get("type", "object"), "string"))
            for name, spec in properties.items()
        ]

    def dimensions(self, field: str) -> int | None:
        size: int | None = self._properties.get(field, {}).get("dimension")
        return size

    def create(
        self, schema: Schema, vector: Vector | None, definition: Mapping[str, Any] | None
    ) -> None:
        properties = {field.name: _mapping(field) for field in schema.fields}
        for name in filter(None, (schema.key, schema.path)):
            properties[name] = {"type": "keyword"}
        for name in filter(None, (schema.content, schema.search_text)):
            properties[name] = {"type": "text"}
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
        # The version keeps an older run's write from undoing a newer one's. Merges cannot have one.
        fenced = (
            key | {"version": self.lease, "version_type": "external_gte"} if self.lease else key
        )
        lines: list[Any] = [{"delete": fenced}]
        if item.operation == "replace":
            lines = [{"index": fenced}, item.document]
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
                elif (
                    error["type"] == "cluster_block_exception"
                ):  # a full disk, or a read-only index
                    raise (TransientTargetError if result["status"] == 429 else TargetError)(cause)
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

    def state(self, path_field: str | None, prefix: str) -> IndexState:
        """Each write takes a larger sequence number, and so changes their sum."""
        self.refresh()
        body: dict[str, Any] = {"size": 0, "track_total_hits": True}
        body["aggs"] = {"writes": {"sum": {"field": "_seq_no"}}}
        if path_field and self._properties[path_field] == {"type": "keyword"}:
            body["query"] = {"prefix": {path_field: prefix}}
        with self._faults():
            found = self._client.search(
                index=self._index, body=body, allow_partial_search_results=False
            )
        writes = found["aggregations"]["writes"]["value"]
        return IndexState(found["hits"]["total"]["value"], str(writes))

    def read_marks(self) -> dict[int, str]:
        return _marks_in((self._mappings() or {}).get("_meta", {}))

    def update_marks(self, marks: Mapping[int, str | None]) -> bool:
        meta = (self._mappings() or {}).get("_meta", {})
        meta[_MARKS] = {str(n): mark for n, mark in updated_marks(_marks_in(meta), marks).items()}
        with self._faults():
            try:
                self._client.indices.put_mapping(index=self._index, body={"_meta": meta})
            except exceptions.AuthorizationException as error:
                if error.error == "cluster_block_exception":
                    raise
                return False
        return True

    def refresh(self) -> None:
        with self._faults():
            self._client.indices.refresh(index=self._index)

    def close(self) -> None:
        self._client.close()


def _login() -> dict[str, Any]:
    if user := os.environ.get("OPENSEARCH_USERNAME"):
        return {"http_auth": (user, os.environ.get("OPENSEARCH_PASSWORD", ""))}
    if not (region := os.environ.get("OPENSEARCH_AWS_REGION")):
        return {}
    with needs_extra("s3", "signing requests to Amazon OpenSearch Service"):
        import boto3
    if not (credentials := boto3.Session().get_credentials()):
        raise SettingsError("OPENSEARCH_AWS_REGION is set, but no AWS credentials were found.")
    return {"http_auth": Urllib3AWSV4SignerAuth(credentials, region)}


def _marks_in(meta: dict[str, Any]) -> dict[int, str]:
    return {int(lease): mark for lease, mark in meta.get(_MARKS, {}).items()}


def _is_kept(name: str, mappings: dict[str, Any]) -> bool:
    """An index can leave fields out of the source that it returns."""
    source = mappings.get("_source", {})
    return (
        source.get("enabled", True)
        and any(fnmatchcase(name, pattern) for pattern in source.get("includes", ["*"]))
        and not any(fnmatchcase(name, pattern) for pattern in source.get("excludes", []))
    )


def _mapping(field: Field) -> dict[str, Any]:
    if field.type == "record":
        return {"properties": {child.name: _mapping(child) for child in field.fields}}
    if field.type == "json":
        # Kept, not indexed: one name may hold a date in one file and a list in the next.
        return {"type": "object", "enabled": False}
    if field.type == "string":
        return {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 1024}}}
    return {"type": _MAPPED_TYPES.get(field.type, field.type)}

"""One file to its documents, in any parsing mode."""

import base64
import hashlib
import posixpath
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from typing import Any, NamedTuple

from beam_markdown.documents import mapping
from beam_markdown.documents.conversion import find_field, format_time
from beam_markdown.documents.keys import azure_identity, position_key, stable_key
from beam_markdown.documents.mapper import Mapper, Unmapped
from beam_markdown.documents.markdown import MarkdownDocuments
from beam_markdown.documents.schema import (
    NAME,
    PATH,
    ROW_SCHEMA,
    Document,
    section_schema,
    tree_schema,
)
from beam_markdown.documents.settings import Settings
from beam_markdown.errors import FileError
from beam_markdown.parsing.csv_rows import csv_rows
from beam_markdown.parsing.decoding import decode, decode_lines
from beam_markdown.parsing.json_rows import Row, json_lines_rows, json_rows

# Raise this when a release changes the documents of any file: the next run then reads them all.
RULES_VERSION = 1

Warn = Callable[[str], None]


class Properties(NamedTuple):
    """What a store knows about a file besides its bytes."""

    modified: datetime
    content_type: str | None
    metadata: dict[str, str]


class Splitter:
    """Making one checks the mappings. `documents` raises FileError, perhaps while iterating."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._markdown = MarkdownDocuments(settings)
        if not settings.is_markdown:
            default = ROW_SCHEMA
        elif settings.is_one_per_file:
            default = tree_schema()
        else:
            default = section_schema(settings.depth, settings.header_path)
        plan = mapping.MappingPlan(settings, default)
        self._mappers = {flag: Mapper(plan, settings, flag) for flag in (False, True)}
        self._requested = {feed.steps[0] for feed in plan.feeds}
        self._is_plain = plan.schema == default and not plan.feeds and settings.is_markdown
        self.schema = plan.schema
        self.keys_come_from_data = self._mappers[False].keys_come_from_data
        self.needs_properties = settings.data_source is not None or bool(
            self._requested & {mapping.MODIFIED, mapping.CONTENT_TYPE}
        )

    def documents(
        self, path: str, content: bytes | str, properties: Properties | None, warn: Warn
    ) -> Iterable[Document]:
        if self._is_plain:
            return self._markdown_documents(path, content, warn)
        metadata = properties.metadata if properties and self._settings.data_source else {}
        if _has_value(metadata, "AzureSearch_Skip", "true") or self._is_deleted(metadata):
            return []
        extras = self._requested_fields(path, content, properties)
        if not self.keys_come_from_data:
            return (document for _, document in self._mapped(path, content, extras, metadata, warn))
        return self._unique(lambda warn: self._mapped(path, content, extras, metadata, warn), warn)

    def _markdown_documents(self, path: str, content: bytes | str, warn: Warn) -> list[Document]:
        text = decode(content, self._settings.encoding)
        sections, front_matter, warning = self._markdown.parse(text)
        if warning:
            warn(warning)
        if front_matter and self._is_deleted(front_matter):
            return []
        return self._markdown.build(path, text, sections, front_matter)

    def _is_deleted(self, values: dict[str, Any]) -> bool:
        source = self._settings.data_source
        if not source or not source.soft_delete_field:
            return False
        return _has_value(values, source.soft_delete_field, source.soft_delete_value)

    def _requested_fields(
        self, path: str, content: bytes | str, properties: Properties | None
    ) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        if mapping.SIZE in self._requested or mapping.MD5 in self._requested:
            data = content.encode() if isinstance(content, str) else content
            fields[mapping.SIZE] = len(data)
            if mapping.MD5 in self._requested:
                digest = hashlib.md5(data, usedforsecurity=False).digest()
                fields[mapping.MD5] = base64.b64encode(digest).decode()
        if mapping.EXTENSION in self._requested:
            fields[mapping.EXTENSION] = posixpath.splitext(path)[1]
        if properties:
            fields[mapping.MODIFIED] = format_time(properties.modified)
            fields[mapping.CONTENT_TYPE] = properties.content_type
        return fields

    def _mapped(
        self,
        path: str,
        content: bytes | str,
        extras: dict[str, Any],
        metadata: dict[str, str],
        warn: Warn,
    ) -> Iterator[tuple[int, Document]]:
        settings = self._settings
        has_semicolons = False
        if settings.is_markdown:
            documents = self._markdown_documents(path, content, warn)
            rows: Iterable[Row] = [(doc.get("start_line", 1), doc) for doc in documents]
        else:
            has_semicolons, rows = self._rows(content, warn)
        storage = {PATH: path, NAME: path.rpartition("/")[2]}
        generate_key = position_key if settings.keys == "position" else stable_key
        is_markdown, is_whole = settings.is_markdown, settings.is_one_per_file
        wants_identity = mapping.DOCUMENT_KEY in self._requested

        def sources() -> Iterator[Unmapped]:
            for count, (place, source) in enumerate(rows, 1):
                number = None if is_whole else count
                if is_markdown:
                    key = source["id"]
                elif self._is_deleted(source):
                    continue
                elif PATH in source or NAME in source:
                    raise FileError(f"has its own field {PATH} or {NAME}. Rename it.")
                else:
                    key = generate_key(path, number)
                    source |= storage
                if metadata:
                    source = source | metadata | source
                source |= extras
                if wants_identity:
                    source[mapping.DOCUMENT_KEY] = azure_identity(path, number)
                yield place, key, source

        hidden = [*extras, mapping.DOCUMENT_KEY] if wants_identity else list(extras)
        return self._mappers[has_semicolons].apply(sources(), hidden)

    def _rows(self, content: bytes | str, warn: Warn) -> tuple[bool, Iterator[Row]]:
        """Whether semicolons separate the cells, and the rows."""
        settings = self._settings
        if settings.parsing_mode in ("json", "jsonArray"):
            text, is_array = decode(content, settings.encoding), not settings.is_one_per_file
            return False, json_rows(text, settings.document_root, is_array=is_array)
        lines = decode_lines(content, settings.encoding)
        if settings.parsing_mode == "jsonLines":
            return False, json_lines_rows(lines)
        has_header = settings.header_row or not settings.columns
        delimiter, rows = csv_rows(lines, settings.delimiter, settings.columns, has_header, warn)
        return delimiter == ";", rows

    def _unique(
        self, read: Callable[[Warn], Iterator[tuple[int, Document]]], warn: Warn
    ) -> Iterator[Document]:
        """Let each key through once. To keep the last, read twice: a file's rows may not fit."""
        key_field, unit = self.schema.key, self._mappers[False].place
        if self._settings.on_duplicate_key == "last":
            last = {doc[key_field]: at for at, (_, doc) in enumerate(read(lambda _: None))}
            yield from (doc for at, (_, doc) in enumerate(read(warn)) if last[doc[key_field]] == at)
            return
        places: dict[str, int] = {}
        for place, document in read(warn):
            key = document[key_field]
            if key in places:
                raise FileError(
                    f"{unit}s {places[key]} and {place} both have the key {key!r}. Map a unique "
                    "value to the key, or keep the last with --on-duplicate-key last."
                )
            places[key] = place
            yield document


def _has_value(values: dict[str, Any], name: str, wanted: str) -> bool:
    value = find_field(values, name)
    return value is not None and str(value).lower() == wanted.lower()

"""A file as the splitter is given it, and the fields that describe it as a whole."""

import base64
import hashlib
import posixpath
from datetime import datetime
from typing import Any

from msgspec import Struct

from beam_markdown.mapping.conversion import format_time
from beam_markdown.mapping.fields import CONTENT_TYPE, EXTENSION, MD5, MODIFIED, SIZE


class Properties(Struct):
    """What a store knows about a file besides its bytes."""

    modified: datetime
    content_type: str | None
    metadata: dict[str, str]


class Content(Struct, gc=False):
    """`data` is text only where a pipeline's own steps have decoded it."""

    data: bytes | str
    properties: Properties | None = None

    def as_bytes(self) -> bytes:
        return self.data.encode() if isinstance(self.data, str) else self.data


def storage_fields(path: str, file: Content, requested: set[str]) -> dict[str, Any]:
    """Those that are `requested`, and any that come with them at no cost."""
    fields: dict[str, Any] = {}
    if SIZE in requested or MD5 in requested:
        data = file.as_bytes()
        fields[SIZE] = len(data)
        if MD5 in requested:
            digest = hashlib.md5(data, usedforsecurity=False).digest()
            fields[MD5] = base64.b64encode(digest).decode()
    if EXTENSION in requested:
        fields[EXTENSION] = posixpath.splitext(path)[1]
    if file.properties:
        fields[MODIFIED] = format_time(file.properties.modified)
        fields[CONTENT_TYPE] = file.properties.content_type
    return fields

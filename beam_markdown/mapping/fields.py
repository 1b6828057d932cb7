"""The fields of documents, in terms that Avro and every search index can be derived from."""

import re
from typing import Any, Literal

from msgspec import Struct

from beam_markdown.errors import SettingsError

Document = dict[str, Any]
FieldType = Literal[
    "string", "int", "long", "double", "boolean", "timestamp", "point", "json", "record"
]

PATH = "metadata_storage_path"
NAME = "metadata_storage_name"
SIZE = "metadata_storage_size"
MD5 = "metadata_storage_content_md5"
MODIFIED = "metadata_storage_last_modified"
CONTENT_TYPE = "metadata_storage_content_type"
EXTENSION = "metadata_storage_file_extension"
HEADER_PATH = "header_path"
SEARCH_TEXT = "search_text"
URL = "url"

is_field_name = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,127}").fullmatch


class Field(Struct, frozen=True, omit_defaults=True):
    """An `optional` field may be absent. A change to a `metadata` field alone is a move."""

    name: str
    type: FieldType = "string"
    fields: "tuple[Field, ...]" = ()
    repeated: bool = False
    optional: bool = False
    metadata: bool = False


class Schema(Struct, frozen=True):
    """Documents of an `open` schema also hold fields that are not listed, such as a row's own.

    `path`, `content`, `header_path` and `search_text` name the fields that hold those values
    unchanged, if any do.
    """

    fields: tuple[Field, ...]
    key: str = "id"
    path: str | None = PATH
    content: str | None = None
    header_path: str | None = None
    open: bool = False
    search_text: str | None = None

    @property
    def has_blob_metadata(self) -> bool:
        """Whether the fields that are not listed are metadata: in Markdown nothing else can be."""
        return self.open and self.content is not None


def check_field_name(name: str) -> str:
    if not is_field_name(name):
        raise SettingsError(
            f"{name!r} cannot name a field. Use a top-level name of letters, digits and '_' "
            "that starts with a letter."
        )
    return name

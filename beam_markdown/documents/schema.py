"""The fields of documents, in terms that Avro and every search index can be derived from."""

import re
from typing import Any, Literal, TypedDict

from msgspec import Struct

from beam_markdown.errors import SettingsError
from beam_markdown.parsing.markdown import LEVELS

Document = dict[str, Any]
Action = Literal["add", "update", "move", "delete"]
FieldType = Literal[
    "string", "int", "long", "double", "boolean", "timestamp", "point", "json", "record"
]

PATH = "metadata_storage_path"
NAME = "metadata_storage_name"
HEADER_PATH = "header_path"

is_field_name = re.compile(r"[A-Za-z][A-Za-z0-9_]{0,127}").fullmatch


class Change(TypedDict):
    """What one run did to one key. `document` is None for a delete."""

    run: int
    action: Action
    id: str
    metadata_storage_path: str
    document: Document | None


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

    `path`, `content` and `header_path` name the fields that hold those values unchanged, if any do.
    """

    fields: tuple[Field, ...]
    key: str = "id"
    path: str | None = PATH
    content: str | None = None
    header_path: str | None = None
    open: bool = False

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


def change(run: int, action: Action, key: str, path: str, document: Document | None) -> Change:
    return {
        "run": run,
        "action": action,
        "id": key,
        "metadata_storage_path": path,
        "document": document,
    }


_KEY = Field("id")
_STORAGE = (Field(PATH, metadata=True), Field(NAME, metadata=True))
_FRONT_MATTER = Field("front_matter", "json", metadata=True)
_ORDINAL = Field("ordinal_position", "int", metadata=True)

ROW_SCHEMA = Schema((_KEY, *_STORAGE), open=True)


def section_schema(depth: int, with_header_path: bool) -> Schema:
    fields = (
        _KEY,
        Field("content"),
        Field("sections", "record", tuple(map(Field, LEVELS[:depth]))),
        _ORDINAL,
        *_STORAGE,
        Field("anchor", metadata=True),
        Field("start_line", "int", metadata=True),
        Field("end_line", "int", metadata=True),
        _FRONT_MATTER,
    )
    if with_header_path:
        return Schema((*fields, Field(HEADER_PATH)), content="content", header_path=HEADER_PATH)
    return Schema(fields, content="content")


def tree_schema() -> Schema:
    """BigQuery takes no recursive type, so each level is spelled out; the last has no children."""
    node = (Field("header_level"), Field("header_name"), Field("content"), _ORDINAL)
    tree = Field("sections", repeated=True)
    for _ in LEVELS:
        tree = Field("sections", "record", (*node, tree), repeated=True)
    fields = (_KEY, Field("document_content"), tree, *_STORAGE, _FRONT_MATTER)
    return Schema(fields, content="document_content")

"""The default fields of documents, and the shape of a change."""

from typing import Literal, TypedDict

from beam_markdown.mapping.fields import (
    HEADER_PATH,
    NAME,
    PATH,
    SEARCH_TEXT,
    URL,
    Document,
    Field,
    Schema,
)
from beam_markdown.parsing.markdown import LEVELS

Action = Literal["add", "update", "move", "delete"]


class Change(TypedDict):
    """What one run did to one key. `document` is None for a delete."""

    run: int
    action: Action
    id: str
    metadata_storage_path: str
    document: Document | None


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
_URL = Field(URL, metadata=True)
_ORDINAL = Field("ordinal_position", "int", metadata=True)

ROW_SCHEMA = Schema((_KEY, *_STORAGE), open=True)


def section_schema(
    depth: int, with_header_path: bool, with_search_text: bool = False, with_url: bool = False
) -> Schema:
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
        *[Field(HEADER_PATH)] * with_header_path,
        *[Field(SEARCH_TEXT)] * with_search_text,
        *[_URL] * with_url,
    )
    return Schema(
        fields,
        content="content",
        header_path=HEADER_PATH if with_header_path else None,
        search_text=SEARCH_TEXT if with_search_text else None,
    )


def tree_schema(with_url: bool = False) -> Schema:
    """BigQuery takes no recursive type, so each level is spelled out; the last has no children."""
    node = (Field("header_level"), Field("header_name"), Field("content"), _ORDINAL)
    tree = Field("sections", repeated=True)
    for _ in LEVELS:
        tree = Field("sections", "record", (*node, tree), repeated=True)
    fields = (_KEY, Field("document_content"), tree, *_STORAGE, _FRONT_MATTER, *[_URL] * with_url)
    return Schema(fields, content="document_content")

"""Create a missing index for what OUTPUT holds."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any

from msgspec.structs import replace

from beam_markdown.delivery.sender import Sender, with_retries
from beam_markdown.delivery.shaping import Shaper
from beam_markdown.mapping.fields import Document, Field, FieldType, Schema, is_field_name
from beam_markdown.output.folder import Output
from beam_markdown.output.parts import read_parts
from beam_markdown.output.state import Commit
from beam_markdown.targets.target import TargetError, Vector

_SAMPLED_DOCUMENTS = 10_000
_TYPES: dict[frozenset[type], FieldType] = {
    frozenset({str}): "string",
    frozenset({bool}): "boolean",
    frozenset({int}): "double",  # the next row may well hold 1.5
    frozenset({float}): "double",
    frozenset({int, float}): "double",
}


def stored_documents(output: Output, commit: Commit) -> Iterator[tuple[str, str, Document]]:
    """The key, path and fields of every current document."""
    for reader in read_parts(output, commit.layouts, commit.parts):
        for file in reader.files:
            for document in reader.documents(file):
                yield document[reader.layout.schema.key], file.path, document


def ensure_index(
    sender: Sender,
    output: Output,
    commit: Commit,
    vector: Vector | None,
    definition: Mapping[str, Any] | None,
) -> Shaper:
    schema = commit.schema
    if schema.open:
        schema = _with_sampled_fields(schema, stored_documents(output, commit))
    try:
        with_retries(lambda: sender.target.create(schema, vector, definition))
    except TargetError:
        if not sender.find_shaper():  # else a retry, or another run, created it first
            raise
    if shaper := sender.find_shaper():
        return shaper
    raise TargetError("the index was created, but cannot be found")


def _with_sampled_fields(schema: Schema, documents: Iterator[tuple[str, str, Document]]) -> Schema:
    """With no index definition, only the rows themselves say which fields they have."""
    listed = {field.name.lower() for field in schema.fields}
    seen: dict[str, tuple[str, set[type]]] = {}
    for _, _, document in islice(documents, _SAMPLED_DOCUMENTS):
        for name, value in document.items():
            if name.lower() not in listed and value is not None:
                seen.setdefault(name.lower(), (name, set()))[1].add(type(value))
    if unfit := [name for name, _ in seen.values() if not is_field_name(name)]:
        raise TargetError(
            f"{unfit[0]!r} cannot name a field of a new index. Choose the fields with --index"
        )
    sampled = (Field(name, _TYPES.get(frozenset(kinds), "json")) for name, kinds in seen.values())
    return replace(schema, fields=(*schema.fields, *sampled))

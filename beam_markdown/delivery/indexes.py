"""Look an index's fields up, check that they fit OUTPUT, and create an index that is missing."""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from beam_markdown.delivery.destination import Delivery
from beam_markdown.mapping.fields import Document, Field, FieldType, Schema, is_field_name
from beam_markdown.output.folder import Output
from beam_markdown.output.parts import read_parts
from beam_markdown.output.state import Commit
from beam_markdown.targets.retry import with_retries
from beam_markdown.targets.target import Target, TargetError

_SAMPLED_DOCUMENTS = 10_000
_TYPES: dict[frozenset[type], FieldType] = {
    frozenset({str}): "string",
    frozenset({bool}): "boolean",
    frozenset({int}): "double",  # the next row may well hold 1.5
    frozenset({float}): "double",
    frozenset({int, float}): "double",
}


def describe(delivery: Delivery, target: Target) -> bool:
    """Notes the index's fields in the delivery. False if there is no index."""
    columns = with_retries(target.columns, delivery.commit.schema.key)
    delivery.columns = columns or []
    delivery.unreadable = frozenset(target.unreadable)
    delivery.single_precision = frozenset(target.single_precision)
    return columns is not None


def check(delivery: Delivery, target: Target) -> None:
    """Comes before anything is embedded or written."""
    schema, vector = delivery.commit.schema, delivery.destination.vector
    delivery.shaper.check(target.any_field_takes_lists)
    if not vector:
        return
    if not (schema.content or schema.search_text):
        raise TargetError("there is no text to embed: no field holds the sections' content")
    if vector.field not in delivery.shaper.columns:
        raise TargetError(f"it has no field {vector.field!r} for the vectors")
    if (dimensions := target.dimensions(vector.field)) not in (None, vector.dimensions):
        raise TargetError(
            f"its field {vector.field!r} takes vectors of {dimensions} dimensions, but "
            f"{delivery.mark.model} gives {vector.dimensions}. Use another model, or a new index"
        )


def create(delivery: Delivery, target: Target, output: Output) -> None:
    destination, commit = delivery.destination, delivery.commit
    schema = _with_sampled_types(commit, islice(_documents(output, commit), _SAMPLED_DOCUMENTS))
    try:
        with_retries(target.create, schema, destination.vector, destination.definition)
    except TargetError:
        if not describe(delivery, target):  # else a retry, or another run, created it first
            raise
    if not describe(delivery, target):
        raise TargetError("the index was created, but cannot be found")


def filled_columns(delivery: Delivery, output: Output) -> set[str]:
    """The columns that our documents fill. Others may fill the rest, say with their vectors."""
    commit = delivery.commit
    names = {name.lower(): name for name in delivery.shaper.columns}
    names.pop((delivery.mark.vector_field or "").lower(), None)
    unseen = names.keys() - _mapped_fields(commit)
    unseen -= {field.name.lower() for field in commit.schema.fields if not field.optional}
    documents = _documents(output, commit)
    while unseen and (document := next(documents, None)):
        unseen.difference_update(name.lower() for name in document)
    return {name for lower, name in names.items() if lower not in unseen}


def _mapped_fields(commit: Commit) -> set[str]:
    return {mapping["target"].lower() for mapping in commit.summary.settings["mappings"]}


def _documents(output: Output, commit: Commit) -> Iterator[Document]:
    for reader in read_parts(output, commit.layouts, commit.parts):
        for file in reader.files:
            yield from reader.documents(file)


def _with_sampled_types(commit: Commit, documents: Iterator[Document]) -> Schema:
    """With no index definition, only the documents say what rows and front matter hold."""
    schema, mapped = commit.schema, _mapped_fields(commit)
    listed = {field.name.lower() for field in schema.fields}
    untyped = {f.name.lower() for f in schema.fields if f.type == "json"} & mapped
    seen: dict[str, tuple[str, set[type]]] = {}
    for document in documents if schema.open or untyped else ():
        for name, value in document.items():
            if value is not None:
                seen.setdefault(name.lower(), (name, set()))[1].add(type(value))
    unlisted = [found for lower, found in seen.items() if lower not in listed and schema.open]
    if unfit := [name for name, _ in unlisted if not is_field_name(name)]:
        raise TargetError(
            f"{unfit[0]!r} cannot name a field of a new index. Choose the fields with --index"
        )
    texts = {name for name in untyped if name not in seen or seen[name][1] == {str}}
    fields = [replace(f, type="string") if f.name.lower() in texts else f for f in schema.fields]
    fields += (Field(name, _TYPES.get(frozenset(kinds), "json")) for name, kinds in unlisted)
    return replace(schema, fields=tuple(fields))

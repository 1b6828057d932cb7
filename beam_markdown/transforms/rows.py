"""Documents as rows with a Beam schema, and the way back."""

from collections.abc import Callable, Sequence
from keyword import iskeyword
from typing import Any, Optional

import apache_beam as beam
import msgspec
from apache_beam.typehints.schemas import named_fields_to_schema, named_tuple_from_schema

from beam_markdown.formats.avro_schema import OTHER_FIELDS, document_field
from beam_markdown.mapping.conversion import json_text
from beam_markdown.mapping.fields import Document, Field, Schema

_TYPES = {"int": int, "long": int, "double": float, "boolean": bool}
_AS_JSON = ("json", "point")


class AsRows(beam.PTransform):
    """In: documents of `schema`. Out: rows, which hold JSON values and points as JSON text."""

    def __init__(self, schema: Schema) -> None:
        super().__init__()
        self._schema = schema

    def expand(self, documents: Any) -> Any:
        row_type, convert = _as_column(document_field(self._schema))
        is_open = self._schema.open
        listed = {child.name for child in self._schema.fields}

        def as_row(document: Document) -> Any:
            if is_open:
                others = {name: value for name, value in document.items() if name not in listed}
                document = document | {OTHER_FIELDS: others}
            return convert(document)

        return documents | beam.Map(as_row).with_output_types(row_type)


def from_row(row: Any, schema: Schema) -> Document:
    document: Document = _from_row(row, document_field(schema))
    document |= document.pop(OTHER_FIELDS, {})
    return document


def _columns(record: Field) -> dict[str, Field]:
    """Rows are named tuples, whose fields cannot be keywords or start with an underscore."""
    taken, columns = {child.name for child in record.fields}, {}
    for child in record.fields:
        name = child.name.lstrip("_")
        while iskeyword(name) or (name != child.name and name in taken):
            name += "_"
        columns[name] = child
    return columns


def _as_column(field: Field) -> tuple[Any, Callable[[Any], Any]]:
    """The field's type in a row, and a function from a document's value to a row's."""
    plain: Any = _TYPES.get(field.type, str)
    children, types = [], []
    for name, child in _columns(field).items():
        child_type, convert = _as_column(child)
        children.append((child.name, convert))
        types.append((name, child_type))
    if children:
        plain = named_tuple_from_schema(named_fields_to_schema(types))  # Arrow refuses a `Row`

    def single(value: Any) -> Any:
        if children:
            return plain(*[convert(value.get(name)) for name, convert in children])
        return json_text(value) if field.type in _AS_JSON else value

    def whole(value: Any) -> Any:
        if value is None:
            return None
        return [single(item) for item in value] if field.repeated else single(value)

    kind: Any = Sequence[plain] if field.repeated else plain
    # Beam reads `str | None` as a type that it does not know.
    return Optional[kind] if field.optional else kind, whole  # noqa: UP045


def _from_row(value: Any, field: Field) -> Any:
    if field.repeated:
        return [_from_row(item, Field(field.name, field.type, field.fields)) for item in value]
    if field.fields:
        values = ((child, getattr(value, name)) for name, child in _columns(field).items())
        return {child.name: _from_row(found, child) for child, found in values if found is not None}
    return msgspec.json.decode(value) if field.type in _AS_JSON else value

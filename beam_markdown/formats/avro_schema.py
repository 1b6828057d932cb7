"""Avro schemas that BigQuery loads, and the values that differ between documents and records."""

from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from beam_markdown.mapping.conversion import format_time, json_text
from beam_markdown.mapping.fields import PATH, Field, Schema

# Holds, as JSON, the fields of an open schema that it does not list.
OTHER_FIELDS = "_other_fields"

_Adapter = Callable[[Any], Any]
_POINT = (Field("type"), Field("coordinates", "double", repeated=True))
_TYPES = {"json": "string", "timestamp": {"type": "long", "logicalType": "timestamp-millis"}}
_TO_AVRO: dict[str, _Adapter] = {"json": json_text, "timestamp": datetime.fromisoformat}
_FROM_AVRO: dict[str, _Adapter] = {
    "json": msgspec.json.decode,
    "timestamp": lambda time: time if isinstance(time, str) else format_time(time),
}


def document_field(schema: Schema) -> Field:
    others = (Field(OTHER_FIELDS, "json"),) if schema.open else ()
    return Field("document", "record", (*schema.fields, *others))


def document_schema(schema: Schema) -> Any:
    return _avro_type(document_field(schema), "beam_markdown.Document")


def change_schema(schema: Schema) -> Any:
    fields = [
        {"name": "run", "type": "long"},
        *({"name": name, "type": "string"} for name in ("action", "id", PATH)),
        {"name": "document", "type": ["null", document_schema(schema)], "default": None},
    ]
    return {"type": "record", "name": "beam_markdown.Change", "fields": fields}


def _avro_type(field: Field, name: str) -> Any:
    kind: Any = _TYPES.get(field.type, field.type)
    if field.type in ("record", "point"):
        fields = [
            {"name": child.name, "type": _avro_type(child, f"{name}.{child.name}_")}
            | ({"default": None} if child.optional else {})
            for child in field.fields or _POINT
        ]
        kind = {"type": "record", "name": name, "fields": fields}
    if field.repeated:
        kind = {"type": "array", "items": kind}
    return ["null", kind] if field.optional else kind


def make_adapter(field: Field, *, to_avro: bool) -> _Adapter | None:
    """A function from a document's value to a record's, or back; None where they are the same."""
    single = (_TO_AVRO if to_avro else _FROM_AVRO).get(field.type)
    if field.fields:
        single = _record_adapter(field, to_avro)
    if single and field.repeated:
        return lambda values: [single(value) for value in values]
    return single


def make_restorer(schema: Schema) -> _Adapter:
    """A function from an Avro record to its document. It leaves a document as it is."""
    field = document_field(schema)
    adapt = make_adapter(field, to_avro=False) or dict
    holds_json = any(child.type == "json" for child in field.fields)
    has_front_matter = Field("front_matter", "json", metadata=True) in field.fields

    def restore(record: dict[str, Any]) -> dict[str, Any]:
        # Only JSON text would come to harm in a second pass, and these fields give it away.
        if schema.open:
            is_record = OTHER_FIELDS in record
        elif has_front_matter:
            is_record = isinstance(record.get("front_matter"), str)
        else:
            is_record = not holds_json
        if not is_record:
            return record
        document: dict[str, Any] = adapt(record)
        document |= document.pop(OTHER_FIELDS, {})
        return document

    return restore


def _record_adapter(field: Field, to_avro: bool) -> _Adapter | None:
    children = ((child.name, make_adapter(child, to_avro=to_avro)) for child in field.fields)
    adapters = [(name, adapter) for name, adapter in children if adapter]
    drops_nulls = not to_avro and any(child.optional for child in field.fields)
    if not adapters and not drops_nulls:
        return None

    def adapt(record: dict[str, Any]) -> dict[str, Any]:
        result = {k: v for k, v in record.items() if v is not None} if drops_nulls else dict(record)
        for name, adapter in adapters:
            if name in result:
                result[name] = adapter(result[name])
        return result

    return adapt

"""Fit documents to the fields that a target has, and compare them with what it holds."""

from collections.abc import Callable
from typing import Any

from beam_markdown.mapping.conversion import find_field, format_time, json_text
from beam_markdown.mapping.fields import Document, Field, Schema
from beam_markdown.parsing.spellings import Spelling, read_time
from beam_markdown.targets.target import TargetError

# Besides its own type and JSON, the types of column that can hold each type of field.
_ALSO_FITS = {
    "int": ("long", "double"),
    "long": ("int", "double"),
    "timestamp": ("string",),
    "record": ("string",),
    "point": ("string",),
    "json": ("string", "int", "long", "double", "boolean", "record"),
}


class Shaper:
    def __init__(self, schema: Schema, columns: list[Field], vector_field: str | None) -> None:
        fields = {field.name.lower(): field for field in schema.fields}
        self._pairs = [
            (fields.get(column.name.lower()), column)
            for column in columns
            if schema.open or column.name.lower() in fields or column.name == vector_field
        ]
        self._rules = [
            (field.name if field else column.name, column.name, _fitter(field, column))
            for field, column in self._pairs
        ]
        self._is_open = schema.open
        self._metadata = {
            column.name: None
            for field, column in self._pairs
            if (field.metadata if field else schema.has_blob_metadata and column.type == "string")
        }
        self.all_columns = sorted(column.name for column in columns)
        self.columns = {column.name: column for _, column in self._pairs}
        self.unsent = sorted(fields[n].name for n in fields.keys() - map(str.lower, self.columns))

    def check(self, any_field_takes_lists: bool) -> None:
        for field, column in self._pairs:
            if not field or column.type == "json":
                continue
            fits = column.type in (field.type, *_ALSO_FITS.get(field.type, ()))
            is_serialized = column.type == "string" and field.type == "record"
            if not (any_field_takes_lists or is_serialized or field.type == "json"):
                fits &= field.repeated == column.repeated
            if not fits:
                raise TargetError(
                    f"its field {column.name!r} is of type {_described(column)}, but documents "
                    f"hold {_described(field)}. Change one of them, or use a new index"
                )

    def whole(self, document: Document) -> Document:
        get = find_field if self._is_open else dict.get
        return {
            column: fit(value) if fit else value
            for name, column, fit in self._rules
            if (value := get(document, name)) is not None
        }

    def for_merge(self, document: Document) -> Document:
        """Also clears metadata that is gone, and leaves alone what others fill, such as vectors."""
        return self._metadata | self.whole(document)

    def comparable(self, shaped: Document) -> Document:
        """Services respell times, narrow floats, and fill in nulls and empty lists."""
        return {name: _plain(shaped.get(name), column) for name, column in self.columns.items()}


def _described(field: Field) -> str:
    return f"list of {field.type}" if field.repeated else field.type


def _fitter(field: Field | None, column: Field) -> Callable[[Any], Any] | None:
    if column.type == "record" or (
        column.type == "string" and not (field and field.type in ("string", "timestamp"))
    ):
        return lambda value: _fit(value, column)
    return None


def _fit(value: Any, column: Field) -> Any:
    if isinstance(value, list) and (column.repeated or column.fields):
        return [_fit(item, column) for item in value]
    if column.fields and isinstance(value, dict):
        children = ((child, find_field(value, child.name)) for child in column.fields)
        return {child.name: _fit(item, child) for child, item in children if item is not None}
    return json_text(value) if column.type == "string" and not isinstance(value, str) else value


def _plain(value: Any, column: Field) -> Any:
    if isinstance(value, list):
        return [_plain(item, column) for item in value] or None
    if isinstance(value, dict):
        if column.type == "point":
            return value.get("coordinates")
        children = {child.name: child for child in column.fields}
        plain = {name: _plain(item, children.get(name, column)) for name, item in value.items()}
        return {name: item for name, item in plain.items() if item is not None} or None
    try:
        if value is not None and column.type == "timestamp":
            return format_time(read_time(str(value), Spelling()))
        if value is not None and column.type in ("int", "long", "boolean"):
            return str(value).lower()
        if value is not None and column.type == "double":
            return f"{float(value):.7g}"
    except ValueError:
        return value
    return int(value) if isinstance(value, float) and value.is_integer() else value

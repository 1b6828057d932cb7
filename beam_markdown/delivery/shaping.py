"""Fit documents to the fields that a target has."""

from collections.abc import Callable
from typing import Any

from beam_markdown.mapping.conversion import find_field, json_text
from beam_markdown.mapping.fields import Document, Field, Schema
from beam_markdown.targets.target import TargetError

_ROLES = ("key", "path", "content", "header_path", "search_text")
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
    def __init__(
        self, schema: Schema, columns: list[Field], vector_field: str | None, filled: list[str]
    ) -> None:
        """`filled` are the columns that we have written to, now or under earlier settings."""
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
        self._cleared = dict.fromkeys(c.name for c in columns if c.name in filled)
        self.columns = {column.name: column for _, column in self._pairs}
        self.unsent = sorted(fields[n].name for n in fields.keys() - map(str.lower, self.columns))
        self._by_lower_name = {name.lower(): name for name in self.columns}
        roles = {role: self.column_of(getattr(schema, role) or "") for role in _ROLES}
        self.roles = {role: column for role, column in roles.items() if column}
        self._text = {self.roles[role] for role in _ROLES[2:] if role in self.roles} or {
            column.name for field, column in self._pairs if not (field and field.metadata)
        }

    def column_of(self, field: str) -> str | None:
        return self._by_lower_name.get(field.lower())

    def is_text(self, column: str) -> bool:
        """Whether a change to the column outdates a vector, whoever made that."""
        return column in self._text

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
        """Also clears a value that is gone, and leaves alone what others fill, such as vectors."""
        return self._cleared | self.whole(document)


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

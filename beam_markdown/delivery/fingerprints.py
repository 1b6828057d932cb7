"""Digests by which a document of OUTPUT and one that an index returns can be compared."""

from decimal import Decimal
from typing import Any

import msgspec

from beam_markdown.delivery.destination import Delivery
from beam_markdown.documents.diff import digest
from beam_markdown.mapping.conversion import format_time
from beam_markdown.mapping.fields import Document, Field
from beam_markdown.parsing.spellings import Spelling, read_time

_canonical = msgspec.json.Encoder(order="sorted").encode


class ColumnDigests:
    """One digest of a document's text, on which vectors depend, and one of its other fields."""

    def __init__(self, delivery: Delivery) -> None:
        shaper, unreadable = delivery.shaper, delivery.unreadable
        ours = [c for c in delivery.columns if c.name in delivery.mark.filled]
        self.unchecked = sorted(c.name for c in ours if c.name in unreadable)
        readable = [
            (column, column.name in delivery.single_precision)
            for column in ours
            if column.name not in unreadable and column.name != shaper.roles.get("key")
        ]
        self.names = [column.name for column, _ in readable]
        self._text = [pair for pair in readable if shaper.is_text(pair[0].name)]
        self._rest = [pair for pair in readable if pair not in self._text]

    def of(self, shaped: Document) -> tuple[bytes, bytes]:
        return _digest(shaped, self._text), _digest(shaped, self._rest)


def _digest(document: Document, columns: list[tuple[Field, bool]]) -> bytes:
    values = []
    for column, is_single in columns:
        value = document.get(column.name)
        is_plain = type(value) is str and column.type == "string"
        values.append(value if is_plain else _plain(value, column, is_single))
    return digest(_canonical(values))


def _plain(value: Any, column: Field, is_single: bool) -> Any:
    """Services respell times and numbers, narrow floats, and fill in nulls and empty lists."""
    if value is None or column.type == "json":
        return _exact(value)
    if isinstance(value, list):
        return [_plain(item, column, is_single) for item in value] or None
    if isinstance(value, dict):
        if column.type == "point":
            return _exact(value.get("coordinates"))
        children = {child.name: child for child in column.fields}
        plain = {k: _plain(item, children.get(k, column), is_single) for k, item in value.items()}
        return {name: item for name, item in plain.items() if item is not None} or None
    try:
        if column.type == "timestamp":
            return format_time(read_time(str(value), Spelling()))
        if column.type == "double":
            return f"{float(value):.6g}" if is_single else float(value)
    except ValueError:
        return value
    return str(_exact(value)).lower() if column.type in ("int", "long", "boolean") else value


def _exact(value: Any) -> Any:
    """PostgreSQL returns 6.02e23 as the integer with those digits, which no float equals."""
    if type(value) is dict:
        return {name: item if type(item) is str else _exact(item) for name, item in value.items()}
    if type(value) is list:
        return list(map(_exact, value))
    return int(Decimal(repr(value))) if type(value) is float and value.is_integer() else value

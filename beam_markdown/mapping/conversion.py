"""Fit values to the types of an index. A converter raises ValueError if a value does not fit."""

import math
from collections.abc import Callable
from datetime import datetime
from typing import Any

import msgspec

from beam_markdown.mapping.fields import Field
from beam_markdown.parsing.json_rows import parse_json
from beam_markdown.parsing.spellings import Spelling, read_number, read_time

Converter = Callable[[Any], Any]

_BOOLEANS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def format_time(moment: datetime) -> str:
    """A UTC moment as documents hold it."""
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def json_text(value: Any) -> str:
    return msgspec.json.encode(value).decode()


def as_string(value: Any) -> str:
    if type(value) is str:
        return value
    if isinstance(value, dict | list):
        raise ValueError("it is not a single value. Use a Collection or ComplexType field")
    return json_text(value)


def find_field(values: dict[str, Any], name: str) -> Any:
    """Field names ignore case, but the exact spelling wins."""
    if name in values:
        return values[name]
    lower = name.lower()
    for other in values:
        if other.lower() == lower:
            return values[other]
    return None


def make_converter(field: Field, spelling: Spelling) -> Converter:
    """The converter is never given None. It returns None for an empty cell."""
    single = _single_converter(field, spelling)
    if not field.repeated:
        return single

    def convert(value: Any) -> list[Any] | None:
        if isinstance(value, str) and value.lstrip().startswith("["):
            raise ValueError(
                "it is one string. Map it through jsonArrayToStringCollection or toJson"
            )
        if value == "":
            return None
        items = value if isinstance(value, list) else [value]
        converted = [None if item is None else single(item) for item in items]
        if None in converted:
            raise ValueError("a collection cannot hold an empty value")
        return converted

    return convert


def _single_converter(field: Field, spelling: Spelling) -> Converter:
    if field.type == "string":
        return as_string
    if field.type == "json":
        return lambda value: value
    converters: dict[str, Converter] = {
        "int": lambda value: _integer(value, 32, spelling),
        "long": lambda value: _integer(value, 64, spelling),
        "double": lambda value: _double(value, spelling),
        "boolean": _boolean,
        "timestamp": lambda value: format_time(read_time(as_string(value), spelling)),
        "point": _point,
    }
    convert = _record_converter(field, spelling) if field.fields else converters[field.type]
    return lambda value: None if type(value) is str and not value.strip() else convert(value)


def _record_converter(field: Field, spelling: Spelling) -> Converter:
    children = [(child.name, make_converter(child, spelling)) for child in field.fields]

    def convert(value: Any) -> dict[str, Any]:
        if not isinstance(value, dict):
            raise ValueError(
                "it is not one object. Use toJson on a string, a Collection for a list"
            )
        record = {}
        for name, convert_child in children:
            if (child := find_field(value, name)) is None:
                continue
            try:
                if (child := convert_child(child)) is not None:
                    record[name] = child
            except ValueError as error:
                raise ValueError(f"in {name}, {child!r:.60}: {error}") from None
        return record

    return convert


def _integer(value: Any, bits: int, spelling: Spelling) -> int:
    number = value
    if type(value) is not int:
        number = value if type(value) is float else read_number(as_string(value), spelling)
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise ValueError(f"it is out of the range of a {bits}-bit integer")
    if number != int(number):
        raise ValueError("it is not a whole number. If that mark groups digits, set --decimal-mark")
    return int(number)


def _double(value: Any, spelling: Spelling) -> float:
    number = value if type(value) is float else float(read_number(as_string(value), spelling))
    if not math.isfinite(number):
        raise ValueError("it is out of the range of a double")
    return number


def _boolean(value: Any) -> bool:
    word = as_string(value).strip().lower()
    if word not in _BOOLEANS:
        raise ValueError("it is not true or false")
    return _BOOLEANS[word]


def _point(value: Any) -> dict[str, Any]:
    match parse_json(value) if isinstance(value, str) else value:
        case {"type": "Point", "coordinates": [int() | float() as x, int() | float() as y]} if (
            abs(x) <= 180 and abs(y) <= 90
        ):
            return {"type": "Point", "coordinates": [float(x), float(y)]}
    raise ValueError('it is not {"type": "Point", "coordinates": [longitude, latitude]}')

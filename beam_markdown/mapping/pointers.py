"""Where a mapping's value comes from: a field's name, or a JSON Pointer below one."""

from collections.abc import Callable
from typing import Any

from beam_markdown.mapping.conversion import find_field
from beam_markdown.mapping.fields import Document, Field

Getter = Callable[[Document], Any]


def resolve(steps: list[str], root: Field) -> tuple[list[str], Field] | None:
    """Follow a pointer through a known field: its exact spelling and its type, or None."""
    spelled, field = [root.name], root
    for at, step in enumerate(steps[1:], 1):
        if field.type == "json":
            return spelled + steps[at:], field
        if field.repeated and step.isdecimal():
            spelled.append(step)
            field = Field(field.name, field.type, field.fields)
            continue
        child = next((c for c in field.fields if c.name.lower() == step.lower()), None)
        if child is None:
            return None
        spelled.append(child.name)
        field = child
    return spelled, field


def make_getter(steps: list[str], wants_all: bool) -> Getter:
    """A pointer that crosses an array with no index gives all values, or else the first."""

    def get(document: Document) -> Any:
        value: Any = document
        try:
            for step in steps:
                if not value:
                    return None  # most files have no front matter, and exceptions are slow
                value = value[step]
        except (KeyError, TypeError):
            found = _follow(document, steps)
            if wants_all and len(found) > 1:
                return [item for one in found for item in (one if type(one) is list else [one])]
            return found[0] if found else None
        return value

    return get


def _follow(value: Any, steps: list[str]) -> list[Any]:
    for at, step in enumerate(steps):
        if isinstance(value, dict):
            value = find_field(value, step)
        elif not isinstance(value, list):
            return []
        elif step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        else:
            return [found for item in value for found in _follow(item, steps[at:])]
    return [] if value is None else [value]

"""YAML to JSON values.

Built on the parser's events, because PyYAML's loaders crash on deep nesting, expand aliases without
bound, and retype what people write: dates, `no`, `12:30` and `007`.
"""

import math
import re
from typing import Any

import yaml

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_NUMBER = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})(\.[0-9]+(?:[eE][-+]?[0-9]+)?)?").fullmatch


def load_yaml(text: str, max_depth: int, max_size: int) -> Any:
    """Raises ValueError if the text is invalid or past a limit."""
    parser = _Parser(text)
    try:
        return _Builder(parser.get_event, max_depth, max_size).document()
    except yaml.MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise ValueError(f"it is not valid YAML{line}: {error.problem}") from None
    except yaml.YAMLError:
        raise ValueError("it holds a control character, which YAML forbids") from None


class _Builder:
    def __init__(self, next_event: Any, max_depth: int, max_size: int) -> None:
        self.next_event = next_event
        self.max_depth = max_depth
        self.max_size = max_size
        self.size = 0  # of the value with its aliases written out
        self.deepest = 0
        self.anchors: dict[str, tuple[Any, int, int]] = {}

    def document(self) -> Any:
        self.next_event()
        if type(self.next_event()) is yaml.StreamEndEvent:
            return None
        value = self.value(self.next_event(), 0)
        self.next_event()
        if type(self.next_event()) is not yaml.StreamEndEvent:
            raise ValueError("it holds more than one YAML document")
        return value

    def value(self, event: Any, depth: int) -> Any:
        kind = type(event)
        size_before = self.size
        if kind is yaml.ScalarEvent:
            value = event.value
            self.size += len(value) + 1
            if event.implicit[0]:
                value = _plain_scalar(value)
        elif kind is yaml.AliasEvent:
            return self.alias(event.anchor, depth)
        else:
            self.size += 1
            self.reach(depth + 1)
            build = self.mapping if kind is yaml.MappingStartEvent else self.sequence
            value = build(depth + 1)
        if event.anchor:
            height = 0 if kind is yaml.ScalarEvent else self.deepest - depth
            self.anchors[event.anchor] = value, self.size - size_before, height
        return value

    def reach(self, depth: int) -> None:
        self.deepest = max(self.deepest, depth)
        if depth > self.max_depth:
            raise ValueError(f"it is nested more than {self.max_depth} deep")

    def alias(self, name: str, depth: int) -> Any:
        if name not in self.anchors:
            raise ValueError(f"it is not valid YAML: the alias *{name} is not defined")
        value, size, height = self.anchors[name]
        self.size += size
        self.reach(depth + height)
        if self.size > self.max_size:
            raise ValueError(f"its aliases expand to more than {self.max_size:,} characters")
        return value

    def sequence(self, depth: int) -> list[Any]:
        items = []
        while type(event := self.next_event()) is not yaml.SequenceEndEvent:
            items.append(self.value(event, depth))
        return items

    def mapping(self, depth: int) -> dict[str, Any]:
        items: dict[str, Any] = {}
        while type(key := self.next_event()) is not yaml.MappingEndEvent:
            if type(key) is not yaml.ScalarEvent:
                raise ValueError(f"the key on line {key.start_mark.line + 1} is not plain text")
            self.size += len(key.value)
            value = self.value(self.next_event(), depth)
            if key.value == "<<" and isinstance(value, dict | list):
                for merged in value if isinstance(value, list) else [value]:
                    if not isinstance(merged, dict):
                        raise ValueError("it is not valid YAML: << merges only mappings")
                    for name, item in merged.items():
                        items.setdefault(name, item)
            else:
                items[key.value] = value
        return items


def _plain_scalar(text: str) -> Any:
    if text in _WORDS:
        return _WORDS[text]
    if not (number := _NUMBER(text)):
        return text
    value = float(text) if number[1] else int(text)
    return value if math.isfinite(value) else text

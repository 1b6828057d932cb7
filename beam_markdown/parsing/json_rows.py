"""Rows of JSON and JSON Lines files. Each row comes with its place in the file, for messages."""

import json
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from beam_markdown.errors import FileError

Row = tuple[int, dict[str, Any]]

MAX_DEPTH = 64
_decode = msgspec.json.Decoder().decode


def parse_json(text: str, first_line: int = 1) -> Any:
    """Strict JSON. Raises FileError with the line and the cause."""
    try:
        value = _decode(text)
        if len(text) > 2 * MAX_DEPTH and text.count("[") + text.count("{") > MAX_DEPTH:
            _check_depth(value)
    except RecursionError:
        raise FileError(f"line {first_line}: JSON is nested more than {MAX_DEPTH} deep") from None
    except (ValueError, msgspec.DecodeError) as error:
        raise FileError(_explain(text, first_line, error)) from None
    return value


def _check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
        ]
        if not level:
            return
    raise RecursionError


def _explain(text: str, first_line: int, error: Exception) -> str:
    """The standard parser is slower, but it knows lines and columns."""
    constants: list[str] = []
    try:
        json.loads(text, parse_constant=constants.append)
    except json.JSONDecodeError as located:
        line = first_line + located.lineno - 1
        hint = ". For one object a line, use --parsing-mode jsonLines" * ("Extra" in located.msg)
        return f"line {line}, column {located.colno} is not valid JSON: {located.msg}{hint}"
    except (ValueError, RecursionError):
        pass
    if constants:
        line = first_line + text.count("\n", 0, text.find(constants[0]))
        return f"line {line} holds {constants[0]}, which JSON forbids. Write null instead"
    return f"the JSON from line {first_line} on cannot be read: {error}"


def json_lines_rows(lines: Iterable[str]) -> Iterator[Row]:
    is_first = True
    for number, line in enumerate(lines, 1):
        if not line or line.isspace():
            continue
        if is_first and (line.lstrip()[0] == "[" or line.strip() == "{"):
            raise FileError(
                f"line {number} is not one whole JSON object. For an array, use --parsing-mode "
                "jsonArray; for one object over several lines, use --parsing-mode json."
            )
        is_first = False
        yield number, _as_row(parse_json(line, number), "line", number)


def json_rows(text: str, root: str, *, is_array: bool) -> Iterator[Row]:
    """The object, or the objects of the array, that the JSON Pointer `root` leads to."""
    if not text or text.isspace():
        return
    value = parse_json(text)
    for step in pointer_steps(root):
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            raise FileError(f"has nothing at the document root {root!r}: {step!r} is missing")
    if is_array != isinstance(value, list):
        raise FileError(
            "holds no array at its document root. Name the array with --document-root, "
            "or use --parsing-mode json."
            if is_array
            else "holds an array, not one object. Use --parsing-mode jsonArray."
        )
    for number, element in enumerate(value if is_array else [value], 1):
        yield number, _as_row(element, "element", number)


def pointer_steps(pointer: str) -> list[str]:
    """The names in a JSON Pointer (RFC 6901), whose first slash may be missing."""
    steps = pointer.removeprefix("/").split("/") if pointer.strip("/") else []
    return [step.replace("~1", "/").replace("~0", "~") for step in steps]


def _as_row(value: Any, place: str, number: int) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise FileError(f"{place} {number} is not a JSON object: {value!r:.60}")
    return value

"""The YAML or TOML block at the top of a file."""

import math
import re
from typing import Any, NamedTuple

from beam_markdown.parsing.yaml_values import load_yaml

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 32

_OPENER = re.compile(r"(---|\+\+\+)[ \t\r]*+\n(?![ \t\r]*+\n)").match
_CLOSERS = {
    "---": re.compile(r"\n(?:---|\.\.\.)[ \t\r]*+(?:\n|\Z)").search,
    "+++": re.compile(r"\n\+\+\+[ \t\r]*+(?:\n|\Z)").search,
}
_ONLY_COMMENTS = re.compile(r"(?:\s*+#.*+)++\s*+").fullmatch
_TOML_TIME = r"\d\d:\d\d(?::\d\d)?(?:\.\d+)?"
_TOML_DATE = rf"\d{{4}}-\d\d-\d\d(?:[Tt ]{_TOML_TIME}(?:[Zz]|[-+]\d\d:\d\d)?)?|{_TOML_TIME}"


class FrontMatter(NamedTuple):
    """A block that ends at the offset `end`. With a `problem`, it stays in the text."""

    values: dict[str, Any]
    end: int
    problem: str = ""


def find_front_matter(text: str) -> FrontMatter | None:
    """The file's front matter, or None if it opens with ordinary Markdown."""
    opener = _OPENER(text)
    closer = opener and _CLOSERS[opener[1]](text, opener.end() - 1)
    if not opener or not closer:
        return None
    # From the opener's line end, so that errors count lines as the file does.
    block = text[opener.end() - 1 : closer.start() + 1]
    try:
        if len(block) > MAX_CHARACTERS:
            raise ValueError(f"it is longer than {MAX_CHARACTERS:,} characters")
        if opener[1] == "+++":
            values = _load_toml(block)
        else:
            values = load_yaml(block, MAX_DEPTH, 2 * MAX_CHARACTERS)
    except ValueError as error:
        return FrontMatter({}, closer.end(), f"front matter is kept as text, because {error}")
    if values is None and _ONLY_COMMENTS(block):
        values = {}
    return FrontMatter(values, closer.end()) if isinstance(values, dict) else None


def _load_toml(block: str) -> Any:
    import tomllib

    def as_json(value: Any, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise RecursionError
        if isinstance(value, dict):
            return {key: as_json(item, depth + 1) for key, item in value.items()}
        if isinstance(value, list):
            return [as_json(item, depth + 1) for item in value]
        if isinstance(value, int) and not -(2**63) <= value < 2**63:
            raise ValueError("it is not valid TOML: an integer has more than 64 bits")
        if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)):
            return value
        return spellings.get(repr(value), str(value))

    # tomllib forgets how a date was typed, so look each spelling up by its value.
    spellings = {}
    for spelling in re.findall(_TOML_DATE, block):
        try:
            spellings[repr(tomllib.loads(f"v={spelling}")["v"])] = spelling
        except tomllib.TOMLDecodeError:
            continue
    try:
        if re.search(rf"(?m)^[^=\n.]*+(?:\.[^=\n.]*+){{{10 * MAX_DEPTH}}}", block):
            raise RecursionError  # tomllib takes quadratic time over a long dotted key
        return as_json(tomllib.loads(block), 0) or None
    except tomllib.TOMLDecodeError as error:
        raise ValueError(f"it is not valid TOML: {error}") from None
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from None

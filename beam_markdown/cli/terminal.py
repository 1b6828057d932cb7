"""Lines for people. Users' text is escaped, so that it cannot steer the terminal."""

import json
import sys
from typing import Any

from beam_markdown.errors import printable


def print_message(line: object) -> None:
    """A message, on stderr."""
    print(printable(str(line)), file=sys.stderr)


def print_result(line: object) -> None:
    """A result, on stdout, in whatever characters that can take."""
    encoding = sys.stdout.encoding or "utf-8"
    print(printable(str(line)).encode(encoding, "backslashreplace").decode(encoding))


def print_json(value: Any) -> None:
    print(json.dumps(value))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

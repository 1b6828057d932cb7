"""Lines for people. Users' text is escaped, so that it cannot steer the terminal."""

import json
import sys
from typing import Any

from beam_markdown.errors import BeamMarkdownError, UnfinishedRunError, printable
from beam_markdown.indexing.progress import MAY_HAVE_COMMITTED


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


def print_failure(error: BeamMarkdownError, *, is_run: bool) -> None:
    print_message(f"error: {error}")
    if isinstance(error, UnfinishedRunError):
        print_message("The run is committed, and the next one will finish it.")
    elif is_run and MAY_HAVE_COMMITTED not in str(error):
        print_message("Nothing was changed.")

"""The paths that --only and --only-from name."""

import codecs
import os
import re
import sys
from argparse import Namespace
from pathlib import Path

from beam_markdown.errors import SettingsError, cause_of
from beam_markdown.source.folder import Source
from beam_markdown.source.names import find_name, name_below

# How git writes a name that holds a quote, a control character or any other script.
_QUOTED = re.compile(rb'"((?:[^"\\]|\\[abtnvfr"\\]|\\[0-3][0-7]{2})+)"')


def named_paths(arguments: Namespace, source: Source) -> list[str] | None:
    """Their names below SOURCE, or None for a full run. An empty list names nothing."""
    if arguments.only is None and arguments.only_from is None:
        return None
    paths = list(arguments.only or ())
    if "" in paths:
        raise SettingsError("--only is empty. For all of SOURCE, leave it out.")
    if arguments.only_from is not None:
        paths += read_paths(_read(arguments.only_from))
    return sorted({name for path in paths for name in _readings(source, path)})


def _readings(source: Source, path: str) -> list[str]:
    """A shell or git gives `docs/a.md` for `a.md` in SOURCE `docs`. Looking at both is harmless."""
    if source.location.is_local and "://" not in path:
        from_here = find_name(source, os.path.join(os.getcwd(), path))
        if from_here is not None:
            return [name for name in (from_here, find_name(source, path)) if name is not None]
    return [name_below(source, path)]


def _read(file: str) -> bytes:
    try:
        return sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes()
    except OSError as error:
        raise SettingsError(f"cannot read --only-from {file}: {cause_of(error)}.") from None


def read_paths(data: bytes) -> list[str]:
    """One path a line, or paths ended by NUL, as `git diff -z` and `find -print0` give them."""
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # PowerShell's redirection
        data = data.decode("utf-16", "replace").encode()
    data = data.removeprefix(codecs.BOM_UTF8)
    if re.match(rb"(?:[^\0]\0){2}|\0[^\0]\0", data):
        raise SettingsError("--only-from looks like UTF-16 with no byte-order mark. Use UTF-8.")
    if b"\0" in data:
        paths = data.split(b"\0")
    else:  # spaces around a path may be a slip or a part of its name, so look at both
        forms = (form for line in data.splitlines() for form in (line.strip(), line))
        paths = list(dict.fromkeys(map(_unquoted, forms)))
    return [os.fsdecode(path) for path in paths if path.strip()]


def _unquoted(line: bytes) -> bytes:
    quoted = _QUOTED.fullmatch(line)
    return quoted[1].decode("unicode_escape").encode("latin-1") if quoted else line

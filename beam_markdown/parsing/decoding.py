"""Bytes to text. A byte-order mark wins over the named encoding, and is dropped."""

import codecs
import io
from collections.abc import Iterator
from functools import cache

import webencodings

from beam_markdown.errors import FileError, SettingsError

_BLOCK = 1 << 20


@cache
def find_encoding(name: str) -> webencodings.Encoding:
    try:
        "x".encode(name)  # unlike codecs.lookup, this refuses codecs such as zlib
    except (LookupError, ValueError):
        raise SettingsError(
            f"unknown encoding {name!r}. Use a name such as utf-8, cp1252 or shift_jis."
        ) from None
    return webencodings.Encoding(name, codecs.lookup(name))


def decode(content: bytes | str, encoding: str) -> str:
    if isinstance(content, str):
        return content.removeprefix("\ufeff")
    try:
        return _refuse_nul(webencodings.decode(content, find_encoding(encoding), "strict")[0])
    except UnicodeDecodeError as error:
        raise _undecodable(error, 0) from None


def decode_lines(content: bytes | str, encoding: str) -> Iterator[str]:
    """The lines without their ends, decoded a block at a time so that large files stay small."""
    newlines = io.IncrementalNewlineDecoder(None, translate=True)
    unfinished: list[str] = []
    count = 0
    try:
        if isinstance(content, str):
            blocks = [decode(content, encoding)]
        else:
            raw = (content[at : at + _BLOCK] for at in range(0, len(content), _BLOCK))
            blocks = webencodings.iter_decode(raw, find_encoding(encoding), "strict")[0]
        for block in blocks:
            *lines, rest = newlines.decode(_refuse_nul(block)).split("\n")
            if lines:
                lines[0] = "".join((*unfinished, lines[0]))
                unfinished.clear()
                count += len(lines)
                yield from lines
            unfinished.append(rest)
    except UnicodeDecodeError as error:
        raise _undecodable(error, count) from None
    if last := "".join(unfinished):
        yield last


def _undecodable(error: UnicodeDecodeError, lines_before: int) -> FileError:
    line = lines_before + error.object.count(b"\n", 0, error.start) + 1
    return FileError(
        f"line {line} is not valid {error.encoding} (byte 0x{error.object[error.start]:02x}). "
        "If this is a text file, save it as UTF-8 or name its encoding with --encoding; "
        "if it is binary, leave it out with --exclude."
    )


def _refuse_nul(text: str) -> str:
    if "\0" in text:
        raise FileError(
            "holds NUL bytes, so it is binary, UTF-32, or UTF-16 without a byte-order mark. "
            "Save it as UTF-8, name its encoding with --encoding, or leave it out with --exclude."
        )
    return text

"""Bytes to text."""

import codecs
from functools import cache

import webencodings

from beam_markdown.errors import FileError, SettingsError


@cache
def find_encoding(name: str) -> webencodings.Encoding:
    try:
        "x".encode(name)  # unlike codecs.lookup, this refuses codecs such as zlib
    except (LookupError, ValueError):
        raise SettingsError(
            f"unknown encoding {name!r}. Use a name such as utf-8, cp1252 or shift_jis."
        ) from None
    return webencodings.Encoding(name, codecs.lookup(name))


def decode(data: bytes, encoding: str) -> str:
    """Decode a file. A byte-order mark wins over `encoding`, and is dropped."""
    try:
        text: str = webencodings.decode(data, find_encoding(encoding), errors="strict")[0]
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise FileError(
            f"line {line} is not valid {error.encoding} (byte 0x{error.object[error.start]:02x}). "
            "If this is a text file, save it as UTF-8 or name its encoding with --encoding; "
            "if it is binary, leave it out with --exclude."
        ) from None
    if "\0" in text:
        raise FileError(
            "holds NUL bytes, so it is binary, UTF-32, or UTF-16 without a byte-order mark. "
            "Save it as UTF-8, name its encoding with --encoding, or leave it out with --exclude."
        )
    return text

"""Document keys. Indexes store them, so their values are part of the public format."""

import re
from urllib.parse import quote

from beam_markdown.documents.settings import Settings
from beam_markdown.errors import FileError
from beam_markdown.mapping.key_encoding import azure_identity, short_hash, url_token

_IS_WEB_ADDRESS = re.compile("https?://", re.IGNORECASE).match
_UNESCAPED = "/:@!$&'()*+,;="


def storage_path(path: str, settings: Settings) -> str:
    """The path as documents hold it. With Azure's keys, a URL is percent-encoded as Azure's is."""
    if settings.keys != "position" or not _IS_WEB_ADDRESS(settings.base_url or ""):
        return path
    name = settings.name_of(path)
    base = path[: len(path) - len(name)]
    # The base is a URL already, so its escapes stay.
    return quote(base, safe=_UNESCAPED + "%[]") + quote(name, safe=_UNESCAPED)


def section_key(path: str, headers: tuple[str, ...], occurrence: int, piece: int) -> str:
    return short_hash("\0".join((path, *headers, f"{occurrence}.{piece}")))


def stable_key(path: str, number: int | None) -> str:
    """For a numbered row, or for a whole file."""
    return short_hash(path if number is None else f"{path}\0{number}")


def position_key(path: str, number: int | None) -> str:
    key = url_token(azure_identity(path, number))
    if len(key) > 1024:
        raise FileError("its path makes a key of more than 1,024 characters. Use --keys stable.")
    return key

"""Document keys. Indexes store them, so their values are part of the public format."""

from beam_markdown.errors import FileError
from beam_markdown.mapping.key_encoding import azure_identity, short_hash, url_token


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

"""Document keys. Indexes store them, so their values are part of the public format."""

import base64
import re
from hashlib import sha256

from beam_markdown.errors import FileError

_VALID_KEY = re.compile(r"(?!_)[A-Za-z0-9_=-]{1,1024}").fullmatch


def short_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def section_key(path: str, headers: tuple[str, ...], occurrence: int, piece: int) -> str:
    return short_hash("\0".join((path, *headers, f"{occurrence}.{piece}")))


def stable_key(path: str, number: int | None) -> str:
    """For a numbered row, or for a whole file."""
    return short_hash(path if number is None else f"{path}\0{number}")


def azure_identity(path: str, number: int | None) -> str:
    """Azure's `AzureSearch_DocumentKey`, before it is encoded."""
    return path if number is None else f"{path};{number}"


def position_key(path: str, number: int | None) -> str:
    key = url_token(azure_identity(path, number))
    if len(key) > 1024:
        raise FileError("its path makes a key of more than 1,024 characters. Use --keys stable.")
    return key


def url_token(text: str) -> str:
    """URL-safe base64 whose padding is replaced by one digit that counts it, as .NET writes it."""
    padded = base64.urlsafe_b64encode(text.encode()).decode()
    bare = padded.rstrip("=")
    return f"{bare}{len(padded) - len(bare)}" if bare else ""


def check_key(key: object) -> str:
    if type(key) is int:
        key = str(key)
    if not isinstance(key, str) or not _VALID_KEY(key):
        raise ValueError(
            "a key has 1 to 1,024 letters, digits, '-', '=' or '_', and no leading '_'. "
            "Map it through base64Encode, or map AzureSearch_DocumentKey to the key instead"
        )
    return key

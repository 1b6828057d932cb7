"""How keys are spelled: hashes, Azure's URL tokens, and the characters that a key may have."""

import base64
import re
from hashlib import sha256

_VALID_KEY = re.compile(r"(?!_)[A-Za-z0-9_=-]{1,1024}").fullmatch


def short_hash(text: str) -> str:
    return sha256(text.encode()).hexdigest()[:32]


def azure_identity(path: str, number: int | None) -> str:
    """Azure's `AzureSearch_DocumentKey`, before it is encoded."""
    return path if number is None else f"{path};{number}"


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

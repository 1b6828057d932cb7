"""Targets' URLs, less their secrets."""

import re
from urllib.parse import unquote, urlsplit

_SECRET_PARAMETER = re.compile(r"(?i)[?&][^=&]*(?:password|secret|key|token|sig)[^=&]*=([^&]*)")


def index_name(url: str, index: str) -> str:
    """How an index is shown and stored. A new password leaves it as it is."""
    scheme, _, rest = url.partition("://")
    if scheme != "sqlite":  # a file's path has no secrets, and may have any character
        rest = _SECRET_PARAMETER.sub("", rest).rpartition("@")[2]
        if "?" not in rest:
            rest = rest.replace("&", "?", 1)
    return f"{index} at {scheme}://{rest.rstrip('/')}"


def scrub(message: object, url: str) -> str:
    """Clients quote their URLs in errors."""
    text = " ".join(str(message).split())
    for secret in filter(None, [urlsplit(url).password, *_SECRET_PARAMETER.findall(url)]):
        text = text.replace(secret, "***").replace(unquote(secret), "***")
    return text[:500]

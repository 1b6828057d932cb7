"""Link targets for headers: an explicit id, else the slug that GitHub gives."""

import re
import unicodedata
from functools import lru_cache

_EXPLICIT_ID = re.compile(r"\{(?:#([^\s{}]+)|/\*\s*+#?([^\s{}*]+)\s*+\*/)\}")
# Markup whose letters a reader does not see. Other marks vanish with the punctuation.
_HIDDEN_MARKUP = re.compile(r"\]\(|<|&#?\w+;|_(?<![^\W_]_)|_(?![^\W_])|`\s.*`").search
_PLAIN = r"([^][<&_`!\\]*+)"
_PLAIN_LINK = re.compile(rf"{_PLAIN}\[{_PLAIN}\]\((?:https?:)?[\w./#?=&%-]*\){_PLAIN}").fullmatch
_LONGEST_RENDERED = 1000  # inline parsing is not linear on every input


class _SlugCharacters(dict[int, int | None]):
    """A `str.translate` table that keeps letters, marks, digits, `_` and `-`."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        self[code] = code if category[0] in "LM" or category in ("Nd", "Nl", "Pc") else None
        return self[code]


_SLUG_CHARACTERS = _SlugCharacters({ord(" "): ord("-"), ord("-"): ord("-")})
# The same table for bytes, which translate several times as fast.
_ASCII_SLUG = bytes(_SLUG_CHARACTERS[code] or 0 for code in range(256)).lower()
_ASCII_PUNCTUATION = bytes(code for code in range(128) if not _SLUG_CHARACTERS[code])


def split_explicit_id(title: str) -> tuple[str, str]:
    """Cut a trailing `{#id}` or `{/*id*/}` from a header. The id is "" if there is none."""
    brace = title.rfind("{")
    match = _EXPLICIT_ID.fullmatch(title, brace) if brace >= 0 else None
    if not match:
        return title, ""
    return title[:brace].rstrip(" \t\n"), match[1] or match[2]


@lru_cache(maxsize=1024)  # the pages of one site share most of their headers
def slug(title: str) -> str:
    if not title.isalnum() and _HIDDEN_MARKUP(title) and len(title) <= _LONGEST_RENDERED:
        title = _rendered(title)
    if title.isascii():
        return title.encode().translate(_ASCII_SLUG, _ASCII_PUNCTUATION).decode()
    return title.lower().translate(_SLUG_CHARACTERS)


def _rendered(title: str) -> str:
    if link := _PLAIN_LINK(title):
        return "".join(link.groups())
    from beam_markdown.parsing.commonmark import rendered_text

    return rendered_text(title)


def assign_anchors(titles: list[str]) -> list[str]:
    """The anchor of each header of a file. A slug that is taken gets `-1`, `-2` and so on."""
    anchors = []
    repeats: dict[str, int] = {}
    for title in titles:
        anchor = split_explicit_id(title)[1] if "}" in title else ""
        if not anchor:
            anchor = bare = slug(title)
            while anchor in repeats:
                repeats[bare] += 1
                anchor = f"{bare}-{repeats[bare]}"
        repeats.setdefault(anchor, 0)
        anchors.append(anchor)
    return anchors

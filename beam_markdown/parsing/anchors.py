"""Link targets for headers: an explicit id, else the slug that GitHub gives."""

import re
import unicodedata

_EXPLICIT_ID = re.compile(r"\{(?:#([^\s{}]+)|/\*\s*+#?([^\s{}*]+)\s*+\*/)\}")
# Markup whose letters a reader does not see. Other marks vanish with the punctuation.
_HIDDEN_MARKUP = re.compile(r"\]\(|<|&#?\w+;|(?<![^\W_])_|_(?![^\W_])|`\s.*`").search
_LONGEST_RENDERED = 1000  # inline parsing is not linear on every input


class _SlugCharacters(dict[int, int | None]):
    """A `str.translate` table that keeps letters, marks, digits, `_` and `-`."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        self[code] = code if category[0] in "LM" or category in ("Nd", "Nl", "Pc") else None
        return self[code]


_SLUG_CHARACTERS = _SlugCharacters({ord(" "): ord("-"), ord("-"): ord("-")})


def split_explicit_id(title: str) -> tuple[str, str]:
    """Cut a trailing `{#id}` or `{/*id*/}` from a header. The id is "" if there is none."""
    brace = title.rfind("{")
    match = _EXPLICIT_ID.fullmatch(title, brace) if brace >= 0 else None
    if not match:
        return title, ""
    return title[:brace].rstrip(" \t\n"), match[1] or match[2]


def slug(title: str) -> str:
    if title.isascii() and title.isalnum():
        return title.lower()
    if len(title) <= _LONGEST_RENDERED and _HIDDEN_MARKUP(title):
        from beam_markdown.parsing.commonmark import rendered_text

        title = rendered_text(title)
    return title.lower().translate(_SLUG_CHARACTERS)


def number_repeat(anchor: str, repeats: dict[str, int]) -> str:
    """The next free one of `anchor-1`, `anchor-2`, ... `repeats` holds the anchors in use."""
    while True:
        repeats[anchor] += 1
        numbered = f"{anchor}-{repeats[anchor]}"
        if numbered not in repeats:
            return numbered

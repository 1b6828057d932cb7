"""Link targets for headers: an explicit id, else the slug that the site's generator gives."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from functools import lru_cache

from beam_markdown import choices

# Markup whose letters a reader does not see. Other marks vanish with the punctuation.
_HIDDEN_MARKUP = re.compile(r"\]\(|\]\[|<|&#?\w+;|_(?<![^\W_]_)|_(?![^\W_])|`\s.*`").search
_ANY_MARKUP = re.compile(r"[`*\[<&\\:\0\r\n]|_(?<![^\W_]_)|_(?![^\W_])").search
_LONGEST_RENDERED = 1000  # inline parsing is not linear on every input
_EMOJI = re.compile(r"(`[^`]*+`)|(?<![\w:]):[a-z][a-z0-9_+-]*+:(?![\w:])").sub
_VITEPRESS_GAPS = re.compile(r"""[\s~`!@#$%^&*()\-_+=\[\]{}|\\;:"'“”‘’<>,.?/]+""").sub


class _SlugCharacters(dict[int, int | None]):
    """A `str.translate` table that keeps letters, marks, digits, `_` and `-`."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        self[code] = code if category[0] in "LM" or category in ("Nd", "Nl", "Pc") else None
        return self[code]


_SLUG_CHARACTERS = _SlugCharacters({ord(" "): ord("-"), ord("-"): ord("-")})


@lru_cache(maxsize=1024)  # the pages of one site share most of their headers
def slug(title: str) -> str:
    """GitHub's, which Docusaurus, Hugo and Jekyll follow."""
    text = _rendered(title) if _HIDDEN_MARKUP(title) else title
    return text.lower().translate(_SLUG_CHARACTERS)


@lru_cache(maxsize=1024)
def _mkdocs_slug(title: str) -> str:
    text = unicodedata.normalize("NFKD", _without_emoji(title)).encode("ascii", "ignore").decode()
    return re.sub(r"[-\s]+", "-", re.sub(r"[^\w\s-]", "", text).strip().lower())


@lru_cache(maxsize=1024)
def _vitepress_slug(title: str) -> str:
    text = re.sub(
        "[\0-\x1f\u0300-\u036f]", "", unicodedata.normalize("NFKD", _without_emoji(title))
    )
    return re.sub(r"^(?=[0-9])", "_", _VITEPRESS_GAPS("-", text).strip("-")).lower()


_SLUGS: dict[choices.Anchors, Callable[[str], str]] = {
    "github": slug,
    "mkdocs": _mkdocs_slug,
    "vitepress": _vitepress_slug,
}


def _without_emoji(title: str) -> str:
    return _rendered(_EMOJI(r"\1", title)) if _ANY_MARKUP(title) else title


def _rendered(title: str) -> str:
    if len(title) > _LONGEST_RENDERED:
        return title
    from beam_markdown.parsing.commonmark import rendered_text

    return rendered_text(title)


def assign_anchors(titles: Sequence[str], ids: dict[int, str], style: choices.Anchors) -> list[str]:
    """The anchor of each header of a file. `ids` has the explicit ones, by the header's index.

    A slug that is taken gets `-1`, `-2` and so on. MkDocs counts `_1`, `_2`, and also avoids the
    empty slug and the ids of later headers.
    """
    make_slug, is_mkdocs = _SLUGS[style], style == "mkdocs"
    anchors = []
    repeats = dict.fromkeys(("", *ids.values()), 0) if is_mkdocs else {}
    for index, title in enumerate(titles):
        anchor = ids.get(index)
        if not anchor:
            anchor = bare = make_slug(title)
            while anchor in repeats:
                repeats[bare] += 1
                anchor = _numbered(bare, repeats[bare]) if is_mkdocs else f"{bare}-{repeats[bare]}"
        repeats.setdefault(anchor, 0)
        anchors.append(anchor)
    return anchors


def _numbered(bare: str, repeat: int) -> str:
    """MkDocs counts on from a number that the slug already ends in."""
    counted = re.fullmatch(r"(.*)_([0-9]{1,9})", bare)
    return f"{counted[1]}_{int(counted[2]) + repeat}" if counted else f"{bare}_{repeat}"

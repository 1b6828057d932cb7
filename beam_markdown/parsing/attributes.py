"""The ways in which a header is given an explicit id."""

import re

from beam_markdown.parsing.syntax import ATTRIBUTE_LIST, LINE_END

_ATTRIBUTE_LIST = re.compile(ATTRIBUTE_LIST).fullmatch
_LIST_BELOW = re.compile(rf"(\{{:(?![:/])[^{{}}\n]*+\}}){LINE_END}\n?").match
_IDS = re.compile(
    r"""[\s{:](?:\#([^\s{}]++)|id=(?:"([^"]*+)"|'([^']*+)'|([^\s{}]++)))|"[^"]*+"|'[^']*+'"""
).findall
_WHOLE_ID = re.compile(r"\{(?:#([^\s{}]+)|/\*\s*+#?([^\s{}*]+)\s*+\*/)\}").fullmatch
_EMPTY_ANCHOR = re.compile(
    r"""`[^`]*+`|<a\s(?:[^<>]*?\s)??(?:name|id)=(?:"([^"<>]*+)"|'([^'<>]*+)'|([^\s"'<>/]++))"""
    r"(?:[^<>]*+(?<=/)>|[^<>]*+>\s*+</a>)",
    re.IGNORECASE,
).sub
_LONGEST_TITLE = 10_000


def split_explicit_id(title: str) -> tuple[str, str]:
    """A header less its attribute list and empty `<a>` tags, and the id that they give or ""."""
    ids = []
    brace = title.rfind("{")
    if brace >= 0 and title[brace - 1 : brace] != "{":
        if whole := _WHOLE_ID(title, brace):
            # MDX needs the brace escaped.
            title, ids = title[:brace].removesuffix("\\"), [whole[1] or whole[2]]
        elif _ATTRIBUTE_LIST(title, brace) and _is_set_apart(title, brace):
            title, ids = title[:brace], [_id_in(title[brace:])]

    def take_id(tag: re.Match[str]) -> str:
        if not tag.lastindex:
            return tag[0]  # code
        ids.append(tag[tag.lastindex])
        return ""

    if "<" in title and len(title) <= _LONGEST_TITLE:
        title = _EMPTY_ANCHOR(take_id, title)
    return title.strip(" \t\n") if ids else title, next(filter(None, ids), "")


def _is_set_apart(title: str, brace: int) -> bool:
    """Right after a link or a word, a list with no id belongs to that, or is text."""
    return title[brace - 1 : brace] in " \t" or bool(_id_in(title[brace:]))


def attributes_below(lines: str, header_end: int) -> tuple[int, str]:
    """Where kramdown's attribute line below a header ends, and its id."""
    line = _LIST_BELOW(lines, header_end)
    return (line.end(), _id_in(line[1])) if line else (header_end, "")


def _id_in(attributes: str) -> str:
    """The last one wins."""
    return next(filter(None, map("".join, reversed(_IDS(attributes)))), "")

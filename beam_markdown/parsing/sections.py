"""Cut Markdown into header sections."""

import re
from typing import Any

from msgspec import Struct

from beam_markdown.parsing.anchors import number_repeat, slug, split_explicit_id
from beam_markdown.parsing.front_matter import find_front_matter
from beam_markdown.parsing.scan import find_headers

LEVELS = ("h1", "h2", "h3", "h4", "h5", "h6")

_LONE_CR = re.compile(r"\r(?!\n)")
_BLANK_LINES = re.compile(r"(?:[ \t\r\n]*\n)?").match
_GAPS = tuple(("",) * count for count in range(len(LEVELS)))


class Section(Struct, gc=False):
    """The text under one header.

    `headers` is the header path, one name a level down to the section's own, with "" for a skipped
    level; it is empty for the text before the first header. `occurrence` counts the headers of the
    file that have this path, from 1. The lines are those of `content`, from 1, inclusive. `piece`
    counts from 0 the pieces of a section that a size cap has cut.
    """

    content: str
    headers: tuple[str, ...]
    occurrence: int
    anchor: str
    start_line: int
    end_line: int
    piece: int = 0


def parse_markdown(
    text: str, depth: int, keep_empty: bool
) -> tuple[list[Section], dict[str, Any], str]:
    """The sections of a text, its front matter, and a warning about that or ""."""
    # The same offsets as `text`, but every line ends in LF.
    lines = _LONE_CR.sub("\n", text) if "\r" in text else text
    start = scan_from = 0
    values: dict[str, Any] = {}
    warning = ""
    if lines.startswith(("---", "+++")) and (front_matter := find_front_matter(lines)):
        values, scan_from, warning = front_matter
        start = 0 if warning else scan_from

    size = len(text)
    headers = find_headers(lines, scan_from)
    headers.append((0, "", size, size))  # closes the last section
    sections = []
    path: tuple[str, ...] = ()
    occurrences = {path: 1}
    anchors: dict[str, int] = {}
    anchor = ""
    line, counted = 1, 0  # the line at the offset `counted`
    for level, title, header_start, header_end in headers:
        if level:
            explicit_id = ""
            if title[-1:] == "}":
                title, explicit_id = split_explicit_id(title)
            next_anchor = explicit_id or slug(title)
            if next_anchor in anchors and not explicit_id:
                next_anchor = number_repeat(next_anchor, anchors)
            anchors.setdefault(next_anchor, 0)
            if level > depth:
                continue

        if start < header_start and (body := lines[start:header_start].rstrip(" \t\r\n")):
            end = lines.find("\n", start + len(body)) + 1 or size
            if body[0] in " \t\r\n":
                start += _BLANK_LINES(body).end()  # type: ignore[union-attr]
            first = line + lines.count("\n", counted, start)
            counted = end - 1
            line = first + lines.count("\n", start, counted)
            sections.append(Section(text[start:end], path, occurrences[path], anchor, first, line))
        elif keep_empty and path:
            line += lines.count("\n", counted, start - 1)
            counted = start - 1
            sections.append(Section("", path, occurrences[path], anchor, line + 1, line))

        if level:
            if level > len(path):
                path = (*path, *_GAPS[level - 1 - len(path)], title)
            else:
                path = (*path[: level - 1], title)
            occurrences[path] = occurrences.get(path, 0) + 1
            anchor, start = next_anchor, header_end
    return sections, values, warning


def header_path(headers: tuple[str, ...]) -> str:
    return " > ".join(filter(None, headers))


def embedding_text(path: str, content: str) -> str:
    """What is embedded for a section: its content, led by its header path if one is given."""
    return f"{path}\n\n{content}" if path else content

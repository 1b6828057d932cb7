"""Cut Markdown into header sections."""

import re
from typing import Any

from msgspec import Struct

from beam_markdown.parsing.anchors import number_repeat, slug, split_explicit_id
from beam_markdown.parsing.front_matter import find_front_matter
from beam_markdown.parsing.scan import find_headers

LEVELS = ("h1", "h2", "h3", "h4", "h5", "h6")

_LONE_CR = re.compile(r"\r(?!\n)")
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
    text: str, depth: int = len(LEVELS), keep_empty: bool = False
) -> tuple[list[Section], dict[str, Any], str]:
    """The sections of a text, its front matter, and a warning about that or ""."""
    # The same offsets as `text`, but every line ends in LF.
    lines = _LONE_CR.sub("\n", text) if "\r" in text else text
    start = scan_from = 0
    values: dict[str, Any] = {}
    warning = ""
    if lines[:1] in "-+" and (front_matter := find_front_matter(lines)):
        values, scan_from, warning = front_matter
        start = 0 if warning else scan_from

    size = len(text)
    headers = find_headers(lines, scan_from)
    headers.append((0, "", size, size))  # closes the last section
    sections = []
    path: tuple[str, ...] = ()
    occurrences: dict[tuple[str, ...], int] = {}
    occurrence = 1
    anchors: dict[str, int] = {}
    anchor = ""
    line, counted = 1, 0  # the line at the offset `counted`
    for level, title, header_start, header_end in headers:
        if level:
            explicit_id = ""
            if "}" in title:
                title, explicit_id = split_explicit_id(title)
            next_anchor = explicit_id or slug(title)
            if next_anchor not in anchors:
                anchors[next_anchor] = 0
            elif not explicit_id:
                next_anchor = number_repeat(next_anchor, anchors)
            if level > depth:
                continue

        # Trim blank lines. Nearly always there is at most one at each end, and nothing is copied.
        end = header_start
        if (
            end - start > 3
            and lines[start + 1] > " "
            and (lines[end - 3] > " " or lines[end - 2] > " ")
        ):
            if lines[start] == "\n":
                start += 1
            if lines[end - 2] == "\n" and lines[end - 1] in " \t\n":
                end -= 1
        else:
            start, end = _trim(lines, start, end)
        if start < end:
            first = line + lines.count("\n", counted, start)
            counted = end - 1
            line = first + lines.count("\n", start, counted)
            sections.append(Section(text[start:end], path, occurrence, anchor, first, line))
        elif keep_empty and path:
            line += lines.count("\n", counted, start - 1)
            counted = start - 1
            sections.append(Section("", path, occurrence, anchor, line + 1, line))

        if level:
            if level > len(path):
                path += _GAPS[level - 1 - len(path)] + (title,)
            else:
                path = path[: level - 1] + (title,)  # noqa: RUF005
            occurrences[path] = occurrence = occurrences.get(path, 0) + 1
            anchor, start = next_anchor, header_end
    return sections, values, warning


def _trim(lines: str, start: int, end: int) -> tuple[int, int]:
    body = lines[start:end].rstrip(" \t\r\n")
    if not body:
        return start, start
    indented = len(body) - len(body.lstrip(" \t\r\n"))
    return start + body.rfind("\n", 0, indented) + 1, lines.find("\n", start + len(body)) + 1 or end


def header_path(headers: tuple[str, ...]) -> str:
    return " > ".join(filter(None, headers))


def embedding_text(path: str, content: str) -> str:
    """What is embedded for a section: its content, led by its header path if one is given."""
    return f"{path}\n\n{content}" if path else content

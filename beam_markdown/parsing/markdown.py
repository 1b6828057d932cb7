"""Cut Markdown into header sections."""

import re
from collections.abc import Iterator
from typing import Any

from beam_markdown import choices
from beam_markdown.parsing.attributes import attributes_below, split_explicit_id
from beam_markdown.parsing.front_matter import find_front_matter
from beam_markdown.parsing.scan import find_headers
from beam_markdown.parsing.section import Outline, Section

LEVELS = ("h1", "h2", "h3", "h4", "h5", "h6")

_LONE_CR = re.compile(r"\r(?!\n)")


def with_line_feeds(text: str) -> str:
    """The same offsets as `text`, but every line ends in LF."""
    return _LONE_CR.sub("\n", text) if "\r" in text else text


def parse_markdown(
    text: str,
    depth: int = len(LEVELS),
    keep_empty: bool = False,
    is_mdx: bool = False,
    anchors: choices.Anchors = "github",
) -> tuple[Iterator[Section], dict[str, Any], str]:
    """The sections of a text, its front matter, and a warning about that or ""."""
    lines = with_line_feeds(text) if "\r" in text else text
    start = scan_from = 0
    values: dict[str, Any] = {}
    warning = ""
    if lines[:1] in "-+" and (front_matter := find_front_matter(lines)):
        values, scan_from, warning = front_matter
        start = 0 if warning else scan_from
    headers = find_headers(lines, scan_from, is_mdx)
    headers.append((0, "", len(text), len(text)))  # closes the last section
    outline = Outline(lines, headers, anchors)
    return _sections(text, outline, start, depth, keep_empty), values, warning


def empty_section(text: str) -> Section:
    """Stands for a page that has no section, at its end."""
    return Section("", (), 1, Outline(with_line_feeds(text), [], "github"), 0, len(text))


def _sections(
    text: str, outline: Outline, start: int, depth: int, keep_empty: bool
) -> Iterator[Section]:
    lines = outline.lines
    path: tuple[str, ...] = ()
    occurrences: dict[tuple[str, ...], int] = {}
    occurrence, own, seen = 1, 0, 0  # headers are numbered from 1
    for level, title, end, header_end in outline.headers:
        seen += 1
        if level > depth:
            continue
        if start < end and lines[start] == "{" and own:
            start = min(attributes_below(lines, start)[0], end)
        # Nearly always there is at most one blank line at each end, and no copy is needed to trim.
        # That saves a tenth of the whole split.
        if (
            end - start > 3
            and lines[start + 1] > " "
            and (lines[end - 3] > " " or lines[end - 2] > " ")
        ):
            if lines[start] == "\n":
                start += 1
            if lines[end - 2] == "\n" and lines[end - 1] in " \t\n":
                end -= 1
        elif start < end:
            start, end = _trim(lines, start, end)
        if start < end or (keep_empty and path):
            yield Section(text[start:end], path, occurrence, outline, own, start)
        if level:
            if "}" in title or "<" in title:
                title = split_explicit_id(title)[0]
            if level > len(path) + 1:
                path += ("",) * (level - 1 - len(path))
            path = path[: level - 1] + (title,)  # noqa: RUF005 (unpacking is slower)
            occurrences[path] = occurrence = occurrences.get(path, 0) + 1
            own, start = seen, header_end


def _trim(lines: str, start: int, end: int) -> tuple[int, int]:
    body = lines[start:end].rstrip(" \t\r\n")
    if not body:
        return start, start
    indented = len(body) - len(body.lstrip(" \t\r\n"))
    return start + body.rfind("\n", 0, indented) + 1, lines.find("\n", start + len(body)) + 1 or end

"""A section, and where it lies in its file."""

from typing import Any

from msgspec import Struct

from beam_markdown import choices
from beam_markdown.parsing.anchors import assign_anchors
from beam_markdown.parsing.attributes import attributes_below, split_explicit_id


class Outline(Struct, gc=False):
    """Works out a file's anchors and line numbers when asked: they cost a quarter of the split."""

    lines: str
    headers: list[tuple[int, str, int, int]]
    style: choices.Anchors
    anchors: list[str] | None = None
    last_counted: tuple[int, int] = (0, 1)

    def anchor(self, header: int) -> str:
        if self.anchors is None:
            self.anchors = self._assign_anchors()
        return self.anchors[header - 1] if header else ""

    def _assign_anchors(self) -> list[str]:
        lines = self.lines
        titles: list[str] = []
        ids = {}
        for _, title, _, end in self.headers[:-1]:
            if "}" in title or "<" in title:
                title, ids[len(titles)] = split_explicit_id(title)
            if lines[end : end + 1] == "{" and (below := attributes_below(lines, end)[1]):
                ids[len(titles)] = below
            titles.append(title)
        return assign_anchors(titles, ids, self.style)

    def line_at(self, offset: int) -> int:
        counted, line = self.last_counted
        if offset >= counted:
            line += self.lines.count("\n", counted, offset)
        else:
            line -= self.lines.count("\n", offset, counted)
        self.last_counted = offset, line
        return line


class _Pinned(Struct):
    """Stands in for the outline of a pickled section, which must not carry its whole file."""

    known_anchor: str
    known_lines: dict[int, int]

    def anchor(self, _: int) -> str:
        return self.known_anchor

    def line_at(self, offset: int) -> int:
        return self.known_lines[offset]


_PUBLIC = ("content", "headers", "occurrence", "piece", "anchor", "start_line", "end_line")


class Section(Struct, gc=False, eq=False):
    """The text under one header.

    `headers` is the header path, one name a level down to the section's own, with "" for a skipped
    level; it is empty for the text before the first header. `occurrence` counts the headers of the
    file that have this path, from 1. `piece` counts from 0 the pieces of a section that a size cap
    has cut. The lines are those of `content`, from 1, inclusive. `search_text` is None unless it
    was asked for.
    """

    content: str
    headers: tuple[str, ...]
    occurrence: int
    _outline: Outline | _Pinned
    _header: int
    _start: int
    piece: int = 0
    search_text: str | None = None

    @property
    def anchor(self) -> str:
        return self._outline.anchor(self._header)

    @property
    def start_line(self) -> int:
        return self._outline.line_at(self._start) if self.content else self.end_line + 1

    @property
    def end_line(self) -> int:
        return self._outline.line_at(self._start + len(self.content) - 1)

    def slice(self, start: int, end: int, piece: int) -> "Section":
        place = self._outline, self._header, self._start + start
        return Section(self.content[start:end], self.headers, self.occurrence, *place, piece)

    def to_dict(self) -> dict[str, Any]:
        names = _PUBLIC if self.search_text is None else (*_PUBLIC, "search_text")
        return {name: getattr(self, name) for name in names}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Section) and self.to_dict() == other.to_dict()

    def __repr__(self) -> str:
        return f"Section({', '.join(f'{k}={v!r}' for k, v in self.to_dict().items())})"

    def __reduce__(self) -> tuple[Any, ...]:
        pinned = _Pinned(self.anchor, {0: self.start_line, len(self.content) - 1: self.end_line})
        place = pinned, 0, 0, self.piece
        return Section, (self.content, self.headers, self.occurrence, *place, self.search_text)


def header_path(headers: tuple[str, ...]) -> str:
    return " > ".join(filter(None, headers))


def embedding_text(path: str, content: str) -> str:
    """What is embedded for a section: its content, led by its header path if one is given."""
    return f"{path}\n\n{content}" if path else content

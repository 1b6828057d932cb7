"""Where a section's code, tables, admonitions and lists lie, at any indentation.

This reads more loosely than a parser would, because sites nest blocks in components and
admonitions that CommonMark does not know. It guides cuts and search text, never headers.
"""

import re
from functools import lru_cache
from typing import Literal

from msgspec import Struct

from beam_markdown.parsing import syntax
from beam_markdown.parsing.syntax import LINE_END

Kind = Literal["code", "hidden", "table", "admonition", "tag", "group"]


class Block(Struct, gc=False):
    """The body is what lies between the opener, or a table's head, and the closer."""

    kind: Kind
    start: int
    body_start: int
    body_end: int
    end: int


_MARKER = r"(?:[-*+]|\d{1,9}[.)])[ \t]"
_DEEPEST = 16
_NEXT_OPENER = re.compile(
    rf"""\n(?P<indent>[ \t>]*+)(?=[-`~$\{{<:!?=|*+\dei\[])(?:
        (?:{_MARKER}[ ]*+)?(?P<fence>`{{3,}}+(?!.*`)|~{{3,}}+).*+
      | (?P<formula>\$\$(?:[^$`]++|\$(?!\$))*+\$\$.*+|{syntax.HIGHLIGHT})
      | (?P<comment>{syntax.HTML_COMMENT}|{syntax.MDX_COMMENT}|{syntax.LIQUID_COMMENT})
      | (?P<module>(?<=\n)(?:import|export)[ ])
      | (?P<colons>:::++.*+)
      | (?P<indented_admonition>(?:!!!|\?\?\?\+?)[ ]*+\w.*+|===[+!]*+[ ]++".*+)
      | (?P<callout>(?<=[> ])\[!\w++\].*+)
      | (?P<rule>{syntax.TABLE_RULE})
      | (?P<item>{_MARKER})
      | (?P<tags>(?:{syntax.TAG}[ \t]*+)++)
    )""",
    re.VERBOSE,
).search
_MODULE_CODE = re.compile(syntax.MODULE_CODE).match
_TAGS = re.compile(syntax.TAG).finditer
_TAG_NAME = re.compile(r"<(/?)([\w.:-]*)").match
_ROWS = re.compile(r"(?:\n[^|\n]*+\|.*+)*+").match
_QUOTED_LINES = re.compile(r"(?:\n[ \t]*+>.*+)*+").match
_LIST = re.compile(
    rf".*+(?:\n(?![#`<:]|{LINE_END}).++|(?:\n{LINE_END})++\n(?:[ \t]|{_MARKER}).*+)*+"
).match
_HTML_TABLE = re.compile(
    r"(<table\b(?:[^<]++|<(?!/?table\b|/tr>))*+</tr>)(?:[^<]++|<(?!/?table\b))*+(</table>)", re.I
).finditer
_INDENTED_CODE = re.compile(
    rf"\n{LINE_END}\n((?:[ ]{{4}}|\t)[ \t]*+\S.*+"
    rf"(?:(?:\n{LINE_END})*+\n(?:[ ]{{4}}|\t).*+)*+)"
).finditer
# What owns the indented lines below it: a list, a tag, a definition, a footnote.
_OWNS_INDENTED = re.compile(rf"[ \t<:]|{_MARKER}|\[\^|\{{[%{{]").match


def find_blocks(text: str, is_mdx: bool) -> list[Block]:
    """In order of their starts, outer ones first. Lines must end in LF or CRLF."""
    blocks = _Finder(text, is_mdx).find()
    verbatim = [block for block in blocks if block.kind in ("code", "hidden")]
    if "</table>" in text or "</TABLE>" in text:
        for table in _HTML_TABLE(_blanked(text, verbatim)):
            start = text.rfind("\n", max(table.start() - 80, 0), table.start()) + 1
            if not start or text[start : table.start()].strip():
                start = table.start()
            end = table.end() + text.startswith("\n", table.end())
            blocks.append(Block("table", start, table.end(1), table.start(2), end))
    if not is_mdx and ("    " in text or "\t" in text):
        blocks += _indented_code(text, blocks)
    return sorted(blocks, key=lambda block: (block.start, -block.end))


class _Finder:
    """With an LF in front, a line's LF in `padded` has the offset of its start in the text."""

    def __init__(self, text: str, is_mdx: bool) -> None:
        self._padded = "\n" + text
        self._size = len(text)
        self._is_mdx = is_mdx
        self._blocks: list[Block] = []
        self._open: list[tuple[str, int, int]] = []  # containers: name, start, body's start
        self._admonition_ends: list[int] = []
        self._list_end = self._quote_end = 0

    def find(self) -> list[Block]:
        position = 0
        while line := _NEXT_OPENER(self._padded, position):
            position = getattr(self, f"_{line.lastgroup}")(line) or line.end()
        return self._blocks

    def _add(self, kind: Kind, start: int, body_start: int, body_end: int, end: int) -> int:
        size = self._size
        body_start = min(body_start, size)
        body_end = max(min(body_end, size), body_start)
        self._blocks.append(Block(kind, start, body_start, body_end, min(end, size)))
        return end

    def _fence(self, line: re.Match[str]) -> int:
        quotes = line["indent"].count(">")
        indent = min(line.start("fence") - line.start() - 1, 80)
        # A stray fence ends with the admonition or tab that holds it.
        last = min((e for e in self._admonition_ends if e > line.start()), default=self._size + 1)
        stop = _fence_stop(line["fence"], quotes > 0, indent).search(self._padded, line.end(), last)
        body_end, end = stop.span() if stop else (last, last)
        return self._add("code", line.start(), line.end(), body_end, end)

    def _formula(self, line: re.Match[str]) -> int:
        """Or a highlight block. An opener or closer that shares its line is part of the body."""
        (start, end), padded = line.span(), self._padded
        first, last = padded.find("\n", start + 1, end), padded.rfind("\n", start, end)
        if first < 0:
            self._add("tag", start, start, end, end)
            return end
        is_math = line["formula"][0] == "$"
        if is_math and padded[start:first].strip(" \t\r\n>") != "$$":
            first = start
        if padded[last:end].lstrip(" \t\n>")[0] not in "${":
            last = end
        return self._add("code", start, first, last, end if is_math else self._whole_line(end))

    def _comment(self, line: re.Match[str]) -> int:
        return self._hide(line.start(), line.end())

    def _module(self, line: re.Match[str]) -> int | None:
        start = line.start()
        above = self._padded[self._padded.rfind("\n", 0, start) + 1 : start]
        if not self._is_mdx or (above.strip() and above[0] != "#"):
            return None
        code = _MODULE_CODE(self._padded, start + 1)
        return code and self._hide(start, code.end())

    def _hide(self, start: int, end: int) -> int:
        self._add("hidden", start, start, start, self._whole_line(end))
        return end

    def _whole_line(self, end: int) -> int:
        """From `padded` to the text, with the line's end if that is next."""
        return end + self._padded.startswith("\r\n", end) - (self._padded[end : end + 1] > "\r")

    def _colons(self, line: re.Match[str]) -> None:
        if line["colons"].strip(": \t\r"):
            self._enter(":::", line)
        else:
            self._leave(":::", "admonition", line)

    def _tags(self, line: re.Match[str]) -> None:
        if "\n" in line["tags"]:
            start, end = line.start(), self._whole_line(line.end())
            self._add("tag", start, start, end, end)
        if self._padded[line.end() : line.end() + 1] > "\r":
            return  # text follows, so it is no container's own line
        for tag in _TAGS(line["tags"]):
            if (name := _TAG_NAME(tag[0])) and name[1]:
                is_admonition = name[2] in _ADMONITION_TAGS
                self._leave(name[2], "admonition" if is_admonition else "group", line)
            elif name and tag[0][-2] != "/":
                self._enter(name[2], line)

    def _enter(self, name: str, line: re.Match[str]) -> None:
        self._open.append((name, *line.span()))
        del self._open[:-_DEEPEST]

    def _leave(self, name: str, kind: Kind, line: re.Match[str]) -> None:
        for at in reversed(range(len(self._open))):
            if self._open[at][0] == name:
                self._add(kind, *self._open[at][1:], line.start(), self._whole_line(line.end()))
                del self._open[at:]
                return

    def _indented_admonition(self, line: re.Match[str]) -> None:
        ends = self._admonition_ends = [e for e in self._admonition_ends if e > line.start()]
        if len(ends) < _DEEPEST and (body := _body(line["indent"]).match(self._padded, line.end())):
            ends.append(self._add("admonition", *line.span(), body.end(), body.end()))

    def _callout(self, line: re.Match[str]) -> None:
        if line.start() >= self._quote_end and (body := _QUOTED_LINES(self._padded, line.end())):
            self._quote_end = self._add("admonition", *line.span(), body.end(), body.end())

    def _rule(self, line: re.Match[str]) -> int | None:
        head = self._padded.rfind("\n", 0, line.start())
        rows = _ROWS(self._padded, line.end())
        if head < 0 or not rows or "|" not in self._padded[head : line.start()]:
            return None
        return self._add("table", head, line.end(), rows.end(), rows.end())

    def _item(self, line: re.Match[str]) -> None:
        start = line.start()
        if start >= self._list_end and (items := _LIST(self._padded, line.end())):
            self._list_end = self._add("group", start, start, items.end(), items.end())


_ADMONITION_TAGS = frozenset(
    ("Admonition", "Aside", "Callout", "Caution", "Danger", "Info", "Note", "Tip", "Warning")
)


@lru_cache(maxsize=64)
def _fence_stop(fence: str, is_quoted: bool, indent: int) -> re.Pattern[str]:
    """The closer, or the end of the quote that holds the fence."""
    margin = rf"[ \t{'>' * is_quoted}]{{0,{indent + 3}}}+"
    unquoted = r"|(?=\n(?![ \t]*+>))" * is_quoted
    return re.compile(rf"\n{margin}{fence[0]}{{{len(fence)},}}+{LINE_END}{unquoted}")


@lru_cache(maxsize=64)
def _body(indent: str) -> re.Pattern[str]:
    """The lines that are indented further."""
    return re.compile(rf"(?:(?:\n{LINE_END})*+\n[ \t>]{{{len(indent)}}}[ \t].*+)*+")


def _blanked(text: str, blocks: list[Block]) -> str:
    """Without these blocks, which are in order, but with the same offsets."""
    parts: list[str] = []
    at = 0
    for block in blocks:
        if block.end > at:
            start = max(block.start, at)
            parts += text[at:start], "<" * (block.end - start - 1), "\n"
            at = block.end
    return "".join((*parts, text[at:]))


def _indented_code(text: str, others: list[Block]) -> list[Block]:
    """Indented lines that no other block holds or leads (CommonMark 4.4)."""
    padded, found = "\n\n" + text, []
    taken = sorted(((block.start, block.end) for block in others), reverse=True)
    taken_until = searched = 0
    for code in _INDENTED_CODE(padded):
        start, end = code.start(1) - 2, min(code.end() - 1, len(text))
        while taken and taken[-1][0] <= start:
            taken_until = max(taken_until, taken.pop()[1])
        above = padded[searched : code.start()].rstrip().rpartition("\n")[2]
        searched = code.end()
        holds_a_fence = "```" in code[1]
        if taken_until <= start and not _OWNS_INDENTED(above) and not holds_a_fence:
            found.append(Block("code", start, start, end, end))
    return found

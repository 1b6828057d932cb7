"""Find the headers that markdown-it-py would find, without showing it most of the text.

The scan jumps between the lines that can matter and settles those that are certain. It rests on
one fact: outside a top-level fence or HTML block, an unindented header, fence or line after a blank
one closes every list and quote. So it never tracks those; where they might matter, the parser gets
the stretch from one such line to the next.
"""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING

from beam_markdown.parsing.dialects import closed_block_end

if TYPE_CHECKING:
    from beam_markdown.parsing.commonmark import Header

# Each pattern starts at the LF before its line, and each branch with a literal: those are what
# the regex engine skips to and rejects fastest.
_NEXT_LINE_OF_NOTE = re.compile(
    r"""\n(?:
        \#(?P<marks>\#{0,5}+)(?![^ \t\r\n])[ \t]*+(?P<atx>.*+)
      | ```[^`|\n]*+ (?:\n(?![ ]{0,3}+```).*+)*+ \n```\r?(?![^\n]) (?P<whole_fence>)
      | ```.*+ | ~~~.*+ | <.*+ | ==*+[ \t\r]*+(?![^\n]) | --*+[ \t\r]*+(?![^\n])
      | \$\$.*+ (?P<formula>) | \{[/%{].*+ (?P<braces>)
      | [ ][ ]{0,2}+(?:
            [\#<=~].*+ | ```.*+ | --*+[ \t\r]*+(?![^\n]) | (?:\$\$|\{[/%{]).*+ (?P<indented>)
        )
    )""",
    re.VERBOSE,
).search
# MDX has no indented code, so a line counts at any indentation.
_NEXT_MDX_LINE_OF_NOTE = re.compile(
    r"""\n(?:
        \#(?P<marks>\#{0,5}+)(?![^ \t\r\n])[ \t]*+(?P<atx>.*+)
      | (?:import[ ]|export[ ]|[ \t]*+(?:\$\$|\{[/%{]|<)).*+ (?P<mdx>)
      | [ \t]*+(?:[\#=~].*+ | ```.*+ | --*+[ \t\r]*+(?![^\n]))
    )""",
    re.VERBOSE,
).search
_KIND_OF_LINE = re.compile(
    r"""\n(?P<indent>[ \t]*+)(?:
        (?P<fence>`{3,}+(?!.*`)|~{3,}+).*
      | (?P<html><[A-Za-z/!?].*)
      | (?P<underline>=++|-++)[ \t\r]*+(?![^\n])
      | (?P<indented_atx>\#{1,6})(?![^ \t\r\n])
    )""",
    re.VERBOSE,
).match
_TABLE_RULE = re.compile(r"\n[ \t]*+[-|:][-|: \t]++\r?(?![^\n])").match
_NEXT_BLANK_LINE = re.compile(r"\n[ \t\r]*+(?![^\n])").search
# Not a list item: markdown-it-py may read one as a table's header, but only if no list is open.
_AFTER_A_BLANK = r"[ \t\r]*+\n(?=[^-+*0-9 \t\r\n])"
_NEXT_FRESH_START = re.compile(rf"\n(?:{_AFTER_A_BLANK}|(?=#{{1,6}}[ \t\r\n]))").search
_TO_LAST_FRESH_START = re.compile(rf".*\n{_AFTER_A_BLANK}", re.DOTALL).match
# A line that can only be paragraph text: no list, quote, rule, reference, HTML or table.
_PLAIN_LINE = re.compile(r"(?![-+*_>\[<#`~= \t]|\d+[.)][ \t\r\n])[^|\n\0]+\n").fullmatch
_DOUBT = -1


def find_headers(text: str, start: int = 0, is_mdx: bool = False) -> list[Header]:
    """The top-level headers from the line at `start` on. Lines must end in LF or CRLF."""
    # With an LF in front, a match's start in `padded` is its line's start in `text`.
    padded = "\n" + text
    headers: list[Header] = []
    position = settled = start  # no top-level block is open at the line after `settled`
    next_line_of_note = _NEXT_MDX_LINE_OF_NOTE if is_mdx else _NEXT_LINE_OF_NOTE
    while line := next_line_of_note(padded, position):
        kind = line.lastgroup
        if kind == "whole_fence":
            position = settled = line.end()
            continue
        begin, position = line.span()
        if kind == "atx":
            marks, title = line.group(1, 2)
            if "|" not in title or not _TABLE_RULE(padded, position):
                if title[-1:] <= "#" or "\0" in title:  # white space sorts before the mark
                    title = _tidy(title)
                headers.append((len(marks) + 1, title, begin, position))
                settled = position
                continue
            position = _DOUBT
        elif kind:
            if (end := closed_block_end(text, begin, is_mdx)) is None:
                continue
            if text[begin] > " ":
                position = settled = end + 1
            elif end >= position:  # it hides lines, unless it is in a list
                position = _DOUBT
        elif line := _KIND_OF_LINE(padded, begin):
            position, is_settled = _pass_line(padded, line, settled, headers, is_mdx)
            if is_settled:
                settled = position
        if position == _DOUBT:
            position = settled = _ask_parser(text, padded, settled, begin, headers, is_mdx)
    if settled > len(text) and headers and headers[-1][3] == settled:  # it has no line end
        headers[-1] = (*headers[-1][:3], len(text))
    return headers


def _pass_line(
    padded: str, line: re.Match[str], settled: int, headers: list[Header], is_mdx: bool
) -> tuple[int, bool]:
    """Where to go on, and whether no top-level block can be open there."""
    kind = line.lastgroup
    if "\t" in line["indent"]:
        return _DOUBT, False
    if kind == "underline":
        return _pass_underline(padded, line, settled, headers)
    if kind == "indented_atx" or ("|" in line[0] and _TABLE_RULE(padded, line.end())):
        return _DOUBT, False
    if kind == "html":
        return _pass_html(padded, line, settled)
    position = _pass_fence(padded, line, is_mdx)
    return position, position != _DOUBT and not line["indent"]


def _tidy(title: str) -> str:
    """Drop spaces and closing marks (CommonMark 4.2) and replace NUL (2.3)."""
    title = title.rstrip(" \t\r")
    bare = title.rstrip("#")
    if not bare or bare[-1] in " \t":
        title = bare.rstrip(" \t")
    return title.replace("\0", "\ufffd")


def _follows_a_break(padded: str, begin: int, settled: int) -> bool:
    """Whether no paragraph is open above the line whose LF is at `begin`."""
    return begin <= settled or not padded[padded.rfind("\n", 0, begin) : begin].strip(" \t\r\n")


def _pass_underline(
    padded: str, line: re.Match[str], settled: int, headers: list[Header]
) -> tuple[int, bool]:
    """Settle a rule, or a setext header of one plain line (CommonMark 4.3)."""
    begin, end = line.span()
    if _follows_a_break(padded, begin, settled):
        return end, False
    above = padded.rfind("\n", 0, begin)
    if not (_PLAIN_LINE(padded, above + 1, begin + 1) and _follows_a_break(padded, above, settled)):
        return _DOUBT, False
    level = 1 if line["underline"][0] == "=" else 2
    headers.append((level, padded[above:begin].strip(" \t\r\n"), above, end))
    return end, True


@lru_cache(maxsize=64)
def _fence_stop(fence: str, indent: int, is_mdx: bool) -> re.Pattern[str]:
    """Matches the closing fence or, before it, a line that is indented less than the opener."""
    margin = rf" {{{indent}}}[ \t]*+" if is_mdx else rf" {{{indent},3}}+"
    closer = rf"(?P<closer>{margin}{fence[0]}{{{len(fence)},}}+[ \t\r]*+(?![^\n]))"
    outdented = rf"| {{0,{indent - 1}}}+[^ \r\n]" if indent else ""
    return re.compile(rf"\n(?:{closer}{outdented})")


def _pass_fence(padded: str, line: re.Match[str], is_mdx: bool) -> int:
    """Skip a fenced block (CommonMark 4.5).

    An indented one may be in a list. If no line falls back to the left, it hides the same lines
    either way.
    """
    indent, fence = line.group("indent", "fence")
    stop = _fence_stop(fence, len(indent), is_mdx).search(padded, line.end())
    if stop is None:
        return len(padded)
    return stop.end() if stop.lastgroup else _DOUBT


def _pass_html(padded: str, line: re.Match[str], settled: int) -> tuple[int, bool]:
    """Skip an HTML block (CommonMark 4.6). Also says whether it is certainly at the top level."""
    from beam_markdown.parsing.commonmark import HTML_SEQUENCES

    begin, end = line.span()
    source = line["html"].rstrip("\r").replace("\0", "\ufffd")
    for opener, closer, interrupts_paragraph in HTML_SEQUENCES:  # noqa: B007
        if opener.search(source):
            break
    else:
        return end, False
    certain = not line["indent"] and (
        interrupts_paragraph or _follows_a_break(padded, begin, settled)
    )
    if not certain:
        # Block or not, it is harmless if it ends at once or there is nothing in it to hide.
        harmless = closer.search(source) or (closer.search("") and _hides_nothing(padded, end))
        return (end if harmless else _DOUBT), False
    if closer.search(""):
        blank = _NEXT_BLANK_LINE(padded, end)
        return (blank.start() if blank else len(padded)), True
    close = closer.search(padded, begin)
    after = padded.find("\n", close.end()) if close else -1
    return (after if after >= 0 else len(padded)), True


def _hides_nothing(padded: str, position: int) -> bool:
    blank = _NEXT_BLANK_LINE(padded, position)
    return not _NEXT_LINE_OF_NOTE(padded, position, blank.start() if blank else len(padded))


def _ask_parser(
    text: str, padded: str, settled: int, doubt: int, headers: list[Header], is_mdx: bool
) -> int:
    """Parse the stretch around a doubtful line, and return the LF before the next certain one."""
    # Imported late: most files never need it, and it would double the start-up of `split`.
    from beam_markdown.parsing.commonmark import parse_headers

    fresh = _TO_LAST_FRESH_START(padded, settled, doubt + 2)
    begin = fresh.end() if fresh else settled + 1
    reach = doubt + 1
    while True:
        fresh = _NEXT_FRESH_START(padded, reach)
        end = fresh.end() if fresh else len(padded)
        # A probe header shows whether a fence or another block is still open at the end.
        found = list(parse_headers(text, begin - 1, end - 1, is_mdx, "#" if fresh else ""))
        if not fresh or (found and found.pop()[2] == end - 1):
            break
        reach = end + (end - begin)  # doubling keeps the total work linear
    headers += found
    return end - 1 if fresh else end

"""markdown-it-py, the authority on what a header is, kept within limits of nesting and work."""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from typing import cast

from markdown_it import MarkdownIt
from markdown_it.ruler import RuleOptionsType
from markdown_it.rules_block import StateBlock, lheading, paragraph, reference
from markdown_it.rules_block.html_block import HTML_SEQUENCES
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from beam_markdown.errors import FileError
from beam_markdown.parsing.dialects import closed_block_end

__all__ = ["HTML_SEQUENCES", "Header", "add_dialects", "parse_headers", "rendered_text"]

# Level, text, and the offsets at which its first line starts and its last line ends.
Header = tuple[int, str, int, int]
_Rule = Callable[[StateBlock, int, int, bool], bool]

MAX_NESTING = 200  # a quote counts once, a list twice
MAX_REFERENCE_LINES = 100
_STEPS_PER_CHARACTER = 20
_INTERRUPTS: RuleOptionsType = {"alt": ["paragraph", "reference", "blockquote", "list"]}
_LINE_END = re.compile(r"\r\n?|\n")


class _HeadingTokens(list[Token]):
    """Keeps only top-level headings, since all the tokens would take 500 times the text's size.

    It also meters the parser: lazy quote lines make it quadratic, and ragged tables multiply cells.
    """

    def __init__(self, steps: int) -> None:
        self._steps = steps

    def append(self, token: Token) -> None:
        self.count_step()
        if len(self) % 2 or (token.type == "heading_open" and token.level == 0):
            super().append(token)  # a heading's opening, then its text

    def count_step(self) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise FileError(
                "has quotes or tables too tangled to parse in linear time. "
                "Separate its blocks with blank lines, or put that part in a code fence."
            )


def _enforce_limits(state: StateBlock, _start: int, _end: int, _silent: bool) -> bool:
    """A block rule that never matches. The parser's own limit would silently hide headers."""
    if state.level > MAX_NESTING:
        raise FileError(
            f"is nested more than {MAX_NESTING} quotes or {MAX_NESTING // 2} lists deep. "
            "Flatten it, or put that part in a code fence."
        )
    cast(_HeadingTokens, state.tokens).count_step()
    return False


def _short_reference(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The parser's own rule takes quadratic time over a title that is never closed."""
    all_lines, state.lineMax = state.lineMax, min(state.lineMax, start + MAX_REFERENCE_LINES)
    try:
        return reference(state, start, end, silent)
    finally:
        state.lineMax = all_lines


def _closed_block(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """A block of dialects.py. Inside a list or quote it could hide no header, and is not one."""
    first = state.bMarks[start] + state.tShift[start]
    if state.src[first : first + 1] not in "${<ie" or state.is_code_block(start):
        return False
    if state.level and not silent:
        return False
    text, starts, is_mdx = state.env["source"]
    block_end = closed_block_end(text, starts[start], is_mdx)
    if block_end is not None and not silent:
        state.line = end if block_end >= starts[-1] else bisect_right(starts, block_end)
    return block_end is not None


class _ShallowIndents:
    """The indentation of each line, but never enough to make it code."""

    def __init__(self, state: StateBlock) -> None:
        self.indents = state.sCount
        self._most = state.blkIndent + 3

    def __getitem__(self, line: int) -> int:
        return min(self.indents[line], self._most)


def _at_any_indent(rule: _Rule) -> _Rule:
    """Even with indented code off, the parser lets no deeply indented line end a paragraph."""

    def unindented(state: StateBlock, start: int, end: int, silent: bool) -> bool:
        shallow = _ShallowIndents(state)
        state.sCount = cast(list[int], shallow)
        try:
            return rule(state, start, end, silent)
        finally:
            state.sCount = shallow.indents

    return unindented


def add_dialects(parser: MarkdownIt, is_mdx: bool) -> MarkdownIt:
    """Its `env` must hold the source: the text, the offsets of the lines, and `is_mdx`."""
    parser.block.ruler.before("table", "closed_block", _closed_block, _INTERRUPTS)
    if is_mdx:
        parser.disable(["code", "html_block"])
        parser.block.ruler.at("lheading", _at_any_indent(lheading))
        parser.block.ruler.at("paragraph", _at_any_indent(paragraph))
    return parser


@cache
def _block_parser(is_mdx: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING + 10}).enable("table")
    parser.disable(["inline", "text_join"])
    parser.block.ruler.at("reference", _short_reference)
    parser.block.ruler.before("table", "limits", _enforce_limits, _INTERRUPTS)
    return add_dialects(parser, is_mdx)


_INLINE_PARSER = MarkdownIt("commonmark")


def parse_headers(text: str, start: int, end: int, is_mdx: bool, probe: str) -> Iterator[Header]:
    """The top-level headings of `text[start:end] + probe`. A block may close beyond `end`."""
    parser = _block_parser(is_mdx)
    starts = [start, *(line.end() for line in _LINE_END.finditer(text, start, end)), end]
    state = StateCore(text[start:end] + probe, parser, {"source": (text, starts, is_mdx)})
    state.tokens = _HeadingTokens(100_000 + _STEPS_PER_CHARACTER * (end - start))
    parser.core.process(state)
    for opening, inline in zip(state.tokens[::2], state.tokens[1::2], strict=True):
        first, after = cast(list[int], opening.map)
        yield int(opening.tag[1]), inline.content, starts[first], starts[after]


def rendered_text(markdown: str) -> str:
    """What a reader sees of inline Markdown: no link targets, images, tags or emphasis marks."""
    tokens = _INLINE_PARSER.parseInline(markdown)[0].children or []
    return "".join(token.content for token in tokens if token.type in ("text", "code_inline"))

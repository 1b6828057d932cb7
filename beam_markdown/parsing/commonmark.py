"""markdown-it-py, the authority on what a header is, kept within limits of nesting and work."""

import re
from collections.abc import Iterator
from typing import cast

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.html_block import HTML_SEQUENCES
from markdown_it.rules_core import StateCore
from markdown_it.token import Token

from beam_markdown.errors import FileError

__all__ = ["HTML_SEQUENCES", "Header", "parse_headers", "rendered_text"]

# Level, text, and the offsets at which its first line starts and its last line ends.
Header = tuple[int, str, int, int]

MAX_NESTING = 200  # a quote counts once, a list twice
_STEPS_PER_CHARACTER = 20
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


_PARSER = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING + 10}).enable("table")
_PARSER.disable(["inline", "text_join"])
_PARSER.block.ruler.before(
    "table", "limits", _enforce_limits, {"alt": ["paragraph", "reference", "blockquote", "list"]}
)
_INLINE_PARSER = MarkdownIt("commonmark")


def parse_headers(text: str) -> Iterator[Header]:
    """The top-level headings of `text`."""
    state = StateCore(text, _PARSER, {})
    state.tokens = _HeadingTokens(100_000 + _STEPS_PER_CHARACTER * len(text))
    _PARSER.core.process(state)
    starts = [0, *(end.end() for end in _LINE_END.finditer(text)), len(text)]
    for opening, inline in zip(state.tokens[::2], state.tokens[1::2], strict=True):
        first, after = cast(list[int], opening.map)
        yield int(opening.tag[1]), inline.content, starts[first], starts[after]


def rendered_text(markdown: str) -> str:
    """What a reader sees of inline Markdown: no link targets, images, tags or emphasis marks."""
    tokens = _INLINE_PARSER.parseInline(markdown)[0].children or []
    return "".join(token.content for token in tokens if token.type in ("text", "code_inline"))

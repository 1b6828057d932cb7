"""markdown-it-py, the authority on what a header is, kept within limits of nesting and work."""

import re
from collections.abc import Iterator

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock
from markdown_it.rules_block.html_block import HTML_SEQUENCES

from beam_markdown.errors import FileError

__all__ = ["HTML_SEQUENCES", "Header", "parse_headers", "rendered_text"]

# Level, text, and the offsets at which its first line starts and its last line ends.
Header = tuple[int, str, int, int]

MAX_NESTING = 200  # a quote counts once, a list twice
_STEPS_PER_CHARACTER = 20
_LINE_END = re.compile(r"\r\n?|\n")


def _enforce_limits(state: StateBlock, _start: int, _end: int, _silent: bool) -> bool:
    """A block rule that never matches. The parser's own limit would silently hide headers."""
    if state.level > MAX_NESTING:
        raise FileError(
            f"is nested more than {MAX_NESTING} quotes or {MAX_NESTING // 2} lists deep. "
            "Flatten it, or put that part in a code fence."
        )
    # Lazy quote lines make the parser quadratic, and ragged tables multiply its tokens.
    state.env["steps"] -= 1
    if state.env["steps"] < len(state.tokens):
        raise FileError(
            "has quotes or tables too tangled to parse in linear time. "
            "Separate its blocks with blank lines, or put that part in a code fence."
        )
    return False


_PARSER = MarkdownIt("commonmark", {"maxNesting": MAX_NESTING + 10}).enable("table")
_PARSER.disable(["inline", "text_join"])
_PARSER.block.ruler.before(
    "table", "limits", _enforce_limits, {"alt": ["paragraph", "reference", "blockquote", "list"]}
)
_INLINE_PARSER = MarkdownIt("commonmark")


def parse_headers(text: str) -> Iterator[Header]:
    """The top-level headings of `text`."""
    tokens = _PARSER.parse(text, {"steps": 100_000 + _STEPS_PER_CHARACTER * len(text)})
    starts = [0, *(end.end() for end in _LINE_END.finditer(text)), len(text)]
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0 and token.map:
            first, after = token.map
            yield int(token.tag[1]), tokens[index + 1].content, starts[first], starts[after]


def rendered_text(markdown: str) -> str:
    """What a reader sees of inline Markdown: no link targets, images, tags or emphasis marks."""
    tokens = _INLINE_PARSER.parseInline(markdown)[0].children or []
    return "".join(token.content for token in tokens if token.type in ("text", "code_inline"))

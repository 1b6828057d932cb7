"""Blocks that hold no headers, though CommonMark does not know them.

The scan and the parser both ask here. The answer depends on the text alone, not on what is open.
"""

import re

from beam_markdown.parsing import syntax
from beam_markdown.parsing.syntax import LINE_END

_BLANK_LINE = rf"\n{LINE_END}"
_LABEL = r"(?:[ \t]*+(?:\{[^{}\n]*+\}|\([^()\n]*+\)))?"
_NO_FENCE = r"(?![ \t]*+(?:```|~~~))"
_TIGHT_FORMULA = (
    rf"\$\$(?:[^$\n]++|\$(?!\$)|(?!{_BLANK_LINE})\n{_NO_FENCE})*+\$\${_LABEL}{LINE_END}"
)
# Only where the marks cannot be paired the wrong way round: a stray `$$` must hide no header.
_LOOSE_FORMULA = re.compile(
    rf"[ \t]*+\$\${LINE_END}(?:\n{_NO_FENCE}(?!.*\$\$).*+)*+"
    rf"(?:(?<!\n)(?<!\n\r)|(?=\n.*+(?:\Z|{_BLANK_LINE})))\n[ \t]*+\$\${_LABEL}{LINE_END}"
).match
_EVERYWHERE = rf"{_TIGHT_FORMULA}|{syntax.MDX_COMMENT}|{syntax.HIGHLIGHT}|{syntax.LIQUID_COMMENT}"
_IN_MARKDOWN = re.compile(rf"[ \t]*+(?:{_EVERYWHERE}).*+").match
_IN_MDX = re.compile(
    rf"[ \t]*+(?:{_EVERYWHERE}|{syntax.HTML_COMMENT}|(?:{syntax.TAG}[ \t]*+)++{LINE_END}).*+"
).match
_MODULE_CODE = re.compile(syntax.MODULE_CODE).match
_IS_A_BREAK = re.compile(rf"#|(?:---|\+\+\+)?{LINE_END}").match


def closed_block_end(text: str, start: int, is_mdx: bool) -> int | None:
    """If the line at `start` opens such a block: where its last line ends, before the LF.

    These are formulas, comments and highlight blocks; in MDX also tags, imports and exports.
    """
    block = (_IN_MDX if is_mdx else _IN_MARKDOWN)(text, start)
    if not block and (not start or _IS_A_BREAK(text, text.rfind("\n", 0, start - 1) + 1)):
        block = _LOOSE_FORMULA(text, start) or (_MODULE_CODE(text, start) if is_mdx else None)
    return block.end() if block else None


def is_mdx_file(name: str) -> bool:
    return name[-4:].lower() == ".mdx"

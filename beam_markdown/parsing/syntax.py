"""Parts of regular expressions for the markup that documentation sites add to Markdown.

Each gives up at the next opener of its kind, or after a bounded number of steps, so that a text
full of unclosed openers still takes linear time.
"""

_QUOTED = r""""[^"]*+"|'[^']*+'"""
_EXPRESSION = r"\{[^{}]*+\}"
for _ in range(5):  # JavaScript in braces, nested this deep
    _EXPRESSION = rf"\{{(?:[^{{}}`]++|`[^`]*+`|{_EXPRESSION}){{0,200}}+\}}"

LINE_END = r"[ \t\r]*+(?![^\n])"
_NOT_BLANK = rf"\n(?!{LINE_END})"
# An HTML or JSX tag, less its `<`.
TAG_REST = (
    r"/?(?:[A-Za-z][\w.:-]*+(?![^\s/>])"
    rf"""(?:[^<>"'{{}}\n]++|{_NOT_BLANK}|{_QUOTED}|{_EXPRESSION}){{0,200}}+)?>"""
)
TAG = f"<{TAG_REST}"
HTML_COMMENT = r"<!--(?:[^<-]++|<(?!!--)|-(?!->))*+-->"
MDX_COMMENT = r"\{/\*(?:[^{*]++|\{(?!/\*)|\*(?!/))*+\*/\s*+\}"


def _template_block(name: str) -> str:
    """A Liquid block or a paired Hugo shortcode."""
    start = r"\{(?:%-?|\{[<%])[ \t]*+"
    return (
        rf"{start}{name}\b(?:[^{{]++|(?!{start}(?:end|/[ \t]*+)?{name}\b)\{{)*+"
        rf"{start}(?:end|/[ \t]*+){name}[ \t]*+(?:-?%\}}\}}?|>\}}\}})"
    )


HIGHLIGHT = _template_block("highlight")
LIQUID_COMMENT = _template_block("comment")
# MDX's imports and exports run to a blank line that is outside their braces and templates.
MODULE_CODE = rf"(?:import|export)[ ](?:[^{{`\n]++|{_NOT_BLANK}|`[^`]*+`|{_EXPRESSION}|[{{`])*+"

_ATTRIBUTE = (
    r"(?:\#[^\s{}#]++|\.[A-Za-z_-][^\s{}]*+|data-[\w-]++(?!=)"
    r"""|[\w:-]++=(?:"[^"\n]*+"|'[^'\n]*+'|[^\s{}"']++))"""
)
# With a colon, anything goes. Without, `{a, b}`, `{name}` and `{x = 1}` are text.
ATTRIBUTE_LIST = (
    rf"\{{(?::[^{{}}\n]*+|[ \t]*+{_ATTRIBUTE}(?:[ \t]++(?:{_ATTRIBUTE}|[\w-]++))*+[ \t]*+)\}}"
)
LINK_DEFINITION = (
    r"\[(?!\^)[^\[\]\n]++\]:[ \t]*+(?:\r?\n[ \t]++)?(?:<[^<>\n]*+>|(?:\{[{%][^{}\n]*+\}\}?|\S)++)"
    rf"""(?:[ \t]++(?:"[^\n]*"|'[^\n]*'|\([^()\n]*+\)))?{LINE_END}"""
)
TABLE_RULE = rf"(?=[-: \t]*+\|)[|: \t]*+-[-|: \t]*+{LINE_END}"

# The names of pages that stand for their folder.
FOLDER_PAGES = ("index", "_index", "readme")

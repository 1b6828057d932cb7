"""Seeded Markdown that mixes every construct the scan reasons about, and the plain parser."""

import re

from markdown_it import MarkdownIt

from beam_markdown import split_sections
from beam_markdown.parsing.commonmark import add_dialects


def _parser():
    return MarkdownIt("commonmark", {"maxNesting": 500}).enable("table").disable("inline")


PARSERS = {
    "commonmark": _parser(),
    "markdown": add_dialects(_parser(), is_mdx=False),
    "mdx": add_dialects(_parser(), is_mdx=True),
}

_PREFIXES = [""] * 24 + [
    *(" ", "  ", "   ", "    ", "     ", "\t", " \t", "  ", "   "),
    *("- ", "* ", "1. ", "2) ", "-\t", "-   ", "  - ", "> ", ">", "> > ", "> - ", "- > ", " > "),
]
_LINES = [""] * 22 + [
    *("text", "more text", "Title", "茶", "2024 plans", "a\fb", "\u00a0", "a\u2028b", "x\0", " "),
    *("# One", "## Two ##", "### a#", "#", "## #", "#\tTab", "####### no", "#no", "# \\#", "# \0"),
    *("# One", "## Two", "# a | b", "# \u00a0x\u00a0", "# x\f", "###### Six {#six}", "\f"),
    *("```", "```", "````", "```py", "``` a`b", "~~~", "~~~~", "~~~ `x`", "``", "``` ", "```a|b"),
    *("===", "=", "---", "---", "-", "--", "--- ", "= =", "- - -", "***", "___", "1.", "+"),
    *("a | b", "| a |", "--|--", "|-|", "| - | - |", ":-:", "-|-", "|", "a \\| b"),
    *("<div>", "</div>", "<div>|x", "<table><tr>", "<span>", "</span>", "<a href='x'>", "<b>x</b>"),
    *("<!--", "-->", "<!-- x -->", "<!-->", "<pre>", "</pre>", "<script>x</script>", "<STYLE"),
    *("<?php", "?>", "<!DOCTYPE", "<![CDATA[", "]]>", "<http://a.b>", "<", "<p", "<a b=\0>"),
    *("[r]: /u", "[r]:", "/u", '"title', 'end"', "[r]: /u 'open", "[link](x)", "[a", "b]: c"),
]
_DIALECT_LINES = [
    *("$$", "$$", "$$", "$$ x", "x $$", "$$x$$", "$$ {#e}", "$$a|b", "{/*", "*/}", "{/* x */}"),
    *("{% highlight sh %}", "{% endhighlight %}", "{{< highlight go >}}", "{{< /highlight >}}"),
    *("<Tab>", "</Tab>", "<Tab a={`", "`}>", "<Card", "/>", "<A/> <B>", "<!--", "-->", ""),
    *("import a from 'b'", "export const a = {", "}", ":::tip", ":::", "!!! note", "{: #x}"),
]


def tangled_markdown(rng, dialect="commonmark"):
    # A small vocabulary per document makes openers meet their closers.
    vocabulary = rng.sample(_LINES, rng.choice([6, 12, 30, len(_LINES)]))
    if dialect != "commonmark":
        vocabulary += rng.sample(_DIALECT_LINES, rng.choice([3, 8, len(_DIALECT_LINES)]))
    prefixes = ["", *rng.sample(_PREFIXES, rng.choice([2, 5, len(_PREFIXES)]))]
    end = rng.choice(["\n", "\n", "\r\n"])
    lines = [rng.choice(prefixes) + rng.choice(vocabulary) for _ in range(rng.randint(1, 24))]
    return end.join(lines) + rng.choice([end, ""])


def plain_headers(text, dialect="commonmark"):
    """(level, text, start, end) of each top-level heading, by markdown-it-py with no scan."""
    starts = [0, *(m.end() for m in re.finditer(r"\r\n?|\n", text)), len(text)]
    tokens = PARSERS[dialect].parse(text, {"source": (text, starts, dialect == "mdx")})
    return [
        (int(token.tag[1]), tokens[i + 1].content, starts[token.map[0]], starts[token.map[1]])
        for i, token in enumerate(tokens)
        if token.type == "heading_open" and token.level == 0
    ]


def headings(text, **options):
    """[level, text] of each header, as the product finds them."""
    found = split_sections(text, keep_empty=True, **options)
    return [[len(section.headers), section.headers[-1]] for section in found if section.headers]

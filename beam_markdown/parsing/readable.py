"""What a reader sees of Markdown, without moving any of it.

`mask` overwrites markup with NUL and keeps every offset. A piece's readable text is then just its
slice of the mask, and is right even if the piece starts in the middle of a fence or a comment.
"""

import re
from html import unescape

from beam_markdown.parsing import syntax
from beam_markdown.parsing.blocks import Block
from beam_markdown.parsing.syntax import LINE_END

_LINE_MARKUP = re.compile(
    rf"""\n(?=[-ei \t>*+\#\[|:!?=_<])(?:
        [ \t>]*+(?:
            {syntax.LINK_DEFINITION} | {syntax.TABLE_RULE} | [-*_=][-*_= \t]{{2,}}+{LINE_END}
          | \[\[?(?i:toc)\]\]?{LINE_END} | (?:<<<|--8<--)[ ].*+ | \[\^[^\]\s]++\]:
          | (?P<admonition>(?::::++|!!!|\?\?\?\+?|===[+!]*+(?=[ ]")).*+)
          | (?P<bullet>[-*+])[ \t]++(?:\[[ xX]\][ ])? | \#{{1,6}}[ \t] | \|
        )
      | [ \t]*+>[ \t>]*+
      | import[ ][^\n]*[ ]from[ ]['"][^\s'"]++['"];?{LINE_END}
    ) | <(?P<tag>{syntax.TAG_REST})""",
    re.VERBOSE,
).sub
_LABEL = r"(?:[^\[\]\\`]++|\\.|`[^`\n]*+`|`|\[[^\[\]]*+\]){0,100}+"
_TARGET = r"\((?:[^()\\\n]++|\\.|\n(?!\s*\n)|\([^()\n]*+\)){0,100}+\)"
# Each branch starts with a literal, which is what the regex engine skips to fastest.
_INLINE_MARKUP = re.compile(
    rf"""
      `(?P<ticks>`{{0,7}}+)(?!`)
        (?P<code>(?:[^`\n]++|\n(?!{LINE_END})|(?!`(?P=ticks)(?!`))`++){{1,50}}+)`(?P=ticks)
    | \\(?P<escaped>[!-/:-@\[-`{{-~\r\n])
    | \[\^[^\]\s\[]++\] | !(?=\[)
    | \[(?P<label>{_LABEL})\](?:{_TARGET})
    | \[(?<![\w\]]\[)(?P<reference>{_LABEL})\](?:\[[^\[\]\n]*+\])?
    | {syntax.HTML_COMMENT} | {syntax.MDX_COMMENT}
    | <(?P<unseen>script|style|svg)\b(?:[^<]++|<(?!/?(?P=unseen)\b))*+</(?P=unseen)>
    | <(?P<address>[a-z]++://[^\s<>]++|[\w.+-]++@[\w.-]++)>
    | <(?P<tag>{syntax.TAG_REST})
    | \{{(?P<shortcode>%[^{{}}]*+\}}|\{{[<%][^{{}}]*+\}}\}})
    | \{{(?<!\{{\{{)(?P<space>['"][ ]['"])\}}
    | {syntax.ATTRIBUTE_LIST}(?!\}})
    | &(?P<entity>\#?\w{{1,31}};)
    | \*\*++(?:(?<![\s*]\*\*)|(?=\S)|(?<=\S\*\*\*)) | ~~
    | \*(?<![A-Za-z0-9]\*)(?P<starred>[^\s*][^*\n]*+)(?<!\s)\*
    | _(?<!\w_)(?P<bold>_?)(?P<underscored>[^\s_](?:[^_\n]++|_(?=[^\W_])(?<=[^\W_]_)){{0,50}}+)
        (?<!\s)_(?P=bold)(?!\w)
    | :(?<![\w:]:)[a-z]++-[a-z0-9-]++:(?![\w:])
    | \|{LINE_END}
    """,
    re.VERBOSE,
).sub
_PAYLOAD = re.compile(r";base64,[A-Za-z0-9+/=]{64,}+").sub
_SHOWN = "title|label|alt|caption|description|summary|text|header|heading"
_SHOWN_VALUES = re.compile(rf"""\s(?:{_SHOWN})=(?:"([^"]*+)"|'([^']*+)')""").findall
_COMPONENT_VALUES = re.compile(
    rf"""\s(?:{_SHOWN}|name|path|body|query)=(?:"([^"]*+)"|'([^']*+)')"""
).findall
_FENCE_TITLE = re.compile(r'title="([^"\n]*+)"|\[([^\[\]\n]*+)\]').search
_TAG_NAME = re.compile(r"/?[\w.:-]*").match
_WITHIN_A_WORD = "a abbr b code del em i ins kbd mark s small span strong sub sup u var wbr"
_TAG_GAPS = {
    **{f"{slash}{name}": "" for name in _WITHIN_A_WORD.split() for slash in ("", "/")},
    **dict.fromkeys(("/td", "/th"), " | "),
    **dict.fromkeys(("/tr", "/p", "/li", "/div", "/summary"), "\n"),
}
_ADMONITION_MARKS = str.maketrans(dict.fromkeys(':!?=+"[]', " "))
_DEEPEST = 8


def mask(text: str, blocks: list[Block]) -> str:
    """`blocks` are those of `text`. Code stays as it is."""
    parts: list[str] = []
    at = 0
    for block in blocks:
        if block.kind in ("code", "hidden") and block.start >= at:
            opener = text[block.start : block.body_start]
            title = opener and _FENCE_TITLE(opener)
            parts += (
                _mask_prose(text[at : block.start]),
                (f"{title[1] or title[2] or ''}\n" if title else "").ljust(len(opener), "\0"),
                text[block.body_start : block.body_end],
                "\0" * (block.end - block.body_end),
            )
            at = block.end
    masked = "".join((*parts, _mask_prose(text[at:])))
    return _PAYLOAD(lambda data: "\0" * len(data[0]), masked) if ";base64," in masked else masked


def unmasked(masked: str) -> str:
    """The text of a mask, with single spaces and no blank lines."""
    lines = masked.replace("\0", "").split("\n")
    return "\n".join([" ".join(words) for line in lines if (words := line.split())])


def readable_line(markdown: str) -> str:
    return " ".join(_mask_inline(markdown).replace("\0", "").split())


def _mask_prose(text: str) -> str:
    return _mask_inline(_LINE_MARKUP(_mask_line, "\n" + text)[1:]) if text.strip() else text


def _mask_line(line: re.Match[str]) -> str:
    if line["tag"]:
        return line[0]  # passed over, or the `>` on its last line would be taken for a quote
    if line["bullet"]:  # many tokenizers ignore line ends, so the items would run together
        return "\n- ".ljust(len(line[0]), "\0")
    words = line["admonition"]
    shown = words.partition("{")[0].translate(_ADMONITION_MARKS) if words else ""
    return f"\n{shown}".ljust(len(line[0]), "\0")


def _mask_inline(text: str, depth: int = 0) -> str:
    def masked(markup: re.Match[str]) -> str:
        kind = markup.lastgroup
        start, end = markup.span()
        if kind is None or kind == "unseen":
            return "\0" * (end - start)
        shown = markup[kind]
        if kind in ("tag", "shortcode", "entity", "space"):
            return _stand_in(kind, shown)[: end - start].ljust(end - start, "\0")
        if kind not in ("code", "escaped", "address") and depth < _DEEPEST:
            shown = _mask_inline(shown, depth + 1)
        return ("\0" * (markup.start(kind) - start) + shown).ljust(end - start, "\0")

    return _INLINE_MARKUP(masked, text)


def _stand_in(kind: str, source: str) -> str:
    if kind == "entity":
        return unescape(f"&{source}")
    name = _TAG_NAME(source)
    gap = _TAG_GAPS.get(name[0] if name else "", " ")
    if not gap or "=" not in source:
        return gap
    values = _COMPONENT_VALUES(source) if source[0].isupper() else _SHOWN_VALUES(source)
    return "".join([f" {unescape(one or other)}" for one, other in values]) + gap

"""Questions with the file that answers each. Nothing here uses the product."""

import json
import posixpath
import re
from typing import NamedTuple

from markdown_it import MarkdownIt

from tests.support.sites import pages, site, unpacked

_PARSER = MarkdownIt("commonmark").enable("table")
_LINK = re.compile("\x01([^\x02]*)\x02")


class Question(NamedTuple):
    text: str
    answer: str
    asked_in: str = ""  # this file's pieces are left out of the ranking


def aws():
    folder = unpacked("questions/aws.tar.xz") / "aws"
    rows = map(json.loads, (folder / "questions.jsonl").read_text().splitlines())
    return pages(folder / "docs"), [Question(row["question"], row["file"]) for row in rows]


def links(name):
    """A sentence with one link to a section of another page asks for that page."""
    files = pages(site(name))
    by_stem = {re.sub(r"(/index)?\.\w+$", "", file): file for file in files}
    questions = {}
    for file, text in files.items():
        for sentence in _sentences(text):
            targets, words = _LINK.findall(sentence), _LINK.sub("", sentence).split()
            if len(targets) == 1 and len(words) >= 6:
                answer = _linked_file(targets[0], file, by_stem)
                if answer and answer != file:
                    questions.setdefault(" ".join(words), (answer, file))
    return files, [Question(text, *known) for text, known in questions.items()]


def _sentences(text):
    for block in _PARSER.parse(text):
        parts = []
        for token in block.children or ():
            if token.type == "link_open":
                parts.append(f"\x01{token.attrs['href']}\x02")
            elif token.type in ("text", "code_inline", "softbreak"):
                parts.append(token.content or " ")
        yield from re.split(r"(?<=[.!?])\s+", "".join(parts))


def _linked_file(target, source, by_stem):
    path, _, anchor = target.partition("#")
    if not path or not anchor or "://" in path:
        return None
    stem = re.sub(r"(/index)?(\.(mdx?|html))?/?$", "", path, count=1)
    relative = posixpath.normpath(posixpath.join(posixpath.dirname(source), stem))
    return by_stem.get(relative) or by_stem.get(stem.lstrip("/"))

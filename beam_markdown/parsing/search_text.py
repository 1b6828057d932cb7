"""What is embedded for a section or a piece of one: its context, then what a reader sees."""

import re
from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from beam_markdown.parsing.blocks import Block
from beam_markdown.parsing.readable import mask, readable_line, unmasked
from beam_markdown.parsing.section import embedding_text
from beam_markdown.parsing.syntax import FOLDER_PAGES

_NAME_GAPS = re.compile(r"[-_.\s]+|(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})").sub
_LETTERS = re.compile(r"[^\W_]+").findall
_LONGEST_NAME = 1000


class PageContext:
    """The names that lead a page's texts. No folder is named, so renaming one embeds nothing."""

    def __init__(self, file_name: str, front_matter: dict[str, Any]) -> None:
        stem = file_name.rpartition("/")[2].rsplit(".", 1)[0]
        name = "" if stem.lower() in FOLDER_PAGES else _NAME_GAPS(" ", stem).strip()
        self._names = [_named(name), _named(_value(front_matter, "title"))]
        self._headers: list[tuple[str, tuple[str, str]]] = []
        self.has_title = bool(self._names[1][0])
        self.description = readable_line(_value(front_matter, "description"))

    def lead(self, headers: tuple[str, ...]) -> str:
        """The page's name, its title and the headers. A name that the next repeats is left out."""
        known = self._headers
        for at, header in enumerate(headers):
            if at >= len(known) or known[at][0] != header:
                known[at:] = [(header, _named(header))]
        names = [*self._names, *(name for _, name in known[: len(headers)])]
        return " > ".join({letters: text for text, letters in names if text}.values())


def _value(front_matter: dict[str, Any], name: str) -> str:
    value = front_matter.get(name, front_matter.get(name.title()))
    return str(value) if type(value) in (str, int, float) else ""


def _named(markdown: str) -> tuple[str, str]:
    text = readable_line(markdown)[:_LONGEST_NAME]
    return text, "".join(_LETTERS(text)).lower() or text


class SearchText:
    """Gives the search text of any slice of one section."""

    def __init__(
        self, text: str, blocks: list[Block], lead: str, shorten: Callable[[str], str] = str
    ) -> None:
        """`shorten` trims the lead with a table's column names, to leave room for the rows."""
        self.masked = mask(text, blocks)
        self._lead = lead
        self._shorten = shorten
        self._tables = [block for block in blocks if block.kind == "table"]
        self._table_leads: dict[int, str] = {}

    def of(self, start: int, end: int) -> str:
        body = unmasked(self.masked[start:end])
        return self.lead_at(start) + body if body.strip("-| \n") else ""

    def lead_at(self, start: int) -> str:
        """What comes before the text from `start` on, with the line ends that part the two."""
        at = bisect_left(self._tables, start, key=lambda table: table.start) - 1
        if at < 0 or not self._tables[at].body_start <= start < self._tables[at].body_end:
            return embedding_text(self._lead, "")
        if at not in self._table_leads:
            table = self._tables[at]
            columns = unmasked(self.masked[table.start : table.body_start]).replace("\n", " ")
            lead = self._shorten(embedding_text(self._lead, columns))
            self._table_leads[at] = f"{lead}\n".lstrip("\n")
        return self._table_leads[at]

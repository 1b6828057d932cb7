"""Sections to pieces: within a size cap, and with their search text."""

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import Any

from beam_markdown.errors import FileError
from beam_markdown.parsing.blocks import find_blocks
from beam_markdown.parsing.cutting import Cutter, Fits, Span, TooSmall
from beam_markdown.parsing.dialects import is_mdx_file
from beam_markdown.parsing.markdown import empty_section, with_line_feeds
from beam_markdown.parsing.readable import unmasked
from beam_markdown.parsing.search_text import PageContext, SearchText
from beam_markdown.parsing.section import Section, embedding_text, header_path
from beam_markdown.parsing.tokens import SpanCounts, WordCounts, token_counter

_CHARACTERS_PER_TOKEN = 5


class SizeCap:
    """A hard limit on what is embedded: characters, or tokens with the model's special ones."""

    def __init__(self, size: int, tokenizer: str | None, overlap: int):
        self.size = size
        self.overlap = overlap
        self.measure: Callable[[str], int] = token_counter(tokenizer) if tokenizer else len
        self._measure_lead = lru_cache(maxsize=64)(self.measure)
        self.stride = size * _CHARACTERS_PER_TOKEN if tokenizer else size

    def holds(self, text: str) -> bool:
        """A text of many times the usual length is not worth counting: it is cut."""
        return len(text) <= 64 * self.stride and self.measure(text) <= self.size

    def limits(
        self, text: str, shown: Callable[[str], str], lead_at: Callable[[int], str]
    ) -> tuple[Fits, Fits | None, int]:
        """For the cutter, where a span of `text` is embedded as `shown`, after its lead."""
        measure, around = self.measure, self.measure("")
        counts = SpanCounts(text, lambda part: measure(shown(part)) - around)

        def fits(start: int, end: int) -> bool:
            if isinstance(measure, WordCounts):
                return counts.of(start, end) <= self.size - self._measure_lead(lead_at(start))
            return self.holds(lead_at(start) + shown(text[start:end]))

        def shares(start: int, end: int) -> bool:
            return measure(shown(text[start:end])) - around <= self.overlap

        return fits, shares if self.overlap else None, self.stride


class Pieces:
    """The cap binds the search text, or else the content with the header path if that counts."""

    def __init__(self, cap: SizeCap | None, counts_headers: bool, with_search_text: bool) -> None:
        self._cap = cap
        self._counts_headers = counts_headers
        self._with_search_text = with_search_text

    def header_path(self, headers: tuple[str, ...]) -> str:
        return self._shortened(header_path(headers))

    def of(
        self, name: str, text: str, sections: Iterator[Section], front_matter: dict[str, Any]
    ) -> Iterator[Section]:
        """The pieces of the file `name`."""
        is_mdx, cap = is_mdx_file(name), self._cap
        if self._with_search_text:
            page, section = PageContext(name, front_matter), None
            for section in sections:
                yield from self._searchable(section, page.lead(section.headers), is_mdx)
            if section is None and (page.has_title or page.description):
                yield self._title_page(text, page)
            return
        for section in sections:
            path = self.header_path(section.headers) if self._counts_headers else ""
            if not cap or cap.holds(embedding_text(path, section.content)):
                yield section
                continue
            lines = with_line_feeds(section.content)
            limits = cap.limits(section.content, str, partial(_lead_anywhere, path))
            cutter = Cutter(lines, lines, find_blocks(lines, is_mdx), *limits)
            for number, span in enumerate(_spans(cutter, section)):
                yield section.slice(*span, number)

    def _searchable(self, section: Section, lead: str, is_mdx: bool) -> Iterator[Section]:
        lines, cap = with_line_feeds(section.content), self._cap
        blocks = find_blocks(lines, is_mdx)
        search = SearchText(
            lines, blocks, self._shortened(lead), partial(self._shortened, share=0.75)
        )
        section.search_text = search.of(0, len(lines))
        if not cap or cap.holds(section.search_text):
            yield section
            return
        limits = cap.limits(search.masked, unmasked, search.lead_at)
        cutter = Cutter(lines, search.masked, blocks, *limits)
        for number, span in enumerate(_spans(cutter, section)):
            piece = section.slice(*span, number)
            piece.search_text = search.of(*span)
            yield piece

    def _title_page(self, text: str, page: PageContext) -> Section:
        """The one document of a page that is only front matter."""
        summary = embedding_text(self._shortened(page.lead(())), page.description).strip()
        while self._cap and summary and not self._cap.holds(summary):
            summary = summary[: len(summary) * 7 // 8]
        section = empty_section(text)
        section.search_text = summary
        return section

    def _shortened(self, lead: str, share: float = 0.5) -> str:
        """Past this share of the room, only the end of what leads a text is kept."""
        if cap := self._cap:
            lead = lead[-4 * cap.stride :]
            while lead and cap.measure(f"{lead}\n\n") > (cap.size - cap.overlap) * share:
                lead = lead[len(lead) // 8 + 1 :]
        return lead


def _lead_anywhere(path: str, _start: int) -> str:
    return embedding_text(path, "")


def _spans(cutter: Cutter, section: Section) -> list[Span]:
    try:
        return cutter.spans()
    except TooSmall as error:
        line = section.slice(error.args[0], error.args[0] + 1, 0).start_line
        raise FileError(
            f"line {line} has a character that alone is over the cap. Raise it."
        ) from None

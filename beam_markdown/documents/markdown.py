"""The default documents of a Markdown file."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any

import msgspec

from beam_markdown.documents.keys import position_key, section_key, stable_key, storage_path
from beam_markdown.documents.links import PageLinks
from beam_markdown.documents.settings import Settings
from beam_markdown.errors import FileError
from beam_markdown.mapping.fields import HEADER_PATH, SEARCH_TEXT, URL, Document
from beam_markdown.parsing.dialects import is_mdx_file
from beam_markdown.parsing.markdown import LEVELS, parse_markdown
from beam_markdown.parsing.section import Section, header_path

# Every document repeats its headers and the front matter, so a small file can give huge output.
MAX_REPEATED_CHARACTERS = 256 * 2**20
_BATCH = 2000


class MarkdownDocuments:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._depth = settings.depth
        self._keep_empty = settings.keep_empty or settings.is_one_per_file
        self._no_headers = dict.fromkeys(LEVELS[: settings.depth], "")
        self._pieces = None
        size = settings.max_chars or settings.max_tokens
        if size or settings.search_text:
            # Imported late, to keep its patterns out of the start-up of a plain `split`.
            from beam_markdown.parsing.pieces import Pieces, SizeCap

            cap = SizeCap(size, settings.tokenizer, settings.overlap) if size else None
            self._pieces = Pieces(cap, settings.header_path, settings.search_text)

    def parse(self, name: str, text: str) -> tuple[Iterator[Section], dict[str, Any], str]:
        sections, front_matter, warning = parse_markdown(
            text, self._depth, self._keep_empty, is_mdx_file(name), self._settings.anchors
        )
        if self._pieces:
            sections = self._pieces.of(name, text, sections, front_matter)
        return sections, front_matter, warning

    def build(
        self, path: str, text: str, sections: Iterator[Section], front_matter: dict[str, Any]
    ) -> Iterable[Document]:
        """A list, or a stream if the file has very many sections."""
        if self._settings.submode == "oneToOne":
            return [self._whole(path, text, sections, front_matter)]
        first = list(islice(sections, _BATCH))
        if len(first) == _BATCH:
            rest = iter(lambda: list(islice(sections, _BATCH)), [])
            return self._stream(path, chain([first], rest), front_matter)
        if len(first) > 100 or len(text) * len(first) > MAX_REPEATED_CHARACTERS:
            _count_repetition(0, first, front_matter)
        return self._documents(path, first, 1, front_matter)

    def _stream(
        self, path: str, batches: Iterable[list[Section]], front_matter: dict[str, Any]
    ) -> Iterator[Document]:
        repeated = 0
        for number, batch in enumerate(batches):
            repeated = _count_repetition(repeated, batch, front_matter)
            yield from self._documents(path, batch, number * _BATCH + 1, front_matter)

    def _whole(
        self, path: str, text: str, sections: Iterable[Section], front_matter: dict[str, Any]
    ) -> Document:
        settings = self._settings
        stored = storage_path(path, settings)
        document = {
            "id": (position_key if settings.keys == "position" else stable_key)(stored, None),
            "document_content": text,
            "sections": _tree(sections),
            "metadata_storage_path": stored,
            "metadata_storage_name": path.rpartition("/")[2],
            "front_matter": front_matter,
        }
        if settings.link:
            document[URL] = PageLinks(settings.link, settings.name_of(path), front_matter).to("")
        return document

    def _documents(
        self, path: str, sections: list[Section], first_ordinal: int, front_matter: dict[str, Any]
    ) -> list[Document]:
        settings = self._settings
        name = path.rpartition("/")[2]
        by_position = settings.keys == "position"
        stored = storage_path(path, settings)
        documents: list[Document] = []
        for ordinal, section in enumerate(sections, first_ordinal):
            headers = self._no_headers.copy()
            for at, header in enumerate(section.headers):
                headers[LEVELS[at]] = header
            if by_position:
                key = position_key(stored, ordinal)
            else:
                key = section_key(path, section.headers, section.occurrence, section.piece)
            documents.append(
                {
                    "id": key,
                    "content": section.content,
                    "sections": headers,
                    "ordinal_position": ordinal,
                    "metadata_storage_path": stored,
                    "metadata_storage_name": name,
                    "anchor": section.anchor,
                    "start_line": section.start_line,
                    "end_line": section.end_line,
                    "front_matter": front_matter,
                }
            )
        if settings.header_path:
            lead = self._pieces.header_path if self._pieces else header_path
            for section, document in zip(sections, documents, strict=True):
                document[HEADER_PATH] = lead(section.headers)
        if settings.search_text:
            for section, document in zip(sections, documents, strict=True):
                document[SEARCH_TEXT] = section.search_text
        if settings.link:
            links = PageLinks(settings.link, settings.name_of(path), front_matter)
            for document in documents:
                document[URL] = links.to(document["anchor"])
        return documents


def _count_repetition(before: int, sections: list[Section], front_matter: dict[str, Any]) -> int:
    repeated = before + len(msgspec.json.encode(front_matter)) * len(sections)
    repeated += sum(len(header) for section in sections for header in section.headers)
    if repeated > MAX_REPEATED_CHARACTERS:
        raise FileError(
            f"its sections would repeat more than {MAX_REPEATED_CHARACTERS:,} characters of "
            "headers and front matter. Shorten those, or split it."
        )
    return repeated


def _tree(sections: Iterable[Section]) -> list[dict[str, Any]]:
    roots: list[dict[str, Any]] = []
    ancestors: list[tuple[int, list[dict[str, Any]]]] = []
    for ordinal, section in enumerate(sections, 1):
        level = len(section.headers)
        while ancestors and ancestors[-1][0] >= level:
            ancestors.pop()
        children: list[dict[str, Any]] = []
        (ancestors[-1][1] if ancestors else roots).append(
            {
                "header_level": LEVELS[level - 1] if level else "",
                "header_name": section.headers[-1] if level else "",
                "content": section.content.rstrip("\r\n"),
                "ordinal_position": ordinal,
                "sections": children,
            }
        )
        if level:
            ancestors.append((level, children))
    return roots

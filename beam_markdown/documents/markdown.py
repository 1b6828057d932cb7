"""The default documents of a Markdown file."""

from typing import Any

import msgspec

from beam_markdown.documents.keys import position_key, section_key, stable_key
from beam_markdown.documents.settings import Settings
from beam_markdown.errors import FileError
from beam_markdown.mapping.fields import HEADER_PATH, Document
from beam_markdown.parsing.markdown import LEVELS, parse_markdown
from beam_markdown.parsing.section import Section, header_path

# Every document repeats its headers and the front matter, so a small file can give huge output.
MAX_REPEATED_CHARACTERS = 256 * 2**20


class MarkdownDocuments:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._depth = settings.depth
        self._keep_empty = settings.keep_empty or settings.is_one_per_file
        self._no_headers = dict.fromkeys(LEVELS[: settings.depth], "")
        self._cap = None
        if size := settings.max_chars or settings.max_tokens:
            from beam_markdown.parsing.pieces import SizeCap

            self._cap = SizeCap(size, settings.tokenizer, settings.overlap, settings.header_path)

    def parse(self, text: str) -> tuple[list[Section], dict[str, Any], str]:
        sections, front_matter, warning = parse_markdown(text, self._depth, self._keep_empty)
        return self._cap.apply(sections) if self._cap else sections, front_matter, warning

    def build(
        self, path: str, text: str, sections: list[Section], front_matter: dict[str, Any]
    ) -> list[Document]:
        settings = self._settings
        name = path.rpartition("/")[2]
        by_position = settings.keys == "position"
        if settings.submode == "oneToOne":
            return [
                {
                    "id": (position_key if by_position else stable_key)(path, None),
                    "document_content": text,
                    "sections": _tree(sections),
                    "metadata_storage_path": path,
                    "metadata_storage_name": name,
                    "front_matter": front_matter,
                }
            ]
        if len(sections) > 100 or len(text) * len(sections) > MAX_REPEATED_CHARACTERS:
            _limit_repetition(sections, front_matter)
        documents = []
        for ordinal, section in enumerate(sections, 1):
            headers = self._no_headers.copy()
            for at, header in enumerate(section.headers):
                headers[LEVELS[at]] = header
            if by_position:
                key = position_key(path, ordinal)
            else:
                key = section_key(path, section.headers, section.occurrence, section.piece)
            documents.append(
                {
                    "id": key,
                    "content": section.content,
                    "sections": headers,
                    "ordinal_position": ordinal,
                    "metadata_storage_path": path,
                    "metadata_storage_name": name,
                    "anchor": section.anchor,
                    "start_line": section.start_line,
                    "end_line": section.end_line,
                    "front_matter": front_matter,
                }
            )
        if settings.header_path:
            lead = self._cap.header_path if self._cap else header_path
            for section, document in zip(sections, documents, strict=True):
                document[HEADER_PATH] = lead(section.headers)
        return documents


def _limit_repetition(sections: list[Section], front_matter: dict[str, Any]) -> None:
    repeated = len(msgspec.json.encode(front_matter)) * len(sections)
    repeated += sum(len(header) for section in sections for header in section.headers)
    if repeated > MAX_REPEATED_CHARACTERS:
        raise FileError(
            f"its {len(sections):,} sections would repeat {repeated:,} characters of headers and "
            f"front matter; the limit is {MAX_REPEATED_CHARACTERS:,}. Shorten those, or split it."
        )


def _tree(sections: list[Section]) -> list[dict[str, Any]]:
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

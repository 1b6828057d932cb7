"""Cut sections that are over a size cap into pieces."""

import json
import os
from collections.abc import Callable, Iterator
from functools import lru_cache
from hashlib import sha256
from typing import Any

from semantic_text_splitter import MarkdownSplitter

from beam_markdown.errors import FileError, SettingsError, needs_extra
from beam_markdown.parsing.section import Section, embedding_text, header_path

# The cutter is quadratic in the length of a line, so it sees this many caps' worth at a time.
_WINDOW_IN_CAPS = 32
_CHARACTERS_PER_TOKEN = 8
_LONGEST_MEASURED = 10**7  # a longer section is cut without first being tokenized whole


def _load_tokenizer(name: str) -> Any:
    """A Hugging Face tokenizer, by name or from a file."""
    with needs_extra("tokens", "--max-tokens"):
        from tokenizers import Tokenizer
    path = os.path.join(name, "tokenizer.json") if os.path.isdir(name) else name
    is_local = os.path.exists(name) or name.endswith(".json")
    try:
        return Tokenizer.from_file(path) if is_local else Tokenizer.from_pretrained(name)
    except Exception as error:  # the library raises plain Exception
        raise SettingsError(
            f"cannot load the tokenizer {name!r}: {str(error).strip()}. "
            "Give a Hugging Face model name or the path of a tokenizer.json."
        ) from None


def tokenizer_digest(name: str) -> str:
    """Changes when the file or the published model does, though the name stays."""
    definition = json.loads(_load_tokenizer(name).to_str())
    return sha256(json.dumps(definition, sort_keys=True).encode()).hexdigest()


def token_counter(name: str) -> Callable[[str], int]:
    """Counts what the model is given, its special tokens included."""
    return _token_counter(name, os.stat(name).st_mtime_ns if os.path.exists(name) else 0)


@lru_cache(maxsize=4)
def _token_counter(name: str, _version: int) -> Callable[[str], int]:
    tokenizer = _load_tokenizer(name)
    if hasattr(tokenizer, "compile"):  # tokenizers 1.x; sentence-transformers still needs 0.x
        tokenizer.truncation = tokenizer.padding = None
        tokenizer = tokenizer.compile()
    else:
        tokenizer.no_truncation()
        tokenizer.no_padding()
    return lambda text: len(tokenizer.encode(text))


class SizeCap:
    """A hard limit on what is embedded: characters, or tokens with the model's special ones."""

    def __init__(self, size: int, tokenizer: str | None, overlap: int, counts_headers: bool):
        self._size = size
        self._overlap = overlap
        self._counts_headers = counts_headers
        self._measure: Callable[[str], int] = len
        self._forget: Callable[[], None] = lambda: None
        self._window = _WINDOW_IN_CAPS * size
        if tokenizer:
            # Cutting and checking a section ask about the same texts several times.
            remembered = lru_cache(maxsize=1024)(token_counter(tokenizer))
            self._measure, self._forget = remembered, remembered.cache_clear
            self._window *= _CHARACTERS_PER_TOKEN

    def header_path(self, headers: tuple[str, ...]) -> str:
        """The path that leads the embedded text. Past half of the room, only its end is kept."""
        path = header_path(headers)[-self._window :]
        while path and self._measure(embedding_text(path, "")) > (self._size - self._overlap) // 2:
            path = path[len(path) // 8 + 1 :]
        return path

    def apply(self, sections: list[Section]) -> list[Section]:
        pieces = []
        for section in sections:
            path = self.header_path(section.headers) if self._counts_headers else ""
            content = section.content
            if len(content) <= _LONGEST_MEASURED and self._fits(path, content):
                pieces.append(section)
            else:
                pieces += self._pieces(section, path)
        self._forget()  # or the cache would hold on to the file's text
        return pieces

    def _fits(self, path: str, text: str) -> bool:
        return self._measure(embedding_text(path, text)) <= self._size

    def _pieces(self, section: Section, path: str) -> Iterator[Section]:
        content = section.content
        spans = self._tidy(content, path, list(self._cut(content, path)))
        for number, (start, end) in enumerate(spans):
            piece = section.slice(start, end, number)
            if not self._fits(path, piece.content):
                raise FileError(
                    f"line {piece.start_line} has a character that alone is over the cap. Raise it."
                )
            yield piece

    def _cut(self, content: str, path: str) -> Iterator[tuple[int, int]]:
        reserved = self._measure(embedding_text(path, ""))
        room = self._size - reserved
        if room <= self._overlap:
            raise FileError("the cap leaves no room for text beside the overlap. Raise it.")
        if self._measure is len:
            cutter = _character_cutter(room, self._overlap)
        else:
            cutter = MarkdownSplitter.from_callback(
                lambda text: max(self._measure(embedding_text(path, text)) - reserved, 0),
                room,
                self._overlap,
                trim=False,
            )
        at = 0
        while at < len(content):
            chunks = cutter.chunk_indices(content[at : at + self._window])
            spans = [(at + offset, at + offset + len(text)) for offset, text in chunks]
            at += self._window
            if at < len(content) and len(spans) > 1:
                at = max(spans.pop()[0], spans[-1][0] + 1)  # the window cut the last one short
            yield from spans

    def _tidy(self, content: str, path: str, spans: list[tuple[int, int]]) -> list[tuple[int, int]]:
        """Give line ends to the piece before them, and leave no piece blank, where they fit."""
        tidy: list[tuple[int, int]] = []
        for start, end in spans:
            text = content[start:end]
            if tidy and tidy[-1][1] == start and text[0] in " \t\r\n":
                blank = len(text) - len(text.lstrip(" \t\r\n"))
                whole = blank if blank == len(text) else text.rfind("\n", 0, blank) + 1
                for moved in (whole, text.find("\n", 0, blank) + 1):
                    if moved and self._fits(path, content[tidy[-1][0] : start + moved]):
                        if start + moved == end or self._fits(path, text[moved:]):
                            start += moved
                            tidy[-1] = tidy[-1][0], start
                        break
            if start < end:
                tidy.append((start, end))
        return [(start, end) for start, end in tidy if content[start:end].strip(" \t\r\n")]


@lru_cache(maxsize=256)
def _character_cutter(size: int, overlap: int) -> MarkdownSplitter:
    return MarkdownSplitter(size, overlap, trim=False)

"""Read the texts of a part's documents, in groups that a small edit leaves mostly alone."""

from collections.abc import Callable, Iterator
from contextlib import closing
from hashlib import sha256
from typing import IO, NamedTuple

from beam_markdown.documents.text import embedded_text
from beam_markdown.formats.layout import Layout
from beam_markdown.output.parts import PartReader
from beam_markdown.output.state import Part, StoredFile, shard_of

_GROUP_DOCUMENTS = 256  # on average


class Text(NamedTuple):
    position: int  # among the documents of the part
    path: str
    document_key: str
    text: str


class Group(NamedTuple):
    """Neighbouring documents. `name` changes whenever one of them does."""

    name: str
    positions: range
    layout: Layout
    chunks: list[tuple[str, bytes, int]]

    def texts(self) -> list[Text]:
        """Documents with nothing to read are left out."""
        schema = self.layout.schema
        documents = [
            (path, document)
            for path, data, count in self.chunks
            for document in self.layout.codec.decode(data, count)
        ]
        return [
            Text(position, path, document[schema.key], text)
            for position, (path, document) in zip(self.positions, documents, strict=True)
            if (text := embedded_text(schema, document)).strip()
        ]


def read_groups(
    open_file: Callable[[StoredFile], IO[bytes]], part: Part, layout: Layout
) -> Iterator[Group]:
    """Paths decide where a group ends, not positions, so an insertion shifts no other group."""
    chunks: list[tuple[str, bytes, int]] = []
    fingerprint = sha256(layout.id.encode())
    start = end = 0
    with closing(PartReader(open_file, part, layout)) as reader:
        for file in reader.files:
            for number, (offset, length, count) in enumerate(file.chunks):
                data = reader.read(offset, length)
                chunks.append((file.path, data, count))
                fingerprint.update(data)
                end += count
                draw = shard_of(f"{number} group {file.path}", _GROUP_DOCUMENTS)
                if draw < count or end == part.documents:
                    yield Group(fingerprint.hexdigest()[:24], range(start, end), layout, chunks)
                    chunks, fingerprint, start = [], sha256(layout.id.encode()), end

"""Cut a file's documents into chunks, the unit in which they are stored and compared."""

from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice

from beam_markdown.formats.codec import Codec
from beam_markdown.mapping.fields import Document
from beam_markdown.output.parts import BLOCK_BYTES, PartReader
from beam_markdown.output.state import FileRecord

DOCUMENTS_PER_CHUNK = 1000


class UnreadChunks:
    """A file's stored documents with their keys, less the chunks that are skipped meanwhile."""

    def __init__(self, reader: PartReader, file: FileRecord) -> None:
        self._reader, self._chunks = reader, deque(file.chunks)

    def __iter__(self) -> Iterator[tuple[str, Document]]:
        key = self._reader.layout.schema.key
        while self._chunks:
            yield from ((doc[key], doc) for doc in self._reader.decode(self._chunks.popleft()))

    def skip_if_next(self, data: bytes) -> bool:
        """Comparing bytes costs far less than decoding them and comparing each document."""
        if not self._chunks:
            return False
        offset, length, _ = self._chunks[0]
        is_next = length == len(data) and self._reader.read(offset, length) == data
        if is_next:
            self._chunks.popleft()
        return is_next


def encoded_chunks(
    documents: Iterable[Document], codec: Codec
) -> Iterator[tuple[list[Document], list[bytes]]]:
    """Documents with their records, in chunks. An Avro block holds whole chunks."""
    for batch in _batches(documents):
        records = codec.encode(batch)
        start = size = 0
        if sum(map(len, records)) > BLOCK_BYTES:
            for at, record in enumerate(records):
                if size and size + len(record) > BLOCK_BYTES:
                    yield batch[start:at], records[start:at]
                    start, size = at, 0
                size += len(record)
        yield (batch[start:], records[start:]) if start else (batch, records)


def _batches(documents: Iterable[Document]) -> Iterable[list[Document]]:
    if isinstance(documents, list) and len(documents) <= DOCUMENTS_PER_CHUNK:
        return [documents] if documents else []
    rest = iter(documents)
    return iter(lambda: list(islice(rest, DOCUMENTS_PER_CHUNK)), [])

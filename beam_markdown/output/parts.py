"""Read and write the two files of a part: its ledger of source files, and their records."""

import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from tempfile import TemporaryFile
from typing import IO
from zlib import crc32

import msgspec

from beam_markdown.errors import Failure
from beam_markdown.formats.codec import Block
from beam_markdown.formats.layout import Layout
from beam_markdown.mapping.fields import Document
from beam_markdown.output import state
from beam_markdown.output.folder import Output
from beam_markdown.output.state import Commit, FileRecord, Part, StoredFile
from beam_markdown.stores.store import Store

Chunk = tuple[int, int, int]

BLOCK_BYTES = 1 << 20
_HELD_BYTES = 32 * 2**20
decode_ledger = msgspec.msgpack.Decoder(list[FileRecord]).decode


class PartReader:
    """The records are fetched and checked only if they are asked for."""

    def __init__(
        self, open_file: Callable[[StoredFile], IO[bytes]], part: Part, layout: Layout
    ) -> None:
        self.part = part
        self.layout = layout
        self._open = open_file
        self._codec = layout.codec
        self._records: IO[bytes] | None = None
        with open_file(part.ledger) as file:
            self.files = decode_ledger(file.read())

    def read(self, offset: int, length: int) -> bytes:
        if self._records is None:
            assert self.part.records
            self._records = self._codec.unwrap(self._open(self.part.records))
        self._records.seek(offset)
        return self._records.read(length)

    def decode(self, chunk: Chunk) -> Iterable[Document]:
        offset, length, count = chunk
        return self._codec.decode(self.read(offset, length), count)

    def documents(self, file: FileRecord) -> Iterator[Document]:
        for chunk in file.chunks:
            yield from self.decode(chunk)

    def close(self) -> None:
        if self._records:
            self._records.close()


class Scratch:
    """Holds new records until it is known which are wanted: a file can fail halfway.

    The first chunks stay in memory as they are, because one growing buffer costs a twentieth of a
    run in page faults. The rest go to a temporary file.
    """

    def __init__(self) -> None:
        self._held: dict[int, bytes] = {}
        self._file: IO[bytes] | None = None
        self._held_size = self._size = 0

    def append(self, data: bytes, count: int) -> Chunk:
        offset = self._size
        self._size += len(data)
        if self._size <= _HELD_BYTES:
            self._held[offset], self._held_size = data, self._size
        else:
            self._file = self._file or TemporaryFile()  # noqa: SIM115 (closed by `close`)
            self._file.write(data)
        return offset, len(data), count

    def read(self, offset: int, length: int) -> bytes:
        """Whole chunks that lie side by side. Call it only after the last `append`."""
        pieces, end = [], offset + length
        while offset < end and offset in self._held:
            pieces.append(self._held[offset])
            offset += len(pieces[-1])
        if self._file and offset < end:
            self._file.seek(offset - self._held_size)
            pieces.append(self._file.read(end - offset))
        return b"".join(pieces)

    def close(self) -> None:
        if self._file:
            self._file.close()


Holder = PartReader | Scratch


class Stager:
    """Writes files under names of their own, so that retried and racing work never collides."""

    def __init__(self, store: Store, run: int, attempt: str) -> None:
        self._store = store
        self._prefix = f"{state.DATA}{run:06}-{attempt}-"

    def write_part(
        self, shard: int, layout: Layout, files: list[tuple[FileRecord, Holder]]
    ) -> Part:
        """Each file's chunks are in its holder. Takes over the records, and renumbers them."""
        documents = sum([chunk[2] for file, _ in files for chunk in file.chunks])
        holders = {holder for file, holder in files if file.chunks}
        only = holders.pop() if len(holders) == 1 else None
        records = None
        if isinstance(only, PartReader) and only.part.documents == documents:
            records = only.part.records
        elif documents:
            chunks = [(holder, chunk) for file, holder in files for chunk in file.chunks]
            records = self.write_records(shard, layout, chunks, are_changes=False)
            offset = 0
            for file, _ in files:
                for at, (_, length, count) in enumerate(file.chunks):
                    file.chunks[at] = offset, length, count
                    offset += length
        data = msgspec.msgpack.encode([file for file, _ in files])
        ledger = self._write(shard, "ledger", lambda write: write(data))
        failed = sum([bool(file.error) for file, _ in files])
        return Part(shard, layout.id, ledger, records, len(files), documents, failed)

    def write_records(
        self, shard: int, layout: Layout, chunks: list[tuple[Holder, Chunk]], *, are_changes: bool
    ) -> StoredFile:
        return self._write(
            shard,
            layout.format,
            lambda write: layout.codec.write(_blocks(chunks), write, are_changes=are_changes),
        )

    def _write(
        self, shard: int, extension: str, produce: Callable[[Callable[[bytes], None]], object]
    ) -> StoredFile:
        name = f"{self._prefix}{shard:06}-{uuid.uuid4().hex[:8]}.{extension}"
        size = check = 0
        with self._store.writing(name) as file:

            def write(data: bytes) -> None:
                nonlocal size, check
                file.write(data)
                size += len(data)
                check = crc32(data, check)

            produce(write)
        return StoredFile(name, size, check)

    def discard(self) -> None:
        names = [name for name in self._store.sizes(state.DATA) if name.startswith(self._prefix)]
        list(self._store.each(self._store.delete, names))


def _blocks(chunks: Iterable[tuple[Holder, Chunk]]) -> Iterator[Block]:
    """Join chunks that lie side by side, to read and write them at once."""
    current: Holder | None = None
    start = end = total = 0
    for holder, (offset, length, count) in chunks:
        if holder is not current or offset != end or end - start >= BLOCK_BYTES:
            if current:
                yield current.read(start, end - start), total
            current, start, total = holder, offset, 0
        end = offset + length
        total += count
    if current:
        yield current.read(start, end - start), total


def read_parts(
    output: Output, layouts: dict[str, Layout], parts: Iterable[Part]
) -> Iterator[PartReader]:
    """Each reader is closed when the next is asked for."""
    for part in parts:
        with closing(PartReader(output.open_checked, part, layouts[part.layout])) as reader:
            yield reader


def failed_files(output: Output, commit: Commit) -> Iterator[Failure]:
    yield from commit.failed_folders
    for reader in read_parts(
        output, commit.layouts, [part for part in commit.parts if part.failed]
    ):
        yield from (Failure(file.path, file.error) for file in reader.files if file.error)

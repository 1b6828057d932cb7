"""How documents and changes are written: the interface of a format."""

from collections.abc import Callable, Iterable, Iterator
from typing import IO, Protocol

from beam_markdown.documents.schema import Action, Change
from beam_markdown.mapping.fields import Document

# Encoded records, and how many they are.
Block = tuple[bytes, int]
# An action, its key, and the document's record unless it is a delete.
RecordChange = tuple[Action, str, bytes | None]


class Codec(Protocol):
    """Records can be joined and cut at their ends, so a shard is rewritten without decoding."""

    def encode(self, documents: list[Document]) -> list[bytes]: ...

    def encode_changes(self, run: int, path: str, changes: list[RecordChange]) -> bytes: ...

    def decode(self, data: bytes, count: int) -> list[Document]: ...

    def write(
        self, blocks: Iterable[Block], write: Callable[[bytes], object], *, are_changes: bool
    ) -> None:
        """Wrap records into a whole file."""

    def unwrap(self, file: IO[bytes]) -> IO[bytes]:
        """A whole file's records alone."""

    def read_changes(self, file: IO[bytes]) -> Iterator[Change]: ...

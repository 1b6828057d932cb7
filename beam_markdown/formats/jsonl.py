"""The JSON Lines format."""

from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any

import msgspec

from beam_markdown.documents.schema import Change
from beam_markdown.formats.codec import Block, RecordChange
from beam_markdown.mapping.fields import Document

_encode_lines = msgspec.json.Encoder().encode_lines
_decoder = msgspec.json.Decoder()
_CHANGE = b'{"run":%d,"action":"%s","id":"%s","metadata_storage_path":%s,"document":%s}\n'


def _escaped(data: bytes) -> bytes:
    """JSON allows these unescaped, but many readers end a line at them."""
    data = data.replace(b"\xe2\x80\xa8", rb"\u2028").replace(b"\xe2\x80\xa9", rb"\u2029")
    return data.replace(b"\xc2\x85", rb"\u0085")


def json_line(value: Any) -> bytes:
    line = _encode_lines((value,))
    return line if line.isascii() else _escaped(line)


class JsonLinesCodec:
    def encode(self, documents: list[Document]) -> list[bytes]:
        return list(map(json_line, documents))

    def encode_changes(self, run: int, path: str, changes: list[RecordChange]) -> bytes:
        quoted_path = json_line(path)[:-1]  # keys need no escaping
        return b"".join(
            [
                _CHANGE
                % (run, action.encode(), key.encode(), quoted_path, line[:-1] if line else b"null")
                for action, key, line in changes
            ]
        )

    def decode(self, data: bytes, count: int) -> list[Document]:
        return _decoder.decode_lines(data)

    def write(
        self, blocks: Iterable[Block], write: Callable[[bytes], object], *, are_changes: bool
    ) -> None:
        for data, _ in blocks:
            write(data)

    def unwrap(self, file: IO[bytes]) -> IO[bytes]:
        return file

    def read_changes(self, file: IO[bytes]) -> Iterator[Change]:
        return map(_decoder.decode, file)

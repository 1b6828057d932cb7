"""The Avro format: uncompressed object container files."""

from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from io import BytesIO
from types import SimpleNamespace
from typing import IO, Any

import fastavro
from fastavro.write import Writer

from beam_markdown.documents.schema import Change
from beam_markdown.formats import avro_schema
from beam_markdown.formats.avro_schema import OTHER_FIELDS
from beam_markdown.formats.codec import Block, RecordChange
from beam_markdown.mapping.fields import Document, Schema
from beam_markdown.stores.store import spool


def _record(schema: Any, value: Any) -> bytes:
    buffer = BytesIO()
    fastavro.schemaless_writer(buffer, schema, value)
    return buffer.getvalue()


@lru_cache(maxsize=2048)
def _long(number: int) -> bytes:
    return _record("long", number)


def _string(text: str) -> bytes:
    data = text.encode()
    return _long(len(data)) + data


class AvroCodec:
    def __init__(self, schema: Schema) -> None:
        self._documents = fastavro.parse_schema(avro_schema.document_schema(schema))
        self._changes = fastavro.parse_schema(avro_schema.change_schema(schema))
        field = avro_schema.document_field(schema)
        self._to_avro = avro_schema.make_adapter(field, to_avro=True) or dict
        self._from_avro = avro_schema.make_adapter(field, to_avro=False) or dict
        self._listed = {field.name for field in schema.fields} if schema.open else None

    def encode(self, documents: list[Document]) -> list[bytes]:
        if listed := self._listed:
            documents = [
                {**document, OTHER_FIELDS: {k: v for k, v in document.items() if k not in listed}}
                for document in documents
            ]
        return [_record(self._documents, self._to_avro(document)) for document in documents]

    def encode_changes(self, run: int, path: str, changes: list[RecordChange]) -> bytes:
        # A record is its fields in a row, so the document need not be encoded a second time.
        start, middle = _long(run), _string(path)
        pieces: list[bytes] = []
        for action, key, record in changes:
            branch = _long(0 if record is None else 1)
            pieces += (start, _string(action), _string(key), middle, branch, record or b"")
        return b"".join(pieces)

    def decode(self, data: bytes, count: int) -> list[Document]:
        buffer = BytesIO(data)
        records = (fastavro.schemaless_reader(buffer, self._documents) for _ in range(count))
        return [self._as_document(record) for record in records]

    def _as_document(self, record: Any) -> Document:
        document: Document = self._from_avro(record)
        document |= document.pop(OTHER_FIELDS, {})
        return document

    def write(
        self, blocks: Iterable[Block], write: Callable[[bytes], object], *, are_changes: bool
    ) -> None:
        out: Any = SimpleNamespace(write=write, seekable=lambda: False, flush=lambda: None)
        writer = Writer(out, self._changes if are_changes else self._documents)
        for data, count in blocks:
            writer.write_block(SimpleNamespace(num_records=count, bytes_=BytesIO(data)))

    def unwrap(self, file: IO[bytes]) -> IO[bytes]:
        records = spool()
        block: Any
        with file:
            for block in fastavro.block_reader(file):
                records.write(block.bytes_.getvalue())
        return records

    def read_changes(self, file: IO[bytes]) -> Iterator[Change]:
        change: Any
        for change in fastavro.reader(file):
            if change["document"] is not None:
                change["document"] = self._as_document(change["document"])
            yield change

"""A format together with a schema, which is all that it takes to read a file."""

from functools import lru_cache

import msgspec

from beam_markdown.choices import Format
from beam_markdown.documents.diff import digest
from beam_markdown.formats.codec import Codec
from beam_markdown.mapping.fields import Schema


class Layout(msgspec.Struct, frozen=True):
    format: Format
    schema: Schema

    @property
    def id(self) -> str:
        return digest(repr(self).encode()).hex()[:8]  # its JSON changes once it has been pickled

    @property
    def codec(self) -> Codec:
        return _make_codec(self)


@lru_cache(maxsize=16)
def _make_codec(layout: Layout) -> Codec:
    if layout.format == "avro":
        from beam_markdown.formats.avro import AvroCodec

        return AvroCodec(layout.schema)
    from beam_markdown.formats.jsonl import JsonLinesCodec

    return JsonLinesCodec()

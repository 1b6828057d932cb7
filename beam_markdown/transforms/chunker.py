"""Sections as the chunks of `apache_beam.ml.rag`."""

from typing import Any, Unpack

import apache_beam as beam
from apache_beam.ml.rag.chunking.base import ChunkingTransformProvider
from apache_beam.ml.rag.types import Chunk, Content

from beam_markdown.errors import SettingsError
from beam_markdown.mapping.fields import Schema
from beam_markdown.parsing.section import embedding_text
from beam_markdown.transforms.common import checked_options
from beam_markdown.transforms.keywords import SplitOptions
from beam_markdown.transforms.sections import SplitSections


class SectionChunker(ChunkingTransformProvider):
    """For `MLTransform`. In: dicts with a path and a text. Out: a `Chunk` a section.

    Its id is the document's key, its text what is embedded, and its metadata the document's other
    fields.

    Args:
        path_field: The key of a file's path in the input.
        text_field: The key of its text.
        **options: What shapes the documents. `SplitOptions` describes each keyword.
    """

    def __init__(
        self, path_field: str = "path", text_field: str = "text", **options: Unpack[SplitOptions]
    ) -> None:
        super().__init__()
        self._fields = path_field, text_field
        self._options = options
        self._schema()

    def _schema(self) -> Schema:
        _, schema = checked_options("SectionChunker", self._options, SplitOptions)
        if not schema.content:
            raise SettingsError(
                "SectionChunker needs Markdown, and a field that holds its content."
            )
        return schema

    def get_splitter_transform(self) -> Any:
        return _SplitIntoChunks(self._fields, self._options, self._schema())


class _SplitIntoChunks(beam.PTransform):
    def __init__(self, fields: tuple[str, str], options: SplitOptions, schema: Schema) -> None:
        super().__init__()
        self._fields, self._options, self._schema = fields, options, schema

    def expand(self, files: Any) -> Any:
        path, text = self._fields
        return (
            files
            | "Pair" >> beam.Map(lambda file: (file[path], file[text]))
            | "Split" >> SplitSections(**self._options)
            | "Wrap" >> beam.Map(_as_chunk, self._schema)
        )


def _as_chunk(document: Any, schema: Schema) -> Any:
    metadata = dict(document)
    key, content = metadata.pop(schema.key), metadata.pop(schema.content)
    if schema.search_text:
        text = metadata.pop(schema.search_text)
        metadata[schema.content] = content
    else:
        text = embedding_text(metadata.get(schema.header_path, ""), content)
    index = metadata.get("ordinal_position", 1) - 1
    return Chunk(content=Content(text=text), id=key, index=index, metadata=metadata)

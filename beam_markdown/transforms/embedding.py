"""Embed the documents that a target is about to be given."""

from collections.abc import Iterator
from typing import Any

import apache_beam as beam
from apache_beam.ml.rag.types import Chunk, Content

from beam_markdown.errors import RunError, SettingsError
from beam_markdown.parsing.section import embedding_text
from beam_markdown.targets.target import Item, Vector
from beam_markdown.transforms.common import count

_ITEM = "beam_markdown_item"


class Embedder:
    """Any Beam embedding transform, and where its vectors go.

    `transform` is one of Beam's embedding configurations (from `ml.transforms.embeddings` with one
    column, or from `ml.rag.embeddings`), or a PTransform that sets the `embedding` of `Chunk`s.
    When `model` changes, every document is embedded again; it defaults to the transform's own name
    for its model.
    """

    def __init__(
        self, transform: Any, dimensions: int, *, model: str | None = None, field: str = "embedding"
    ) -> None:
        name = model or getattr(transform, "model_name", None)
        if not name:
            raise SettingsError("this embedder does not name its model. Give it model=...")
        columns = getattr(transform, "columns", None) or [None]
        if len(columns) != 1:
            raise SettingsError("the embedder must have exactly one column.")
        self.transform = transform
        self.column: str | None = columns[0]
        self.model = f"{name} ({field}, {dimensions} dimensions)"
        self.vector = Vector(field, dimensions)


class EmbedItems(beam.PTransform):
    """In and out: batches of items. Fails the pipeline unless each gets a vector."""

    def __init__(self, embedder: Embedder, delivery: Any) -> None:
        super().__init__()
        self._embedder = embedder
        self._delivery = delivery

    def expand(self, batches: Any) -> Any:
        embed, column = self._embedder.transform, self._embedder.column
        if not isinstance(embed, beam.PTransform):
            embed = embed.get_ptransform_for_processing()
        return (
            batches
            | "Prepare" >> beam.FlatMap(_as_inputs, column, self._delivery)
            | "Model" >> embed
            | "Attach" >> beam.Map(_with_vector, column, self._embedder.vector)
            | "Batch" >> beam.BatchElements(min_batch_size=200, max_batch_size=200)
        )


def _as_inputs(items: Any, column: Any, delivery: Any) -> Iterator[Any]:
    schema = delivery.schema
    count("texts_embedded", len(items))
    for item in items:
        document = item.document
        text = embedding_text(
            document.get(schema.header_path, ""), document.get(schema.content, "")
        )
        if column:
            yield {column: text, _ITEM: item}
        else:
            yield Chunk(content=Content(text=text), id=item.key, metadata={_ITEM: item})


def _with_vector(embedded: Any, column: Any, vector: Any) -> Item:
    if column:
        item, values = embedded[_ITEM], embedded[column]
    else:
        item = embedded.metadata[_ITEM]
        values = embedded.embedding and embedded.embedding.dense_embedding
    if values is None or len(values) != vector.dimensions:
        found = 0 if values is None else len(values)
        raise RunError(f"the embedder gave {found} dimensions, not {vector.dimensions}.")
    document = {**item.document, vector.field: [float(value) for value in values]}
    return Item(item.operation, item.key, item.path, document)

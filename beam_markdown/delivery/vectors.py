"""Move vectors between OUTPUT's store and an index."""

from typing import Any

from beam_markdown.delivery.destination import Delivery
from beam_markdown.documents.text import embedded_text
from beam_markdown.mapping.fields import Document
from beam_markdown.targets.target import Item, Rejection

_FLOATS = "<f4"


class Vectors:
    """Those of the delivery's model."""

    def __init__(self, delivery: Delivery) -> None:
        # Imported late, as most deliveries have no model.
        import numpy

        from beam_markdown.embedding.vectors import VectorStore

        assert delivery.mark.model and delivery.mark.vector_field
        self._numpy: Any = numpy
        self._store = VectorStore(delivery.destination.output, delivery.mark.model)
        self._schema, self._shaper = delivery.commit.schema, delivery.shaper
        self._field = delivery.mark.vector_field
        self._are_ours = not delivery.mark.has_other_vectors
        self._keeps_them = self._are_ours and delivery.lease is not None
        self.is_readable = self._field not in delivery.unreadable
        schema = self._schema
        fields = (
            [schema.search_text] if schema.search_text else [schema.header_path, schema.content]
        )
        columns = {name: self._shaper.column_of(name) for name in filter(None, fields)}
        self._text_columns = {
            n: c for n, c in columns.items() if c and c not in delivery.unreadable
        }
        # Otherwise nothing tells which text a vector in the index was made from.
        self.knows_texts = len(self._text_columns) == len(columns)

    def attach(self, items: list[Item], rejections: list[Rejection]) -> list[Item]:
        """Each replace gets its vector. One whose text has not been embedded is rejected."""
        texts = [embedded_text(self._schema, item.document) for item in items]
        wanted = [
            t for t, item in zip(texts, items, strict=True) if t and item.operation == "replace"
        ]
        found = dict(zip(wanted, self._store.get(wanted), strict=True))
        ready = []
        for item, text in zip(items, texts, strict=True):
            if not text or item.operation != "replace":
                ready.append(item)
            elif data := found[text]:
                vector = self._numpy.frombuffer(data, _FLOATS).tolist()
                ready.append(
                    Item("replace", item.key, item.path, item.document | {self._field: vector})
                )
            else:
                rejections.append(
                    Rejection(item.key, "has no vector yet; a run that embeds adds it")
                )
        return ready

    def check(self, held: list[Document]) -> list[bool]:
        """Whether each of an index's documents has its text's vector. Keeps those OUTPUT lacks."""
        if not self.knows_texts or not self.is_readable:
            return [self.knows_texts and self._are_ours] * len(held)
        texts = [
            embedded_text(
                self._schema, {n: document.get(c) or "" for n, c in self._text_columns.items()}
            )
            for document in held
        ]
        verdicts = []
        new: dict[str, bytes] = {}
        for document, text, known in zip(held, texts, self._store.get(texts), strict=True):
            values = document.get(self._field)
            if not text or not values:
                verdicts.append(not text and not values)
            elif known:
                verdicts.append(self._are_alike(values, known))
            else:
                verdicts.append(self._are_ours)
                new[text] = self._numpy.array(values, _FLOATS).tobytes()
        if new and self._keeps_them:
            self._store.put(list(new), list(new.values()))
        return verdicts

    def _are_alike(self, values: list[float], known: bytes) -> bool:
        """An index may store half precision, and a model's last digits vary with its batch."""
        numpy = self._numpy
        ours = numpy.frombuffer(known, _FLOATS)
        if len(values) != len(ours):
            return False
        return bool(numpy.linalg.norm(ours - values) <= 0.01 * numpy.linalg.norm(ours))

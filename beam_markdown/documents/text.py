"""The text of a document that is embedded."""

from beam_markdown.mapping.fields import Document, Schema
from beam_markdown.parsing.section import embedding_text


def embedded_text(schema: Schema, document: Document) -> str:
    """Empty if the document has nothing to read; it then gets no vector."""
    if schema.search_text:
        return str(document.get(schema.search_text, ""))
    return embedding_text(
        document.get(schema.header_path or "", ""), document.get(schema.content or "", "")
    )

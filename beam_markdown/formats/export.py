"""The Avro schema of documents, for tools that need it before there is a file."""

from typing import Any

from beam_markdown.documents.options import load_settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.formats.avro_schema import change_schema, document_schema


def avro_schema(*, changes: bool = False, **options: Any) -> dict[str, Any]:
    """The schema of the Avro files that these options give, as parsed JSON.

    It describes documents, or with `changes=True` their changes. The options are those of
    `ReadSections`.
    """
    schema = Splitter(load_settings(**options)).schema
    return dict((change_schema if changes else document_schema)(schema))

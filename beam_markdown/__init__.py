"""Split Markdown into header sections on Apache Beam, and keep indexes free of stale ones."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from beam_markdown.delivery.report import TargetReport as TargetReport
    from beam_markdown.documents.schema import Change as Change
    from beam_markdown.documents.split_sections import split_sections as split_sections
    from beam_markdown.errors import BeamMarkdownError as BeamMarkdownError
    from beam_markdown.errors import Failure as Failure
    from beam_markdown.formats.export import avro_schema as avro_schema
    from beam_markdown.mapping.fields import Document as Document
    from beam_markdown.mapping.fields import Field as Field
    from beam_markdown.mapping.fields import Schema as Schema
    from beam_markdown.output.summary import Summary as Summary
    from beam_markdown.parsing.section import Section as Section
    from beam_markdown.targets.target import BatchError as BatchError
    from beam_markdown.targets.target import IndexState as IndexState
    from beam_markdown.targets.target import Item as Item
    from beam_markdown.targets.target import OvertakenError as OvertakenError
    from beam_markdown.targets.target import Rejection as Rejection
    from beam_markdown.targets.target import Target as Target
    from beam_markdown.targets.target import TargetError as TargetError
    from beam_markdown.targets.target import TransientTargetError as TransientTargetError
    from beam_markdown.targets.target import Vector as Vector
    from beam_markdown.transforms.changes import FindChanges as FindChanges
    from beam_markdown.transforms.chunker import SectionChunker as SectionChunker
    from beam_markdown.transforms.embedding import Embedder as Embedder
    from beam_markdown.transforms.embedding import EmbedSections as EmbedSections
    from beam_markdown.transforms.index import IndexMarkdown as IndexMarkdown
    from beam_markdown.transforms.sections import ReadSections as ReadSections
    from beam_markdown.transforms.sections import SplitSections as SplitSections
    from beam_markdown.transforms.sync import SyncTarget as SyncTarget
    from beam_markdown.transforms.write import WriteSections as WriteSections

# Imported on first use, because importing Beam takes a second.
_MODULES = {
    "BatchError": "targets.target",
    "BeamMarkdownError": "errors",
    "Change": "documents.schema",
    "Document": "mapping.fields",
    "EmbedSections": "transforms.embedding",
    "Embedder": "transforms.embedding",
    "Failure": "errors",
    "Field": "mapping.fields",
    "FindChanges": "transforms.changes",
    "IndexMarkdown": "transforms.index",
    "IndexState": "targets.target",
    "Item": "targets.target",
    "OvertakenError": "targets.target",
    "ReadSections": "transforms.sections",
    "Rejection": "targets.target",
    "Schema": "mapping.fields",
    "Section": "parsing.section",
    "SectionChunker": "transforms.chunker",
    "SplitSections": "transforms.sections",
    "Summary": "output.summary",
    "SyncTarget": "transforms.sync",
    "Target": "targets.target",
    "TargetError": "targets.target",
    "TargetReport": "delivery.report",
    "TransientTargetError": "targets.target",
    "Vector": "targets.target",
    "WriteSections": "transforms.write",
    "avro_schema": "formats.export",
    "split_sections": "documents.split_sections",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    globals()[name] = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    return globals()[name]


def __dir__() -> list[str]:
    return __all__

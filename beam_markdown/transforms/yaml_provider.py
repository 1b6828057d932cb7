"""The transforms for Beam YAML, which passes rows. pipelines/provider.yaml names them."""

from typing import Any

import apache_beam as beam
from apache_beam.typehints.row_type import RowTypeConstraint

from beam_markdown.documents.options import load_settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.formats.avro_schema import OTHER_FIELDS, document_field
from beam_markdown.mapping.conversion import json_text
from beam_markdown.mapping.fields import Field
from beam_markdown.transforms.index import IndexMarkdown
from beam_markdown.transforms.sections import ReadSections
from beam_markdown.transforms.sync import SyncTarget

_TYPES = {"int": int, "long": int, "double": float, "boolean": bool}


class ReadSectionRows(beam.PTransform):
    """Out: a row a document, with `front_matter` as a JSON string."""

    _yaml_requires_inputs = False

    def __init__(self, source: str, **options: Any) -> None:
        super().__init__()
        self._read = ReadSections(source, **options)
        self._field = document_field(Splitter(load_settings(**options)).schema)

    def expand(self, begin: Any) -> Any:
        as_row = beam.Map(_document_row, self._field).with_output_types(_row_type(self._field))
        return begin | "Read" >> self._read | "As rows" >> as_row


class IndexMarkdownRows(beam.PTransform):
    """The whole job, and its target if it has one. Out: one row of the summary's counts."""

    _yaml_requires_inputs = False

    def __init__(
        self,
        source: str,
        output: str,
        target: str | None = None,
        target_index: str = "",
        **options: Any,
    ) -> None:
        super().__init__()
        self._index = IndexMarkdown(source, output, read_changes=False, **options)
        self._sync = target and SyncTarget(output, target, target_index, index=options.get("index"))

    def expand(self, begin: Any) -> Any:
        summary = (begin | "Index" >> self._index).summary
        if self._sync:
            summary | "Sync" >> self._sync | "Check" >> beam.Map(lambda r: r.require_complete())
        return summary | "As row" >> beam.Select(
            run=lambda done: int(done.run),
            **{name: _count("files", name) for name in ("new", "changed", "removed", "failed")},
            **{
                name: _count("documents", name)
                for name in ("add", "update", "move", "delete", "total")
            },
        )


def _count(group: str, name: str) -> Any:
    return lambda summary: int(getattr(getattr(summary, group), name))


def _row_type(field: Field) -> Any:
    kind: Any = _TYPES.get(field.type, str)
    if field.fields:
        kind = RowTypeConstraint.from_fields([(f.name, _row_type(f)) for f in _row_fields(field)])
    if field.repeated:
        kind = beam.typehints.Sequence[kind]
    return beam.typehints.Optional[kind] if field.optional else kind


def _row_fields(field: Field) -> list[Field]:
    """A row's field cannot start with an underscore."""
    return [Field(f.name[1:], f.type) if f.name == OTHER_FIELDS else f for f in field.fields]


def _document_row(document: Any, field: Field) -> Any:
    listed = {child.name for child in field.fields}
    others = {name: value for name, value in document.items() if name not in listed}
    return _row_value({OTHER_FIELDS[1:]: others, **document}, field)


def _row_value(value: Any, field: Field) -> Any:
    if value is None:
        return None
    if field.repeated:
        return [_row_value(item, Field(field.name, field.type, field.fields)) for item in value]
    if field.fields:
        return beam.Row(**{f.name: _row_value(value.get(f.name), f) for f in _row_fields(field)})
    return json_text(value) if field.type in ("json", "point") else value

"""Write documents to a folder."""

import re
import uuid
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, Unpack, get_args

import apache_beam as beam
from apache_beam.metrics.metric import Lineage
from apache_beam.transforms.window import GlobalWindows

from beam_markdown.choices import Format
from beam_markdown.errors import RunError, SettingsError, cause_of
from beam_markdown.formats.codec import Block
from beam_markdown.formats.layout import Layout
from beam_markdown.mapping.fields import PATH, Document
from beam_markdown.stores.location import Location, Path, as_folder, locate
from beam_markdown.transforms.common import (
    checked_options,
    configured,
    count,
    displayed,
    report_lineage,
    require_input,
)
from beam_markdown.transforms.keywords import SplitOptions
from beam_markdown.transforms.rows import from_row

_BYTES_PER_FILE = 32 * 2**20
_BYTES_PER_BLOCK = 2**20  # BigQuery refuses an Avro block of more than 16 MB
_is_ours = re.compile(r"part-[0-9a-f]{32}\.(jsonl|avro)|\.part-[0-9a-f]{32}\.draft").fullmatch


class WriteSections(beam.PTransform):
    """In: documents, or their rows. Out: the paths of the files written in the folder `path`.

    A bounded input replaces the files that an earlier `WriteSections` left there, and a stream
    adds to them. A file gets its name only when it is whole, and a retried bundle adds no copy.

    Args:
        path: A folder, or its gs://, s3:// or azfs:// URL.
        format: "jsonl" or "avro".
        changes: The input is changes, as `FindChanges` gives them.
        **options: The keywords that made the documents. They give Avro files and rows a schema.
    """

    def __init__(
        self,
        path: Path,
        format: Format = "jsonl",
        *,
        changes: bool = False,
        **options: Unpack[SplitOptions],
    ) -> None:
        super().__init__()
        if format not in get_args(Format):
            raise SettingsError(f"the format must be jsonl or avro, not {format!r}.")
        self._settings, schema = checked_options("WriteSections", options, SplitOptions)
        self._folder, self._layout = locate(path, "path"), Layout(format, schema)
        self._are_changes = changes

    def display_data(self) -> dict[str, Any]:
        return {"path": self._folder.url, "format": self._layout.format} | displayed(self._settings)

    def expand(self, documents: Any) -> Any:
        require_input(documents, "WriteSections", "documents")
        pipeline = documents.pipeline
        files = _Files(configured(self._folder, pipeline), self._layout, self._are_changes)
        written = (
            documents
            | "Leave windows" >> beam.WindowInto(GlobalWindows())
            | "Write drafts" >> beam.ParDo(_WriteDrafts(files))
            | "Keep one attempt" >> beam.Reshuffle()
            | "Name" >> beam.Map(files.publish)
        )
        if documents.is_bounded:
            written = (
                pipeline
                | "Once" >> beam.Impulse()
                | "Remove old files"
                >> beam.FlatMap(
                    lambda _, names: files.keep_only(names), beam.pvalue.AsIter(written)
                )
            )
        folder = as_folder(self._folder.url)
        return written | "Paths" >> beam.Map(lambda name: folder + name).with_output_types(str)


class _Files:
    def __init__(self, folder: Location, layout: Layout, are_changes: bool) -> None:
        self._folder, self._layout, self._are_changes = folder, layout, are_changes

    def encode(self, element: Any) -> bytes:
        codec = self._layout.codec
        try:
            if not self._are_changes:
                return codec.encode([self._checked(element)])[0]
            document = element["document"]
            record = document and codec.encode([self._checked(document)])[0]
            change = (element["action"], element["id"], record)
            return codec.encode_changes(element["run"], element[PATH], [change])
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise SettingsError(
                f"WriteSections cannot write an element ({type(error).__name__}: {error}). Give it "
                "the keywords that made the documents, and changes=True only for changes."
            ) from None

    def _checked(self, element: Any) -> Document:
        """Avro would drop a field that its schema lacks without a word."""
        schema = self._layout.schema
        if not isinstance(element, Mapping):
            document = from_row(element, schema)
            _require_listed(element._asdict(), len(schema.fields) + schema.open)
            return document
        if self._layout.format == "avro":
            _refuse_unlisted(element, schema.fields, schema.open)
        return dict(element)

    def write_draft(self, records: list[bytes], token: str) -> str:
        store, draft = self._folder.store, f".part-{token}.draft"
        try:
            with store.writing(draft) as file:
                self._layout.codec.write(
                    _blocks(records), file.write, are_changes=self._are_changes
                )
            store.sync(draft)
        except OSError as error:
            raise RunError(f"cannot write to {self._folder.url}: {cause_of(error)}.") from None
        count("documents_written", len(records))
        return token

    def publish(self, token: str) -> str:
        store, name = self._folder.store, f"part-{token}.{self._layout.format}"
        report_lineage(Lineage.sinks(), self._folder.url)
        try:
            store.move(f".part-{token}.draft", name)
        except FileNotFoundError:
            if not store.entry(name):  # else an earlier attempt has moved it
                raise
        return name

    def keep_only(self, names: Iterable[str]) -> list[str]:
        """An empty input leaves one empty file, because readers refuse a pattern with no match."""
        store, kept = self._folder.store, set(names)
        if not kept:
            store.delete(f".part-{'0' * 32}.draft")
            kept = {self.publish(self.write_draft([], "0" * 32))}
        old = [name for name in store.sizes("") if _is_ours(name) and name not in kept]
        list(store.each(store.delete, old))
        return sorted(kept)


def _require_listed(columns: Mapping[str, Any], expected: int) -> None:
    if len(columns) != expected:
        raise ValueError(f"the row has other fields than a document: {', '.join(columns)}")


def _refuse_unlisted(record: Mapping[str, Any], fields: Any, is_open: bool = False) -> None:
    listed = {field.name: field for field in fields}
    for name, value in record.items():
        if name not in listed:
            if not is_open:
                raise ValueError(f"the Avro schema has no field {name!r}")
        elif listed[name].fields and isinstance(value, Mapping):
            _refuse_unlisted(value, listed[name].fields)


def _blocks(records: list[bytes]) -> Iterator[Block]:
    start = size = 0
    for end, record in enumerate(records, 1):
        size += len(record)
        if size >= _BYTES_PER_BLOCK or end == len(records):
            yield b"".join(records[start:end]), end - start
            start, size = end, 0


class _WriteDrafts(beam.DoFn):
    def __init__(self, files: _Files) -> None:
        self._files = files

    def start_bundle(self) -> None:
        self._records: list[bytes] = []
        self._size = 0

    def process(self, element: Any) -> Iterator[str]:
        self._records.append(record := self._files.encode(element))
        self._size += len(record)
        if self._size >= _BYTES_PER_FILE:
            yield self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        if self._records:
            yield GlobalWindows.windowed_value_at_end_of_window(self._flush())

    def _flush(self) -> str:
        records = self._records
        self.start_bundle()
        return self._files.write_draft(records, uuid.uuid4().hex)

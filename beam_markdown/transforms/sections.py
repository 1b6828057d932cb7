"""Transforms from files to documents."""

import copy
import logging
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple, Self

import apache_beam as beam
import msgspec

from beam_markdown.documents.content import Content
from beam_markdown.documents.options import load_settings
from beam_markdown.documents.settings import Settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import Failure, FileError
from beam_markdown.indexing.update import decode_entries
from beam_markdown.mapping.fields import Document
from beam_markdown.source.folder import Listing, Source
from beam_markdown.source.reading import read_files, split_file
from beam_markdown.stores.location import Path, as_folder
from beam_markdown.transforms.common import check_runner, configured, count, untagged
from beam_markdown.transforms.listing import ListFiles

_LOGGER = logging.getLogger(__name__)
_FAILURES = "failures"
_FILES_PER_TASK = 500


class Sections(NamedTuple):
    documents: Any
    failures: Any


class _EmitDocuments(beam.DoFn):
    def __init__(self, settings: Settings, tags_failures: bool) -> None:
        self._settings = settings
        self._tags_failures = tags_failures

    def setup(self) -> None:
        self._splitter = Splitter(self._settings)

    def start_bundle(self) -> None:
        self._files = self._documents = 0

    def finish_bundle(self) -> None:
        count("files_read", self._files)
        count("documents", self._documents)

    def _split(self, path: str, content: Content | FileError) -> list[Any]:
        return self._emit(split_file(self._splitter, path, content, list, _LOGGER.warning))

    def _emit(self, outcome: list[Document] | Failure) -> list[Any]:
        if isinstance(outcome, list):
            self._files += 1
            self._documents += len(outcome)
            return outcome
        count("files_failed")
        if not self._tags_failures:
            raise FileError(f"{outcome} To go on past such files, use .with_failures().")
        return [beam.pvalue.TaggedOutput(_FAILURES, outcome)]


class _SplitText(_EmitDocuments):
    def process(self, file: tuple[str, Any]) -> Iterable[Any]:
        path = as_folder(self._settings.base_url or "") + file[0]
        return self._split(path, Content(file[1]))


class _ReadFiles(_EmitDocuments):
    def process(self, task: bytes | Failure, source: Source) -> Iterator[Any]:
        if isinstance(task, Failure):
            yield from self._emit(task)
            return
        for path, content in read_files(source, self._splitter, decode_entries(task)):
            yield from self._split(path, content)


class _MakeDocuments(beam.PTransform):
    def __init__(self, options: dict[str, Any]) -> None:
        super().__init__()
        self._settings = load_settings(**options)
        self._tags_failures = False
        Splitter(self._settings)  # to report a bad mapping now

    def with_failures(self) -> Self:
        """Give `Sections(documents, failures)`. Without this, a bad file fails the pipeline."""
        transform = copy.copy(self)
        transform._tags_failures = True
        return transform

    def _apply(self, inputs: Any, emitter: type[_EmitDocuments], *args: Any) -> Any:
        check_runner(inputs.pipeline)
        step = beam.ParDo(emitter(self._settings, self._tags_failures), *args)
        if not self._tags_failures:
            return inputs | "Split" >> step.with_output_types(Document)
        outputs = inputs | "Split" >> step.with_outputs(_FAILURES, main="documents")
        return Sections(
            outputs.documents | "Documents" >> beam.Map(untagged).with_output_types(Document),
            outputs.failures | "Failures" >> beam.Map(untagged).with_output_types(Failure),
        )


class SplitSections(_MakeDocuments):
    """In: `(path, text)` pairs, bounded or not; the text may be bytes. Out: documents.

    Takes the options of `load_settings`. It has no effects, so a retry gives the same documents.
    """

    def __init__(self, **options: Any) -> None:
        super().__init__(options)

    def expand(self, files: Any) -> Any:
        return self._apply(files, _SplitText)


class ReadSections(_MakeDocuments):
    """Out: the documents of every file in the folder `source`, which must exist.

    Takes the options of `load_settings`. Only names are shuffled; each file is read where it is
    split.
    """

    def __init__(self, source: Path, **options: Any) -> None:
        super().__init__(options)
        self._source = Source.at(source, self._settings)

    def expand(self, begin: Any) -> Any:
        source = Source(configured(self._source.location, begin.pipeline), self._settings)
        tasks = (
            begin.pipeline
            | "Start" >> beam.Impulse()
            | "List" >> ListFiles(source)
            | "Batch" >> beam.FlatMap(_reading_tasks)
            | "Spread" >> beam.Reshuffle()
        )
        return self._apply(tasks, _ReadFiles, source)


def _reading_tasks(listing: Listing) -> Iterator[Any]:
    for skipped in listing.skipped:
        _LOGGER.warning("%s", skipped)
    count("files_skipped", len(listing.skipped))
    yield from listing.failed_folders
    for at in range(0, len(listing.entries), _FILES_PER_TASK):
        yield msgspec.msgpack.encode(listing.entries[at : at + _FILES_PER_TASK])

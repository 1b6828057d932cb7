"""Transforms from files to documents."""

import copy
import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self, Unpack

import apache_beam as beam
import msgspec

from beam_markdown.documents.content import Content
from beam_markdown.documents.settings import Settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import Failure, FileError, SettingsError
from beam_markdown.mapping.fields import Document
from beam_markdown.source.folder import Listing, Source
from beam_markdown.source.reading import read_files, split_file
from beam_markdown.stores.location import Path, as_folder
from beam_markdown.stores.store import Entry
from beam_markdown.transforms.common import (
    check_runner,
    checked_options,
    configured,
    count,
    displayed,
    refuse_input,
    require_input,
    untagged,
)
from beam_markdown.transforms.keywords import ReadOptions, SplitOptions, Wording
from beam_markdown.transforms.listing import ListFiles
from beam_markdown.transforms.rows import AsRows

_LOGGER = logging.getLogger(__name__)
_FAILURES = "failures"
_FILES_PER_TASK = 500


class Sections(NamedTuple):
    documents: Any
    failures: Any


class _EmitDocuments(beam.DoFn):
    def __init__(self, settings: Settings, tags_failures: bool, wording: Wording) -> None:
        self._settings = settings
        self._tags_failures = tags_failures
        self._wording = wording

    def setup(self) -> None:
        self._splitter = Splitter(self._settings)

    def start_bundle(self) -> None:
        self._files = self._documents = 0

    def finish_bundle(self) -> None:
        count("files_read", self._files)
        count("documents", self._documents)

    def _split(self, path: str, content: Content | FileError) -> list[Any]:
        return self._emit(split_file(self._splitter, path, content, list, self._warn))

    def _warn(self, problem: Failure) -> None:
        _LOGGER.warning("%s", self._wording.failure(problem))

    def _emit(self, outcome: list[Document] | Failure) -> list[Any]:
        if isinstance(outcome, list):
            self._files += 1
            self._documents += len(outcome)
            return outcome
        count("files_failed")
        failure = self._wording.failure(outcome)
        if not self._tags_failures:
            raise FileError(f"{failure} To go on past such files, use .with_failures().")
        return [beam.pvalue.TaggedOutput(_FAILURES, failure)]


class _SplitText(_EmitDocuments):
    def process(self, file: Any) -> Iterable[Any]:
        match file:
            case (str() | os.PathLike() as name, str() | bytes() as text):
                path = as_folder(self._settings.base_url or "") + os.fspath(name)
                return self._split(path, Content(text))
        raise SettingsError(
            f"SplitSections takes (path, text) pairs, and this {type(file).__name__} is not one. "
            "To read a folder, use ReadSections."
        )


class _ReadFiles(_EmitDocuments):
    def process(self, task: bytes | Failure, source: Source) -> Iterator[Any]:
        if isinstance(task, Failure):
            yield from self._emit(task)
            return
        entries = msgspec.msgpack.decode(task, type=list[Entry])
        for path, content in read_files(source, self._splitter, entries):
            yield from self._split(path, content)


class _MakeDocuments(beam.PTransform):
    def __init__(self, options: Mapping[str, Any], accepted: type) -> None:
        super().__init__()
        self._settings, self._schema = checked_options(type(self).__name__, options, accepted)
        self._wording = Wording()
        self._tags_failures = self._gives_rows = False

    def with_failures(self) -> Self:
        """Give `Sections(documents, failures)`. Without this, a bad file fails the pipeline."""
        transform = copy.copy(self)
        transform._tags_failures = True
        return transform

    def as_rows(self) -> Self:
        """Give the documents as rows with a Beam schema, for Beam's sinks and `GroupBy`."""
        transform = copy.copy(self)
        transform._gives_rows = True
        return transform

    def display_data(self) -> dict[str, Any]:
        return displayed(self._settings)

    def _apply(
        self, inputs: Any, emitter: type[_EmitDocuments], settings: Settings, *args: Any
    ) -> Any:
        step = beam.ParDo(emitter(settings, self._tags_failures, self._wording), *args)
        if not self._tags_failures:
            return self._shaped(inputs | "Split" >> step.with_output_types(Document))
        outputs = inputs | "Split" >> step.with_outputs(_FAILURES, main="documents")
        documents = outputs.documents | "Documents" >> beam.Map(untagged).with_output_types(
            Document
        )
        failures = outputs.failures | "Failures" >> beam.Map(untagged).with_output_types(Failure)
        # Beam does not pass boundedness on to tagged outputs.
        documents.is_bounded = failures.is_bounded = inputs.is_bounded
        return Sections(self._shaped(documents), failures)

    def _shaped(self, documents: Any) -> Any:
        return documents | "As rows" >> AsRows(self._schema) if self._gives_rows else documents


class SplitSections(_MakeDocuments):
    """In: `(path, text)` pairs, bounded or not; the text may be bytes. Out: documents.

    A document keeps its file's timestamp and window. There are no effects, so a retry gives the
    same documents.

    Args:
        **options: What shapes the documents. `SplitOptions` describes each keyword.
    """

    def __init__(self, **options: Unpack[SplitOptions]) -> None:
        super().__init__(options, SplitOptions)

    def expand(self, files: Any) -> Any:
        require_input(files, "SplitSections", "(path, text) pairs")
        return self._apply(files, _SplitText, self._settings)


class ReadSections(_MakeDocuments):
    """In: the pipeline. Out: the documents of every file in the folder `source`.

    Only names are shuffled, and each file is read where it is split.

    Args:
        source: A folder that exists, or its gs://, s3:// or azfs:// URL.
        **options: What shapes the documents, and which files are read. `ReadOptions` describes
            each keyword.
    """

    def __init__(self, source: Path, **options: Unpack[ReadOptions]) -> None:
        super().__init__(options, ReadOptions)
        with self._wording:
            self._source = Source.at(source, self._settings)

    def display_data(self) -> dict[str, Any]:
        return {"source": self._source.location.url} | super().display_data()

    def expand(self, begin: Any) -> Any:
        refuse_input(begin, "ReadSections", " To split texts that you have, use SplitSections.")
        check_runner(begin.pipeline)
        source = Source(configured(self._source.location, begin.pipeline), self._settings)
        tasks = (
            begin.pipeline
            | "Start" >> beam.Impulse()
            | "List" >> ListFiles(source)
            | "Batch" >> beam.FlatMap(_reading_tasks)
            | "Spread" >> beam.Reshuffle()
        )
        settings = msgspec.structs.replace(self._settings, base_url=source.base_url)
        return self._apply(tasks, _ReadFiles, settings, source)


def _reading_tasks(listing: Listing) -> Iterator[Any]:
    for skipped in listing.skipped:
        _LOGGER.warning("%s", skipped)
    count("files_skipped", len(listing.skipped))
    yield from listing.failed_folders
    for at in range(0, len(listing.entries), _FILES_PER_TASK):
        yield msgspec.msgpack.encode(listing.entries[at : at + _FILES_PER_TASK])

"""Find what changed between two collections of documents."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import apache_beam as beam

from beam_markdown.documents.diff import Fingerprints, find_changes
from beam_markdown.documents.options import load_settings
from beam_markdown.documents.splitter import Splitter
from beam_markdown.errors import Failure, SettingsError
from beam_markdown.mapping.fields import Document
from beam_markdown.transforms.common import check_runner, count


class FindChanges(beam.PTransform):
    """In: `{"current": documents, "previous": documents}`, or that pair. Out: changes.

    Groups by parent path, so a file with no current documents has all its keys deleted. To spare
    files that could not be read, add their `"failures"` as a third input. Give it the options that
    made the documents; `run` is copied into each change.
    """

    def __init__(self, run: int = 1, **options: Any) -> None:
        super().__init__()
        self._run = run
        self._schema = Splitter(load_settings(**options)).schema
        if self._schema.path is None:
            raise SettingsError(
                "FindChanges needs an index field that holds metadata_storage_path."
            )

    def expand(self, inputs: Any) -> Any:
        if not isinstance(inputs, Mapping):
            inputs = dict(zip(("current", "previous", "failures"), inputs, strict=False))
        if inputs.keys() - {"failures"} != {"current", "previous"}:
            raise SettingsError('FindChanges takes {"current": ..., "previous": ...}.')
        check_runner(inputs["current"].pipeline)
        path, fingerprints = self._schema.path, Fingerprints(self._schema)
        keyed = {
            "current": inputs["current"] | "Key current" >> beam.Map(_whole, path),
            "previous": inputs["previous"] | "Key previous" >> beam.Map(_brief, path, fingerprints),
        }
        failed = beam.pvalue.AsList(inputs["failures"]) if "failures" in inputs else []
        return (
            keyed
            | "Group by parent path" >> beam.CoGroupByKey()
            | "Compare"
            >> beam.ParDo(_Compare(self._run, fingerprints), failed).with_output_types(
                dict[str, Any]
            )
        )


def _whole(document: Document, path: str) -> tuple[str, Any]:
    return document[path], document


def _brief(document: Document, path: str, fingerprints: Fingerprints) -> tuple[str, Any]:
    """No change carries an old document, so its text need not cross the shuffle."""
    return document[path], fingerprints.keyed(document)


class _Compare(beam.DoFn):
    def __init__(self, run: int, fingerprints: Fingerprints) -> None:
        self._run = run
        self._fingerprints = fingerprints

    def start_bundle(self) -> None:
        self._failed: set[str] | None = None

    def process(self, group: Any, failures: Iterable[Failure]) -> Iterator[Any]:
        path, sides = group
        if self._failed is None:
            self._failed = {failure.path for failure in failures}
        folders = (path[: at + 1] for at, character in enumerate(path) if character == "/")
        if self._failed and (path in self._failed or not self._failed.isdisjoint(folders)):
            return
        for change in find_changes(
            self._run, path, sides["current"], sides["previous"], self._fingerprints
        ):
            count(f"documents_{change['action']}")
            yield change

"""Find what changed between two collections of documents."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Unpack

import apache_beam as beam
from apache_beam.transforms.trigger import AfterWatermark, DefaultTrigger
from apache_beam.transforms.window import GlobalWindows
from msgspec.structs import replace

from beam_markdown.documents.diff import Fingerprints, find_changes
from beam_markdown.documents.keys import storage_path
from beam_markdown.documents.settings import Settings
from beam_markdown.errors import Failure, SettingsError
from beam_markdown.formats.avro_schema import make_restorer
from beam_markdown.mapping.fields import Document, Schema
from beam_markdown.transforms.common import checked_options, count, displayed, require_input
from beam_markdown.transforms.keywords import SplitOptions
from beam_markdown.transforms.rows import from_row

_INPUTS = ("current", "previous", "failures")
_FIRING_ONCE = (DefaultTrigger(), AfterWatermark())
# A document's event time in microseconds, its key, its ordinal, and it or its fingerprint.
_Stamped = tuple[int, str, int | None, Any]


class FindChanges(beam.PTransform):
    """In: `{"current": documents, "previous": documents}`, or that pair. Out: changes.

    It groups by parent path, so a file with no current documents has all its keys deleted. To
    spare files that could not be read, add their `"failures"` as a third input. Documents may also
    be rows, or records read from our Avro files.

    Each window is compared alone, once it is complete. If it holds several versions of a file,
    the latest counts. There are no effects, so a retry gives the same changes.

    Args:
        run: A number to copy into each change.
        **options: The keywords that made the documents.
    """

    def __init__(self, run: int = 1, **options: Unpack[SplitOptions]) -> None:
        super().__init__()
        self._run = run
        self._settings, self._schema = checked_options("FindChanges", options, SplitOptions)
        if self._schema.path is None:
            raise SettingsError(
                "FindChanges needs an index field that holds metadata_storage_path."
            )

    def display_data(self) -> dict[str, Any]:
        return {"run": self._run} | displayed(self._settings)

    def expand(self, inputs: Any) -> Any:
        inputs = _named(inputs)
        _check_windows(inputs)
        fingerprints = Fingerprints(self._schema)
        # No change carries an old document, so its text need not cross the shuffle.
        keyed = {
            "current": inputs["current"] | "Key current" >> _by_path(self._schema, dict),
            "previous": inputs["previous"]
            | "Key previous" >> _by_path(self._schema, fingerprints.of),
        }
        failed_folders: Any = ()
        if (failures := inputs.get("failures")) is not None:
            if self._settings.keys == "position":
                failures |= "Spell paths" >> beam.FlatMap(_spellings, self._settings)
            keyed["failures"] = failures | "Key failures" >> beam.Map(_failure_time)
            failed_folders = _failed_folders(failures)
        compare = beam.FlatMap(_compare, self._run, fingerprints, failed_folders)
        return (
            keyed
            | "Group by parent path" >> beam.CoGroupByKey()
            | "Compare" >> compare.with_output_types(dict[str, Any])
        )


def _named(inputs: Any) -> Mapping[str, Any]:
    if isinstance(inputs, tuple | list) and len(inputs) <= len(_INPUTS):
        inputs = dict(zip(_INPUTS, inputs, strict=False))
    if not isinstance(inputs, Mapping) or inputs.keys() - {"failures"} != {"current", "previous"}:
        raise SettingsError('FindChanges takes {"current": ..., "previous": ...}.')
    for name, elements in inputs.items():
        require_input(elements, f"The input {name!r} of FindChanges", "documents or failures")
    return inputs


def _check_windows(inputs: Mapping[str, Any]) -> None:
    """A comparison that saw only one side of a file would delete its live documents."""
    for name, elements in inputs.items():
        windowing = elements.windowing
        if windowing.windowfn != inputs["current"].windowing.windowfn:
            raise SettingsError(
                f"FindChanges compares within each window, but {name!r} has other windows than "
                "'current'. Give all its inputs the same WindowInto."
            )
        if windowing.allowed_lateness > 0 or windowing.triggerfn not in _FIRING_ONCE:
            raise SettingsError(
                f"FindChanges needs whole windows, but {name!r} has a trigger or allowed lateness. "
                "An early or late pane would delete the documents that it lacks."
            )


def _by_path(schema: Schema, carry: Callable[[Document], Any]) -> Any:
    restore, path, key = make_restorer(schema), str(schema.path), schema.key

    def keyed(element: Any, time: Any = beam.DoFn.TimestampParam) -> tuple[str, Any]:
        document = restore(element) if isinstance(element, dict) else from_row(element, schema)
        ordinal = document.get("ordinal_position") if schema.content else None
        return document[path], (time.micros, document[key], ordinal, carry(document))

    return beam.Map(keyed)


def _spellings(failure: Failure, settings: Settings) -> set[Failure]:
    """With Azure's keys, documents may hold the path percent-encoded."""
    scheme = "".join(failure.path.partition("//")[:2])
    stored = storage_path(failure.path, replace(settings, base_url=settings.base_url or scheme))
    return {failure, failure._replace(path=stored)}


def _failure_time(failure: Failure, time: Any = beam.DoFn.TimestampParam) -> tuple[str, Any]:
    return failure.path, time.micros


def _failed_folders(failures: Any) -> Any:
    """Failed files join their group. Folders are few, and every group must know of them."""
    folders = failures | "Failed folders" >> beam.FlatMap(
        lambda failure: [(failure.path, True)] if failure.path.endswith("/") else []
    )
    if failures.windowing.windowfn.is_merging():
        if not failures.is_bounded:
            return ()  # only a listing can fail on a folder, and a listing is bounded
        folders |= "Leave sessions" >> beam.WindowInto(GlobalWindows())
    return beam.pvalue.AsDict(folders)


def _compare(group: Any, run: int, fingerprints: Fingerprints, failed: Any) -> Iterator[Any]:
    path, sides = group
    folders = (path[: at + 1] for at, character in enumerate(path) if character == "/")
    if failed and any(folder in failed for folder in folders):
        return
    current = list(sides["current"])
    failed_at = max(sides.get("failures", ()), default=None)
    if failed_at is not None and all(time <= failed_at for time, *_ in current):
        return
    documents, previous = _latest(current).values(), _latest(sides["previous"]).items()
    for change in find_changes(run, path, documents, previous, fingerprints):
        count(f"documents_{change['action']}")
        yield change


def _latest(side: Iterable[_Stamped]) -> dict[str, Any]:
    """One file's documents by key. A key or an ordinal at two times shows a second version.

    Times alone do not, because rows from a database may each have their own.
    """
    stamped = list(side)
    times: dict[str | int, int] = {}
    for time, key, ordinal, _ in stamped:
        if times.setdefault(key, time) != time or (
            ordinal and times.setdefault(ordinal, time) != time
        ):
            newest = max(item[0] for item in stamped)
            stamped = [item for item in stamped if item[0] == newest]
            break
    return {key: carried for _, key, _, carried in stamped}

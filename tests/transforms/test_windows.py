"""`SplitSections` and `FindChanges` in windows and on streams."""

from itertools import groupby

import apache_beam as beam
import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.testing.test_stream import TestStream as Stream
from apache_beam.testing.util import assert_that, equal_to
from apache_beam.transforms import trigger
from apache_beam.transforms.window import FixedWindows, Sessions, TimestampedValue

from beam_markdown import Failure, FindChanges, SplitSections
from beam_markdown.errors import SettingsError
from beam_markdown.transforms.write import WriteSections
from tests.support.runs import records

BAD = b"\xff"
ONE, TWO = "# A\none\n", "# A\none\n# B\ntwo\n"
# A time, a side, a path and a text.
EVENTS = [
    *((1, "previous", path, TWO) for path in ("a.md", "b.md")),
    (2, "current", "a.md", BAD),
    (2, "current", "b.md", ONE),
    *((21, "previous", path, TWO) for path in ("a.md", "b.md")),
    (22, "current", "a.md", ONE),
    (22, "current", "b.md", BAD),
    *((41, "previous", path, ONE) for path in ("edited.md", "mended.md", "broken.md")),
    (42, "current", "edited.md", "# Renamed\none\n# Gone again\ntwo\n"),
    (42, "current", "mended.md", BAD),
    (42, "current", "broken.md", TWO),
    (43, "current", "edited.md", "# A\nONE\n"),
    (43, "current", "mended.md", TWO),
    (43, "current", "broken.md", BAD),
]
CHANGES = [
    (0, "delete", "b.md"),
    (2, "delete", "a.md"),
    (4, "update", "edited.md"),
    (4, "add", "mended.md"),
]


def bounded(events):
    pipeline = beam.Pipeline("FnApiRunner")
    return pipeline | beam.Create(events) | beam.Map(lambda e: TimestampedValue(e, e[0]))


def streamed(events):
    stream = Stream()
    for time, together in groupby(events, lambda event: event[0]):
        stream.advance_watermark_to(time).add_elements(list(together))
    pipeline = beam.Pipeline("BundleBasedDirectRunner", PipelineOptions(["--streaming"]))
    return pipeline | stream.advance_watermark_to_infinity()


def side(events, name):
    files = events | name >> beam.FlatMap(lambda event: [event[2:]] * (event[1] == name))
    return files | f"Split {name}" >> SplitSections().with_failures()


def assert_changes(inputs, expected):
    def described(change, window=beam.DoFn.WindowParam):
        return int(window.start) // 10, change["action"], change["metadata_storage_path"]

    found = inputs | FindChanges() | beam.Map(described)
    assert_that(found, equal_to(expected))
    found.pipeline.run().wait_until_finish()


@pytest.mark.parametrize("windows", [FixedWindows(10), Sessions(5)], ids=["fixed", "sessions"])
@pytest.mark.parametrize("make", [bounded, streamed])
def test_each_window_has_its_own_failures_and_the_latest_version_counts(make, windows):
    events = make(EVENTS) | beam.WindowInto(windows)
    current, failures = side(events, "current")
    assert_changes((current, side(events, "previous").documents, failures), CHANGES)


@pytest.mark.parametrize("make", [bounded, streamed])
def test_a_failed_folder_is_spared_in_its_own_window(make):
    events = [
        (1, "previous", "in/a.md", ONE),
        (2, "failed", "in/"),
        (21, "previous", "in/a.md", ONE),
    ]
    events = make(events) | beam.WindowInto(FixedWindows(10))
    failures = events | beam.FlatMap(lambda e: [Failure(e[2], "locked")] * (e[1] == "failed"))
    inputs = (side(events, "current").documents, side(events, "previous").documents, failures)
    assert_changes(inputs, [(2, "delete", "in/a.md")])


def test_documents_of_one_version_may_have_different_times():
    events = bounded([(1, "previous", "a.md", TWO), (1, "current", "a.md", TWO)])
    events |= beam.WindowInto(FixedWindows(10))
    current = side(events, "current").documents | beam.Map(
        lambda document: TimestampedValue(document, document["ordinal_position"])
    )
    assert_changes((current, side(events, "previous").documents), [])


def test_windows_that_would_show_half_a_file_are_refused():
    documents = side(bounded(EVENTS), "current").documents
    fixed = documents | "Fixed" >> beam.WindowInto(FixedWindows(10))
    with pytest.raises(SettingsError, match="'previous' has other windows"):
        (fixed, documents) | FindChanges()
    early = {
        "trigger": trigger.AfterWatermark(early=trigger.AfterCount(1)),
        "accumulation_mode": trigger.AccumulationMode.DISCARDING,
    }
    for name, details in {"early": early, "late": {"allowed_lateness": 5}}.items():
        paned = documents | name >> beam.WindowInto(FixedWindows(10), **details)
        with pytest.raises(SettingsError, match="needs whole windows"):
            (fixed, paned) | f"Find {name}" >> FindChanges()


def test_a_stream_adds_to_the_folder(output):
    for text in ("one", "two"):
        events = streamed([(1, "current", "a.md", text), (21, "current", "b.md", text)])
        documents = side(events | beam.WindowInto(FixedWindows(10)), "current").documents
        (documents | WriteSections(output.url)).pipeline.run().wait_until_finish()
    assert sorted(record["content"] for record in records(output, "")) == ["one"] * 2 + ["two"] * 2


def test_a_failed_file_is_spared_when_its_documents_hold_an_encoded_path():
    options = {"keys": "position", "base_url": "https://a.io/c/"}
    with beam.Pipeline("FnApiRunner") as pipeline:
        before = pipeline | "Before" >> beam.Create([("a b.md", ONE), ("c d.md", ONE)])
        after = pipeline | "After" >> beam.Create([("a b.md", BAD)])
        previous = before | "Split before" >> SplitSections(**options)
        current, failures = after | "Split after" >> SplitSections(**options).with_failures()
        changes = (current, previous, failures) | FindChanges(**options)
        paths = changes | beam.Map(lambda change: change["metadata_storage_path"])
        assert_that(paths, equal_to(["https://a.io/c/c%20d.md"]))
